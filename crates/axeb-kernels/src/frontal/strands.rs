//! One warp's turn at the strands of a front. A lane has a row of the panel on the way forwards,
//! and a column on the way back.

use core::ops::Range;

use super::{Form, SolveFronts, SolveTask, Trapezoid, tile_size};
use crate::ptr::strided;
use crate::simt::{self, WARP};
use crate::triangular::PACK_BYTES;
use crate::{C64, Ptr, Scalar};

/// Entries are loaded and used in runs of this many, so that narrow fronts cost little.
const RUN: usize = WARP / 4;
/// A lane has so many values of its inbox under way.
const INBOX_VALUES: usize = 16;

pub(super) struct Strands<'a, T, const SIDES: usize, const IS_FORWARD: bool> {
    pub kernel: &'a SolveFronts<T, SIDES, IS_FORWARD>,
    pub task: SolveTask,
    pub piece: usize,
}

/// The lane's line of the panel: its row, or its column.
#[derive(Clone, Copy)]
pub(super) struct Line {
    /// The strand's first line, and its number of lines.
    pub first: usize,
    pub len: usize,
    /// Spare lanes repeat the last.
    pub own: usize,
}

impl<T: Scalar, const SIDES: usize, const IS_FORWARD: bool> Strands<'_, T, SIDES, IS_FORWARD> {
    const EACH: usize = PACK_BYTES / size_of::<T>();
    /// One real right-hand side leaves registers for shorter chains of products.
    pub(super) const IS_LONE_REAL: bool = SIDES == 1 && !T::IS_COMPLEX;

    #[inline(always)]
    pub unsafe fn run(&self) {
        let (rows, pivots) = (self.task.rows as usize, self.task.pivots as usize);
        let pivot_strands = pivots.div_ceil(WARP);
        for strand in self.task.strands[0] as usize..self.task.strands[1] as usize {
            let is_pivot = strand < pivot_strands;
            if !IS_FORWARD && !is_pivot {
                return;
            }
            let first =
                if is_pivot { strand * WARP } else { pivots + (strand - pivot_strands) * WARP };
            let len = (if is_pivot { pivots } else { rows } - first).min(WARP);
            let line = Line { first, len, own: first + simt::lane().min(len - 1) };
            // The sums are minus what is left of the right-hand sides.
            let mut sums = if is_pivot { self.begin_pivots(line) } else { [T::ZERO; SIDES] };
            // It is loaded before the wait.
            let slot = match is_pivot {
                true => 0,
                false => {
                    self.kernel.below.index(self.task.first_below as usize + line.own - pivots)
                }
            };
            self.add_products(
                line,
                if IS_FORWARD { 0..first.min(pivots) } else { first + len..rows },
                &mut sums,
            );
            if is_pivot {
                self.finish_pivots(line, sums);
            } else if simt::lane() < len {
                Self::publish(self.slot(slot), sums);
            }
        }
    }

    #[inline(always)]
    fn slot(&self, slot: usize) -> Ptr<T> {
        self.kernel.inbox.at((self.piece * self.kernel.slots + slot) * SIDES)
    }

    /// The piece's values for a column of the factor, in a working vector.
    #[inline(always)]
    fn values(&self, vector: Ptr<T>, column: usize) -> Ptr<T> {
        vector.at((self.piece * self.kernel.rows + column) * SIDES)
    }

    /// The warp's shared memory: the strand's triangle, and then the results that it multiplies by.
    #[inline(always)]
    pub(super) unsafe fn shared(index: usize) -> u32 {
        simt::shared_address::<T>(simt::warp() * WARP * (WARP + SIDES) + index)
    }

    /// Gathers the values of all right-hand sides with the widest loads. `one` loads a lone value,
    /// and `pack` the bits of one of the packs.
    #[inline(always)]
    unsafe fn gather(one: impl Fn() -> T, pack: impl Fn(usize) -> C64) -> [T; SIDES] {
        if SIDES == 1 {
            return [one(); SIDES];
        }
        let mut values = [T::ZERO; SIDES];
        for index in 0..SIDES / Self::EACH {
            values.as_mut_ptr().cast::<C64>().add(index).write_unaligned(pack(index));
        }
        values
    }

    /// The reverse of [`Strands::gather`].
    #[inline(always)]
    unsafe fn scatter(values: [T; SIDES], one: impl Fn(T), pack: impl Fn(usize, C64)) {
        if SIDES == 1 {
            return one(values[0]);
        }
        for index in 0..SIDES / Self::EACH {
            pack(index, values.as_ptr().cast::<C64>().add(index).read_unaligned());
        }
    }

    #[inline(always)]
    unsafe fn load(from: Ptr<T>) -> [T; SIDES] {
        Self::gather(|| simt::load_relaxed(from), |pack| simt::load_relaxed(from.cast().at(pack)))
    }

    /// Where the warp shares a pack of the results of one of 32 rows.
    #[inline(always)]
    unsafe fn shared_results(row: usize, pack: usize) -> u32 {
        Self::shared(WARP * WARP + (pack * WARP + row) * Self::EACH.min(SIDES))
    }

    #[inline(always)]
    fn is_pending(values: &[T; SIDES]) -> bool {
        values.iter().fold(false, |any, &value| any | simt::is_pending(value))
    }

    #[inline(always)]
    unsafe fn publish(to: Ptr<T>, mut values: [T; SIDES]) {
        for side in 0..SIDES {
            values[side] = simt::publishable(values[side]);
        }
        Self::scatter(
            values,
            |value| simt::store_relaxed(to, value),
            |pack, bits| simt::store_relaxed(to.cast().at(pack), bits),
        );
    }

    /// Where a line meets the line `other` of the other kind, and the elements to the next column.
    #[inline(always)]
    fn crossing(&self, own: usize, other: usize) -> (Ptr<T>, usize) {
        let layout = Trapezoid::new::<T>(self.task.rows as usize, tile_size::<T>());
        let (row, column) = if IS_FORWARD { (own, other) } else { (other, own) };
        (
            self.kernel.arena.at(self.task.panel as usize + layout.at(row, column)),
            layout.pitch(column),
        )
    }

    /// The line's entries from `first` on, which is a multiple of 32. Those not `wanted` are 0.
    #[inline(always)]
    unsafe fn entries(&self, line: Line, first: usize, wanted: Range<usize>) -> [T; WARP] {
        let ((source, pitch), mut entries) = (self.crossing(line.own, first), [T::ZERO; WARP]);
        let step = if IS_FORWARD { 1 } else { Self::EACH };
        for turn in 0..WARP / step {
            let index = turn * step;
            if index >= wanted.end || index + step <= wanted.start {
                continue;
            }
            if IS_FORWARD {
                entries[index] = simt::offset(source, pitch as u32, index as u32).get(0);
            } else {
                let bits = simt::load_constant(source.at(index));
                entries.as_mut_ptr().add(index).cast::<[u32; 4]>().write_unaligned(bits);
            }
        }
        entries
    }

    /// Keeps the strand's triangle near, and returns minus the right-hand sides.
    #[inline(always)]
    unsafe fn begin_pivots(&self, line: Line) -> [T; SIDES] {
        let (kernel, column) = (self.kernel, self.task.first_column as usize + line.own);
        let (mut sums, mut slots) = ([T::ZERO; SIDES], 0..0);
        if IS_FORWARD && simt::lane() < line.len {
            slots = kernel.inbox_starts.index(column)..kernel.inbox_starts.index(column + 1);
        }
        if kernel.input.is_given() {
            let row = kernel.input.row(column);
            for side in 0..SIDES {
                let number = self.piece * SIDES + side;
                if number < kernel.count {
                    sums[side] = row.get(number);
                }
            }
        } else {
            for side in 0..SIDES {
                let earlier = self.values(kernel.earlier, column).get(side);
                sums[side] = kernel.form.turn(earlier, kernel.pivots.at(column));
            }
        }
        let triangle = self.entries(line, line.first, 0..line.len);
        for index in 0..WARP {
            simt::store_shared_if(
                index < line.len,
                Self::shared(index * WARP + simt::lane()),
                triangle[index],
            );
        }
        if self.inverts(line) {
            Self::invert_triangle();
        }
        for side in 0..SIDES {
            sums[side] = -sums[side];
        }
        if IS_FORWARD {
            self.add_inbox(slots, &mut sums);
        }
        sums
    }

    #[inline(always)]
    unsafe fn add_inbox(&self, slots: Range<usize>, sums: &mut [T; SIDES]) {
        for first in strided(slots.start, slots.end, INBOX_VALUES / SIDES) {
            let mut values = [[T::ZERO; SIDES]; INBOX_VALUES];
            for turn in 0..INBOX_VALUES / SIDES {
                if first + turn < slots.end {
                    values[turn] = [simt::pending(); SIDES];
                }
            }
            loop {
                for turn in 0..INBOX_VALUES / SIDES {
                    if Self::is_pending(&values[turn]) {
                        values[turn] = Self::load(self.slot(first + turn));
                    }
                }
                let mut is_missing = false;
                for turn in 0..INBOX_VALUES / SIDES {
                    is_missing |= Self::is_pending(&values[turn]);
                }
                if !is_missing {
                    break;
                }
                simt::nap();
            }
            for turn in 0..INBOX_VALUES / SIDES {
                for side in 0..SIDES {
                    sums[side] = sums[side] + values[turn][side];
                }
            }
        }
    }

    /// Adds the line's products with the results of some rows of the front, the nearest last.
    #[inline(always)]
    unsafe fn add_products(&self, line: Line, others: Range<usize>, sums: &mut [T; SIDES]) {
        let strands =
            others.start / WARP..if others.is_empty() { 0 } else { others.end.div_ceil(WARP) };
        for turn in strands.clone() {
            let first =
                WARP * if IS_FORWARD { turn } else { strands.start + strands.end - 1 - turn };
            let wanted = others.start.saturating_sub(first)..(others.end - first).min(WARP);
            let source =
                wanted.contains(&simt::lane()).then(|| self.result_of(first + simt::lane()));
            let entries = self.entries(line, first, wanted.clone());
            if turn + 1 < strands.end {
                self.prefetch(line, if IS_FORWARD { first + WARP } else { first - WARP });
            }
            Self::share_results(source);
            Self::add_runs(&entries, wanted.end, sums);
        }
    }

    /// Adds the products of the entries below `end` with the results that the warp shares.
    #[inline(always)]
    pub(super) unsafe fn add_runs(entries: &[T; WARP], end: usize, sums: &mut [T; SIDES]) {
        // A lone sum would wait for each product in turn.
        if Self::IS_LONE_REAL && end == WARP {
            let [mut first, mut second, mut third] = [[T::ZERO; SIDES]; 3];
            Self::add_run::<0>(entries, WARP, sums);
            Self::add_run::<RUN>(entries, WARP, &mut first);
            Self::add_run::<{ 2 * RUN }>(entries, WARP, &mut second);
            Self::add_run::<{ 3 * RUN }>(entries, WARP, &mut third);
            sums[0] = (sums[0] + first[0]) + (second[0] + third[0]);
            return;
        }
        Self::add_run::<0>(entries, end, sums);
        Self::add_run::<RUN>(entries, end, sums);
        Self::add_run::<{ 2 * RUN }>(entries, end, sums);
        Self::add_run::<{ 3 * RUN }>(entries, end, sums);
    }

    /// The same for one run.
    #[inline(always)]
    unsafe fn add_run<const FIRST: usize>(entries: &[T; WARP], end: usize, sums: &mut [T; SIDES]) {
        if FIRST >= end {
            return;
        }
        for index in FIRST..FIRST + RUN {
            let entry = match IS_FORWARD {
                true => entries[index],
                // A pack may reach past the last row.
                false if index >= end => T::ZERO,
                false => entries[index].conj(),
            };
            Self::add_shared(entry, index, sums);
        }
    }

    #[inline(always)]
    pub(super) unsafe fn add_shared(entry: T, row: usize, sums: &mut [T; SIDES]) {
        let place = |pack| Self::shared_results(row, pack);
        let x = Self::gather(|| simt::load_shared(place(0)), |pack| simt::load_shared(place(pack)));
        for side in 0..SIDES {
            sums[side] = entry.mul_add(x[side], sums[side]);
        }
    }

    /// Where the results of a row of the front appear.
    #[inline(always)]
    unsafe fn result_of(&self, row: usize) -> Ptr<T> {
        let column = match row.checked_sub(self.task.pivots as usize) {
            Some(below) if !IS_FORWARD => {
                self.kernel.below.index(self.task.first_below as usize + below)
            }
            _ => self.task.first_column as usize + row,
        };
        self.values(self.kernel.results, column)
    }

    /// Starts to bring the strand's entries from `first` on into the cache, a column for each lane.
    #[inline(always)]
    unsafe fn prefetch(&self, line: Line, first: usize) {
        let last = self.task.pivots as usize - 1;
        let (top, _) = match IS_FORWARD {
            true => self.crossing(line.first, (first + simt::lane()).min(last)),
            false => self.crossing(line.own, first),
        };
        let len = if IS_FORWARD { line.len } else { WARP };
        for offset in 0..=WARP * size_of::<T>() / 128 {
            simt::prefetch(top.at((offset * 128 / size_of::<T>()).min(len - 1)));
        }
    }

    /// Waits for each lane's results, and shows them to the warp. A lane with none shows zeros.
    #[inline(always)]
    unsafe fn share_results(source: Option<Ptr<T>>) {
        let mut results = [T::ZERO; SIDES];
        if let Some(source) = source {
            results = Self::load(source);
            while Self::is_pending(&results) {
                simt::pause();
                results = Self::load(source);
            }
        }
        Self::share(results);
    }

    #[inline(always)]
    pub(super) unsafe fn share(results: [T; SIDES]) {
        simt::sync_warp();
        let place = |pack| Self::shared_results(simt::lane(), pack);
        Self::scatter(
            results,
            |value| simt::store_shared(place(0), value),
            |pack, bits| simt::store_shared(place(pack), bits),
        );
        simt::sync_warp();
    }

    /// Solves with the strand's own block, and publishes the results.
    #[inline(always)]
    unsafe fn finish_pivots(&self, line: Line, sums: [T; SIDES]) {
        let kernel = self.kernel;
        let results = match kernel.form {
            Form::Cholesky if !self.inverts(line) => Self::substitute(line, sums),
            _ => Self::multiply_by_inverse(line, sums),
        };
        if simt::lane() >= line.len {
            return;
        }
        let column = self.task.first_column as usize + line.own;
        Self::publish(self.values(kernel.results, column), results);
        if kernel.output.is_given() {
            let row = kernel.output.row(column);
            for side in 0..SIDES {
                let number = self.piece * SIDES + side;
                if number < kernel.count {
                    row.set(number, results[side]);
                }
            }
        }
    }
}
