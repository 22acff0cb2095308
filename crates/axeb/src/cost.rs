//! Predicts the time of a method on each kind of device. Nothing here starts CUDA.
//!
//! The rates are round figures from an H100 and the 16 Xeon cores of its host.

use std::fmt;

use axeb_direct::{Form, Symbolic};
use axeb_graph::Levels;

use crate::selection::Selection;
use crate::{DeviceChoice, Method, Options, Ordering, Precond, Scalar, SparseMatrix};

/// The driver, a context, and the kernels from the driver's cache.
const GPU_START_MS: f64 = 300.0;
/// Setting a solver up on a GPU, and on it an update with a solve, beyond what depends on size.
const GPU_SET_UP_MS: f64 = 1.0;
const GPU_SOLVE_MS: f64 = 0.3;
/// The parts of an iteration on a GPU: its launches, each level of the sweeps, each megabyte.
const GPU_ITERATION_MS: f64 = 0.04;
const GPU_LEVEL_MS: f64 = 0.001;
const GPU_MEGABYTE_MS: f64 = 0.003;
/// Sending a megabyte of values.
const UPLOAD_MEGABYTE_MS: f64 = 0.04;
/// A megabyte of values in an iteration on one core. It falls as the root of the block size.
const CORE_MEGABYTE_MS: f64 = 0.6;
/// A core needs this much of the matrix, and of each level, to add to the speed.
const CORE_MEGABYTES: f64 = 2.5;
const CORE_LEVEL_MEGABYTES: f64 = 0.002;
/// Beyond this, more cores wait for memory.
const MOST_CORES: f64 = 6.0;
/// How much slower the CPU is on rows that are numbered at random.
const SCATTER_PENALTY: f64 = 3.0;
/// An update costs about this many iterations, on either device.
const UPDATE_ITERATIONS: f64 = 2.0;
/// With multigrid an update costs about this many, and each digit.
const MULTIGRID_ITERATIONS: [f64; 2] = [15.0, 3.0];
/// The launches of a cycle wait as long as so many levels of a sweep.
pub(crate) const CYCLE_LEVELS: f64 = 60.0;
/// A substitution costs this many iterations.
const SUBSTITUTION_ITERATIONS: f64 = 0.35;
const NARROW_LEVELS_MERGED: f64 = 5.0;
/// A complete factorisation and a solve with it, on one core and on a GPU: each gigaflop in double
/// precision, and each megabyte of the factor.
const CORE_FACTOR_MS: [f64; 2] = [30.0, 2.0];
const GPU_FACTOR_MS: [f64; 2] = [0.04, 0.02];
/// And each level of its tree on a GPU, without pivoting and with it.
const GPU_FRONT_LEVEL_MS: [f64; 2] = [0.04, 0.12];
/// And each pivot of a dense LU.
const GPU_PIVOT_MS: f64 = 0.002;
/// Its speed on the CPU grows as this power of the cores.
const FACTOR_SCALING: f64 = 0.75;
/// A thousand gates on each megabyte of a state, on one core and on a GPU.
const CIRCUIT_MEGABYTE_MS: [f64; 2] = [25.0, 0.04];

/// That of an operation, measured by one in `f64`.
fn work_of<T: Scalar>() -> f64 {
    size_of::<T>() as f64 / size_of::<f64>() as f64 * if T::IS_COMPLEX { 2.0 } else { 1.0 }
}

/// Whether work would go to a GPU, given whether it is worth one.
pub(crate) fn goes_to_gpu(choice: &DeviceChoice, is_worth_it: bool) -> bool {
    match choice {
        DeviceChoice::Auto => is_worth_it && axeb_device::has_driver(),
        DeviceChoice::Open(device) => device.gpu_info().is_some(),
        other => *other != DeviceChoice::Cpu,
    }
}

/// The time of all expected solves on each kind of device.
pub(crate) struct Forecast {
    solves: u32,
    cpu_ms: f64,
    /// With `start_ms`.
    gpu_ms: f64,
    start_ms: f64,
}

/// The size of a complete factorisation, known or estimated.
#[derive(Clone, Copy)]
pub(crate) struct FactorWork {
    pub entries: f64,
    pub flops: f64,
    /// Those of its tree of fronts.
    pub levels: f64,
    pub is_pivoted: bool,
}

impl FactorWork {
    pub fn of(symbolic: &Symbolic) -> Self {
        Self {
            entries: symbolic.factor_entries as f64,
            flops: symbolic.flops,
            levels: symbolic.levels() as f64,
            is_pivoted: symbolic.form() != Form::Cholesky,
        }
    }
}

/// What a forecast depends on.
#[derive(Clone, Copy)]
struct Work {
    megabytes: f64,
    block_size: usize,
    /// The levels of a sweep, or 1 if there are no sweeps.
    levels: f64,
    iterations: f64,
    is_scattered: bool,
    solves: u32,
    threads: usize,
    is_gpu_started: bool,
}

