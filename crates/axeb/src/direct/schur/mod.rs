//! The Schur complement on chosen unknowns.
//!
//! A solver factors `A11`, and gives the product of `S` with a random vector. It then makes way for
//! a partial factorisation with the same pivots, whose result must give the same product.

mod columns;
mod interior;
mod partial;
mod probe;
mod split;

use std::time::Instant;

use axeb_core::{memory, require};

use crate::fallback::is_shortage;
use crate::given::Given;
use crate::set_up::host_threads;
use crate::{
    Cause, DenseMatrix, DeviceChoice, Error, Method, Milliseconds, Options, Ordering, Report,
    Result, Scalar, SparseMatrix,
};
use interior::{Analysis, Interior};
use probe::Probe;
use split::Split;

/// That of the random vectors.
const SEED: u64 = 0x5c4;

/// A Schur complement, and how it was found.
#[derive(Clone, Debug)]
pub struct Schur<T> {
    /// `S`, with both triangles.
    pub matrix: DenseMatrix<T>,
    /// Its `relative_residual` is the worst error that the check found in a row of `S v`, over the
    /// size of that row's terms, and its `ms.solve` is the time of the check and of any other solves.
    pub report: Report,
}

/// `S = A22 - A21 A11^-1 A12`, where block 2 is the chosen scalar `unknowns`, in the order given.
///
/// It comes from one partial factorisation, and is checked against solves with `A11`. If that check
/// fails, it comes from such solves alone, and the report's `why` says so. The method is `Auto`,
/// `Direct`, `Cholesky`, `Ldlt` or `Lu`. `rtol` and `atol` do not apply.
///
/// ```
/// use axeb::{Options, SparseMatrix};
///
/// // Two unit springs in a row act as one of half the stiffness.
/// let values = vec![1.0, -1.0, -1.0, 2.0, -1.0, -1.0, 1.0];
/// let a = SparseMatrix::from_csr((3, 3), vec![0, 2, 5, 7], vec![0, 1, 0, 1, 2, 1, 2], values)?;
/// let s = axeb::schur_complement(&a, &[0, 2], &Options::default())?.matrix;
/// for (found, expected) in s.values().iter().zip([0.5f64, -0.5, -0.5, 0.5]) {
///     assert!((found - expected).abs() < 1e-15);
/// }
/// # Ok::<(), axeb::Error>(())
/// ```
#[inline(never)]
pub fn schur_complement<T: Scalar>(
    a: &SparseMatrix<T>,
    unknowns: &[u32],
    options: &Options,
) -> Result<Schur<T>> {
    let options = &options.for_schur_complement()?;
    let (given, size) = (Given::new(a, options)?, unknowns.len());
    let split = Split::new(&given.matrix, unknowns)?;
    memory::check_fit::<T>(size * size)?;
    let options = interior::options_for(&split, options)?;
    let (values, report) =
        host_threads(&options)?.install(a.values().len(), || find(&split, &options))?;
    let report = Report {
        n: a.rows(),
        nnz: split.whole.values().len(),
        block_size: a.block_size(),
        stop: None,
        iterations: None,
        restarts: None,
        backward_error: None,
        equilibrated_condition: None,
        ..report
    };
    Ok(Schur { matrix: DenseMatrix::new(size, size, values)?, report })
}

impl Options {
    /// The same with `auto` narrowed to a factorisation, or an error if they do not suit
    /// [`schur_complement`].
    pub fn for_schur_complement(&self) -> std::result::Result<Self, Cause> {
        let method = if self.method == Method::Auto { Method::Direct } else { self.method };
        require!(
            method.is_factorization(),
            "a Schur complement needs the method auto, direct, cholesky, ldlt or lu, not {method}"
        );
        let options = Self { method, ..self.clone() };
        options.validate()?;
        Ok(options)
    }
}

