//! Turns the fused actions of a pass into the steps that a kernel reads.

use axeb_core::{C64, Scalar};
use axeb_kernels::simt::WARP;
use axeb_kernels::state::{LANE_BITS, SLOT_BITS, Step, TABLE_SHIFT, TILE_BITS, extract};

use crate::shape::Shape;
use crate::{Action, qubits};

/// The room that a device has for one program.
pub(crate) const MOST_STEPS: usize = 256;
pub(crate) const MOST_ENTRIES: usize = 1 << 15;

/// What each qubit of a tile flips among eight neighbouring places of shared memory. A load has no bank
/// conflict if the first three bits of the lane flip independent ones, and with so many different flips a
/// step can nearly always choose such qubits.
const BANK_FLIPS: [u32; 7] = [1, 2, 4, 3, 6, 7, 5];
const BANK_BITS: usize = 3;

pub(crate) struct Program<'a, T> {
    shape: &'a Shape,
    pub tile: u64,
    pub abreast: u64,
    /// The controls outside the tile that all its steps have.
    pub common_controls: u64,
    pub steps: Vec<Step>,
    pub entries: Vec<T>,
}

impl<'a, T: Scalar> Program<'a, T> {
    /// One with no actions yet. They will mix only the qubits of `mixed`.
    pub fn new(shape: &'a Shape, tile: u64, mixed: u64) -> Self {
        let abreast = match shape.is_gpu {
            true => qubits::lowest(tile, shape.tile_qubits - SLOT_BITS),
            false => qubits::lowest(tile & !mixed, LANE_BITS),
        };
        let (steps, entries) = (Vec::new(), Vec::new());
        let mut program = Self { shape, tile, abreast, common_controls: !tile, steps, entries };
        program.steps.push(program.step(&program.natural_order(), 0, 0));
        program
    }

    /// Whether it has room for any further action.
    pub fn has_room(&self) -> bool {
        self.steps.len() < MOST_STEPS && self.entries.len() + MOST_ENTRIES / 8 <= MOST_ENTRIES
    }

    pub fn push(&mut self, action: &Action) {
        let first_entry = self.entries.len() as u32;
        let step = match action.is_diagonal {
            true => {
                self.entries
                    .extend((0..action.len()).map(|row| action.entry(row, row).cast::<T>()));
                self.step(&self.natural_order(), action.controls, action.targets)
            }
            false if self.shape.is_gpu => self.push_matrix_for_gpu(action),
            false => self.push_matrix_for_cpu(action),
        };
        self.common_controls &= step.outer_controls;
        self.steps.push(Step { first_entry, ..step });
    }

    /// What a qubit of the tile flips in an amplitude's place.
    fn span(&self, qubit: usize) -> u32 {
        if self.shape.is_gpu {
            let bit = extract(1 << qubit, self.tile) as u32;
            return bit | BANK_FLIPS[bit.ilog2() as usize % BANK_FLIPS.len()];
        }
        let lane = extract(1 << qubit, self.abreast);
        (lane | extract(1 << qubit, self.tile & !self.abreast) << LANE_BITS) as u32
    }

    /// The qubit of each bit of the work index with which the tile is loaded.
    fn natural_order(&self) -> Vec<usize> {
        let [abreast, rest] = [self.abreast, self.tile & !self.abreast].map(qubits::each);
        if self.shape.is_gpu {
            rest.chain(abreast).collect()
        } else {
            abreast.chain(rest).collect()
        }
    }

    fn step(&self, order: &[usize], controls: u64, diagonal: u64) -> Step {
        let (mut spans, mut inner_controls) = ([0; TILE_BITS], 0);
        for (bit, &qubit) in order.iter().enumerate() {
            spans[bit] = self.span(qubit) | (extract(1 << qubit, diagonal) as u32) << TABLE_SHIFT;
            inner_controls |= ((controls >> qubit & 1) as u32) << bit;
        }
        let outer_controls = controls & !self.tile;
        Step {
            spans,
            outer_controls,
            diagonal,
            inner_controls,
            first_entry: 0,
            width: 0,
            is_tensor: 0,
        }
    }

