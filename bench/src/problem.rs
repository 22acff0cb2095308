//! Names the problems, and loads them.

use std::fmt;
use std::path::{Path, PathBuf};

use axeb::io::{self, AnyMatrix, Matrix};
use axeb::{Scalar, SparseMatrix};

use crate::Result;

const STANDARD_GALLERY: [&str; 9] = [
    "reservoir:60x220x85:1",
    "reservoir:60x220x85:2",
    "reservoir:60x220x85:3",
    "reservoir:60x220x85:4",
    "reservoir:60x220x85:6",
    "reservoir:60x220x85:3/f32",
    "reservoir:46x112x22:3",
    "reservoir:24x25x15:3",
    "mesh3d:1000000",
];
const NORNE_FILES: [&str; 2] =
    ["norne_day56_newton0_matrix.mm.gz", "norne_day56_newton0_matrix.mm.xz"];

/// A system to solve, and the precision to solve it in.
pub struct Problem {
    source: Source,
    pub is_single: bool,
}

enum Source {
    Gallery(String),
    File(PathBuf),
}

impl Problem {
    /// The gallery's part of the standard set, and Norne if `folder` has it.
    pub fn standard_set(folder: &Path) -> Vec<Self> {
        let mut problems = Vec::from(STANDARD_GALLERY.map(Self::named));
        match NORNE_FILES.iter().map(|name| folder.join(name)).find(|path| path.is_file()) {
            Some(path) => problems.push(Self { source: Source::File(path), is_single: false }),
            None => eprintln!("Norne is left out, as it is not in {}", folder.display()),
        }
        problems
    }

    /// A gallery name or a file, with an optional `/f32`.
    pub fn named(text: &str) -> Self {
        let name = text.strip_suffix("/f32").unwrap_or(text);
        let source = if name.contains(':') && !Path::new(name).exists() {
            Source::Gallery(name.trim_start_matches("gallery:").to_owned())
        } else {
            Source::File(name.into())
        };
        Self { source, is_single: name != text }
    }

    /// The matrix, in double precision.
    pub fn matrix(&self) -> Result<AnyMatrix> {
        Ok(match &self.source {
            Source::Gallery(name) => io::gallery::make(name)?,
            Source::File(path) => io::read(path)?.matrix,
        })
    }

    /// The real matrix with its own right-hand side, or else with `b = A 1`.
    pub fn load(&self) -> Result<System<f64>> {
        let a = real(self.matrix()?)?.into_sparse()?;
        let rhs_file = match &self.source {
            Source::Gallery(_) => None,
            Source::File(path) => rhs_beside(path),
        };
        let b = match rhs_file {
            Some(path) => real(io::read(&path)?.matrix)?.into_dense()?.values().to_vec(),
            None => a.multiply(&vec![1.0; a.columns()])?,
        };
        Ok(System { a, b })
    }
}

/// Evaluates `$work` with `$a` as the problem's sparse matrix, in the problem's scalar type.
macro_rules! with_matrix {
    ($problem:expr, |$a:ident| $work:expr) => {
        match ($problem.matrix()?, $problem.is_single) {
            (axeb::io::AnyMatrix::Real(a), false) => {
                let $a = &a.into_sparse()?;
                $work
            }
            (axeb::io::AnyMatrix::Real(a), true) => {
                let $a = &a.into_sparse()?.cast::<f32>()?;
                $work
            }
            (axeb::io::AnyMatrix::Complex(a), false) => {
                let $a = &a.into_sparse()?;
                $work
            }
            (axeb::io::AnyMatrix::Complex(a), true) => {
                let $a = &a.into_sparse()?.cast::<axeb::C32>()?;
                $work
            }
        }
    };
}
pub(crate) use with_matrix;

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let name = match &self.source {
            Source::Gallery(name) => name.as_str(),
            Source::File(path) => match stem_of(path) {
                Some(stem) => stem,
                None => &path.file_name().unwrap_or_default().to_string_lossy(),
            },
        };
        write!(formatter, "{name}{}", if self.is_single { "/f32" } else { "" })
    }
}

/// The `X` of `X_matrix.*`.
fn stem_of(path: &Path) -> Option<&str> {
    Some(path.file_name()?.to_str()?.rsplit_once("_matrix.")?.0)
}

/// The first `X_rhs.*` in the folder of `X_matrix.*`.
fn rhs_beside(matrix: &Path) -> Option<PathBuf> {
    let prefix = format!("{}_rhs.", stem_of(matrix)?);
    let entries = std::path::absolute(matrix).ok()?.parent()?.read_dir().ok()?.flatten();
    let matching = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix));
    matching.map(|entry| entry.path()).min()
}

fn real(matrix: AnyMatrix) -> Result<Matrix<f64>> {
    match matrix {
        AnyMatrix::Real(matrix) => Ok(matrix),
        AnyMatrix::Complex(_) => Err("only real systems are compared".into()),
    }
}

/// `A x = b`.
pub struct System<T> {
    pub a: SparseMatrix<T>,
    pub b: Vec<T>,
}

impl<T: Scalar> System<T> {
    pub fn cast<U: Scalar>(&self) -> Result<System<U>> {
        Ok(System { a: self.a.cast()?, b: self.b.iter().map(|value| value.cast()).collect() })
    }

    /// The size of the three BSR arrays.
    pub fn matrix_bytes(&self) -> usize {
        let pattern = self.a.pattern();
        let index_bytes = size_of_val(pattern.row_starts()) + size_of_val(pattern.columns());
        size_of_val(self.a.values()) + index_bytes
    }
}
