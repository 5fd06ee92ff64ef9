//! Intervals cover what they say, and unfamiliar rows are flagged.

use crate::common::*;
use faer::{Mat, Scale};
use twolayer_linalg::select_rows;
use twolayer_model::ModelError;
use twolayer_tuning::*;

/// The shares of fresh cells below and above their interval, over so many training sets.
fn misses(draws: u64, level: f64, draw: impl Fn(u64) -> (Problem, Tuner)) -> [f64; 2] {
    let mut shares = [0.0; 2];
    for (problem, tuner) in (0..draws).map(draw) {
        let (x, y) = problem.fresh();
        let bounds =
            tuner.fit_data(&problem.data(), UNWATCHED).unwrap().model.interval(x, level).unwrap();
        for (i, j) in (0..y.nrows()).flat_map(|i| (0..y.ncols()).map(move |j| (i, j))) {
            let cell = (draws as f64 * (y.nrows() * y.ncols()) as f64).recip();
            shares[0] += cell * f64::from(y[(i, j)] < bounds.lower[(i, j)]);
            shares[1] += cell * f64::from(y[(i, j)] > bounds.upper[(i, j)]);
        }
    }
    shares
}

#[test]
fn every_method_covers_any_level_on_tall_and_wide_data() {
    for (method, (shape, level)) in METHODS
        .into_iter()
        .flat_map(|own| [([200, 8, 10], 0.5), ([50, 120, 20], 0.9)].map(|case| (own.clone(), case)))
    {
        let [below, above] =
            misses(4, level, |k| (Problem::linear(shape, 0.5, k), Tuner::new(method.clone())));
        // Four standard errors of a quantile of 4 n m independent residuals, and folds train on fewer rows.
        let slack = 4.0 * (level * (1.0 - level) / (4 * shape[0] * shape[2]) as f64).sqrt();
        assert!(
            (level - slack..level + slack + 0.02).contains(&(1.0 - below - above)),
            "{method:?}, {shape:?}: {below}, {above}"
        );
    }
}

#[test]
fn intervals_lean_with_skewed_errors_and_widen_far_out() {
    let skewed = misses(5, 0.9, |k| {
        let (problem, noise) =
            (Problem::linear([500, 5, 4], 0.0, k), normal(500 + FRESH, 4, 80 + k));
        let y = &problem.y + Mat::from_fn(500 + FRESH, 4, |i, j| noise[(i, j)].exp());
        (Problem { y, ..problem }, Tuner::new(Method::Auto))
    });
    assert!(skewed.iter().all(|share| (share - 0.05).abs() < 0.02), "{skewed:?}");
    let far = misses(6, 0.9, |k| {
        let mut x = normal(80 + FRESH, 30, 90 + k);
        let mut fresh = x.get_mut(80.., ..);
        fresh *= Scale(3.0);
        (
            Problem { n: 80, y: &x * normal(30, 6, 100 + k) + normal(80 + FRESH, 6, 110 + k), x },
            Tuner::new(Method::Auto),
        )
    });
    assert!((0.02..0.13).contains(&(far[0] + far[1])), "{far:?}");
}

#[test]
fn with_groups_an_interval_is_for_a_new_group() {
    let draw = |k: u64| {
        let (own, rows) = (
            Problem::linear([30, 40, 8], 0.7, k),
            Vec::from_iter((0..180).map(|i| i / 6).chain(30..30 + FRESH)),
        );
        let [x, y] = [&own.x, &own.y].map(|all| {
            select_rows(all.as_ref(), &rows) + normal(rows.len(), all.ncols(), 120 + k) * Scale(0.1)
        });
        (
            Problem { n: 180, x, y },
            Tuner::new(Method::Auto)
                .with_resampling(Resampling::default().with_groups(&rows[..180])),
        )
    };
    let [below, above] = misses(8, 0.9, draw);
    assert!((0.03..0.125).contains(&(below + above)), "{below}, {above}");
    let (problem, tuner) = draw(0);
    let refused =
        tuner.fit_data(&problem.data(), UNWATCHED).unwrap().model.interval(problem.fresh().0, 0.98);
    assert!(
        matches!(refused, Err(ModelError::LevelTooHigh { needed: 99, found: 30..50, .. })),
        "{refused:?}"
    );
}

#[test]
fn a_level_needs_enough_rows() {
    for (n, enough) in [(18, false), (19, true)] {
        let problem = Problem::linear([n, 2, 1], 0.5, 1);
        let bounds = problem.fit(Method::RIDGE).model.interval(problem.fresh().0, 0.9);
        assert_eq!(
            bounds.err().map(|error| error.to_string().contains("needs 19 independent rows")),
            (!enough).then_some(true)
        );
    }
}

#[test]
fn rows_far_within_or_off_the_training_subspace_are_flagged() {
    let amounts = normal(120 + FRESH, 5, 130);
    let x = &amounts * normal(5, 200, 131) + normal(120 + FRESH, 200, 132) * Scale(0.05);
    let problem = Problem { n: 120, x, y: amounts.subcols(0, 2).to_owned() };
    let (model, usual) = (problem.fit(Method::RIDGE).model, problem.fresh().0);
    let flagged = |rows: Mat<f64>| {
        model
            .outside(rows.as_ref())
            .unwrap()
            .map_or((0, 0), |found| (found.rows.len(), found.input))
    };
    assert!(
        flagged(usual.to_owned()).0 < FRESH / 50 && flagged(usual * Scale(8.0)).0 > FRESH * 19 / 20
    );
    assert_eq!(
        flagged(Mat::from_fn(FRESH, 200, |i, j| usual[(i, j)] + 3.0 * f64::from(j == 77))),
        (FRESH, 77)
    );
}
