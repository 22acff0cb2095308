//! Solves `A x = b` on NVIDIA GPUs, and on the CPU without one. Every success has been checked
//! against the true residual.
//!
//! ```
//! use axeb::{Options, Solver, SparseMatrix};
//!
//! let a = SparseMatrix::from_csr((2, 2), vec![0, 2, 4], vec![0, 1, 0, 1], vec![4.0, 1.0, 2.0, 3.0])?;
//! let x = axeb::solve(&a, &[6.0, 8.0])?;
//! assert!((x[0] - 1.0f64).abs() < 1e-8 && (x[1] - 2.0).abs() < 1e-8);
//!
//! // Analyse once, then solve as often as the values change.
//! let mut solver = Solver::new(&a, &Options { rtol: Some(1e-12), ..Options::default() })?;
//! solver.update(&a.with_values(vec![8.0, 2.0, 4.0, 6.0])?)?;
//! let x = solver.solve(&[6.0, 8.0])?;
//! assert!((x[1] - 1.0).abs() < 1e-11);
//! assert!(solver.report().relative_residual.unwrap() <= 1e-12);
//! # Ok::<(), axeb::Error>(())
//! ```

mod attempts;
mod auto;
pub mod bench;
mod by_name;
mod columns;
mod cost;
mod dense;
mod direct;
mod distributed;
mod error;
mod examination;
mod extras;
mod fallback;
mod given;
pub mod info;
#[cfg(not(test))]
mod instances;
mod multigrid;
mod names;
mod operators;
mod options;
mod placement;
mod preconditioner;
mod report;
mod schwarz;
mod selection;
mod set_up;
mod solver;
mod state;
mod triangular;
mod updates;

pub use axeb_comm::Communicator;
pub use axeb_core::random::Random;
pub use axeb_core::{
    Bound, C32, C64, Cancel, DenseMatrix, Error as Cause, ErrorKind, NoGpu, NoGpuReason, Pattern,
    Residual, Scalar, Shortage, SparseMatrix, Tolerance, Triplet, norm,
};
pub use axeb_dense::{DealtMatrix, LuFactors, Storage};
pub use axeb_device::{
    Budget, Buffer, Device, DeviceMatrix, DevicePattern, Devices, Event, GpuInfo, GpuStatus,
    MemoryUse, Mirror, Version, devices, gpu_count, release_gpu, started_gpus,
};
pub use axeb_direct::Part;
pub use axeb_graph::triangular::Triangle;
pub use axeb_io as io;
pub use axeb_iterative::triangular::{Layout, Operation, RightSides, TriangularForm};
pub use axeb_iterative::{HistoryEntry, Operator, OperatorResult, Progress, Stop};
#[cfg(feature = "mpi")]
pub use axeb_mpi as mpi;
pub use axeb_state::Amplitude;
pub use dense::{DenseSolver, lu, lu_with};
pub use direct::{Determinant, Factor, FactorSize, Inertia, Schur, schur_complement};
pub use distributed::{DistributedSolver, RankReport, together};
pub use error::{Error, Result, Singularity, Unsolved};
pub use extras::Extras;
pub use info::Info;
pub use names::{
    FactorPrecision, LocalSolver, Method, Ordering, Partition, Precond, PrecondPrecision,
};
pub use options::{DeviceChoice, Options};
pub use preconditioner::Preconditioner;
pub use report::{Milliseconds, Report};
pub use schwarz::partition;
pub use solver::Solver;
pub use state::{Gate, GateSum, State, StateKind};
pub use triangular::TriangularSolver;

/// A [`SparseMatrix`] or a [`DenseMatrix`].
pub trait Coefficients<T: Scalar> {
    /// Solves `A x = b` with a solver that is made for the purpose.
    fn solve(&self, b: &[T], options: &Options) -> Result<Vec<T>>;
}

impl<T: Scalar> Coefficients<T> for SparseMatrix<T> {
    fn solve(&self, b: &[T], options: &Options) -> Result<Vec<T>> {
        Solver::new(self, options)?.solve(b)
    }
}

impl<T: Scalar> Coefficients<T> for DenseMatrix<T> {
    fn solve(&self, b: &[T], options: &Options) -> Result<Vec<T>> {
        DenseSolver::new(self, options)?.solve(b)
    }
}

/// Solves `A x = b` once, with the default [`Options`].
pub fn solve<T: Scalar>(a: &impl Coefficients<T>, b: &[T]) -> Result<Vec<T>> {
    a.solve(b, &Options { expected_solves: 1, ..Options::default() })
}

/// The matrix that `a` stands for under [`Options::triangle`] and [`Options::shift`].
pub fn whole_matrix<T: Scalar>(
    a: &SparseMatrix<T>,
    triangle: Option<Triangle>,
    shift: f64,
) -> Result<SparseMatrix<T>> {
    options::check_shift(shift)?;
    let pattern = std::sync::Arc::new(axeb_direct::WholePattern::new(a, triangle, true)?);
    let whole = pattern.matrix_of(a.values(), shift)?;
    match triangle.and_then(|_| info::Symmetry::mismatch(&whole, true)) {
        None => Ok(whole),
        Some((row, column)) => Err(Cause::NotHermitian {
            row,
            column,
            is_complex: T::IS_COMPLEX,
            needed_by: given::ONE_TRIANGLE,
        }
        .into()),
    }
}
