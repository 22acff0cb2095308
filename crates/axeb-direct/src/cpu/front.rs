//! Factors one front, in patches whose bounds follow from its size alone.
//!
//! SAFETY, throughout: every address lies in the front's own panel or update, or in a child's
//! update, and the patches that threads take at once are apart.

use std::mem::MaybeUninit;
use std::ops::Range;

use axeb_core::{Cancel, Scalar};
use axeb_faer::{Block, Dense, Product};
use axeb_kernels::Ptr;
use axeb_kernels::frontal::{Form, Verdict};
use rayon::prelude::*;

use super::stored::Stored;
use super::{BLOCK_WIDTH, cut};
use crate::Symbolic;
use crate::arena::{Arena, Unit};

/// The rows of a patch, which stays in the L2 cache: whole register blocks of any vector width.
pub(super) const PATCH_ROWS: usize = 480;
/// A product takes so many columns at a time, which keeps a register block's in the L1 cache.
const DEPTH: usize = 48;

/// Up to this size, it is quicker to compute a square than its lower triangle.
const SMALL_TRIANGLE: usize = 40;
/// Each page of a function's stack is touched on entry, so small copies get less room.
const SMALL_COPY: usize = 512;

/// Some rows of a block of columns of one side. The first patch of a block starts on the diagonal.
pub(super) struct Patch {
    pub side: usize,
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

/// What the fronts of a unit share.
pub(super) struct FrontWork<'a, T> {
    pub symbolic: &'a Symbolic,
    pub arena: &'a Arena,
    pub values: Ptr<T>,
    pub memory: Ptr<T>,
    pub pivots: Ptr<T>,
    pub stack: Ptr<T>,
    pub unit: Unit,
    pub cancel: &'a Cancel,
}

/// A front's part of the factor.
pub(super) struct Panels<T: 'static> {
    pub form: Form,
    pub dense: &'static Dense<T>,
    /// They are the same if there is only one side.
    pub sides: [Stored<T>; 2],
    pub pivots: Ptr<T>,
}

impl<T: Scalar> FrontWork<'_, T> {
    pub unsafe fn factor(&self, number: u32) -> Verdict {
        let (front, panels) = (self.symbolic.tree.front(number), self.panels_of(number));
        let (pivots, rows) = (front.pivots(), front.rows());
        let blocks = || cut(0..pivots, BLOCK_WIDTH).take_while(|_| !self.cancel.is_cancelled());
        let mut verdict = Verdict::default();

        self.for_each_patch(0..pivots, rows, |patch| unsafe {
            self.assemble(front, panels.sides[patch.side], &patch)
        });
        for block in blocks() {
            match unsafe { panels.factor_diagonal(block.clone()) } {
                Ok(of_block) => verdict = verdict.and(of_block),
                Err(pivot) => return Verdict::of_fault(front.columns().start + pivot),
            }
            self.for_each_patch(block.clone(), rows, |patch| unsafe {
                panels.solve_below(Patch {
                    rows: patch.rows.start.max(block.end)..patch.rows.end,
                    ..patch
                })
            });
            self.for_each_patch(block.end..pivots, rows, |patch| unsafe {
                panels.subtract_products(panels.sides[patch.side], &patch, block.clone(), false);
            });
        }
        self.for_each_patch(pivots..rows, rows, |patch| unsafe {
            let update = self.update_of(number, patch.side, pivots);
            // A border's front has no product to overwrite what its update held.
            if pivots == 0 {
                return self.assemble(front, update, &patch);
            }
            for block in blocks() {
                panels.subtract_products(update, &patch, block.clone(), block.start == 0);
            }
            self.add_children(front, update, &patch);
        });
        verdict
    }

    fn panels_of(&self, number: u32) -> Panels<T> {
        let (front, form) = (self.symbolic.tree.front(number), self.symbolic.form());
        let (first, layout) =
            (self.memory.at(self.arena.panels[number as usize]), self.arena.panel::<T>(front));
        let sides = [0, form.sides() - 1].map(|side| Stored {
            first: first.at(side * self.arena.len),
            layout,
            corner: 0,
        });
        Panels { form, dense: Dense::get(), sides, pivots: self.pivots.at(front.columns().start) }
    }

    pub fn update_of(&self, number: u32, side: usize, corner: usize) -> Stored<T> {
        let first = match (self.unit.first..self.unit.root).contains(&number) {
            true => self.stack.at(side * self.arena.stack_len),
            false => self.memory.at(side * self.arena.len),
        };
        let layout = self.arena.update::<T>(self.symbolic.tree.front(number));
        Stored { first: first.at(self.arena.updates[number as usize]), layout, corner }
    }

    /// Threads share the patches of a front that is a unit by itself.
    fn for_each_patch(
        &self,
        columns: Range<usize>,
        rows: usize,
        work: impl Fn(Patch) + Sync + Send,
    ) {
        let each = |visit: &mut dyn FnMut(Patch)| {
            for side in 0..self.symbolic.form().sides() {
                for columns in cut(columns.clone(), BLOCK_WIDTH) {
                    cut(columns.start..rows, PATCH_ROWS)
                        .for_each(|rows| visit(Patch { side, rows, columns: columns.clone() }));
                }
            }
        };
        if self.unit.first == self.unit.root && rows > BLOCK_WIDTH {
            let mut patches = Vec::new();
            each(&mut |patch| patches.push(patch));
            patches.into_par_iter().with_max_len(1).for_each(work);
        } else {
            each(&mut |patch| work(patch));
        }
    }
}

