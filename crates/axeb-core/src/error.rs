//! What can go wrong before or beneath a solve.

use bytesize::ByteSize;

use crate::{ErrorKind, NoGpu, Shortage};

/// A result whose error is [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// A failure, with its cause and place. Rows and columns count from 0 unless renumbered by
/// [`Error::counting_from`].
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Input or options that make no sense. The text names the cause.
    #[error("{0}")]
    Invalid(String),
    /// NaN or infinity in a matrix, or a value too large for the precision.
    #[error("the matrix entry in row {row}, column {column} is not a finite {precision} number")]
    EntryNotFinite {
        /// The scalar row.
        row: usize,
        /// The scalar column.
        column: usize,
        /// The name of the scalar type.
        precision: &'static str,
    },
    /// NaN or infinity in a vector.
    #[error("row {row} of {vector} is not a finite {precision} number")]
    VectorNotFinite {
        /// Which vector.
        vector: &'static str,
        /// The scalar row.
        row: usize,
        /// The name of the scalar type.
        precision: &'static str,
    },
    /// A preconditioner met a diagonal block that it cannot invert.
    #[error("the preconditioner failed: the diagonal block in block row {block_row} is singular")]
    SingularBlock {
        /// The block row.
        block_row: usize,
    },
    /// The entries of an incomplete factor grew past the largest number.
    #[error("the preconditioner failed: the factor overflows in block row {block_row}")]
    FactorOverflow {
        /// The block row.
        block_row: usize,
    },
    /// A diagonal block is not positive definite: in the matrix, or in IC(0) at every shift.
    #[error(
        "IC(0) failed: the matrix is not positive definite, as block row {block_row} shows. \
         If it is negative definite, use ilu0 or jacobi"
    )]
    IndefiniteBlock {
        /// The block row.
        block_row: usize,
    },
    /// Cholesky met a pivot that is not positive.
    #[error(
        "the matrix is not positive definite, as Cholesky needs: the pivot of row {row} is not positive"
    )]
    NotPositiveDefinite {
        /// The scalar row.
        row: usize,
    },
    /// There is no Schur complement, as the block of the unknowns that were not chosen has no inverse.
    #[error(
        "A11, the matrix without the chosen unknowns, is singular: to working precision, row {row} is zero there, or a combination of others"
    )]
    SingularInterior {
        /// The scalar row of the whole matrix.
        row: usize,
    },
    /// A figure that rounding may have falsified.
    #[error("the {figure} cannot be trusted: {reason}")]
    Untrusted {
        /// What was asked for.
        figure: &'static str,
        /// Why not.
        reason: &'static str,
    },
    /// A factorisation failed on the single-precision copy of a matrix.
    #[error(
        "the preconditioner failed in block row {block_row}, which in single precision is singular, \
         not definite or too large: try the matrix's own precision"
    )]
    SingleFactorFailed {
        /// The block row.
        block_row: usize,
    },
    /// A matrix that must be symmetric, or Hermitian if it is complex, is not.
    #[error(
        "the matrix is not {}, as {needed_by} needs: the entry in row {row}, column {column} {}",
        if *.is_complex { "Hermitian" } else { "symmetric" },
        if row == column { "is not real".to_owned() } else { format!("does not match the one in row {column}, column {row}") }
    )]
    NotHermitian {
        /// The scalar row.
        row: usize,
        /// The scalar column.
        column: usize,
        /// Whether the scalar type is.
        is_complex: bool,
        /// The method or the preconditioner.
        needed_by: &'static str,
    },
    /// The vectors that were given for a null space are not independent.
    #[error("column {column} of {space} is zero, or a combination of those before it")]
    DependentNullVector {
        /// The null space, or the near-null space.
        space: &'static str,
        /// The column.
        column: usize,
    },
    /// The matrix does not take a vector of the given null space to zero.
    #[error(
        "column {column} of the null space is not a null vector: with the vector and each row of A \
         scaled to a largest entry of 1, their product has an entry of {defect:.1e}"
    )]
    NotANullVector {
        /// The column.
        column: usize,
        /// The largest entry of the scaled product.
        defect: f64,
    },
    /// A function of the caller's returned an error.
    #[error("{role} failed: {cause}")]
    Operator {
        /// What it stands for.
        role: &'static str,
        /// The error's text.
        cause: String,
    },
    /// A triangular matrix has no inverse.
    #[error(
        "the triangular matrix is singular: its diagonal entry in row {row} is zero, missing, or too small to invert"
    )]
    SingularTriangle {
        /// The scalar row.
        row: usize,
    },
    /// A matrix that should be triangular has a nonzero entry on the wrong side.
    #[error("the matrix is not {} triangular: it has an entry in row {row}, column {column}", if row < column { "lower" } else { "upper" })]
    NotTriangular {
        /// The scalar row.
        row: usize,
        /// The scalar column.
        column: usize,
    },
    /// A solution grew past the largest number.
    #[error(
        "the solution overflows {precision} in row {row}: the matrix is nearly singular, or badly scaled"
    )]
    SolutionOverflow {
        /// The scalar row.
        row: usize,
        /// The name of the scalar type.
        precision: &'static str,
    },
    /// The host refused an allocation, or could not have honoured it.
    #[error("out of host memory: {} more was needed{}", ByteSize(*.bytes as u64).display().si(), only_free(*.free))]
    OutOfHostMemory {
        /// What was needed.
        bytes: usize,
        /// What the machine or container had left, if that was the reason.
        free: Option<usize>,
    },
    /// Work does not fit on a GPU, or in its budget. The device stays usable.
    #[error("out of GPU memory while {operation}{}", after_colon(.shortage))]
    OutOfGpuMemory {
        /// What was being done.
        operation: String,
        /// The figures, unless the driver wanted the memory for itself.
        shortage: Option<Shortage>,
    },
    /// There is no GPU that can be used.
    #[error("no usable GPU: {0}")]
    NoGpu(NoGpu),
    /// A device operation failed. The device stays usable.
    #[error("{operation} failed: {cause}")]
    Device {
        /// What was being done.
        operation: String,
        /// What the driver said.
        cause: String,
    },
    /// A GPU has had an error from which CUDA does not recover. All later work on it fails so.
    #[error("the GPU is lost, as {operation} failed: {cause}")]
    DeviceLost {
        /// What was being done when the error showed. Work queued earlier may have caused it.
        operation: String,
        /// What the driver said.
        cause: String,
    },
    /// Trouble in one subdomain, or on one rank, which every rank is told of.
    #[error("{place}: {message}{}", .row.map(|row| format!(", at row {row}")).unwrap_or_default())]
    Located {
        /// The rank, the subdomain or both.
        place: String,
        /// What it means.
        kind: ErrorKind,
        /// What happened.
        message: String,
        /// The scalar row of the whole matrix, where one is to blame.
        row: Option<usize>,
    },
    /// A [`crate::Cancel`] was set.
    #[error("the work was cancelled")]
    Cancelled,
}

