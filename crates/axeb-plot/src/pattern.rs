//! The sparsity pattern, coloured by magnitude and, where entries share a cell, by density.

use std::path::Path;

use axeb_core::{Result, Scalar, SparseMatrix};
use plotters::prelude::*;
use tiny_skia::{ColorU8, Pixmap};

use crate::axis::{Axis, enclosing_decades, grouped};
use crate::canvas::{
    Area, Canvas, Drawn, HEADING_HEIGHT, LABELS_HEIGHT, LABELS_WIDTH, MARGIN, shade,
};
use crate::cells::{Cell, Cells, Division};
use crate::output::{Figure, Inset, save};
use crate::{Error, raster};

/// The longer side of a panel, before it is rounded to whole pixels a cell.
const SIDE: f64 = 900.0;
/// The least length of the shorter side. A thinner matrix is stretched.
const LEAST_SIDE: f64 = 200.0;
const BAR_HEIGHT: i32 = 24;
const BAR_SHADES: u32 = 256;
const KEY_HEIGHT: i32 = 50;
const STORED_ZERO: RGBColor = RGBColor(0xc9, 0xcd, 0xd4);

/// Draws where the entries of `a` are, and how large, in a `.svg` or `.png` file. The axes count
/// rows and columns from `first_index`.
///
/// Beyond 300 rows or columns, a cell stands for a rectangle of entries. One panel then shows its
/// largest magnitude, and a second how full it is. So no entry is lost, and the file stays small.
pub fn pattern<T: Scalar>(
    path: &Path,
    title: &str,
    a: &SparseMatrix<T>,
    first_index: usize,
) -> std::result::Result<(), Error> {
    save(path, || Ok(Pattern::new(title, Cells::of(a)?, first_index)))
}

struct Pattern<'a> {
    title: &'a str,
    grid: Cells,
    first_index: usize,
    panels: Vec<Panel>,
}

/// One quantity over all the cells, with its colour bar below.
struct Panel {
    name: &'static str,
    quantity: fn(&Cell) -> f64,
    scale: Axis,
    area: Area,
    bar: Area,
}

impl Panel {
    fn new(name: &'static str, quantity: fn(&Cell) -> f64, grid: &Cells, left: i32) -> Self {
        let longer = grid.rows.len.max(grid.columns.len).max(1);
        let side = |division: Division| {
            let wanted = (SIDE * division.len as f64 / longer as f64).max(LEAST_SIDE);
            division.cells as i32 * (wanted / division.cells as f64).round().max(2.0) as i32
        };
        let (width, height) = (side(grid.columns), side(grid.rows));
        let area = Area { left: left + LABELS_WIDTH, top: HEADING_HEIGHT, width, height };
        let bar = Area {
            top: area.bottom() + LABELS_HEIGHT + 30,
            width: width.max(SIDE as i32 * 3 / 4),
            height: BAR_HEIGHT,
            ..area
        };
        let (low, high) = enclosing_decades(grid.cells.iter().map(quantity));
        Self { name, quantity, scale: Axis::decades(low, high, 7), area, bar }
    }

    fn color(&self, cell: &Cell) -> RGBColor {
        match (self.quantity)(cell) {
            value if value > 0.0 => shade(self.scale.share(value.log10())),
            _ if cell.has_stored_entry => STORED_ZERO,
            _ => WHITE,
        }
    }
}

impl<'a> Pattern<'a> {
    fn new(title: &'a str, grid: Cells, first_index: usize) -> Self {
        let name = if grid.are_entries() { "magnitude" } else { "largest magnitude in a cell" };
        let mut panels = vec![Panel::new(name, |cell| cell.largest, &grid, MARGIN)];
        if !grid.are_entries() {
            let (name, left) = ("share of a cell that is nonzero", panels[0].bar.right() + MARGIN);
            panels.push(Panel::new(name, |cell| cell.density, &grid, left));
        }
        Self { title, grid, first_index, panels }
    }

