//! The caller's memory.

use std::fmt;

use axeb::{Buffer, Cause, Device, Scalar};
use axeb_core::{Result, memory, require};
use axeb_device::Launch;
use axeb_kernels::pattern::RebaseIndices;
use bytemuck::Pod;
use rayon::prelude::*;

/// Fewer elements are not worth another thread.
pub(crate) const TASK_ELEMENTS: usize = 1 << 18;

/// The type of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Element {
    F32,
    F64,
    C32,
    C64,
    I32,
    I64,
}

impl Element {
    pub(crate) fn of<T: Scalar>() -> Self {
        match (T::IS_COMPLEX, T::EPSILON > f64::EPSILON) {
            (false, true) => Self::F32,
            (false, false) => Self::F64,
            (true, true) => Self::C32,
            (true, false) => Self::C64,
        }
    }

    /// The size of one.
    pub fn bytes(self) -> usize {
        match self {
            Self::F32 | Self::I32 => 4,
            Self::F64 | Self::C32 | Self::I64 => 8,
            Self::C64 => 16,
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::F32 => "float32",
            Self::F64 => "float64",
            Self::C32 => "complex64",
            Self::C64 => "complex128",
            Self::I32 => "int32",
            Self::I64 => "int64",
        })
    }
}

/// Contiguous elements that someone else owns.
#[derive(Clone)]
pub struct Array {
    name: &'static str,
    address: *mut u8,
    pub(crate) len: usize,
    pub(crate) element: Element,
    /// `None` on the host.
    pub(crate) device: Option<Device>,
}

// SAFETY: the contract of `Array::new` holds on any thread.
unsafe impl Send for Array {}
// SAFETY: as above.
unsafe impl Sync for Array {}

impl Array {
    /// An array that messages call `name`. A null or misaligned address is an error.
    ///
    /// # Safety
    ///
    /// `address` points to `len` elements, on the host or on `device`, which outlive this and the work
    /// that is queued on it. Nothing else writes to them meanwhile, nor reads them if it is an output.
    pub unsafe fn new(
        name: &'static str,
        address: *mut u8,
        len: usize,
        element: Element,
        device: Option<Device>,
    ) -> Result<Self> {
        let alignment = if element == Element::C32 { 4 } else { element.bytes().min(8) };
        require!(len <= isize::MAX as usize / element.bytes(), "{name} cannot have {len} elements");
        require!(len == 0 || !address.is_null(), "{name} is null");
        require!(
            len == 0 || address.addr().is_multiple_of(alignment),
            "{name} is not aligned to {alignment} bytes"
        );
        Ok(Self { name, address, len, element, device })
    }

    /// The elements of a buffer, which are on the host if its device is the CPU.
    ///
    /// # Safety
    ///
    /// That of [`Array::new`].
    pub(crate) unsafe fn of_buffer<T: Scalar>(name: &'static str, buffer: &Buffer<T>) -> Self {
        let device = buffer.device().gpu_info().map(|_| buffer.device().clone());
        Self {
            name,
            address: buffer.address().cast(),
            len: buffer.len(),
            element: Element::of::<T>(),
            device,
        }
    }

    /// Where the first element is.
    pub fn address(&self) -> *mut u8 {
        self.address
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Their type.
    pub fn element(&self) -> Element {
        self.element
    }

    /// The device that holds them, unless the host does.
    pub fn device(&self) -> Option<&Device> {
        self.device.as_ref()
    }

    /// An error unless it has `len` elements of this type.
    pub(crate) fn expect(&self, element: Element, len: usize) -> Result<()> {
        let name = self.name;
        require!(self.element == element, "{name} is of type {}, not {element}", self.element);
        require!(self.len == len, "{name} has {} elements, but {len} are needed", self.len);
        Ok(())
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        let end = |array: &Self| array.address.addr() + array.len * array.element.bytes();
        self.address.addr() < end(other) && other.address.addr() < end(self)
    }

    /// Column `index` of those with `rows` elements each.
    pub(crate) fn column(&self, index: usize, rows: usize) -> Self {
        assert!((index + 1) * rows <= self.len);
        let address = self.address.wrapping_add(index * rows * self.element.bytes());
        Self { address, len: rows, ..self.clone() }
    }

    /// The first element, as a type whose size divides that of the array's own.
    fn first<E: Pod>(&self) -> (*mut E, usize) {
        let len = self.len * self.element.bytes() / size_of::<E>();
        (if len == 0 { std::ptr::dangling_mut() } else { self.address.cast() }, len)
    }

    /// Panics if it is on a device.
    pub(crate) fn slice<E: Pod>(&self) -> &[E] {
        let (first, len) = self.first::<E>();
        assert!(self.device.is_none() && first.is_aligned());
        // SAFETY: the contract of `new`, and any bytes are a `Pod`.
        unsafe { std::slice::from_raw_parts(first, len) }
    }

    /// [`Array::slice`] for an output that overlaps no input.
    pub(crate) fn slice_mut<E: Pod>(&mut self) -> &mut [E] {
        let (first, len) = self.first::<E>();
        assert!(self.device.is_none() && first.is_aligned());
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts_mut(first, len) }
    }

