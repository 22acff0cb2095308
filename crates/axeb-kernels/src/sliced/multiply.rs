//! The sparse matrix-vector product.

use core::ops::Range;

use super::row_sum::{RowSum, prefetch_by_warp};
use super::{Layout, Part};
use crate::block::{BlockSize, Ready, product};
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
    /// TUNE
    pub prefetch: usize,
}

impl<T: Scalar> Multiply<T> {
    /// The lower and the upper part of a slice.
    #[inline(always)]
    unsafe fn parts(&self, slice: usize, rows: usize) -> [RowSum<T>; 2] {
        let Self { layout, values, x, .. } = *self;
        let of = |slots| RowSum {
            part: Layout::part(slots, slice, rows),
            columns: layout.columns,
            values,
            x,
        };
        [of(layout.lower_slots), of(layout.upper_slots)]
    }

    /// Line `line` of a slice's diagonal blocks times `x`.
    #[inline(always)]
    unsafe fn diagonal_term(
        &self,
        size: impl BlockSize,
        part: Part,
        first: usize,
        line: usize,
    ) -> T {
        let panel = part.block(size, self.values, 0, 0);
        let x = self.x.at((first + quotient(line, size.get())) * size.get());
        let mut sum = T::ZERO;
        for column in 0..size.get() {
            sum = panel.column(column).get(line).mul_add(x.get(column), sum);
        }
        sum
    }

    #[inline(always)]
    unsafe fn store(&self, scalar_row: usize, y: T, w: T, sums: &mut Sums) {
        self.y.set(scalar_row, y);
        sums.add_dot(0, w, y);
        sums.0[2] += y.abs_squared();
    }
}

impl<T: Scalar> Kernel for Multiply<T> {
    const SUMS: usize = 3;

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, position: usize, sums: &mut Sums) {
        let first = position * size.get();
        let [lower, upper] = self.parts(position, 1);
        let diagonal = self.layout.diagonal_part(position, 1).block(size, self.values, 0, 0);
        let mut own = Sums::ZERO;
        for first_row in size.strips() {
            let left = lower.strip(size, first_row);
            let middle = product::<T, S, Ready>(size, diagonal, first_row, self.x.at(first));
            let right = upper.strip(size, first_row);
            for row in 0..S::STRIP {
                let scalar_row = first + first_row + row;
                let y = left[row] + middle[row] + right[row];
                self.store(scalar_row, y, self.w.get(scalar_row), &mut own);
            }
        }
        *sums = sums.merge::<Self>(own);
    }

    /// A warp takes a slice, and a lane a scalar row.
    #[inline(always)]
    unsafe fn gpu_thread<S: BlockSize>(&self, size: S, slices: usize, sums: &mut Sums) {
        let b = size.get();
        let first_slice = simt::block() * simt::warps() + simt::warp();
        for slice in strided(first_slice, slices, simt::blocks() * simt::warps()) {
            let Range { start, end } = self.layout.positions(slice);
            let [lower, upper] = self.parts(slice, end - start);
            let diagonal = self.layout.diagonal_part(start, end - start);
            let (lines, first) = ((end - start) * b, start * b);
            if !S::IS_FIXED {
                for line in strided(simt::lane(), lines, WARP) {
                    let y = lower.lane::<S, Ready>(size, line, 0, (0, 1))
                        + self.diagonal_term(size, diagonal, start, line)
                        + upper.lane::<S, Ready>(size, line, 0, (0, 1));
                    self.store(first + line, y, self.w.get(first + line), sums);
                }
            } else if lines > 0 {
                if self.prefetch > 0 {
                    for part in [lower.part, upper.part] {
                        let slots = (part.end_slot - part.first_slot) as usize;
                        prefetch_by_warp(
                            self.values.at(part.first_slot as usize * b * b),
                            slots * b * b,
                            self.prefetch,
                        );
                        prefetch_by_warp(
                            self.layout.columns.at(part.first_slot as usize),
                            slots,
                            self.prefetch,
                        );
                    }
                }
                let line = simt::lane().min(lines - 1);
                let w = self.w.get(first + line);
                let middle = self.diagonal_term(size, diagonal, start, line);
                let y = lower.warp::<S, Ready>(size, 0) + middle + upper.warp::<S, Ready>(size, 0);
                if simt::lane() < lines {
                    self.store(first + line, y, w, sums);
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
