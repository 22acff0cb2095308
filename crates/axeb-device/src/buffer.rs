//! Typed memory on a device.

use std::fmt;
use std::ops::Range;

use axeb_core::{Result, memory, require};
use axeb_kernels::Ptr;
use bytemuck::Pod;

use crate::Device;
use crate::copy::copy;
use crate::device::Backend;
use crate::memory::Allocation;
use crate::transfer::{Side, Transfer};

/// The alignment of all memory that a device allocates.
const ALIGNMENT: usize = 16;

/// A vector in a device's memory. It may be dropped while work on it is queued.
pub struct Buffer<T> {
    device: Device,
    first: Ptr<T>,
    len: usize,
    /// None if the buffer is empty or borrowed.
    allocation: Option<Allocation>,
    is_scratch: bool,
}

impl Device {
    /// `len` zeros.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let mut buffer = self.unwritten(len)?;
        if self.queue().is_some() {
            buffer.clear()?;
        }
        Ok(buffer)
    }

    /// A copy of host data.
    pub fn upload<T: Pod>(&self, data: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.unwritten(data.len())?;
        buffer.write(data)?;
        Ok(buffer)
    }

    /// Memory that holds anything at first, for work that writes before it reads.
    pub fn unwritten<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::new(self, len, false)
    }

    /// A copy of a buffer on any device.
    pub fn duplicate<T: Pod>(&self, source: &Buffer<T>) -> Result<Buffer<T>> {
        let mut buffer = self.unwritten(source.len)?;
        buffer.copy_from(source)?;
        Ok(buffer)
    }

    /// Working memory that holds anything at first. It comes from the device's scratch cache,
    /// which grows if it must, and goes back there when it is dropped.
    pub fn scratch<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::new(self, len, true)
    }

    /// [`Buffer::fill_bytes`] at a kernel's pointer.
    ///
    /// # Safety
    ///
    /// `first` points to `len` elements on this device.
    pub unsafe fn fill<T: Pod>(&self, first: Ptr<T>, len: usize, byte: u8) -> Result<()> {
        // SAFETY, throughout: the caller's contract, and any bytes are a `Pod`.
        match (&self.0.backend, len * size_of::<T>()) {
            (Backend::Rehearsal(_), _) | (_, 0) => {}
            (Backend::Cpu(_), _) => unsafe { first.0.write_bytes(byte, len) },
            (Backend::Gpu(queue), bytes) => unsafe { queue.fill(first.cast(), bytes, byte)? },
        }
        Ok(())
    }
}

impl<T: Pod> Buffer<T> {
    fn new(device: &Device, len: usize, is_scratch: bool) -> Result<Self> {
        const { assert!(align_of::<T>() <= ALIGNMENT) };
        let allocation = match len.saturating_mul(size_of::<T>()) {
            0 => None,
            bytes if is_scratch => Some(device.0.take_scratch(bytes)?),
            bytes => Some(device.0.allocate(bytes)?),
        };
        let first = allocation.as_ref().map_or(Ptr::NULL, |memory| memory.address().cast());
        Ok(Self { device: device.clone(), first, len, allocation, is_scratch })
    }

    /// Memory that the caller owns. An address that is misaligned, or that a GPU's kernels cannot
    /// reach, is an error. GPUs align complex numbers to their whole size.
    ///
    /// # Safety
    ///
    /// `first` points to `len` elements, which outlive the buffer and its queued work. Nothing
    /// else uses them while that work runs: other streams must have been ordered with the device's.
    pub unsafe fn borrow(device: &Device, first: *mut T, len: usize) -> Result<Self> {
        let first = if len == 0 { Ptr::NULL } else { Ptr(first) };
        let buffer =
            Self { device: device.clone(), first, len, allocation: None, is_scratch: false };
        if len > 0 {
            buffer.check_borrowed()?;
        }
        Ok(buffer)
    }