    /// `None` if it is on the host.
    pub(crate) fn buffer<E: Pod>(&self) -> Result<Option<Buffer<E>>> {
        let (first, len) = self.first();
        let blame = |cause| match cause {
            Cause::Invalid(message) => Cause::Invalid(format!("{}: {message}", self.name)),
            other => other,
        };
        // SAFETY: the contract of `new`.
        self.device
            .as_ref()
            .map(|device| unsafe { Buffer::borrow(device, first, len) }.map_err(blame))
            .transpose()
    }

    /// Panics if it is on the host.
    pub(crate) fn on_its_device<E: Pod>(&self) -> Result<Buffer<E>> {
        Ok(self.buffer()?.expect("it is on a device"))
    }

    /// A copy on the host.
    pub(crate) fn to_vec<E: Pod + Send + Sync>(&self) -> Result<Vec<E>> {
        if let Some(buffer) = self.buffer()? {
            return buffer.to_vec();
        }
        let mut copy = memory::zeros(self.slice::<E>().len())?;
        let parts = copy.par_chunks_mut(TASK_ELEMENTS).zip(self.slice().par_chunks(TASK_ELEMENTS));
        parts.for_each(|(to, from)| to.copy_from_slice(from));
        Ok(copy)
    }

    /// Overwrites it with an array like it, wherever each is, and waits for that.
    pub fn copy_from(&mut self, source: &Self) -> Result<()> {
        source.expect(self.element, self.len)?;
        match (self.buffer::<u32>()?, source.buffer::<u32>()?) {
            (Some(mut to), Some(from)) => to.copy_from(&from)?,
            (Some(mut to), None) => to.write(source.slice())?,
            (None, Some(from)) => from.read(self.slice_mut())?,
            // SAFETY: the contract of `new`, and their sizes are equal.
            (None, None) => unsafe {
                std::ptr::copy(source.first::<u32>().0, self.first().0, self.first::<u32>().1)
            },
        }
        self.device.as_ref().map_or(Ok(()), Device::synchronize)
    }

    /// Integers that count from `base`, as counted from 0.
    pub fn indices(&self, base: u32) -> Result<Vec<u32>> {
        match (self.element, self.device.is_some()) {
            (Element::I32, false) => self.rebased(self.slice::<i32>(), base),
            (Element::I64, false) => self.rebased(self.slice::<i64>(), base),
            (Element::I32, true) if base == 0 => {
                let copy = self.to_vec::<u32>()?;
                self.check_indices::<i32>(bytemuck::cast_slice(&copy), base).map(|()| copy)
            }
            (Element::I32, true) => self.rebased(&self.to_vec::<i32>()?, base),
            (Element::I64, true) => self.rebased(&self.to_vec::<i64>()?, base),
            (other, _) => {
                Err(Cause::Invalid(format!("{} is of type {other}, not an integer", self.name)))
            }
        }
    }

    /// [`Array::indices`] on their device, unchecked. `None` unless they are integers on one.
    pub(crate) fn indices_on_device(&self, base: u32) -> Result<Option<Buffer<u32>>> {
        let is_wide = self.element == Element::I64;
        let Some(given) = self.buffer::<u32>()?.filter(|_| is_wide || self.element == Element::I32)
        else {
            return Ok(None);
        };
        if !is_wide && base == 0 {
            return Ok(Some(given));
        }
        let indices = given.device().unwritten(self.len)?;
        let kernel =
            RebaseIndices { given: given.ptr().cast(), is_wide, base, indices: indices.ptr() };
        // SAFETY: both have so many elements on this device.
        unsafe { Launch::new(kernel, self.len).run(given.device())? };
        Ok(Some(indices))
    }

    fn check_indices<I: Copy + Into<i64> + Sync>(&self, given: &[I], base: u32) -> Result<()> {
        let range = i64::from(base)..=i64::from(i32::MAX) + i64::from(base);
        if let Some(place) = axeb_core::first_failing(given, |&index| range.contains(&index.into()))
        {
            let (name, index): (_, i64) = (self.name, given[place].into());
            return Err(Cause::Invalid(format!(
                "{name}[{place}] is {index}, which is no index counted from {base}"
            )));
        }
        Ok(())
    }

    fn rebased<I: Copy + Into<i64> + Sync>(&self, given: &[I], base: u32) -> Result<Vec<u32>> {
        self.check_indices(given, base)?;
        let mut indices: Vec<u32> = memory::zeros(given.len())?;
        let pairs = indices.par_iter_mut().zip(given).with_min_len(TASK_ELEMENTS);
        pairs.for_each(|(index, &given)| *index = given.into() as u32 - base);
        Ok(indices)
    }
}
