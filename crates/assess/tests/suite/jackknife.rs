//! The jackknife against its textbook forms.

use faer::Mat;
use twolayer_assess::Jackknife;
use twolayer_linalg::{gaussian, stream};
use twolayer_resampling::Folds;

#[test]
fn it_is_the_grouped_jackknife_even_far_from_zero() {
    let folds = Folds::from_ids((0..20).map(|row| row % 5)).unwrap();
    let fits = [0, 1, 2, 3, 4].map(|k| gaussian(3, 2, &mut stream(0, k)) + Mat::full(3, 2, 1e6));
    let mut jackknife = Jackknife::new(2);
    fits.iter().for_each(|fit| jackknife.add(fit.as_ref()));
    let (means, stderrs) = jackknife.finish(&folds, 3);

    let mean = |i, j| fits.iter().map(|fit| fit[(i, j)]).sum::<f64>() / 5.0;
    let scatter = |i, j| fits.iter().map(|fit| (fit[(i, j)] - mean(i, j)).powi(2)).sum::<f64>();
    let expected = Mat::from_fn(3, 2, |i, j| (4.0 / 5.0 * scatter(i, j)).sqrt());
    assert!((means - Mat::from_fn(3, 2, mean)).norm_l2() < 1e-8);
    assert!((stderrs.unwrap() - expected).norm_l2() < 1e-8);
}

#[test]
fn leaving_each_row_out_of_a_mean_gives_its_usual_standard_error() {
    let values = [1.0, 4.0, 2.0, 8.0, 5.0];
    let mut jackknife = Jackknife::new(1);
    for left_out in values {
        jackknife.add(Mat::full(1, 1, (20.0 - left_out) / 4.0).as_ref());
    }
    let (_, stderrs) = jackknife.finish(&Folds::from_ids(0..5).unwrap(), 1);
    // The sample variance is 7.5.
    assert!((stderrs.unwrap()[(0, 0)] - (7.5_f64 / 5.0).sqrt()).abs() < 1e-12);
}

#[test]
fn growing_folds_give_the_standard_error_of_a_mean_of_all_rows() {
    const DRAWS: usize = 4000;
    let ends = [10, 20, 30, 40];
    let pairs = ends.map(|end| (Vec::from_iter(0..end), Vec::from_iter(end..end + 10)));
    let (values, mut jackknife) = (gaussian(50, DRAWS, &mut stream(0, 0)), Jackknife::new(DRAWS));
    for end in ends {
        jackknife
            .add(Mat::from_fn(1, DRAWS, |_, j| values.get(..end, j).sum() / end as f64).as_ref());
    }
    let (_, stderrs) = jackknife.finish(&Folds::from_pairs(50, pairs).unwrap(), 1);
    // Each square has a relative standard deviation of at most √2.
    let ratio = 50.0 * stderrs.unwrap().squared_norm_l2() / DRAWS as f64;
    assert!((ratio - 1.0).abs() < 4.0 * (2.0 / DRAWS as f64).sqrt(), "{ratio}");
}
