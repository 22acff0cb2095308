//! The options of `solve` and `bench`.
//!
//! Numeric options allow a leading hyphen, so that `-1e-6` is refused as a value and not as a flag.

use std::path::{Path, PathBuf};

use axeb::{
    Budget, DeviceChoice, FactorPrecision, LocalSolver, Method, Options, Ordering, Precond,
    PrecondPrecision, Triangle,
};
use clap::builder::BoolishValueParser;
use clap::{Args, Subcommand, ValueEnum};

use crate::input::MATRIX_HELP;
use crate::partition::PartitionSource;

pub const EXIT_STATUS: &str =
    "Exit status: 0 solved, 1 not solved, 2 bad input or usage, 3 device or memory trouble.";

/// The commands that solve a system.
#[derive(Subcommand)]
pub enum Solving {
    /// Solve A x = b, and check the answer
    #[command(after_help = EXIT_STATUS)]
    Solve {
        /// Write the solution to this .mtx, .npy, .csv or .npz file, on success only
        #[arg(short, long, value_name = "X")]
        output: Option<PathBuf>,
        /// Start from the vectors in this file, one for each column of B
        #[arg(long, value_name = "FILE")]
        x0: Option<PathBuf>,
        /// Draw the convergence into this .svg or .png file, whether or not it succeeds
        #[arg(long, value_name = "FILE")]
        plot: Option<PathBuf>,
        #[command(flatten)]
        factor: FactorRequests,
        #[command(flatten)]
        common: Common,
    },
    /// Time each phase of a solve: warm medians, with the data already on the device
    #[command(after_help = EXIT_STATUS)]
    Bench {
        /// Solve for K right-hand sides: random ones, or the columns of B in turn
        #[arg(long, value_name = "K", value_parser = count_from::<1>, allow_hyphen_values = true)]
        nrhs: Option<u32>,
        #[command(flatten)]
        common: Common,
    },
}

/// What is wanted of a complete factor, beyond the solution.
#[derive(Args)]
pub struct FactorRequests {
    /// Write Cholesky's L, where L L' = A(p, p), to this .mtx or .npz file
    #[arg(long, value_name = "FILE")]
    pub write_factor: Option<PathBuf>,
    /// Write p to this .mtx or .csv file, counted from 1, or this .npy file, counted from 0
    #[arg(long, value_name = "FILE")]
    pub write_permutation: Option<PathBuf>,
    /// Factor A as a dense matrix, and write L and U to this file, packed as LAPACK's getrf leaves them
    #[arg(long, value_name = "FILE")]
    pub write_lu: Option<PathBuf>,
    /// The same for its pivots, counted as p is
    #[arg(long, value_name = "FILE")]
    pub write_pivots: Option<PathBuf>,
    /// Give an estimate of the condition number in the 1-norm
    #[arg(long)]
    pub condition: bool,
    /// Give the determinant: its sign, and the natural logarithm of its modulus
    #[arg(long)]
    pub log_determinant: bool,
    /// Count the positive, negative and zero eigenvalues of a symmetric or Hermitian matrix
    #[arg(long)]
    pub inertia: bool,
}

impl Solving {
    pub fn factor_requests(&self) -> &FactorRequests {
        static NONE: FactorRequests = FactorRequests {
            write_factor: None,
            write_permutation: None,
            write_lu: None,
            write_pivots: None,
            condition: false,
            log_determinant: false,
            inertia: false,
        };
        if let Self::Solve { factor, .. } = self { factor } else { &NONE }
    }
    pub fn plot(&self) -> Option<&Path> {
        if let Self::Solve { plot, .. } = self { plot.as_deref() } else { None }
    }

    pub fn common(&self) -> &Common {
        match self {
            Self::Solve { common, .. } | Self::Bench { common, .. } => common,
        }
    }
}

/// What `solve` and `bench` share.
#[derive(Args)]
pub struct Common {
    #[arg(help = MATRIX_HELP)]
    pub a: PathBuf,
    /// The right-hand sides, one a column [default: those in A's file, or else b = A x* for a seeded random x*]
    pub b: Option<PathBuf>,
    /// Print one JSON object in place of the summary
    #[arg(long)]
    pub json: bool,

