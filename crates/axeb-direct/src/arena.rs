//! Places all panels and updates in one array.
//!
//! The work goes level by level, and an update lives from its level to the next. Panels fill the
//! array from its start, and updates take turns in two places at its end. So the updates of the
//! middle levels, which are the largest, lie where the last panels will.

use std::ops::Range;

use axeb_core::{Result, memory};
use axeb_kernels::frontal::Trapezoid;

use crate::symbolic::{Front, Tree};

/// What is scheduled as one: a front, or all fronts of a subtree.
#[derive(Clone, Copy)]
pub(crate) struct Unit {
    pub first: u32,
    pub root: u32,
}

pub(crate) struct Arena {
    /// The columns in a block of a [`Trapezoid`].
    pub width: usize,
    pub units: Vec<Unit>,
    /// The units of each level.
    pub levels: Vec<Range<usize>>,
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
    /// A subtree with no more than `unit_share` of all flops is one unit.
    pub fn new<T>(tree: &Tree, width: usize, unit_share: f64) -> Result<Self> {
        let count = tree.fronts.len();
        let (units, levels) = find_units(tree, unit_share)?;
        let (panels, updates) = (memory::zeros(count)?, memory::zeros(count)?);
        let mut arena =
            Self { width, units, levels, panels, updates, panel_len: 0, len: 0, stack_len: 0 };

        // For each level, the end of its panels and the length of its updates.
        let mut extents = Vec::new();
        memory::reserve(&mut extents, arena.levels.len())?;
        for level in 0..arena.levels.len() {
            let mut update_len = 0;
            for unit in arena.levels[level].clone() {
                let Unit { first, root } = arena.units[unit];
                for number in first..=root {
                    arena.panels[number as usize] = arena.panel_len;
                    arena.panel_len += arena.panel_len_of::<T>(tree.front(number));
                }
                arena.stack_updates::<T>(tree, Unit { first, root });
                arena.updates[root as usize] = update_len;
                update_len += arena.update_len_of::<T>(tree.front(root));
            }
            extents.push((arena.panel_len, update_len));
        }
        arena.place_updates(&extents);
        Ok(arena)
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

    fn place_updates(&mut self, extents: &[(usize, usize)]) {
        let len_of = |level: usize| extents.get(level).map_or(0, |&(_, len)| len);
        // How far from the end a level's updates start.
        let reach = |level: usize, outer: usize| {
            let beside = len_of(level.wrapping_sub(1)).max(len_of(level + 1));
            len_of(level) + if level % 2 == outer || len_of(level) == 0 { 0 } else { beside }
        };
        let needed = |outer: usize| {
            let panels_then = |level: usize| extents[(level + 1).min(extents.len() - 1)].0;
            (0..extents.len())
                .map(|level| panels_then(level) + reach(level, outer))
                .max()
                .unwrap_or(0)
        };
        let outer = usize::from(needed(1) < needed(0));
        self.len = needed(outer);
        for (level, units) in self.levels.iter().enumerate() {
            for unit in &self.units[units.clone()] {
                self.updates[unit.root as usize] += self.len - reach(level, outer);
            }
        }
    }
}

fn find_units(tree: &Tree, unit_share: f64) -> Result<(Vec<Unit>, Vec<Range<usize>>)> {
    // The first front and the flops of each subtree.
    let mut subtrees = memory::collect(
        tree.fronts.iter().enumerate().map(|(number, front)| (number, front.flops())),
    )?;
    let limit = unit_share * subtrees.iter().map(|&(_, flops)| flops).sum::<f64>();
    for (number, front) in tree.fronts.iter().enumerate() {
        if let (Some(parent), (first, flops)) = (front.parent(), subtrees[number]) {
            subtrees[parent] = (subtrees[parent].0.min(first), subtrees[parent].1 + flops);
        }
    }
    let is_small = |number: usize| subtrees[number].1 <= limit;
    let (mut units, mut levels) = (Vec::new(), Vec::new());
    memory::reserve(&mut units, tree.fronts.len())?;
    for level in tree.levels() {
        let start = units.len();
        let roots =
            level.iter().filter(|&&number| !tree.front(number).parent().is_some_and(is_small));
        units.extend(roots.map(|&root| {
            let first =
                if is_small(root as usize) { subtrees[root as usize].0 as u32 } else { root };
            Unit { first, root }
        }));
        if units.len() > start {
            levels.push(start..units.len());
        }
    }
    Ok((units, levels))
}
