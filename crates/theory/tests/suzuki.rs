//! Suzuki's bounds against their literal formulas, and predicted risks against known solutions.

use faer::linalg::solvers::DenseSolveCore;
use faer::{ColRef, Mat, Scale};
use twolayer_linalg::{gaussian, random_orthogonal, stream};
use twolayer_theory::TheoryError;
use twolayer_theory::suzuki::*;

fn singles(values: &[f64]) -> Vec<(f64, u64)> {
    values.iter().map(|&value| (value, 1)).collect()
}

fn diagonal(values: &[f64]) -> Mat<f64> {
    Mat::<f64>::identity(values.len(), values.len()) * ColRef::from_slice(values).as_diagonal()
}

fn power_laws(d: usize, decay: f64) -> Spectra {
    let law = |power: f64| (1..=d).map(|i| ((i as f64).powf(-power), 1)).collect::<Vec<_>>();
    Spectra::new(&law(1.0), &law(decay)).unwrap()
}

#[track_caller]
fn assert_close(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance * expected.abs(), "{found} against {expected}");
}

#[test]
fn bounds_match_their_literal_formulas_whatever_the_runs() {
    let (lambda, sigma) = ([4.0, 2.0, 2.0, 2.0, 0.5, 0.5], [1.5, 1.5, 3.0, 3.0, 3.0, 0.1]);
    let spectra = Spectra::new(
        &[(0.5, 2), (4.0, 1), (9.0, 0), (2.0, 3)],
        &[(3.0, 1), (0.1, 1), (7.0, 0), (1.5, 2), (3.0, 2)],
    )
    .unwrap();
    assert_close(feature_learning_bound(&spectra, 5, 10.0).unwrap(), 4.0 * 2.0 + 1.5 + 0.05, 1e-14);
    assert_close(bayes_lower_bound(&spectra, 5, 0.5).unwrap(), 5.0 * 0.1 + 0.05, 1e-14);
    // The μᵢ are 6, 6, 6, 3, 1.5 and 0.05.
    assert_eq!(
        [30.0, 5.0, 1.6, 1.5, 0.01].map(|noise| assumption_3(&spectra, 5, noise)),
        [Some(0), Some(3), Some(4), Some(5), None]
    );
    assert_eq!([0.5, 0.51, -1.0].map(assumption_2), [true, false, false]);

    let (n, k, l, t, noise) = (5.0, 2, 1.5, 3.0, 0.7);
    for penalty in [0.3, 0.0, -0.8] {
        let bound = RidgeBound {
            n_samples: 5,
            penalty,
            effective_dimension: k,
            condition_bound: l,
            confidence: t,
        };
        let tail: f64 = lambda[k..].iter().sum();
        let rho = (n * penalty + tail) / (n * lambda[k]);
        let weight = |i: usize| if i < k { (rho * lambda[k] / lambda[i]).powi(2) } else { 1.0 };
        let bias = l.powi(3)
            * f64::max(l, tail / (n * penalty + tail))
            * (0..6).map(|i| lambda[i] * sigma[i] * weight(i)).sum::<f64>();
        let spill: f64 = lambda[k..].iter().map(|value| (value / (rho * lambda[k])).powi(2)).sum();
        let found = bound.evaluate(&spectra, noise).unwrap();
        assert_close(bound.rho(&spectra).unwrap(), rho, 1e-14);
        assert_close(found.bias, bias, 1e-14);
        assert_close(found.variance, l * l * t * noise / n * (k as f64 + spill), 1e-14);
    }
}

#[test]
fn matrix_formulas_match_their_definitions() {
    let rng = &mut stream(1, 0);
    let (x, basis) = (gaussian(3, 4, rng), random_orthogonal(4, rng));
    let (lambda, sigma) = ([4.0, 2.0, 1.0, 0.5], [0.2, 3.0, 1.0, 0.7]);
    let [features, signal] =
        [lambda, sigma].map(|values| &basis * diagonal(&values) * basis.transpose());
    let posterior = (x.transpose() * &x * Scale(1.0 / 0.3) + signal.partial_piv_lu().inverse())
        .partial_piv_lu()
        .inverse();
    let risk =
        bayes_risk_given_inputs(x.as_ref(), features.as_ref(), signal.as_ref(), 0.3).unwrap();
    assert_close(risk, (&features * posterior).diagonal().column_vector().sum(), 1e-12);

    let tail = x.subcols(1, 3) * x.subcols(1, 3).transpose() + diagonal(&[-0.6; 3]);
    assert!((tail_gram(x.as_ref(), 1, -0.2).unwrap() - tail).norm_max() < 1e-13);

    let common = Spectra::new(&singles(&lambda), &singles(&sigma)).unwrap();
    let (for_ridge, for_bayes) = (
        Spectra::for_ridge(features.as_ref(), signal.as_ref()),
        Spectra::for_bayes(features.as_ref(), signal.as_ref()),
    );
    assert_close(
        ridge_risk(&for_ridge.unwrap(), 3, 0.1, 1.0).unwrap().total(),
        ridge_risk(&common, 3, 0.1, 1.0).unwrap().total(),
        1e-12,
    );
    assert_close(
        bayes_risk(&for_bayes.unwrap(), 3, 1.0).unwrap(),
        bayes_risk(&common, 3, 1.0).unwrap(),
        1e-12,
    );
    // Rounding makes some eigenvalues of a singular covariance negative.
    let singular = &basis * diagonal(&[1e9, 0.0, 0.0, 0.0]) * basis.transpose();
    assert!(Spectra::for_ridge(singular.as_ref(), singular.as_ref()).is_ok());
    assert!(
        Spectra::for_ridge(diagonal(&[1.0, -1e-3]).as_ref(), diagonal(&[1.0, 1.0]).as_ref())
            .is_err()
    );
}

