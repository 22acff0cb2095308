//! States, gates and sums of gates.

use std::sync::Mutex;

use axeb::{C64, Cancel, Cause, Communicator, StateKind};
use axeb_foreign::{AnyState, Callback, GateForm, abandon, qubits_of, ranks_of, with_state};
use numpy::{PyArray1, PyArray2, PyArrayDescr, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use crate::arrays::{Lender, element_of};
use crate::engine::{Named, options_of};
use crate::errors::raised;
use crate::work::finished;

fn kind_of(is_density_matrix: bool) -> StateKind {
    if is_density_matrix { StateKind::DensityMatrix } else { StateKind::Vector }
}

/// Those in a list or a tuple, which are read without an iterator of Python's.
fn plain_qubits(qubits: &Bound<PyAny>) -> Option<Vec<usize>> {
    let number = |qubit: Bound<PyAny>| qubit.extract().ok();
    match qubits.cast_exact::<PyList>() {
        Ok(list) => list.iter().map(number).collect(),
        Err(_) => qubits.cast_exact::<PyTuple>().ok()?.iter().map(number).collect(),
    }
}

#[pyclass(frozen, module = "axeb._native")]
pub struct Gate(axeb::Gate);

#[pymethods]
impl Gate {
    #[new]
    fn new(
        form: usize,
        entries: &Bound<PyAny>,
        targets: Vec<i64>,
        controls: Vec<i64>,
    ) -> PyResult<Self> {
        let mut lender = Lender::new(None);
        let entries = lender.array("the entries", entries)?;
        let make =
            || GateForm::ALL[form].gate(&entries, &qubits_of(targets)?, &qubits_of(controls)?);
        make().map(Self).map_err(raised)
    }
}

#[pyclass(frozen, module = "axeb._native")]
pub struct GateSum(pub axeb::GateSum);

#[pymethods]
impl GateSum {
    #[new]
    fn new(
        qubits: usize,
        is_density_matrix: bool,
        terms: Vec<(f64, f64, PyRef<Gate>)>,
    ) -> PyResult<Self> {
        let mut sum = axeb::GateSum::new(kind_of(is_density_matrix), qubits).map_err(raised)?;
        terms
            .iter()
            .try_for_each(|(re, im, gate)| sum.add(C64::new(*re, *im), &gate.0))
            .map_err(raised)?;
        Ok(Self(sum))
    }

    fn rows(&self) -> usize {
        self.0.rows()
    }

    fn multiply<'py>(&self, x: &Bound<'py, PyAny>, y: &Bound<'py, PyAny>) -> PyResult<()> {
        let (py, mut lender) = (x.py(), Lender::new(None));
        let (x, mut y) = (lender.array("x", x)?, lender.array("the image", y)?);
        let product = finished(py, &Cancel::default(), &lender, || {
            let multiply = Callback::of_sum(&self.0, x.element())?.function;
            Ok(multiply(&x, &mut y).map_err(|error| match error.downcast::<Cause>() {
                Ok(cause) => *cause,
                Err(other) => Cause::Invalid(other.to_string()),
            })?)
        });
        product?.map_err(raised)
    }
}

#[pyclass(module = "axeb._native")]
pub struct State {
    /// Never locked: Python lends it to one call at a time.
    inner: Mutex<AnyState>,
    cancel: Cancel,
}

impl State {
    fn inner(&mut self) -> &mut AnyState {
        self.inner.get_mut().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    fn run<R: Send>(
        &mut self,
        py: Python,
        lender: &Lender,
        mut work: impl FnMut(&mut AnyState) -> axeb::Result<R> + Send,
    ) -> PyResult<R> {
        let (cancel, inner) = (self.cancel.clone(), self.inner());
        finished(py, &cancel, lender, || work(inner))?.map_err(raised)
    }

    fn ask<R: Send>(
        &mut self,
        py: Python,
        work: impl FnMut(&mut AnyState) -> axeb::Result<R> + Send,
    ) -> PyResult<R> {
        self.run(py, &Lender::new(None), work)
    }

    /// A failure before this rank's call reaches the state must still reach the other ranks.
    fn shared<R>(&mut self, prepared: PyResult<R>) -> PyResult<R> {
        prepared.inspect_err(|error| self.abandon(&error.to_string()))
    }
}

#[pymethods]
impl State {
    /// `communicator` is what mpi4py's `py2f` gives.
    #[new]
    fn new(
        qubits: usize,
        is_density_matrix: bool,
        dtype: &Bound<PyArrayDescr>,
        options: Named,
        communicator: Option<i32>,
    ) -> PyResult<Self> {
        // SAFETY: the package takes the handle from a live communicator.
        let ranks =
            communicator.map(|handle| unsafe { ranks_of(handle) }).transpose().map_err(raised)?;
        let (ranks, shape) =
            (ranks.unwrap_or_else(Communicator::alone), (kind_of(is_density_matrix), qubits));
        let prepared = element_of(dtype).and_then(|element| Ok((element, options_of(&options)?)));
        let (element, options) =
            prepared.inspect_err(|error| abandon(&ranks, &error.to_string()))?;
        let made = finished(dtype.py(), &options.cancel, &Lender::new(None), || {
            AnyState::new(&ranks, shape, element, &options)
        });
        Ok(Self { inner: Mutex::new(made?.map_err(raised)?), cancel: options.cancel })
    }

