//! Ranks, and what they exchange.
//!
//! A [`Transport`] moves messages between threads, or over MPI. All else is built on those messages,
//! in [`Communicator`]: so sums come out the same on any transport, and a rank that fails can end any
//! wait of the others.

#![allow(unsafe_code)]

mod census;
mod collectives;
mod communicator;
mod failure;
mod gather;
mod halo;
mod mailbox;
mod shares;
#[cfg(test)]
mod tests;
mod threads;
mod transport;

pub use census::{Census, Standing};
pub use communicator::{Communicator, Traffic};
pub use gather::{Base, Gather, Lists, Terms};
pub use halo::{Halo, HaloPlan};
pub use mailbox::Mailbox;
pub use shares::{Numbering, Shares};
pub use transport::{Envelope, Region, Tag, Transport, Window};
