//! Analysis of sparsity patterns: the order in which triangular sweeps take the rows.
//!
//! [`Levels`] says which rows are independent. [`Tiling`] deals them out to workers so that most
//! dependencies stay within one. [`Slices`] packs each tile's levels into warps for a GPU.

mod levels;
mod slices;
mod tiling;

pub use levels::Levels;
pub use slices::{GpuShape, Slices};
pub use tiling::{Group, Tiling};

/// TUNE
pub fn tune(name: &str, default: usize) -> usize {
    std::env::var(name).ok().and_then(|text| text.parse().ok()).unwrap_or(default)
}
