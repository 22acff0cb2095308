//! Jacobi, DILU, IC(0), fill, orderings and single precision, against their oracles.

use axeb::{
    C32, C64, Cause, Error, Method, Options, Ordering, Precond, PrecondPrecision, Preconditioner,
    Random, Scalar, Solver, SparseMatrix, Triplet,
};
use axeb_graph::ordering;
use proptest::prelude::*;

use crate::oracle::{self, assert_close, relative_residual, widen};
use crate::problems::{Graph, changed, from_gallery, from_rows, solution_and_rhs};
use crate::{ALL, REAL, Target, check_property, tests};

tests! {
    ALL => [
        jacobi_and_dilu_match_their_oracles,
        random_orders_and_fill_match_the_oracle,
        jacobi_replaces_zeros_and_names_singular_blocks,
        ic0_shifts_only_on_breakdown,
        ic0_refuses_what_is_not_positive_definite,
        a_reordered_factor_blames_the_callers_row,
        single_precision_survives_any_scale,
        every_update_gives_the_bits_of_a_fresh_start,
    ],
    REAL => [dense_fill_is_refused, a_failure_in_single_precision_says_so, fill_and_orders_change_the_iterations, single_precision_serves_a_double_solve],
}

const ORDERINGS: [Ordering; 3] = [Ordering::Natural, Ordering::Multicolor, Ordering::Rcm];

fn options(target: Target, precond: Precond) -> Options {
    Options { precond, ..target.options() }
}

fn single(options: Options) -> Options {
    Options { precond_precision: PrecondPrecision::F32, ..options }
}

/// What the options say, by the oracles: on a matrix that is permuted and filled with zeros.
fn expected<T: Scalar>(a: &SparseMatrix<T>, d: &[T], options: &Options) -> Vec<C64> {
    let size = a.block_size();
    let order = match options.ordering {
        Ordering::Multicolor => ordering::multicolor(a.pattern()).unwrap(),
        Ordering::Rcm => ordering::reverse_cuthill_mckee(a.pattern()).unwrap(),
        _ => (0..a.pattern().rows() as u32).collect(),
    };
    let old_rows: Vec<usize> =
        order.iter().flat_map(|&block| (block as usize * size..).take(size)).collect();
    let new_row = |old: u32| old_rows.iter().position(|&row| row == old as usize).unwrap();
    let moved = |entry: Triplet<T>| {
        Triplet::new(new_row(entry.row) as u32, new_row(entry.column) as u32, entry.value)
    };
    let triplets: Vec<_> = a.triplets().map(moved).collect();
    let permuted = SparseMatrix::from_triplets((a.rows(), a.rows()), size, &triplets).unwrap();
    let a = oracle::with_fill(&permuted, options.fill_level);
    let d: Vec<T> = old_rows.iter().map(|&row| d[row]).collect();
    let z = match options.precond {
        Precond::Jacobi => oracle::jacobi(&a, &d),
        Precond::Dilu => oracle::dilu(&a, &d),
        _ => oracle::ilu0(&a, &d),
    };
    (0..a.rows() as u32).map(|old| z[new_row(old)] * options.relaxation).collect()
}

/// Applies twice, as each application must leave all ready for the next.
#[track_caller]
fn check<T: Scalar>(a: &SparseMatrix<T>, options: Options) {
    let options = Options { relaxation: 0.75, ..options };
    let is_single = options.precond_precision == PrecondPrecision::F32;
    let epsilon = if is_single { T::Narrow::EPSILON } else { T::EPSILON };
    let (mut preconditioner, mut random) =
        (Preconditioner::new(a, &options).unwrap(), Random::new(1));
    for _ in 0..2 {
        let d: Vec<T> = random.vector(a.rows()).unwrap();
        let what = format!("{}, block size {}", options.precond, a.block_size());
        assert_close(
            &preconditioner.apply(&d).unwrap(),
            &expected(a, &d, &options),
            200.0 * epsilon,
            &what,
        );
    }
}

fn jacobi_and_dilu_match_their_oracles(target: Target) {
    let random = &mut Random::new(2);
    let graph = Graph::faulted_grid([4, 3, 3], random);
    for precond in [Precond::Jacobi, Precond::Dilu] {
        let options = || options(target, precond);
        for size in [1, 2, 3, 8, 9] {
            check::<f64>(&graph.matrix(size, random), options());
        }
        check::<f32>(&graph.matrix(4, random), options());
        check::<C64>(&graph.matrix(2, random), options());
        check::<C32>(&graph.matrix(1, random), options());
        // Its rows are too long for the masks.
        check::<f64>(&Graph::band(60, 60).matrix(1, random), options());
    }
}

