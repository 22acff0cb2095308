//! Copies of ranges of amplitudes. Each rank may name a range of its own, wherever that lies.

use std::ops::Range;

use axeb_core::{Result, memory, require};
use axeb_device::Buffer;

use crate::{Amplitude, Register};

/// Ranks send each other so many amplitudes at a time.
const MESSAGE_LEN: usize = 1 << 20;

/// Amplitudes that lie in one share of each of two registers.
pub(crate) struct Piece {
    pub share: usize,
    pub start: usize,
    pub other_share: usize,
    pub other_start: usize,
    pub len: usize,
}

/// It is empty if they do not meet.
fn overlap(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    let start = a.start.max(b.start).min(a.end);
    start..a.end.min(b.end).max(start)
}

/// A range as counted from `first`.
fn from(first: usize, range: Range<usize>) -> Range<usize> {
    range.start - first..range.end - first
}

impl<T: Amplitude> Register<T> {
    /// The amplitudes that this process has.
    pub fn own_range(&self) -> Range<usize> {
        self.range_of(self.ranks.rank())
    }

    fn range_of(&self, rank: usize) -> Range<usize> {
        let len = self.shares.len() << self.own_qubits;
        rank * len..(rank + 1) * len
    }

    fn checked(&self, first: usize, len: usize) -> Result<Range<usize>> {
        let (range, all) = (first..first.saturating_add(len), 1usize << self.qubits);
        require!(range.end <= all, "the amplitudes {range:?} are outside a state that has {all}");
        Ok(range)
    }

    /// The share that has one of this process's amplitudes, its place there, and how many follow there.
    fn locate(&self, index: usize) -> (usize, usize, usize) {
        let (index, len) = (index - self.own_range().start, 1 << self.own_qubits);
        (index / len, index % len, len - index % len)
    }

    /// Cuts a range of this process's amplitudes, and as many of another's, where shares end.
    pub(crate) fn pieces_with(
        &self,
        other: &Self,
        range: Range<usize>,
        other_first: usize,
    ) -> Vec<Piece> {
        let (mut pieces, mut done) = (Vec::new(), 0);
        while done < range.len() {
            let (share, start, room) = self.locate(range.start + done);
            let (other_share, other_start, other_room) = other.locate(other_first + done);
            let len = room.min(other_room).min(range.len() - done);
            pieces.push(Piece { share, start, other_share, other_start, len });
            done += len;
        }
        pieces
    }

    /// For a range of this process's amplitudes: each share, where the range starts in it, and that part of
    /// the range as counted from its start.
    fn parts(
        &self,
        range: Range<usize>,
    ) -> impl Iterator<Item = (usize, usize, Range<usize>)> + use<T> {
        self.pieces_with(self, range.clone(), range.start).into_iter().scan(0, |done, piece| {
            *done += piece.len;
            Some((piece.share, piece.start, *done - piece.len..*done))
        })
    }

    fn read_own(&self, first: usize, data: &mut [T]) -> Result<()> {
        self.parts(first..first + data.len()).try_for_each(|(share, start, part)| {
            self.shares[share].amplitudes.read_at(start, &mut data[part])
        })
    }

    fn write_own(&mut self, first: usize, data: &[T]) -> Result<()> {
        self.parts(first..first + data.len()).try_for_each(|(share, start, part)| {
            self.shares[share].amplitudes.write_at(start, &data[part])
        })
    }

    /// For each round of messages, what each rank names in it. That is all at once if none needs another.
    fn rounds(&self, range: Range<usize>) -> Result<Vec<Vec<Range<usize>>>> {
        let ends = self.ranks.concatenate(vec![range.start, range.end])?;
        let ranges = Vec::from_iter(ends.chunks(2).map(|ends| ends[0]..ends[1]));
        let is_own =
            |(rank, range): (usize, &Range<usize>)| overlap(range, &self.range_of(rank)) == *range;
        if ranges.iter().enumerate().all(is_own) {
            return Ok(vec![ranges]);
        }
        let (start, end) = (ends.iter().min().unwrap_or(&0), ends.iter().max().unwrap_or(&0));
        let round = |first: usize| {
            Vec::from_iter(ranges.iter().map(|range| overlap(range, &(first..first + MESSAGE_LEN))))
        };
        let rounds = (*start..*end).step_by(MESSAGE_LEN).map(round);
        Ok(rounds.filter(|round| round.iter().any(|range| !range.is_empty())).collect())
    }

