//! Substitutions with a factor that is in host memory.
//!
//! SAFETY, throughout: a front writes only the rows of its own pivots, and its own slots. It reads
//! only what earlier stages, or earlier fronts of its unit, have written.

use std::mem::MaybeUninit;
use std::ops::Range;

use axeb_core::{Result, Scalar, memory};
use axeb_dense::{Block, Dense, Product};
use axeb_kernels::Ptr;
use axeb_kernels::frontal::Ordered;

use super::for_each;
use crate::arena::Arena;
use crate::cholesky::Sides;
use crate::symbolic::Front;
use crate::{Part, Symbolic};

/// The most right-hand sides that go together.
const MOST_SIDES: usize = 16;
/// The values that a front gathers or scatters at a time.
const HELD: usize = 2048;
/// With fewer entries in the factor, a solve is not worth waking another thread.
const PARALLEL_ENTRIES: usize = 1 << 18;

pub(crate) struct Substitutions<T> {
    /// For one right-hand side: the results, and the inbox.
    work: Vec<T>,
}

impl<T: Scalar> Substitutions<T> {
    pub fn new(symbolic: &Symbolic) -> Result<Self> {
        Ok(Self { work: memory::zeros(symbolic.rows() + symbolic.inbox.slots.len())? })
    }

    /// # Safety
    ///
    /// `sides` are in host memory.
    pub unsafe fn run(
        &mut self,
        (symbolic, arena): (&Symbolic, &Arena),
        panels: &[T],
        mut sides: Sides<T>,
    ) -> Result<()> {
        assert!(panels.len() >= arena.panel_len);
        let together = sides.count.min(MOST_SIDES);
        let mut wider = memory::zeros(if together > 1 { together * self.work.len() } else { 0 })?;
        let work = Ptr(if together > 1 { &mut wider } else { &mut self.work }.as_mut_ptr());
        let (rows, is_shared) = (symbolic.rows(), arena.panel_len > PARALLEL_ENTRIES);
        let order = if sides.part == Part::Whole { &symbolic.order } else { &symbolic.shown };
        let order = if order.is_empty() { Ptr::NULL } else { Ptr(order.as_ptr().cast_mut()) };
        while sides.count > 0 {
            let taken = sides.take(together, rows);
            let [input, output] = taken.ordered(order, rows);
            let pass = Pass {
                symbolic,
                arena,
                dense: Dense::get(),
                panels: Ptr(panels.as_ptr().cast_mut()),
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
    panels: Ptr<T>,
    results: Ptr<T>,
    inbox: Ptr<T>,
    input: Ordered<T>,
    output: Ordered<T>,
    count: usize,
    part: Part,
}

impl<T: Scalar> Pass<'_, T> {
    /// Each block of a front's pivots, and its columns from the diagonal down.
    fn blocks(&self, number: u32) -> impl DoubleEndedIterator<Item = (Range<usize>, Block<T>)> {
        let (front, width) = (self.symbolic.tree.front(number), self.arena.width);
        let (panel, layout) =
            (self.panels.at(self.arena.panels[number as usize]), self.arena.panel::<T>(front));
        (0..front.pivots().div_ceil(width)).map(move |block| {
            let pivots = block * width..front.pivots().min((block + 1) * width);
            let shape = (front.rows() - pivots.start, pivots.len());
            let columns = Block::by_columns(
                panel.at(layout.start(pivots.start)).0,
                shape,
                layout.pitch(pivots.start),
            );
            (pivots, columns)
        })
    }

    /// The results of a front's pivots.
    fn own(&self, front: &Front) -> Block<T> {
        Block::by_rows(
            self.results.at(front.columns().start * self.count).0,
            (front.pivots(), self.count),
        )
    }

    /// The rows below a front's pivots, counted from there, in runs that [`HELD`] values hold.
    fn runs(&self, front: &Front) -> impl Iterator<Item = Range<usize>> {
        let (len, each) = (front.below().len(), HELD / self.count);
        (0..len).step_by(each).map(move |first| first..len.min(first + each))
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
            let own = self.results.at(column * self.count);
            (0..self.count)
                .for_each(|side| unsafe { own.set(side, self.input.at(column, side).get(0)) });
            for added in slots.map(|slot| self.inbox.at(slot as usize * self.count)) {
                (0..self.count)
                    .for_each(|side| unsafe { own.set(side, own.get(side) + added.get(side)) });
            }
        }
    }

    unsafe fn finish(&self, front: &Front) {
        for side in 0..self.count {
            for column in front.columns() {
                unsafe {
                    self.output
                        .at(column, side)
                        .set(0, self.results.get(column * self.count + side))
                };
            }
        }
    }

    unsafe fn forward(&self, number: u32) {
        let front = self.symbolic.tree.front(number);
        let (own, end) = (self.own(front), front.pivots());
        unsafe { self.begin(front) };
        for (pivots, columns) in self.blocks(number) {
            let (solved, later) =
                (own.rows(pivots.clone()), columns.rows(pivots.len()..end - pivots.start));
            unsafe { (self.dense.solve_lower)(columns.rows(0..pivots.len()), solved) };
            if pivots.end < end {
                unsafe {
                    (self.dense.multiply)(
                        Product::SUBTRACT,
                        [own.rows(pivots.end..end), later, solved],
                    )
                };
            }
        }
        let mut held = [MaybeUninit::<T>::uninit(); HELD];
        let held = Ptr(held.as_mut_ptr().cast::<T>());
        for run in self.runs(front) {
            let sums = Block::by_rows(held.0, (run.len(), self.count));
            for (pivots, columns) in self.blocks(number) {
                let below =
                    columns.rows(end - pivots.start + run.start..end - pivots.start + run.end);
                let product = Product { replaces: pivots.start == 0, ..Product::SUBTRACT };
                unsafe { (self.dense.multiply)(product, [sums, below, own.rows(pivots)]) };
            }
            for (index, &slot) in self.symbolic.inbox.slots[front.below()][run].iter().enumerate() {
                unsafe {
                    self.copy_row(
                        held.at(index * self.count),
                        self.inbox.at(slot as usize * self.count),
                    )
                };
            }
        }
        if self.part == Part::Lower {
            unsafe { self.finish(front) };
        }
    }

    unsafe fn backward(&self, number: u32) {
        let front = self.symbolic.tree.front(number);
        let (own, end) = (self.own(front), front.pivots());
        if self.part == Part::Upper {
            unsafe { self.begin(front) };
        }
        let mut held = [MaybeUninit::<T>::uninit(); HELD];
        let held = Ptr(held.as_mut_ptr().cast::<T>());
        for run in self.runs(front) {
            for (index, &column) in
                self.symbolic.tree.below[front.below()][run.clone()].iter().enumerate()
            {
                unsafe {
                    self.copy_row(
                        self.results.at(column as usize * self.count),
                        held.at(index * self.count),
                    )
                };
            }
            let known = Block::by_rows(held.0, (run.len(), self.count));
            for (pivots, columns) in self.blocks(number) {
                let below =
                    columns.rows(end - pivots.start + run.start..end - pivots.start + run.end);
                unsafe {
                    (self.dense.multiply)(
                        Product::SUBTRACT,
                        [own.rows(pivots), below.adjoint(), known],
                    )
                };
            }
        }
        for (pivots, columns) in self.blocks(number).rev() {
            let (solved, later) =
                (own.rows(pivots.clone()), columns.rows(pivots.len()..end - pivots.start));
            if pivots.end < end {
                unsafe {
                    (self.dense.multiply)(
                        Product::SUBTRACT,
                        [solved, later.adjoint(), own.rows(pivots.end..end)],
                    )
                };
            }
            unsafe { (self.dense.solve_upper)(columns.rows(0..pivots.len()).adjoint(), solved) };
        }
        unsafe { self.finish(front) };
    }
}
