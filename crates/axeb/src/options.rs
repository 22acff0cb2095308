//! The options, which have the same names in every interface.

use std::str::FromStr;

use axeb_core::require;
use axeb_iterative::Stopping;

use crate::names::unknown;
use crate::{
    Budget, Cancel, Cause, Device, FactorPrecision, LocalSolver, Method, Ordering, Partition,
    Precond, PrecondPrecision, Scalar, Tolerance, Triangle,
};

/// How to solve. The scalar type of the matrix sets the precision.
#[derive(Clone, Debug)]
pub struct Options {
    /// The method.
    pub method: Method,
    /// The preconditioner.
    pub precond: Precond,
    /// Where to solve.
    pub device: DeviceChoice,
    /// Success means `|b - A x| <= max(rtol |b|, atol)`. Without it the bound is 1e-8 (1e-4 in
    /// single precision), and must also hold with each row scaled to a largest entry of 1.
    pub rtol: Option<f64>,
    /// See `rtol`.
    pub atol: f64,
    /// The most iterations.
    pub max_iter: u32,
    /// The iterations in a cycle of GMRES. Without it, 30.
    pub restart: Option<u32>,
    /// The one side of a Hermitian matrix that is given. Zeros and missing entries on the other side
    /// stand for its mirror image.
    pub triangle: Option<Triangle>,
    /// The system is `(A + shift I) x = b`, unless an update names another shift.
    pub shift: f64,
    /// The order of a factorisation.
    pub ordering: Ordering,
    /// The caller's own order for a complete factorisation. Cholesky then factors `A(p, p)`.
    pub permutation: Option<Vec<u32>>,
    /// The `k` of ILU(k) and IC(k).
    pub fill_level: u32,
    /// The precision of an incomplete factorisation.
    pub precond_precision: PrecondPrecision,
    /// The place of CPR's pressure in a block, counted from 0. Without it, the matrix tells.
    pub pressure_index: Option<u32>,
    /// The precision of the factor of a dense matrix.
    pub factor_precision: FactorPrecision,
    /// Multiplies what Jacobi or an incomplete factorisation gives.
    pub relaxation: f64,
    /// The subdomains of Schwarz, on all ranks together. Without it, one for each rank, or 4 in one process.
    pub subdomains: Option<u32>,
    /// The layers of neighbouring rows by which each grows. Without it, 2.
    pub overlap: Option<u32>,
    /// How they are cut.
    pub partition: Partition,
    /// The caller's own partition: a number for the subdomain of each row, or of each block row.
    pub parts: Option<Vec<u32>>,
    /// What solves on each. The ordering, the fill level and the like are then for it.
    pub local_solver: LocalSolver,
    /// Whether Schwarz has a coarse space. Without it, the preconditioner has and the method has not.
    pub coarse_space: Option<bool>,
    /// Whether each subdomain of the method Schwarz goes on without waiting for the others.
    pub asynchronous: bool,
    /// Threads for a solve on the CPU. Without it, rayon's current pool is used.
    pub threads: Option<usize>,
    /// The most GPU memory for the solver. `AXEB_GPU_MEMORY` holds too.
    pub gpu_memory: Budget,
    /// How many columns of a dense matrix go to each of several GPUs in turn. Without it, 64 to 512.
    pub tile_size: Option<u32>,
    /// How many solves `auto` weighs against the cost of starting a GPU, or of a factorisation.
    pub expected_solves: u32,
    /// Whether new values may be analysed again, or given to another method, once the old pivots no
    /// longer serve. Without it, such an update or solve is an error.
    pub reanalyze: bool,
    /// Stops set-up, updates and solves from another thread. Clones of the options share it.
    pub cancel: Cancel,
}

/// More threads than any machine has cores: surely a slip.
const MAX_THREADS: usize = 4096;

impl Default for Options {
    fn default() -> Self {
        Self {
            method: Method::Auto,
            precond: Precond::Auto,
            device: DeviceChoice::Auto,
            rtol: None,
            atol: 0.0,
            max_iter: 10_000,
            restart: None,
            triangle: None,
            shift: 0.0,
            ordering: Ordering::Auto,
            permutation: None,
            fill_level: 0,
            precond_precision: PrecondPrecision::Same,
            pressure_index: None,
            factor_precision: FactorPrecision::Auto,
            relaxation: 1.0,
            subdomains: None,
            overlap: None,
            partition: Partition::Auto,
            parts: None,
            local_solver: LocalSolver::Auto,
            coarse_space: None,
            asynchronous: false,
            threads: None,
            gpu_memory: Budget::default(),
            tile_size: None,
            expected_solves: 10,
            reanalyze: true,
            cancel: Cancel::default(),
        }
    }
}

