//! Runs the binary in a folder of its own, on files that are written and read without axeb.

#![allow(dead_code, reason = "each test file uses a part")]

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use axeb::C64;
use serde_json::Value;
use tempfile::TempDir;

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// A folder with the system in `a.mtx` and `b.mtx`.
    pub fn with(system: &System) -> Self {
        let folder = Self::new();
        let entries = system.entries.iter();
        let is_complex = entries.clone().any(|entry| entry.2.im != 0.0);
        let mut text = banner("coordinate", is_complex);
        text += &format!("{0} {0} {1}\n", system.rows(), entries.len());
        for &(row, column, value) in entries {
            text += &format!("{} {} {}\n", row + 1, column + 1, spell(value, is_complex));
        }
        folder.write("a.mtx", &text);
        folder.write_columns("b.mtx", &system.b);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write_columns(&self, name: &str, columns: &[Vec<C64>]) {
        let values = columns.concat();
        let is_complex = values.iter().any(|value| value.im != 0.0);
        let mut text = banner("array", is_complex);
        text += &format!("{} {}\n", columns[0].len(), columns.len());
        text.extend(values.iter().map(|&value| spell(value, is_complex) + "\n"));
        self.write(name, &text);
    }

    pub fn read_columns(&self, name: &str) -> Vec<Vec<C64>> {
        let text = self.read(name);
        let mut lines = text
            .lines()
            .skip(1)
            .map(|line| line.split(' ').map(|field| field.parse().unwrap()).collect::<Vec<f64>>());
        let rows = lines.next().unwrap()[0] as usize;
        let values: Vec<_> =
            lines.map(|parts| C64::new(parts[0], parts.get(1).copied().unwrap_or(0.0))).collect();
        values.chunks(rows).map(<[C64]>::to_vec).collect()
    }

    /// `AXEB_BIN` names another build to test.
    pub fn command(&self, arguments: &str) -> Command {
        let binary = std::env::var_os("AXEB_BIN").unwrap_or(env!("CARGO_BIN_EXE_axeb").into());
        let mut command = Command::new(std::path::absolute(binary).unwrap());
        command.current_dir(&self.0).args(arguments.split_whitespace());
        command
    }

    pub fn run(&self, arguments: &str) -> Run {
        Run::of(&mut self.command(arguments))
    }

    /// Solves the folder's system into `x.mtx`. Gives the JSON, and the residual of that file.
    pub fn solve(&self, system: &System, options: &str) -> (Value, f64) {
        let run = self.run(&format!("solve a.mtx b.mtx -o x.mtx --json {options}"));
        (run.succeeds().json(), system.worst_residual(&self.read_columns("x.mtx")))
    }
}

fn banner(layout: &str, is_complex: bool) -> String {
    let field = if is_complex { "complex" } else { "real" };
    format!("%%MatrixMarket matrix {layout} {field} general\n")
}

fn spell(value: C64, is_complex: bool) -> String {
    if is_complex { format!("{:e} {:e}", value.re, value.im) } else { format!("{:e}", value.re) }
}

#[derive(Debug)]
pub struct Run {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        Self {
            status: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// Off a terminal, a success has nothing to say on stderr.
    #[track_caller]
    pub fn succeeds(&self) -> &Self {
        assert!(self.status == Some(0) && self.stderr.is_empty(), "{self:#?}");
        self
    }

    #[track_caller]
    pub fn fails(&self, status: i32, message: &str) -> &Self {
        assert!(self.status == Some(status) && self.stderr.contains(message), "{self:#?}");
        self
    }

    #[track_caller]
    pub fn prints(&self, text: &str) -> &Self {
        assert!(self.stdout.contains(text), "{self:#?}");
        self
    }

    /// Fails unless stdout is one JSON value and no more.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

pub struct System {
    pub entries: Vec<(usize, usize, C64)>,
    /// Its columns.
    pub b: Vec<Vec<C64>>,
}

impl System {
    /// Convection and diffusion on a 6 x 6 grid, for which ILU(0) is not exact.
    pub fn grid(diagonal: C64) -> Self {
        const SIDE: usize = 6;
        let mut entries = Vec::new();
        for cell in 0..SIDE * SIDE {
            entries.push((cell, cell, diagonal));
            let left = (cell % SIDE > 0).then(|| cell - 1);
            for neighbour in [left, cell.checked_sub(SIDE)].into_iter().flatten() {
                entries.push((cell, neighbour, C64::from(-1.3)));
                entries.push((neighbour, cell, C64::from(-0.7)));
            }
        }
        Self { entries, b: vec![wave(SIDE * SIDE, 1.0)] }
    }

    pub fn real_grid() -> Self {
        Self::grid(C64::from(4.1))
    }

    /// A small real system from its rows. Zeros are not stored.
    pub fn from_rows<const N: usize>(a: [[f64; N]; N], b: [f64; N]) -> Self {
        let places = (0..N).flat_map(|row| (0..N).map(move |column| (row, column)));
        let stored = places.filter(|&(row, column)| a[row][column] != 0.0);
        Self {
            entries: stored.map(|(row, column)| (row, column, a[row][column].into())).collect(),
            b: vec![b.map(C64::from).to_vec()],
        }
    }

    pub fn rows(&self) -> usize {
        self.b[0].len()
    }

    /// The largest `|b - A x| / |b|` of any column.
    pub fn worst_residual(&self, x: &[Vec<C64>]) -> f64 {
        assert_eq!(x.len(), self.b.len());
        let norm = |vector: &[C64]| vector.iter().map(C64::norm_sqr).sum::<f64>().sqrt();
        let residuals = self.b.iter().zip(x).map(|(b, x)| {
            let mut r = b.clone();
            for &(row, column, value) in &self.entries {
                r[row] -= value * x[column];
            }
            norm(&r) / norm(b)
        });
        residuals.max_by(f64::total_cmp).unwrap()
    }
}

pub fn wave(len: usize, frequency: f64) -> Vec<C64> {
    (0..len).map(|row| (frequency * row as f64).cos().into()).collect()
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}
