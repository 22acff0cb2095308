//! The order of the work: stages of units that are independent.

use std::ops::Range;

use axeb_core::{Result, memory};

use crate::symbolic::Tree;

/// What is scheduled as one: a front, or all fronts of a subtree.
#[derive(Clone, Copy)]
pub(crate) struct Unit {
    pub first: u32,
    pub root: u32,
}

/// How to cut a tree up, in flops of subtrees.
#[derive(Clone, Copy)]
pub(crate) struct Grain {
    /// A subtree with no more than this is one unit.
    pub unit: f64,
    /// Where several siblings have more than this, each is finished before the next is begun. That
    /// keeps fewer updates alive, and leaves less to do at once.
    pub alone: f64,
}

/// A stage needs only earlier ones.
#[derive(Default)]
pub(crate) struct Schedule {
    pub units: Vec<Unit>,
    stages: Vec<Range<usize>>,
}

impl Schedule {
    pub fn new(tree: &Tree, grain: Grain) -> Result<Self> {
        // The first front and the flops of each subtree.
        let mut subtrees = memory::collect(
            (0..tree.fronts.len() as u32).map(|number| (number, tree.front(number).flops())),
        )?;
        for (number, front) in tree.fronts.iter().enumerate() {
            if let (Some(parent), (first, flops)) = (front.parent(), subtrees[number]) {
                subtrees[parent] = (subtrees[parent].0.min(first), subtrees[parent].1 + flops);
            }
        }
        let unit_of = |root: u32| {
            let (first, flops) = subtrees[root as usize];
            Unit { first: if flops <= grain.unit { first } else { root }, root }
        };
        let is_heavy = |unit: &Unit| subtrees[unit.root as usize].1 > grain.alone;

        // The stages are found from the last to the first, a depth at a time.
        let mut schedule = Self::default();
        memory::reserve(&mut schedule.units, tree.fronts.len())?;
        let roots = tree.levels().next_back().unwrap_or_default();
        let mut waiting = vec![memory::collect(roots.iter().map(|&root| unit_of(root)))?];
        while let Some(mut stage) = waiting.pop() {
            if stage.iter().filter(|unit| is_heavy(unit)).count() > 1 {
                let last = stage.iter().rposition(is_heavy).unwrap_or(0);
                let later = stage.split_off(last);
                waiting.push(std::mem::replace(&mut stage, later));
            }
            let parents = stage.iter().filter(|unit| unit.first == unit.root);
            let children = parents.flat_map(|unit| tree.children(tree.front(unit.root)));
            let below: Vec<Unit> = children.map(|&child| unit_of(child)).collect();
            waiting.extend((!below.is_empty()).then_some(below));
            let first = schedule.units.len();
            schedule.stages.extend((!stage.is_empty()).then_some(first..first + stage.len()));
            schedule.units.append(&mut stage);
        }
        schedule.stages.reverse();
        Ok(schedule)
    }

    pub fn stages(&self) -> impl DoubleEndedIterator<Item = &[Unit]> + ExactSizeIterator {
        self.stages.iter().map(|stage| &self.units[stage.clone()])
    }
}
