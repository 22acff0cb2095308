//! A factor on a device.

use std::sync::Arc;

use axeb_core::{
    Cancel, Error, Pattern, Result, Scalar, SparseMatrix, count_columns, memory, require,
};
use axeb_device::{Buffer, Device};
use axeb_graph::matching::{Matching, Weights, plain_scales};
use axeb_kernels::Ptr;
use axeb_kernels::frontal::{Form, Verdict};

use crate::arena::Arena;
use crate::export::Columns;
use crate::last_resort::LastResort;
use crate::scaling::Scaling;
use crate::sides::Sides;
use crate::{Part, Pivots, Plan, Symbolic, WholeMatrix, cpu, gpu};

enum Engine<T> {
    Cpu(cpu::Factorizer<T>, cpu::HostFactor<T>),
    Gpu(gpu::Factorizer<T>, Box<gpu::Substitutions<T>>),
    /// The GPU factors, and the host keeps the factor and solves with it.
    OutOfCore(gpu::Factorizer<T>, cpu::HostFactor<T>),
}

/// How the pivots of a factor look.
#[derive(Clone, Copy, Debug)]
pub struct PivotSizes {
    /// How many were noise, and have been replaced.
    pub perturbed: usize,
    /// The smallest, on a scale on which the matrix's rows have entries up to 1.
    pub least: f64,
}

/// Room for a factor, and the factor once there is one.
pub struct Factorization<T> {
    device: Device,
    symbolic: Arc<Symbolic>,
    arena: Arc<Arena>,
    engine: Engine<T>,
    scaling: Option<Scaling<T>>,
    /// It stands in for the engine's factor until the next factorisation.
    last_resort: Option<LastResort<T>>,
    /// There once a factorisation has gone through.
    sizes: Option<PivotSizes>,
}

impl<T: Scalar> Factorization<T> {
    /// Takes all memory. The device is of the kind that the plan was made for, and the pattern is
    /// the one that was analysed.
    pub fn new(device: &Device, plan: &Plan<T>, pattern: (&Pattern, usize)) -> Result<Self> {
        let Plan { symbolic, arena, steps, .. } = plan;
        require!(
            steps.is_some() == device.gpu_info().is_some(),
            "the plan is for another kind of device"
        );
        let is_scaled = symbolic.form() != Form::Cholesky;
        let scaling = is_scaled.then(|| Scaling::new(device, symbolic, pattern)).transpose()?;
        let on_host =
            || cpu::HostFactor::new(symbolic, if device.is_rehearsal() { 0 } else { arena.len });
        let on_gpu =
            steps.as_ref().map(|steps| gpu::Factorizer::new(device, symbolic, steps, arena));
        let engine = match on_gpu.transpose()? {
            None => Engine::Cpu(
                device.install(0, || cpu::Factorizer::new(symbolic, arena))?,
                on_host()?,
            ),
            Some(factorizer) if plan.is_out_of_core() => Engine::OutOfCore(factorizer, on_host()?),
            Some(factorizer) => {
                let scales =
                    scaling.as_ref().map_or([Ptr::NULL; 2], |own| own.scales().map(Buffer::ptr));
                let substitutions = gpu::Substitutions::new(&factorizer, plan, scales)?;
                Engine::Gpu(factorizer, Box::new(substitutions))
            }
        };
        let (device, symbolic, arena) = (device.clone(), Arc::clone(symbolic), Arc::clone(arena));
        Ok(Self { device, symbolic, arena, engine, scaling, last_resort: None, sizes: None })
    }

    /// Its analysis.
    pub fn symbolic(&self) -> &Arc<Symbolic> {
        &self.symbolic
    }

    /// Limits the scratch that a GPU takes to solve for several right-hand sides at once.
    pub fn limit_scratch(&mut self, bytes: usize) {
        if let Engine::Gpu(_, substitutions) = &mut self.engine {
            substitutions.scratch_bytes = bytes;
        }
    }

    /// Has it refuse work until it is factored again.
    pub fn forget(&mut self) {
        (self.sizes, self.last_resort) = (None, None);
    }

    /// Factors a matrix of the analysed pattern, with no allocation. Its values are finite, and it
    /// is taken to have the form's symmetry.
    pub fn factor(&mut self, a: &WholeMatrix<T>, cancel: &Cancel) -> Result<()> {
        a.values().expect("the matrix", &self.device, self.symbolic.stored_values)?;
        self.forget();
        let device = self.device.clone();
        // SAFETY: the values were checked just now.
        let verdict = device
            .install_for_values(self.arena.len, || unsafe { self.run(a.values().ptr(), cancel) })?;
        if let Some(column) = verdict.fault() {
            return Err(Error::NotPositiveDefinite { row: self.symbolic.order[column] as usize });
        }
        let least = match (&self.engine, self.symbolic.form()) {
            (Engine::Gpu(_, substitutions), Form::Cholesky) => substitutions.least_share(a)?,
            (Engine::Cpu(_, host) | Engine::OutOfCore(_, host), Form::Cholesky) => {
                a.least_share(&host.pivots, &self.symbolic.order)?
            }
            _ => verdict.least_pivot(),
        };
        self.sizes = Some(PivotSizes { perturbed: verdict.perturbed as usize, least });
        Ok(())
    }

