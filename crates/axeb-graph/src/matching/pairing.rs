//! Symmetric scales and candidate pivots from a matching (Duff and Pralet).

use axeb_core::{Cancel, Result, Scalar, memory};

use super::assignment::Assignment;
use super::magnitudes::{EMPTY, Magnitudes, Weights};
use super::scales::{
    Scales, are_tame, geometric_mean, powers_of_two, symmetric_scales, symmetric_step,
};
use super::{Deficiency, TOLERATED};
use crate::elimination::arrays::{NONE, tabulate};

/// A scaled diagonal entry of this size is a pivot by itself.
const LARGE_DIAGONAL: f64 = 0.1;

/// Two rows joined by a matched entry, at least one of which is no pivot by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pair {
    /// The row with the larger scaled diagonal entry.
    pub first: u32,
    /// The other row.
    pub second: u32,
    /// Whether the two form a 2x2 pivot. If not, `first` only has to be eliminated before `second`.
    pub is_block: bool,
}

/// Scales and pivots for a matrix with `|a_ij| = |a_ji|`.
#[derive(Clone, Debug, PartialEq)]
pub struct Pairing {
    /// The scale of each row, and of its column.
    pub scales: Vec<f64>,
    /// Disjoint pairs.
    pub pairs: Vec<Pair>,
    /// Set if the matrix is structurally singular.
    pub deficiency: Option<Deficiency>,
}

impl Pairing {
    /// Pairs the scalar rows of a matrix that stores both triangles, and has the scalars `T`.
    pub fn of<T: Scalar>(a: &Weights, cancel: &Cancel) -> Result<Self> {
        cancel.check()?;
        let a = Magnitudes::of(a);
        if let Some(scales) = scales_of_large_diagonal(a)? {
            let scales = powers_of_two(&scales, 0)?;
            return Ok(Self { scales, pairs: Vec::new(), deficiency: None });
        }
        let mut found = Assignment::best(a, Scales::equilibrating(a)?, cancel)?;
        let deficiency = found.deficiency();
        if deficiency.is_some() {
            // The matched rows and their own columns have a perfect matching, which has only cycles.
            let is_unmatched = tabulate(a.len(), |row| found.columns[row as usize] == NONE)?;
            let rest = a.without(&is_unmatched);
            found = Assignment::best(rest, Scales::equilibrating(rest)?, cancel)?;
        }
        let scales = powers_of_two(&tamed::<T>(a, symmetrised(a, &found)?, cancel)?, 0)?;
        let scaled = |row| scales[row as usize] * a.diagonal_modulus(row) * scales[row as usize];
        let diagonal = tabulate(a.len(), scaled)?;
        Ok(Self { pairs: split_cycles(found.columns, &diagonal)?, scales, deficiency })
    }
}

/// Equilibrating scales, if no entry is large once the diagonal is scaled to 1.
fn scales_of_large_diagonal(a: Magnitudes) -> Result<Option<Vec<i64>>> {
    let unit_diagonal = tabulate(a.len(), |row| a.diagonal(row).map_or(EMPTY, |size| -size >> 1))?;
    if unit_diagonal.contains(&EMPTY) {
        return Ok(None);
    }
    let scales = symmetric_step(a, &unit_diagonal)?;
    // The step divides by the root of each row's largest entry.
    let is_large = unit_diagonal.iter().zip(&scales).all(|(old, new)| (old - new) * 2 <= TOLERATED);
    Ok(is_large.then_some(scales))
}

/// The transpose of a best matching is one too, so under `sqrt(r_i c_i)` its entries are still 1.
fn symmetrised(a: Magnitudes, found: &Assignment) -> Result<Vec<i64>> {
    let mean = |node: usize| geometric_mean(found.scales.rows[node], found.scales.columns[node]);
    tabulate(a.len(), |row| match found.columns[row as usize] {
        NONE => a.row_scale(row, mean),
        _ => mean(row as usize),
    })
}

/// The dual scales, or plain equilibration if they are too far from it.
fn tamed<T: Scalar>(a: Magnitudes, dual: Vec<i64>, cancel: &Cancel) -> Result<Vec<i64>> {
    let plain = symmetric_scales(a, |plain| are_tame::<T>(&dual, plain), cancel)?;
    Ok(if are_tame::<T>(&dual, &plain) { dual } else { plain })
}

/// Pairs neighbours along each cycle of the matching. `successors` has the column of each row.
fn split_cycles(mut successors: Vec<u32>, diagonal: &[f64]) -> Result<Vec<Pair>> {
    let (mut pairs, mut cycle) = (Vec::new(), Vec::new());
    for start in 0..successors.len() as u32 {
        cycle.clear();
        let mut node = start;
        while successors[node as usize] != NONE {
            memory::reserve(&mut cycle, 1)?;
            cycle.push(node);
            node = std::mem::replace(&mut successors[node as usize], NONE);
        }
        if cycle.len() % 2 == 1 {
            // The best pivot goes last, where it is left over.
            let size = |at: usize| diagonal[cycle[at] as usize];
            let best = (0..cycle.len()).max_by(|&one, &other| size(one).total_cmp(&size(other)));
            cycle.rotate_left(best.map_or(0, |at| at + 1));
        }
        memory::reserve(&mut pairs, cycle.len() / 2)?;
        pairs.extend(cycle.as_chunks().0.iter().filter_map(|&[i, j]| pair(i, j, diagonal)));
    }
    Ok(pairs)
}

fn pair(one: u32, other: u32, diagonal: &[f64]) -> Option<Pair> {
    let size = |node: u32| diagonal[node as usize];
    let (first, second) = if size(one) >= size(other) { (one, other) } else { (other, one) };
    let is_block = size(first) < LARGE_DIAGONAL;
    (size(second) < LARGE_DIAGONAL).then_some(Pair { first, second, is_block })
}
