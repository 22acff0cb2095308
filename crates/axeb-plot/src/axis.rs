//! Linear axes with round ticks. A logarithmic one is linear in the exponent.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

/// Runs from left to right, or from bottom to top.
#[derive(Clone)]
pub struct Axis {
    pub from: f64,
    pub to: f64,
    /// Places and their labels.
    pub ticks: Vec<(f64, String)>,
}

impl Axis {
    /// Ticks at whole numbers, in at most `steps` steps.
    pub fn counting(from: f64, to: f64, steps: u32) -> Self {
        Self::labelled(from, to, steps, count_label)
    }

    /// Ticks at powers of ten, between two exponents.
    pub fn decades(from: f64, to: f64, steps: u32) -> Self {
        Self::labelled(from, to, steps, power_label)
    }

    fn labelled(from: f64, to: f64, steps: u32, label: fn(f64) -> String) -> Self {
        let (low, high) = (from.min(to), from.max(to));
        let step = round_step(high - low, steps);
        let multiples = (low / step).ceil() as i64..=(high / step).floor() as i64;
        let places = multiples.map(|multiple| multiple as f64 * step);
        Self { from, to, ticks: places.map(|place| (place, label(place))).collect() }
    }

    /// 0 at the start, and 1 at the end.
    pub fn share(&self, value: f64) -> f64 {
        (value - self.from) / (self.to - self.from)
    }
}

/// The least of 1, 2, 5, 10, 20, ... that covers `length` in `steps` steps.
pub fn round_step(length: f64, steps: u32) -> f64 {
    let least = (length / f64::from(steps)).max(1.0);
    let power = 10f64.powi(least.log10().floor() as i32);
    power * [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power >= least).unwrap_or(10.0)
}

/// The whole exponents that enclose some positive numbers, at least 1 apart.
pub fn enclosing_decades(numbers: impl Iterator<Item = f64>) -> (f64, f64) {
    let shown = numbers.filter(|&number| number > 0.0 && number.is_finite());
    let extremes = shown.map(|number| (number, number)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    let (least, greatest) = extremes.unwrap_or((1.0, 1.0));
    let high = greatest.log10().ceil();
    (least.log10().floor().min(high - 1.0), high)
}

/// A whole number with its thousands set apart.
pub fn grouped(number: usize) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

fn count_label(count: f64) -> String {
    match count {
        ..1e6 => grouped(count as usize),
        ..1e10 => format!("{}M", count / 1e6),
        _ => format!("{count:.1e}"),
    }
}

fn power_label(exponent: f64) -> String {
    const RAISED: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];
    let raise = |sign: char| sign.to_digit(10).map_or('⁻', |digit| RAISED[digit as usize]);
    match exponent as i32 {
        0 => "1".to_owned(),
        1 => "10".to_owned(),
        exponent => format!("10{}", exponent.to_string().chars().map(raise).collect::<String>()),
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (start, end): (i32, i32)) -> i32 {
        start + (f64::from(end - start) * self.share(*value)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, _: Hint) -> Vec<f64> {
        self.ticks.iter().map(|&(place, _)| place).collect()
    }

    fn range(&self) -> Range<f64> {
        self.from..self.to
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        let tick = self.ticks.iter().find(|(place, _)| place == value);
        tick.map(|(_, label)| label.clone()).unwrap_or_default()
    }
}
