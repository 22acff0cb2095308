//! Actions that are too wide for a pass. Their entries are kept on the devices.

use std::sync::Arc;

use axeb_core::Result;
use axeb_device::{Buffer, Launch};
use axeb_kernels::Ptr;
use axeb_kernels::dense::View;
use axeb_kernels::state::{MultiplyDiagonal, Pack, deposit, extract};

use crate::share::Share;
use crate::{Action, Amplitude, Register, qubits};

/// A matrix multiplies so many qubits' worth of amplitudes at a time, which stay in a GPU's L2 cache.
const PIECE_QUBITS: usize = 20;

/// What a share needs for one action: its entries, and for a matrix two pieces of scratch.
type Means<T> = (Arc<Buffer<T>>, [Buffer<T>; 2]);

impl<T: Amplitude> Register<T> {
    pub(crate) fn apply_wide(&mut self, actions: &[Action]) -> Result<()> {
        self.flush()?;
        // Until the first action starts, a lack of memory loses nothing.
        let first = self.prepare(&actions[0])?;
        self.ranks.any(false)?;
        self.change(|register| {
            register.run_wide(first)?;
            actions[1..].iter().try_for_each(|action| {
                let prepared = register.prepare(action)?;
                register.run_wide(prepared)
            })
        })
    }

    fn prepare(&mut self, action: &Action) -> Result<(Action, Vec<Means<T>>)> {
        self.bring_in(self.placed(action)?.mixed())?;
        let (action, devices) = (self.placed(action)?, self.devices());
        let means = |share: &Share<T>| {
            let device = share.device();
            // A share needs only its own part of a diagonal.
            let entry = |index| extract(index, action.targets) as usize;
            let own = entry(share.first_index)..entry(share.first_index | share.qubits()) + 1;
            let (range, len) = match action.is_diagonal {
                true => (own, 0),
                false => (0..action.len(), 1 << qubits::count(piece_of(share, &action))),
            };
            let entries = action.on_device(device, range, &devices)?;
            Ok((entries, [device.scratch(len)?, device.scratch(len)?]))
        };
        let means = self.shares.iter().map(means).collect::<Result<_>>()?;
        Ok((action, means))
    }

    fn run_wide(&self, (action, means): (Action, Vec<Means<T>>)) -> Result<()> {
        let mut shares =
            self.shares.iter().zip(means).filter(|(share, _)| share.meets(action.controls));
        shares.try_for_each(|(share, (entries, scratch))| match action.is_diagonal {
            true => multiply_by_diagonal(share, &action, &entries),
            false => multiply_by_matrix(share, &action, &entries, scratch),
        })
    }
}

/// The qubits of the amplitudes that a matrix multiplies at once.
fn piece_of<T: Amplitude>(share: &Share<T>, action: &Action) -> u64 {
    qubits::filled(action.targets, share.qubits() & !action.controls, PIECE_QUBITS)
}

fn multiply_by_diagonal<T: Amplitude>(
    share: &Share<T>,
    action: &Action,
    table: &Buffer<T>,
) -> Result<()> {
    let kernel = MultiplyDiagonal {
        amplitudes: share.amplitudes.ptr(),
        targets: action.targets & share.qubits(),
        controls: action.controls & share.qubits(),
        table: table.ptr(),
        is_conjugated: action.is_conjugated,
    };
    let launch = Launch::new(kernel, share.amplitudes.len()).resident_threads(usize::MAX);
    // SAFETY: the table has an entry for each value of the share's own targets.
    unsafe { launch.run(share.device()) }
}

fn multiply_by_matrix<T: Amplitude>(
    share: &Share<T>,
    action: &Action,
    entries: &Buffer<T>,
    [inputs, mut negated]: [Buffer<T>; 2],
) -> Result<()> {
    let (device, piece, ones) =
        (share.device(), piece_of(share, action), action.controls & share.qubits());
    let (size, across) = (1 << action.width(), share.qubits() & !piece & !ones);
    let shape = (size, inputs.len() / size);
    let matrix =
        View::by_rows(entries.ptr(), (size, size), size).conjugated_if(action.is_conjugated);
    let [given, result] = [&inputs, &negated].map(|room| View::by_rows(room.ptr(), shape, shape.1));
    let (rows, columns) = (action.targets, piece ^ action.targets);
    let pack = |packed, unpacks| Pack {
        amplitudes: Ptr::NULL,
        rows,
        columns,
        packed,
        unpacks,
        negates: unpacks,
    };
    (0..1 << qubits::count(across)).try_for_each(|number| {
        let first = deposit(number, across) | ones;
        negated.clear()?;
        // SAFETY: both pieces of scratch have this shape, and the piece lies in the share.
        device.install(inputs.len(), || unsafe {
            share.pack(first, pack(given.first, false))?;
            axeb_dense::subtract_product(device, [result, matrix, given], false)?;
            share.pack(first, pack(result.first, true))
        })
    })
}
