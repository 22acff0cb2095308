//! Fill-reducing orders, and their trees and counts against a plain symbolic elimination.

use std::collections::BTreeSet;

use axeb_core::random::Random;
use axeb_core::{Cancel, SparseMatrix, Triplet};
use axeb_graph::elimination::{Costs, Elimination, Graph, NO_PARENT, OrderChoice};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const GPU: Costs = Costs { block_size: 1, is_for_gpu: true };
const COMPUTED: [OrderChoice; 3] =
    [OrderChoice::Auto, OrderChoice::MinimumDegree, OrderChoice::NestedDissection];

fn graph(nodes: usize, edges: impl IntoIterator<Item = (usize, usize)>) -> Graph {
    let entries: Vec<_> =
        edges.into_iter().map(|(i, j)| Triplet::new(i as u32, j as u32, 1f32)).collect();
    Graph::of(SparseMatrix::from_triplets((nodes, nodes), 1, &entries).unwrap().pattern()).unwrap()
}

fn random_edges(nodes: usize, edges: usize, seed: u64) -> Vec<(usize, usize)> {
    let mut random = Random::new(seed);
    (0..edges).map(|_| (random.below(nodes), random.below(nodes))).collect()
}

fn gallery(name: &str) -> Graph {
    let axeb_io::AnyMatrix::Real(a) = axeb_io::gallery::make(name).unwrap() else { panic!() };
    Graph::of(a.into_sparse().unwrap().pattern()).unwrap()
}

/// Also checks that the order is a permutation, and a postorder.
fn eliminate(graph: &Graph, choice: OrderChoice, costs: Costs) -> Elimination {
    let found = Elimination::new(graph, choice, costs, &Cancel::default()).unwrap();
    assert_eq!(found.order.len(), graph.len());
    assert!((0..).zip(&found.order).all(|(place, &node)| found.places[node as usize] == place));
    let mut awaited_parents = Vec::new();
    for (node, &parent) in (0..).zip(&found.parents) {
        while awaited_parents.pop_if(|awaited| *awaited == node).is_some() {}
        assert!(parent > node && awaited_parents.last().is_none_or(|&awaited| parent <= awaited));
        awaited_parents.push(parent);
    }
    found
}

/// Each column of L is that of A joined with those of its children.
fn assert_agrees_with_oracle(graph: &Graph, found: &Elimination) {
    let mut columns = vec![BTreeSet::new(); graph.len()];
    for (place, &node) in found.order.iter().enumerate() {
        let mut column = std::mem::take(&mut columns[place]);
        column.extend(graph.around(node).iter().map(|&other| found.places[other as usize]));
        column.retain(|&row| row as usize > place);
        assert_eq!(found.counts[place] as usize, column.len() + 1);
        assert_eq!(found.parents[place], column.first().copied().unwrap_or(NO_PARENT));
        if let Some(&parent) = column.first() {
            columns[parent as usize].append(&mut column);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_graph_holds_each_edge_both_ways(nodes in 1..40usize, edges in 0..200usize, seed: u64) {
        let edges = random_edges(nodes, edges, seed);
        let both: BTreeSet<_> = edges.iter().flat_map(|&(i, j)| [(i, j), (j, i)]).collect();
        for graph in [graph(nodes, edges), graph(nodes, both.clone())] {
            for node in 0..nodes {
                let others = both.iter().filter(|&&(i, j)| i == node && j != node);
                prop_assert!(others.map(|&(_, j)| j as u32).eq(graph.around(node as u32).to_vec()));
            }
        }
    }

    #[test]
    fn trees_and_counts_are_exact(nodes in 1..400usize, density in 0.0..3.0f64, seed: u64) {
        let graph = graph(nodes, random_edges(nodes, (density * nodes as f64) as usize, seed));
        let (mut random, mut shuffled) = (Random::new(seed), Vec::from_iter(0..nodes as u32));
        shuffled.sort_by_cached_key(|_| random.bits());
        for choice in [OrderChoice::Natural, OrderChoice::Given(&shuffled)].iter().chain(&COMPUTED) {
            let found = eliminate(&graph, *choice, GPU);
            assert_agrees_with_oracle(&graph, &found);
            prop_assert_eq!(&eliminate(&graph, OrderChoice::Given(&found.order), GPU).order, &found.order);
        }
    }
}

#[test]
fn trees_and_counts_are_exact_across_tasks() {
    let graph = gallery("mesh2d:20000");
    for choice in COMPUTED {
        assert_agrees_with_oracle(&graph, &eliminate(&graph, choice, GPU));
    }
}

#[test]
fn blocks_count_as_their_scalars() {
    let found = eliminate(&graph(2, [(0, 1)]), OrderChoice::Natural, GPU);
    assert_eq!((found.entries(3), found.flops(3)), (21, 91.0));
}
