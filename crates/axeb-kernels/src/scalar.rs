//! The four scalar types.

use core::fmt::Debug;
use core::ops::{Add, Mul, Neg, Sub};

use bytemuck::Pod;
use num_complex::Complex;

/// A single-precision complex number.
pub type C32 = Complex<f32>;
/// A double-precision complex number.
pub type C64 = Complex<f64>;

mod sealed {
    /// Kernels exist for these four types alone.
    pub trait Sealed {}
    impl Sealed for f32 {}
    impl Sealed for f64 {}
    impl Sealed for super::C32 {}
    impl Sealed for super::C64 {}
}

/// `f32`, `f64`, [`C32`] or [`C64`]. Parts and magnitudes are always given as `f64`.
pub trait Scalar:
    sealed::Sealed
    + Pod
    + Debug
    + PartialEq
    + Send
    + Sync
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Neg<Output = Self>
{
    /// The double-precision form of this type.
    type Wide: Scalar;
    /// The single-precision form of this type.
    type Narrow: Scalar;

    /// `f32`, `f64`, `c32` or `c64`.
    const NAME: &'static str;
    /// Whether there is an imaginary part.
    const IS_COMPLEX: bool;
    /// The distance from 1 to the next number.
    const EPSILON: f64;
    /// 0.
    const ZERO: Self;
    /// 1.
    const ONE: Self;

    /// The nearest value to `re + i im`. Real types ignore `im`.
    fn from_parts(re: f64, im: f64) -> Self;
    /// The real part.
    fn re(self) -> f64;
    /// The imaginary part.
    fn im(self) -> f64;
    /// The complex conjugate.
    fn conj(self) -> Self;
    /// The modulus, with no overflow or underflow on the way.
    fn abs(self) -> f64;
    /// `1 / self`, with no overflow or underflow on the way.
    fn recip(self) -> Self;
    /// `self * factor + addend`, fused.
    fn mul_add(self, factor: Self, addend: Self) -> Self;

    /// The nearest value to `re`.
    #[inline(always)]
    fn from_real(re: f64) -> Self {
        Self::from_parts(re, 0.0)
    }

    /// The nearest value of another type.
    #[inline(always)]
    fn cast<U: Scalar>(self) -> U {
        U::from_parts(self.re(), self.im())
    }

    /// `self * factor`, formed in double precision.
    #[inline(always)]
    fn scaled(self, factor: f64) -> Self {
        Self::from_parts(self.re() * factor, self.im() * factor)
    }

    /// The squared modulus.
    #[inline(always)]
    fn abs_squared(self) -> f64 {
        let real = self.re() * self.re();
        if Self::IS_COMPLEX { real + self.im() * self.im() } else { real }
    }

    /// False for NaN and infinity.
    #[inline(always)]
    fn is_finite(self) -> bool {
        self.re().is_finite() && self.im().is_finite()
    }
}

/// The square root, which `core` lacks.
#[inline(always)]
pub fn sqrt(value: f64) -> f64 {
    #[cfg(target_arch = "nvptx64")]
    return core::intrinsics::sqrtf64(value);
    #[cfg(not(target_arch = "nvptx64"))]
    value.sqrt()
}

/// The larger of two magnitudes. Unlike `f64::max`, it keeps a NaN.
#[inline(always)]
pub fn larger(a: f64, b: f64) -> f64 {
    if b > a || b.is_nan() { b } else { a }
}

