//! The `axeb` command: a front end over [`axeb::Options`] and [`axeb::Report`].

mod arguments;
mod commands;
mod failure;
mod input;
mod print;
mod problem;
mod progress;
mod solution;
mod summary;

use std::process::ExitCode;

use clap::Parser;

use crate::arguments::Arguments;
use crate::failure::{Failure, Status};

/// Left to start on first use, the pool would panic where threads cannot be had.
fn start_threads() -> failure::Result<()> {
    rayon::ThreadPoolBuilder::new().build_global().map_err(|error| Failure {
        status: Status::DeviceOrMemory,
        message: format!("starting threads failed: {error}"),
    })
}

fn main() -> ExitCode {
    let command = Arguments::parse().command;
    let outcome = start_threads().and_then(|()| commands::run(&command));
    let printed = print::outcome(&command, &outcome);
    let failure = match outcome {
        Ok(summary) => summary.shortfall.or(printed.err()),
        Err(failure) => Some(failure),
    };
    match failure {
        None => ExitCode::SUCCESS,
        Some(failure) => {
            print::failure(&failure);
            ExitCode::from(failure.status as u8)
        }
    }
}
