//! What a [`crate::System`] is to be made of.

use std::sync::{Arc, Mutex};

use axeb_core::{Cancel, Scalar};
use axeb_device::DevicePattern;
use axeb_graph::triangular::Triangle;

use crate::{Delegate, Nullspace, Operator, Sharing};

/// All that sets one system apart from another of the same pattern.
pub struct Recipe<T> {
    /// The preconditioner.
    pub preconditioner: PreconditionerKind<T>,
    /// If the method needs a Hermitian matrix, its name.
    pub hermitian_for: Option<&'static str>,
    /// The caller's `A`. The matrix must then be the identity: it only lends vectors its layout.
    pub operator: Option<Operator<T>>,
    /// Whether updates may come from the host.
    pub takes_host_values: bool,
    /// The matrix's pattern, if the device has it already.
    pub resident: Option<DevicePattern>,
    /// What to keep out of `x`.
    pub nullspace: Option<Nullspace<T>>,
    /// Makes it one rank's part of a larger system. The matrix must then be [`Sharing::interior`].
    pub sharing: Option<Arc<Sharing>>,
}

impl<T> Recipe<T> {
    /// The name of what needs a Hermitian matrix, if anything does.
    pub(crate) fn needs_hermitian(&self) -> Option<&'static str> {
        let is_cholesky = matches!(
            self.preconditioner,
            PreconditionerKind::Incomplete(Incomplete { variant: Variant::Cholesky, .. })
        );
        self.hermitian_for.or(is_cholesky.then_some("IC(0)"))
    }
}

/// A choice of preconditioner.
pub enum PreconditionerKind<T> {
    /// None, beyond a power of two that keeps `A M^-1` near 1 in size.
    None,
    /// The inverses of the diagonal blocks.
    Jacobi {
        /// Multiplies them.
        relaxation: f64,
        /// Whether the moduli of the diagonal entries stand in for the blocks, so that `M` is
        /// positive definite whatever `A` is.
        takes_moduli: bool,
    },
    /// An incomplete block factorisation.
    Incomplete(Incomplete),
    /// One cycle of multigrid.
    Multigrid(Multigrid<T>),
    /// One on the pressures, and then an incomplete factorisation.
    Cpr(Pressure<T>, Multigrid<T>, Incomplete),
    /// The inverse of a triangular matrix. Unless its side is given, that is the fuller one.
    Substitution(Option<Triangle>),
    /// The caller's `M^-1`.
    Custom(Operator<T>),
    /// One of our own that is made elsewhere.
    Delegated(Arc<Mutex<dyn Delegate<T>>>),
}

/// What multigrid is told.
pub struct Multigrid<T> {
    /// As in [`axeb_amg::Finest`].
    pub modes: Option<(Arc<Vec<T>>, usize)>,
    /// Stops the building of its levels.
    pub cancel: Cancel,
}

/// What CPR is told of the pressure system.
pub struct Pressure<T> {
    /// The pressure's place in a block. Without it, the matrix tells.
    pub index: Option<usize>,
    /// One for each equation. Without them, they are quasi-IMPES.
    pub weights: Option<Vec<T>>,
    /// Whether the system is left out if no unknown is like a pressure.
    pub is_optional: bool,
}

/// `M^-1 = relaxation U^-1 L^-1`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Incomplete {
    /// Which factorisation.
    pub variant: Variant,
    /// The factor `w`.
    pub relaxation: f64,
    /// The order of elimination.
    pub order: RowOrder,
    /// The `k` of ILU(k).
    pub fill_level: u32,
    /// Whether the factor is in single precision, whatever the matrix is in.
    pub is_single: bool,
}

impl Incomplete {
    /// Whether the factor of a matrix of `T` is of another type.
    pub(crate) fn narrows<T: Scalar>(&self) -> bool {
        self.is_single && size_of::<T::Narrow>() < size_of::<T>()
    }

    /// Whether what is factored is a copy of the matrix, in a layout of its own.
    pub(crate) fn needs_surrogate<T: Scalar>(&self) -> bool {
        self.order != RowOrder::Natural || self.fill_level > 0 || self.narrows::<T>()
    }
}

/// A kind of incomplete factorisation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    /// ILU.
    Lu,
    /// DILU, whose elimination changes only the diagonal blocks.
    DiagonalLu,
    /// IC, of a positive definite matrix. Its diagonal is raised until all pivots are positive.
    Cholesky,
}

/// An order of elimination.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowOrder {
    /// The matrix's own.
    Natural,
    /// By colour.
    Multicolor,
    /// Reverse Cuthill-McKee.
    ReverseCuthillMckee,
}
