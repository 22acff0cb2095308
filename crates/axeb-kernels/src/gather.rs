//! Sums over lists of blocks, which may lie in two vectors: a rank's own, and what it has received.

use crate::block::BlockSize;
use crate::kernel::declare;
use crate::krylov::basis::warp_total;
use crate::ptr::{quotient, strided};
use crate::simt::{self, WARP};
use crate::{Kernel, Ptr, Scalar, Sums};

/// For each list `i`, `output[i] = base[i] + sum of input[source]`. With `WEIGHTED`, each term is
/// multiplied by minus a square block. An item is a scalar of a list.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Gather<T, const WEIGHTED: bool> {
    /// Optional: each list's first entry, and the end of the last. Without it a list is one entry.
    pub starts: Ptr<u32>,
    /// The block of each entry: in `own`, or from `own_blocks` on in `received`.
    pub sources: Ptr<u32>,
    /// Optional: the block of `base` and `output` that stands for each list.
    pub targets: Ptr<u32>,
    /// The first part of the input.
    pub own: Ptr<T>,
    /// Its length.
    pub own_blocks: usize,
    /// The second part.
    pub received: Ptr<T>,
    /// A square block for each entry, row by row.
    pub weights: Ptr<T>,
    /// Optional: each entry takes the adjoint of this block of `weights`, in place of its own.
    pub mirrors: Ptr<u32>,
    /// Optional, and it may be `output`.
    pub base: Ptr<T>,
    /// Apart from the input.
    pub output: Ptr<T>,
    /// Whether a warp shares each item.
    pub is_long: bool,
}

impl<T: Scalar, const WEIGHTED: bool> Gather<T, WEIGHTED> {
    #[inline(always)]
    unsafe fn add_term(&self, size: usize, [entry, line]: [usize; 2], mut sum: T) -> T {
        let source = self.sources.index(entry);
        let input = match source < self.own_blocks {
            true => self.own.at(source * size),
            false => self.received.at((source - self.own_blocks) * size),
        };
        if !WEIGHTED {
            return sum + input.get(line);
        }
        for within in 0..size {
            let weight = match self.mirrors.is_given() {
                true => {
                    let block = self.weights.at(self.mirrors.index(entry) * size * size);
                    block.get(within * size + line).conj()
                }
                false => self.weights.get((entry * size + line) * size + within),
            };
            sum = (-weight).mul_add(input.get(within), sum);
        }
        sum
    }

    /// The sum over every `stride`th entry of an item's list.
    #[inline(always)]
    unsafe fn share(&self, size: usize, item: usize, [offset, stride]: [usize; 2]) -> T {
        let list = quotient(item, size);
        let (line, mut sum) = (item - list * size, T::ZERO);
        if !self.starts.is_given() {
            return self.add_term(size, [list, line], sum);
        }
        let (first, end) = (self.starts.index(list), self.starts.index(list + 1));
        for entry in strided(first + offset, end, stride) {
            sum = self.add_term(size, [entry, line], sum);
        }
        sum
    }

    #[inline(always)]
    unsafe fn store(&self, size: usize, item: usize, sum: T) {
        let list = quotient(item, size);
        let target = if self.targets.is_given() { self.targets.index(list) } else { list };
        let place = target * size + (item - list * size);
        self.output.set(place, if self.base.is_given() { self.base.get(place) + sum } else { sum });
    }
}

impl<T: Scalar, const WEIGHTED: bool> Kernel for Gather<T, WEIGHTED> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, size: S, item: usize, _: &mut Sums) {
        self.store(size.get(), item, self.share(size.get(), item, [0, 1]));
    }

    #[inline(always)]
    unsafe fn gpu_thread<S: BlockSize>(&self, size: S, items: usize, sums: &mut Sums) {
        if !self.is_long {
            let first = simt::block() * simt::threads() + simt::thread();
            for item in strided(first, items, simt::blocks() * simt::threads()) {
                self.item(size, item, sums);
            }
            return;
        }
        let first = simt::block() * simt::warps() + simt::warp();
        for item in strided(first, items, simt::blocks() * simt::warps()) {
            let total = warp_total(self.share(size.get(), item, [simt::lane(), WARP]));
            if simt::lane() == 0 {
                self.store(size.get(), item, total);
            }
        }
    }
}

type Plain<T> = Gather<T, false>;
type Weighted<T> = Gather<T, true>;

declare!("gather": Plain<T>, sized);
declare!("gather_weighted": Weighted<T>, sized);
