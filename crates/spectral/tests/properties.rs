//! The decomposition against the matrix itself, and leave-one-out against refitting.

use faer::{Mat, Scale};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use twolayer_linalg::{gaussian, select_rows, stream};
use twolayer_spectral::*;

/// Leaves each row out in turn and refits by faer's own SVD, with nλ fixed.
fn refitted_error(x: &Mat<f64>, y: &Mat<f64>, intercept: bool, penalty: f64) -> f64 {
    let n = x.nrows();
    let squared_residual = |left_out: usize| {
        let rows: Vec<usize> = (0..n).filter(|&i| i != left_out).collect();
        let shifted = |all: &Mat<f64>| {
            let mean = |j| {
                if intercept {
                    rows.iter().map(|&i| all[(i, j)]).sum::<f64>() / (n - 1) as f64
                } else {
                    0.0
                }
            };
            Mat::from_fn(n, all.ncols(), |i, j| all[(i, j)] - mean(j))
        };
        let (x, y) = (shifted(x), shifted(y));
        let svd = select_rows(x.as_ref(), &rows).thin_svd().unwrap();
        let filter = |&s: &f64| if s > 1e-9 { s / (s * s + n as f64 * penalty) } else { 0.0 };
        let filter: faer::Col<f64> = svd.S().column_vector().iter().map(filter).collect();
        let coefficients =
            svd.V() * filter.as_diagonal() * svd.U().transpose() * select_rows(y.as_ref(), &rows);
        (y.row(left_out) - x.row(left_out) * coefficients).squared_norm_l2()
    };
    (0..n).map(squared_residual).sum::<f64>() / (n * y.ncols()) as f64
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn leave_one_out_is_refitting(
        n in 3..12usize, d in 1..14usize, m in 1..16usize, intercept in any::<bool>(),
        penalty in prop_oneof![Just(0.0), Just(1e-9), 0.001..10.0f64], quirk in 0..4, seed in any::<u64>(),
    ) {
        let (mut x, y) = (gaussian(n, d, &mut stream(seed, 0)), gaussian(n, m, &mut stream(seed, 1)));
        match quirk {
            // A column that only one row uses gives that row leverage one.
            1 => (1..n).for_each(|i| x[(i, 0)] = 0.0),
            2 => (0..d).for_each(|j| x[(1, j)] = x[(0, j)]),
            3 => (0..n).for_each(|i| x[(i, d - 1)] = x[(i, 0)]),
            _ => {}
        }
        let design = Design::with(x.as_ref(), Preprocessing { intercept, scale: false })?;
        let found = LeaveOneOut::new(&design, y.as_ref())?.mean_squared_error(penalty);
        let expected = refitted_error(&x, &y, intercept, penalty);
        prop_assert!((found / expected - 1.0).abs() < 1e-7, "{found} against {expected}");
    }

    #[test]
    fn every_direction_is_accurate_whatever_the_units(n in 2..25usize, d in 1..25usize, decades in 0.0..24.0f64, seed in any::<u64>()) {
        let (mut x, exponents) = (gaussian(n, d, &mut stream(seed, 0)), gaussian(d, 1, &mut stream(seed, 1)));
        for j in 0..d {
            x.col_as_slice_mut(j).iter_mut().for_each(|value| *value *= 10f64.powf(decades * exponents[(j, 0)].sin() / 2.0));
        }
        let design = Design::new(x.as_ref())?;
        let Svd { left, values, right } = design.svd()?;
        prop_assert_eq!(values.len(), n.min(d));
        // Fitted values are X V diag(f) UᵀY, so each Xv must be right relative to its own size.
        let inverses: faer::Col<f64> = values.iter().map(|s| s.recip()).collect();
        let identity = Mat::<f64>::identity(values.len(), values.len());
        let errors = [
            &x * right * inverses.as_diagonal() - left,
            left.transpose() * left - &identity,
            right.transpose() * right - &identity,
        ];
        let errors = errors.map(|error| error.norm_max());
        prop_assert!(errors.iter().all(|&error| error < 1e-7), "{errors:?}");
    }
}

#[test]
fn leave_one_out_is_refitting_across_blocks_of_rows() {
    let (x, y) = (gaussian(530, 2, &mut stream(2, 0)), gaussian(530, 3, &mut stream(2, 1)));
    let design = Design::with(x.as_ref(), Preprocessing { intercept: true, scale: false }).unwrap();
    let found = LeaveOneOut::new(&design, y.as_ref()).unwrap().mean_squared_error(0.3);
    assert!((found / refitted_error(&x, &y, true, 0.3) - 1.0).abs() < 1e-10);
}

#[test]
fn large_designs_are_decomposed_accurately_at_any_scale() {
    for (n, d) in [(300, 300), (400, 150), (150, 400)] {
        for scale in [1e-8, 1.0, 1e8] {
            let x = Scale(scale) * gaussian(n, d, &mut stream(5, 0));
            let design = Design::new(x.as_ref()).unwrap();
            let Svd { left, values, right } = design.svd().unwrap();
            let rebuilt = left * faer::ColRef::from_slice(values).as_diagonal() * right.transpose();
            assert!((rebuilt - &x).norm_l2() < 1e-11 * x.norm_l2());
            let identity = Mat::<f64>::identity(values.len(), values.len());
            assert!((left.transpose() * left - &identity).norm_max() < 1e-9);
            assert!((right.transpose() * right - &identity).norm_max() < 1e-9);
        }
    }
}

#[test]
fn unusable_data_give_errors_that_carry_the_value() {
    let error = |x: Mat<f64>| Design::new(x.as_ref()).unwrap_err();
    assert_eq!(error(Mat::zeros(0, 2)), DesignError::Empty { name: "x", rows: 0, columns: 2 });
    assert_eq!(
        error(faer::mat![[1.0, 1e101]]),
        DesignError::BadValue { name: "x", row: 0, column: 1, value: 1e101 }
    );
    assert_eq!(error(faer::mat![[1e-200]]), DesignError::TooSmall { name: "x", largest: 1e-200 });
}
