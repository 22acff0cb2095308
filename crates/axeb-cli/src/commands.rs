//! The steps of `solve` and `bench`.

use std::time::Instant;

use axeb::io::Matrix;
use axeb::{C64, Communicator, Device, Error, Method, Milliseconds, Options, Precond, Scalar, io};
use axeb_core::require;

use crate::arguments::{Precision, Solving};
use crate::factor::read_permutation;
use crate::failure::{Failure, Result, Status};
use crate::input::{Double, Inputs};
use crate::problem::{Form, Problem};
use crate::progress::Spinner;
use crate::solution::{self, Solution};
use crate::summary::Summary;

/// Runs a command, as the leader of any other ranks. A solve that falls short still has a summary.
pub fn run(command: &Solving, ranks: Option<&Communicator>) -> Result<Summary> {
    let common = command.common();
    let (output, x0, nrhs) = match command {
        Solving::Solve { output, x0, .. } => (output.as_deref(), x0.as_deref(), None),
        Solving::Bench { nrhs, .. } => (None, None, *nrhs),
    };

    // Whatever can be refused without the files is refused before they are read.
    let mut options = common.options();
    options.validate()?;
    command.factor_requests().check(&mut options, output)?;
    ranks.map(|_| check_for_ranks(command, &options)).transpose()?;
    output.map(io::check_output).transpose()?;
    command.plot().map(axeb_plot::check_output).transpose()?;
    let gpus = options.device.gpu_indices();
    let began = Instant::now();
    if let Some(&last) = gpus.iter().max()
        && last >= axeb::gpu_count()?
    {
        Device::gpu(last)?;
    }

    let (inputs, read) = while_starting(gpus, || {
        let began = Instant::now();
        let extras = [&common.nullspace, &common.near_nullspace, &common.pressure_weights];
        let inputs =
            Inputs::read(&common.a, common.b.as_deref(), x0, extras.map(Option::as_deref))?;
        Ok((inputs, Milliseconds::since(began)))
    })?;
    let early_start = Milliseconds::since(began).zip(read).map(|(all, read)| all - read);

    inputs.a.origin.check_whole(&options)?;
    let rows = inputs.a.matrix.shape().0;
    options.permutation =
        common.permutation.as_deref().map(|path| read_permutation(path, rows)).transpose()?;
    options.parts = common.partition.read()?;
    let (requests, is_plain) = (
        command.factor_requests(),
        common.block_size.is_none() && inputs.extras.iter().all(Option::is_none),
    );
    let form = Form {
        may_be_dense: options.suits_dense()
            && ranks.is_none()
            && is_plain
            && !requests.needs_sparse(),
        must_be_dense: requests.needs_dense(),
        block_size: common.block_size,
        // The problem takes the whole matrix, from which `b` may be made.
        triangle: options.triangle.take(),
        shift: std::mem::take(&mut options.shift),
        is_transposed: common.transpose,
    };
    require!(
        is_plain || !form.must_be_dense,
        "a dense factorisation takes no block size, null space or pressure weights"
    );
    let (job, is_b_stored) = (Job { command, options, ranks }, inputs.is_b_stored);
    let mut summary = if inputs.are_complex() {
        job.run(Problem::<C64>::new(inputs, form, nrhs)?)?
    } else {
        job.run(Problem::<f64>::new(inputs, form, nrhs)?)?
    };
    summary.is_b_stored = is_b_stored;
    let ms = &mut summary.report.ms;
    ms.read = read;
    ms.start = ms.start.zip(early_start).map(|(late, early)| late + early);
    Ok(summary)
}

fn check_for_ranks(command: &Solving, options: &Options) -> Result<()> {
    let common = command.common();
    require!(
        matches!(command, Solving::Solve { .. }),
        "bench runs in one process: on several ranks, solve gives the times of each"
    );
    require!(
        common.nullspace.is_none()
            && common.near_nullspace.is_none()
            && common.pressure_weights.is_none(),
        "a null space, a near-null space and pressure weights are for one process, not for several ranks"
    );
    Ok(options.validate_for_ranks()?)
}

/// Starts GPUs during `work`. They stay started, so the solver does not pay again; and if one
/// fails, the solver meets that failure too.
pub fn while_starting<R>(gpus: &[usize], work: impl FnOnce() -> Result<R>) -> Result<R> {
    std::thread::scope(|scope| {
        if !gpus.is_empty() {
            let _ = std::thread::Builder::new().spawn_scoped(scope, || drop(Device::gpus(gpus)));
        }
        work()
    })
}

