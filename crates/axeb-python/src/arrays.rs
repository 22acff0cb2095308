//! Borrows NumPy's arrays as they are, and a GPU's through DLPack.

use std::sync::Arc;

use axeb::{C32, C64, Device, Storage};
use axeb_foreign::{Array, BlockLayout, DenseView, Element, MatrixView, Owned};
use dlpark::ffi::{DLDataTypeCode, DLDeviceType, DLManagedTensor};
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods, dtype};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};

use crate::errors::{bad_input, raised};

/// The stream by which DLPack asks for no ordering.
const NO_WAIT: i64 = -1;

/// A square matrix: its rows, its block size and any other to solve in, then its row starts, columns and values.
pub type Parts<'py> =
    (usize, usize, Option<usize>, Bound<'py, PyAny>, Bound<'py, PyAny>, Bound<'py, PyAny>);

/// A dense matrix: its shape, whether it is stored by rows, and its values.
pub type DenseParts<'py> = ((usize, usize), bool, Bound<'py, PyAny>);

/// Keeps what it has lent alive, so it must outlive the arrays that it gives.
pub struct Lender<'py> {
    /// The device whose stream is to wait for the work that makes each array. Without one, the first
    /// array on a GPU opens it.
    pub device: Option<Device>,
    kept: Vec<Bound<'py, PyAny>>,
}

pub fn element_of(descr: &Bound<PyArrayDescr>) -> PyResult<Element> {
    let py = descr.py();
    let known = [
        (dtype::<f64> as fn(_) -> _, Element::F64),
        (dtype::<i32>, Element::I32),
        (dtype::<i64>, Element::I64),
        (dtype::<f32>, Element::F32),
        (dtype::<C64>, Element::C64),
        (dtype::<C32>, Element::C32),
    ];
    let found = known.into_iter().find(|(dtype, _)| descr.is_equiv_to(&dtype(py)));
    found
        .map(|(_, element)| element)
        .ok_or_else(|| bad_input(format!("the dtype {descr} is not supported")))
}

pub fn is_on_host(object: &Bound<PyAny>) -> bool {
    object.cast::<PyUntypedArray>().is_ok()
}

impl<'py> Lender<'py> {
    pub fn new(device: Option<Device>) -> Self {
        Self { device, kept: Vec::new() }
    }

    pub fn matrix(
        &mut self,
        (rows, block_size, regroup_to, starts, columns, values): &Parts<'py>,
    ) -> PyResult<MatrixView> {
        Ok(MatrixView {
            rows: *rows,
            block_size: *block_size,
            regroup_to: *regroup_to,
            block_layout: BlockLayout::RowMajor,
            index_base: 0,
            row_starts: self.array("indptr", starts)?,
            columns: self.array("indices", columns)?,
            values: self.array("the data", values)?,
        })
    }

    pub fn dense(
        &mut self,
        &(shape, is_by_rows, ref values): &DenseParts<'py>,
    ) -> PyResult<DenseView> {
        let storage =
            if is_by_rows { Storage::ByRows(shape.1) } else { Storage::ByColumns(shape.0) };
        Ok(DenseView { shape, storage, values: self.array("the matrix", values)? })
    }

