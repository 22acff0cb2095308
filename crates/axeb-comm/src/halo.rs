//! Blocks of a vector that ranks send their neighbours, again and again.

use std::ops::{Deref, Range};
use std::sync::{Arc, Mutex, MutexGuard};

use axeb_core::{Result, Scalar, lock, memory};
use axeb_device::{Buffer, Device, Pinned};
use axeb_kernels::Ptr;

use crate::communicator::DATA;
use crate::{Communicator, Gather, Lists, Region, Terms};

/// A neighbour, and its blocks among those of all.
pub(crate) type Run = (usize, Range<usize>);

/// Who sends which blocks to whom. Received blocks are in the order of their ranks.
pub struct HaloPlan {
    /// The blocks of its vector that this rank sends.
    pub sent: Vec<u32>,
    sends: Vec<Run>,
    receives: Vec<Run>,
}

fn runs(lens: impl Iterator<Item = usize>) -> Vec<Run> {
    let mut end = 0;
    let run = |(rank, len)| {
        end += len;
        (rank, end - len..end)
    };
    lens.enumerate().filter(|&(_, len)| len > 0).map(run).collect()
}

impl HaloPlan {
    /// From the blocks that this rank sends to each, and the number that it has from each.
    pub fn new(sent: &[Vec<u32>], received: impl Iterator<Item = usize>) -> Self {
        Self {
            sent: sent.concat(),
            sends: runs(sent.iter().map(Vec::len)),
            receives: runs(received),
        }
    }

    /// From the blocks that this rank wants of each. All ranks call it.
    pub fn wanting(ranks: &Communicator, wanted: Vec<Vec<u32>>) -> Result<Self> {
        let lens: Vec<usize> = wanted.iter().map(Vec::len).collect();
        Ok(Self::new(&ranks.deal(wanted)?, lens.into_iter()))
    }

    /// Makes the exchange once, for a vector on the host. The neighbours call it too.
    pub fn fetch(&self, ranks: &Communicator, own: &[u32]) -> Result<Vec<u32>> {
        let part = |(rank, blocks): &Run| {
            (*rank, self.sent[blocks.clone()].iter().map(|&block| own[block as usize]).collect())
        };
        let senders = self.receives.iter().map(|(rank, _)| *rank);
        Ok(ranks.exchange(self.sends.iter().map(part), senders)?.concat())
    }
}

/// The buffers of an exchange. It stands for the received blocks.
pub struct Room<T> {
    pub(crate) packed: Buffer<T>,
    pub(crate) received: Buffer<T>,
    /// Where both wait on the host, unless the transport can reach them.
    staging: Option<Pinned>,
}

impl<T> Deref for Room<T> {
    type Target = Buffer<T>;

    fn deref(&self) -> &Buffer<T> {
        &self.received
    }
}

impl<T: Scalar> Room<T> {
    /// Where the transport finds the packed blocks, and leaves the received ones.
    fn addresses(&self) -> [Ptr<T>; 2] {
        match self.staging.as_ref().map(|pinned| pinned.address().cast::<T>()) {
            Some(staged) => [staged, staged.at(self.packed.len())],
            None => [self.packed.ptr(), self.received.ptr()],
        }
    }
}

/// A [`HaloPlan`] on a device.
pub struct Halo<T> {
    pub(crate) ranks: Communicator,
    pub(crate) width: usize,
    pub(crate) sends: Vec<Run>,
    pub(crate) receives: Vec<Run>,
    pack: Gather,
    room: Arc<Mutex<Room<T>>>,
}

impl<T: Scalar> Halo<T> {
    /// For blocks of `width` scalars. `place_of` gives where the vector has each block of the plan.
    pub fn new(
        (ranks, device): (&Communicator, &Device),
        plan: &HaloPlan,
        width: usize,
        place_of: impl Fn(u32) -> u32,
    ) -> Result<Self> {
        let places = memory::collect(plan.sent.iter().map(|&block| place_of(block)))?;
        let [packed, received] = [&plan.sends, &plan.receives]
            .map(|runs| runs.last().map_or(0, |(_, blocks)| blocks.end * width));
        let is_staged = packed + received > 0 && !ranks.transport().takes_gpu_memory();
        let staging = is_staged.then(|| device.pinned((packed + received) * size_of::<T>()));
        let room = Room {
            packed: device.zeros(packed)?,
            received: device.zeros(received)?,
            staging: staging.transpose()?.flatten(),
        };
        Ok(Self {
            ranks: ranks.clone(),
            width,
            sends: plan.sends.clone(),
            receives: plan.receives.clone(),
            pack: Gather::new(device, Lists::picking(places))?,
            room: Arc::new(Mutex::new(room)),
        })
    }

    pub(crate) fn room(&self) -> MutexGuard<'_, Room<T>> {
        lock(&self.room)
    }

    pub(crate) fn pack(&self, own: &Buffer<T>) -> Result<MutexGuard<'_, Room<T>>> {
        let mut room = self.room();
        self.pack.run(Terms::of(own, self.width), &mut room.packed)?;
        Ok(room)
    }

    fn is_silent(&self, device: &Device) -> bool {
        device.is_rehearsal() || (self.sends.is_empty() && self.receives.is_empty())
    }

    /// Sets the messages going. No other exchange may come before [`Halo::finish`].
    pub fn start(&self, own: &Buffer<T>) -> Result<()> {
        let room = self.pack(own)?;
        if self.is_silent(own.device()) {
            return Ok(());
        }
        let [packed, received] = room.addresses();
        if room.staging.is_some() {
            // SAFETY: the pinned memory has room for them, and no message is under way.
            room.packed
                .read(unsafe { std::slice::from_raw_parts_mut(packed.0, room.packed.len()) })?;
        }
        // The transport knows nothing of streams.
        own.device().synchronize()?;
        let region = |first: Ptr<T>, blocks: &Range<usize>| Region {
            address: first.at(blocks.start * self.width).cast(),
            bytes: blocks.len() * self.width * size_of::<T>(),
            owner: self.room.clone(),
        };
        // SAFETY, throughout: the regions lie in the room, which is next used when all is idle.
        for (from, blocks) in &self.receives {
            unsafe { self.ranks.transport().receive(*from, DATA, region(received, blocks))? };
        }
        for (to, blocks) in &self.sends {
            let region = region(packed, blocks);
            self.ranks.count_message(region.bytes);
            unsafe { self.ranks.transport().send(*to, DATA, region)? };
        }
        Ok(())
    }

    /// Waits for the blocks of the neighbours.
    pub fn finish(&self) -> Result<MutexGuard<'_, Room<T>>> {
        let mut room = self.room();
        if self.is_silent(room.device()) {
            return Ok(room);
        }
        self.ranks.wait()?;
        if room.staging.is_some() {
            // SAFETY: the messages have filled the pinned memory.
            let staged = unsafe { std::slice::from_raw_parts(room.addresses()[1].0, room.len()) };
            room.received.write(staged)?;
        }
        Ok(room)
    }

    /// Both at once.
    pub fn exchange(&self, own: &Buffer<T>) -> Result<MutexGuard<'_, Room<T>>> {
        self.start(own)?;
        self.finish()
    }
}
