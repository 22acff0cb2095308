//! Factors one front, in patches whose bounds follow from its size alone.
//!
//! SAFETY, throughout: every address lies in the front's own panel or update, or in a child's
//! update, and the patches that threads take at once are apart.

use std::ops::Range;

use axeb_core::{Cancel, Scalar};
use axeb_dense::{Dense, Product};
use axeb_kernels::Ptr;

use rayon::prelude::*;

use super::stored::Stored;
use super::{BLOCK_WIDTH, cut};
use crate::Symbolic;
use crate::arena::{Arena, Unit};
use crate::symbolic::{Front, rows_before};

/// The rows of a patch, which stays in the L2 cache: whole register blocks of any vector width.
const PATCH_ROWS: usize = 480;
/// A product takes so many columns at a time, which keeps a register block's in the L1 cache.
const DEPTH: usize = 48;

/// Some rows of a block of columns. The first patch of a block starts on the diagonal.
struct Patch {
    rows: Range<usize>,
    columns: Range<usize>,
}

/// What the fronts of a unit share.
pub(super) struct FrontWork<'a, T> {
    pub symbolic: &'a Symbolic,
    pub arena: &'a Arena,
    pub values: &'a [T],
    pub memory: Ptr<T>,
    pub stack: Ptr<T>,
    pub unit: Unit,
    pub cancel: &'a Cancel,
}

impl<T: Scalar> FrontWork<'_, T> {
    /// Returns the first column of the factor whose pivot is not positive.
    pub unsafe fn factor(&self, number: u32) -> Option<usize> {
        let (front, dense) = (self.symbolic.tree.front(number), Dense::<T>::get());
        let (pivots, rows) = (front.pivots(), front.rows());
        let first = self.memory.at(self.arena.panels[number as usize]);
        let panel = Stored { first, layout: self.arena.panel::<T>(front), corner: 0 };
        let update = self.update_of(number, pivots);

        self.for_each_patch(0..pivots, rows, |patch| unsafe {
            self.assemble(front, panel, &patch)
        });
        for block in cut(0..pivots, BLOCK_WIDTH).take_while(|_| !self.cancel.is_cancelled()) {
            let triangle = panel.block(block.clone(), block.clone());
            if let Err(pivot) = unsafe { (dense.cholesky)(triangle) } {
                return Some(front.columns().start + block.start + pivot);
            }
            self.for_each_patch(block.clone(), rows, |Patch { rows, columns }| {
                let below = panel.block(rows.start.max(columns.end)..rows.end, columns);
                unsafe { (dense.solve_lower)(triangle.conjugated(), below.transposed()) };
            });
            self.for_each_patch(block.end..pivots, rows, |patch| unsafe {
                subtract_products(dense, panel, &patch, (panel, block.clone()), false);
            });
        }
        self.for_each_patch(pivots..rows, rows, |patch| unsafe {
            for block in cut(0..pivots, BLOCK_WIDTH).take_while(|_| !self.cancel.is_cancelled()) {
                subtract_products(dense, update, &patch, (panel, block.clone()), block.start == 0);
            }
            self.add_children(front, update, &patch);
        });
        None
    }

    fn update_of(&self, number: u32, corner: usize) -> Stored<T> {
        let is_stacked = (self.unit.first..self.unit.root).contains(&number);
        let first = if is_stacked { self.stack } else { self.memory }
            .at(self.arena.updates[number as usize]);
        Stored { first, layout: self.arena.update::<T>(self.symbolic.tree.front(number)), corner }
    }

    /// Threads share the patches of a front that is a unit by itself.
    fn for_each_patch(
        &self,
        columns: Range<usize>,
        rows: usize,
        work: impl Fn(Patch) + Sync + Send,
    ) {
        let patches = cut(columns, BLOCK_WIDTH).flat_map(|columns| {
            cut(columns.start..rows, PATCH_ROWS)
                .map(move |rows| Patch { rows, columns: columns.clone() })
        });
        if self.unit.first == self.unit.root && rows > BLOCK_WIDTH {
            patches.collect::<Vec<_>>().into_par_iter().with_max_len(1).for_each(work);
        } else {
            patches.for_each(work);
        }
    }

    unsafe fn assemble(&self, front: &Front, panel: Stored<T>, patch: &Patch) {
        for column in patch.columns.clone() {
            let target = panel.column(column);
            unsafe { target.at(patch.rows.start).0.write_bytes(0, patch.rows.len()) };
            for entry in self.symbolic.entries.of_column(front.columns().start + column) {
                if patch.rows.contains(&entry.row()) {
                    unsafe { target.set(entry.row(), self.values[entry.source as usize].conj()) };
                }
            }
        }
        unsafe { self.add_children(front, panel, patch) };
    }

    unsafe fn add_children(&self, front: &Front, target: Stored<T>, patch: &Patch) {
        let tree = &self.symbolic.tree;
        for &child in tree.children(front) {
            let (relative, update) =
                (&tree.relative[tree.front(child).below()], self.update_of(child, 0));
            let own = |range: &Range<usize>| {
                rows_before(relative, range.start)..rows_before(relative, range.end)
            };
            let (rows, columns) = (own(&patch.rows), own(&patch.columns));
            let runs = Runs::of(relative, rows.clone(), columns.len());
            for column in columns {
                let (from, to) = (update.column(column), target.column(relative[column] as usize));
                let first = rows.start.max(column).min(rows.end);
                let Some(runs) = &runs else {
                    for (index, &row) in (first..).zip(&relative[first..rows.end]) {
                        unsafe { to.set(row as usize, to.get(row as usize) + from.get(index)) };
                    }
                    continue;
                };
                for run in runs.from(first) {
                    unsafe {
                        add(to.at(relative[run.start] as usize), from.at(run.start), run.len())
                    };
                }
            }
        }
    }
}