impl<T: Scalar> Panels<T> {
    /// Factors the square at the top of a block. The error is the first pivot that is not positive.
    unsafe fn factor_diagonal(&self, block: Range<usize>) -> Result<Verdict, usize> {
        if self.form != Form::Cholesky {
            return Ok(unsafe { self.factor_windows(block) });
        }
        let panel = self.sides[0];
        unsafe { (self.dense.cholesky)(panel.block(block.clone(), block.clone())) }
            .map_err(|pivot| block.start + pivot)?;
        block.for_each(|pivot| unsafe { self.pivots.set(pivot, panel.column(pivot).get(pivot)) });
        Ok(Verdict::default())
    }

    /// Finishes some rows below that square.
    unsafe fn solve_below(&self, patch: Patch) {
        if self.form != Form::Cholesky {
            return unsafe { self.solve_by_windows(patch) };
        }
        let (panel, Patch { rows, columns, .. }) = (self.sides[0], patch);
        let triangle = panel.block(columns.clone(), columns.clone());
        unsafe {
            (self.dense.solve_lower)(triangle.conjugated(), panel.block(rows, columns).transposed())
        };
    }

    /// Subtracts the products of some columns of one block from a patch, or replaces it by minus those.
    pub unsafe fn subtract_products(
        &self,
        target: Stored<T>,
        patch: &Patch,
        inner: Range<usize>,
        replaces: bool,
    ) {
        let Patch { side, rows, columns } = patch;
        let has_triangle = rows.start == columns.start && columns.len() > SMALL_TRIANGLE;
        let below = if has_triangle { columns.end } else { rows.start };
        let depth = if inner.len() <= DEPTH {
            DEPTH
        } else {
            inner.len().div_ceil(inner.len().div_ceil(DEPTH))
        };
        for slice in cut(inner.clone(), depth) {
            let replaces = replaces && slice.start == inner.start;
            let multiply = |right: Block<T>| {
                for (rows, is_lower) in [(rows.start..below, true), (below..rows.end, false)] {
                    if !rows.is_empty() {
                        let left = self.sides[*side].block(rows.clone(), slice.clone());
                        let operands =
                            [target.block(rows, columns.clone()), left, self.on_the_right(right)];
                        unsafe { (self.dense.multiply)(Product { replaces, is_lower }, operands) };
                    }
                }
            };
            if slice.clone().any(|pivot| unsafe { self.is_negative(pivot) }) {
                let with_signs = match columns.len() * slice.len() {
                    ..=SMALL_COPY => Self::with_signs::<SMALL_COPY>,
                    _ => Self::with_signs::<{ BLOCK_WIDTH * DEPTH }>,
                };
                unsafe { with_signs(self, columns.clone(), slice.clone(), &multiply) };
            } else {
                multiply(self.sides[1 - side].block(columns.clone(), slice.clone()));
            }
        }
    }

    /// A block of the other side, as the right factor of a product.
    pub fn on_the_right(&self, block: Block<T>) -> Block<T> {
        if self.form.conjugates() { block.adjoint() } else { block.transposed() }
    }

    pub unsafe fn is_negative(&self, pivot: usize) -> bool {
        self.form.is_negative(unsafe { self.pivots.get(pivot) })
    }

    /// Shows `work` a copy of a part of the panel, times `S`.
    #[inline(never)]
    unsafe fn with_signs<const ROOM: usize>(
        &self,
        rows: Range<usize>,
        columns: Range<usize>,
        work: &dyn Fn(Block<T>),
    ) {
        let mut room = [MaybeUninit::<T>::uninit(); ROOM];
        for (column, copy) in columns.clone().zip(room.chunks_mut(rows.len())) {
            let entries = unsafe { self.sides[0].entries(rows.clone(), column) };
            let sign = if unsafe { self.is_negative(column) } { -1.0 } else { 1.0 };
            copy.iter_mut()
                .zip(entries)
                .for_each(|(to, from)| *to = MaybeUninit::new(from.scaled(sign)));
        }
        work(Block::by_columns(room.as_mut_ptr().cast(), (rows.len(), columns.len()), rows.len()));
    }
}
