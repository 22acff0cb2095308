//! Small-block arithmetic, shared by the GPU and the CPU.
//!
//! A block is worked on in square tiles that live in registers. A block of a fixed size is one
//! tile; a block of any other size has tiles of one entry.

use crate::ptr::strided;
use crate::{Ptr, Scalar, simt};

/// The largest block size that has code of its own.
pub const LARGEST_FIXED: usize = 8;

/// A piece of a column, of which the first [`BlockSize::STRIP`] entries count.
pub(crate) type Strip<T> = [T; LARGEST_FIXED];

/// The size of a matrix's blocks, known at compile time or not.
pub trait BlockSize: Copy {
    /// Whether the size is `STRIP`.
    const IS_FIXED: bool;
    /// The side of a tile.
    const STRIP: usize;

    /// Wraps a size that this type serves.
    fn new(size: usize) -> Self;
    /// The size.
    fn get(self) -> usize;

    /// The first row of each strip of a column.
    #[inline(always)]
    fn strips(self) -> impl Iterator<Item = usize> {
        strided(0, self.get(), Self::STRIP)
    }
}

/// A block size known at compile time.
#[derive(Clone, Copy)]
pub struct Fixed<const N: usize>;

impl<const N: usize> BlockSize for Fixed<N> {
    const IS_FIXED: bool = true;
    const STRIP: usize = N;

    #[inline(always)]
    fn new(_: usize) -> Self {
        Self
    }

    #[inline(always)]
    fn get(self) -> usize {
        N
    }
}

/// Any block size.
#[derive(Clone, Copy)]
pub struct Any(usize);

impl BlockSize for Any {
    const IS_FIXED: bool = false;
    const STRIP: usize = 1;

    #[inline(always)]
    fn new(size: usize) -> Self {
        Self(size)
    }

    #[inline(always)]
    fn get(self) -> usize {
        self.0
    }
}

/// A column-major block whose columns are `stride` apart.
#[derive(Clone, Copy)]
pub(crate) struct Block<T> {
    pub first: Ptr<T>,
    pub stride: usize,
}

impl<T: Scalar> Block<T> {
    #[inline(always)]
    pub fn column(self, column: usize) -> Ptr<T> {
        self.first.at(column * self.stride)
    }

    /// One entry of `block x`.
    #[inline(always)]
    pub unsafe fn row_times(self, size: impl BlockSize, row: usize, x: Ptr<T>) -> T {
        let mut sum = T::ZERO;
        for column in 0..size.get() {
            sum = self.column(column).get(row).mul_add(x.get(column), sum);
        }
        sum
    }
}

/// How a kernel reads a strip of values that another thread may have computed.
pub(crate) trait Source {
    /// Whether the values may still be pending.
    const POLLS: bool;

    /// One value, pending or not.
    #[inline(always)]
    unsafe fn peek<T: Scalar>(from: Ptr<T>) -> T {
        if Self::POLLS { simt::load_relaxed(from) } else { from.get(0) }
    }
}

/// Values that are known to be there.
pub(crate) struct Ready;
/// Values that another GPU thread publishes.
pub(crate) struct Awaited;

impl Source for Ready {
    const POLLS: bool = false;
}

impl Source for Awaited {
    const POLLS: bool = true;
}

#[inline(always)]
pub(crate) unsafe fn load_strip<T: Scalar, S: BlockSize, F: Source>(from: Ptr<T>) -> Strip<T> {
    let mut strip = [T::ZERO; LARGEST_FIXED];
    loop {
        let mut pending = false;
        for row in 0..S::STRIP {
            strip[row] = F::peek(from.at(row));
            pending |= F::POLLS && simt::is_pending(strip[row]);
        }
        if !pending {
            return strip;
        }
        simt::pause();
    }
}

#[inline(always)]
pub(crate) unsafe fn store_strip<T: Scalar, S: BlockSize>(to: Ptr<T>, strip: &Strip<T>) {
    for row in 0..S::STRIP {
        to.set(row, strip[row]);
    }
}

#[inline(always)]
pub(crate) unsafe fn copy_column<T: Scalar, S: BlockSize>(size: S, from: Ptr<T>, to: Ptr<T>) {
    for row in size.strips() {
        store_strip::<T, S>(to.at(row), &load_strip::<T, S, Ready>(from.at(row)));
    }
}

/// The strip of `block x` that starts at `first_row`.
#[inline(always)]
pub(crate) unsafe fn product<T: Scalar, S: BlockSize, F: Source>(
    size: S,
    block: Block<T>,
    first_row: usize,
    x: Ptr<T>,
) -> Strip<T> {
    let mut sum = [T::ZERO; LARGEST_FIXED];
    for first_column in size.strips() {
        let x = load_strip::<T, S, F>(x.at(first_column));
        for column in 0..S::STRIP {
            let entries = block.column(first_column + column).at(first_row);
            for row in 0..S::STRIP {
                sum[row] = entries.get(row).mul_add(x[column], sum[row]);
            }
        }
    }
    sum
}

/// `y <- y - block x`.
#[inline(always)]
pub(crate) unsafe fn subtract_product<T: Scalar, S: BlockSize, F: Source>(
    size: S,
    y: Ptr<T>,
    block: Block<T>,
    x: Ptr<T>,
) {
    for first_row in size.strips() {
        let mut strip = load_strip::<T, S, Ready>(y.at(first_row));
        let product = product::<T, S, F>(size, block, first_row, x);
        for row in 0..S::STRIP {
            strip[row] = strip[row] - product[row];
        }
        store_strip::<T, S>(y.at(first_row), &strip);
    }
}
