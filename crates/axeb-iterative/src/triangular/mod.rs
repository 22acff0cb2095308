//! Sparse triangular solves: the memory and the launches of `axeb_kernels::triangular`.

mod form;
mod inverse;
mod plan;
mod substitution;

use std::sync::Arc;

use axeb_core::{Pattern, Result, Scalar, require};
use axeb_device::{Buffer, Device};
use axeb_kernels::Ptr;
use axeb_kernels::triangular::Panel;

use crate::Values;
pub use form::{Layout, Operation, RightSides, TriangularForm};
pub(crate) use inverse::{Inverse, fuller_triangle};
pub use plan::TriangularPlan;
use substitution::Substitution;

/// Right-hand sides are solved for so many at a time, which bounds the working memory.
const PANEL_COLUMNS: usize = 64;

/// An analysed triangle, or a factor and its transpose, on a device.
pub struct Triangular<T> {
    device: Device,
    pattern: Arc<Pattern>,
    block_size: usize,
    /// One, or two in turn.
    substitutions: Vec<Substitution<T>>,
    /// On a GPU, where the host's values wait.
    staging: Buffer<T>,
    has_values: bool,
}

impl<T: Scalar> Triangular<T> {
    /// Takes the memory for the triangle. Values come with [`Triangular::update`].
    pub fn analyze(device: &Device, plan: &TriangularPlan) -> Result<Self> {
        let stored = plan.pattern.columns().len() * plan.block_size.pow(2);
        let substitutions = plan.steps.iter().map(|step| Substitution::new(device, step));
        let mut triangular = Self {
            device: device.clone(),
            pattern: Arc::clone(&plan.pattern),
            block_size: plan.block_size,
            substitutions: substitutions.collect::<Result<_>>()?,
            staging: device.zeros(device.gpu_info().map_or(0, |_| stored))?,
            has_values: false,
        };
        if device.is_rehearsal() {
            // SAFETY: a rehearsal touches no memory.
            unsafe {
                triangular.load(Ptr::NULL)?;
                triangular.run(Ptr::NULL, Ptr::NULL, RightSides::default())?;
            }
        }
        Ok(triangular)
    }

    /// Where it lives.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The number of scalar rows.
    pub fn rows(&self) -> usize {
        self.pattern.rows() * self.block_size
    }

    /// Takes new values, as [`crate::System::update`] does.
    pub fn update(&mut self, values: Values<T>) -> Result<()> {
        values.check_fit(&self.pattern, self.block_size, &self.device)?;
        self.has_values = false;
        let given = match values {
            Values::Device(buffer) => buffer.ptr(),
            Values::Matrix(a) => self.reach(a.values())?,
            Values::Host(values) => self.reach(values)?,
        };
        // SAFETY: the values fit the pattern, and are on the device.
        unsafe { self.load(given) }
    }

    /// An address from which the device can read host values.
    fn reach(&mut self, values: &[T]) -> Result<Ptr<T>> {
        if self.device.gpu_info().is_none() {
            return Ok(Ptr(values.as_ptr().cast_mut()));
        }
        self.staging.write(values)?;
        Ok(self.staging.ptr())
    }

    unsafe fn load(&mut self, given: Ptr<T>) -> Result<()> {
        let place_of = |index| self.pattern.place_of_value(self.block_size, index);
        for substitution in &mut self.substitutions {
            // SAFETY: the caller's contract.
            unsafe { substitution.load(given, place_of)? };
        }
        self.has_values = true;
        Ok(())
    }

    /// An error unless `len` values, called `name`, are so many right-hand sides.
    pub fn check_len(&self, name: &str, len: usize, count: usize) -> Result<()> {
        let rows = self.rows();
        require!(
            rows.checked_mul(count) == Some(len),
            "{name} has {len} values, which is not {count} times the {rows} rows of the matrix"
        );
        Ok(())
    }

    /// Queues a solve. Without `b`, `x` holds the right-hand sides.
    pub fn solve(
        &self,
        b: Option<&Buffer<T>>,
        x: &mut Buffer<T>,
        sides: RightSides<T>,
    ) -> Result<()> {
        for (name, buffer) in [("b", b.unwrap_or(x)), ("x", x)] {
            self.check_len(name, buffer.len(), sides.count)?;
            buffer.expect(name, &self.device, buffer.len())?;
        }
        // SAFETY: both were checked just now.
        unsafe { self.run(b.unwrap_or(x).ptr(), x.ptr(), sides) }
    }

    /// Solves in host memory. Without `b`, `x` holds the right-hand sides.
    pub fn solve_on_host(&self, b: Option<&[T]>, x: &mut [T], sides: RightSides<T>) -> Result<()> {
        self.check_len("b", b.unwrap_or(x).len(), sides.count)?;
        self.check_len("x", x.len(), sides.count)?;
        if self.device.gpu_info().is_some() {
            let mut vectors = self.device.scratch(x.len())?;
            vectors.write(b.unwrap_or(x))?;
            self.solve(None, &mut vectors, sides)?;
            return vectors.read(x);
        }
        let x = Ptr(x.as_mut_ptr());
        // SAFETY: both were checked just now, the CPU uses host memory, and `b` is only read.
        unsafe { self.run(b.map_or(x, |b| Ptr(b.as_ptr().cast_mut())), x, sides) }
    }

    /// `b` and `x` are the same or apart, and of the size that `sides` says.
    unsafe fn run(&self, b: Ptr<T>, x: Ptr<T>, sides: RightSides<T>) -> Result<()> {
        require!(
            self.has_values,
            "the solver has no values, or its last update failed: update first"
        );
        require!(sides.scale.is_finite(), "the scale factor is not a finite number");
        let rows = self.rows();
        let (row_stride, column_stride) = match sides.layout {
            Layout::ColumnMajor => (1, rows),
            Layout::RowMajor => (sides.count, 1),
        };
        self.device.install(rows, || {
            for first in (0..sides.count).step_by(PANEL_COLUMNS).take_while(|_| rows > 0) {
                let panel = |all: Ptr<T>| Panel {
                    first: all.at(first * column_stride),
                    row_stride,
                    column_stride,
                };
                let count = PANEL_COLUMNS.min(sides.count - first);
                let (mut input, mut scale) = (panel(b), sides.scale);
                for substitution in &self.substitutions {
                    // SAFETY: the caller's contract.
                    unsafe { substitution.run(input, panel(x), count, scale)? };
                    (input, scale) = (panel(x), T::ONE);
                }
            }
            Ok(())
        })
    }
}
