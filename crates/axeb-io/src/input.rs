//! Reads a file, whose first bytes tell its compression and its format.

use std::fs::File;
use std::io::{BufReader, Cursor, Read};
use std::path::Path;

use axeb_core::require;
use flate2::bufread::MultiGzDecoder;
use lzma_rust2::XzReader;

use crate::error::{Fault, Result};
use crate::numpy::{npy, npz};
use crate::{AnyMatrix, Error, market};

/// A file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Matrix Market, or a plain column of numbers.
    MatrixMarket,
    /// A dense array from `numpy.save`.
    Npy,
    /// A sparse matrix from `scipy.sparse.save_npz`.
    Npz,
}

impl Format {
    /// The number that users of the format give to the first row.
    pub fn first_index(self) -> usize {
        match self {
            Self::MatrixMarket => 1,
            Self::Npy | Self::Npz => 0,
        }
    }
}

/// What a file holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Loaded {
    /// The matrix. A vector is one column, and all values are finite.
    pub matrix: AnyMatrix,
    /// The format of the file.
    pub format: Format,
}

/// Reads a matrix or a vector. The content decides format and compression; the name plays no part.
pub fn read(path: &Path) -> Result<Loaded, Error> {
    load(path).map_err(|fault| fault.about(path.display()))
}

fn load(path: &Path) -> Result<Loaded> {
    let file = File::open(path)?;
    let (content, bytes) = identify(&file)?;
    match content {
        Content::Zip => {
            require!(file.metadata()?.is_file(), "an .npz archive cannot be read from a pipe");
            Ok(Loaded { matrix: npz::read(file.try_clone()?)?, format: Format::Npz })
        }
        Content::Gzip => load_compressed(MultiGzDecoder::new(BufReader::new(bytes))),
        Content::Xz => load_compressed(XzReader::new(BufReader::new(bytes), true)),
        _ => load_stream(content, bytes),
    }
}

fn load_compressed(decoder: impl Read + Send) -> Result<Loaded> {
    let (content, bytes) = identify(decoder)?;
    load_stream(content, bytes)
}

fn load_stream(content: Content, bytes: impl Read + Send) -> Result<Loaded> {
    match content {
        Content::Text => Ok(Loaded { matrix: market::read(bytes)?, format: Format::MatrixMarket }),
        Content::Npy => Ok(Loaded { matrix: npy::read(bytes)?, format: Format::Npy }),
        Content::Gzip | Content::Xz | Content::Zip => {
            Err(Fault::invalid("the file is compressed twice: unpack it first"))
        }
        Content::Packed(name) => {
            Err(Fault::invalid(format!("{name} files cannot be read: unpack it first")))
        }
    }
}

#[derive(Clone, Copy)]
enum Content {
    Text,
    Npy,
    Zip,
    Gzip,
    Xz,
    /// Known only so that the message can name it.
    Packed(&'static str),
}

/// Each mark, after its offset in the file.
const MAGIC: [(usize, &[u8], Content); 8] = [
    (0, b"\x93NUMPY", Content::Npy),
    (0, b"PK\x03\x04", Content::Zip),
    (0, b"\x1f\x8b", Content::Gzip),
    (0, b"\xfd7zXZ\0", Content::Xz),
    (0, b"\x28\xb5\x2f\xfd", Content::Packed("zstd")),
    (0, b"BZh", Content::Packed("bzip2")),
    (257, b"ustar\0", Content::Packed("tar")),
    (257, b"ustar  \0", Content::Packed("tar")),
];

/// Looks at the first bytes and returns the whole stream. It does not seek, so a pipe will do.
fn identify(mut bytes: impl Read + Send) -> Result<(Content, impl Read + Send)> {
    let mut start = Vec::new();
    bytes.by_ref().take(512).read_to_end(&mut start)?;
    let known = MAGIC.iter().find(|(offset, mark, _)| {
        start.get(*offset..).is_some_and(|found| found.starts_with(mark))
    });
    let content = known.map_or(Content::Text, |&(_, _, content)| content);
    Ok((content, Cursor::new(start).chain(bytes)))
}
