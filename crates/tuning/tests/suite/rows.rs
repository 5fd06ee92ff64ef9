//! The rows that matter are kept, and a score says what it is a score of.

use crate::common::*;
use faer::{Mat, Scale};
use rand::seq::SliceRandom;
use twolayer_linalg::{copy, select_rows, stream};
use twolayer_model::{Apart, Category, Inputs, ModelError, Schema, Spelling, Step};
use twolayer_tuning::*;

fn fit(method: Method, data: &Data<'_>) -> Tuned {
    Tuner::new(method).fit_data(data, UNWATCHED).unwrap()
}

fn mean_and_std_dev(values: &[f64]) -> (f64, f64) {
    let (n, mean) = (values.len() as f64, values.iter().sum::<f64>() / values.len() as f64);
    (mean, (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (n - 1.0)).sqrt())
}

fn series(rows: usize, columns: usize, memory: f64, index: u64) -> Mat<f64> {
    let mut values = normal(rows, columns, index);
    (0..columns)
        .for_each(|j| (1..rows).for_each(|i| values[(i, j)] += memory * values[(i - 1, j)]));
    values
}

/// So many folds, each of which tests this many random rows of n.
fn shuffle_split(n: usize, tested: usize, count: u64) -> Folds {
    let pair = |k: u64| {
        let mut rows = Vec::from_iter(0..n);
        rows.shuffle(&mut stream(5, k));
        (rows[tested..].to_vec(), rows[..tested].to_vec())
    };
    Folds::from_pairs(n, (0..count).map(pair)).unwrap()
}

#[test]
fn a_top_dose_counts_in_the_fit_and_in_the_score() {
    let (doses, n) = ([0.0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0], 66);
    let mut x = normal(n + FRESH, 4, 200);
    (0..n + FRESH).for_each(|i| x[(i, 0)] = doses[i * 4 % 11]);
    let y = x.subcols(0, 1) * faer::mat![[0.1, 0.05]] + normal(n + FRESH, 2, 201);
    let problem = Problem { n, x, y };
    for method in [Method::Auto, Method::RIDGE] {
        let tuned = problem.fit(method);
        // The noise alone leaves 1/9.2 and 1/3.05 of the variances.
        assert!(tuned.record.wild_rows.is_empty() && problem.error(&tuned.model) < 1.2 * 0.218);
        assert!((reported_r2(&tuned) - (1.0 - problem.error(&tuned.model))).abs() < 0.1);
    }
}

#[test]
fn a_mistyped_total_among_covariates_is_named_by_its_label_and_left_out() {
    let mut problem = Problem::linear([120, 8, 2], 0.7, 70);
    for i in 0..120 + FRESH {
        problem.x[(i, 2)] = (1e3 * (problem.x[(i, 0)] + problem.x[(i, 1)])).round() / 1e3;
    }
    problem.x[(7, 2)] += 1.0;
    let labels = Vec::from_iter((1..=120).map(|k| format!("plot-{k}")));
    let data = problem.data().with_schema(Schema::default().with_covariates(0..3)).unwrap();
    let data = data.with_labels(labels.as_slice()).unwrap();
    for method in [Method::Auto, Method::RIDGE] {
        let tuned = fit(method.clone(), &data);
        assert_eq!(tuned.record.wild_rows, [8]);
        assert!((reported_r2(&tuned) - (1.0 - problem.error(&tuned.model))).abs() < 0.15);
        assert!(format!("{:?}", tuned.record.describe()).contains("on 119 of 120 rows"));
        assert!(
            tuned.notes[0].contains("row 8 (\"plot-8\")")
                && !tuned.record.notes[0].contains("plot")
        );
        let as_given = fit(method, &data.clone().taken_as_given(true)).record;
        assert!(
            as_given.wild_rows.is_empty() && as_given.validation.unwrap().rows_scored.is_none()
        );
    }
}

