//! Streams text: the header line by line, then the entries in chunks that are parsed in parallel
//! while the next ones are read and decompressed.

use std::io::{BufRead, BufReader, Read};

use axeb_core::{memory, require};
use rayon::prelude::*;

use super::fields::Fields;
use crate::error::{Fault, Result};

const CHUNK_BYTES: usize = 1 << 18;
const CHUNKS_PER_THREAD: usize = 4;
const MAX_LINE_BYTES: usize = 1 << 20;

pub struct Lines<'a> {
    text: BufReader<&'a mut (dyn Read + Send)>,
    /// Text that has been read, and that the next chunk begins with.
    unparsed: Vec<u8>,
    /// The number of the last line that was handed out.
    number: usize,
}

/// The entries of a chunk, and how many lines it has.
struct Parsed<E> {
    entries: Vec<E>,
    lines: usize,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a mut (dyn Read + Send)) -> Self {
        Self { text: BufReader::new(text), unparsed: Vec::new(), number: 0 }
    }

    pub fn number(&self) -> usize {
        self.number
    }

    /// The next line that is not blank.
    pub fn next_line(&mut self) -> Result<Option<Vec<u8>>> {
        loop {
            let mut line = Vec::new();
            self.finish_line(&mut line)?;
            if line.is_empty() {
                return Ok(None);
            }
            self.number += 1;
            let checked = check_line_ending(&line).and_then(|()| check_length(&line));
            checked.map_err(|fault| fault.at_line(self.number))?;
            if !line.trim_ascii().is_empty() {
                return Ok(Some(line));
            }
        }
    }

    /// Makes the last line the first of the entries.
    pub fn put_back(&mut self, line: Vec<u8>) {
        self.unparsed = line;
        self.number -= 1;
    }

    /// Reads to the end of the line, or far enough to show that it is too long.
    fn finish_line(&mut self, text: &mut Vec<u8>) -> Result<()> {
        (&mut self.text).take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', text)?;
        Ok(())
    }

    /// A few chunks of whole lines for each thread, and none at the end of the text.
    fn next_chunks(&mut self) -> Result<Vec<Vec<u8>>> {
        let mut chunks = Vec::new();
        while chunks.len() < CHUNKS_PER_THREAD * rayon::current_num_threads() {
            let mut chunk = std::mem::take(&mut self.unparsed);
            // The spare room holds the rest of an ordinary line.
            memory::reserve(&mut chunk, CHUNK_BYTES + 256)?;
            (&mut self.text).take(CHUNK_BYTES as u64).read_to_end(&mut chunk)?;
            if chunk.is_empty() {
                break;
            }
            self.finish_line(&mut chunk)?;
            chunks.push(chunk);
        }
        Ok(chunks)
    }

    /// Parses an entry from every remaining line that is neither blank nor a comment.
    /// Memory follows the entries found; their `declared` number is only compared with them.
    pub fn parse_entries<E: Copy + Send>(
        mut self,
        declared: Option<usize>,
        parse: impl Fn(&mut Fields) -> Result<E> + Sync,
    ) -> Result<Vec<E>> {
        let mut entries = Vec::new();
        let (mut found, mut lines) = (0, self.number);
        let mut chunks = self.next_chunks()?;
        while !chunks.is_empty() {
            let parse_chunks = || -> Result<()> {
                let all: Vec<_> = chunks.par_iter().map(|text| parse_chunk(text, &parse)).collect();
                for parsed in all {
                    let parsed = parsed.map_err(|fault| fault.after_lines(lines))?;
                    lines += parsed.lines;
                    found += parsed.entries.len();
                    if declared.is_none_or(|declared| found <= declared) {
                        memory::reserve(&mut entries, parsed.entries.len())?;
                        entries.extend_from_slice(&parsed.entries);
                    }
                }
                Ok(())
            };
            let (next, outcome) = rayon::join(|| self.next_chunks(), parse_chunks);
            outcome?;
            chunks = next?;
        }
        let declared = declared.unwrap_or(found);
        require!(
            found == declared,
            "the size line gives an entry count of {declared}, but the file holds {found}"
        );
        Ok(entries)
    }
}

fn parse_chunk<E>(text: &[u8], parse: impl Fn(&mut Fields) -> Result<E>) -> Result<Parsed<E>> {
    let text = text.strip_suffix(b"\n").unwrap_or(text);
    let mut parsed = Parsed { entries: Vec::new(), lines: 0 };
    memory::reserve(&mut parsed.entries, memchr::memchr_iter(b'\n', text).count() + 1)?;
    let mut parse_line = |line: &[u8]| {
        check_length(line)?;
        let mut fields = Fields::new(line);
        if !fields.is_finished() {
            parsed.entries.push(parse(&mut fields)?);
        }
        Ok(())
    };
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', text).chain([text.len()]) {
        parsed.lines += 1;
        parse_line(&text[start..end]).map_err(|fault: Fault| fault.at_line(parsed.lines))?;
        start = end + 1;
    }
    Ok(parsed)
}

#[inline]
fn check_length(line: &[u8]) -> Result<()> {
    require!(line.len() <= MAX_LINE_BYTES, "the line is longer than {MAX_LINE_BYTES} bytes");
    Ok(())
}

/// A file with CR endings is one long line, most of which would pass for a comment.
fn check_line_ending(line: &[u8]) -> Result<()> {
    require!(
        !line.trim_ascii().contains(&b'\r'),
        "lines end in a carriage return alone: save the file with LF or CRLF line endings"
    );
    Ok(())
}
