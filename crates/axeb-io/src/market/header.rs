//! The banner, the comments and the size line.

use axeb_core::{MAX_BLOCKS, Scalar, check_shape, require};

use super::fields::{Fields, quoted};
use super::lines::Lines;
use crate::error::{Fault, Result};
use crate::limits::check_declared_shape;

#[derive(Clone, Copy, PartialEq)]
pub enum Object {
    Matrix,
    Vector,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Coordinate,
    Array,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    Real,
    Complex,
    Pattern,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Symmetry {
    General,
    Symmetric,
    Skew,
    Hermitian,
}

impl Symmetry {
    /// `A[j, i]`, given `A[i, j]` of a matrix that is not general.
    pub fn mirror<T: Scalar>(self, value: T) -> T {
        match self {
            Self::General | Self::Symmetric => value,
            Self::Skew => -value,
            Self::Hermitian => value.conj(),
        }
    }
}

const OBJECTS: &[(&str, Object)] = &[("matrix", Object::Matrix), ("vector", Object::Vector)];
const LAYOUTS: &[(&str, Layout)] = &[("coordinate", Layout::Coordinate), ("array", Layout::Array)];
const FIELDS: &[(&str, Field)] = &[
    ("real", Field::Real),
    ("double", Field::Real),
    ("integer", Field::Real),
    ("unsigned-integer", Field::Real),
    ("complex", Field::Complex),
    ("pattern", Field::Pattern),
];
const SYMMETRIES: &[(&str, Symmetry)] = &[
    ("general", Symmetry::General),
    ("symmetric", Symmetry::Symmetric),
    ("skew-symmetric", Symmetry::Skew),
    ("hermitian", Symmetry::Hermitian),
];

pub struct Header {
    pub object: Object,
    pub layout: Layout,
    pub field: Field,
    pub symmetry: Symmetry,
    pub block_size: usize,
    pub shape: (usize, usize),
    /// How many lines of data follow.
    pub entries: usize,
}

impl Header {
    /// Reads up to the first entry. A plain column of numbers has no header.
    pub fn read(lines: &mut Lines) -> Result<Option<Self>> {
        let Some(mut header) = Self::find_banner(lines)? else { return Ok(None) };
        while let Some(line) = lines.next_line()? {
            let place = |fault: Fault| fault.at_line(lines.number());
            let mut fields = Fields::new(&line);
            if !fields.is_finished() {
                header.parse_size_line(&mut fields).map_err(place)?;
                return Ok(Some(header));
            }
            header.parse_comment(&line).map_err(place)?;
        }
        Err(Fault::invalid("the file ends before its size line"))
    }

    /// Comments may come first. One that starts with `%` may be a misspelt banner, so it rules out
    /// a plain column, in which the size line of a vector would pass for a value.
    fn find_banner(lines: &mut Lines) -> Result<Option<Self>> {
        let mut suspect = None;
        while let Some(line) = lines.next_line()? {
            let mut words = comment_words(&line);
            if words.word().eq_ignore_ascii_case(b"MatrixMarket") {
                let header = Self::parse_banner(&mut words);
                return header.map(Some).map_err(|fault| fault.at_line(lines.number()));
            }
            let first = line.trim_ascii_start()[0];
            if first == b'#' {
                continue;
            }
            if suspect.is_none() && could_start_a_column(&line) {
                lines.put_back(line);
                return Ok(None);
            }
            suspect.get_or_insert_with(|| no_banner(&line).at_line(lines.number()));
            if first != b'%' {
                break;
            }
        }
        Err(suspect.unwrap_or_else(|| Fault::invalid("the file holds no data")))
    }

    fn parse_banner(words: &mut Fields) -> Result<Self> {
        let object = keyword(words, "object", OBJECTS)?;
        let layout = keyword(words, "format", LAYOUTS)?;
        let field = keyword(words, "field", FIELDS)?;
        let symmetry = keyword(words, "symmetry", SYMMETRIES)?;
        words.finish("the banner")?;
        require!(
            object == Object::Matrix || symmetry == Symmetry::General,
            "the symmetry of a vector must be general"
        );
        require!(
            layout == Layout::Coordinate || field != Field::Pattern,
            "an array holds values, so its field cannot be pattern"
        );
        Ok(Self { object, layout, field, symmetry, block_size: 1, shape: (0, 0), entries: 0 })
    }

