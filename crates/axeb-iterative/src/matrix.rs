//! A matrix on a device, in the sliced layout.

use std::ops::Range;
use std::sync::Arc;

use axeb_core::{Error, Pattern, Result, Scalar};
use axeb_device::{Buffer, Device, Halt, Launch};

use axeb_kernels::simt::WARP;
use axeb_kernels::sliced::{
    FindAsymmetry, HashAsymmetry, LoadValues, Multiply, Sliced, TrueResidual, UnloadValues,
    asymmetry_tolerance,
};
use axeb_kernels::vector::{Measure, Permute};
use axeb_kernels::{Ptr, Sums, first_marked};

use crate::Plan;
use crate::layout::Layout;
use crate::plan::is_fixed;

/// Host values reach a GPU through a buffer of about this size.
const STAGING_BYTES: usize = 32 << 20;

pub(crate) struct Matrix<T> {
    pub layout: Layout,
    pub pattern: Arc<Pattern>,
    pub values: Buffer<T>,
    /// For each scalar row, 1 / its largest entry, or 0 if it has none.
    pub weights: Buffer<f64>,
    /// `|A|inf`.
    pub norm: f64,
    /// What the last load found: `norm` comes first.
    pub measures: Buffer<Sums>,
    /// Where a kernel leaves what the host reads at once.
    result: Buffer<Sums>,
    staging: Buffer<T>,
}

/// The largest entries of a vector.
pub(crate) struct Extent {
    pub largest: f64,
    /// Of the entries times the row weights.
    pub largest_weighted: f64,
    /// In the caller's order.
    first_not_finite: Option<usize>,
}

impl<T: Scalar> Matrix<T> {
    /// A matrix of zeros.
    pub fn new(device: &Device, plan: &Plan<T>) -> Result<Self> {
        let mut matrix = Self::without_staging(device, plan)?;
        if device.gpu_info().is_some() {
            let (longest, all) =
                (matrix.layout.values_in(plan.longest_row), matrix.stored_values());
            matrix.staging = device.zeros((STAGING_BYTES / size_of::<T>()).clamp(longest, all))?;
        }
        Ok(matrix)
    }

    /// The same for a matrix that never takes values from the host.
    pub fn without_staging(device: &Device, plan: &Plan<T>) -> Result<Self> {
        let layout = Layout::new(device, plan)?;
        Ok(Self {
            pattern: Arc::clone(plan.levels.pattern()),
            values: device.zeros(layout.value_count())?,
            weights: device.zeros(layout.rows())?,
            norm: 0.0,
            measures: device.zeros(1)?,
            result: device.zeros(1)?,
            staging: device.zeros(0)?,
            layout,
        })
    }

    /// The matrix, for a kernel's arguments.
    pub fn sliced(&self) -> Sliced<T> {
        Sliced { layout: self.layout.arrays(), values: self.values.ptr() }
    }

    /// The number of values that the caller stores.
    pub fn stored_values(&self) -> usize {
        self.layout.values_in(self.pattern.columns().len())
    }

    /// Takes new values, in the caller's order, from the host.
    pub fn load_from_host(&mut self, values: &[T]) -> Result<()> {
        assert_eq!(values.len(), self.stored_values());
        self.measures.clear()?;
        let rows = self.layout.block_rows;
        if self.layout.device.gpu_info().is_none() {
            // SAFETY: the CPU reads host memory, and the kernel does not write to its source.
            unsafe { self.load_rows(Ptr(values.as_ptr().cast_mut()), 0..rows)? };
            return self.finish_load();
        }
        let mut first_row = 0;
        while first_row < rows {
            let starts = &self.pattern.row_starts()[first_row..];
            let offset = |start: u32| self.layout.values_in(start as usize);
            let first_value = offset(starts[0]);
            let fits = |&start: &u32| offset(start) - first_value <= self.staging.len();
            let count = starts.partition_point(fits) - 1;
            self.staging.write(&values[first_value..offset(starts[count])])?;
            let source = self.staging.ptr().back(first_value);
            // SAFETY: from `source`, the values of these rows lie in the staging buffer.
            unsafe { self.load_rows(source, first_row..first_row + count)? };
            first_row += count;
        }
        self.finish_load()
    }

