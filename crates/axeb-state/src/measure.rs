//! Numbers that are read off a state. Every rank gets the same.

use axeb_core::{C64, Result, memory};
use axeb_device::{Buffer, Launch};
use axeb_kernels::state::{
    ApplyStripes, InnerProduct, StripesGoal, SumProbabilities, deposit, extract,
};

use crate::share::Share;
use crate::{Amplitude, LoadedSum, Register, Term, qubits};

/// Probabilities are summed into so many qubits' worth of parts, round after round: on the CPU, and on a GPU.
const PART_QUBITS: [&[usize]; 2] = [&[14], &[18, 12, 8]];
/// Amplitudes that a device cannot reach are fetched in pieces of this length.
const PIECE_LEN: usize = 1 << 21;

impl<T: Amplitude> Register<T> {
    fn total(&self, own: C64) -> Result<C64> {
        self.ranks.total([own.re, own.im], 0).map(|[re, im]| C64::new(re, im))
    }

    /// Queues a kernel on each share, and then adds up their results.
    fn sum_over_shares(&self, queue: impl Fn(&Share<T>) -> Result<()>) -> Result<C64> {
        self.shares.iter().try_for_each(queue)?;
        self.total(self.shares.iter().map(Share::sum).sum::<Result<C64>>()?)
    }

    /// The sum of the squared moduli.
    pub fn squared_norm(&mut self) -> Result<f64> {
        self.flush()?;
        let queue = |share: &Share<T>| queue_inner_product(share, 0, &share.amplitudes);
        Ok(self.sum_over_shares(queue)?.re)
    }

    /// With one of as many qubits, on as many ranks. This one is conjugated.
    pub fn inner_product(&mut self, other: &mut Self) -> Result<C64> {
        self.check_same_ranks(other)?;
        self.flush()?;
        other.synchronize()?;
        let mut sum = C64::ZERO;
        for piece in self.pieces_with(other, self.own_range(), self.own_range().start) {
            let (share, source) =
                (&self.shares[piece.share], &other.shares[piece.other_share].amplitudes);
            let (device, first) = (share.device(), source.ptr().at(piece.other_start));
            let is_alike = device.gpu_info().map(|gpu| &gpu.uuid)
                == source.device().gpu_info().map(|gpu| &gpu.uuid);
            // SAFETY: the other's devices are idle, and stay so while it is borrowed.
            let borrowed = is_alike.then(|| unsafe { Buffer::borrow(device, first.0, piece.len) });
            if let Some(Ok(near)) = borrowed {
                queue_inner_product(share, piece.start, &near)?;
                sum += share.sum()?;
                continue;
            }
            let mut near = device.scratch(piece.len.min(PIECE_LEN))?;
            for done in (0..piece.len).step_by(PIECE_LEN) {
                let start = piece.other_start + done;
                near.copy_range(0, source, start..start + near.len())?;
                queue_inner_product(share, piece.start + done, &near)?;
                sum += share.sum()?;
            }
        }
        self.total(sum)
    }

    /// The sums of the squared moduli, for each value of some different qubits. The first of those is the
    /// least significant bit.
    pub fn probabilities(&mut self, chosen: &[usize]) -> Result<Vec<f64>> {
        self.flush()?;
        let places = Vec::from_iter(chosen.iter().map(|&qubit| self.places[qubit]));
        let (mut bins, own) = (Bins::new(&places)?, qubits::first(self.own_qubits));
        for share in &self.shares {
            let (kept, sums) = sum_in_parts(share, own, bins.set & own)?;
            for (part, sum) in (0..).zip(sums) {
                bins.add(share.first_index | deposit(part, kept), sum);
            }
        }
        self.ranks.join(bins.in_order()?, |_, a, b| a + b)
    }

    /// The diagonal of a square matrix that is stored by columns lies in a share from a place on, so far
    /// apart. It has so many entries there.
    fn diagonal_in(&self, share: &Share<T>) -> (usize, usize, usize) {
        let half = self.qubits / 2;
        let len = 1 << (self.own_qubits - half);
        ((share.first_index >> qubits::count(share.qubits())) as usize * len, (1 << half) + 1, len)
    }

    /// [`Register::probabilities`] of a density matrix, of which each share has whole columns.
    pub fn populations(&mut self, chosen: &[usize]) -> Result<Vec<f64>> {
        self.flush()?;
        let mut bins = Bins::new(chosen)?;
        for share in &self.shares {
            let (device, (start, stride, len)) = (share.device(), self.diagonal_in(share));
            let diagonal = device.scratch::<T>(len)?;
            let ends = [(diagonal.ptr(), 1), (share.amplitudes.ptr().at(start), stride)];
            // SAFETY: the diagonal lies in the share.
            unsafe { device.copy_runs(device, ends, 1, len)? };
            for (row, entry) in (start as u64..).zip(diagonal.to_vec()?) {
                bins.add(row, entry.re());
            }
        }
        self.ranks.join(bins.in_order()?, |_, a, b| a + b)
    }

