//! The asynchronous iteration.
//!
//! A *sweep* takes whatever the neighbours have last written of `x`, solves for the residual on the rank's
//! subdomains, and writes its own new rows to them. A census adds up the residuals as it goes. The first
//! rank to find their total small enough stops, and the news spreads the same way.

use axeb_comm::{
    Base, Census, Communicator, Gather, Halo, Lists, Mailbox, Numbering, Standing, Terms, Window,
};
use axeb_core::{Cancel, Pattern, Result, Scalar};
use axeb_device::{Buffer, Launch};
use axeb_kernels::Sums;
use axeb_kernels::krylov::{Dot, Preconditioned};

use crate::one_level::OneLevel;
use crate::reach::Reach;
use crate::{Aim, Design};

/// The total is of residuals from different moments, so it is taken this much lower than is asked for.
const MARGIN: f64 = 0.5;
/// With no news, a rank rests once its squared residual is down to this share of what the last news left.
const RESTING_SHARE: f64 = 1e-2;

/// The rank's own rows or those of its ghosts, whole.
struct Rows<T> {
    product: Gather,
    values: Buffer<T>,
    residual: Buffer<T>,
}

pub(crate) struct Relaxation<T> {
    ranks: Communicator,
    cancel: Cancel,
    /// For all the columns of both kinds of rows.
    halo: Halo<T>,
    rows: [Rows<T>; 2],
    dots: Buffer<Sums>,
}

impl<T: Scalar> Relaxation<T> {
    pub fn new(ranks: &Communicator, reach: &Reach, design: &Design) -> Result<Self> {
        let (Design { device, block_size, .. }, shares) = (*design, &reach.numbering.shares);
        let columns =
            [shares.foreign(reach.own.columns())?, shares.foreign(reach.ghosts.columns())?];
        let numbering = Numbering::new(shares, shares.foreign(&columns.concat())?);
        let rows = |pattern: &Pattern| -> Result<Rows<T>> {
            Ok(Rows {
                product: Gather::new(
                    device,
                    Lists::of_rows(pattern, |column| numbering.local(column))?,
                )?,
                values: device.zeros(pattern.columns().len() * block_size.pow(2))?,
                residual: device.zeros(pattern.rows() * block_size)?,
            })
        };
        Ok(Self {
            ranks: ranks.clone(),
            cancel: design.cancel.clone(),
            halo: Halo::new((ranks, device), &numbering.halo_plan(ranks)?, block_size, |block| {
                block
            })?,
            rows: [rows(reach.own)?, rows(&reach.ghosts)?],
            dots: device.zeros(1)?,
        })
    }

    pub fn update(&mut self, own: &Buffer<T>, ghosts: &Buffer<T>) -> Result<()> {
        self.rows
            .iter_mut()
            .zip([own, ghosts])
            .try_for_each(|(rows, values)| rows.values.copy_from(values))
    }

    /// Iterates on `A x = b`, from 0. Returns the sweeps of the slowest rank that has rows, and of this one.
    pub fn run(
        &mut self,
        level: &mut OneLevel<T>,
        (b, x): (&Buffer<T>, &mut Buffer<T>),
        aim: Aim,
    ) -> Result<[u32; 2]> {
        let Self { ranks, cancel, halo, rows, dots } = self;
        let ghost_b = b.device().duplicate(&*level.halo.exchange(b)?)?;
        let [first_squared] = ranks.total([squared_norm(b, dots)?], 0)?;
        let reduction = (MARGIN * aim.reduction).max(T::EPSILON.powf(0.75));
        x.clear()?;
        let mut run = Run {
            mailbox: Mailbox::new(halo, Census::WINDOW_LEN)?,
            census: Census::new(ranks),
            useful: first_squared * reduction * reduction..first_squared / T::EPSILON,
            most_sweeps: aim.most_sweeps,
            squared_norm: if b.is_empty() { Some(0.0) } else { None },
            is_resting: false,
            sweeps: 0,
            b: [b, &ghost_b],
            x,
            level,
            rows,
            dots,
        };
        ranks.with_window(run.mailbox.window_len(), |window| {
            loop {
                cancel.check()?;
                ranks.check_others()?;
                if ranks.wait_for(|| run.take_turn(window, ranks.size()))?.is_break() {
                    return Ok(());
                }
            }
        })?;
        let own = if b.is_empty() { aim.most_sweeps } else { run.sweeps };
        Ok([ranks.join(vec![own], |_, a, b| a.min(b))?[0].max(1), run.sweeps])
    }
}

