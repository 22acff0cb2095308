//! Substitution on a GPU. Warps take slices in level order, and poll for the results they need.

use super::piece::{Piece, low_bits};
use super::{Lines, Operands, Slice};
use crate::block::BlockSize;
use crate::ilu::Queue;
use crate::kernel::declare;
use crate::{Kernel, Ptr, Scalar, Sums, simt};

/// The widest load. With several right-hand sides, the rows of `work` are aligned to it.
pub const PACK_BYTES: usize = 16;
pub(super) const MOST_PACKS: usize = 4;
const NO_TURN: u32 = u32::MAX;

/// A lane has `PACKS` packs. With 0, there is one right-hand side, which is not packed.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SubstituteSlices<T, const PACKS: usize> {
    /// The triangle.
    pub lines: Lines<T>,
    /// Its entries within groups.
    pub insides: Ptr<T>,
    /// Its slices, in the order of the work.
    pub slices: Ptr<Slice>,

    /// Their number, and the tickets.
    pub queue: Queue,
    /// The vectors.
    pub operands: Operands<T>,
    /// `operands.work` for the unknowns from `rows` on, which are the partial sums.
    pub partial_sums: Ptr<T>,
    /// The number of rows.
    pub rows: u32,
    /// A slice has `1 << pieces_log` pieces, which hold `PACKS` times as many packs.
    pub pieces_log: u32,
    /// The most steps of any slice. Each thread has that many values of shared memory.
    pub most_steps: u32,
}

type Single<T> = SubstituteSlices<T, 0>;
type Narrow<T> = SubstituteSlices<T, 2>;
type Wide<T> = SubstituteSlices<T, MOST_PACKS>;

declare!("triangular_single": Single<T>);
declare!("triangular_narrow": Narrow<T>);
declare!("triangular_wide": Wide<T>);

impl<T: Scalar, const PACKS: usize> Kernel for SubstituteSlices<T, PACKS> {
    /// A warp draws its tickets two turns ahead, and looks its slices up one turn ahead.
    #[inline(always)]
    unsafe fn gpu_thread<S: BlockSize>(&self, _: S, _: usize, _: &mut Sums) {
        let turns = self.queue.len << self.pieces_log;
        // The coming turn, and a quarter of its slice in each lane, to save registers.
        let (mut ticket, mut coming, mut word) = (self.queue.draw(turns), NO_TURN, 0);
        loop {
            let (turn, field) = (coming, |lane| simt::shuffle_bits(word, lane));
            let slice = Slice {
                first_slot: field(0),
                first_line: field(1),
                first_inside: field(2),
                shape: field(3),
            };
            coming = Queue::redeem(ticket, turns).map_or(NO_TURN, |turn| turn as u32);
            if coming != NO_TURN {
                ticket = self.queue.draw(turns);
                word = simt::offset(self.slices, coming >> self.pieces_log, 1)
                    .cast::<u32>()
                    .get(simt::lane() % 4);
            }
            if turn != NO_TURN {
                Piece::new(self, slice, turn & low_bits(self.pieces_log)).run();
            }
            if coming == NO_TURN {
                return;
            }
        }
    }
}
