//! The system to solve, in one scalar type.

use axeb::io::Matrix;
use axeb::{Cause, DenseMatrix, Error, Extras, Random, Residual, Scalar, Triangle, norm};
use axeb_core::{memory, require};

use crate::failure::{Failure, Result};
use crate::input::{Double, EXTRA_NAMES, Input, Inputs, Origin};

/// The seed of `x*`.
const SEED: u64 = 0;

/// `A X = B`, and where to start.
pub struct Problem<T> {
    pub a: Matrix<T>,
    pub a_origin: Origin,
    pub b: Vectors<T>,
    pub x0: Option<Vectors<T>>,
    /// In the order of [`EXTRA_NAMES`].
    extras: [Option<Vectors<T>>; 3],
    /// `x*`, if `B` was made from it.
    exact: Option<Vec<T>>,
}

/// What the options say of the matrix that was read.
pub struct Form {
    pub block_size: Option<u32>,
    pub triangle: Option<Triangle>,
    pub shift: f64,
    pub is_transposed: bool,
    /// Whether a dense matrix may stay so, and whether a sparse one must become so.
    pub may_be_dense: bool,
    pub must_be_dense: bool,
}

impl Form {
    fn apply<T: Scalar>(&self, matrix: Matrix<T>) -> axeb::Result<Matrix<T>> {
        if self.must_be_dense || (self.may_be_dense && matches!(matrix, Matrix::Dense(_))) {
            let a = matrix.into_dense()?;
            return Ok(Matrix::Dense(if self.is_transposed { a.transposed()? } else { a }));
        }
        let mut a = matrix.into_sparse()?;
        if let Some(size) = self.block_size.filter(|&size| size as usize != a.block_size()) {
            a = a.with_block_size(size as usize)?;
        }
        if self.triangle.is_some() || self.shift != 0.0 {
            a = axeb::whole_matrix(&a, self.triangle, self.shift)?;
        }
        Ok(Matrix::Sparse(if self.is_transposed { a.transposed(false)? } else { a }))
    }
}

impl<T: Double> Problem<T> {
    /// `nrhs` overrides the number of right-hand sides.
    pub fn new(inputs: Inputs, form: Form, nrhs: Option<u32>) -> Result<Self> {
        let Input { matrix, origin: a_origin } = inputs.a;
        let a = T::matrix_from(matrix).map_err(Error::from).and_then(|matrix| form.apply(matrix));
        let a = a.map_err(|error| a_origin.blame(error))?;
        let vectors = |input| Vectors::from_input(input, a.shape().0);
        let x0 = inputs.x0.map(vectors).transpose()?;
        let [nullspace, near, weights] = inputs.extras.map(|input| input.map(vectors).transpose());
        let (b, exact) = match (inputs.b, nrhs.map(|count| count as usize)) {
            (Some(b), None) => (vectors(b)?, None),
            (Some(b), Some(count)) => (vectors(b)?.cycled(count)?, None),
            (None, count) => {
                let (b, exact) = manufacture(&a, count.unwrap_or(1))?;
                (b, Some(exact))
            }
        };
        Ok(Self { a, a_origin, b, x0, extras: [nullspace?, near?, weights?], exact })
    }
}

impl<T: Scalar> Problem<T> {
    /// The nearest problem in single precision.
    pub fn rounded(&self) -> Result<Problem<T::Narrow>> {
        let a = match &self.a {
            Matrix::Sparse(a) => a.cast().map(Matrix::Sparse),
            Matrix::Dense(a) => a.cast().map(Matrix::Dense),
        };
        let [nullspace, near, weights] =
            self.extras.each_ref().map(|vectors| vectors.as_ref().map(Vectors::cast).transpose());
        Ok(Problem {
            a: a.map_err(|cause| self.a_origin.blame(cause))?,
            a_origin: self.a_origin.clone(),
            b: self.b.cast()?,
            x0: self.x0.as_ref().map(Vectors::cast).transpose()?,
            extras: [nullspace?, near?, weights?],
            exact: None,
        })
    }

    pub fn rows(&self) -> usize {
        self.a.shape().0
    }

    /// That of `x` as the solution for one column of `B`.
    pub fn residual(&self, x: &[T], column: usize) -> Result<Residual> {
        Ok(match &self.a {
            Matrix::Sparse(a) => Residual::of(a, x, self.b.matrix.column(column))?,
            Matrix::Dense(a) => Residual::of_dense(a, x, self.b.matrix.column(column))?,
        })
    }

    pub fn extras(&self) -> Extras<T> {
        let [nullspace, near_nullspace, weights] =
            self.extras.each_ref().map(|vectors| Some(vectors.as_ref()?.matrix.clone()));
        let pressure_weights = weights.map(|weights| weights.values().to_vec());
        Extras { nullspace, near_nullspace, pressure_weights, preconditioner: None }
    }

    /// An error of the solver's, with the name of the file at fault and in its numbering.
    pub fn blame(&self, error: Error) -> Failure {
        let extra = match error {
            Error::Failed(Cause::DependentNullVector { space, .. }) => {
                EXTRA_NAMES.iter().position(|&name| name == space)
            }
            Error::Failed(Cause::NotANullVector { .. }) => Some(0),
            _ => None,
        };
        let vectors = extra.and_then(|index| self.extras[index].as_ref());
        vectors.map_or(&self.a_origin, |vectors| &vectors.origin).blame(error)
    }

    /// `|x - x*| / |x*|` over all columns, if `x*` is known and the only solution.
    pub fn solution_error<U: Scalar>(&self, x: &DenseMatrix<U>) -> Result<Option<f64>> {
        let (Some(exact), None) = (&self.exact, &self.extras[0]) else { return Ok(None) };
        let errors = x.values().iter().zip(exact).map(|(x, &exact)| x.cast::<T>() - exact);
        Ok(Some(Residual::ratio(norm(&memory::collect(errors)?), norm(exact))))
    }
}

/// `B = A X*` with this many columns, and `X*`.
fn manufacture<T: Scalar>(a: &Matrix<T>, count: usize) -> Result<(Vectors<T>, Vec<T>)> {
    let rows = a.shape().0;
    let multiply = |x| match a {
        Matrix::Sparse(a) => a.multiply(x),
        Matrix::Dense(a) => a.multiply(x),
    };
    let exact = Random::new(SEED).vector(rows * count)?;
    let b = from_columns(rows, count, |column| Ok(multiply(&exact[column * rows..][..rows])?))?;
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
