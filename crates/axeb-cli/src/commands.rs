//! The steps of `solve` and `bench`.

use std::time::Instant;

use axeb::{C64, Device, DeviceChoice, Error, Milliseconds, Options, Scalar, io};

use crate::arguments::{Command, Precision};
use crate::failure::Result;
use crate::input::{Double, Inputs};
use crate::problem::Problem;
use crate::progress::Spinner;
use crate::solution::{self, Solution};
use crate::summary::Summary;

/// Runs a command. A solve that falls short still has a summary.
pub fn run(command: &Command) -> Result<Summary> {
    let common = command.common();
    let (output, x0, nrhs) = match command {
        Command::Solve { output, x0, .. } => (output.as_deref(), x0.as_deref(), None),
        Command::Bench { nrhs, .. } => (None, None, *nrhs),
    };

    // Whatever can be refused without the files is refused before they are read.
    let options = common.options();
    options.validate()?;
    output.map(io::check_output).transpose()?;
    let early_start = start_requested_gpu(&options)?;

    let began = Instant::now();
    let inputs = Inputs::read(&common.a, common.b.as_deref(), x0)?;
    let read = Milliseconds::since(began);

    let job = Job { command, options };
    let mut summary = if inputs.are_complex() {
        job.run(&Problem::<C64>::new(inputs, common.block_size, nrhs)?)?
    } else {
        job.run(&Problem::<f64>::new(inputs, common.block_size, nrhs)?)?
    };
    let ms = &mut summary.report.ms;
    ms.read = read;
    ms.start = early_start.or(ms.start);
    Ok(summary)
}

/// The time that it took. The GPU stays started, so the solver does not pay again.
fn start_requested_gpu(options: &Options) -> Result<Option<f64>> {
    let DeviceChoice::Gpu(index) = options.device else { return Ok(None) };
    let began = Instant::now();
    Device::gpu(index)?;
    Ok(Milliseconds::since(began))
}

struct Job<'a> {
    command: &'a Command,
    options: Options,
}

impl Job<'_> {
    fn run<D: Double>(&self, problem: &Problem<D>) -> Result<Summary> {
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
        let Solution { x, mut report, shortfall } =
            solution::solve(original, working, &self.options)?;
        let solution_error = original.solution_error(&x)?;
        let mut written = None;
        match self.command {
            Command::Solve { output: Some(path), .. } if shortfall.is_none() => {
                let _spinner = Spinner::start(&format!("writing {}", path.display()));
                io::write_dense(path, &x)?;
                written = Some(path.clone());
            }
            Command::Solve { .. } => {}
            Command::Bench { .. } => {
                let first_start = report.ms.start;
                report.ms = self.time_phases(working)?;
                report.ms.start = first_start;
            }
        }
        Ok(Summary { report, nrhs: x.columns(), solution_error, written, shortfall })
    }

    fn time_phases<T: Scalar>(&self, problem: &Problem<T>) -> Result<Milliseconds> {
        let _spinner = Spinner::start("timing each phase");
        match axeb::bench::run(&problem.a, &problem.b.matrix, &self.options) {
            Ok(report) => Ok(report.ms),
            Err(Error::NotSolved(unsolved)) => Ok(unsolved.report.ms),
            Err(error) => Err(problem.a_origin.blame(error)),
        }
    }
}