    /// Takes new values, in the caller's order, from the device.
    pub fn load_from_device(&mut self, values: &Buffer<T>) -> Result<()> {
        assert!(values.len() == self.stored_values() && *values.device() == self.layout.device);
        self.measures.clear()?;
        // SAFETY: the buffer was checked just now.
        unsafe { self.load_rows(values.ptr(), 0..self.layout.block_rows)? };
        self.finish_load()
    }

    unsafe fn load_rows(&self, source: Ptr<T>, rows: Range<usize>) -> Result<()> {
        let kernel = LoadValues {
            layout: self.layout.arrays(),
            source,
            first_row: rows.start,
            end_row: rows.end,
            values: self.values.ptr(),
            weights: self.weights.ptr(),
            result: self.measures.ptr(),
        };
        let mut launch = self.layout.over_rows(kernel);
        // Threads share the cache lines of large blocks, which must last in L1 until all are done.
        if self.layout.block_size * size_of::<T>() > 32 {
            launch = launch.resident_threads(512);
        }
        // SAFETY: the caller vouches for `source`, and the rest is ours.
        unsafe { launch.run(&self.layout.device) }
    }

    fn finish_load(&mut self) -> Result<()> {
        let Sums([norm, not_finite, ..]) = self.measures.first()?;
        if let Some(index) = first_marked(not_finite) {
            let (row, column) = self.pattern.place_of_value(self.layout.block_size, index);
            return Err(Error::EntryNotFinite { row, column, precision: T::NAME });
        }
        self.norm = norm;
        Ok(())
    }

    /// The values, in the caller's order.
    pub fn to_host(&self) -> Result<Vec<T>> {
        let values = self.layout.device.zeros(self.stored_values())?;
        let kernel = UnloadValues { matrix: self.sliced(), target: values.ptr() };
        // SAFETY: all of it is ours.
        unsafe { self.layout.over_rows(kernel).run(&self.layout.device)? };
        values.to_vec()
    }

    /// The first entry that is not its mirror image, or the conjugate of that, as a row and a column.
    pub fn find_asymmetry(&self, conjugates: bool) -> Result<Option<(usize, usize)>> {
        let hash = HashAsymmetry { matrix: self.sliced(), conjugates, result: self.result.ptr() };
        // SAFETY: all of it is ours.
        unsafe { self.layout.over_rows(hash).run(&self.layout.device)? };
        if self.result.first()?.0 == Sums::ZERO.0 {
            return Ok(None);
        }
        let tolerance = asymmetry_tolerance::<T>();
        let kernel = FindAsymmetry {
            matrix: self.sliced(),
            conjugates,
            tolerance,
            result: self.result.ptr(),
        };
        // SAFETY: all of it is ours.
        unsafe { self.layout.over_rows(kernel).run(&self.layout.device)? };
        let index = first_marked(self.result.first()?.0[0]);
        Ok(index.map(|index| self.pattern.place_of_value(self.layout.block_size, index)))
    }

    /// Runs a [`TrueResidual`], and returns what it measures.
    ///
    /// # Safety
    ///
    /// The pointers are to vectors on the device, except that `x` may be left out.
    pub unsafe fn true_residual(&self, vectors: [Ptr<T>; 3], scales: [f64; 2]) -> Result<Sums> {
        let kernel = self.residual_kernel(vectors, scales, self.result.ptr());
        // SAFETY: the caller's contract.
        unsafe { self.layout.over_rows(kernel).run(&self.layout.device)? };
        self.result.first()
    }

    pub fn residual_kernel(
        &self,
        [b, x, r]: [Ptr<T>; 3],
        [scale, weight_scale]: [f64; 2],
        result: Ptr<Sums>,
    ) -> TrueResidual<T> {
        TrueResidual {
            layout: self.layout.arrays(),
            values: self.values.ptr(),
            weights: self.weights.ptr(),
            b,
            x,
            r,
            scale,
            weight_scale,
            result,
        }
    }

