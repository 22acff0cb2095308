//! A Cholesky factor on a device.

use std::sync::Arc;

use axeb_core::{Cancel, Error, Result, Scalar, SparseMatrix, count_columns, memory, require};
use axeb_device::{Buffer, Device};
use axeb_kernels::Ptr;
use axeb_kernels::frontal::Ordered;
use axeb_kernels::triangular::Panel;

use crate::arena::Arena;
use crate::export::Columns;
use crate::{Plan, Symbolic, WholeMatrix, cpu, gpu};

/// What to solve with, where `L L' = A(p, p)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// `A`.
    Whole,
    /// `L`.
    Lower,
    /// `L'`, the conjugate transpose.
    Upper,
}

/// Right-hand sides and solutions, column by column. They are the same, or apart.
#[derive(Clone, Copy)]
pub(crate) struct Sides<T> {
    pub input: Ptr<T>,
    pub output: Ptr<T>,
    pub count: usize,
    pub part: Part,
}

impl<T: Scalar> Sides<T> {
    /// Splits off the first columns, `most` at most.
    pub fn take(&mut self, most: usize, rows: usize) -> Self {
        let taken = Self { count: self.count.min(most), ..*self };
        let [input, output] = [self.input, self.output].map(|first| first.at(taken.count * rows));
        *self = Self { input, output, count: self.count - taken.count, part: self.part };
        taken
    }

    /// The input and the output.
    pub fn ordered(self, order: Ptr<u32>, rows: usize) -> [Ordered<T>; 2] {
        [self.input, self.output].map(|first| Ordered {
            vectors: Panel { first, row_stride: 1, column_stride: rows },
            order,
        })
    }
}

/// An arena in host memory.
struct OnHost<T> {
    memory: Vec<T>,
    substitutions: cpu::Substitutions<T>,
}

enum Engine<T> {
    Cpu(cpu::Factorizer<T>, OnHost<T>),
    Gpu(gpu::Factorizer<T>, Box<gpu::Substitutions<T>>),
    /// The GPU factors, and the host keeps the factor and solves with it.
    OutOfCore(gpu::Factorizer<T>, OnHost<T>),
}

/// Room for a factor, and the factor once there is one.
pub struct Cholesky<T> {
    device: Device,
    symbolic: Arc<Symbolic>,
    arena: Arc<Arena>,
    engine: Engine<T>,
    is_factored: bool,
}

impl<T: Scalar> Cholesky<T> {
    /// Takes all memory. The device is of the kind that the plan was made for.
    pub fn new(device: &Device, plan: &Plan<T>) -> Result<Self> {
        let Plan { symbolic, arena, steps, .. } = plan;
        require!(
            steps.is_some() == device.gpu_info().is_some(),
            "the plan is for another kind of device"
        );
        let on_host = || {
            let memory = memory::zeros(if device.is_rehearsal() { 0 } else { arena.len })?;
            Ok::<_, Error>(OnHost { memory, substitutions: cpu::Substitutions::new(symbolic)? })
        };
        let arena_len = arena.len.max(arena.panel_len + gpu::work_len(symbolic));
        let on_gpu =
            steps.as_ref().map(|steps| gpu::Factorizer::new(device, symbolic, steps, arena_len));
        let engine = match on_gpu.transpose()? {
            None => Engine::Cpu(device.install(0, || cpu::Factorizer::new(arena))?, on_host()?),
            Some(factorizer) if plan.is_out_of_core() => Engine::OutOfCore(factorizer, on_host()?),
            Some(factorizer) => {
                let substitutions = gpu::Substitutions::new(
                    &factorizer.memory,
                    arena.panel_len,
                    symbolic,
                    &plan.solve_tasks,
                )?;
                Engine::Gpu(factorizer, Box::new(substitutions))
            }
        };
        let (symbolic, arena) = (Arc::clone(symbolic), Arc::clone(arena));
        Ok(Self { device: device.clone(), symbolic, arena, engine, is_factored: false })
    }

    /// Its analysis.
    pub fn symbolic(&self) -> &Symbolic {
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
        self.is_factored = false;
    }