#[test]
fn isotropic_ridge_has_its_textbook_risk() {
    let (n, noise) = (200, 0.5);
    for d in [50, 800] {
        let (spectra, ratio) =
            (Spectra::new(&[(1.0, d)], &[(2.0 / d as f64, d)]).unwrap(), d as f64 / n as f64);
        let interpolating = ridge_risk(&spectra, n, 0.0, noise).unwrap();
        assert!((interpolating.bias - 2.0 * (1.0 - 1.0 / ratio).max(0.0)).abs() < 1e-12);
        assert_close(interpolating.variance, noise * ratio.min(1.0) / (ratio - 1.0).abs(), 1e-12);
        assert_close(
            least_admissible_penalty(&spectra, n).unwrap(),
            -(1.0 - ratio.sqrt()).powi(2),
            1e-12,
        );
        let best = best_ridge(&spectra, n, noise).unwrap();
        assert_close(best.penalty, noise * ratio / 2.0, 1e-3);
        assert_close(best.risk, bayes_risk(&spectra, n, noise).unwrap(), 1e-8);
        assert_close(ridge_risk(&spectra, n, 1e12, noise).unwrap().total(), 2.0, 1e-9);
        assert!(ridge_risk(&spectra, n, -0.2, noise).unwrap().variance > interpolating.variance);
    }
    let square = Spectra::new(&[(1.0, 200)], &[(1.0, 200)]).unwrap();
    assert_eq!(
        ridge_risk(&square, n, 0.0, noise),
        Err(TheoryError::InadmissiblePenalty { penalty: 0.0, bound: 0.0 })
    );
}

#[test]
fn the_best_ridge_beats_every_penalty_on_a_grid_however_steep_the_spectrum() {
    let variances: Vec<_> = (1..=100).map(|i| (f64::from(i).powi(-9), 1)).collect();
    let spectra = Spectra::new(&variances, &[(1.0, 100)]).unwrap();
    for noise in [1e-14, 1e-6, 1e3] {
        let best = best_ridge(&spectra, 50, noise).unwrap();
        let risk = |penalty| ridge_risk(&spectra, 50, penalty, noise).unwrap().total();
        let least = (-200..=60).map(|i| risk(10f64.powf(f64::from(i) / 10.0))).reduce(f64::min);
        assert!(best.risk <= least.unwrap() * (1.0 + 1e-9), "{best:?} against {least:?}");
        assert_close(risk(best.penalty), best.risk, 1e-9);
    }
}

#[test]
fn the_bayes_first_layer_has_the_bayes_risk_and_a_closed_one_learns_nothing() {
    let (n, noise, penalty, spectra) = (50, 0.7, 0.3, power_laws(100, 2.0));
    let weights: Vec<f64> =
        (1..=100).map(|i| (n as f64 * penalty / noise).sqrt() / f64::from(i)).collect();
    let behind = spectra.behind_first_layer(&singles(&weights)).unwrap();
    assert_close(
        ridge_risk(&behind, n, penalty, noise).unwrap().total(),
        bayes_risk(&spectra, n, noise).unwrap(),
        1e-12,
    );

    let two = Spectra::new(&[(1.0, 10), (2.0, 100)], &[(1.0, 110)]).unwrap();
    let risk = ridge_risk(&two.behind_first_layer(&[(3.0, 10), (0.0, 100)]).unwrap(), n, 0.0, 0.0)
        .unwrap();
    assert_close(risk.bias, 200.0 / (1.0 - 10.0 / 50.0), 1e-12);
}

#[test]
fn impossible_requests_give_errors_that_carry_the_value() {
    let spectra = power_laws(10, 1.0);
    let bound = RidgeBound {
        n_samples: 5,
        penalty: 0.0,
        effective_dimension: 4,
        condition_bound: 1.0,
        confidence: 1.0,
    };
    let errors = [
        Spectra::new(&[(1.0, 2)], &[(1.0, 3)]).unwrap_err(),
        Spectra::new(&[(-1.0, 2)], &[(1.0, 2)]).unwrap_err(),
        Spectra::new(&[], &[]).unwrap_err(),
        feature_learning_bound(&spectra, 0, 1.0).unwrap_err(),
        RidgeBound { effective_dimension: 5, ..bound }.rho(&spectra).unwrap_err(),
        RidgeBound { condition_bound: 0.5, ..bound }.evaluate(&spectra, 1.0).unwrap_err(),
        tail_gram(Mat::zeros(2, 3).as_ref(), 4, 0.0).unwrap_err(),
        Spectra::for_bayes(Mat::zeros(2, 3).as_ref(), Mat::zeros(2, 2).as_ref()).unwrap_err(),
    ];
    insta::assert_snapshot!(errors.map(|error| error.to_string()).join("\n"));
    assert!(matches!(
        RidgeBound { penalty: -1.0, ..bound }.rho(&spectra),
        Err(TheoryError::InadmissiblePenalty { .. })
    ));
}

#[test]
fn table_of_risks_in_the_papers_experiment() {
    let row = |decay| {
        let spectra = power_laws(1000, decay);
        let ridge = best_ridge(&spectra, 500, 1.0).unwrap().risk;
        let (bayes, bound) = (
            bayes_risk(&spectra, 500, 1.0).unwrap(),
            feature_learning_bound(&spectra, 500, 2.0).unwrap(),
        );
        format!("a = {decay}: ridge {ridge:.2e}, Bayes {bayes:.2e}, U_NN {bound:.2e}\n")
    };
    insta::assert_snapshot!([0.0, 1.0, 2.0, 4.0, 6.0, 10.0].map(row).concat());
}
