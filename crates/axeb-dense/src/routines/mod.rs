//! The operations that factorisations and solves are made of. Each queues its work on a device.
//!
//! # Safety
//!
//! Every view is memory of that device, and what is written overlaps nothing that is read.

pub(crate) mod cpu;
pub(crate) mod gpu;

use axeb_core::{Result, Scalar};
use axeb_device::{Device, Launch};
use axeb_kernels::dense::{CopyBlock, STEP, Triangular, View};

/// Substitution takes so many rows at once on the CPU.
const CPU_TRIANGLE: usize = 256;

/// A side of a square.
#[derive(Clone, Copy)]
pub(crate) struct Triangle<T> {
    pub square: View<T>,
    pub is_lower: bool,
    pub is_unit: bool,
}

impl<T: Scalar> Triangle<T> {
    /// The same system with a lower triangle, and its right-hand sides.
    pub fn as_lower(self, b: View<T>) -> (Triangular<T>, View<T>) {
        let Self { square, is_lower, is_unit } = self;
        let reversed = square.upside_down().transposed().upside_down().transposed();
        match is_lower {
            true => (Triangular { square, is_unit }, b),
            false => (Triangular { square: reversed, is_unit }, b.upside_down()),
        }
    }
}

pub(crate) unsafe fn copy<T: Scalar>(device: &Device, copy: CopyBlock<T>) -> Result<()> {
    if copy.to.is_empty() {
        return Ok(());
    }
    // SAFETY: the module's contract.
    unsafe { Launch::new(copy, copy.to.pass_items()).run(device) }
}

/// Copies between devices. Both views are stored by rows, or both by columns.
pub(crate) unsafe fn send<T: Scalar>(
    (target, to): (&Device, View<T>),
    (source, from): (&Device, View<T>),
) -> Result<()> {
    let is_by_columns = to.down == 1 && from.down == 1;
    let [to, from] = [to, from].map(|view| if is_by_columns { view.transposed() } else { view });
    let ends = [(to.first, to.down), (from.first, from.down)];
    // SAFETY: the module's contract.
    unsafe { target.copy_runs(source, ends, to.columns, to.rows) }
}

/// `C -= A B`, for `[C, A, B]`. With `is_lower`, what lies above the diagonal of `C` becomes anything.
/// On a GPU, `C` is stored by rows.
///
/// # Safety
///
/// The views lie in the device's memory, their shapes agree, and `C` is apart from the others.
pub unsafe fn subtract_product<T: Scalar>(
    device: &Device,
    [c, a, b]: [View<T>; 3],
    is_lower: bool,
) -> Result<()> {
    // SAFETY, throughout: the module's contract.
    match device.gpu_info() {
        _ if c.is_empty() || a.is_empty() => {}
        Some(_) => unsafe { gpu::subtract_product(device, [c, a, b], is_lower)? },
        None => unsafe { cpu::subtract_product([c, a, b], is_lower) },
    }
    Ok(())
}

/// Overwrites `b`, which on a GPU is stored by rows, with the inverse of the triangle times it.
pub(crate) unsafe fn solve<T: Scalar>(
    device: &Device,
    triangle: Triangle<T>,
    b: View<T>,
) -> Result<()> {
    // SAFETY, throughout: the module's contract.
    match device.gpu_info() {
        _ if b.is_empty() => return Ok(()),
        Some(_) if b.rows <= STEP => return unsafe { gpu::substitute(device, triangle, b) },
        None if b.rows <= CPU_TRIANGLE => {
            unsafe { cpu::substitute(triangle, b) };
            return Ok(());
        }
        _ => {}
    }
    let middle = (b.rows / 2).next_multiple_of(STEP);
    let (upper, lower) = (0..middle, middle..b.rows);
    let (first, second) = if triangle.is_lower { (upper, lower) } else { (lower, upper) };
    let half = |rows: &std::ops::Range<usize>| {
        let square = triangle.square.block(rows.clone(), rows.clone());
        unsafe { solve(device, Triangle { square, ..triangle }, b.some_rows(rows.clone())) }
    };
    half(&first)?;
    let between = triangle.square.block(second.clone(), first.clone());
    let views = [b.some_rows(second.clone()), between, b.some_rows(first)];
    unsafe { subtract_product(device, views, false)? };
    half(&second)
}
