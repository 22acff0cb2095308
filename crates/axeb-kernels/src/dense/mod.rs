//! Dense LU and Cholesky on a GPU, and the passes over a dense matrix that the CPU runs too.
//!
//! LU eliminates a *step* of at most [`STEP`] columns at a time. Factors are stored by rows, so that
//! exchanges of rows are coalesced.

mod copy;
mod lines;
mod norms;
mod pivot;
mod product;
mod rows;
mod step;
mod sweep;
mod triangle;
mod view;

pub use copy::{CompareMirrors, CopyBlock, RoundBlock, WidenBlock};
pub use lines::{LINE_LANES, LineSize, MeasureLines, SubtractLines};
pub use norms::{FinishResidual, Norm, Norms, WeighParts};
pub use pivot::{Mailbox, pivot_size};
pub use product::{Product, ProductShape};
pub use rows::{ExchangeRows, Move, SubstituteRows};
pub use step::{EliminateStep, step_shared_bytes, step_width};
pub use sweep::{Sweep, sweep_shared_bytes};
pub use triangle::{Triangular, inverse_or_zero, triangle_shared_bytes};
pub use view::View;

use crate::simt::WARP;

/// The most columns in a step.
pub const STEP: usize = WARP;
/// The threads of a block, in the kernels that have a fixed number.
pub const THREADS: usize = WARPS * WARP;
const WARPS: usize = 8;
