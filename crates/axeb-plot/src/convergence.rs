//! Relative residuals against iterations, on a logarithmic axis.

use std::path::Path;

use plotters::element::DashedPathElement;
use plotters::prelude::*;

use crate::Error;
use crate::axis::{Axis, enclosing_decades, grouped, round_step};
use crate::canvas::{
    Area, Canvas, Drawn, HEADING_HEIGHT, INK, LABELS_HEIGHT, LABELS_WIDTH, MARGIN, shade,
};
use crate::output::{Figure, save};

const AREA: Area =
    Area { left: MARGIN + LABELS_WIDTH, top: HEADING_HEIGHT, width: 1200, height: 760 };
const LEGEND_WIDTH: i32 = 400;
const DECADE_STEPS: u32 = 12;
/// All lines together are thinned to about this many points, and each to two a pixel.
const MOST_POINTS: usize = 100_000;
/// A lone line of up to this many points shows each of them.
const MOST_DOTS: usize = 60;
/// Okabe and Ito's colours, which stay apart for the colour-blind, without yellow and black.
const PALETTE: [RGBColor; 6] = [
    RGBColor(0x00, 0x72, 0xb2),
    RGBColor(0xd5, 0x5e, 0x00),
    RGBColor(0x00, 0x9e, 0x73),
    RGBColor(0xcc, 0x79, 0xa7),
    RGBColor(0xe6, 0x9f, 0x00),
    RGBColor(0x56, 0xb4, 0xe9),
];

type Pixel = (i32, i32);

/// The history of one solve.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Series {
    /// Its name in the legend, such as `column 3`.
    pub label: String,
    /// (iteration, relative residual), in order. An iteration must be finite and not negative,
    /// or its point is left out.
    pub points: Vec<(f64, f64)>,
    /// The relative residual that was recomputed from the answer. It is marked at the last iteration.
    pub true_residual: Option<f64>,
}

impl Series {
    fn points(&self) -> impl DoubleEndedIterator<Item = (f64, f64)> + Clone {
        self.points
            .iter()
            .copied()
            .filter(|(iteration, _)| (0.0..f64::INFINITY).contains(iteration))
    }

    fn checked_point(&self) -> Option<(f64, f64)> {
        let last = self.points().next_back().map_or(0.0, |(iteration, _)| iteration);
        Some((last, self.true_residual?))
    }
}

/// Draws residual histories in a `.svg` or `.png` file, with a positive `tolerance` as a line.
///
/// Zero has a tick of its own below the axis's powers of ten, and NaN and infinity have one above
/// them. A long history is thinned in a way that keeps its peaks and troughs.
pub fn convergence(
    path: &Path,
    title: &str,
    subtitle: &str,
    series: &[Series],
    tolerance: Option<f64>,
) -> Result<(), Error> {
    let tolerance = tolerance.filter(|&tolerance| tolerance > 0.0 && tolerance.is_finite());
    save(path, || Ok(Convergence { title, subtitle, series, tolerance }))
}

struct Convergence<'a> {
    title: &'a str,
    subtitle: &'a str,
    series: &'a [Series],
    tolerance: Option<f64>,
}

/// The vertical axis, with places for what has no logarithm.
struct Heights {
    axis: Axis,
    of_zero: f64,
    of_not_finite: f64,
}

impl Heights {
    fn new(residuals: impl Iterator<Item = f64> + Clone) -> Self {
        let (low, high) = enclosing_decades(residuals.clone().map(f64::abs));
        let mut axis = Axis::decades(low, high, DECADE_STEPS);
        let gap = round_step(high - low, DECADE_STEPS).min((high - low) / 8.0);
        let (of_zero, of_not_finite) = (low - gap, high + gap);
        if residuals.clone().any(|residual| residual == 0.0) {
            axis.from = of_zero;
            axis.ticks.push((of_zero, "0".to_owned()));
        }
        if residuals.clone().any(|residual| !residual.is_finite()) {
            axis.to = of_not_finite;
            axis.ticks.push((of_not_finite, "NaN, ∞".to_owned()));
        }
        (axis.from, axis.to) = (axis.from - gap / 3.0, axis.to + gap / 3.0);
        Self { axis, of_zero, of_not_finite }
    }

    fn of(&self, residual: f64) -> f64 {
        if residual.is_finite() {
            residual.abs().log10().max(self.of_zero)
        } else {
            self.of_not_finite
        }
    }
}

/// Keeps the ends of a line, and the highest and the lowest point of each of `parts` parts.
fn thinned(line: &[Pixel], parts: usize) -> Vec<Pixel> {
    let mut kept: Vec<Pixel> = line.first().copied().into_iter().collect();
    for part in line.chunks(line.len().div_ceil(parts).max(1)) {
        let highest = (0..part.len()).min_by_key(|&index| part[index].1).unwrap_or(0);
        let lowest = (0..part.len()).max_by_key(|&index| part[index].1).unwrap_or(0);
        kept.extend([part[highest.min(lowest)], part[highest.max(lowest)]]);
    }
    kept.extend(line.last());
    kept.dedup();
    kept
}

