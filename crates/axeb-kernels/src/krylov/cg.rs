//! Preconditioned conjugate gradients.
//!
//! ```text
//! x += alpha p,  p = z + (rho / previous rho) p       NewDirection
//! q = A p,  alpha = rho / p' q
//! r -= alpha q                                        Step
//! z = M^-1 r,  rho = r' z                             in Step, if M is diagonal
//! ```
//!
//! `x` lags by a step, which saves reading `p` once more. A last [`NewDirection`] settles it.

use bytemuck::{Pod, Zeroable};

use super::{Iterate, Preconditioned, halt};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::{Kernel, Ptr, Scalar, Sums};

/// The scalars of a run, which start as zeros.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Scalars {
    /// `r' z`, in the first slot. It comes first, so a pointer to the scalars is a pointer to it.
    rho: Sums,
    previous_rho: f64,
    /// The last `p' A p`.
    curvature: f64,
    /// The multiple of `p` that `x` still lacks.
    x_step: f64,
}

impl Scalars {
    /// Why there is no step along a direction of this curvature, or [`halt::RUNNING`]. `A` and `M`
    /// may each be definite of either sign.
    #[inline(always)]
    fn obstacle(&self, curvature: f64) -> u32 {
        let flips = |before: f64, now: f64| before != 0.0 && (before > 0.0) != (now > 0.0);
        let rho = self.rho.0[0];
        if !rho.is_finite() || !curvature.is_finite() {
            halt::DIVERGED
        } else if rho == 0.0 {
            halt::BREAKDOWN
        } else if flips(self.previous_rho, rho) {
            halt::INDEFINITE_PRECONDITIONER
        } else if curvature == 0.0 || flips(self.curvature, curvature) {
            halt::INDEFINITE
        } else {
            halt::RUNNING
        }
    }
}

/// What the two kernels work on.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Vectors<T> {
    /// `x` and `r`.
    pub iterate: Iterate<T>,
    /// The scalars.
    pub scalars: Ptr<Scalars>,
    /// The search direction, which starts as zeros.
    pub p: Ptr<T>,
    /// `A p`.
    pub q: Ptr<T>,
    /// `M^-1 r`.
    pub z: Preconditioned<T>,
}

/// Moves `x` along `p`, and turns `p`. Moves 5n values, or 6n with Jacobi.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct NewDirection<T> {
    vectors: Vectors<T>,
    x_step: T,
    beta: T,
}

impl<T: Scalar> NewDirection<T> {
    /// The kernel on these vectors.
    pub fn new(vectors: Vectors<T>) -> Self {
        Self { vectors, x_step: T::ZERO, beta: T::ZERO }
    }
}

impl<T: Scalar> Kernel for NewDirection<T> {
    #[inline(always)]
    unsafe fn begin(&mut self) {
        self.vectors.z.begin();
        let Scalars { rho, previous_rho, x_step, .. } = self.vectors.scalars.get(0);
        self.x_step = T::from_real(x_step);
        self.beta = T::from_real(if previous_rho == 0.0 { 0.0 } else { rho.0[0] / previous_rho });
    }

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, index: usize, _: &mut Sums) {
        let Vectors { iterate: Iterate { x, r, .. }, p, z, .. } = self.vectors;
        let (old_x, old_p, z) = (x.get(index), p.get(index), z.get(index, r));
        x.set(index, self.x_step.mul_add(old_p, old_x));
        p.set(index, self.beta.mul_add(old_p, z));
    }
}

declare!("cg_direction": NewDirection<T>);

/// Moves `r`, and tests it. Moves 3n values, and n more each for Jacobi and for the weights.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Step<T> {
    vectors: Vectors<T>,
    r_step: T,
}

impl<T: Scalar> Step<T> {
    /// The kernel on these vectors.
    pub fn new(vectors: Vectors<T>) -> Self {
        Self { vectors, r_step: T::ZERO }
    }

    #[inline(always)]
    unsafe fn curvature(&self) -> f64 {
        (*self.vectors.iterate.run.0).dots.0[0]
    }
}

impl<T: Scalar> Kernel for Step<T> {
    const SUMS: usize = 4;

    #[inline(always)]
    unsafe fn begin(&mut self) {
        self.vectors.iterate.begin();
        self.vectors.z.begin();
        self.r_step = T::from_real(-(*self.vectors.scalars.0).rho.0[0] / self.curvature());
    }

    /// A step that [`Step::finish`] refuses spoils only `r`, which the next run recomputes.
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, index: usize, sums: &mut Sums) {
        let Vectors { iterate, q, z, .. } = self.vectors;
        let (weight, factor) = (iterate.weight(index), z.factor(index));
        let r = self.r_step.mul_add(q.get(index), iterate.r.get(index));
        sums.add_dot(0, r, factor * r);
        iterate.r.set(index, r);
        iterate.measure(r, weight, sums);
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        let (curvature, iterate) = (self.curvature(), self.vectors.iterate);
        let (run, scalars) = (&mut *iterate.run.0, &mut *self.vectors.scalars.0);
        run.halt = scalars.obstacle(curvature);
        if run.halt != halt::RUNNING {
            scalars.x_step = 0.0;
            return;
        }
        scalars.x_step = -self.r_step.re() * iterate.x_scale;
        (scalars.previous_rho, scalars.curvature) = (scalars.rho.0[0], curvature);
        scalars.rho.0[0] = total.0[0];
        run.record_measured(total);
    }
}

declare!("cg_step": Step<T>);
