//! Multiplies neighbouring actions together.

use crate::choose::{self, Purpose, Queue};
use crate::shape::Shape;
use crate::{Action, qubits};

/// Replaces the first action, and others that a set of `size` qubits holds with it, by their product.
/// `None` unless that is worth it.
fn fuse_first(
    queue: &mut Queue,
    purpose: Purpose,
    (size, allowed): (usize, u64),
    is_worth_it: impl Fn(&[&Action], usize) -> bool,
) -> Option<Action> {
    let seed = purpose.needs(&queue[0]);
    if seed & !allowed != 0 || qubits::count(seed) > size {
        return None;
    }
    let set = choose::grow(queue, purpose, seed, size, allowed);
    let places = choose::held(queue, purpose, set);
    let members = Vec::from_iter(places.iter().map(|&place| &queue[place]));
    let is_dense = members.iter().any(|member| !member.is_diagonal);
    if members.len() < 2
        || is_dense != (purpose == Purpose::Matrix)
        || !is_worth_it(&members, qubits::count(set))
    {
        return None;
    }
    Some(Action::product(choose::take(queue, &places).iter(), set))
}

/// Fuses into matrices on up to `size` qubits, which is so few that it always gains.
pub(crate) fn into_small_matrices(mut queue: Queue, size: usize, allowed: u64) -> Queue {
    let next = || {
        queue.front()?;
        fuse_first(&mut queue, Purpose::Matrix, (size, allowed), |_, _| true)
            .or_else(|| queue.pop_front())
    };
    std::iter::from_fn(next).collect()
}

/// Fuses the actions of a pass, where that saves time.
pub(crate) fn into_steps(
    actions: Vec<Action>,
    tile: u64,
    mixable: u64,
    shape: &Shape,
) -> Vec<Action> {
    let mut queue = Queue::from(actions);
    let all = queue.iter().fold(tile, |all, action| all | action.qubits());
    let saves_time = |members: &[&Action], width| {
        members.iter().map(|member| shape.cost_of(member)).sum::<f64>() > shape.dense_cost(width)
    };
    let next = || {
        queue.front()?;
        let mut sizes = (2..=shape.fused_targets).rev();
        sizes
            .find_map(|size| fuse_first(&mut queue, Purpose::Matrix, (size, mixable), saves_time))
            .or_else(|| {
                fuse_first(&mut queue, Purpose::Diagonal, (shape.table_qubits, all), |_, _| true)
            })
            .or_else(|| queue.pop_front())
    };
    std::iter::from_fn(next).collect()
}