    /// auto, cg, minres, bicgstab, gmres, cholesky, ldlt, lu, direct (one of those three), triangular or schwarz
    #[arg(long, default_value = "auto")]
    method: Method,
    /// auto, none, jacobi, ilu0, dilu, ic0, amg, cpr, cpr-dilu or schwarz
    #[arg(long, default_value = "auto")]
    precond: Precond,
    /// auto, cpu, gpu, gpu:NUMBER, or a list such as gpu:0,1
    #[arg(long, default_value = "auto")]
    device: DeviceChoice,
    /// Complex input stays complex
    #[arg(long, value_enum, default_value = "f64", ignore_case = true)]
    pub precision: Precision,

    /// Succeed when |b - A x| <= max(rtol |b|, atol) [default: 1e-8, or 1e-4 in f32, which must
    /// also hold with each row scaled to a largest entry of 1]
    #[arg(long, allow_hyphen_values = true)]
    rtol: Option<f64>,
    /// See --rtol
    #[arg(long, default_value_t = Options::default().atol, allow_hyphen_values = true)]
    atol: f64,
    /// The most iterations for each right-hand side
    #[arg(long, value_name = "N", default_value_t = Options::default().max_iter)]
    #[arg(value_parser = count_from::<0>, allow_hyphen_values = true)]
    max_iter: u32,
    /// The iterations in a cycle of GMRES [default: 30]
    #[arg(long, value_name = "N", value_parser = count_from::<1>, allow_hyphen_values = true)]
    restart: Option<u32>,

    /// Treat A as made of N x N blocks [default: what the file says, or else what the pattern shows]
    #[arg(long, value_name = "N", value_parser = count_from::<1>, allow_hyphen_values = true)]
    pub block_size: Option<u32>,
    /// A holds only this side of a symmetric or Hermitian matrix
    #[arg(long, value_enum, ignore_case = true)]
    triangle: Option<Side>,
    /// Solve with the transpose of A
    #[arg(long)]
    pub transpose: bool,
    /// Solve with A + S I
    #[arg(long, value_name = "S", default_value_t = 0.0, allow_hyphen_values = true)]
    pub shift: f64,
    /// Vectors n with A n = 0, one a column, to keep out of x
    #[arg(long, value_name = "FILE")]
    pub nullspace: Option<PathBuf>,
    /// For amg: vectors that A takes nearly to 0, such as rigid motions, one a column
    #[arg(long, value_name = "FILE")]
    pub near_nullspace: Option<PathBuf>,
    /// For cpr: the pressure's place in a block, counted from 0 [default: found from A]
    #[arg(long, value_name = "K", value_parser = count_from::<0>, allow_hyphen_values = true)]
    pressure_index: Option<u32>,
    /// For cpr: the weight of each equation in its cell's pressure equation [default: quasi-IMPES]
    #[arg(long, value_name = "FILE")]
    pub pressure_weights: Option<PathBuf>,
    /// auto or natural; for a complete factorisation, amd or nd; for an incomplete one, multicolor or rcm
    #[arg(long, default_value = "auto")]
    ordering: Ordering,
    /// Your own order for a complete factorisation: a column p, counted from 0 or from 1, to factor A(p, p)
    #[arg(long, value_name = "FILE")]
    pub permutation: Option<PathBuf>,
    /// Makes ilu0 ILU(K), and ic0 IC(K)
    #[arg(long, value_name = "K", default_value_t = 0)]
    #[arg(value_parser = count_from::<0>, allow_hyphen_values = true)]
    fill_level: u32,
    /// The precision of an incomplete factorisation: same (as the solve) or f32
    #[arg(long, value_name = "PRECISION", default_value = "same")]
    precond_precision: PrecondPrecision,
    /// The precision of a dense factor, whose solutions are refined: auto, same, f32 or tf32
    #[arg(long, value_name = "PRECISION", default_value = "auto")]
    factor_precision: FactorPrecision,
    /// Multiplies what the preconditioner gives
    #[arg(long, value_name = "W", default_value_t = Options::default().relaxation)]
    #[arg(allow_hyphen_values = true)]
    relaxation: f64,
    /// Threads for a solve on the CPU [default: one for each core]
    #[arg(long, value_name = "N", value_parser = count_from::<1>, allow_hyphen_values = true)]
    threads: Option<u32>,
    /// The most GPU memory to take: a size (4GB), a share of the card (50%), or both (4GB,50%).
    /// AXEB_GPU_MEMORY holds too [default: what the job needs]
    #[arg(long, value_name = "LIMIT", allow_hyphen_values = true)]
    gpu_memory: Option<Budget>,
    /// How many columns of a dense matrix go to each of several GPUs in turn [default: 64 to 512]
    #[arg(long, value_name = "N", value_parser = count_from::<1>, allow_hyphen_values = true)]
    tile_size: Option<u32>,

