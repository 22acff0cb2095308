//! Host matrices, their validation, residuals and errors.

mod block_size;
mod cancel;
mod dense;
mod error;
mod error_kind;
mod lock;
pub mod memory;
mod nearby;
mod pattern;
pub mod random;
mod regroup;
mod residual;
mod rows;
mod sparse;
mod triplets;
mod trouble;

pub use axeb_kernels::{C32, C64, Scalar};
pub use cancel::Cancel;
pub use dense::{DenseMatrix, count_columns};
pub use error::{Error, Result};
pub use error_kind::ErrorKind;
pub use lock::lock;
pub use pattern::{MAX_BLOCKS, MAX_ROWS, Pattern, check_shape};
pub use residual::{Residual, Tolerance, accurate_product, max_norm, norm};
pub use rows::{first_failing, group_by_key};
pub use sparse::SparseMatrix;
pub use triplets::{Triplet, check_coordinate_counts};
pub use trouble::{Bound, NoGpu, NoGpuReason, Shortage};
