//! Times the device layer on the first GPU: its start and its copies.

#![allow(unsafe_code)]

mod copies;
mod start;

use std::process::ExitCode;

use clap::Parser;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Times axeb's start and its copies beside CUDA's own, on the first GPU.
#[derive(Parser)]
struct Arguments {
    /// Time only the start of this process, with this problem
    #[arg(long, hide = true)]
    start_with: Option<String>,
}

fn main() -> ExitCode {
    let outcome = match Arguments::parse().start_with {
        Some(problem) => start::print_own(&problem),
        None => start::print_table().and_then(|()| copies::print_table()),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
