//! How much a header may ask for.

use axeb_core::{Result, check_shape, require};

/// Rows, or stored values, that any file may declare: a right-hand side can be a single entry.
const GRANTED: usize = 1 << 25;
/// Past that, how many each entry in the file pays for.
const PER_ENTRY: usize = 16;

/// The most rows, columns or stored values that a file with this many entries bears out.
pub fn borne_out_by(entries: usize) -> usize {
    entries.saturating_mul(PER_ENTRY).max(GRANTED)
}

/// [`check_shape`], and no shape whose empty rows would cost far more memory than its entries.
pub fn check_declared_shape((rows, columns): (usize, usize), entries: usize) -> Result<()> {
    check_shape((rows, columns))?;
    require!(
        rows.max(columns) <= borne_out_by(entries),
        "a {rows} x {columns} matrix with an entry count of {entries} is almost all empty: past \
         {GRANTED} rows or columns, a file needs an entry for every {PER_ENTRY} of them"
    );
    Ok(())
}
