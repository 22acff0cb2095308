//! The launches of a factorisation, and the tiles in each.

use std::ops::Range;

use axeb_core::{Result, memory, require};
use axeb_kernels::frontal::{Child, PlacedFront, TileTask};

use crate::Symbolic;
use crate::arena::{Arena, Unit};
use crate::symbolic::{Front, Tree, rows_before};

/// Tiles go row by row through so many columns, so that those that run together share their reads.
const BAND: usize = 8;
/// Among pivots a row's tiles wait for each other, so bands are narrower, and start this far in.
const PIVOT_BAND: usize = 4;
const FIRST_PIVOT_BAND: usize = 16;

/// A range of the host's arena, and where it starts on the GPU.
#[derive(Clone)]
pub(super) struct Transfer {
    pub host: Range<usize>,
    pub gpu: usize,
}

/// One launch, and the copies before and after it.
#[derive(Clone, Default)]
pub(super) struct Step {
    pub tasks: Range<usize>,
    pub uploads: Vec<Transfer>,
    pub downloads: Vec<Transfer>,
}

/// Some columns of tiles of a front, and where the GPU has it.
pub(super) struct Piece {
    pub front: u32,
    pub across: Range<usize>,
    pub panel: usize,
    pub update: usize,
}

#[derive(Default)]
pub(crate) struct Steps {
    pub(super) list: Vec<Step>,
    pub(super) tasks: Vec<TileTask>,
    pub(super) fronts: Vec<PlacedFront>,
    pub(super) children: Vec<Child>,
    pub(super) cuts: Vec<u32>,
    /// Those of one side.
    pub(super) counters: usize,
    /// Whether there are tiles above the diagonal too.
    pub(super) has_two_sides: bool,
    /// The elements that the GPU holds, if the arena is on the host.
    pub window: Option<usize>,
}

pub(super) fn tiles_of(front: &Front, arena: &Arena) -> usize {
    front.rows().div_ceil(arena.width)
}

impl Steps {
    pub(super) fn empty(symbolic: &Symbolic) -> Self {
        Self { has_two_sides: symbolic.form().sides() > 1, ..Self::default() }
    }

    /// A step for each stage, with the whole arena on the GPU.
    pub fn resident(symbolic: &Symbolic, arena: &Arena) -> Result<Self> {
        let (tree, mut steps) = (&symbolic.tree, Self::empty(symbolic));
        for stage in arena.schedule.stages() {
            let pieces = memory::collect(stage.iter().map(|&Unit { root: front, .. }| Piece {
                front,
                across: 0..tiles_of(tree.front(front), arena),
                panel: arena.panels[front as usize],
                update: arena.updates[front as usize],
            }))?;
            let children = stage.iter().flat_map(|unit| tree.children(tree.front(unit.root)));
            steps.push(
                (tree, arena),
                &pieces,
                children.map(|&child| arena.updates[child as usize]),
                Step::default(),
            )?;
        }
        Ok(steps)
    }

    /// Adds a step. `child_updates` says where the GPU has the update of each child of each piece.
    pub(super) fn push(
        &mut self,
        (tree, arena): (&Tree, &Arena),
        pieces: &[Piece],
        mut child_updates: impl Iterator<Item = usize>,
        copies: Step,
    ) -> Result<()> {
        let (first_front, first_task) = (self.fronts.len(), self.tasks.len());
        memory::reserve(&mut self.fronts, pieces.len())?;
        let mut tasks = 0;
        for piece in pieces {
            let front = tree.front(piece.front);
            let (children, tiles) = (tree.children(front), tiles_of(front, arena));
            // The later pieces of a front go on with the counters of its first.
            self.counters += if piece.across.start == 0 { tiles } else { 0 };
            self.fronts.push(PlacedFront {
                panel: piece.panel as u64,
                update: piece.update as u64,
                rows: front.rows() as u32,
                pivots: front.pivots() as u32,
                first_column: front.columns().start as u32,
                first_counter: (self.counters - tiles) as u32,
                first_child: self.children.len() as u32,
                children: children.len() as u32,
                unused: 0,
            });
            memory::reserve(&mut self.children, children.len())?;
            for (&child, update) in children.iter().zip(&mut child_updates) {
                self.add_child(
                    &tree.relative,
                    tree.front(child).below(),
                    update,
                    (tiles, arena.width),
                )?;
            }
            tasks += piece.across.clone().map(|across| tiles - across).sum::<usize>();
        }
        tasks *= 1 + usize::from(self.has_two_sides);
        let most = tasks.max(self.children.len()).max(self.counters);
        require!(most <= i32::MAX as usize, "the fronts have over 2^31 tiles in one stage");
        memory::reserve(&mut self.tasks, tasks)?;
        self.order_tiles(first_front, pieces, arena.width)?;
        self.list.push(Step { tasks: first_task..self.tasks.len(), ..copies });
        Ok(())
    }

    fn add_child(
        &mut self,
        relative: &[u32],
        below: Range<usize>,
        update: usize,
        (tiles, size): (usize, usize),
    ) -> Result<()> {
        self.children.push(Child {
            update: update as u64,
            rows: below.len() as u32,
            first_relative: below.start as u32,
            first_cut: self.cuts.len() as u64,
        });
        if tiles > 1 {
            memory::reserve(&mut self.cuts, tiles + 1)?;
            let rows = &relative[below];
            self.cuts.extend((0..=tiles).map(|tile| rows_before(rows, tile * size) as u32));
        }
        Ok(())
    }

    /// The pivots of all fronts advance together, as each front's form a chain. The updates follow.
    fn order_tiles(&mut self, first_front: usize, pieces: &[Piece], size: usize) -> Result<()> {
        let Self { fronts, tasks, has_two_sides, .. } = self;
        let pivot_end = |front: usize| (fronts[front].pivots as usize).div_ceil(size);
        let mut add_band = |front: usize, band: Range<usize>, piece: &Range<usize>| {
            let (first, end) = (band.start.max(piece.start), band.end.min(piece.end));
            for down in first..(fronts[front].rows as usize).div_ceil(size) {
                let tile = |down, across| TileTask {
                    front: front as u32,
                    down: down as u16,
                    across: across as u16,
                };
                for across in first..end.min(down + 1) {
                    tasks.push(tile(down, across));
                    tasks.extend((*has_two_sides && across < down).then(|| tile(across, down)));
                }
            }
        };
        let all =
            || pieces.iter().enumerate().map(|(index, piece)| (first_front + index, &piece.across));
        let (mut unfinished, mut first) = (memory::collect(all())?, 0);
        while !unfinished.is_empty() {
            let end = first + if first < FIRST_PIVOT_BAND { 1 } else { PIVOT_BAND };
            unfinished.retain(|&(front, piece)| {
                add_band(front, first..end.min(pivot_end(front)), piece);
                end < pivot_end(front)
            });
            first = end;
        }
        for (front, piece) in all() {
            (pivot_end(front)..piece.end)
                .step_by(BAND)
                .for_each(|first| add_band(front, first..first + BAND, piece));
        }
        Ok(())
    }
}