    /// Reads amplitudes from `first` on.
    pub fn read(&mut self, first: usize, data: &mut [T]) -> Result<()> {
        let (range, rank) = (self.checked(first, data.len())?, self.ranks.rank());
        self.flush()?;
        for wanted in self.rounds(range)? {
            let mut outgoing = vec![Vec::new(); wanted.len()];
            for (other, message) in outgoing.iter_mut().enumerate() {
                let part = overlap(&wanted[other], &self.own_range());
                if other == rank {
                    self.read_own(part.start, &mut data[from(first, part)])?;
                } else {
                    *message = memory::zeros(part.len())?;
                    self.read_own(part.start, message)?;
                }
            }
            for (owner, message) in self.ranks.deal(outgoing)?.iter().enumerate() {
                let start = overlap(&wanted[rank], &self.range_of(owner)).start - first;
                data[start..start + message.len()].copy_from_slice(message);
            }
        }
        Ok(())
    }

    /// Overwrites amplitudes from `first` on. Where several ranks name one, the last of them counts.
    pub fn write(&mut self, first: usize, data: &[T]) -> Result<()> {
        let (range, rank) = (self.checked(first, data.len())?, self.ranks.rank());
        self.flush()?;
        let rounds = self.rounds(range)?;
        self.change(|register| {
            rounds.iter().try_for_each(|given| {
                let part_for =
                    |owner| &data[from(first, overlap(&given[rank], &register.range_of(owner)))];
                let message = |owner| {
                    memory::collect(
                        if owner == rank { &[] } else { part_for(owner) }.iter().copied(),
                    )
                };
                let outgoing = (0..given.len()).map(message).collect::<Result<_>>()?;
                let (own, incoming) = (part_for(rank), register.ranks.deal(outgoing)?);
                incoming.iter().enumerate().try_for_each(|(other, message)| {
                    let start = overlap(&given[other], &register.own_range()).start;
                    register.write_own(start, if other == rank { own } else { message })
                })
            })
        })
    }

    /// The range of a buffer's worth of amplitudes, which this process must have.
    fn checked_own(&self, first: usize, len: usize) -> Result<Range<usize>> {
        let (range, own) = (self.checked(first, len)?, self.own_range());
        require!(
            overlap(&range, &own) == range,
            "this rank has the amplitudes {own:?}, so {range:?} must go through the host"
        );
        Ok(range)
    }

    /// [`Register::read`] into a buffer on any device, for this process's amplitudes.
    pub fn read_into(&mut self, first: usize, target: &mut Buffer<T>) -> Result<()> {
        let range = self.checked_own(first, target.len())?;
        self.flush()?;
        self.parts(range).try_for_each(|(share, start, part)| {
            target.copy_range(part.start, &self.shares[share].amplitudes, start..start + part.len())
        })
    }

    /// [`Register::write`] in the same way.
    pub fn write_from(&mut self, first: usize, source: &Buffer<T>) -> Result<()> {
        let mut parts = self.parts(self.checked_own(first, source.len())?);
        self.flush()?;
        self.ranks.any(false)?;
        self.change(|register| {
            parts.try_for_each(|(share, start, part)| {
                register.shares[share].amplitudes.copy_range(start, source, part)
            })
        })
    }

    /// Overwrites amplitudes from `first` on with a range of another's. All ranks name the same.
    pub fn copy_from(
        &mut self,
        first: usize,
        source: &mut Self,
        range: Range<usize>,
    ) -> Result<()> {
        self.check_same_ranks(source)?;
        self.ranks.check_same("the range of a copy", (first, &range))?;
        require!(range.start <= range.end, "the range {range:?} ends before it starts");
        let (target, range) =
            (self.checked(first, range.len())?, source.checked(range.start, range.len())?);
        self.flush()?;
        source.flush()?;
        let own = overlap(&target, &self.own_range());
        let wanted = range.start + (own.start - first)..range.start + (own.end - first);
        if self.ranks.any(overlap(&wanted, &source.own_range()) != wanted)? {
            let mut data = memory::zeros(own.len())?;
            source.read(wanted.start, &mut data)?;
            return self.change(|register| register.write_own(own.start, &data));
        }
        let pieces = self.pieces_with(source, own, wanted.start);
        self.change(|register| {
            pieces.iter().try_for_each(|piece| {
                let from = &source.shares[piece.other_share].amplitudes;
                let range = piece.other_start..piece.other_start + piece.len;
                register.shares[piece.share].amplitudes.copy_range(piece.start, from, range)
            })
        })
    }
}
