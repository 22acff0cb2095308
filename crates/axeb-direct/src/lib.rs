//! Multifrontal sparse Cholesky, LDL' and LU, on the CPU and the GPU from one analysis.
//!
//! [`Pivoting`] is what the values decide, and [`Symbolic`] the work on the pattern, for any device.
//! A [`Plan`] lays its fronts out for one, and [`Factorization`] holds the numbers.
//! `axeb_kernels::frontal` explains the terms.

mod arena;
mod condition;
#[allow(unsafe_code)]
mod cpu;
mod delayed;
mod export;
#[allow(unsafe_code)]
mod factorization;
#[allow(unsafe_code)]
mod gpu;
#[allow(unsafe_code)]
mod last_resort;
#[allow(unsafe_code)]
mod partial;
mod pivots;
mod plan;
#[allow(unsafe_code)]
mod scaling;
mod sides;
mod symbolic;
#[allow(unsafe_code)]
mod whole;

pub use axeb_graph::matching::Weights;
pub use axeb_kernels::frontal::Form;
pub use condition::inverse_norm;
pub use factorization::{Factorization, PivotSizes};
pub use partial::PartialFactorization;
pub use pivots::{Pivots, determinant_of};
pub use plan::Plan;
pub use sides::Part;
pub use symbolic::{Border, Pivoting, Symbolic};
pub use whole::{WholeMatrix, WholePattern};

/// Cuts a slice into consecutive parts, for threads to fill.
fn cut_up<E>(
    mut items: &mut [E],
    lens: impl ExactSizeIterator<Item = usize>,
) -> axeb_core::Result<Vec<&mut [E]>> {
    axeb_core::memory::collect(lens.map(|len| items.split_off_mut(..len).expect("the parts fit")))
}

/// Does two things, at once if a matrix has enough values to be worth waking another thread.
pub fn both<A: Send, B: Send>(
    values: usize,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    const SHARE_VALUES: usize = 1 << 16;
    if values < SHARE_VALUES { (a(), b()) } else { rayon::join(a, b) }
}
