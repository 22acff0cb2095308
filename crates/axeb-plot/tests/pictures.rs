//! Draws pictures and reads them back, SVG with an XML parser and PNG pixel by pixel.

use std::fs;
use std::path::Path;

use axeb_core::random::Random;
use axeb_core::{SparseMatrix, Triplet};
use axeb_plot::{Error, Series, check_output, convergence, pattern};
use base64::prelude::{BASE64_STANDARD, Engine};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use roxmltree::{Document, Node};
use tiny_skia::Pixmap;

const MOST_BYTES: usize = 2 << 20;

fn drawn(name: &str, draw: impl Fn(&Path) -> Result<(), Error>) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    draw(&folder.path().join(name)).unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    let bytes = fs::read(folder.path().join(name)).unwrap();
    assert!(bytes.len() < MOST_BYTES, "{} bytes", bytes.len());
    bytes
}

fn svg(draw: impl Fn(&Path) -> Result<(), Error>) -> String {
    String::from_utf8(drawn("plot.svg", draw)).unwrap()
}

fn png(draw: impl Fn(&Path) -> Result<(), Error>) -> Pixmap {
    Pixmap::decode_png(&drawn("plot.PNG", draw)).unwrap()
}

fn tagged<'a>(svg: &'a Document, tag: &str) -> Vec<Node<'a, 'a>> {
    svg.descendants().filter(|node| node.has_tag_name(tag)).collect()
}

fn number(node: Node, attribute: &str) -> i32 {
    node.attribute(attribute).unwrap().parse().unwrap()
}

fn texts(svg: &str) -> Vec<String> {
    let svg = Document::parse(svg).unwrap();
    tagged(&svg, "text").iter().map(|node| node.text().unwrap().trim().to_owned()).collect()
}

fn vertices(line: Node) -> Vec<(i32, i32)> {
    let pairs = line.attribute("points").unwrap().split_whitespace();
    let pairs = pairs.map(|pair| pair.split_once(',').unwrap());
    pairs.map(|(x, y)| (x.parse().unwrap(), y.parse().unwrap())).collect()
}

fn series(residuals: impl IntoIterator<Item = f64>, true_residual: Option<f64>) -> Series {
    let points = residuals.into_iter().enumerate().map(|(step, value)| (step as f64, value));
    Series { label: "b".to_owned(), points: points.collect(), true_residual }
}

fn matrix(shape: (usize, usize), entries: &[(u32, u32, f64)]) -> SparseMatrix<f64> {
    let triplets: Vec<_> = entries.iter().map(|&(i, j, value)| Triplet::new(i, j, value)).collect();
    SparseMatrix::from_triplets(shape, 1, &triplets).unwrap()
}

#[test]
fn both_formats_put_an_entry_in_its_place_and_a_larger_one_darker() {
    let a = matrix((2, 3), &[(0, 0, 1e-3), (0, 2, -1e3), (1, 0, 0.0)]);
    let draw = |path: &Path| pattern(path, "a", &a, 1);
    let (text, whole) = (svg(draw), png(draw));
    let document = Document::parse(&text).unwrap();
    let inset = tagged(&document, "image")[0];
    let link = inset.attribute(("http://www.w3.org/1999/xlink", "href")).unwrap();
    let data = BASE64_STANDARD.decode(link.split_once(',').unwrap().1).unwrap();
    let cells = Pixmap::decode_png(&data).unwrap();
    let [left, top, width, height] =
        ["x", "y", "width", "height"].map(|name| number(inset, name) as u32);
    for (row, column) in (0..6).map(|cell| (cell / 3, cell % 3)) {
        let middle = (left + (2 * column + 1) * width / 6, top + (2 * row + 1) * height / 4);
        assert_eq!(whole.pixel(middle.0, middle.1), cells.pixel(column, row));
    }
    let green: Vec<_> = cells.pixels().iter().map(|pixel| pixel.green()).collect();
    assert_eq!([green[1], green[4], green[5]], [255; 3]);
    assert!(green[2] < green[0] && green[0] < 255 && green[3] < 255);
    assert!(texts(&text).contains(&"stored zero".to_owned()));
}

#[test]
fn patterns_of_any_shape_and_range_stay_small() {
    let mut random = Random::new(1);
    let mut draw =
        |_| (random.below(600) as u32, random.below(600) as u32, random.uniform(-99.0, 99.0).exp());
    let noise: Vec<_> = (0..150_000).map(&mut draw).collect();
    for a in [
        matrix((0, 0), &[]),
        matrix((400, 0), &[]),
        matrix((1, 1), &[(0, 0, 0.0)]),
        matrix((2, 2), &[(0, 0, 5e-324), (1, 1, f64::MAX)]),
        matrix((1, i32::MAX as usize), &[(0, i32::MAX as u32 - 1, 1.0)]),
        matrix((100_003, 2), &[(100_002, 1, 1.0)]),
        matrix((600, 600), &noise),
    ] {
        let draw = |path: &Path| pattern(path, "a", &a, 0);
        let shows_density = texts(&svg(draw)).iter().any(|text| text.starts_with("share of"));
        assert_eq!(shows_density, a.rows().max(a.columns()) > 300);
        png(draw);
    }
}

