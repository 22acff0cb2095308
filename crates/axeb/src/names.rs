//! The options whose values are words.

use std::fmt;
use std::str::FromStr;

use axeb_direct::Form;
use serde::Serialize;

use crate::Cause;

/// Declares one. The values after `unparsed` only appear in reports.
macro_rules! named_choices {
    ($(#[$doc:meta])* $name:ident, $option:literal { $($(#[$about:meta])* $variant:ident = $word:literal,)* }
        $(unparsed { $(#[$extra_about:meta])* $extra:ident = $extra_word:literal })?) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$about])* #[serde(rename = $word)] $variant,)*
            $($(#[$extra_about])* #[serde(rename = $extra_word)] $extra,)?
        }

        impl FromStr for $name {
            type Err = Cause;

            fn from_str(text: &str) -> Result<Self, Cause> {
                match text.to_ascii_lowercase().as_str() {
                    $($word => Ok(Self::$variant),)*
                    _ => Err(unknown($option, text, &[$($word),*].join(", "))),
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str(match self {
                    $(Self::$variant => $word,)*
                    $(Self::$extra => $extra_word,)?
                })
            }
        }
    };
}

pub(crate) fn unknown(option: &str, text: &str, choices: &str) -> Cause {
    Cause::Invalid(format!("there is no {option} {text:?}; the choices are {choices}"))
}

named_choices! {
    /// A method of solution.
    Method, "method" {
        /// Let axeb choose.
        Auto = "auto",
        /// Conjugate gradients, for a Hermitian definite matrix.
        Cg = "cg",
        /// MINRES, for a Hermitian matrix, definite or not.
        Minres = "minres",
        /// BiCGStab, preconditioned on the right.
        Bicgstab = "bicgstab",
        /// Restarted flexible GMRES.
        Gmres = "gmres",
        /// Sparse Cholesky, for a Hermitian positive definite matrix.
        Cholesky = "cholesky",
        /// Sparse LDL', for a Hermitian or a complex symmetric matrix, definite or not.
        Ldlt = "ldlt",
        /// Sparse LU, for any square matrix.
        Lu = "lu",
        /// Whichever of Cholesky, LDL' and LU suits the matrix.
        Direct = "direct",
        /// Substitution, for a lower or an upper triangular matrix.
        Triangular = "triangular",
        /// Restricted additive Schwarz, as an iteration of its own.
        Schwarz = "schwarz",
    }
}

named_choices! {
    /// A preconditioner.
    Precond, "preconditioner" {
        /// Let axeb choose.
        Auto = "auto",
        /// No preconditioner.
        None = "none",
        /// The inverses of the diagonal blocks. For MINRES, of the moduli of the diagonal entries.
        Jacobi = "jacobi",
        /// Block ILU(0), or ILU(k) with a fill level.
        Ilu0 = "ilu0",
        /// Block ILU(0) whose elimination changes only the diagonal blocks.
        Dilu = "dilu",
        /// Block incomplete Cholesky, with the diagonal raised if it breaks down.
        Ic0 = "ic0",
        /// One cycle of algebraic multigrid.
        Amg = "amg",
        /// Such a cycle on the pressures of a block system, and then ILU(0).
        Cpr = "cpr",
        /// The same with DILU.
        CprDilu = "cpr-dilu",
        /// Solves on overlapping subdomains, and on a coarse space.
        Schwarz = "schwarz",
    }
    unparsed {
        /// That of [`crate::Extras::preconditioner`].
        Custom = "custom"
    }
}

named_choices! {
    /// The order in which a factorisation eliminates the rows.
    Ordering, "ordering" {
        /// For an incomplete factorisation the natural one, and for a complete one the cheapest.
        Auto = "auto",
        /// The matrix's own.
        Natural = "natural",
        /// By colour, so that sweeps have few levels. It usually costs iterations.
        Multicolor = "multicolor",
        /// Reverse Cuthill-McKee, for a matrix whose rows are in no good order.
        Rcm = "rcm",
        /// Approximate minimum degree, for a complete factorisation.
        MinimumDegree = "amd",
        /// Nested dissection, for a complete factorisation.
        NestedDissection = "nd",
    }
    unparsed {
        /// That of [`crate::Options::permutation`].
        Given = "given"
    }
}

named_choices! {
    /// The precision of an incomplete factorisation.
    PrecondPrecision, "precision for the preconditioner" {
        /// That of the matrix.
        Same = "same",
        /// Single precision, of a copy that is scaled into its range.
        F32 = "f32",
    }
}

named_choices! {
    /// The precision of the factor of a dense matrix. Solutions are refined to that of the matrix, and a
    /// factor that cannot give them is replaced by one in full.
    FactorPrecision, "precision for the factor" {
        /// Single precision where that is faster.
        Auto = "auto",
        /// That of the matrix.
        Same = "same",
        /// Single precision.
        F32 = "f32",
        /// The same, with updates in TF32 on a GPU that has it.
        Tf32 = "tf32",
    }
}

named_choices! {
    /// How Schwarz cuts a matrix into subdomains.
    Partition, "partition" {
        /// Multilevel k-way, unless [`crate::Options::parts`] are given.
        Auto = "auto",
        /// Runs of consecutive rows.
        Contiguous = "contiguous",
        /// Rectangles of a regular grid that is numbered line by line.
        Grid = "grid",
        /// Multilevel k-way partitioning of the graph.
        Kway = "kway",
    }
}

named_choices! {
    /// What solves on a subdomain: a [`Method`], or one application of a [`Precond`].
    LocalSolver, "local solver" {
        /// Let axeb choose for each subdomain.
        Auto = "auto",
        /// Whichever complete factorisation suits it.
        Direct = "direct",
        /// Cholesky.
        Cholesky = "cholesky",
        /// LDL'.
        Ldlt = "ldlt",
        /// LU.
        Lu = "lu",
        /// Jacobi.
        Jacobi = "jacobi",
        /// ILU(0), or ILU(k) with a fill level.
        Ilu0 = "ilu0",
        /// DILU.
        Dilu = "dilu",
        /// IC(0).
        Ic0 = "ic0",
        /// A cycle of multigrid.
        Amg = "amg",
        /// CPR.
        Cpr = "cpr",
        /// CPR over DILU.
        CprDilu = "cpr-dilu",
        /// CG with IC(0), until the residual has fallen a hundredfold.
        Cg = "cg",
        /// BiCGStab with ILU(0), likewise.
        Bicgstab = "bicgstab",
        /// GMRES with ILU(0), likewise.
        Gmres = "gmres",
    }
}

impl Method {
    /// Whether it solves without iterating, and so takes no preconditioner.
    pub fn is_direct(self) -> bool {
        self.is_factorization() || self == Self::Triangular
    }

    /// Whether it makes a complete factor.
    pub fn is_factorization(self) -> bool {
        matches!(self, Self::Cholesky | Self::Ldlt | Self::Lu | Self::Direct)
    }

    pub(crate) fn of_form(form: Form) -> Self {
        match form {
            Form::Cholesky => Self::Cholesky,
            Form::Hermitian | Form::Symmetric => Self::Ldlt,
            Form::General => Self::Lu,
        }
    }

    /// Its name in a sentence.
    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::Auto => "the default method",
            Self::Ldlt => "LDL'",
            Self::Lu => "LU",
            Self::Direct => "a factorisation",
            Self::Cg => "CG",
            Self::Minres => "MINRES",
            Self::Bicgstab => "BiCGStab",
            Self::Gmres => "GMRES",
            Self::Cholesky => "Cholesky",
            Self::Triangular => "substitution",
            Self::Schwarz => "Schwarz",
        }
    }
}

impl Precond {
    pub(crate) fn is_cpr(self) -> bool {
        matches!(self, Self::Cpr | Self::CprDilu)
    }

    /// Its name in a sentence.
    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::Auto => "the default preconditioner",
            Self::None => "no preconditioner",
            Self::Jacobi => "Jacobi",
            Self::Ilu0 => "ILU(0)",
            Self::Dilu => "DILU",
            Self::Ic0 => "IC(0)",
            Self::Amg => "multigrid",
            Self::Cpr => "CPR",
            Self::CprDilu => "CPR over DILU",
            Self::Schwarz => "Schwarz",
            Self::Custom => "a custom preconditioner",
        }
    }
}
