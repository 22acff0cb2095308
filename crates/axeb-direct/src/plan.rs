//! The fronts laid out for one device and scalar type, from which all sizes follow.

use std::marker::PhantomData;
use std::sync::Arc;

use axeb_core::{Error, Result, Scalar, Shortage};
use axeb_device::Device;
use axeb_kernels::frontal::{SolveTask, tile_size};

use crate::arena::{Arena, Grain};
use crate::gpu::{Steps, solve_tasks};
use crate::symbolic::Front;
use crate::{Symbolic, cpu};

/// On the CPU, one thread takes a subtree with up to this share of the flops.
const UNIT_SHARE: f64 = 1.0 / 256.0;
/// One with this share keeps all cores busy by itself.
const CPU_FILLING_SHARE: f64 = 1.0 / 3.0;
/// Subtrees with so many flops keep a GPU busy. They go one at a time if that saves enough memory.
const GPU_FILLING_FLOPS: [f64; 2] = [2e11, 1e11];
const WORTHWHILE_SAVING: f64 = 0.07;
/// A window is made smaller by what was lacking, and this much for the longer lists.
const WINDOW_MARGIN_BYTES: usize = 4 << 20;

/// The fronts laid out for one device.
pub struct Plan<T> {
    pub(crate) symbolic: Arc<Symbolic>,
    pub(crate) arena: Arc<Arena>,
    pub(crate) steps: Option<Steps>,
    /// For a GPU that holds the whole factor.
    pub(crate) solve_tasks: Vec<SolveTask>,
    scalar: PhantomData<T>,
}

impl<T: Scalar> Plan<T> {
    /// For the CPU, or for a GPU that holds the whole factor.
    pub fn new(device: &Device, symbolic: &Arc<Symbolic>) -> Result<Self> {
        let (tree, symbolic, scalar) = (&symbolic.tree, Arc::clone(symbolic), PhantomData);
        if device.gpu_info().is_none() {
            let flops: f64 = tree.fronts.iter().map(Front::flops).sum();
            let grain = Grain { unit: UNIT_SHARE * flops, alone: CPU_FILLING_SHARE * flops };
            let arena = Arc::new(Arena::new::<T>(tree, cpu::BLOCK_WIDTH, grain)?);
            return Ok(Self { symbolic, arena, steps: None, solve_tasks: Vec::new(), scalar });
        }
        let arena = Arc::new(Self::gpu_arena(&symbolic)?);
        let (steps, tasks) = crate::both(
            symbolic.stored_values,
            || Steps::resident(&symbolic, &arena),
            || solve_tasks(tree, &arena),
        );
        Ok(Self { symbolic, arena, steps: Some(steps?), solve_tasks: tasks?, scalar })
    }

    fn gpu_arena(symbolic: &Symbolic) -> Result<Arena> {
        let arena =
            |alone| Arena::new::<T>(&symbolic.tree, tile_size::<T>(), Grain { unit: 0.0, alone });
        let mut best = arena(f64::INFINITY)?;
        for alone in GPU_FILLING_FLOPS.into_iter().filter(|&alone| 2.0 * alone < symbolic.flops) {
            let other = arena(alone)?;
            if (other.len as f64) < (1.0 - WORTHWHILE_SAVING) * best.len as f64 {
                best = other;
            }
        }
        Ok(best)
    }

    /// The bytes of the panels and the updates, wherever they are kept.
    pub fn arena_bytes(&self) -> usize {
        self.arena.len.saturating_mul(self.element_bytes())
    }

    /// Those of an element of the arena, on all sides.
    fn element_bytes(&self) -> usize {
        size_of::<T>() * self.symbolic.form().sides()
    }

    /// Whether the factor is kept in host memory, though a GPU computes it.
    pub fn is_out_of_core(&self) -> bool {
        self.steps.as_ref().is_some_and(|steps| steps.window.is_some())
    }

    /// Calls `set_up` with ever smaller plans, until one fits the GPU.
    pub fn fit<R>(&mut self, set_up: impl Fn(&Self) -> Result<R>) -> Result<R> {
        loop {
            match set_up(self) {
                Ok(made) => return Ok(made),
                Err(error) => self.shrink(error)?,
            }
        }
    }

    /// After `error`, changes to a plan that takes less of the GPU. If there is none, the error stands.
    fn shrink(&mut self, error: Error) -> Result<()> {
        let (Error::OutOfGpuMemory { shortage: Some(shortage), .. }, Some(steps)) =
            (&error, &self.steps)
        else {
            return Err(error);
        };
        let Shortage { needed, available, .. } = *shortage;
        let margin = WINDOW_MARGIN_BYTES.min(available / 64);
        let bytes = match steps.window {
            Some(window) => {
                (window * self.element_bytes()).saturating_sub(needed - available + margin)
            }
            None => available,
        };
        let smaller =
            Steps::through_window::<T>(&self.symbolic, &self.arena, bytes / self.element_bytes())?;
        if steps.window.is_some_and(|window| smaller.window >= Some(window)) {
            return Err(error);
        }
        (self.steps, self.solve_tasks) = (Some(smaller), Vec::new());
        Ok(())
    }
}
