//! Right-preconditioned BiCGStab.

use axeb_core::{Result, Scalar};
use axeb_device::{Buffer, Device};
use axeb_kernels::krylov::Run;
use axeb_kernels::krylov::bicgstab::{HalfStep, NewDirection, Scalars, Start, Vectors};

use super::recurrence::{Context, Recurrence};

pub(super) struct Bicgstab<T> {
    scalars: Buffer<Scalars>,
    shadow: Buffer<T>,
    p: Buffer<T>,
    v: Buffer<T>,
}

impl<T: Scalar> Bicgstab<T> {
    pub fn new(device: &Device, rows: usize) -> Result<Self> {
        let vector = || device.zeros(rows);
        Ok(Self { scalars: device.zeros(1)?, shadow: vector()?, p: vector()?, v: vector()? })
    }

    fn vectors(&self, on: &Context<T>) -> Vectors<T> {
        let [t, y] = on.spare();
        Vectors {
            iterate: on.iterate,
            scalars: self.scalars.ptr(),
            shadow: self.shadow.ptr(),
            p: self.p.ptr(),
            v: self.v.ptr(),
            t,
            y,
        }
    }
}

impl<T: Scalar> Recurrence<T> for Bicgstab<T> {
    fn steps_per_iteration(&self) -> u32 {
        2
    }

    /// Where the residual has failed as a shadow, a random one is tried.
    unsafe fn start(&mut self, on: &Context<T>, _: &Run, attempt: u64) -> Result<()> {
        self.scalars.clear()?;
        // SAFETY: the trait's contract.
        unsafe { on.reduce(Start { vectors: self.vectors(on), seed: attempt }) }
    }

    unsafe fn iterate(&self, on: &Context<T>) -> Result<()> {
        let vectors @ Vectors { shadow, p, v, t, y, .. } = self.vectors(on);
        let r = on.iterate.r;
        // SAFETY: the trait's contract.
        unsafe {
            on.launch(NewDirection::new(vectors))?;
            for (is_second, source, image, partner) in [(false, p, v, shadow), (true, r, t, r)] {
                on.precondition(source, y)?;
                on.multiply([y, image, partner])?;
                on.reduce(HalfStep::new(vectors, is_second))?;
            }
        }
        Ok(())
    }
}
