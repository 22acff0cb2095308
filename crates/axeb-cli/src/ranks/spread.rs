//! A whole system on the leader, dealt out to a solver on all ranks.

use std::ops::{ControlFlow, Range};
use std::time::Instant;

use axeb::{
    Communicator, DistributedSolver, Error, HistoryEntry, Milliseconds, Options, Partition,
    Precond, Progress, Report, Result, Scalar, SparseMatrix, together,
};
use axeb_core::memory;
use axeb_schwarz::{Deal, Hand, pick, place};

use super::{Order, SCALARS};

/// One rank's solver.
pub(super) struct Share<T: Scalar>(DistributedSolver<T>);

impl<T: Scalar> Share<T> {
    /// The leader has applied the triangle and the shift, and has cut the subdomains.
    fn new(
        ranks: &Communicator,
        rows: &SparseMatrix<T>,
        labels: Vec<u32>,
        options: &Options,
    ) -> Result<Self> {
        let options = Options {
            triangle: None,
            shift: 0.0,
            subdomains: None,
            partition: Partition::Auto,
            parts: matches!(options.precond, Precond::Auto | Precond::Schwarz).then_some(labels),
            ..options.clone()
        };
        DistributedSolver::new(ranks, rows, &options).map(Self)
    }

    fn send(ranks: &Communicator, to: usize, hand: &Hand, a: &SparseMatrix<T>) -> Result<()> {
        let size = a.block_size();
        let shape = [hand.rows.len() * size, a.columns(), size].map(|count| count as u32);
        for indices in [&shape, hand.pattern.row_starts(), hand.pattern.columns(), &hand.labels] {
            ranks.send(to, indices)?;
        }
        Ok(ranks.send(to, &pick(a.values(), &hand.blocks, size * size)?)?)
    }

    pub fn receive(ranks: &Communicator, options: &Options) -> Result<Self> {
        let indices = || ranks.receive::<u32>(0);
        let (shape, starts, columns, labels) = (indices()?, indices()?, indices()?, indices()?);
        let [rows, all, size] = std::array::from_fn(|place| shape[place] as usize);
        let own = SparseMatrix::from_bsr((rows, all), size, starts, columns, ranks.receive(0)?)?;
        Self::new(ranks, &own, labels, options)
    }

    /// Returns whether it fell short, as only other errors end the exchange.
    fn solve(&mut self, b: &[T], x: &mut [T], has_start: bool) -> Result<Result<()>> {
        match if has_start { self.0.solve_into_from(b, x) } else { self.0.solve_into(b, x) } {
            Err(Error::Failed(cause)) => Err(cause.into()),
            outcome => Ok(outcome),
        }
    }

    pub fn solve_for_leader(&mut self, has_start: bool) -> Result<()> {
        let ranks = self.0.ranks().clone();
        together(&ranks, || {
            let b = ranks.receive(0)?;
            let mut x = if has_start { ranks.receive(0)? } else { memory::zeros(b.len())? };
            let outcome = self.solve(&b, &mut x, has_start)?;
            ranks.send(0, &x)?;
            outcome
        })
    }
}

/// The leader's solver, which takes whole vectors in the matrix's own order.
pub struct Spread<T: Scalar> {
    share: Share<T>,
    /// The matrix's block row for each of the solver's, and which of those each rank has.
    order: Vec<u32>,
    hands: Vec<Range<usize>>,
    /// The time that went into dealing the matrix out.
    dealing_ms: f64,
    report: Report,
}

impl<T: Scalar> Spread<T> {
    pub fn new(ranks: &Communicator, a: &SparseMatrix<T>, options: &Options) -> Result<Self> {
        let (began, size) = (Instant::now(), a.block_size());
        let labels = axeb::partition(a, options, ranks.size())?;
        let (deal, mut hands, mut dealing_ms) = (Deal::new(&labels)?, Vec::new(), 0.0);
        Order::Create(SCALARS.iter().position(|&name| name == T::NAME).unwrap_or(0)).give(ranks)?;
        let share = together(ranks, || {
            let mut dealt = deal.hands(a.pattern(), ranks.size())?;
            let Hand { rows, pattern, blocks, labels } =
                dealt.next().expect("there is a leader")?;
            hands.push(rows);
            for (hand, rank) in dealt.zip(1..) {
                let hand = hand?;
                Share::send(ranks, rank, &hand, a)?;
                hands.push(hand.rows);
            }
            let own =
                SparseMatrix::on_pattern(pattern, size, pick(a.values(), &blocks, size * size)?)?;
            drop(blocks);
            dealing_ms = Milliseconds::since(began).unwrap_or(0.0);
            Share::new(ranks, &own, labels, options)
        });
        let share = share.map_err(|error| renumbered(error, &deal.order, size))?;
        let mut spread =
            Self { report: share.0.report().clone(), share, order: deal.order, hands, dealing_ms };
        spread.copy_report();
        Ok(spread)
    }

    fn copy_report(&mut self) {
        self.report = self.share.0.report().clone();
        self.report.ms.analyze = self.report.ms.analyze.map(|ms| ms + self.dealing_ms);
    }

    /// If it falls short, `x` is the best found.
    pub fn solve(&mut self, b: &[T], x: &mut [T], has_start: bool) -> Result<()> {
        let (ranks, size) = (self.share.0.ranks().clone(), self.report.block_size);
        let rows_of = |rank: usize| &self.order[self.hands[rank].clone()];
        Order::Solve { has_start }.give(&ranks)?;
        let outcome = together(&ranks, || {
            for rank in 1..ranks.size() {
                for vector in [b, x].into_iter().take(1 + usize::from(has_start)) {
                    ranks.send(rank, &pick(vector, rows_of(rank), size)?)?;
                }
            }
            let mut own = pick(x, rows_of(0), size)?;
            let outcome = self.share.solve(&pick(b, rows_of(0), size)?, &mut own, has_start)?;
            place(&own, rows_of(0), size, x);
            for rank in 1..ranks.size() {
                place(&ranks.receive(rank)?, rows_of(rank), size, x);
            }
            outcome
        });
        self.copy_report();
        outcome.map_err(|error| renumbered(error, &self.order, size))
    }

    pub fn on_progress(
        &mut self,
        observer: impl FnMut(Progress) -> ControlFlow<()> + Send + 'static,
    ) {
        self.share.0.on_progress(observer);
    }

    pub fn history(&self) -> &[HistoryEntry] {
        self.share.0.history()
    }

    pub fn report(&self) -> &Report {
        &self.report
    }
}

fn renumbered(error: Error, order: &[u32], size: usize) -> Error {
    match error {
        Error::Failed(cause) => cause.in_order(order, size).into(),
        unsolved => unsolved,
    }
}
