//! Options that are set by their names, from text.

use std::str::FromStr;

use crate::names::unknown;
use crate::{Cause, Options, Triangle};

const NAMES: &str = "method, precond, device, rtol, atol, max_iter, restart, triangle, shift, ordering, \
                     fill_level, precond_precision, factor_precision, pressure_index, relaxation, threads, gpu_memory, \
                     tile_size, expected_solves, reanalyze, subdomains, overlap, partition, local_solver, coarse_space, \
                     asynchronous";

impl Options {
    /// Sets the field of this name to a value that is spelt as on the command line. The name may have
    /// hyphens for underscores. [`Options::validate`] checks the options together.
    ///
    /// ```
    /// let mut options = axeb::Options::default();
    /// options.set("max-iter", "50")?;
    /// assert_eq!(options.max_iter, 50);
    /// assert!(options.set("max_iter", "-1").is_err() && options.set("maxiter", "50").is_err());
    /// # Ok::<(), axeb::Cause>(())
    /// ```
    pub fn set(&mut self, name: &str, text: &str) -> Result<(), Cause> {
        let real = || parsed::<f64>(name, text, "a number");
        let count = || parsed::<u32>(name, text, "a whole number, at least 0 and below 2^32");
        let flag = || parsed::<bool>(name, text, "true or false");
        match name.replace('-', "_").as_str() {
            "method" => self.method = text.parse()?,
            "precond" => self.precond = text.parse()?,
            "device" => self.device = text.parse()?,
            "rtol" => self.rtol = Some(real()?),
            "atol" => self.atol = real()?,
            "max_iter" => self.max_iter = count()?,
            "restart" => self.restart = Some(count()?),
            "triangle" => self.triangle = Some(triangle(text)?),
            "shift" => self.shift = real()?,
            "ordering" => self.ordering = text.parse()?,
            "fill_level" => self.fill_level = count()?,
            "precond_precision" => self.precond_precision = text.parse()?,
            "factor_precision" => self.factor_precision = text.parse()?,
            "pressure_index" => self.pressure_index = Some(count()?),
            "relaxation" => self.relaxation = real()?,
            "threads" => self.threads = Some(count()? as usize),
            "gpu_memory" => self.gpu_memory = text.parse()?,
            "tile_size" => self.tile_size = Some(count()?),
            "expected_solves" => self.expected_solves = count()?,
            "reanalyze" => self.reanalyze = flag()?,
            "subdomains" => self.subdomains = Some(count()?),
            "overlap" => self.overlap = Some(count()?),
            "partition" => self.partition = text.parse()?,
            "local_solver" => self.local_solver = text.parse()?,
            "coarse_space" => self.coarse_space = Some(flag()?),
            "asynchronous" => self.asynchronous = flag()?,
            _ => return Err(unknown("option", name, NAMES)),
        }
        Ok(())
    }
}

fn parsed<V: FromStr>(name: &str, text: &str, kind: &str) -> Result<V, Cause> {
    let refused = |_| Cause::Invalid(format!("{name} must be {kind}, not {text:?}"));
    text.trim().to_ascii_lowercase().parse().map_err(refused)
}

fn triangle(text: &str) -> Result<Triangle, Cause> {
    match text.to_ascii_lowercase().as_str() {
        "lower" => Ok(Triangle::Lower),
        "upper" => Ok(Triangle::Upper),
        _ => Err(unknown("triangle", text, "lower, upper")),
    }
}
