//! Substitution with the panels, forwards or backwards, in one launch each.
//!
//! A warp takes a *strand* of 32 rows of a front, or 32 columns on the way back, and polls for the
//! results that it needs. On the way forwards, what a front subtracts from a later row goes to a
//! slot of that row's *inbox*, which the row adds up in a fixed order.

use bytemuck::{Pod, Zeroable};

use super::Form;
use super::strands::Strands;
use crate::block::BlockSize;
use crate::ilu::Queue;
use crate::kernel::declare;
use crate::ptr::quotient;
use crate::simt::WARP;
use crate::triangular::Panel;
use crate::{Kernel, Ptr, Scalar, Sums};

/// Several right-hand sides go in pieces of this many.
pub const WIDE_SIDES: usize = 8;

/// The shared memory of a warp that takes so many right-hand sides at once.
pub const fn warp_shared_bytes<T>(sides: usize) -> usize {
    WARP * (WARP + sides) * size_of::<T>()
}

/// Some strands of a front: first come those of its pivots, and then those of its other rows.
#[repr(C, align(16))]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct SolveTask {
    /// The place of its panel.
    pub panel: u64,
    /// The factor's column of its first pivot.
    pub first_column: u32,
    /// Where its other rows are listed.
    pub first_below: u32,
    /// The number of its rows.
    pub rows: u32,
    /// The number of its pivots.
    pub pivots: u32,
    /// The first strand, and the end of the last. Only the first may be of pivots.
    pub strands: [u32; 2],
}

/// Vectors, and the row of them that belongs to each column of the factor.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Ordered<T> {
    /// The vectors.
    pub vectors: Panel<T>,
    /// Optional: the rows, where those are not the columns' own numbers.
    pub order: Ptr<u32>,
    /// Optional: what each row is multiplied by as it is read or written.
    pub scales: Ptr<f64>,
    /// Whether it is conjugated too.
    pub conjugates: bool,
}

impl<T: Scalar> Ordered<T> {
    /// Vectors that are left out.
    pub const NONE: Self =
        Self { vectors: Panel::NONE, order: Ptr::NULL, scales: Ptr::NULL, conjugates: false };

    /// Whether they are not left out.
    #[inline(always)]
    pub fn is_given(self) -> bool {
        self.vectors.first.is_given()
    }

    /// The row of a column of the factor.
    #[inline(always)]
    pub unsafe fn row(self, column: usize) -> OrderedRow<T> {
        let row = if self.order.is_given() { self.order.index(column) } else { column };
        let scale = if self.scales.is_given() { self.scales.get(row) } else { 1.0 };
        let scales = [scale, if self.conjugates { -scale } else { scale }];
        OrderedRow { vectors: self.vectors, row, scales }
    }
}

/// One row of [`Ordered`] vectors.
#[derive(Clone, Copy)]
pub struct OrderedRow<T> {
    vectors: Panel<T>,
    row: usize,
    /// For the real and the imaginary part.
    scales: [f64; 2],
}

impl<T: Scalar> OrderedRow<T> {
    #[inline(always)]
    fn scaled(self, value: T) -> T {
        T::from_parts(value.re() * self.scales[0], value.im() * self.scales[1])
    }

    /// Its entry of a vector.
    #[inline(always)]
    pub unsafe fn get(self, side: usize) -> T {
        self.scaled(self.vectors.at(self.row, side).get(0))
    }

    /// Changes that.
    #[inline(always)]
    pub unsafe fn set(self, side: usize, value: T) {
        self.vectors.at(self.row, side).set(0, self.scaled(value));
    }
}

/// Working vectors hold one piece after another, each row by row.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SolveFronts<T, const SIDES: usize, const IS_FORWARD: bool> {
    /// Children come before their parents.
    pub tasks: Ptr<SolveTask>,
    /// Their number, and the tickets.
    pub queue: Queue,
    /// The kind of factor.
    pub form: Form,
    /// The panels of one side.
    pub arena: Ptr<T>,
    /// The pivots, in the forms that choose them.
    pub pivots: Ptr<T>,
    /// For each row below a front's pivots: its slot on the way forwards, and its column of the
    /// factor on the way back.
    pub below: Ptr<u32>,
    /// Each row's first slot, and the end of the last.
    pub inbox_starts: Ptr<u32>,
    /// The slots, which start out pending.
    pub inbox: Ptr<T>,
    /// Their number.
    pub slots: usize,
    /// The right-hand sides, unless they are `earlier`.
    pub input: Ordered<T>,
    /// The `results` of the substitution before.
    pub earlier: Ptr<T>,
    /// They start out pending.
    pub results: Ptr<T>,
    /// Optional: a second place for the results, which may be `input`.
    pub output: Ordered<T>,
    /// The number of rows.
    pub rows: usize,
    /// The number of right-hand sides.
    pub count: usize,
}

type Forward<T> = SolveFronts<T, 1, true>;
type Backward<T> = SolveFronts<T, 1, false>;
type WideForward<T> = SolveFronts<T, WIDE_SIDES, true>;
type WideBackward<T> = SolveFronts<T, WIDE_SIDES, false>;

declare!("frontal_forward": Forward<T>);
declare!("frontal_backward": Backward<T>);
declare!("frontal_wide_forward": WideForward<T>);
declare!("frontal_wide_backward": WideBackward<T>);

impl<T: Scalar, const SIDES: usize, const IS_FORWARD: bool> Kernel
    for SolveFronts<T, SIDES, IS_FORWARD>
{
    #[inline(always)]
    unsafe fn gpu_thread<S: BlockSize>(&self, _: S, _: usize, _: &mut Sums) {
        let pieces = self.count.div_ceil(SIDES);
        let turns = self.queue.len * pieces;
        let mut ticket = self.queue.draw(turns);
        while let Some(turn) = Queue::redeem(ticket, turns) {
            let place = if pieces == 1 { turn } else { quotient(turn, pieces) };
            let task = self.tasks.get(if IS_FORWARD { place } else { self.queue.len - 1 - place });
            Strands { kernel: self, task, piece: turn - place * pieces }.run();
            ticket = self.queue.draw(turns);
        }
    }
}
