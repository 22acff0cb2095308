//! A halo whose blocks are written straight into the neighbours' windows, whenever they are ready.

use std::sync::MutexGuard;

use axeb_core::{C64, Result, Scalar, memory};
use axeb_device::Buffer;

use crate::halo::{Room, Run};
use crate::{Halo, Window};

/// In a window, each sender has a number for each real part of its blocks, and then one that counts
/// its posts.
pub struct Mailbox<'a, T> {
    halo: &'a Halo<T>,
    /// Where this rank's window has them all.
    first: usize,
    /// Where each neighbour's has those from this rank.
    addresses: Vec<usize>,
    posts: f64,
    seen_posts: Vec<f64>,
    numbers: Vec<f64>,
    packed: Vec<T>,
    received: Vec<T>,
}

const fn parts<T: Scalar>() -> usize {
    if T::IS_COMPLEX { 2 } else { 1 }
}

impl<'a, T: Scalar> Mailbox<'a, T> {
    /// For a window whose numbers from `first` on are free. The neighbours call it too.
    pub fn new(halo: &'a Halo<T>, first: usize) -> Result<Self> {
        let place = |(index, (rank, blocks)): (usize, &Run)| {
            (*rank, vec![first + blocks.start * halo.width * parts::<T>() + index])
        };
        let places = halo.receives.iter().enumerate().map(place);
        let addresses = halo.ranks.exchange(places, halo.sends.iter().map(|(rank, _)| *rank))?;
        let mut room = halo.room();
        room.received.clear()?;
        Ok(Self {
            halo,
            first,
            addresses: addresses.concat(),
            posts: 0.0,
            seen_posts: vec![0.0; halo.receives.len()],
            numbers: memory::zeros(room.len() * parts::<T>() + halo.receives.len())?,
            packed: memory::zeros(room.packed.len())?,
            received: memory::zeros(room.len())?,
        })
    }

    /// The length that the window needs.
    pub fn window_len(&self) -> usize {
        self.first + self.numbers.len()
    }

    /// Whether any rank writes to it.
    pub fn has_senders(&self) -> bool {
        !self.seen_posts.is_empty()
    }

    /// The blocks that were last collected, or zeros.
    pub fn received(&self) -> MutexGuard<'_, Room<T>> {
        self.halo.room()
    }

    /// Writes the blocks of a vector to the neighbours.
    pub fn post(&mut self, window: &dyn Window, own: &Buffer<T>) -> Result<()> {
        let Halo { ranks, width, sends, .. } = self.halo;
        self.halo.pack(own)?.packed.read(&mut self.packed)?;
        self.posts += 1.0;
        for ((rank, blocks), &address) in sends.iter().zip(&self.addresses) {
            let values = self.packed[blocks.start * width..blocks.end * width].iter();
            let numbers =
                values.flat_map(|value| [value.re(), value.im()].into_iter().take(parts::<T>()));
            let numbers: Vec<f64> = numbers.chain([self.posts]).collect();
            ranks.count_message(size_of_val(&numbers[..]));
            window.put(*rank, address, &numbers)?;
        }
        Ok(())
    }

    /// Takes what the neighbours have written. Returns whether any of it is new.
    pub fn collect(&mut self, window: &dyn Window) -> Result<bool> {
        let Halo { width, receives, .. } = self.halo;
        window.read(self.first, &mut self.numbers)?;
        let mut is_new = false;
        for (index, (_, blocks)) in receives.iter().enumerate() {
            let values = &mut self.received[blocks.start * width..blocks.end * width];
            let numbers = &self.numbers[blocks.start * width * parts::<T>() + index..];
            let posts = numbers[values.len() * parts::<T>()];
            if std::mem::replace(&mut self.seen_posts[index], posts) != posts {
                is_new = true;
                for (value, parts) in values.iter_mut().zip(numbers.chunks(parts::<T>())) {
                    *value = C64::new(parts[0], parts.get(1).copied().unwrap_or(0.0)).cast();
                }
            }
        }
        if is_new {
            self.halo.room().received.write(&self.received)?;
        }
        Ok(is_new)
    }
}
