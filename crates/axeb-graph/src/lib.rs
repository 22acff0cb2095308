//! Analysis of sparsity patterns: the order in which triangular sweeps take the rows.
//!
//! [`Levels`] says which rows are independent. [`Tiling`] deals them out to workers so that most
//! dependencies stay within one. [`Slices`] packs each tile's levels into warps for a GPU.
//! [`ordering`] and [`with_fill`] give other patterns for an incomplete factorisation.
//! [`triangular`] schedules the solves with any triangle.
//! [`elimination`] orders a complete factorisation and predicts its size.
//! [`matching`] brings large entries to the diagonal.
//! [`partition`] cuts a graph into subdomains.

mod cutter;
pub mod elimination;
mod fill;
mod graph;
mod levels;
pub mod matching;
mod merge;
mod numbering;
pub mod ordering;
pub mod partition;
mod relay;
mod slices;
mod tiling;
pub mod triangular;

pub use fill::with_fill;
pub use levels::Levels;
pub use relay::GpuShape;
pub use slices::Slices;
pub use tiling::{Group, Tiling};

/// The middle of a counting sort: turns each count into the sum of those before it. Returns the total.
pub fn counts_to_starts(counts: &mut [u32]) -> usize {
    let mut total = 0;
    for count in counts {
        total += std::mem::replace(count, total);
    }
    total as usize
}
