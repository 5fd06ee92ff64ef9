//! Each estimator against its literal definition, on tall and wide data.

use std::ops::ControlFlow;

use faer::linalg::solvers::{DenseSolveCore, Solve};
use faer::{Mat, MatMut, MatRef, Scale};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use twolayer_criterion::Criterion;
use twolayer_estimators::*;
use twolayer_linalg::{gaussian, stream};
use twolayer_optim::unobserved;

/// Gaussian X and Y, far enough from square to be well conditioned.
fn sample() -> impl Strategy<Value = (Mat<f64>, Mat<f64>, u64)> {
    (2..6usize, 3..8usize, any::<bool>(), 1..7usize, any::<u64>()).prop_map(
        |(short, extra, wide, m, seed)| {
            let (n, d) = if wide { (short, 2 * short + extra) } else { (2 * short + extra, short) };
            (gaussian(n, d, &mut stream(seed, 0)), gaussian(n, m, &mut stream(seed, 1)), seed)
        },
    )
}

fn shifted(matrix: Mat<f64>, shift: f64) -> Mat<f64> {
    let size = matrix.nrows();
    matrix + Scale(shift) * Mat::<f64>::identity(size, size)
}

fn fit(estimator: &impl Estimator, x: &Mat<f64>, y: &Mat<f64>) -> Mat<f64> {
    estimator.fit(&Design::new(x.as_ref()).unwrap(), y.as_ref()).unwrap().coefficients().to_owned()
}

/// Suzuki's eq. 2.1, by LU.
fn two_layer(x: &Mat<f64>, y: &Mat<f64>, w: &Mat<f64>, penalty: f64) -> Mat<f64> {
    let hidden = x * w.transpose();
    let kernel = shifted(&hidden * hidden.transpose(), x.nrows() as f64 * penalty);
    w.transpose() * hidden.transpose() * kernel.partial_piv_lu().solve(y)
}

#[track_caller]
fn assert_close(found: &Mat<f64>, expected: &Mat<f64>) {
    let error = (found - expected).norm_l2();
    assert!(error <= 1e-9 * expected.norm_l2(), "off by {error:e}");
}