    /// For schwarz: the number of subdomains [default: one for each rank, or 4 in one process]
    #[arg(long, value_name = "N", value_parser = count_from::<1>, allow_hyphen_values = true)]
    subdomains: Option<u32>,
    /// For schwarz: the layers of neighbouring rows by which each grows [default: 2]
    #[arg(long, value_name = "N", value_parser = count_from::<0>, allow_hyphen_values = true)]
    overlap: Option<u32>,
    /// For schwarz: auto, kway, contiguous, grid, or a file with the subdomain of each row
    #[arg(long, value_name = "NAME|FILE", default_value = "auto", value_parser = PartitionSource::parse)]
    pub partition: PartitionSource,
    /// For schwarz: auto, direct, cholesky, ldlt, lu, a preconditioner such as ilu0 or amg, or cg, bicgstab or gmres
    #[arg(long, value_name = "NAME", default_value = "auto")]
    local_solver: LocalSolver,
    /// For schwarz: true or false [default: true for the preconditioner, false for the method]
    #[arg(long, value_name = "BOOL", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    coarse_space: Option<bool>,
    /// For the method schwarz: let no subdomain wait for another
    #[arg(long)]
    asynchronous: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Precision {
    F64,
    F32,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Side {
    Lower,
    Upper,
}

impl Side {
    pub fn triangle(self) -> Triangle {
        match self {
            Self::Lower => Triangle::Lower,
            Self::Upper => Triangle::Upper,
        }
    }
}

impl Common {
    /// A permutation or a partition is still to be read, and is empty.
    pub fn options(&self) -> Options {
        Options {
            method: self.method,
            precond: self.precond,
            device: self.device.clone(),
            rtol: self.rtol,
            atol: self.atol,
            max_iter: self.max_iter,
            restart: self.restart,
            triangle: self.triangle.map(Side::triangle),
            shift: self.shift,
            ordering: self.ordering,
            permutation: self.permutation.as_ref().map(|_| Vec::new()),
            fill_level: self.fill_level,
            precond_precision: self.precond_precision,
            factor_precision: self.factor_precision,
            pressure_index: self.pressure_index,
            relaxation: self.relaxation,
            threads: self.threads.map(|threads| threads as usize),
            gpu_memory: self.gpu_memory.unwrap_or_default(),
            tile_size: self.tile_size,
            subdomains: self.subdomains,
            overlap: self.overlap,
            partition: self.partition.name(),
            parts: matches!(self.partition, PartitionSource::File(_)).then(Vec::new),
            local_solver: self.local_solver,
            coarse_space: self.coarse_space,
            asynchronous: self.asynchronous,
            ..Options::default()
        }
    }
}

/// Parses a whole number that is at least `LEAST`.
pub fn count_from<const LEAST: u32>(text: &str) -> Result<u32, String> {
    let number = text.parse().ok().filter(|&number| number >= LEAST);
    number.ok_or_else(|| format!("it must be a whole number, at least {LEAST} and below 2^32"))
}
