//! Matrix Market text: what is read, and what is refused with which message.

mod common;

use axeb_core::C64;
use common::*;

/// A file from the end of its banner and its other lines, which ` / ` separates.
fn file(kind: &str, lines: &str) -> String {
    format!("%%MatrixMarket {kind}\n{}\n", lines.replace(" / ", "\n"))
}

fn general(lines: &str) -> String {
    file("matrix coordinate real general", lines)
}

fn rows(kind: &str, lines: &str) -> Vec<Vec<f64>> {
    real_rows(matrix_of(file(&format!("matrix {kind}"), lines)))
}

#[test]
fn symmetries_are_mirrored_from_either_triangle() {
    let lower: String =
        (1..=4).flat_map(|i| (1..=i).map(move |j| format!(" / {i} {j} 1"))).collect();
    assert_eq!(rows("coordinate real symmetric", &format!("4 4 10{lower}")), [[1.0; 4]; 4]);
    assert_eq!(rows("coordinate real symmetric", "2 2 2 / 1 2 3 / 2 2 5"), [[0., 3.], [3., 5.]]);
    assert_eq!(rows("coordinate pattern symmetric", "2 2 1 / 2 1"), [[0., 1.], [1., 0.]]);
    assert_eq!(rows("array integer symmetric", "2 2 / 1 / 2 / 3"), [[1., 2.], [2., 3.]]);

    let skew = [[0.0, -3.0], [3.0, 0.0]];
    assert_eq!(rows("coordinate real skew-symmetric", "2 2 1 / 2 1 3"), skew);
    assert_eq!(rows("coordinate real skew-symmetric", "2 2 2 / 1 1 0 / 1 2 -3"), skew);
    assert_eq!(rows("array double skew-symmetric", "2 2 / 3"), skew);

    let hermitian = [[C64::from(1.0), C64::new(2.0, -3.0)], [C64::new(2.0, 3.0), C64::from(0.0)]];
    for text in [
        file("matrix coordinate complex hermitian", "2 2 2 / 1 1 1 0 / 2 1 2 3"),
        file("matrix array complex hermitian", "2 2 / 1 0 / 2 3 / 0 0"),
    ] {
        assert_eq!(complex_rows(matrix_of(text)), hermitian);
    }
}

#[test]
fn an_entry_in_both_triangles_is_not_doubled_in_silence() {
    let text = file("matrix coordinate real symmetric", "2 2 2 / 2 1 3 / 1 2 3");
    assert_refused(text, "entries (1, 2) and (2, 1) are both stored");
}

#[test]
fn duplicates_are_summed_and_zeros_kept() {
    let a = real_sparse(matrix_of(general("2 2 3 / 1 2 1 / 1 2 2 / 2 2 0")));
    assert_eq!((a.pattern().columns(), a.values()), (&[1, 1][..], &[3.0, 0.0][..]));
    assert_refused(general("2 2 2 / 2 1 1e308 / 2 1 1e308"), "row 2, column 1 is not a finite");
}

#[test]
fn the_istl_comment_gives_the_block_size() {
    let blocked = |rest: &str| general(&format!("% ISTL_STRUCT blocked {rest}"));
    let a = real_sparse(matrix_of(blocked("2 2 / 4 4 1 / 4 1 7")));
    assert_eq!((a.block_size(), a.values()), (2, &[0.0, 0.0, 7.0, 0.0][..]));

    // These four entries look like one block, but lie across two.
    let a = real_sparse(matrix_of(blocked("2 2 / 2 4 4 / 1 2 1 / 1 3 2 / 2 2 3 / 2 3 4")));
    assert_eq!(a.values(), [0.0, 1.0, 0.0, 3.0, 2.0, 0.0, 4.0, 0.0]);

    assert_eq!(real_rows(matrix_of(blocked("2 1 / 2 1 1 / 2 1 7"))), [[0.0], [7.0]]);
    assert_refused(blocked("3 3 / 4 4 0"), "line 3: the ISTL_STRUCT block size 3 does not divide");
    assert_refused(blocked("0 0 / 4 4 0"), "line 2: a block cannot be 0 x 0");
    assert_refused(blocked("4294967296 4294967296 / 0 0 0"), "block size must be from 1 to");
}

