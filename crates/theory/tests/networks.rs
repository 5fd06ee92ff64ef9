//! The learning coefficient and gradient flow, each against another route.

use twolayer_theory::TheoryError;
use twolayer_theory::faer::mat;
use twolayer_theory::fukumizu::{
    GradientFlow, Shape, learning_coefficient, learning_time, overtraining_time,
};

/// BA = C splits into components, by the rank r + s of A. 2λ is their least codimension, and the
/// multiplicity counts those that have it.
#[test]
fn the_learning_coefficient_is_half_the_least_codimension() {
    for code in 0..8 * 8 * 16 {
        let (l, m, h) = (1 + code % 8, 1 + code / 8 % 8, code / 64);
        for r in 0..=l.min(m).min(h) {
            let codimension = |s| r * (l + m - r) + s * (m - r) + (l - r - s) * (h - r - s);
            let all: Vec<usize> = (0..=l.min(h) - r).map(codimension).collect();
            let least = *all.iter().min().unwrap();
            let found = learning_coefficient(l, m, h, r).unwrap();
            assert_eq!(2.0 * found.value, least as f64, "{l} {m} {h} {r}");
            assert_eq!(found.multiplicity, all.iter().filter(|&&size| size == least).count());
        }
    }
}

#[test]
fn one_weight_follows_the_logistic_curve_and_never_overflows() {
    let (s, start) = (3.0, mat![[1e-3]]);
    let mut flow = GradientFlow::new(mat![[s]].as_ref(), start.as_ref(), start.as_ref()).unwrap();
    flow.advance(learning_time(s, 1e-6).unwrap()).unwrap();
    assert!((flow.map()[(0, 0)] - s / 2.0).abs() < 1e-10);
    flow.advance(1e4).unwrap();
    assert!((flow.map()[(0, 0)] - s).abs() < 1e-10);
    assert!(flow.advance(-1.0).is_err() && flow.advance(1e300).is_err());
}

#[test]
fn what_the_formulas_do_not_cover_is_refused() {
    let (one, two) = (mat![[1.0]], mat![[2.0]]);
    let unbalanced = GradientFlow::new(one.as_ref(), one.as_ref(), two.as_ref());
    assert_eq!(unbalanced.unwrap_err(), TheoryError::Unbalanced(3.0));
    let shape = Shape { n_samples: 100, n_features: 4, n_outputs: 3, n_hidden: 2 };
    let no_spare = overtraining_time(shape, 2, 1.0, 0.01).unwrap_err();
    assert!(no_spare.to_string().starts_with("the number of spare hidden units is 0"));
    let too_high = learning_coefficient(4, 3, 9, 4).unwrap_err();
    assert_eq!(too_high.to_string(), "the true rank is 4; it can be at most 3");
}
