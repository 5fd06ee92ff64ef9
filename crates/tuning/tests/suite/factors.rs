//! The factors of linear models, against their definitions.

use crate::common::*;
use faer::{Mat, MatRef, Scale};
use twolayer_linalg::{reciprocals, scaled_columns, select_rows};
use twolayer_model::{ModelError, Schema};
use twolayer_tuning::*;

fn centred(matrix: MatRef<'_, f64>) -> Mat<f64> {
    let n = matrix.nrows();
    matrix - Mat::full(n, n, 1.0 / n as f64) * matrix
}

/// Outputs that depend on the inputs through two factors.
fn of_rank_two([n, d, m]: [usize; 3]) -> Problem {
    let hidden = Problem::linear([n, d, 2], 0.0, 50);
    Problem { y: &hidden.y * normal(2, m, 60) + normal(n + FRESH, m, 61) * Scale(0.5), ..hidden }
}

#[test]
fn scores_are_uncorrelated_and_give_the_predictions() {
    let linear = METHODS.into_iter().filter(|method| *method != Method::Nonlinear);
    for (method, sizes) in
        linear.flat_map(|own| [[60, 12, 5], [30, 70, 80]].map(|sizes| (own.clone(), sizes)))
    {
        let problem = of_rank_two(sizes);
        let (model, (x, _)) = (problem.fit(method.clone()).model, problem.training());
        let (factors, scores) = (model.factors().unwrap(), model.transform(x).unwrap());
        let variances = scores.transpose() * &scores * Scale(1.0 / problem.n as f64);
        let claimed = Mat::from_fn(factors.count(), factors.count(), |a, b| {
            f64::from(a == b) * factors.std_devs[a].powi(2)
        });
        assert!(distance(variances.as_ref(), claimed.as_ref()) < 1e-7, "{method:?}, {sizes:?}");
        // Each loading is the slope of its input on its score.
        let covariances = centred(x).transpose() * &scores * Scale(1.0 / problem.n as f64);
        assert!(
            distance((&factors.input_loadings * claimed).as_ref(), covariances.as_ref()) < 1e-7
        );

        let fresh = problem.fresh().0.subrows(0, 20);
        let rebuilt = model.transform(fresh).unwrap() * factors.output_loadings.transpose();
        let predicted = centred(model.predict(fresh).unwrap().as_ref());
        assert!(
            distance(centred(rebuilt.as_ref()).as_ref(), predicted.as_ref()) < 1e-6,
            "{method:?}, {sizes:?}"
        );
    }
}

#[test]
fn of_very_many_factors_the_leading_ones_are_kept() {
    let problem = of_rank_two([150, 90, 100]);
    let (model, (x, _)) = (problem.fit(Method::RIDGE).model, problem.training());
    let fitted = centred(model.predict(x).unwrap().as_ref());
    let svd =
        scaled_columns(fitted.as_ref(), &reciprocals(&model.output_std_devs)).thin_svd().unwrap();
    let scores = model.transform(x).unwrap();
    assert_eq!(scores.ncols(), 32);
    for k in 0..2 {
        let along: f64 = svd.U().col(k).transpose() * scores.col(k);
        assert!((along.abs() / svd.S()[k] - 1.0).abs() < 1e-4, "factor {k}: {along}");
    }
}

#[test]
fn pls_has_the_weights_and_the_vip_of_nipals() {
    let problem = of_rank_two([50, 9, 1]);
    let (mut x, y) = (centred(problem.training().0), centred(problem.training().1));
    let model = problem.fit(Method::Pls { n_hidden: Some(3) }).model;
    let (factors, scores) =
        (model.factors().unwrap(), model.transform(problem.training().0).unwrap());
    let (mut shares, mut total) = ([0.0; 9], 0.0);
    for k in 0..3 {
        let pull = x.transpose() * &y;
        let weight = &pull * Scale(pull.norm_l2().recip());
        let score = &x * &weight;
        let sign = (score[(0, 0)] * scores[(0, k)]).signum();
        assert!(distance((&score * Scale(sign)).as_ref(), scores.subcols(k, 1)) < 1e-8);
        let explained = (score.transpose() * &y).squared_norm_l2() / score.squared_norm_l2();
        shares
            .iter_mut()
            .zip(weight.col(0).iter())
            .for_each(|(share, w)| *share += explained * w * w);
        total += explained;
        x -= &score * (score.transpose() * &x) * Scale(score.squared_norm_l2().recip());
    }
    for (vip, share) in factors.vip.iter().zip(shares) {
        assert!((vip - (9.0 * share / total).sqrt()).abs() < 1e-8);
    }
    assert_eq!(factors.vip.len(), 9);
}

