//! Waiting for scattered results with few requests.
//!
//! A multiprocessor sends about one scattered request every two cycles, which bounds a sweep
//! without locality. Lanes that each polled for their own results would double the requests.

use crate::block::{Awaited, BlockSize, MOST_BATCHED, Strip, gather_strips};
use crate::simt::{self, WARP};
use crate::sliced::PADDING;
use crate::sliced::row_sum::Gather;
use crate::{Ptr, Scalar};

/// Fetches the old results, has the whole warp wait on the one that comes last in the sweep, and
/// only then fetches the recent ones.
#[derive(Clone, Copy)]
pub(super) struct Patient<const FORWARD: bool> {
    /// A position of the warp's slice.
    pub own_position: u32,
    /// Results up to this many positions back may still be in the making.
    pub recent: u32,
}

impl<const FORWARD: bool> Gather for Patient<FORWARD> {
    #[inline(always)]
    unsafe fn gather<T: Scalar, S: BlockSize>(
        self,
        batch: usize,
        positions: &[u32; MOST_BATCHED],
        strip_at: impl Fn(u32) -> Ptr<T>,
    ) -> [Strip<T>; MOST_BATCHED] {
        let own = self.own_position;
        let (mut old, mut recent) = ([false; MOST_BATCHED], [false; MOST_BATCHED]);
        let mut youngest = u32::MAX;
        for turn in 0..batch {
            if positions[turn] != PADDING {
                let age = own.abs_diff(positions[turn]);
                (old[turn], recent[turn]) = (age > self.recent, age <= self.recent);
                youngest = youngest.min(age);
            }
        }
        let source = |turn: usize| strip_at(positions[turn]);
        let mut strips = gather_strips::<T, S, Awaited>(batch, old, source);

        for round in 0..WARP.ilog2() {
            youngest = youngest.min(simt::shuffle_bits(youngest, simt::lane() ^ (1 << round)));
        }
        if youngest <= self.recent {
            let last = strip_at(if FORWARD { own - youngest } else { own + youngest });
            while simt::is_pending(simt::load_relaxed(last)) {
                simt::pause();
            }
            let late = gather_strips::<T, S, Awaited>(batch, recent, source);
            for turn in 0..batch {
                for row in 0..S::STRIP {
                    strips[turn][row] =
                        if recent[turn] { late[turn][row] } else { strips[turn][row] };
                }
            }
        }
        strips
    }
}
