//! One rank's part of a solver that several share.

use axeb::{
    Cause, Communicator, Device, DeviceChoice, DistributedSolver, HistoryEntry, Options, Part,
    Report, Result, Scalar, SparseMatrix, together,
};
use axeb_comm::Shares;
use axeb_core::require;

use crate::engine::Structure;
use crate::solving::{Vectors, each_column, with_vectors};
use crate::value_order::Arranged;
use crate::{Array, Element, Engine, Figures, MatrixView, Request, with_scalar};

/// The ranks of an MPI communicator, given its Fortran handle. All of them call it.
///
/// # Safety
///
/// The handle is that of a live communicator.
pub unsafe fn ranks_of(handle: i32) -> Result<Communicator> {
    cfg_select! {
        // SAFETY: the caller's contract.
        feature = "mpi" => Ok(unsafe { axeb_mpi::communicator_of_handle(handle)? }),
        _ => {
            let _ = handle;
            Err(Cause::Invalid("this axeb was built without MPI: build it with the feature mpi".to_owned()).into())
        }
    }
}

/// Tells the other ranks that this one cannot make the call that they are in.
pub fn abandon(ranks: &Communicator, reason: &str) {
    drop(ranks.together(|| Err::<(), _>(Cause::Invalid(reason.to_owned()))));
}

struct Distributed<T: Scalar> {
    solver: DistributedSolver<T>,
    structure: Structure,
}

impl MatrixView {
    /// A solver for which these are this rank's rows, with the columns of the whole matrix. It runs where
    /// the values are, if that is a device.
    pub fn distributed_solver(
        &self,
        ranks: &Communicator,
        options: &Options,
    ) -> Result<Box<dyn Engine>> {
        together(ranks, || {
            with_scalar!(self.values.element, |T| Ok(Box::new(Distributed::<T>::new(
                ranks, self, options
            )?) as Box<dyn Engine>))
        })
    }
}

impl<T: Scalar> Distributed<T> {
    fn new(ranks: &Communicator, view: &MatrixView, options: &Options) -> Result<Self> {
        let (shares, mut options) = (Shares::new(ranks, view.rows)?, options.clone());
        if let Some(device) = &view.values.device {
            options.device = DeviceChoice::Open(device.clone());
        }
        let (mut structure, _) = view.arrange::<T>(shares.total())?;
        let values = structure.order.arrange::<T>(&view.values)?.into_vec(&view.values)?;
        let rows =
            SparseMatrix::on_pattern(structure.pattern.clone(), structure.block_size, values);
        let rows = rows.map_err(|cause| cause.counting_from(shares.own().start))?;
        Ok(Self { solver: DistributedSolver::new(ranks, &rows, &options)?, structure })
    }

    fn take<'a>(
        &mut self,
        shift: Option<f64>,
        arrange: impl FnOnce(&mut Structure) -> Result<Arranged<'a, T>>,
    ) -> Result<()> {
        together(&self.solver.ranks().clone(), || {
            require!(shift.is_none_or(|shift| shift == 0.0), "a distributed solver takes no shift");
            match arrange(&mut self.structure)? {
                Arranged::Borrowed(values) => self.solver.update_values(values),
                Arranged::Host(values) => self.solver.update_values(&values),
                Arranged::Device(values) => self.solver.update_on_device(&values),
            }
        })
    }

    fn solve_column(
        &mut self,
        vectors: &mut Vectors<T>,
        column: usize,
        has_start: bool,
    ) -> Result<()> {
        let (rows, solver) = (self.solver.rows().len(), &mut self.solver);
        match vectors {
            Vectors::Host(b, x) => {
                let (b, x) = (&b[column * rows..][..rows], &mut x[column * rows..][..rows]);
                if has_start { solver.solve_into_from(b, x) } else { solver.solve_into(b, x) }
            }
            Vectors::Device(b, x) => {
                let (b, mut x) = (
                    b.column(column, rows).on_its_device()?,
                    x.column(column, rows).on_its_device()?,
                );
                if has_start {
                    solver.solve_on_device_from(&b, &mut x)
                } else {
                    solver.solve_on_device(&b, &mut x)
                }
            }
        }
    }
}

impl<T: Scalar> Engine for Distributed<T> {
    fn rows(&self) -> usize {
        self.solver.rows().len()
    }

    fn element(&self) -> Element {
        Element::of::<T>()
    }

    fn value_count(&self) -> usize {
        self.structure.value_count
    }

    fn device(&self) -> &Device {
        self.solver.device()
    }

    fn report(&self) -> Option<&Report> {
        Some(self.solver.report())
    }

    fn history(&self) -> &[HistoryEntry] {
        self.solver.history()
    }

    fn ranks(&self) -> Option<&Communicator> {
        Some(self.solver.ranks())
    }

    fn update_values(&mut self, values: &Array, shift: Option<f64>) -> Result<()> {
        self.take(shift, |structure| structure.arrange_values(values))
    }

    fn update(&mut self, matrix: &MatrixView, shift: Option<f64>) -> Result<()> {
        self.take(shift, |structure| structure.arrange(matrix))
    }

    fn solve(&mut self, b: &Array, x: &mut Array, request: Request) -> Result<()> {
        let (ranks, rows) = (self.solver.ranks().clone(), self.rows());
        together(&ranks, || {
            require!(
                matches!(request, Request::Solve(Part::Whole) | Request::Improve),
                "a distributed solver has no complete factor, so it solves only with the matrix itself"
            );
            with_vectors::<T>(rows, b, x, |mut vectors, own| {
                // A rank with no rows cannot tell how many columns there are.
                let count = ranks.total([if rows > 0 { own as f64 } else { 0.0 }], 1)?[0] as usize;
                require!(
                    rows == 0 || own == count,
                    "b has {own} columns here, but {count} on another rank"
                );
                each_column(count, |column| {
                    self.solve_column(&mut vectors, column, matches!(request, Request::Improve))
                })
            })
        })
    }

    fn figures(&mut self) -> Result<&mut dyn Figures> {
        Err(Cause::Invalid("a distributed solver has no complete factor".to_owned()).into())
    }
}
