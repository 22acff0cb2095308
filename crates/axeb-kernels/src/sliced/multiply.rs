//! The sparse matrix-vector product.

use super::row_sum::{RowSum, SHORT_PART};
use super::{Layout, Part};
use crate::block::{BlockSize, Ready, product, stream_past, with_tallest};
use crate::kernel::declare;
use crate::ptr::{quotient, strided};
use crate::simt::{self, WARP};
use crate::{Kernel, Ptr, Scalar, Sums};

/// `y = A x`, and two dot products that Krylov methods want of it. An item is a slice.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Multiply<T> {
    /// The layout.
    pub layout: Layout,
    /// A block for each slot.
    pub values: Ptr<T>,
    /// The vector to multiply.
    pub x: Ptr<T>,
    /// The product.
    pub y: Ptr<T>,
    /// A vector `w` other than `y`.
    pub w: Ptr<T>,
    /// Optional: receives `w' y` (two slots) and `y' y`.
    pub dots: Ptr<Sums>,
}

impl<T: Scalar> Multiply<T> {
    #[inline(always)]
    fn row_sum(&self, part: Part) -> RowSum<T> {
        RowSum { part, columns: self.layout.columns, values: self.values, x: self.x }
    }

    /// Line `line` of the diagonal blocks of `part`'s slice, times `x`.
    #[inline(always)]
    unsafe fn diagonal_term(&self, size: impl BlockSize, part: Part, line: usize) -> T {
        let x = self.x.at((part.first_position as usize + quotient(line, size.get())) * size.get());
        self.layout.diagonal_of(part).block(size, self.values, 0, 0).row_times(size, line, x)
    }

    /// Scalars are so small that a full batch of them would mostly be padding.
    #[inline(always)]
    unsafe fn part_sum<S: BlockSize>(size: S, part: &RowSum<T>) -> T {
        match S::STRIP * size_of::<T>() {
            ..=4 => part.warp::<S, Ready, 16>(size, 0),
            5..=8 => part.warp::<S, Ready, 32>(size, 0),
            9..=16 => part.warp::<S, Ready, 48>(size, 0),
            _ => part.warp::<S, Ready, 72>(size, 0),
        }
    }

    /// A warp's sums over both parts, for line `line` in each lane.
    ///
    /// A stencil's slice is so small that waiting for its loads takes longer than moving its
    /// bytes. So where both parts fit in registers, they wait together.
    #[inline(always)]
    unsafe fn part_sums<S: BlockSize>(
        &self,
        size: S,
        parts: [RowSum<T>; 2],
        line: usize,
    ) -> [T; 2] {
        let [lower, upper] = parts;
        let is_short = lower.part.width().max(upper.part.width()) <= SHORT_PART;
        if S::STRIP == 1 && size_of::<T>() <= 8 && is_short {
            let (lower, upper) = (lower.short_row(line), upper.short_row(line));
            let (left, right) = (lower.gather(self.x), upper.gather(self.x));
            return [lower.times(left), upper.times(right)];
        }
        [Self::part_sum(size, &lower), Self::part_sum(size, &upper)]
    }

    #[inline(always)]
    unsafe fn store(&self, scalar_row: usize, y: T, w: T, sums: &mut Sums) {
        self.y.set(scalar_row, y);
        sums.add_dot(0, w, y);
        sums.0[2] += y.abs_squared();
    }

    /// On the CPU.
    #[inline(always)]
    unsafe fn block_row<S: BlockSize>(&self, size: S, position: usize, sums: &mut Sums) {
        let first = position * size.get();
        let [lower, upper] = self.layout.single_parts(position);
        let diagonal = self.layout.diagonal_of(lower).block(size, self.values, 0, 0);
        let (lower, upper) = (self.row_sum(lower), self.row_sum(upper));
        if S::IS_FIXED && S::STRIP == 1 {
            let middle = diagonal.first.get(0) * self.x.get(first);
            let y = lower.add_scalars(middle) + upper.add_scalars(T::ZERO);
            return self.store(first, y, self.w.get(first), sums);
        }
        stream_past(size, diagonal, true);
        let mut own = Sums::ZERO;
        for (first_row, repeated) in size.products() {
            let left = lower.strip(size, first_row, true);
            let middle = product::<T, S, Ready>(size, diagonal, first_row, self.x.at(first));
            let right = upper.strip(size, first_row, true);
            for row in repeated..S::HEIGHT {
                let scalar_row = first + first_row + row;
                let y = left[row] + middle[row] + right[row];
                self.store(scalar_row, y, self.w.get(scalar_row), &mut own);
            }
        }
        *sums = sums.merge::<Self>(own);
    }
}

impl<T: Scalar> Kernel for Multiply<T> {
    const SUMS: usize = 3;

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, position: usize, sums: &mut Sums) {
        with_tallest!(size: S, self.block_row(size, position, sums));
    }

    /// A warp takes a slice, and a lane a scalar row.
    #[inline(always)]
    unsafe fn gpu_thread<S: BlockSize>(&self, size: S, slices: usize, sums: &mut Sums) {
        let b = size.get();
        let first_slice = simt::block() * simt::warps() + simt::warp();
        for slice in strided(first_slice, slices, simt::blocks() * simt::warps()) {
            let [lower, upper] = self.layout.parts(slice);
            let (lines, first) = (lower.rows as usize * b, lower.first_position as usize * b);
            let (lower, upper) = (self.row_sum(lower), self.row_sum(upper));
            if !S::IS_FIXED {
                for line in strided(simt::lane(), lines, WARP) {
                    let y = lower.line::<Ready>(size, line)
                        + self.diagonal_term(size, lower.part, line)
                        + upper.line::<Ready>(size, line);
                    self.store(first + line, y, self.w.get(first + line), sums);
                }
            } else if lines > 0 {
                let line = simt::lane().min(lines - 1);
                let w = self.w.get(first + line);
                let middle = self.diagonal_term(size, lower.part, line);
                let [left, right] = self.part_sums(size, [lower, upper], line);
                if simt::lane() < lines {
                    self.store(first + line, left + middle + right, w, sums);
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        if self.dots.is_given() {
            self.dots.set(0, total);
        }
    }
}

declare!("multiply": Multiply<T>, sized);
