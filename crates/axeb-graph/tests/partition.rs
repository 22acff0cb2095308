//! Partitions, judged by their balance and their cut.

use axeb_core::random::Random;
use axeb_core::{Cancel, SparseMatrix, Triplet};
use axeb_graph::elimination::Graph;
use axeb_graph::partition::{aggregates, contiguous, grid, kway};

fn graph_of(len: usize, edges: impl Iterator<Item = (usize, usize)>) -> Graph {
    let triplets: Vec<_> = edges.map(|(i, j)| Triplet::new(i as u32, j as u32, 1.0)).collect();
    Graph::of(SparseMatrix::from_triplets((len, len), 1, &triplets).unwrap().pattern()).unwrap()
}

fn grid_graph(width: usize, height: usize) -> Graph {
    let across = (1..width * height).filter(|node| node % width > 0).map(|node| (node, node - 1));
    graph_of(width * height, across.chain((width..width * height).map(|node| (node, node - width))))
}

/// The edges between parts, and the size of the largest part over the mean.
fn quality(graph: &Graph, owners: &[u32], parts: usize) -> (usize, f64) {
    let mut sizes = vec![0; parts];
    owners.iter().for_each(|&part| sizes[part as usize] += 1);
    let crossing = |node: usize| {
        graph
            .around(node as u32)
            .iter()
            .filter(|&&other| owners[other as usize] != owners[node])
            .count()
    };
    let largest = sizes.into_iter().max().unwrap_or(0) as f64;
    ((0..graph.len()).map(crossing).sum::<usize>() / 2, largest * parts as f64 / graph.len() as f64)
}

#[test]
fn a_grid_is_cut_into_the_squarest_rectangles() {
    let graph = grid_graph(60, 40);
    assert_eq!(quality(&graph, &grid(&graph, 6).unwrap(), 6), (2 * 40 + 60, 1.0));
    assert_eq!(quality(&graph, &contiguous(2400, 4).unwrap(), 4), (3 * 60, 1.0));
    assert!(grid(&graph_of(5, [(0, 1), (2, 3), (3, 4)].into_iter()), 2).is_err());
}

#[test]
fn kway_parts_are_even_and_cut_little_more_than_squares() {
    let graph = grid_graph(150, 150);
    for parts in [2, 3, 7, 16, 64] {
        let (cut, imbalance) =
            quality(&graph, &kway(&graph, parts, &Cancel::default()).unwrap(), parts);
        let by_squares = 2.0 * 150.0 * ((parts as f64).sqrt() - 1.0);
        assert!(cut as f64 <= 1.6 * by_squares && imbalance <= 1.05, "{parts}: {cut}, {imbalance}");
    }
}

#[test]
fn any_graph_is_dealt_out_evenly() {
    let mut random = Random::new(0);
    for round in 0..60 {
        let (len, parts) = (1 + random.below(3000), 1 + random.below(9));
        let graph = match round % 3 {
            0 => graph_of(len, (1..len).map(|node| (0, node))),
            kind => graph_of(
                len,
                (0..len * (kind - 1) * 2 + len / 5).map(|_| (random.below(len), random.below(len))),
            ),
        };
        let (_, imbalance) =
            quality(&graph, &kway(&graph, parts, &Cancel::default()).unwrap(), parts);
        assert!(
            imbalance <= 1.3 + (parts * parts) as f64 / len as f64,
            "{len}, {parts}: {imbalance}"
        );
        let (groups, count) = aggregates(&graph, parts, &Cancel::default()).unwrap();
        assert!(count <= parts && (0..count as u32).all(|group| groups.contains(&group)));
    }
}
