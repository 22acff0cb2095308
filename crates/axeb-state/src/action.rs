//! A matrix or a diagonal on some qubits.

use std::any::Any;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use axeb_core::{C64, Result, Scalar, lock, memory};
use axeb_device::{Buffer, Device};
use axeb_kernels::state::{MOST_TARGETS, extract};

use crate::qubits;

/// The most targets of a diagonal in a pass.
const MOST_DIAGONAL_TARGETS: usize = 12;
/// Entries are converted and sent to a device in pieces of this length.
const PIECE_LEN: usize = 1 << 20;
const HASHED_ENTRIES: usize = 1 << 12;

/// The lowest target is the least significant bit of its matrix's index. Clones share the entries.
#[derive(Clone)]
pub struct Action {
    pub(crate) targets: u64,
    pub(crate) controls: u64,
    pub(crate) is_diagonal: bool,
    /// Whether its entries stand for their conjugates.
    pub(crate) is_conjugated: bool,
    entries: Arc<Entries>,
}

struct Entries {
    /// The diagonal, or the matrix row by row.
    values: Vec<C64>,
    copies: Mutex<Vec<Copied>>,
}

/// A range of the entries, as a `Buffer` of some type.
type Copied = (Device, Range<usize>, Arc<dyn Any + Send + Sync>);

/// Takes an index whose bits follow the targets as they ascend, to one that follows them as they are listed.
fn listed_index(targets: &[usize]) -> impl Fn(usize) -> usize {
    let mut places = Vec::from_iter(0..targets.len());
    places.sort_by_key(|&place| targets[place]);
    move |index| qubits::set_of(qubits::each(index as u64).map(|bit| places[bit])) as usize
}

/// Of many entries it takes a sample.
impl Hash for Action {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.targets, self.controls, self.is_conjugated, self.len()).hash(hasher);
        let sample = self.entries.values.iter().step_by((self.len() / HASHED_ENTRIES) | 1);
        sample.for_each(|value| [value.re + 0.0, value.im + 0.0].map(f64::to_bits).hash(hasher));
    }
}

impl Action {
    /// A diagonal of `2^k` entries, or a matrix of `4^k` row by row, on `k` different targets below 64.
    /// `targets[0]` is the least significant bit of its index.
    pub fn new(mut values: Vec<C64>, targets: &[usize]) -> Result<Self> {
        let size = 1 << targets.len();
        assert!(!targets.is_empty() && (values.len() == size || values.len() / size == size));
        let is_zero_or_diagonal =
            |(place, value): (usize, &C64)| *value == C64::ZERO || place % size == place / size;
        if values.len() > size && values.iter().enumerate().all(is_zero_or_diagonal) {
            values = memory::collect(values.iter().copied().step_by(size + 1))?;
        }
        if !targets.is_sorted() {
            let listed = listed_index(targets);
            let entry = |place| values[listed(place / size) * size + listed(place % size)];
            values = memory::collect((0..values.len()).map(entry))?;
        }
        Ok(Self::on_set(values, qubits::set_of(targets.iter().copied())))
    }

    pub(crate) fn on_set(values: Vec<C64>, targets: u64) -> Self {
        Self {
            targets,
            controls: 0,
            is_diagonal: values.len() == 1 << qubits::count(targets),
            is_conjugated: false,
            entries: Arc::new(Entries { values, copies: Mutex::default() }),
        }
    }

    /// It then acts only where these further qubits are all 1.
    #[must_use]
    pub fn controlled(self, controls: &[usize]) -> Self {
        Self { controls: self.controls | qubits::set_of(controls.iter().copied()), ..self }
    }

    /// Its complex conjugate.
    #[must_use]
    pub fn conjugated(self) -> Self {
        Self { is_conjugated: !self.is_conjugated, ..self }
    }

    /// The same on other qubits.
    pub fn moved(&self, place_of: impl Fn(usize) -> usize) -> Result<Self> {
        if qubits::each(self.qubits()).all(|qubit| place_of(qubit) == qubit) {
            return Ok(self.clone());
        }
        let targets = Vec::from_iter(qubits::each(self.targets).map(&place_of));
        let entries = match targets.is_sorted() {
            true => Arc::clone(&self.entries),
            false => {
                Self::new(memory::collect(self.entries.values.iter().copied())?, &targets)?.entries
            }
        };
        let controls = qubits::set_of(qubits::each(self.controls).map(&place_of));
        Ok(Self { targets: qubits::set_of(targets), controls, entries, ..*self })
    }

