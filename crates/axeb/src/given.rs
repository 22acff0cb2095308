//! The matrix that the caller's stands for, on the host.

use std::borrow::Cow;
use std::sync::Arc;

use axeb_direct::{Weights, WholeMatrix, WholePattern};
use axeb_iterative::Sharing;

use crate::auto::Survey;
use crate::{Buffer, Cause, DeviceChoice, DevicePattern, Method, Options, Scalar, SparseMatrix};

/// What needs symmetry, in a message.
pub(crate) const ONE_TRIANGLE: &str = "the option triangle";

/// A matrix with its triangle mirrored and its diagonal shifted.
pub(crate) struct Given<'a, T: Scalar> {
    pub matrix: Cow<'a, SparseMatrix<T>>,
    /// How the caller's values become its own, unless they are that already.
    pub pattern: Option<Arc<WholePattern>>,
    /// With other ranks, for which the matrix is only the interior of this one's rows.
    pub sharing: Option<Arc<Sharing>>,
    /// The matrix's pattern, if the device has it already.
    pub resident: Option<DevicePattern>,
    /// Those of values on a device, for which the matrix has zeros.
    pub weights: Option<Arc<Weights>>,
}

impl<'a, T: Scalar> Given<'a, T> {
    /// One that stands for itself.
    pub fn whole(matrix: Cow<'a, SparseMatrix<T>>) -> Self {
        Self { matrix, pattern: None, sharing: None, resident: None, weights: None }
    }

    /// With a copy of the caller's pattern, which serves if nothing was added to that.
    pub fn beside(self, resident: Option<&DevicePattern>) -> Self {
        let is_same = matches!(self.matrix, Cow::Borrowed(_));
        Self { resident: resident.filter(|_| is_same).cloned(), ..self }
    }

    /// It also checks the options.
    pub fn new(a: &'a SparseMatrix<T>, options: &Options) -> Result<Self, Cause> {
        options.validate()?;
        a.square_pattern()?;
        let needs_diagonal = options.shift != 0.0 || options.method == Method::Cholesky;
        if options.triangle.is_none() && !needs_diagonal {
            return Ok(Self::whole(Cow::Borrowed(a)));
        }
        let pattern = Arc::new(WholePattern::new(a, options.triangle, needs_diagonal)?);
        let matrix = match pattern.is_unchanged() && options.shift == 0.0 {
            true => Cow::Borrowed(a),
            false => Cow::Owned(pattern.matrix_of(a.values(), options.shift)?),
        };
        Ok(Self { pattern: Some(pattern), ..Self::whole(matrix) })
    }

    /// That of the matrix that the caller's values on a device stand for.
    pub fn survey_on_device(
        &self,
        (pattern, values): (&DevicePattern, &Buffer<T>),
        shift: f64,
    ) -> Result<Survey, Cause> {
        let a = &*self.matrix;
        let Some(whole) = self.whole_on_device(values, shift)? else {
            return Survey::on_device(a, (pattern, values));
        };
        let pattern = DevicePattern::upload(values.device(), a.pattern(), a.block_size())?;
        Survey::on_device(a, (&pattern, whole.values()))
    }

    /// The same for the weights.
    pub fn weights_on_device(&self, values: &Buffer<T>, shift: f64) -> Result<Weights, Cause> {
        match self.whole_on_device(values, shift)? {
            Some(whole) => whole.weights(),
            None => {
                Weights::new(self.matrix.pattern(), self.matrix.block_size(), values.weights()?)
            }
        }
    }

    /// `None` if the caller's values are the matrix's own.
    fn whole_on_device(
        &self,
        values: &Buffer<T>,
        shift: f64,
    ) -> Result<Option<WholeMatrix<T>>, Cause> {
        let (Cow::Owned(_), Some(pattern)) = (&self.matrix, &self.pattern) else { return Ok(None) };
        let mut whole = WholeMatrix::new(values.device(), pattern)?;
        whole.load(shift, |buffer| buffer.copy_from(values))?;
        Ok(Some(whole))
    }
}

/// The zeros that the host analyses for a matrix on a device, and options that name that device.
pub(crate) fn stand_in<T: Scalar>(
    pattern: &DevicePattern,
    values: &Buffer<T>,
    options: &Options,
) -> Result<(SparseMatrix<T>, Options), Cause> {
    let blank = SparseMatrix::zeros_on(Arc::clone(pattern.to_host()?), pattern.block_size())?;
    values.expect("the buffer of values", pattern.columns().device(), blank.values().len())?;
    Ok((blank, Options { device: DeviceChoice::Open(values.device().clone()), ..options.clone() }))
}
