//! MINRES. With a diagonal preconditioner, an iteration is three launches.

use axeb_core::{Result, Scalar};
use axeb_device::{Buffer, Device};
use axeb_kernels::krylov::Run;
use axeb_kernels::krylov::minres::{Lanczos, Scalars, Start, Step, Vectors};

use super::recurrence::{Context, Recurrence};

/// A step has so many loads in flight that it needs registers more than threads.
const STEP_THREADS: usize = 512;

pub(super) struct Minres<T> {
    scalars: Buffer<Scalars>,
    u: Buffer<T>,
    previous_u: Buffer<T>,
    v: Buffer<T>,
    w: Buffer<T>,
    previous_w: Buffer<T>,
}

impl<T: Scalar> Minres<T> {
    pub fn new(device: &Device, rows: usize) -> Result<Self> {
        let vector = || device.zeros(rows);
        Ok(Self {
            scalars: device.zeros(1)?,
            u: vector()?,
            previous_u: vector()?,
            v: vector()?,
            w: vector()?,
            previous_w: vector()?,
        })
    }

    fn vectors(&self, on: &Context<T>) -> Vectors<T> {
        Vectors {
            iterate: on.iterate,
            scalars: self.scalars.ptr(),
            u: self.u.ptr(),
            previous_u: self.previous_u.ptr(),
            z: on.preconditioned(),
            v: self.v.ptr(),
            q: on.spare()[0],
            w: self.w.ptr(),
            previous_w: self.previous_w.ptr(),
        }
    }
}

impl<T: Scalar> Recurrence<T> for Minres<T> {
    unsafe fn start(&mut self, on: &Context<T>, _: &Run, _: u64) -> Result<()> {
        self.scalars.clear()?;
        self.u.copy_from(on.r)?;
        for vector in [&mut self.previous_u, &mut self.w, &mut self.previous_w] {
            vector.clear()?;
        }
        // SAFETY: the trait's contract.
        unsafe {
            on.precondition_and_dot(self.u.ptr(), self.scalars.ptr().cast())?;
            on.launch(Start(self.vectors(on)))
        }
    }

    unsafe fn iterate(&self, on: &Context<T>) -> Result<()> {
        let vectors @ Vectors { scalars, u, v, q, .. } = self.vectors(on);
        let step = on.system.matrix.layout.over_rows(Step::new(vectors));
        // SAFETY: the trait's contract.
        unsafe {
            on.multiply([v, q, v])?;
            on.reduce(Lanczos::new(vectors))?;
            if on.stores_preconditioned() {
                on.precondition_and_dot(u, scalars.cast())?;
            }
            if on.system.place_for_sums().is_some() {
                return on.reduce(Step::new(vectors));
            }
            step.resident_threads(STEP_THREADS).unless(on.halt()).run(on.system.device())
        }
    }
}
