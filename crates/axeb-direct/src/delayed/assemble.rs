//! Sums a front from the matrix and from what its children have left.

use axeb_core::{Result, Scalar, SparseMatrix, Triplet, memory};

use super::Symmetry;
use super::front::{Axis, Front};
use super::line::{Line, Noise};
use crate::symbolic::{self, Tree};

/// The place of a dropped line, which is past the end of any front.
const NOWHERE: usize = usize::MAX;

/// A front after its elimination.
pub(super) struct Child<'a, T: Scalar> {
    pub front: Box<Front<T>>,
    /// For each of its lines that is not fully summed, the row in the tree's form of the parent.
    pub relative: &'a [u32],
}

/// For each axis, where the active lines of a child land in its parent.
pub(super) type Places = [Vec<usize>; 2];

pub(super) struct Assembler<'a, T> {
    pub tree: &'a Tree,
    pub noise: Noise,
    pub symmetry: Symmetry,
    a: &'a SparseMatrix<T>,
    /// The transpose of the strict lower triangle of a general matrix.
    lower_by_columns: Option<SparseMatrix<T>>,
}

impl<'a, T: Scalar> Assembler<'a, T> {
    pub fn new(tree: &'a Tree, a: &'a SparseMatrix<T>, symmetry: Symmetry) -> Result<Self> {
        let lower_by_columns =
            (symmetry == Symmetry::General).then(|| transposed_lower_triangle(a)).transpose()?;
        Ok(Self { tree, noise: Noise::new(a.rows()), symmetry, a, lower_by_columns })
    }

    /// The delayed lines come first, so a child's lower triangle lands in its parent's.
    pub fn assemble(
        &self,
        node: &symbolic::Front,
        children: &[Child<T>],
        places: &mut Places,
    ) -> Result<Front<T>> {
        let mut front = self.empty_front(node, children)?;
        let first_own = [Axis::Rows, Axis::Columns].map(|axis| front.len(axis) - node.rows());
        self.write_matrix(node, first_own, &mut front);
        let mut next_delayed = [0; 2];
        for child in children {
            for &axis in self.symmetry.axes() {
                let slot = axis as usize;
                child.place(axis, &mut next_delayed[slot], first_own[slot], &mut places[slot])?;
            }
            add_child(&child.front, places, &mut front);
        }
        Ok(front)
    }

    fn empty_front(&self, node: &symbolic::Front, children: &[Child<T>]) -> Result<Front<T>> {
        let (symmetry, below) = (self.symmetry, &self.tree.below[node.below()]);
        let lines = Default::default();
        let mut front = Front { symmetry, values: Vec::new(), lines, done: 0, below: below.len() };
        for &axis in symmetry.axes() {
            let delayed = || {
                children.iter().flat_map(|Child { front, .. }| {
                    front.delayed(axis).map(move |line| front.lines(axis)[line].index)
                })
            };
            let own = node.columns().map(|column| column as u32).chain(below.iter().copied());
            let lines = &mut front.lines[axis as usize];
            memory::reserve(lines, delayed().count() + node.rows())?;
            lines.extend(delayed().chain(own).map(Line::new));
        }
        front.values =
            memory::zeros(front.len(Axis::Rows).saturating_mul(front.len(Axis::Columns)))?;
        Ok(front)
    }

    fn write_matrix(
        &self,
        node: &symbolic::Front,
        [first_row, first_column]: [usize; 2],
        front: &mut Front<T>,
    ) {
        let (pitch, mut find) = (front.len(Axis::Rows), self.tree.row_finder(node));
        let at = |row: usize, column: usize| (first_column + column) * pitch + first_row + row;
        for (own, index) in node.columns().enumerate() {
            for (column, value) in self.a.row(index).filter(|&(column, _)| column >= index) {
                let other = find(column as u32);
                if front.is_symmetric() {
                    front.values[at(other, own)] = self.symmetry.mirror(value);
                } else {
                    front.values[at(own, other)] = value;
                }
            }
            for (row, value) in self.lower_by_columns.iter().flat_map(|lower| lower.row(index)) {
                front.values[at(find(row as u32), own)] = value;
            }
        }
    }
}

impl<T: Scalar> Child<'_, T> {
    fn place(
        &self,
        axis: Axis,
        next_delayed: &mut usize,
        first_own: usize,
        places: &mut Vec<usize>,
    ) -> Result<()> {
        places.clear();
        memory::reserve(places, self.front.active(axis).len())?;
        for line in &self.front.lines(axis)[self.front.candidates(axis)] {
            places.push(if line.is_dropped { NOWHERE } else { *next_delayed });
            *next_delayed += usize::from(!line.is_dropped);
        }
        places.extend(self.relative.iter().map(|&row| first_own + row as usize));
        Ok(())
    }
}

fn add_child<T: Scalar>(child: &Front<T>, places: &Places, parent: &mut Front<T>) {
    for &axis in child.symmetry.axes() {
        for (line, &place) in child.lines(axis)[child.done..].iter().zip(&places[axis as usize]) {
            if let Some(target) = parent.lines_mut(axis).get_mut(place) {
                target.merge(line);
            }
        }
    }
    let (child_pitch, pitch) = (child.len(Axis::Rows), parent.len(Axis::Rows));
    let (rows, columns) = (&places[0], &places[child.slot(Axis::Columns)]);
    for (column, &place) in columns.iter().enumerate().filter(|&(_, &place)| place != NOWHERE) {
        let source = &child.values[(child.done + column) * child_pitch..][child.done..child_pitch];
        let target = &mut parent.values[place * pitch..][..pitch];
        let first = if child.is_symmetric() { column } else { 0 };
        for (&value, &row) in source[first..].iter().zip(&rows[first..]) {
            if let Some(sum) = target.get_mut(row) {
                *sum = *sum + value;
            }
        }
    }
}

fn transposed_lower_triangle<T: Scalar>(a: &SparseMatrix<T>) -> Result<SparseMatrix<T>> {
    let lower = a.triplets().filter(|entry| entry.row > entry.column);
    let mut triplets = Vec::new();
    memory::reserve(&mut triplets, lower.clone().count())?;
    triplets.extend(lower.map(|entry| Triplet::new(entry.column, entry.row, entry.value)));
    SparseMatrix::from_triplets((a.rows(), a.rows()), 1, &triplets)
}
