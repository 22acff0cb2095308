//! Matrix files and the problem gallery.
//!
//! [`read`] takes Matrix Market, a plain column of numbers, NumPy's `.npy` and SciPy's `.npz`.
//! [`write_dense`] and [`write_sparse`] write atomically, and [`gallery::make`] generates problems.
//!
//! ```
//! let a = axeb_io::gallery::make("poisson2d:10")?;
//! assert_eq!(a.shape(), (100, 100));
//! # Ok::<(), axeb_io::Error>(())
//! ```

mod error;
pub mod gallery;
mod input;
mod limits;
mod market;
mod matrix;
mod numpy;
mod output;
mod parallel;

pub use error::Error;
pub use input::{Format, Loaded, read};
pub use matrix::{AnyMatrix, Matrix};
pub use output::{
    check_output, check_sparse_output, check_writable, output_format, write_bytes, write_dense,
    write_sparse,
};
