//! What a solver is to be made of, once its method is settled.

use std::sync::Arc;

use axeb_core::require;
use axeb_direct::{Form, Weights};
use axeb_iterative::{
    Incomplete, KrylovMethod, Multigrid, Nullspace, PreconditionerKind, Pressure, Recipe, RowOrder,
    Variant,
};

use crate::auto::{Decision, Fallback};
use crate::direct::SharedFactor;
use crate::given::Given;
use crate::multigrid::checked_weights;
use crate::schwarz::{Decomposition, SharedDecomposition};
use crate::{
    Cause, Extras, Method, Operator, Options, Ordering, Part, Precond, PrecondPrecision, Scalar,
};

/// The iterations in a cycle of GMRES, unless the caller says.
pub(crate) const DEFAULT_RESTART: u32 = 30;

/// A method and a preconditioner, and all that they need.
pub(crate) struct Selection<T> {
    pub method: Method,
    pub precond: Precond,
    pub krylov: KrylovMethod,
    pub recipe: Recipe<T>,
    /// Where a complete factor will be, which the recipe refines with, and its kind.
    pub factor: Option<(SharedFactor<T>, Form)>,
    /// What its pivots are chosen by, if the host lacks the values.
    pub weights: Option<Arc<Weights>>,
    /// That of the preconditioner Schwarz.
    pub decomposition: Option<SharedDecomposition<T>>,
    /// The reasons for both.
    pub why: String,
}

impl<T: Scalar> Selection<T> {
    /// With an `operator`, the matrix only gives the size.
    pub fn new(
        given: &Given<T>,
        decision: &Decision,
        options: &Options,
        extras: &Extras<T>,
        operator: Option<&Operator<T>>,
    ) -> Result<Self, Cause> {
        let (method, why, rows) = (decision.method, decision.why.clone(), given.matrix.rows());
        let is_plain =
            operator.is_none() && extras.preconditioner.is_none() && extras.nullspace.is_none();
        require!(
            !method.is_direct() || is_plain,
            "the method {method} takes no operator, preconditioner or null space"
        );
        require!(
            operator.is_none() || (options.triangle.is_none() && options.shift == 0.0),
            "a triangle or a shift needs a matrix, but there is only an operator"
        );
        if let Some(form) = decision.form {
            let factor = SharedFactor::default();
            let mut refinement = Self::refining(method, factor.inverse(Part::Whole, rows));
            refinement.recipe.resident = given.resident.clone();
            let weights = given.weights.clone();
            return Ok(Self { factor: Some((factor, form)), weights, why, ..refinement });
        }
        let krylov = match method {
            Method::Cg => KrylovMethod::Cg,
            Method::Minres => KrylovMethod::Minres,
            Method::Gmres => {
                KrylovMethod::Gmres { restart: options.restart.unwrap_or(DEFAULT_RESTART) }
            }
            Method::Triangular => KrylovMethod::Refinement,
            Method::Schwarz if options.asynchronous => KrylovMethod::Delegated,
            Method::Schwarz => KrylovMethod::Stationary,
            _ => KrylovMethod::Bicgstab,
        };
        let options = &Options {
            method,
            precond: decision.precond.unwrap_or(options.precond),
            ..options.clone()
        };
        let (precond, why_precond) = choose_precond(options, extras, operator.is_some())?;
        let nullspace = extras.nullspace.as_ref();
        let decomposition =
            (precond == Precond::Schwarz).then(|| Decomposition::shared(given, options));
        let recipe = Recipe {
            preconditioner: match &decomposition {
                Some(decomposition) => PreconditionerKind::Delegated(decomposition.clone()),
                None => preconditioner_kind(precond, (rows, decision), options, extras)?,
            },
            sharing: given.sharing.clone(),
            hermitian_for: matches!(method, Method::Cg | Method::Minres).then(|| method.title()),
            operator: operator.cloned(),
            takes_host_values: options.triangle.is_none() && options.shift == 0.0,
            resident: given.resident.clone(),
            nullspace: nullspace.map(|columns| Nullspace::spanned_by(columns, rows)).transpose()?,
        };
        let why = if decision.precond.is_some() || method == Method::Schwarz {
            why
        } else {
            format!("{why}; {why_precond}")
        };
        Ok(Self {
            method,
            precond,
            krylov,
            recipe,
            factor: None,
            weights: None,
            decomposition,
            why,
        })
    }

    /// Refinement with a factor that is made elsewhere.
    pub fn refining(method: Method, inverse: Operator<T>) -> Self {
        let recipe = Recipe {
            preconditioner: PreconditionerKind::Custom(inverse),
            hermitian_for: None,
            operator: None,
            takes_host_values: false,
            resident: None,
            nullspace: None,
            sharing: None,
        };
        let (precond, krylov) = (Precond::None, KrylovMethod::Refinement);
        Self {
            method,
            precond,
            krylov,
            recipe,
            factor: None,
            weights: None,
            decomposition: None,
            why: String::new(),
        }
    }

