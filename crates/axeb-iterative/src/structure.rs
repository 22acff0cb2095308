//! The host's work on the pattern for a [`Recipe`]: first for any device, and then for one.

use std::sync::Arc;

use axeb_core::{Cancel, Pattern, Result, Scalar, SparseMatrix, memory};
use axeb_device::{Budget, Device};
use axeb_graph::{Levels, ordering, with_fill};

use crate::depths::find_levels;
use crate::surrogate::SurrogatePlan;
use crate::triangular::{GivenPattern, TriangularForm, TriangularPlan, fuller_triangle};
use crate::{Incomplete, Plan, PreconditionerKind, Recipe, RowOrder};

/// What follows from the pattern and the recipe alone.
pub struct Structure<'a, T> {
    recipe: &'a Recipe<T>,
    block_size: usize,
    levels: Levels,
    /// Whether sweeps run in the matrix's own layout. If not, its rows stay in their order.
    has_sweeps: bool,
    surrogate: Option<SurrogatePattern>,
    /// For substitution.
    triangle: Option<TriangularForm>,
}

/// The pattern that is factored in the matrix's place.
pub(crate) struct SurrogatePattern {
    pub incomplete: Incomplete,
    pub levels: Levels,
    /// The caller's block row for each of its own.
    pub order: Vec<u32>,
}

/// A [`Structure`] for one kind of device, from which all sizes follow.
pub struct SystemPlan<'a, T: Scalar> {
    pub(crate) recipe: &'a Recipe<T>,
    pub(crate) matrix: Plan<'a, T>,
    pub(crate) surrogate: Option<SurrogatePlan<'a, T>>,
    pub(crate) triangle: Option<TriangularPlan>,
}

impl<'a, T: Scalar> Structure<'a, T> {
    /// The matrix must be square. If the device is known already, it may help.
    pub fn of(
        a: &SparseMatrix<T>,
        recipe: &'a Recipe<T>,
        helper: Option<(&Device, Budget)>,
        cancel: &Cancel,
    ) -> Result<Self> {
        let incomplete = match recipe.preconditioner {
            PreconditionerKind::Incomplete(incomplete)
            | PreconditionerKind::Cpr(_, _, incomplete) => Some(incomplete),
            _ => None,
        };
        let of_surrogate = incomplete.filter(Incomplete::needs_surrogate::<T>);
        let has_sweeps = incomplete.is_some() && of_surrogate.is_none();
        let levels = match has_sweeps {
            true => find_levels(a.square_pattern()?, helper, recipe.resident.as_ref())?,
            false => Levels::in_windows(a)?,
        };
        let surrogate = of_surrogate
            .map(|incomplete| SurrogatePattern::of(a.pattern(), incomplete, helper, cancel))
            .transpose()?;
        let triangle = match recipe.preconditioner {
            PreconditionerKind::Substitution(side) => {
                Some(TriangularForm::new(side.unwrap_or_else(|| fuller_triangle(a))))
            }
            _ => None,
        };
        Ok(Self { recipe, block_size: a.block_size(), levels, has_sweeps, surrogate, triangle })
    }

    /// [`Levels::of`] the matrix, if they were needed.
    pub fn sweep_levels(&self) -> Option<&Levels> {
        self.has_sweeps.then_some(&self.levels)
    }

    /// Orders the rows for a device.
    pub fn plan(&self, device: &Device, budget: Budget) -> Result<SystemPlan<'_, T>> {
        let plan = if self.has_sweeps { Plan::new } else { Plan::without_sweeps };
        let mut matrix = plan(device, &self.levels, self.block_size)?;
        matrix.resident = self.recipe.resident.as_ref();
        let surrogate = self.surrogate.as_ref();
        let surrogate = surrogate.map(|pattern| SurrogatePlan::new(device, pattern, &matrix));
        let pattern = || GivenPattern::Host(Arc::clone(self.levels.pattern()), self.block_size);
        let triangle = |form| TriangularPlan::new(device, budget, pattern(), form);
        let triangle = self.triangle.as_ref().map(triangle).transpose()?;
        Ok(SystemPlan { recipe: self.recipe, surrogate: surrogate.transpose()?, triangle, matrix })
    }
}

impl SurrogatePattern {
    fn of(
        original: &Arc<Pattern>,
        incomplete: Incomplete,
        helper: Option<(&Device, Budget)>,
        cancel: &Cancel,
    ) -> Result<Self> {
        let order = match incomplete.order {
            RowOrder::Natural => memory::collect(0..original.rows() as u32)?,
            RowOrder::Multicolor => ordering::multicolor(original)?,
            RowOrder::ReverseCuthillMckee => ordering::reverse_cuthill_mckee(original)?,
        };
        let mut pattern = Arc::clone(original);
        if incomplete.order != RowOrder::Natural {
            pattern = Arc::new(ordering::permuted(&pattern, &order)?);
        }
        if incomplete.fill_level > 0 {
            pattern = Arc::new(with_fill(&pattern, incomplete.fill_level, cancel)?);
        }
        Ok(Self { incomplete, levels: find_levels(&pattern, helper, None)?, order })
    }
}
