//! Schwarz domain decomposition.
//!
//! Each rank has some rows of a matrix, and any number of subdomains, which grow out of those rows by
//! their overlap. One process is one rank. What solves on a subdomain is the caller's [`Local`].

mod coarse;
mod crew;
mod crowding;
mod deal;
mod local;
mod one_level;
mod reach;
#[allow(unsafe_code)]
mod relaxation;
mod schwarz;
#[allow(unsafe_code)]
mod subdomains;

pub use crew::Crew;
pub use deal::{Deal, Hand, pick, place};
pub use local::{Local, MakeLocal, Role};
pub use reach::own_graph;
pub use schwarz::{Aim, Design, Form, Outline, Schwarz};