impl Options {
    /// The threads that the CPU would work with.
    pub(crate) fn thread_count(&self) -> usize {
        self.threads.unwrap_or_else(rayon::current_num_threads)
    }

    /// An error that names the first option that is out of range.
    pub fn validate(&self) -> Result<(), Cause> {
        self.tolerance::<f64>()?;
        let Self { relaxation, threads, .. } = *self;
        require!(
            relaxation > 0.0 && (relaxation as f32).is_normal(),
            "relaxation must be a positive number from 1e-37 to 1e38, not {relaxation:?}"
        );
        if let Some(threads) = threads {
            require!(
                (1..=MAX_THREADS).contains(&threads),
                "threads must be from 1 to {MAX_THREADS}, not {threads}"
            );
        }
        require!(self.tile_size != Some(0), "tile_size must be at least 1");
        require!(self.restart != Some(0), "restart must be at least 1");
        require!(
            self.restart.is_none() || self.method == Method::Gmres,
            "restart is for the method gmres, not for {}",
            self.method
        );
        let precond = self.precond_for_matrix();
        require!(
            !self.method.is_direct() || precond == Precond::None,
            "the method {} takes no preconditioner, so precond cannot be {precond}",
            self.method
        );
        self.check_tuning(precond)?;
        check_shift(self.shift)?;
        require!(
            self.triangle.is_none() || self.method != Method::Triangular,
            "a triangle stands for a symmetric matrix, so it is not for the method triangular"
        );
        require!(self.expected_solves > 0, "expected_solves must be at least 1");
        require!(self.device != DeviceChoice::Gpus(Vec::new()), "the list of GPUs is empty");
        Budget::from_environment()?;
        self.gpu_memory.validate()
    }

    /// What a solution in the scalar type `T` must meet.
    pub fn tolerance<T: Scalar>(&self) -> Result<Tolerance, Cause> {
        Tolerance::new::<T>(self.rtol, self.atol)
    }

    /// The digits that an iteration is to gain.
    pub(crate) fn digits<T: Scalar>(&self) -> Result<f64, Cause> {
        Ok(-self.tolerance::<T>()?.rtol.clamp(T::EPSILON, 0.1).log10())
    }

    pub(crate) fn stopping<T: Scalar>(&self) -> Result<Stopping, Cause> {
        let (max_iterations, cancel) = (self.max_iter, self.cancel.clone());
        Ok(Stopping { tolerance: self.tolerance::<T>()?, max_iterations, cancel })
    }

    /// The preconditioner for a matrix, with `auto` settled.
    pub(crate) fn precond_for_matrix(&self) -> Precond {
        match (self.precond, self.method) {
            (Precond::Auto, method) if self.implies_schwarz() && !method.is_direct() => {
                Precond::Schwarz
            }
            (Precond::Auto, method) if self.pressure_index.is_some() && !method.is_direct() => {
                Precond::Cpr
            }
            (Precond::Auto, Method::Cg) => Precond::Ic0,
            (Precond::Auto, Method::Minres) => Precond::Jacobi,
            (Precond::Auto, method) if method.is_direct() || self.implies_factorization() => {
                Precond::None
            }
            (Precond::Auto, _) => Precond::Ilu0,
            (precond, _) => precond,
        }
    }

    /// Whether the method is a complete factorisation, or is open and an ordering for one is named.
    pub(crate) fn implies_factorization(&self) -> bool {
        let is_ordered = self.permutation.is_some()
            || matches!(self.ordering, Ordering::MinimumDegree | Ordering::NestedDissection);
        self.method.is_factorization()
            || (self.method == Method::Auto
                && self.precond == Precond::Auto
                && is_ordered
                && !self.implies_schwarz())
    }

    fn iteration_name(&self) -> String {
        if self.method == Method::Auto {
            format!("the preconditioner {}", self.precond)
        } else {
            self.method.to_string()
        }
    }

    /// Whether they name nothing whose meaning would change if the matrix were regrouped into blocks.
    pub fn leaves_blocks_open(&self) -> bool {
        let names_rows = self.permutation.is_some() || self.triangle.is_some();
        self.method == Method::Auto && !names_rows && !self.implies_iteration()
    }

    /// Whether a preconditioner is named, or tuned.
    pub(crate) fn implies_iteration(&self) -> bool {
        self.precond != Precond::Auto
            || self.implies_schwarz()
            || self.fill_level > 0
            || self.pressure_index.is_some()
            || self.relaxation != 1.0
            || self.precond_precision != PrecondPrecision::Same
            || matches!(self.ordering, Ordering::Multicolor | Ordering::Rcm)
    }

