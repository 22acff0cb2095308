//! Fill-reducing orders, and their trees and counts against a plain symbolic elimination.

use std::collections::BTreeSet;
use std::ops::Range;

use axeb_core::random::Random;
use axeb_core::{Cancel, SparseMatrix, Triplet};
use axeb_graph::elimination::{Costs, Elimination, Graph, NO_PARENT, OrderChoice};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const GPU: Costs = Costs { block_size: 1, is_for_gpu: true };
const CPU: Costs = Costs { block_size: 1, is_for_gpu: false };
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
            // Blocks make the leaves small enough that these graphs are cut.
            let found = eliminate(&graph, *choice, Costs { block_size: 3, ..GPU });
            assert_agrees_with_oracle(&graph, &found);
            prop_assert_eq!(&eliminate(&graph, OrderChoice::Given(&found.order), GPU).order, &found.order);
        }
    }
}

fn edges_of(graph: &Graph) -> impl Iterator<Item = (usize, usize)> {
    (0..graph.len()).flat_map(|i| graph.around(i as u32).iter().map(move |&j| (i, j as usize)))
}

/// A grid, a mesh of twins with a hub, a chain, pairs and isolated nodes, numbered at random.
fn mixture() -> Graph {
    let (grid, mesh) = (gallery("poisson2d:70"), gallery("mesh2d:3000"));
    let mut edges: Vec<_> = edges_of(&grid).collect();
    for (i, j) in edges_of(&mesh).map(|(i, j)| (5000 + 2 * i, 5000 + 2 * j)) {
        edges.extend([(i, i + 1), (i, j), (i, j + 1), (i + 1, j + 1)]);
    }
    edges.extend((5000..7000).map(|node| (node, 4999)));
    let chain_and_pairs = chain(5000).filter(|&(i, _)| i < 4000 || i % 2 == 0);
    edges.extend(chain_and_pairs.map(|(i, j)| (11_000 + i, 11_000 + j)));
    let (mut random, mut numbers) = (Random::new(2), Vec::from_iter(0..16_000));
    numbers.sort_by_cached_key(|_| random.bits());
    graph(numbers.len(), edges.iter().map(|&(i, j)| (numbers[i], numbers[j])))
}

#[test]
fn trees_and_counts_are_exact_across_tasks() {
    for graph in [gallery("mesh2d:20000"), mixture()] {
        for choice in COMPUTED {
            assert_agrees_with_oracle(&graph, &eliminate(&graph, choice, GPU));
        }
    }
}

#[test]
fn blocks_count_as_their_scalars() {
    let found = eliminate(&graph(2, [(0, 1)]), OrderChoice::Natural, GPU);
    assert_eq!((found.entries(3), found.flops(3)), (21, 91.0));
}

#[test]
fn the_threads_change_nothing() {
    for (name, costs) in [("mesh2d:70000", CPU), ("poisson3d:22", GPU), ("mesh3d:9000", GPU)] {
        let graph = gallery(name);
        let [one, two, four] = [1, 2, 4].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| eliminate(&graph, OrderChoice::NestedDissection, costs))
        });
        assert!(one == two && one == four, "{name}");
    }
}

fn chain(nodes: usize) -> impl Iterator<Item = (usize, usize)> {
    (1..nodes).map(|node| (node - 1, node))
}

fn clique(nodes: Range<usize>) -> impl Iterator<Item = (usize, usize)> {
    nodes.clone().flat_map(move |i| (nodes.start..i).map(move |j| (i, j)))
}

#[test]
fn some_graphs_get_no_fill() {
    let graphs = [
        ("no nodes", graph(0, [])),
        ("one node", graph(1, [(0, 0)])),
        ("no edges", graph(50_000, [])),
        ("pairs", graph(20_000, chain(20_000).step_by(2))),
        ("arrow", graph(50_000, (1..50_000).map(|node| (0, node)))),
        ("clique", graph(300, clique(0..300))),
        ("cliques", graph(3000, (0..100).flat_map(|at| clique(30 * at..30 * (at + 1))))),
    ];
    for (name, graph) in graphs {
        let links: usize = (0..graph.len() as u32).map(|node| graph.around(node).len()).sum();
        for choice in COMPUTED {
            let entries = eliminate(&graph, choice, GPU).entries(1) as usize;
            assert_eq!(entries, graph.len() + links / 2, "{name}, {choice:?}");
        }
    }
}

