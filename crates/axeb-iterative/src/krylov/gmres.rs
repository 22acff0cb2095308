//! Flexible GMRES. A run is one cycle, and its `w` is kept in `r`.

use std::mem::offset_of;

use axeb_core::{C64, Result, Scalar};
use axeb_device::{Buffer, Device, Launch};
use axeb_kernels::Ptr;
use axeb_kernels::krylov::Run;
use axeb_kernels::krylov::gmres::{
    Append, BackSubstitute, LeastSquares, Rotate, Rotation, Scalars,
};

use super::recurrence::{Context, Recurrence, field};
use crate::basis::{Basis, Pass};

pub(super) struct Gmres<T: Scalar> {
    scalars: Buffer<Scalars>,
    /// `V`, which is orthonormal.
    v: Basis<T>,
    /// `Z = M^-1 V`. It is kept, so `M` may differ from one application to the next.
    z: Basis<T>,
    /// The coefficients of each pass of Gram-Schmidt.
    passes: [Buffer<C64>; 2],
    rotations: Buffer<Rotation>,
    triangle: Buffer<C64>,
}

impl<T: Scalar> Gmres<T> {
    pub fn new(device: &Device, rows: usize, capacity: usize) -> Result<Self> {
        Ok(Self {
            scalars: device.zeros(1)?,
            v: Basis::new(device, rows, capacity)?,
            z: Basis::new(device, rows, capacity)?,
            passes: [device.zeros(capacity)?, device.zeros(capacity)?],
            rotations: device.zeros(capacity)?,
            triangle: device.zeros(capacity.saturating_mul(capacity - 1) / 2)?,
        })
    }

    fn least_squares(&self, on: &Context<T>) -> LeastSquares {
        LeastSquares {
            run: on.iterate.run,
            scalars: self.scalars.ptr(),
            capacity: self.rotations.len(),
            rotations: self.rotations.ptr(),
            triangle: self.triangle.ptr(),
        }
    }

    fn columns(&self) -> Ptr<u32> {
        field(self.scalars.ptr(), offset_of!(Scalars, columns))
    }
}

impl<T: Scalar> Recurrence<T> for Gmres<T> {
    fn moves_x(&self) -> bool {
        false
    }

    unsafe fn start(&mut self, _: &Context<T>, run: &Run, _: u64) -> Result<()> {
        self.scalars.write(&[Scalars::new(run)])
    }

    unsafe fn iterate(&self, on: &Context<T>) -> Result<()> {
        let ([v, z], w, columns) = (on.spare(), on.iterate.r, self.columns());
        let vectors = field(self.scalars.ptr(), offset_of!(Scalars, vectors));
        let norm_squared = field(self.scalars.ptr(), offset_of!(Scalars, norm_squared));
        let passes = self.passes.each_ref().map(Buffer::ptr);
        let rotate = Rotate { problem: self.least_squares(on), passes, epsilon: T::EPSILON };
        // SAFETY: the trait's contract, and the run halts when the bases are full.
        unsafe {
            on.launch(Append::new(self.v.first(columns), w).normalized(norm_squared, v))?;
            on.precondition(v, z)?;
            on.launch(Append::new(self.z.first(columns), z))?;
            on.apply_operator(z, w)?;
            for (coefficients, norm_squared) in [(passes[0], Ptr::NULL), (passes[1], norm_squared)]
            {
                let pass = Pass { count: vectors, w, coefficients, norm_squared };
                self.v.dots(pass, on.halt())?;
                on.system.add_up(coefficients.cast(), 2 * self.rotations.len())?;
                self.v.subtract(pass, on.halt())?;
            }
            on.system.add_up(norm_squared, 1)?;
            Launch::new(rotate, 1).unless(on.halt()).run(on.system.device())
        }
    }

    unsafe fn settle(&self, on: &Context<T>) -> Result<()> {
        let (device, coefficients) = (on.system.device(), self.passes[0].ptr());
        let back_substitute = BackSubstitute { problem: self.least_squares(on), coefficients };
        let (count, x) = (self.columns(), on.iterate.x);
        let move_x = Pass { count, w: x, coefficients, norm_squared: Ptr::NULL };
        // SAFETY: the trait's contract.
        unsafe {
            Launch::new(back_substitute, 1).run(device)?;
            self.z.subtract(move_x, Ptr::NULL)
        }
    }
}
