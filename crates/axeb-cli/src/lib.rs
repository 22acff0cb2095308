//! The `axeb` command: a front end over [`axeb::Options`] and [`axeb::Report`].

mod arguments;
mod commands;
mod convert;
mod devices;
mod engine;
mod factor;
mod failure;
mod info;
mod input;
mod partition;
mod paths;
mod print;
mod problem;
mod progress;
mod ranks;
mod schur;
mod solution;
mod summary;

use std::ffi::OsString;

use axeb::Communicator;
use clap::{Parser, Subcommand};

use crate::arguments::{EXIT_STATUS, Solving};
use crate::failure::{Failure, Status};
use crate::summary::Summary;

/// Solves A x = b on NVIDIA GPUs, and on the CPU without one
#[derive(Parser)]
#[command(name = "axeb", bin_name = "axeb", version, after_help = EXIT_STATUS)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Solving(Box<Solving>),
    /// Eliminate all but the chosen unknowns: S = A22 - A21 inv(A11) A12, checked
    #[command(after_help = EXIT_STATUS)]
    Schur(schur::Arguments),
    /// Describe a matrix: size, symmetry, blocks, scaling, diagonal and levels
    Info(info::Arguments),
    /// Write a matrix or a vector in another format, bit for bit
    Convert(convert::Arguments),
    /// Describe the GPUs, or say why none can be used
    Devices {
        /// Print one JSON object in place of the text
        #[arg(long)]
        json: bool,
    },
}

/// Left to start on first use, the pool would panic where threads cannot be had.
fn start_threads() -> failure::Result<()> {
    rayon::ThreadPoolBuilder::new().build_global().map_err(|error| Failure {
        status: Status::DeviceOrMemory,
        message: format!("starting threads failed: {error}"),
    })
}

fn conclude(command: &Solving, outcome: failure::Result<Summary>) -> u8 {
    let printed = print::outcome(command, &outcome);
    exit_status(outcome.and_then(|summary| summary.shortfall.map_or(printed, Err)))
}

fn solve(command: &Solving) -> u8 {
    let lead = |ranks: Option<&Communicator>| conclude(command, commands::run(command, ranks));
    let take_part = |ranks: Option<&Communicator>| match ranks {
        Some(own) => ranks::take_part(own, command, || lead(ranks)),
        None => lead(None),
    };
    let status = start_threads().and_then(|()| ranks::with_ranks(take_part));
    status.unwrap_or_else(|failure| conclude(command, Err(failure)))
}

/// Prints a failure.
fn exit_status(outcome: failure::Result<()>) -> u8 {
    outcome.inspect_err(print::failure).map_or_else(|failure| failure.status as u8, |()| 0)
}

/// Runs a command line, which begins with the name of the program, and returns the exit status. It
/// must be the first thing in its process to use threads, and ends the process on bad usage.
pub fn run(line: impl IntoIterator<Item = OsString>) -> u8 {
    let outcome = match Arguments::parse_from(line).command {
        Command::Solving(command) => return solve(&command),
        Command::Schur(arguments) => start_threads().and_then(|()| schur::print(&arguments)),
        Command::Info(arguments) => start_threads().and_then(|()| info::print(&arguments)),
        Command::Convert(arguments) => start_threads().and_then(|()| convert::run(&arguments)),
        Command::Devices { json } => start_threads().and_then(|()| devices::print(json)),
    };
    exit_status(outcome)
}
