//! Products into a *fragment*: 16 rows and 8 columns, of which each lane of a warp holds four entries.
//! [`simt::tensor_product`] gives the layout.

use crate::{Scalar, simt};

/// The columns of `A` that one tensor product takes.
pub(crate) const DEPTH: usize = 4;

/// Adds `a b'` for the lane's two rows and two columns.
#[inline(always)]
pub(crate) fn add_outer_product<T: Scalar>(sums: &mut [T; 4], a: [T; 2], b: [T; 2]) {
    for entry in 0..4 {
        sums[entry] = a[entry / 2].mul_add(b[entry % 2].conj(), sums[entry]);
    }
}

/// Adds `A B'` over [`DEPTH`] columns. Operands in single precision are rounded to TF32.
#[inline(always)]
pub(crate) unsafe fn add_on_tensor_cores<T: Scalar>(
    sums: &mut [T; 4],
    [upper, lower]: [T; 2],
    b: T,
) {
    let (a_re, a_im) = ([upper.re(), lower.re()], [upper.im(), lower.im()]);
    let [c0, c1, c2, c3] = *sums;
    let mut re = product::<T>(a_re, b.re(), [c0.re(), c1.re(), c2.re(), c3.re()]);
    let mut im = [c0.im(), c1.im(), c2.im(), c3.im()];
    if T::IS_COMPLEX {
        im = product::<T>(a_im, b.re(), im);
        re = product::<T>(a_im, b.im(), re);
        im = product::<T>(a_re, -b.im(), im);
    }
    for entry in 0..4 {
        sums[entry] = T::from_parts(re[entry], im[entry]);
    }
}

/// The same in three real products, of the real parts, of the imaginary parts, and of their sums.
/// `sums` holds the first two. [`of_three_products`] gives each entry.
#[inline(always)]
pub(crate) unsafe fn add_three_products<T: Scalar>(
    sums: &mut [T; 4],
    thirds: &mut [f64; 4],
    [upper, lower]: [T; 2],
    b: T,
) {
    let [c0, c1, c2, c3] = *sums;
    let re = product::<T>([upper.re(), lower.re()], b.re(), [c0.re(), c1.re(), c2.re(), c3.re()]);
    let im = product::<T>([upper.im(), lower.im()], b.im(), [c0.im(), c1.im(), c2.im(), c3.im()]);
    let both = [upper.re() + upper.im(), lower.re() + lower.im()];
    *thirds = product::<T>(both, b.re() - b.im(), *thirds);
    for entry in 0..4 {
        sums[entry] = T::from_parts(re[entry], im[entry]);
    }
}

/// The error of each part is small beside the modulus, but not always beside that part.
#[inline(always)]
pub(crate) fn of_three_products<T: Scalar>(sum: T, third: f64) -> T {
    T::from_parts(sum.re() + sum.im(), third - sum.re() + sum.im())
}

#[inline(always)]
unsafe fn product<T: Scalar>(a: [f64; 2], b: f64, c: [f64; 4]) -> [f64; 4] {
    if size_of::<T>() == size_of::<T::Wide>() {
        return simt::tensor_product(a, b, c);
    }
    let (a, b) =
        ([simt::to_tf32(a[0] as f32), simt::to_tf32(a[1] as f32)], simt::to_tf32(b as f32));
    let c = simt::tf32_product(a, b, [c[0] as f32, c[1] as f32, c[2] as f32, c[3] as f32]);
    [c[0].into(), c[1].into(), c[2].into(), c[3].into()]
}
