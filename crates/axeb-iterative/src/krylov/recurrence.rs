//! What a Krylov method has to supply, and what it is given to work with.

use std::mem::offset_of;

use axeb_core::{Result, Scalar};
use axeb_device::{Buffer, Halt, Launch};
use axeb_kernels::entry::Declared;
use axeb_kernels::krylov::{Dot, Iterate, Preconditioned, Run, Split};
use axeb_kernels::{Ptr, Sums};

use crate::System;

/// The vectors of a method, and its launches.
///
/// # Safety
///
/// In every call, the context is of the device and the size that the recurrence was made for.
pub(super) trait Recurrence<T: Scalar>: Send + Sync {
    /// How often an iteration tests the residual.
    fn steps_per_iteration(&self) -> u32 {
        1
    }

    /// Whether `x` keeps up with the iterations, at least nearly.
    fn moves_x(&self) -> bool {
        true
    }

    /// Whether its preconditioner is the inverse, but for rounding.
    fn is_exact(&self) -> bool {
        false
    }

    /// Begins `run` from `r`. `attempt` is 0 unless the last run brought no progress, and then
    /// differs each time.
    unsafe fn start(&mut self, on: &Context<T>, run: &Run, attempt: u64) -> Result<()>;

    /// Queues an iteration, always with the same launches.
    unsafe fn iterate(&self, on: &Context<T>) -> Result<()>;

    /// Ends a run, halted or not: brings `x` up to date.
    unsafe fn settle(&self, _on: &Context<T>) -> Result<()> {
        Ok(())
    }
}

/// A system, and the iterate that a recurrence improves. Once the run halts, its launches are
/// skipped.
///
/// # Safety
///
/// The pointers that its functions are given, in kernels too, are to vectors of the system.
pub(super) struct Context<'a, T: Scalar> {
    pub system: &'a System<T>,
    pub iterate: Iterate<T>,
    /// What `iterate.r` points to.
    pub r: &'a Buffer<T>,
}

impl<T: Scalar> Context<'_, T> {
    pub fn halt(&self) -> Halt {
        self.iterate.run.cast()
    }

    /// Two vectors that are the recurrence's for the length of a run.
    pub fn spare(&self) -> [Ptr<T>; 2] {
        self.system.spare.each_ref().map(Buffer::ptr)
    }

    /// Queues a kernel over all entries.
    pub unsafe fn launch(&self, kernel: impl Declared) -> Result<()> {
        let launch = self.system.matrix.layout.over_rows(kernel).unless(self.halt());
        // SAFETY: the caller's contract.
        unsafe { launch.run(self.system.device()) }
    }

    /// The same for one whose sums advance the recurrence. They are those of all ranks.
    pub unsafe fn reduce<K: Declared>(&self, kernel: K) -> Result<()>
    where
        Split<K>: Declared,
    {
        // SAFETY, throughout: the caller's contract.
        let Some(sums) = self.system.place_for_sums() else {
            return unsafe { self.launch(kernel) };
        };
        let finish = Launch::new(Split { kernel, sums, finishes: true }, 0).unless(self.halt());
        unsafe {
            self.launch(Split { kernel, sums, finishes: false })?;
            self.system.add_up(sums.cast(), K::SUMS)?;
            finish.run(self.system.device())
        }
    }

    /// Queues `y = A x`.
    pub unsafe fn apply_operator(&self, x: Ptr<T>, y: Ptr<T>) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { self.system.apply_operator([x, y, x], Ptr::NULL, self.halt()) }
    }

    /// Queues `y = A x`, and `w' y` and `y' y` into [`Run::dots`].
    pub unsafe fn multiply(&self, [x, y, w]: [Ptr<T>; 3]) -> Result<()> {
        let dots = field(self.iterate.run, offset_of!(Run, dots));
        // SAFETY: the caller's contract.
        unsafe { self.system.apply_operator([x, y, w], dots, self.halt()) }
    }

    /// Queues `output = M^-1 input`.
    pub unsafe fn precondition(&self, input: Ptr<T>, output: Ptr<T>) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { self.system.apply_preconditioner(input, output, self.halt()) }
    }

    /// Where CG and MINRES find `M^-1 r`. If it must be stored, that is in the second spare vector.
    pub fn preconditioned(&self) -> Preconditioned<T> {
        self.system.preconditioner_in_passing().unwrap_or(Preconditioned::stored(self.spare()[1]))
    }

    /// Whether it must.
    pub fn stores_preconditioned(&self) -> bool {
        self.system.preconditioner_in_passing().is_none()
    }

    /// Queues what [`Context::preconditioned`] needs for this `r`, and `r' M^-1 r` into `result`.
    pub unsafe fn precondition_and_dot(&self, r: Ptr<T>, result: Ptr<Sums>) -> Result<()> {
        let z = self.preconditioned();
        // SAFETY: the caller's contract.
        unsafe {
            if self.stores_preconditioned() {
                self.precondition(r, self.spare()[1])?;
            }
            self.launch(Dot { r, z, result })?;
            self.system.add_up(result.cast(), 1)
        }
    }
}

/// The address of a field of a struct on the device.
pub(super) fn field<S: Copy, F>(whole: Ptr<S>, offset: usize) -> Ptr<F> {
    whole.cast::<u8>().at(offset).cast()
}
