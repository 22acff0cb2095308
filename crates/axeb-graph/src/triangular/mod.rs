//! Orders the work of a sparse triangular solve. `axeb_kernels::triangular` explains the terms.

mod fill;
mod groups;
mod rows;
mod schedule;
mod units;

pub use axeb_kernels::triangular::{Reading, Triangle};
pub use groups::is_wide;
pub use rows::Rows;
pub use schedule::{Outline, Schedule, Work};
