//! Rows that are partly observed: known outputs, and gaps in the inputs.

use crate::common::*;
use faer::{Mat, MatRef, Scale};
use twolayer_model::{Category, Inputs, Interval, KnownOutputs, ModelError, Schema, Step};
use twolayer_tuning::*;

const M: usize = 12;

/// The errors of the outputs share two factors. Also returns their true covariance.
fn with_shared_errors(n: usize) -> (Problem, Mat<f64>) {
    let (mut problem, loadings) = (Problem::linear([n, 6, M], 0.4, 80), normal(2, M, 300));
    problem.y += normal(n + FRESH, 2, 301) * &loadings;
    (problem, loadings.transpose() * &loadings + Mat::<f64>::identity(M, M) * Scale(0.16))
}

/// A copy with NaN wherever a normal draw is beyond a bound.
fn with_holes(values: MatRef<'_, f64>, bound: f64, index: u64) -> Mat<f64> {
    let draws = normal(values.nrows(), values.ncols(), index);
    Mat::from_fn(values.nrows(), values.ncols(), |i, j| {
        if draws[(i, j)] > bound { f64::NAN } else { values[(i, j)] }
    })
}

#[test]
fn known_outputs_give_the_conditional_mean_and_nearly_the_best_one() {
    let (problem, truth) = with_shared_errors(400);
    let (x, y) = problem.fresh();
    let mut known = with_holes(y, 0.0, 302);
    known.row_mut(0).fill(f64::NAN);
    known.row_mut(1).copy_from(y.row(1));
    for method in METHODS {
        let model = problem.fit(method.clone()).model;
        let (alone, found) =
            (model.predict(x).unwrap(), model.predict_given(x, known.as_ref()).unwrap());
        assert!(found.row(0) == alone.row(0) && found.row(1) == y.row(1));

        let errors = model.errors.as_ref().unwrap().get().unwrap();
        let means = Mat::from_fn(FRESH, M, |i, j| alone[(i, j)] + errors.means[j]);
        let expected = conditional(&means, &known, &dense(errors));
        let is_informed = |&i: &usize| known.row(i).iter().any(|value| !value.is_nan());
        for i in (0..FRESH).filter(is_informed) {
            assert!(distance(found.subrows(i, 1), expected.subrows(i, 1)) < 1e-9);
        }

        let [found, best] =
            [found, conditional(&alone, &known, &truth)].map(|own| (own - y).squared_norm_l2());
        assert!(found < 1.1 * best, "{method:?}: {found} against {best}");
    }
}

#[test]
fn intervals_narrow_with_what_is_known_and_still_cover() {
    let (problem, _) = with_shared_errors(600);
    let (model, (x, y)) = (problem.fit(Method::RIDGE).model, problem.fresh());
    let mut last_width = f64::INFINITY;
    for bound in [f64::NEG_INFINITY, -0.7, 0.7] {
        let (known, mut interval) = (with_holes(y, bound, 303), model.interval(x, 0.9).unwrap());
        model.inform_interval(&mut interval, known.as_ref().into()).unwrap();
        let cells = (0..FRESH).flat_map(|i| (0..M).map(move |j| (i, j)));
        let asked = Vec::from_iter(cells.filter(|&cell| known[cell].is_nan()));
        let mean = |value: &dyn Fn((usize, usize)) -> f64| {
            asked.iter().map(|&cell| value(cell)).sum::<f64>() / asked.len() as f64
        };
        let coverage = mean(&|cell| {
            f64::from((interval.lower[cell]..interval.upper[cell]).contains(&y[cell]))
        });
        let width = mean(&|cell| interval.upper[cell] - interval.lower[cell]);
        assert!(
            (0.87..0.94).contains(&coverage) && width < 0.9 * last_width,
            "{coverage}, {width}"
        );
        last_width = width;
    }
}

/// The share of these cells that lie within their bounds.
fn coverage(interval: &Interval, y: MatRef<'_, f64>, counts: impl Fn(usize, usize) -> bool) -> f64 {
    let cells = (0..y.nrows()).flat_map(|i| (0..y.ncols()).map(move |j| (i, j)));
    let cells = Vec::from_iter(cells.filter(|&(i, j)| counts(i, j)));
    let is_inside =
        |&&cell: &&(usize, usize)| (interval.lower[cell]..interval.upper[cell]).contains(&y[cell]);
    cells.iter().filter(is_inside).count() as f64 / cells.len() as f64
}

