//! A rank on a thread of its own for each subdomain of a whole matrix, so that they can be asynchronous
//! in one process. Values and vectors reach them through the host.

use axeb_comm::Communicator;
use axeb_core::{Error, Result, Scalar, memory};
use axeb_device::{Buffer, Device};

use crate::{Aim, Deal, Design, Hand, MakeLocal, Outline, Schwarz, pick, place};

struct Member<T> {
    ranks: Communicator,
    device: Device,
    hand: Hand,
    schwarz: Option<Schwarz<T>>,
}

/// It stands for one [`Schwarz`].
pub struct Crew<T> {
    members: Vec<Member<T>>,
    order: Vec<u32>,
    block_size: usize,
}

impl<T: Scalar> Member<T> {
    fn schwarz(&mut self) -> &mut Schwarz<T> {
        self.schwarz.as_mut().expect("a crew is made with them")
    }

    fn take(&self, whole: &[T], blocks: &[u32], width: usize) -> Result<Buffer<T>> {
        self.device.upload(&pick(whole, blocks, width)?)
    }
}

impl<T: Scalar> Crew<T> {
    /// [`Schwarz::new`] for a whole matrix.
    pub fn new(design: &Design, values: &Buffer<T>, make: &MakeLocal<T>) -> Result<Self> {
        let deal = Deal::new(design.labels)?;
        let size = deal.parts().count().max(1);
        let member = |(ranks, hand): (Communicator, Result<Hand>)| {
            let device = match design.device.gpu_info() {
                Some(_) => design.device.urgent()?,
                None => Device::cpu(Some(1))?,
            };
            Ok(Member { ranks, device, hand: hand?, schwarz: None })
        };
        let members =
            Communicator::threads(size).into_iter().zip(deal.hands(design.rows, size)?).map(member);
        let members = members.collect::<Result<_>>()?;
        let (mut crew, values) =
            (Self { members, order: deal.order, block_size: design.block_size }, values.to_vec()?);
        crew.each(|member, _| {
            let Member { ranks, device, hand, .. } = &*member;
            let own = Design { rows: &hand.pattern, labels: &hand.labels, device, ..*design };
            let values = member.take(&values, &hand.blocks, design.block_size.pow(2))?;
            member.schwarz = Some(Schwarz::new(ranks, &own, &values, make)?);
            Ok(())
        })?;
        Ok(crew)
    }

    /// The work is also given the member's rows of the whole matrix.
    fn each<R: Send>(
        &mut self,
        work: impl Fn(&mut Member<T>, &[u32]) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let (order, size) = (&self.order, self.block_size);
        let run = |member: &mut Member<T>| {
            let rows = &order[member.hand.rows.clone()];
            member.ranks.clone().together(|| work(member, rows))
        };
        // No thread begins until all have been started, as they would wait for one that is missing.
        let (gate, run) = (&std::sync::OnceLock::new(), &run);
        let results: Result<Vec<R>> = std::thread::scope(|scope| {
            let start = |member| {
                let work = move || if *gate.wait() { run(member) } else { Err(Error::Cancelled) };
                std::thread::Builder::new().spawn_scoped(scope, work)
            };
            let threads: std::io::Result<Vec<_>> = self.members.iter_mut().map(start).collect();
            gate.get_or_init(|| threads.is_ok());
            let threads = threads.map_err(|error| Error::Device {
                operation: "starting a thread for each subdomain".to_owned(),
                cause: error.to_string(),
            })?;
            let join = |thread: std::thread::ScopedJoinHandle<Result<R>>| {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            threads.into_iter().map(join).collect()
        });
        results.map_err(|error| error.in_order(order, size))
    }

    /// [`Schwarz::update`].
    pub fn update(&mut self, values: &Buffer<T>, make: &MakeLocal<T>) -> Result<()> {
        let (values, width) = (values.to_vec()?, self.block_size.pow(2));
        let update = |member: &mut Member<T>, _: &[u32]| {
            let own = member.take(&values, &member.hand.blocks, width)?;
            member.schwarz().update(&own, make)
        };
        self.each(update).map(drop)
    }

    /// [`Schwarz::outline`].
    pub fn outline(&mut self) -> Result<Outline> {
        Ok(self.each(|member, _| member.schwarz().outline())?.swap_remove(0))
    }

    /// The GPU memory of all members.
    pub fn device_bytes(&self) -> usize {
        self.members.iter().map(|member| member.device.memory_use().peak_bytes).sum()
    }

    /// [`Schwarz::apply`].
    pub fn apply(&mut self, r: &Buffer<T>, z: &mut Buffer<T>, aim: Aim) -> Result<[u32; 2]> {
        let (whole, size) = (r.to_vec()?, self.block_size);
        let parts = self.each(|member, rows| {
            let (own, mut solution) =
                (member.take(&whole, rows, size)?, member.device.zeros(rows.len() * size)?);
            Ok((member.schwarz().apply(&own, &mut solution, aim)?, solution.to_vec()?))
        })?;
        let mut solution = memory::zeros(whole.len())?;
        for (member, (_, own)) in self.members.iter().zip(&parts) {
            place(own, &self.order[member.hand.rows.clone()], size, &mut solution);
        }
        z.write(&solution)?;
        Ok(parts[0].0)
    }
}
