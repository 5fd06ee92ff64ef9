//! Chosen settings against brute force, and folds that leak nothing.

use faer::{Mat, MatRef, Scale};
use twolayer_estimators::{Design, Estimator, ReducedRank, Ridge};
use twolayer_linalg::{Cholesky, column_dots, dot, gaussian, row_squares, select_rows, stream};
use twolayer_model::Schema;
use twolayer_spectral::LeaveOneOut;
use twolayer_tuning::*;

const METHODS: [Method; 4] =
    [Method::Auto, Method::RIDGE, Method::REDUCED_RANK, Method::Criterion { penalty: None }];

/// A signal of rank two under unit noise.
fn data(n: usize, d: usize, m: usize, seed: u64) -> (Mat<f64>, Mat<f64>) {
    let mut rng = stream(seed, 0);
    let x = gaussian(n, d, &mut rng);
    let signal =
        gaussian(d, 2, &mut rng) * gaussian(2, m, &mut rng) * Scale((d as f64).sqrt().recip());
    let y = &x * signal + gaussian(n, m, &mut rng);
    (x, y)
}

/// The squared error over five consecutive blocks, refitting with nλ fixed.
fn blocked_error<E: Estimator>(
    x: MatRef<'_, f64>,
    y: MatRef<'_, f64>,
    estimator: impl Fn(f64) -> E,
) -> f64 {
    let n = x.nrows();
    let error = |block| {
        let (test, rows): (Vec<usize>, Vec<usize>) = (0..n).partition(|i| i * 5 / n == block);
        let design =
            Design::with(select_rows(x, &rows).as_ref(), Preprocessing::STANDARDISE).unwrap();
        let model = estimator(n as f64 / rows.len() as f64)
            .fit(&design, select_rows(y, &rows).as_ref())
            .unwrap();
        (model.predict(select_rows(x, &test).as_ref()).unwrap() - select_rows(y, &test))
            .squared_norm_l2()
    };
    (0..5).map(error).sum::<f64>() / (n * y.ncols()) as f64
}

#[test]
fn ridge_finds_the_least_leave_one_out_error_at_any_scale() {
    // The last two sizes are large enough to start from each kind of rough error.
    for (n, d, m, scale) in
        [(30, 5, 2, 1e-9), (20, 50, 40, 1e9), (300, 320, 250, 1.0), (11_000, 100, 7, 1.0)]
    {
        let (x, y) = data(n, d, m, 1);
        let x = x * Scale(scale);
        let tuned = Tuner::new(Method::RIDGE).fit(x.as_ref(), y.as_ref()).unwrap();
        let design = Design::with(x.as_ref(), Preprocessing::CENTRE).unwrap();
        let grid: Vec<f64> =
            (-200..200).map(|k| scale * scale * 10f64.powf(f64::from(k) / 40.0)).collect();
        let least = LeaveOneOut::new(&design, y.as_ref())
            .unwrap()
            .mean_squared_errors(&grid)
            .into_iter()
            .fold(f64::MAX, f64::min);
        assert!(
            tuned.record.validation.unwrap().mean_squared_error < least * (1.0 + 1e-4),
            "{n} × {d}"
        );
    }
}