#[test]
fn a_header_alone_cannot_claim_memory() {
    let array = |lines| file("matrix array real general", lines);
    for (text, message) in [
        (general("2 2 18446744073709551615 / 1 1 1.0"), "line 2: 18446744073709551615 entries"),
        (general("2 2 99999999999999999999999"), "is too large"),
        (general("2000000000 2000000000 1 / 1 1 1"), "almost all empty"),
        (general("2000000000 2000000000 2000000000 / 1 1 1"), "the file holds 1"),
        (general("% ISTL_STRUCT blocked 30000 30000 / 30000 30000 1 / 1 1 1"), "would pad"),
        (array("4294967296 4294967296"), "line 2: a 4294967296 x 4294967296 matrix is past"),
        (array("2000000000 2000000000 / 1"), "the file holds 1"),
        (array("2000000000 0"), "almost all empty"),
        (general(&"1".repeat(65 << 20)), "line 2: the line is longer"),
        (general(&format!("1 1 1 / 1 1 {}", "0".repeat(65 << 20))), "line 3: the line is longer"),
    ] {
        assert_refused(text, message);
    }
}

#[test]
fn faults_name_their_line_and_cause() {
    for (lines, message) in [
        ("2 2x 1 / 1 1 1", "input.dat, line 2: the column count `2x`"),
        ("2 2 1 1 / 1 1 1", "line 2: unexpected `1`"),
        ("2 2 1 / % note /  / 3 1 1", "line 5: the row index 3 is out of range"),
        ("2 2 1 / 1 0 1", "line 3: the column index is 0: the file seems to count from 0"),
        ("2 2 1 / 1 -1 1", "line 3: the column index `-1`"),
        ("2 2 1 / 1 1.5", "line 3: the column index `1.5`"),
        ("2 2 1 / 1 1", "line 3: the value is missing"),
        ("2 2 1 / 1 1 2,5", "line 3: the value `2,5` is not a number: it has a comma"),
        ("2 2 1 / 1 1 1.5-2", "line 3: the value `1.5-2` is not a number"),
        ("2 2 1 / 1 1 #N/A", "line 3: the value `#N/A` is not a number"),
        ("2 2 1 / 1 1 2 5", "line 3: unexpected `5`"),
        ("2 2 1 / 1 1 NaN", "line 3: the value `NaN` is not a finite number"),
        ("2 2 1 / 1 1 -inf", "line 3: the value `-inf` is not a finite number"),
        ("2 2 1 / 1 1 1D999", "line 3: the value `1D999` is not a finite number"),
        ("2 2 2 / 1 1 1", "an entry count of 2, but the file holds 1"),
        ("2 2 1 / 1 1 1 / 2 2 1 / 2 1 1", "an entry count of 1, but the file holds 3"),
        ("% note", "ends before its size line"),
    ] {
        assert_refused(general(lines), message);
    }
    assert_refused(file("matrix array real symmetric", "2 3"), "line 2: a matrix with a symmetry");
    assert_refused(file("matrix array pattern general", "1 1"), "line 1: an array holds values");
    assert_refused(
        file("matrix array real", "1 1 / 1"),
        "line 1: the banner's symmetry is missing",
    );
    assert_refused("%MatrixMarkt vector array real general\n1\n5\n", "line 1: `%MatrixMarkt");
    assert_refused("% matrix array real\n1 1\n5 5\n", "is not a %%MatrixMarket banner");
    assert_refused(general(&"\n".repeat(17 << 20)), "blank lines are past the limit");

    assert_refused("\n", "holds no data");
}

#[test]
fn untidy_files_read_as_the_clean_one() {
    let clean = general("2 2 2 / 1 1 150 / 2 2 1");
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1_comment = [b"% caf\xe9\n", clean.as_bytes()].concat();
    let texts = [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace('\n', " \n\n \t"),
        clean.replace(' ', "\t"),
        clean.to_uppercase(),
        clean.trim_end().to_owned(),
        format!("\u{feff}{clean}"),
        general("2 2 2 / 1 1 0.15+003 / 2 2 1q0"),
        general("2 2 2 / +1 1 1.5D+02 % first / % second / 2 0000000002 +1"),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16, latin1_comment]) {
        assert_eq!(matrix_of(bytes), matrix_of(&clean));
    }
}