impl Convergence<'_> {
    fn is_crowded(&self) -> bool {
        self.series.len() > PALETTE.len()
    }

    fn color(&self, index: usize) -> RGBColor {
        if self.is_crowded() {
            shade(1.0 - index as f64 / (self.series.len() - 1) as f64)
        } else {
            PALETTE[index]
        }
    }

    fn axes(&self) -> (Axis, Heights) {
        let points =
            self.series.iter().flat_map(|series| series.points().chain(series.checked_point()));
        let last = points.clone().map(|(iteration, _)| iteration).fold(1.0, f64::max);
        let mut iterations = Axis::counting(0.0, last, 10);
        (iterations.from, iterations.to) = (-0.02 * last, 1.03 * last);
        // A residual starts at 1 unless there is a guess, so 1 is always shown.
        let residuals = points.map(|(_, residual)| residual).chain(self.tolerance).chain([1.0]);
        (iterations, Heights::new(residuals))
    }

    fn draw_lines<B: DrawingBackend>(
        &self,
        canvas: &Canvas<B>,
        place: impl Fn((f64, f64)) -> Pixel,
    ) -> Drawn<B> {
        let parts = (MOST_POINTS / 2 / self.series.len().max(1)).clamp(8, AREA.width as usize);
        for (index, series) in self.series.iter().enumerate() {
            let color = self.color(index);
            let line = thinned(&series.points().map(&place).collect::<Vec<_>>(), parts);
            if line.len() == 1 || (self.series.len() == 1 && line.len() <= MOST_DOTS) {
                for &point in &line {
                    canvas.page.draw(&Circle::new(point, 5, color.filled()))?;
                }
            }
            let is_dense = self.is_crowded() || line.len() > AREA.width as usize / 2;
            let style =
                if is_dense { color.mix(0.8).stroke_width(2) } else { color.stroke_width(4) };
            canvas.page.draw(&PathElement::new(line, style))?;
        }
        for (index, series) in self.series.iter().enumerate() {
            if let Some(point) = series.checked_point() {
                self.draw_ring(canvas, place(point), self.color(index))?;
            }
        }
        Ok(())
    }

    fn draw_ring<B: DrawingBackend>(
        &self,
        canvas: &Canvas<B>,
        centre: Pixel,
        color: RGBColor,
    ) -> Drawn<B> {
        let (radius, width) = if self.is_crowded() { (7, 2) } else { (12, 4) };
        canvas.page.draw(&Circle::new(centre, radius, color.stroke_width(width)))
    }

    /// Of a crowd, it names a few that are evenly spread, and so are their colours.
    fn draw_legend<B: DrawingBackend>(&self, canvas: &Canvas<B>) -> Drawn<B> {
        let (left, right) = (AREA.right() + 36, AREA.right() + 84);
        let mut middle = AREA.top - 24;
        let mut entry = |text: &str| -> Drawn<B, i32> {
            middle += 44;
            canvas.label(text, (right + 16, middle + 2), LEGEND_WIDTH - 110)?;
            Ok(middle)
        };
        let named = self.series.len().min(PALETTE.len());
        for index in (0..named).map(|rank| rank * (self.series.len() - 1) / (named - 1).max(1)) {
            let y = entry(&self.series[index].label)?;
            let style = self.color(index).stroke_width(4);
            canvas.page.draw(&PathElement::new([(left, y), (right, y)], style))?;
        }
        if self.is_crowded() {
            entry(&format!("and {} more", grouped(self.series.len() - named)))?;
        }
        if self.series.iter().any(|series| series.true_residual.is_some()) {
            let y = entry("true residual")?;
            let color = if self.series.len() == 1 { self.color(0) } else { INK };
            self.draw_ring(canvas, ((left + right) / 2, y), color)?;
        }
        if let Some(tolerance) = self.tolerance {
            let y = entry(&format!("tolerance {tolerance:.1e}").replace(".0e", "e"))?;
            draw_dashes(canvas, (left, right), y)?;
        }
        Ok(())
    }
}

fn draw_dashes<B: DrawingBackend>(
    canvas: &Canvas<B>,
    (left, right): (i32, i32),
    y: i32,
) -> Drawn<B> {
    canvas.page.draw(&DashedPathElement::new(
        [(left, y), (right, y)],
        11,
        8,
        INK.mix(0.75).stroke_width(3),
    ))
}

impl Figure for Convergence<'_> {
    fn size(&self) -> (u32, u32) {
        ((AREA.right() + LEGEND_WIDTH) as u32, (AREA.bottom() + LABELS_HEIGHT + MARGIN) as u32)
    }

    fn draw<B: DrawingBackend>(&self, canvas: &Canvas<B>) -> Drawn<B> {
        canvas.heading(self.title, self.subtitle)?;
        let (iterations, heights) = self.axes();
        let residuals = ("relative residual", heights.axis.clone());
        let chart = canvas.chart(AREA, ("iteration", iterations), residuals)?;
        let place =
            |(iteration, residual)| chart.map_coordinate(&(iteration, heights.of(residual)));
        self.draw_lines(canvas, place)?;
        if let Some(tolerance) = self.tolerance {
            draw_dashes(canvas, (AREA.left, AREA.right()), place((0.0, tolerance)).1)?;
        }
        self.draw_legend(canvas)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_keeps_the_ends_and_a_lone_spike() {
        let mut line: Vec<Pixel> = (0..20_000).map(|x| (x, 500 + x % 7)).collect();
        (line[7777].1, line[7778].1) = (900, 3);
        let kept = thinned(&line, 50);
        assert!(kept.len() <= 102 && kept.is_sorted());
        assert!([0, 7777, 7778, 19_999].iter().all(|&index| kept.contains(&line[index])));
        assert_eq!(thinned(&line[..90], 50), line[..90]);
    }
}
