//! The caller's own `A` or `M^-1`.

use std::fmt;
use std::sync::{Arc, Mutex};

use axeb_core::{Error, Result, Scalar, lock, memory, require};
use axeb_device::{Buffer, Halt};
use axeb_kernels::Ptr;

use crate::matrix::Matrix;
use crate::preconditioner::Preconditioner;

/// What the function of an [`Operator`] returns. An error ends the solve, which reports its text.
pub type OperatorResult = std::result::Result<(), Box<dyn std::error::Error + Send + Sync>>;

type HostFunction<T> = dyn FnMut(&[T], &mut [T]) -> OperatorResult + Send;
type DeviceFunction<T> = dyn FnMut(&Buffer<T>, &mut Buffer<T>) -> OperatorResult + Send;

/// A square linear map, as a function that overwrites its second argument with the image of the
/// first. Clones share the function.
#[derive(Clone)]
pub struct Operator<T> {
    rows: usize,
    function: Function<T>,
}

#[derive(Clone)]
enum Function<T> {
    Host(Arc<Mutex<HostFunction<T>>>),
    Device(Arc<Mutex<DeviceFunction<T>>>),
}

impl<T> Operator<T> {
    /// A function of host slices. On a GPU, each call copies a vector each way.
    pub fn on_host(
        rows: usize,
        function: impl FnMut(&[T], &mut [T]) -> OperatorResult + Send + 'static,
    ) -> Self {
        Self { rows, function: Function::Host(Arc::new(Mutex::new(function))) }
    }

    /// A function of buffers on the solver's device. It queues its work on that device's stream,
    /// and need not wait for it.
    pub fn on_device(
        rows: usize,
        function: impl FnMut(&Buffer<T>, &mut Buffer<T>) -> OperatorResult + Send + 'static,
    ) -> Self {
        Self { rows, function: Function::Device(Arc::new(Mutex::new(function))) }
    }

    /// The length of its vectors.
    pub fn rows(&self) -> usize {
        self.rows
    }
}

impl<T> fmt::Debug for Operator<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "an operator on {} rows", self.rows)
    }
}

/// An operator, and the vectors in the caller's order that it is shown.
pub(crate) struct Callback<T> {
    /// What messages call it.
    role: &'static str,
    function: Function<T>,
    on_device: Mutex<[Buffer<T>; 2]>,
    /// Empty for a function of buffers.
    on_host: Mutex<[Vec<T>; 2]>,
}

impl<T: Scalar> Callback<T> {
    pub fn new(role: &'static str, operator: &Operator<T>, matrix: &Matrix<T>) -> Result<Self> {
        let (device, rows, given) = (&matrix.layout.device, matrix.layout.rows(), operator.rows);
        require!(given == rows, "{role} has {given} rows, but the system has {rows}");
        let host_rows = if matches!(operator.function, Function::Host(_)) { rows } else { 0 };
        Ok(Self {
            role,
            function: operator.function.clone(),
            on_device: Mutex::new([device.zeros(rows)?, device.zeros(rows)?]),
            on_host: Mutex::new([memory::zeros(host_rows)?, memory::zeros(host_rows)?]),
        })
    }

    /// # Safety
    ///
    /// The pointers are to vectors on the matrix's device, in its layout.
    pub unsafe fn call(&self, matrix: &Matrix<T>, input: Ptr<T>, output: Ptr<T>) -> Result<()> {
        let (layout, [shown, image]) = (&matrix.layout, &mut *lock(&self.on_device));
        let arrays = layout.arrays();
        // SAFETY: the caller's contract, and `shown` is never lent out to be replaced.
        unsafe { matrix.gather(arrays.position_of, input, shown.ptr())? };
        if !layout.device.is_rehearsal() {
            self.call_on(shown, image)?;
        }
        image.expect(self.role, &layout.device, layout.rows())?;
        // SAFETY: the caller's contract, and `image` was checked just now.
        unsafe { matrix.gather(arrays.row_at, image.ptr(), output) }
    }

    fn call_on(&self, input: &Buffer<T>, output: &mut Buffer<T>) -> Result<()> {
        let blame =
            |error: Box<dyn std::error::Error + Send + Sync>| match error.downcast_ref::<Error>() {
                Some(ours) if ours.is_device_or_memory() => ours.clone(),
                _ => Error::Operator { role: self.role, cause: error.to_string() },
            };
        match &self.function {
            Function::Device(function) => lock(function)(input, output).map_err(blame),
            Function::Host(function) => {
                let [host_input, host_output] = &mut *lock(&self.on_host);
                input.read(host_input)?;
                lock(function)(host_input, host_output).map_err(blame)?;
                output.write(host_output)
            }
        }
    }
}

impl<T: Scalar> Preconditioner<T> for Callback<T> {
    fn update(&mut self, _: &Matrix<T>) -> Result<Option<usize>> {
        Ok(None)
    }

    fn only_launches(&self) -> bool {
        false
    }

    unsafe fn apply(
        &self,
        matrix: &Matrix<T>,
        input: Ptr<T>,
        output: Ptr<T>,
        _: Halt,
    ) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { self.call(matrix, input, output) }
    }
}
