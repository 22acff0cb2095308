//! Reads the files of a command, and checks that their shapes fit together.

use std::fmt;
use std::path::Path;

use axeb::io::{self, AnyMatrix, Matrix};
use axeb::{C64, Cause, Error, Scalar};
use axeb_core::require;

use crate::failure::{Failure, Result, Status};
use crate::progress::Spinner;

/// Where a matrix came from, for messages about it.
#[derive(Clone)]
pub struct Origin {
    pub name: String,
    /// The number that its first row has there.
    pub first_index: usize,
}

impl Origin {
    /// For what has no file.
    pub fn generated(name: impl Into<String>) -> Self {
        Self { name: name.into(), first_index: 0 }
    }

    /// An error about this matrix, with its name and in its numbering.
    pub fn blame(&self, error: impl Into<Error>) -> Failure {
        let failure = match error.into() {
            Error::Failed(cause) => Failure::from(cause.counting_from(self.first_index)),
            unsolved => unsolved.into(),
        };
        match failure.status {
            Status::DeviceOrMemory => failure,
            status => Failure { status, message: format!("{self}: {}", failure.message) },
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}

/// A matrix or a set of vectors, as it was read.
pub struct Input {
    pub matrix: AnyMatrix,
    pub origin: Origin,
}

impl Input {
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let _spinner = Spinner::start(&format!("reading {name}"));
        if let Some(problem) = gallery_name(path) {
            return Ok(Self {
                matrix: io::gallery::make(problem)?,
                origin: Origin::generated(name),
            });
        }
        let io::Loaded { matrix, format } = io::read(path)?;
        Ok(Self { matrix, origin: Origin { name, first_index: format.first_index() } })
    }

    /// How many vectors of this length it holds. A single row counts as a column.
    fn count_vectors(&self, role: &str, len: usize, a: &Origin) -> Result<usize> {
        let (origin, (rows, columns)) = (&self.origin, self.matrix.shape());
        if (rows, columns) == (1, len) {
            return Ok(1);
        }
        let advice = if columns == len { ": each vector must be a column" } else { "" };
        require!(
            rows == len,
            "{role} ({origin}) is {rows} x {columns}, but A ({a}) has {len} rows{advice}"
        );
        require!(columns > 0, "{role} ({origin}) has no columns");
        Ok(columns)
    }
}

fn gallery_name(path: &Path) -> Option<&str> {
    path.to_str()?.strip_prefix("gallery:")
}

/// Finds a mistyped name before the time goes into another file.
fn check_exists(path: &Path) -> Result<()> {
    match (gallery_name(path), path.metadata()) {
        (None, Err(error)) => Err(Failure::bad_input(format!("{}: {error}", path.display()))),
        _ => Ok(()),
    }
}

/// A square matrix, and vectors of its size.
pub struct Inputs {
    pub a: Input,
    pub b: Option<Input>,
    pub x0: Option<Input>,
    pub nullspace: Option<Input>,
}

impl Inputs {
    pub fn read(
        a: &Path,
        b: Option<&Path>,
        x0: Option<&Path>,
        nullspace: Option<&Path>,
    ) -> Result<Self> {
        [Some(a), b, x0, nullspace].into_iter().flatten().try_for_each(check_exists)?;
        let inputs = Self {
            a: Input::read(a)?,
            b: b.map(Input::read).transpose()?,
            x0: x0.map(Input::read).transpose()?,
            nullspace: nullspace.map(Input::read).transpose()?,
        };
        inputs.check_square()?;
        inputs.check_vectors()?;
        Ok(inputs)
    }

    /// Whether any of them is.
    pub fn are_complex(&self) -> bool {
        let mut all = [&self.a].into_iter().chain(&self.b).chain(&self.x0).chain(&self.nullspace);
        all.any(|input| matches!(input.matrix, AnyMatrix::Complex(_)))
    }

    fn check_square(&self) -> Result<()> {
        let (a, (rows, columns)) = (&self.a.origin, self.a.matrix.shape());
        let size = rows.max(columns);
        let advice = match &self.b {
            Some(Input { matrix, origin }) if matrix.shape() == (size, size) => {
                format!(". As b ({origin}) is square, the two seem swapped: the matrix comes first")
            }
            _ => String::new(),
        };
        require!(rows == columns, "A ({a}) is {rows} x {columns}, but it must be square{advice}");
        Ok(())
    }

    fn check_vectors(&self) -> Result<()> {
        let (a, (rows, _)) = (&self.a.origin, self.a.matrix.shape());
        let wanted = self.b.as_ref().map_or(Ok(1), |b| b.count_vectors("b", rows, a))?;
        if let Some(nullspace) = &self.nullspace {
            nullspace.count_vectors("the null space", rows, a)?;
        }
        if let Some(x0) = &self.x0 {
            let (origin, found) = (&x0.origin, x0.count_vectors("x0", rows, a)?);
            require!(
                found == wanted,
                "x0 ({origin}) must have as many columns as b, which is {wanted}, not {found}"
            );
        }
        Ok(())
    }
}

/// The two scalar types in which files are read.
pub trait Double: Scalar {
    fn matrix_from(matrix: AnyMatrix) -> std::result::Result<Matrix<Self>, Cause>;
}

impl Double for f64 {
    fn matrix_from(matrix: AnyMatrix) -> std::result::Result<Matrix<Self>, Cause> {
        match matrix {
            AnyMatrix::Real(matrix) => Ok(matrix),
            AnyMatrix::Complex(_) => unreachable!("one complex input makes the system complex"),
        }
    }
}

impl Double for C64 {
    fn matrix_from(matrix: AnyMatrix) -> std::result::Result<Matrix<Self>, Cause> {
        matrix.into_complex()
    }
}