/// So many rows are fitted through their summary, and left out in passes.
#[test]
fn on_many_rows_ridge_leaves_each_out_as_the_hat_matrix_does() {
    let (n, d) = (22_000, 48);
    let (mut x, y) = data(n, d, 3, 5);
    let weights = Vec::from_iter((0..n).map(|i| 0.5 * (1 + i % 3) as f64));
    let mean = weights.iter().sum::<f64>() / n as f64;
    // Inputs that few rows have give those a leverage that generalised cross-validation overlooks.
    (8..d).for_each(|j| (0..n).for_each(|i| x[(i, j)] = f64::from(i / 2 == 100 * j)));
    let with_one = Mat::from_fn(n, d + 1, |i, j| if j == d { 1.0 } else { x[(i, j)] });
    let weighted = Mat::from_fn(n, d + 1, |i, j| weights[i] / mean * with_one[(i, j)]);
    let left_out = |penalty: f64| {
        let mut normal = weighted.transpose() * &with_one;
        (2..d).for_each(|j| normal[(j, j)] += n as f64 * penalty);
        let solved = Cholesky::new(normal.as_ref()).unwrap().solve(weighted.transpose());
        let leverages = column_dots(with_one.transpose(), solved.as_ref());
        let residuals = &y - &with_one * (solved * &y);
        Mat::from_fn(n, 3, |i, j| residuals[(i, j)] / (1.0 - leverages[i]))
    };
    let error = |residuals: &Mat<f64>| dot(&row_squares(residuals.as_ref()), &weights) / mean;
    let penalties = Vec::from_iter((-16..-2).map(|k| 10f64.powf(f64::from(k) / 2.0)));
    let best = penalties.iter().map(|&penalty| (error(&left_out(penalty)), penalty));
    let (least, penalty) = best.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap();

    let data = Data::new(x.as_ref(), y.as_ref()).unwrap().with_weights(weights.as_slice()).unwrap();
    let data = data.with_schema(Schema::default().with_covariates([0, 1])).unwrap();
    let tuner =
        Tuner::new(Method::Ridge { penalties }).with_resampling(Resampling::new(Split::Random));
    let tuned = tuner.fit_data(&data, UNWATCHED).unwrap();
    assert_eq!(tuned.record.penalty, Some(penalty));
    assert!((tuned.record.loo_mse.unwrap() * (3 * n) as f64 / least - 1.0).abs() < 1e-10);
    assert!((&y - tuned.held_out.unwrap() - left_out(penalty)).norm_max() < 1e-9);
}

#[test]
fn errors_over_folds_are_those_of_refitting() {
    for (d, m) in [(8, 5), (230, 210)] {
        let (x, y) = data(200, d, m, 2);
        for method in [Method::RIDGE, Method::REDUCED_RANK] {
            let tuner = Tuner {
                preprocessing: Preprocessing::STANDARDISE,
                resampling: Resampling::new(Split::Blocks),
                ..Tuner::new(method)
            };
            let record = tuner.fit(x.as_ref(), y.as_ref()).unwrap().record;
            let error = |penalty: f64| match record.rank {
                None => {
                    blocked_error(x.as_ref(), y.as_ref(), |factor| Ridge::new(factor * penalty))
                }
                Some(n_hidden) => blocked_error(x.as_ref(), y.as_ref(), |factor| ReducedRank {
                    n_hidden,
                    penalty: factor * penalty,
                }),
            };
            let (penalty, least) = (record.penalty.unwrap(), error(record.penalty.unwrap()));
            let given = match record.rank {
                None => {
                    assert!(
                        [-0.25, 0.25].iter().all(|step| error(penalty * 10f64.powf(*step)) > least)
                    );
                    Method::Ridge { penalties: vec![penalty] }
                }
                n_hidden => Method::ReducedRank { penalty: Some(penalty), n_hidden },
            };
            assert!(record.rank.is_none_or(|rank| rank == 2));
            let fixed =
                Tuner { method: given, ..tuner }.fit(x.as_ref(), y.as_ref()).unwrap().record;
            assert!((fixed.validation.unwrap().mean_squared_error / least - 1.0).abs() < 1e-9);
        }
    }
}