/// [`larger`] where NaN does not matter: one instruction.
#[inline(always)]
pub(crate) fn plain_max(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// The power of two that brings a positive `magnitude` near 1, so scaling by it is exact.
/// It and its reciprocal are always normal numbers.
#[inline(always)]
pub fn normalizer(magnitude: f64) -> f64 {
    let exponent = (magnitude.to_bits() >> 52).clamp(1, 2045);
    f64::from_bits((2046 - exponent) << 52)
}

/// Draw number `index` of the SplitMix64 stream that starts at `key`.
#[inline(always)]
pub fn split_mix(key: u64, index: u64) -> u64 {
    let mut bits = key.wrapping_add((index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// Turns random bits into a number in `[0, 1)`.
#[inline(always)]
pub fn unit_interval(bits: u64) -> f64 {
    (bits >> 11) as f64 / (1u64 << 53) as f64
}

macro_rules! real_scalar {
    ($real:ident, $fma:ident) => {
        impl Scalar for $real {
            type Wide = f64;
            type Narrow = f32;

            const NAME: &'static str = stringify!($real);
            const IS_COMPLEX: bool = false;
            const EPSILON: f64 = $real::EPSILON as f64;
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;

            #[inline(always)]
            fn from_parts(re: f64, _: f64) -> Self {
                re as $real
            }

            #[inline(always)]
            fn re(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn im(self) -> f64 {
                0.0
            }

            #[inline(always)]
            fn conj(self) -> Self {
                self
            }

            #[inline(always)]
            fn abs(self) -> f64 {
                $real::abs(self).into()
            }

            #[inline(always)]
            fn recip(self) -> Self {
                1.0 / self
            }

            #[inline(always)]
            fn mul_add(self, factor: Self, addend: Self) -> Self {
                #[cfg(target_arch = "nvptx64")]
                return core::intrinsics::$fma(self, factor, addend);
                #[cfg(not(target_arch = "nvptx64"))]
                $real::mul_add(self, factor, addend)
            }
        }
    };
}

real_scalar!(f32, fmaf32);
real_scalar!(f64, fmaf64);

macro_rules! complex_scalar {
    ($real:ident, $name:literal) => {
        impl Scalar for Complex<$real> {
            type Wide = C64;
            type Narrow = C32;

            const NAME: &'static str = $name;
            const IS_COMPLEX: bool = true;
            const EPSILON: f64 = <$real as Scalar>::EPSILON;
            const ZERO: Self = Complex::new(0.0, 0.0);
            const ONE: Self = Complex::new(1.0, 0.0);

            #[inline(always)]
            fn from_parts(re: f64, im: f64) -> Self {
                Complex::new(re as $real, im as $real)
            }

            #[inline(always)]
            fn re(self) -> f64 {
                self.re.into()
            }

            #[inline(always)]
            fn im(self) -> f64 {
                self.im.into()
            }

            #[inline(always)]
            fn conj(self) -> Self {
                Complex::new(self.re, -self.im)
            }

            #[inline(always)]
            fn abs(self) -> f64 {
                let (near_one, scale) = normalized(self);
                sqrt(near_one.abs_squared()) / scale
            }

            #[inline(always)]
            fn recip(self) -> Self {
                let (near_one, scale) = normalized(self);
                Scalar::conj(near_one).scaled(scale / near_one.abs_squared()).cast()
            }

            #[inline(always)]
            fn mul_add(self, factor: Self, addend: Self) -> Self {
                let fma = <$real as Scalar>::mul_add;
                Complex::new(
                    fma(-self.im, factor.im, fma(self.re, factor.re, addend.re)),
                    fma(self.im, factor.re, fma(self.re, factor.im, addend.im)),
                )
            }
        }
    };
}

complex_scalar!(f32, "c32");
complex_scalar!(f64, "c64");

/// `value * scale` and `scale`, where the product is safe to square.
#[inline(always)]
fn normalized<T: Scalar>(value: T) -> (C64, f64) {
    let scale = normalizer(larger(value.re().abs(), value.im().abs()));
    (value.cast::<C64>().scaled(scale), scale)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn complex_modulus_and_reciprocal_survive_extreme_scales() {
        for scale in [1e-300, 1.0, 1e300] {
            let value = C64::new(3.0 * scale, -4.0 * scale);
            assert!((Scalar::abs(value) / scale - 5.0).abs() < 1e-14);
            assert!(Scalar::abs(value * Scalar::recip(value) - C64::ONE) < 1e-15);
        }
    }

    #[test]
    fn normalizer_is_an_invertible_power_of_two() {
        assert_eq!(normalizer(5.0), 0.25);
        for magnitude in [0.0, 5e-324, f64::MAX, f64::INFINITY] {
            assert!(normalizer(magnitude).is_normal());
            assert!((1.0 / normalizer(magnitude)).is_normal());
        }
    }

    #[test]
    fn larger_keeps_nan_on_either_side() {
        assert!(larger(f64::NAN, 1.0).is_nan());
        assert!(larger(1.0, f64::NAN).is_nan());
        assert_eq!(larger(1.0, 2.0), 2.0);
    }
}
