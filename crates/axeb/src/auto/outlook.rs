//! What iterating and factoring are each likely to cost, before either is analysed.

use axeb_core::memory;
use axeb_direct::Form;
use axeb_graph::elimination::Estimate;

use super::survey::Survey;
use crate::cost::{CYCLE_LEVELS, FactorWork, Forecast};
use crate::{Cause, Method, Options, Precond, Scalar, SparseMatrix};

/// The host's analysis, for each block row and each block: of a complete factorisation, and of an
/// iteration without sweeps and with them.
const ORDER_MS: [f64; 2] = [6e-4, 2.5e-5];
const LAYOUT_MS: [[f64; 2]; 2] = [[2e-5, 3e-6], [6e-5, 8e-6]];
/// A core needs this many block rows to add to the speed of an ordering, which grows as this power.
const CORE_ROWS: f64 = 1e4;
const ORDER_SCALING: f64 = 0.35;
/// Placing each value in its front, and with pivots also matching and scaling each row and value.
const PLACE_MS: f64 = 1e-5;
const MATCH_MS: [f64; 2] = [3e-4, 1.5e-5];
/// An incomplete factorisation costs one more iteration for so many blocks in a row.
const BLOCKS_PER_ITERATION: f64 = 5.0;
/// Rows count as no longer than this.
const MOST_CLIQUE: f64 = 200.0;
/// BiCGStab with ILU(0) gains a digit in the graph's diameter over this many iterations,
const DIAMETER_DIGITS: f64 = 32.0;
/// and as much in one as Jacobi's method does in so many.
const JACOBI_STEPS: f64 = 6.0;
const LEAST_ITERATIONS: f64 = 3.0;
/// It takes this many times longer on a symmetric matrix that is far from diagonal dominance, and
/// on any that is doubtful.
const STIFF_BOUND: f64 = 1.5;
const STIFF_PENALTY: f64 = 3.0;
const DOUBTFUL_PENALTY: f64 = 2.0;
/// A fixed boundary gives constants an energy near the inverse of the diameter. With under this share
/// of that, the matrix floats, and takes this many times longer.
const FLOATING_BOUND: f64 = 0.05;
const FLOATING_PENALTY: f64 = 2.5;
/// If there is a pressure for CPR to find, ILU(0) alone takes so many times longer than on other matrices.
const PRESSURE_PENALTY: f64 = 2.0;
/// So it does on a matrix that floats, or on a mesh: one whose longest row is over so many times a typical one.
const RAGGED_PENALTY: f64 = 2.2;
const RAGGED_BOUND: f64 = 1.3;
/// Multigrid is always allowed so many times its usual iterations.
const MULTIGRID_LENIENCE: f64 = 2.0;
/// Beside the CPU's costs, a GPU takes so many times as long for an iteration with Jacobi, whose vectors
/// weigh more there, and for the levels of multigrid.
const GPU_JACOBI_SHARE: f64 = 1.4;
const GPU_LEVELS_SHARE: f64 = 0.6;
/// On a GPU a row has one warp at most, and in multigrid one thread. For each block of the longest row, that
/// is the least time of an iteration and what it adds to the set-up: without multigrid, and with it.
const GPU_LONG_ROW_MS: [[f64; 2]; 2] = [[6e-6, 5e-5], [7e-5, 5e-4]];
/// The factor, with the updates that live beside it.
const MEMORY_MARGIN: f64 = 1.6;

/// A preconditioned Krylov method, measured by BiCGStab with ILU(0).
#[derive(Clone, Copy)]
pub(super) struct Iteration {
    pub method: Method,
    pub precond: Precond,
    /// The cost of an iteration, and the number of them.
    step: f64,
    count: f64,
}

/// The same with multigrid, whose iterations do not grow with the size.
#[derive(Clone, Copy)]
struct Multigrid {
    /// Its `count` is for each digit.
    iteration: Iteration,
    /// The cost of building the levels, beyond that of an update.
    build: f64,
    update: f64,
}

impl Multigrid {
    const DIFFUSION: Self = Self::new(Method::Cg, Precond::Amg, [1.4, 1.9, 22.0, 14.0]);
    const NEGATED: Self = Self::new(Method::Bicgstab, Precond::Amg, [2.8, 1.1, 22.0, 14.0]);
    const TRANSPORT: Self = Self::new(Method::Bicgstab, Precond::Amg, [3.5, 2.0, 32.0, 16.0]);
    const SOLID: Self = Self::new(Method::Cg, Precond::Amg, [0.6, 6.0, 3.0, 9.0]);
    const RESERVOIR: Self = Self::new(Method::Bicgstab, Precond::Cpr, [2.4, 1.0, 8.0, 6.0]);

