//! What a matrix is like: its size, symmetry, blocks, scaling, diagonal and levels.
//!
//! ```
//! use axeb::{Info, SparseMatrix};
//!
//! let a = SparseMatrix::from_csr((2, 2), vec![0, 2, 3], vec![0, 1, 0], vec![4.0, 1.0, 1.0])?;
//! let info = Info::of(&a)?;
//! assert!(info.symmetry.unwrap().symmetric);
//! assert_eq!((info.diagonal.missing, info.diagonal.first_zero), (1, Some(1)));
//! # Ok::<(), axeb::Cause>(())
//! ```

mod diagonal;
mod scaling;
mod structure;
mod symmetry;

use axeb_core::{Result, Scalar, SparseMatrix};
use axeb_graph::Levels;
use axeb_io::Matrix;
use rayon::prelude::*;
use serde::Serialize;

pub use diagonal::Diagonal;
pub use scaling::Scaling;
pub use structure::{Bandwidth, Triangle};
pub use symmetry::{Asymmetry, Symmetry};

/// A description of a matrix. Rows and columns are scalar ones, and count from 0.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Info {
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub columns: usize,
    /// `f64`, `f32`, `c64` or `c32`.
    pub scalar: &'static str,
    /// Whether every entry is stored. The pattern of a dense matrix is that of its nonzeros.
    pub dense: bool,
    /// Stored values, zeros included.
    pub nnz: usize,
    /// Stored values that are zero.
    pub stored_zeros: usize,
    /// The size of the blocks that the matrix is stored in, or else the detected one.
    pub block_size: usize,
    /// Whether the matrix is stored in blocks, so that nothing was detected.
    pub block_size_given: bool,
    /// The blocks of `block_size` in the pattern.
    pub blocks: usize,
    /// `None` unless the matrix is square.
    pub symmetry: Option<Symmetry>,
    /// `None` if there are nonzeros on both sides of the diagonal.
    pub triangular: Option<Triangle>,
    /// How far the nonzeros reach from the diagonal.
    pub bandwidth: Bandwidth,
    /// The lengths of the pattern's rows. `None` without rows.
    pub row_lengths: Option<Extremes<usize>>,
    /// The magnitudes of the nonzeros, and the rows and columns that have none.
    pub scaling: Scaling,
    /// The entries `a_ii`.
    pub diagonal: Diagonal,
    /// The steps in a triangular sweep over blocks of `block_size`: the longest chain of dependent
    /// block rows in the symmetrised pattern. `None` unless the matrix is square.
    pub levels: Option<usize>,
}

impl Info {
    /// Describes a sparse matrix, on all threads. Each entry costs one search of a row.
    #[inline(never)]
    pub fn of<T: Scalar>(a: &SparseMatrix<T>) -> Result<Self> {
        let is_square = a.rows() == a.columns();
        let block_size = a.detect_block_size()?;
        let regrouped = (block_size != a.block_size()).then(|| a.with_block_size(block_size));
        let regrouped = regrouped.transpose()?;
        let in_blocks = regrouped.as_ref().unwrap_or(a);
        let bandwidth = Bandwidth::of(a);
        Ok(Self {
            rows: a.rows(),
            columns: a.columns(),
            scalar: T::NAME,
            dense: false,
            nnz: a.values().len(),
            stored_zeros: a.values().par_iter().filter(|&&value| value == T::ZERO).count(),
            block_size,
            block_size_given: a.block_size() > 1,
            blocks: in_blocks.pattern().columns().len(),
            symmetry: is_square.then(|| Symmetry::of(a)).transpose()?,
            triangular: bandwidth.triangle(),
            bandwidth,
            row_lengths: structure::row_lengths(a),
            scaling: Scaling::of(a)?,
            diagonal: Diagonal::of(a),
            levels: is_square
                .then(|| Levels::of(in_blocks))
                .transpose()?
                .as_ref()
                .map(Levels::count),
        })
    }

    /// Describes a sparse or a dense matrix.
    pub fn of_matrix<T: Scalar>(matrix: &Matrix<T>) -> Result<Self> {
        let mut info = Self::of(&*matrix.to_sparse()?)?;
        if let Matrix::Dense(a) = matrix {
            info.dense = true;
            info.stored_zeros = a.values().len() - info.nnz;
            info.nnz = a.values().len();
            info.diagonal.zero = std::mem::take(&mut info.diagonal.missing);
        }
        Ok(info)
    }

    /// The same description for a reader whose first row and column are numbered `first`.
    #[must_use]
    pub fn counting_from(mut self, first: usize) -> Self {
        let worst = self.symmetry.as_mut().and_then(|symmetry| symmetry.worst.as_mut());
        let (row, column) = worst.map(|worst| (&mut worst.row, &mut worst.column)).unzip();
        let indices = [
            row,
            column,
            self.diagonal.first_zero.as_mut(),
            self.scaling.first_empty_row.as_mut(),
            self.scaling.first_empty_column.as_mut(),
        ];
        indices.into_iter().flatten().for_each(|index| *index += first);
        self
    }
}

/// The least and the greatest of some numbers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Extremes<T> {
    /// The least.
    pub min: T,
    /// The greatest.
    pub max: T,
}

impl<T: Copy + PartialOrd + Send> Extremes<T> {
    fn of(numbers: impl ParallelIterator<Item = T>) -> Option<Self> {
        numbers.map(|number| Self { min: number, max: number }).reduce_with(|one, other| Self {
            min: if other.min < one.min { other.min } else { one.min },
            max: if other.max > one.max { other.max } else { one.max },
        })
    }
}

/// The rounding that is forgiven in comparing values, relative to their scale.
pub(crate) const ROUNDING: f64 = 1e-12;

fn in_parallel(count: usize) -> impl IndexedParallelIterator<Item = usize> {
    (0..count).into_par_iter().with_min_len(64)
}

/// The modulus. That of a finite complex number can overflow, and is then the largest number.
fn magnitude<T: Scalar>(value: T) -> f64 {
    value.abs().min(f64::MAX)
}

fn nonzeros<T: Scalar>(a: &SparseMatrix<T>, row: usize) -> impl Iterator<Item = (usize, T)> {
    a.row(row).filter(|&(_, value)| value != T::ZERO)
}