    /// Its targets and controls.
    pub(crate) fn qubits(&self) -> u64 {
        self.targets | self.controls
    }

    /// The qubits on which it is not diagonal.
    pub(crate) fn mixed(&self) -> u64 {
        if self.is_diagonal { 0 } else { self.targets }
    }

    /// The number of its targets.
    pub(crate) fn width(&self) -> usize {
        qubits::count(self.targets)
    }

    /// Whether it is too wide for a pass.
    pub(crate) fn is_wide(&self) -> bool {
        self.width() > if self.is_diagonal { MOST_DIAGONAL_TARGETS } else { MOST_TARGETS }
    }

    /// The number of its entries.
    pub(crate) fn len(&self) -> usize {
        self.entries.values.len()
    }

    pub(crate) fn entry(&self, row: usize, column: usize) -> C64 {
        let value = match self.is_diagonal {
            true if row != column => C64::ZERO,
            true => self.entries.values[row],
            false => self.entries.values[(row << self.width()) + column],
        };
        if self.is_conjugated { value.conj() } else { value }
    }

    /// The product of actions, the first on the right, as one whose targets are `set`. That holds all
    /// their targets. Controls outside it are left out.
    pub(crate) fn product<'a>(factors: impl Iterator<Item = &'a Self> + Clone, set: u64) -> Self {
        let size = 1 << qubits::count(set);
        let columns = if factors.clone().all(|factor| factor.is_diagonal) { 1 } else { size };
        let mut values = vec![C64::ZERO; size * columns];
        (0..size).for_each(|row| values[row * columns + row % columns] = C64::ONE);
        for factor in factors {
            factor.act_on_rows(&mut values, set);
        }
        Self::on_set(values, set)
    }

    /// Multiplies a matrix, whose rows follow the qubits of `set`, from the left.
    fn act_on_rows(&self, values: &mut [C64], set: u64) {
        let (targets, controls) = (extract(self.targets, set), extract(self.controls, set));
        let (columns, before) = (values.len() >> qubits::count(set), values.to_vec());
        for (row, sums) in (0..).zip(values.chunks_mut(columns)) {
            if row & controls != controls {
                continue;
            }
            let own_row = extract(row, targets) as usize;
            if self.is_diagonal {
                let entry = self.entry(own_row, own_row);
                sums.iter_mut().for_each(|value| *value *= entry);
                continue;
            }
            sums.fill(C64::ZERO);
            for (term, bits) in qubits::subsets(targets).enumerate() {
                let (source, entry) = ((row & !targets | bits) as usize, self.entry(own_row, term));
                for (sum, value) in sums.iter_mut().zip(&before[source * columns..]) {
                    *sum += entry * value;
                }
            }
        }
    }

    /// A range of its entries on a device, never conjugated. The copy stays until the action is used where
    /// that device is not among `in_use`.
    pub(crate) fn on_device<T: Scalar>(
        &self,
        device: &Device,
        range: Range<usize>,
        in_use: &[Device],
    ) -> Result<Arc<Buffer<T>>> {
        let mut copies = lock(&self.entries.copies);
        copies.retain(|(device, ..)| in_use.contains(device));
        let fitting = copies.iter().filter(|copy| copy.0 == *device && copy.1 == range);
        if let Some(copy) = fitting.filter_map(|copy| Arc::clone(&copy.2).downcast().ok()).next() {
            return Ok(copy);
        }
        let mut copy = device.unwritten::<T>(range.len())?;
        for (number, piece) in self.entries.values[range.clone()].chunks(PIECE_LEN).enumerate() {
            let piece = memory::collect(piece.iter().map(|value| value.cast()))?;
            copy.write_at(number * PIECE_LEN, &piece)?;
        }
        let copy = Arc::new(copy);
        copies.push((device.clone(), range, copy.clone()));
        Ok(copy)
    }
}
