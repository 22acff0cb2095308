//! The vectors of BiCGStab, and the launches that work on them.

use std::mem::offset_of;

use axeb_core::{Result, Scalar};
use axeb_device::{Buffer, Replay};
use axeb_kernels::bicgstab::{HalfStep, NewDirection, Start, State, Vectors};
use axeb_kernels::sliced::TrueResidual;
use axeb_kernels::{Ptr, Sums};

use crate::System;

/// Powers of two that bring the right-hand side near 1, so that no dot product overflows.
#[derive(Clone, Copy)]
pub(super) struct Scales {
    /// For `b`.
    pub plain: f64,
    /// For `W b`.
    pub weighted: f64,
}

/// Which `x`.
#[derive(Clone, Copy)]
pub(super) enum Iterate {
    Zero,
    Current,
    Promising,
}

/// A system and the vectors to solve it with, all in the layout's order.
pub(super) struct Workspace<T> {
    pub system: System<T>,
    pub b: Buffer<T>,
    pub x: Buffer<T>,
    /// The best `x` by its true residual.
    pub best_x: Buffer<T>,
    /// The best `x` of the current run by the recurrence, which may be mistaken.
    pub promising_x: Buffer<T>,
    r: Buffer<T>,
    shadow: Buffer<T>,
    p: Buffer<T>,
    v: Buffer<T>,
    state: Buffer<State>,
    norms: Buffer<Sums>,
    /// Whether the recurrence follows the row-scaled residual too.
    is_weighted: bool,
    iteration: Replay,
}

impl<T: Scalar> Workspace<T> {
    pub fn new(system: System<T>, is_weighted: bool) -> Result<Self> {
        let device = system.device();
        let vector = || device.zeros(system.rows());
        Ok(Self {
            b: vector()?,
            x: vector()?,
            best_x: vector()?,
            promising_x: vector()?,
            r: vector()?,
            shadow: vector()?,
            p: vector()?,
            v: vector()?,
            state: device.zeros(1)?,
            norms: device.zeros(1)?,
            is_weighted,
            iteration: Replay::default(),
            system,
        })
    }

    fn vectors(&self) -> Vectors<T> {
        Vectors {
            state: self.state.ptr(),
            x: self.x.ptr(),
            r: self.r.ptr(),
            shadow: self.shadow.ptr(),
            p: self.p.ptr(),
            v: self.v.ptr(),
            t: self.system.spare[0].ptr(),
            y: self.system.spare[1].ptr(),
            weights: if self.is_weighted { self.system.matrix.weights.ptr() } else { Ptr::NULL },
        }
    }

    /// Sets `r` to the scaled true residual of an iterate, and returns [`TrueResidual::result`].
    pub fn true_residual(&mut self, scales: Scales, of: Iterate) -> Result<Sums> {
        let matrix = &self.system.matrix;
        let kernel = TrueResidual {
            layout: matrix.layout.arrays(),
            values: matrix.values.ptr(),
            weights: matrix.weights.ptr(),
            b: self.b.ptr(),
            x: match of {
                Iterate::Zero => Ptr::NULL,
                Iterate::Current => self.x.ptr(),
                Iterate::Promising => self.promising_x.ptr(),
            },
            r: self.r.ptr(),
            scale: scales.plain,
            weight_scale: scales.weighted,
            result: self.norms.ptr(),
        };
        // SAFETY: every buffer was sized for this system in `new`.
        unsafe { matrix.layout.over_rows(kernel).run(self.system.device())? };
        self.norms.first()
    }

    /// Begins a run from `r`. `seed` is as in [`Start`].
    pub fn start(&mut self, state: State, seed: u64) -> Result<()> {
        self.state.write(&[state])?;
        let launch = self.system.matrix.layout.over_rows(Start { vectors: self.vectors(), seed });
        // SAFETY: every buffer was sized for this system in `new`.
        unsafe { launch.run(self.system.device()) }
    }

    /// Runs up to `count` iterations, and returns the state that they leave.
    pub fn iterate(&mut self, count: u32) -> Result<State> {
        let vectors = self.vectors();
        let System { matrix, preconditioner, .. } = &self.system;
        let (layout, device) = (&matrix.layout, self.system.device());
        let field = |offset| Ptr(vectors.state.0.cast::<u8>()).at(offset).0;
        let halt = Ptr(field(offset_of!(State, halt)).cast());
        let dots = Ptr(field(offset_of!(State, dots)).cast());
        let Vectors { r, shadow, p, v, t, y, .. } = vectors;
        // SAFETY: every buffer was sized for this system in `new`, and none is ever replaced.
        let mut launches = || unsafe {
            layout.over_rows(NewDirection::new(vectors)).unless(halt).run(device)?;
            for (is_second, source, image, partner) in [(false, p, v, shadow), (true, r, t, r)] {
                preconditioner.apply(matrix, source, y, halt)?;
                matrix.multiply([y, image, partner], dots, halt)?;
                layout.over_rows(HalfStep::new(vectors, is_second)).unless(halt).run(device)?;
            }
            Ok(())
        };
        // SAFETY: as above, so the launches are the same each time.
        let queued =
            (0..count).try_for_each(|_| unsafe { self.iteration.run(device, &mut launches) });
        queued.inspect_err(|_| self.system.is_interrupted = true)?;
        self.state.first()
    }
}
