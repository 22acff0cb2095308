//! The prolongator `P = (I - w M^-1 A) T`, where `T` gives each node the values of its aggregate and
//! `M` is the diagonal of the smoother. A node's *parents* are the columns in its row of `P`.

use super::{Blocks, NONE, Rows, split};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::scalar::plain_max;
use crate::sliced::seek;
use crate::{Kernel, Ptr, Scalar, Sums};

/// Where `P` may be cut, a parent is kept from this share of the largest weight.
const LEAST_WEIGHT: f32 = 0.1;

/// Lists each node's parents in ascending order. An item is a node.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ChooseParents<T> {
    /// `A`.
    pub matrix: Blocks<T>,
    /// The diagonal of `M^-1`.
    pub inverses: Ptr<T>,
    /// Each node's aggregate.
    pub aggregates: Ptr<u32>,
    /// `w`. With 0, a node's only parent is its aggregate.
    pub damping: f64,
    /// Whether small weights are cut. It is for scalars, with ones in `T`.
    pub cuts: bool,
    /// As in [`super::Couplings`].
    pub longest_row: usize,
    /// Receives the lists. Each has the room of its row, and one more place.
    pub lists: Ptr<u32>,
    /// As much room again.
    pub weights: Ptr<f32>,
    /// Receives their lengths.
    pub counts: Ptr<u32>,
}

/// An ascending list of parents and their weights.
struct List {
    parents: Ptr<u32>,
    weights: Ptr<f32>,
    len: usize,
}

impl List {
    #[inline(always)]
    unsafe fn add(&mut self, parent: u32, weight: f32) {
        let mut place = self.len;
        while place > 0 && self.parents.get(place - 1) > parent {
            place -= 1;
        }
        if place > 0 && self.parents.get(place - 1) == parent {
            return self.weights.set(place - 1, self.weights.get(place - 1) + weight);
        }
        let mut carried = (parent, weight);
        for place in place..self.len {
            let next = (self.parents.get(place), self.weights.get(place));
            self.set(place, core::mem::replace(&mut carried, next));
        }
        self.set(self.len, carried);
        self.len += 1;
    }

    #[inline(always)]
    unsafe fn set(&self, place: usize, (parent, weight): (u32, f32)) {
        self.parents.set(place, parent);
        self.weights.set(place, weight);
    }

    #[inline(always)]
    unsafe fn cut(&mut self, kept: u32) {
        let size = |place| f64::from(self.weights.get(place).abs());
        let largest = (0..self.len).fold(0.0, |most, place| plain_max(size(place), most));
        let mut len = 0;
        for place in 0..self.len {
            let parent = self.parents.get(place);
            self.parents.set(len, parent);
            len +=
                usize::from((parent == kept) | (size(place) > f64::from(LEAST_WEIGHT) * largest));
        }
        self.len = len;
    }
}

impl<T: Scalar> Kernel for ChooseParents<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, node: usize, _: &mut Sums) {
        let (entries, own) = (self.matrix.rows.entries(node), self.aggregates.get(node));
        let first = entries.start + node;
        let mut list =
            List { parents: self.lists.at(first), weights: self.weights.at(first), len: 0 };
        if own != NONE {
            list.add(own, 1.0);
        }
        if self.damping > 0.0 && entries.len() <= self.longest_row {
            let factor = self.inverses.get(node).scaled(-self.damping);
            for entry in entries {
                let parent = self.aggregates.get(self.matrix.rows.columns.index(entry));
                if parent != NONE {
                    let value =
                        if self.cuts { factor * self.matrix.values.get(entry) } else { T::ONE };
                    list.add(parent, value.re() as f32);
                }
            }
        }
        if self.cuts {
            list.cut(own);
        }
        self.counts.set(node, list.len as u32);
    }
}

declare!("amg_parents": ChooseParents<T>);

