//! Breadth-first balls of bounded size, and the law of their growth.

use axeb_core::{Pattern, Result, memory};

use crate::elimination::effort::HUB_RATIO;

/// The law of growth is read from the fronts over which a ball last grew by this factor.
const LAST_GROWTH: u32 = 3;

/// The nodes within each distance of a centre.
pub struct Ball {
    volumes: Vec<u32>,
    /// Whether the ball is a whole component.
    pub is_closed: bool,
}

impl Ball {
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

/// Sums over the rows that have been read.
#[derive(Default)]
pub struct Tally {
    pub rows: usize,
    pub lengths: usize,
    pub squared_lengths: f64,
    /// Rows with no link to the next front.
    pub dead_ends: usize,
}

/// Grows balls along the rows of a pattern, though not through its hubs.
pub struct Explorer<'a> {
    pattern: &'a Pattern,
    longest_row: usize,
    /// The last front that held each node. Fronts are numbered on from one ball to the next.
    marks: Vec<u32>,
    front: u32,
    nodes: Vec<u32>,
    pub tally: Tally,
}

impl<'a> Explorer<'a> {
    pub fn new(pattern: &'a Pattern) -> Result<Self> {
        Ok(Self {
            pattern,
            longest_row: HUB_RATIO * pattern.columns().len() / pattern.rows(),
            marks: memory::zeros(pattern.rows())?,
            front: 0,
            nodes: Vec::new(),
            tally: Tally::default(),
        })
    }

    /// Adds whole fronts, until the ball has more than `volume` nodes.
    pub fn grow(&mut self, centre: u32, volume: usize) -> Result<Ball> {
        self.front += 1;
        let first_front = self.front;
        self.marks[centre as usize] = first_front;
        self.nodes.clear();
        memory::reserve(&mut self.nodes, 2 * volume)?;
        self.nodes.push(centre);
        let (mut volumes, mut start) = (Vec::new(), 0);
        loop {
            let end = self.nodes.len();
            if end == start {
                return Ok(Ball { volumes, is_closed: true });
            }
            memory::reserve(&mut volumes, 1)?;
            volumes.push(end as u32);
            if end > volume {
                return Ok(Ball { volumes, is_closed: false });
            }
            self.front += 1;
            for at in start..end {
                self.read(self.pattern.row(self.nodes[at] as usize), first_front)?;
            }
            start = end;
        }
    }

    /// Puts the new nodes of a row in the current front.
    #[inline]
    fn read(&mut self, row: &[u32], first_front: u32) -> Result<()> {
        if row.len() > self.longest_row {
            return Ok(());
        }
        memory::reserve(&mut self.nodes, row.len())?;
        let mut leads_on = false;
        for &node in row {
            let mark = &mut self.marks[node as usize];
            if *mark < first_front {
                *mark = self.front;
                self.nodes.push(node);
            }
            leads_on |= *mark == self.front;
        }
        self.tally.rows += 1;
        self.tally.lengths += row.len();
        self.tally.squared_lengths += (row.len() as f64).powi(2);
        self.tally.dead_ends += usize::from(!leads_on);
        Ok(())
    }
}
