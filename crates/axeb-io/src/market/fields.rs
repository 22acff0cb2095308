//! The words and numbers of one line.

use axeb_core::Scalar;

use crate::error::{Fault, Result};

/// The most characters of a file that a message quotes.
const QUOTED_CHARACTERS: usize = 40;

/// What is left of a line. It never begins with white space.
pub struct Fields<'a> {
    rest: &'a [u8],
}

impl<'a> Fields<'a> {
    #[inline]
    pub fn new(line: &'a [u8]) -> Self {
        Self { rest: line.trim_ascii_start() }
    }

    /// Whether no more than a comment is left.
    #[inline]
    pub fn is_finished(&self) -> bool {
        matches!(self.rest.first(), None | Some(b'%' | b'#'))
    }

    /// Refuses anything but a comment after `what`.
    #[inline]
    pub fn finish(&mut self, what: &str) -> Result<()> {
        if self.is_finished() { Ok(()) } else { Err(surplus(self.rest, what)) }
    }

    /// The text up to the next white space. It is empty at the end of the line.
    pub fn word(&mut self) -> &'a [u8] {
        let len = self.rest.iter().position(u8::is_ascii_whitespace).unwrap_or(self.rest.len());
        let (word, rest) = self.rest.split_at(len);
        *self = Self::new(rest);
        word
    }

    /// Steps over `len` bytes if they are a whole word.
    #[inline]
    fn skip_word(&mut self, len: usize) -> bool {
        let is_word = len > 0 && self.rest.get(len).is_none_or(u8::is_ascii_whitespace);
        if is_word {
            *self = Self::new(&self.rest[len..]);
        }
        is_word
    }

    /// A count or an index, which messages call `what`.
    #[inline]
    pub fn whole_number(&mut self, what: &str) -> Result<usize> {
        // Nine digits cannot overflow, and hold nearly every index.
        let digits = self.rest.iter().take(9).take_while(|byte| byte.is_ascii_digit());
        let (len, number) = digits
            .fold((0, 0), |(len, sum), digit| (len + 1, 10 * sum + usize::from(digit - b'0')));
        if self.skip_word(len) { Ok(number) } else { unusual_whole_number(self.word(), what) }
    }

    /// One finite number, or two for a complex type.
    #[inline]
    pub fn value<T: Scalar>(&mut self) -> Result<T> {
        let re = self.real("the value")?;
        let im = if T::IS_COMPLEX { self.real("the imaginary part")? } else { 0.0 };
        Ok(T::from_parts(re, im))
    }

    #[inline]
    fn real(&mut self, what: &str) -> Result<f64> {
        match fast_float2::parse_partial::<f64, _>(self.rest) {
            Ok((value, len)) if value.is_finite() && self.skip_word(len) => Ok(value),
            _ => unusual_real(self.word(), what),
        }
    }
}

#[cold]
fn unusual_whole_number(word: &[u8], what: &str) -> Result<usize> {
    String::from_utf8_lossy(word).parse().map_err(|error: std::num::ParseIntError| {
        let too_large = *error.kind() == std::num::IntErrorKind::PosOverflow;
        refusal(word, what, if too_large { "is too large" } else { "must be digits alone" })
    })
}

/// Takes Fortran's `1.5D+02`, and explains all else.
#[cold]
fn unusual_real(word: &[u8], what: &str) -> Result<f64> {
    let exponent_as_e = |&byte: &u8| if matches!(byte, b'D' | b'd') { b'e' } else { byte };
    let complaint = match fast_float2::parse(word.iter().map(exponent_as_e).collect::<Vec<_>>()) {
        Ok(value) if f64::is_finite(value) => return Ok(value),
        Ok(_) => "is not a finite number",
        Err(_) => "is not a number",
    };
    Err(refusal(word, what, complaint))
}

fn refusal(word: &[u8], what: &str, complaint: &str) -> Fault {
    if word.is_empty() {
        return Fault::invalid(format!("{what} is missing"));
    }
    let advice = if word.contains(&b',') {
        ": it has a comma, but decimals take a point and fields are separated by spaces"
    } else {
        ""
    };
    Fault::invalid(format!("{what} {} {complaint}{advice}", quoted(word)))
}

#[cold]
fn surplus(rest: &[u8], what: &str) -> Fault {
    Fault::invalid(format!("unexpected {} after {what}", quoted(rest)))
}

/// Text from a file, made short and safe to print. Look-alikes of ASCII show as escapes.
pub fn quoted(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(text.trim_ascii());
    let mut characters = text.chars();
    let start: String = characters.by_ref().take(QUOTED_CHARACTERS).collect();
    let ellipsis = if characters.next().is_some() { "..." } else { "" };
    format!("`{}{ellipsis}`", start.escape_default())
}
