//! How good a solution is, and how good it has to be.

use axeb_kernels::compensated::RowResidual;
use axeb_kernels::scalar::{larger, normalizer};
use rayon::prelude::*;

use crate::{DenseMatrix, Result, Scalar, SparseMatrix, memory, require};

/// The size of `r = b - A x`. `W` scales each row of `A` to a largest entry of 1.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Residual {
    /// `|r|2`.
    pub norm: f64,
    /// `|r|2 / |b|2`.
    pub relative: f64,
    /// `|W r|2 / |W b|2`.
    pub row_scaled: f64,
    /// `|r|inf / (|A|inf |x|inf + |b|inf)`.
    pub backward_error: f64,
}

impl Residual {
    /// Measures `b - A x` on the host, in twice the precision of `f64`.
    pub fn of<T: Scalar>(a: &SparseMatrix<T>, x: &[T], b: &[T]) -> Result<Self> {
        Self::of_rows((a.rows(), a.columns()), |row| a.row(row), x, b)
    }

    /// The same for a dense matrix.
    pub fn of_dense<T: Scalar>(a: &DenseMatrix<T>, x: &[T], b: &[T]) -> Result<Self> {
        let entries =
            |row: usize| a.values().iter().skip(row).step_by(a.rows()).copied().enumerate();
        Self::of_rows((a.rows(), a.columns()), entries, x, b)
    }

    fn of_rows<T: Scalar, I: Iterator<Item = (usize, T)>>(
        (rows, columns): (usize, usize),
        entries: impl Fn(usize) -> I + Sync,
        x: &[T],
        b: &[T],
    ) -> Result<Self> {
        require!(
            (b.len(), x.len()) == (rows, columns),
            "b has {} rows and x has {}, but A is {rows} x {columns}",
            b.len(),
            x.len()
        );
        // For each row: the residual, the largest entry and the sum of the entries.
        let mut measures: Vec<[f64; 3]> = memory::zeros(rows)?;
        measures.par_iter_mut().enumerate().with_min_len(4096).for_each(|(i, measure)| {
            let (mut residual, mut largest, mut total) = (RowResidual::new(b[i]), 0.0, 0.0);
            entries(i).for_each(|(column, value)| {
                residual.subtract(value, x[column]);
                (largest, total) = (larger(largest, value.abs()), total + value.abs());
            });
            *measure = [residual.magnitude::<T>(), largest, total];
        });
        let column = |which: usize| measures.iter().map(move |measure| measure[which]);
        let row_scaled =
            |(size, largest): (f64, f64)| if largest > 0.0 { size / largest } else { 0.0 };
        let (r_norm, r_max) = (norm_of(column(0)), column(0).fold(0.0, larger));
        let a_norm = column(2).fold(0.0, larger);
        Ok(Self {
            norm: r_norm,
            relative: Self::ratio(r_norm, norm(b)),
            row_scaled: Self::ratio(
                norm_of(column(0).zip(column(1)).map(row_scaled)),
                norm_of(b.iter().map(|b| b.abs()).zip(column(1)).map(row_scaled)),
            ),
            backward_error: Self::ratio(r_max, a_norm * max_norm(x) + max_norm(b)),
        })
    }

    /// `error / size`. No error at all is 0 whatever the size; any other is NaN against a size that
    /// has overflowed.
    pub fn ratio(error: f64, size: f64) -> f64 {
        match (error == 0.0, size.is_finite()) {
            (true, _) => 0.0,
            (false, true) => error / size,
            (false, false) => f64::NAN,
        }
    }
}

/// `A x`, summed in twice the precision of `f64`, so that cancellation loses nothing.
pub fn accurate_product<T: Scalar>(a: &SparseMatrix<T>, x: &[T]) -> Result<Vec<T>> {
    require!(x.len() == a.columns(), "x has {} rows, but A has {} columns", x.len(), a.columns());
    let mut product: Vec<T> = memory::zeros(a.rows())?;
    product.par_iter_mut().enumerate().with_min_len(4096).for_each(|(row, entry)| {
        let mut sum = RowResidual::new(T::ZERO);
        a.for_each_in_row(row, |column, value| sum.subtract(-value, x[column]));
        *entry = sum.value().cast();
    });
    Ok(product)
}

/// The 2-norm, with no overflow or underflow on the way.
pub fn norm<T: Scalar>(vector: &[T]) -> f64 {
    norm_of(vector.iter().map(|value| value.abs()))
}

fn norm_of(magnitudes: impl Iterator<Item = f64> + Clone) -> f64 {
    let scale = normalizer(magnitudes.clone().fold(0.0, larger));
    magnitudes.fold(0.0, |sum, size| sum + (size * scale).powi(2)).sqrt() / scale
}

/// The largest magnitude in a vector.
pub fn max_norm<T: Scalar>(vector: &[T]) -> f64 {
    vector.iter().map(|value| value.abs()).fold(0.0, larger)
}

/// When a system counts as solved.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tolerance {
    /// The bound on [`Residual::relative`].
    pub rtol: f64,
    /// A bound on [`Residual::norm`] that suffices by itself.
    pub atol: f64,
    /// Whether `rtol` also bounds [`Residual::row_scaled`].
    pub row_scaled: bool,
}

impl Tolerance {
    /// The caller's `rtol`, or else the default for `T`, which must also hold row-scaled: a
    /// penalty row of 1e10 would otherwise hide the error in all the others.
    pub fn new<T: Scalar>(rtol: Option<f64>, atol: f64) -> Result<Self> {
        let default = if T::EPSILON > 1e-10 { 1e-4 } else { 1e-8 };
        let tolerance = Self { rtol: rtol.unwrap_or(default), atol, row_scaled: rtol.is_none() };
        for (name, value) in [("rtol", tolerance.rtol), ("atol", atol)] {
            require!(
                value.is_finite() && value >= 0.0,
                "{name} must be a finite number that is not negative, not {value:?}"
            );
        }
        Ok(tolerance)
    }

    /// How many times a residual exceeds `rtol` (or epsilon, if that is more), by which residuals
    /// are compared. NaN gives infinity.
    pub fn excess(&self, residual: &Residual) -> f64 {
        let scaled = if self.row_scaled { residual.row_scaled } else { 0.0 };
        let worst = larger(residual.relative, scaled);
        if worst.is_nan() { f64::INFINITY } else { worst / self.rtol.max(f64::EPSILON) }
    }

    /// Whether a residual passes. NaN never does.
    pub fn accepts(&self, residual: &Residual) -> bool {
        let scaled_passes = !self.row_scaled || residual.row_scaled <= self.rtol;
        let absolute_passes = self.atol > 0.0 && residual.norm <= self.atol;
        absolute_passes || (residual.relative <= self.rtol && scaled_passes)
    }
}