fn random_orders_and_fill_match_the_oracle(target: Target) {
    let tuning = (prop::sample::select(&ORDERINGS[..]), 0..3u32, any::<bool>());
    let inputs = (0..3usize, tuning, 0..target.size(25, 70usize), 1..4usize, any::<u64>());
    check_property(target.size(16, 150), inputs, |(kind, tuning, rows, size, seed)| {
        let (ordering, fill_level, is_single) = tuning;
        let precond = [Precond::Ilu0, Precond::Dilu, Precond::Ic0][kind];
        let fill_level = if precond == Precond::Dilu { 0 } else { fill_level };
        let options = Options { ordering, fill_level, ..options(target, precond) };
        let options = if is_single { single(options) } else { options };
        let random = &mut Random::new(seed);
        let graph = Graph::scattered(rows, 2, random);
        match (precond, seed % 2) {
            (Precond::Ic0, 0) => check::<f64>(&graph.hermitian(size, random), options),
            (Precond::Ic0, _) => check::<C64>(&graph.hermitian(size, random), options),
            (_, 0) => check::<f64>(&graph.matrix(size, random), options),
            _ => check::<C64>(&graph.matrix(size, random), options),
        }
    });
}

fn failure(a: &SparseMatrix<f64>, options: &Options) -> Cause {
    match Preconditioner::new(a, options).err().expect("it should fail") {
        Error::Failed(cause) => cause,
        error => panic!("{error}"),
    }
}

fn jacobi_replaces_zeros_and_names_singular_blocks(target: Target) {
    let options = options(target, Precond::Jacobi);
    let mut jacobi =
        Preconditioner::new(&from_rows(1, [[2.0, 1.0], [-4.0, 0.0]]), &options).unwrap();
    assert_eq!(
        (jacobi.apply(&[1.0, 1.0]).unwrap(), jacobi.replaced_pivots()),
        (vec![0.5, 0.25], 1)
    );
    let empty_row = from_rows(1, [[2.0, 1.0], [0.0, 0.0]]);
    assert_eq!(failure(&empty_row, &options), Cause::SingularBlock { block_row: 1 });
    let singular = from_rows(2, [[1.0, 2.0], [2.0, 4.0]]);
    assert_eq!(failure(&singular, &options), Cause::SingularBlock { block_row: 0 });
}

/// Kershaw's matrix: positive definite, but with a negative pivot in IC(0).
fn kershaw(coupling: f64) -> SparseMatrix<f64> {
    let c = coupling;
    from_rows(1, [[3.0, -c, 0.0, c], [-c, 3.0, -c, 0.0], [0.0, -c, 3.0, -c], [c, 0.0, -c, 3.0]])
}

fn ic0_shifts_only_on_breakdown(target: Target) {
    let (a, b) = (kershaw(2.0), [1.0, 2.0, 3.0, 4.0]);
    let mut ic = Preconditioner::new(&a, &options(target, Precond::Ic0)).unwrap();
    // The pivots are positive once the diagonal is over 2 sqrt(3), which takes a shift of 0.155.
    assert_eq!(ic.shift(), Some(0.256));
    let shifted =
        changed(&a, |row, column, value| if row == column { 1.256 * value } else { value });
    assert_close(&ic.apply(&b).unwrap(), &oracle::ilu0(&shifted, &b), 1e-13, "shifted");

    let mut solver = Solver::new(&a, &Options { method: Method::Cg, ..target.options() }).unwrap();
    assert!(relative_residual(&a, &solver.solve(&b).unwrap(), &b) <= 1e-8);
    assert_eq!((solver.report().precond, solver.report().shift), (Precond::Ic0, Some(0.256)));
    solver.update(&kershaw(1.0)).unwrap();
    assert_eq!(solver.report().shift, Some(0.0));
}

fn ic0_refuses_what_is_not_positive_definite(target: Target) {
    let options = options(target, Precond::Ic0);
    let refused = [
        (from_rows(1, [[1.0, 0.0], [0.0, -1.0]]), 1),
        (from_rows(1, [[0.0, 1.0], [1.0, 1.0]]), 0),
        (from_rows(2, [[1.0, 2.0], [2.0, 1.0]]), 0),
        (from_rows(1, [[1.0, 1e3], [1e3, 1.0]]), 1),
    ];
    for (a, block_row) in refused {
        assert_eq!(failure(&a, &options), Cause::IndefiniteBlock { block_row });
    }
    let lopsided = failure(&from_rows(1, [[2.0, 0.0], [1.0, 2.0]]), &options);
    assert!(lopsided.to_string().contains("not symmetric, as IC(0) needs"));
}

fn a_reordered_factor_blames_the_callers_row(target: Target) {
    let a =
        changed(&from_gallery::<f64>("poisson2d:3"), |row, _, value| value * f64::from(row != 1));
    for ordering in ORDERINGS {
        let options = Options { ordering, ..target.options() };
        assert_eq!(failure(&a, &options), Cause::SingularBlock { block_row: 1 });
    }
}