    /// `% ISTL_STRUCT blocked R C` gives the block size. Sizes and indices count scalars even so,
    /// and blocks that are not square, as in a right-hand side, are read as scalars.
    fn parse_comment(&mut self, line: &[u8]) -> Result<()> {
        let mut words = comment_words(line);
        let mut next_is = |expected: &[u8]| words.word().eq_ignore_ascii_case(expected);
        if next_is(b"ISTL_STRUCT") && next_is(b"blocked") {
            let height = words.whole_number("the block height")?;
            let width = words.whole_number("the block width")?;
            require!(height > 0 && width > 0, "a block cannot be {height} x {width}");
            self.block_size = if height == width { height } else { 1 };
        }
        Ok(())
    }

    fn parse_size_line(&mut self, fields: &mut Fields) -> Result<()> {
        let rows = fields.whole_number("the row count")?;
        let columns = match self.object {
            Object::Matrix => fields.whole_number("the column count")?,
            Object::Vector => 1,
        };
        self.shape = (rows, columns);
        check_shape(self.shape)?;
        require!(
            self.symmetry == Symmetry::General || rows == columns,
            "a matrix with a symmetry must be square, not {rows} x {columns}"
        );
        self.entries = match (self.layout, self.symmetry) {
            (Layout::Coordinate, _) => self.parse_entry_count(fields)?,
            (Layout::Array, Symmetry::General) => rows.saturating_mul(columns),
            (Layout::Array, Symmetry::Skew) => rows.saturating_mul(rows.saturating_sub(1)) / 2,
            (Layout::Array, _) => rows.saturating_mul(rows + 1) / 2,
        };
        fields.finish("the sizes")?;
        Ok(check_declared_shape(self.shape, self.entries)?)
    }

    fn parse_entry_count(&self, fields: &mut Fields) -> Result<usize> {
        let ((rows, columns), size) = (self.shape, self.block_size);
        require!(
            rows % size == 0 && columns % size == 0,
            "the ISTL_STRUCT block size {size} does not divide the matrix size, {rows} x {columns}"
        );
        let entries = fields.whole_number("the entry count")?;
        let limit = MAX_BLOCKS.saturating_mul(size).saturating_mul(size);
        require!(entries <= limit, "{entries} entries are past the limit of {limit}");
        Ok(entries)
    }
}

/// The words of a line, after any `%` that it starts with.
fn comment_words(line: &[u8]) -> Fields<'_> {
    let line = line.trim_ascii_start();
    Fields::new(&line[line.iter().take_while(|&&byte| byte == b'%').count()..])
}

/// Whether a line is one word that starts as a number does. The entry parser judges the rest.
fn could_start_a_column(line: &[u8]) -> bool {
    let mut fields = Fields::new(line);
    fast_float2::parse_partial::<f64, _>(fields.word()).is_ok() && fields.is_finished()
}

fn no_banner(line: &[u8]) -> Fault {
    Fault::invalid(format!(
        "{} is neither a %%MatrixMarket banner nor a single number; the formats that can be read \
         are Matrix Market, a plain column of numbers, .npy and SciPy's .npz",
        quoted(line)
    ))
}

fn keyword<K: Copy>(words: &mut Fields, what: &str, choices: &[(&str, K)]) -> Result<K> {
    let word = words.word();
    let choice = choices.iter().find(|(name, _)| word.eq_ignore_ascii_case(name.as_bytes()));
    choice.map(|&(_, keyword)| keyword).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
        let found = if word.is_empty() { "missing".into() } else { quoted(word) };
        let names = names.join(", ");
        Fault::invalid(format!("the banner's {what} is {found}, but must be one of: {names}"))
    })
}
