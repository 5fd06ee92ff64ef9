//! PLS, principal components and the kernel layer against their literal definitions.

use faer::prelude::Solve;
use faer::{Mat, Scale};
use twolayer_estimators::*;
use twolayer_linalg::{gaussian, stream};

fn normal(rows: usize, columns: usize, index: u64) -> Mat<f64> {
    gaussian(rows, columns, &mut stream(31, index))
}

#[test]
fn pls_is_what_nipals_converges_to() {
    // The last has enough outputs for Lanczos steps.
    for (n, d, m) in [(30, 8, 1), (20, 40, 3), (90, 100, 80)] {
        let (x, y) = (normal(n, d, 0), normal(n, m, 1));
        let (mut rest, mut fitted) = (x.clone(), Mat::<f64>::zeros(n, m));
        for _ in 0..4 {
            let weights = (rest.transpose() * &y).thin_svd().unwrap().U().subcols(0, 1).to_owned();
            let score = &rest * weights;
            let projector = &score * score.transpose() * Scale(score.squared_norm_l2().recip());
            (fitted, rest) = (fitted + &projector * &y, &rest - &projector * &rest);
        }
        let model = Pls { n_hidden: 4 }.fit(&Design::new(x.as_ref()).unwrap(), y.as_ref()).unwrap();
        assert!((model.predict(x.as_ref()).unwrap() - &fitted).norm_l2() < 1e-9 * fitted.norm_l2());
    }
}

#[test]
fn pcr_is_least_squares_on_the_leading_scores() {
    let (x, y) = (normal(25, 40, 2), normal(25, 2, 3));
    let directions = x.thin_svd().unwrap().V().subcols(0, 5).to_owned();
    let scores = &x * &directions;
    let expected = &directions
        * (scores.transpose() * &scores).partial_piv_lu().solve(scores.transpose() * &y);
    let model = Pcr { n_hidden: 5 }.fit(&Design::new(x.as_ref()).unwrap(), y.as_ref()).unwrap();
    assert!((model.coefficients() - expected).norm_max() < 1e-12);
}

#[test]
fn kernel_ridge_and_the_moments_of_its_gradients_follow_their_formulas() {
    // Large products fill only a triangle, by other routines.
    [20, 230].into_iter().for_each(check_kernel_ridge);
}

fn check_kernel_ridge(n: usize) {
    let (x, new) = (normal(n, 3, 4), normal(5, 3, 5));
    let y = twolayer_spectral::Centred::new(normal(n, 2, 6).as_ref()).values;
    let kernel = |a: &Mat<f64>| {
        Mat::from_fn(a.nrows(), n, |i, j| {
            let distance = (a.row(i) - x.row(j)).norm_l2();
            (1.0 + distance) * (-distance).exp()
        })
    };
    let duals = (kernel(&x) + Mat::<f64>::identity(n, n) * Scale(0.2)).partial_piv_lu().solve(&y);
    let layer = KernelLayer { means: vec![0.5; 3], weights: vec![1.0; 3], rotation: Mat::new() };
    let features = KernelFeatures::new(layer.clone(), x.as_ref()).unwrap();
    let (of_centres, of_rows) = (features.of_centres(), features.of(x.as_ref()));
    assert!((of_centres * of_rows.transpose() - kernel(&x)).norm_max() < 1e-12);
    let model = KernelRidge { layer, penalty: 0.2 / n as f64 }.fit(x.as_ref(), y.as_ref()).unwrap();
    assert!((model.predict(new.as_ref()) - kernel(&new) * &duals).norm_max() < 1e-6);

    let slopes = [0, 1, 2].map(|j| {
        let moved = |step: f64| {
            kernel(&Mat::from_fn(n, 3, |i, k| x[(i, k)] + f64::from(k == j) * step)) * &duals
        };
        moved(1e-5) - moved(-1e-5)
    });
    let expected = Mat::from_fn(3, 3, |a, b| {
        (0..2).map(|c| slopes[a].col(c).transpose() * slopes[b].col(c)).sum::<f64>()
    });
    let moments = GradientMoments::new(&x * x.transpose(), y.as_ref(), &vec![0.2; n]).unwrap();
    let (found, diagonal) = (moments.matrix(x.as_ref()), moments.diagonal(x.as_ref()));
    assert!((0..3).all(|j| (diagonal[j] / found[(j, j)] - 1.0).abs() < 1e-12));
    assert!(
        (&found * Scale(expected[(0, 0)] / found[(0, 0)]) - &expected).norm_l2()
            < 1e-6 * expected.norm_l2()
    );
}

#[test]
fn beyond_its_reach_a_kernel_model_goes_on_in_a_straight_line() {
    let layer =
        KernelLayer { means: vec![0.0; 3], weights: vec![0.5; 3], rotation: normal(3, 2, 1) };
    let (centres, duals) = (normal(15, 2, 2), normal(15, 2, 3));
    let fading = KernelModel { layer, centres, duals, reach: f64::INFINITY };
    let model = KernelModel { reach: 1.5, ..fading.clone() };
    let row = normal(1, 3, 4);
    let length = model.layer.apply(row.as_ref()).norm_l2();
    let at = |model: &KernelModel, z: f64| model.predict((&row * Scale(z / length)).as_ref());
    assert_eq!(at(&model, 1.4), at(&fading, 1.4));
    let line = at(&fading, 0.0) + (at(&fading, 1.5) - at(&fading, 0.0)) * Scale(20.0);
    assert!((at(&model, 30.0) - line).norm_max() < 1e-11);

    let x = Mat::from_fn(2, 3, |i, j| row[(0, j)] * [0.7, 4.0][i] / length);
    let gradients = model.gradients(x.as_ref(), Mat::identity(2, 2).as_ref());
    for j in 0..3 {
        let moved = |step: f64| {
            model.predict(Mat::from_fn(2, 3, |i, k| x[(i, k)] + f64::from(k == j) * step).as_ref())
        };
        let slopes = (moved(1e-5) - moved(-1e-5)) * Scale(0.5e5);
        assert!((0..2).all(|c| (gradients[c].col(j) - slopes.col(c)).norm_max() < 1e-7));
    }
}

#[test]
fn the_profile_of_a_large_model_of_low_rank_needs_no_whole_decomposition() {
    let model =
        LinearModel::new(normal(300, 6, 7) * normal(6, 200, 8), vec![0.0; 300], vec![0.0; 200])
            .unwrap();
    let profile = |rank| Profile::up_to_rank(&model, &[1.0; 300], &[1.0; 200], rank).unwrap();
    let (sketched, exact) = (profile(10), model.coefficients().singular_values().unwrap());
    assert!(sketched.complete && sketched.spectrum.len() == 6 && !profile(4).complete);
    assert!(sketched.spectrum.iter().zip(exact).all(|(a, b)| (a / b - 1.0).abs() < 1e-10));
}
