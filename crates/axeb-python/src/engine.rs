//! A solver, a preconditioner or a triangular solver.

use std::sync::Mutex;

use axeb::{C64, Cancel, DeviceChoice, Operation, Options, Part, Triangle, TriangularForm};
use axeb_foreign::{ExtraVectors, Kind, Request, SetUp, abandon, ranks_of};
use numpy::PyArrayDescr;
use pyo3::prelude::*;

use crate::arrays::{DenseParts, Export, Lender, Parts, element_of, export, is_on_host};
use crate::callbacks::{Linear, Raised};
use crate::errors::{bad_input, raised, raised_with};
use crate::work::{finished, interruptibly};

pub type Named = Vec<(String, String)>;
/// Whether it is lower, the operation, whether its diagonal is ones, and whether the other side is
/// ignored.
type Form = (bool, String, bool, bool);

#[pyclass(module = "axeb._native")]
pub struct Engine {
    /// Never locked: Python lends it to one call at a time.
    inner: Mutex<Box<dyn axeb_foreign::Engine>>,
    cancel: Cancel,
    raised: Raised,
}

pub fn options_of(named: &Named) -> PyResult<Options> {
    let mut options = Options::default();
    named.iter().try_for_each(|(name, text)| options.set(name, text)).map_err(raised)?;
    Ok(options)
}

fn form_of(
    (is_lower, operation, unit_diagonal, ignore_other_side): Form,
    permutation: Option<Vec<u32>>,
) -> PyResult<TriangularForm> {
    let operation = match operation.as_str() {
        "N" => Operation::Plain,
        "T" => Operation::Transposed,
        "C" => Operation::Adjoint,
        "pair" => Operation::Pair,
        "symmetric_pair" => Operation::SymmetricPair,
        other => {
            return Err(bad_input(format!(
                "trans must be N, T, C, pair or symmetric_pair, not {other:?}"
            )));
        }
    };
    let triangle = if is_lower { Triangle::Lower } else { Triangle::Upper };
    Ok(TriangularForm { triangle, operation, unit_diagonal, ignore_other_side, permutation })
}

fn request_of(name: &str) -> PyResult<Request> {
    Ok(Request::Solve(match name {
        "N" => Part::Whole,
        "T" => Part::Transpose,
        "C" => Part::Adjoint,
        "lower" => Part::Lower,
        "upper" => Part::Upper,
        "improve" => return Ok(Request::Improve),
        other => return Err(bad_input(format!("there is no solve called {other:?}"))),
    }))
}

impl Engine {
    fn inner(&mut self) -> &mut dyn axeb_foreign::Engine {
        &mut **self.inner.get_mut().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    /// Asking for the device fixes it, so that is done only for data on a GPU.
    fn lender<'py>(&mut self, data: &Bound<'py, PyAny>) -> Lender<'py> {
        Lender::new((!is_on_host(data)).then(|| self.inner().device().clone()))
    }

    fn run<R: Send>(
        &mut self,
        py: Python,
        lender: &Lender,
        mut work: impl FnMut(&mut dyn axeb_foreign::Engine) -> axeb::Result<R> + Send,
    ) -> PyResult<R> {
        let (cancel, inner) = (self.cancel.clone(), self.inner());
        let result = finished(py, &cancel, lender, || work(inner));
        let from_callback = self.raised.take();
        result?.map_err(|error| {
            from_callback.unwrap_or_else(|| raised_with(error, self.inner().report()))
        })
    }

    fn ask<R: Send>(
        &mut self,
        py: Python,
        question: impl Fn(&mut dyn axeb_foreign::Figures) -> axeb::Result<R> + Sync,
    ) -> PyResult<R> {
        self.run(py, &Lender::new(None), |inner| question(inner.figures()?))
    }
}