    fn push_matrix_for_cpu(&mut self, action: &Action) -> Step {
        let size = 1 << action.width();
        let entry =
            |place: usize| action.entry(place / (2 * size) * 2 + place % 2, place / 2 % size);
        self.entries.extend((0..action.len()).map(|place| entry(place).cast::<T>()));
        let parts = [self.abreast, action.targets, self.tile & !self.abreast & !action.targets];
        let order = Vec::from_iter(parts.into_iter().flat_map(qubits::each));
        Step { width: action.width() as u32, ..self.step(&order, action.controls, 0) }
    }

    fn push_matrix_for_gpu(&mut self, action: &Action) -> Step {
        let width = self.shape.padded_width(action.width());
        let set = qubits::filled(action.targets, self.tile, width);
        let matrix = match set == action.targets {
            true => action.clone(),
            false => Action::product(std::iter::once(action), set),
        };
        let is_tensor = self.shape.is_tensor(width);
        // On tensor cores, two targets are the first bits of the lane.
        let (mut targets, mut free) = (set, self.tile & !set);
        let mut lanes = Vec::new();
        while lanes.len() < BANK_BITS && qubits::count(free) > 2 {
            let pool = if is_tensor && lanes.len() < 2 { &mut targets } else { &mut free };
            let qubit = self.independent(*pool, &lanes);
            *pool ^= 1 << qubit;
            lanes.push(qubit);
        }
        let (rows, groups) = (qubits::lowest(targets, 2), qubits::lowest(free, 2));
        let (slots, threads) = ([rows, groups], [free ^ groups, targets ^ rows]);
        let [slots, threads] = [slots, threads].map(|sets| sets.into_iter().flat_map(qubits::each));
        let order = Vec::from_iter(slots.chain(lanes.iter().copied()).chain(threads));

        let by_lane = if is_tensor { &lanes[..2] } else { &[] };
        let own_order = Vec::from_iter(by_lane.iter().copied().chain(qubits::each(targets)));
        let places = Vec::from_iter((0..1 << width).map(qubits::ascending_index(&own_order)));
        self.push_chunks(width, is_tensor, |row, column| matrix.entry(places[row], places[column]));
        let step = self.step(&order, action.controls & !set, 0);
        Step { width: width as u32, is_tensor: is_tensor.into(), ..step }
    }

    /// The first qubit of a pool whose banks no combination of up to two others reaches, or else its first.
    fn independent(&self, pool: u64, others: &[usize]) -> usize {
        let bank = |qubit: usize| self.span(qubit) % (1 << BANK_BITS);
        let mut reached = Vec::from_iter(others.iter().map(|&qubit| bank(qubit)));
        reached.push(reached.iter().fold(0, |sum, bank| sum ^ bank));
        let found = qubits::each(pool).find(|&qubit| !reached.contains(&bank(qubit)));
        found.unwrap_or(pool.trailing_zeros() as usize)
    }

    /// Stores a matrix as a GPU reads it: for each chunk of rows, the columns with their chunks in the order
    /// of the Gray code.
    fn push_chunks(&mut self, width: usize, is_tensor: bool, entry: impl Fn(usize, usize) -> C64) {
        let chunk = if is_tensor { 16 } else { 4 };
        let chunks = (1 << width) / chunk;
        for (top, turn) in (0..chunks * chunks).map(|pair| (pair / chunks * chunk, pair % chunks)) {
            let left = (turn ^ turn >> 1) * chunk;
            let fragment = |place: usize| {
                let (lane, across, column) = (place % WARP, place / WARP % 2, place / (2 * WARP));
                let row = lane / 8 + lane / 4 % 2 * 4 + across * 8;
                entry(top + row, left + 4 * column + lane % 4).conj()
            };
            let value = |place: usize| match is_tensor {
                true => fragment(place),
                false => entry(top + place % chunk, left + place / chunk),
            };
            self.entries.extend((0..chunk * chunk).map(|place| value(place).cast::<T>()));
        }
    }
}
