//! Moves ordinary host memory to and from a GPU at nearly the rate of pinned memory.
//!
//! One core cannot fill pinned memory as fast as the bus empties it, and pinning costs half a
//! second a gigabyte. So several threads each work through a lane of two small pinned chunks: a
//! thread copies into or out of one while the GPU is busy with the other.

use std::sync::{Arc, Mutex};

use axeb_core::{Error, Result};
use axeb_kernels::Ptr;
use rayon::prelude::*;

use super::{Context, Marker, Owned, Stream};
use crate::driver::{Command, Handle, Request};
use crate::lock;
use crate::transfer::Transfer;

const CHUNK_BYTES: usize = 1 << 20;
/// With smaller chunks than this, the driver's own copy is faster.
const SMALLEST_CHUNK_BYTES: usize = 128 << 10;
/// This many threads fill a PCIe 5 link.
const MOST_LANES: usize = 8;
/// Below this, waking threads costs more than it gains.
const FEWEST_BYTES: usize = 2 * CHUNK_BYTES;

const UPLOADING: &str = "copying to the GPU";
const DOWNLOADING: &str = "copying from the GPU";

/// The pieces of a copy that one lane is to move.
type Pieces<'a> = &'a mut dyn Iterator<Item = Transfer>;
/// Moves a piece from a chunk to its goal, and is done with the chunk when it returns.
type Deliver<'a> = &'a (dyn Fn(Transfer) -> Result<()> + Sync);

struct Lane {
    memory: Owned,
    chunk_bytes: usize,
    /// The GPU's last copy into or out of each chunk.
    copied: [Marker; 2],
    /// The stream of those copies.
    stream: Handle,
}

// SAFETY, throughout: the pieces fit the chunks, and the callers vouch for their two sides.
impl Lane {
    /// The chunk for a turn, once the GPU is done with it.
    fn chunk(&self, turn: usize) -> Result<(Ptr<u8>, &Marker)> {
        let copied = &self.copied[turn % 2];
        copied.wait()?;
        Ok((self.memory.address().at(turn % 2 * self.chunk_bytes), copied))
    }

    unsafe fn upload(&self, stream: &Stream, pieces: Pieces) -> Result<()> {
        for (turn, piece) in pieces.enumerate() {
            let (chunk, copied) = self.chunk(turn)?;
            let (packing, sending) = piece.through(chunk);
            unsafe {
                packing.on_host();
                stream.submit(UPLOADING, Command::Copy(sending))?;
            }
            stream.mark(copied)?;
        }
        Ok(())
    }

    unsafe fn download(&self, stream: &Stream, pieces: Pieces, deliver: Deliver) -> Result<()> {
        let finish = |pending: Option<(&Marker, Transfer)>| {
            pending.map_or(Ok(()), |(copied, rest)| copied.wait().and_then(|()| deliver(rest)))
        };
        let mut pending = None;
        for (turn, piece) in pieces.enumerate() {
            let (chunk, copied) = self.chunk(turn)?;
            let (fetching, rest) = piece.through(chunk);
            unsafe { stream.submit(DOWNLOADING, Command::Copy(fetching))? };
            stream.mark(copied)?;
            finish(pending.replace((copied, rest)))?;
        }
        finish(pending)
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        // A wait fails only in a context that is lost, where nothing runs any more.
        self.copied.iter().for_each(|copied| drop(copied.wait()));
    }
}

pub(crate) struct Staging {
    context: Arc<Context>,
    lanes: Mutex<Lanes>,
}

struct Lanes {
    idle: Vec<Lane>,
    /// Of all lanes, idle or not: their number and their memory.
    count: usize,
    bytes: usize,
    /// For the next lane. It halves each time that pinning fails.
    chunk_bytes: usize,
}

impl Staging {
    pub fn new(context: &Arc<Context>) -> Self {
        let lanes = Lanes { idle: Vec::new(), count: 0, bytes: 0, chunk_bytes: CHUNK_BYTES };
        Self { context: Arc::clone(context), lanes: Mutex::new(lanes) }
    }

    pub fn pinned_bytes(&self) -> usize {
        lock(&self.lanes).bytes
    }

    /// Unpins the idle lanes. The next copy tries for full-sized ones again.
    pub fn release(&self) {
        let mut lanes = lock(&self.lanes);
        while let Some(lane) = lanes.idle.pop() {
            lanes.count -= 1;
            lanes.bytes -= 2 * lane.chunk_bytes;
        }
        lanes.chunk_bytes = CHUNK_BYTES;
    }