#[pymethods]
impl Engine {
    #[new]
    #[pyo3(signature = (
        rows, dtype, matrix, options, *, is_preconditioner = false, triangular = None,
        operator = None, preconditioner = None, nullspace = None, near_nullspace = None,
        pressure_weights = None, permutation = None, parts = None,
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new<'py>(
        rows: usize,
        dtype: &Bound<'py, PyArrayDescr>,
        matrix: Option<Parts<'py>>,
        options: Named,
        is_preconditioner: bool,
        triangular: Option<Form>,
        operator: Option<Linear<'py>>,
        preconditioner: Option<Linear<'py>>,
        nullspace: Option<Bound<'py, PyAny>>,
        near_nullspace: Option<Bound<'py, PyAny>>,
        pressure_weights: Option<Bound<'py, PyAny>>,
        permutation: Option<Bound<'py, PyAny>>,
        parts: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Self> {
        let (py, mut lender, slot) = (dtype.py(), Lender::new(None), Raised::default());
        let mut options = options_of(&options)?;
        let matrix = matrix.as_ref().map(|parts| lender.matrix(parts)).transpose()?;
        let mut array =
            |name, object: Option<_>| object.map(|object| lender.array(name, &object)).transpose();
        let vectors = ExtraVectors {
            nullspace: array("the null space", nullspace)?,
            near_nullspace: array("the near-null space", near_nullspace)?,
            pressure_weights: array("the pressure weights", pressure_weights)?,
        };
        let permutation = lender.indices("the permutation", permutation)?;
        options.parts = lender.indices("the partition", parts)?;
        let kind = match triangular {
            Some(form) => Kind::Triangular(form_of(form, permutation)?),
            None => {
                options.permutation = permutation;
                if is_preconditioner { Kind::Preconditioner } else { Kind::Solver }
            }
        };
        let cancel = options.cancel.clone();
        let element = element_of(dtype)?;
        let callback =
            |given: Option<Linear>| given.map(|given| slot.callback_of(given, element)).transpose();
        let set_up = SetUp {
            kind,
            rows,
            element,
            matrix,
            operator: callback(operator)?,
            preconditioner: callback(preconditioner)?,
            vectors,
            options,
        };
        let built = finished(py, &cancel, &lender, || set_up.build())?;
        let inner = built.map_err(|error| slot.take().unwrap_or_else(|| raised(error)))?;
        Ok(Self { inner: Mutex::new(inner), cancel, raised: slot })
    }

    #[staticmethod]
    fn dense(matrix: DenseParts, options: Named) -> PyResult<Self> {
        let (mut lender, options) = (Lender::new(None), options_of(&options)?);
        let view = lender.dense(&matrix)?;
        let built = finished(matrix.2.py(), &options.cancel, &lender, || view.solver(&options))?;
        Ok(Self {
            inner: Mutex::new(built.map_err(raised)?),
            cancel: options.cancel,
            raised: Raised::default(),
        })
    }

    /// `communicator` is what mpi4py's `py2f` gives.
    #[staticmethod]
    fn distributed<'py>(
        communicator: i32,
        rows: Parts<'py>,
        options: Named,
        parts: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Self> {
        // SAFETY: the package takes the handle from a live communicator.
        let (ranks, mut lender) =
            (unsafe { ranks_of(communicator) }.map_err(raised)?, Lender::new(None));
        let prepare = || -> PyResult<_> {
            let parts = lender.indices("the partition", parts)?;
            Ok((lender.matrix(&rows)?, Options { parts, ..options_of(&options)? }))
        };
        let (view, options) = prepare().inspect_err(|error| abandon(&ranks, &error.to_string()))?;
        let built = finished(rows.4.py(), &options.cancel, &lender, || {
            view.distributed_solver(&ranks, &options)
        })?;
        Ok(Self {
            inner: Mutex::new(built.map_err(raised)?),
            cancel: options.cancel,
            raised: Raised::default(),
        })
    }

    /// The number of its GPU, which it then keeps to.
    fn gpu(&mut self) -> Option<usize> {
        self.inner().device().gpu_info().map(|gpu| gpu.index)
    }

    fn report(&mut self) -> String {
        serde_json::json!(self.inner().report()).to_string()
    }

