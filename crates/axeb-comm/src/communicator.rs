//! A rank's handle: its messages, and its waits.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axeb_core::{Result, lock, memory, require};
use axeb_kernels::Ptr;
use bytemuck::Pod;

use crate::failure::State;
use crate::threads::Thread;
use crate::{Region, Tag, Transport};

/// That of every message but the farewells.
pub(crate) const DATA: Tag = 0;

/// A wait that has lasted longer gives its core up for a moment between looks.
const EAGER_WAIT: Duration = Duration::from_millis(5);
const NAP: Duration = Duration::from_micros(50);

/// What a rank has sent, and how long it has waited for others.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    /// Messages, and writes to windows.
    pub messages: u64,
    /// Their bytes.
    pub bytes: u64,
    /// The time.
    pub waited: Duration,
}

/// One of several ranks that solve a system together. Clones are the same rank, and only one thread at
/// a time may work with it.
#[derive(Clone)]
pub struct Communicator(Arc<Shared>);

struct Shared {
    transport: Box<dyn Transport>,
    traffic: Mutex<Traffic>,
    state: Mutex<State>,
}

/// A vector that a posted receive is filling.
pub(crate) struct Coming<P>(Arc<Vec<P>>);

impl<P> Coming<P> {
    /// For after all is idle.
    pub fn arrived(self) -> Vec<P> {
        Arc::into_inner(self.0).expect("the transport is done with it")
    }
}

fn region_of<P: Pod + Send + Sync>(mut items: Vec<P>) -> (Region, Arc<Vec<P>>) {
    let (address, bytes) = (Ptr(items.as_mut_ptr().cast()), size_of_val(&items[..]));
    let owner = Arc::new(items);
    (Region { address, bytes, owner: owner.clone() }, owner)
}

impl Communicator {
    /// The rank at this end of a transport.
    pub fn new(transport: impl Transport + 'static) -> Self {
        let (traffic, state) = Default::default();
        Self(Arc::new(Shared { transport: Box::new(transport), traffic, state }))
    }

    /// So many ranks, each for a thread of this process.
    pub fn threads(size: usize) -> Vec<Self> {
        Thread::all(size).map(Self::new).collect()
    }

    /// The only rank.
    pub fn alone() -> Self {
        Self::threads(1).swap_remove(0)
    }

    /// Its number, from 0.
    pub fn rank(&self) -> usize {
        self.transport().rank()
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.transport().size()
    }

    /// The name of its machine.
    pub fn node(&self) -> String {
        self.transport().node()
    }

    /// All of it so far.
    pub fn traffic(&self) -> Traffic {
        *lock(&self.0.traffic)
    }

    pub(crate) fn transport(&self) -> &dyn Transport {
        &*self.0.transport
    }

    pub(crate) fn state(&self) -> std::sync::MutexGuard<'_, State> {
        lock(&self.0.state)
    }

    pub(crate) fn count_message(&self, bytes: usize) {
        let mut traffic = lock(&self.0.traffic);
        (traffic.messages, traffic.bytes) = (traffic.messages + 1, traffic.bytes + bytes as u64);
    }

    pub(crate) fn post_send<P: Pod + Send + Sync>(
        &self,
        to: usize,
        tag: Tag,
        items: Vec<P>,
    ) -> Result<()> {
        let (region, _) = region_of(items);
        self.count_message(region.bytes);
        // SAFETY: the region alone has the items.
        unsafe { self.transport().send(to, tag, region) }
    }

    pub(crate) fn post_receive<P: Pod + Send + Sync>(
        &self,
        from: usize,
        tag: Tag,
        bytes: usize,
    ) -> Result<Coming<P>> {
        require!(bytes.is_multiple_of(size_of::<P>()), "the ranks are not making the same calls");
        let (region, items) = region_of(memory::zeros(bytes / size_of::<P>())?);
        // SAFETY: `Coming` gives the items up only once the transport has.
        unsafe { self.transport().receive(from, tag, region)? };
        Ok(Coming(items))
    }

    /// Looks again and again, until there is something.
    pub(crate) fn poll<R>(&self, mut look: impl FnMut() -> Result<Option<R>>) -> Result<R> {
        let mut began = None;
        loop {
            if let Some(found) = look()? {
                lock(&self.0.traffic).waited +=
                    began.as_ref().map_or(Duration::ZERO, Instant::elapsed);
                return Ok(found);
            }
            match began.get_or_insert_with(Instant::now).elapsed() < EAGER_WAIT {
                true => std::thread::yield_now(),
                false => std::thread::sleep(NAP),
            }
        }
    }

    /// The same, unless another rank fails first.
    pub fn wait_for<R>(&self, mut look: impl FnMut() -> Result<Option<R>>) -> Result<R> {
        self.poll(|| match look()? {
            None => self.check_others().map(|()| None),
            found => Ok(found),
        })
    }

    /// Waits for all that was posted.
    pub(crate) fn wait(&self) -> Result<()> {
        self.wait_for(|| Ok(self.transport().is_idle()?.then_some(())))
    }

    /// Sends a vector to each of some other ranks, and returns one from each of `senders`.
    pub fn exchange<P: Pod + Send + Sync>(
        &self,
        outgoing: impl IntoIterator<Item = (usize, Vec<P>)>,
        senders: impl IntoIterator<Item = usize>,
    ) -> Result<Vec<Vec<P>>> {
        outgoing.into_iter().try_for_each(|(to, items)| self.post_send(to, DATA, items))?;
        let expect = |from| {
            let envelope = self.wait_for(|| self.transport().probe(Some(from), Some(DATA)))?;
            self.post_receive(from, DATA, envelope.bytes)
        };
        let coming = senders.into_iter().map(expect).collect::<Result<Vec<_>>>()?;
        self.wait()?;
        Ok(coming.into_iter().map(Coming::arrived).collect())
    }

    /// Sends any number of items to another rank, which calls [`Communicator::receive`].
    pub fn send<P: Pod + Send + Sync>(&self, to: usize, items: &[P]) -> Result<()> {
        self.exchange([(to, vec![items.len()])], [])?;
        items.chunks(PIECE_BYTES / size_of::<P>()).try_for_each(|piece| {
            self.exchange([(to, memory::collect(piece.iter().copied())?)], []).map(drop)
        })
    }

    /// What another rank has given to [`Communicator::send`].
    pub fn receive<P: Pod + Send + Sync>(&self, from: usize) -> Result<Vec<P>> {
        let (len, mut items) = (self.exchange::<usize>([], [from])?[0][0], Vec::new());
        memory::reserve(&mut items, len)?;
        while items.len() < len {
            items.extend_from_slice(&self.exchange([], [from])?[0]);
        }
        Ok(items)
    }
}

/// A long vector is copied and sent in pieces of this size.
const PIECE_BYTES: usize = 4 << 20;

impl fmt::Debug for Communicator {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "rank {} of {}", self.rank(), self.size())
    }
}