#[test]
fn intervals_from_known_outputs_cover_where_all_errors_lean_one_way() {
    let (mut problem, _) = with_shared_errors(600);
    problem.y += Mat::full(600 + FRESH, M, 4.0);
    let preprocessing = Preprocessing { intercept: false, scale: false };
    let tuned =
        Tuner { preprocessing, ..Tuner::new(Method::RIDGE) }.fit_data(&problem.data(), UNWATCHED);
    let (model, (x, y)) = (tuned.unwrap().model, problem.fresh());
    let (known, mut interval) = (with_holes(y, 0.0, 305), model.interval(x, 0.9).unwrap());
    model.inform_interval(&mut interval, known.as_ref().into()).unwrap();
    let covered = coverage(&interval, y, |i, j| known[(i, j)].is_nan());
    assert!((0.87..0.94).contains(&covered), "{covered}");
}

#[test]
fn a_near_copy_informs_its_output_among_unrelated_ones() {
    let mut problem = Problem::linear([400, 3, M], 1.0, 82);
    let copy = problem.y.col(0) + normal(400 + FRESH, 1, 306).col(0) * Scale(0.1);
    problem.y.col_mut(1).copy_from(copy);
    let (x, y) = problem.fresh();
    let mut known = y.to_owned();
    known.col_mut(0).fill(f64::NAN);
    let found = problem.fit(Method::RIDGE).model.predict_given(x, known.as_ref()).unwrap();
    // The least possible error is 0.01, and that from the inputs alone is 1.
    let error = (found.col(0) - y.col(0)).squared_norm_l2() / FRESH as f64;
    assert!(error < 0.03, "{error}");
}

#[test]
fn unrelated_outputs_cost_nothing() {
    for n in [30, 200] {
        let problem = Problem::linear([n, 6, 40], 1.0, 81);
        let fresh = Data::new(problem.fresh().0, problem.fresh().1).unwrap();
        let worth = problem.fit(Method::Auto).model.worth(&fresh, &KnownOutputs::Half).unwrap();
        assert!(worth.error_ratio().unwrap() < 1.01, "{n} rows: {:?}", worth.error_ratio());
    }
}

#[test]
fn the_training_outputs_are_filled_from_the_others_of_their_rows() {
    let (problem, _) = with_shared_errors(300);
    let (x, y) = problem.training();
    let holed = with_holes(y, 0.8, 304);
    let data = Data::new(x, holed.as_ref()).unwrap();
    let tuned = Tuner::new(Method::Auto).fit_data(&data, UNWATCHED).unwrap();
    let (filled, alone) = (tuned.filled(&data).unwrap(), tuned.model.predict(x).unwrap());
    let mut squares = [0.0; 2];
    for cell in (0..300).flat_map(|i| (0..M).map(move |j| (i, j))) {
        if holed[cell].is_nan() {
            squares[0] += (filled[cell] - y[cell]).powi(2);
            squares[1] += (alone[cell] - y[cell]).powi(2);
        } else {
            assert_eq!(filled[cell], y[cell]);
        }
    }
    assert!(squares[0] < 0.3 * squares[1], "{squares:?}");
}

/// Inputs that share three factors, with about a sixth of their cells missing; and the whole ones.
fn with_input_gaps(n: usize) -> (Problem, Problem) {
    let d = 20;
    let x = normal(n + FRESH, 3, 310) * normal(3, d, 311) + normal(n + FRESH, d, 312) * Scale(0.3);
    let y = &x * normal(d, 3, 313) * Scale(0.2) + normal(n + FRESH, 3, 314) * Scale(0.3);
    (Problem { n, x: with_holes(x.as_ref(), 1.0, 315), y: y.clone() }, Problem { n, x, y })
}

#[test]
fn gaps_are_filled_from_the_other_inputs_and_the_score_stays_true() {
    let (gappy, whole) = with_input_gaps(400);
    let x = Mat::from_fn(gappy.x.nrows(), gappy.x.ncols(), |i, j| {
        if gappy.x[(i, j)].is_nan() { 0.0 } else { gappy.x[(i, j)] }
    });
    let by_means = Problem { x, ..whole.clone() };
    let [of_whole, of_means] =
        [whole, by_means].map(|own| own.error(&own.fit(Method::RIDGE).model));
    for method in METHODS {
        let tuned = gappy.fit(method.clone());
        let error = gappy.error(&tuned.model);
        assert!(error - of_whole < 0.25 * (of_means - of_whole), "{method:?}: {error}");
        assert!(((1.0 - reported_r2(&tuned)) / error - 1.0).abs() < 0.2, "{method:?}");
        assert!(!tuned.record.absence_is_informative);

        let (interval, y) = (tuned.model.interval(gappy.fresh().0, 0.9).unwrap(), gappy.fresh().1);
        let covered = coverage(&interval, y, |_, _| true);
        assert!((0.87..0.94).contains(&covered), "{method:?}: {covered}");
    }
}

