//! Lists of blocks on a device, and the sums over them.

use std::sync::Arc;

use axeb_core::{Pattern, Result, Scalar, memory, require};
use axeb_device::{Buffer, Device, Launch};
use axeb_kernels::entry::Declared;
use axeb_kernels::simt::WARP;
use axeb_kernels::{Ptr, gather};

/// What a [`Gather`] is made from. Empty parts are left out.
#[derive(Default)]
pub struct Lists {
    /// Each list's first entry, and the end of the last. Without them, a list is one entry.
    pub starts: Vec<u32>,
    /// The block of each entry: of [`Terms::own`], or past its end of [`Terms::received`].
    pub sources: Vec<u32>,
    /// The block of the output for each list, all different. Without them, the lists are in order.
    pub targets: Vec<u32>,
    /// The block of [`Terms::weights`] whose adjoint each entry takes. Without them, it takes its own.
    pub mirrors: Vec<u32>,
}

impl Lists {
    /// One entry in each.
    pub fn picking(sources: Vec<u32>) -> Self {
        Self { sources, ..Self::default() }
    }

    /// A list for each row of a pattern, with the source that each column stands for.
    pub fn of_rows(pattern: &Pattern, source: impl Fn(u32) -> u32) -> Result<Self> {
        let starts = memory::collect(pattern.row_starts().iter().copied())?;
        let sources = memory::collect(pattern.columns().iter().map(|&column| source(column)))?;
        Ok(Self { starts, sources, ..Self::default() })
    }

    /// So many lists, from the list and the source of each entry. Each keeps their order.
    pub fn grouping(len: usize, entries: impl Iterator<Item = (u32, u32)> + Clone) -> Result<Self> {
        let mut sources = memory::zeros(entries.clone().count())?;
        let starts =
            axeb_core::group_by_key(len, entries, |place, source| sources[place] = source)?;
        Ok(Self { starts, sources, ..Self::default() })
    }
}

/// What sums are added to.
#[derive(Clone, Copy)]
pub enum Base<'a, T> {
    /// Nothing.
    Zero,
    /// What the output holds.
    Output,
    /// Another vector.
    Of(&'a Buffer<T>),
}

/// What is summed.
#[derive(Clone, Copy)]
pub struct Terms<'a, T> {
    /// The scalars in a block of the vectors.
    pub width: usize,
    /// The first part of the input.
    pub own: &'a Buffer<T>,
    /// The second.
    pub received: Option<&'a Buffer<T>>,
    /// Square blocks. Each term is multiplied by minus its own.
    pub weights: Option<&'a Buffer<T>>,
    /// What the sums are added to.
    pub base: Base<'a, T>,
}

impl<'a, T> Terms<'a, T> {
    /// The plain blocks of one vector.
    pub fn of(own: &'a Buffer<T>, width: usize) -> Self {
        Self { width, own, received: None, weights: None, base: Base::Zero }
    }

    /// And of a second.
    pub fn and(self, received: &'a Buffer<T>) -> Self {
        Self { received: Some(received), ..self }
    }
}

/// [`Lists`] on a device.
pub struct Gather {
    starts: Buffer<u32>,
    sources: Buffer<u32>,
    targets: Buffer<u32>,
    mirrors: Buffer<u32>,
    len: usize,
    /// The blocks that the input, the output and the weights must have.
    extents: [usize; 3],
    /// What the CPU's buffers borrow.
    _host: Option<Arc<Lists>>,
}

