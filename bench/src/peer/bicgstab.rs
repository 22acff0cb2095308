//! BiCGStab, preconditioned on the right, as a user of cuSPARSE and cuBLAS writes it.

use axeb::{Buffer, Device};

use super::cublas::Blas;
use super::{Ilu, Product, Real};
use crate::Result;

/// The vectors of one solve, ready to start from `x = 0`.
pub struct Bicgstab<T> {
    pub x: Buffer<T>,
    /// The first residual, which is `b`.
    shadow: Buffer<T>,
    r: Buffer<T>,
    p: Buffer<T>,
    v: Buffer<T>,
    t: Buffer<T>,
    preconditioned: Buffer<T>,
}

pub struct Outcome {
    /// In halves.
    pub iterations: f64,
    /// Whether the recurrence's residual met the tolerance.
    pub converged: bool,
}

impl<T: Real> Bicgstab<T> {
    pub fn new(device: &Device, b: &[T]) -> Result<Self> {
        let zeros = || device.zeros(b.len());
        let vectors = Self {
            x: zeros()?,
            shadow: device.upload(b)?,
            r: device.upload(b)?,
            p: zeros()?,
            v: zeros()?,
            t: zeros()?,
            preconditioned: zeros()?,
        };
        device.synchronize()?;
        Ok(vectors)
    }

    pub fn solve(
        &mut self,
        blas: &Blas<T>,
        a: &dyn Product<T>,
        ilu: &dyn Ilu<T>,
        rtol: f64,
        max_iterations: u32,
    ) -> Result<Outcome> {
        let Self { x, shadow, r, p, v, t, preconditioned } = self;
        let target = rtol * blas.norm(r)?;
        let outcome_at = |iterations: f64, residual: f64| {
            let converged = residual <= target;
            (converged || !residual.is_finite()).then_some(Outcome { iterations, converged })
        };
        let (mut rho, mut alpha, mut omega) = (1.0, 1.0, 1.0);
        for iteration in (1..=max_iterations).map(f64::from) {
            // p = r + beta (p - omega v)
            let previous_rho = std::mem::replace(&mut rho, blas.dot(shadow, r)?);
            blas.axpy(-omega, v, p)?;
            blas.scale(rho / previous_rho * (alpha / omega), p)?;
            blas.axpy(1.0, r, p)?;

            ilu.apply(p, preconditioned)?;
            a.multiply(preconditioned, v)?;
            alpha = rho / blas.dot(shadow, v)?;
            blas.axpy(alpha, preconditioned, x)?;
            blas.axpy(-alpha, v, r)?;
            if let Some(outcome) = outcome_at(iteration - 0.5, blas.norm(r)?) {
                return Ok(outcome);
            }

            ilu.apply(r, preconditioned)?;
            a.multiply(preconditioned, t)?;
            omega = blas.dot(t, r)? / blas.dot(t, t)?;
            blas.axpy(omega, preconditioned, x)?;
            blas.axpy(-omega, t, r)?;
            if let Some(outcome) = outcome_at(iteration, blas.norm(r)?) {
                return Ok(outcome);
            }
        }
        Ok(Outcome { iterations: max_iterations.into(), converged: false })
    }
}