    /// `values` are those of the analysed pattern, on the device.
    unsafe fn run(&mut self, mut values: Ptr<T>, cancel: &Cancel) -> Result<Verdict> {
        let analysis = (&*self.symbolic, &*self.arena);
        // SAFETY, throughout: the caller's contract, and the CPU's values are host memory.
        if let Some(scaling) = &mut self.scaling {
            unsafe { scaling.load(values)? };
            values = scaling.values.ptr();
        }
        let (verdict, host) = match &mut self.engine {
            Engine::Gpu(factorizer, _) => {
                return unsafe { factorizer.run(values, &mut [], cancel) };
            }
            Engine::Cpu(factorizer, host) => {
                (unsafe { factorizer.run(analysis, values, host, cancel)? }, host)
            }
            Engine::OutOfCore(factorizer, host) => {
                let verdict = unsafe { factorizer.run(values, &mut host.memory, cancel)? };
                match self.symbolic.form() {
                    Form::Cholesky => {
                        Columns::new(analysis, &host.memory).read_diagonal(&mut host.pivots)
                    }
                    _ => factorizer.pivots.read(&mut host.pivots)?,
                }
                (verdict, host)
            }
        };
        for (scales, copy) in self.scaling.iter().flat_map(Scaling::scales).zip(&mut host.scales) {
            scales.read(copy)?;
        }
        Ok(verdict)
    }

    /// Factors the same matrix again on the host, with pivots delayed until they are stable.
    pub fn delay_pivots(&mut self, a: &WholeMatrix<T>, cancel: &Cancel) -> Result<()> {
        self.sizes()?;
        let Some(scaling) = &self.scaling else {
            return Err(Error::Invalid("Cholesky delays no pivots".to_owned()));
        };
        let (scaled, scales) =
            (a.with_values(&scaling.values)?, self.scales()?.unwrap_or_default());
        let factor = || LastResort::new(&self.symbolic, &scaled, scales, cancel);
        let last_resort = self.last_resort.insert(self.device.install(self.arena.len, factor)?);
        let least =
            last_resort.pivots().iter().map(|pivot| pivot.abs()).fold(f64::INFINITY, f64::min);
        self.sizes = Some(PivotSizes { perturbed: 0, least });
        Ok(())
    }

    /// The entries of the factor, if its pivots have been delayed.
    pub fn delayed_entries(&self) -> Option<u64> {
        self.last_resort.as_ref().map(LastResort::entries)
    }

    /// An error unless the last factorisation went through.
    pub fn sizes(&self) -> Result<PivotSizes> {
        self.sizes
            .ok_or_else(|| Error::Invalid("the last update failed: update again first".to_owned()))
    }

    /// Those of the rows and of the columns of the matrix that was factored, unless it was not scaled.
    pub fn scales(&self) -> Result<Option<[Vec<f64>; 2]>> {
        let Some([rows, columns]) = self.scaling.as_ref().map(Scaling::scales) else {
            return Ok(None);
        };
        Ok(Some([rows.to_vec()?, columns.to_vec()?]))
    }

    /// The scales of the columns by plain equilibration or by a matching, whichever is first unlike
    /// those that the matrix was factored with.
    pub fn other_scales(&self, a: &WholeMatrix<T>, cancel: &Cancel) -> Result<Option<Vec<f64>>> {
        /// The most that the ratios of two scalings may spread, if they are alike.
        const ALIKE: f64 = 1024.0;
        let Some([_, present]) = self.scales()? else { return Ok(None) };
        let is_unlike = |other: &Vec<f64>| {
            let ratios = || other.iter().zip(&present).map(|(other, present)| other / present);
            ratios().fold(0.0, f64::max) > ALIKE * ratios().fold(f64::INFINITY, f64::min)
        };
        let (a, is_symmetric) =
            (Weights::of(&a.to_host()?)?, self.symbolic.form() != Form::General);
        let plain = plain_scales(&a, is_symmetric, cancel)?;
        if is_unlike(&plain) {
            return Ok(Some(plain));
        }
        let is_unmatched = !is_symmetric && !self.symbolic.pivoting.pairs.is_empty();
        let matching = is_unmatched.then(|| Matching::of::<T>(&a, cancel)).transpose()?;
        Ok(matching.map(|matching| matching.column_scales).filter(is_unlike))
    }

    /// Has later factorisations start from other scales of the columns. Returns those that they replace.
    pub fn rescale(&mut self, scales: &[f64]) -> Result<Vec<f64>> {
        self.forget();
        self.scaling.as_mut().map_or(Ok(Vec::new()), |scaling| scaling.start_from(scales))
    }

