//! Approximate minimum degree on the quotient graph, after Amestoy, Davis and Duff.
//!
//! An eliminated node becomes an element: a clique, stored as the list of its variables. Each
//! variable lists its elements and then the neighbours that no element covers. Variables with the
//! same lists merge into one of greater weight. Pivots are ranked by the fill that their degrees
//! imply, after Rothberg and Eisenstat.

mod queue;
mod twins;

use std::hint::select_unpredictable;
use std::ops::Range;

use axeb_core::{Cancel, Result, memory};

use super::Graph;
use super::arrays::NONE;
use queue::Queue;
use twins::TwinFinder;

/// The variables of all elements, for each link, that a mesh stays far below. An expander passes
/// it, and would take quadratic time over a remainder that fills in whatever its order.
const MOST_WORK_PER_LINK: usize = 5;
/// Work that is never cut short.
const FREE_WORK: usize = 1 << 20;
/// The remainder will fill in if a pivot's neighbours are more than one in this many.
const NEARLY_DENSE: usize = 50;

/// Writes the order of the first `order.len()` nodes. The others are a halo: they count in the
/// degrees but stay to the end, and need list only their neighbours outside the halo.
pub fn minimum_degree(
    graph: &Graph,
    weights: &[u32],
    order: &mut [u32],
    cancel: &Cancel,
) -> Result<()> {
    let mut quotient = Quotient::of(graph, weights, order)?;
    let mut work_left = FREE_WORK + MOST_WORK_PER_LINK * graph.link_count();
    while quotient.ordered < quotient.order.len() {
        cancel.check()?;
        let pivot = quotient.queue.pop();
        let degree = quotient.nodes[pivot as usize].degree as usize;
        if work_left == 0 && NEARLY_DENSE * degree > quotient.weight_left as usize {
            quotient.eliminate_rest(pivot);
            break;
        }
        quotient.form_element(pivot)?;
        work_left = work_left.saturating_sub(quotient.nodes[pivot as usize].len as usize);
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
    twins: TwinFinder,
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
            twins: TwinFinder::new(graph.len())?,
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

    /// Numbers the pivot and then all other variables by their present scores.
    fn eliminate_rest(&mut self, pivot: u32) {
        self.eliminate(pivot);
        while self.ordered < self.order.len() {
            let variable = self.queue.pop();
            self.eliminate(variable);
        }
    }

    /// Makes the pivot an element, of its neighbours and those of the elements that it absorbs.
    fn form_element(&mut self, pivot: u32) -> Result<()> {
        // One spare place, for the write that is not kept.
        let room = self.nodes.len().min(self.nodes[pivot as usize].degree as usize) + 1;
        self.make_room(room)?;
        let (variable, start) = (self.nodes[pivot as usize], self.lists.len());
        self.lists.resize(start + room, 0);
        self.eliminate(pivot);
        let mut new =
            Node { start, len: 0, elements: 0, weight: 0, degree: 0, pivot: NONE, outside: 0 };
        for at in variable.element_list() {
            let element = &mut self.nodes[self.lists[at] as usize];
            let list = element.list();
            (element.len, element.outside, element.degree) = (0, 0, 0);
            self.gather(list, pivot, &mut new);
        }
        self.gather(variable.variable_list(), pivot, &mut new);
        self.nodes[pivot as usize] = new;
        Ok(())
    }

    /// Adds to the new element the variables of a list that it lacks.
    #[inline]
    fn gather(&mut self, list: Range<usize>, pivot: u32, new: &mut Node) {
        for at in list {
            let variable = self.lists[at];
            let node = &mut self.nodes[variable as usize];
            let weight = select_unpredictable(node.pivot == pivot, 0, node.weight);
            node.pivot = select_unpredictable(weight > 0, pivot, node.pivot);
            self.lists[new.list().end] = variable;
            new.len += u32::from(weight > 0);
            new.degree += weight;
        }
    }

    /// When the lists are full, moves the live ones to a new array.
    fn make_room(&mut self, more: usize) -> Result<()> {
        if self.lists.capacity() - self.lists.len() >= more {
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
            self.queue.remove(variable);
            let variable = self.nodes[variable as usize];
            for &element in &self.lists[variable.element_list()] {
                let element = &mut self.nodes[element as usize];
                let outside =
                    select_unpredictable(element.pivot == pivot, element.outside, element.degree);
                element.outside = outside.saturating_sub(variable.weight);
                element.pivot = pivot;
            }
        }
    }

    /// Prunes the list of each variable of the new element. One with no neighbour outside the
    /// element makes no more fill, and is eliminated at once.
    fn update_variables(&mut self, pivot: u32) {
        self.twins.hashes.clear();
        for at in self.nodes[pivot as usize].list() {
            let variable = self.lists[at];
            let (outside, hash) = self.prune(variable, pivot);
            self.twins.hashes.push([hash, NONE]);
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
            element.len = select_unpredictable(is_kept, element.len, 0);
            outside += u64::from(element.outside);
            hash = hash.wrapping_add(select_unpredictable(is_kept, item, 0));
            list[kept] = item;
            kept += usize::from(is_kept);
        }
        let elements = kept;
        for at in node.elements as usize..list.len() {
            let item = list[at];
            let other = &self.nodes[item as usize];
            let weight = select_unpredictable(other.pivot == pivot, 0, other.weight);
            outside += u64::from(weight);
            hash = hash.wrapping_add(select_unpredictable(weight > 0, item, 0));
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

/// The fill that eliminating a variable may make, if `clique` of its neighbours are joined already.
/// It counts for less if the variable is heavy, and the degree decides where there is little.
#[inline]
fn score(variable: &Node, clique: u32) -> f32 {
    let [degree, clique] = [variable.degree, clique.min(variable.degree)].map(|count| count as f32);
    let fill = degree * (degree - 1.0) - clique * (clique - 1.0);
    fill / (variable.weight as f32).sqrt() + 4.0 * degree
}
