//! Settles the method, says why, and names what to turn to if it fails.

mod outlook;
mod survey;
mod watch;

use axeb_direct::Form;

use crate::{Cause, Extras, Method, Options, Precond, Scalar, SparseMatrix, Triangle};
use outlook::{Iteration, Outlook};
pub(crate) use survey::Survey;
pub(crate) use watch::{Patience, Watch};

/// A factorisation is surer, and more accurate. So it is taken if it costs under this many times as
/// much as iterating, or as merely setting an iteration up,
const FAVOR_OVER_ITERATING: f64 = 1.2;
const FAVOR_OVER_SET_UP: f64 = 2.5;
/// or under this time: for any matrix, and for an unsymmetric one whose diagonal has zeros.
const NO_TIME_MS: [f64; 2] = [1.0, 8.0];

/// A method, and the reason for it.
pub(crate) struct Decision {
    pub method: Method,
    /// Unless the options settle it.
    pub precond: Option<Precond>,
    /// That of a complete factorisation.
    pub form: Option<Form>,
    /// The side that substitution takes, if the values settle it.
    pub triangle: Option<Triangle>,
    pub why: String,
    pub fallback: Fallback,
}

/// What follows if a method fails.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fallback {
    Nothing,
    /// Also if a solve is on course to take too long.
    Factorization(Patience),
    Gmres,
    /// What `auto` would have chosen but for multigrid. Also if a solve is on course to take too long.
    Plain {
        patience: Patience,
        /// That with ILU(0), if CPR finds no pressure.
        later: Patience,
    },
}

impl Decision {
    pub fn named(method: Method) -> Self {
        let (method, why) = match method {
            Method::Auto => (Method::Bicgstab, "BiCGStab takes any square matrix".to_owned()),
            _ => (method, format!("{} was asked for", method.title())),
        };
        Self { method, precond: None, form: None, triangle: None, why, fallback: Fallback::Nothing }
    }

    /// For a square matrix that holds both triangles.
    pub fn of<T: Scalar>(a: &SparseMatrix<T>, options: &Options) -> Result<Self, Cause> {
        Self::new(a, || Ok(Survey::of(a)), options, &Extras::default())
    }

    /// The same with extras. Only `survey` looks at values.
    pub fn new<T: Scalar>(
        a: &SparseMatrix<T>,
        survey: impl Fn() -> Result<Survey, Cause>,
        options: &Options,
        extras: &Extras<T>,
    ) -> Result<Self, Cause> {
        let has_extras = extras.nullspace.is_some() || extras.preconditioner.is_some();
        let form = match options.method {
            Method::Cholesky => Form::Cholesky,
            Method::Ldlt if T::IS_COMPLEX && survey()?.form == Form::Symmetric => Form::Symmetric,
            Method::Ldlt => Form::Hermitian,
            Method::Lu => Form::General,
            _ if options.implies_factorization() => {
                return Ok(Self::factoring::<T>(&survey()?, ""));
            }
            Method::Auto
                if extras.near_nullspace.is_some() || extras.pressure_weights.is_some() =>
            {
                let decision = Self::for_preconditioner::<T>(&survey()?, options.precond);
                return Ok(Self { fallback: Fallback::Nothing, ..decision });
            }
            Method::Auto if !has_extras => return Self::automatic(a, survey()?, options, true),
            Method::Triangular => return Ok(Self::substituting(&survey()?)),
            method => return Ok(Self::named(method)),
        };
        Ok(Self { form: Some(form), ..Self::named(options.method) })
    }

    /// Whether its analysis needs the sizes of the values.
    pub fn chooses_pivots(&self) -> bool {
        self.form.is_some_and(|form| form != Form::Cholesky)
    }