    const fn new(method: Method, precond: Precond, [step, count, build, update]: [f64; 4]) -> Self {
        Self { iteration: Iteration { method, precond, step, count }, build, update }
    }

    fn suiting(survey: &Survey) -> Option<Self> {
        match survey.form {
            Form::General if survey.has_blocks() => Some(Self::RESERVOIR),
            Form::Cholesky if survey.is_diffusive() => Some(Self::DIFFUSION),
            Form::Cholesky if survey.has_blocks() => Some(Self::SOLID),
            Form::Hermitian if survey.is_diffusive() => Some(Self::NEGATED),
            Form::General if survey.is_diffusive() => Some(Self::TRANSPORT),
            _ => None,
        }
    }
}

impl Iteration {
    const BICGSTAB: Self =
        Self { method: Method::Bicgstab, precond: Precond::Ilu0, step: 1.0, count: 1.0 };
    const CG: [Self; 2] = [
        Self { method: Method::Cg, precond: Precond::Ic0, step: 0.55, count: 1.5 },
        Self { method: Method::Cg, precond: Precond::Jacobi, step: 0.22, count: 5.5 },
    ];
    const MINRES: Self =
        Self { method: Method::Minres, precond: Precond::Jacobi, step: 0.28, count: 5.5 };

    /// Those that suit a matrix, the surest first.
    pub fn suiting(survey: &Survey) -> &'static [Self] {
        match survey.form {
            Form::Cholesky => &Self::CG,
            Form::Hermitian if survey.is_indefinite() => &[Self::MINRES, Self::BICGSTAB],
            _ => &[Self::BICGSTAB],
        }
    }
}

/// Times are for all the solves that are expected.
pub(super) struct Outlook {
    /// The quickest.
    pub iteration: Iteration,
    pub iteration_ms: f64,
    /// The part of that which is lost even if it is given up at once.
    pub set_up_ms: f64,
    pub factor_ms: f64,
    /// The iterations of one solve that cost as much as its share of the factorisation.
    pub allowance: f64,
    /// Whether the host could hold the factor.
    pub fits: bool,
}

