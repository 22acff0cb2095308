//! Reductions in a fixed order.

use bytemuck::{Pod, Zeroable};

use crate::ptr::strided;
use crate::scalar::larger;
use crate::simt::{self, WARP};
use crate::{C64, Call, Kernel, Scalar};

/// What a kernel reduces over its items. [`Kernel::SUMS`] and [`Kernel::MAXIMA`] say how.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Sums(pub [f64; 4]);

/// The shared memory that a reducing kernel needs: a result for each warp, and a flag.
pub const REDUCTION_SHARED_BYTES: usize = (WARP + 1) * size_of::<Sums>();

impl Sums {
    /// The result over no items.
    pub const ZERO: Self = Self([0.0; 4]);

    /// Joins the results over two sets of items.
    #[inline(always)]
    pub fn merge<K: Kernel>(self, other: Self) -> Self {
        Self::from_slots::<K>(|slot| {
            let (a, b) = (self.0[slot], other.0[slot]);
            if slot < K::MAXIMA { larger(a, b) } else { a + b }
        })
    }

    /// Written out slot by slot: on a GPU, copying the unused ones would go through local memory.
    #[inline(always)]
    fn from_slots<K: Kernel>(value: impl Fn(usize) -> f64) -> Self {
        let used = |slot| if slot < K::SUMS { value(slot) } else { 0.0 };
        Self([used(0), used(1), used(2), used(3)])
    }

    #[inline(always)]
    pub(crate) fn raise(&mut self, slot: usize, magnitude: f64) {
        self.0[slot] = larger(self.0[slot], magnitude);
    }

    /// Adds `conj(a) b` to slots `slot` and `slot + 1`, in double precision.
    #[inline(always)]
    pub(crate) fn add_dot<T: Scalar>(&mut self, slot: usize, a: T, b: T) {
        let product = a.cast::<T::Wide>().conj() * b.cast();
        self.0[slot] += product.re();
        if T::IS_COMPLEX {
            self.0[slot + 1] += product.im();
        }
    }

    #[inline(always)]
    pub(crate) fn dot(&self, slot: usize) -> C64 {
        C64::new(self.0[slot], self.0[slot + 1])
    }
}

const MARK_LIMIT: u64 = 1 << 52;

/// Encodes an index so that the maximum of many is the lowest, and 0 is none.
#[inline(always)]
pub fn mark(index: usize) -> f64 {
    (MARK_LIMIT - index as u64) as f64
}

/// The lowest index that went into a maximum of [`mark`]s.
#[inline]
pub fn first_marked(maximum: f64) -> Option<usize> {
    (maximum > 0.0).then(|| (MARK_LIMIT - maximum as u64) as usize)
}

/// Reduces over the grid, and calls [`Kernel::finish`] in one thread of the block that ends last.
#[inline(always)]
pub(crate) unsafe fn reduce_grid<K: Kernel>(call: &Call<K>, own: Sums) {
    // Until every warp is here, shared memory is the kernel's own.
    simt::sync_block();
    let is_last = simt::shared::<u32>().at(WARP * size_of::<Sums>() / 4);
    let block_total = reduce_block::<K>(own);
    if simt::thread() == 0 {
        call.partials.set(simt::block(), block_total);
        simt::fence();
        is_last.set(
            0,
            u32::from(simt::take_ticket(call.arrivals, simt::blocks()) == simt::blocks() - 1),
        );
        simt::fence();
    }
    simt::sync_block();
    if is_last.get(0) == 0 {
        return;
    }
    let mut share = Sums::ZERO;
    for block in strided(simt::thread(), simt::blocks(), simt::threads()) {
        share = share.merge::<K>(call.partials.get(block));
    }
    let total = reduce_block::<K>(share);
    if simt::thread() == 0 {
        call.kernel.finish(total);
    }
}

/// The total over a block.
#[inline(always)]
pub(crate) unsafe fn reduce_block<K: Kernel>(own: Sums) -> Sums {
    let warp_totals = simt::shared::<Sums>();
    let warp_total = reduce_warp::<K>(own);
    if simt::lane() == 0 {
        warp_totals.set(simt::warp(), warp_total);
    }
    simt::sync_block();
    let mut share = Sums::ZERO;
    if simt::lane() < simt::warps() {
        share = share.merge::<K>(warp_totals.get(simt::lane()));
    }
    reduce_warp::<K>(share)
}

#[inline(always)]
unsafe fn reduce_warp<K: Kernel>(mut sums: Sums) -> Sums {
    for round in 0..WARP.ilog2() {
        let partner = simt::lane() ^ (1 << round);
        sums = sums.merge::<K>(Sums::from_slots::<K>(|slot| simt::shuffle(sums.0[slot], partner)));
    }
    sums
}
