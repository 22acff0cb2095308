//! Substitution on the CPU, a row at a time, with the right-hand sides in vector registers.

use core::ops::Range;

use super::{Lines, Operands};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::{Kernel, Ptr, Scalar, Sums};

/// Independent sums that a long row is dealt to, so that it does not wait for each addition.
const CHAINS: usize = 4;

/// An item is a line, and runs after those that it depends on. `input` lies row by row, and may be `work`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SubstituteRows<T> {
    /// The triangle, with no padding.
    pub lines: Lines<T>,
    /// Each line's first slot, and the end of the last.
    pub starts: Ptr<u32>,
    /// The vectors.
    pub operands: Operands<T>,
}

impl<T: Scalar> SubstituteRows<T> {
    /// `sums -= a x` for a slot and `WIDTH` right-hand sides.
    #[inline(always)]
    unsafe fn subtract<const WIDTH: usize>(&self, sums: &mut [T; WIDTH], slot: usize, x: Ptr<T>) {
        let x = x.at(self.lines.columns.index(slot) * self.operands.pitch);
        let minus_a = -self.lines.values.get(slot);
        for column in 0..WIDTH {
            sums[column] = minus_a.mul_add(x.get(column), sums[column]);
        }
    }

    /// Solves a line for `WIDTH` right-hand sides from `first` on.
    #[inline(always)]
    unsafe fn strip<const WIDTH: usize>(&self, line: usize, first: usize) {
        let Operands { input, work, pitch, scale, .. } = self.operands;
        let (row, x) = (self.lines.targets.index(line), work.at(first));
        let (mut slot, end) = (self.starts.index(line), self.starts.index(line + 1));
        let mut sums = [T::ZERO; WIDTH];
        for column in 0..WIDTH {
            sums[column] = scale * input.first.get(row * input.row_stride + first + column);
        }
        if WIDTH <= CHAINS && end - slot > 2 * CHAINS {
            let mut chains = [[T::ZERO; WIDTH]; CHAINS];
            while slot + CHAINS < end {
                for chain in 0..CHAINS {
                    self.subtract(&mut chains[chain], slot + chain, x);
                }
                slot += CHAINS;
            }
            for column in 0..WIDTH {
                sums[column] = chains.iter().fold(sums[column], |sum, chain| sum + chain[column]);
            }
        }
        for slot in slot..end {
            self.subtract(&mut sums, slot, x);
        }
        let inverse = self.lines.inverses.get(line);
        x.at(row * pitch).cast::<[T; WIDTH]>().set(0, sums.map(|sum| sum * inverse));
    }

    /// As many strips of this width as fit from `first` on. Returns where they end.
    #[inline(always)]
    unsafe fn strips<const WIDTH: usize>(&self, line: usize, mut first: usize) -> usize {
        while first + WIDTH <= self.operands.count {
            self.strip::<WIDTH>(line, first);
            first += WIDTH;
        }
        first
    }
}

impl<T: Scalar> Kernel for SubstituteRows<T> {
    #[inline(always)]
    unsafe fn cpu_range<S: BlockSize>(&self, _: S, lines: Range<usize>) -> Sums {
        if self.operands.count == 1 {
            for line in lines {
                self.strip::<1>(line, 0);
            }
            return Sums::ZERO;
        }
        for line in lines {
            let done = self.strips::<16>(line, 0);
            let done = self.strips::<4>(line, done);
            self.strips::<1>(line, done);
        }
        Sums::ZERO
    }

    /// A GPU runs [`super::SubstituteSlices`].
    #[inline(always)]
    unsafe fn gpu_thread<S: BlockSize>(&self, _: S, _: usize, _: &mut Sums) {}
}

declare!("triangular_rows": SubstituteRows<T>);