fn single_precision_survives_any_scale(target: Target) {
    let plain = from_gallery::<f64>(target.size("poisson2d:4", "poisson2d:30"));
    let d = Random::new(3).vector::<f64>(plain.rows()).unwrap();
    let z = oracle::ilu0(&plain, &d);
    let wild = |row: usize| [1e-45, 1.0, 1e30][row % 3];
    type Scale<'a> = &'a dyn Fn(usize) -> f64;
    let cases: [(Precond, Scale, Scale); 5] = [
        (Precond::Ilu0, &|_| 1e-145, &|_| 1.0),
        (Precond::Ilu0, &|_| 1e130, &|_| 1.0),
        (Precond::Ilu0, &wild, &|_| 1.0),
        (Precond::Ilu0, &|_| 1.0, &wild),
        (Precond::Ic0, &|row| wild(row).sqrt(), &|row| wild(row).sqrt()),
    ];
    for (case, (precond, of_row, of_column)) in cases.into_iter().enumerate() {
        let a = changed(&plain, |row, column, value| value * (of_row(row) * of_column(column)));
        let mut preconditioner =
            Preconditioner::new(&a, &single(options(target, precond))).unwrap();
        for size in [1e-60, 1e60] {
            let d: Vec<f64> = (0..).zip(&d).map(|(row, d)| d * size * of_row(row)).collect();
            let found = (0..).zip(preconditioner.apply(&d).unwrap());
            let found: Vec<f64> = found.map(|(row, z)| z * of_column(row) / size).collect();
            assert_close(&found, &z, 1e-5, &format!("case {case}"));
        }
    }
}

fn every_update_gives_the_bits_of_a_fresh_start(target: Target) {
    let random = &mut Random::new(4);
    let graph = Graph::faulted_grid([4, 3, 2], random);
    let [first, second] = [(); 2].map(|()| graph.hermitian::<f64>(2, random));
    let d = random.vector(first.rows()).unwrap();
    let options = |precond| options(target, precond);
    for options in [
        options(Precond::Jacobi),
        Options { ordering: Ordering::Multicolor, ..options(Precond::Dilu) },
        single(Options { fill_level: 1, ..options(Precond::Ic0) }),
    ] {
        let fresh = Preconditioner::new(&second, &options).unwrap().apply(&d).unwrap();
        let mut preconditioner = Preconditioner::new(&first, &options).unwrap();
        let before = preconditioner.device().memory_use().used_bytes;
        preconditioner.update(&second).unwrap();
        assert_eq!(preconditioner.apply(&d).unwrap(), fresh);
        assert_eq!(preconditioner.device().memory_use().used_bytes, before);
    }
}

/// Solves, checks the residual, and counts.
fn iterations(a: &SparseMatrix<f64>, options: &Options) -> f64 {
    let (mut solver, b) = (Solver::new(a, options).unwrap(), solution_and_rhs(a).1);
    assert!(relative_residual(a, &solver.solve(&b).unwrap(), &b) <= 1e-8);
    solver.report().iterations.unwrap()
}

fn fill_and_orders_change_the_iterations(target: Target) {
    let cg = || Options { method: Method::Cg, ..target.options() };
    let grid = from_gallery("poisson3d:30");
    let by_fill = [0, 1, 2].map(|fill_level| iterations(&grid, &Options { fill_level, ..cg() }));
    assert!(by_fill.is_sorted_by(|a, b| a > b), "{by_fill:?}");
    let mesh = from_gallery("mesh2d:20000");
    let [natural, _, rcm] =
        ORDERINGS.map(|ordering| iterations(&mesh, &Options { ordering, ..cg() }));
    assert!(rcm < natural, "{rcm} against {natural}");
    let small = from_gallery("convdiff3d:5");
    assert_eq!(iterations(&small, &Options { fill_level: u32::MAX, ..target.options() }), 0.5);
}

fn single_precision_serves_a_double_solve(target: Target) {
    for (name, method) in [
        ("reservoir:20x30x10:3", Method::Bicgstab),
        ("convdiff3d:25", Method::Gmres),
        ("elasticity3d:8", Method::Cg),
    ] {
        let (a, options) = (from_gallery(name), Options { method, ..target.options() });
        let double = iterations(&a, &options);
        for scale in [1e-45, 1e30] {
            let a = changed(&a, |_, _, value| value * scale);
            assert!(iterations(&a, &single(options.clone())) <= 1.3 * double, "{name}");
        }
    }
    let a = from_gallery::<f64>("poisson2d:20");
    let (x, b) = solution_and_rhs(&a);
    let tight = Options { rtol: Some(1e-14), ..single(target.options()) };
    assert_close(&Solver::new(&a, &tight).unwrap().solve(&b).unwrap(), &widen(&x), 1e-11, "tight");
}

fn dense_fill_is_refused(target: Target) {
    let a = Graph::arrow(20_000, 0).matrix::<f64>(1, &mut Random::new(1));
    let with = |ordering| {
        Preconditioner::new(&a, &Options { fill_level: 1, ordering, ..target.options() })
    };
    assert!(with(Ordering::Natural).err().unwrap().to_string().contains("lower fill level"));
    assert!(with(Ordering::Rcm).is_ok());
}

fn a_failure_in_single_precision_says_so(target: Target) {
    let a = from_rows(2, [[1.0, 1.0 - 1e-9], [1.0 - 1e-9, 1.0]]);
    for precond in [Precond::Ilu0, Precond::Ic0] {
        assert!(Preconditioner::new(&a, &options(target, precond)).is_ok());
        let error = Preconditioner::new(&a, &single(options(target, precond))).err().unwrap();
        assert!(matches!(error, Error::Failed(Cause::SingleFactorFailed { block_row: 0 })));
    }
}
