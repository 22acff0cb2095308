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

fn main() -> ExitCode {
    let command = Arguments::parse().command;
    let outcome = commands::run(&command);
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
