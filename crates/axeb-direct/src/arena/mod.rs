//! Places all panels and updates in one array.
//!
//! Panels fill the array from its start, in the order of the work. Updates are packed against its
//! end, each for as long as it is needed. So the largest of them lie where the last panels will.

mod packing;
mod schedule;

use axeb_core::{Result, memory};
use axeb_kernels::frontal::Trapezoid;

use crate::symbolic::{Front, Tree};
use packing::{Batch, Packing};
pub(crate) use schedule::{Grain, Schedule, Unit};

pub(crate) struct Arena {
    /// The columns in a block of a [`Trapezoid`].
    pub width: usize,
    pub schedule: Schedule,
    /// Where each front's panel is.
    pub panels: Vec<usize>,
    /// Where its update is: in the arena for the root of a unit, and else in a thread's stacks.
    pub updates: Vec<usize>,
    /// The elements of all panels, of the arena, and of a thread's stacks.
    pub panel_len: usize,
    pub len: usize,
    pub stack_len: usize,
}

impl Arena {
    pub fn new<T>(tree: &Tree, width: usize, grain: Grain) -> Result<Self> {
        let (count, schedule) = (tree.fronts.len(), Schedule::new(tree, grain)?);
        let (panels, updates) = (memory::zeros(count)?, memory::zeros(count)?);
        let mut arena = Self {
            width,
            schedule: Schedule::default(),
            panels,
            updates,
            panel_len: 0,
            len: 0,
            stack_len: 0,
        };
        let line = Trapezoid::LINE_BYTES / size_of::<T>();
        let (mut panel_ends, mut stage_of) = (Vec::new(), memory::zeros::<usize>(count)?);
        for (stage, units) in schedule.stages().enumerate() {
            for &unit in units {
                for number in unit.first..=unit.root {
                    let front = tree.front(number);
                    let start =
                        arena.panel_len.next_multiple_of(Trapezoid::alignment::<T>(front.rows()));
                    (arena.panels[number as usize], arena.panel_len) =
                        (start, start + arena.panel_len_of::<T>(front));
                }
                arena.stack_updates::<T>(tree, unit);
                stage_of[unit.root as usize] = stage;
            }
            panel_ends.push(arena.panel_len.next_multiple_of(line));
        }

        let taker = |unit: &Unit| tree.front(unit.root).parent().map(|parent| stage_of[parent]);
        let (mut batches, mut members) = (Vec::new(), Vec::new());
        for (stage, units) in schedule.stages().enumerate() {
            for units in units.chunk_by(|a, b| taker(a) == taker(b)) {
                let mut len = 0usize;
                for unit in units {
                    let front = tree.front(unit.root);
                    let start =
                        len.next_multiple_of(Trapezoid::alignment::<T>(front.below().len()));
                    (arena.updates[unit.root as usize], len) =
                        (start, start + arena.update_len_of::<T>(front));
                }
                let stages = stage..taker(&units[0]).unwrap_or(stage) + 1;
                batches.push(Batch { stages, len: len.next_multiple_of(line) });
                members.push(units);
            }
        }
        let Packing { starts, len } = Packing::tightest(&batches, &panel_ends);
        for (units, start) in members.into_iter().zip(starts) {
            units.iter().for_each(|unit| arena.updates[unit.root as usize] += start);
        }
        Ok(Self { schedule, len, ..arena })
    }

    pub fn panel<T>(&self, front: &Front) -> Trapezoid {
        Trapezoid::new::<T>(front.rows(), self.width)
    }

    pub fn update<T>(&self, front: &Front) -> Trapezoid {
        Trapezoid::new::<T>(front.below().len(), self.width)
    }

    pub fn panel_len_of<T>(&self, front: &Front) -> usize {
        self.panel::<T>(front).start(front.pivots())
    }

    pub fn update_len_of<T>(&self, front: &Front) -> usize {
        self.update::<T>(front).start(front.below().len())
    }

    /// Within a unit, a front takes its children's updates from one stack, and puts its own on the
    /// other. The two grow towards each other.
    fn stack_updates<T>(&mut self, tree: &Tree, Unit { first, root }: Unit) {
        if first == root {
            return;
        }
        let mut sides = vec![0; (root - first + 1) as usize];
        for number in (first..root).rev() {
            let parent = tree.front(number).parent().expect("a front within a unit has a parent");
            sides[(number - first) as usize] = 1 - sides[parent - first as usize];
        }
        let (mut heights, mut peak) = ([0; 2], 0);
        for (number, &side) in (first..root).zip(&sides) {
            let (front, len) =
                (tree.front(number), |&number: &u32| self.update_len_of::<T>(tree.front(number)));
            let (own, taken) = (len(&number), tree.children(front).iter().map(len).sum::<usize>());
            self.updates[number as usize] = heights[side] + side * own;
            heights[side] += own;
            peak = peak.max(heights[0] + heights[1]);
            heights[1 - side] -= taken;
        }
        for (number, _) in (first..root).zip(&sides).filter(|&(_, &side)| side == 1) {
            self.updates[number as usize] = peak - self.updates[number as usize];
        }
        self.stack_len = self.stack_len.max(peak);
    }
}