#[test]
fn intervals_cover_both_the_rows_that_lack_a_strong_input_and_those_that_have_it() {
    let n = 1000;
    let mut problem = Problem::linear([n, 5, 3], 0.4, 83);
    problem.y += problem.x.subcols(0, 1) * Mat::full(1, 3, 3.0);
    let holed = with_holes(problem.x.subcols(0, 1), 0.8, 316);
    problem.x.subcols_mut(0, 1).copy_from(holed);
    let (x, y) = problem.fresh();
    for steps in [vec![], vec![Step::Lags(vec![0, 1])]] {
        let data = problem.data().with_schema(Schema::default().with_steps(steps)).unwrap();
        let model = Tuner::new(Method::RIDGE).fit_data(&data, UNWATCHED).unwrap().model;
        let interval = model.interval(x, 0.9).unwrap();
        for has_gap in [false, true] {
            let covered = coverage(&interval, y, |i, _| x[(i, 0)].is_nan() == has_gap);
            // The 420 rows with a gap share their error, which gives a standard error of 0.02.
            assert!((0.84..0.96).contains(&covered), "with a gap: {has_gap}, {covered}");
        }
    }
}

#[test]
fn with_known_outputs_they_still_cover_the_rows_that_lack_nothing() {
    let mut problem = Problem::linear([600, 5, M], 0.2, 84);
    problem.y += problem.x.subcols(0, 1) * Mat::full(1, M, 2.0);
    let holed = with_holes(problem.x.subcols(0, 1), 0.5, 317);
    problem.x.subcols_mut(0, 1).copy_from(holed);
    let (model, (x, y)) = (problem.fit(Method::RIDGE).model, problem.fresh());
    let (known, mut interval) = (with_holes(y, 0.0, 318), model.interval(x, 0.9).unwrap());
    model.inform_interval(&mut interval, known.as_ref().into()).unwrap();
    let covered = coverage(&interval, y, |i, j| !x[(i, 0)].is_nan() && known[(i, j)].is_nan());
    assert!(covered > 0.87, "{covered}");
}

#[test]
fn intervals_cover_the_rows_that_lack_a_level() {
    let mut problem = Problem::linear([1000, 3, 1], 0.3, 85);
    for i in 0..1000 + FRESH {
        let level = (i % 7) as f64;
        problem.y[(i, 0)] += level - problem.x[(i, 0)];
        problem.x[(i, 0)] = if i % 5 == 0 { f64::NAN } else { level };
    }
    let categories = [Category { column: 0, levels: (0..7).map(|k| k.to_string()).collect() }];
    let [training, fresh] = [problem.training().0, problem.fresh().0]
        .map(|x| Inputs::from(x).with_categories(&categories));
    let data = Data::new(training, problem.training().1).unwrap();
    let model = Tuner::new(Method::RIDGE).fit_data(&data, UNWATCHED).unwrap().model;
    let interval = model.interval(fresh, 0.9).unwrap();
    let [lacking, others] = [true, false]
        .map(|lacks| coverage(&interval, problem.fresh().1, |i, _| (i % 5 == 0) == lacks));
    assert!(lacking > 0.85 && (0.85..0.95).contains(&others), "{lacking}, {others}");
}

#[test]
fn an_input_that_a_whole_batch_lacks_is_named() {
    let (gappy, whole) = with_input_gaps(100);
    let (model, mut x) = (gappy.fit(Method::RIDGE).model, whole.fresh().0.to_owned());
    x.col_mut(4).fill(f64::NAN);
    let novelty = model.novelty(x.as_ref()).unwrap();
    assert!(novelty.warnings(FRESH, model.schema(), None).last().unwrap().contains("\"x5\""));
    assert_eq!(novelty.empty_inputs, [4]);
    assert!(model.novelty(x.subrows(0, 1)).unwrap().empty_inputs.is_empty());
}

