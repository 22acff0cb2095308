//! Approximate minimum degree on the quotient graph, after Amestoy, Davis and Duff.
//!
//! An eliminated node becomes an element: a clique, stored as the list of its variables. Each
//! variable lists its elements and then the neighbours that no element covers. Variables with the
//! same lists merge into one of greater weight. Pivots are ranked by the fill that their degrees
//! imply, after Rothberg and Eisenstat.

mod queue;

use std::ops::Range;

use axeb_core::{Cancel, Result, memory};

use super::Graph;
use super::arrays::NONE;
use queue::Queue;

/// Writes the order of the first `order.len()` nodes. The others are a halo: they count in the
/// degrees but stay to the end, and need list only their neighbours outside the halo.
pub fn minimum_degree(
    graph: &Graph,
    weights: &[u32],
    order: &mut [u32],
    cancel: &Cancel,
) -> Result<()> {
    let mut quotient = Quotient::of(graph, weights, order)?;
    while quotient.ordered < quotient.order.len() {
        cancel.check()?;
        let pivot = quotient.queue.pop();
        quotient.form_element(pivot)?;
        quotient.measure_elements(pivot);
        quotient.update_variables(pivot);
        quotient.merge_twins(pivot);
        quotient.requeue_variables(pivot);
    }
    Ok(())
}

/// A variable or an element.
#[derive(Clone, Copy)]
struct Node {
    start: usize,
    len: u32,
    /// How many items at the front of a variable's list are elements.
    elements: u32,
    /// A variable's weight. It is 0 once eliminated or merged.
    weight: u32,
    /// A bound on the weight of a variable's neighbours, or the weight of an element's variables.
    degree: u32,
    /// The last pivot whose element held this variable, or met this element.
    pivot: u32,
    /// The weight of an element's variables outside the element of `pivot`. 0 once it is absorbed.
    outside: u32,
}

impl Node {
    fn list(&self) -> Range<usize> {
        self.start..self.start + self.len as usize
    }

    fn element_list(&self) -> Range<usize> {
        self.start..self.start + self.elements as usize
    }

    fn variable_list(&self) -> Range<usize> {
        self.element_list().end..self.list().end
    }
}

struct Quotient<'a> {
    nodes: Vec<Node>,
    lists: Vec<u32>,
    queue: Queue,
    /// The next node in the ring of those merged into one variable.
    next_twin: Vec<u32>,
    /// The weight of all variables.
    weight_left: u32,
    order: &'a mut [u32],
    ordered: usize,
    /// For each variable of the new element, a hash of its list and the previous place with a
    /// hash in the same slot of `last_with_hash`.
    hashes: Vec<[u32; 2]>,
    last_with_hash: Vec<u32>,
    is_listed: Vec<bool>,
}

impl<'a> Quotient<'a> {
    fn of(graph: &Graph, weights: &[u32], order: &'a mut [u32]) -> Result<Self> {
        let (mut nodes, mut lists) = (Vec::new(), Vec::new());
        memory::reserve(&mut nodes, graph.len())?;
        memory::reserve(&mut lists, 2 * graph.link_count() + 2 * graph.len())?;
        for (node, &weight) in (0..).zip(weights) {
            let around = graph.around(node);
            let degree = around.iter().map(|&other| weights[other as usize]).sum();
            let (start, len) = (lists.len(), around.len() as u32);
            nodes.push(Node { start, len, elements: 0, weight, degree, pivot: NONE, outside: 0 });
            lists.extend_from_slice(around);
        }
        let weight_left = weights.iter().sum();
        let mut queue = Queue::new(graph.len())?;
        for variable in (0..order.len()).rev() {
            queue.insert(variable as u32, score(&nodes[variable], 0));
        }
        Ok(Self {
            nodes,
            lists,
            queue,
            next_twin: memory::collect(0..graph.len() as u32)?,
            weight_left,
            order,
            ordered: 0,
            hashes: Vec::new(),
            last_with_hash: Vec::new(),
            is_listed: memory::zeros(graph.len())?,
        })
    }

    fn is_halo(&self, variable: u32) -> bool {
        variable as usize >= self.order.len()
    }

