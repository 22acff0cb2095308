//! Lets every rank know how all stand, with no rank in charge and none waiting.
//!
//! The ranks form a binary tree. Each tells each of its neighbours the total of itself and of what its
//! other neighbours have told it. So each knows the total of all, a little late.

use axeb_core::Result;
use bytemuck::{Pod, Zeroable};

use crate::{Communicator, Window};

/// How some ranks stand.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Standing {
    /// How many they are.
    pub ranks: f64,
    /// The sum of their squared residual norms.
    pub squared_norm: f64,
    /// How many have used up their iterations.
    pub exhausted: f64,
    /// How many have stopped.
    pub stopped: f64,
}

const NUMBERS: usize = size_of::<Standing>() / size_of::<f64>();

impl Standing {
    fn and(self, other: &Self) -> Self {
        let [own, other]: [[f64; NUMBERS]; 2] = bytemuck::cast([self, *other]);
        bytemuck::cast::<[f64; NUMBERS], _>(std::array::from_fn(|place| own[place] + other[place]))
    }
}

/// It takes the first numbers of a window: a standing from the parent, and one from each child.
pub struct Census<'a> {
    ranks: &'a Communicator,
    /// What each neighbour was last told.
    told: [Standing; 3],
}

impl<'a> Census<'a> {
    /// The numbers that it takes.
    pub const WINDOW_LEN: usize = 3 * NUMBERS;

    /// Nothing is known yet.
    pub fn new(ranks: &'a Communicator) -> Self {
        Self { ranks, told: Default::default() }
    }

    /// Passes on this rank's standing and what it has heard. Returns the total that it knows of.
    pub fn update(&mut self, window: &dyn Window, own: Standing) -> Result<Standing> {
        let (rank, mut heard) = (self.ranks.rank(), [Standing::default(); 3]);
        window.read(0, bytemuck::cast_slice_mut(&mut heard))?;
        // Each neighbour, and which of its neighbours this rank is.
        let parent = rank.checked_sub(1).map(|before| (before / 2, 1 + before % 2));
        let child = |child: usize| (child < self.ranks.size()).then_some((child, 0));
        for (link, neighbor) in
            [parent, child(2 * rank + 1), child(2 * rank + 2)].into_iter().enumerate()
        {
            let Some((neighbor, place)) = neighbor else { continue };
            let news = own.and(&heard[(link + 1) % 3]).and(&heard[(link + 2) % 3]);
            if bytemuck::bytes_of(&news) != bytemuck::bytes_of(&self.told[link]) {
                self.told[link] = news;
                self.ranks.count_message(size_of::<Standing>());
                window.put(neighbor, place * NUMBERS, bytemuck::cast_slice(&[news]))?;
            }
        }
        Ok(heard.iter().fold(own, Standing::and))
    }
}