#[test]
fn the_curve_is_that_of_fitting_each_rank_to_each_fold() {
    let problem = of_rank_two([60, 10, 4]);
    let (data, (x, y)) = (problem.data(), problem.training());
    let folds = Folds::from_ids((0..60).map(|i| i % 4)).unwrap();
    let of_rank = |rank| Tuner::new(Method::Pls { n_hidden: Some(rank) });
    let tuned =
        of_rank(2).with_resampling(Resampling::given(folds.clone())).fit_data(&data, UNWATCHED);
    let curve = tuned.unwrap().factor_curve(&data, UNWATCHED).unwrap();
    assert_eq!(curve.r2.len(), 7);
    for (rank, found) in (1..).zip(&curve.r2) {
        let mut residuals = y.to_owned();
        for fold in 0..4 {
            let [x_own, y_own] = [x, y].map(|all| select_rows(all, &folds.training_rows(fold)));
            let predicted = of_rank(rank)
                .fit(x_own.as_ref(), y_own.as_ref())
                .unwrap()
                .model
                .predict(x)
                .unwrap();
            for &i in folds.test_rows(fold) {
                residuals.row_mut(i).copy_from(y.row(i) - predicted.row(i));
            }
        }
        let spread = centred(y);
        let r2 =
            |j: usize| 1.0 - residuals.col(j).squared_norm_l2() / spread.col(j).squared_norm_l2();
        assert!((found - (0..4).map(r2).sum::<f64>() / 4.0).abs() < 1e-8, "rank {rank}");
    }
}

#[test]
fn a_forward_curve_ends_at_the_score_of_the_fit() {
    let problem = of_rank_two([120, 10, 4]);
    let ridge = Method::Ridge { penalties: vec![0.1, 1e6] };
    let tuner = Tuner::new(ridge).with_resampling(Resampling::new(Split::Forward));
    let tuned = tuner.fit_data(&problem.data(), UNWATCHED).unwrap();
    let curve = tuned.factor_curve(&problem.data(), UNWATCHED).unwrap();
    assert!((curve.r2[3] - reported_r2(&tuned)).abs() < 1e-8, "{curve:?}");
}

#[test]
fn the_factors_that_are_enough_are_those_that_exist() {
    let problem = of_rank_two([300, 20, 15]);
    let curve = problem.fit(Method::RIDGE).factor_curve(&problem.data(), UNWATCHED).unwrap();
    assert_eq!((curve.enough, curve.r2.len()), (2, 15));
}

#[test]
fn scores_hold_nothing_of_the_covariates() {
    let mut problem = of_rank_two([80, 8, 4]);
    let shared = problem.x.subcols(0, 1) * Mat::full(1, 8, 1.0);
    problem.x += shared;
    let data = problem.data().with_schema(Schema::default().with_covariates([0])).unwrap();
    let model = Tuner::new(Method::RIDGE).fit_data(&data, UNWATCHED).unwrap().model;
    let (x, scores) = (problem.training().0, model.transform(data.inputs()).unwrap());
    assert!(scores.norm_max() > 0.1 && (x.subcols(0, 1).transpose() * scores).norm_max() < 1e-9);
}

#[test]
fn a_nonlinear_model_has_none() {
    let mut problem = Problem::linear([150, 2, 1], 0.05, 51);
    problem.y.col_mut(0).iter_mut().for_each(|value| *value = (3.0 * *value).sin());
    assert_eq!(problem.fit(Method::Nonlinear).model.factors().unwrap_err(), ModelError::Nonlinear);
}

#[test]
fn where_the_inputs_are_a_few_amounts_and_noise_auto_keeps_up_with_pls_and_pcr() {
    let ratio = |index: u64| {
        let (n, d, m) = (60, 200, 3);
        let amounts = normal(n + FRESH, 4, 70 + 5 * index);
        let x = &amounts * normal(4, d, 71 + 5 * index)
            + normal(n + FRESH, d, 72 + 5 * index) * Scale(2.0);
        let y = &amounts * normal(4, m, 73 + 5 * index)
            + normal(n + FRESH, m, 74 + 5 * index) * Scale(0.5);
        let problem = Problem { n, x, y };
        let [auto, pls, pcr] = [Method::Auto, Method::PLS, Method::PCR]
            .map(|method| problem.error(&problem.fit(method).model));
        auto / pls.min(pcr)
    };
    let mean = (0..5).map(ratio).sum::<f64>() / 5.0;
    assert!(mean < 1.04, "{mean}");
}
