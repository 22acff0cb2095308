//! Completes residuals, and measures them and other vectors.

use bytemuck::{Pod, Zeroable};

use super::View;
use crate::block::BlockSize;
use crate::compensated::RowResidual;
use crate::kernel::declare;
use crate::ptr::{quotient, strided};
use crate::scalar::{larger, normalizer, split_mix, sqrt};
use crate::{Kernel, Ptr, Scalar, Sums};

/// The size of a vector, with no overflow or underflow on the way.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Norm {
    /// The largest modulus, or NaN.
    pub largest: f64,
    /// The sum of the squared moduli, each times the [`normalizer`] of the largest.
    squares: f64,
}

impl Norm {
    #[inline(always)]
    fn of(size: f64) -> Self {
        let scaled = size * normalizer(size);
        Self { largest: size, squares: scaled * scaled }
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        let largest = larger(self.largest, other.largest);
        let rescaled = |part: Self| {
            let ratio = normalizer(largest) / normalizer(part.largest);
            part.squares * ratio * ratio
        };
        Self { largest, squares: rescaled(self) + rescaled(other) }
    }

    /// The 2-norm.
    #[inline]
    pub fn euclidean(self) -> f64 {
        sqrt(self.squares) / normalizer(self.largest)
    }
}

/// Those of some rows of one right-hand side. `W` scales each row of `A` to a largest entry of 1.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Norms {
    /// Of `r`.
    pub r: Norm,
    /// Of `W r`.
    pub weighted_r: Norm,
    /// Of `b`.
    pub b: Norm,
    /// Of `W b`.
    pub weighted_b: Norm,
    /// Of `x`.
    pub x: Norm,
}

impl Norms {
    /// Those of both sets of rows.
    #[inline(always)]
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Self {
            r: self.r.and(other.r),
            weighted_r: self.weighted_r.and(other.weighted_r),
            b: self.b.and(other.b),
            weighted_b: self.weighted_b.and(other.weighted_b),
            x: self.x.and(other.x),
        }
    }
}

/// An item is a part of a column, which takes the rows in turn with the others.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FinishResidual<T> {
    /// `-A X`, column after column.
    pub products: Ptr<RowResidual>,
    /// `B`.
    pub b: View<T>,
    /// `X`.
    pub x: View<T>,
    /// Receives `B - A X`.
    pub r: View<T>,
    /// The largest modulus in each row of `A`.
    pub largest: Ptr<f64>,
    /// The items of a column.
    pub parts: usize,
    /// Receives those of each item.
    pub norms: Ptr<Norms>,
}

impl<T: Scalar> Kernel for FinishResidual<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, item: usize, _: &mut Sums) {
        let (column, mut norms) = (quotient(item, self.parts), Norms::default());
        for row in strided(item - column * self.parts, self.b.rows, self.parts) {
            let (b, largest) = (self.b.get(row, column), self.largest.get(row));
            let mut residual = RowResidual::new(b);
            residual.add::<T>(&*self.products.at(column * self.b.rows + row).0);
            let weighted = |size: f64| Norm::of(if largest > 0.0 { size / largest } else { 0.0 });
            let size = residual.magnitude::<T>();
            norms = norms.and(Norms {
                r: Norm::of(size),
                weighted_r: weighted(size),
                b: Norm::of(b.abs()),
                weighted_b: weighted(b.abs()),
                x: Norm::of(self.x.get(row, column).abs()),
            });
            self.r.at(row, column).set(0, residual.value().cast());
        }
        self.norms.set(item, norms);
    }
}

declare!("dense_norms": FinishResidual<T>);

/// Counts the entries of a sample whose real and imaginary parts are alike in size. An item is a row,
/// of which it reads one entry.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct WeighParts<T> {
    /// The matrix, which has columns.
    pub matrix: View<T>,
    /// The most that one part may exceed the other by, as a factor.
    pub spread: f64,
    /// Receives the count.
    pub result: Ptr<Sums>,
}

impl<T: Scalar> Kernel for WeighParts<T> {
    const SUMS: usize = 1;

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, row: usize, sums: &mut Sums) {
        let column = ((split_mix(0, row as u64) >> 32) * self.matrix.columns as u64) >> 32;
        let entry = self.matrix.get(row, column as usize);
        let (re, im) = (entry.re().abs(), entry.im().abs());
        sums.0[0] += f64::from(u8::from(re < self.spread * im && im < self.spread * re));
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        self.result.set(0, total);
    }
}

declare!("dense_weigh_parts": WeighParts<T>);