    fn subtitle(&self) -> String {
        let Cells { rows, columns, nonzeros, .. } = self.grid;
        let by = |rows, columns| format!("{} × {}", grouped(rows), grouped(columns));
        let plural = if nonzeros == 1 { "" } else { "s" };
        let mut text =
            format!("{}, {} nonzero{plural}", by(rows.len, columns.len), grouped(nonzeros));
        if !self.grid.are_entries() {
            text += &format!(", in cells of {} entries", by(rows.span, columns.span));
        }
        text
    }

    /// The outer edges of the first and the last cell. An index lies in the middle of its entry.
    fn edges(&self, division: Division) -> (f64, f64) {
        let start = self.first_index as f64 - 0.5;
        (start, start + (division.cells * division.span) as f64)
    }

    fn has_stored_zeros(&self) -> bool {
        self.grid.cells.iter().any(|cell| cell.has_stored_entry && cell.largest == 0.0)
    }

    fn draw_key<B: DrawingBackend>(&self, canvas: &Canvas<B>) -> Drawn<B> {
        let bar = self.panels[0].bar;
        let (left, middle) = (bar.left, bar.bottom() + LABELS_HEIGHT + KEY_HEIGHT / 2);
        let corners = [(left, middle - 12), (left + 24, middle + 12)];
        canvas.page.draw(&Rectangle::new(corners, STORED_ZERO.filled()))?;
        let text = if self.grid.are_entries() { "stored zero" } else { "stored zeros alone" };
        canvas.label(text, (left + 38, middle + 2), bar.width)
    }
}

impl Figure for Pattern<'_> {
    fn size(&self) -> (u32, u32) {
        let bar = self.panels[self.panels.len() - 1].bar;
        let key = if self.has_stored_zeros() { KEY_HEIGHT } else { 0 };
        ((bar.right() + 2 * MARGIN) as u32, (bar.bottom() + LABELS_HEIGHT + key + MARGIN) as u32)
    }

    fn draw<B: DrawingBackend>(&self, canvas: &Canvas<B>) -> Drawn<B> {
        canvas.heading(self.title, &self.subtitle())?;
        let (left, right) = self.edges(self.grid.columns);
        let (top, bottom) = self.edges(self.grid.rows);
        for Panel { name, scale, area, bar, .. } in &self.panels {
            let steps = |pixels: i32| (pixels as u32 / 120).max(2);
            let columns = Axis::counting(left, right, steps(area.width));
            let rows = Axis::counting(bottom, top, steps(area.height));
            canvas.chart(*area, ("column", columns), ("row", rows))?;
            let unmarked = Axis { from: 0.0, to: 1.0, ticks: Vec::new() };
            canvas.chart(*bar, (name, scale.clone()), ("", unmarked))?;
        }
        if self.has_stored_zeros() {
            self.draw_key(canvas)?;
        }
        Ok(())
    }

    fn insets(&self) -> Result<Vec<Inset>> {
        let size = (self.grid.columns.cells as u32, self.grid.rows.cells as u32);
        let mut insets = Vec::new();
        for panel in &self.panels {
            let colors = self.grid.cells.iter().map(|cell| panel.color(cell));
            insets.push(Inset { image: image(size, colors)?, area: panel.area });
            let shades = (0..BAR_SHADES).map(|at| shade(f64::from(at) / f64::from(BAR_SHADES - 1)));
            insets.push(Inset { image: image((BAR_SHADES, 1), shades)?, area: panel.bar });
        }
        Ok(insets)
    }
}

/// An image from its pixels, row by row.
fn image(size: (u32, u32), colors: impl Iterator<Item = RGBColor>) -> Result<Pixmap> {
    let mut image = raster::blank(size)?;
    for (pixel, RGBColor(red, green, blue)) in image.pixels_mut().iter_mut().zip(colors) {
        *pixel = ColorU8::from_rgba(red, green, blue, u8::MAX).premultiply();
    }
    Ok(image)
}
