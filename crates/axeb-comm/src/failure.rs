//! How a failure on one rank reaches all.
//!
//! A rank that fails sends each other a farewell, which every wait looks for. Those ranks then send
//! theirs. Each drops what it has been sent up to the farewells, which leaves no message behind. Work
//! that succeeds ends with a barrier, which no rank can pass if any has failed.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use axeb_core::{Error, ErrorKind, Result};

use crate::communicator::{Coming, DATA};
use crate::{Communicator, Tag, Window};

#[derive(Default)]
pub(crate) struct State {
    /// A rank may be one settlement ahead of another, so farewells have two tags in turn.
    settlements: u64,
    is_inside: bool,
    /// Whether the present error is only the news of another rank's.
    is_alarmed: bool,
    /// Whether all ranks already have it.
    is_settled: bool,
}

impl State {
    fn farewell(&self) -> Tag {
        DATA + 1 + (self.settlements % 2) as Tag
    }
}

impl Communicator {
    /// Runs work that every rank runs. If it fails on any, it fails on all with the error of the first
    /// such rank, and they can go on to other work. All exchanges belong inside it. It may be nested.
    pub fn together<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        if self.size() == 1 || std::mem::replace(&mut self.state().is_inside, true) {
            return work();
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| self.settle(work)));
        let mut state = self.state();
        (state.is_inside, state.is_settled) = (false, false);
        drop(state);
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Lends work a window of so many numbers. No rank drops its own until all are done.
    pub fn with_window<R>(
        &self,
        len: usize,
        work: impl FnOnce(&dyn Window) -> Result<R>,
    ) -> Result<R> {
        self.together(|| {
            self.settle(|| Ok(()))?;
            let window = self.transport().window(len)?;
            self.settle(|| work(&*window))
        })
    }

    /// An error if another rank has failed.
    pub fn check_others(&self) -> Result<()> {
        let tag = self.state().farewell();
        if self.transport().probe(None, Some(tag))?.is_none() {
            return Ok(());
        }
        self.state().is_alarmed = true;
        Err(Error::Cancelled)
    }

    fn settle<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let value = work()?;
            self.any(false)?;
            self.state().settlements += 1;
            Ok(value)
        }));
        match outcome {
            Ok(result) => result.map_err(|error| self.share(error)),
            Err(panic) => {
                self.share(Error::Invalid(
                    "a fault in axeb, or in a function that it called".to_owned(),
                ));
                resume_unwind(panic)
            }
        }
    }

    /// The error that all ranks agree on.
    fn share(&self, error: Error) -> Error {
        let mut state = self.state();
        if self.size() == 1 || std::mem::replace(&mut state.is_settled, true) {
            return error;
        }
        let tag = state.farewell();
        let own =
            if std::mem::take(&mut state.is_alarmed) { String::new() } else { encode(&error) };
        state.settlements += 1;
        drop(state);
        match self.trade_farewells(tag, &own) {
            Ok(all) if all.iter().all(|other| *other == own) => error,
            Ok(all) => (0..).zip(&all).find_map(|(rank, text)| decode(rank, text)).unwrap_or(error),
            Err(broken) => broken,
        }
    }

    fn trade_farewells(&self, tag: Tag, own: &str) -> Result<Vec<String>> {
        let others = || (0..self.size()).filter(|&rank| rank != self.rank());
        self.transport().cancel_receives()?;
        others().try_for_each(|to| self.post_send(to, tag, own.as_bytes().to_vec()))?;
        let mut farewells: Vec<Coming<u8>> = Vec::new();
        for from in others() {
            farewells.push(self.poll(|| {
                let Some(envelope) = self.transport().probe(Some(from), None)? else {
                    return Ok(None);
                };
                let message = self.post_receive(from, envelope.tag, envelope.bytes)?;
                Ok((envelope.tag == tag).then_some(message))
            })?);
        }
        self.poll(|| Ok(self.transport().is_idle()?.then_some(())))?;
        let text = |bytes: Coming<u8>| String::from_utf8_lossy(&bytes.arrived()).into_owned();
        let mut all: Vec<String> = farewells.into_iter().map(text).collect();
        all.insert(self.rank(), own.to_owned());
        Ok(all)
    }
}

/// A line each for the kind, the row and the place, and then the message.
fn encode(error: &Error) -> String {
    let kind = error.kind() as usize;
    match error {
        Error::Located { place, message, row, .. } => {
            let row = row.map(|row| row.to_string()).unwrap_or_default();
            format!("{kind}\n{row}\n{place}\n{message}")
        }
        other => format!("{kind}\n\n\n{other}"),
    }
}

fn decode(rank: usize, text: &str) -> Option<Error> {
    let [kind, row, place, message] = text.splitn(4, '\n').collect::<Vec<_>>()[..] else {
        return None;
    };
    Some(match *ErrorKind::ALL.get(kind.parse::<usize>().ok()?)? {
        ErrorKind::Cancelled => Error::Cancelled,
        kind => Error::Located {
            place: format!("rank {rank}{}{place}", if place.is_empty() { "" } else { ", " }),
            kind,
            message: message.to_owned(),
            row: row.parse().ok(),
        },
    })
}
