//! `axeb schur`.

mod common;

use axeb::{C64, DenseMatrix};
use common::{Folder, System};

#[test]
fn the_complement_is_written_on_success_only() {
    let a = [[4.0, 1.0, 0.0], [3.0, 2.0, 1.0], [0.0, 5.0, 0.0]];
    let folder = Folder::with(&System::from_rows(a, [0.0; 3]));
    let list = |name, numbers: &[f64]| {
        folder.write_columns(name, &[numbers.iter().map(C64::from).collect()]);
    };
    list("from1.mtx", &[3.0, 1.0]);
    let from0 = DenseMatrix::from_column(vec![2.0, 0.0]);
    axeb::io::write_dense(&folder.path("from0.npy"), &from0).unwrap();
    for arguments in ["from1.mtx", "from0.npy", "from1.mtx --precision f32 --method lu"] {
        let run = folder.run(&format!("schur a.mtx {arguments} -o s.mtx --json"));
        let report = run.succeeds().json();
        assert!(report["method"] == "lu" && report["unknowns"] == 2, "{report}");
        let found = folder.read_columns("s.mtx").concat();
        let errors = found.iter().zip([-2.5, -0.5, -7.5, 2.5]).map(|(a, b)| (a - b).norm());
        assert!(found.len() == 4 && errors.sum::<f64>() < 1e-5, "{found:?}");
    }
    folder.run("schur a.mtx from1.mtx -o s.npy").succeeds().prints("S is 2 x 2");

    for (numbers, options, status, message) in [
        (&[0.0, 1.0][..], "", 2, "counts from 1) holds 0, which is no whole number from 1 to 3"),
        (&[2.0, 2.0], "", 2, "holds 2 twice"),
        (&[1.0], "--method cg", 2, "ldlt or lu, not cg"),
        (&[1.0, 2.0], "", 1, "is singular: to working precision, row 3"),
    ] {
        list("bad.mtx", numbers);
        folder.run(&format!("schur a.mtx bad.mtx -o none.mtx {options}")).fails(status, message);
        assert!(!folder.path("none.mtx").exists());
    }
}
