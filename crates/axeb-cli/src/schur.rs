//! The command `schur`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use axeb::{
    Budget, C64, DeviceChoice, Method, Milliseconds, Options, Ordering, Report, Scalar,
    SparseMatrix, io,
};
use axeb_core::require;
use clap::Args;
use serde_json::json;

use crate::arguments::{Precision, Side, count_from};
use crate::commands::while_starting;
use crate::factor::{Figures, distinct_rows, real_numbers};
use crate::failure::Result;
use crate::input::{Double, Input, Inputs, MATRIX_HELP, Origin};
use crate::print;
use crate::progress::Spinner;
use crate::summary::Summary;

#[derive(Args)]
pub struct Arguments {
    #[arg(help = MATRIX_HELP)]
    a: PathBuf,
    /// A column of the unknowns to keep, in the order of S: counted from 1 in text, and from 0 in .npy
    unknowns: PathBuf,
    /// Write S to this .mtx, .npy, .csv or .npz file, on success only
    #[arg(short, long, value_name = "S")]
    output: PathBuf,
    /// Print one JSON object in place of the summary
    #[arg(long)]
    json: bool,

    /// auto, cholesky, ldlt, lu or direct (the same as auto)
    #[arg(long, default_value = "auto")]
    method: Method,
    /// auto, cpu, gpu or gpu:NUMBER
    #[arg(long, default_value = "auto")]
    device: DeviceChoice,
    /// Complex input stays complex
    #[arg(long, value_enum, default_value = "f64", ignore_case = true)]
    precision: Precision,
    /// The order of the other unknowns: auto, natural, amd or nd
    #[arg(long, default_value = "auto")]
    ordering: Ordering,
    /// A holds only this side of a symmetric or Hermitian matrix
    #[arg(long, value_enum, ignore_case = true)]
    triangle: Option<Side>,
    /// Take the complement of A + SHIFT I
    #[arg(long, default_value_t = 0.0, allow_hyphen_values = true)]
    shift: f64,
    /// Threads on the CPU [default: one for each core]
    #[arg(long, value_name = "N", value_parser = count_from::<1>, allow_hyphen_values = true)]
    threads: Option<u32>,
    /// The most GPU memory to take, as for solve [default: what the job needs]
    #[arg(long, value_name = "LIMIT", allow_hyphen_values = true)]
    gpu_memory: Option<Budget>,
}

/// Runs the command, and prints the summary or the JSON object.
pub fn print(arguments: &Arguments) -> Result<()> {
    let outcome = run(arguments);
    let text = match (&outcome, arguments.json) {
        (Ok((report, size)), false) => describe(report, *size, &arguments.output),
        (Ok((report, size)), true) => {
            let mut object = json!(report);
            (object["unknowns"], object["error"]) = (json!(size), json!(null));
            format!("{object}\n")
        }
        (Err(_), false) => String::new(),
        (Err(failure), true) => print::failure_as_json(failure),
    };
    outcome.and(print::to_stdout(&text))
}

/// Returns the report, and the rows of `S`.
fn run(arguments: &Arguments) -> Result<(Report, usize)> {
    let options = arguments.options().for_schur_complement()?;
    io::check_output(&arguments.output)?;
    let (inputs, unknowns, read) = while_starting(options.device.gpu_indices(), || {
        let began = Instant::now();
        let list = Input::read_vectors(&arguments.unknowns)?;
        let inputs = Inputs::read(&arguments.a, None, None, [None; 3])?;
        let unknowns = unknowns_in(list, inputs.a.matrix.shape().0)?;
        Ok((inputs, unknowns, Milliseconds::since(began)))
    })?;
    inputs.a.origin.check_whole(&options)?;
    let is_complex = inputs.are_complex();
    let Input { matrix, origin } = inputs.a;
    let job = Job { arguments, options, unknowns, origin };
    let mut report = if is_complex { job.run::<C64>(matrix)? } else { job.run::<f64>(matrix)? };
    report.ms.read = read;
    Ok((report, job.unknowns.len()))
}

impl Arguments {
    fn options(&self) -> Options {
        Options {
            method: self.method,
            device: self.device.clone(),
            ordering: self.ordering,
            triangle: self.triangle.map(Side::triangle),
            shift: self.shift,
            threads: self.threads.map(|threads| threads as usize),
            gpu_memory: self.gpu_memory.unwrap_or_default(),
            ..Options::default()
        }
    }
}

/// They count as their file's format does: a list need not hold its first row, which would tell.
fn unknowns_in(Input { matrix, origin }: Input, rows: usize) -> Result<Vec<u32>> {
    let (first, (height, width)) = (origin.first_index, matrix.shape());
    require!(
        height.min(width) <= 1 && height * width <= rows,
        "the list of unknowns ({origin}) is {height} x {width}, but must be one column of at most {rows}"
    );
    let name = format!("the list of unknowns ({origin}, whose format counts from {first})");
    distinct_rows(real_numbers(matrix, &name)?.values(), first..first + rows, &name)
}

struct Job<'a> {
    arguments: &'a Arguments,
    options: Options,
    unknowns: Vec<u32>,
    origin: Origin,
}

impl Job<'_> {
    fn run<D: Double>(&self, matrix: io::AnyMatrix) -> Result<Report> {
        let blame = |cause| self.origin.blame(cause);
        let a = D::matrix_from(matrix).and_then(io::Matrix::into_sparse).map_err(blame)?;
        match self.arguments.precision {
            Precision::F64 => self.write_complement(&a),
            Precision::F32 => self.write_complement(&a.cast::<D::Narrow>().map_err(blame)?),
        }
    }

    fn write_complement<T: Scalar>(&self, a: &SparseMatrix<T>) -> Result<Report> {
        let spinner = Spinner::start("eliminating the other unknowns");
        let schur = axeb::schur_complement(a, &self.unknowns, &self.options)
            .map_err(|error| self.origin.blame(error))?;
        drop(spinner);
        let _spinner = Spinner::start(&format!("writing {}", self.arguments.output.display()));
        io::write_dense(&self.arguments.output, &schur.matrix)?;
        Ok(schur.report)
    }
}

fn describe(report: &Report, size: usize, output: &Path) -> String {
    let summary = Summary {
        is_b_stored: false,
        report: report.clone(),
        nrhs: 1,
        solution_error: None,
        figures: Figures::default(),
        written: Some(output.to_owned()),
        shortfall: None,
    };
    let result = report.relative_residual.map(|error| {
        format!("S is {size} x {size}; for a random v, no row of S v is off by more than {error:.2e} of its terms")
    });
    summary.to_string() + &print::labelled([("result", result)])
}
