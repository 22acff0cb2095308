//! Dense input.

mod common;

use common::{Folder, number};

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("a.csv", "1, 3\n4, 8\n");
    folder.write("b.csv", "7, 4\n20, 12\n");
    folder
}

fn numbers(folder: &Folder, name: &str) -> Vec<f64> {
    let words = folder.read(name).replace(',', " ");
    words.split_whitespace().map(|word| word.parse().unwrap()).collect()
}

#[test]
fn a_table_is_solved_by_dense_lu_which_gives_its_factors() {
    let folder = folder();
    let run = folder
        .run("solve a.csv b.csv -o x.csv --write-lu lu.csv --write-pivots p.csv --log-determinant");
    run.succeeds().prints("dense lu").prints("the sign is -1");
    assert_eq!(numbers(&folder, "x.csv"), [1.0, 1.0, 2.0, 1.0]);
    assert_eq!(numbers(&folder, "lu.csv"), [4.0, 8.0, 0.25, 1.0]);
    assert_eq!(numbers(&folder, "p.csv"), [2.0, 2.0]);

    folder.run("solve a.csv b.csv -o x.csv --transpose --precision f32").succeeds();
    let pairs = numbers(&folder, "x.csv").into_iter().zip([6.0, 4.0, 0.25, 0.0]);
    assert_eq!(pairs.filter(|(x, exact)| (x - exact).abs() < 1e-5).count(), 4);
    folder.run("solve a.csv b.csv --method gmres").succeeds().prints("gmres");
    folder.run("solve a.csv --write-lu lu.csv --method cg").fails(2, "need --method lu");
}

#[test]
fn a_singular_table_names_its_column_as_the_file_counts() {
    let folder = folder();
    folder.write("a.csv", "1, 2\n2, 4\n");
    folder.run("solve a.csv b.csv -o x.csv").fails(1, "column 2 is zero, or a combination");
    assert!(!folder.path("x.csv").exists());
}

#[test]
fn a_benchmark_counts_operations_as_lapack_does() {
    for (name, flops) in [("dense", 661_750.0), ("cdense", 2_657_100.0)] {
        let report =
            Folder::new().run(&format!("bench gallery:{name}:100 --json")).succeeds().json();
        assert_eq!(number(&report["factor_flops"]), flops);
        assert!(number(&report["tflops"]) > 0.0 && number(&report["backward_error"]) < 1e-15);
    }
}