    /// Queues a copy from the host, whose memory may be reused as soon as this returns.
    ///
    /// # Safety
    ///
    /// The two sides are as said, and the GPU's is of this context.
    pub unsafe fn upload(&self, stream: &Stream, transfer: Transfer) -> Result<()> {
        // SAFETY, throughout: the caller's contract.
        self.in_lanes(stream, transfer, |lane, pieces| unsafe { lane.upload(stream, pieces) })
            .unwrap_or_else(|| unsafe { stream.copy_now(UPLOADING, transfer) })
    }

    /// Copies to the host, and waits.
    ///
    /// # Safety
    ///
    /// As for [`Staging::upload`].
    pub unsafe fn download(&self, stream: &Stream, transfer: Transfer) -> Result<()> {
        // SAFETY, throughout: the caller's contract.
        let unpack = |piece: Transfer| {
            unsafe { piece.on_host() };
            Ok(())
        };
        let work = |lane: &Lane, pieces: Pieces| unsafe { lane.download(stream, pieces, &unpack) };
        self.in_lanes(stream, transfer, work)
            .unwrap_or_else(|| unsafe { stream.copy_now(DOWNLOADING, transfer) })
    }

    /// Copies from this GPU to one that cannot reach it, through the host, and waits.
    ///
    /// # Safety
    ///
    /// The two sides are in the contexts of the two streams.
    pub unsafe fn relay(&self, from: &Stream, to: &Stream, transfer: Transfer) -> Result<()> {
        // SAFETY, throughout: the caller's contract, and no piece is larger than its buffer.
        let send = |piece| unsafe { to.copy_now(UPLOADING, piece) };
        let work = |lane: &Lane, pieces: Pieces| unsafe { lane.download(from, pieces, &send) };
        self.in_lanes(from, transfer, work).unwrap_or_else(|| {
            let mut buffer = axeb_core::memory::zeros::<u8>(transfer.bytes().min(FEWEST_BYTES))?;
            transfer.pieces(buffer.len()).try_for_each(|piece| {
                let (fetching, sending) = piece.through(Ptr(buffer.as_mut_ptr()));
                unsafe { from.copy_now(DOWNLOADING, fetching) }.and_then(|()| send(sending))
            })
        })
    }

    /// Shares a copy among lanes. `None` if it is too small, or there are none to be had.
    fn in_lanes(
        &self,
        stream: &Stream,
        transfer: Transfer,
        work: impl Fn(&Lane, Pieces) -> Result<()> + Sync,
    ) -> Option<Result<()>> {
        if transfer.bytes() < FEWEST_BYTES {
            return None;
        }
        let pieces = transfer.pieces(CHUNK_BYTES);
        let lanes = self.borrow_lanes(stream, pieces.len().min(rayon::current_num_threads()));
        if lanes.is_empty() {
            return None;
        }
        let pieces = Mutex::new(pieces);
        let result = lanes.par_iter().with_max_len(1).try_for_each(|lane| {
            let claimed = std::iter::from_fn(|| lock(&pieces).next());
            work(lane, &mut claimed.flat_map(|piece| piece.pieces(lane.chunk_bytes)))
        });
        if result.is_err() {
            // A copy may have been queued without its marker.
            let _ = stream.wait();
        }
        lock(&self.lanes).idle.extend(lanes);
        Some(result)
    }

    /// Up to `wanted` lanes, none of which waits for another stream.
    fn borrow_lanes(&self, stream: &Stream, wanted: usize) -> Vec<Lane> {
        let mut lanes = lock(&self.lanes);
        let is_free = |lane: &mut Lane| {
            lane.stream == stream.handle()
                || lane.copied.iter().all(|copied| copied.is_done() == Ok(true))
        };
        let mut borrowed: Vec<Lane> = lanes.idle.extract_if(.., is_free).take(wanted).collect();
        while borrowed.len() < wanted
            && lanes.count < MOST_LANES
            && lanes.chunk_bytes >= SMALLEST_CHUNK_BYTES
        {
            match self.new_lane(lanes.chunk_bytes) {
                Ok(lane) => {
                    lanes.count += 1;
                    lanes.bytes += 2 * lane.chunk_bytes;
                    borrowed.push(lane);
                }
                Err(Error::DeviceLost { .. }) => break,
                Err(_) => lanes.chunk_bytes /= 2,
            }
        }
        borrowed.iter_mut().for_each(|lane| lane.stream = stream.handle());
        borrowed
    }

    fn new_lane(&self, chunk_bytes: usize) -> Result<Lane> {
        let memory = self.context.create("pinning memory", Request::Pinned(2 * chunk_bytes))?;
        let copied = [Marker::new(&self.context)?, Marker::new(&self.context)?];
        Ok(Lane { memory, chunk_bytes, copied, stream: Handle(0) })
    }
}
