//! Times triangular solves on both sides.

use axeb::{
    Buffer, Device, DeviceChoice, DevicePattern, Layout, Operation, Options, Random, RightSides,
    SparseMatrix, Triangle, TriangularForm, TriangularSolver,
};

use crate::Result;
use crate::measurement::{side_by_side, three_digits};
use crate::peer::triangular::{Peer, default_stream};
use crate::peer::{Real, relative_difference};
use crate::problem::Problem;

const HEADER: &str = "| problem | analysis | 1 | 8 by rows | 64 by rows | 8 by columns | 64 by columns | analysis + 10 | axeb's analysis from the host |";
const CASES: [(usize, Layout); 5] = [
    (1, Layout::RowMajor),
    (8, Layout::RowMajor),
    (64, Layout::RowMajor),
    (8, Layout::ColumnMajor),
    (64, Layout::ColumnMajor),
];
/// The right-hand sides repeat after so many values, and so many of the solutions are compared.
const SAMPLE_VALUES: usize = 4_000_037;

/// One side of the comparison, whose values are on the device.
pub trait Substitution<T> {
    /// From the pattern to a solver that is ready.
    fn analysis_ms(&self) -> Result<f64>;
    fn solve_ms(&mut self, b: &Buffer<T>, x: &mut Buffer<T>, sides: RightSides<T>) -> Result<f64>;
}

/// Times queued work.
pub fn synchronized_ms<R>(device: &Device, mut work: impl FnMut() -> Result<R>) -> Result<f64> {
    device.synchronize()?;
    axeb::bench::median_ms(|| {
        let kept = work()?;
        device.synchronize()?;
        Ok(kept)
    })
}

struct Ours<'a, T> {
    lower: &'a SparseMatrix<T>,
    form: TriangularForm,
    options: Options,
    indices: [Buffer<u32>; 2],
    values: Buffer<T>,
    solver: TriangularSolver<T>,
}

impl<'a, T: Real> Ours<'a, T> {
    fn new(device: &Device, lower: &'a SparseMatrix<T>, is_transposed: bool) -> Result<Self> {
        let operation = if is_transposed { Operation::Transposed } else { Operation::Plain };
        let form = TriangularForm { operation, ..TriangularForm::new(Triangle::Lower) };
        let options = Options { device: DeviceChoice::Open(device.clone()), ..Options::default() };
        let solver = TriangularSolver::new(lower, &form, &options)?;
        let indices = [
            device.upload(lower.pattern().row_starts())?,
            device.upload(lower.pattern().columns())?,
        ];
        Ok(Self { lower, form, options, indices, values: device.upload(lower.values())?, solver })
    }

    fn ready_ms(&self, analyze: impl Fn() -> Result<TriangularSolver<T>>) -> Result<f64> {
        synchronized_ms(self.values.device(), || {
            let mut solver = analyze()?;
            solver.update_on_device(&self.values)?;
            Ok(solver)
        })
    }

    fn host_analysis_ms(&self) -> Result<f64> {
        self.ready_ms(|| Ok(TriangularSolver::analyze(self.lower, &self.form, &self.options)?))
    }
}

impl<T: Real> Substitution<T> for Ours<'_, T> {
    fn analysis_ms(&self) -> Result<f64> {
        self.ready_ms(|| {
            // The solver keeps its pattern, so each is given a copy.
            let [starts, columns] =
                self.indices.each_ref().map(|array| array.device().duplicate(array));
            let pattern = DevicePattern::new(starts?, columns?, 1)?;
            Ok(TriangularSolver::analyze_on_device(&pattern, &self.form, &self.options)?)
        })
    }

    fn solve_ms(&mut self, b: &Buffer<T>, x: &mut Buffer<T>, sides: RightSides<T>) -> Result<f64> {
        synchronized_ms(b.device(), || Ok(self.solver.solve_on_device(b, x, sides)?))
    }
}

/// In CSR.
pub fn lower_triangle<T: axeb::Scalar>(a: &SparseMatrix<T>) -> Result<SparseMatrix<T>> {
    let entries: Vec<_> = a.triplets().filter(|entry| entry.column <= entry.row).collect();
    Ok(SparseMatrix::from_triplets((a.rows(), a.columns()), 1, &entries)?)
}

/// Prints two rows for each problem: for its lower triangle, and for that one's transpose.
pub fn print_table(problems: &[Problem], with_peer: bool, on_cpu: bool) -> Result<()> {
    let device = if on_cpu { Device::cpu(None)? } else { default_stream()? };
    println!("{device}, in ms\n\n{HEADER}\n{}|", "|---".repeat(CASES.len() + 4));
    for problem in problems {
        let lower = lower_triangle(&problem.load()?.a)?;
        for (is_transposed, suffix) in [(false, ""), (true, ", transposed")] {
            let cells = match problem.is_single {
                true => compare(&device, &lower.cast::<f32>()?, is_transposed, with_peer)?,
                false => compare(&device, &lower, is_transposed, with_peer)?,
            };
            println!("| {problem}{suffix} | {} |", cells.join(" | "));
        }
    }
    Ok(())
}

fn compare<T: Real>(
    device: &Device,
    lower: &SparseMatrix<T>,
    is_transposed: bool,
    with_peer: bool,
) -> Result<Vec<String>> {
    let mut side = Ours::new(device, lower, is_transposed)?;
    let (ours, solutions) = measure(&mut side, device, lower.rows())?;
    let from_host = [three_digits(side.host_analysis_ms()?)];
    if !with_peer {
        return Ok(ours.into_iter().map(three_digits).chain(from_host).collect());
    }
    let (theirs, expected) =
        measure(&mut Peer::new(device, lower, is_transposed)?, device, lower.rows())?;
    let agrees = relative_difference(&solutions, &expected) <= T::EPSILON.sqrt();
    if !agrees {
        return Err("the two sides' solutions differ".into());
    }
    Ok(ours.into_iter().zip(theirs).map(side_by_side).chain(from_host).collect())
}

/// The times of a row of the table, and a sample of each case's solutions.
fn measure<T: Real>(
    side: &mut dyn Substitution<T>,
    device: &Device,
    rows: usize,
) -> Result<(Vec<f64>, Vec<T>)> {
    let (mut times, mut samples) = (vec![side.analysis_ms()?], Vec::new());
    let random = Random::new(0).vector::<T>(SAMPLE_VALUES)?;
    for (count, layout) in CASES {
        let len = rows * count;
        let (mut b, mut x) = (device.zeros(len)?, device.zeros(len)?);
        for first in (0..len).step_by(SAMPLE_VALUES) {
            b.write_at(first, &random[..SAMPLE_VALUES.min(len - first)])?;
        }
        times.push(side.solve_ms(&b, &mut x, RightSides { count, layout, scale: T::ONE })?);
        let mut sample = vec![T::ZERO; SAMPLE_VALUES.min(len)];
        x.read_at((len - sample.len()) / 2, &mut sample)?;
        samples.append(&mut sample);
    }
    times.push(times[0] + 10.0 * times[1]);
    Ok((times, samples))
}
