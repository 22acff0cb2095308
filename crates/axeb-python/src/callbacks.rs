//! Python's linear operators.

use std::sync::{Arc, Mutex};

use axeb_core::lock;
use axeb_foreign::{Array, Callback, Element};
use pyo3::prelude::*;

use crate::arrays::Lender;
use crate::errors::raised;
use crate::state::GateSum;

/// A function that makes an empty vector, one that gives its image, and whether they are on a GPU.
type Functions = (Py<PyAny>, Py<PyAny>, bool);

#[derive(FromPyObject)]
pub enum Linear<'py> {
    Functions(Functions),
    Gates(PyRef<'py, GateSum>),
}

/// The exception with which a callback ended a solve.
#[derive(Clone, Default)]
pub struct Raised(Arc<Mutex<Option<PyErr>>>);

impl Raised {
    pub fn take(&self) -> Option<PyErr> {
        lock(&self.0).take()
    }

    pub fn callback_of(&self, given: Linear, element: Element) -> PyResult<Callback> {
        match given {
            Linear::Functions(functions) => Ok(self.callback(functions)),
            Linear::Gates(sum) => Callback::of_sum(&sum.0, element).map_err(raised),
        }
    }

    /// The function is shown a vector of its own each time, which it may keep or change.
    fn callback(&self, (allocate, apply, is_on_gpu): Functions) -> Callback {
        let slot = self.clone();
        let call = move |py: Python, x: &Array, image: &mut Array| {
            let (mut lender, shown) =
                (Lender::new(x.device().cloned()), allocate.bind(py).call0()?);
            lender.array("x", &shown)?.copy_from(x).map_err(raised)?;
            image
                .copy_from(
                    &lender.array("the operator's result", &apply.bind(py).call1((shown,))?)?,
                )
                .map_err(raised)
        };
        let function = move |x: &Array, image: &mut Array| {
            Python::attach(|py| call(py, x, image)).map_err(|error| {
                *lock(&slot.0) = Some(error);
                "it raised an exception".into()
            })
        };
        Callback { function: Arc::new(function), takes_device_vectors: is_on_gpu }
    }
}
