//! What the figures share: colours, text and framed axes.

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::axis::Axis;
use crate::font;
use crate::output::Format;

pub type Drawn<B, T = ()> = Result<T, DrawingAreaErrorKind<<B as DrawingBackend>::ErrorType>>;
/// An area in the coordinates of its axes.
pub type Chart<B> = DrawingArea<B, Cartesian2d<Axis, Axis>>;

pub const INK: RGBColor = RGBColor(0x1f, 0x29, 0x37);
const MUTED: RGBColor = RGBColor(0x5b, 0x64, 0x72);
const FRAME: RGBColor = RGBColor(0x9c, 0xa3, 0xaf);
const GRID: RGBColor = RGBColor(0xe9, 0xeb, 0xef);

/// Pixels to the em, for all but the title.
const TEXT_SIZE: f64 = 24.0;
const TITLE_SIZE: f64 = 36.0;
pub const MARGIN: i32 = 50;
/// The room for the title and the subtitle.
pub const HEADING_HEIGHT: i32 = 160;
/// The room left of a chart, for its ticks and the name of its axis.
pub const LABELS_WIDTH: i32 = 150;
/// The same below it.
pub const LABELS_HEIGHT: i32 = 90;

/// A rectangle of pixels.
#[derive(Clone, Copy)]
pub struct Area {
    pub left: i32,
    pub top: i32,
    pub width: i32,
    pub height: i32,
}

impl Area {
    pub fn right(self) -> i32 {
        self.left + self.width
    }

    pub fn bottom(self) -> i32 {
        self.top + self.height
    }
}

/// From light green at 0 to dark violet at 1: viridis, without the yellow that white would drown.
pub fn shade(share: f64) -> RGBColor {
    ViridisRGB::get_color(0.85 * (1.0 - share.clamp(0.0, 1.0)))
}

fn text_style(em: f64, color: &RGBColor) -> TextStyle<'static> {
    (font::FAMILY, em * font::LINE_HEIGHT).into_font().color(color)
}

pub struct Canvas<B: DrawingBackend> {
    pub page: DrawingArea<B, Shift>,
    format: Format,
}

impl<B: DrawingBackend> Canvas<B> {
    pub fn new(backend: B, format: Format) -> Drawn<B, Self> {
        let page = backend.into_drawing_area();
        page.fill(&WHITE)?;
        Ok(Self { page, format })
    }

    pub fn heading(&self, title: &str, subtitle: &str) -> Drawn<B> {
        let room = self.page.dim_in_pixel().0 as i32 - 2 * MARGIN;
        self.write(title, (MARGIN, 62), room, TITLE_SIZE, &INK)?;
        self.write(subtitle, (MARGIN, 110), room, TEXT_SIZE, &MUTED)
    }

    /// Writes any text in at most `room` pixels, from the middle of its left edge.
    pub fn label(&self, text: &str, start: (i32, i32), room: i32) -> Drawn<B> {
        self.write(text, start, room, TEXT_SIZE, &INK)
    }

    fn write(
        &self,
        text: &str,
        start: (i32, i32),
        room: i32,
        em: f64,
        color: &RGBColor,
    ) -> Drawn<B> {
        let style = text_style(em, color).pos(Pos::new(HPos::Left, VPos::Center));
        self.page.draw_text(&font::fit(text, f64::from(room) / em, self.format), &style, start)
    }

    /// Draws a frame around `area`, a grid in it, and the axes with their names outside it.
    pub fn chart(&self, area: Area, x: (&str, Axis), y: (&str, Axis)) -> Drawn<B, Chart<B>> {
        let ((x_name, x), (y_name, y)) = (x, y);
        let corner = (area.left - LABELS_WIDTH, area.top);
        let size = (area.width + LABELS_WIDTH, area.height + LABELS_HEIGHT);
        let with_labels = self.page.clone().shrink(corner, size);
        let mut chart = ChartBuilder::on(&with_labels)
            .x_label_area_size(LABELS_HEIGHT)
            .y_label_area_size(LABELS_WIDTH)
            .build_cartesian_2d(x, y)?;
        chart
            .configure_mesh()
            .light_line_style(TRANSPARENT)
            .bold_line_style(GRID.stroke_width(2))
            .axis_style(FRAME.stroke_width(2))
            .set_all_tick_mark_size(8)
            .label_style(text_style(TEXT_SIZE, &MUTED))
            .axis_desc_style(text_style(TEXT_SIZE, &INK))
            .x_desc(x_name)
            .y_desc(y_name)
            .draw()?;
        let corners = [(area.left - 1, area.top - 1), (area.right() + 1, area.bottom() + 1)];
        self.page.draw(&Rectangle::new(corners, FRAME.stroke_width(2)))?;
        Ok(chart.plotting_area().clone())
    }
}