impl Outlook {
    /// That of the best iteration without multigrid, and that of one with it if it is better.
    pub fn of<T: Scalar>(
        a: &SparseMatrix<T>,
        survey: &Survey,
        options: &Options,
    ) -> Result<(Self, Option<Self>), Cause> {
        let Estimate { entries, flops, diameter } = Estimate::of(a.pattern(), a.block_size())?;
        let (rows, blocks) = (a.pattern().rows().max(1) as f64, a.pattern().columns().len() as f64);
        let host_ms = |[row, block]: [f64; 2]| row * rows + block * blocks;
        let (sides, solves) = (survey.form.sides() as f64, f64::from(options.expected_solves));
        // Some of the solves have new values, and some only a new right-hand side.
        let updates = solves.sqrt();

        let work = FactorWork {
            entries: sides * entries,
            flops: sides * flops,
            levels: rows.log2(),
            is_pivoted: survey.form != Form::Cholesky,
        };
        let factor = Forecast::of_factor(a, work, options);
        let factors_on_gpu = factor.uses_gpu(&options.device);
        let cores = (rows / CORE_ROWS).clamp(1.0, options.thread_count() as f64);
        let analysis_ms =
            host_ms(ORDER_MS) / cores.powf(ORDER_SCALING) + values_ms(a, work.is_pivoted);
        let factor_ms = analysis_ms + updates * factor.each_ms(factors_on_gpu);
        let fits = memory::check_fit::<T>((MEMORY_MARGIN * work.entries) as usize).is_ok();

        let iterations = likely_iterations::<T>(survey, diameter, options)?;
        let [longest_row, typical_row] =
            survey.row_lengths().map(|len| len / a.block_size() as f64);
        // The neighbours of a long row tend to depend on one another, but not those of a dense one.
        let sweep_levels = diameter.max(longest_row.min(MOST_CLIQUE));
        let with = |iteration: Iteration, multigrid: Option<(Multigrid, f64)>| {
            let has_sweeps = !matches!(iteration.precond, Precond::Jacobi | Precond::Amg);
            let levels = if has_sweeps { sweep_levels } else { 1.0 }
                + multigrid.map_or(0.0, |_| CYCLE_LEVELS);
            let of = |count| {
                Forecast::of_iterations(
                    a,
                    survey.is_scattered(),
                    levels,
                    count * iteration.step,
                    options,
                )
            };
            let count = multigrid.map_or(iterations * iteration.count, |(_, count)| count);
            let is_on_gpu = of(count).uses_gpu(&options.device);
            let share = |on_gpu: f64| if is_on_gpu { on_gpu } else { 1.0 };
            let mut step_ms = of(1.0).each_ms(is_on_gpu) - of(0.0).each_ms(is_on_gpu);
            if iteration.precond == Precond::Jacobi {
                step_ms *= share(GPU_JACOBI_SHARE);
            }
            let [long_step_ms, long_set_up_ms] = GPU_LONG_ROW_MS[usize::from(multigrid.is_some())]
                .map(|ms| if is_on_gpu { ms * longest_row } else { 0.0 });
            let update = if has_sweeps {
                typical_row.min(MOST_CLIQUE) / BLOCKS_PER_ITERATION / iteration.step
            } else {
                0.0
            };
            let levels_ms = multigrid.map_or(0.0, |(Multigrid { build, update, .. }, _)| {
                share(GPU_LEVELS_SHARE) * (build + updates * update) * step_ms / iteration.step
            });
            let set_up_ms = host_ms(LAYOUT_MS[usize::from(has_sweeps)])
                + levels_ms
                + long_set_up_ms
                + updates * of(update).each_ms(is_on_gpu);
            let step_ms = step_ms.max(long_step_ms);
            // A start that both would pay favours neither.
            let start_ms =
                |is_needed: bool| factor.start_ms(is_needed && is_on_gpu != factors_on_gpu);
            let (set_up_ms, factor_ms) =
                (set_up_ms + start_ms(is_on_gpu), factor_ms + start_ms(factors_on_gpu));
            let iteration_ms = set_up_ms + solves * count * step_ms;
            Self {
                iteration,
                iteration_ms,
                set_up_ms,
                factor_ms,
                allowance: factor_ms / (solves * step_ms),
                fits,
            }
        };
        let loss_ms = |outlook: &Self| outlook.iteration_ms - outlook.factor_ms;
        let (as_usual, digits) =
            (|&iteration: &Iteration| with(iteration, None), options.digits::<T>()?);
        let plain = Iteration::suiting(survey).iter().map(as_usual);
        let plain = plain.min_by(|a, b| loss_ms(a).total_cmp(&loss_ms(b)));
        let plain = plain.expect("some iteration suits any matrix");
        let multigrid = Multigrid::suiting(survey).map(|multigrid| {
            let count = LEAST_ITERATIONS + digits * multigrid.iteration.count;
            let own = with(multigrid.iteration, Some((multigrid, count)));
            // It is allowed as long as the better of the others would take.
            let allowance = own.allowance * (plain.iteration_ms / plain.factor_ms).min(1.0);
            Self { allowance: allowance.max(MULTIGRID_LENIENCE * count), ..own }
        });
        let is_ragged = longest_row > RAGGED_BOUND * typical_row;
        let penalty = |own: &Self| match own.iteration.precond.is_cpr() {
            true => PRESSURE_PENALTY,
            false if is_ragged || is_floating(survey, diameter) => RAGGED_PENALTY,
            false => 1.0,
        };
        let multigrid = multigrid
            .filter(|own| loss_ms(own) < penalty(own) * plain.iteration_ms - plain.factor_ms);
        Ok((plain, multigrid))
    }
}

/// The part of a factorisation's analysis that goes by scalars, not blocks.
fn values_ms<T: Scalar>(a: &SparseMatrix<T>, is_pivoted: bool) -> f64 {
    let (rows, values) = (a.rows() as f64, a.values().len() as f64);
    let match_ms = if is_pivoted { MATCH_MS[0] * rows + MATCH_MS[1] * values } else { 0.0 };
    PLACE_MS * values + match_ms
}

fn is_floating(survey: &Survey, diameter: f64) -> bool {
    survey.energy_of_constants() * diameter < FLOATING_BOUND
}

/// Those of BiCGStab with ILU(0).
fn likely_iterations<T: Scalar>(
    survey: &Survey,
    diameter: f64,
    options: &Options,
) -> Result<f64, Cause> {
    let digits = options.digits::<T>()?;
    let by_dominance = 1.0 / (JACOBI_STEPS * survey.jacobi_bound().min(1.0).log10()).abs();
    let penalty = match survey.form {
        _ if survey.is_doubtful() => DOUBTFUL_PENALTY,
        Form::Cholesky | Form::Hermitian if survey.jacobi_bound() > STIFF_BOUND => STIFF_PENALTY,
        Form::Cholesky if is_floating(survey, diameter) => FLOATING_PENALTY,
        _ => 1.0,
    };
    Ok(penalty * (LEAST_ITERATIONS + digits * (diameter / DIAMETER_DIGITS).min(by_dominance)))
}
