//! `--partition`: a name, or a file.

use std::path::PathBuf;

use axeb::Partition;
use axeb_core::{memory, require};

use crate::factor::real_numbers;
use crate::failure::Result;
use crate::input::Input;

#[derive(Clone)]
pub enum PartitionSource {
    Named(Partition),
    File(PathBuf),
}

impl PartitionSource {
    pub fn parse(text: &str) -> std::result::Result<Self, String> {
        match text.parse() {
            Ok(name) => Ok(Self::Named(name)),
            Err(_) if text == "-" || std::path::Path::new(text).exists() => {
                Ok(Self::File(text.into()))
            }
            Err(unknown) => Err(format!("{unknown}, or a file, but there is none of that name")),
        }
    }

    pub fn name(&self) -> Partition {
        if let Self::Named(name) = self { *name } else { Partition::Auto }
    }

    /// The subdomain of each row, if it is a file.
    pub fn read(&self) -> Result<Option<Vec<u32>>> {
        let Self::File(path) = self else { return Ok(None) };
        let Input { matrix, origin } = Input::read_vectors(path)?;
        let (name, (rows, columns)) = (format!("the partition ({origin})"), matrix.shape());
        require!(rows.min(columns) <= 1, "{name} is {rows} x {columns}, but must be one column");
        let numbers = real_numbers(matrix, &name)?;
        for &number in numbers.values() {
            require!(
                f64::from(number as u32) == number,
                "{name} holds {number}, which is no whole number from 0 to 2^32 - 1"
            );
        }
        Ok(Some(memory::collect(numbers.values().iter().map(|&number| number as u32))?))
    }
}