    /// `x' A x` for a sum of actions on its qubits.
    pub fn expectation(&mut self, terms: &[Term]) -> Result<C64> {
        terms.iter().try_for_each(|(_, action)| self.check_width(action))?;
        self.flush()?;
        let (mut sum, mut waiting) = (C64::ZERO, Vec::from_iter(terms));
        while let Some((_, first)) = waiting.first() {
            self.bring_in(self.placed(first)?.mixed())?;
            let is_inside = |qubit| self.places[qubit] < self.own_qubits;
            let ready =
                waiting.extract_if(.., |(_, action)| qubits::each(action.mixed()).all(is_inside));
            sum += self.sum_stripes(ready, StripesGoal::Expectation)?;
        }
        Ok(sum)
    }

    /// `trace(A X)`, for a density matrix as above, and a sum of actions that mix only its rows.
    pub fn trace_with(&mut self, terms: &[Term]) -> Result<C64> {
        self.flush()?;
        self.sum_stripes(terms.iter(), StripesGoal::Trace)
    }

    fn sum_stripes<'a>(
        &self,
        terms: impl Iterator<Item = &'a Term>,
        goal: StripesGoal,
    ) -> Result<C64> {
        let place = |(coefficient, action): &Term| Ok((*coefficient, self.placed(action)?));
        let terms = terms.map(place).collect::<Result<Vec<_>>>()?;
        assert!(terms.iter().all(|(_, action)| action.mixed() >> self.own_qubits == 0));
        self.sum_over_shares(|share| {
            let (start, stride, len) = match goal {
                StripesGoal::Trace => self.diagonal_in(share),
                _ => (0, 1, 1 << self.own_qubits),
            };
            let sum = LoadedSum::for_entries(share.device(), &terms, len, stride)?;
            let (first_index, result) = (share.first_index, share.result.ptr());
            let kernel =
                ApplyStripes { first_index, start, result, ..sum.kernel(&share.amplitudes, goal) };
            // SAFETY: no flip leads out of the share.
            unsafe { sum.run(kernel) }
        })
    }
}

/// Sums the squared moduli over most of the `own` qubits that are not chosen. It returns the rest of those,
/// and the sum for each of their values.
fn sum_in_parts<T: Amplitude>(share: &Share<T>, own: u64, chosen: u64) -> Result<(u64, Vec<f64>)> {
    let (device, is_gpu) = (share.device(), share.device().gpu_info().is_some());
    let (mut present, mut parts) = (own, device.scratch(0)?);
    for &size in PART_QUBITS[usize::from(is_gpu)] {
        // A GPU's neighbouring items read side by side, and each of the CPU's reads a run.
        let excess = qubits::count(present).saturating_sub(size);
        let kept = match is_gpu {
            true => qubits::filled(chosen, present, size),
            false => present ^ qubits::lowest(present ^ chosen, excess),
        };
        if kept == present && !parts.is_empty() {
            continue;
        }
        let sums = device.scratch(1 << qubits::count(kept))?;
        let kernel = SumProbabilities {
            amplitudes: share.amplitudes.ptr(),
            parts: parts.ptr(),
            kept: extract(kept, present),
            summed: extract(present ^ kept, present),
            sums: sums.ptr(),
        };
        // SAFETY: there is a sum for each item, and a part or an amplitude for each value of `present`.
        unsafe { Launch::new(kernel, sums.len()).resident_threads(usize::MAX).run(device)? };
        (present, parts) = (kept, sums);
    }
    Ok((present, parts.to_vec()?))
}

/// With a vector on the share's device, and as many amplitudes from `start` on.
fn queue_inner_product<T: Amplitude>(
    share: &Share<T>,
    start: usize,
    right: &Buffer<T>,
) -> Result<()> {
    assert!(start + right.len() <= share.amplitudes.len());
    let (left, result) = (share.amplitudes.ptr().at(start), share.result.ptr());
    let launch = Launch::new(InnerProduct { left, right: right.ptr(), result }, right.len());
    // SAFETY: both have so many.
    unsafe { launch.run(share.device()) }
}

/// A sum for each value of some qubits.
struct Bins<'a> {
    listed: &'a [usize],
    set: u64,
    /// With the qubits ascending.
    sums: Vec<f64>,
}

impl<'a> Bins<'a> {
    fn new(listed: &'a [usize]) -> Result<Self> {
        let set = qubits::set_of(listed.iter().copied());
        Ok(Self { listed, set, sums: memory::zeros(1 << listed.len())? })
    }

    fn add(&mut self, index: u64, value: f64) {
        self.sums[extract(index, self.set) as usize] += value;
    }

    /// With the qubits as they are listed.
    fn in_order(self) -> Result<Vec<f64>> {
        if self.listed.is_sorted() {
            return Ok(self.sums);
        }
        let index = qubits::ascending_index(self.listed);
        memory::collect((0..self.sums.len()).map(|outcome| self.sums[index(outcome)]))
    }
}
