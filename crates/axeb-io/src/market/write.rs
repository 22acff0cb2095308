//! Writes Matrix Market text, with the fewest digits that read back to the same bits.

use std::io::{self, Write};

use axeb_core::{DenseMatrix, Scalar, SparseMatrix};
use rayon::prelude::*;

const LINES_PER_TASK: usize = 8192;

pub fn write_dense<T: Scalar>(out: &mut dyn Write, x: &DenseMatrix<T>) -> io::Result<()> {
    write_banner::<T>(out, "array")?;
    writeln!(out, "{} {}", x.rows(), x.columns())?;
    write_values(out, x.values(), |_, _| Ok(()))
}

/// Entries come block by block, stored zeros too, as Dune writes them.
pub fn write_sparse<T: Scalar>(out: &mut dyn Write, a: &SparseMatrix<T>) -> io::Result<()> {
    let size = a.block_size();
    write_banner::<T>(out, "coordinate")?;
    if size > 1 {
        writeln!(out, "% ISTL_STRUCT blocked {size} {size}")?;
    }
    writeln!(out, "{} {} {}", a.rows(), a.columns(), a.values().len())?;
    write_values(out, a.values(), |text, index| {
        let (row, column) = a.pattern().place_of_value(size, index);
        write!(text, "{} {} ", row + 1, column + 1)
    })
}

fn write_banner<T: Scalar>(out: &mut dyn Write, layout: &str) -> io::Result<()> {
    let field = if T::IS_COMPLEX { "complex" } else { "real" };
    writeln!(out, "%%MatrixMarket matrix {layout} {field} general")
}

/// Writes a line for each value, which `start_line` begins. Lines are formatted in parallel.
/// Single precision is widened first, since that is how it is read.
fn write_values<T: Scalar>(
    out: &mut dyn Write,
    values: &[T],
    start_line: impl Fn(&mut Vec<u8>, usize) -> io::Result<()> + Sync,
) -> io::Result<()> {
    let format_from = |first: usize| -> io::Result<Vec<u8>> {
        let mut text = Vec::new();
        for (index, value) in (first..).zip(&values[first..]).take(LINES_PER_TASK) {
            start_line(&mut text, index)?;
            if T::IS_COMPLEX {
                writeln!(text, "{:?} {:?}", value.re(), value.im())?;
            } else {
                writeln!(text, "{:?}", value.re())?;
            }
        }
        Ok(text)
    };
    let firsts: Vec<_> = (0..values.len()).step_by(LINES_PER_TASK).collect();
    for round in firsts.chunks(4 * rayon::current_num_threads()) {
        for text in round.par_iter().map(|&first| format_from(first)).collect::<Vec<_>>() {
            out.write_all(&text?)?;
        }
    }
    Ok(())
}
