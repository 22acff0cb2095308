//! Classical Gram-Schmidt against many vectors at once: `h = V' w`, then `w -= V h`.
//!
//! Each of the two reads `V` once. The dot products are summed over chunks of rows and then over
//! the chunks, both in a fixed order.

use core::ops::Range;

use crate::block::BlockSize;
use crate::kernel::declare;
use crate::ptr::{quotient, strided};
use crate::simt::{self, WARP};
use crate::{C64, Kernel, Ptr, Scalar, Sums};

/// The vectors whose dot products share one reading of `w`.
pub const GROUP: usize = 4;

/// The CPU keeps so many sums apart for each, which fill a register.
const CPU_LANES: usize = 4;

/// The columns of `V`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Basis<T> {
    /// The vectors, one after another.
    pub vectors: Ptr<T>,
    /// The length of each.
    pub rows: usize,
    /// How many are in use. It is on the device, so that one graph serves a growing basis.
    pub count: Ptr<u32>,
}

impl<T: Scalar> Basis<T> {
    #[inline(always)]
    pub(super) fn vector(&self, index: usize) -> Ptr<T> {
        self.vectors.at(index * self.rows)
    }

    #[inline(always)]
    pub(super) unsafe fn len(&self) -> usize {
        self.count.index(0)
    }
}

/// The sum over a warp, in every lane.
#[inline(always)]
pub(crate) unsafe fn warp_total<T: Scalar>(mut share: T) -> T {
    for round in 0..WARP.ilog2() {
        share = share + simt::shuffle(share, simt::lane() ^ (1 << round));
    }
    share
}

/// `V' w` over each chunk of rows. On the CPU an item is a row; on a GPU any items will do.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ChunkDots<T: Scalar> {
    /// `V`.
    pub basis: Basis<T>,
    /// `w`.
    pub w: Ptr<T>,
    /// The rows in a chunk.
    pub chunk_rows: usize,
    /// The number of chunks.
    pub chunks: usize,
    /// For each vector, a sum for each chunk.
    pub partials: Ptr<T::Wide>,
}

impl<T: Scalar> ChunkDots<T> {
    #[inline(always)]
    fn rows_of(&self, chunk: usize) -> Range<usize> {
        chunk * self.chunk_rows..self.basis.rows.min((chunk + 1) * self.chunk_rows)
    }

    /// The sums over `LANES` rows from every `stride`th on, for the group that begins with `first`.
    /// A group that passes the last vector repeats it.
    #[inline(always)]
    unsafe fn group_dots<const LANES: usize>(
        &self,
        first: usize,
        rows: Range<usize>,
        stride: usize,
    ) -> [[T::Wide; LANES]; GROUP] {
        let (last, mut dots) = (self.basis.len() - 1, [[T::Wide::ZERO; LANES]; GROUP]);
        for row in strided(rows.start, rows.end, stride) {
            for member in 0..GROUP {
                let vector = self.basis.vector(last.min(first + member));
                for lane in 0..LANES {
                    let (v, w) = (vector.get(row + lane), self.w.get(row + lane));
                    dots[member][lane] =
                        v.cast::<T::Wide>().conj().mul_add(w.cast(), dots[member][lane]);
                }
            }
        }
        dots
    }

    #[inline(always)]
    unsafe fn store(&self, chunk: usize, vector: usize, dot: T::Wide) {
        if vector < self.basis.len() {
            self.partials.set(vector * self.chunks + chunk, dot);
        }
    }
}

impl<T: Scalar> Kernel for ChunkDots<T> {
    /// Takes the chunks that begin in these rows.
    #[inline(always)]
    unsafe fn cpu_range<S: BlockSize>(&self, _: S, rows: Range<usize>) -> Sums {
        for chunk in rows.start.div_ceil(self.chunk_rows)..rows.end.div_ceil(self.chunk_rows) {
            let Range { start, end } = self.rows_of(chunk);
            let whole = end - (end - start) % CPU_LANES;
            for first in strided(0, self.basis.len(), GROUP) {
                let dots = self.group_dots::<CPU_LANES>(first, start..whole, CPU_LANES);
                let rest = self.group_dots::<1>(first, whole..end, 1);
                for member in 0..GROUP {
                    let dot = dots[member].iter().fold(rest[member][0], |sum, &lane| sum + lane);
                    self.store(chunk, first + member, dot);
                }
            }
        }
        Sums::ZERO
    }