    fn substituting(survey: &Survey) -> Self {
        Self { triangle: survey.only_triangle(), ..Self::named(Method::Triangular) }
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

    /// The surest Krylov method for a matrix, with nothing after it but GMRES.
    pub fn iteration<T: Scalar>(survey: &Survey, reason: &str) -> Self {
        Self::iterating::<T>(survey, Iteration::suiting(survey)[0], reason)
    }

    fn iterating<T: Scalar>(
        survey: &Survey,
        Iteration { method, precond, .. }: Iteration,
        reason: &str,
    ) -> Self {
        let (title, matrix) = (method.title(), survey.describe(T::IS_COMPLEX));
        let why = format!("{title} with {}, as the matrix is {matrix}{reason}", precond.title());
        Self { precond: Some(precond), why, fallback: Fallback::Gmres, ..Self::named(method) }
    }

    /// The Krylov method for the caller's choice of preconditioner.
    fn for_preconditioner<T: Scalar>(survey: &Survey, precond: Precond) -> Self {
        let is_symmetric = matches!(
            precond,
            Precond::Ic0 | Precond::Jacobi | Precond::Amg | Precond::Schwarz | Precond::None
        );
        let decision = match survey.form {
            Form::Cholesky if is_symmetric => Self {
                why: format!("CG, as the matrix is {}", survey.describe(T::IS_COMPLEX)),
                ..Self::named(Method::Cg)
            },
            _ => Self::named(Method::Auto),
        };
        Self { fallback: Fallback::Gmres, ..decision }
    }

    /// What `auto` chooses once multigrid has failed.
    pub fn without_multigrid<T: Scalar>(
        a: &SparseMatrix<T>,
        options: &Options,
    ) -> Result<Self, Cause> {
        Self::automatic(a, Survey::of(a), options, false)
    }

    fn automatic<T: Scalar>(
        a: &SparseMatrix<T>,
        survey: Survey,
        options: &Options,
        may_coarsen: bool,
    ) -> Result<Self, Cause> {
        if options.implies_iteration() {
            return Ok(Self::for_preconditioner::<T>(&survey, options.precond));
        }
        if survey.is_triangular() && options.triangle.is_none() {
            return Ok(Self {
                precond: Some(Precond::None),
                why: "substitution, as the matrix is triangular".to_owned(),
                fallback: Fallback::Factorization(Patience::ENDLESS),
                ..Self::substituting(&survey)
            });
        }
        let (plain, multigrid) = Outlook::of(a, &survey, options)?;
        let Outlook { iteration, iteration_ms, set_up_ms, factor_ms, allowance, fits } = plain;
        let is_best =
            |own: &Outlook| !fits || own.factor_ms >= FAVOR_OVER_ITERATING * own.iteration_ms;
        if let Some(own) = multigrid.filter(|own| may_coarsen && is_best(own)) {
            let later = if fits { Patience::new(allowance, false) } else { Patience::ENDLESS };
            let reason = format!(", and {} would take longer", iteration.precond.title());
            return Ok(Self {
                fallback: Fallback::Plain { patience: Patience::new(own.allowance, false), later },
                ..Self::iterating::<T>(&survey, own.iteration, &reason)
            });
        }
        let bounds = [
            NO_TIME_MS[usize::from(survey.form == Form::General && survey.is_doubtful())],
            FAVOR_OVER_ITERATING * iteration_ms,
            FAVOR_OVER_SET_UP * set_up_ms,
        ];
        Ok(if !fits {
            Self::iteration::<T>(&survey, ", and a factor would not fit in memory")
        } else if survey.needs_row_exchanges() || bounds.iter().any(|&bound| factor_ms < bound) {
            Self::factoring::<T>(&survey, ", and iterating would gain little")
        } else {
            let is_likely_to_fail = survey.is_doubtful() && survey.has_zero_diagonal();
            let reason = format!(", and factoring it would take some {factor_ms:.0} ms");
            Self {
                fallback: Fallback::Factorization(Patience::new(allowance, is_likely_to_fail)),
                ..Self::iterating::<T>(&survey, iteration, &reason)
            }
        })
    }
}