    /// The number of columns in `len` values, if the factor can solve for them.
    fn check_solve(&self, part: Part, len: usize) -> Result<usize> {
        self.sizes()?;
        if part.is_triangle() {
            self.check_cholesky()?;
        }
        count_columns("x", len, self.symbolic.rows())
    }

    fn check_cholesky(&self) -> Result<()> {
        require!(
            self.symbolic.form() == Form::Cholesky,
            "only the method cholesky has a triangular factor"
        );
        Ok(())
    }

    /// Queues a solve for the columns of `b`.
    pub fn solve(&mut self, part: Part, b: &Buffer<T>, x: &mut Buffer<T>) -> Result<()> {
        let count = self.check_solve(part, x.len())?;
        x.expect("x", &self.device, x.len())?;
        b.expect("b", &self.device, x.len())?;
        if self.device.gpu_info().is_some() && self.on_gpu().is_none() {
            let mut vectors = b.to_vec()?;
            self.solve_on_host(part, &mut vectors, None)?;
            return x.write(&vectors);
        }
        // SAFETY: the vectors were checked just now.
        unsafe { self.substitute(Sides { input: b.ptr(), output: x.ptr(), count, part }) }
    }

    /// [`Factorization::solve`] in place, for columns in host memory. A factor on a GPU overwrites
    /// `spare`, a vector there, or else takes one.
    pub fn solve_on_host(
        &mut self,
        part: Part,
        x: &mut [T],
        spare: Option<&mut Buffer<T>>,
    ) -> Result<()> {
        let (count, first, rows) =
            (self.check_solve(part, x.len())?, Ptr(x.as_mut_ptr()), self.symbolic.rows());
        let Some(substitutions) = self.on_gpu() else {
            // SAFETY: the factor is in host memory too.
            return unsafe { self.substitute(Sides { input: first, output: first, count, part }) };
        };
        let spare = match spare {
            Some(spare) => spare,
            None => &mut self.device.scratch(rows)?,
        };
        spare.expect("the spare vector", &self.device, rows)?;
        // SAFETY: the engine holds the arena, which has been factored.
        unsafe { substitutions.run_from_host(part, x, spare) }
    }

    fn on_gpu(&self) -> Option<&gpu::Substitutions<T>> {
        match (&self.engine, &self.last_resort) {
            (Engine::Gpu(_, substitutions), None) => Some(substitutions),
            _ => None,
        }
    }

    /// `sides` are where the factor is.
    unsafe fn substitute(&mut self, sides: Sides<T>) -> Result<()> {
        let analysis = (&*self.symbolic, &*self.arena);
        // SAFETY, throughout: the caller's contract.
        match (&self.last_resort, &mut self.engine) {
            (Some(last_resort), _) => unsafe { last_resort.solve(&self.symbolic, sides) },
            (None, Engine::Gpu(_, substitutions)) => unsafe { substitutions.run(sides) },
            (None, Engine::Cpu(_, host) | Engine::OutOfCore(_, host)) => self
                .device
                .install_for_values(host.memory.len(), || unsafe { host.solve(analysis, sides) }),
        }
    }

    /// The pivots, which give the determinant and the inertia.
    pub fn pivots(&self) -> Result<Pivots<T>> {
        self.sizes()?;
        let list = match (&self.last_resort, &self.engine) {
            (Some(last_resort), _) => memory::collect(last_resort.pivots().iter().copied())?,
            (None, Engine::Cpu(_, host) | Engine::OutOfCore(_, host)) => {
                memory::collect(host.pivots.iter().copied())?
            }
            (None, Engine::Gpu(factorizer, substitutions)) => match self.symbolic.form() {
                Form::Cholesky => substitutions.diagonal(&factorizer.memory)?,
                _ => factorizer.pivots.to_vec()?,
            },
        };
        Ok(Pivots {
            list,
            scales: self.scales()?.unwrap_or_default(),
            symbolic: Arc::clone(&self.symbolic),
        })
    }

    /// Cholesky's `L`, without its zeros.
    pub fn lower(&self) -> Result<SparseMatrix<T>> {
        self.sizes()?;
        self.check_cholesky()?;
        let (entries, analysis) = (self.symbolic.factor_entries, (&*self.symbolic, &*self.arena));
        require!(
            entries <= axeb_core::MAX_BLOCKS as u64,
            "the factor has {entries} entries, and a sparse matrix holds under 2^31"
        );
        match &self.engine {
            Engine::Cpu(_, host) | Engine::OutOfCore(_, host) => {
                Columns::new(analysis, &host.memory).to_matrix()
            }
            Engine::Gpu(factorizer, _) => {
                let mut panels = memory::zeros(self.arena.panel_len)?;
                factorizer.memory.read(&mut panels)?;
                Columns::new(analysis, &panels).to_matrix()
            }
        }
    }
}