#[test]
fn a_title_stays_text() {
    let a = matrix((1, 1), &[(0, 0, 1.0)]);
    let shown = |title: &str| texts(&svg(|path| pattern(path, title, &a, 0))).swap_remove(0);
    assert_eq!(shown("</text><b> & \"é\" матрица 行列.mtx"), "</text><b> & \"é\" матрица 行列.mtx");
    assert_eq!(shown("a\n\u{1b}\u{ffff}\u{202e}b"), r"a\n\u{1b}\u{ffff}\u{202e}b");
    let long = shown(&format!("start{}end.mtx", "W".repeat(5000)));
    assert!(long.starts_with("startW") && long.contains('…') && long.ends_with("Wend.mtx"));
    assert!(long.chars().count() < 50);
    // The font lacks these characters, yet the names must not look the same.
    let [one, other] = ["行", "列"].map(|title| png(|path| pattern(path, title, &a, 0)));
    assert!(one != other);
}

#[test]
fn residuals_the_tolerance_and_the_true_residual_share_a_logarithmic_axis() {
    let history = [series([1.0, 1e-2, 1e-4, 0.0, f64::NAN], Some(1e-2))];
    let text = svg(|path| convergence(path, "a", "cg", &history, Some(1e-4)));
    let document = Document::parse(&text).unwrap();
    let lines: Vec<_> = tagged(&document, "polyline").into_iter().map(vertices).collect();
    let line = lines.iter().find(|line| line.len() == 5).unwrap();
    let heights: Vec<_> = line.iter().map(|&(_, y)| y).collect();
    assert!((heights[0] + heights[2] - 2 * heights[1]).abs() <= 2);
    let labels = tagged(&document, "text");
    for (label, height) in ["1", "10⁻²", "10⁻⁴", "0", "NaN, ∞"].into_iter().zip(&heights) {
        let is_there =
            |node: &Node| node.text().unwrap().trim() == label && number(*node, "y") == *height;
        assert!(labels.iter().any(is_there), "{label}");
    }
    let dashes = lines.iter().filter(|dash| dash.iter().all(|&(_, y)| y == heights[2]));
    assert!(dashes.count() > 20);
    let mut centres = tagged(&document, "circle")
        .into_iter()
        .map(|ring| (number(ring, "cx"), number(ring, "cy")));
    assert!(centres.any(|centre| centre == (line[4].0, heights[1])));
}

#[test]
fn long_and_many_histories_stay_small() {
    let mut random = Random::new(1);
    for (count, len) in [(0, 0), (1, 0), (1, 1), (1, 20_000), (1000, 300)] {
        let mut noisy =
            |step| (random.uniform(-1.0, 1.0) - 20.0 * f64::from(step) / f64::from(len)).exp();
        let histories: Vec<_> =
            (0..count).map(|_| series((0..len).map(&mut noisy), Some(1e-9))).collect();
        let draw = |path: &Path| convergence(path, "a", "", &histories, Some(1e-8));
        assert_eq!(texts(&svg(draw)).contains(&"and 994 more".to_owned()), count == 1000);
        png(draw);
    }
}

#[test]
fn a_bad_path_is_named_and_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    for (name, cause) in
        [("a.pdf", ".svg or .png"), ("a", ".svg or .png"), ("no/a.svg", "no folder")]
    {
        let path = folder.path().join(name);
        for result in [check_output(&path), convergence(&path, "", "", &[], None)] {
            let message = result.unwrap_err().to_string();
            assert!(message.contains(name) && message.contains(cause), "{message}");
        }
    }
    check_output(&folder.path().join("a.svg")).unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_numbers_and_names_stay_on_the_page(
        points in prop::collection::vec((prop::num::f64::ANY, prop::num::f64::ANY), 0..6),
        true_residual in prop::option::of(prop::num::f64::ANY),
        tolerance in prop::option::of(prop::num::f64::ANY),
        name in prop::collection::vec(any::<char>(), 0..80).prop_map(String::from_iter),
    ) {
        let history = [Series { label: name.clone(), points, true_residual }];
        let text = svg(|path| convergence(path, &name, &name, &history, tolerance));
        let document = Document::parse(&text).unwrap();
        let page = tagged(&document, "svg")[1];
        for (x, y) in tagged(&document, "polyline").into_iter().flat_map(vertices) {
            prop_assert!((0..number(page, "width")).contains(&x) && (0..number(page, "height")).contains(&y));
        }
    }
}
