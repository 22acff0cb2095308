//! Reads the files of a command, and checks that their shapes fit together.

use std::fmt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use axeb::io::{self, AnyMatrix, HALF_WARNING, Matrix, Role};
use axeb::{C64, Cause, Error, Method, Options, Scalar};
use axeb_core::require;

use crate::failure::{Failure, Result, Status};
use crate::progress::Spinner;

/// How the help describes a file that holds a matrix.
pub const MATRIX_HELP: &str = "The matrix: a Matrix Market, Harwell- or Rutherford-Boeing, PETSc, .npz, \
    .npy or CSV file, packed or not; - for standard input; or gallery:NAME (as in gallery:poisson3d:64)";
const STANDARD_INPUT: &str = "-";

/// Where a matrix came from, for messages about it.
#[derive(Clone)]
pub struct Origin {
    pub name: String,
    /// The number that its first row has there.
    pub first_index: usize,
    /// See [`io::Loaded::may_be_half`].
    pub may_be_half: bool,
}

impl Origin {
    /// For what has no file.
    pub fn generated(name: impl Into<String>) -> Self {
        Self { name: name.into(), first_index: 0, may_be_half: false }
    }

    /// Refuses to guess whether a triangle stands for a symmetric matrix.
    pub fn check_whole(&self, options: &Options) -> Result<()> {
        require!(
            !self.may_be_half || options.triangle.is_some() || options.method == Method::Triangular,
            "{self}: {HALF_WARNING}: give --triangle upper if it is symmetric, or else --method triangular"
        );
        Ok(())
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
    /// A matrix, and the right-hand sides that its file holds.
    pub fn read_system(path: &Path) -> Result<(Self, Option<Self>)> {
        Self::read(path, Role::Matrix)
    }

    pub fn read_vectors(path: &Path) -> Result<Self> {
        Ok(Self::read(path, Role::Vectors)?.0)
    }

    fn read(path: &Path, role: Role) -> Result<(Self, Option<Self>)> {
        let is_piped = path == STANDARD_INPUT;
        let name = if is_piped { "standard input".to_owned() } else { path.display().to_string() };
        let _spinner = Spinner::start(&format!("reading {name}"));
        if let Some(problem) = gallery_name(path) {
            let origin = Origin::generated(name);
            return Ok((Self { matrix: io::gallery::make(problem)?, origin }, None));
        }
        let io::Loaded { matrix, rhs, format, may_be_half } = if is_piped {
            static IS_TAKEN: AtomicBool = AtomicBool::new(false);
            require!(!IS_TAKEN.swap(true, Relaxed), "standard input can stand for only one file");
            io::read_stream(&name, std::io::stdin(), role)?
        } else {
            io::read_as(path, role)?
        };
        let origin = Origin { name, first_index: format.first_index(), may_be_half };
        let rhs = rhs.map(|matrix| Self { matrix, origin: origin.clone() });
        Ok((Self { matrix, origin }, rhs))
    }

    /// Whether it begins 0, 1, 2, as pandas heads columns that have no names.
    fn first_row_counts(&self) -> bool {
        let AnyMatrix::Real(Matrix::Dense(table)) = &self.matrix else { return false };
        (0..table.columns()).all(|column| table.column(column).first() == Some(&(column as f64)))
    }

    /// How many vectors of this length it holds. A single row counts as a column.
    fn count_vectors(&self, role: &str, len: usize, a: &Origin) -> Result<usize> {
        let (origin, (rows, columns)) = (&self.origin, self.matrix.shape());
        if (rows, columns) == (1, len) {
            return Ok(1);
        }
        let advice = match rows {
            _ if columns == len => ": each vector must be a column",
            _ if rows == len + 1 && self.first_row_counts() => {
                ": its first row seems to number the columns"
            }
            _ => "",
        };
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
    let Err(error) = path.metadata() else { return Ok(()) };
    if gallery_name(path).is_some() || path == STANDARD_INPUT {
        return Ok(());
    }
    let name = path.display().to_string();
    let is_like_a_problem = name.contains(':') && !name.contains(std::path::is_separator);
    let advice = if is_like_a_problem {
        ". The name of a generated problem begins with gallery:"
    } else {
        ""
    };
    Err(Failure::bad_input(format!("{name}: {error}{advice}")))
}

/// A square matrix, and vectors of its size.
pub struct Inputs {
    pub a: Input,
    pub b: Option<Input>,
    /// Whether `b` is the one in the matrix's file.
    pub is_b_stored: bool,
    pub x0: Option<Input>,
    /// In the order of [`EXTRA_NAMES`].
    pub extras: [Option<Input>; 3],
}

/// The vectors of [`axeb::Extras`].
pub const EXTRA_NAMES: [&str; 3] =
    ["the null space", "the near-null space", "the pressure weights"];

impl Inputs {
    pub fn read(
        a: &Path,
        b: Option<&Path>,
        x0: Option<&Path>,
        extras: [Option<&Path>; 3],
    ) -> Result<Self> {
        [Some(a), b, x0].into_iter().chain(extras).flatten().try_for_each(check_exists)?;
        let ((a, stored), read) = (Input::read_system(a)?, Input::read_vectors);
        let [nullspace, near, weights] = extras.map(|path| path.map(read).transpose());
        let inputs = Self {
            a,
            is_b_stored: b.is_none() && stored.is_some(),
            b: b.map(read).transpose()?.or(stored),
            x0: x0.map(read).transpose()?,
            extras: [nullspace?, near?, weights?],
        };
        inputs.check_square()?;
        inputs.check_vectors()?;
        Ok(inputs)
    }

    /// Whether any of them is.
    pub fn are_complex(&self) -> bool {
        let mut all = [&self.a]
            .into_iter()
            .chain(&self.b)
            .chain(&self.x0)
            .chain(self.extras.iter().flatten());
        all.any(|input| matches!(input.matrix, AnyMatrix::Complex(_)))
    }

    fn check_square(&self) -> Result<()> {
        let (a, (rows, columns)) = (&self.a.origin, self.a.matrix.shape());
        let size = rows.max(columns);
        let is_table = matches!(self.a.matrix, AnyMatrix::Real(Matrix::Dense(_)));
        let advice = match &self.b {
            Some(Input { matrix, origin }) if matrix.shape() == (size, size) => {
                format!(". As b ({origin}) is square, the two seem swapped: the matrix comes first")
            }
            _ if rows > columns && columns == 3 && is_table => {
                ". If its rows are entries, as `row column value`, put a Matrix Market banner and size line above them".to_owned()
            }
            _ if rows == columns + 1 && self.a.first_row_counts() => ". Its first row seems to number the columns".to_owned(),
            _ => String::new(),
        };
        require!(rows == columns, "A ({a}) is {rows} x {columns}, but it must be square{advice}");
        Ok(())
    }

    fn check_vectors(&self) -> Result<()> {
        let (a, (rows, _)) = (&self.a.origin, self.a.matrix.shape());
        let wanted = self.b.as_ref().map_or(Ok(1), |b| b.count_vectors("b", rows, a))?;
        for (extra, name) in self.extras.iter().zip(EXTRA_NAMES) {
            extra.as_ref().map(|extra| extra.count_vectors(name, rows, a)).transpose()?;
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
