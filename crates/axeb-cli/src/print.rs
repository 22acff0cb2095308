//! Writes to stdout and stderr, neither of which need be open.

use std::io::{self, Write};

use serde_json::{Value, json};

use crate::arguments::Solving;
use crate::failure::{Failure, Result};
use crate::summary::Summary;

/// Prints the summary or the JSON object.
pub fn outcome(command: &Solving, outcome: &Result<Summary>) -> Result<()> {
    let text = match (outcome, command.common().json) {
        (Ok(summary), false) => summary.to_string(),
        (Ok(summary), true) => format!("{}\n", to_json(command, summary)),
        (Err(_), false) => return Ok(()),
        (Err(failure), true) => failure_as_json(failure),
    };
    to_stdout(&text)
}

/// The line that stands for a command's object when there is nothing else to report.
pub fn failure_as_json(failure: &Failure) -> String {
    format!("{}\n", json!({ "error": failure.message }))
}

pub fn to_stdout(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        // A reader that has gone, such as `head`, has all that it wanted.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::bad_input(format!("cannot write to stdout: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn failure(failure: &Failure) {
    // Without stderr, the exit status is all that can be said.
    let _ = writeln!(io::stderr(), "error: {}", printable(&failure.message));
}

/// A line for each text that is given, after its label.
pub fn labelled<const N: usize>(lines: [(&str, Option<String>); N]) -> String {
    lines.into_iter().filter_map(|(label, text)| Some(format!("{label:<12}{}\n", text?))).collect()
}

/// Escapes control characters, so that a file's name or content cannot steer the terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        if character.is_control() {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

fn to_json(command: &Solving, summary: &Summary) -> Value {
    let mut object = json!(summary.report);
    if let Solving::Bench { .. } = command {
        // The report leaves these out where they are null.
        let ms = summary.report.ms;
        for (key, time) in [("refactor", ms.refactor), ("apply", ms.apply), ("spmv", ms.spmv)] {
            object["ms"][key] = json!(time);
        }
        object["tflops"] = json!(summary.teraflops());
    }
    object["nrhs"] = json!(summary.nrhs);
    object["stored_rhs"] = json!(summary.is_b_stored);
    object["solution_error"] = json!(summary.solution_error);
    object["condition"] = json!(summary.figures.condition);
    let determinant = summary.figures.determinant;
    object["log_determinant"] = json!(determinant.map(|determinant| determinant.logarithm));
    object["determinant_sign"] =
        json!(determinant.map(|determinant| [determinant.sign.re, determinant.sign.im]));
    object["inertia"] = json!(summary.figures.inertia);
    object["error"] = json!(summary.shortfall.as_ref().map(|failure| &failure.message));
    object
}