#[test]
fn beside_a_step_along_the_rows_only_a_covariate_may_have_gaps() {
    let (gappy, mut problem) = with_input_gaps(100);
    problem.x.col_mut(0).copy_from(gappy.x.col(0));
    let schema = Schema::default().with_covariates([0]).with_steps([Step::Snv]);
    let data = problem.data().with_schema(schema).unwrap();
    let model = Tuner::new(Method::RIDGE).fit_data(&data, UNWATCHED).unwrap().model;
    assert!(model.predict(problem.fresh().0).unwrap().is_all_finite());
    let refusal = model.predict(gappy.fresh().0).unwrap_err().to_string();
    assert!(refusal.contains("it needs whole rows"), "{refusal}");
}

#[test]
fn the_fill_never_sees_the_outputs() {
    let (problem, _) = with_input_gaps(80);
    let other = Problem { y: normal(80 + FRESH, 3, 316), ..problem.clone() };
    let [own, others] = [problem, other].map(|own| own.fit(Method::RIDGE).model.features);
    assert!(
        own.gap_fill().is_some_and(|fill| fill.rank() > 0) && own.gap_fill() == others.gap_fill()
    );
}

#[test]
fn a_value_that_is_missing_because_it_is_low_says_so() {
    let whole = Problem::linear([400, 4, 2], 0.2, 82);
    let mut censored = whole.clone();
    censored
        .x
        .col_iter_mut()
        .flat_map(|column| column.iter_mut())
        .filter(|value| **value < -1.0)
        .for_each(|value| *value = f64::NAN);
    censored.x.col_mut(0).copy_from(whole.x.col(0));
    let tuned = censored.fit(Method::Auto);
    // The mean in place of the lowest sixth of an input would lose more than half of its variance.
    let lost = censored.error(&tuned.model) - whole.error(&whole.fit(Method::Auto).model);
    assert!(tuned.record.absence_is_informative && lost < 0.06, "{lost}");
}

#[test]
fn where_gaps_are_common_a_row_may_lack_every_input() {
    let mut problem = Problem::linear([300, 3, 2], 0.5, 84);
    problem.x = with_holes(problem.x.as_ref(), 0.5, 317);
    let is_empty = |&i: &usize| problem.x.row(i).iter().all(|value| value.is_nan());
    let (empty, y) = ((0..300).find(is_empty).unwrap(), problem.training().1);
    let predictions = problem.fit(Method::RIDGE).model.predict(problem.training().0).unwrap();
    assert!((predictions[(empty, 0)] - y.col(0).sum() / 300.0).abs() < 0.2);
}

#[test]
fn a_missing_level_is_a_level() {
    let mut problem = Problem::linear([90, 2, 1], 0.01, 83);
    for i in 0..90 {
        problem.x[(i, 0)] = [0.0, 1.0, f64::NAN][i % 3];
        problem.y[(i, 0)] = [1.0, 2.0, 7.0][i % 3] + problem.x[(i, 1)];
    }
    let categories = [Category { column: 0, levels: vec!["a".into(), "b".into()] }];
    let inputs = Inputs::from(problem.training().0).with_categories(&categories);
    let model = Tuner::new(Method::RIDGE).fit(inputs, problem.training().1).unwrap().model;
    assert!(distance(model.predict(inputs).unwrap().as_ref(), problem.training().1) < 1e-3);
    assert!(model.features.names().iter().any(|name| name.contains("(missing)")));
}

#[test]
fn what_cannot_be_filled_is_refused_by_name() {
    let (gappy, whole) = with_input_gaps(60);
    let error = whole.fit(Method::RIDGE).model.predict(gappy.fresh().0).unwrap_err();
    assert!(matches!(error, ModelError::NewGap { .. }), "{error}");

    let refusal = |problem: &Problem, schema: Schema| {
        let data = problem.data().with_schema(schema).unwrap();
        Tuner::new(Method::RIDGE).fit_data(&data, UNWATCHED).unwrap_err().to_string()
    };
    let (mut no_row, mut no_column) = (gappy.clone(), gappy.clone());
    no_row.x.row_mut(6).fill(f64::NAN);
    no_column.x.col_mut(2).fill(f64::NAN);
    for (message, words) in [
        (refusal(&no_row, Schema::default()), "row 7"),
        (refusal(&no_column, Schema::default()), "\"x3\" is missing in every row"),
        (refusal(&gappy, Schema::default().with_steps([Step::Snv])), "it needs whole rows"),
    ] {
        assert!(message.contains(words), "{message}");
    }
}
