//! Substitutions with a factor that is in host memory.
//!
//! SAFETY, throughout: a front writes only the rows of its own pivots, and its own slots. It reads
//! only what earlier stages, or earlier fronts of its unit, have written.

use std::mem::MaybeUninit;
use std::ops::Range;

use axeb_core::{Result, Scalar, memory};
use axeb_faer::{Block, Dense, Product};
use axeb_kernels::Ptr;
use axeb_kernels::frontal::{Form, Ordered, WINDOW};
use rayon::prelude::*;

use super::narrow::{NARROW_ROWS, Narrow};
use super::stored::Stored;
use super::{HostFactor, cut, for_each};
use crate::arena::Arena;
use crate::sides::{Route, Sides, address_of};
use crate::symbolic::Front;
use crate::{Part, Symbolic};

/// The most right-hand sides that go together.
const MOST_SIDES: usize = 16;
/// The values that a front gathers or scatters at a time.
const HELD: usize = 2048;
/// The most rows in a thread's share of a panel.
const RUN_ROWS: usize = 512;
/// With fewer entries in the factor or in a panel, a solve is not worth waking another thread.
const PARALLEL_ENTRIES: usize = 1 << 18;

impl<T: Scalar> HostFactor<T> {
    /// # Safety
    ///
    /// `sides` are in host memory.
    pub unsafe fn solve(
        &mut self,
        (symbolic, arena): (&Symbolic, &Arena),
        mut sides: Sides<T>,
    ) -> Result<()> {
        assert_eq!(self.memory.len(), arena.len * symbolic.form().sides());
        let together = sides.count.min(MOST_SIDES);
        let mut wider = memory::zeros(if together > 1 { together * self.work.len() } else { 0 })?;
        let work = Ptr(if together > 1 { &mut wider } else { &mut self.work }.as_mut_ptr());
        let (rows, is_shared) = (symbolic.rows(), arena.panel_len > PARALLEL_ENTRIES);
        let numbering = symbolic.numbering(&self.scales);
        while sides.count > 0 {
            let taken = sides.take(together, rows);
            let (Route { input, output, .. }, ways) =
                taken.route(numbering).through_panels(symbolic.form());
            let pass = Pass {
                symbolic,
                arena,
                dense: Dense::get(),
                panels: ways.map(|side| address_of(&self.memory).at(side * arena.len)),
                pivots: address_of(&self.pivots),
                results: work,
                inbox: work.at(rows * taken.count),
                input,
                output,
                count: taken.count,
                part: taken.part,
            };
            for stage in arena.schedule.stages().filter(|_| pass.part != Part::Upper) {
                for_each(stage, is_shared, |unit| {
                    (unit.first..=unit.root).for_each(|front| unsafe { pass.forward(front) });
                });
            }
            for stage in arena.schedule.stages().rev().filter(|_| pass.part != Part::Lower) {
                for_each(stage, is_shared, |unit| {
                    (unit.first..=unit.root)
                        .rev()
                        .for_each(|front| unsafe { pass.backward(front) });
                });
            }
        }
        Ok(())
    }
}

/// Working vectors lie row by row.
struct Pass<'a, T: 'static> {
    symbolic: &'a Symbolic,
    arena: &'a Arena,
    dense: &'static Dense<T>,
    /// For the way forwards, and the way back.
    panels: [Ptr<T>; 2],
    pivots: Ptr<T>,
    results: Ptr<T>,
    inbox: Ptr<T>,
    input: Ordered<T>,
    output: Ordered<T>,
    count: usize,
    part: Part,
}