struct Job<'a> {
    command: &'a Solving,
    options: Options,
    ranks: Option<&'a Communicator>,
}

impl Job<'_> {
    /// Blocks that are only detected are given up if they cannot be factored, since single
    /// entries can be replaced.
    fn run<D: Double>(&self, mut problem: Problem<D>) -> Result<Summary> {
        if let Matrix::Sparse(a) = &problem.a
            && self.command.common().block_size.is_none()
            && a.block_size() == 1
            && !self.options.method.is_direct()
            && let size @ 2.. = a.detect_block_size()?
        {
            let blocks = Matrix::Sparse(a.with_block_size(size)?);
            let scalars = std::mem::replace(&mut problem.a, blocks);
            match self.run_in_precision(&problem) {
                Err(Failure { status: Status::NotSolved, .. }) => problem.a = scalars,
                outcome => return outcome.map(Summary::with_detected_blocks),
            }
        }
        self.run_in_precision(&problem)
    }

    /// Where the choice was left open and the ranks fail, the leader has the methods of one process.
    fn run_in_precision<D: Double>(&self, problem: &Problem<D>) -> Result<Summary> {
        let Options { method, precond, .. } = self.options;
        let is_open =
            (method, precond) == (Method::Auto, Precond::Auto) && !self.options.implies_schwarz();
        match self.run_once(problem) {
            Ok(Summary { shortfall: Some(Failure { message, .. }), .. })
            | Err(Failure { status: Status::NotSolved, message })
                if is_open && self.ranks.is_some() =>
            {
                let mut summary = Job { ranks: None, options: self.options.clone(), ..*self }
                    .run_once(problem)?;
                summary.report.why +=
                    &format!("; on rank 0 alone, as Schwarz on all ranks failed ({message})");
                Ok(summary)
            }
            outcome => outcome,
        }
    }

    fn run_once<D: Double>(&self, problem: &Problem<D>) -> Result<Summary> {
        match self.command.common().precision {
            Precision::F64 => self.run_on(problem, problem),
            Precision::F32 => self.run_on(problem, &problem.rounded()?),
        }
    }

    /// A benchmark begins as a solve does, so that its answer is checked in the same way.
    fn run_on<D: Scalar, T: Scalar>(
        &self,
        original: &Problem<D>,
        working: &Problem<T>,
    ) -> Result<Summary> {
        let expected_solves = working.b.matrix.columns().try_into().unwrap_or(u32::MAX);
        let options = Options { expected_solves, ..self.options.clone() };
        let plot = self.command.plot();
        let Solution { x, mut report, shortfall, histories, figures } =
            solution::solve(original, working, (&options, self.ranks), self.command)?;
        let solution_error = original.solution_error(&x)?;
        let mut written = None;
        match self.command {
            Solving::Solve { output: Some(path), .. } if shortfall.is_none() => {
                let _spinner = Spinner::start(&format!("writing {}", path.display()));
                io::write_dense(path, &x)?;
                written = Some(path.clone());
            }
            Solving::Solve { .. } => {}
            Solving::Bench { .. } => {
                let first_start = report.ms.start;
                // The device that is timed is the one that the report names.
                let device = report.device.parse()?;
                report.ms = time_phases(working, &Options { device, ..options })?;
                report.ms.start = first_start;
            }
        }
        let summary = Summary {
            report,
            nrhs: x.columns(),
            is_b_stored: false,
            solution_error,
            figures,
            written,
            shortfall,
        };
        if let Some(path) = plot {
            let (title, rtol) = (working.a_origin.to_string(), self.options.tolerance::<T>()?.rtol);
            axeb_plot::convergence(path, &title, &summary.caption(), &histories, Some(rtol))?;
        }
        Ok(summary)
    }
}

fn time_phases<T: Scalar>(problem: &Problem<T>, options: &Options) -> Result<Milliseconds> {
    let _spinner = Spinner::start("timing each phase");
    let timed = match &problem.a {
        Matrix::Sparse(a) => {
            axeb::bench::run_with_extras(a, &problem.b.matrix, options, &problem.extras())
        }
        Matrix::Dense(a) => axeb::bench::run_dense(a, &problem.b.matrix, options),
    };
    match timed {
        Ok(report) => Ok(report.ms),
        Err(Error::NotSolved(unsolved)) => Ok(unsolved.report.ms),
        Err(error) => Err(problem.blame(error)),
    }
}
