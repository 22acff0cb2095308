//! Limits on GPU memory, and how they are written.

use std::str::FromStr;

use axeb_core::{Error, Result, require};
use bytesize::ByteSize;

const VARIABLE: &str = "AXEB_GPU_MEMORY";

/// A limit on GPU memory. If both parts are given, the lower wins. The default is no limit.
///
/// It parses from a size, a share of the card, or both:
///
/// ```
/// # use axeb_device::Budget;
/// let budget: Budget = "4GB,25%".parse()?;
/// assert_eq!(budget, Budget { bytes: Some(4_000_000_000), fraction: Some(0.25) });
/// # Ok::<(), axeb_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Budget {
    /// The most bytes.
    pub bytes: Option<usize>,
    /// The largest share of the card's total memory: above 0, and at most 1.
    pub fraction: Option<f64>,
}

impl Budget {
    /// A limit in bytes alone.
    pub fn of_bytes(bytes: usize) -> Self {
        Self { bytes: Some(bytes), fraction: None }
    }

    /// The limit in `AXEB_GPU_MEMORY`, which holds for all of this process's work on each card.
    pub fn from_environment() -> Result<Self> {
        let text = std::env::var_os(VARIABLE).unwrap_or_default();
        match text.to_string_lossy().trim() {
            "" => Ok(Self::default()),
            text => text.parse().map_err(|error| Error::Invalid(format!("{VARIABLE}: {error}"))),
        }
    }

    /// An error if the fraction is out of range.
    pub fn validate(&self) -> Result<()> {
        let percent = 100.0 * self.fraction.unwrap_or(1.0);
        require!(
            percent > 0.0 && percent <= 100.0,
            "a share of the GPU's memory must be above 0% and at most 100%, not {percent}%"
        );
        Ok(())
    }

    /// The limit on a card of this size, or `usize::MAX`.
    pub fn limit(&self, total_bytes: usize) -> usize {
        let share = self.fraction.map(|fraction| (fraction * total_bytes as f64) as usize);
        self.bytes.into_iter().chain(share).min().unwrap_or(usize::MAX)
    }
}

impl FromStr for Budget {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts: Vec<&str> = text.split(',').map(str::trim).collect();
        require!(
            parts.len() == 1 || !matches!(parts[0].parse(), Ok(0..1000)),
            "the comma in {text:?} is ambiguous: write 1.5GB for a decimal, or 4GB,50% for two limits"
        );
        let mut budget = Self::default();
        for part in parts {
            let is_repeated = match parse_part(part)? {
                Part::Bytes(bytes) => budget.bytes.replace(bytes).is_some(),
                Part::Fraction(fraction) => budget.fraction.replace(fraction).is_some(),
            };
            require!(!is_repeated, "{text:?} may have one size and one share, as 4GB,50% does");
        }
        budget.validate()?;
        Ok(budget)
    }
}

enum Part {
    Bytes(usize),
    Fraction(f64),
}

fn parse_part(text: &str) -> Result<Part> {
    require!(text != "1", "a GPU memory of 1 is ambiguous: write 100% or 1GB");
    let part = match (text.strip_suffix('%'), text.parse::<f64>()) {
        (Some(percent), _) => percent.trim().parse().ok().map(|p: f64| Part::Fraction(p / 100.0)),
        (None, Ok(number)) if number > 0.0 && number <= 1.0 => Some(Part::Fraction(number)),
        (None, Ok(number)) => {
            (number >= 0.0 && number.fract() == 0.0).then_some(Part::Bytes(number as usize))
        }
        (None, Err(_)) => text.parse().ok().map(|ByteSize(bytes)| Part::Bytes(bytes as usize)),
    };
    part.ok_or_else(|| {
        Error::Invalid(format!(
            "{text:?} is neither a size, such as 4GB or 512MiB, nor a share, such as 50% or 0.5"
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn budgets_are_read_as_they_are_typed() {
        for (text, limit) in [
            ("4G", 4_000_000_000),
            ("1.5 gb", 1_500_000_000),
            ("512MiB", 512 << 20),
            ("123456", 123_456),
            ("2e9", 2_000_000_000),
            ("0", 0),
            ("0.25", 2_000_000_000),
            ("1.0", 8_000_000_000),
            (" 12.5 % ", 1_000_000_000),
            ("3GB, 50%", 3_000_000_000),
            ("3000000000,50%", 3_000_000_000),
            ("0.25,3GB", 2_000_000_000),
        ] {
            assert_eq!(text.parse::<Budget>().unwrap().limit(8_000_000_000), limit, "{text}");
        }
        assert_eq!(Budget::default().limit(1), usize::MAX);
    }

    #[test]
    fn unclear_budgets_name_their_cause() {
        for (text, cause) in [
            ("1", "ambiguous"),
            ("2,5GB", "comma"),
            ("12,5%", "comma"),
            ("1,000,000", "comma"),
            ("1GB,2GB", "one size and one share"),
            ("150%", "at most 100%"),
            ("0%", "above 0%"),
            ("nan%", "above 0%"),
            ("1.5", "neither"),
            ("-4GB", "neither"),
            ("inf", "neither"),
            ("4GB,", "neither"),
            ("lots", "neither"),
        ] {
            assert!(text.parse::<Budget>().unwrap_err().to_string().contains(cause), "{text}");
        }
    }
}