    fn check_borrowed(&self) -> Result<()> {
        let Self { device, first: Ptr(first), len, .. } = self;
        let by_size = 1 << size_of::<T>().trailing_zeros().min(ALIGNMENT.ilog2());
        let alignment = if device.queue().is_some() { by_size } else { align_of::<T>() };
        require!(
            !first.is_null() && first.addr().is_multiple_of(alignment),
            "the borrowed address {first:?} is null, or not aligned to {alignment} bytes"
        );
        let Some(queue) = device.queue() else { return Ok(()) };
        for end in [self.first, self.first.at(len - 1)] {
            let is_reached = queue
                .card
                .context
                .call("checking an address", |driver| driver.can_address(end.cast()))?;
            require!(
                is_reached,
                "the {len} elements borrowed at {first:?} are not all on {device}"
            );
        }
        Ok(())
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

    /// The address on the device, for the caller's own kernels. It is null if the buffer is empty.
    pub fn address(&self) -> *mut T {
        self.first.0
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

    /// The address of a range, which must be inside the buffer.
    fn start_of(&self, range: Range<usize>) -> Result<*mut T> {
        require!(
            range.start <= range.end && range.end <= self.len,
            "elements {range:?} are outside a buffer of {}",
            self.len
        );
        Ok(self.first.at(range.start).0)
    }

    fn transfer(to: *mut T, from: *const T, len: usize) -> Transfer {
        Transfer::new(Side::new(to, len), Side::new(from, len), len * size_of::<T>(), 1)
    }

    /// Overwrites the first `data.len()` elements.
    pub fn write(&mut self, data: &[T]) -> Result<()> {
        self.write_at(0, data)
    }

    /// Overwrites `data.len()` elements from `first` on.
    pub fn write_at(&mut self, first: usize, data: &[T]) -> Result<()> {
        let to = self.start_of(first..first.saturating_add(data.len()))?;
        // SAFETY: the range is inside the buffer.
        unsafe { copy(Some(&self.device), None, Self::transfer(to, data.as_ptr(), data.len())) }
    }

    /// Waits for the work so far, and reads the first `data.len()` elements.
    pub fn read(&self, data: &mut [T]) -> Result<()> {
        self.read_at(0, data)
    }

    /// [`Buffer::read`] from element `first` on.
    pub fn read_at(&self, first: usize, data: &mut [T]) -> Result<()> {
        let from = self.start_of(first..first.saturating_add(data.len()))?;
        // SAFETY: the range is inside the buffer.
        unsafe {
            copy(None, Some(&self.device), Self::transfer(data.as_mut_ptr(), from, data.len()))
        }
    }

    /// [`Buffer::read`] for the first element.
    pub fn first(&self) -> Result<T> {
        let mut first = [T::zeroed()];
        self.read(&mut first)?;
        Ok(first[0])
    }

    /// [`Buffer::read`] for all elements.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        if self.device.is_rehearsal() {
            let mut zeros = memory::zeros(self.len)?;
            return self.read(&mut zeros).map(|()| zeros);
        }
        // Zeroing it first would take one thread longer than the copy takes.
        let mut data = Vec::new();
        memory::reserve(&mut data, self.len)?;
        // SAFETY: the vector has the room, and the copy fills it.
        unsafe {
            let transfer = Self::transfer(data.as_mut_ptr(), self.first.0, self.len);
            copy(None, Some(&self.device), transfer)?;
            data.set_len(self.len);
        }
        Ok(data)
    }

    /// Copies a buffer of the same length, which may be on any device.
    pub fn copy_from(&mut self, source: &Self) -> Result<()> {
        let (given, len) = (source.len, self.len);
        require!(given == len, "a buffer of {given} cannot be copied to one of {len}");
        self.copy_range(0, source, 0..len)
    }

    /// Copies a range of a buffer on any device to the elements from `first` on. The copy comes
    /// after the work so far on both devices, and before their later work.
    pub fn copy_range(&mut self, first: usize, source: &Self, range: Range<usize>) -> Result<()> {
        let from = source.start_of(range.clone())?;
        let to = self.start_of(first..first.saturating_add(range.len()))?;
        let transfer = Self::transfer(to, from, range.len());
        // SAFETY: each range is inside its buffer.
        unsafe { copy(Some(&self.device), Some(&source.device), transfer) }
    }

    /// Sets every byte of a range of elements.
    pub fn fill_bytes(&mut self, range: Range<usize>, byte: u8) -> Result<()> {
        let first = Ptr(self.start_of(range.clone())?);
        // SAFETY: the range is inside the buffer.
        unsafe { self.device.fill(first, range.len(), byte) }
    }

    /// Sets every element to zero.
    pub fn clear(&mut self) -> Result<()> {
        self.fill_bytes(0..self.len, 0)
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        match self.allocation.take() {
            Some(allocation) if self.is_scratch => self.device.0.keep_scratch(allocation),
            Some(allocation) => self.device.0.free(allocation),
            None => {}
        }
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "a buffer of {} on {}", self.len, self.device)
    }
}