#[test]
fn every_form_of_a_right_hand_side_is_the_same_vector() {
    for text in [
        file("matrix array real general", "% ISTL_STRUCT blocked 3 1 / 3 1 / 1.5 / 0 / -2"),
        general("3 1 2 / 3 1 -2 / 1 1 1.5"),
        file("vector array real general", "3 / 1.5 / 0 / -2"),
        file("vector coordinate real general", "3 2 / 1 1.5 / 3 -2"),
        "# b\n1.5\n0\n\n-2".to_owned(),
    ] {
        let loaded = read_bytes(text).unwrap();
        assert_eq!(loaded.format.first_index(), 1);
        assert_eq!(real_rows(loaded.matrix), [[1.5], [0.0], [-2.0]]);
    }
}

#[test]
fn order_and_line_numbers_hold_across_chunks() {
    let count = 200_003;
    let text: String = (0..count).map(|i| format!("{i}.000000000\n\n")).collect();
    let expected: Vec<_> = (0..count).map(|i| [f64::from(i)]).collect();
    for threads in [1, 2, 4] {
        with_threads(threads, || {
            assert!(real_rows(matrix_of(&text)) == expected);
            assert_refused(format!("{text}x\n{text}y\n"), "line 400007: the value `x`");
        });
    }
}

#[test]
fn indices_of_every_length_are_read() {
    let places = (0..8).flat_map(|power| [10u32.pow(power), 3 * 10u32.pow(power) - 1]);
    let lines: String = places.clone().map(|place| format!(" / 1 {place}\t{place}.0")).collect();
    let a = real_sparse(matrix_of(general(&format!("1 30000000 16{lines}"))));
    assert!(a.triplets().map(|entry| entry.column + 1).eq(places));
    assert!(a.triplets().all(|entry| entry.value == f64::from(entry.column + 1)));
}

#[test]
fn any_order_of_a_long_list_gives_the_same_matrix() {
    let a = real_sparse(axeb_io::gallery::make("mesh2d:80000").unwrap());
    let text = |symmetry: &str, entries: &[axeb_core::Triplet<f64>]| {
        let lines = entries.iter().map(|e| format!("\n{} {} {}", e.row + 1, e.column + 1, e.value));
        let lines = format!("80000 80000 {}{}", entries.len(), lines.collect::<String>());
        file(&format!("matrix coordinate real {symmetry}"), &lines)
    };
    let mut entries: Vec<_> = a.triplets().collect();
    let by_row = text("general", &entries);
    entries.sort_by_key(|entry| entry.column);
    let by_column = text("general", &entries);
    entries.sort_by_key(|entry| (entry.row ^ entry.column).wrapping_mul(0x9e37_79b9));
    let shuffled = text("general", &entries);
    entries.retain(|entry| (entry.row <= entry.column) == ((entry.row + entry.column) % 2 == 0));
    let halved = text("symmetric", &entries);
    for (text, threads) in [(by_row, 2), (by_column, 3), (shuffled, 4), (halved, 2)] {
        assert!(with_threads(threads, || real_sparse(matrix_of(text))) == a);
    }
}

#[test]
fn entries_by_columns_keep_their_places_whether_or_not_they_have_mirror_images() {
    let mut random = axeb_core::random::Random::new(1);
    for case in 0..500 {
        let mut places = Vec::new();
        for _ in 0..random.below(12) {
            let (row, column) = (random.below(5), random.below(5));
            places.push((row, column));
            places.extend((random.below(10) > 0).then_some((column, row)));
        }
        places.sort_by_key(|&(row, column)| (column, row * (case % 2)));
        let (mut expected, mut lines) = ([[0.0; 5]; 5], format!("5 5 {}", places.len()));
        for (&(row, column), value) in places.iter().zip(1..) {
            expected[row][column] += f64::from(value);
            lines += &format!(" / {} {} {value}", row + 1, column + 1);
        }
        assert_eq!(rows("coordinate real general", &lines), expected, "{lines}");
    }
}
