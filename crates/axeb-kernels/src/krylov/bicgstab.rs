//! The vector updates and the scalar recurrence of right-preconditioned BiCGStab.
//!
//! ```text
//! p = r + beta (p - omega v)                          NewDirection
//! y = M^-1 p,  v = A y,  alpha = rho / (shadow' v)
//! x += alpha y,  r -= alpha v                         HalfStep, first
//! y = M^-1 r,  t = A y,  omega = t' r / t' t
//! x += omega y,  r -= omega t,  rho = shadow' r       HalfStep, second
//! ```

use bytemuck::{Pod, Zeroable};

use super::{Iterate, Run, halt};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::scalar::{split_mix, sqrt, unit_interval};
use crate::{C64, Kernel, Ptr, Scalar, Sums};

/// The scalars of a run, which start as zeros.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Scalars {
    shadow_norm: f64,
    rho: C64,
    alpha: C64,
    beta: C64,
    omega: C64,
}

impl Scalars {
    /// Whether `shadow' u` stands out from its rounding error, for a vector `u` of norm `norm`.
    #[inline(always)]
    fn is_significant<T: Scalar>(&self, dot: C64, norm: f64) -> bool {
        Scalar::abs(dot) > BREAKDOWN_COSINE * T::EPSILON * self.shadow_norm * norm
    }

    #[inline(always)]
    fn next_alpha<T: Scalar>(&self, run: &Run) -> Option<C64> {
        let (shadow_v, v_norm) = (run.dots.dot(0), sqrt(run.dots.0[2]));
        self.is_significant::<T>(shadow_v, v_norm).then(|| self.rho * Scalar::recip(shadow_v))
    }
}

/// The step that minimises `|r - omega t|`. Where `t` is orthogonal to `r` that is 0, which
/// would end the recurrence, so a step of fair length is taken instead.
#[inline(always)]
fn next_omega<T: Scalar>(run: &Run) -> Option<C64> {
    let (t_r, t_squared) = (Scalar::conj(run.dots.dot(0)), run.dots.0[2]);
    let t_norm = sqrt(t_squared);
    let omega = if Scalar::abs(t_r) > sqrt(T::EPSILON) * t_norm * run.norm {
        t_r.scaled(1.0 / t_squared)
    } else {
        C64::from_real(0.7 * run.norm / t_norm)
    };
    (Scalar::is_finite(omega) && omega != C64::ZERO).then_some(omega)
}

/// In units of epsilon. Long runs converge with cosines near epsilon, so the bound is below it.
const BREAKDOWN_COSINE: f64 = 1e-3;

/// What the three kernels work on.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Vectors<T> {
    /// `x` and `r`.
    pub iterate: Iterate<T>,
    /// The scalars.
    pub scalars: Ptr<Scalars>,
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
        let r = self.vectors.iterate.r.get(index);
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
        let scalars = &mut *self.vectors.scalars.0;
        scalars.rho = total.dot(0);
        scalars.shadow_norm = sqrt(total.0[2]);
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
        let scalars = &*self.vectors.scalars.0;
        (self.beta, self.minus_omega) = (scalars.beta.cast(), (-scalars.omega).cast());
    }

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, index: usize, _: &mut Sums) {
        let Vectors { iterate: Iterate { r, .. }, p, v, .. } = self.vectors;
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
    is_second: bool,
}

impl<T: Scalar> HalfStep<T> {
    /// The first or the second half of an iteration on these vectors.
    pub fn new(vectors: Vectors<T>, is_second: bool) -> Self {
        let (x_step, r_step) = (T::ZERO, T::ZERO);
        Self { vectors, length: C64::ZERO, x_step, r_step, is_second }
    }
}

impl<T: Scalar> Kernel for HalfStep<T> {
    const SUMS: usize = 4;

    #[inline(always)]
    unsafe fn begin(&mut self) {
        self.vectors.iterate.begin();
        let (run, scalars) = (&*self.vectors.iterate.run.0, &*self.vectors.scalars.0);
        let length =
            if self.is_second { next_omega::<T>(run) } else { scalars.next_alpha::<T>(run) };
        self.length = length.unwrap_or(C64::ZERO);
        self.x_step = self.length.scaled(run.targets.x_scale).cast();
        self.r_step = (-self.length).cast();
    }

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, index: usize, sums: &mut Sums) {
        if self.length == C64::ZERO {
            return;
        }
        let Vectors { iterate, shadow, v, t, y, .. } = self.vectors;
        let Iterate { x, r, .. } = iterate;
        let image = if self.is_second { t } else { v };
        let shadow = if self.is_second { shadow.get(index) } else { T::ZERO };
        let weight = iterate.weight(index);
        let new_x = self.x_step.mul_add(y.get(index), x.get(index));
        let new_r = self.r_step.mul_add(image.get(index), r.get(index));
        x.set(index, new_x);
        r.set(index, new_r);
        sums.add_dot(0, shadow, new_r);
        iterate.measure(new_r, weight, sums);
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        let (run, scalars) = (&mut *self.vectors.iterate.run.0, &mut *self.vectors.scalars.0);
        if self.length == C64::ZERO {
            run.halt = if run.dots.0[2].is_finite() { halt::BREAKDOWN } else { halt::DIVERGED };
            return;
        }
        run.record_measured(total);
        if !self.is_second {
            scalars.alpha = self.length;
            return;
        }
        let rho = total.dot(0);
        scalars.omega = self.length;
        scalars.beta =
            rho * Scalar::recip(scalars.rho) * scalars.alpha * Scalar::recip(scalars.omega);
        scalars.rho = rho;
        if !scalars.is_significant::<T>(rho, run.norm) {
            run.halt_if_running(halt::BREAKDOWN);
        }
    }
}

declare!("bicgstab_half_step": HalfStep<T>);
