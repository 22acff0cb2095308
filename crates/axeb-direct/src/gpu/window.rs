//! Steps for an arena that stays on the host, and passes through a window on the GPU.
//!
//! A step takes as many fronts of a stage as fit. A front that does not fit goes a few columns at a
//! time: only its panel stays throughout.

use std::ops::Range;

use axeb_core::Result;

use super::steps::{Piece, Step, Steps, Transfer, tiles_of};
use crate::Symbolic;
use crate::arena::Arena;
use crate::symbolic::{Tree, rows_before};

/// Finds the ranges of the host's arena that some columns of tiles of a front use.
struct Ranges<'a, T> {
    tree: &'a Tree,
    arena: &'a Arena,
    scalar: std::marker::PhantomData<T>,
}

impl<T> Ranges<'_, T> {
    fn panel(&self, front: u32) -> Range<usize> {
        let first = self.arena.panels[front as usize];
        first..first + self.arena.panel_len_of::<T>(self.tree.front(front))
    }

    fn update_columns(&self, front: u32, columns: [usize; 2]) -> Range<usize> {
        let layout = self.arena.update::<T>(self.tree.front(front));
        let [first, end] =
            columns.map(|column| self.arena.updates[front as usize] + layout.start(column));
        first..end
    }

    fn update(&self, number: u32, across: &Range<usize>) -> Range<usize> {
        let front = self.tree.front(number);
        let column = |tile: usize| {
            (tile * self.arena.width).min(front.rows()).saturating_sub(front.pivots())
        };
        self.update_columns(number, [across.start, across.end].map(column))
    }

    /// Each child, and its part.
    fn children(
        &self,
        front: u32,
        across: &Range<usize>,
    ) -> impl Iterator<Item = (u32, Range<usize>)> {
        let ends = [across.start, across.end];
        self.tree.children(self.tree.front(front)).iter().map(move |&child| {
            let rows = &self.tree.relative[self.tree.front(child).below()];
            (
                child,
                self.update_columns(
                    child,
                    ends.map(|tile| rows_before(rows, tile * self.arena.width)),
                ),
            )
        })
    }

    fn len(&self, front: u32, across: &Range<usize>) -> usize {
        let of_children: usize = self.children(front, across).map(|(_, part)| part.len()).sum();
        self.panel(front).len() + self.update(front, across).len() + of_children
    }
}

/// Hands out a window from its start.
#[derive(Default)]
struct Window {
    used: usize,
}

impl Window {
    /// Notes the copy of a part of an array that starts at `first` on the host. Returns where the
    /// whole array would start on the GPU.
    fn take(&mut self, first: usize, part: Range<usize>, copies: &mut Vec<Transfer>) -> usize {
        let (gpu, skipped) = (self.used, part.start - first);
        self.used += part.len();
        match copies.last_mut() {
            _ if part.is_empty() => {}
            Some(last) if last.host.end == part.start && last.gpu + last.host.len() == gpu => {
                last.host.end = part.end
            }
            _ => copies.push(Transfer { host: part, gpu }),
        }
        gpu.wrapping_sub(skipped)
    }
}

impl Steps {
    /// With a window of `len` elements for each side, or else of as few more as will do.
    pub fn through_window<T>(symbolic: &Symbolic, arena: &Arena, len: usize) -> Result<Self> {
        let tree = &symbolic.tree;
        let ranges = Ranges::<T> { tree, arena, scalar: std::marker::PhantomData };
        let mut steps = Self { window: Some(0), ..Self::empty(symbolic) };
        let whole = |front: u32| 0..tiles_of(tree.front(front), arena);
        for stage in arena.schedule.stages() {
            let fronts = axeb_core::memory::collect(stage.iter().map(|unit| unit.root))?;
            let mut left = &fronts[..];
            while let [front, rest @ ..] = left {
                let mut used = 0;
                let fits = |&&front: &&u32| {
                    used += ranges.len(front, &whole(front));
                    used <= len
                };
                let (together, later) = left.split_at(left.iter().take_while(fits).count());
                if together.is_empty() {
                    steps.push_in_pieces(&ranges, *front, len)?;
                    left = rest;
                } else {
                    steps.push_copied(&ranges, together, whole)?;
                    left = later;
                }
            }
        }
        Ok(steps)
    }

    fn push_in_pieces<T>(&mut self, ranges: &Ranges<T>, front: u32, len: usize) -> Result<()> {
        let (tiles, mut first) = (tiles_of(ranges.tree.front(front), ranges.arena), 0);
        while first < tiles {
            let fitting =
                (first + 1..=tiles).take_while(|&end| ranges.len(front, &(first..end)) <= len);
            let end = fitting.last().unwrap_or(first + 1);
            self.push_copied(ranges, &[front], |_| first..end)?;
            first = end;
        }
        Ok(())
    }

    fn push_copied<T>(
        &mut self,
        ranges: &Ranges<T>,
        fronts: &[u32],
        across: impl Fn(u32) -> Range<usize>,
    ) -> Result<()> {
        let (tree, arena) = (ranges.tree, ranges.arena);
        let (mut window, mut step) = (Window::default(), Step::default());
        let mut pieces = axeb_core::memory::collect(fronts.iter().map(|&front| {
            let (across, panel, mut unfinished) = (across(front), ranges.panel(front), Vec::new());
            let is_last = across.end == tiles_of(tree.front(front), arena);
            let copies = if is_last { &mut step.downloads } else { &mut unfinished };
            Piece { front, across, panel: window.take(panel.start, panel, copies), update: 0 }
        }))?;
        for Piece { front, across, update, .. } in &mut pieces {
            let first = arena.updates[*front as usize];
            *update = window.take(first, ranges.update(*front, across), &mut step.downloads);
        }
        let parts = pieces.iter().flat_map(|piece| ranges.children(piece.front, &piece.across));
        let place =
            |(child, part)| window.take(arena.updates[child as usize], part, &mut step.uploads);
        let child_updates: Vec<usize> = parts.map(place).collect();
        self.window = self.window.max(Some(window.used));
        self.push((tree, arena), &pieces, child_updates.into_iter(), step)
    }
}
