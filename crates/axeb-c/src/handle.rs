//! What the handles of solvers, preconditioners and triangles share.

use std::ffi::c_void;
use std::sync::{Mutex, MutexGuard, TryLockError};

use axeb::{Cancel, Device};
use axeb_foreign::{Element, Engine, Kind, MatrixView, Request, SetUp};

use crate::data::{array, axeb_location, axeb_matrix, device_at, size};
use crate::distributed::shared;
use crate::options::{Settled, axeb_options};
use crate::status::{Result, bad_input, counting_from, given};

pub(crate) struct Handle {
    engine: Mutex<Box<dyn Engine>>,
    stream: Option<Device>,
    pub index_base: u32,
    pub cancel: Cancel,
}

/// A matrix, and the options for it. Null options are the defaults.
pub(crate) unsafe fn matrix_with_options(
    matrix: *const axeb_matrix,
    options: *const axeb_options,
) -> Result<(MatrixView, Settled)> {
    let (matrix, defaults) = (given("matrix", matrix)?, axeb_options::default());
    let settled = options
        .as_ref()
        .unwrap_or(&defaults)
        .settle(matrix.is_on_device()?, u32::from(matrix.index_base == 1))?;
    Ok((matrix.view(settled.stream.as_ref())?, settled))
}

/// What a handle holds, unless another call has it.
pub(crate) fn claim<T>(held: &Mutex<T>) -> Result<MutexGuard<'_, T>> {
    held.try_lock().map_err(|error| {
        bad_input(
            match error {
                TryLockError::WouldBlock => {
                    "the handle is in use, by another thread, a callback's caller or this call"
                }
                TryLockError::Poisoned(_) => "the handle has had an internal error",
            }
            .to_owned(),
        )
    })
}

impl Handle {
    pub unsafe fn of_matrix(
        kind: Kind,
        matrix: *const axeb_matrix,
        options: *const axeb_options,
    ) -> Result<Self> {
        let (view, settled) = matrix_with_options(matrix, options)?;
        Self::new(kind, (view.rows, view.values.element()), Some(view), options.as_ref(), settled)
    }

    pub unsafe fn new(
        mut kind: Kind,
        (rows, element): (usize, Element),
        matrix: Option<MatrixView>,
        extras: Option<&axeb_options>,
        Settled { mut options, stream }: Settled,
    ) -> Result<Self> {
        if let Kind::Triangular(form) = &mut kind {
            form.permutation = options.permutation.take();
        }
        let index_base = matrix.as_ref().map_or(0, |view| view.index_base);
        let set_up = SetUp {
            kind,
            rows,
            element,
            matrix,
            operator: extras.and_then(|extras| extras.operator.clone()),
            preconditioner: extras.and_then(|extras| extras.preconditioner.clone()),
            vectors: extras.map(|extras| extras.vectors()).transpose()?.unwrap_or_default(),
            options,
        };
        let engine = set_up.build().map_err(counting_from(index_base))?;
        Ok(Self::of_engine(engine, Settled { options: set_up.options, stream }, index_base))
    }

    pub fn of_engine(
        engine: Box<dyn Engine>,
        Settled { options, stream }: Settled,
        index_base: u32,
    ) -> Self {
        Self { engine: Mutex::new(engine), stream, index_base, cancel: options.cancel }
    }

    pub fn engine(&self) -> Result<MutexGuard<'_, Box<dyn Engine>>> {
        claim(&self.engine)
    }

    /// A request to cancel holds for one call.
    pub fn run<R>(&self, work: impl FnOnce(&mut dyn Engine) -> axeb::Result<R>) -> Result<R> {
        let result = work(&mut **self.engine()?);
        if result.as_ref().is_err_and(axeb::Error::is_cancelled) {
            self.cancel.reset();
        }
        result.map_err(counting_from(self.index_base))
    }

    /// Checks the arguments of a call that other ranks may be making too.
    fn prepare<R>(&self, check: impl FnOnce() -> Result<R>) -> Result<R> {
        shared(self.engine()?.ranks(), check())
    }

    pub unsafe fn update(
        &self,
        values: *const c_void,
        location: axeb_location,
        shift: Option<f64>,
    ) -> Result<()> {
        let (len, element) = self.run(|engine| Ok((engine.value_count(), engine.element())))?;
        let values = self.prepare(|| {
            array("values", values, len, element, device_at(location, self.stream.as_ref())?)
        })?;
        self.run(|engine| engine.update_values(&values, shift))
    }

    pub unsafe fn set_pressure_weights(
        &self,
        weights: *const c_void,
        location: axeb_location,
    ) -> Result<()> {
        let (len, element) = self.run(|engine| Ok((engine.rows(), engine.element())))?;
        let weights =
            array("weights", weights, len, element, device_at(location, self.stream.as_ref())?)?;
        self.run(|engine| engine.set_pressure_weights(&weights))
    }

    pub unsafe fn solve(
        &self,
        b: *const c_void,
        x: *mut c_void,
        count: i64,
        location: axeb_location,
        request: Request,
    ) -> Result<()> {
        let (rows, element) = self.run(|engine| Ok((engine.rows(), engine.element())))?;
        let (b, mut x) = self.prepare(|| {
            let (len, device) = (
                rows.saturating_mul(size("count", count)?),
                device_at(location, self.stream.as_ref())?,
            );
            Ok((
                array("the input", b, len, element, device.clone())?,
                array("the output", x, len, element, device)?,
            ))
        })?;
        self.run(|engine| engine.solve(&b, &mut x, request))
    }
}
