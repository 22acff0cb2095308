//! Breadth-first balls of bounded size, and the law of their growth.

use axeb_core::{Pattern, Result, memory};

use crate::elimination::effort::HUB_RATIO;

/// The law of growth is read from the fronts over which a ball last grew by this factor.
const LAST_GROWTH: u32 = 3;
/// The marks of a node.
const OUTSIDE: u8 = 0;
const IN_NEXT_FRONT: u8 = 1;
const INSIDE: u8 = 2;

/// The nodes within each distance of a centre.
pub struct Ball {
    volumes: Vec<u32>,
    /// Whether the ball is a whole component.
    pub is_closed: bool,
    pub tally: Tally,
}

impl Ball {
    /// Adds whole fronts along the rows of a pattern, though not through its hubs, until it has more
    /// than `volume` nodes.
    pub fn grow(pattern: &Pattern, centre: u32, volume: usize) -> Result<Self> {
        let longest_row = HUB_RATIO * pattern.columns().len() / pattern.rows();
        let (mut marks, mut nodes) = (memory::zeros(pattern.rows())?, Vec::new());
        memory::reserve(&mut nodes, 2 * volume)?;
        nodes.push(centre);
        let mut ball = Self { volumes: Vec::new(), is_closed: true, tally: Tally::default() };
        let mut front = 0..1;
        while !front.is_empty() {
            memory::push(&mut ball.volumes, front.end as u32)?;
            if front.end > volume {
                return Ok(Self { is_closed: false, ..ball });
            }
            nodes[front.clone()].iter().for_each(|&node| marks[node as usize] = INSIDE);
            for at in front.clone() {
                let row = pattern.row(nodes[at] as usize);
                if row.len() <= longest_row {
                    memory::reserve(&mut nodes, row.len())?;
                    ball.tally.add(row.len(), extend_front(row, &mut marks, &mut nodes));
                }
            }
            front = front.end..nodes.len();
        }
        Ok(ball)
    }

    pub fn len(&self) -> f64 {
        f64::from(self.volumes[self.volumes.len() - 1])
    }

    /// The radius at which it holds `volume` nodes, by a power law through two of its fronts.
    /// It counts half of the centre, so that `(2 r)^d` nodes fill a cube.
    pub fn radius(&self, volume: f64) -> f64 {
        let last = self.volumes.len() - 1;
        let (inner, outer) = match self.volumes.partition_point(|&held| f64::from(held) < volume) {
            0 => return 0.5,
            outer if outer <= last => (outer - 1, outer),
            _ => {
                let small = self.volumes[last] / LAST_GROWTH;
                (self.volumes.partition_point(|&held| held <= small).saturating_sub(1), last)
            }
        };
        let point = |front: usize| (front as f64 + 0.5, f64::from(self.volumes[front]));
        let ((inner_radius, inner_volume), (radius, outer_volume)) = (point(inner), point(outer));
        let exponent = (radius / inner_radius).ln() / (outer_volume / inner_volume).ln();
        radius * (volume / outer_volume).powf(exponent)
    }
}

/// Puts the new nodes of a row in the next front, and tells whether the row has any link to that.
#[inline]
fn extend_front(row: &[u32], marks: &mut [u8], nodes: &mut Vec<u32>) -> bool {
    let mut leads_on = false;
    for &node in row {
        let mark = &mut marks[node as usize];
        if *mark == OUTSIDE {
            *mark = IN_NEXT_FRONT;
            nodes.push(node);
        }
        leads_on |= *mark == IN_NEXT_FRONT;
    }
    leads_on
}

/// Sums over the rows that have been read.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub rows: usize,
    pub lengths: usize,
    pub squared_lengths: f64,
    /// Rows with no link to the next front.
    pub dead_ends: usize,
}

impl Tally {
    fn add(&mut self, length: usize, leads_on: bool) {
        let (squared_lengths, dead_ends) = ((length as f64).powi(2), usize::from(!leads_on));
        *self = self.and(Self { rows: 1, lengths: length, squared_lengths, dead_ends });
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            rows: self.rows + other.rows,
            lengths: self.lengths + other.lengths,
            squared_lengths: self.squared_lengths + other.squared_lengths,
            dead_ends: self.dead_ends + other.dead_ends,
        }
    }
}
