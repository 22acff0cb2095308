//! Which couplings are strong. An item is a node.

use super::{Blocks, Rows};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::scalar::plain_max;
use crate::{Kernel, Ptr, Scalar, Sums};

/// A node whose couplings together are under this share of its diagonal is left to the smoother.
const DOMINANT: f64 = 0.2;
/// A coupling is strong from this share of the geometric mean of its two nodes' largest.
const STRONG: f64 = 0.2;
/// Stretched finite elements have entries of the diagonal's sign, which cancel couplings that only seem
/// strong. So each loses this share of the largest such entry, but at most that of the largest coupling.
const CONTRARY_SHARE: f64 = 0.5;
const MOST_OFFSET: f64 = 0.17;

/// Measures the couplings. Of real scalars, only those count whose sign is opposite to the diagonal's.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Couplings<T> {
    /// The matrix.
    pub matrix: Blocks<T>,
    /// Optional, for scalars: the one vector that the matrix takes nearly to 0.
    pub mode: Ptr<T>,
    /// A node with more entries takes no part, as it would make the next level dense.
    pub longest_row: usize,
    /// Receives each node's largest coupling, or 0 if it takes no part.
    pub largest: Ptr<f64>,
    /// Receives each entry's coupling over that.
    pub ratios: Ptr<f32>,
}

impl<T: Scalar> Couplings<T> {
    /// The sum of the moduli in a block.
    #[inline(always)]
    unsafe fn size(matrix: Blocks<T>, entry: usize) -> f64 {
        let block = matrix.line(entry, 0);
        (0..matrix.height * matrix.width).fold(0.0, |sum, index| sum + block.get(index).abs())
    }

    #[inline(always)]
    unsafe fn coupling(&self, matrix: Blocks<T>, node: usize, entry: usize, sign: f64) -> f64 {
        let column = matrix.rows.columns.index(entry);
        if column == node {
            return 0.0;
        }
        if T::IS_COMPLEX || !matrix.is_scalar() {
            return Self::size(matrix, entry);
        }
        let weight = if self.mode.is_given() {
            self.mode.get(node).re() * self.mode.get(column).re()
        } else {
            1.0
        };
        -sign * matrix.values.get(entry).re() * weight
    }

    #[inline(always)]
    unsafe fn measure(&self, matrix: Blocks<T>, node: usize) {
        let entries = matrix.rows.entries(node);
        let (mut diagonal, mut others, mut sign) = (0.0, 0.0, 1.0);
        for entry in entries.clone() {
            if matrix.rows.columns.index(entry) == node {
                diagonal = Self::size(matrix, entry);
                sign = if matrix.line(entry, 0).get(0).re() < 0.0 { -1.0 } else { 1.0 };
            } else {
                others += Self::size(matrix, entry);
            }
        }
        let (mut largest, mut contrary) = (0.0, 0.0);
        if others > DOMINANT * diagonal && entries.len() <= self.longest_row {
            for entry in entries.clone() {
                let coupling = self.coupling(matrix, node, entry, sign);
                (largest, contrary) =
                    (plain_max(coupling, largest), plain_max(-coupling, contrary));
            }
        }
        let offset = (CONTRARY_SHARE * contrary).min(MOST_OFFSET * largest);
        let largest = largest - offset;
        self.largest.set(node, largest);
        let inverse = if largest > 0.0 { 1.0 / largest } else { 0.0 };
        for entry in entries {
            let coupling = plain_max(self.coupling(matrix, node, entry, sign) - offset, 0.0);
            self.ratios.set(entry, (coupling * inverse) as f32);
        }
    }
}

impl<T: Scalar> Kernel for Couplings<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, node: usize, _: &mut Sums) {
        match self.matrix.is_scalar() {
            true => self.measure(self.matrix.shaped(1, 1), node),
            false => self.measure(self.matrix, node),
        }
    }
}

declare!("amg_couplings": Couplings<T>);

/// Lists each node's strong neighbours, and gives it a priority.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct StrongNeighbors {
    /// The pattern.
    pub rows: Rows,
    /// As [`Couplings`] left them.
    pub largest: Ptr<f64>,
    /// The same.
    pub ratios: Ptr<f32>,
    /// Receives for each entry its column if it is strong, and else its row.
    pub neighbors: Ptr<u32>,
    /// Receives a priority that no other node has, or 0 for a node with no strong neighbour.
    pub states: Ptr<u32>,
}

/// A bijection of the numbers below 2^31 that looks random.
#[inline(always)]
fn shuffled(node: u32) -> u32 {
    let round = |bits: u32, odd: u32| (bits ^ (bits >> 15)).wrapping_mul(odd) & (u32::MAX >> 1);
    round(round(round(node, 0x2c1b_3c6d), 0x297a_2d39), 0x045d_9f3b)
}

impl Kernel for StrongNeighbors {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, node: usize, _: &mut Sums) {
        let (own, mut has_any) = (self.largest.get(node), false);
        for entry in self.rows.entries(node) {
            let (column, ratio) = (self.rows.columns.get(entry), f64::from(self.ratios.get(entry)));
            let other = self.largest.get(column as usize);
            let is_strong = (other > 0.0) & (ratio * ratio * own >= STRONG * STRONG * other);
            self.neighbors.set(entry, if is_strong { column } else { node as u32 });
            has_any |= is_strong;
        }
        self.states.set(node, if has_any { shuffled(node as u32) + 1 } else { 0 });
    }
}

declare!("amg_strong": StrongNeighbors);