    /// Tells the other ranks that this one cannot make the call that they are in.
    fn abandon(&mut self, reason: &str) {
        abandon(&self.inner().ranks(), reason);
    }

    /// Its devices, the reason for them, and the ends of the range that they have.
    fn placement(&mut self) -> (Vec<String>, String, usize, usize) {
        with_state!(self.inner(), |state| {
            let (devices, range) = (state.devices(), state.own_range());
            (
                devices.iter().map(ToString::to_string).collect(),
                state.why().to_owned(),
                range.start,
                range.end,
            )
        })
    }

    fn apply(&mut self, py: Python, gate: &Gate) -> PyResult<()> {
        self.ask(py, |inner| with_state!(inner, |state| state.apply(&gate.0)))
    }

    /// Queues a complex NumPy matrix without giving up the GIL, which would take longer than the work. If
    /// anything is out of the ordinary it does nothing, and `apply` must be used.
    fn try_queue(
        &mut self,
        matrix: &Bound<PyAny>,
        targets: &Bound<PyAny>,
        controls: &Bound<PyAny>,
    ) -> bool {
        let mut queue = || {
            let [targets, controls] = [targets, controls].map(plain_qubits);
            let (matrix, targets) = (matrix.cast_exact::<PyArray2<C64>>().ok()?, targets?);
            let is_plain = matrix.is_c_contiguous() && matrix.shape()[0] == matrix.shape()[1];
            with_state!(self.inner(), |state| {
                (is_plain && state.only_queues(targets.len())).then_some(())?;
                let gate = axeb::Gate::dense(matrix.to_vec().ok()?, &targets).ok()?;
                state.apply(&gate.controlled(&controls?).ok()?).ok()
            })
        };
        queue().is_some()
    }

    fn synchronize(&mut self, py: Python) -> PyResult<()> {
        self.ask(py, |inner| with_state!(inner, |state| state.synchronize()))
    }

    fn reset(&mut self, py: Python) -> PyResult<()> {
        self.ask(py, |inner| with_state!(inner, |state| state.reset()))
    }

    fn norm(&mut self, py: Python) -> PyResult<f64> {
        self.ask(py, |inner| with_state!(inner, |state| state.norm()))
    }

    fn inner_product(&mut self, py: Python, other: &mut Self) -> PyResult<(f64, f64)> {
        let other = other.inner();
        self.ask(py, |inner| inner.inner_product(other)).map(|value| (value.re, value.im))
    }

    fn probabilities<'py>(
        &mut self,
        py: Python<'py>,
        qubits: Vec<i64>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let qubits = self.shared(qubits_of(qubits).map_err(raised))?;
        let found =
            self.ask(py, |inner| with_state!(inner, |state| state.probabilities(&qubits)))?;
        Ok(PyArray1::from_vec(py, found))
    }

    fn expectation(&mut self, py: Python, sum: &GateSum) -> PyResult<(f64, f64)> {
        self.ask(py, |inner| with_state!(inner, |state| state.expectation_of_sum(&sum.0)))
            .map(|value| (value.re, value.im))
    }

    fn read(&mut self, first: usize, amplitudes: &Bound<PyAny>) -> PyResult<()> {
        let mut lender = Lender::new(None);
        let mut array = self.shared(lender.array("the output", amplitudes))?;
        self.run(amplitudes.py(), &lender, |inner| inner.read(first, &mut array))
    }

    fn write(&mut self, first: usize, amplitudes: &Bound<PyAny>) -> PyResult<()> {
        let mut lender = Lender::new(None);
        let array = self.shared(lender.array("the amplitudes", amplitudes))?;
        self.run(amplitudes.py(), &lender, |inner| inner.write(first, &array))
    }

    fn copy_from(
        &mut self,
        py: Python,
        first: usize,
        source: &mut Self,
        start: usize,
        end: usize,
    ) -> PyResult<()> {
        let source = source.inner();
        self.ask(py, |inner| inner.copy_from(first, source, start..end))
    }
}
