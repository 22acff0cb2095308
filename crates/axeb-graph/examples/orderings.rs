//! Prints the time and the quality of each ordering, for gallery names or matrix files.
//!
//! `orderings [--cpu] [--scalar] [--only auto|degree|dissection] [--repeats N] PROBLEM...`

use std::error::Error;
use std::path::Path;
use std::time::Instant;

use axeb_core::{Cancel, Pattern, Scalar};
use axeb_graph::elimination::{Costs, Elimination, Graph, OrderChoice};
use axeb_io::{AnyMatrix, Matrix};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const CHOICES: [(&str, OrderChoice); 3] = [
    ("auto", OrderChoice::Auto),
    ("degree", OrderChoice::MinimumDegree),
    ("dissection", OrderChoice::NestedDissection),
];

struct Options {
    is_for_gpu: bool,
    /// Whether blocks are taken apart.
    is_scalar: bool,
    only: Option<String>,
    repeats: usize,
}

fn main() -> Result<()> {
    let mut options = Options { is_for_gpu: true, is_scalar: false, only: None, repeats: 3 };
    println!(
        "{:24} {:10} {:16} {:>9} {:>9} {:>10} {:>10} {:>8}",
        "problem", "choice", "used", "graph ms", "all ms", "nnz(L) M", "Gflop", "depth"
    );
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--cpu" => options.is_for_gpu = false,
            "--scalar" => options.is_scalar = true,
            "--only" => options.only = arguments.next(),
            "--repeats" => options.repeats = arguments.next().unwrap_or_default().parse()?,
            problem => report(problem, &options)?,
        }
    }
    Ok(())
}

fn report(problem: &str, options: &Options) -> Result<()> {
    let path = Path::new(problem);
    let matrix =
        if path.exists() { axeb_io::read(path)?.matrix } else { axeb_io::gallery::make(problem)? };
    let (pattern, block_size) = match matrix {
        AnyMatrix::Real(a) => pattern_of(a, options)?,
        AnyMatrix::Complex(a) => pattern_of(a, options)?,
    };
    let costs = Costs { block_size, is_for_gpu: options.is_for_gpu };
    for (name, choice) in CHOICES {
        if options.only.as_ref().is_some_and(|only| only != name) {
            continue;
        }
        let mut best = run(&pattern, choice, costs)?;
        for _ in 1..options.repeats {
            let next = run(&pattern, choice, costs)?;
            best = if next.all_ms < best.all_ms { next } else { best };
        }
        println!(
            "{:24} {name:10} {:16} {:9.2} {:9.2} {:10.3} {:10.4} {:8}",
            path.file_name().unwrap_or_default().to_string_lossy(),
            format!("{:?}", best.found.kind),
            best.graph_ms,
            best.all_ms,
            best.found.entries(block_size) as f64 / 1e6,
            best.found.flops(block_size) / 1e9,
            best.found.depth(),
        );
    }
    Ok(())
}

fn pattern_of<T: Scalar>(a: Matrix<T>, options: &Options) -> Result<(Pattern, usize)> {
    let a = a.into_sparse()?;
    let a = if options.is_scalar { a.with_block_size(1)? } else { a };
    Ok((Pattern::clone(a.square_pattern()?), a.block_size()))
}

struct Run {
    found: Elimination,
    graph_ms: f64,
    all_ms: f64,
}

fn run(pattern: &Pattern, choice: OrderChoice, costs: Costs) -> Result<Run> {
    let start = Instant::now();
    let graph = Graph::of(pattern)?;
    let graph_ms = 1e3 * start.elapsed().as_secs_f64();
    let found = Elimination::new(&graph, choice, costs, &Cancel::default())?;
    Ok(Run { found, graph_ms, all_ms: 1e3 * start.elapsed().as_secs_f64() })
}
