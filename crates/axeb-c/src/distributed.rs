//! A solver whose rows are shared among MPI ranks.

use axeb::Communicator;
use axeb_foreign::{abandon, ranks_of};

use crate::data::axeb_matrix;
use crate::handle::{Handle, matrix_with_options};
use crate::options::axeb_options;
use crate::solver::axeb_solver;
use crate::status::{Result, axeb_status, bad_input, counting_from, create};

/// A failure before this rank's call reaches the solver must still reach the other ranks.
pub(crate) fn shared<R>(ranks: Option<&Communicator>, prepared: Result<R>) -> Result<R> {
    prepared.inspect_err(|failure| {
        ranks.into_iter().for_each(|ranks| abandon(ranks, failure.message()))
    })
}

/// Makes one rank's part of a solver. The communicator is given as MPI_Comm_c2f(comm), and the library
/// must have been built with MPI. The matrix has this rank's rows, which follow those of the rank before,
/// with the columns of the whole matrix. Vectors have the same rows. All ranks make this call, and each
/// update, solve and destroy, together; an error on one is returned on all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn axeb_solver_create_distributed(
    communicator: i32,
    rows: *const axeb_matrix,
    options: *const axeb_options,
    solver: *mut *mut axeb_solver,
) -> axeb_status {
    create(solver, || {
        let ranks = ranks_of(communicator)?;
        let prepared = match options.as_ref().map(|options| options.has_extras()).transpose() {
            Ok(Some(true)) => Err(bad_input(
                "a distributed solver takes no callback, null space or weights".to_owned(),
            )),
            checked => checked.and_then(|_| matrix_with_options(rows, options)),
        };
        let (view, settled) = shared(Some(&ranks), prepared)?;
        let engine = view
            .distributed_solver(&ranks, &settled.options)
            .map_err(counting_from(view.index_base))?;
        Ok(axeb_solver::new(Handle::of_engine(engine, settled, view.index_base)))
    })
}
