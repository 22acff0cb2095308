//! Settles the method, says why, and names what to turn to if it fails.

mod outlook;
mod survey;
mod watch;

use axeb_direct::Form;

use crate::{Cause, Extras, Method, Options, Precond, Scalar, SparseMatrix};
use outlook::Outlook;
use survey::Survey;
pub(crate) use watch::Watch;

/// A factorisation is surer, and more accurate. So it is taken if it costs under this many times as
/// much as iterating, or under this time.
const FACTOR_FAVOR: f64 = 1.5;
const NO_TIME_MS: f64 = 0.5;

/// A method, and the reason for it.
pub(crate) struct Decision {
    pub method: Method,
    /// Unless the options settle it.
    pub precond: Option<Precond>,
    /// That of a complete factorisation.
    pub form: Option<Form>,
    pub why: String,
    pub fallback: Fallback,
}

/// What follows if a method fails.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fallback {
    Nothing,
    /// Also if a solve is on course to take more than so many iterations.
    Factorization {
        allowance: f64,
    },
    Gmres,
}

impl Decision {
    pub fn named(method: Method) -> Self {
        let (method, why) = match method {
            Method::Auto => (Method::Bicgstab, "BiCGStab takes any square matrix".to_owned()),
            _ => (method, format!("{} was asked for", method.title())),
        };
        Self { method, precond: None, form: None, why, fallback: Fallback::Nothing }
    }

    /// For a square matrix that holds both triangles.
    pub fn new<T: Scalar>(
        a: &SparseMatrix<T>,
        options: &Options,
        extras: &Extras<T>,
    ) -> Result<Self, Cause> {
        let has_extras = extras.nullspace.is_some() || extras.preconditioner.is_some();
        let form = match options.method {
            Method::Cholesky => Form::Cholesky,
            Method::Ldlt if T::IS_COMPLEX && Survey::of(a).form == Form::Symmetric => {
                Form::Symmetric
            }
            Method::Ldlt => Form::Hermitian,
            Method::Lu => Form::General,
            _ if options.implies_factorization() => return Ok(Self::factorization(a)),
            Method::Auto if !has_extras => return Self::automatic(a, options),
            method => return Ok(Self::named(method)),
        };
        Ok(Self { form: Some(form), ..Self::named(options.method) })
    }

    /// The cheapest that may serve.
    pub fn factorization<T: Scalar>(a: &SparseMatrix<T>) -> Self {
        Self::factoring::<T>(&Survey::of(a), "")
    }

    fn factoring<T: Scalar>(survey: &Survey, further_reason: &str) -> Self {
        let method = Method::of_form(survey.form);
        let why = format!(
            "{}, as the matrix is {}{further_reason}",
            method.title(),
            survey.describe(T::IS_COMPLEX)
        );
        Self { form: Some(survey.form), why, ..Self::named(method) }
    }

    /// The Krylov method that asks least of a matrix.
    pub fn gmres(options: &Options) -> Self {
        let why = format!("GMRES with {}", options.precond_for_matrix().title());
        Self { why, precond: Some(options.precond_for_matrix()), ..Self::named(Method::Gmres) }
    }

    /// The Krylov method that suits a matrix best, with nothing after it but GMRES.
    pub fn iteration<T: Scalar>(a: &SparseMatrix<T>, options: &Options, reason: &str) -> Self {
        Self::iterating::<T>(&Survey::of(a), options, false, reason)
    }

    /// On a GPU, sweeps cost CG more than they save.
    fn iterating<T: Scalar>(
        survey: &Survey,
        options: &Options,
        is_on_gpu: bool,
        reason: &str,
    ) -> Self {
        let is_open = !options.implies_iteration();
        let (method, precond) = match (survey.form, options.precond) {
            (Form::Cholesky, _) if is_open => {
                (Method::Cg, if is_on_gpu { Precond::Jacobi } else { Precond::Ic0 })
            }
            (Form::Cholesky, Precond::Ic0 | Precond::Jacobi | Precond::None) => {
                (Method::Cg, options.precond)
            }
            (Form::Hermitian, _) if is_open && survey.is_indefinite() => {
                (Method::Minres, Precond::Jacobi)
            }
            _ => (Method::Bicgstab, options.precond_for_matrix()),
        };
        let with = if is_open { format!(" with {}", precond.title()) } else { String::new() };
        let why = format!(
            "{}{with}, as the matrix is {}{reason}",
            method.title(),
            survey.describe(T::IS_COMPLEX)
        );
        Self {
            method,
            precond: is_open.then_some(precond),
            form: None,
            why,
            fallback: Fallback::Gmres,
        }
    }

    fn automatic<T: Scalar>(a: &SparseMatrix<T>, options: &Options) -> Result<Self, Cause> {
        if options.implies_iteration() {
            return Ok(Self::iteration(a, options, ""));
        }
        let survey = Survey::of(a);
        if survey.is_triangular() && options.triangle.is_none() {
            return Ok(Self {
                precond: Some(Precond::None),
                why: "substitution, as the matrix is triangular".to_owned(),
                fallback: Fallback::Factorization { allowance: f64::INFINITY },
                ..Self::named(Method::Triangular)
            });
        }
        let Outlook { iteration_ms, factor_ms, iterates_on_gpu, allowance, fits } =
            Outlook::of(a, &survey, options)?;
        let iterating =
            |reason: &str| Self::iterating::<T>(&survey, options, iterates_on_gpu, reason);
        let defeats_iteration = match survey.form {
            Form::General => survey.has_zero_diagonal() && a.block_size() == 1,
            _ => survey.is_indefinite(),
        };
        Ok(if !fits {
            iterating(", and a factor would not fit in memory")
        } else if defeats_iteration {
            let zeros =
                if survey.has_zero_diagonal() { ", and has zeros on its diagonal" } else { "" };
            Self::factoring::<T>(&survey, zeros)
        } else if factor_ms < NO_TIME_MS.max(FACTOR_FAVOR * iteration_ms) {
            Self::factoring::<T>(&survey, ", and fills in little")
        } else {
            let reason = format!(", and factoring it would take some {factor_ms:.0} ms");
            Self { fallback: Fallback::Factorization { allowance }, ..iterating(&reason) }
        })
    }
}
