//! The rim of a [`Sharing`] on a device, and the operations that join it to the interior.

use std::sync::{Arc, Mutex};

use axeb_comm::{Gather, Halo, Lists, Terms};
use axeb_core::{Result, Scalar, SparseMatrix, lock, memory};
use axeb_device::{Buffer, Device, Halt};
use axeb_graph::Levels;
use axeb_graph::ordering::places_in;
use axeb_kernels::sliced::TrueResidual;
use axeb_kernels::{Kernel, Ptr, Sums};

use crate::matrix::Matrix;
use crate::{Plan, Sharing, Values};

/// The matrix that its functions are given is the interior.
pub(crate) struct Border<T> {
    pub sharing: Arc<Sharing>,
    rim: Matrix<T>,
    halo: Halo<T>,
    interior_values: Gather,
    rim_values: Gather,
    /// All nodes of the rim, from a vector and its ghosts.
    nodes_in: Gather,
    /// The border rows, from a vector to the rim and back.
    rows_in: Gather,
    rows_out: Gather,
    vectors: Mutex<RimVectors<T>>,
    /// What the interior and the rim have summed.
    pub sums: Buffer<Sums>,
}

struct RimVectors<T> {
    x: Buffer<T>,
    image: Buffer<T>,
    /// It is 0 outside the border rows.
    partner: Buffer<T>,
    zeros: Buffer<T>,
}

impl<T: Scalar> Border<T> {
    pub fn new(device: &Device, sharing: &Arc<Sharing>, interior: &Plan<T>) -> Result<Self> {
        let (Sharing { ranks, numbering, rim_nodes, border, .. }, size) =
            (&**sharing, interior.block_size);
        let levels = Levels::in_windows(&SparseMatrix::<T>::zeros_on(
            Arc::clone(&sharing.rim.pattern),
            size,
        )?)?;
        let plan = Plan::without_sweeps(device, &levels, size)?;
        let (places, rim_places) =
            (places_in(&interior.slices.order)?, places_in(&plan.slices.order)?);
        let place_of = |local: u32| places.get(local as usize).copied().unwrap_or(local);
        let outside = |node: &u32| place_of(numbering.local(rim_nodes[*node as usize]));
        let rows_outside = || memory::collect(border.iter().map(outside));
        let rows_inside = || memory::collect(border.iter().map(|&node| rim_places[node as usize]));
        let gather =
            |sources, targets| Gather::new(device, Lists { sources, targets, ..Lists::default() });
        let vector = || device.zeros(rim_nodes.len() * size);
        Ok(Self {
            sharing: Arc::clone(sharing),
            rim: Matrix::without_staging(device, &plan)?,
            halo: Halo::new((ranks, device), &sharing.halo, size, place_of)?,
            interior_values: Gather::new(device, Arc::clone(&sharing.interior.blocks))?,
            rim_values: Gather::new(device, Arc::clone(&sharing.rim.blocks))?,
            nodes_in: gather(memory::collect(plan.slices.order.iter().map(outside))?, Vec::new())?,
            rows_in: gather(rows_outside()?, rows_inside()?)?,
            rows_out: gather(rows_inside()?, rows_outside()?)?,
            vectors: Mutex::new(RimVectors {
                x: vector()?,
                image: vector()?,
                partner: vector()?,
                zeros: vector()?,
            }),
            sums: device.zeros(2)?,
        })
    }

