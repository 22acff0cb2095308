//! Weights for the rows that lie in more than two subdomains.
//!
//! The symmetric form adds up all the solutions in a row, so its largest eigenvalue grows with their number
//! `m`. It is therefore taken as `W M^-1 W`, with `sqrt(2 / m)` in `W` for those rows. Weights along all of
//! a border would cost more than they gain, as they make jumps.

use axeb_comm::{Base, Gather, Lists, Terms};
use axeb_core::{Result, Scalar, memory};
use axeb_device::{Buffer, Device};

/// A row in so many subdomains keeps its full weight.
const UNCROWDED: u32 = 2;

pub(crate) struct Crowding<T> {
    block_size: usize,
    rows: Gather,
    /// The diagonal blocks of `I - W` in those rows.
    losses: Buffer<T>,
}

impl<T: Scalar> Crowding<T> {
    /// From the list of each row's solutions. There is none if no row is crowded.
    pub fn new(device: &Device, solutions: &Lists, block_size: usize) -> Result<Option<Self>> {
        let (mut rows, mut losses) = (Vec::new(), Vec::new());
        for (ends, row) in solutions.starts.array_windows().zip(0..) {
            let [first, end] = *ends;
            if end - first > UNCROWDED {
                let loss = 1.0 - (f64::from(UNCROWDED) / f64::from(end - first)).sqrt();
                let entry = |index| if index % (block_size + 1) == 0 { loss } else { 0.0 };
                memory::push(&mut rows, row)?;
                memory::reserve(&mut losses, block_size.pow(2))?;
                losses.extend((0..block_size.pow(2)).map(|index| T::from_real(entry(index))));
            }
        }
        if rows.is_empty() {
            return Ok(None);
        }
        let rows = Gather::new(device, Lists { targets: rows.clone(), ..Lists::picking(rows) })?;
        Ok(Some(Self { block_size, rows, losses: device.upload(&losses)? }))
    }

    /// Queues `output = W input`.
    pub fn weigh(&self, input: &Buffer<T>, output: &mut Buffer<T>) -> Result<()> {
        output.copy_from(input)?;
        let terms = Terms::of(input, self.block_size);
        self.rows.run(Terms { weights: Some(&self.losses), base: Base::Output, ..terms }, output)
    }
}
