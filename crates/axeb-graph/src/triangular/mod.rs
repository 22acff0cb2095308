//! Orders the work of a sparse triangular solve. `axeb_kernels::triangular` explains the terms.

mod fill;
mod groups;
mod rows;
mod schedule;
mod units;

pub use rows::{Reading, Rows, Triangle};
pub use schedule::{Schedule, Work};
