//! The vector updates and scalar recurrences of the Krylov methods.
//!
//! A *run* of a recurrence starts from a true residual and goes on until it halts. Its scalars
//! stay on the device, so the host only has to look now and then. Unless a kernel says otherwise,
//! an item is a vector entry.

pub mod basis;
pub mod bicgstab;
pub mod cg;
pub mod gmres;
pub mod minres;
mod preconditioned;
pub mod refinement;
mod split;

pub use preconditioned::{Dot, Preconditioned};
pub use split::Split;

use bytemuck::{Pod, Zeroable};

use crate::scalar::sqrt;
use crate::{Ptr, Scalar, Sums};

/// The values of [`Run::halt`].
pub mod halt {
    /// Not halted.
    pub const RUNNING: u32 = 0;
    /// The recurrence's residual meets the targets. The true residual may not.
    pub const TARGET_MET: u32 = 1;
    /// The steps are used up.
    pub const LIMIT: u32 = 2;
    /// A denominator was lost in rounding.
    pub const BREAKDOWN: u32 = 3;
    /// The residual grew past all use, or is not finite.
    pub const DIVERGED: u32 = 4;
    /// `p' A p` was 0, or changed its sign.
    pub const INDEFINITE: u32 = 5;
    /// `r' M^-1 r` had the wrong sign.
    pub const INDEFINITE_PRECONDITIONER: u32 = 6;
    /// The basis has no room for another vector.
    pub const BASIS_FULL: u32 = 7;
}

/// What the host asks of a run. Norms are those of the scaled residual `r`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Targets {
    /// The bound on `|r|`.
    pub norm: f64,
    /// The bound on `|weight_scale W x_scale r|`, which must hold as well.
    pub weighted_norm: f64,
    /// A bound on `|r|` that suffices by itself.
    pub sufficient_norm: f64,
    /// Past this `|r|`, the run has diverged.
    pub divergent_norm: f64,
    /// See `weighted_norm`.
    pub weight_scale: f64,
    /// `r` is `b - A x` divided by this.
    pub x_scale: f64,
}

/// A [`Run`] remembers `|r|` for this many steps, so the host must look at least that often.
pub const REMEMBERED_STEPS: u32 = 32;

/// What every method keeps of a run. A step is an iteration, or half of one in BiCGStab.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Run {
    /// One of [`halt`]. It comes first, so a pointer to the run is a pointer to it.
    pub halt: u32,
    /// Steps that may still be taken.
    pub steps_left: u32,
    /// When to stop.
    pub targets: Targets,
    /// `|r|`.
    pub norm: f64,
    /// `|weight_scale W x_scale r|`, or 0 without weights.
    pub weighted_norm: f64,
    /// What the last product `y = A x` left: `w' y` and `y' y`.
    pub dots: Sums,
    recent_norms: [f64; REMEMBERED_STEPS as usize],
}

impl Run {
    /// A run that starts from a residual of these norms.
    #[inline]
    pub fn new(targets: Targets, steps_left: u32, norm: f64, weighted_norm: f64) -> Self {
        Self { targets, steps_left, norm, weighted_norm, ..Self::default() }
    }

    /// `|r|` after the recent step that left `steps_left`.
    #[inline]
    pub fn norm_at(&self, steps_left: u32) -> f64 {
        self.recent_norms[(steps_left % REMEMBERED_STEPS) as usize]
    }

    /// Counts a step that left a residual of these norms, and halts if that is the end.
    #[inline(always)]
    fn record(&mut self, norm: f64, weighted_norm: f64) {
        self.steps_left -= 1;
        (self.norm, self.weighted_norm) = (norm, weighted_norm);
        self.recent_norms[(self.steps_left % REMEMBERED_STEPS) as usize] = norm;
        self.halt = self.verdict();
    }

    /// [`Run::record`] for the sums of [`Iterate::measure`].
    #[inline(always)]
    fn record_measured(&mut self, total: Sums) {
        self.record(sqrt(total.0[2]), sqrt(total.0[3]));
    }

    #[inline(always)]
    fn verdict(&self) -> u32 {
        let Targets { norm, weighted_norm, sufficient_norm, divergent_norm, .. } = self.targets;
        let meets_both = self.norm <= norm && self.weighted_norm <= weighted_norm;
        if meets_both || self.norm <= sufficient_norm {
            halt::TARGET_MET
        } else if self.norm.is_nan() || self.norm > divergent_norm {
            halt::DIVERGED
        } else if self.steps_left == 0 {
            halt::LIMIT
        } else {
            halt::RUNNING
        }
    }

    #[inline(always)]
    fn halt_if_running(&mut self, reason: u32) {
        if self.halt == halt::RUNNING {
            self.halt = reason;
        }
    }
}

/// What every method improves: `x`, and its scaled residual.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Iterate<T> {
    /// The run.
    pub run: Ptr<Run>,
    /// The approximate solution.
    pub x: Ptr<T>,
    /// The scaled residual.
    pub r: Ptr<T>,
    weights: Ptr<f64>,
    x_scale: f64,
    weight_scale: f64,
}

impl<T: Scalar> Iterate<T> {
    /// The row weights `W` are optional.
    pub fn new(run: Ptr<Run>, x: Ptr<T>, r: Ptr<T>, weights: Ptr<f64>) -> Self {
        Self { run, x, r, weights, x_scale: 0.0, weight_scale: 0.0 }
    }

    /// Must come before [`Iterate::measure`], and any use of the scales.
    #[inline(always)]
    unsafe fn begin(&mut self) {
        let targets = &(*self.run.0).targets;
        (self.x_scale, self.weight_scale) = (targets.x_scale, targets.weight_scale);
    }

    /// Apart from [`Iterate::measure`], so that a kernel's loads can all precede its stores.
    #[inline(always)]
    unsafe fn weight(&self, index: usize) -> f64 {
        if self.weights.is_given() { self.weights.get(index) } else { 0.0 }
    }

    /// Adds an entry of `r` to the squares of the two norms, in the last two slots.
    #[inline(always)]
    fn measure(&self, r: T, weight: f64, sums: &mut Sums) {
        sums.0[2] += r.abs_squared();
        // One factor at a time, as their product may overflow.
        let unscaled = r.cast::<T::Wide>().scaled(self.x_scale);
        sums.0[3] += unscaled.scaled(weight).scaled(self.weight_scale).abs_squared();
    }
}
