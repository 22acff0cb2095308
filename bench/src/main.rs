//! Times axeb beside cuSPARSE, cuDSS and cuSOLVER, on one GPU and in one run.

mod choice;
mod dense;
mod direct;
mod kind;
mod measurement;
mod multigrid;
mod ours;
mod peer;
mod problem;
mod table;
mod triangular;

use std::path::PathBuf;
use std::process::ExitCode;

use axeb::{Device, DeviceChoice, Method, Options, Precond};
use clap::Parser;

use crate::peer::Real;
use crate::problem::{Problem, System};
use crate::table::Row;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const GPU: usize = 0;
/// Only the time of an iteration is compared, so a slow solve need not finish.
const MAX_ITERATIONS: u32 = 1000;
/// Single precision may never reach the tolerance.
const MAX_SINGLE_ITERATIONS: u32 = 300;

/// Times axeb's ILU(0) and BiCGStab beside cuSPARSE's, on the first GPU.
#[derive(Parser)]
struct Arguments {
    /// Time axeb alone
    #[arg(long)]
    no_peer: bool,
    /// Time triangular solves with the lower triangle of each PROBLEM, beside SpSV and SpSM
    #[arg(long, requires = "problems", group = "mode")]
    triangular: bool,
    /// Time sparse Cholesky, LDL' or LU, as suits each matrix, beside cuDSS 1.0
    #[arg(long, group = "mode")]
    direct: bool,
    /// Time dense LU and Cholesky beside cuSOLVER
    #[arg(long, conflicts_with = "mode")]
    dense: bool,
    /// With --dense: also time factors in single precision and in TF32
    #[arg(long, requires = "dense")]
    mixed: bool,
    /// With --dense: deal the columns out to so many devices on the one card
    #[arg(long, default_value = "1", requires = "dense")]
    devices: usize,
    /// Time the automatic choice of method for each PROBLEM, beside every explicit one
    #[arg(long, requires = "problems", group = "mode")]
    choice: bool,
    /// Time multigrid, or CPR on a block system that is not symmetric
    #[arg(long, group = "mode")]
    multigrid: bool,
    /// With --triangular, --direct, --choice or --multigrid: time axeb alone, on the CPU
    #[arg(long, requires = "mode")]
    cpu: bool,
    /// The relative residual at which both sides stop
    #[arg(long, default_value = "1e-6")]
    rtol: f64,
    /// Where the standard set looks for the Norne matrix
    #[arg(long, value_name = "FOLDER", default_value = "../shared/matrices/reservoir")]
    matrices: PathBuf,
    /// A gallery name, or a file X_matrix.* (with X_rhs.* if it exists). Append /f32 for single
    /// precision [default: the standard set]
    #[arg(value_name = "PROBLEM")]
    problems: Vec<String>,
}

fn main() -> ExitCode {
    run(&Arguments::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}

fn run(arguments: &Arguments) -> Result<ExitCode> {
    let problems = if arguments.problems.is_empty() && arguments.direct {
        direct::STANDARD_SET.map(Problem::named).into()
    } else if arguments.problems.is_empty() && arguments.dense {
        dense::STANDARD_SET.map(Problem::named).into()
    } else if arguments.problems.is_empty() && arguments.multigrid {
        multigrid::STANDARD_SET.map(Problem::named).into()
    } else if arguments.problems.is_empty() {
        Problem::standard_set(&arguments.matrices)
    } else {
        arguments.problems.iter().map(|name| Problem::named(name)).collect()
    };

    if arguments.dense {
        dense::print_table(&problems, !arguments.no_peer, (arguments.devices, arguments.mixed))?;
        return Ok(ExitCode::SUCCESS);
    }
    if arguments.choice || arguments.multigrid {
        let print_table =
            if arguments.choice { choice::print_table } else { multigrid::print_table };
        print_table(&problems, arguments.cpu)?;
        return Ok(ExitCode::SUCCESS);
    }
    if arguments.triangular || arguments.direct {
        let print_table =
            if arguments.direct { direct::print_table } else { triangular::print_table };
        print_table(&problems, !arguments.no_peer && !arguments.cpu, arguments.cpu)?;
        return Ok(ExitCode::SUCCESS);
    }

    let (device, mut rows) = (Device::gpu(GPU)?, Vec::new());
    for problem in &problems {
        match measure(problem, arguments) {
            Ok(row) => {
                println!("{row}");
                rows.push(row);
            }
            Err(error) => println!("{problem}: FAILED: {error}"),
        }
    }
    println!("\n{}", table::markdown(&device, &rows));
    let all_sound = rows.len() == problems.len() && rows.iter().all(Row::is_sound);
    Ok(if all_sound { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn measure(problem: &Problem, arguments: &Arguments) -> Result<Row> {
    let system = problem.load()?;
    let options = |max_iter| Options {
        method: Method::Bicgstab,
        precond: Precond::Ilu0,
        device: DeviceChoice::Gpu(GPU),
        rtol: Some(arguments.rtol),
        max_iter,
        ..Options::default()
    };
    let with_peer = !arguments.no_peer;
    if problem.is_single {
        compare(problem, &system.cast::<f32>()?, &options(MAX_SINGLE_ITERATIONS), with_peer)
    } else {
        compare(problem, &system, &options(MAX_ITERATIONS), with_peer)
    }
}

fn compare<T: Real>(
    problem: &Problem,
    system: &System<T>,
    options: &Options,
    with_peer: bool,
) -> Result<Row> {
    let (ours, peak_bytes) = ours::measure(system, options)?;
    Ok(Row {
        problem: problem.to_string(),
        ours,
        memory_ratio: peak_bytes as f64 / system.matrix_bytes() as f64,
        peer: with_peer.then(|| peer::measure(system, options)),
    })
}
