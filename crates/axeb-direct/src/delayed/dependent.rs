//! Keeps the delayed lines of a singular matrix from piling up.
//!
//! Delayed columns are fully summed. If they outnumber the rows in which they have entries, most are
//! combinations of the others, and their unknowns may as well be 0. The same goes for rows, whose
//! equations then say nothing new.

use axeb_core::{Cancel, Result, Scalar, memory};

use super::assemble::Child;
use super::front::{Axis, Front};
use super::line::Noise;
use super::products::subtract_multiple;

/// Drops all but a spanning set of the children's delayed lines, if that halves them. Their parent
/// has `own` rows in the tree.
pub(super) fn drop_dependent<T: Scalar>(
    children: &mut [Child<T>],
    axis: Axis,
    own: usize,
    noise: Noise,
    cancel: &Cancel,
) -> Result<()> {
    let count: usize = children.iter().map(|child| child.front.delayed(axis).count()).sum();
    if count <= 2 * own {
        return Ok(());
    }
    let coupled_lines = children.iter().flat_map(|child| coupled(&child.front, axis, noise));
    let len = own + coupled_lines.count();
    if count <= 2 * len {
        return Ok(());
    }

    let mut vectors = memory::zeros(count.saturating_mul(len))?;
    gather(children, axis, own, noise, (&mut vectors, len));
    let mut is_kept = spanning_set(&mut vectors, len, cancel)?.into_iter();
    for Child { front, .. } in children {
        let candidates = front.candidates(axis);
        for line in front.lines_mut(axis)[candidates].iter_mut().filter(|line| !line.is_dropped) {
            line.is_dropped = is_kept.next() == Some(false);
        }
    }
    Ok(())
}

/// The delayed crossing lines in which the delayed lines of `axis` have entries.
fn coupled<T: Scalar>(front: &Front<T>, axis: Axis, noise: Noise) -> impl Iterator<Item = usize> {
    front.delayed(axis.crossing()).filter(move |&at| {
        let (lines, crossing) = (front.lines(axis), &front.lines(axis.crossing())[at]);
        front
            .delayed(axis)
            .any(|line| !noise.covers(front.entry(axis, line, at), &lines[line], crossing))
    })
}

/// Writes each delayed line as a vector over the parent's own lines, and then the coupled ones.
fn gather<T: Scalar>(
    children: &[Child<T>],
    axis: Axis,
    own: usize,
    noise: Noise,
    (mut vectors, len): (&mut [T], usize),
) {
    let mut coupled_places = own..;
    for Child { front, relative } in children {
        let child_len = front.delayed(axis).count() * len;
        let of_child = vectors.split_off_mut(..child_len).expect("the lines were counted");
        let below = front.candidates(axis.crossing()).end..;
        let places = below.zip(relative.iter().map(|&row| row as usize));
        for (at, place) in places.chain(coupled(front, axis, noise).zip(&mut coupled_places)) {
            for (line, vector) in front.delayed(axis).zip(of_child.chunks_exact_mut(len)) {
                vector[place] = front.entry(axis, line, at);
            }
        }
    }
}

/// Which vectors Gaussian elimination with partial pivoting takes as its pivots.
fn spanning_set<T: Scalar>(vectors: &mut [T], len: usize, cancel: &Cancel) -> Result<Vec<bool>> {
    let mut is_kept = memory::zeros(vectors.len() / len)?;
    let mut pivot: Vec<T> = memory::zeros(len)?;
    for place in 0..len {
        cancel.check()?;
        let sizes = vectors.chunks_exact(len).map(|vector| vector[place].abs()).enumerate();
        let largest = sizes.max_by(|a, b| a.1.total_cmp(&b.1));
        // A line has an entry over epsilon, beside which a smaller one than this is nothing.
        let Some((chosen, _)) = largest.filter(|&(_, size)| size > T::EPSILON.powi(2)) else {
            continue;
        };
        is_kept[chosen] = true;
        let vector = &mut vectors[chosen * len..][..len];
        pivot.copy_from_slice(vector);
        vector.fill(T::ZERO);
        let inverse = pivot[place].recip();
        for vector in vectors.chunks_exact_mut(len).filter(|vector| vector[place] != T::ZERO) {
            let multiplier = vector[place] * inverse;
            subtract_multiple(&mut vector[place..], multiplier, &pivot[place..]);
        }
    }
    Ok(is_kept)
}
