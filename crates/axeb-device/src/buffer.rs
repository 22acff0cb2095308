//! Typed memory on a device.

use std::ops::Range;

use axeb_core::{Result, memory, require};
use axeb_kernels::Ptr;
use bytemuck::Pod;

use crate::Device;

/// An array in a device's memory.
#[derive(Debug)]
pub struct Buffer<T> {
    device: Device,
    first: Ptr<T>,
    len: usize,
    is_owned: bool,
}

impl<T: Pod> Buffer<T> {
    pub(crate) fn zeros(device: &Device, len: usize) -> Result<Self> {
        let bytes = len.saturating_mul(size_of::<T>());
        let first =
            if bytes == 0 { Ptr::NULL } else { Ptr(device.memory().allocate(bytes)?.cast()) };
        device.count_allocation(bytes);
        Ok(Self { device: device.clone(), first, len, is_owned: bytes > 0 })
    }

    /// Memory that the caller owns: on a GPU, an address in its primary context.
    ///
    /// # Safety
    ///
    /// `first` points to `len` elements on `device`, aligned to their size, which outlive the
    /// buffer and its queued work. Nothing else uses them while that work runs; other streams
    /// must have been synchronised.
    pub unsafe fn borrow(device: &Device, first: *mut T, len: usize) -> Self {
        Self { device: device.clone(), first: Ptr(first), len, is_owned: false }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Where the memory is.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The address, for a kernel's arguments. An empty buffer is an argument that is left out.
    pub fn ptr(&self) -> Ptr<T> {
        self.first
    }

    /// An error unless this buffer, called `name`, is on `device` and has `len` elements.
    pub fn expect(&self, name: &str, device: &Device, len: usize) -> Result<()> {
        require!(self.device == *device, "{name} was made by another `Device` than the solver's");
        require!(self.len == len, "{name} has {} values, but {len} are needed", self.len);
        Ok(())
    }

    fn bytes_of(&self, range: Range<usize>) -> Result<(*mut u8, usize)> {
        require!(
            range.start <= range.end && range.end <= self.len,
            "elements {range:?} are outside a buffer of {}",
            self.len
        );
        Ok((self.first.at(range.start).0.cast(), range.len() * size_of::<T>()))
    }

    /// Overwrites the first `data.len()` elements.
    pub fn write(&mut self, data: &[T]) -> Result<()> {
        let (to, _) = self.bytes_of(0..data.len())?;
        // SAFETY: the range is inside the buffer.
        unsafe { self.device.memory().write(to, bytemuck::cast_slice(data)) }
    }

    /// Waits for the work so far, and reads the first `data.len()` elements.
    pub fn read(&self, data: &mut [T]) -> Result<()> {
        let (from, _) = self.bytes_of(0..data.len())?;
        // SAFETY: the range is inside the buffer.
        unsafe { self.device.memory().read(from, bytemuck::cast_slice_mut(data)) }
    }

    /// [`Buffer::read`] for the first element.
    pub fn first(&self) -> Result<T> {
        let mut first = [T::zeroed()];
        self.read(&mut first)?;
        Ok(first[0])
    }

    /// [`Buffer::read`] for all elements.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut data = memory::zeros(self.len)?;
        self.read(&mut data)?;
        Ok(data)
    }

    /// Copies a buffer of the same length on the same device.
    pub fn copy_from(&mut self, source: &Self) -> Result<()> {
        source.expect("the source of a copy", &self.device, self.len)?;
        let (to, bytes) = self.bytes_of(0..self.len)?;
        // SAFETY: both buffers have this length.
        unsafe { self.device.memory().copy(to, source.first.0.cast(), bytes) }
    }

    /// Sets every byte of a range of elements.
    pub fn fill_bytes(&mut self, range: Range<usize>, byte: u8) -> Result<()> {
        let (to, bytes) = self.bytes_of(range)?;
        // SAFETY: the range is inside the buffer, and any bytes are a `Pod`.
        unsafe { self.device.memory().fill(to, byte, bytes) }
    }

    /// Sets every element to zero.
    pub fn clear(&mut self) -> Result<()> {
        self.fill_bytes(0..self.len, 0)
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        if self.is_owned {
            let bytes = self.len * size_of::<T>();
            // SAFETY: allocated in `zeros`, with this size.
            unsafe { self.device.memory().free(self.first.0.cast(), bytes) };
            self.device.count_release(bytes);
        }
    }
}