unsafe fn add<T: Scalar>(to: Ptr<T>, from: Ptr<T>, len: usize) {
    let (to, from) = unsafe {
        (std::slice::from_raw_parts_mut(to.0, len), std::slice::from_raw_parts(from.0, len))
    };
    to.iter_mut().zip(from).for_each(|(to, &from)| *to = *to + from);
}

/// The ends of the stretches in which a child's rows are consecutive in its parent too.
struct Runs {
    ends: [u32; PATCH_ROWS / Self::LEAST_MEAN],
    len: usize,
}

impl Runs {
    const LEAST_MEAN: usize = 12;

    /// `None` if they are too short, or serve too few columns, to be worth it.
    fn of(relative: &[u32], rows: Range<usize>, columns: usize) -> Option<Self> {
        if columns < Self::LEAST_MEAN {
            return None;
        }
        let (mut runs, mut end) = (Self { ends: [0; _], len: 0 }, rows.start);
        for run in relative[rows.clone()].chunk_by(|a, b| a + 1 == *b) {
            if runs.len == rows.len() / Self::LEAST_MEAN {
                return None;
            }
            end += run.len();
            runs.ends[runs.len] = end as u32;
            runs.len += 1;
        }
        Some(runs)
    }

    fn from(&self, mut first: usize) -> impl Iterator<Item = Range<usize>> {
        let ends = &self.ends[..self.len];
        let later = ends[ends.partition_point(|&end| end as usize <= first)..].iter();
        later.map(move |&end| std::mem::replace(&mut first, end as usize)..end as usize)
    }
}

/// Subtracts `L L'` from a patch, or replaces it by minus that, for one block of the panel.
unsafe fn subtract_products<T: Scalar>(
    dense: &Dense<T>,
    target: Stored<T>,
    Patch { rows, columns }: &Patch,
    (panel, block): (Stored<T>, Range<usize>),
    replaces: bool,
) {
    let below = rows.start.max(columns.end);
    for slice in cut(block.clone(), block.len().div_ceil(block.len().div_ceil(DEPTH))) {
        let right = panel.block(columns.clone(), slice.clone()).adjoint();
        let replaces = replaces && slice.start == block.start;
        for (rows, is_lower) in [(rows.start..below, true), (below..rows.end, false)] {
            if !rows.is_empty() {
                let operands = [
                    target.block(rows.clone(), columns.clone()),
                    panel.block(rows, slice.clone()),
                    right,
                ];
                unsafe { (dense.multiply)(Product { replaces, is_lower }, operands) };
            }
        }
    }
}
