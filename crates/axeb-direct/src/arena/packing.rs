//! Packs updates against the end of an array whose start the panels fill.

use std::ops::Range;

use axeb_core::random::Random;

/// Several orders are tried, until about so many batches have been placed.
const EFFORT: usize = 1 << 13;
const MOST_TRIES: usize = 100;
/// Each try must have so many elements of panels to pay for it.
const TRY_ELEMENTS: usize = 1 << 16;

/// Updates that one stage makes, and one stage takes in.
pub(super) struct Batch {
    pub stages: Range<usize>,
    pub len: usize,
}

pub(super) struct Packing {
    /// Those of the batches.
    pub starts: Vec<usize>,
    /// That of the array.
    pub len: usize,
}

impl Packing {
    /// `panel_ends` says how far the panels reach after each stage.
    pub fn tightest(batches: &[Batch], panel_ends: &[usize]) -> Self {
        let mut random = Random::new(0);
        let paid_for = panel_ends.last().map_or(0, |len| len / TRY_ELEMENTS);
        let tries =
            (0..(EFFORT / batches.len().max(1)).min(paid_for).clamp(1, MOST_TRIES)).map(|_| {
                // Large batches are hard to place, and late ones have least room.
                let weight = random.uniform(0.0, 1.0);
                let urgency = |batch: &Batch| {
                    batch.len as f64 * random.uniform(0.5, 1.5)
                        + weight * panel_ends[batch.stages.end - 1] as f64
                };
                let mut order: Vec<(usize, f64)> =
                    batches.iter().map(urgency).enumerate().collect();
                order.sort_by(|a, b| b.1.total_cmp(&a.1));
                Self::in_order(batches, panel_ends, order.iter().map(|&(batch, _)| batch))
            });
        tries.min_by_key(|packing| packing.len).expect("there is a try")
    }

    /// Each batch goes as near the end as those that live beside it allow.
    fn in_order(
        batches: &[Batch],
        panel_ends: &[usize],
        order: impl Iterator<Item = usize>,
    ) -> Self {
        // For each stage, the distances from the end that are taken.
        let mut taken: Vec<Vec<Range<usize>>> = vec![Vec::new(); panel_ends.len()];
        let (mut reaches, mut needed) = (vec![0; batches.len()], 0);
        for number in order {
            let Batch { stages, len } = &batches[number];
            let mut beside = taken[stages.clone()].concat();
            beside.sort_unstable_by_key(|other| other.start);
            let pass = |near: usize, other: &Range<usize>| {
                if other.start < near + len { near.max(other.end) } else { near }
            };
            let near = beside.iter().fold(0, pass);
            taken[stages.clone()].iter_mut().for_each(|taken| taken.push(near..near + len));
            reaches[number] = near + len;
            needed = needed.max(panel_ends[stages.end - 1] + near + len);
        }
        Self { starts: reaches.into_iter().map(|reach| needed - reach).collect(), len: needed }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_is_alive_overlaps() {
        let random = &mut Random::new(1);
        for stages in 1..30 {
            let panel_ends: Vec<usize> = (1..=stages).map(|stage| 20 * stage).collect();
            let batch = |stage| Batch {
                stages: stage..stages.min(stage + 1 + random.below(6)),
                len: random.below(90),
            };
            let batches: Vec<Batch> = (0..stages).chain(0..stages).map(batch).collect();
            let Packing { starts, len } = Packing::tightest(&batches, &panel_ends);
            for (stage, &panel_end) in panel_ends.iter().enumerate() {
                let mut is_used: Vec<bool> = (0..len).map(|place| place < panel_end).collect();
                for (batch, &start) in
                    batches.iter().zip(&starts).filter(|(batch, _)| batch.stages.contains(&stage))
                {
                    assert!(
                        is_used[start..start + batch.len]
                            .iter_mut()
                            .all(|used| !std::mem::replace(used, true))
                    );
                }
            }
        }
    }
}
