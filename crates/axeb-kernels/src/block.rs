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
    /// The rows of a [`product`]. Only [`AtLeast`] has more than a tile's.
    const HEIGHT: usize = Self::STRIP;

    /// Wraps a size that this type serves.
    fn new(size: usize) -> Self;
    /// The size.
    fn get(self) -> usize;

    /// The first row of each strip of a column.
    #[inline(always)]
    fn strips(self) -> impl Iterator<Item = usize> {
        strided(0, self.get(), Self::STRIP)
    }

    /// The first row of each [`product`] that a block takes, and how many of its rows the one before had too.
    #[inline(always)]
    fn products(self) -> impl Iterator<Item = (usize, usize)> {
        let last = self.get() - Self::HEIGHT;
        strided(0, self.get(), Self::HEIGHT)
            .map(move |top| (top.min(last), top.saturating_sub(last)))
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

/// Any size from `H` on, in tiles of `W` columns. The CPU takes `H` rows at once in its vectors,
/// and a GPU's thread has `W` loads in flight.
#[derive(Clone, Copy)]
pub struct AtLeast<const H: usize, const W: usize>(usize);

/// Any block size.
pub type Any = AtLeast<1, 1>;

impl<const H: usize, const W: usize> BlockSize for AtLeast<H, W> {
    const IS_FIXED: bool = false;
    const STRIP: usize = W;
    const HEIGHT: usize = H;

    #[inline(always)]
    fn new(size: usize) -> Self {
        Self(size)
    }

    #[inline(always)]
    fn get(self) -> usize {
        self.0
    }
}

/// Evaluates an expression with a block size of the type `$S`, or with a taller one that serves the CPU better.
macro_rules! with_tallest {
    ($size:ident: $S:ty, $work:expr) => {
        match $size.get() {
            rows @ $crate::block::LARGEST_FIXED.. if !<$S>::IS_FIXED => {
                let $size =
                    $crate::block::AtLeast::<{ $crate::block::LARGEST_FIXED }, 1>::new(rows);
                $work
            }
            rows @ 2.. if !<$S>::IS_FIXED => {
                let $size = $crate::block::AtLeast::<2, 1>::new(rows);
                $work
            }
            _ => $work,
        }
    };
}
pub(crate) use with_tallest;

/// A column-major block whose columns are `stride` apart.
#[derive(Clone, Copy)]
pub(crate) struct Block<T> {
    pub first: Ptr<T>,
    pub stride: usize,
}

impl<T: Scalar> Block<T> {
    pub const NULL: Self = Self { first: Ptr::NULL, stride: 0 };

    /// The block `count` blocks further right in the same columns of storage.
    #[inline(always)]
    pub fn panel(self, size: impl BlockSize, count: usize) -> Self {
        Self { first: self.column(count * size.get()), ..self }
    }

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

/// On the CPU, starts to fetch the block that a pass over consecutive blocks will reach soon.
/// The hardware's own prefetch does not run far enough ahead of several streams.
#[inline(always)]
pub(crate) fn stream_past<T: Scalar>(size: impl BlockSize, block: Block<T>, ascending: bool) {
    const AHEAD_BYTES: usize = 1536;
    const LINE_BYTES: usize = 64;
    let block_bytes = size.get() * size.get() * size_of::<T>();
    let first = block.first.cast::<u8>();
    let later = if ascending { first.at(AHEAD_BYTES) } else { first.back(AHEAD_BYTES) };
    // Smaller blocks would ask for each line several times.
    if 2 * block_bytes >= LINE_BYTES {
        strided(0, block_bytes, LINE_BYTES)
            .for_each(|offset| prefetch_line(later.at(offset), true));
    }
}

/// Has the CPU fetch a cache line, where it has an instruction for that.
#[inline(always)]
pub fn prefetch_line<E>(_line: Ptr<E>, _is_read_once: bool) {
    // SAFETY: a prefetch never faults.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use core::arch::x86_64::{_MM_HINT_NTA, _MM_HINT_T0, _mm_prefetch};
        match _is_read_once {
            true => _mm_prefetch::<_MM_HINT_NTA>(_line.0.cast()),
            false => _mm_prefetch::<_MM_HINT_T0>(_line.0.cast()),
        }
    }
}

/// How a kernel reads a strip of values that another thread may have computed.
pub(crate) trait Source {
    /// Whether the values may still be pending.
    const POLLS: bool;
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

/// The most strips that a GPU thread asks for at once.
pub(crate) const MOST_BATCHED: usize = 12;

/// How many strips of `strip_bytes` fit in `register_bytes`: from 1 to [`MOST_BATCHED`].
#[inline(always)]
pub(crate) const fn batch_within(register_bytes: usize, strip_bytes: usize) -> usize {
    match register_bytes.checked_div(strip_bytes) {
        None | Some(0) => 1,
        Some(MOST_BATCHED..) => MOST_BATCHED,
        Some(fit) => fit,
    }
}

/// The strips at `source(0..batch)`, all in flight together. Those not `wanted` are zeros.
#[inline(always)]
pub(crate) unsafe fn gather_strips<T: Scalar, S: BlockSize, F: Source>(
    batch: usize,
    wanted: [bool; MOST_BATCHED],
    source: impl Fn(usize) -> Ptr<T>,
) -> [Strip<T>; MOST_BATCHED] {
    let mut strips = [[T::ZERO; LARGEST_FIXED]; MOST_BATCHED];
    for turn in 0..batch {
        if wanted[turn] {
            for row in 0..S::STRIP {
                strips[turn][row] = if F::POLLS {
                    simt::load_relaxed(source(turn).at(row))
                } else {
                    source(turn).get(row)
                };
            }
        }
    }
    let is_missing =
        |strip: &Strip<T>| (0..S::STRIP).fold(false, |any, row| any | simt::is_pending(strip[row]));
    while F::POLLS && (0..batch).fold(false, |any, turn| any | is_missing(&strips[turn])) {
        simt::pause();
        // Polling whole strips would crowd out the loads of the warps that can work.
        if S::STRIP > 1 {
            let mut missing = Ptr::NULL;
            for turn in (0..batch).rev() {
                missing = if is_missing(&strips[turn]) { source(turn) } else { missing };
            }
            while simt::is_pending(simt::load_relaxed(missing.at(S::STRIP - 1))) {
                simt::pause();
            }
        }
        for turn in 0..batch {
            if is_missing(&strips[turn]) {
                for row in 0..S::STRIP {
                    strips[turn][row] = simt::load_relaxed(source(turn).at(row));
                }
            }
        }
    }
    strips
}

#[inline(always)]
pub(crate) unsafe fn load_strip<T: Scalar, S: BlockSize, F: Source>(from: Ptr<T>) -> Strip<T> {
    if F::POLLS {
        return gather_strips::<T, S, F>(1, [true; MOST_BATCHED], |_| from)[0];
    }
    let mut strip = [T::ZERO; LARGEST_FIXED];
    for row in 0..S::STRIP {
        strip[row] = from.get(row);
    }
    strip
}

#[inline(always)]
pub(crate) unsafe fn store_strip<T: Scalar, S: BlockSize>(to: Ptr<T>, strip: &Strip<T>) {
    for row in 0..S::STRIP {
        to.set(row, strip[row]);
    }
}

/// `sum += tile x`, for the tile whose top left entry is that of `block`.
#[inline(always)]
unsafe fn add_tile_product<T: Scalar, S: BlockSize>(
    sum: &mut Strip<T>,
    block: Block<T>,
    x: &Strip<T>,
) {
    for column in 0..S::STRIP {
        for row in 0..S::HEIGHT {
            sum[row] = block.column(column).get(row).mul_add(x[column], sum[row]);
        }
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
        let tile = Block { first: block.column(first_column).at(first_row), ..block };
        add_tile_product::<T, S>(&mut sum, tile, &load_strip::<T, S, F>(x.at(first_column)));
    }
    sum
}

#[inline(always)]
unsafe fn subtract_strip<T: Scalar, S: BlockSize>(y: Ptr<T>, amount: &Strip<T>) {
    let mut strip = load_strip::<T, S, Ready>(y);
    for row in 0..S::STRIP {
        strip[row] = strip[row] - amount[row];
    }
    store_strip::<T, S>(y, &strip);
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
        subtract_strip::<T, S>(y.at(first_row), &product::<T, S, F>(size, block, first_row, x));
    }
}

/// The same at a fixed block size, with `x` already in registers.
#[inline(always)]
pub(crate) unsafe fn subtract_strip_product<T: Scalar, S: BlockSize>(
    y: Ptr<T>,
    block: Block<T>,
    x: &Strip<T>,
) {
    let mut product = [T::ZERO; LARGEST_FIXED];
    add_tile_product::<T, S>(&mut product, block, x);
    subtract_strip::<T, S>(y, &product);
}
