//! Checked solves with `A11`.
//!
//! The *extension* of a vector `v` on the chosen unknowns is `z = [-A11^-1 A12 v; v]`, in the
//! caller's numbering. So `A z = [0; S v]`.

use std::sync::Arc;
use std::time::Instant;

use axeb_core::{accurate_product, max_norm, memory};
use axeb_direct::{Form, Symbolic};

use super::split::{Split, gather};
use super::{SEED, tolerance, untrusted};
use crate::auto::Decision;
use crate::given::Given;
use crate::info::Symmetry;
use crate::{
    Cause, DenseMatrix, DeviceChoice, Error, Extras, Method, Milliseconds, Options, Precond,
    Random, Residual, Result, Scalar, Solver, SparseMatrix,
};

/// Enough for steps that only halve the error.
const MOST_STEPS: usize = 30;

/// What the factor of `A11` leaves for the partial factorisation.
pub(super) struct Analysis {
    pub symbolic: Arc<Symbolic>,
    /// Those of the rows and of the columns, unless it was not scaled.
    pub scales: Option<[Vec<f64>; 2]>,
    /// Whether no pivot was perturbed or delayed.
    pub is_sound: bool,
}

pub(super) struct Interior<'a, T: Scalar> {
    split: &'a Split<'a, T>,
    pub solver: Solver<T>,
}

impl<'a, T: Scalar> Interior<'a, T> {
    /// Factors `A11`, which must be regular. `options` are for that block.
    pub fn new(split: &'a Split<'a, T>, options: &Options) -> Result<Self> {
        let (began, a11) = (Instant::now(), split.a11()?);
        let decision = decide(split.whole, &a11, options)?;
        let given = Given::new(&a11, options)?;
        let mut solver = Solver::set_up(&given, &decision, options, &Extras::default(), None)?;
        let ms = &mut solver.report.ms;
        ms.analyze = Milliseconds::since(began).map(|all| all - ms.start.unwrap_or(0.0));
        solver.take_first(&a11).map_err(|error| blame(split, error))?;

        // The columns of A12 may lie in the range of a singular A11, but a random one does not.
        if solver.report.singular != Some(false) {
            let b = Random::new(SEED).vector(a11.rows())?;
            solver.solve(&b).map_err(|error| blame(split, error))?;
        }
        if solver.report.singular == Some(true) {
            return Err(untrusted("A11 is singular to working precision"));
        }
        Ok(Self { split, solver })
    }

    pub fn analysis(&mut self) -> Result<Analysis> {
        Ok(self.solver.direct_parts().0.factor.with(|factor| {
            Ok(Analysis {
                symbolic: Arc::clone(factor.symbolic()),
                scales: factor.scales()?,
                is_sound: factor.sizes()?.perturbed == 0 && factor.delayed_entries().is_none(),
            })
        })?)
    }

    /// The extensions of some vectors, refined with residuals of twice the precision.
    pub fn extend(&mut self, vectors: &[Vec<T>]) -> Result<Vec<Vec<T>>> {
        let whole = self.split.whole;
        let mut extensions = Vec::new();
        for vector in vectors {
            let mut z = memory::zeros(whole.rows())?;
            self.split.chosen().iter().zip(vector).for_each(|(&row, &v)| z[row as usize] = v);
            extensions.push(z);
        }
        if self.split.interior().is_empty() {
            return Ok(extensions);
        }
        let mut last_change = f64::INFINITY;
        for step in 0..MOST_STEPS {
            let change = self.correct(&mut extensions)?;
            if change <= tolerance::<T>() {
                return Ok(extensions);
            }
            if step > 1 && change > last_change / 2.0 {
                break;
            }
            last_change = change;
        }
        Err(untrusted("A11 is too ill-conditioned for this precision"))
    }

    /// Solves for what is left of `A z` in the interior, and returns the largest relative change.
    fn correct(&mut self, extensions: &mut [Vec<T>]) -> Result<f64> {
        let (rows, mut residuals) = (self.split.interior(), Vec::new());
        memory::reserve(&mut residuals, rows.len() * extensions.len())?;
        for z in &*extensions {
            residuals.extend(gather(&accurate_product(self.split.whole, z)?, rows)?);
        }
        if !residuals.iter().all(|value| value.is_finite()) {
            return Err(untrusted("it overflows"));
        }
        let residuals = DenseMatrix::new(rows.len(), extensions.len(), residuals)?;
        let corrections =
            self.solver.solve_many(&residuals).map_err(|error| blame(self.split, error))?;
        let mut worst = 0.0f64;
        for (z, correction) in extensions.iter_mut().zip(corrections.values().chunks(rows.len())) {
            for (&row, &change) in rows.iter().zip(correction) {
                z[row as usize] = z[row as usize] - change;
            }
            worst = worst.max(Residual::ratio(max_norm(correction), max_norm(&gather(z, rows)?)));
        }
        Ok(worst)
    }
}

/// The options for the solver of `A11`, from those for the whole matrix.
pub(super) fn options_for<T: Scalar>(split: &Split<T>, options: &Options) -> Result<Options> {
    let permutation = options.permutation.as_ref().map(|order| split.interior_order(order));
    Ok(Options {
        permutation: permutation.transpose()?,
        triangle: None,
        shift: 0.0,
        rtol: None,
        atol: 0.0,
        // The partial factorisation follows.
        expected_solves: 2,
        ..options.clone()
    })
}

/// The symmetry must be that of the whole matrix, but only `A11` need be positive definite.
fn decide<T: Scalar>(
    whole: &SparseMatrix<T>,
    a11: &SparseMatrix<T>,
    options: &Options,
) -> Result<Decision> {
    let decision = Decision::of(whole, options)?;
    match (options.method, decision.form) {
        (Method::Direct, Some(Form::Hermitian)) => {
            let own = Decision::factorization(a11);
            if own.form == Some(Form::Cholesky) {
                let why = own.why.replace("the matrix", "A11");
                return Ok(Decision { why, ..own });
            }
        }
        (Method::Cholesky | Method::Ldlt, Some(form)) => check_symmetry(whole, form)?,
        _ => {}
    }
    Ok(decision)
}

/// A solver's own check allows for the precision and names the entry, but takes a copy.
fn check_symmetry<T: Scalar>(a: &SparseMatrix<T>, form: Form) -> Result<()> {
    if Symmetry::mismatch(a, form.conjugates()).is_some() {
        let (method, precond, device) = (Method::Bicgstab, Precond::None, DeviceChoice::Cpu);
        let solver = Solver::new(a, &Options { method, precond, device, ..Options::default() })?;
        solver.method.system().check_symmetry(form.conjugates(), Method::of_form(form).title())?;
    }
    Ok(())
}

/// An error about `A11`, in the caller's numbering.
fn blame<T: Scalar>(split: &Split<T>, error: Error) -> Error {
    let cause = match error {
        _ if error.is_cancelled() => Cause::Cancelled,
        Error::Failed(cause) => cause,
        Error::NotSolved(unsolved) => match unsolved.singularity {
            Some(singularity) => Cause::SingularInterior { row: singularity.row },
            None => {
                return untrusted(
                    "A11 is singular or too ill-conditioned, or the result overflows",
                );
            }
        },
    };
    cause.renumbered(|row| split.interior()[row] as usize).into()
}