    /// Numbers a variable and all that were merged into it.
    fn eliminate(&mut self, variable: u32) {
        let node = &mut self.nodes[variable as usize];
        self.weight_left -= node.weight;
        (node.weight, node.len) = (0, 0);
        let mut twin = variable;
        loop {
            self.order[self.ordered] = twin;
            self.ordered += 1;
            twin = self.next_twin[twin as usize];
            if twin == variable {
                break;
            }
        }
    }

    /// Makes the pivot an element, of its neighbours and those of the elements that it absorbs.
    fn form_element(&mut self, pivot: u32) -> Result<()> {
        self.make_room(self.nodes[pivot as usize].degree as usize)?;
        let (variable, start) = (self.nodes[pivot as usize], self.lists.len());
        self.eliminate(pivot);
        let mut degree = 0;
        for at in variable.element_list() {
            let element = &mut self.nodes[self.lists[at] as usize];
            let list = element.list();
            (element.len, element.outside, element.degree) = (0, 0, 0);
            degree += self.gather(list, pivot);
        }
        degree += self.gather(variable.variable_list(), pivot);
        let len = (self.lists.len() - start) as u32;
        self.nodes[pivot as usize] =
            Node { start, len, elements: 0, weight: 0, degree, pivot: NONE, outside: 0 };
        Ok(())
    }

    /// Appends the variables of a list that the new element lacks. Returns their weight.
    #[inline]
    fn gather(&mut self, list: Range<usize>, pivot: u32) -> u32 {
        let mut weight = 0;
        for at in list {
            let variable = self.lists[at];
            let node = &mut self.nodes[variable as usize];
            if node.weight > 0 && node.pivot != pivot {
                node.pivot = pivot;
                weight += node.weight;
                self.lists.push(variable);
                self.queue.remove(variable);
            }
        }
        weight
    }

    /// When the lists are full, moves the live ones to a new array.
    fn make_room(&mut self, more: usize) -> Result<()> {
        if self.lists.capacity() - self.lists.len() >= more.min(self.nodes.len()) {
            return Ok(());
        }
        let mut lists = Vec::new();
        memory::reserve(&mut lists, self.lists.capacity())?;
        for node in &mut self.nodes {
            let list = if node.len > 0 { &self.lists[node.list()] } else { &[] };
            node.start = lists.len();
            lists.extend_from_slice(list);
        }
        self.lists = lists;
        Ok(())
    }

    /// Finds the weight outside the new element of each element that meets it.
    fn measure_elements(&mut self, pivot: u32) {
        for &variable in &self.lists[self.nodes[pivot as usize].list()] {
            let variable = self.nodes[variable as usize];
            for &element in &self.lists[variable.element_list()] {
                let element = &mut self.nodes[element as usize];
                let outside = if element.pivot == pivot { element.outside } else { element.degree };
                element.outside = outside.saturating_sub(variable.weight);
                element.pivot = pivot;
            }
        }
    }

    /// Prunes the list of each variable of the new element. One with no neighbour outside the
    /// element makes no more fill, and is eliminated at once.
    fn update_variables(&mut self, pivot: u32) {
        self.hashes.clear();
        for at in self.nodes[pivot as usize].list() {
            let variable = self.lists[at];
            let (outside, hash) = self.prune(variable, pivot);
            self.hashes.push([hash, NONE]);
            let node = &mut self.nodes[variable as usize];
            node.degree = node.degree.min(outside);
            let weight = node.weight;
            if outside == 0 && !self.is_halo(variable) {
                self.nodes[pivot as usize].degree -= weight;
                self.eliminate(variable);
            }
        }
    }

