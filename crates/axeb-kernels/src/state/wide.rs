//! For operators that are too wide for a tile, and for exchanges between devices.

use super::{Amplitude, deposit, extract};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::{Kernel, Ptr, Sums};

/// Copies between some amplitudes and a packed matrix. An item is one of them.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Pack<T> {
    /// The first of them.
    pub amplitudes: Ptr<T>,
    /// The qubits that give the row.
    pub rows: u64,
    /// Those that give the column.
    pub columns: u64,
    /// The matrix, stored by rows.
    pub packed: Ptr<T>,
    /// Whether the matrix is the source.
    pub unpacks: bool,
    /// Whether signs are changed on the way.
    pub negates: bool,
}

impl<T: Amplitude> Kernel for Pack<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, item: usize, _: &mut Sums) {
        let index = deposit(item as u64, self.rows | self.columns);
        let place = extract(index, self.rows).wrapping_shl(self.columns.count_ones())
            | extract(index, self.columns);
        let (own, packed) = (self.amplitudes.at(index as usize), self.packed.at(place as usize));
        let (to, value) = if self.unpacks { (own, packed.get(0)) } else { (packed, own.get(0)) };
        to.set(0, if self.negates { -value } else { value });
    }
}

declare!("state_pack": Pack<T>, complex);

/// An item is an amplitude.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct MultiplyDiagonal<T> {
    /// A device's share of the state.
    pub amplitudes: Ptr<T>,
    /// The qubits that give the entry of the diagonal.
    pub targets: u64,
    /// Those that must be 1.
    pub controls: u64,
    /// The diagonal.
    pub table: Ptr<T>,
    /// Whether it is conjugated.
    pub is_conjugated: bool,
}

impl<T: Amplitude> Kernel for MultiplyDiagonal<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, index: usize, _: &mut Sums) {
        if index as u64 & self.controls == self.controls {
            let entry = self.table.get(extract(index as u64, self.targets) as usize);
            let factor = if self.is_conjugated { entry.conj() } else { entry };
            self.amplitudes.set(index, factor.mul_add(self.amplitudes.get(index), T::ZERO));
        }
    }
}

declare!("state_diagonal": MultiplyDiagonal<T>, complex);
