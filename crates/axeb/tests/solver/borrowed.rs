//! What other languages build on: values that start on a device, the caller's memory, and an operator
//! beside a matrix.

use axeb::{DevicePattern, Extras, Method, Operator, Options, Precond, Solver, Triangle};
use axeb_device::{Emulator, Specification};

use crate::oracle::relative_residual;
use crate::problems::{changed, from_gallery, solution_and_rhs};
use crate::{EMULATOR, REAL, Target, on, tests};

tests! {
    REAL => [values_on_a_device_give_the_bits_of_those_on_the_host, an_operator_takes_the_preconditioner_of_a_matrix],
    EMULATOR => [pivots_are_matched_without_a_copy_of_the_values],
}

fn values_on_a_device_give_the_bits_of_those_on_the_host(target: Target) {
    let a = from_gallery::<f64>("elasticity3d:3");
    let lower = changed(&a, |i, j, value| if j > i { 0.0 } else { value });
    let b = solution_and_rhs(&a).1;
    for method in
        [Method::Auto, Method::Cg, Method::Minres, Method::Bicgstab, Method::Cholesky, Method::Lu]
    {
        for (a, triangle) in [(&a, None), (&lower, Some(Triangle::Lower))] {
            let options = Options { method, triangle, shift: 0.5, ..target.options() };
            let mut from_host = Solver::new(a, &options).unwrap();
            let values = from_host.device().upload(a.values()).unwrap();
            let pattern = DevicePattern::upload(values.device(), a.pattern(), 3).unwrap();
            let solver = Solver::new_on_device(&pattern, &values, &options, &Extras::default());
            let (mut solver, mut x) = (solver.unwrap(), vec![f64::NAN; b.len()]);
            solver.solve_into(&b, &mut x).unwrap();
            assert_eq!(x, from_host.solve(&b).unwrap(), "{method}");
            assert_eq!(solver.report().why, from_host.report().why);
            assert!(solver.solve_into(&b, &mut x[1..]).is_err());
        }
    }
}

fn pivots_are_matched_without_a_copy_of_the_values(_: Target) {
    let saddle = from_gallery::<f64>("kkt:3");
    let skewed = changed(&saddle, |i, j, value| if j > i { 0.5 * value } else { value });
    let blocks = from_gallery::<f64>("reservoir:4x3x2:3");
    for (a, method) in [(&saddle, Method::Ldlt), (&skewed, Method::Lu), (&blocks, Method::Lu)] {
        let emulator = Emulator::new(Specification::default());
        let (device, b) = (emulator.device().unwrap(), solution_and_rhs(a).1);
        let options = Options { method, ..on(&device) };
        let values = device.upload(a.values()).unwrap();
        let pattern = DevicePattern::upload(&device, a.pattern(), a.block_size()).unwrap();
        let solver = Solver::new_on_device(&pattern, &values, &options, &Extras::default());
        let (weights, read) = (a.values().len() * size_of::<u16>(), emulator.bytes_to_host());
        assert!((weights..weights + 256).contains(&read), "{read} bytes for {weights}");

        let x = solver.unwrap().solve(&b).unwrap();
        assert!(relative_residual(a, &x, &b) <= 1e-8);
        assert_eq!(x, Solver::new(a, &options).unwrap().solve(&b).unwrap());
    }
}

fn an_operator_takes_the_preconditioner_of_a_matrix(target: Target) {
    let near = from_gallery::<f64>("reservoir:6x5x4:3");
    let whole = changed(&near, |i, j, value| if i == j { 1.001 * value } else { value });
    let (b, inner) = (solution_and_rhs(&whole).1, whole.clone());
    let operator = Operator::on_host(near.rows(), move |x: &[f64], y| {
        y.copy_from_slice(&inner.multiply(x)?);
        Ok(())
    });
    let options = Options { method: Method::Gmres, fill_level: 20, ..target.options() };
    let mut solver = Solver::with_operator(&operator, &near, &options, &Extras::default()).unwrap();
    assert!(relative_residual(&whole, &solver.solve(&b).unwrap(), &b) <= 1e-8);
    assert!(solver.report().precond == Precond::Ilu0 && solver.report().iterations > Some(2.0));

    let values = solver.device().upload(near.values()).unwrap();
    let pattern = DevicePattern::upload(values.device(), near.pattern(), 3).unwrap();
    let resident =
        Solver::with_operator_on_device(&operator, &pattern, &values, &options, &Extras::default());
    assert_eq!(resident.unwrap().solve(&b).unwrap(), solver.solve(&b).unwrap());

    // With so much fill, the factor of the operator's own matrix is exact.
    solver.update(&whole).unwrap();
    assert!(relative_residual(&whole, &solver.solve(&b).unwrap(), &b) <= 1e-8);
    assert!(solver.report().iterations <= Some(2.0));
}
