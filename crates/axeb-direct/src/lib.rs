//! Multifrontal sparse Cholesky, on the CPU and the GPU from one analysis.
//!
//! [`Symbolic`] is the work on the pattern, for any device. A [`Plan`] lays its fronts out for one,
//! and [`Cholesky`] holds the numbers. `axeb_kernels::frontal` explains the terms.

mod arena;
#[allow(unsafe_code)]
mod cholesky;
mod condition;
#[allow(unsafe_code)]
mod cpu;
mod export;
#[allow(unsafe_code)]
mod gpu;
mod plan;
mod symbolic;
#[allow(unsafe_code)]
mod whole;

pub use cholesky::{Cholesky, Part};
pub use condition::inverse_norm;
pub use plan::Plan;
pub use symbolic::Symbolic;
pub use whole::{WholeMatrix, WholePattern};

/// Cuts a slice into consecutive parts, for threads to fill.
fn cut_up<E>(
    mut items: &mut [E],
    lens: impl ExactSizeIterator<Item = usize>,
) -> axeb_core::Result<Vec<&mut [E]>> {
    axeb_core::memory::collect(lens.map(|len| items.split_off_mut(..len).expect("the parts fit")))
}
