//! A solver that is analysed once and used many times.

use std::ops::ControlFlow;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use axeb_core::require;
use axeb_direct::{WholeMatrix, WholePattern};
use axeb_iterative::{Krylov, Observer, Values};

use crate::attempts::Beginning;
use crate::auto::{Decision, Fallback, Survey};
use crate::direct::Direct;
use crate::fallback::is_shortage;
use crate::given::{Given, stand_in};
use crate::multigrid::{Wear, limit_levels};
use crate::schwarz::SharedDecomposition;
use crate::selection::Selection;
use crate::{
    Buffer, Cause, Device, DevicePattern, Extras, HistoryEntry, Method, Milliseconds, Operator,
    Options, Part, Preconditioner, Progress, Report, Result, Scalar, SparseMatrix, set_up,
};

/// A matrix, analysed and factored on a device.
///
/// Updates and solves repeat no analysis, and take no more of the device's memory, as long as the
/// method serves. A complete factor takes scratch to solve for several right-hand sides.
pub struct Solver<T: Scalar> {
    /// As the caller gave them.
    pub(crate) options: Options,
    pub(crate) method: Krylov<T>,
    pub(crate) is_matrix_free: bool,
    /// The preconditioner of a matrix that stands beside the operator.
    pub(crate) near: Option<Arc<Mutex<Preconditioner<T>>>>,
    /// The values with the triangle mirrored and the diagonal shifted, where the method needs them.
    pub(crate) whole: Option<WholeMatrix<T>>,
    pub(crate) direct: Option<Direct<T>>,
    pub(crate) decomposition: Option<SharedDecomposition<T>>,
    pub(crate) fallback: Fallback,
    pub(crate) wear: Wear,
    /// Where host vectors wait on the device.
    pub(crate) b: Buffer<T>,
    pub(crate) x: Buffer<T>,
    /// Whether it has had other values than its first.
    pub(crate) is_updated: bool,
    /// Whether the caller may have buffers on its device, which it must then keep.
    pub(crate) is_device_known: AtomicBool,
    /// The GPU memory that it holds.
    pub(crate) held_bytes: usize,
    pub(crate) observer: Box<Observer<'static>>,
    pub(crate) report: Report,
    /// The length of the part of the report's `why` that outlasts an update.
    pub(crate) lasting_why: usize,
}

impl<T: Scalar> Solver<T> {
    /// Analyses and factors a square matrix.
    pub fn new(a: &SparseMatrix<T>, options: &Options) -> Result<Self> {
        Self::with_extras(a, options, &Extras::default())
    }

    /// [`Solver::new`] with a known null space, help for multigrid, or the caller's own preconditioner.
    pub fn with_extras(a: &SparseMatrix<T>, options: &Options, extras: &Extras<T>) -> Result<Self> {
        let mut solver = Self::analyze(a, None, options, extras)?;
        solver.take_first(a)?;
        Ok(solver)
    }

    /// [`Solver::with_extras`] for a matrix that is on a device, where the solver then runs, whatever
    /// device the options name. The values stay there: the host chooses the pivots of LDL' or LU
    /// by their orders of magnitude.
    pub fn new_on_device(
        pattern: &DevicePattern,
        values: &Buffer<T>,
        options: &Options,
        extras: &Extras<T>,
    ) -> Result<Self> {
        let (blank, options) = stand_in(pattern, values, options)?;
        let mut solver = Self::analyze(&blank, Some((pattern, values)), &options, extras)?;
        solver.load(Values::Device(values), options.shift)?;
        Ok(solver)
    }

    /// If there is a matrix `on_device`, it has the pattern of `a`, and its values stand in.
    #[inline(never)]
    pub(crate) fn analyze(
        a: &SparseMatrix<T>,
        on_device: Option<(&DevicePattern, &Buffer<T>)>,
        options: &Options,
        extras: &Extras<T>,
    ) -> Result<Self> {
        let began = Instant::now();
        let options = &extras.settle(options)?;
        let resident = on_device.map(|(pattern, _)| pattern);
        let mut given = Given::new(a, options)?.beside(resident);
        let survey = |given: &Given<T>| match on_device {
            Some(matrix) => given.survey_on_device(matrix, options.shift),
            None => Ok(Survey::of(&given.matrix)),
        };
        let decide = || Decision::new(&given.matrix, || survey(&given), options, extras);
        let decision =
            set_up::host_threads(options)?.install_for_values(a.values().len(), decide)?;
        let may_iterate = options.method == Method::Auto
            && decision.form.is_some()
            && !options.implies_factorization();
        if let Some((_, values)) = on_device.filter(|_| decision.chooses_pivots()) {
            given.weights = Some(Arc::new(given.weights_on_device(values, options.shift)?));
        }
        let mut solver = match Self::set_up(&given, &decision, options, extras, None) {
            Err(cause) if may_iterate && is_shortage(&cause) => {
                let reason = ", and its factor did not fit in memory";
                let decision = Decision::iteration::<T>(&survey(&given)?, reason);
                Self::set_up(&given, &decision, options, extras, None)?
            }
            solver => solver?,
        };
        let ms = &mut solver.report.ms;
        ms.analyze = Milliseconds::since(began).map(|all| all - ms.start.unwrap_or(0.0));
        Ok(solver)
    }

