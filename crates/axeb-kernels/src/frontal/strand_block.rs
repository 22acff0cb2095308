//! Solves with the block that a strand of pivots has on the diagonal, which is in shared memory.

use super::Form;
use super::strands::{Line, Strands};
use crate::Scalar;
use crate::ptr::strided;
use crate::simt::{self, WARP};

/// A substitution loads the entries of so many steps at once, as each step waits for the one before.
const STEPS_AHEAD: usize = 8;
/// The pivots of a long front.
const LONG_PIVOTS: u32 = 256;

impl<T: Scalar, const SIDES: usize, const IS_FORWARD: bool> Strands<'_, T, SIDES, IS_FORWARD> {
    /// A substitution is a chain of 31 steps, which all later strands wait for. So in a long front a
    /// strand inverts its triangle while it would otherwise be idle. A complex one would not fit the registers.
    #[inline(always)]
    pub(super) fn inverts(&self, line: Line) -> bool {
        !T::IS_COMPLEX
            && self.kernel.form == Form::Cholesky
            && line.len == WARP
            && self.task.pivots >= LONG_PIVOTS
    }

    /// In shared memory. Each lane solves for its line of the inverse, from the far end.
    #[inline(always)]
    pub(super) unsafe fn invert_triangle() {
        let line_at = |turn: usize| if IS_FORWARD { WARP - 1 - turn } else { turn };
        let entry = |line: usize, index: usize| Self::shared(index * WARP + line);
        // The entries that are still to be finished, the next one first.
        let mut rest = [T::ZERO; WARP];
        for turn in 0..WARP {
            rest[turn] = if line_at(turn) == simt::lane() { T::ONE } else { T::ZERO };
        }
        let inverse = 1.0 / simt::load_shared::<T>(entry(simt::lane(), simt::lane())).re();
        let mut turn = 0;
        while turn < WARP {
            simt::sync_warp();
            let line = line_at(turn);
            let finished = rest[0].scaled(simt::shuffle(inverse, line));
            for ahead in 1..WARP {
                let mut factor = T::ZERO;
                if turn + ahead < WARP {
                    factor = simt::load_shared(entry(line, line_at(turn + ahead)));
                }
                rest[ahead - 1] = factor.mul_add(-finished, rest[ahead]);
            }
            simt::store_shared(entry(simt::lane(), line), finished);
            turn = simt::pin(turn as u32 + 1) as usize;
        }
    }

    /// The line's entry of the strand's triangle, or window.
    #[inline(always)]
    unsafe fn own_entry(index: usize) -> T {
        let entry = simt::load_shared::<T>(Self::shared(index * WARP + simt::lane()));
        if IS_FORWARD { entry } else { entry.conj() }
    }

    #[inline(always)]
    pub(super) unsafe fn substitute(line: Line, mut sums: [T; SIDES]) -> [T; SIDES] {
        let (lane, minus_inverse) =
            (simt::lane(), -1.0 / Self::own_entry(line.own - line.first).re());
        for side in 0..SIDES {
            sums[side] = sums[side].scaled(minus_inverse);
        }
        let last = line.len - 1;
        let step_of = |turn: usize| if IS_FORWARD { turn.min(last) } else { last - turn.min(last) };
        for first in strided(0, last, STEPS_AHEAD) {
            let mut factors = [T::ZERO; STEPS_AHEAD];
            for turn in 0..STEPS_AHEAD {
                factors[turn] = Self::own_entry(step_of(first + turn));
            }
            for turn in 0..STEPS_AHEAD {
                if first + turn >= last {
                    break;
                }
                let (step, factor) = (step_of(first + turn), factors[turn].scaled(minus_inverse));
                for side in 0..SIDES {
                    let x = simt::shuffle(sums[side], step);
                    if if IS_FORWARD { lane > step } else { lane < step } {
                        sums[side] = factor.mul_add(x, sums[side]);
                    }
                }
            }
        }
        sums
    }

    #[inline(always)]
    pub(super) unsafe fn multiply_by_inverse(line: Line, sums: [T; SIDES]) -> [T; SIDES] {
        Self::share(sums.map(|sum| -sum));
        let mut results = [T::ZERO; SIDES];
        if Self::IS_LONE_REAL && line.len == WARP {
            let mut entries = [T::ZERO; WARP];
            for index in 0..WARP {
                entries[index] = simt::load_shared(Self::shared(index * WARP + simt::lane()));
            }
            Self::add_runs(&entries, WARP, &mut results);
            return results;
        }
        for index in 0..line.len {
            Self::add_shared(Self::own_entry(index), index, &mut results);
        }
        results
    }
}