fn squared_norm<T: Scalar>(vector: &Buffer<T>, dots: &Buffer<Sums>) -> Result<f64> {
    vector.expect("the vector", dots.device(), vector.len())?;
    let dot = Dot { r: vector.ptr(), z: Preconditioned::stored(vector.ptr()), result: dots.ptr() };
    // SAFETY: both are on one device, and the kernel is told the vector's length.
    unsafe { Launch::new(dot, vector.len()).run(dots.device())? };
    Ok(dots.first()?.0[0])
}

struct Run<'a, T> {
    mailbox: Mailbox<'a, T>,
    census: Census<'a>,
    /// The iteration ends when the total of the squared norms leaves this range.
    useful: std::ops::Range<f64>,
    most_sweeps: u32,
    /// What the rank tells the census: that of its own rows, when it last had news.
    squared_norm: Option<f64>,
    is_resting: bool,
    sweeps: u32,
    b: [&'a Buffer<T>; 2],
    x: &'a mut Buffer<T>,
    level: &'a mut OneLevel<T>,
    rows: &'a mut [Rows<T>; 2],
    dots: &'a Buffer<Sums>,
}

impl<T: Scalar> Run<'_, T> {
    /// Sweeps, unless there is nothing to do or all is done.
    fn take_turn(
        &mut self,
        window: &dyn Window,
        ranks: usize,
    ) -> Result<Option<std::ops::ControlFlow<()>>> {
        let has_news =
            self.mailbox.collect(window)? || !self.mailbox.has_senders() || self.sweeps == 0;
        let is_due = !self.x.is_empty() && (has_news || !self.is_resting);
        if is_due {
            let squared_norm = self.find_residual()?;
            self.squared_norm = if has_news { Some(squared_norm) } else { self.squared_norm };
            self.is_resting = !has_news && Some(squared_norm / RESTING_SHARE) <= self.squared_norm;
        }
        if self.is_over(window, ranks)? {
            return Ok(Some(std::ops::ControlFlow::Break(())));
        }
        if !is_due || self.is_resting {
            return Ok(None);
        }
        let [own, ghosts] = &*self.rows;
        self.level.solve(&own.residual, Some(&ghosts.residual), Base::Output, self.x)?;
        self.mailbox.post(window, self.x)?;
        self.sweeps += 1;
        Ok(Some(std::ops::ControlFlow::Continue(())))
    }

    /// Returns its squared norm on the rank's own rows.
    fn find_residual(&mut self) -> Result<f64> {
        let received = self.mailbox.received();
        let x = Terms::of(self.x, self.level.block_size).and(&received);
        for (Rows { product, values, residual }, b) in self.rows.iter_mut().zip(self.b) {
            product.run(Terms { weights: Some(values), base: Base::Of(b), ..x }, residual)?;
        }
        squared_norm(&self.rows[0].residual, self.dots)
    }

    fn is_over(&mut self, window: &dyn Window, ranks: usize) -> Result<bool> {
        let own = Standing {
            ranks: f64::from(self.squared_norm.is_some()),
            squared_norm: self.squared_norm.unwrap_or(0.0),
            exhausted: f64::from(self.x.is_empty() || self.sweeps >= self.most_sweeps),
            stopped: 0.0,
        };
        let total = self.census.update(window, own)?;
        let is_decided = total.ranks == ranks as f64 && !self.useful.contains(&total.squared_norm);
        let is_over = is_decided || total.exhausted == ranks as f64 || total.stopped > 0.0;
        if is_over {
            self.census.update(window, Standing { stopped: 1.0, ..own })?;
        }
        Ok(is_over)
    }
}