fn find<T: Scalar>(split: &Split<T>, options: &Options) -> Result<(Vec<T>, Report)> {
    let mut interior = Interior::new(split, options)?;
    let began = Instant::now();
    let probe = Probe::new(split, &mut interior)?;
    let (analysis, mut report) = (interior.analysis()?, interior.solver.report.clone());
    report.ms.solve = Milliseconds::since(began);

    if !split.is_coupled() {
        let mut a22 = memory::zeros(split.chosen().len().pow(2))?;
        split.add_a22(&mut a22);
        report.why += "; the complement is A22, as nothing couples it to A11";
        return Ok((a22, Report { relative_residual: Some(0.0), ..report }));
    }
    let (mut interior, obstacle) = if analysis.is_sound {
        // The two factors are never held at once.
        drop(interior);
        match by_partial_factor(split, &analysis, &probe, options, &mut report)? {
            Ok(complement) => return Ok((complement, report)),
            Err(obstacle) => (factor_again(split, &analysis, options, &mut report)?, obstacle),
        }
    } else {
        (interior, "the pivots of A11 had to be perturbed or delayed")
    };
    report.why += &format!("; {obstacle}, so the complement came from checked solves");

    let began = Instant::now();
    let complement = columns::complement(split, &mut interior, analysis.symbolic.form())?;
    let discrepancy = probe.discrepancy(&complement);
    if !discrepancy.is_finite() {
        return Err(untrusted("it overflows"));
    }
    if discrepancy > tolerance::<T>() {
        report.why += "; they are accurate in norm, but a row with far smaller terms is not";
    }
    add_time(&mut report.ms.solve, Milliseconds::since(began));
    let peak_device_bytes = report.peak_device_bytes.max(interior.solver.report.peak_device_bytes);
    Ok((complement, Report { relative_residual: Some(discrepancy), peak_device_bytes, ..report }))
}

/// The checked complement, or else what stood in its way. The report then gains only the cost.
fn by_partial_factor<T: Scalar>(
    split: &Split<T>,
    analysis: &Analysis,
    probe: &Probe<T>,
    options: &Options,
    report: &mut Report,
) -> Result<std::result::Result<Vec<T>, &'static str>> {
    let mut attempt = report.clone();
    let obstacle = match partial::complement(split, analysis, options, &mut attempt) {
        Ok(Some(complement)) => {
            let began = Instant::now();
            let discrepancy = probe.discrepancy(&complement);
            add_time(&mut attempt.ms.solve, Milliseconds::since(began));
            if discrepancy <= tolerance::<T>() {
                *report = Report { relative_residual: Some(discrepancy), ..attempt };
                return Ok(Ok(complement));
            }
            "a partial factorisation failed its check"
        }
        Ok(None) | Err(Cause::NotPositiveDefinite { .. } | Cause::EntryNotFinite { .. }) => {
            "a partial factorisation broke down"
        }
        Err(cause) if is_shortage(&cause) => "a partial factorisation did not fit in memory",
        Err(cause) => return Err(cause.into()),
    };
    (report.ms, report.peak_device_bytes) = (attempt.ms, attempt.peak_device_bytes);
    Ok(Err(obstacle))
}

/// In the same order, and on the same device.
fn factor_again<'a, T: Scalar>(
    split: &'a Split<'a, T>,
    analysis: &Analysis,
    options: &Options,
    report: &mut Report,
) -> Result<Interior<'a, T>> {
    let device = match &options.device {
        DeviceChoice::Auto => report.device.parse()?,
        named => named.clone(),
    };
    let (ordering, permutation) = (Ordering::Given, Some(analysis.symbolic.permutation()?));
    let interior =
        Interior::new(split, &Options { device, ordering, permutation, ..options.clone() })?;
    add_time(&mut report.ms.analyze, interior.solver.report.ms.analyze);
    add_time(&mut report.ms.factor, interior.solver.report.ms.factor);
    Ok(interior)
}

/// That of a solve, by default.
fn tolerance<T: Scalar>() -> f64 {
    Options::default().tolerance::<T>().expect("the default is valid").rtol
}

fn add_time(total: &mut Option<f64>, more: Option<f64>) {
    *total = Some(total.unwrap_or(0.0) + more.unwrap_or(0.0));
}

fn untrusted(reason: &'static str) -> Error {
    Cause::Untrusted { figure: "Schur complement", reason }.into()
}