/// The paper's iteration on the whole of W, and the coefficients that it ends with.
fn train_whole(x: &Mat<f64>, y: &Mat<f64>, settings: &LangevinTrained) -> Mat<f64> {
    let design = Design::new(x.as_ref()).unwrap();
    let mut criterion = Criterion::new(&design, y.as_ref(), settings.regularization).unwrap();
    let mut objective = |w: MatRef<'_, f64>, mut out: MatMut<'_, f64>| {
        let (value, gradient) = criterion.value_and_gradient(w).unwrap();
        out.copy_from(gradient);
        value
    };
    let start = match settings.start {
        Start::Identity => Mat::identity(x.ncols(), x.ncols()),
        Start::RowSpace => design.svd().unwrap().right.transpose().to_owned(),
    };
    let best = settings.dynamics.minimize(
        &mut objective,
        start,
        &mut stream(settings.seed, 9),
        unobserved,
    );
    two_layer(x, y, &best.unwrap().point, settings.regularization.penalty)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn ridge_solves_its_normal_equations_at_any_admissible_penalty((x, y, _) in sample(), share in -0.9..5.0f64) {
        let (n, wide) = (x.nrows() as f64, x.ncols() > x.nrows());
        let smallest = x.singular_values().unwrap().pop().unwrap().powi(2);
        for ridge in [share * smallest, 0.0] {
            let expected = match wide {
                true => x.transpose() * shifted(&x * x.transpose(), ridge).partial_piv_lu().solve(&y),
                false => shifted(x.transpose() * &x, ridge).partial_piv_lu().solve(x.transpose() * &y),
            };
            assert_close(&fit(&Ridge::new(ridge / n), &x, &y), &expected);
        }
        let refused = Ridge::new(-1.01 * smallest / n).fit(&Design::new(x.as_ref())?, y.as_ref());
        let names_the_bound = matches!(refused, Err(FitError::InadmissiblePenalty { bound, .. }) if (bound * n / smallest + 1.0).abs() < 1e-9);
        prop_assert!(names_the_bound);
    }

    #[test]
    fn two_layer_ridge_is_equation_2_1((x, y, seed) in sample(), hidden in 1..20usize, penalty in 0.01..10.0f64) {
        let w = gaussian(hidden, x.ncols(), &mut stream(seed, 2));
        assert_close(&fit(&TwoLayerRidge::new(w.clone(), penalty)?, &x, &y), &two_layer(&x, &y, &w, penalty));
        let identity = TwoLayerRidge::new(Mat::identity(x.ncols(), x.ncols()), 0.0)?;
        assert_close(&fit(&identity, &x, &y), &fit(&Ridge::new(0.0), &x, &y));
    }

    #[test]
    fn bayes_and_its_two_layer_forms_are_the_posterior_mean(
        (x, y, seed) in sample(), noise_variance in 0.1..10.0f64, penalty in 0.01..10.0f64,
    ) {
        let root = gaussian(x.ncols(), x.ncols(), &mut stream(seed, 2));
        let prior = shifted(&root * root.transpose(), 0.5);
        let normal = x.transpose() * &x + Scale(noise_variance) * prior.partial_piv_lu().inverse();
        let expected = normal.partial_piv_lu().solve(x.transpose() * &y);

        let bayes = Bayes::new(prior.as_ref(), noise_variance)?;
        assert_close(&fit(&bayes, &x, &y), &expected);
        let w_b = bayes.as_two_layer(x.nrows(), penalty)?.first_layer().to_owned();
        assert_close(&two_layer(&x, &y, &w_b, penalty), &expected);
        let regularization = Regularization { penalty, dof_weight: noise_variance };
        assert_close(&fit(&TwoLayerRidge::oracle(prior.as_ref(), x.nrows(), regularization)?, &x, &y), &expected);
    }

    #[test]
    fn no_matrix_of_the_same_rank_fits_better((x, y, seed) in sample(), share in 0.0..1.0f64, penalised in any::<bool>()) {
        let (d, m, rng) = (x.ncols(), y.ncols(), &mut stream(seed, 2));
        let n_hidden = 1 + (share * x.nrows().min(d).min(m) as f64) as usize;
        let penalty = if penalised { 0.3 } else { 0.0 };
        let loss = |b: &Mat<f64>| (&y - &x * b).squared_norm_l2() / x.nrows() as f64 + penalty * b.squared_norm_l2();
        let best = fit(&ReducedRank { n_hidden, penalty }, &x, &y);
        let values = best.singular_values().unwrap();
        prop_assert!(values[n_hidden..].iter().all(|s| *s < 1e-12 * values[0]));
        for size in [1e-3, 0.1, 10.0].repeat(10) {
            let mut near_identity = |k| shifted(Scale(size) * gaussian(k, k, rng), 1.0);
            let rival = near_identity(d) * &best * near_identity(m);
            prop_assert!(loss(&rival) >= loss(&best) - 1e-12);
        }
    }

    #[test]
    fn noiseless_row_space_descent_is_descent_on_the_whole_first_layer((x, y, seed) in sample(), identity in any::<bool>()) {
        let start = if identity { Start::Identity } else { Start::RowSpace };
        let dynamics = Langevin::new(0.1, f64::INFINITY, 20)?;
        let settings = LangevinTrained { dynamics, start, seed, ..LangevinTrained::PAPER };
        assert_close(&fit(&settings, &x, &y), &train_whole(&x, &y, &settings));
    }
}

/// At this size the criterion turns its basis. The oracle is the paper's gradient, by LU.
#[test]
fn large_problems_follow_the_literal_iteration() {
    let (n, d, m) = (140, 200, 60);
    let (x, y) =
        (gaussian(n, d, &mut stream(5, 0)), gaussian(n, m, &mut stream(5, 1)) * Scale(2.0));
    let identity = Mat::<f64>::identity(n, n);
    let excess = &y * y.transpose() * Scale(1.0 / m as f64) - &identity * Scale(2.0);
    let mut w = Mat::<f64>::identity(d, d);
    for _ in 0..5 {
        let hidden = &x * w.transpose();
        let g = (&identity + &hidden * hidden.transpose() * Scale(1.0 / n as f64))
            .partial_piv_lu()
            .solve(&identity);
        w += hidden.transpose() * &g * &excess * &g * &x * Scale(0.5 * 2.0 / (n * n) as f64);
    }
    let dynamics = Langevin::new(0.5, f64::INFINITY, 5).unwrap();
    let trained = fit(&LangevinTrained { dynamics, ..LangevinTrained::PAPER }, &x, &y);
    assert_close(&trained, &two_layer(&x, &y, &w, 1.0));
}