#[test]
fn a_chain_is_shallow_for_a_gpu_and_has_no_fill_for_a_cpu() {
    let graph = graph(100_000, chain(100_000));
    let for_gpu = eliminate(&graph, OrderChoice::Auto, GPU);
    assert!(for_gpu.depth() < 500 && for_gpu.entries(1) < 300_000);
    assert_eq!(eliminate(&graph, OrderChoice::Auto, CPU).entries(1), 199_999);
}

#[test]
fn a_forest_has_no_fill_for_a_cpu_in_any_numbering() {
    let (nodes, mut random) = (3000, Random::new(5));
    let to_parent = |node: usize| (node, random.below(node));
    let edges = Vec::from_iter((1..nodes).filter(|node| node % 100 > 0).map(to_parent));
    for number in [|node| node, |node| 2999 - node, |node| node * 7 % 3000] {
        let graph = graph(nodes, edges.iter().map(|&(i, j)| (number(i), number(j))));
        let found = eliminate(&graph, OrderChoice::Auto, CPU);
        assert_agrees_with_oracle(&graph, &found);
        assert_eq!(found.entries(1), (nodes + edges.len()) as u64);
    }
}

#[test]
fn a_band_with_hubs_is_shallow_for_a_gpu() {
    let (nodes, mut random) = (30_000, Random::new(6));
    let spokes =
        |node: usize| std::iter::repeat_n(node, if node.is_multiple_of(500) { 280 } else { 3 });
    let to_earlier = |node: usize| (node, node - 1 - random.below(node.min(300)));
    let graph = graph(nodes, (1..nodes).flat_map(spokes).map(to_earlier));
    let [chosen, by_degree] = [OrderChoice::Auto, OrderChoice::MinimumDegree]
        .map(|choice| eliminate(&graph, choice, GPU).depth());
    assert!(2 * chosen < by_degree, "{chosen} beside {by_degree}");
}

#[test]
fn graphs_without_good_separators_do_about_as_well_as_by_minimum_degree() {
    let mut random = Random::new(3);
    let mut power_law = vec![(0, 1)];
    for node in (4..8000).map(|half_edge| half_edge / 2) {
        let (i, j) = power_law[random.below(power_law.len())];
        power_law.push((node, [i, j][random.below(2)]));
    }
    for graph in [graph(4000, power_law), graph(2000, random_edges(2000, 6000, 4))] {
        let [auto, by_degree, dissected] =
            COMPUTED.map(|choice| eliminate(&graph, choice, CPU).flops(1));
        assert!(auto <= by_degree && dissected < 4.0 * by_degree);
    }
}

#[test]
fn twins_are_ordered_as_their_block() {
    let axeb_io::AnyMatrix::Real(a) = axeb_io::gallery::make("elasticity3d:10").unwrap() else {
        panic!()
    };
    let blocks = a.into_sparse().unwrap();
    let scalars = blocks.with_block_size(1).unwrap();
    let [of_blocks, of_scalars] = [(blocks, 3), (scalars, 1)].map(|(a, block_size)| {
        let costs = Costs { block_size, ..GPU };
        eliminate(&Graph::of(a.pattern()).unwrap(), OrderChoice::NestedDissection, costs)
            .flops(block_size)
    });
    assert!(of_scalars < 1.1 * of_blocks);
}

#[test]
fn meshes_get_little_fill() {
    let bounds = [
        ("poisson2d:150", 3e7),
        ("poisson3d:24", 4e8),
        ("elasticity3d:14", 6e7),
        ("mesh2d:20000", 2.4e7),
        ("mesh3d:10000", 2e8),
    ];
    for (name, most_flops) in bounds {
        let flops = eliminate(&gallery(name), OrderChoice::NestedDissection, GPU).flops(1);
        assert!(flops < most_flops, "{name}: {flops:e}");
    }
}

#[test]
fn a_cancelled_ordering_stops() {
    let cancel = Cancel::default();
    cancel.cancel();
    let found = Elimination::new(&gallery("poisson2d:20"), OrderChoice::Auto, GPU, &cancel);
    assert!(matches!(found, Err(axeb_core::Error::Cancelled)));
}
