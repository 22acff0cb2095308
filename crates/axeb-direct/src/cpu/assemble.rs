//! Gathers a patch of a front from the matrix and from its children's updates.
//!
//! SAFETY, throughout: as in [`super::front`].

use std::ops::Range;

use axeb_core::Scalar;
use axeb_kernels::Ptr;

use super::front::{FrontWork, PATCH_ROWS, Patch};
use super::stored::Stored;
use crate::symbolic::{Front, rows_before};

impl<T: Scalar> FrontWork<'_, T> {
    pub unsafe fn assemble(&self, front: &Front, panel: Stored<T>, patch: &Patch) {
        let (form, first) =
            (self.symbolic.form(), patch.side * self.symbolic.rows() + front.columns().start);
        for column in patch.columns.clone() {
            let target = panel.column(column);
            unsafe { target.at(patch.rows.start).0.write_bytes(0, patch.rows.len()) };
            for entry in self.symbolic.entries.of_column(first + column) {
                if patch.rows.contains(&entry.row()) {
                    unsafe {
                        target.set(entry.row(), form.mirror(self.values.get(entry.source as usize)))
                    };
                }
            }
        }
        unsafe { self.add_children(front, panel, patch) };
    }

    pub unsafe fn add_children(&self, front: &Front, target: Stored<T>, patch: &Patch) {
        let tree = &self.symbolic.tree;
        for &child in tree.children(front) {
            let (relative, update) =
                (&tree.relative[tree.front(child).below()], self.update_of(child, patch.side, 0));
            let own = |range: &Range<usize>| {
                rows_before(relative, range.start)..rows_before(relative, range.end)
            };
            let (rows, columns) = (own(&patch.rows), own(&patch.columns));
            let runs = Runs::of(relative, rows.clone(), columns.len());
            for column in columns {
                let (from, to) = (update.column(column), target.column(relative[column] as usize));
                let first = rows.start.max(column).min(rows.end);
                let Some(runs) = &runs else {
                    for (index, &row) in (first..).zip(&relative[first..rows.end]) {
                        unsafe { to.set(row as usize, to.get(row as usize) + from.get(index)) };
                    }
                    continue;
                };
                for run in runs.from(first) {
                    unsafe {
                        add(to.at(relative[run.start] as usize), from.at(run.start), run.len())
                    };
                }
            }
        }
    }
}

unsafe fn add<T: Scalar>(to: Ptr<T>, from: Ptr<T>, len: usize) {
    let (to, from) = unsafe {
        (std::slice::from_raw_parts_mut(to.0, len), std::slice::from_raw_parts(from.0, len))
    };
    to.iter_mut().zip(from).for_each(|(to, &from)| *to = *to + from);
}

/// The ends of the stretches in which a child's rows are consecutive in its parent too.
struct Runs {
    ends: [u32; PATCH_ROWS / Self::LEAST_MEAN],
    len: usize,
}

impl Runs {
    const LEAST_MEAN: usize = 12;

    /// `None` if they are too short, or serve too few columns, to be worth it.
    fn of(relative: &[u32], rows: Range<usize>, columns: usize) -> Option<Self> {
        if columns < Self::LEAST_MEAN {
            return None;
        }
        let (mut runs, mut end) = (Self { ends: [0; _], len: 0 }, rows.start);
        for run in relative[rows.clone()].chunk_by(|a, b| a + 1 == *b) {
            if runs.len == rows.len() / Self::LEAST_MEAN {
                return None;
            }
            end += run.len();
            runs.ends[runs.len] = end as u32;
            runs.len += 1;
        }
        Some(runs)
    }

    fn from(&self, mut first: usize) -> impl Iterator<Item = Range<usize>> {
        let ends = &self.ends[..self.len];
        let later = ends[ends.partition_point(|&end| end as usize <= first)..].iter();
        later.map(move |&end| std::mem::replace(&mut first, end as usize)..end as usize)
    }
}
