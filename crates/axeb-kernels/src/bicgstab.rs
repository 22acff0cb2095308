//! The vector updates and the scalar recurrence of right-preconditioned BiCGStab.
//!
//! ```text
//! p = r + beta (p - omega v)                          NewDirection
//! y = M^-1 p,  v = A y,  alpha = rho / (shadow' v)
//! x += alpha y,  r -= alpha v                         HalfStep, first
//! y = M^-1 r,  t = A y,  omega = t' r / t' t
//! x += omega y,  r -= omega t,  rho = shadow' r       HalfStep, second
//! ```
//!
//! The scalars live in a [`State`] on the device, so the host only has to look now and then.
//! An item is a vector entry.

use bytemuck::{Pod, Zeroable};

use crate::block::BlockSize;
use crate::kernel::declare;
use crate::scalar::{split_mix, sqrt, unit_interval};
use crate::{C64, Kernel, Ptr, Scalar, Sums};

/// The values of [`State::halt`].
pub mod halt {
    /// Not halted.
    pub const RUNNING: u32 = 0;
    /// The recurrence's residual meets the targets. The true residual may not.
    pub const TARGET_MET: u32 = 1;
    /// The half steps are used up.
    pub const LIMIT: u32 = 2;
    /// A denominator was lost in rounding.
    pub const BREAKDOWN: u32 = 3;
    /// The residual grew past all use, or is not finite.
    pub const DIVERGED: u32 = 4;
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

/// The scalars of a run.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct State {
    /// One of [`halt`]. It comes first, so a pointer to the state is a pointer to it.
    pub halt: u32,
    /// Half steps that may still be taken.
    pub half_steps_left: u32,
    /// When to stop.
    pub targets: Targets,
    /// `|r|`.
    pub norm: f64,
    /// `|weight_scale W x_scale r|`, or 0 without weights.
    pub weighted_norm: f64,
    /// What the last product left: `w' y` and `y' y`.
    pub dots: Sums,
    shadow_norm: f64,
    rho: C64,
    alpha: C64,
    beta: C64,
    omega: C64,
}

impl State {
    /// The state from which [`Start`] begins a run.
    #[inline]
    pub fn new(targets: Targets, half_steps_left: u32) -> Self {
        Self { targets, half_steps_left, ..Self::default() }
    }

    /// Whether `shadow' u` stands out from its rounding error, for a vector `u` of norm `norm`.
    #[inline(always)]
    fn is_significant<T: Scalar>(&self, dot: C64, norm: f64) -> bool {
        Scalar::abs(dot) > BREAKDOWN_COSINE * T::EPSILON * self.shadow_norm * norm
    }

    #[inline(always)]
    fn next_alpha<T: Scalar>(&self) -> Option<C64> {
        let (shadow_v, v_norm) = (self.dots.dot(0), sqrt(self.dots.0[2]));
        self.is_significant::<T>(shadow_v, v_norm).then(|| self.rho * Scalar::recip(shadow_v))
    }

    /// The step that minimises `|r - omega t|`. Where `t` is orthogonal to `r` that is 0, which
    /// would end the recurrence, so a step of fair length is taken instead.
    #[inline(always)]
    fn next_omega<T: Scalar>(&self) -> Option<C64> {
        let (t_r, t_squared) = (Scalar::conj(self.dots.dot(0)), self.dots.0[2]);
        let t_norm = sqrt(t_squared);
        let omega = if Scalar::abs(t_r) > sqrt(T::EPSILON) * t_norm * self.norm {
            t_r.scaled(1.0 / t_squared)
        } else {
            C64::from_real(0.7 * self.norm / t_norm)
        };
        (Scalar::is_finite(omega) && omega != C64::ZERO).then_some(omega)
    }

    #[inline(always)]
    fn verdict(&self) -> u32 {
        let Targets { norm, weighted_norm, sufficient_norm, divergent_norm, .. } = self.targets;
        let meets_both = self.norm <= norm && self.weighted_norm <= weighted_norm;
        if meets_both || self.norm <= sufficient_norm {
            halt::TARGET_MET
        } else if self.norm.is_nan() || self.norm > divergent_norm {
            halt::DIVERGED
        } else if self.half_steps_left == 0 {
            halt::LIMIT
        } else {
            halt::RUNNING
        }
    }
}

/// In units of epsilon. Long runs converge with cosines near epsilon, so the bound is below it.
const BREAKDOWN_COSINE: f64 = 1e-3;

/// The vectors and the state that the three kernels work on.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Vectors<T> {
    /// The scalars.
    pub state: Ptr<State>,
    /// The iterate.
    pub x: Ptr<T>,
    /// The scaled residual.
    pub r: Ptr<T>,
    /// The shadow residual.
    pub shadow: Ptr<T>,
    /// The search direction.
    pub p: Ptr<T>,
    /// `A M^-1 p`.
    pub v: Ptr<T>,
    /// `A M^-1 r`.
    pub t: Ptr<T>,
    /// The last result of the preconditioner.
    pub y: Ptr<T>,
    /// Optional: the row weights `W`.
    pub weights: Ptr<f64>,
}

