//! The order within a piece that is cut no further.

use axeb_core::{Cancel, Result, memory};

use super::piece::Level;
use crate::elimination::minimum_degree::minimum_degree;
use crate::graph::Graph;
use crate::numbering::Numbering;

/// Orders some nodes of the whole graph by minimum degree, with the separators around them as halo.
pub fn order_leaf(whole: Level, labels: &[u32], order: &mut [u32], cancel: &Cancel) -> Result<()> {
    let link_count = whole.graph.degrees(labels);
    let mut numbering = Numbering::new(labels.len())?;
    let mut weights = Vec::new();
    memory::reserve(&mut weights, labels.len() + link_count)?;
    for &label in labels {
        numbering.number(label);
        weights.push(whole.weights[label as usize]);
    }
    let mut links = Vec::new();
    memory::reserve(&mut links, 2 * link_count)?;
    for (node, &label) in (0..).zip(labels) {
        numbering.reserve(whole.graph.degree(label))?;
        for &other in whole.graph.around(label) {
            let number = numbering.number(other);
            links.push([node, number as u32]);
            if number >= labels.len() {
                links.push([number as u32, node]);
                weights.extend((number == weights.len()).then(|| whole.weights[other as usize]));
            }
        }
    }
    minimum_degree(&Graph::from_links(weights.len(), &links)?, &weights, order, cancel)?;
    order.iter_mut().for_each(|node| *node = labels[*node as usize]);
    Ok(())
}
