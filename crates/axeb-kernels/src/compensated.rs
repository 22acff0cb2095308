//! One row of `b - A x`, in twice the working precision.
//!
//! On a singular system an iterate can grow to 1e16, and a plain sum then rounds `b` away and finds
//! a residual of 0. Here the rounding error of every product and sum is kept.

use bytemuck::{Pod, Zeroable};

use crate::{C64, Scalar, simt};

/// A real sum as `value + error`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Sum {
    value: f64,
    error: f64,
    /// The magnitudes that went into `error`, which bound its own rounding.
    error_bulk: f64,
}

impl Sum {
    #[inline(always)]
    fn add(&mut self, other: Self) {
        self.error_bulk += other.error_bulk;
        self.subtract_product(other.value, -1.0);
        self.subtract_product(other.error, -1.0);
    }

    #[inline(always)]
    fn subtract_product(&mut self, a: f64, x: f64) {
        let term = -a * x;
        let term_error = Scalar::mul_add(-a, x, -term);
        // Knuth's two-sum.
        let value = self.value + term;
        let part = value - self.value;
        let error = (self.value - (value - part)) + (term - part) + term_error;
        *self =
            Self { value, error: self.error + error, error_bulk: self.error_bulk + error.abs() };
    }
}

/// `b_i - sum_j a_ij x_j`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct RowResidual([Sum; 2]);

impl RowResidual {
    /// Starts from `b_i`.
    #[inline(always)]
    pub fn new<T: Scalar>(b: T) -> Self {
        let start = |value| Sum { value, error: 0.0, error_bulk: 0.0 };
        Self([start(b.re()), start(b.im())])
    }

    /// Subtracts `a x`.
    #[inline(always)]
    pub fn subtract<T: Scalar>(&mut self, a: T, x: T) {
        let [re, im] = &mut self.0;
        re.subtract_product(a.re(), x.re());
        if T::IS_COMPLEX {
            re.subtract_product(-a.im(), x.im());
            im.subtract_product(a.re(), x.im());
            im.subtract_product(a.im(), x.re());
        }
    }

    /// Adds another part of the row.
    #[inline(always)]
    pub(crate) fn add<T: Scalar>(&mut self, other: &Self) {
        for part in 0..1 + usize::from(T::IS_COMPLEX) {
            self.0[part].add(other.0[part]);
        }
    }

    /// Adds the part of the row that another lane has.
    #[inline(always)]
    pub(crate) unsafe fn take_in<T: Scalar>(&mut self, lane: usize) {
        for part in 0..1 + usize::from(T::IS_COMPLEX) {
            let own = &mut self.0[part];
            let (value, error) = (simt::shuffle(own.value, lane), simt::shuffle(own.error, lane));
            own.add(Sum { value, error, error_bulk: simt::shuffle(own.error_bulk, lane) });
        }
    }

    /// The residual.
    #[inline(always)]
    pub fn value(&self) -> C64 {
        let [re, im] = self.0;
        C64::new(re.value + re.error, im.value + im.error)
    }

    /// Its modulus, plus what rounding may still have hidden.
    #[inline(always)]
    pub fn magnitude<T: Scalar>(&self) -> f64 {
        let [re, im] = self.0;
        self.value().cast::<T::Wide>().abs() + f64::EPSILON * (re.error_bulk + im.error_bulk)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_huge_null_vector_does_not_hide_the_right_hand_side() {
        for huge in [1e16, 1e40, 1e300] {
            let mut row = RowResidual::new(C64::new(0.25, -0.5));
            for a in [0.1, 0.1, -0.2] {
                row.subtract(C64::new(a, a), C64::new(huge, 3.0 * huge));
            }
            assert!(row.magnitude::<C64>() >= 0.5);
        }
    }

    #[test]
    fn the_rounding_of_a_product_is_seen() {
        let x = 1.0 + f64::EPSILON;
        let mut row = RowResidual::new(x * x);
        row.subtract(x, x);
        assert_eq!(row.value().re, -f64::EPSILON * f64::EPSILON);
    }
}