    /// Replaces by the new element all that it covers in a variable's list. Returns a bound on the
    /// weight of the neighbours outside it, and a hash of the list.
    #[inline]
    fn prune(&mut self, variable: u32, pivot: u32) -> (u32, u32) {
        let node = self.nodes[variable as usize];
        let list = &mut self.lists[node.list()];
        let (mut kept, mut outside, mut hash) = (0, 0u64, 0u32);
        for at in 0..node.elements as usize {
            let item = list[at];
            let element = &mut self.nodes[item as usize];
            let is_kept = element.outside > 0;
            element.len = if is_kept { element.len } else { 0 };
            outside += u64::from(element.outside);
            hash = hash.wrapping_add(if is_kept { item } else { 0 });
            list[kept] = item;
            kept += usize::from(is_kept);
        }
        let elements = kept;
        for at in node.elements as usize..list.len() {
            let item = list[at];
            let other = &self.nodes[item as usize];
            let weight = if other.pivot == pivot { 0 } else { other.weight };
            outside += u64::from(weight);
            hash = hash.wrapping_add(if weight > 0 { item } else { 0 });
            list[kept] = item;
            kept += usize::from(weight > 0);
        }
        // There is room: the list held the pivot, or an element that the pivot absorbed.
        list[kept] = list[elements];
        list[elements] = pivot;
        let node = &mut self.nodes[variable as usize];
        (node.elements, node.len) = (elements as u32 + 1, kept as u32 + 1);
        (outside.min(u64::from(self.weight_left)) as u32, hash)
    }

    /// Merges the variables of the new element that have the same lists.
    fn merge_twins(&mut self, pivot: u32) {
        let element = self.nodes[pivot as usize];
        let slots = (2 * element.len as usize).next_power_of_two();
        self.last_with_hash.clear();
        self.last_with_hash.resize(slots, NONE);
        for at in 0..element.len as usize {
            let (variable, hash) = (self.lists[element.start + at], self.hashes[at][0]);
            if self.nodes[variable as usize].weight == 0 {
                continue;
            }
            let slot = (hash.wrapping_mul(0x9e37_79b9) as usize * slots) >> 32;
            let mut earlier = self.last_with_hash[slot];
            while earlier != NONE {
                let other = self.lists[element.start + earlier as usize];
                if self.hashes[earlier as usize][0] == hash && self.are_twins(other, variable) {
                    self.merge(other, variable);
                    break;
                }
                earlier = self.hashes[earlier as usize][1];
            }
            if earlier == NONE {
                self.hashes[at][1] = std::mem::replace(&mut self.last_with_hash[slot], at as u32);
            }
        }
    }

    fn are_twins(&mut self, first: u32, second: u32) -> bool {
        let lists = [first, second].map(|node| &self.lists[self.nodes[node as usize].list()]);
        if lists[0].len() != lists[1].len() || self.is_halo(first) != self.is_halo(second) {
            return false;
        }
        lists[0].iter().for_each(|&item| self.is_listed[item as usize] = true);
        let are_same = lists[1].iter().all(|&item| self.is_listed[item as usize]);
        lists[0].iter().for_each(|&item| self.is_listed[item as usize] = false);
        are_same
    }

    fn merge(&mut self, kept: u32, merged: u32) {
        let node = &mut self.nodes[merged as usize];
        node.len = 0;
        self.nodes[kept as usize].weight += std::mem::take(&mut node.weight);
        self.next_twin.swap(kept as usize, merged as usize);
    }

    /// Completes the degrees of the new element's variables, and drops those that are gone.
    fn requeue_variables(&mut self, pivot: u32) {
        let element = self.nodes[pivot as usize];
        let mut end = element.start;
        for at in element.list() {
            let variable = self.lists[at];
            let node = &mut self.nodes[variable as usize];
            if node.weight == 0 {
                continue;
            }
            node.degree = (node.degree + element.degree).min(self.weight_left) - node.weight;
            let score = score(node, element.degree - node.weight);
            if !self.is_halo(variable) {
                self.queue.insert(variable, score);
            }
            self.lists[end] = variable;
            end += 1;
        }
        self.lists.truncate(end);
        self.nodes[pivot as usize].len = (end - element.start) as u32;
    }
}

/// The fill that eliminating a variable may make for each of its nodes, if `clique` of its
/// neighbours are joined already. The degree breaks ties.
#[inline]
fn score(variable: &Node, clique: u32) -> f32 {
    let [degree, clique] = [variable.degree, clique.min(variable.degree)].map(|count| count as f32);
    (degree * (degree - 1.0) - clique * (clique - 1.0)) / variable.weight as f32 + degree
}
