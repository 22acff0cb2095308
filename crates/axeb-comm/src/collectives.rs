//! What all ranks do at once. Results have the same bits on each.

use std::hash::{DefaultHasher, Hash, Hasher};

use axeb_core::{Result, memory, require};
use axeb_kernels::scalar::larger;
use bytemuck::Pod;

use crate::Communicator;

impl Communicator {
    /// Merges the vectors of all ranks in their order, by recursive doubling. `merge` takes those of
    /// higher ranks into those of lower ones.
    pub fn reduce<P: Pod + Send + Sync>(
        &self,
        mut own: Vec<P>,
        merge: impl Fn(&mut Vec<P>, &[P]) -> Result<()>,
    ) -> Result<Vec<P>> {
        // The first ranks pair up, which leaves a power of two.
        let (rank, seats) = (self.rank(), 1 << self.size().ilog2());
        let pairs = self.size() - seats;
        let is_paired = rank < 2 * pairs;
        if is_paired && rank % 2 == 1 {
            return Ok(self.exchange([(rank - 1, own)], [rank - 1])?.swap_remove(0));
        }
        if is_paired {
            merge(&mut own, &self.exchange([], [rank + 1])?[0])?;
        }
        let seat = if is_paired { rank / 2 } else { rank - pairs };
        for other in (0..seats.ilog2()).map(|round| seat ^ (1 << round)) {
            let partner = other + other.min(pairs);
            let copy = memory::collect(own.iter().copied())?;
            let mut theirs = self.exchange([(partner, copy)], [partner])?.swap_remove(0);
            if other < seat {
                std::mem::swap(&mut own, &mut theirs);
            }
            merge(&mut own, &theirs)?;
        }
        if is_paired {
            self.exchange([(rank + 1, memory::collect(own.iter().copied())?)], [])?;
        }
        Ok(own)
    }

    /// Joins the items in each place, for vectors of one length.
    pub fn join<P: Pod + Send + Sync>(
        &self,
        own: Vec<P>,
        join: impl Fn(usize, P, P) -> P,
    ) -> Result<Vec<P>> {
        self.reduce(own, |lower, upper| {
            require!(lower.len() == upper.len(), "the ranks are not making the same calls");
            for (place, (lower, &upper)) in lower.iter_mut().zip(upper).enumerate() {
                *lower = join(place, *lower, upper);
            }
            Ok(())
        })
    }

    /// The maxima of the first few numbers, which are not negative, and the sums of the others.
    pub fn total<const N: usize>(&self, own: [f64; N], maxima: usize) -> Result<[f64; N]> {
        let join = |place, a, b| if place < maxima { larger(a, b) } else { a + b };
        let totals = self.join(own.to_vec(), join)?;
        Ok(std::array::from_fn(|place| totals[place]))
    }

    /// Whether it holds on any rank.
    pub fn any(&self, holds: bool) -> Result<bool> {
        Ok(self.total([f64::from(holds)], 1)?[0] > 0.0)
    }

    /// The items of all ranks, one rank after another.
    pub fn concatenate<P: Pod + Send + Sync>(&self, own: Vec<P>) -> Result<Vec<P>> {
        self.reduce(own, |lower, upper| {
            memory::reserve(lower, upper.len())?;
            lower.extend_from_slice(upper);
            Ok(())
        })
    }

    /// The text of each rank.
    pub fn texts(&self, own: &str) -> Result<Vec<String>> {
        // UTF-8 never has this byte.
        const END: u8 = 0xff;
        let all = self.concatenate(own.bytes().chain([END]).collect())?;
        let texts = all.split(|&byte| byte == END).take(self.size());
        Ok(texts.map(|text| String::from_utf8_lossy(text).into_owned()).collect())
    }

    /// Gives each rank its vector, and returns the one from each.
    pub fn deal<P: Pod + Send + Sync>(&self, mut outgoing: Vec<Vec<P>>) -> Result<Vec<Vec<P>>> {
        let (rank, kept) = (self.rank(), std::mem::take(&mut outgoing[self.rank()]));
        let outgoing = outgoing.into_iter().enumerate().filter(|(to, _)| *to != rank);
        let mut incoming =
            self.exchange(outgoing, (0..self.size()).filter(|&from| from != rank))?;
        incoming.insert(rank, kept);
        Ok(incoming)
    }

    /// An error unless something, which `what` describes, is the same on all ranks.
    pub fn check_same(&self, what: &str, own: impl Hash) -> Result<()> {
        let mut hasher = DefaultHasher::new();
        own.hash(&mut hasher);
        let extremes = self.join(vec![hasher.finish(), !hasher.finish()], |_, a, b| a.max(b))?;
        require!(extremes[0] == !extremes[1], "{what} must be the same on all ranks");
        Ok(())
    }
}
