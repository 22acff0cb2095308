//! Preconditioned MINRES, after Paige and Saunders. `u` is a Lanczos vector, times its `beta`.
//!
//! ```text
//! q = A v,  alpha = v' q
//! u = q - (alpha / beta) u - (beta / previous beta) previous u      Lanczos
//! z = M^-1 u,  next beta = sqrt(u' z)                               in Lanczos, if M is diagonal
//! w = (v - delta w - epsilon previous w) / gamma,  x += phi w       Step
//! r = sine^2 r - (phi / gamma) u,  v = z / next beta                Step
//! ```
//!
//! The method minimises `r' M^-1 r`. It carries `r` as well, as the tolerance is on `r' r`.

use bytemuck::{Pod, Zeroable};

use super::{Iterate, Preconditioned, halt};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::scalar::sqrt;
use crate::{C64, Kernel, Ptr, Scalar, Sums};

/// The scalars of a run, which start as zeros.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Scalars {
    /// `u' z`, in the first slot. It comes first, so a pointer to the scalars is a pointer to it.
    next_beta_squared: Sums,
    beta: f64,
    previous_beta: f64,
    /// The last reflection of the tridiagonal matrix.
    cosine: f64,
    sine: f64,
    /// What the reflections so far make of the two entries above the next diagonal one.
    delta_bar: f64,
    epsilon: f64,
    /// `sqrt(r' M^-1 r)`.
    phi_bar: f64,
}

/// A column of the reflected tridiagonal matrix, and what follows from it.
struct Column {
    next_beta: f64,
    delta: f64,
    gamma: f64,
    cosine: f64,
    sine: f64,
}

impl Scalars {
    #[inline(always)]
    fn next_beta(&self) -> f64 {
        sqrt(self.next_beta_squared.0[0])
    }

    #[inline(always)]
    fn column(&self, alpha: f64) -> Column {
        let next_beta = self.next_beta();
        let delta = self.cosine * self.delta_bar + self.sine * alpha;
        let gamma_bar = self.sine * self.delta_bar - self.cosine * alpha;
        let gamma = Scalar::abs(C64::new(gamma_bar, next_beta));
        Column { next_beta, delta, gamma, cosine: gamma_bar / gamma, sine: next_beta / gamma }
    }

    /// Why there is no step that divides by `divisor`, or [`halt::RUNNING`].
    #[inline(always)]
    fn obstacle(&self, divisor: f64) -> u32 {
        if self.next_beta_squared.0[0] < 0.0 {
            halt::INDEFINITE_PRECONDITIONER
        } else if !divisor.is_finite() {
            halt::DIVERGED
        } else if divisor == 0.0 {
            halt::BREAKDOWN
        } else {
            halt::RUNNING
        }
    }
}

/// What the kernels work on. The three vectors that look back start as zeros.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Vectors<T> {
    /// `x` and `r`.
    pub iterate: Iterate<T>,
    /// The scalars.
    pub scalars: Ptr<Scalars>,
    /// The Lanczos vector, which starts as `r`.
    pub u: Ptr<T>,
    /// The one before it.
    pub previous_u: Ptr<T>,
    /// `M^-1 u`.
    pub z: Preconditioned<T>,
    /// `z / beta`.
    pub v: Ptr<T>,
    /// `A v`.
    pub q: Ptr<T>,
    /// The last direction in which `x` moved.
    pub w: Ptr<T>,
    /// The one before it.
    pub previous_w: Ptr<T>,
}

impl<T: Scalar> Vectors<T> {
    #[inline(always)]
    unsafe fn alpha(&self) -> f64 {
        (*self.iterate.run.0).dots.0[0]
    }
}

/// Begins a run, once `u' z` is known.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Start<T>(pub Vectors<T>);

impl<T: Scalar> Kernel for Start<T> {
    /// Nothing is summed, but only a kernel that reduces has a `finish`.
    const SUMS: usize = 1;

    #[inline(always)]
    unsafe fn begin(&mut self) {
        self.0.z.begin();
    }

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, index: usize, _: &mut Sums) {
        let Vectors { scalars, u, z, v, .. } = self.0;
        v.set(index, z.get(index, u).scaled(1.0 / (*scalars.0).next_beta()));
    }

    #[inline(always)]
    unsafe fn finish(&self, _: Sums) {
        let scalars = &mut *self.0.scalars.0;
        let beta = scalars.next_beta();
        (scalars.beta, scalars.phi_bar, scalars.cosine) = (beta, beta, -1.0);
        (*self.0.iterate.run.0).halt = scalars.obstacle(beta);
    }
}

declare!("minres_start": Start<T>);

/// The next Lanczos vector. Moves 5n values, or 6n with Jacobi.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Lanczos<T> {
    vectors: Vectors<T>,
    of_u: T,
    of_previous_u: T,
}