/// Begins a run from `r`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Start<T> {
    /// What to work on.
    pub vectors: Vectors<T>,
    /// With 0 the shadow residual is `r`; otherwise it is drawn from this seed.
    pub seed: u64,
}

impl<T: Scalar> Kernel for Start<T> {
    const SUMS: usize = 3;

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, index: usize, sums: &mut Sums) {
        let r = self.vectors.r.get(index);
        let shadow = match self.seed {
            0 => r,
            seed => T::from_real(unit_interval(split_mix(seed << 32, index as u64)) - 0.5),
        };
        self.vectors.shadow.set(index, shadow);
        self.vectors.p.set(index, T::ZERO);
        self.vectors.v.set(index, T::ZERO);
        sums.add_dot(0, shadow, r);
        sums.0[2] += shadow.abs_squared();
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        let state = &mut *self.vectors.state.0;
        state.rho = total.dot(0);
        state.shadow_norm = sqrt(total.0[2]);
    }
}

declare!("bicgstab_start": Start<T>);

/// `p = r + beta (p - omega v)`. Moves 4n values.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct NewDirection<T> {
    vectors: Vectors<T>,
    beta: T,
    minus_omega: T,
}

impl<T: Scalar> NewDirection<T> {
    /// The kernel on these vectors.
    pub fn new(vectors: Vectors<T>) -> Self {
        Self { vectors, beta: T::ZERO, minus_omega: T::ZERO }
    }
}

impl<T: Scalar> Kernel for NewDirection<T> {
    #[inline(always)]
    unsafe fn begin(&mut self) {
        let state = &*self.vectors.state.0;
        (self.beta, self.minus_omega) = (state.beta.cast(), (-state.omega).cast());
    }

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, index: usize, _: &mut Sums) {
        let Vectors { r, p, v, .. } = self.vectors;
        let turned = self.minus_omega.mul_add(v.get(index), p.get(index));
        p.set(index, self.beta.mul_add(turned, r.get(index)));
    }
}

declare!("bicgstab_direction": NewDirection<T>);

/// Moves `x` and `r` by `alpha` or `omega`, and tests the new residual. Moves 6n to 8n values.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct HalfStep<T> {
    vectors: Vectors<T>,
    /// `alpha` or `omega`; 0 after a breakdown.
    length: C64,
    x_step: T,
    r_step: T,
    x_scale: f64,
    weight_scale: f64,
    is_second: bool,
}

impl<T: Scalar> HalfStep<T> {
    /// The first or the second half of an iteration on these vectors.
    pub fn new(vectors: Vectors<T>, is_second: bool) -> Self {
        let (x_step, r_step) = (T::ZERO, T::ZERO);
        Self {
            vectors,
            length: C64::ZERO,
            x_step,
            r_step,
            x_scale: 0.0,
            weight_scale: 0.0,
            is_second,
        }
    }
}

impl<T: Scalar> Kernel for HalfStep<T> {
    const SUMS: usize = 4;

    #[inline(always)]
    unsafe fn begin(&mut self) {
        let state = &*self.vectors.state.0;
        let length = if self.is_second { state.next_omega::<T>() } else { state.next_alpha::<T>() };
        self.length = length.unwrap_or(C64::ZERO);
        self.x_step = self.length.scaled(state.targets.x_scale).cast();
        self.r_step = (-self.length).cast();
        (self.x_scale, self.weight_scale) = (state.targets.x_scale, state.targets.weight_scale);
    }

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, index: usize, sums: &mut Sums) {
        if self.length == C64::ZERO {
            return;
        }
        let Vectors { x, r, shadow, v, t, y, weights, .. } = self.vectors;
        let image = if self.is_second { t } else { v };
        let shadow = if self.is_second { shadow.get(index) } else { T::ZERO };
        let weight = if weights.is_given() { weights.get(index) } else { 0.0 };
        let new_x = self.x_step.mul_add(y.get(index), x.get(index));
        let new_r = self.r_step.mul_add(image.get(index), r.get(index));
        x.set(index, new_x);
        r.set(index, new_r);
        sums.add_dot(0, shadow, new_r);
        sums.0[2] += new_r.abs_squared();
        // One factor at a time, as their product may overflow.
        let unscaled = new_r.cast::<T::Wide>().scaled(self.x_scale);
        sums.0[3] += unscaled.scaled(weight).scaled(self.weight_scale).abs_squared();
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        let state = &mut *self.vectors.state.0;
        if self.length == C64::ZERO {
            state.halt = if state.dots.0[2].is_finite() { halt::BREAKDOWN } else { halt::DIVERGED };
            return;
        }
        state.half_steps_left -= 1;
        (state.norm, state.weighted_norm) = (sqrt(total.0[2]), sqrt(total.0[3]));
        state.halt = state.verdict();
        if !self.is_second {
            state.alpha = self.length;
            return;
        }
        let rho = total.dot(0);
        state.omega = self.length;
        state.beta = rho * Scalar::recip(state.rho) * state.alpha * Scalar::recip(state.omega);
        state.rho = rho;
        if state.halt == halt::RUNNING && !state.is_significant::<T>(rho, state.norm) {
            state.halt = halt::BREAKDOWN;
        }
    }
}

declare!("bicgstab_half_step": HalfStep<T>);