/// Packs the lists of [`ChooseParents`]. An item is a node.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CopyParents {
    /// The pattern of `A`.
    pub matrix: Rows,
    /// The lists.
    pub lists: Ptr<u32>,
    /// The pattern of `P`, which receives its columns.
    pub parents: Rows,
}

impl Kernel for CopyParents {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, node: usize, _: &mut Sums) {
        let (entries, list) = (self.parents.entries(node), self.matrix.starts.index(node) + node);
        for entry in entries.clone() {
            self.parents.columns.set(entry, self.lists.get(list + entry - entries.start));
        }
    }
}

declare!("amg_copy_parents": CopyParents);

/// Computes the values of `P`. An item is one column of the blocks, in one scalar row.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SmoothProlongator<T> {
    /// `A`.
    pub matrix: Blocks<T>,
    /// The diagonal of `M^-1`.
    pub inverses: Ptr<T>,
    /// Each node's aggregate.
    pub aggregates: Ptr<u32>,
    /// Each node's block of `T`. Without them, each is the identity.
    pub tentative: Ptr<T>,
    /// `w`.
    pub damping: f64,
    /// `P`.
    pub prolongator: Blocks<T>,
    /// Receives its values again, in single precision.
    pub rounded: Ptr<T>,
}

impl<T: Scalar> SmoothProlongator<T> {
    /// An entry of `A T`, from one block of each.
    #[inline(always)]
    unsafe fn term(&self, a_line: Ptr<T>, node: usize, column: usize) -> T {
        if !self.tentative.is_given() {
            return a_line.get(column);
        }
        let Blocks { height, width, .. } = self.prolongator;
        let t_column = self.tentative.at(node * height * width + column);
        (0..height).fold(T::ZERO, |sum, k| a_line.get(k).mul_add(t_column.get(k * width), sum))
    }

    #[inline(always)]
    unsafe fn smooth(&self, matrix: Blocks<T>, p: Blocks<T>, item: usize) {
        let (scalar_row, column) = split(item, p.width);
        let (node, line) = split(scalar_row, p.height);
        let (parents, own) = (p.rows.entries(node), self.aggregates.get(node));
        let mut whole = match self.tentative.is_given() {
            _ if parents.is_empty() => return,
            _ if own == NONE => T::ZERO,
            true => self.tentative.get(item),
            false => T::from_real(f64::from(u8::from(line == column))),
        };
        let place = |entry: usize| p.line(entry, line).at(column);
        for entry in parents.clone() {
            place(entry).set(0, if p.rows.columns.get(entry) == own { whole } else { T::ZERO });
        }
        let (factor, mut lost) = (self.inverses.get(scalar_row).scaled(-self.damping), T::ZERO);
        for entry in matrix.rows.entries(node) {
            let neighbor = matrix.rows.columns.index(entry);
            let parent = self.aggregates.get(neighbor);
            if parent != NONE {
                let term = factor * self.term(matrix.line(entry, line), neighbor, column);
                whole = whole + term;
                match seek(p.rows.columns, &mut parents.clone(), parent) {
                    Some(found) => place(found).set(0, place(found).get(0) + term),
                    None => lost = lost + term,
                }
            }
        }
        // What was cut is shared among the rest, so that constants are still taken exactly.
        let kept = whole - lost;
        let is_shared = lost != T::ZERO && lost.abs() < 4.0 * kept.abs();
        let scale = if is_shared { whole * kept.recip() } else { T::ONE };
        for entry in parents {
            let (index, value) =
                ((entry * p.height + line) * p.width + column, place(entry).get(0) * scale);
            p.values.set(index, value);
            self.rounded.cast::<T::Narrow>().set(index, value.cast());
        }
    }
}

impl<T: Scalar> Kernel for SmoothProlongator<T> {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, item: usize, _: &mut Sums) {
        match self.prolongator.is_scalar() {
            true => self.smooth(self.matrix.shaped(1, 1), self.prolongator.shaped(1, 1), item),
            false => self.smooth(self.matrix, self.prolongator, item),
        }
    }
}

declare!("amg_prolongator": SmoothProlongator<T>);