    /// An error that names an option which would have no effect on `precond`.
    pub(crate) fn check_tuning(&self, precond: Precond) -> Result<(), Cause> {
        self.check_schwarz(precond)?;
        if precond == Precond::Schwarz {
            return Ok(());
        }
        require!(
            self.relaxation == 1.0 || !matches!(precond, Precond::None | Precond::Custom),
            "a relaxation is for axeb's own preconditioners, not for {precond}"
        );
        require!(self.relaxation == 1.0 || precond != Precond::Amg, "amg takes no relaxation");
        require!(
            self.pressure_index.is_none() || precond.is_cpr(),
            "a pressure index is for the preconditioner cpr, not for {precond}"
        );
        require!(
            !precond.is_cpr() || !matches!(self.method, Method::Cg | Method::Minres),
            "{precond} is not symmetric, so it is for bicgstab and gmres, not for {}",
            self.method
        );
        let takes_fill = matches!(precond, Precond::Ilu0 | Precond::Ic0 | Precond::Cpr);
        require!(
            self.fill_level == 0 || takes_fill,
            "a fill level is for the preconditioners ilu0, ic0 and cpr, not for {precond}"
        );
        let is_incomplete = takes_fill || matches!(precond, Precond::Dilu | Precond::CprDilu);
        require!(
            self.precond_precision == PrecondPrecision::Same || is_incomplete,
            "a precision of its own is for the preconditioners ilu0, dilu, ic0 and cpr, not for {precond}"
        );
        let (ordering, method) = (self.ordering, self.method);
        match ordering {
            Ordering::Auto | Ordering::Natural => {}
            Ordering::Multicolor | Ordering::Rcm => {
                require!(
                    !method.is_factorization(),
                    "the orderings for {method} are auto, natural, amd and nd, not {ordering}"
                );
                require!(
                    is_incomplete,
                    "an ordering is for the preconditioners ilu0, dilu, ic0 and cpr, not for {precond}"
                );
            }
            Ordering::MinimumDegree | Ordering::NestedDissection | Ordering::Given => {
                require!(
                    self.implies_factorization(),
                    "the ordering {ordering} is for the methods cholesky, ldlt and lu, not for {}",
                    self.iteration_name()
                );
            }
        }
        if self.permutation.is_some() {
            require!(
                self.implies_factorization(),
                "a permutation is for the methods cholesky, ldlt and lu, not for {}",
                self.iteration_name()
            );
            require!(
                matches!(ordering, Ordering::Auto | Ordering::Given),
                "a permutation was given, so the ordering cannot be {ordering}"
            );
        } else {
            require!(
                ordering != Ordering::Given,
                "the ordering is given, but there is no permutation"
            );
        }
        Ok(())
    }
}

pub(crate) fn check_shift(shift: f64) -> Result<(), Cause> {
    require!(shift.is_finite(), "the shift must be a finite number, not {shift:?}");
    Ok(())
}

/// Where to solve.
#[derive(Clone, Debug, PartialEq)]
pub enum DeviceChoice {
    /// If the work repays a GPU, the first that can take it; else the CPU.
    Auto,
    /// The CPU.
    Cpu,
    /// The first GPU, or an error. Of several ranks, each takes one by its rank on the node.
    AnyGpu,
    /// The GPU of this number, or an error.
    Gpu(usize),
    /// The GPUs of these numbers, or an error. One that is repeated gives several devices on one
    /// card. A method that runs on one device takes the first, and the report says so.
    Gpus(Vec<usize>),
    /// A device that is already open, so that its buffers can be passed in.
    Open(Device),
}

impl FromStr for DeviceChoice {
    type Err = Cause;

    fn from_str(text: &str) -> Result<Self, Cause> {
        match text.to_ascii_lowercase().as_str() {
            "auto" => Some(Self::Auto),
            "cpu" => Some(Self::Cpu),
            "gpu" => Some(Self::AnyGpu),
            other => other.strip_prefix("gpu:").and_then(Self::of_numbers),
        }
        .ok_or_else(|| unknown("device", text, "auto, cpu, gpu, gpu:NUMBER, gpu:NUMBER,NUMBER..."))
    }
}

impl DeviceChoice {
    fn of_numbers(list: &str) -> Option<Self> {
        let numbers = list.split(',').map(|number| number.trim().parse().ok());
        let indices: Vec<usize> = numbers.collect::<Option<_>>()?;
        Some(if let [index] = indices[..] { Self::Gpu(index) } else { Self::Gpus(indices) })
    }

    /// The numbers of the GPUs that one process is asked to use.
    pub fn gpu_indices(&self) -> &[usize] {
        match self {
            Self::AnyGpu => &[0],
            Self::Gpu(index) => std::slice::from_ref(index),
            Self::Gpus(indices) => indices,
            Self::Auto | Self::Cpu | Self::Open(_) => &[],
        }
    }
}
