//! Shows on a terminal that work goes on. Elsewhere it shows nothing.

use std::ops::ControlFlow;
use std::time::Duration;

use axeb::Progress;
use indicatif::{ProgressBar, ProgressStyle};

use crate::print::printable;

const TICK: Duration = Duration::from_millis(100);
const BAR_STEPS: u64 = 1000;

/// A line on stderr that is cleared when this is dropped.
struct Line(ProgressBar);

impl Line {
    fn start(template: &str, prefix: String, message: String) -> Self {
        let style = ProgressStyle::with_template(template).expect("the template is a constant");
        let line = ProgressBar::new(BAR_STEPS).with_style(style.progress_chars("=> "));
        let line = line.with_prefix(prefix).with_message(message);
        if !line.is_hidden() {
            line.enable_steady_tick(TICK);
        }
        Self(line)
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

/// For work of unknown length.
pub struct Spinner {
    _line: Line,
}

impl Spinner {
    pub fn start(work: &str) -> Self {
        let template = "{spinner} {elapsed:>3} {wide_msg}";
        Self { _line: Line::start(template, String::new(), printable(work)) }
    }
}

/// For the iterations on one right-hand side.
pub struct Bar(Line);

impl Bar {
    pub fn start(column: usize, columns: usize) -> Self {
        let prefix = if columns > 1 { format!("{}/{columns} ", column + 1) } else { String::new() };
        let template = "{spinner} {elapsed:>3} {prefix}[{bar:24}] {wide_msg}";
        Self(Line::start(template, prefix, "solving".to_owned()))
    }

    /// Fills the bar with the orders of magnitude that the residual has fallen, of those it must.
    pub fn observer(&self) -> impl FnMut(Progress) -> ControlFlow<()> + Send + 'static {
        let Self(Line(bar)) = self;
        let bar = bar.clone();
        let mut first_distance = None;
        move |Progress { iterations, relative_residual, excess, .. }| {
            if bar.is_hidden() || !excess.is_finite() {
                return ControlFlow::Continue(());
            }
            let distance = excess.max(1.0).ln();
            let done = 1.0 - distance / *first_distance.get_or_insert(distance);
            // The residual rises and falls, but the solver keeps its best x.
            bar.set_position(bar.position().max((done * BAR_STEPS as f64) as u64));
            bar.set_message(format!("iteration {iterations:.0}, residual {relative_residual:.1e}"));
            ControlFlow::Continue(())
        }
    }
}
