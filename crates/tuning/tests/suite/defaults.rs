//! Under default settings: no wrong answer, and no flattering score.

use crate::common::*;
use faer::{Mat, Scale};
use twolayer_linalg::{select_columns, select_rows};
use twolayer_tuning::*;

#[test]
fn every_method_keeps_the_symmetries() {
    for (index, (method, shape)) in (0..).zip(
        METHODS
            .into_iter()
            .flat_map(|own| [[60, 8, 4], [30, 45, 60]].map(|shape| (own.clone(), shape))),
    ) {
        let (problem, [_, d, m]) = (Problem::linear(shape, 0.7, index), shape);
        let predict = |x: Mat<f64>, y: Mat<f64>| {
            let changed = Problem { x, y, ..problem };
            changed.fit(method.clone()).model.predict(changed.fresh().0.subrows(0, 50)).unwrap()
        };
        let (x, y, plain) = (&problem.x, &problem.y, predict(problem.x.clone(), problem.y.clone()));
        let moved = |own: &Mat<f64>, unit: &dyn Fn(usize) -> f64| {
            Mat::from_fn(own.nrows(), own.ncols(), |i, j| unit(j) * (own[(i, j)] + 10.0 * j as f64))
        };
        // Only a blend is blind to the units of a single output; the others weigh outputs by theirs.
        let unit = |j: usize| if method.is_blend() { 10f64.powi(j as i32 % 5 - 2) } else { 1e3 };
        let (backwards, rotated) =
            (Vec::from_iter((0..m).rev()), Vec::from_iter((0..d).map(|j| (j + 3) % d)));
        let twice =
            predict(x.clone(), select_columns(y.as_ref(), &Vec::from_iter((0..m).chain([0]))));
        let cases = [
            ("inputs moved", predict(moved(x, &|_| 1e-4), y.clone()), plain.clone()),
            ("outputs moved", predict(x.clone(), moved(y, &unit)), moved(&plain, &unit)),
            (
                "inputs reordered",
                predict(select_columns(x.as_ref(), &rotated), y.clone()),
                plain.clone(),
            ),
            (
                "outputs reordered",
                predict(x.clone(), select_columns(y.as_ref(), &backwards)),
                select_columns(plain.as_ref(), &backwards),
            ),
            ("output repeated", twice.subcols(m, 1).to_owned(), twice.subcols(0, 1).to_owned()),
        ];
        for (name, found, expected) in cases {
            // Langevin's noise outside the row space is drawn for each input in turn.
            let is_noise = name == "inputs reordered"
                && matches!(method, Method::Criterion { .. })
                && d > shape[0];
            let gap = (0..found.ncols())
                .map(|j| distance(found.subcols(j, 1), expected.subcols(j, 1)))
                .fold(0.0, f64::max);
            assert!(
                gap < if is_noise { 0.2 } else { 1e-6 },
                "{method:?}, {shape:?}, {name}: {gap:e}"
            );
        }
    }
}

#[test]
fn predictions_of_skewed_and_rare_outputs_add_up() {
    let (x, noise) = (normal(600 + FRESH, 15, 1), normal(600 + FRESH, 40, 2));
    let outputs: [&dyn Fn(usize, usize) -> f64; 2] =
        [&|i, j| (0.4 * x[(i, j % 15)] + 1.5 * noise[(i, j)]).exp(), &|i, j| {
            f64::from(0.3 * x[(i, j % 15)] + noise[(i, j)] > 2.3)
        }];
    for output in outputs {
        let problem = Problem { n: 600, x: x.clone(), y: Mat::from_fn(x.nrows(), 40, output) };
        let predicted = problem.fit(Method::Auto).model.predict(problem.training().0).unwrap();
        assert!((predicted.sum() / problem.training().1.sum() - 1.0).abs() < 1e-9);
    }
}

#[test]
fn a_wild_row_decides_nothing_and_is_named() {
    for (index, shape, cells, value) in [
        (1, [1000, 10, 3], 2..3, -999.0),
        (2, [100, 30, 4], 0..30, 80.0),
        (3, [40, 100, 2], 5..6, 1e12),
    ] {
        let clean = Problem::linear(shape, 0.5, index);
        let mut problem = clean.clone();
        cells.for_each(|j| problem.x[(16, j)] = value);
        let tuned = problem.fit(Method::Auto);
        assert!(
            problem.error(&tuned.model) < 1.05 * clean.error(&clean.fit(Method::Auto).model),
            "{shape:?}"
        );
        assert!(tuned.record.gain_over_ridge.unwrap() < 0.15 && tuned.record.wild_rows == [17]);
        assert_eq!(
            tuned.record.notes.iter().any(|note| note.contains("-999 in input \"x3\" (row 17)")),
            value == -999.0
        );
        let penalties =
            [&problem, &clean].map(|own| own.fit(Method::RIDGE).record.penalty.unwrap());
        assert!(
            shape[0] < shape[1] || (0.1..10.0).contains(&(penalties[0] / penalties[1])),
            "{penalties:?}"
        );
    }
}

