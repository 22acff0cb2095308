//! A preconditioner of our own that a higher crate makes.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use axeb_core::{Result, Scalar, lock};
use axeb_device::{Buffer, Device, Halt};
use axeb_kernels::Ptr;

use crate::matrix::Matrix;
use crate::preconditioner::Preconditioner;
use crate::{Plan, Values};

/// It works in the caller's order, on the device of the buffers that it is given. It takes no part in a
/// rehearsal, so it counts its own memory.
pub trait Delegate<T>: Send {
    /// Takes the matrix's first values, or new ones.
    fn update(&mut self, values: &Buffer<T>) -> Result<()>;
    /// Tells one that iterates by itself what share of the input's norm its residual may keep.
    fn aim(&mut self, reduction: f64, most_steps: u32);
    /// Asks that the next application be on a coarse space alone. The caller then takes that step, so later
    /// inputs have no part there. Returns whether it will be.
    fn deflate(&mut self) -> bool;
    /// Queues `output = M^-1 input`. Returns the steps that this counts as.
    fn apply(&mut self, input: &Buffer<T>, output: &mut Buffer<T>) -> Result<u32>;
}

pub(crate) struct Delegated<T> {
    delegate: Arc<Mutex<dyn Delegate<T>>>,
    device: Device,
    /// The input and the output in the caller's order, unless that is the layout's.
    reordered: Option<Mutex<[Buffer<T>; 2]>>,
    steps: AtomicU32,
}

impl<T: Scalar> Delegated<T> {
    pub fn new(
        delegate: &Arc<Mutex<dyn Delegate<T>>>,
        matrix: &Matrix<T>,
        plan: &Plan<T>,
    ) -> Result<Self> {
        let (device, rows) = (matrix.layout.device.clone(), matrix.layout.rows());
        let reordered = match plan.slices.order.is_sorted() {
            true => None,
            false => Some(Mutex::new([device.zeros(rows)?, device.zeros(rows)?])),
        };
        Ok(Self { delegate: Arc::clone(delegate), device, reordered, steps: AtomicU32::new(1) })
    }
}

impl<T: Scalar> Preconditioner<T> for Delegated<T> {
    fn take_given(&mut self, values: Values<T>) -> Result<()> {
        match self.device.is_rehearsal() {
            true => Ok(()),
            false => lock(&self.delegate).update(&values.on(&self.device)?),
        }
    }

    fn update(&mut self, _: &Matrix<T>) -> Result<Option<usize>> {
        Ok(None)
    }

    fn only_launches(&self) -> bool {
        false
    }

    fn aim(&self, reduction: f64, most_steps: u32) {
        lock(&self.delegate).aim(reduction, most_steps);
    }

    fn deflate(&self) -> bool {
        lock(&self.delegate).deflate()
    }

    fn steps(&self) -> u32 {
        self.steps.load(Relaxed)
    }

    unsafe fn apply(
        &self,
        matrix: &Matrix<T>,
        input: Ptr<T>,
        output: Ptr<T>,
        _: Halt,
    ) -> Result<()> {
        if self.device.is_rehearsal() {
            return Ok(());
        }
        // SAFETY: the caller's contract.
        let (input, mut output) =
            unsafe { (matrix.layout.lend(input)?, matrix.layout.lend(output)?) };
        let apply = |input: &_, output: &mut _| {
            lock(&self.delegate).apply(input, output).map(|steps| self.steps.store(steps, Relaxed))
        };
        let Some(reordered) = &self.reordered else { return apply(&input, &mut output) };
        let [shown, image] = &mut *lock(reordered);
        matrix.export("the input", &input, shown)?;
        apply(shown, image)?;
        matrix.import("the output", image, &mut output)
    }
}