    /// A warp takes a group of one chunk. Neighbouring warps share the chunk, so `w` is in cache.
    #[inline(always)]
    unsafe fn gpu_thread<S: BlockSize>(&self, _: S, _: usize, _: &mut Sums) {
        let groups = self.basis.len().div_ceil(GROUP);
        let first_task = simt::block() * simt::warps() + simt::warp();
        for task in strided(first_task, self.chunks * groups, simt::blocks() * simt::warps()) {
            let chunk = quotient(task, groups);
            let first = (task - chunk * groups) * GROUP;
            let rows = self.rows_of(chunk);
            let shares = self.group_dots::<1>(first, rows.start + simt::lane()..rows.end, WARP);
            for member in 0..GROUP {
                let dot = warp_total(shares[member][0]);
                if simt::lane() == 0 {
                    self.store(chunk, first + member, dot);
                }
            }
        }
    }
}

declare!("basis_chunk_dots": ChunkDots<T>);

/// Adds up the sums of [`ChunkDots`]. An item is a vector, in use or not.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct TotalDots<T: Scalar> {
    /// What made the sums.
    pub chunked: ChunkDots<T>,
    /// Receives `h`.
    pub coefficients: Ptr<C64>,
}

impl<T: Scalar> TotalDots<T> {
    #[inline(always)]
    unsafe fn share(&self, vector: usize, first_chunk: usize, stride: usize) -> T::Wide {
        let ChunkDots { chunks, partials, .. } = self.chunked;
        let mut sum = T::Wide::ZERO;
        for chunk in strided(first_chunk, chunks, stride) {
            sum = sum + partials.get(vector * chunks + chunk);
        }
        sum
    }
}

impl<T: Scalar> Kernel for TotalDots<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, vector: usize, _: &mut Sums) {
        if vector < self.chunked.basis.len() {
            self.coefficients.set(vector, self.share(vector, 0, 1).cast());
        }
    }

    /// A warp takes a vector.
    #[inline(always)]
    unsafe fn gpu_thread<S: BlockSize>(&self, _: S, _: usize, _: &mut Sums) {
        let first = simt::block() * simt::warps() + simt::warp();
        for vector in strided(first, self.chunked.basis.len(), simt::blocks() * simt::warps()) {
            let total = warp_total(self.share(vector, simt::lane(), WARP));
            if simt::lane() == 0 {
                self.coefficients.set(vector, total.cast());
            }
        }
    }
}

declare!("basis_total_dots": TotalDots<T>);

/// `w -= V h`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Subtract<T> {
    /// `V`.
    pub basis: Basis<T>,
    /// `h`.
    pub coefficients: Ptr<C64>,
    /// `w`.
    pub w: Ptr<T>,
    /// Optional: receives the new `w' w`.
    pub norm_squared: Ptr<f64>,
}

impl<T: Scalar> Subtract<T> {
    /// The vectors of a group, and minus their coefficients. A group that passes the last vector
    /// repeats it, times zero.
    #[inline(always)]
    unsafe fn group(&self, first: usize, count: usize) -> [(Ptr<T>, T); GROUP] {
        let mut terms = [(Ptr::NULL, T::ZERO); GROUP];
        for member in 0..GROUP {
            let vector = (first + member).min(count - 1);
            let factor = -self.coefficients.get(vector).cast::<T>();
            let is_repeated = first + member >= count;
            terms[member] = (self.basis.vector(vector), if is_repeated { T::ZERO } else { factor });
        }
        terms
    }
}

#[inline(always)]
unsafe fn add_group<T: Scalar>(mut sum: T, terms: &[(Ptr<T>, T); GROUP], row: usize) -> T {
    for member in 0..GROUP {
        let (vector, factor) = terms[member];
        sum = factor.mul_add(vector.get(row), sum);
    }
    sum
}

impl<T: Scalar> Kernel for Subtract<T> {
    const SUMS: usize = 1;

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, row: usize, sums: &mut Sums) {
        let (mut w, count) = (self.w.get(row), self.basis.len());
        for first in strided(0, count, GROUP) {
            w = add_group(w, &self.group(first, count), row);
        }
        self.w.set(row, w);
        sums.0[0] += w.abs_squared();
    }

    /// A group at a time, as a core can follow only a few streams. These rows of `w` stay in cache.
    #[inline(always)]
    unsafe fn cpu_range<S: BlockSize>(&self, _: S, rows: Range<usize>) -> Sums {
        let count = self.basis.len();
        for first in strided(0, count, GROUP) {
            let terms = self.group(first, count);
            for row in rows.clone() {
                self.w.set(row, add_group(self.w.get(row), &terms, row));
            }
        }
        let mut sums = Sums::ZERO;
        if self.norm_squared.is_given() {
            sums.0[0] = rows.map(|row| self.w.get(row).abs_squared()).sum();
        }
        sums
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        if self.norm_squared.is_given() {
            self.norm_squared.set(0, total.0[0]);
        }
    }
}

declare!("basis_subtract": Subtract<T>);