    /// Queues `y = A x`, and `w' y` and `y' y` into `dots` if that is given.
    ///
    /// # Safety
    ///
    /// The pointers are to vectors on the device, and `y` is apart from the others.
    pub unsafe fn multiply(
        &self,
        [x, y, w]: [Ptr<T>; 3],
        dots: Ptr<Sums>,
        halt: Halt,
    ) -> Result<()> {
        let Self { layout, values, .. } = self;
        let kernel = Multiply { layout: layout.arrays(), values: values.ptr(), x, y, w, dots };
        let mut launch = Launch::new(kernel, layout.slices).block_size(layout.block_size);
        // Blocks of any size want registers for their loads more than they want threads.
        if !is_fixed::<T>(layout.block_size) {
            launch = launch.resident_threads(512);
        }
        // SAFETY: the caller's contract.
        unsafe { launch.threads_per_item(WARP).unless(halt).run(&layout.device) }
    }

    /// Queues a copy of the caller's vector, called `name`, into the layout's order.
    pub fn import(&self, name: &str, from: &Buffer<T>, to: &mut Buffer<T>) -> Result<()> {
        self.permute(name, self.layout.arrays().row_at, from, to)
    }

    /// Queues a copy into the caller's vector, called `name`, in the caller's order.
    pub fn export(&self, name: &str, from: &Buffer<T>, to: &mut Buffer<T>) -> Result<()> {
        self.permute(name, self.layout.arrays().position_of, from, to)
    }

    fn permute(
        &self,
        name: &str,
        sources: Ptr<u32>,
        from: &Buffer<T>,
        to: &mut Buffer<T>,
    ) -> Result<()> {
        let device = &self.layout.device;
        from.expect(name, device, self.layout.rows())?;
        to.expect(name, device, self.layout.rows())?;
        // SAFETY: both vectors were checked just now.
        unsafe { self.gather(sources, from.ptr(), to.ptr()) }
    }

    /// Queues a copy in which block `i` of `output` is block `sources[i]` of `input`.
    ///
    /// # Safety
    ///
    /// `sources` is a permutation of the layout, and the others are two different vectors.
    pub unsafe fn gather(&self, sources: Ptr<u32>, input: Ptr<T>, output: Ptr<T>) -> Result<()> {
        let launch = self.layout.over_rows(Permute { sources, input, output });
        // SAFETY: the caller's contract.
        unsafe { launch.resident_threads(usize::MAX).run(&self.layout.device) }
    }

    /// [`Matrix::import`] for a vector that must be finite. Waits, and measures it.
    pub fn import_finite(
        &self,
        name: &'static str,
        from: &Buffer<T>,
        to: &mut Buffer<T>,
    ) -> Result<Extent> {
        self.import(name, from, to)?;
        let extent = self.extent_of(to)?;
        match extent.first_not_finite {
            Some(row) => Err(Error::VectorNotFinite { vector: name, row, precision: T::NAME }),
            None => Ok(extent),
        }
    }

    /// Waits, and measures a vector in the layout's order.
    pub fn extent_of(&self, vector: &Buffer<T>) -> Result<Extent> {
        vector.expect("the vector", &self.layout.device, self.layout.rows())?;
        // SAFETY: the vector was checked just now.
        unsafe { self.measure(vector.ptr(), self.weights.ptr(), self.result.ptr(), Ptr::NULL)? };
        let Sums([largest, largest_weighted, not_finite, _]) = self.result.first()?;
        Ok(Extent { largest, largest_weighted, first_not_finite: first_marked(not_finite) })
    }

    /// Queues a [`Measure`].
    ///
    /// # Safety
    ///
    /// The pointers are to the device, and the first two to a value for each scalar row.
    pub unsafe fn measure(
        &self,
        vector: Ptr<T>,
        weights: Ptr<f64>,
        result: Ptr<Sums>,
        halt: Halt,
    ) -> Result<()> {
        let kernel = Measure { sources: self.layout.arrays().row_at, vector, weights, result };
        // SAFETY: the caller's contract.
        unsafe { self.layout.over_rows(kernel).unless(halt).run(&self.layout.device) }
    }
}
