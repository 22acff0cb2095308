//! Compiles the solvers here, once for each scalar type, and not again in each crate that calls them.
//!
//! rustc lets a later crate reuse an instance of a generic function if that is `#[inline(never)]`, and
//! at low optimisation any. The functions at which the heavy code begins are marked so.

use crate::{
    Amplitude, C32, C64, DenseSolver, DistributedSolver, Factor, FactorSize, GateSum, Info,
    Preconditioner, Scalar, Solver, State, TriangularSolver, bench,
};

type Addresses = Vec<*const ()>;

macro_rules! addresses {
    ($($function:expr),* $(,)?) => { vec![$($function as *const ()),*] };
}

/// A static is compiled whether or not it is used, and the linker then drops it.
#[expect(dead_code)]
static ALL: [fn() -> Addresses; 6] =
    [solvers::<f32>, solvers::<f64>, solvers::<C32>, solvers::<C64>, states::<C32>, states::<C64>];

fn solvers<T: Scalar>() -> Addresses {
    addresses![
        Solver::<T>::new,
        Solver::<T>::new_on_device,
        Solver::<T>::with_operator,
        Solver::<T>::update,
        Solver::<T>::solve_many,
        Solver::<T>::solve_many_on_device,
        Solver::<T>::solve_with,
        Factor::<T>::lower,
        Factor::<T>::determinant,
        Factor::<T>::inertia,
        Factor::<T>::condition_estimate,
        Factor::<T>::solve_on_device,
        FactorSize::of::<T>,
        DenseSolver::<T>::new,
        DenseSolver::<T>::on_devices,
        DenseSolver::<T>::solve,
        DenseSolver::<T>::condition_estimate,
        DistributedSolver::<T>::new,
        DistributedSolver::<T>::update,
        Preconditioner::<T>::new,
        Preconditioner::<T>::apply,
        TriangularSolver::<T>::new,
        TriangularSolver::<T>::analyze_on_device,
        TriangularSolver::<T>::solve,
        Info::of::<T>,
        bench::run::<T>,
        bench::run_dense::<T>,
        crate::lu::<T>,
        crate::schur_complement::<T>,
        crate::partition::<T>,
    ]
}

fn states<T: Amplitude>() -> Addresses {
    addresses![
        State::<T>::new,
        State::<T>::apply,
        State::<T>::synchronize,
        State::<T>::inner_product,
        State::<T>::probabilities,
        State::<T>::expectation,
        State::<T>::to_vec,
        State::<T>::write,
        State::<T>::copy_from,
        GateSum::operator::<T>,
    ]
}