#[test]
fn an_input_that_barely_moved_is_used_only_on_evidence() {
    for (index, (jitter, step)) in
        (0..).zip([(1e-5, 0.1), (1e-16, 1.0), (1e-2, 5.0), (1e-3, 1.0)].repeat(5))
    {
        let clean = Problem::linear([200, 12, 1 + index as usize % 3], 0.3, 10 + index);
        let (idle, mut problem) = (normal(200 + FRESH, 1, 99 + index), clean.clone());
        problem.x.resize_with(200 + FRESH, 13, |i, _| {
            idle[(i, 0)] * if i < 200 { jitter } else { step }
        });
        assert!(
            problem.error(&problem.fit(Method::Auto).model)
                < 1.05 * clean.error(&clean.fit(Method::Auto).model),
            "{index}"
        );
    }
    let clean = Problem::linear([200, 4, 3], 0.2, 5);
    let x = Mat::from_fn(200 + FRESH, 4, |i, j| {
        [1e6, 0.0, 0.0, 0.0][j] + [1e-3, 1e-9, 1.0, 1.0][j] * clean.x[(i, j)]
    });
    let problem = Problem { x, ..clean.clone() };
    assert!(
        problem.error(&problem.fit(Method::Auto).model)
            < 1.02 * clean.error(&clean.fit(Method::RIDGE).model)
    );
}

#[test]
fn a_lone_responsive_output_gets_a_penalty_of_its_own() {
    let alone = Problem::linear([200, 30, 1], 0.25, 6);
    let noise = normal(200 + FRESH, 2500, 40);
    let y =
        Mat::from_fn(
            200 + FRESH,
            2500,
            |i, j| if j == 1234 { alone.y[(i, 0)] } else { noise[(i, j)] },
        );
    let problem = Problem { y, ..alone.clone() };
    let errors = problem.errors(&problem.fit(Method::Auto).model);
    assert!(errors[1234] < 1.1 * alone.error(&alone.fit(Method::RIDGE).model), "{}", errors[1234]);
    assert!(errors[..1000].iter().sum::<f64>() < 1010.0);
}

#[test]
fn scans_of_one_sample_are_held_out_together() {
    let samples: Vec<usize> = (0..150).map(|row| row * 7 % 50).collect();
    for (of_x, of_y) in [(0.0, 0.0), (0.02, 0.0), (0.7, 0.0), (0.05, 0.05)] {
        let x = select_rows(normal(50, 100, 50).as_ref(), &samples)
            + normal(150, 100, 51) * Scale(of_x);
        let y =
            select_rows(normal(50, 2, 52).as_ref(), &samples) + normal(150, 2, 53) * Scale(of_y);
        for method in [Method::Auto, Method::RIDGE] {
            let tuned = Tuner::new(method).fit(x.as_ref(), y.as_ref()).unwrap();
            assert!(reported_r2(&tuned) < 0.2, "{of_x}, {of_y}");
            assert!(tuned.record.validation.unwrap().reason.unwrap().contains("of 50 samples"));
        }
    }
}

#[test]
fn classes_and_designed_runs_are_not_taken_for_scans() {
    let (class, noise) = (|i: usize| i % 12, normal(240, 12, 54));
    let one_hot = Mat::from_fn(240, 12, |i, j| f64::from(class(i) == j));
    let measured = Mat::from_fn(240, 1, |i, _| class(i) as f64 + 0.01 * noise[(i, 0)]);
    for (x, y) in [(&one_hot, &measured), (&(&one_hot + &noise * Scale(0.2)), &one_hot)] {
        let tuned = Tuner::new(Method::RIDGE).fit(x.as_ref(), y.as_ref()).unwrap();
        assert!(reported_r2(&tuned) > 0.5 && !tuned.record.validation.unwrap().grouped);
    }
}

