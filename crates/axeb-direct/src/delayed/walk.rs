//! Takes the fronts from the leaves up. Whoever finishes the last child goes on with the parent.

use std::sync::Mutex;

use axeb_core::{Cancel, Result, Scalar, lock, memory};
use rayon::prelude::*;

use super::assemble::{Assembler, Child, Places};
use super::dependent::drop_dependent;
use super::eliminate::{Elimination, Workspace};
use super::front::Front;
use super::panel::Panel;

/// With fewer flops, a whole factorisation is not worth waking another thread.
const PARALLEL_FLOPS: f64 = 1e6;

/// The state of one front.
struct Slot<T: Scalar> {
    unfinished_children: usize,
    /// From its elimination until its parent's assembly.
    remainder: Option<Box<Front<T>>>,
    panels: Vec<Panel<T>>,
}

struct Walk<'a, T: Scalar> {
    assembler: &'a Assembler<'a, T>,
    slots: Vec<Mutex<Slot<T>>>,
    cancel: &'a Cancel,
}

/// The panels of all fronts, in postorder.
pub(super) fn factor<T: Scalar>(
    assembler: &Assembler<T>,
    cancel: &Cancel,
) -> Result<Vec<Panel<T>>> {
    let tree = assembler.tree;
    let slots = memory::collect(tree.fronts.iter().map(|node| {
        let unfinished_children = tree.children(node).len();
        Mutex::new(Slot { unfinished_children, remainder: None, panels: Vec::new() })
    }))?;
    let walk = Walk { assembler, slots, cancel };

    let flops: f64 = tree.fronts.iter().map(|node| node.flops()).sum();
    let share = if flops > PARALLEL_FLOPS { 1 } else { tree.fronts.len() };
    let numbers = (0..tree.fronts.len()).into_par_iter().with_min_len(share);
    numbers.filter(|&number| tree.children(&tree.fronts[number]).is_empty()).try_for_each_init(
        || (Workspace::new(), Places::default()),
        |(work, places), leaf| walk.climb(leaf, work, places),
    )?;

    let mut panels = Vec::new();
    memory::reserve(&mut panels, walk.slots.iter().map(|slot| lock(slot).panels.len()).sum())?;
    panels.extend(walk.slots.iter().flat_map(|slot| std::mem::take(&mut lock(slot).panels)));
    Ok(panels)
}

impl<T: Scalar> Walk<'_, T> {
    fn climb(&self, leaf: usize, work: &mut Workspace<T>, places: &mut Places) -> Result<()> {
        let mut next = Some(leaf);
        while let Some(number) = next {
            self.cancel.check()?;
            let mut front = self.assemble(number, places)?;
            let panels =
                Elimination::new(&mut front, work, self.assembler.noise)?.run(self.cancel)?;

            let parent = self.assembler.tree.fronts[number].parent();
            let remainder = parent.map(|_| Box::new(front));
            *lock(&self.slots[number]) = Slot { unfinished_children: 0, remainder, panels };
            next = parent.filter(|&parent| {
                let mut slot = lock(&self.slots[parent]);
                slot.unfinished_children -= 1;
                slot.unfinished_children == 0
            });
        }
        Ok(())
    }

    /// Frees the children.
    fn assemble(&self, number: usize, places: &mut Places) -> Result<Front<T>> {
        let Assembler { tree, noise, symmetry, .. } = *self.assembler;
        let node = &tree.fronts[number];
        let mut children = memory::collect(tree.children(node).iter().map(|&child| Child {
            front: lock(&self.slots[child as usize]).remainder.take().expect("it has finished"),
            relative: &tree.relative[tree.front(child).below()],
        }))?;
        for &axis in symmetry.axes() {
            drop_dependent(&mut children, axis, node.rows(), noise, self.cancel)?;
        }
        self.assembler.assemble(node, &children, places)
    }
}
