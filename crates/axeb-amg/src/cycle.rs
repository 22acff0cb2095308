//! The V-cycle.

use axeb_core::{Result, Scalar};
use axeb_device::{Halt, Launch};
use axeb_kernels::Ptr;
use axeb_kernels::amg::{Combine, Enter, Leave, SolveCoarsest};

use crate::store::{Pattern, in_teams};
use crate::{Hierarchy, Tuning};

/// The vectors of one application, whose blocks are in another order than the matrix's rows.
#[derive(Clone, Copy)]
pub struct Vectors<T> {
    /// The right-hand side.
    pub input: Ptr<T>,
    /// Optional, for a matrix of scalars: as in [`Enter`], with the size of the blocks that they sum.
    pub weights: Option<(Ptr<T>, usize)>,
    /// Receives the result.
    pub output: Ptr<T>,
    /// The place of each row's block.
    pub position_of: Ptr<u32>,
    /// The row of each block.
    pub row_at: Ptr<u32>,
}

/// A matrix of the cycle, with the shape of its blocks.
type Operand<'a, U> = (&'a Pattern, Ptr<U>, (usize, usize));
/// A factor and a vector.
type Term<U> = (f64, Ptr<U>);

impl<T: Scalar> Hierarchy<T> {
    /// Queues one cycle, with the same launches until the hierarchy is next built.
    ///
    /// # Safety
    ///
    /// The pointers are to the device, and have an element for each row or block row.
    pub unsafe fn apply(&self, vectors: Vectors<T>, halt: Halt) -> Result<()> {
        let (finest, extent) = (&self.levels[0], self.extent.ptr());
        let [g, x, _] = finest.vectors.each_ref().map(|vector| vector.ptr().cast());
        let (weights, size) = vectors.weights.unwrap_or((Ptr::NULL, finest.size));
        let (input, positions, inverses) =
            (vectors.input, vectors.position_of, finest.inverses.ptr());
        let leave = Leave { rounded: x, nodes: vectors.row_at, extent, output: vectors.output };
        // SAFETY: the caller's contract, and the crate's.
        unsafe {
            for rounded in [Ptr::NULL, g] {
                let enter = Enter { input, positions, weights, inverses, extent, rounded };
                Launch::new(enter, finest.rows())
                    .block_size(size)
                    .unless(halt)
                    .run(&self.device)?;
            }
            self.cycle(0, halt)?;
            let launch = Launch::new(leave, finest.rows()).block_size(finest.size);
            launch.resident_threads(usize::MAX).unless(halt).run(&self.device)
        }
    }

    /// Takes a level's first vector to its second.
    fn cycle(&self, depth: usize, halt: Halt) -> Result<()> {
        let level = &self.levels[depth];
        let [g, x, spare] = level.vectors.each_ref().map(|vector| vector.ptr());
        let (transfer, none) = (self.transfers.get(depth), (0.0, Ptr::NULL));
        if let (None, Some(coarsest)) = (transfer, &self.coarsest) {
            let (inverse, rows) = (coarsest.inverse.ptr(), level.rows());
            let kernel = SolveCoarsest { inverse, rows, vectors: [g.cast(), x.cast()] };
            // SAFETY: the crate's.
            return unsafe { Launch::new(kernel, rows).unless(halt).run(&self.device) };
        }
        let a = (&level.pattern, level.rounded.ptr(), (level.size, level.size));
        let combine = |output, matrix, terms| self.combine(output, matrix, terms, halt);
        let smooth =
            |to, from, weight: f64| combine(to, a, [(-weight, from), (weight, g), (1.0, from)]);
        let Tuning { fine_weight, coarse_weights: [first, second], .. } = self.tuning;
        let smooth_twice_from_zero =
            || combine(x, a, [(-first * second, g), (first + second, g), none]);
        let Some(transfer) = transfer else { return smooth_twice_from_zero() };

        // One step from 0 gives a multiple of `g`, which need not be stored.
        let (is_light, patterns, (height, width)) =
            (depth == 0, &transfer.patterns, transfer.shape);
        let (weight, start) = if is_light { (fine_weight, g) } else { (1.0, x) };
        if !is_light {
            smooth_twice_from_zero()?;
        }
        combine(spare, a, [(-weight, start), (1.0, g), none])?;
        let [p, r] = transfer.rounded.each_ref().map(|values| values.ptr());
        let [coarse_g, coarse_x, _] =
            self.levels[depth + 1].vectors.each_ref().map(|vector| vector.ptr());
        combine(coarse_g, (&patterns.children, r, (width, height)), [(1.0, spare), none, none])?;
        self.cycle(depth + 1, halt)?;
        let corrected = if is_light { spare } else { x };
        combine(
            corrected,
            (&patterns.parents, p, (height, width)),
            [(1.0, coarse_x), (weight, start), none],
        )?;
        if !is_light {
            smooth(spare, x, first)?;
        }
        smooth(x, spare, if is_light { fine_weight } else { second })
    }

    /// Queues `output = a A x + b u + c v`, for the terms `[(a, x), (b, u), (c, v)]`.
    fn combine(
        &self,
        output: Ptr<T::Narrow>,
        (pattern, values, shape): Operand<T::Narrow>,
        terms: [Term<T::Narrow>; 3],
        halt: Halt,
    ) -> Result<()> {
        let (rows, [x, u, v]) = (pattern.count * shape.0, terms.map(|term| term.1));
        let lanes_log = pattern.lanes_log(rows, 8);
        let factors = terms.map(|term| T::Narrow::from_real(term.0));
        let kernel = Combine {
            matrix: pattern.with(values, shape),
            x,
            addends: [u, v],
            factors,
            output,
            lanes_log,
        };
        // SAFETY: the crate's.
        unsafe { in_teams(kernel, rows, lanes_log).unless(halt).run(&self.device) }
    }
}