impl Gather {
    /// Only a GPU needs a copy.
    pub fn new(device: &Device, lists: impl Into<Arc<Lists>>) -> Result<Self> {
        let (lists, is_on_host) = (lists.into(), device.gpu_info().is_none());
        let Lists { starts, sources, targets, mirrors } = &*lists;
        let there = |indices: &[u32]| match is_on_host {
            // SAFETY: the lists are kept, and are only read.
            true => unsafe { Buffer::borrow(device, indices.as_ptr().cast_mut(), indices.len()) },
            false => device.upload(indices),
        };
        let len = starts.len().checked_sub(1).unwrap_or(sources.len());
        assert!(
            starts.is_sorted() && starts.last().is_none_or(|&end| end as usize == sources.len())
        );
        assert!([0, len].contains(&targets.len()) && [0, sources.len()].contains(&mirrors.len()));
        let extent = |blocks: &[u32], or| blocks.iter().max().map_or(or, |&last| last as usize + 1);
        Ok(Self {
            starts: there(starts)?,
            sources: there(sources)?,
            targets: there(targets)?,
            mirrors: there(mirrors)?,
            len,
            extents: [extent(sources, 0), extent(targets, len), extent(mirrors, sources.len())],
            _host: is_on_host.then_some(lists),
        })
    }

    /// Where it runs.
    pub fn device(&self) -> &Device {
        self.sources.device()
    }

    /// Queues the sums.
    pub fn run<T: Scalar>(&self, terms: Terms<T>, output: &mut Buffer<T>) -> Result<()> {
        let (Terms { width, own, received, weights, .. }, [inputs, outputs, blocks]) =
            (terms, self.extents);
        let base = if let Base::Of(base) = terms.base { Some(base) } else { None };
        for buffer in [own, output].into_iter().chain(received).chain(weights).chain(base) {
            buffer.expect("a buffer", self.sources.device(), buffer.len())?;
        }
        assert!(own.len() / width + received.map_or(0, Buffer::len) / width >= inputs);
        assert!(base.into_iter().chain([&*output]).all(|vector| vector.len() >= outputs * width));
        assert!(weights.is_none_or(|weights| weights.len() >= blocks * width * width));
        require!(self.len * width <= u32::MAX as usize, "a rank takes under 2^32 stored values");
        // SAFETY, throughout: the buffers were checked just now.
        match weights {
            _ if self.len == 0 => Ok(()),
            Some(_) => unsafe { self.launch::<T, true>(terms, output.ptr()) },
            None => unsafe { self.launch::<T, false>(terms, output.ptr()) },
        }
    }

    /// [`Gather::run`] into new memory.
    pub fn collect<T: Scalar>(&self, terms: Terms<T>) -> Result<Buffer<T>> {
        let mut output = self.sources.device().unwritten(self.len * terms.width)?;
        self.run(terms, &mut output)?;
        Ok(output)
    }

    /// [`Gather::run`] into the host's memory.
    pub fn to_vec<T: Scalar>(&self, terms: Terms<T>) -> Result<Vec<T>> {
        let device = self.sources.device();
        if device.gpu_info().is_some() {
            return self.collect(terms)?.to_vec();
        }
        let mut output: Vec<T> = memory::zeros(self.len * terms.width)?;
        // SAFETY: the CPU is done with the buffer when the call returns.
        self.run(terms, &mut unsafe {
            Buffer::borrow(device, output.as_mut_ptr(), output.len())?
        })?;
        Ok(output)
    }

    unsafe fn launch<T: Scalar, const WEIGHTED: bool>(
        &self,
        terms: Terms<T>,
        output: Ptr<T>,
    ) -> Result<()>
    where
        gather::Gather<T, WEIGHTED>: Declared,
    {
        let is_long = self.sources.len() >= WARP * self.len;
        let kernel = gather::Gather::<T, WEIGHTED> {
            starts: self.starts.ptr(),
            sources: self.sources.ptr(),
            targets: self.targets.ptr(),
            own: terms.own.ptr(),
            own_blocks: terms.own.len() / terms.width,
            received: terms.received.map_or(Ptr::NULL, Buffer::ptr),
            weights: terms.weights.map_or(Ptr::NULL, Buffer::ptr),
            mirrors: self.mirrors.ptr(),
            base: match terms.base {
                Base::Zero => Ptr::NULL,
                Base::Output => output,
                Base::Of(base) => base.ptr(),
            },
            output,
            is_long,
        };
        let launch = Launch::new(kernel, self.len * terms.width).block_size(terms.width);
        // SAFETY: the caller's contract.
        unsafe {
            launch.threads_per_item(if is_long { WARP } else { 1 }).run(self.sources.device())
        }
    }
}