impl Work {
    fn new<T: Scalar>(
        a: &SparseMatrix<T>,
        levels: f64,
        iterations: f64,
        options: &Options,
    ) -> Self {
        Self {
            megabytes: size_of_val(a.values()) as f64 / 1e6,
            block_size: a.block_size(),
            levels,
            iterations,
            is_scattered: false,
            solves: options.expected_solves,
            threads: options.thread_count(),
            is_gpu_started: !axeb_device::started_gpus().is_empty(),
        }
    }
}

impl Forecast {
    pub fn new<T: Scalar>(
        a: &SparseMatrix<T>,
        levels: &Levels,
        selection: &Selection<T>,
        options: &Options,
        digits: f64,
    ) -> Self {
        if selection.method == Method::Triangular {
            return Self::of_substitution(a, levels, options);
        }
        // With ILU(0), iterations grow about as the mesh's diameter, and with the digits. Levels
        // measure it unless the rows are numbered at random, or form a chain.
        let rows = levels.rows() as f64;
        let diameter = (levels.count() as f64).min(rows.sqrt()).max(rows.cbrt());
        let iterations = diameter * digits / 8.0;
        let has_sweeps = !matches!(selection.precond, Precond::None | Precond::Jacobi)
            && options.ordering != Ordering::Multicolor;
        let sweep_levels = if has_sweeps { levels.count().max(1) } else { 1 };
        let iterations = iterations.min(options.max_iter.into()) + UPDATE_ITERATIONS;
        let is_scattered = (levels.count() as f64) < rows.cbrt();
        Self::of(Work { is_scattered, ..Work::new(a, sweep_levels as f64, iterations, options) })
    }

    /// For multigrid, with the sweeps of CPR if it has any.
    pub fn of_multigrid<T: Scalar>(
        a: &SparseMatrix<T>,
        sweeps: Option<&Levels>,
        options: &Options,
        digits: f64,
    ) -> Self {
        let levels = CYCLE_LEVELS + sweeps.map_or(0, Levels::count) as f64;
        let [update, digit] = MULTIGRID_ITERATIONS;
        Self::of_iterations(a, false, levels, update + digit * digits, options)
    }

    /// For so many iterations of BiCGStab with sweeps of so many levels.
    pub fn of_iterations<T: Scalar>(
        a: &SparseMatrix<T>,
        is_scattered: bool,
        levels: f64,
        iterations: f64,
        options: &Options,
    ) -> Self {
        Self::of(Work {
            is_scattered,
            ..Work::new(a, levels, iterations + UPDATE_ITERATIONS, options)
        })
    }

    /// For triangular solves.
    pub fn of_substitution<T: Scalar>(
        a: &SparseMatrix<T>,
        levels: &Levels,
        options: &Options,
    ) -> Self {
        // Narrow levels are those of supernodes and chains, of which a warp takes many at once.
        let merged = if levels.mean_width() < 1000 { NARROW_LEVELS_MERGED } else { 1.0 };
        let levels = (levels.count() as f64 / merged).max(1.0);
        Self::of(Work::new(a, levels, SUBSTITUTION_ITERATIONS, options))
    }

    /// For complete factorisations.
    pub fn of_factor<T: Scalar>(a: &SparseMatrix<T>, work: FactorWork, options: &Options) -> Self {
        let Work { megabytes, threads, solves, is_gpu_started, .. } =
            Work::new(a, 1.0, 1.0, options);
        let gigaflops = work.flops / 1e9 * work_of::<T>();
        let factor_megabytes = work.entries * size_of::<T>() as f64 / 1e6;
        let time = |[flop, byte]: [f64; 2]| flop * gigaflops + byte * factor_megabytes;
        let cores =
            (factor_megabytes / CORE_MEGABYTES).clamp(1.0, threads as f64).powf(FACTOR_SCALING);
        let waits = GPU_SOLVE_MS + GPU_FRONT_LEVEL_MS[usize::from(work.is_pivoted)] * work.levels;
        let gpu_solve = waits + UPLOAD_MEGABYTE_MS * megabytes + time(GPU_FACTOR_MS);
        Self::of_each([time(CORE_FACTOR_MS) / cores, gpu_solve], solves, is_gpu_started)
    }

    /// For dense LU.
    pub fn of_dense<T: Scalar>((rows, columns): (usize, usize), options: &Options) -> Self {
        let (pivots, entries) = (rows.min(columns) as f64, rows as f64 * columns as f64);
        let megabytes = entries * size_of::<T>() as f64 / 1e6;
        let gigaflops = 2.0 / 3.0 * pivots * entries / 1e9 * work_of::<T>();
        let cores = (megabytes / CORE_MEGABYTES).clamp(1.0, options.thread_count() as f64);
        let cpu = CORE_FACTOR_MS[0] * gigaflops / cores.powf(FACTOR_SCALING)
            + CORE_MEGABYTE_MS * megabytes;
        let gpu = GPU_SOLVE_MS
            + GPU_PIVOT_MS * pivots
            + UPLOAD_MEGABYTE_MS * megabytes
            + GPU_FACTOR_MS[0] * gigaflops;
        Self::of_each([cpu, gpu], options.expected_solves, !axeb_device::started_gpus().is_empty())
    }