impl<T: Scalar> Lanczos<T> {
    /// The kernel on these vectors.
    pub fn new(vectors: Vectors<T>) -> Self {
        Self { vectors, of_u: T::ZERO, of_previous_u: T::ZERO }
    }
}

impl<T: Scalar> Kernel for Lanczos<T> {
    const SUMS: usize = 2;

    #[inline(always)]
    unsafe fn begin(&mut self) {
        self.vectors.z.begin();
        let Scalars { beta, previous_beta, .. } = *self.vectors.scalars.0;
        self.of_u = T::from_real(-self.vectors.alpha() / beta);
        if previous_beta != 0.0 {
            self.of_previous_u = T::from_real(-beta / previous_beta);
        }
    }

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, index: usize, sums: &mut Sums) {
        let Vectors { u, previous_u, z, q, .. } = self.vectors;
        let (factor, old_u) = (z.factor(index), u.get(index));
        let rest = self.of_previous_u.mul_add(previous_u.get(index), q.get(index));
        let new_u = self.of_u.mul_add(old_u, rest);
        sums.add_dot(0, new_u, factor * new_u);
        previous_u.set(index, old_u);
        u.set(index, new_u);
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        (*self.vectors.scalars.0).next_beta_squared.0[0] = total.0[0];
    }
}

declare!("minres_lanczos": Lanczos<T>);

/// Moves `x` and `r`, and tests the new residual. Moves 11n to 13n values.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Step<T> {
    vectors: Vectors<T>,
    obstacle: u32,
    /// The multiples of `v`, `w` and the previous `w` in the new `w`.
    w_terms: [T; 3],
    /// The multiples of `r` and `u` in the new `r`.
    r_terms: [T; 2],
    x_step: f64,
    v_scale: f64,
}

impl<T: Scalar> Step<T> {
    /// The kernel on these vectors.
    pub fn new(vectors: Vectors<T>) -> Self {
        let (w_terms, r_terms) = ([T::ZERO; 3], [T::ZERO; 2]);
        Self { vectors, obstacle: halt::RUNNING, w_terms, r_terms, x_step: 0.0, v_scale: 0.0 }
    }
}

impl<T: Scalar> Kernel for Step<T> {
    const SUMS: usize = 4;

    #[inline(always)]
    unsafe fn begin(&mut self) {
        self.vectors.iterate.begin();
        self.vectors.z.begin();
        let scalars = &*self.vectors.scalars.0;
        let Column { next_beta, delta, gamma, cosine, sine } = scalars.column(self.vectors.alpha());
        let phi = cosine * scalars.phi_bar;
        let over_gamma = |numerator: f64| T::from_real(numerator / gamma);
        self.obstacle = scalars.obstacle(gamma);
        self.w_terms = [over_gamma(1.0), over_gamma(-delta), over_gamma(-scalars.epsilon)];
        self.r_terms = [T::from_real(sine * sine), over_gamma(-phi)];
        self.x_step = phi;
        self.v_scale = 1.0 / next_beta;
    }

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, index: usize, sums: &mut Sums) {
        if self.obstacle != halt::RUNNING {
            return;
        }
        let Vectors { iterate, u, z, v, w, previous_w, .. } = self.vectors;
        let ([of_v, of_w, of_previous_w], [of_r, of_u]) = (self.w_terms, self.r_terms);
        let (weight, factor, old_w) = (iterate.weight(index), z.factor(index), w.get(index));
        let new_v = (factor * z.source(u).get(index)).scaled(self.v_scale);
        let looking_back = of_w.mul_add(old_w, of_previous_w * previous_w.get(index));
        let new_w = of_v.mul_add(v.get(index), looking_back);
        // `phi` and `w` each have the size of the root of `x / x_scale`: they go together first.
        let shift = new_w.cast::<T::Wide>().scaled(self.x_step).scaled(iterate.x_scale);
        let new_x = iterate.x.get(index) + shift.cast();
        let new_r = of_r.mul_add(iterate.r.get(index), of_u * u.get(index));
        previous_w.set(index, old_w);
        w.set(index, new_w);
        v.set(index, new_v);
        iterate.x.set(index, new_x);
        iterate.r.set(index, new_r);
        iterate.measure(new_r, weight, sums);
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        let scalars = &mut *self.vectors.scalars.0;
        let Column { next_beta, cosine, sine, .. } = scalars.column(self.vectors.alpha());
        let run = &mut *self.vectors.iterate.run.0;
        if self.obstacle != halt::RUNNING {
            run.halt = self.obstacle;
            return;
        }
        scalars.epsilon = scalars.sine * next_beta;
        scalars.delta_bar = -scalars.cosine * next_beta;
        (scalars.cosine, scalars.sine) = (cosine, sine);
        (scalars.previous_beta, scalars.beta) = (scalars.beta, next_beta);
        scalars.phi_bar *= sine;
        run.record_measured(total);
        if next_beta == 0.0 {
            run.halt_if_running(halt::BREAKDOWN);
        }
    }
}

declare!("minres_step": Step<T>);
