//! What a command did, and how that reads as text.

use std::fmt;
use std::path::PathBuf;

use axeb::{Determinant, Inertia, Method, Milliseconds, RankReport, Report};
use bytesize::ByteSize;

use crate::factor::{Figures, describe_size};
use crate::failure::Failure;
use crate::print::{labelled, printable};

/// The result of a command that got as far as iterating.
pub struct Summary {
    pub report: Report,
    /// The number of right-hand sides.
    pub nrhs: usize,
    /// Whether they came from the matrix's file.
    pub is_b_stored: bool,
    /// `|x - x*| / |x*|`, where `b` was made from `x*`.
    pub solution_error: Option<f64>,
    pub figures: Figures,
    /// The file that holds the solution.
    pub written: Option<PathBuf>,
    pub shortfall: Option<Failure>,
}

impl Summary {
    pub fn with_detected_blocks(mut self) -> Self {
        self.report.why += "; the block size was detected";
        self
    }

    /// One line for a plot.
    pub fn caption(&self) -> String {
        [self.method()].into_iter().chain(self.result()).collect::<Vec<_>>().join(": ")
    }

    fn system(&self) -> String {
        let Report { n, nnz, block_size, scalar, .. } = self.report;
        let mut text = format!("{n} x {n}, {scalar}, {}", counted(nnz as f64, "stored value"));
        if block_size > 1 {
            text += &format!(" in {block_size} x {block_size} blocks");
        }
        if self.nrhs > 1 {
            text += &format!(", {} right-hand sides", self.nrhs);
        }
        if self.is_b_stored {
            text += ", with b from the same file";
        }
        text
    }

    fn method(&self) -> String {
        let Report { method, precond, device, device_name, .. } = &self.report;
        let name = device_name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
        match self.report.ordering {
            Some(ordering) => format!("{method}, ordering {ordering}, on {device}{name}"),
            None if method.is_factorization() => format!("dense {method}, on {device}{name}"),
            None if *method == Method::Schwarz => format!("{method}, on {device}{name}"),
            None => format!("{method}, preconditioner {precond}, on {device}{name}"),
        }
    }

    fn factor(&self) -> Option<String> {
        let Report { factor_nnz, factor_flops, factor_bytes, .. } = self.report;
        Some(describe_size(factor_nnz?, factor_flops?, factor_bytes?))
    }

    fn levels(&self) -> Option<String> {
        let rows: Vec<String> = self.report.levels.as_ref()?.iter().map(usize::to_string).collect();
        let pressure = self.report.pressure_index.map(|index| format!("; pressure index {index}"));
        Some(format!(
            "{} rows; operator complexity {:.2}{}",
            rows.join(", "),
            self.report.operator_complexity?,
            pressure.unwrap_or_default()
        ))
    }

    fn subdomains(&self) -> Option<String> {
        let Report { subdomains, overlap, coarse_rows, .. } = self.report;
        let coarse = coarse_rows
            .map_or("no coarse space".to_owned(), |rows| counted(rows as f64, "coarse row"));
        let local = self.report.local_solver.as_ref()?;
        Some(format!("{}, overlap {}, solved by {local}; {coarse}", subdomains?, overlap?))
    }

    fn ill_conditioned(&self) -> Option<String> {
        let condition = self.report.equilibrated_condition?;
        Some(format!(
            "the tolerance is out of reach at a condition of {condition:.1e}, but x is as good as rounding allows"
        ))
    }

    fn singular(&self) -> Option<String> {
        let is_noted = self.report.singular? && self.shortfall.is_none();
        is_noted.then(|| {
            "the matrix is singular, but b is in its range: x is one of many solutions".to_owned()
        })
    }

    fn perturbed_pivots(&self) -> Option<String> {
        let count = self.report.perturbed_pivots.filter(|&count| count > 0)?;
        Some(format!(
            "pivots that were rounding noise, and were replaced in the factor only: {count}"
        ))
    }

    fn determinant(&self) -> Option<String> {
        let Determinant { sign, logarithm } = self.figures.determinant?;
        let sign =
            if sign.im == 0.0 { sign.re.to_string() } else { format!("{}{:+}i", sign.re, sign.im) };
        Some(format!("{logarithm}, and the sign is {sign}"))
    }

    fn inertia(&self) -> Option<String> {
        let Inertia { positive, negative, zero } = self.figures.inertia?;
        Some(format!("{positive} positive, {negative} negative, {zero} zero"))
    }

    fn replaced_pivots(&self) -> Option<String> {
        let count = self.report.replaced_pivots.filter(|&count| count > 0)?;
        Some(format!(
            "zero or missing diagonal entries replaced, in the preconditioner only: {count}"
        ))
    }

    fn shift(&self) -> Option<String> {
        let shift = self.report.shift.filter(|&shift| shift > 0.0)?;
        Some(format!("IC(0) broke down, so it factors A + {shift} diag(A) instead"))
    }

