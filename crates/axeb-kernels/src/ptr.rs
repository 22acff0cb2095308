//! Kernel-side pointers and index ranges.

/// An address in the memory of the device that runs the kernel.
#[repr(transparent)]
#[derive(Debug)]
pub struct Ptr<T>(pub *mut T);

// SAFETY: a `Ptr` is only an address; every use of it is unsafe.
unsafe impl<T> Send for Ptr<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Ptr<T> {}

impl<T> Clone for Ptr<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Ptr<T> {}

impl<T: Copy> Ptr<T> {
    /// An optional argument that is left out.
    pub const NULL: Self = Self(core::ptr::null_mut());

    /// Whether this is not [`Ptr::NULL`].
    #[inline(always)]
    pub fn is_given(self) -> bool {
        !self.0.is_null()
    }

    /// The address `index` elements further on.
    #[inline(always)]
    pub fn at(self, index: usize) -> Self {
        Self(self.0.wrapping_add(index))
    }

    /// The address from which [`Ptr::at`] with `index` leads back here.
    #[inline(always)]
    pub fn back(self, index: usize) -> Self {
        Self(self.0.wrapping_sub(index))
    }

    /// The same address, for elements of another type.
    #[inline(always)]
    pub fn cast<U>(self) -> Ptr<U> {
        Ptr(self.0.cast())
    }

    /// Reads an element.
    #[inline(always)]
    pub unsafe fn get(self, index: usize) -> T {
        *self.at(index).0
    }

    /// Writes an element.
    #[inline(always)]
    pub unsafe fn set(self, index: usize, value: T) {
        *self.at(index).0 = value;
    }
}

impl Ptr<u32> {
    /// Reads an element that is itself an index.
    #[inline(always)]
    pub unsafe fn index(self, index: usize) -> usize {
        self.get(index) as usize
    }
}

/// `first, first + step, ...` below `end`. Unlike `step_by`, it neither divides nor panics.
#[inline(always)]
pub(crate) fn strided(first: usize, end: usize, step: usize) -> Strided {
    Strided { next: first, end, step }
}

pub(crate) struct Strided {
    next: usize,
    end: usize,
    step: usize,
}

impl Iterator for Strided {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        if self.next >= self.end {
            return None;
        }
        self.next += self.step;
        Some(self.next - self.step)
    }
}

/// `a / b` for a divisor that is never 0, in 32 bits and without a panic path.
#[inline(always)]
pub(crate) fn quotient(a: usize, b: usize) -> usize {
    (a as u32).checked_div(b as u32).unwrap_or(0) as usize
}
