//! One call with vectors, for each kind of engine and place of data.

use axeb::{DenseMatrix, Error, Part, Result, RightSides, Scalar, Solver};
use axeb_core::{count_columns, require};

use crate::engine::{Core, Typed};
use crate::{Array, Element};

/// What a solver is to do. Other engines do the one thing that they can.
#[derive(Clone, Copy)]
pub enum Request {
    /// Solves from 0, with the matrix, its transpose or its adjoint, and checks the answer. With a
    /// Cholesky factor's triangle, it checks nothing.
    Solve(Part),
    /// Solves from what `x` holds.
    Improve,
}

pub(crate) fn solve<T: Scalar>(
    engine: &mut Typed<T>,
    b: &Array,
    x: &mut Array,
    request: Request,
) -> Result<()> {
    let (rows, core) = (engine.rows, &mut engine.core);
    with_vectors(rows, b, x, |vectors, count| {
        let mut call = Call { core, rows, count, request };
        match vectors {
            Vectors::Host(b, x) => call.on_host(b, x),
            Vectors::Device(b, x) => call.on_device(b, x),
        }
    })
}

/// A `b` and an `x` that are apart.
pub(crate) enum Vectors<'a, T> {
    Host(&'a [T], &'a mut [T]),
    Device(&'a Array, &'a Array),
}

/// Checks the caller's vectors, and calls `work` with them and their number.
pub(crate) fn with_vectors<T: Scalar>(
    rows: usize,
    b: &Array,
    x: &mut Array,
    work: impl FnOnce(Vectors<T>, usize) -> Result<()>,
) -> Result<()> {
    let count = count_columns("b", b.len, rows)?;
    b.expect(Element::of::<T>(), b.len)?;
    x.expect(Element::of::<T>(), b.len)?;
    require!(b.device == x.device, "b and x must both be on the host, or both on the device");
    match (b.buffer::<T>()?, b.overlaps(x)) {
        (None, false) => work(Vectors::Host(b.slice(), x.slice_mut()), count),
        (None, true) => work(Vectors::Host(&b.to_vec()?, x.slice_mut()), count),
        (Some(_), false) => work(Vectors::Device(b, x), count),
        (Some(given), true) => {
            let copy = given.device().duplicate(&given)?;
            // SAFETY: the copy outlives the call, and a buffer may be dropped while work on it is queued.
            work(Vectors::Device(&unsafe { Array::of_buffer("b", &copy) }, x), count)
        }
    }
}

struct Call<'a, T: Scalar> {
    core: &'a mut Core<T>,
    rows: usize,
    count: usize,
    request: Request,
}

impl<T: Scalar> Call<'_, T> {
    fn sides(&self) -> RightSides<T> {
        RightSides { count: self.count, ..RightSides::default() }
    }

    fn on_host(&mut self, b: &[T], x: &mut [T]) -> Result<()> {
        let (rows, count, sides) = (self.rows, self.count, self.sides());
        let column = |index: usize| index * rows..(index + 1) * rows;
        let solver = match self.core {
            Core::Solver(solver) => solver,
            Core::Triangular(triangular) => return triangular.solve_into(b, x, sides),
            Core::Preconditioner(preconditioner) => {
                return (0..count)
                    .try_for_each(|k| preconditioner.apply_into(&b[column(k)], &mut x[column(k)]));
            }
        };
        match (self.request, count) {
            (Request::Solve(Part::Whole), 1) => solver.solve_into(b, x),
            (Request::Improve, 1) => solver.solve_into_from(b, x),
            (Request::Solve(Part::Whole) | Request::Improve, _) => {
                many_on_host(solver, b, x, self.request, count)
            }
            (Request::Solve(part @ (Part::Lower | Part::Upper)), _) => {
                x.copy_from_slice(b);
                solver.factor()?.solve(part, x)
            }
            (Request::Solve(part), _) => each_column(count, |k| {
                deliver(solver.solve_with(part, &b[column(k)]), Vec::as_slice, &mut x[column(k)])
            }),
        }
    }

    fn on_device(&mut self, b: &Array, x: &Array) -> Result<()> {
        let (rows, count, sides) = (self.rows, self.count, self.sides());
        let buffer = Array::on_its_device::<T>;
        let column = |array: &Array, index| buffer(&array.column(index, rows));
        let solver = match self.core {
            Core::Solver(solver) => solver,
            Core::Triangular(triangular) => {
                return triangular.solve_on_device(&buffer(b)?, &mut buffer(x)?, sides);
            }
            Core::Preconditioner(preconditioner) => {
                return (0..count).try_for_each(|k| {
                    preconditioner.apply_on_device(&column(b, k)?, &mut column(x, k)?)
                });
            }
        };
        match self.request {
            Request::Solve(Part::Whole) => {
                solver.solve_many_on_device(&buffer(b)?, &mut buffer(x)?)
            }
            Request::Improve => each_column(count, |k| {
                solver.solve_on_device_from(&column(b, k)?, &mut column(x, k)?)
            }),
            Request::Solve(part @ (Part::Lower | Part::Upper)) => {
                solver.factor()?.solve_on_device(part, &buffer(b)?, &mut buffer(x)?)
            }
            Request::Solve(part) => each_column(count, |k| {
                solver.solve_with_on_device(part, &column(b, k)?, &mut column(x, k)?)
            }),
        }
    }
}

fn many_on_host<T: Scalar>(
    solver: &mut Solver<T>,
    b: &[T],
    x: &mut [T],
    request: Request,
    count: usize,
) -> Result<()> {
    let rows = solver.report().n;
    let columns = |values: &[T]| {
        DenseMatrix::new(rows, count, axeb_core::memory::collect(values.iter().copied())?)
    };
    let solved = match request {
        Request::Improve => solver.solve_many_from(&columns(b)?, &columns(x)?),
        Request::Solve(_) => solver.solve_many(&columns(b)?),
    };
    deliver(solved, DenseMatrix::values, x)
}

/// Copies a solution, or the best that was found, into `x`.
fn deliver<T: Scalar, S>(
    solved: Result<S>,
    values: impl Fn(&S) -> &[T],
    x: &mut [T],
) -> Result<()> {
    let found = match &solved {
        Ok(solution) => Some(values(solution)),
        Err(Error::NotSolved(unsolved)) => unsolved.best_x(),
        Err(Error::Failed(_)) => None,
    };
    found.into_iter().for_each(|found| x.copy_from_slice(found));
    solved.map(drop)
}

/// Goes on past a column that falls short, and returns the first such.
pub(crate) fn each_column(count: usize, mut solve: impl FnMut(usize) -> Result<()>) -> Result<()> {
    let mut shortfall = None;
    for column in 0..count {
        match solve(column) {
            Err(Error::NotSolved(mut unsolved))
                if unsolved.report.stop != Some(axeb::Stop::Cancelled) =>
            {
                unsolved.column = (count > 1).then_some(column);
                shortfall.get_or_insert(unsolved);
            }
            other => other?,
        }
    }
    shortfall.map_or(Ok(()), |unsolved| Err(Error::NotSolved(unsolved)))
}
