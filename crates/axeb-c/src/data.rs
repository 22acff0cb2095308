//! The caller's matrices and vectors.

use std::ffi::c_void;

use axeb::Device;
use axeb_foreign::{Array, BlockLayout, Element, MatrixView};

use crate::status::{Result, bad_input};

/// The type of values and vectors. A complex number is its real part, and then its imaginary part.
pub type axeb_scalar = i32;
/// double.
pub const AXEB_F64: axeb_scalar = 0;
/// float.
pub const AXEB_F32: axeb_scalar = 1;
/// Two doubles.
pub const AXEB_C64: axeb_scalar = 2;
/// Two floats.
pub const AXEB_C32: axeb_scalar = 3;

/// Where an array is.
pub type axeb_location = i32;
/// In the host's memory.
pub const AXEB_HOST: axeb_location = 0;
/// On the GPU of the handle's stream.
pub const AXEB_DEVICE: axeb_location = 1;

/// The type of indices.
pub type axeb_index = i32;
/// int32_t.
pub const AXEB_I32: axeb_index = 0;
/// int64_t.
pub const AXEB_I64: axeb_index = 1;

/// The order of the values in a block.
pub type axeb_block_layout = i32;
/// Row by row.
pub const AXEB_ROW_MAJOR: axeb_block_layout = 0;
/// Column by column.
pub const AXEB_COLUMN_MAJOR: axeb_block_layout = 1;

/// What stands in a solve for the matrix.
pub type axeb_operation = i32;
/// The matrix itself.
pub const AXEB_PLAIN: axeb_operation = 0;
/// Its transpose.
pub const AXEB_TRANSPOSE: axeb_operation = 1;
/// Its conjugate transpose.
pub const AXEB_ADJOINT: axeb_operation = 2;
/// For a triangle only: L L' or U' U, the matrix of which it is a Cholesky factor.
pub const AXEB_PAIR: axeb_operation = 3;

/// A square matrix as CSR or BSR, in the caller's arrays. Columns may be unsorted, and duplicates are
/// summed. Fields that are left 0 mean CSR of doubles on the host, with int32_t indices from 0.
#[repr(C)]
pub struct axeb_matrix {
    /// The scalar rows.
    pub rows: i64,
    /// The stored blocks, which for CSR are the entries.
    pub blocks: i64,
    /// Where each block row starts, and where the last one ends.
    pub row_starts: *const c_void,
    /// The block column of each block.
    pub columns: *const c_void,
    /// The blocks, one after another.
    pub values: *const c_void,
    /// The rows of a block. 0 counts as 1.
    pub block_size: i32,
    /// The order within a block.
    pub block_layout: axeb_block_layout,
    /// The type of the values.
    pub scalar: axeb_scalar,
    /// The type of row_starts and columns.
    pub index: axeb_index,
    /// What those, and the rows in messages, count from: 0 or 1.
    pub index_base: i32,
    /// Where row_starts and columns are.
    pub pattern_location: axeb_location,
    /// Where the values are.
    pub values_location: axeb_location,
}

/// The choice that a constant stands for.
pub(crate) fn choice<C: Copy>(name: &str, value: i32, choices: &[C]) -> Result<C> {
    let found = usize::try_from(value).ok().and_then(|place| choices.get(place));
    found.copied().ok_or_else(|| bad_input(format!("{name} cannot be {value}")))
}

pub(crate) const SCALARS: [Element; 4] = [Element::F64, Element::F32, Element::C64, Element::C32];

pub(crate) fn size(name: &str, value: i64) -> Result<usize> {
    value.try_into().map_err(|_| bad_input(format!("{name} cannot be {value}")))
}

pub(crate) fn is_on_device(location: axeb_location) -> Result<bool> {
    choice("a location", location, &[false, true])
}

/// The device of an array, given that of the handle's stream.
pub(crate) fn device_at(
    location: axeb_location,
    stream: Option<&Device>,
) -> Result<Option<Device>> {
    let no_stream = || {
        bad_input(
            "for data on a GPU, the handle must be made with a stream, or from a matrix on the GPU"
                .to_owned(),
        )
    };
    is_on_device(location)?.then(|| stream.cloned().ok_or_else(no_stream)).transpose()
}

pub(crate) unsafe fn array(
    name: &'static str,
    address: *const c_void,
    len: usize,
    element: Element,
    device: Option<Device>,
) -> Result<Array> {
    Ok(Array::new(name, address.cast_mut().cast(), len, element, device)?)
}

impl axeb_matrix {
    pub(crate) fn is_on_device(&self) -> Result<bool> {
        Ok(is_on_device(self.pattern_location)? | is_on_device(self.values_location)?)
    }

    pub(crate) unsafe fn view(&self, stream: Option<&Device>) -> Result<MatrixView> {
        let (rows, blocks) = (size("rows", self.rows)?, size("blocks", self.blocks)?);
        let block_size = size("block_size", self.block_size.into())?.max(1);
        let index = choice("index", self.index, &[Element::I32, Element::I64])?;
        let indices = |name, address, len| {
            array(name, address, len, index, device_at(self.pattern_location, stream)?)
        };
        let (len, scalar) =
            (blocks.saturating_mul(block_size.pow(2)), choice("scalar", self.scalar, &SCALARS)?);
        Ok(MatrixView {
            rows,
            block_size,
            regroup_to: None,
            block_layout: choice(
                "block_layout",
                self.block_layout,
                &[BlockLayout::RowMajor, BlockLayout::ColumnMajor],
            )?,
            index_base: choice("index_base", self.index_base, &[0, 1])?,
            row_starts: indices("row_starts", self.row_starts, rows / block_size + 1)?,
            columns: indices("columns", self.columns, blocks)?,
            values: array(
                "values",
                self.values,
                len,
                scalar,
                device_at(self.values_location, stream)?,
            )?,
        })
    }
}