    /// For a circuit of a usual length on a state of so many amplitudes.
    pub fn of_state<T: Scalar>(amplitudes: usize, options: &Options) -> Self {
        let megabytes = amplitudes as f64 * size_of::<T>() as f64 / 1e6;
        let cores = (megabytes / CORE_MEGABYTES).clamp(1.0, options.thread_count() as f64);
        let [cpu, gpu] = CIRCUIT_MEGABYTE_MS.map(|ms| ms * megabytes);
        let is_gpu_started = !axeb_device::started_gpus().is_empty();
        Self::of_each([cpu / cores, GPU_SOLVE_MS + gpu], 1, is_gpu_started)
    }

    fn of(work: Work) -> Self {
        let Work { megabytes, levels, iterations, solves, threads, is_gpu_started, .. } = work;
        let fed = (megabytes / CORE_MEGABYTES).min(megabytes / levels / CORE_LEVEL_MEGABYTES);
        let cores = fed.min(threads as f64).clamp(1.0, MOST_CORES);
        let penalty = if work.is_scattered { SCATTER_PENALTY } else { 1.0 };
        let megabyte_ms = penalty * CORE_MEGABYTE_MS / (work.block_size as f64).sqrt();
        let cpu_solve = iterations * megabyte_ms * megabytes / cores;
        let gpu_iteration = GPU_ITERATION_MS + GPU_LEVEL_MS * levels + GPU_MEGABYTE_MS * megabytes;
        let gpu_solve = GPU_SOLVE_MS + UPLOAD_MEGABYTE_MS * megabytes + iterations * gpu_iteration;
        Self::of_each([cpu_solve, gpu_solve], solves, is_gpu_started)
    }

    /// From the time of an update and a solve on each device.
    fn of_each([cpu_solve, gpu_solve]: [f64; 2], solves: u32, is_gpu_started: bool) -> Self {
        let start_ms = if is_gpu_started { GPU_SET_UP_MS } else { GPU_START_MS };
        let count = f64::from(solves);
        Self { solves, cpu_ms: count * cpu_solve, gpu_ms: start_ms + count * gpu_solve, start_ms }
    }

    pub fn favors_gpu(&self) -> bool {
        self.gpu_ms < self.cpu_ms
    }

    /// Whether the work would go to a GPU.
    pub fn uses_gpu(&self, choice: &DeviceChoice) -> bool {
        goes_to_gpu(choice, self.favors_gpu())
    }

    /// The time of one update and solve.
    pub fn each_ms(&self, is_on_gpu: bool) -> f64 {
        (if is_on_gpu { self.gpu_ms - self.start_ms } else { self.cpu_ms }) / f64::from(self.solves)
    }

    /// What must be paid before the first.
    pub fn start_ms(&self, is_on_gpu: bool) -> f64 {
        if is_on_gpu { self.start_ms } else { 0.0 }
    }

    /// Why the CPU is the quicker, if it is.
    pub fn case_for_cpu(&self) -> &'static str {
        if self.cpu_ms < 2.0 * self.start_ms || self.gpu_ms - self.start_ms < self.cpu_ms {
            "the system is too small to repay starting a GPU"
        } else {
            "too few rows are independent to keep a GPU busy"
        }
    }
}

impl fmt::Display for Forecast {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { solves, cpu_ms, gpu_ms, .. } = *self;
        let work = if solves == 1 { String::new() } else { format!(" for {solves} solves") };
        let (cpu, gpu) = (cpu_ms.ceil(), gpu_ms.ceil());
        write!(
            formatter,
            "an estimated {cpu} ms on the CPU{work}, and {gpu} ms on a GPU with its start"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIELD_MODEL: Work = Work {
        megabytes: 22.0,
        block_size: 3,
        levels: 194.0,
        iterations: 20.0,
        is_scattered: false,
        solves: 1,
        threads: 8,
        is_gpu_started: false,
    };

    #[test]
    fn a_start_is_repaid_by_size_or_by_repetition() {
        let favors_gpu = |work| Forecast::of(work).favors_gpu();
        assert!(!favors_gpu(FIELD_MODEL));
        assert!(favors_gpu(Work { solves: 100, ..FIELD_MODEL }));
        assert!(favors_gpu(Work { is_gpu_started: true, ..FIELD_MODEL }));
        assert!(favors_gpu(Work { megabytes: 600.0, ..FIELD_MODEL }));
        assert!(!favors_gpu(Work { megabytes: 0.01, solves: u32::MAX, ..FIELD_MODEL }));
    }

    #[test]
    fn a_chain_stays_on_the_cpu() {
        let chain = Forecast::of(Work { megabytes: 240.0, levels: 1e7, ..FIELD_MODEL });
        assert!(!chain.favors_gpu() && chain.case_for_cpu().contains("independent"));
        assert!(Forecast::of(FIELD_MODEL).case_for_cpu().contains("too small"));
    }
}
