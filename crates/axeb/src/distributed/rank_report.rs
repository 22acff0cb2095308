//! What each rank has done.

use axeb_comm::Traffic;
use axeb_core::lock;
use serde::Serialize;

use super::binding::Binding;
use crate::set_up::names_of;
use crate::{Cause, Communicator, Milliseconds, Scalar, Solver};

/// One rank's part of a [`crate::Report`]. Its counts are since the solver was made.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct RankReport {
    /// The name of its machine.
    pub node: String,
    /// `cpu`, or `gpu:` and its number there.
    pub device: String,
    /// The UUID of its GPU.
    pub gpu_uuid: Option<String>,
    /// The ranks that have the same card, or on the CPU the same cores, with itself.
    pub sharers: usize,
    /// Its scalar rows.
    pub rows: usize,
    /// The messages that it has sent, and its writes to other ranks' windows.
    pub messages_sent: u64,
    /// Their bytes.
    pub bytes_sent: u64,
    /// Its own sweeps in the last asynchronous solve.
    pub sweeps: Option<u32>,
    /// The most GPU memory that it takes.
    pub peak_device_bytes: Option<usize>,
    /// The time that it has waited for other ranks, in milliseconds.
    pub waiting_ms: f64,
    /// The time of each phase.
    pub ms: Milliseconds,
}

/// What does not change of each rank, and this one's traffic before the solver was made.
pub(super) struct Ledger {
    ranks: Vec<RankReport>,
    before: Traffic,
}

/// All ranks call its functions.
impl Ledger {
    pub fn new(
        ranks: &Communicator,
        binding: &Binding,
        (rows, before): (usize, Traffic),
    ) -> Result<Self, Cause> {
        let uuid = binding.device.gpu_info().map_or("", |gpu| &gpu.uuid);
        let (nodes, devices) =
            (ranks.texts(&ranks.node())?, ranks.texts(&names_of(&binding.device).0)?);
        let (uuids, counts) =
            (ranks.texts(uuid)?, ranks.concatenate(vec![[binding.sharers, rows]])?);
        let report = |(((node, device), uuid), [sharers, rows]): (
            ((String, String), String),
            [usize; 2],
        )| {
            let gpu_uuid = (device != "cpu").then_some(uuid);
            RankReport { node, device, gpu_uuid, sharers, rows, ..RankReport::default() }
        };
        Ok(Self {
            ranks: nodes.into_iter().zip(devices).zip(uuids).zip(counts).map(report).collect(),
            before,
        })
    }

    /// Puts the figures of all ranks into this one's report. They travel as numbers, with NaN for none.
    pub fn publish<T: Scalar>(
        &self,
        ranks: &Communicator,
        solver: &mut Solver<T>,
    ) -> Result<(), Cause> {
        let sweeps = solver.decomposition.as_ref().map(|own| std::mem::take(&mut lock(own).sweeps));
        let (report, now) = (&mut solver.report, ranks.traffic());
        let own = [
            Some((now.messages - self.before.messages) as f64),
            Some((now.bytes - self.before.bytes) as f64),
            Some((now.waited - self.before.waited).as_secs_f64() * 1e3),
            sweeps.filter(|_| solver.options.asynchronous).map(f64::from),
            report.peak_device_bytes.map(|bytes| bytes as f64),
            report.ms.start,
            report.ms.analyze,
            report.ms.factor,
            report.ms.solve,
        ];
        let all = ranks.concatenate(vec![own.map(|figure| figure.unwrap_or(f64::NAN))])?;
        let filled = |(fixed, figures): (&RankReport, [f64; 9])| {
            let [messages, bytes, waiting_ms, ..] = figures;
            let [_, _, _, sweeps, peak, start, analyze, factor, solve] =
                figures.map(|figure| (!figure.is_nan()).then_some(figure));
            RankReport {
                messages_sent: messages as u64,
                bytes_sent: bytes as u64,
                waiting_ms,
                sweeps: sweeps.map(|sweeps| sweeps as u32),
                peak_device_bytes: peak.map(|bytes| bytes as usize),
                ms: Milliseconds { start, analyze, factor, solve, ..Milliseconds::default() },
                ..fixed.clone()
            }
        };
        report.ranks = Some(self.ranks.iter().zip(all).map(filled).collect());
        Ok(())
    }
}
