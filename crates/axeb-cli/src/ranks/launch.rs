//! Whether a launcher has started this process as one of several.

use axeb::Communicator;

use crate::failure::Result;

/// Where Open MPI, MPICH and its kin, MVAPICH and Slurm give the number of ranks.
const SIZE_VARIABLES: [&str; 4] =
    ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"];

/// The variable that tells of several ranks, and their number.
fn several() -> Option<(&'static str, usize)> {
    let size = |name| Some((name, std::env::var(name).ok()?.parse().ok()?));
    SIZE_VARIABLES.into_iter().find_map(size).filter(|&(_, size)| size > 1)
}

/// Gives `work` the ranks, if there are several.
#[cfg(not(feature = "mpi"))]
pub fn with_ranks(work: impl FnOnce(Option<&Communicator>) -> u8) -> Result<u8> {
    let Some((name, size)) = several() else { return Ok(work(None)) };
    Err(crate::failure::Failure::bad_input(format!(
        "this axeb was built without MPI, but was started as one of {size} ranks, which would each solve the \
         whole system. Build it with --features mpi, or unset {name} if each rank has a job of its own"
    )))
}

/// Gives `work` the ranks, if there are several. One process by itself does not wait for MPI to start.
#[cfg(feature = "mpi")]
pub fn with_ranks(work: impl FnOnce(Option<&Communicator>) -> u8) -> Result<u8> {
    use axeb_core::require;
    use axeb_mpi::mpi::{Threading, initialize_with_threading};

    let launched = several();
    if launched.is_none() && std::env::var_os("PMIX_RANK").is_none() {
        return Ok(work(None));
    }
    let Some((universe, _)) = initialize_with_threading(Threading::Funneled) else {
        return Err(crate::failure::Failure::bad_input(
            "MPI has already been initialised".to_owned(),
        ));
    };
    let ranks = axeb_mpi::communicator(&universe.world())?;
    if let Some((name, size)) = launched {
        require!(
            ranks.size() > 1,
            "{name} tells of {size} ranks, but MPI finds this one alone: use the launcher of the MPI that \
             axeb was built with"
        );
    }
    Ok(work(Some(&ranks).filter(|ranks| ranks.size() > 1)))
}