    /// Takes all memory, but no values.
    #[inline(never)]
    pub(crate) fn set_up(
        given: &Given<T>,
        decision: &Decision,
        options: &Options,
        extras: &Extras<T>,
        operator: Option<&Operator<T>>,
    ) -> std::result::Result<Self, Cause> {
        let (a, stopping) = (&*given.matrix, options.stopping::<T>()?);
        let selection = Selection::new(given, decision, options, extras, operator)?;
        let pattern = match &given.pattern {
            None if decision.form.is_some() => Some(Arc::new(WholePattern::new(a, None, false)?)),
            pattern => pattern.clone(),
        };
        let (([b, x], whole, mut method), report) =
            set_up::analyze(a, options, &selection, |system| {
                let device = system.device();
                let vectors = [device.zeros(a.rows())?, device.zeros(a.rows())?];
                let whole = pattern
                    .as_ref()
                    .map(|pattern| WholeMatrix::new(device, pattern))
                    .transpose()?;
                Ok((vectors, whole, Krylov::new(system, selection.krylov, stopping.clone())?))
            })?;
        limit_levels(method.coarsening(), b.device(), (&report, options.gpu_memory));
        Ok(Self {
            options: options.clone(),
            method,
            is_matrix_free: false,
            near: None,
            whole,
            direct: selection.factor.map(Direct::new),
            decomposition: selection.decomposition,
            fallback: decision.fallback,
            wear: Wear::default(),
            b,
            x,
            is_updated: false,
            is_device_known: AtomicBool::new(false),
            held_bytes: report.peak_device_bytes.unwrap_or(0),
            observer: Box::new(|_| ControlFlow::Continue(())),
            lasting_why: report.why.len(),
            report,
        })
    }

    /// Where the solver runs, from now on. Buffers that are passed to it must come from here.
    pub fn device(&self) -> &Device {
        self.is_device_known.store(true, Relaxed);
        self.b.device()
    }

    /// What has been done so far.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The residual at the start of the last solve, and after each iteration or half step.
    pub fn history(&self) -> &[HistoryEntry] {
        self.direct.as_ref().and_then(Direct::transposed_history).unwrap_or(self.method.history())
    }

    /// Has `observer` called during each solve: after every iteration on the CPU, and every 2 to 16
    /// on a GPU. If it breaks, the solve ends with its best `x`, as [`Stop::Cancelled`].
    pub fn on_progress(
        &mut self,
        observer: impl FnMut(Progress) -> ControlFlow<()> + Send + 'static,
    ) {
        self.observer = Box::new(observer);
    }

    /// Solves `A x = b`, starting from 0.
    pub fn solve(&mut self, b: &[T]) -> Result<Vec<T>> {
        self.solve_host(Part::Whole, b, None)
    }

    /// Solves `A x = b`, starting from `x0`.
    pub fn solve_from(&mut self, b: &[T], x0: &[T]) -> Result<Vec<T>> {
        self.solve_host(Part::Whole, b, Some(x0))
    }

    /// [`Solver::solve`] into the caller's memory. If it falls short, `x` is the best found.
    pub fn solve_into(&mut self, b: &[T], x: &mut [T]) -> Result<()> {
        self.solve_slices(Part::Whole, b, x, Beginning::Scratch)
    }

    /// [`Solver::solve_into`], starting from what `x` holds.
    pub fn solve_into_from(&mut self, b: &[T], x: &mut [T]) -> Result<()> {
        self.solve_slices(Part::Whole, b, x, Beginning::Given)
    }

    /// [`Solver::solve`] on the solver's device. If it falls short, `x` is the best found.
    pub fn solve_on_device(&mut self, b: &Buffer<T>, x: &mut Buffer<T>) -> Result<()> {
        self.run(Part::Whole, Some((b, x)), Beginning::Scratch)
    }

    /// [`Solver::solve_on_device`], starting from what `x` holds.
    pub fn solve_on_device_from(&mut self, b: &Buffer<T>, x: &mut Buffer<T>) -> Result<()> {
        self.run(Part::Whole, Some((b, x)), Beginning::Given)
    }
}

/// Copies the caller's vector, called `name`, into a buffer of the matrix's size.
pub(crate) fn write_vector<T: Scalar>(
    name: &str,
    vector: &[T],
    buffer: &mut Buffer<T>,
) -> Result<()> {
    let (len, rows) = (vector.len(), buffer.len());
    require!(len == rows, "{name} has {len} rows, but the matrix has {rows}");
    Ok(buffer.write(vector)?)
}
