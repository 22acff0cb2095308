//! The GPU's part: the lists and the launches of `axeb_kernels::frontal`.

mod factor;
mod solve;
mod steps;
mod window;

pub(crate) use factor::Factorizer;
pub(crate) use solve::{Substitutions, solve_tasks};
pub(crate) use steps::Steps;
