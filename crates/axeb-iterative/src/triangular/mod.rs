//! Sparse triangular solves: the memory and the launches of `axeb_kernels::triangular`.

mod analysis;
mod form;
mod inverse;
mod pattern;
mod plan;
mod substitution;

use axeb_core::{Result, Scalar, require};
use axeb_device::{Buffer, Device, Launch};
use axeb_kernels::Ptr;
use axeb_kernels::triangular::{CopyPanel, Panel};

use crate::Values;
pub use form::{Layout, Operation, RightSides, TriangularForm};
pub(crate) use inverse::{Inverse, fuller_triangle};
pub use pattern::GivenPattern;
pub use plan::TriangularPlan;
use substitution::Substitution;

/// Right-hand sides are solved for so many at a time, which bounds the working memory.
const PANEL_COLUMNS: usize = 64;
/// With fewer columns, a GPU's cache holds what it reads across them.
const GPU_TURNED_COLUMNS: usize = 24;

/// An analysed triangle, or a factor and its transpose, on a device.
pub struct Triangular<T> {
    device: Device,
    pattern: GivenPattern,
    /// One, or two in turn.
    substitutions: Vec<Substitution<T>>,
    /// On a GPU, where the host's values wait.
    staging: Buffer<T>,
    has_values: bool,
}

impl<T: Scalar> Triangular<T> {
    /// Takes the memory for the triangle. Values come with [`Triangular::update`].
    pub fn analyze(device: &Device, plan: &TriangularPlan) -> Result<Self> {
        let (_, stored) = plan.pattern.size();
        let substitutions = plan.steps.iter().map(|step| Substitution::new(device, step));
        let mut triangular = Self {
            device: device.clone(),
            pattern: plan.pattern.clone(),
            substitutions: substitutions.collect::<Result<_>>()?,
            staging: device.unwritten(device.gpu_info().map_or(0, |_| stored))?,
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
        self.pattern.size().0
    }

    /// Takes new values, as [`crate::System::update`] does.
    pub fn update(&mut self, values: Values<T>) -> Result<()> {
        match values {
            Values::Matrix(_) => values.check_fit(
                self.pattern.on_host()?,
                self.pattern.block_size(),
                &self.device,
            )?,
            _ => values.check_len(self.pattern.size().1, &self.device)?,
        }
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
        let place_of =
            |index| Ok(self.pattern.on_host()?.place_of_value(self.pattern.block_size(), index));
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
                // SAFETY: the caller's contract.
                unsafe { self.run_panel([panel(b), panel(x)], count, sides.scale)? };
            }
            Ok(())
        })
    }

    /// Vectors that lie column by column are turned first, where that is quicker.
    unsafe fn run_panel(&self, [b, x]: [Panel<T>; 2], count: usize, scale: T) -> Result<()> {
        let (rows, on_gpu) = (self.rows(), self.device.gpu_info().is_some());
        let fewest_turned = if on_gpu { GPU_TURNED_COLUMNS } else { 2 };
        // SAFETY, throughout: the caller's contract, and the scratch holds its panels.
        if x.column_stride == 1 || count < fewest_turned {
            return unsafe { self.substitute(b, [x, x], count, scale) };
        }
        // A GPU is quicker out of place.
        let offset = if on_gpu { rows * count } else { 0 };
        let scratch = self.device.scratch(offset + rows * count)?;
        let by_rows =
            |first| Panel { first: scratch.ptr().at(first), row_stride: count, column_stride: 1 };
        let (turned, results) = (by_rows(0), [by_rows(offset), by_rows(0)]);
        let copy = |from, to| {
            let kernel = CopyPanel::new(from, to, (rows, count));
            unsafe { Launch::new(kernel, kernel.items()).run(&self.device) }
        };
        copy(b, turned)?;
        unsafe { self.substitute(turned, results, count, scale)? };
        copy(results[self.substitutions.len() - 1], x)
    }

    /// Each substitution writes its own one of `results`.
    unsafe fn substitute(
        &self,
        mut input: Panel<T>,
        results: [Panel<T>; 2],
        count: usize,
        mut scale: T,
    ) -> Result<()> {
        for (substitution, output) in self.substitutions.iter().zip(results) {
            // SAFETY: the caller's contract.
            unsafe { substitution.run(input, output, count, scale)? };
            (input, scale) = (output, T::ONE);
        }
        Ok(())
    }
}
