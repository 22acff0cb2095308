//! Schwarz as a solver's preconditioner, or as its method.

mod local;
mod options;
mod parts;

use std::sync::{Arc, Mutex};

use axeb_comm::Communicator;
use axeb_core::{Bound, Shortage, lock};
use axeb_iterative::Delegate;
use axeb_schwarz::{Aim, Crew, Design, Form, MakeLocal, Outline, Role, Schwarz};

use crate::given::Given;
use crate::{
    Budget, Buffer, Cause, Device, DeviceChoice, Method, Options, Pattern, Scalar, Solver,
    SparseMatrix,
};
pub use parts::partition;

type Result<R> = std::result::Result<R, Cause>;

const DEFAULT_OVERLAP: u32 = 2;

enum Engine<T> {
    Rank(Box<Schwarz<T>>),
    /// For the asynchronous method in one process.
    Threads(Crew<T>),
}

/// It is built when its first values come, on their device.
pub(crate) struct Decomposition<T> {
    ranks: Communicator,
    /// The rank's rows.
    rows: Arc<Pattern>,
    block_size: usize,
    /// With the method settled.
    options: Options,
    engine: Option<Engine<T>>,
    outline: Option<Outline>,
    aim: Aim,
    /// Those of this rank in the asynchronous method, since they were last taken.
    pub sweeps: u32,
    /// The GPU memory that the rest of the solver holds, and that this does.
    pub other_bytes: usize,
    bytes: usize,
}

pub(crate) type SharedDecomposition<T> = Arc<Mutex<Decomposition<T>>>;

impl<T: Scalar> Decomposition<T> {
    pub fn shared(given: &Given<T>, options: &Options) -> SharedDecomposition<T> {
        let sharing = given.sharing.as_ref();
        Arc::new(Mutex::new(Self {
            ranks: sharing.map_or_else(Communicator::alone, |sharing| sharing.ranks().clone()),
            rows: Arc::clone(sharing.map_or(given.matrix.pattern(), |sharing| sharing.given())),
            block_size: given.matrix.block_size(),
            options: options.clone(),
            engine: None,
            outline: None,
            aim: Aim::default(),
            sweeps: 0,
            other_bytes: 0,
            bytes: 0,
        }))
    }

    fn overlap(&self) -> u32 {
        self.options.overlap.unwrap_or(DEFAULT_OVERLAP)
    }

    fn build(&self, values: &Buffer<T>, make: &MakeLocal<T>) -> Result<Engine<T>> {
        let Self { ranks, rows, block_size, options, .. } = self;
        let design = Design {
            rows,
            block_size: *block_size,
            labels: &parts::of_rank(ranks, (rows, *block_size), options)?,
            overlap: self.overlap() as usize,
            form: match options.method {
                _ if options.asynchronous => Form::Asynchronous,
                Method::Cg | Method::Minres => Form::Symmetric,
                _ => Form::Restricted,
            },
            has_coarse_space: options.has_coarse_space(),
            device: values.device(),
            cancel: &options.cancel,
        };
        Ok(match options.asynchronous && ranks.size() == 1 {
            true => Engine::Threads(Crew::new(&design, values, make)?),
            false => Engine::Rank(Schwarz::new(ranks, &design, values, make)?.into()),
        })
    }
}

impl<T: Scalar> Delegate<T> for Decomposition<T> {
    fn update(&mut self, values: &Buffer<T>) -> Result<()> {
        let home = values.device();
        let limit = home
            .gpu_info()
            .map_or(usize::MAX, |gpu| self.options.gpu_memory.limit(gpu.total_bytes));
        let used = || home.memory_use().used_bytes;
        let (before, held) = (used(), self.other_bytes + self.bytes);
        let make = |role: Role, a: &SparseMatrix<T>, device: &Device| {
            let gpu_memory = match limit {
                usize::MAX => Budget::default(),
                limit => {
                    Budget::of_bytes(limit.saturating_sub(held + used().saturating_sub(before)))
                }
            };
            let own = self.options.for_local_solver(role);
            local::make(
                a,
                &Options { device: DeviceChoice::Open(device.clone()), gpu_memory, ..own },
            )
        };
        // An engine whose update fails is dropped, and the next update builds another on all ranks.
        if self.ranks.any(self.engine.is_none())? {
            self.engine = None;
        }
        let kept = std::mem::take(&mut self.bytes);
        let mut engine = match self.engine.take() {
            None => self.build(values, &make)?,
            Some(Engine::Rank(mut own)) => own.update(values, &make).map(|()| Engine::Rank(own))?,
            Some(Engine::Threads(mut own)) => {
                own.update(values, &make).map(|()| Engine::Threads(own))?
            }
        };
        let (outline, bytes) = match &mut engine {
            Engine::Rank(own) => (own.outline()?, (kept + used()).saturating_sub(before)),
            Engine::Threads(own) => (own.outline()?, own.device_bytes()),
        };
        // Local solvers keep to the limit, but the lists around them are counted only here.
        let needed = self.other_bytes + bytes;
        if needed > limit {
            return Err(Cause::OutOfGpuMemory {
                operation: "setting up the subdomains".to_owned(),
                shortage: Some(Shortage { needed, available: limit, bound: Bound::Budget }),
            });
        }
        (self.engine, self.outline, self.bytes) = (Some(engine), Some(outline), bytes);
        Ok(())
    }

    fn aim(&mut self, reduction: f64, most_sweeps: u32) {
        self.aim = Aim { reduction, most_sweeps };
    }

    fn deflate(&mut self) -> bool {
        if let Some(Engine::Rank(own)) = &mut self.engine { own.deflate() } else { false }
    }

    fn apply(&mut self, input: &Buffer<T>, output: &mut Buffer<T>) -> Result<u32> {
        let [slowest, own] =
            match self.engine.as_mut().expect("a system has values before it is used") {
                Engine::Rank(own) => own.apply(input, output, self.aim)?,
                Engine::Threads(own) => own.apply(input, output, self.aim)?,
            };
        self.sweeps = self.sweeps.saturating_add(own);
        Ok(slowest)
    }
}

impl<T: Scalar> Solver<T> {
    /// Must follow each update.
    pub(crate) fn review_decomposition(&mut self) {
        let Some(shared) = self.decomposition.clone() else { return };
        let own = lock(&shared);
        let Some(Outline { subdomains, local_solvers, coarse_rows }) = own.outline.clone() else {
            return;
        };
        let report = &mut self.report;
        (report.subdomains, report.overlap) = (Some(subdomains), Some(own.overlap()));
        report.local_solver = Some(Vec::from_iter(local_solvers).join(", "));
        report.coarse_rows = coarse_rows;
        report.peak_device_bytes =
            report.peak_device_bytes.map(|peak| peak.max(own.other_bytes + own.bytes));
        if coarse_rows.is_none() && own.options.has_coarse_space() {
            self.tell("the coarse matrix is singular, so there is no coarse space");
        }
    }
}
