//! Dense matrices in the caller's arrays, and their solver.

use axeb::{
    Cause, DealtMatrix, DenseSolver, Determinant, Device, DeviceChoice, HistoryEntry, Inertia,
    Method, Options, Report, Result, Scalar, Storage,
};
use axeb_core::{memory, require};

use crate::solving::{Vectors, with_vectors};
use crate::{Array, Element, Engine, Figures, MatrixView, Owned, Request, with_scalar};

/// A dense matrix.
#[derive(Clone)]
pub struct DenseView {
    /// Its rows and columns.
    pub shape: (usize, usize),
    /// How its values lie.
    pub storage: Storage,
    /// The values. If they are on a device, the work runs there.
    pub values: Array,
}

impl DenseView {
    fn options(&self, options: &Options) -> Options {
        let device = self.values.device.clone().map_or(options.device.clone(), DeviceChoice::Open);
        Options { device, ..options.clone() }
    }

    /// Factors it, if it is square.
    pub fn solver(&self, options: &Options) -> Result<Box<dyn Engine>> {
        let (rows, columns) = self.shape;
        require!(rows == columns, "the matrix is {rows} x {columns}, but it must be square");
        self.storage.check(self.shape, self.values.len)?;
        with_scalar!(self.values.element, |T| {
            let solver = DenseSolver::<T>::with_rows(rows, &self.options(options))?;
            let mut engine = Dense { solver, storage: self.storage, value_count: self.values.len };
            engine.update_values(&self.values, None)?;
            Ok(Box::new(engine) as Box<dyn Engine>)
        })
    }

    /// [`axeb::lu`]: the packed factors, the pivots, and the first column that has none.
    pub fn lu(&self, options: &Options) -> Result<(Owned, Vec<u32>, Option<usize>)> {
        self.storage.check(self.shape, self.values.len)?;
        with_scalar!(self.values.element, |T| {
            let write = |matrix: &mut DealtMatrix<T>| load(matrix, &self.values, self.storage);
            let factors = axeb::lu_with(self.shape, &[], &self.options(options), write)?;
            Ok((Owned::dense(factors.packed), factors.pivots, factors.singular_column))
        })
    }
}

fn load<T: Scalar>(
    matrix: &mut DealtMatrix<T>,
    values: &Array,
    storage: Storage,
) -> axeb_core::Result<()> {
    match values.buffer()? {
        Some(buffer) => matrix.copy_from(&buffer, storage),
        None => matrix.write(values.slice(), storage),
    }
}

struct Dense<T: Scalar> {
    solver: DenseSolver<T>,
    storage: Storage,
    value_count: usize,
}

impl<T: Scalar> Engine for Dense<T> {
    fn rows(&self) -> usize {
        self.solver.report().n
    }

    fn element(&self) -> Element {
        Element::of::<T>()
    }

    fn value_count(&self) -> usize {
        self.value_count
    }

    fn device(&self) -> &Device {
        self.solver.device()
    }

    fn report(&self) -> Option<&Report> {
        Some(self.solver.report())
    }

    fn history(&self) -> &[HistoryEntry] {
        &[]
    }

    fn update_values(&mut self, values: &Array, shift: Option<f64>) -> Result<()> {
        require!(
            shift.is_none_or(|shift| shift == 0.0),
            "a dense factor takes no shift: add it to the diagonal"
        );
        values.expect(Element::of::<T>(), self.value_count)?;
        self.solver.update_with(|matrix| load(matrix, values, self.storage))
    }

    fn update(&mut self, _: &MatrixView, _: Option<f64>) -> Result<()> {
        Err(Cause::Invalid("the matrix is sparse, but the first was dense".to_owned()).into())
    }

    fn solve(&mut self, b: &Array, x: &mut Array, request: Request) -> Result<()> {
        let solver = &mut self.solver;
        with_vectors::<T>(solver.report().n, b, x, |vectors, _| match (vectors, request) {
            (Vectors::Host(b, x), Request::Solve(part)) => solver.solve_into(part, b, x),
            (Vectors::Host(b, x), Request::Improve) => solver.solve_into_from(b, x),
            (Vectors::Device(b, x), request) => {
                let (b, mut x) = (b.on_its_device()?, x.on_its_device()?);
                match request {
                    Request::Solve(part) => solver.solve_on_device(part, &b, &mut x),
                    Request::Improve => solver.solve_on_device_from(&b, &mut x),
                }
            }
        })
    }

    fn figures(&mut self) -> Result<&mut dyn Figures> {
        Ok(&mut self.solver)
    }
}

impl<T: Scalar> Figures for DenseSolver<T> {
    fn determinant(&mut self) -> Result<Determinant> {
        DenseSolver::determinant(self)
    }

    fn inertia(&mut self) -> Result<Inertia> {
        require!(
            self.report().method == Method::Cholesky && self.condition_estimate()?.is_finite(),
            "the inertia of a dense matrix that is not positive definite needs the method ldlt"
        );
        Ok(Inertia { positive: self.report().n, negative: 0, zero: 0 })
    }

    fn condition(&mut self) -> Result<f64> {
        self.condition_estimate()
    }

    fn permutation(&mut self) -> Result<Vec<u32>> {
        Ok(memory::collect(0..self.report().n as u32)?)
    }

    fn lower(&mut self) -> Result<Owned> {
        self.cholesky_factor().map(Owned::dense)
    }
}