    /// Factors a matrix of the analysed pattern, with no allocation. Its values are finite, and it
    /// is taken to be Hermitian.
    pub fn factor(&mut self, a: &WholeMatrix<T>, cancel: &Cancel) -> Result<()> {
        let (values, analysis) = (a.values(), (&*self.symbolic, &*self.arena));
        values.expect("the matrix", &self.device, self.symbolic.stored_values)?;
        self.is_factored = false;
        // SAFETY, throughout: the values were checked just now, and the CPU's are host memory.
        let fault = match &mut self.engine {
            Engine::Cpu(factorizer, host) => {
                let values = if values.is_empty() {
                    &[]
                } else {
                    unsafe { std::slice::from_raw_parts(values.address(), values.len()) }
                };
                self.device.install(self.arena.len, || {
                    factorizer.run(analysis, values, &mut host.memory, cancel)
                })?
            }
            Engine::Gpu(factorizer, _) => unsafe { factorizer.run(values.ptr(), &mut [], cancel)? },
            Engine::OutOfCore(factorizer, host) => unsafe {
                factorizer.run(values.ptr(), &mut host.memory, cancel)?
            },
        };
        if let Some(column) = fault {
            return Err(Error::NotPositiveDefinite { row: self.symbolic.order[column] as usize });
        }
        self.is_factored = true;
        Ok(())
    }

    /// An error unless the last factorisation went through.
    pub fn check_factored(&self) -> Result<()> {
        require!(self.is_factored, "the last update failed: update again first");
        Ok(())
    }

    /// Queues a solve for the columns of `b`. Without `b`, `x` holds them.
    pub fn solve(&mut self, part: Part, b: Option<&Buffer<T>>, x: &mut Buffer<T>) -> Result<()> {
        self.check_factored()?;
        let count = count_columns("x", x.len(), self.symbolic.rows())?;
        x.expect("x", &self.device, x.len())?;
        b.map(|b| b.expect("b", &self.device, x.len())).transpose()?;
        if matches!(self.engine, Engine::OutOfCore(..)) {
            let mut vectors = b.unwrap_or(x).to_vec()?;
            let first = Ptr(vectors.as_mut_ptr());
            // SAFETY: the factor is in host memory too.
            unsafe { self.substitute(Sides { input: first, output: first, count, part })? };
            return x.write(&vectors);
        }
        // SAFETY: the vectors were checked just now.
        unsafe {
            self.substitute(Sides { input: b.unwrap_or(x).ptr(), output: x.ptr(), count, part })
        }
    }

    /// [`Cholesky::solve`] in place, for columns in host memory. It overwrites `spare`, a vector on the device.
    pub fn solve_on_host(&mut self, part: Part, x: &mut [T], spare: &mut Buffer<T>) -> Result<()> {
        spare.expect("the spare vector", &self.device, self.symbolic.rows())?;
        self.check_factored()?;
        let (count, first) =
            (count_columns("x", x.len(), self.symbolic.rows())?, Ptr(x.as_mut_ptr()));
        let Engine::Gpu(_, substitutions) = &mut self.engine else {
            // SAFETY: the factor is in host memory too.
            return unsafe { self.substitute(Sides { input: first, output: first, count, part }) };
        };
        // SAFETY: the engine holds the arena, which has been factored.
        unsafe { substitutions.run_from_host(part, x, spare) }
    }

    /// `sides` are where the factor is.
    unsafe fn substitute(&mut self, sides: Sides<T>) -> Result<()> {
        let analysis = (&*self.symbolic, &*self.arena);
        // SAFETY, throughout: the caller's contract.
        match &mut self.engine {
            Engine::Gpu(_, substitutions) => unsafe { substitutions.run(sides) },
            Engine::Cpu(_, host) | Engine::OutOfCore(_, host) => {
                let OnHost { memory, substitutions } = host;
                self.device
                    .install(memory.len(), || unsafe { substitutions.run(analysis, memory, sides) })
            }
        }
    }

    /// The natural logarithm of the determinant.
    pub fn log_determinant(&self) -> Result<f64> {
        self.check_factored()?;
        let diagonal = match &self.engine {
            Engine::Cpu(_, host) | Engine::OutOfCore(_, host) => {
                self.columns(&host.memory).diagonal()?
            }
            Engine::Gpu(factorizer, substitutions) => substitutions.diagonal(&factorizer.memory)?,
        };
        Ok(diagonal.iter().fold(0.0, |sum, root| sum + 2.0 * root.re().ln()))
    }

    /// `L`, without its zeros.
    pub fn lower(&self) -> Result<SparseMatrix<T>> {
        self.check_factored()?;
        let entries = self.symbolic.factor_entries;
        require!(
            entries <= axeb_core::MAX_BLOCKS as u64,
            "the factor has {entries} entries, and a sparse matrix holds under 2^31"
        );
        match &self.engine {
            Engine::Cpu(_, host) | Engine::OutOfCore(_, host) => {
                self.columns(&host.memory).to_matrix()
            }
            Engine::Gpu(factorizer, _) => {
                let mut panels = memory::zeros(self.arena.panel_len)?;
                factorizer.memory.read(&mut panels)?;
                self.columns(&panels).to_matrix()
            }
        }
    }

    fn columns<'a>(&'a self, panels: &'a [T]) -> Columns<'a, T> {
        Columns { symbolic: &self.symbolic, arena: &self.arena, panels }
    }
}