#[test]
fn noisy_row_space_training_has_the_law_of_the_whole_iteration() {
    const TRIALS: u64 = 3000;
    let (x, y) =
        (gaussian(3, 7, &mut stream(1, 0)), Scale(3.0) * gaussian(3, 2, &mut stream(1, 1)));
    let dynamics = Langevin::new(0.1, 30.0, 12).unwrap();
    let moments = |train: &dyn Fn(&LangevinTrained) -> Mat<f64>, start| {
        let draws: Vec<Mat<f64>> = (0..TRIALS)
            .map(|seed| train(&LangevinTrained { dynamics, start, seed, ..LangevinTrained::PAPER }))
            .collect();
        let summary = |i: usize, power| {
            let values = draws.iter().map(|b| b[(i, 0)].powi(power));
            let mean = values.clone().sum::<f64>() / TRIALS as f64;
            (
                mean,
                values.map(|value| (value - mean).powi(2)).sum::<f64>() / (TRIALS * TRIALS) as f64,
            )
        };
        (0..7).flat_map(|i| [summary(i, 1), summary(i, 2)]).collect::<Vec<_>>()
    };
    for start in [Start::Identity, Start::RowSpace] {
        let fast = moments(&|settings| fit(settings, &x, &y), start);
        let whole = moments(&|settings| train_whole(&x, &y, settings), start);
        for ((a, a_variance), (b, b_variance)) in fast.into_iter().zip(whole) {
            assert!(
                (a - b).abs() < 4.5 * (a_variance + b_variance).sqrt(),
                "{start:?}: {a} against {b}"
            );
        }
    }
}

#[test]
fn steepest_descent_ends_at_the_maximum_likelihood_estimator() {
    let (x, y) = (gaussian(40, 5, &mut stream(2, 0)), gaussian(40, 3, &mut stream(2, 1)));
    let descent = SteepestDescent::new(0.3, 20_000).unwrap();
    let settings =
        DescentTrained { n_hidden: 2, descent, initial_range: 0.2, weight_decay: 0.0, seed: 0 };
    let mut last_loss = f64::INFINITY;
    let model = settings.train(&Design::new(x.as_ref()).unwrap(), y.as_ref(), |at| {
        assert!(at.loss <= last_loss + 1e-12);
        last_loss = at.loss;
        ControlFlow::Continue(())
    });
    assert_close(&model.unwrap().coefficients().to_owned(), &fit(&ReducedRank::new(2), &x, &y));
}

#[test]
fn impossible_requests_give_errors_that_carry_the_value() {
    let (x, y) = (gaussian(6, 3, &mut stream(3, 0)), gaussian(6, 2, &mut stream(3, 1)));
    let design = Design::new(x.as_ref()).unwrap();
    let message = |estimator: &dyn Estimator, y: MatRef<'_, f64>| {
        estimator.fit(&design, y).unwrap_err().to_string()
    };
    assert_eq!(message(&Ridge::new(f64::NAN), y.as_ref()), "lambda is NaN; it must be finite");
    assert!(message(&Ridge::new(1.0), y.subrows(0, 5)).starts_with("x has 6 rows but y has 5"));
    assert!(
        message(&Ridge::new(1.0), Mat::full(6, 1, f64::INFINITY).as_ref())
            .starts_with("row 1, column 1 of y is inf")
    );
    assert_eq!(
        ReducedRank::new(3).fit(&design, y.as_ref()),
        Err(FitError::TooManyHiddenUnits { n_hidden: 3, max: 2 })
    );
    let narrow = TwoLayerRidge::new(Mat::identity(2, 2), 1.0).unwrap();
    assert_eq!(message(&narrow, y.as_ref()), "the width of the first layer is 2, but 3 is needed");
    let indefinite = faer::mat![[1.0, 0.0], [0.0, -2.0]];
    assert_eq!(Bayes::new(indefinite.as_ref(), 1.0).unwrap_err(), FitError::NotCovariance(2.0));
    let descent = SteepestDescent::new(50.0, 100).unwrap();
    let unstable =
        DescentTrained { n_hidden: 1, descent, initial_range: 1.0, weight_decay: 0.0, seed: 0 };
    assert!(message(&unstable, y.as_ref()).starts_with("diverged"));
    let model = Ridge::new(1.0).fit(&design, y.as_ref()).unwrap();
    assert!(matches!(model.predict(y.as_ref()), Err(FitError::Size { found: 2, expected: 3, .. })));
}
