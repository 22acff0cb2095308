//! Sets of qubits, as masks.

use axeb_kernels::state::extract;

/// The first so many qubits.
pub(crate) fn first(count: usize) -> u64 {
    (1 << count) - 1
}

pub(crate) fn count(set: u64) -> usize {
    set.count_ones() as usize
}

/// The qubits of a set, ascending.
pub(crate) fn each(set: u64) -> impl Iterator<Item = usize> + Clone {
    let rests = std::iter::successors(Some(set), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take(count(set)).map(|rest| rest.trailing_zeros() as usize)
}

/// All subsets of a set, ascending.
pub(crate) fn subsets(set: u64) -> impl Iterator<Item = u64> {
    std::iter::successors(Some(0), move |&subset: &u64| {
        (subset != set).then(|| subset.wrapping_sub(set) & set)
    })
}

pub(crate) fn set_of(qubits: impl IntoIterator<Item = usize>) -> u64 {
    qubits.into_iter().fold(0, |set, qubit| set | 1 << qubit)
}

/// So many of a set, or all if it has fewer.
pub(crate) fn lowest(set: u64, most: usize) -> u64 {
    set_of(each(set).take(most))
}

/// A set with the lowest of `spare` added, until it has `size` qubits.
pub(crate) fn filled(set: u64, spare: u64, size: usize) -> u64 {
    set | lowest(spare & !set, size.saturating_sub(count(set)))
}

/// Takes an index whose bits follow some qubits as they are listed, to one that follows them as they ascend.
pub(crate) fn ascending_index(listed: &[usize]) -> impl Fn(usize) -> usize {
    let set = set_of(listed.iter().copied());
    move |index| extract(set_of(each(index as u64).map(|bit| listed[bit])), set) as usize
}