fn after_colon(shortage: &Option<Shortage>) -> String {
    shortage.map(|shortage| format!(": {shortage}")).unwrap_or_default()
}

impl Error {
    /// The same error for a caller whose first row and column are numbered `first`.
    #[must_use]
    pub fn counting_from(self, first: usize) -> Self {
        self.renumbered(|index| index + first)
    }

    /// The same error about scalar rows, for a caller whose block row `order[k]` is number `k` here.
    #[must_use]
    pub fn in_order(self, order: &[u32], block_size: usize) -> Self {
        self.renumbered(|row| order[row / block_size] as usize * block_size + row % block_size)
    }

    /// The same error with each row and column under another number.
    #[must_use]
    pub fn renumbered(mut self, number: impl Fn(usize) -> usize) -> Self {
        match &mut self {
            Self::EntryNotFinite { row, column, .. }
            | Self::NotHermitian { row, column, .. }
            | Self::NotTriangular { row, column } => {
                *row = number(*row);
                *column = number(*column);
            }
            Self::VectorNotFinite { row, .. }
            | Self::Located { row: Some(row), .. }
            | Self::SingularTriangle { row }
            | Self::NotPositiveDefinite { row }
            | Self::SingularInterior { row }
            | Self::SingleFactorFailed { block_row: row }
            | Self::SolutionOverflow { row, .. }
            | Self::SingularBlock { block_row: row }
            | Self::IndefiniteBlock { block_row: row }
            | Self::FactorOverflow { block_row: row } => *row = number(*row),
            Self::DependentNullVector { column, .. } | Self::NotANullVector { column, .. } => {
                *column = number(*column)
            }
            _ => {}
        }
        self
    }
}

/// Returns [`Error::Invalid`] with a formatted message unless a condition holds.
#[macro_export]
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)).into());
        }
    };
}

fn only_free(free: Option<usize>) -> String {
    let shown = free.map(|bytes| ByteSize(bytes as u64).display().si());
    shown.map(|free| format!(", but only {free} is free")).unwrap_or_default()
}