/// Each fold's error must be that of a model which was fitted with the fold's rows absent.
#[test]
fn nothing_from_a_held_out_row_reaches_its_prediction() {
    let (x, y) = data(60, 8, 3, 3);
    let x = Mat::from_fn(60, 8, |i, j| x[(i, j)] * (1.0 + (i * j) as f64 / 20.0));
    for (method, split) in METHODS
        .into_iter()
        .flat_map(|method| [Split::Blocks, Split::Forward].map(|split| (method.clone(), split)))
    {
        let tuner = |n: usize| Tuner {
            preprocessing: Preprocessing::STANDARDISE,
            resampling: Resampling::new(split).with_groups((0..n).map(|row| row / 5)),
            ..Tuner::new(method.clone())
        };
        let (blocks, first) = if split == Split::Forward { (4, 1) } else { (3, 0) };
        let mut squares = 0.0;
        for block in first..blocks {
            let test: Vec<usize> = (0..60).filter(|row| row * blocks / 60 == block).collect();
            let rows: Vec<usize> = (0..60)
                .filter(|&row| row < test[0] || (first == 0 && !test.contains(&row)))
                .collect();
            let model = tuner(rows.len())
                .fit(
                    select_rows(x.as_ref(), &rows).as_ref(),
                    select_rows(y.as_ref(), &rows).as_ref(),
                )
                .unwrap()
                .model;
            let residuals = model.predict(select_rows(x.as_ref(), &test).as_ref()).unwrap()
                - select_rows(y.as_ref(), &test);
            squares += residuals.col(0).squared_norm_l2() / (60 - 15 * first) as f64;
        }
        let scores = tuner(60).evaluate(x.as_ref(), y.as_ref(), 3, 1, &|_| ()).unwrap();
        assert!((scores[0].rmse[0].powi(2) / squares - 1.0).abs() < 1e-12, "{method:?}, {split:?}");
    }
}

/// Rows come in near copies, and Y is noise that the copies share.
#[test]
fn groups_keep_tuning_from_memorising() {
    let (x, y) = (gaussian(30, 80, &mut stream(4, 0)), gaussian(30, 10, &mut stream(4, 1)));
    let copies: Vec<usize> = (0..120).map(|row| row / 4).collect();
    let (x, y) = (
        select_rows(x.as_ref(), &copies) + gaussian(120, 80, &mut stream(4, 2)) * Scale(0.01),
        select_rows(y.as_ref(), &copies),
    );
    for method in METHODS {
        let r_squared = |resampling| {
            let tuned = Tuner { resampling, ..Tuner::new(method.clone()) }
                .fit(x.as_ref(), y.as_ref())
                .unwrap();
            tuned.record.validation.unwrap().r_squared().unwrap()
        };
        assert!(
            r_squared(Resampling::new(Split::Random)) > 0.9
                && r_squared(Resampling::default()) < 0.1
                && r_squared(Resampling::default().with_groups(&copies)) < 0.1,
            "{method:?}"
        );
    }
}

#[test]
fn the_paired_standard_error_is_that_of_the_rows() {
    // Left out in turn, the mean misses every row by n/(n − 1) times its deviation. So its R² is
    // the same for any sample, and has no error.
    let (x, y) = data(12, 2, 1, 5);
    let scores = Tuner::new(Method::Mean).evaluate(x.as_ref(), y.as_ref(), 12, 1, &|_| ()).unwrap();
    assert!((scores[0].relative_error - (12.0_f64 / 11.0).powi(2)).abs() < 1e-12);
    assert!(scores[0].stderr < 1e-12);
    assert!(scores[0].paired_stderr == 0.0 && scores[1].stderr > 0.0);
    assert!((scores[1].paired_stderr - scores[1].stderr).abs() < 1e-12);
}

#[test]
fn the_criterion_learns_a_shared_layer_in_any_units() {
    let (x, y) = data(80, 120, 100, 6);
    let fit = |method, x_unit: f64, y_unit: f64| {
        Tuner::new(method)
            .fit((&x * Scale(x_unit)).as_ref(), (&y * Scale(y_unit)).as_ref())
            .unwrap()
    };
    let (plain, scaled) = (fit(METHODS[3].clone(), 1.0, 1.0), fit(METHODS[3].clone(), 1e-6, 1e5));
    let gap = scaled.model.coefficients() * Scale(1e-11) - plain.model.coefficients();
    assert!(gap.norm_l2() < 1e-6 * plain.model.coefficients().norm_l2());
    let blocked = Tuner { resampling: Resampling::new(Split::Blocks), ..Tuner::new(Method::RIDGE) }
        .fit(x.as_ref(), y.as_ref())
        .unwrap();
    assert!(
        plain.record.validation.unwrap().mean_squared_error
            < 0.97 * blocked.record.validation.unwrap().mean_squared_error
    );
}
