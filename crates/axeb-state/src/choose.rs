//! Picks actions that can go next, and that a small set of qubits holds.
//!
//! An action may pass an earlier one if each is diagonal on the qubits that they share.

use std::collections::VecDeque;

use crate::{Action, qubits};

/// No action passes more than so many.
const HORIZON: usize = 1024;
/// So many ways to grow a set are tried at a time.
const MOST_CANDIDATES: usize = 32;
/// What a dense action counts for, beside a diagonal one.
const DENSE_WORTH: usize = 4;

pub(crate) type Queue = VecDeque<Action>;

/// What the actions are picked for, which says what the set must hold.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// The qubits that they mix.
    Pass,
    /// All their qubits.
    Matrix,
    /// The same, and they are diagonal.
    Diagonal,
}

impl Purpose {
    pub fn needs(self, action: &Action) -> u64 {
        match self {
            Self::Pass => action.mixed(),
            Self::Diagonal if !action.is_diagonal => u64::MAX,
            _ => action.qubits(),
        }
    }
}

/// The qubits of the actions that have been passed over.
#[derive(Default)]
struct Passed {
    mixed: u64,
    all: u64,
}

/// Calls `visit(place, action, can_go)`, which says whether the action is taken. It ends when nothing that
/// touches `watched` can go any more.
fn walk(queue: &Queue, watched: u64, mut visit: impl FnMut(usize, &Action, bool) -> bool) {
    let mut passed = Passed::default();
    for (place, action) in queue.iter().enumerate().take(HORIZON) {
        let can_go = action.mixed() & passed.all == 0 && action.qubits() & passed.mixed == 0;
        if !visit(place, action, can_go) {
            passed.mixed |= action.mixed();
            passed.all |= action.qubits();
            if watched & !passed.mixed == 0 {
                return;
            }
        }
    }
}

/// The first action that can go, and that needs only qubits among `allowed`.
pub(crate) fn first_within(queue: &Queue, allowed: u64) -> Option<u64> {
    let mut found = None;
    walk(queue, u64::MAX, |_, action, can_go| {
        let fits = can_go && action.mixed() & !allowed == 0;
        found = found.or(fits.then_some(action.mixed()));
        false
    });
    found
}

/// The places of the actions that a set holds, and that can go together.
pub(crate) fn held(queue: &Queue, purpose: Purpose, set: u64) -> Vec<usize> {
    let (mut places, watched) = (Vec::new(), if purpose == Purpose::Pass { u64::MAX } else { set });
    walk(queue, watched, |place, action, can_go| {
        let is_taken = can_go && purpose.needs(action) & !set == 0;
        places.extend(is_taken.then_some(place));
        is_taken
    });
    places
}

fn worth(queue: &Queue, purpose: Purpose, set: u64) -> usize {
    let mut total = 0;
    walk(queue, set, |_, action, can_go| {
        let is_taken = can_go && purpose.needs(action) & !set == 0;
        total += usize::from(is_taken) * if action.is_diagonal { 1 } else { DENSE_WORTH };
        is_taken
    });
    total
}

/// Grows a set to at most `size` of the `allowed` qubits, each time by those that gain the most for each.
pub(crate) fn grow(
    queue: &Queue,
    purpose: Purpose,
    mut set: u64,
    size: usize,
    allowed: u64,
) -> u64 {
    let mut present = worth(queue, purpose, set);
    while qubits::count(set) < size {
        let (mut candidates, watched) =
            (Vec::new(), if purpose == Purpose::Matrix { set } else { allowed });
        walk(queue, watched, |_, action, can_go| {
            let larger = set | purpose.needs(action);
            let is_near = can_go || action.qubits() & set != 0;
            let fits = larger != set && larger & !allowed == 0 && qubits::count(larger) <= size;
            if is_near
                && fits
                && candidates.len() < MOST_CANDIDATES
                && !candidates.contains(&larger)
            {
                candidates.push(larger);
            }
            can_go && larger == set
        });
        let mut best = (0.0, set, present);
        for larger in candidates {
            let total = worth(queue, purpose, larger);
            let gain = (total as f64 - present as f64) / qubits::count(larger ^ set) as f64;
            if gain > best.0 {
                best = (gain, larger, total);
            }
        }
        if best.1 == set {
            break;
        }
        (_, set, present) = best;
    }
    set
}

/// Removes the actions at some places, which ascend.
pub(crate) fn take(queue: &mut Queue, places: &[usize]) -> Vec<Action> {
    let mut taken = Vec::from_iter(places.iter().rev().filter_map(|&place| queue.remove(place)));
    taken.reverse();
    taken
}