#[test]
fn slow_series_are_cut_into_blocks_and_sorted_rows_are_not() {
    let series = |columns: usize, index: u64| {
        let mut values = normal(300, columns, index);
        (0..columns)
            .for_each(|j| (1..300).for_each(|i| values[(i, j)] += 0.97 * values[(i - 1, j)]));
        values
    };
    let (x, y) = (series(40, 60), series(3, 61));
    for method in [Method::Auto, Method::RIDGE] {
        let tuned = Tuner::new(method.clone()).fit(x.as_ref(), y.as_ref()).unwrap();
        assert!(reported_r2(&tuned) < 0.3 && tuned.record.validation.unwrap().split == "blocks");
        let obeyed = Tuner::new(method).with_resampling(Resampling::new(Split::Random));
        assert!(reported_r2(&obeyed.fit(x.as_ref(), y.as_ref()).unwrap()) > 0.6);
    }
    for (d, by_input) in [(2, false), (30, false), (3, true)] {
        let problem = Problem::linear([300, d, 2], 0.2, 7);
        let ((x, y), mut order) = (problem.training(), Vec::from_iter(0..300));
        order.sort_by(|&a, &b| {
            if by_input { x[(a, 0)].total_cmp(&x[(b, 0)]) } else { y[(a, 1)].total_cmp(&y[(b, 1)]) }
        });
        let tuned = Tuner::new(Method::Auto)
            .fit(select_rows(x, &order).as_ref(), select_rows(y, &order).as_ref())
            .unwrap();
        assert_eq!(tuned.record.validation.unwrap().split, "random");
    }
}

#[test]
fn r_squared_has_one_definition_and_baselines_are_blind_to_units() {
    let plain = Problem::linear([150, 40, 3], 0.5, 8);
    let x = Mat::from_fn(150, 40, |i, j| plain.x[(i, j)] * 10f64.powi(j as i32 % 9 - 4));
    let y = Mat::from_fn(150, 3, |i, j| plain.y[(i, j)] * [1e4, 1.0, 1e-3][j]);
    let tuned = Tuner::new(Method::RIDGE).fit(x.as_ref(), y.as_ref()).unwrap();
    let held_out = tuned.held_out.as_ref().unwrap();
    let r2 = |j: usize| {
        1.0 - (y.col(j) - held_out.col(j)).squared_norm_l2()
            / (y.col(j).squared_norm_l2() - y.col(j).sum().powi(2) / 150.0)
    };
    assert!((reported_r2(&tuned) - (0..3).map(r2).sum::<f64>() / 3.0).abs() < 1e-10);
    let scores = Tuner::new(Method::Auto).evaluate(x.as_ref(), y.as_ref(), 5, 1, &|_| ()).unwrap();
    assert!(
        scores[1].name == "ridge" && scores[1].relative_error < 1.05 * scores[0].relative_error
    );
}

#[test]
fn the_criterion_finds_a_step_that_works_on_wide_data() {
    for index in 0..20 {
        let problem =
            Problem::linear([15 + index * 7 % 35, 60 + 7 * index, 5], 0.1, 100 + index as u64);
        assert!(problem.error(&problem.fit(Method::Criterion { penalty: None }).model) < 1.3);
    }
}

#[test]
fn later_rows_have_no_part_in_a_forward_prediction() {
    let problem = Problem::linear([220, 10, 3], 0.5, 9);
    let mut changed = problem.clone();
    for i in 190..220 {
        (0..10).for_each(|j| changed.x[(i, j)] *= 1.0 + j as f64 / 5.0);
        (0..3).for_each(|j| changed.y[(i, j)] = 30.0 * j as f64 * problem.x[(i, j)]);
    }
    for method in METHODS {
        let tuner = Tuner::new(method).with_resampling(Resampling::new(Split::Forward));
        let [first, second] = [&problem, &changed]
            .map(|own| tuner.fit_data(&own.data(), UNWATCHED).unwrap().held_out.unwrap());
        assert!(
            distance(second.get(80..180, ..), first.get(80..180, ..)) < 1e-9,
            "{:?}",
            tuner.method
        );
    }
}

#[test]
fn one_large_group_does_not_leave_tuning_to_the_few_others() {
    let problem = Problem::linear([300, 60, 3], 0.5, 11);
    let groups =
        Resampling::default().with_groups((0..300).map(|row: usize| row.saturating_sub(295)));
    for method in [Method::Auto, Method::RIDGE] {
        let tuned = Tuner::new(method)
            .with_resampling(groups.clone())
            .fit_data(&problem.data(), UNWATCHED)
            .unwrap();
        assert!(
            problem.error(&tuned.model) < 1.03 * problem.error(&problem.fit(Method::RIDGE).model)
        );
        assert!(tuned.record.validation.unwrap().reason.unwrap().contains("296 of the 300"));
    }
}