    /// A copy of indices that count from 0, if there are any.
    pub fn indices(
        &mut self,
        name: &'static str,
        object: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Option<Vec<u32>>> {
        object.map(|object| self.array(name, &object)?.indices(0).map_err(raised)).transpose()
    }

    /// A contiguous array of one dimension.
    pub fn array(&mut self, name: &'static str, object: &Bound<'py, PyAny>) -> PyResult<Array> {
        self.lend(name, object, true)
    }

    /// The same for one that was made before the last, in the same stream, whose wait covers both.
    pub fn output(&mut self, name: &'static str, object: &Bound<'py, PyAny>) -> PyResult<Array> {
        self.lend(name, object, false)
    }

    fn lend(
        &mut self,
        name: &'static str,
        object: &Bound<'py, PyAny>,
        waits: bool,
    ) -> PyResult<Array> {
        let Ok(array) = object.cast::<PyUntypedArray>() else {
            return self.on_gpu(name, object, waits);
        };
        if !array.is_c_contiguous() {
            return Err(bad_input(format!("{name} is not contiguous")));
        }
        let element = element_of(&array.dtype())?;
        self.kept.push(object.clone());
        // SAFETY: NumPy describes its own array, which is kept.
        unsafe {
            Array::new(name, (*array.as_array_ptr()).fields.data.cast(), array.len(), element, None)
        }
        .map_err(raised)
    }

    fn on_gpu(
        &mut self,
        name: &'static str,
        object: &Bound<'py, PyAny>,
        waits: bool,
    ) -> PyResult<Array> {
        let py = object.py();
        let place = object.call_method0(intern!(py, "__dlpack_device__"))?;
        let (kind, index): (u32, usize) = place.extract()?;
        if ![DLDeviceType::CUDA, DLDeviceType::CUDAMANAGED].contains(&DLDeviceType(kind)) {
            return Err(bad_input(format!("{name} is neither a NumPy array nor on an NVIDIA GPU")));
        }
        let device = match &self.device {
            Some(device) => device,
            None => self.device.insert(Device::gpu(index).map_err(raised)?),
        };
        let Some(stream) =
            device.stream().filter(|_| device.gpu_info().is_some_and(|gpu| gpu.index == index))
        else {
            return Err(bad_input(format!(
                "{name} is on gpu:{index}, but the work is on {device}"
            )));
        };
        let (request, stream) =
            (PyDict::new(py), if waits { stream.addr() as i64 } else { NO_WAIT });
        request.set_item(intern!(py, "stream"), stream)?;
        // A capsule that is not renamed keeps its tensor until it is dropped, and then releases it.
        let capsule = object.call_method(intern!(py, "__dlpack__"), (), Some(&request))?;
        let managed = capsule.cast::<PyCapsule>()?.pointer_checked(Some(c"dltensor"))?;
        self.kept.push(capsule);

        // SAFETY, throughout: DLPack describes the tensor, which is kept.
        let tensor = unsafe { &managed.cast::<DLManagedTensor>().as_ref().dl_tensor };
        let is_flat = tensor.ndim == 1
            && unsafe { *tensor.shape <= 1 || tensor.strides.is_null() || *tensor.strides == 1 };
        let element = match (tensor.dtype.code, tensor.dtype.bits) {
            _ if !is_flat || tensor.dtype.lanes != 1 => {
                return Err(bad_input(format!("{name} is not contiguous")));
            }
            (DLDataTypeCode::FLOAT, 32) => Element::F32,
            (DLDataTypeCode::FLOAT, 64) => Element::F64,
            (DLDataTypeCode::COMPLEX, 64) => Element::C32,
            (DLDataTypeCode::COMPLEX, 128) => Element::C64,
            (DLDataTypeCode::INT, 32) => Element::I32,
            (DLDataTypeCode::INT, 64) => Element::I64,
            _ => return Err(bad_input(format!("the dtype of {name} is not supported"))),
        };
        let first = tensor.data.cast::<u8>().wrapping_add(tensor.byte_offset as usize);
        unsafe { Array::new(name, first, *tensor.shape as usize, element, Some(device.clone())) }
            .map_err(raised)
    }
}

/// One array of a matrix that axeb made, for `numpy.asarray` to take over with no copy.
#[pyclass(frozen)]
pub struct Exported {
    array: Array,
    _owner: Arc<Owned>,
}

#[pymethods]
impl Exported {
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("shape", (self.array.len(),))?;
        interface.set_item(
            "typestr",
            PyArrayDescr::new(py, self.array.element().to_string())?.getattr("str")?,
        )?;
        interface.set_item("data", (self.array.address().expose_provenance(), false))?;
        Ok(interface)
    }
}

/// A matrix's shape and block size, its values, and its row starts and columns unless it is dense.
pub type Export = ((usize, usize), usize, Exported, Option<[Exported; 2]>);

pub fn export(matrix: impl Into<Owned>) -> Export {
    let owner = Arc::new(matrix.into());
    let exported = |array: Array| Exported { array, _owner: Arc::clone(&owner) };
    let pattern = owner.pattern.clone().map(|arrays| arrays.map(exported));
    (owner.shape, owner.block_size, exported(owner.values.clone()), pattern)
}