    /// Whether a function of the caller's takes part.
    pub fn calls_back(&self) -> bool {
        self.recipe.operator.is_some() || self.precond == Precond::Custom
    }
}

fn choose_precond<T>(
    options: &Options,
    extras: &Extras<T>,
    is_matrix_free: bool,
) -> Result<(Precond, String), Cause> {
    let asked = options.precond;
    let (precond, why) = if extras.preconditioner.is_some() {
        require!(
            matches!(asked, Precond::Auto | Precond::Custom),
            "a custom preconditioner was given, so precond cannot be {asked}"
        );
        (Precond::Custom, "a custom preconditioner was given".to_owned())
    } else if is_matrix_free {
        require!(
            matches!(asked, Precond::Auto | Precond::None),
            "the preconditioner {asked} needs a matrix, but there is only an operator"
        );
        (Precond::None, "there is no matrix to make a preconditioner of".to_owned())
    } else {
        require!(asked != Precond::Custom, "precond is custom, but no preconditioner was given");
        let precond = options.precond_for_matrix();
        let reason = match (asked, options.method) {
            (Precond::Auto, Method::Cg) => "is the default for CG",
            (Precond::Auto, Method::Minres) => "is the default for MINRES",
            (Precond::Auto, Method::Triangular) => "is needed",
            (Precond::Auto, _) => "is the default preconditioner",
            _ => "was asked for",
        };
        (precond, format!("{} {reason}{}", precond.title(), describe_tuning(options)))
    };
    options.check_tuning(precond)?;
    Ok((precond, why))
}

fn describe_tuning(options: &Options) -> String {
    let mut text = String::new();
    if options.fill_level > 0 {
        text += &format!(", with fill of level {}", options.fill_level);
    }
    if !matches!(options.ordering, Ordering::Auto | Ordering::Natural) {
        text += &format!(", in {} order", options.ordering);
    }
    if options.precond_precision == PrecondPrecision::F32 {
        text += ", in single precision";
    }
    text
}

fn preconditioner_kind<T: Scalar>(
    precond: Precond,
    (rows, decision): (usize, &Decision),
    options: &Options,
    extras: &Extras<T>,
) -> Result<PreconditionerKind<T>, Cause> {
    let Options { relaxation, fill_level, .. } = *options;
    let order = match options.ordering {
        Ordering::Multicolor => RowOrder::Multicolor,
        Ordering::Rcm => RowOrder::ReverseCuthillMckee,
        _ => RowOrder::Natural,
    };
    let is_single = options.precond_precision == PrecondPrecision::F32;
    let factor = |variant| Incomplete { variant, relaxation, order, fill_level, is_single };
    let incomplete = |variant| PreconditionerKind::Incomplete(factor(variant));
    let multigrid = |modes| Multigrid { modes, cancel: options.cancel.clone() };
    let cpr = |variant| {
        let pressure = Pressure {
            index: options.pressure_index.map(|index| index as usize),
            weights: extras
                .pressure_weights
                .as_deref()
                .map(|weights| checked_weights(weights, rows))
                .transpose()?,
            is_optional: matches!(decision.fallback, Fallback::Plain { .. }),
        };
        Ok::<_, Cause>(PreconditionerKind::Cpr(pressure, multigrid(None), factor(variant)))
    };
    Ok(match (precond, &extras.preconditioner) {
        _ if options.method == Method::Triangular => {
            PreconditionerKind::Substitution(decision.triangle)
        }
        (_, Some(operator)) => PreconditionerKind::Custom(operator.clone()),
        (Precond::Ilu0, _) => incomplete(Variant::Lu),
        (Precond::Dilu, _) => incomplete(Variant::DiagonalLu),
        (Precond::Ic0, _) => incomplete(Variant::Cholesky),
        (Precond::Amg, _) => {
            let given = extras.near_nullspace.as_ref();
            let modes = given.map(|columns| Nullspace::near(columns, rows)).transpose()?;
            PreconditionerKind::Multigrid(multigrid(
                modes.map(|(values, count)| (Arc::new(values), count)),
            ))
        }
        (Precond::Cpr, _) => cpr(Variant::Lu)?,
        (Precond::CprDilu, _) => cpr(Variant::DiagonalLu)?,
        (Precond::Jacobi, _) => PreconditionerKind::Jacobi {
            relaxation,
            takes_moduli: options.method == Method::Minres,
        },
        (Precond::None | Precond::Auto | Precond::Custom | Precond::Schwarz, None) => {
            PreconditionerKind::None
        }
    })
}
