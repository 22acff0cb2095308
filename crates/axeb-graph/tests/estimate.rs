//! Estimates of a factor's size, against the orderings that they predict.

use axeb_core::random::Random;
use axeb_core::{Cancel, Pattern, SparseMatrix, Triplet};
use axeb_graph::elimination::{Costs, Elimination, Estimate, Graph, OrderChoice};

/// The diagonal, and each link both ways.
fn pattern(nodes: usize, links: impl IntoIterator<Item = (usize, usize)>) -> Pattern {
    let both_ways = links.into_iter().flat_map(|(one, other)| [(one, other), (other, one)]);
    let entries: Vec<_> = (both_ways.chain((0..nodes).map(|node| (node, node))))
        .map(|(row, column)| Triplet::new(row as u32, column as u32, 1f32))
        .collect();
    Pattern::clone(SparseMatrix::from_triplets((nodes, nodes), 1, &entries).unwrap().pattern())
}

fn grid_links([width, depth, height]: [usize; 3]) -> impl Iterator<Item = (usize, usize)> {
    let axes = [(1, width), (width, depth), (width * depth, height)];
    (0..width * depth * height).flat_map(move |node| {
        let inner = axes.into_iter().filter(move |&(stride, len)| node / stride % len > 0);
        inner.map(move |(stride, _)| (node, node - stride))
    })
}

fn assert_within(factor: f64, estimate: f64, truth: f64) {
    assert!(estimate <= factor * truth && truth <= factor * estimate, "{estimate} for {truth}");
}

fn assert_predicts(pattern: &Pattern, block_size: usize) -> Estimate {
    let (graph, costs) = (Graph::of(pattern).unwrap(), Costs { block_size, is_for_gpu: false });
    let truth = Elimination::new(&graph, OrderChoice::Auto, costs, &Cancel::default()).unwrap();
    let estimate = Estimate::of(pattern, block_size).unwrap();
    assert_within(3.0, estimate.entries, truth.entries(block_size) as f64);
    assert_within(3.0, estimate.flops, truth.flops(block_size));
    estimate
}

#[test]
fn grids_are_predicted_in_any_numbering() {
    for shape in [[20_000, 1, 1], [2000, 10, 1], [150, 150, 1], [90, 90, 4], [32, 32, 32]] {
        let nodes = shape.iter().product();
        let estimate = assert_predicts(&pattern(nodes, grid_links(shape)), 1);
        assert_within(2.0, estimate.diameter, shape.iter().sum::<usize>() as f64);
        let scatter = |node| node * 7919 % nodes;
        let scattered = grid_links(shape).map(|(one, other)| (scatter(one), scatter(other)));
        assert_predicts(&pattern(nodes, scattered), 1);
    }
}

#[test]
fn blocks_and_unstructured_meshes_are_predicted() {
    for name in ["elasticity3d:14", "reservoir:24x25x15:3", "mesh3d:10000", "kkt:24"] {
        let axeb_io::AnyMatrix::Real(a) = axeb_io::gallery::make(name).unwrap() else { panic!() };
        let a = a.into_sparse().unwrap();
        assert_predicts(a.pattern(), a.block_size());
    }
}

#[test]
fn hubs_components_and_expanders_are_predicted() {
    let spokes = (0..10_000).map(|node| (node, 10_000));
    assert_predicts(&pattern(10_001, grid_links([100, 100, 1]).chain(spokes)), 1);
    let cliques = (0..5000).flat_map(|node| (node / 10 * 10..node).map(move |other| (node, other)));
    assert_predicts(&pattern(5000, cliques), 1);
    let mut random = Random::new(0);
    assert_predicts(&pattern(3000, (0..9000).map(|_| (random.below(3000), random.below(3000)))), 1);
}

#[test]
fn diagonal_and_dense_patterns_are_exact() {
    for nodes in [0, 1, 2, 3, 50] {
        let rows = nodes as f64;
        let diagonal = Estimate::of(&pattern(nodes, []), 1).unwrap();
        assert_eq!(diagonal, Estimate { entries: rows, flops: rows, diameter: 0.0 });
        let all = (0..nodes).flat_map(|node| (0..node).map(move |other| (node, other)));
        let dense = Estimate::of(&pattern(nodes, all), 1).unwrap();
        assert_eq!(dense.entries, rows * (rows + 1.0) / 2.0);
        assert_within(1.5, dense.flops, dense.entries * (2.0 * rows + 1.0) / 3.0);
    }
}