#[test]
fn codes_for_missing_and_identifiers_are_refused_unless_taken_as_given() {
    let clean = Problem::linear([40, 3, 2], 0.5, 71);
    let (mut in_x, mut in_y) = (clean.clone(), clean.clone());
    (in_x.x[(3, 0)], in_x.x[(9, 2)], in_y.y[(3, 1)], in_y.y[(5, 1)]) = (-999.0, -999.0, -9.0, -9.0);
    let names = [Category { column: 0, levels: (0..40).map(|k| format!("p{k}")).collect() }];
    let codes = Mat::from_fn(40, 1, |i, _| i as f64);
    let named = Data::new(Inputs::from(codes.as_ref()).with_categories(&names), clean.training().1);
    let cases = [
        (in_x.data(), "input \"x1\" has -999 in row 4"),
        (in_y.data(), "output \"y2\" has -9 in rows 4, 6"),
        (named.unwrap(), "input \"x1\" has a level of its own in 40"),
    ];
    for (data, cause) in cases {
        let error = Tuner::new(Method::RIDGE).fit_data(&data, UNWATCHED).unwrap_err();
        assert!(
            error.to_string().contains(cause) && error.to_string().contains("--as-given"),
            "{error}"
        );
        assert!(!error.spelled(Spelling::Python).contains("--"));
        assert_eq!(fit(Method::RIDGE, &data.taken_as_given(true)).record.n_samples, 40);
    }
}

#[test]
fn a_limit_of_detection_a_log_dose_and_rounded_values_are_no_codes() {
    for draw in 0..200 {
        let noise = normal(40, 3, 3000 + draw);
        let x = Mat::from_fn(40, 3, |i, j| match j {
            0 => (noise[(i, 0)] - 7.5).max(-9.0),
            1 => [-9.0, -7.0, -6.0, -5.0, -4.0][i % 5],
            _ => (3.0 * noise[(i, 2)] - 3.0).round(),
        });
        let survey = twolayer_resampling::Survey::new(&x.as_ref(), &Vec::from_iter(0..40));
        assert_eq!(survey.codes, [], "draw {draw}");
    }
}

#[test]
fn rows_listed_by_class_are_fitted_as_if_shuffled() {
    let classes = Vec::from_iter((0..150).map(|i| i / 15).chain((0..FRESH).map(|i| i % 10)));
    let x = select_rows(normal(10, 30, 202).as_ref(), &classes) + normal(150 + FRESH, 30, 203);
    let y = Mat::from_fn(150 + FRESH, 10, |i, j| f64::from(classes[i] == j));
    let problem = Problem { n: 150, x, y };
    let random = Tuner::new(Method::Auto).with_resampling(Resampling::new(Split::Random));
    assert_eq!(
        problem.fit(Method::Auto).model,
        random.fit_data(&problem.data(), UNWATCHED).unwrap().model
    );
}

#[test]
fn few_samples_batches_and_short_series_of_noise_get_a_second_score() {
    let clustered = |labels: &[usize], columns: usize, noise: f64, index: u64| {
        select_rows(normal(12, columns, index).as_ref(), labels)
            + normal(labels.len(), columns, index + 1) * Scale(noise)
    };
    let samples = Vec::from_iter((0..80).map(|i| i * 3 % 8));
    let batches = Vec::from_iter((0..240).map(|i| i / 20));
    let cases = [
        (clustered(&samples, 100, 0.05, 204), clustered(&samples, 6, 0.0, 206), Apart::CLUSTERS),
        (clustered(&batches, 400, 2.4, 208), clustered(&batches, 6, 1.0, 210), Apart::STRETCHES),
        (series(30, 40, 0.9, 212), series(30, 8, 0.9, 213), Apart::LATER_ROWS),
    ];
    for (x, y, by) in cases {
        let (data, tuner) = (Data::new(x.as_ref(), y.as_ref()).unwrap(), Tuner::new(Method::RIDGE));
        let nested =
            tuner.evaluate_data(&data, &tuner.folds(&data, 5, 1).unwrap(), UNWATCHED).unwrap();
        for apart in [fit(Method::Auto, &data).record.validation.unwrap().apart, nested.apart] {
            assert!(
                apart.as_ref().is_some_and(|apart| apart.r2 < 0.1 && apart.by == by),
                "{by}: {apart:?}"
            );
        }
    }
}

