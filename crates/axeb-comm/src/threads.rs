//! Ranks that are threads of one process.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Barrier, Mutex};

use axeb_core::{Result, lock, memory, require};

use crate::{Envelope, Region, Tag, Transport, Window};

struct Message {
    from: usize,
    tag: Tag,
    bytes: Vec<u8>,
}

struct Shared {
    inboxes: Vec<Mutex<VecDeque<Message>>>,
    windows: Vec<Mutex<Arc<[AtomicU64]>>>,
    windows_made: Barrier,
}

pub(crate) struct Thread {
    rank: usize,
    shared: Arc<Shared>,
    receives: Mutex<Vec<(usize, Tag, Region)>>,
    /// Only an emulated GPU's memory can be reached.
    pub takes_gpu_memory: bool,
}

impl Thread {
    pub fn all(size: usize) -> impl Iterator<Item = Self> {
        let shared = Arc::new(Shared {
            inboxes: (0..size).map(|_| Mutex::default()).collect(),
            windows: (0..size).map(|_| Mutex::default()).collect(),
            windows_made: Barrier::new(size),
        });
        (0..size).map(move |rank| Self {
            rank,
            shared: Arc::clone(&shared),
            receives: Mutex::default(),
            takes_gpu_memory: false,
        })
    }

    /// Gives each posted receive its message, if that has come.
    fn deliver(&self, inbox: &mut VecDeque<Message>) -> Result<()> {
        let mut fit = true;
        lock(&self.receives).retain(|(from, tag, region)| {
            let place = inbox.iter().position(|own| (own.from, own.tag) == (*from, *tag));
            let Some(Message { bytes, .. }) = place.and_then(|place| inbox.remove(place)) else {
                return true;
            };
            fit &= bytes.len() == region.bytes;
            // SAFETY: the contract of `receive`.
            unsafe { region.address.0.copy_from(bytes.as_ptr(), bytes.len().min(region.bytes)) };
            false
        });
        require!(fit, "the ranks are not making the same calls");
        Ok(())
    }
}

impl Transport for Thread {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.shared.inboxes.len()
    }

    fn node(&self) -> String {
        "this process".to_owned()
    }

    fn takes_gpu_memory(&self) -> bool {
        self.takes_gpu_memory
    }

    unsafe fn send(&self, to: usize, tag: Tag, region: Region) -> Result<()> {
        let mut bytes: Vec<u8> = memory::zeros(region.bytes)?;
        // SAFETY: the caller's contract.
        unsafe { bytes.as_mut_ptr().copy_from(region.address.0, region.bytes) };
        lock(&self.shared.inboxes[to]).push_back(Message { from: self.rank, tag, bytes });
        Ok(())
    }

    unsafe fn receive(&self, from: usize, tag: Tag, region: Region) -> Result<()> {
        lock(&self.receives).push((from, tag, region));
        Ok(())
    }

    fn is_idle(&self) -> Result<bool> {
        self.deliver(&mut lock(&self.shared.inboxes[self.rank]))?;
        Ok(lock(&self.receives).is_empty())
    }

    fn probe(&self, from: Option<usize>, tag: Option<Tag>) -> Result<Option<Envelope>> {
        let mut inbox = lock(&self.shared.inboxes[self.rank]);
        self.deliver(&mut inbox)?;
        let is_wanted = |own: &&Message| {
            from.is_none_or(|from| from == own.from) && tag.is_none_or(|tag| tag == own.tag)
        };
        Ok(inbox
            .iter()
            .find(is_wanted)
            .map(|own| Envelope { tag: own.tag, bytes: own.bytes.len() }))
    }

    fn cancel_receives(&self) -> Result<()> {
        lock(&self.receives).clear();
        Ok(())
    }

    fn window(&self, len: usize) -> Result<Box<dyn Window + '_>> {
        *lock(&self.shared.windows[self.rank]) = (0..len).map(|_| AtomicU64::new(0)).collect();
        self.shared.windows_made.wait();
        let all = self.shared.windows.iter().map(|window| Arc::clone(&lock(window))).collect();
        Ok(Box::new(Windows { rank: self.rank, all }))
    }
}

struct Windows {
    rank: usize,
    all: Vec<Arc<[AtomicU64]>>,
}

impl Window for Windows {
    fn put(&self, rank: usize, first: usize, numbers: &[f64]) -> Result<()> {
        let places = self.all[rank][first..][..numbers.len()].iter();
        places.zip(numbers).for_each(|(place, number)| place.store(number.to_bits(), Relaxed));
        Ok(())
    }

    fn read(&self, first: usize, numbers: &mut [f64]) -> Result<()> {
        let places = self.all[self.rank][first..][..numbers.len()].iter();
        places
            .zip(numbers)
            .for_each(|(place, number)| *number = f64::from_bits(place.load(Relaxed)));
        Ok(())
    }
}
