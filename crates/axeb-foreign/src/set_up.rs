//! Makes an engine from the caller's arrays and functions.

use std::sync::Arc;

use axeb::{
    Cause, DenseMatrix, DeviceChoice, DevicePattern, Extras, Operator, OperatorResult, Options,
    Preconditioner, Report, Result, Scalar, Solver, SparseMatrix, TriangularForm, TriangularSolver,
};
use axeb_core::{count_columns, require};

use crate::engine::{Core, Typed};
use crate::full_blocks::FullBlocks;
use crate::value_order::Arranged;
use crate::{Array, Element, Engine, MatrixView, Owned, with_scalar};

/// What to make.
pub enum Kind {
    /// An [`axeb::Solver`].
    Solver,
    /// An [`axeb::Preconditioner`].
    Preconditioner,
    /// An [`axeb::TriangularSolver`].
    Triangular(TriangularForm),
}

type Function = dyn Fn(&Array, &mut Array) -> OperatorResult + Send + Sync;

/// A function that overwrites its second vector with the image of the first. They last for the call.
#[derive(Clone)]
pub struct Callback {
    /// The function.
    pub function: Arc<Function>,
    /// Whether it takes vectors where the solver has them, and not always on the host.
    pub takes_device_vectors: bool,
}

/// The arrays of [`Extras`], each of whole columns.
#[derive(Default)]
pub struct ExtraVectors {
    /// They span the null space.
    pub nullspace: Option<Array>,
    /// They span the near-null space.
    pub near_nullspace: Option<Array>,
    /// One column of weights.
    pub pressure_weights: Option<Array>,
}

impl ExtraVectors {
    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.nullspace.is_none() && self.near_nullspace.is_none() && self.pressure_weights.is_none()
    }
}

/// All that an engine is made from.
pub struct SetUp {
    /// What to make.
    pub kind: Kind,
    /// The unknowns.
    pub rows: usize,
    /// The type of the values and vectors.
    pub element: Element,
    /// `A`, or beside an operator the matrix to make the preconditioner from. If its values are on a
    /// device, the engine runs there.
    pub matrix: Option<MatrixView>,
    /// `A`, by its products.
    pub operator: Option<Callback>,
    /// The caller's own `M^-1`.
    pub preconditioner: Option<Callback>,
    /// The arrays of [`Extras`].
    pub vectors: ExtraVectors,
    /// The options.
    pub options: Options,
}

impl SetUp {
    /// Analyses and factors.
    pub fn build(&self) -> Result<Box<dyn Engine>> {
        let has_extras = self.operator.is_some()
            || self.preconditioner.is_some()
            || self.vectors.nullspace.is_some();
        require!(
            matches!(self.kind, Kind::Solver) || !has_extras,
            "only a solver takes an operator, a preconditioner of the caller's or a null space"
        );
        require!(
            !matches!(self.kind, Kind::Triangular(_)) || self.vectors.is_empty(),
            "a triangular solver takes no near-null space or pressure weights"
        );
        with_scalar!(self.element, |T| Ok(Box::new(self.typed::<T>()?) as Box<dyn Engine>))
    }

    fn extras<T: Scalar>(&self) -> Result<Extras<T>> {
        let ExtraVectors { nullspace, near_nullspace, pressure_weights } = &self.vectors;
        let values =
            |array: &Array| array.expect(self.element, array.len).and_then(|()| array.to_vec());
        let columns = |name, given: &Option<Array>| {
            let matrix = |array: &Array| {
                DenseMatrix::new(
                    self.rows,
                    count_columns(name, array.len, self.rows)?,
                    values(array)?,
                )
            };
            given.as_ref().map(matrix).transpose()
        };
        Ok(Extras {
            nullspace: columns("the null space", nullspace)?,
            near_nullspace: columns("the near-null space", near_nullspace)?,
            pressure_weights: pressure_weights.as_ref().map(values).transpose()?,
            preconditioner: self
                .preconditioner
                .as_ref()
                .map(|callback| callback.operator(self.rows)),
        })
    }