#[test]
fn the_standard_error_of_r_squared_is_its_spread_over_samples() {
    const DRAWS: u64 = 100;
    let tuner = Tuner::new(Method::Ridge { penalties: vec![1e-3] });
    for (n, noise, splits) in [(300, 3.0, None), (100, 0.7, Some(15)), (400, 0.7, Some(1))] {
        let draw = |k: u64| {
            let x = normal(n, 3, 1000 + k);
            let y = x.subcols(0, 1) + normal(n, 1, 2000 + k) * Scale(noise);
            let data = Data::new(x.as_ref(), y.as_ref()).unwrap();
            let folds = splits.map_or_else(
                || tuner.folds(&data, 5, 1).unwrap(),
                |count| shuffle_split(n, 3 * n / 10, count),
            );
            let ours = tuner.evaluate_data(&data, &folds, UNWATCHED).unwrap().methods.remove(0);
            (ours.relative_error, ours.stderr)
        };
        let (errors, stderrs): (Vec<_>, Vec<_>) = (0..DRAWS).map(draw).unzip();
        let ratio = mean_and_std_dev(&stderrs).0 / mean_and_std_dev(&errors).1;
        // Four standard errors of a standard deviation.
        assert!(ratio.ln().abs() < 4.0 / (2.0 * DRAWS as f64).sqrt(), "{splits:?}: {ratio}");
    }
}

#[test]
fn every_row_that_random_splits_test_is_scored() {
    let problem = Problem::linear([30, 3, 2], 0.5, 72);
    for tested in 3..9 {
        let folds = shuffle_split(30, tested, 6);
        let tuner = Tuner::new(Method::Auto).with_resampling(Resampling::given(folds.clone()));
        let held_out = tuner.fit_data(&problem.data(), UNWATCHED).unwrap().held_out.unwrap();
        assert!((0..6).flat_map(|k| folds.test_rows(k)).all(|&row| held_out[(row, 0)].is_finite()));
    }
}

#[test]
fn the_standard_error_of_a_coefficient_is_that_of_least_squares() {
    let problem = Problem::linear([400, 10, 20], 1.0, 73);
    let tuned = problem.fit(Method::Ridge { penalties: vec![0.0] });
    let stderrs = tuned.plan.coefficient_stderrs(&problem.data(), &tuned.folds.unwrap(), UNWATCHED);
    // Var = σ²/(n − d − 2), and each of the 200 estimates has 4 degrees of freedom.
    let ratio = stderrs.unwrap().unwrap().squared_norm_l2() / 200.0 * 388.0;
    assert!((ratio - 1.0).abs() < 4.0 * (2.0_f64 / 800.0).sqrt(), "{ratio}");
}

#[test]
fn a_plan_keeps_lags_within_their_groups() {
    let problem = Problem::linear([60, 3, 2], 0.3, 74);
    let data =
        problem.data().with_schema(Schema::default().with_steps([Step::Lags(vec![0, 2])])).unwrap();
    let groups = Resampling::default().with_groups((0..60).map(|row| row / 6));
    let tuned =
        Tuner::new(Method::RIDGE).with_resampling(groups).fit_data(&data, UNWATCHED).unwrap();
    let again = tuned.plan.fit(&data, UNWATCHED).unwrap();
    assert!(distance(again.coefficients(), tuned.model.coefficients()) < 1e-10);
}

#[test]
fn intervals_cover_new_rows_whatever_the_weights() {
    let mut problem = Problem::linear([300, 10, 8], 0.0, 75);
    let weights = Vec::from_iter((0..300 + FRESH).map(|i| if i % 2 == 0 { 1.0_f64 } else { 25.0 }));
    let noise = normal(300 + FRESH, 8, 214);
    problem.y += Mat::from_fn(300 + FRESH, 8, |i, j| noise[(i, j)] / weights[i].sqrt());
    let model = fit(Method::Auto, &problem.data().with_weights(&weights[..300]).unwrap()).model;
    let (bounds, y) = (model.interval(problem.fresh().0, 0.9).unwrap(), problem.fresh().1);
    let cells = (0..FRESH).flat_map(|i| (0..8).map(move |j| (i, j)));
    let covered = cells.filter(|&at| (bounds.lower[at]..bounds.upper[at]).contains(&y[at])).count();
    assert!((covered as f64 / (8 * FRESH) as f64 - 0.9).abs() < 4.0 * (0.09_f64 / 2400.0).sqrt());
}

