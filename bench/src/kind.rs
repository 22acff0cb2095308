//! The kinds of matrix that have a factorisation of their own.

use axeb::{Info, Method, Scalar, SparseMatrix};

use crate::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Hermitian with a positive diagonal. Only a factorisation can prove it.
    PositiveDefinite,
    /// Real symmetric matrices are Hermitian.
    Hermitian,
    ComplexSymmetric,
    General,
}

impl Kind {
    pub fn of<T: Scalar>(a: &SparseMatrix<T>) -> Result<Self> {
        let info = Info::of(a)?;
        let symmetry = info.symmetry.ok_or("the matrix is not square")?;
        Ok(if symmetry.hermitian && info.diagonal.positive == info.rows {
            Self::PositiveDefinite
        } else if symmetry.hermitian {
            Self::Hermitian
        } else if symmetry.symmetric {
            Self::ComplexSymmetric
        } else {
            Self::General
        })
    }

    pub fn factorization(self) -> Result<Method> {
        Ok(match self {
            Self::PositiveDefinite => Method::Cholesky,
            Self::Hermitian | Self::ComplexSymmetric => "ldlt".parse()?,
            Self::General => "lu".parse()?,
        })
    }
}