    fn result(&self) -> Option<String> {
        let (is_solved, is_factored) =
            (self.shortfall.is_none(), self.report.method.is_factorization());
        if is_solved && is_factored && self.report.iterations? == 0.0 {
            return Some("solved, with no need of refinement".to_owned());
        }
        let verdict = if is_solved { "solved in" } else { "NOT solved after" };
        let at_most = if self.nrhs > 1 { "at most " } else { "" };
        let iterations =
            counted(self.report.iterations?, if is_factored { "refinement" } else { "iteration" });
        Some(format!("{verdict} {at_most}{iterations}"))
    }

    fn residual(&self) -> Option<String> {
        let (relative, backward) = (self.report.relative_residual?, self.report.backward_error?);
        Some(format!("|b - A x| / |b| = {relative:.2e}, backward error {backward:.2e}"))
    }

    fn solution_error(&self) -> Option<String> {
        let error = self.solution_error.filter(|_| self.report.singular != Some(true))?;
        Some(format!("|x - x*| / |x*| = {error:.2e}, with b = A x* for a seeded random x*"))
    }

    fn times(&self) -> String {
        let Milliseconds { read, start, analyze, factor, refactor, apply, spmv, solve, .. } =
            self.report.ms;
        let phases = [
            ("read", read),
            ("start", start.filter(|_| self.report.device_name.is_some())),
            ("analyze", analyze),
            ("factor", factor),
            ("refactor", refactor),
            ("apply", apply),
            ("spmv", spmv),
            ("solve", solve),
        ];
        let timed = phases.iter().filter_map(|&(name, ms)| Some(format!("{name} {}", short(ms?))));
        timed.collect::<Vec<_>>().join(", ")
    }

    fn memory(&self) -> Option<String> {
        let megabytes = |&bytes: &usize| short(bytes as f64 / 1e6);
        Some(match self.report.device_bytes.as_deref() {
            Some(each @ [_, _, ..]) => {
                format!(
                    "{} MB on the GPUs",
                    each.iter().map(megabytes).collect::<Vec<_>>().join(", ")
                )
            }
            _ => {
                format!("{} MB on the GPU at the peak", megabytes(&self.report.peak_device_bytes?))
            }
        })
    }

    /// The rate of a benchmark's complete factorisation.
    pub fn teraflops(&self) -> Option<f64> {
        Some(self.report.factor_flops? / self.report.ms.refactor? / 1e9)
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let lines = [
            ("system", Some(self.system())),
            ("method", Some(self.method())),
            ("why", Some(self.report.why.clone())),
            ("note", self.replaced_pivots()),
            ("note", self.shift()),
            ("levels", self.levels()),
            ("subdomains", self.subdomains()),
            ("factor", self.factor()),
            (
                "condition",
                self.figures
                    .condition
                    .map(|condition| format!("{condition:.3e}, estimated in the 1-norm")),
            ),
            ("log |det|", self.determinant()),
            ("inertia", self.inertia()),
            ("note", self.perturbed_pivots()),
            ("note", self.singular()),
            ("note", self.ill_conditioned()),
            ("result", self.result()),
            ("residual", self.residual()),
            ("error in x", self.solution_error()),
            ("time, ms", Some(self.times())),
            ("TFLOP/s", self.teraflops().map(short)),
            ("memory", self.memory()),
            ("written", self.written.as_ref().map(|path| printable(&path.to_string_lossy()))),
        ];
        formatter.write_str(&labelled(lines))?;
        self.report.ranks.iter().flatten().enumerate().try_for_each(|(rank, own)| {
            formatter.write_str(&labelled([(&format!("rank {rank}"), Some(describe_rank(own)))]))
        })
    }
}

fn describe_rank(rank: &RankReport) -> String {
    let RankReport { node, device, rows, messages_sent, bytes_sent, waiting_ms, ms, .. } = rank;
    let shared = match rank.gpu_uuid.as_ref().filter(|_| rank.sharers > 1) {
        Some(uuid) => format!(" ({uuid}, which {} ranks share)", rank.sharers),
        None => String::new(),
    };
    let [set_up, solve] = [ms.analyze.zip(ms.factor).map(|(a, b)| a + b), ms.solve]
        .map(|ms| short(ms.unwrap_or(0.0)));
    let sweeps = rank
        .sweeps
        .map(|count| format!("; {}", counted(count.into(), "sweep")))
        .unwrap_or_default();
    format!(
        "{}, {device}{shared} of {}; set-up {set_up}, solve {solve}, waiting {} ms; sent {} in {}{sweeps}",
        counted(*rows as f64, "row"),
        printable(node),
        short(*waiting_ms),
        ByteSize(*bytes_sent).display().si(),
        counted(*messages_sent as f64, "message"),
    )
}

pub fn counted(count: f64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1.0 { "" } else { "s" })
}

/// About three significant digits.
pub fn short(value: f64) -> String {
    let decimals = [100.0, 10.0, 1.0, 0.1].iter().filter(|&&bound| value < bound).count();
    format!("{value:.decimals$}")
}
