//! Parses the bulk of a text in chunks of whole lines. The threads take turns to read one.

use std::io::{self, BufRead, Read};

use axeb_core::{memory, require};

use super::fields::Fields;
use super::lines::{Lines, check_length, finish_line};
use crate::error::Result;
use crate::parallel::map_in_order;

const CHUNK_BYTES: usize = 1 << 18;
/// Lines beyond the declared number are counted, for the message, up to so many.
const MOST_SURPLUS: usize = 1 << 24;

/// What some lines hold.
pub trait Batch: Sized + Send {
    fn with_room_for(lines: usize) -> Result<Self>;
}

impl<T: Send> Batch for Vec<T> {
    fn with_room_for(lines: usize) -> Result<Self> {
        let mut items = Vec::new();
        memory::reserve(&mut items, lines)?;
        Ok(items)
    }
}

pub struct LineStart<'a> {
    /// Counted within the batch.
    pub number: usize,
    /// The text from there on.
    pub text: &'a [u8],
}

struct Parsed<B> {
    batch: B,
    bytes: usize,
    lines: usize,
    /// The lines that are neither blank nor comments.
    entries: usize,
}

impl Lines<'_> {
    /// Parses every remaining line that is neither blank nor a comment, and checks their number
    /// against the `declared` one.
    ///
    /// `collect` is told how many lines come before its batch.
    pub fn parse_entries<B: Batch>(
        self,
        declared: Option<usize>,
        parse: impl Fn(&mut Fields, LineStart, &mut B) -> Result<()> + Sync,
        mut collect: impl FnMut(B, usize) -> Result<()> + Send,
    ) -> Result<()> {
        let Self { mut text, ahead, mut count, mut filler } = self;
        let (mut found, most) = (0, declared.unwrap_or(usize::MAX));
        let mut take = |parsed: Result<Parsed<B>>, earlier: usize| -> Result<usize> {
            let parsed = parsed.map_err(|fault| fault.after_lines(earlier))?;
            filler.add(if parsed.entries == 0 { parsed.bytes } else { 0 })?;
            found += parsed.entries;
            require!(
                found.saturating_sub(most) <= MOST_SURPLUS,
                "the size line gives an entry count of {most}, but the file holds {found} or more"
            );
            if found <= most {
                collect(parsed.batch, earlier)?;
            }
            Ok(parsed.lines)
        };
        for line in ahead {
            take(parse_chunk(&line.text, &parse), line.number - 1)?;
        }
        map_in_order(
            std::iter::from_fn(|| next_chunk(&mut text).transpose()),
            |chunk| parse_chunk(&chunk?, &parse),
            |parsed| take(parsed, count).map(|lines| count += lines),
        )?;
        require!(
            found == declared.unwrap_or(found),
            "the size line gives an entry count of {most}, but the file holds {found}"
        );
        Ok(())
    }
}

fn next_chunk(text: &mut impl BufRead) -> Result<Option<Vec<u8>>> {
    if text.fill_buf()?.is_empty() {
        return Ok(None);
    }
    // The spare room holds the rest of an ordinary line.
    let mut chunk = Vec::with_room_for(CHUNK_BYTES + 256)?;
    chunk.resize(CHUNK_BYTES, 0);
    let len = fill(text, &mut chunk)?;
    chunk.truncate(len);
    finish_line(text, &mut chunk)?;
    Ok(Some(chunk))
}

/// Reads until the buffer is full or the text ends, in as few calls as will do.
fn fill(text: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    let mut len = 0;
    while len < buffer.len() {
        match text.read(&mut buffer[len..]) {
            Ok(0) => break,
            Ok(more) => len += more,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(len)
}

fn parse_chunk<B: Batch>(
    text: &[u8],
    parse: &impl Fn(&mut Fields, LineStart, &mut B) -> Result<()>,
) -> Result<Parsed<B>> {
    let text_lines = text.strip_suffix(b"\n").unwrap_or(text);
    let lines = memchr::memchr_iter(b'\n', text_lines).count() + 1;
    // Only the last line can be longer than a chunk.
    let last_start = memchr::memrchr(b'\n', text_lines).map_or(0, |end| end + 1);
    check_length(text.len() - last_start).map_err(|fault| fault.at_line(lines))?;

    let (mut batch, mut entries) = (B::with_room_for(lines)?, 0);
    let (mut fields, mut start) = (Fields::new(text), text);
    for line in 1..=lines {
        if !fields.is_finished() {
            (*parse)(&mut fields, LineStart { number: line, text: start }, &mut batch)
                .map_err(|fault| fault.at_line(line))?;
            entries += 1;
        }
        start = fields.next_line();
    }
    Ok(Parsed { batch, bytes: text.len(), lines, entries })
}
