//! Eliminates the pivots of a front, a panel at a time.
//!
//! Within a panel, the Schur complement is the front less `left right^T`. Only the lines that the
//! search asks for are formed, and one product applies the rest as the panel closes.

use axeb_core::{Cancel, Result, Scalar, memory};

use super::Symmetry;
use super::front::{Axis, Front};
use super::line::{Line, Noise};
use super::panel::{Panel, Trapezoid};
use super::pivot::{Pair, Pivot};
use super::products::{Columns, subtract_part, update_front};
use super::search::{Choice, Fetched};

/// A panel closes at so many lines. A 2 x 2 pivot may add one more.
const PANEL_WIDTH: usize = 48;

/// Memory that a thread uses for one front after another.
pub(super) struct Workspace<T> {
    /// The open panel's columns of `L`, and its rows of `D U`, at the full size of the front.
    factors: [Vec<T>; 2],
    /// Lines of the Schur complement: see [`Fetched`].
    pub fetched: [Vec<T>; 3],
    pivots: Vec<Pivot<T>>,
}

impl<T: Scalar> Workspace<T> {
    pub fn new() -> Self {
        Self { factors: Default::default(), fetched: Default::default(), pivots: Vec::new() }
    }

    fn fit(&mut self, front: &Front<T>) -> Result<()> {
        let lines = front.len(Axis::Rows).max(front.len(Axis::Columns));
        if self.fetched[0].len() < lines {
            for factor in &mut self.factors {
                *factor = memory::zeros(lines * (PANEL_WIDTH + 1))?;
            }
            for line in &mut self.fetched {
                *line = memory::zeros(lines)?;
            }
        }
        Ok(())
    }
}

pub(super) struct Elimination<'a, T: Scalar> {
    pub front: &'a mut Front<T>,
    pub work: &'a mut Workspace<T>,
    pub noise: Noise,
    /// The lines that the open panel has eliminated.
    width: usize,
}

impl<'a, T: Scalar> Elimination<'a, T> {
    pub fn new(front: &'a mut Front<T>, work: &'a mut Workspace<T>, noise: Noise) -> Result<Self> {
        work.fit(front)?;
        Ok(Self { front, work, noise, width: 0 })
    }

    /// Tries the fully summed columns in turn, until all that are left have failed in a row.
    pub fn run(mut self, cancel: &Cancel) -> Result<Vec<Panel<T>>> {
        let (mut panels, mut column, mut failures) = (Vec::new(), 0, 0);
        while let candidates = self.front.candidates(Axis::Columns)
            && failures < candidates.len()
            && !self.front.candidates(Axis::Rows).is_empty()
        {
            cancel.check()?;
            if !candidates.contains(&column) {
                column = candidates.start;
            }
            let choice = self.search(column)?;
            failures = if choice.is_some() { 0 } else { failures + 1 };
            match choice {
                Some(Choice::Entry { row, column }) => self.take_entry(row, column),
                Some(Choice::Diagonal(line)) => self.take_diagonal(line),
                Some(Choice::Pair(first, second)) => self.take_pair(first, second),
                None => {}
            }
            // Failures cost less once no panel is open.
            if self.width >= PANEL_WIDTH || failures == PANEL_WIDTH {
                self.close_panel(&mut panels, cancel)?;
            }
            column += 1;
        }
        self.close_panel(&mut panels, cancel)?;
        self.front.drop_negligible(self.noise);
        Ok(panels)
    }

    /// Forms a line of the Schur complement.
    pub fn fetch(&mut self, axis: Axis, line: usize, into: Fetched) {
        let [left, right] = open_panel(&self.work.factors, self.front, self.width);
        let factors = if axis == Axis::Columns { [left, right] } else { [right, left] };
        let target = &mut self.work.fetched[into as usize];
        self.front.read(axis, line, target);
        subtract_part(target, factors, [self.front.active(axis.crossing()), line..line + 1], false);
        if self.front.symmetry == Symmetry::Hermitian {
            target[line] = T::from_real(target[line].re());
        }
    }

    /// Exchanges two active lines in the front, the open panel, and the lines that were fetched.
    fn swap(&mut self, axis: Axis, first: usize, second: usize) {
        if first == second {
            return;
        }
        self.front.swap(axis, first, second);
        for (side, fetched) in [(Axis::Rows, Fetched::Column), (Axis::Columns, Fetched::Partner)] {
            if side == axis || self.front.is_symmetric() {
                let columns =
                    self.work.factors[side as usize].chunks_exact_mut(self.front.len(side));
                columns.take(self.width).for_each(|column| column.swap(first, second));
                self.work.fetched[fetched as usize].swap(first, second);
            }
        }
    }