#[test]
fn a_very_slow_series_has_too_few_independent_rows_for_an_interval() {
    for (memory, is_refused) in [(0.6, false), (0.995, true)] {
        let (x, y) = (series(300, 30, memory, 215), series(300, 3, memory, 216));
        let bounds = Tuner::new(Method::Auto)
            .fit(x.as_ref(), y.as_ref())
            .unwrap()
            .model
            .interval(x.as_ref(), 0.9);
        assert_eq!(matches!(bounds, Err(ModelError::LevelTooHigh { .. })), is_refused);
    }
}

#[test]
fn an_output_of_two_values_is_named_beside_its_intervals() {
    let mut problem = Problem::linear([100, 3, 2], 0.5, 76);
    assert_eq!(problem.fit(Method::RIDGE).record.interval_warning(&Schema::default()), None);
    (0..100).for_each(|i| problem.y[(i, 1)] = f64::from(problem.y[(i, 1)] > 1.5));
    assert!(
        problem
            .fit(Method::RIDGE)
            .record
            .interval_warning(&Schema::default())
            .unwrap()
            .ends_with("\"y2\"")
    );
}

#[test]
fn a_drift_of_the_whole_batch_is_told_from_a_choice_of_samples() {
    let amounts = normal(200 + FRESH, 3, 217);
    let x = &amounts * normal(3, 100, 218) + normal(200 + FRESH, 100, 219) * Scale(0.3);
    let y = x.subcols(7, 1) - &amounts * normal(3, 100, 218).subcols(7, 1);
    let problem = Problem { n: 200, x, y };
    let (model, usual) = (problem.fit(Method::Auto).model, problem.fresh().0);
    let novelty = |rows: Mat<f64>| model.novelty(rows.as_ref()).unwrap();
    let high = Vec::from_iter((0..FRESH).filter(|&i| amounts[(200 + i, 0)] > 1.0));
    for rows in [copy(usual), select_rows(usual, &high), select_rows(usual, &[3; 20])] {
        assert_eq!(novelty(rows).drift, None);
    }
    let drifted = novelty(Mat::from_fn(200, 100, |i, j| {
        usual[(i, j)] + 0.15 * (j as f64).sin() + 0.4 * f64::from(j == 7)
    }));
    assert!(drifted.drift.is_some_and(|drift| drift.shift > 1.0), "{:?}", drifted.unfamiliar);
}

#[test]
fn a_handful_of_rows_does_not_flag_every_new_one() {
    let flagged = (0..20).map(|k| {
        let problem = Problem::linear([4, 3, 1], 0.5, 80 + k);
        let outside = problem.fit(Method::RIDGE).model.outside(problem.fresh().0).unwrap();
        outside.map_or(0, |found| found.rows.len())
    });
    assert!(flagged.sum::<usize>() < 20 * FRESH / 10);
}

#[test]
fn no_stored_direction_is_a_likeness_of_a_training_row() {
    // A half of h rows varies by 80 + 500/h along its own estimate of a factor, and the other half
    // by 80²/(80 + 500/h). That is 0.58 of it for 20 rows, which may go either way, and 0.89 for 100.
    for (n, shared, row) in [(40, 0.0, 6), (40, 0.0, 7), (200, 0.0, 6), (200, 1.0, 6)] {
        let mut x = normal(n, 500, 220);
        (0..500).for_each(|j| x[(row, j)] *= 3.0);
        x += normal(n, 2, 221) * normal(2, 500, 222) * Scale(0.4 * shared);
        let (domain, _) = Tuner::new(Method::RIDGE)
            .fit(x.as_ref(), x.subcols(0, 1))
            .unwrap()
            .model
            .trust
            .unwrap();
        let cosines = x.row(row) * &domain.directions * Scale(x.row(row).norm_l2().recip());
        assert!(
            cosines.norm_max() < 0.5 && domain.std_devs.len() == 2 * shared as usize,
            "{cosines:?}"
        );
    }
}
