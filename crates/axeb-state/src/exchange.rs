//! Moves qubits between the places within a share, and those that number the shares.

use axeb_core::{C64, Result, Scalar};
use axeb_kernels::Ptr;
use axeb_kernels::state::{Pack, deposit};

use crate::share::Share;
use crate::{Action, Amplitude, Register, qubits};

impl<T: Amplitude> Register<T> {
    /// Brings the qubits at some places into the shares, in exchange for those that are mixed latest.
    pub(crate) fn bring_in(&mut self, wanted: u64) -> Result<()> {
        let own = qubits::first(self.own_qubits);
        let mut spare = own & !wanted;
        for outer in qubits::each(wanted & !own) {
            let next_use = |&place: &usize| {
                let mixes = |action: &Action| action.mixed() >> place & 1 == 1;
                self.queue.iter().position(mixes).unwrap_or(usize::MAX)
            };
            let inner = qubits::each(spare).max_by_key(next_use).expect("the width was checked");
            spare ^= 1 << inner;
            self.exchange(inner, outer)?;
        }
        Ok(())
    }

    /// Brings home the qubits that number the shares, and queues the swaps that bring home the rest.
    pub(crate) fn bring_home(&mut self) -> Result<()> {
        for qubit in self.own_qubits..self.qubits {
            let home = self.home_of(qubit);
            if self.places[qubit] != home && self.places[qubit] >= self.own_qubits {
                self.exchange(self.own_qubits - 1, self.places[qubit])?;
            }
            if self.places[qubit] != home {
                self.exchange(self.places[qubit], home)?;
            }
        }
        for qubit in 0..self.own_qubits {
            let place = self.places[qubit];
            if place != qubit {
                let mut swap = vec![C64::ZERO; 16];
                [0, 6, 9, 15].into_iter().for_each(|entry| swap[entry] = <C64 as Scalar>::ONE);
                self.queue.push_back(Action::on_set(swap, 1 << qubit | 1 << place));
                self.places.iter_mut().for_each(|other| *other = swapped(*other, [qubit, place]));
            }
        }
        Ok(())
    }

    /// Swaps the qubits at two places: each share trades half of its amplitudes with another.
    fn exchange(&mut self, inner: usize, outer: usize) -> Result<()> {
        let rename = |place| swapped(place, [inner, outer]);
        let queue = self.queue.iter().map(|action| action.moved(rename)).collect::<Result<_>>()?;
        self.change(|register| register.trade_halves(inner, outer))?;
        self.queue = queue;
        self.places.iter_mut().for_each(|place| *place = rename(*place));
        Ok(())
    }

    fn trade_halves(&mut self, inner: usize, outer: usize) -> Result<()> {
        let (first, others) = (&self.shares[0], qubits::first(self.own_qubits) ^ 1 << inner);
        let columns = qubits::lowest(others, first.docks[0].len().ilog2() as usize);
        let partner_bit = 1 << (outer - qubits::count(first.qubits()));
        for piece in 0..1 << qubits::count(others ^ columns) {
            let pack = |share: &Share<T>, unpacks: bool| {
                let half = (!share.first_index >> outer & 1) << inner;
                let packed = share.docks[usize::from(unpacks)].ptr();
                let kernel = Pack {
                    amplitudes: Ptr::NULL,
                    rows: 0,
                    columns,
                    packed,
                    unpacks,
                    negates: false,
                };
                // SAFETY: the dock has room for the columns.
                unsafe { share.pack(half | deposit(piece, others ^ columns), kernel) }
            };
            self.shares.iter().try_for_each(|share| pack(share, false))?;
            self.ferry(partner_bit)?;
            self.shares.iter().try_for_each(|share| pack(share, true))?;
        }
        Ok(())
    }

    /// Takes what is leaving each share to the one whose number differs in a bit.
    fn ferry(&mut self, partner_bit: usize) -> Result<()> {
        if self.ranks.size() > 1 {
            let (partner, [leaving, arriving]) =
                (self.ranks.rank() ^ partner_bit, &mut self.shares[0].docks);
            let arrived = self.ranks.exchange([(partner, leaving.to_vec()?)], [partner])?;
            return arriving.write(&arrived[0]);
        }
        (0..self.shares.len()).try_for_each(|number| {
            let pair = self.shares.get_disjoint_mut([number, number ^ partner_bit]);
            let [own, partner] = pair.expect("there is a power of two of them");
            own.docks[1].copy_from(&partner.docks[0])
        })
    }
}

fn swapped(place: usize, pair: [usize; 2]) -> usize {
    if pair.contains(&place) { pair[0] + pair[1] - place } else { place }
}
