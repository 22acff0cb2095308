//! A solve that a launcher such as `mpirun` has started on several ranks.
//!
//! Rank 0 leads: it does what a single process does, but that its solver is spread over all ranks. The
//! others follow its orders, and print nothing.

mod launch;
mod spread;

use axeb::{C32, C64, Communicator, Error, Options, Scalar, together};

pub use launch::with_ranks;
use spread::Share;
pub use spread::Spread;

use crate::arguments::Solving;
use crate::failure::Failure;

/// What the leader tells the others to do.
#[derive(Clone, Copy)]
enum Order {
    /// Make a solver of the scalar type that has this place in [`SCALARS`].
    Create(usize),
    Solve {
        has_start: bool,
    },
    Exit(u8),
}

const SCALARS: [&str; 4] = [f64::NAME, f32::NAME, C64::NAME, C32::NAME];

impl Order {
    fn give(self, ranks: &Communicator) -> axeb::Result<()> {
        let words = match self {
            Self::Create(scalar) => [0, scalar],
            Self::Solve { has_start } => [1, has_start.into()],
            Self::Exit(status) => [2, status.into()],
        };
        together(ranks, || Ok(ranks.concatenate(vec![words]).map(drop)?))
    }

    fn take(ranks: &Communicator) -> axeb::Result<Self> {
        Ok(match together(ranks, || Ok(ranks.concatenate::<[usize; 2]>(Vec::new())?))?[0] {
            [0, scalar] => Self::Create(scalar),
            [1, has_start] => Self::Solve { has_start: has_start != 0 },
            [_, status] => Self::Exit(status as u8),
        })
    }
}

/// Leads, or follows. Every rank returns the exit status that `lead` gives.
pub fn take_part(ranks: &Communicator, command: &Solving, lead: impl FnOnce() -> u8) -> u8 {
    let status = match ranks.rank() {
        0 => {
            let status = lead();
            Order::Exit(status).give(ranks).map(|()| status)
        }
        _ => follow(ranks, &command.common().options()),
    };
    status.unwrap_or_else(|error| crate::exit_status(Err(Failure::from(error))))
}

type Solve = Box<dyn FnMut(bool) -> axeb::Result<()>>;

/// An error in carrying an order out has reached the leader too, which decides what comes of it.
fn follow(ranks: &Communicator, options: &Options) -> Result<u8, Error> {
    fn create<T: Scalar>(ranks: &Communicator, options: &Options) -> Option<Solve> {
        let mut share = together(ranks, || Share::<T>::receive(ranks, options)).ok()?;
        Some(Box::new(move |has_start| share.solve_for_leader(has_start)))
    }
    let mut solve: Option<Solve> = None;
    loop {
        match Order::take(ranks)? {
            Order::Create(scalar) => {
                drop(solve.take());
                solve = [create::<f64>, create::<f32>, create::<C64>, create::<C32>][scalar](
                    ranks, options,
                );
            }
            Order::Solve { has_start } => drop(solve.as_mut().map(|solve| solve(has_start))),
            Order::Exit(status) => return Ok(status),
        }
    }
}
