//! Prints the results: a line for each problem, and a Markdown table of all.

use std::fmt;

use axeb::Device;

use crate::Result;
use crate::measurement::{Measurement, PHASES, side_by_side, three_digits};
use crate::peer::Checked;

/// The results for one problem.
pub struct Row {
    pub problem: String,
    pub ours: Measurement,
    /// Our peak of device memory over the bytes of the matrix.
    pub memory_ratio: f64,
    /// `None` if the peer was not asked for.
    pub peer: Option<Result<Checked>>,
}

impl Row {
    /// False if the peer failed, or computed another preconditioner than ours.
    pub fn is_sound(&self) -> bool {
        self.peer.is_none() || self.comparable_peer().is_some()
    }

    fn comparable_peer(&self) -> Option<&Measurement> {
        let peer = self.peer.as_ref()?.as_ref().ok()?;
        peer.apply_agrees.then_some(&peer.measurement)
    }

    fn cells(&self) -> Vec<String> {
        let peer = self.comparable_peer().map(Measurement::phases);
        let mut cells = vec![self.problem.clone()];
        for (phase, ours) in self.ours.phases().into_iter().enumerate() {
            cells.push(match peer {
                Some(peer) => side_by_side((ours, peer[phase])),
                None => three_digits(ours),
            });
        }
        let shortfall = if self.ours.converged { "" } else { ", not converged" };
        cells.push(format!("{}{shortfall}", self.ours.iterations));
        cells.push(format!("{:.2}", self.memory_ratio));
        cells
    }
}

impl fmt::Display for Row {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { problem, ours, memory_ratio, .. } = self;
        write!(formatter, "{problem}: axeb: {ours}, memory {memory_ratio:.2}x")?;
        match &self.peer {
            None => Ok(()),
            Some(Err(error)) => write!(formatter, "; cuSPARSE FAILED: {error}"),
            Some(Ok(Checked { measurement, apply_difference, apply_agrees })) => write!(
                formatter,
                "; cuSPARSE: {measurement}; the applies differ by {apply_difference:.1e}{}",
                if *apply_agrees { "" } else { ", which is TOO MUCH" }
            ),
        }
    }
}

/// The first two lines of a Markdown table.
pub fn header(columns: &[&str]) -> String {
    format!("| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()))
}

pub fn markdown(device: &Device, rows: &[Row]) -> String {
    let headings = [&["problem"][..], &PHASES, &["iterations", "memory"]].concat();
    let mut lines = vec![
        format!("Milliseconds on {device}: axeb / cuSPARSE, and how many times faster axeb is."),
        "Iterations are axeb's, and memory is its peak over the bytes of the matrix.\n".to_owned(),
        header(&headings),
    ];
    lines.extend(rows.iter().map(|row| format!("| {} |", row.cells().join(" | "))));
    lines.join("\n")
}
