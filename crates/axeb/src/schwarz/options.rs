//! What the options say of Schwarz.

use axeb_core::require;
use axeb_schwarz::Role;

use crate::{Cause, LocalSolver, Method, Options, Partition, Precond};

/// When an inner Krylov method stops.
const INNER_RTOL: f64 = 1e-2;
const INNER_ITERATIONS: u32 = 200;

impl LocalSolver {
    pub(crate) fn is_krylov(self) -> bool {
        matches!(self, Self::Cg | Self::Bicgstab | Self::Gmres)
    }

    /// The one that is this preconditioner.
    pub(crate) fn of_precond(precond: Precond) -> Option<Self> {
        precond.to_string().parse().ok().filter(|&own| own != Self::Auto)
    }
}

impl Options {
    /// Whether Schwarz is named, or an option for it is given.
    pub fn implies_schwarz(&self) -> bool {
        self.method == Method::Schwarz
            || self.precond == Precond::Schwarz
            || self.schwarz_option().is_some()
    }

    /// The name of one that is given.
    fn schwarz_option(&self) -> Option<&'static str> {
        let given = [
            ("subdomains", self.subdomains.is_some()),
            ("overlap", self.overlap.is_some()),
            ("partition", self.partition != Partition::Auto || self.parts.is_some()),
            ("local_solver", self.local_solver != LocalSolver::Auto),
            ("coarse_space", self.coarse_space.is_some()),
            ("asynchronous", self.asynchronous),
        ];
        given.into_iter().find_map(|(name, is_given)| is_given.then_some(name))
    }

    /// Names the preconditioner and the method that the options for Schwarz leave no choice of.
    pub(crate) fn settle_schwarz(&mut self) {
        if self.precond_for_matrix() != Precond::Schwarz {
            return;
        }
        self.precond = Precond::Schwarz;
        self.method = match self.method {
            Method::Auto if self.asynchronous => Method::Schwarz,
            Method::Auto if self.local_solver.is_krylov() => Method::Gmres,
            named => named,
        };
    }

    pub(crate) fn has_coarse_space(&self) -> bool {
        self.coarse_space.unwrap_or(self.method != Method::Schwarz)
    }

    /// An error that names an option which is out of place, given the preconditioner.
    pub(crate) fn check_schwarz(&self, precond: Precond) -> Result<(), Cause> {
        let Self { method, local_solver, partition, asynchronous, .. } = *self;
        if precond != Precond::Schwarz {
            require!(
                method != Method::Schwarz,
                "the method schwarz takes a local_solver, so precond cannot be {precond}"
            );
            let other = if method.is_direct() { method.to_string() } else { precond.to_string() };
            let refuse =
                |name| Err(Cause::Invalid(format!("{name} is for schwarz, not for {other}")));
            return self.schwarz_option().map_or(Ok(()), refuse);
        }
        require!(self.subdomains != Some(0), "subdomains must be at least 1");
        require!(
            self.parts.is_none() || (partition == Partition::Auto && self.subdomains.is_none()),
            "a partition was given, so it and the number of subdomains cannot be named too"
        );
        require!(
            !asynchronous || matches!(method, Method::Auto | Method::Schwarz),
            "asynchronous is for the method schwarz, not for {method}"
        );
        require!(
            !asynchronous || self.coarse_space != Some(true),
            "asynchronous Schwarz has no coarse space"
        );
        require!(
            !local_solver.is_krylov()
                || matches!(method, Method::Auto | Method::Gmres | Method::Schwarz),
            "the local solver {local_solver} is not linear, so it is for gmres and schwarz, not for {method}"
        );
        require!(
            self.permutation.is_none(),
            "a permutation is for a whole matrix, not for schwarz"
        );
        self.for_local_solver(Role::Subdomain).validate()
    }

    /// Those of a local solver, which the tuning is for. They do not depend on the number of threads.
    pub(crate) fn for_local_solver(&self, role: Role) -> Self {
        let plain = Self {
            cancel: self.cancel.clone(),
            threads: Some(1),
            expected_solves: 1,
            ..Self::default()
        };
        if role == Role::Coarse {
            return Self { method: Method::Direct, ..plain };
        }
        let Self {
            ordering,
            fill_level,
            precond_precision,
            pressure_index,
            relaxation,
            reanalyze,
            ..
        } = *self;
        let mut own = Self {
            ordering,
            fill_level,
            precond_precision,
            pressure_index,
            relaxation,
            reanalyze,
            ..plain
        };
        let name = self.local_solver.to_string();
        (own.method, own.precond) =
            (name.parse().unwrap_or(Method::Auto), name.parse().unwrap_or(Precond::Auto));
        if self.local_solver.is_krylov() {
            (own.rtol, own.max_iter) = (Some(INNER_RTOL), INNER_ITERATIONS);
        } else if own.method == Method::Auto
            && self.method == Method::Schwarz
            && !own.implies_iteration()
        {
            own.method = Method::Direct;
        }
        own
    }
}
