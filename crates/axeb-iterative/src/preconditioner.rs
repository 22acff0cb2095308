//! What every preconditioner offers.

use axeb_amg::Hierarchy;
use axeb_core::{Result, Scalar};
use axeb_device::Halt;
use axeb_kernels::Ptr;
use axeb_kernels::krylov::Preconditioned;
use axeb_kernels::vector::Scale;

use crate::cpr::Cpr;
use crate::delegate::Delegated;
use crate::ic0::Ic0;
use crate::ilu0::Ilu0;
use crate::jacobi::Jacobi;
use crate::matrix::Matrix;
use crate::multigrid::hierarchy_on;
use crate::operator::Callback;
use crate::triangular::Inverse;
use crate::{Incomplete, PreconditionerKind, SystemPlan, Values, Variant};

/// Does the pattern work of a plan's preconditioner, and takes all memory.
pub(crate) fn analyze<T: Scalar>(
    matrix: &Matrix<T>,
    plan: &SystemPlan<T>,
) -> Result<Box<dyn Preconditioner<T>>> {
    let factor = |incomplete| match &plan.surrogate {
        Some(surrogate) => {
            surrogate.analyze(&matrix.layout.device, plan.recipe.needs_hermitian().is_some())
        }
        None => factorization(matrix, incomplete),
    };
    Ok(match &plan.recipe.preconditioner {
        PreconditionerKind::None => Box::new(Identity),
        &PreconditionerKind::Jacobi { relaxation, takes_moduli } => {
            Box::new(Jacobi::analyze(matrix, relaxation, takes_moduli)?)
        }
        &PreconditionerKind::Incomplete(incomplete) => factor(incomplete)?,
        PreconditionerKind::Multigrid(multigrid) => {
            Box::new(hierarchy_on(matrix, matrix.layout.block_size, multigrid)?)
        }
        PreconditionerKind::Cpr(pressure, multigrid, incomplete) => {
            Box::new(Cpr::analyze(matrix, (pressure, multigrid), factor(*incomplete)?)?)
        }
        PreconditionerKind::Substitution(_) => {
            let triangle = plan.triangle.as_ref().expect("a plan follows its recipe");
            Box::new(Inverse::analyze(&matrix.layout.device, triangle)?)
        }
        PreconditionerKind::Custom(operator) => {
            Box::new(Callback::new("the custom preconditioner", operator, matrix)?)
        }
        PreconditionerKind::Delegated(delegate) => {
            Box::new(Delegated::new(delegate, matrix, &plan.matrix)?)
        }
    })
}

/// An incomplete factorisation on a matrix's own pattern, in its own order.
pub(crate) fn factorization<T: Scalar>(
    matrix: &Matrix<T>,
    Incomplete { variant, relaxation, .. }: Incomplete,
) -> Result<Box<dyn Preconditioner<T>>> {
    Ok(match variant {
        Variant::Lu => Box::new(Ilu0::analyze(matrix, relaxation)?),
        Variant::DiagonalLu => Box::new(Ilu0::analyze_diagonal_only(matrix, relaxation)?),
        Variant::Cholesky => Box::new(Ic0::analyze(matrix, relaxation)?),
    })
}

/// `matrix` is always the one that was analysed.
pub(crate) trait Preconditioner<T: Scalar>: Send + Sync {
    /// Comes before [`Preconditioner::update`], for a kind that needs the values in the caller's order.
    fn take_given(&mut self, _values: Values<T>) -> Result<()> {
        Ok(())
    }

    /// Follows the matrix's new values. Returns how many diagonal entries it replaced, if it
    /// inverts any.
    fn update(&mut self, matrix: &Matrix<T>) -> Result<Option<usize>>;

    /// Recovers from an application of which only some launches were queued.
    fn reset(&mut self) -> Result<()> {
        Ok(())
    }

    /// The multiple of the diagonal that the last update added, if it may add any.
    fn shift(&self) -> Option<f64> {
        None
    }

    /// Its multigrid, if it has any.
    fn hierarchy(&mut self) -> Option<&mut Hierarchy<T>> {
        None
    }

    /// The pressure's place in a block, if it has a stage for that.
    fn pressure_index(&self) -> Option<usize> {
        None
    }

    /// Where the next update finds new weights for that stage.
    fn new_pressure_weights(&mut self) -> Option<&mut Option<Vec<T>>> {
        None
    }

    /// If `M` is diagonal, the means for other kernels to apply it.
    fn in_passing(&self, _matrix: &Matrix<T>) -> Option<Preconditioned<T>> {
        None
    }

    /// Whether an application does nothing but launch kernels, so that it can be replayed.
    fn only_launches(&self) -> bool {
        true
    }

    /// [`crate::Delegate::aim`].
    fn aim(&self, _reduction: f64, _most_steps: u32) {}

    /// [`crate::Delegate::deflate`].
    fn deflate(&self) -> bool {
        false
    }

    /// How many steps of the method its last application counts as.
    fn steps(&self) -> u32 {
        1
    }

    /// Queues `output = M^-1 input`, always with the same launches.
    ///
    /// # Safety
    ///
    /// The pointers are to two different vectors on the matrix's device.
    unsafe fn apply(
        &self,
        matrix: &Matrix<T>,
        input: Ptr<T>,
        output: Ptr<T>,
        halt: Halt,
    ) -> Result<()>;
}

struct Identity;

impl<T: Scalar> Preconditioner<T> for Identity {
    fn update(&mut self, _: &Matrix<T>) -> Result<Option<usize>> {
        Ok(None)
    }

    fn in_passing(&self, matrix: &Matrix<T>) -> Option<Preconditioned<T>> {
        Some(Preconditioned::by_norm(matrix.measures.ptr()))
    }

    unsafe fn apply(
        &self,
        matrix: &Matrix<T>,
        input: Ptr<T>,
        output: Ptr<T>,
        halt: Halt,
    ) -> Result<()> {
        let kernel = Scale { input, output, norm: matrix.measures.ptr() };
        // SAFETY: the caller's contract.
        unsafe { matrix.layout.over_rows(kernel).unless(halt).run(&matrix.layout.device) }
    }
}