    fn take_entry(&mut self, row: usize, column: usize) {
        let at = self.front.done;
        self.swap(Axis::Rows, at, row);
        self.swap(Axis::Columns, at, column);
        let Workspace { factors: [left, right], fetched: [column, row, _], pivots } = self.work;
        let ([rows, columns], inverse) = (&mut self.front.lines, column[at].recip());
        pivots.push(Pivot::Single(column[at]));

        let (left, right) =
            (&mut left[self.width * rows.len()..], &mut right[self.width * columns.len()..]);
        cancel_entries(rows, (at, at + 1), column, left, |line| column[line] * inverse);
        // The columns need their multipliers only for the estimate of their errors.
        cancel_entries(columns, (at, at + 1), row, right, |line| row[line] * inverse);
        right[at + 1..columns.len()].copy_from_slice(&row[at + 1..columns.len()]);
        self.advance(1);
    }

    fn take_diagonal(&mut self, line: usize) {
        let at = self.front.done;
        self.swap(Axis::Rows, at, line);
        let pivot = self.work.fetched[Fetched::Column as usize][at];
        self.work.pivots.push(Pivot::Single(pivot));
        let inverse = pivot.recip();
        self.write_symmetric(0, at + 1, |column, _| column * inverse);
        self.advance(1);
    }

    fn take_pair(&mut self, first: usize, second: usize) {
        let at = self.front.done;
        self.swap(Axis::Rows, at, first);
        self.swap(Axis::Rows, at + 1, if second == at { first } else { second });
        let pair = self.pair(at, at + 1);
        self.work.pivots.push(Pivot::Pair(pair));
        let [upper, lower] = pair.inverse(self.front.symmetry);
        for step in 0..2 {
            let multiplier = |column, partner| column * upper[step] + partner * lower[step];
            self.write_symmetric(step, at + 2, multiplier);
        }
        self.work.factors[0][self.width * self.front.len(Axis::Rows) + at + 1] = T::ZERO;
        self.advance(2);
    }

    /// The 2 x 2 block of the two columns that were fetched.
    pub fn pair(&self, first: usize, second: usize) -> Pair<T> {
        let [column, partner, _] = &self.work.fetched;
        Pair { first: column[first], coupling: column[second], second: partner[second] }
    }

    /// Writes line `step` of a pivot to the panel. A multiplier follows from the entries that the
    /// two fetched columns have in its row.
    fn write_symmetric(&mut self, step: usize, first_below: usize, multiplier: impl Fn(T, T) -> T) {
        let Front { lines: [rows, _], done, symmetry, .. } = self.front;
        let Workspace { factors, fetched, .. } = self.work;
        let [left, right] =
            factors.each_mut().map(|factor| &mut factor[(self.width + step) * rows.len()..]);
        let (column, partner, entries) = (&fetched[0][..], &fetched[1][..], &fetched[step][..]);
        let multiplier = |row: usize| multiplier(column[row], partner[row]);
        cancel_entries(rows, (*done + step, first_below), entries, left, multiplier);
        for (to, &entry) in right[first_below..rows.len()].iter_mut().zip(&entries[first_below..]) {
            *to = symmetry.mirror(entry);
        }
    }

    fn advance(&mut self, lines: usize) {
        self.front.done += lines;
        self.width += lines;
    }

    fn close_panel(&mut self, panels: &mut Vec<Panel<T>>, cancel: &Cancel) -> Result<()> {
        let width = std::mem::take(&mut self.width);
        if width == 0 {
            return Ok(());
        }
        let (is_symmetric, front) = (self.front.is_symmetric(), &mut *self.front);
        let factors = open_panel(&self.work.factors, front, width);
        update_front(&mut front.values, factors, front.done, is_symmetric, cancel);
        cancel.check()?;

        let lines = |axis| &front.lines(axis)[front.done - width..];
        let pivots = memory::collect(self.work.pivots.drain(..))?;
        let lower = Trapezoid::new(lines(Axis::Rows), factors[0])?;
        let upper = (!is_symmetric)
            .then(|| Trapezoid::new(lines(Axis::Columns), factors[1]))
            .transpose()?
            .map(|upper| upper.divided_by(&pivots));
        memory::reserve(panels, 1)?;
        panels.push(Panel { width, pivots, lower, upper });
        Ok(())
    }
}

fn open_panel<'a, T: Scalar>(
    factors: &'a [Vec<T>; 2],
    front: &Front<T>,
    count: usize,
) -> [Columns<'a, T>; 2] {
    [Axis::Rows, Axis::Columns].map(|axis| Columns {
        values: &factors[axis as usize],
        rows: front.len(axis),
        count,
    })
}

/// Writes the multiples of a pivot's line that cancel the entries of the lines below, and notes them
/// in those lines.
fn cancel_entries<T: Scalar>(
    lines: &mut [Line<T>],
    (pivot, first_below): (usize, usize),
    entries: &[T],
    multipliers: &mut [T],
    multiplier: impl Fn(usize) -> T,
) {
    let probes = lines[pivot].pivot_probes();
    for (at, line) in (first_below..).zip(&mut lines[first_below..]) {
        let multiplier = multiplier(at);
        multipliers[at] = multiplier;
        line.subtract(entries[at], multiplier, &probes);
    }
}