impl<T: Scalar> Pass<'_, T> {
    fn panel(&self, way: usize, number: u32) -> Panel<'_, T> {
        let front = self.symbolic.tree.front(number);
        let first = self.panels[way].at(self.arena.panels[number as usize]);
        let stored = Stored { first, layout: self.arena.panel::<T>(front), corner: 0 };
        Panel { front, stored, width: self.arena.width }
    }

    /// The results of a front's pivots.
    fn own(&self, front: &Front) -> Block<T> {
        Block::by_rows(
            self.results.at(front.columns().start * self.count).0,
            (front.pivots(), self.count),
        )
    }

    /// The rows that a front gathers or scatters at a time.
    fn run_rows(&self) -> usize {
        RUN_ROWS.min(HELD / self.count)
    }

    unsafe fn copy_row(&self, from: Ptr<T>, to: Ptr<T>) {
        (0..self.count).for_each(|side| unsafe { to.set(side, from.get(side)) });
    }

    /// Takes in the right-hand sides, and on the way forwards what earlier fronts add to them.
    unsafe fn begin(&self, front: &Front) {
        let starts = &self.symbolic.inbox.starts;
        for column in front.columns() {
            let slots =
                if self.part == Part::Upper { 0..0 } else { starts[column]..starts[column + 1] };
            let (own, given) =
                (self.results.at(column * self.count), unsafe { self.input.row(column) });
            for side in 0..self.count {
                let added = slots
                    .clone()
                    .map(|slot| unsafe { self.inbox.get(slot as usize * self.count + side) });
                unsafe { own.set(side, added.fold(given.get(side), |sum, added| sum + added)) };
            }
        }
    }

    unsafe fn finish(&self, front: &Front) {
        for column in front.columns() {
            let (own, row) =
                (self.results.at(column * self.count), unsafe { self.output.row(column) });
            (0..self.count).for_each(|side| unsafe { row.set(side, own.get(side)) });
        }
    }

    /// Makes the results of the way forwards into the right-hand sides of the way back.
    unsafe fn turn(&self, front: &Front) {
        let form = self.symbolic.form();
        for column in front.columns().filter(|_| form != Form::Cholesky) {
            let (own, pivot) = (self.results.at(column * self.count), self.pivots.at(column));
            (0..self.count)
                .for_each(|side| unsafe { own.set(side, form.turn(own.get(side), pivot)) });
        }
    }

    /// Solves with the square at the top of a block, or on the way back with its adjoint.
    unsafe fn solve_diagonal(&self, panel: &Panel<T>, block: Range<usize>, is_forward: bool) {
        let own = self.own(panel.front);
        let part = |rows: Range<usize>, columns: Range<usize>| match is_forward {
            true => panel.stored.block(rows, columns),
            false => panel.stored.block(columns, rows).adjoint(),
        };
        if self.symbolic.form() == Form::Cholesky {
            let solve = if is_forward { self.dense.solve_lower } else { self.dense.solve_upper };
            return unsafe { solve(part(block.clone(), block.clone()), own.rows(block)) };
        }
        let solve_window = |window: Range<usize>| {
            let mut negated = [MaybeUninit::<T>::uninit(); WINDOW * MOST_SIDES];
            let given = self.results.at((panel.front.columns().start + window.start) * self.count);
            for (index, entry) in negated[..window.len() * self.count].iter_mut().enumerate() {
                entry.write(-unsafe { given.get(index) });
            }
            let negated = Block::by_rows(negated.as_mut_ptr().cast(), (window.len(), self.count));
            let (solved, inverse) =
                (own.rows(window.clone()), part(window.clone(), window.clone()));
            unsafe {
                (self.dense.multiply)(
                    Product { replaces: true, is_lower: false },
                    [solved, inverse, negated],
                )
            };
            let rest = if is_forward { window.end..block.end } else { block.start..window.start };
            if !rest.is_empty() {
                unsafe {
                    (self.dense.multiply)(
                        Product::SUBTRACT,
                        [own.rows(rest.clone()), part(rest, window), solved],
                    )
                };
            }
        };
        let windows = cut(block.clone(), WINDOW);
        if is_forward {
            windows.for_each(solve_window)
        } else {
            windows.rev().for_each(solve_window)
        }
    }

    unsafe fn forward(&self, number: u32) {
        let panel = self.panel(0, number);
        let front = panel.front;
        unsafe { self.begin(front) };
        if let Some(narrow) = self.narrow(&panel) {
            let slots = &self.symbolic.inbox.slots[front.below()];
            unsafe { narrow.forward(slots, self.inbox) };
        } else {
            unsafe { self.forward_by_blocks(&panel) };
        }
        if self.part == Part::Lower {
            unsafe { self.finish(front) };
        }
    }

    /// A small front with one right-hand side.
    fn narrow(&self, Panel { front, stored, .. }: &Panel<T>) -> Option<Narrow<T>> {
        let (pivots, rows) = (front.pivots(), front.rows());
        let own = self.results.at(front.columns().start);
        let is_triangular = self.symbolic.form() == Form::Cholesky;
        (self.count == 1 && pivots <= WINDOW && rows <= NARROW_ROWS).then_some(Narrow {
            panel: *stored,
            pivots,
            rows,
            own,
            is_triangular,
        })
    }

    unsafe fn forward_by_blocks(&self, panel: &Panel<T>) {
        let (front, own) = (panel.front, self.own(panel.front));
        for pivots in panel.blocks() {
            let solved = own.rows(pivots.clone());
            unsafe { self.solve_diagonal(panel, pivots.clone(), true) };
            panel.share(pivots.end..front.pivots(), RUN_ROWS, |rows| unsafe {
                let operands =
                    [own.rows(rows.clone()), panel.stored.block(rows, pivots.clone()), solved];
                (self.dense.multiply)(Product::SUBTRACT, operands);
            });
        }
        panel.share(front.pivots()..front.rows(), self.run_rows(), |rows| {
            let mut held = [MaybeUninit::<T>::uninit(); HELD];
            let held = Ptr(held.as_mut_ptr().cast::<T>());
            let sums = Block::by_rows(held.0, (rows.len(), self.count));
            for pivots in panel.blocks() {
                let product = Product { replaces: pivots.start == 0, ..Product::SUBTRACT };
                let operands =
                    [sums, panel.stored.block(rows.clone(), pivots.clone()), own.rows(pivots)];
                unsafe { (self.dense.multiply)(product, operands) };
            }
            for (index, &slot) in self.symbolic.inbox.slots[panel.listed(rows)].iter().enumerate() {
                let to = self.inbox.at(slot as usize * self.count);
                unsafe { self.copy_row(held.at(index * self.count), to) };
            }
        });
    }

    unsafe fn backward(&self, number: u32) {
        let panel = self.panel(1, number);
        let front = panel.front;
        if self.part == Part::Upper {
            unsafe { self.begin(front) };
        }
        unsafe { self.turn(front) };
        match self.narrow(&panel) {
            Some(narrow) => unsafe {
                narrow.backward(&self.symbolic.tree.below[front.below()], self.results)
            },
            None => unsafe { self.backward_by_blocks(&panel) },
        }
        unsafe { self.finish(front) };
    }

    unsafe fn backward_by_blocks(&self, panel: &Panel<T>) {
        let (front, own) = (panel.front, self.own(panel.front));
        let subtract = |pivots: Range<usize>, rows: Range<usize>, known: Block<T>| unsafe {
            let operands =
                [own.rows(pivots.clone()), panel.stored.block(rows, pivots).adjoint(), known];
            (self.dense.multiply)(Product::SUBTRACT, operands);
        };
        panel.share(0..front.pivots(), panel.width, |pivots| {
            let mut held = [MaybeUninit::<T>::uninit(); HELD];
            let held = Ptr(held.as_mut_ptr().cast::<T>());
            for rows in cut(front.pivots()..front.rows(), HELD / self.count) {
                for (index, &column) in
                    self.symbolic.tree.below[panel.listed(rows.clone())].iter().enumerate()
                {
                    let from = self.results.at(column as usize * self.count);
                    unsafe { self.copy_row(from, held.at(index * self.count)) };
                }
                subtract(
                    pivots.clone(),
                    rows.clone(),
                    Block::by_rows(held.0, (rows.len(), self.count)),
                );
            }
        });
        for pivots in panel.blocks().rev() {
            let solved = own.rows(pivots.clone());
            unsafe { self.solve_diagonal(panel, pivots.clone(), false) };
            panel.share(0..pivots.start, panel.width, |earlier| {
                subtract(earlier, pivots.clone(), solved)
            });
        }
    }
}

/// A front's part of the factor.
struct Panel<'a, T> {
    front: &'a Front,
    stored: Stored<T>,
    width: usize,
}

impl<T: Scalar> Panel<'_, T> {
    /// The pivots of each block.
    fn blocks(&self) -> impl DoubleEndedIterator<Item = Range<usize>> {
        cut(0..self.front.pivots(), self.width)
    }

    /// Where the tree lists some rows below the pivots.
    fn listed(&self, rows: Range<usize>) -> Range<usize> {
        let first = self.front.below().start + (rows.start - self.front.pivots());
        first..first + rows.len()
    }

    /// Calls `work` on the pieces of a range, with other threads if the panel is large.
    fn share(&self, range: Range<usize>, len: usize, work: impl Fn(Range<usize>) + Sync + Send) {
        if range.len() > len && self.front.pivots() * self.front.rows() > PARALLEL_ENTRIES {
            cut(range, len).collect::<Vec<_>>().into_par_iter().for_each(work);
        } else {
            cut(range, len).for_each(work);
        }
    }
}
