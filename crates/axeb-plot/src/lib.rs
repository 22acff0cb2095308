//! Pictures of a sparsity [`pattern`] and of [`convergence`], as SVG or PNG by the file's
//! extension. They need no system library or font, and are written whole or not at all.
//!
//! ```
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("convergence.svg");
//! let points = vec![(0.0, 1.0), (1.0, 2e-3), (2.0, 4e-9)];
//! let series = axeb_plot::Series { label: "b".into(), points, true_residual: Some(5e-9) };
//! axeb_plot::convergence(&path, "a.mtx", "CG with IC(0)", &[series], Some(1e-8))?;
//! # Ok::<(), axeb_plot::Error>(())
//! ```

mod axis;
mod canvas;
mod cells;
mod convergence;
mod font;
mod output;
mod pattern;
mod raster;

pub use axeb_io::Error;
pub use convergence::{Series, convergence};
pub use output::check_output;
pub use pattern::pattern;
