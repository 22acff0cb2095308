//! The options, which have the same names in every interface.

use std::fmt;
use std::str::FromStr;

use axeb_core::require;
use axeb_iterative::{PreconditionerKind, Stopping};
use serde::Serialize;

use crate::{Budget, Cancel, Cause, Device, Scalar, Tolerance};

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
    /// ILU(0) gives `relaxation U^-1 L^-1 d`.
    pub relaxation: f64,
    /// Threads for a solve on the CPU. Without it, rayon's current pool is used.
    pub threads: Option<usize>,
    /// The most GPU memory for the solver. `AXEB_GPU_MEMORY` holds too.
    pub gpu_memory: Budget,
    /// How many solves `DeviceChoice::Auto` weighs against starting a GPU.
    pub expected_solves: u32,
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
            relaxation: 1.0,
            threads: None,
            gpu_memory: Budget::default(),
            expected_solves: 10,
            cancel: Cancel::default(),
        }
    }
}

impl Options {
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
        require!(self.expected_solves > 0, "expected_solves must be at least 1");
        require!(self.device != DeviceChoice::Gpus(Vec::new()), "the list of GPUs is empty");
        Budget::from_environment()?;
        self.gpu_memory.validate()
    }

    /// What a solution in the scalar type `T` must meet.
    pub fn tolerance<T: Scalar>(&self) -> Result<Tolerance, Cause> {
        Tolerance::new::<T>(self.rtol, self.atol)
    }

    pub(crate) fn stopping<T: Scalar>(&self) -> Result<Stopping, Cause> {
        let (max_iterations, cancel) = (self.max_iter, self.cancel.clone());
        Ok(Stopping { tolerance: self.tolerance::<T>()?, max_iterations, cancel })
    }

    pub(crate) fn preconditioner(&self) -> (Precond, PreconditionerKind) {
        match self.precond {
            Precond::None => (Precond::None, PreconditionerKind::None),
            Precond::Auto | Precond::Ilu0 => {
                (Precond::Ilu0, PreconditionerKind::Ilu0 { relaxation: self.relaxation })
            }
        }
    }
}

/// An option whose values are words.
macro_rules! named_choices {
    ($(#[$doc:meta])* $name:ident, $option:literal { $($(#[$about:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$about])* #[serde(rename = $word)] $variant,)*
        }

        impl FromStr for $name {
            type Err = Cause;

            fn from_str(text: &str) -> Result<Self, Cause> {
                match text.to_ascii_lowercase().as_str() {
                    $($word => Ok(Self::$variant),)*
                    _ => Err(unknown($option, text, &[$($word),*].join(", "))),
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str(match self { $(Self::$variant => $word,)* })
            }
        }
    };
}

fn unknown(option: &str, text: &str, choices: &str) -> Cause {
    Cause::Invalid(format!("there is no {option} {text:?}; the choices are {choices}"))
}

named_choices! {
    /// A method of solution.
    Method, "method" {
        /// Let axeb choose.
        Auto = "auto",
        /// BiCGStab, preconditioned on the right.
        Bicgstab = "bicgstab",
    }
}

named_choices! {
    /// A preconditioner.
    Precond, "preconditioner" {
        /// Let axeb choose.
        Auto = "auto",
        /// No preconditioner.
        None = "none",
        /// Block ILU(0) in the matrix's own order.
        Ilu0 = "ilu0",
    }
}

/// Where to solve.
#[derive(Clone, Debug, PartialEq)]
pub enum DeviceChoice {
    /// If the work repays a GPU, the first that can take it; else the CPU.
    Auto,
    /// The CPU.
    Cpu,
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
            "gpu" => Some(Self::Gpu(0)),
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

    /// The numbers of the GPUs that are asked for by number.
    pub fn gpu_indices(&self) -> &[usize] {
        match self {
            Self::Gpu(index) => std::slice::from_ref(index),
            Self::Gpus(indices) => indices,
            Self::Auto | Self::Cpu | Self::Open(_) => &[],
        }
    }
}