    fn terms<'a, U>(&self, vector: &'a Buffer<U>) -> Terms<'a, U> {
        Terms::of(vector, self.rim.layout.block_size)
    }

    /// Joins the sums of all ranks. The first few are maxima.
    pub fn total<const N: usize>(&self, own: [f64; N], maxima: usize) -> Result<[f64; N]> {
        if self.sums.device().is_rehearsal() {
            Ok(own)
        } else {
            self.sharing.ranks.total(own, maxima)
        }
    }

    /// Takes the values of the rank's rows. The interior is given the weights of all, and the norm of the
    /// whole matrix.
    pub fn load(&mut self, values: Values<T>, interior: &mut Matrix<T>) -> Result<()> {
        let (Sharing { numbering, rim_nodes, .. }, size) =
            (&*self.sharing, self.rim.layout.block_size);
        let values = values.on(&interior.layout.device)?;
        let blocks = Terms::of(&values, size * size);
        let first = numbering.shares.own().start * size;
        interior
            .load_from_device(&self.interior_values.collect(blocks)?)
            .map_err(|error| error.counting_from(first))?;
        self.rim
            .load_from_device(&self.rim_values.collect(blocks)?)
            .map_err(|error| error.in_order(rim_nodes, size))?;
        self.rows_out.run(self.terms(&self.rim.weights), &mut interior.weights)?;
        [interior.norm] = self.total([interior.norm.max(self.rim.norm)], 1)?;
        interior.measures.write(&[Sums([interior.norm, 0.0, 0.0, 0.0])])
    }

    /// [`Matrix::multiply`] with the whole matrix, and the dot products of all ranks.
    ///
    /// # Safety
    ///
    /// As for that.
    pub unsafe fn multiply(
        &self,
        interior: &Matrix<T>,
        vectors @ [x, y, w]: [Ptr<T>; 3],
        dots: Ptr<Sums>,
        halt: Halt,
    ) -> Result<()> {
        let (layout, rim) = (&interior.layout, &mut *lock(&self.vectors));
        // SAFETY, throughout: the caller's contract, and the rim's vectors are of its size.
        let (x, mut y, w) = unsafe { (layout.lend(x)?, layout.lend(y)?, layout.lend(w)?) };
        self.halo.start(&x)?;
        unsafe { interior.multiply(vectors, self.sums.ptr(), halt)? };
        self.rows_in.run(self.terms(&w), &mut rim.partner)?;
        self.nodes_in.run(self.terms(&x).and(&*self.halo.finish()?), &mut rim.x)?;
        let rim_vectors = [&rim.x, &rim.image, &rim.partner].map(Buffer::ptr);
        unsafe { self.rim.multiply(rim_vectors, self.sums.ptr().at(1), halt)? };
        self.rows_out.run(self.terms(&rim.image), &mut y)?;
        if !dots.is_given() {
            return Ok(());
        }
        let mut parts = [Sums::ZERO; 2];
        self.sums.read(&mut parts)?;
        let Sums(mut total) = parts[0];
        total.iter_mut().zip(parts[1].0).for_each(|(sum, other)| *sum += other);
        let total = self.total(total, 0)?;
        unsafe { Buffer::borrow(&layout.device, dots.cast::<f64>().0, total.len())? }.write(&total)
    }

    /// [`Matrix::true_residual`] with the whole matrix. All are vectors of the interior.
    pub fn true_residual(
        &mut self,
        interior: &Matrix<T>,
        (b, x): (&Buffer<T>, Option<&Buffer<T>>),
        [r, spare]: [&mut Buffer<T>; 2],
        scales: [f64; 2],
    ) -> Result<Sums> {
        let total = |own: Sums| self.total(own.0, TrueResidual::<T>::MAXIMA).map(Sums);
        // SAFETY, throughout: the system has checked its vectors, and the rim's are of its size.
        let Some(x) = x else {
            return total(unsafe {
                interior.true_residual([b.ptr(), Ptr::NULL, r.ptr()], scales)?
            });
        };
        let rim = &mut *lock(&self.vectors);
        self.halo.start(x)?;
        spare.copy_from(b)?;
        self.rows_out.run(self.terms(&rim.zeros), spare)?;
        let inner = unsafe { interior.true_residual([spare.ptr(), x.ptr(), r.ptr()], scales)? };
        self.rows_in.run(self.terms(b), &mut rim.partner)?;
        self.nodes_in.run(self.terms(x).and(&*self.halo.finish()?), &mut rim.x)?;
        let outer = unsafe {
            self.rim.true_residual([&rim.partner, &rim.x, &rim.image].map(Buffer::ptr), scales)?
        };
        self.rows_out.run(self.terms(&rim.image), r)?;
        total(inner.merge::<TrueResidual<T>>(outer))
    }
}
