//! The description of a pass, which the GPU and the CPU each run in their own way.

use bytemuck::{Pod, Zeroable};

use super::Amplitude;
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::{C64, Kernel, Ptr, Sums};

/// The most qubits in a tile.
pub const TILE_BITS: usize = 16;
/// The most targets of a dense step.
pub const MOST_TARGETS: usize = 6;
/// A GPU's thread holds the amplitudes of so many qubits, in its *slots*.
pub const SLOT_BITS: usize = 4;
/// The CPU's vectors hold those of so many, which no dense step of the pass has as targets.
pub const LANE_BITS: usize = 3;
/// Where a span holds its part of an index into a diagonal.
pub const TABLE_SHIFT: u32 = 16;

/// A dense matrix or a diagonal, on one tile.
///
/// Each step numbers the tile's amplitudes in its own way, by a *work index*. On a GPU its bits are those
/// of the slot and then those of the thread.
///
/// | Step | The bits of the work index that are targets |
/// |---|---|
/// | Dense, on the CPU | The first ones after the lanes |
/// | Dense, on a GPU | The first two of the slot, and the last ones of the thread |
/// | Dense, on tensor cores | Those, and the first two of the thread |
#[repr(C, align(16))]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Step {
    /// For each bit of the work index, what it flips in an amplitude's place in the tile, and from
    /// [`TABLE_SHIFT`] on in its index into a diagonal.
    pub spans: [u32; TILE_BITS],
    /// The controls outside the tile.
    pub outer_controls: u64,
    /// The targets of a diagonal, or 0 for a dense matrix.
    pub diagonal: u64,
    /// The controls inside the tile, as bits of the work index.
    pub inner_controls: u32,
    /// Where its entries start. Those of a dense matrix are in the order of their use.
    pub first_entry: u32,
    /// The number of a dense matrix's targets.
    pub width: u32,
    /// 1 if it runs on tensor cores.
    pub is_tensor: u32,
}

/// An item is a tile. A GPU has a block for each, with a thread for each [`SLOT_BITS`] qubits' worth. With
/// `IS_TENSOR` it needs [`crate::simt::TENSOR_CAPABILITY`].
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Pass<T, const IS_TENSOR: bool> {
    /// This device's share of the state.
    pub amplitudes: Ptr<T>,
    /// The index of the first of those.
    pub first_index: u64,
    /// The qubits of a tile.
    pub tile: u64,
    /// Those of them that are loaded side by side: by the threads of a block, or the lanes of a vector.
    pub abreast: u64,
    /// The qubits that number the tiles.
    pub across: u64,
    /// The qubits that are 1 in all of them, as all steps have them as controls.
    pub ones: u64,
    /// The spans with which a GPU loads and stores a tile, and then the steps.
    pub steps: Ptr<Step>,
    /// The number of those, with the first.
    pub len: usize,
    /// Their entries.
    pub entries: Ptr<T>,
}

type OnTensorCores = Pass<C64, true>;
type OnPlainCores<T> = Pass<T, false>;

declare!("state_pass_tensor": OnTensorCores);
declare!("state_pass_plain": OnPlainCores<T>, complex);

impl<T: Amplitude, const IS_TENSOR: bool> Kernel for Pass<T, IS_TENSOR> {
    #[inline(always)]
    unsafe fn gpu_thread<S: BlockSize>(&self, _: S, _: usize, _: &mut Sums) {
        self.on_gpu();
    }

    #[cfg(not(target_arch = "nvptx64"))]
    #[inline(always)]
    unsafe fn cpu_range<S: BlockSize>(&self, _: S, tiles: core::ops::Range<usize>) -> Sums {
        if !IS_TENSOR {
            self.on_cpu(tiles);
        }
        Sums::ZERO
    }
}

impl<T: Amplitude, const IS_TENSOR: bool> Pass<T, IS_TENSOR> {
    /// The place of a tile's first amplitude in the device's share.
    #[inline(always)]
    pub(super) fn corner(&self, tile: usize) -> u64 {
        super::deposit(tile as u64, self.across) | self.ones
    }
}

impl Step {
    /// Whether it acts on the tile with this index.
    #[inline(always)]
    pub(super) fn acts_on(&self, index: u64) -> bool {
        index & self.outer_controls == self.outer_controls
    }
}
