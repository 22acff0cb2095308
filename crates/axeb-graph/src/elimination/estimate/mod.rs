//! The size of a complete factor, predicted without an ordering.
//!
//! A piece of `v` nodes and radius `r` has fronts of about `v / r` nodes, which is also about the
//! height of its separator's columns in a nested dissection. A few small balls give `r` for any `v`.

mod ball;

use axeb_core::random::Random;
use axeb_core::{Pattern, Result};
use rayon::prelude::*;

use ball::{Ball, Tally};

/// The balls that vote. A boundary slows the growth of one, and a long link quickens it.
const BALLS: usize = 5;
/// The most centres to try, where many lie in small components.
const MOST_CENTRES: usize = 24;
/// A ball with fewer entries is not worth another thread.
const TASK_ENTRIES: f64 = 1e4;
const SYMMETRY_SAMPLES: usize = 24;
/// A ball of more than this share of a mesh is mostly shaped by the boundary.
const LARGEST_SHARE: f64 = 0.1;
/// Growth without a boundary fills a mesh at a radius this many times below its diameter.
const DIAMETER_PER_RADIUS: f64 = 2.5;

// Measured on meshes, structures and networks.
const ENTRIES_PER_SQUARED_WIDTH: f64 = 0.75;
const NARROWING_PER_VARIANCE: f64 = 4.0;
const MOST_NARROWING: f64 = 6.0;
const MANY_DEAD_ENDS: f64 = 0.12;

/// What [`OrderChoice::Auto`](super::OrderChoice::Auto) is likely to give.
///
/// On meshes the flops are mostly right to a factor of 3. On networks they can be far out.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    /// Predicts [`Elimination::entries`](super::Elimination::entries).
    pub entries: f64,
    /// Predicts [`Elimination::flops`](super::Elimination::flops).
    pub flops: f64,
    /// Roughly the most links between two nodes, on paths that avoid hubs.
    pub diameter: f64,
}

impl Estimate {
    /// Reads about `5 n^(2/3)` of the `n` rows of a square pattern, and at most about half of them.
    pub fn of(pattern: &Pattern, block_size: usize) -> Result<Self> {
        if pattern.rows() == 0 {
            return Ok(Self::default());
        }
        let nodes = pattern.rows() as f64;
        let balls = sample_balls(pattern)?;
        let tally = balls.iter().fold(Tally::default(), |tally, ball| tally.and(ball.tally));
        // Where links run one way, a dead end or a closed ball says little of the symmetrised graph.
        let trust = mirrored_share(pattern).powi(4);
        let narrowing = 1.0 + trust * (narrowing(&tally) - 1.0);
        let (closed, open): (Vec<_>, Vec<_>) = balls.iter().partition(|ball| ball.is_closed);

        // Each closed ball stands for a share of the nodes. The rest form one large component.
        let share = if open.is_empty() { nodes } else { trust * nodes } / balls.len() as f64;
        let large = nodes - share * closed.len() as f64;
        let mut total = Self::default();
        for ball in closed {
            total.add_components(ball, ball.len(), share, narrowing);
        }
        if let Some(ball) = median_ball(open, large) {
            total.add_components(ball, large, large, narrowing);
        }
        Ok(total.in_scalars(pattern, block_size as f64))
    }

    /// Adds `nodes` nodes, in components of `size` that grow as `ball` does and are dissected.
    fn add_components(&mut self, ball: &Ball, size: f64, nodes: f64, narrowing: f64) {
        self.diameter =
            self.diameter.max((DIAMETER_PER_RADIUS * ball.radius(size)).min(size - 1.0));
        let mut piece = size;
        while piece >= 2.0 {
            let front = piece / ball.radius(piece).max(1.0);
            let (pieces, width) = (nodes / piece, front / narrowing);
            self.entries += pieces * ENTRIES_PER_SQUARED_WIDTH * width.powi(2);
            self.flops += pieces * width.powi(3);
            if 2.0 * front > piece {
                break;
            }
            piece /= 2.0;
        }
    }

    /// From nodes to scalars, between no fill and a dense factor.
    fn in_scalars(self, pattern: &Pattern, block_size: f64) -> Self {
        let rows = pattern.rows() as f64 * block_size;
        let stored = pattern.columns().len() as f64 * block_size.powi(2);
        let unfilled = ((stored + rows) / 2.0).max(rows);
        let dense = rows * (rows + 1.0) / 2.0;
        let entries = (self.entries * block_size.powi(2)).max(unfilled).min(dense);
        let flops = (self.flops * block_size.powi(3)).max(entries * entries / rows);
        Self { entries, flops: flops.min(dense * (2.0 * rows + 1.0) / 3.0), ..self }
    }
}

fn sample_balls(pattern: &Pattern) -> Result<Vec<Ball>> {
    let nodes = pattern.rows() as f64;
    let volume = (nodes.cbrt().powi(2).min(LARGEST_SHARE * nodes) as usize).max(1);
    let is_large = volume as f64 * pattern.columns().len() as f64 / nodes >= TASK_ENTRIES;
    let grow = |centre: usize| Ball::grow(pattern, centre as u32, volume);
    let (mut balls, mut held, mut random) = (Vec::new(), 0, Random::new(0));
    while balls.len() < MOST_CENTRES && held < BALLS * volume {
        let count = (BALLS - held / volume).min(MOST_CENTRES - balls.len());
        let centres = (0..count).map(|_| random.below(pattern.rows()));
        let grown: Result<Vec<Ball>> = match is_large {
            true => Vec::from_iter(centres).into_par_iter().map(grow).collect(),
            false => centres.map(grow).collect(),
        };
        balls.extend(grown?);
        held = balls.iter().map(|ball| volume.min(ball.len() as usize)).sum();
    }
    Ok(balls)
}

/// The share of entries whose mirror image is stored too.
fn mirrored_share(pattern: &Pattern) -> f64 {
    let (columns, mut random) = (pattern.columns(), Random::new(0));
    if columns.is_empty() {
        return 1.0;
    }
    let is_mirrored = |&entry: &usize| {
        let row = pattern.row_of(entry) as u32;
        pattern.row(columns[entry] as usize).binary_search(&row).is_ok()
    };
    let entries = (0..SYMMETRY_SAMPLES).map(|_| random.below(columns.len()));
    entries.filter(is_mirrored).count() as f64 / SYMMETRY_SAMPLES as f64
}

fn median_ball(balls: Vec<&Ball>, volume: f64) -> Option<&Ball> {
    let mut by_radius: Vec<_> = balls.into_iter().map(|ball| (ball.radius(volume), ball)).collect();
    by_radius.sort_by(|one, other| one.0.total_cmp(&other.0));
    by_radius.get(by_radius.len().saturating_sub(1) / 2).map(|&(_, ball)| ball)
}

/// How many times narrower a good separator is than a front. Where degrees vary, a few nodes hold
/// the graph together, unless it is an expander, in which nearly every node leads on.
fn narrowing(tally: &Tally) -> f64 {
    if tally.lengths == 0 {
        return 1.0;
    }
    let rows = tally.rows as f64;
    let relative_variance = rows * tally.squared_lengths / (tally.lengths as f64).powi(2) - 1.0;
    let branching = (tally.dead_ends as f64 / rows / MANY_DEAD_ENDS).min(1.0).powi(2);
    (1.0 + NARROWING_PER_VARIANCE * relative_variance * branching).min(MOST_NARROWING)
}