    fn history(&mut self) -> Vec<(f64, f64)> {
        self.inner()
            .history()
            .iter()
            .map(|entry| (entry.iteration, entry.relative_residual))
            .collect()
    }

    /// Returns whether the matrix was found singular.
    fn solve<'py>(
        &mut self,
        b: &Bound<'py, PyAny>,
        x: &Bound<'py, PyAny>,
        request: &str,
    ) -> PyResult<bool> {
        let (py, request, mut lender) = (b.py(), request_of(request)?, self.lender(b));
        let (b, mut x) = (lender.array("b", b)?, lender.output("x", x)?);
        self.run(py, &lender, |inner| inner.solve(&b, &mut x, request))?;
        Ok(self.inner().report().is_some_and(|report| report.singular == Some(true)))
    }

    fn update(&mut self, matrix: Parts, shift: Option<f64>) -> PyResult<()> {
        let mut lender = self.lender(&matrix.4);
        let view = lender.matrix(&matrix)?;
        self.run(matrix.4.py(), &lender, |inner| inner.update(&view, shift))
    }

    fn update_values(&mut self, values: &Bound<PyAny>, shift: Option<f64>) -> PyResult<()> {
        let mut lender = self.lender(values);
        let array = lender.array("the values", values)?;
        self.run(values.py(), &lender, |inner| inner.update_values(&array, shift))
    }

    fn set_pressure_weights(&mut self, weights: &Bound<PyAny>) -> PyResult<()> {
        let mut lender = Lender::new(None);
        let array = lender.array("the pressure weights", weights)?;
        self.run(weights.py(), &lender, |inner| inner.set_pressure_weights(&array))
    }

    /// The real and imaginary parts of the sign, and the logarithm.
    fn determinant(&mut self, py: Python) -> PyResult<(f64, f64, f64)> {
        let axeb::Determinant { sign: C64 { re, im }, logarithm } =
            self.ask(py, |factor| factor.determinant())?;
        Ok((re, im, logarithm))
    }

    fn inertia(&mut self, py: Python) -> PyResult<(usize, usize, usize)> {
        self.ask(py, |factor| factor.inertia())
            .map(|counts| (counts.positive, counts.negative, counts.zero))
    }

    fn condition(&mut self, py: Python) -> PyResult<f64> {
        self.ask(py, |factor| factor.condition())
    }

    fn permutation(&mut self, py: Python) -> PyResult<Vec<u32>> {
        self.ask(py, |factor| factor.permutation())
    }

    fn lower(&mut self, py: Python) -> PyResult<Export> {
        self.ask(py, |factor| factor.lower()).map(export)
    }
}

#[pyfunction]
pub fn schur_complement<'py>(
    matrix: Parts<'py>,
    unknowns: &Bound<'py, PyAny>,
    options: Named,
) -> PyResult<Export> {
    let (py, mut lender, mut options) = (unknowns.py(), Lender::new(None), options_of(&options)?);
    let view = lender.matrix(&matrix)?;
    let unknowns = lender.array("the unknowns", unknowns)?.indices(0).map_err(raised)?;
    if let Some(device) = &lender.device {
        options.device = DeviceChoice::Open(device.clone());
    }
    let schur = interruptibly(py, &options.cancel, || {
        axeb_foreign::schur_complement(&view, &unknowns, &options)
    })?;
    Ok(export(schur.map_err(raised)?.0))
}

#[pyfunction]
pub fn suits_dense(options: Named) -> PyResult<bool> {
    Ok(options_of(&options)?.suits_dense())
}

/// The packed factors, the pivots, and the first column that has none.
#[pyfunction]
pub fn lu(matrix: DenseParts, options: Named) -> PyResult<(Export, Vec<u32>, Option<usize>)> {
    let (mut lender, options) = (Lender::new(None), options_of(&options)?);
    let view = lender.dense(&matrix)?;
    let factors = finished(matrix.2.py(), &options.cancel, &lender, || view.lu(&options))?;
    factors.map(|(packed, pivots, column)| (export(packed), pivots, column)).map_err(raised)
}
