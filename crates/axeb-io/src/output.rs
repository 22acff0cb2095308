//! Writes a file whole or not at all, in the format that its extension names.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use axeb_core::{DenseMatrix, Scalar, SparseMatrix, require};
use tempfile::NamedTempFile;

use crate::error::{Fault, Result};
use crate::matrix::check_finite;
use crate::numpy::npy;
use crate::{Error, Format, market};

/// Checks, before a long solve, that the extension is known and that the folder takes a new file.
pub fn check_output(path: &Path) -> Result<(), Error> {
    output_format(path)?;
    check_writable(path)
}

/// [`check_output`] for [`write_sparse`].
pub fn check_sparse_output(path: &Path) -> Result<(), Error> {
    check_sparse_name(path).map_err(|fault| fault.about(path.display()))?;
    check_writable(path)
}

/// The format that [`write_dense`] gives a file of this name.
pub fn output_format(path: &Path) -> Result<Format, Error> {
    format_of(path).map_err(|fault| fault.about(path.display()))
}

/// Checks that [`write_bytes`] could make this file, and leaves nothing behind.
pub fn check_writable(path: &Path) -> Result<(), Error> {
    Draft::new(path).map(drop).map_err(|fault| fault.about(path.display()))
}

/// Writes a file of any kind, atomically.
pub fn write_bytes(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let write = || Draft::new(path)?.publish(|out| out.write_all(bytes));
    write().map_err(|fault| fault.about(path.display()))
}

/// Writes `.mtx`, `.mm` or `.npy`, atomically. The values read back bit for bit.
pub fn write_dense<T: Scalar>(path: &Path, x: &DenseMatrix<T>) -> Result<(), Error> {
    let write = || {
        let format = format_of(path)?;
        check_finite(x).map_err(|error| error.counting_from(format.first_index()))?;
        let encode = if format == Format::Npy { npy::write } else { market::write_dense };
        Draft::new(path)?.publish(|out| encode(out, x))
    };
    write().map_err(|fault| fault.about(path.display()))
}

/// Writes `.mtx` or `.mm`, atomically. The values, stored zeros and block size all read back.
pub fn write_sparse<T: Scalar>(path: &Path, a: &SparseMatrix<T>) -> Result<(), Error> {
    let write = || {
        check_sparse_name(path)?;
        Draft::new(path)?.publish(|out| market::write_sparse(out, a))
    };
    write().map_err(|fault| fault.about(path.display()))
}

fn check_sparse_name(path: &Path) -> Result<()> {
    require!(
        matches!(format_of(path), Ok(Format::MatrixMarket)),
        "the name of a file for a sparse matrix must end in .mtx or .mm"
    );
    Ok(())
}

fn format_of(path: &Path) -> Result<Format> {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("mtx" | "mm") => Ok(Format::MatrixMarket),
        Some("npy") => Ok(Format::Npy),
        _ => Err(Fault::invalid("the name of an output file must end in .mtx, .mm or .npy")),
    }
}

/// A temporary file beside its target. Unless it is published, it is removed.
struct Draft {
    file: NamedTempFile,
    target: PathBuf,
}

impl Draft {
    fn new(path: &Path) -> Result<Self> {
        // Renaming onto a symbolic link would replace the link, not the file that it names.
        let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let existing = fs::metadata(&target).ok();
        let names_a_folder = path.to_string_lossy().ends_with(std::path::is_separator);
        require!(
            !names_a_folder && existing.as_ref().is_none_or(fs::Metadata::is_file),
            "the output must be an ordinary file, not a folder or a device"
        );
        let folder = target.parent().unwrap_or(&target);
        require!(folder.is_dir(), "there is no folder {}", folder.display());

        // `File::create_new` gives ordinary permissions, where `tempfile` would give private ones.
        let mut builder = tempfile::Builder::new();
        let file = builder.prefix(".axeb-").make_in(folder, |path| fs::File::create_new(path))?;
        if let Some(existing) = existing {
            file.as_file().set_permissions(existing.permissions())?;
        }
        Ok(Self { file, target })
    }

    fn publish(self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let mut out = BufWriter::with_capacity(1 << 16, self.file.as_file());
        write(&mut out)?;
        out.into_inner().map_err(io::Error::from)?.sync_all()?;
        self.file.persist(&self.target).map_err(io::Error::from)?;
        Ok(())
    }
}
