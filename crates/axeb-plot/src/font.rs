//! The built-in font, DejaVu Sans: what it can show, how wide that is, and its outlines.

use std::sync::LazyLock;

use tiny_skia::{Path, PathBuilder};
use ttf_parser::{Face, OutlineBuilder};

use crate::output::Format;

/// For SVG, where the viewer chooses.
pub const FAMILY: &str = "DejaVu Sans, Verdana, sans-serif";
/// The sizes of `plotters` are heights of a line, which is this many ems.
pub const LINE_HEIGHT: f64 = 1.24;

static FACE: LazyLock<Face> =
    LazyLock::new(|| Face::parse(dejavu::sans::regular(), 0).expect("the built-in font is sound"));

/// In ems. A character that the font lacks is taken to be square, as those of East Asia are.
fn advance(character: char) -> f64 {
    let units = FACE.glyph_index(character).and_then(|glyph| FACE.glyph_hor_advance(glyph));
    units.map_or(1.0, |units| f64::from(units) / f64::from(FACE.units_per_em()))
}

/// In ems.
pub fn width(text: &str) -> f64 {
    text.chars().map(advance).sum()
}

/// Any text, made fit to show within `room` ems. What cannot be shown is escaped, and the middle
/// of a long text is left out.
pub fn fit(text: &str, room: f64, format: Format) -> String {
    let pieces: Vec<String> = text.chars().map(|character| spell(character, format)).collect();
    if width(&pieces.concat()) <= room {
        return pieces.concat();
    }
    let half = (room - advance('…')) / 2.0;
    let (head, tail) = (count_within(pieces.iter(), half), count_within(pieces.iter().rev(), half));
    format!("{}…{}", pieces[..head].concat(), pieces[pieces.len() - tail..].concat())
}

fn count_within<'a>(pieces: impl Iterator<Item = &'a String>, mut room: f64) -> usize {
    let fitting = pieces.take_while(|piece| {
        room -= width(piece);
        room >= 0.0
    });
    fitting.count()
}

fn spell(character: char, format: Format) -> String {
    let turns_text = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let breaks_xml = character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}');
    let lacks_glyph = format == Format::Png && FACE.glyph_index(character).is_none();
    if turns_text || breaks_xml || lacks_glyph {
        character.escape_default().collect()
    } else {
        character.into()
    }
}

/// The shape of a line of text, `em` pixels to the em, from the origin along its baseline.
pub fn outline(text: &str, em: f64) -> Option<Path> {
    let scale = em as f32 / f32::from(FACE.units_per_em());
    let mut pen = Pen { path: PathBuilder::new(), left: 0.0, scale };
    for character in text.chars() {
        FACE.outline_glyph(FACE.glyph_index(character).unwrap_or_default(), &mut pen);
        pen.left += (advance(character) * em) as f32;
    }
    pen.path.finish()
}

struct Pen {
    path: PathBuilder,
    left: f32,
    scale: f32,
}

impl Pen {
    /// A font's y runs upwards.
    fn place(&self, x: f32, y: f32) -> (f32, f32) {
        (self.left + x * self.scale, -y * self.scale)
    }
}

impl OutlineBuilder for Pen {
    fn move_to(&mut self, x: f32, y: f32) {
        let (x, y) = self.place(x, y);
        self.path.move_to(x, y);
    }

    fn line_to(&mut self, x: f32, y: f32) {
        let (x, y) = self.place(x, y);
        self.path.line_to(x, y);
    }

    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        let ((x1, y1), (x, y)) = (self.place(x1, y1), self.place(x, y));
        self.path.quad_to(x1, y1, x, y);
    }

    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        let ((x1, y1), (x2, y2), (x, y)) =
            (self.place(x1, y1), self.place(x2, y2), self.place(x, y));
        self.path.cubic_to(x1, y1, x2, y2, x, y);
    }

    fn close(&mut self) {
        self.path.close();
    }
}
