//! Factors a panel of a dense positive definite matrix, as a front without children.

use bytemuck::Zeroable;

use super::factor::Tile;
use super::product::Fragments;
use super::{FactorTiles, Form, PlacedFront, SecondSide, Verdict, tile_size};
use crate::block::BlockSize;
use crate::dense::View;
use crate::kernel::declare;
use crate::{Kernel, Ptr, Scalar, Sums, simt};

/// A block takes one tile on or below the diagonal.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CholeskyPanel<T, const IS_TENSOR: bool> {
    /// It starts on the diagonal. What lies above that is neither read nor written.
    pub panel: View<T>,
    /// Its first column of the matrix.
    pub first_column: usize,
    /// Room for it as a [`super::Trapezoid`].
    pub arena: Ptr<T>,
    /// A ticket, and a counter for each row of tiles. They start out 0.
    pub counters: Ptr<u32>,
    /// As in [`FactorTiles`].
    pub verdict: Ptr<Verdict>,
}

type OnTensorCores<T> = CholeskyPanel<T, true>;
type OnPlainCores<T> = CholeskyPanel<T, false>;

declare!("dense_cholesky_tensor": OnTensorCores<T>);
declare!("dense_cholesky_plain": OnPlainCores<T>);

impl<T: Scalar, const IS_TENSOR: bool> Kernel for CholeskyPanel<T, IS_TENSOR> {
    #[inline(always)]
    unsafe fn gpu_thread<S: BlockSize>(&self, _: S, _: usize, _: &mut Sums) {
        let tiles_down = self.panel.rows.div_ceil(tile_size::<T>());
        let (mut down, mut across) = (simt::block_rank(self.counters), 0);
        while down >= tiles_down {
            across += 1;
            down = down - tiles_down + across;
        }
        let front = PlacedFront {
            rows: self.panel.rows as u32,
            pivots: self.panel.columns as u32,
            first_column: self.first_column as u32,
            ..PlacedFront::zeroed()
        };
        let tile = Tile { kernel: &self.as_fronts(), front, side: 0, down, across };
        let ((top, left), panel) = (tile.corner(), self.panel);
        let is_there = |row: usize, column: usize| {
            top + row < panel.rows && left + column < panel.columns && top + row >= left + column
        };

        let mut negated = Fragments::<T>::ZERO;
        negated.for_each(
            |_| true,
            #[inline(always)]
            |row, column, entry| {
                if is_there(row, column) {
                    *entry = -panel.at(top + row, left + column).get(0);
                }
            },
        );
        tile.subtract_earlier_columns(&mut negated);
        tile.eliminate(&mut negated);

        let mut solved = Fragments::<T>::ZERO;
        solved.for_each(
            |_| true,
            #[inline(always)]
            |row, column, entry| {
                if is_there(row, column) {
                    let (first, pitch) = tile.panel(0, top, left);
                    *entry = simt::load_relaxed(first.at(column * pitch + row));
                }
            },
        );
        solved.for_each(
            |_| true,
            #[inline(always)]
            |row, column, entry| {
                if is_there(row, column) {
                    panel.at(top + row, left + column).set(0, *entry);
                }
            },
        );
    }
}

impl<T: Scalar, const IS_TENSOR: bool> CholeskyPanel<T, IS_TENSOR> {
    #[inline(always)]
    fn as_fronts(&self) -> FactorTiles<T, IS_TENSOR, false> {
        FactorTiles {
            form: Form::Cholesky,
            tasks: Ptr::NULL,
            ticket: Ptr::NULL,
            fronts: Ptr::NULL,
            children: Ptr::NULL,
            cuts: Ptr::NULL,
            relative: Ptr::NULL,
            entry_starts: Ptr::NULL,
            entries: Ptr::NULL,
            values: Ptr::NULL,
            arena: self.arena,
            counters: self.counters.at(1),
            second_side: SecondSide { columns: 0, elements: 0, counters: 0 },
            pivots: Ptr::NULL,
            verdict: self.verdict,
        }
    }
}
