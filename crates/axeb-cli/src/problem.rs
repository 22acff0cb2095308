//! The system to solve, in one scalar type.

use axeb::{
    Cause, DenseMatrix, Error, Extras, Random, Residual, Scalar, SparseMatrix, Triangle, norm,
};
use axeb_core::{memory, require};

use crate::failure::{Failure, Result};
use crate::input::{Double, Input, Inputs, Origin};

/// The seed of `x*`.
const SEED: u64 = 0;

/// `A X = B`, and where to start.
pub struct Problem<T> {
    pub a: SparseMatrix<T>,
    pub a_origin: Origin,
    pub b: Vectors<T>,
    pub x0: Option<Vectors<T>>,
    nullspace: Option<Vectors<T>>,
    /// `x*`, if `B` was made from it.
    exact: Option<Vec<T>>,
}

/// What the options say of the matrix that was read.
pub struct Form {
    pub block_size: Option<u32>,
    pub triangle: Option<Triangle>,
    pub shift: f64,
    pub is_transposed: bool,
}

impl<T: Double> Problem<T> {
    /// `nrhs` overrides the number of right-hand sides.
    pub fn new(inputs: Inputs, form: Form, nrhs: Option<u32>) -> Result<Self> {
        let Form { block_size, triangle, shift, is_transposed } = form;
        let Input { matrix, origin: a_origin } = inputs.a;
        let a = T::matrix_from(matrix).and_then(|matrix| {
            let a = matrix.into_sparse()?;
            match block_size.map(|size| size as usize) {
                Some(size) if size != a.block_size() => a.with_block_size(size),
                _ => Ok(a),
            }
        });
        let mut a = a.map_err(|cause| a_origin.blame(cause))?;
        if triangle.is_some() || shift != 0.0 {
            a = axeb::whole_matrix(&a, triangle, shift).map_err(|error| a_origin.blame(error))?;
        }

        if is_transposed {
            a = a.transposed(false)?;
        }

        let vectors = |input| Vectors::from_input(input, a.rows());
        let x0 = inputs.x0.map(vectors).transpose()?;
        let nullspace = inputs.nullspace.map(vectors).transpose()?;
        let (b, exact) = match (inputs.b, nrhs.map(|count| count as usize)) {
            (Some(b), None) => (vectors(b)?, None),
            (Some(b), Some(count)) => (vectors(b)?.cycled(count)?, None),
            (None, count) => {
                let (b, exact) = manufacture(&a, count.unwrap_or(1))?;
                (b, Some(exact))
            }
        };
        Ok(Self { a, a_origin, b, x0, nullspace, exact })
    }
}

impl<T: Scalar> Problem<T> {
    /// The nearest problem in single precision.
    pub fn rounded(&self) -> Result<Problem<T::Narrow>> {
        Ok(Problem {
            a: self.a.cast().map_err(|cause| self.a_origin.blame(cause))?,
            a_origin: self.a_origin.clone(),
            b: self.b.cast()?,
            x0: self.x0.as_ref().map(Vectors::cast).transpose()?,
            nullspace: self.nullspace.as_ref().map(Vectors::cast).transpose()?,
            exact: None,
        })
    }

    pub fn extras(&self) -> Extras<T> {
        let nullspace = self.nullspace.as_ref().map(|vectors| vectors.matrix.clone());
        Extras { nullspace, ..Extras::default() }
    }

    /// An error of the solver's, with the name of the file at fault and in its numbering.
    pub fn blame(&self, error: Error) -> Failure {
        let is_about_nullspace = matches!(
            error,
            Error::Failed(Cause::DependentNullVector { .. } | Cause::NotANullVector { .. })
        );
        let nullspace = self.nullspace.as_ref().filter(|_| is_about_nullspace);
        nullspace.map_or(&self.a_origin, |vectors| &vectors.origin).blame(error)
    }

    /// `|x - x*| / |x*|` over all columns, if `x*` is known and the only solution.
    pub fn solution_error<U: Scalar>(&self, x: &DenseMatrix<U>) -> Result<Option<f64>> {
        let (Some(exact), None) = (&self.exact, &self.nullspace) else { return Ok(None) };
        let errors = x.values().iter().zip(exact).map(|(x, &exact)| x.cast::<T>() - exact);
        Ok(Some(Residual::ratio(norm(&memory::collect(errors)?), norm(exact))))
    }
}

/// `B = A X*` with this many columns, and `X*`.
fn manufacture<T: Scalar>(a: &SparseMatrix<T>, count: usize) -> Result<(Vectors<T>, Vec<T>)> {
    let rows = a.rows();
    let exact = Random::new(SEED).vector(rows * count)?;
    let b = from_columns(rows, count, |column| Ok(a.multiply(&exact[column * rows..][..rows])?))?;
    Ok((Vectors::new(b, Origin::generated("b = A x*"))?, exact))
}

/// A matrix of `count` columns, each of which `column` gives.
pub fn from_columns<T: Scalar, C: AsRef<[T]>>(
    rows: usize,
    count: usize,
    mut column: impl FnMut(usize) -> Result<C>,
) -> Result<DenseMatrix<T>> {
    let mut values = Vec::new();
    memory::reserve(&mut values, rows * count)?;
    for index in 0..count {
        values.extend_from_slice(column(index)?.as_ref());
    }
    Ok(DenseMatrix::new(rows, count, values)?)
}

/// Columns of finite values.
pub struct Vectors<T> {
    pub matrix: DenseMatrix<T>,
    pub origin: Origin,
}

impl<T: Scalar> Vectors<T> {
    /// Reading refuses NaN and infinity, so any that is here comes from an overflow.
    fn new(matrix: DenseMatrix<T>, origin: Origin) -> Result<Self> {
        let vectors = Self { matrix, origin };
        for column in 0..vectors.matrix.columns() {
            for (row, value) in vectors.matrix.column(column).iter().enumerate() {
                require!(
                    value.is_finite(),
                    "{}: the value in row {} is too large for {}",
                    vectors.name_column(column),
                    row + vectors.origin.first_index,
                    T::NAME
                );
            }
        }
        Ok(vectors)
    }

    fn from_input(Input { matrix, origin }: Input, rows: usize) -> Result<Self>
    where
        T: Double,
    {
        let mut matrix = T::matrix_from(matrix)?.into_dense()?;
        if matrix.rows() != rows {
            // `Inputs` lets nothing else through but a single row.
            matrix = from_columns(rows, 1, |_| Ok(matrix.values()))?;
        }
        Ok(Self { matrix, origin })
    }

    fn cast<U: Scalar>(&self) -> Result<Vectors<U>> {
        Vectors::new(self.matrix.cast()?, self.origin.clone())
    }

    /// The columns in turn, again and again, until there are `count`.
    fn cycled(self, count: usize) -> Result<Self> {
        let column = |index| Ok(self.matrix.column(index % self.matrix.columns()));
        Ok(Self { matrix: from_columns(self.matrix.rows(), count, column)?, origin: self.origin })
    }

    /// The name of the file, and the column if it has several.
    pub fn name_column(&self, column: usize) -> String {
        match self.matrix.columns() {
            1 => self.origin.to_string(),
            _ => format!("{}, column {}", self.origin, column + self.origin.first_index),
        }
    }
}
