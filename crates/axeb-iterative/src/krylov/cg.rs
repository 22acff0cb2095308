//! Conjugate gradients. With a diagonal preconditioner, an iteration is three launches.

use axeb_core::{Result, Scalar};
use axeb_device::{Buffer, Device};
use axeb_kernels::krylov::Run;
use axeb_kernels::krylov::cg::{NewDirection, Scalars, Step, Vectors};

use super::recurrence::{Context, Recurrence};
use super::refinement::correct;

pub(super) struct Cg<T> {
    scalars: Buffer<Scalars>,
    p: Buffer<T>,
}

impl<T: Scalar> Cg<T> {
    pub fn new(device: &Device, rows: usize) -> Result<Self> {
        Ok(Self { scalars: device.zeros(1)?, p: device.zeros(rows)? })
    }

    fn vectors(&self, on: &Context<T>) -> Vectors<T> {
        Vectors {
            iterate: on.iterate,
            scalars: self.scalars.ptr(),
            p: self.p.ptr(),
            q: on.spare()[0],
            z: on.preconditioned(),
        }
    }
}

impl<T: Scalar> Recurrence<T> for Cg<T> {
    unsafe fn start(&mut self, on: &Context<T>, _: &Run, _: u64) -> Result<()> {
        self.scalars.clear()?;
        self.p.clear()?;
        // SAFETY: the trait's contract.
        unsafe {
            if on.system.deflate() {
                correct(on, false)?;
            }
            on.precondition_and_dot(on.iterate.r, self.scalars.ptr().cast())
        }
    }

    unsafe fn iterate(&self, on: &Context<T>) -> Result<()> {
        let vectors @ Vectors { scalars, p, q, .. } = self.vectors(on);
        // SAFETY: the trait's contract.
        unsafe {
            on.launch(NewDirection::new(vectors))?;
            on.multiply([p, q, p])?;
            on.reduce(Step::new(vectors))?;
            if on.stores_preconditioned() {
                on.precondition_and_dot(on.iterate.r, scalars.cast())?;
            }
        }
        Ok(())
    }

    unsafe fn settle(&self, on: &Context<T>) -> Result<()> {
        let launch = on.system.matrix.layout.over_rows(NewDirection::new(self.vectors(on)));
        // SAFETY: the trait's contract.
        unsafe { launch.run(on.system.device()) }
    }
}