    fn typed<T: Scalar>(&self) -> Result<Typed<T>> {
        let (rows, extras) = (self.rows, self.extras::<T>()?);
        let operator = self.operator.as_ref().map(|callback| callback.operator(rows));
        let Some(view) = &self.matrix else {
            let operator = operator.ok_or_else(|| {
                Cause::Invalid("there is neither a matrix nor an operator".to_owned())
            })?;
            let solver = Solver::matrix_free(&operator, &self.options, &extras)?;
            return Ok(Typed { core: Core::Solver(solver.into()), rows, structure: None });
        };
        let mut options = self.options.clone();
        if let Some(device) = &view.values.device {
            options.device = DeviceChoice::Open(device.clone());
        }
        let (mut structure, resident) = view.arrange::<T>(rows)?;
        if let Some(scalars) = &resident
            && matches!(self.kind, Kind::Solver)
            && self.operator.is_none()
            && self.preconditioner.is_none()
            && self.vectors.is_empty()
            && view.regroup_to.is_none()
            && options.leaves_blocks_open()
        {
            structure.full_blocks = FullBlocks::of(scalars)?;
        }
        let resident = structure.full_blocks.as_ref().map(|blocks| blocks.0.clone()).or(resident);
        let values = structure.arrange_values::<T>(&view.values)?;
        let (pattern, block_size) = (Arc::clone(&structure.pattern), structure.block_size);
        let with = |values| SparseMatrix::on_pattern(Arc::clone(&pattern), block_size, values);
        let blank = || SparseMatrix::zeros_on(Arc::clone(&pattern), block_size);
        let loaded = |mut core: Core<T>, values| core.take(values, None).map(|()| core);
        let solver = |solver: Solver<T>| Core::Solver(solver.into());
        let core = match (&self.kind, operator, values) {
            (Kind::Preconditioner, _, values) => loaded(
                Core::Preconditioner(Preconditioner::analyze(&blank()?, &options, &extras)?.into()),
                values,
            )?,
            (Kind::Triangular(form), _, values) => loaded(
                Core::Triangular(TriangularSolver::analyze(&blank()?, form, &options)?.into()),
                values,
            )?,
            (Kind::Solver, operator, Arranged::Device(values)) => {
                let upload = || DevicePattern::upload(values.device(), &pattern, block_size);
                let pattern = resident.map_or_else(upload, Ok)?;
                solver(match operator {
                    Some(a) => {
                        Solver::with_operator_on_device(&a, &pattern, &values, &options, &extras)?
                    }
                    None => Solver::new_on_device(&pattern, &values, &options, &extras)?,
                })
            }
            (Kind::Solver, Some(operator), values) => solver(Solver::with_operator(
                &operator,
                &with(values.into_vec(&view.values)?)?,
                &options,
                &extras,
            )?),
            (Kind::Solver, None, values) => solver(Solver::with_extras(
                &with(values.into_vec(&view.values)?)?,
                &options,
                &extras,
            )?),
        };
        Ok(Typed { core, rows, structure: Some(structure) })
    }
}

impl Callback {
    fn operator<T: Scalar>(&self, rows: usize) -> Operator<T> {
        let function = Arc::clone(&self.function);
        // SAFETY, throughout: the vectors are borrowed for the call, and the first is only read.
        if self.takes_device_vectors {
            return Operator::on_device(rows, move |x, y| unsafe {
                function(&Array::of_buffer("x", x), &mut Array::of_buffer("the image", y))
            });
        }
        Operator::on_host(rows, move |x: &[T], y| {
            let array = |name, first: *mut T| unsafe {
                Array::new(name, first.cast(), rows, Element::of::<T>(), None)
            };
            function(&array("x", x.as_ptr().cast_mut())?, &mut array("the image", y.as_mut_ptr())?)
        })
    }
}

/// [`axeb::schur_complement`], of a copy on the host.
pub fn schur_complement(
    view: &MatrixView,
    unknowns: &[u32],
    options: &Options,
) -> Result<(Owned, Report)> {
    with_scalar!(view.values.element, |T| {
        let (mut structure, _) = view.arrange::<T>(view.rows)?;
        let values = structure.order.arrange::<T>(&view.values)?.into_vec(&view.values)?;
        let schur = axeb::schur_complement(
            &SparseMatrix::on_pattern(structure.pattern, structure.block_size, values)?,
            unknowns,
            options,
        )?;
        Ok((Owned::dense(schur.matrix), schur.report))
    })
}
