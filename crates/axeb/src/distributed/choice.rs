//! The options that all ranks share, and the method that they take.

use axeb_comm::Shares;
use axeb_core::require;

use super::symmetry::{find_asymmetry, has_positive_diagonal};
use crate::auto::Decision;
use crate::{Cause, Communicator, LocalSolver, Method, Options, Precond, Scalar, SparseMatrix};

type Result<R> = std::result::Result<R, Cause>;

impl Options {
    /// An error that names an option which several ranks cannot serve.
    pub fn validate_for_ranks(&self) -> Result<()> {
        self.for_ranks().map(drop)
    }

    /// With Schwarz, unless there is to be no preconditioner. Any other is Schwarz with no overlap.
    fn for_ranks(&self) -> Result<Self> {
        let mut own = self.clone();
        require!(
            !own.method.is_direct(),
            "the method {} runs on one rank: on several, name it as the local solver",
            own.method
        );
        if own.precond == Precond::Auto {
            own.precond = Precond::Schwarz;
        }
        own.validate()?;
        if !matches!(own.precond, Precond::None | Precond::Schwarz) {
            let missing =
                || Cause::Invalid(format!("the preconditioner {} runs on one rank", self.precond));
            own.local_solver = LocalSolver::of_precond(own.precond).ok_or_else(missing)?;
            (own.precond, own.overlap, own.coarse_space) = (Precond::Schwarz, Some(0), Some(false));
        }
        own.settle_schwarz();
        Ok(own)
    }
}

/// Valid options, which are the same on all ranks wherever they must be.
pub(super) fn agreed_options<T: Scalar>(
    ranks: &Communicator,
    rows: &SparseMatrix<T>,
    options: &Options,
) -> Result<Options> {
    let own = options.for_ranks()?;
    require!(
        own.triangle.is_none() && own.shift == 0.0,
        "each rank gives its rows whole, so a distributed solver takes no triangle or shift"
    );
    ranks.check_same("the scalar type and the block size", (T::NAME, rows.block_size()))?;
    let Options {
        method,
        precond,
        rtol,
        atol,
        max_iter,
        restart,
        overlap,
        coarse_space,
        asynchronous,
        ..
    } = own;
    let shared = format!(
        "{:?}",
        (method, precond, rtol, atol, max_iter, restart, overlap, coarse_space, asynchronous)
    );
    ranks.check_same(
        "the method, the preconditioner, the tolerances, the limits and the form of Schwarz",
        shared,
    )?;
    Ok(own)
}

/// The method, and the options with it named.
pub(super) fn decide<T: Scalar>(
    ranks: &Communicator,
    (rows, shares): (&SparseMatrix<T>, &Shares),
    options: Options,
) -> Result<(Decision, Options)> {
    let symmetric = if T::IS_COMPLEX { "Hermitian" } else { "symmetric" };
    let first = shares.own().start * rows.block_size();
    let mut decision = match options.method {
        Method::Auto
            if ranks.any(!has_positive_diagonal(rows, first))?
                || find_asymmetry(ranks, rows, shares)?.is_some() =>
        {
            let why = format!("GMRES, as the matrix is not {symmetric} with a positive diagonal");
            Decision { why, ..Decision::named(Method::Gmres) }
        }
        Method::Auto => {
            let why = format!("CG, as the matrix is {symmetric} with a positive diagonal");
            Decision { why, ..Decision::named(Method::Cg) }
        }
        method @ (Method::Cg | Method::Minres) => match find_asymmetry(ranks, rows, shares)? {
            Some([row, column]) => {
                return Err(Cause::NotHermitian {
                    row,
                    column,
                    is_complex: T::IS_COMPLEX,
                    needed_by: method.title(),
                });
            }
            None => Decision::named(method),
        },
        method => Decision::named(method),
    };
    let on_ranks = format!("the rows are shared among {} ranks", ranks.size());
    decision.why += &match options.precond {
        Precond::Schwarz if options.overlap == Some(0) && !options.has_coarse_space() => {
            format!("; {on_ranks}, and each preconditions its own alone")
        }
        _ => format!("; {on_ranks}"),
    };
    Ok((
        Decision { precond: Some(options.precond), ..decision },
        Options { method: decision.method, ..options },
    ))
}
