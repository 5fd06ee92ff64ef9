//! Samples have the moments, and estimators the risk, that the truth says.

use faer::Mat;
use twolayer_data::*;
use twolayer_linalg::{gaussian, gram, random_orthogonal};

const LAWS: [InputLaw; 3] = [InputLaw::Gaussian, InputLaw::Uniform, InputLaw::Rademacher];

fn assert_mean(values: &[f64], expected: f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let variance = values.iter().map(|v| (v - mean).powi(2)).sum::<f64>() / (count - 1.0);
    let allowed = 4.5 * (variance / count).sqrt() + 1e-12;
    assert!((mean - expected).abs() <= allowed, "{mean} is not {expected} ± {allowed}");
}

fn rotated_problem(n_samples: usize, law: InputLaw) -> Problem {
    let basis = random_orthogonal(3, &mut stream(1, 0));
    let covariance = Covariance::in_basis(&Spectrum::power_law(3, 1.5).unwrap(), basis).unwrap();
    let signal = Signal::Fixed(gaussian(3, 2, &mut stream(1, 1)));
    Problem { n_samples, covariance, law, signal, noise_variance: 0.3 }
}

#[test]
fn exact_risk_is_the_mean_squared_error_on_fresh_rows_less_the_noise() {
    for law in LAWS {
        let Sample { x, y, truth } =
            rotated_problem(50_000, law).sample(&mut stream(2, 0)).unwrap();
        let guess = gaussian(3, 2, &mut stream(2, 1));
        let errors: Vec<f64> = (&x * &guess - &y).row_iter().map(|e| e.squared_norm_l2()).collect();
        assert_mean(&errors, truth.total_risk(guess.as_ref()).unwrap() + 2.0 * 0.3);
    }
}

#[test]
fn each_law_has_its_kurtosis() {
    for law in LAWS {
        let unit = Spectrum::constant(1, 1.0).unwrap();
        let problem = Problem { law, ..Problem::from_spectra(100_000, 1, &unit, &unit).unwrap() };
        let x = problem.sample(&mut stream(3, 0)).unwrap().x;
        assert_mean(&x.col(0).iter().map(|v| v.powi(4)).collect::<Vec<_>>(), law.kurtosis());
    }
}

#[test]
fn compressed_samples_have_the_moments_of_full_ones() {
    let statistic = |sample: Sample| {
        let rows = sample.x.nrows() as f64;
        let cross = sample.x.transpose() * &sample.y;
        (gram(sample.x.as_ref()).squared_norm_l2() + cross.squared_norm_l2()) / (rows * rows)
    };
    for law in LAWS {
        let problem = rotated_problem(6, law);
        let difference = |trial| {
            let rng = &mut stream(4, trial);
            statistic(problem.sample(rng).unwrap())
                - statistic(problem.sample_compressed(rng).unwrap())
        };
        assert_mean(&(0..20_000).map(difference).collect::<Vec<_>>(), 0.0);
    }
}

#[test]
fn example_3_is_described_at_a_size_that_cannot_be_sampled() {
    let (features, signal) = Example::HeavyTail.spectra(4096).unwrap();
    assert_eq!((features.dimension(), signal.dimension()), (1 << 36, 1 << 36));
    let sum: f64 = signal.runs().iter().map(|&(value, count)| value * count as f64).sum();
    assert!((sum - std::f64::consts::PI.powi(2) / 6.0).abs() < 1e-10);
    assert!(matches!(Example::HeavyTail.problem(4096, 1), Err(DataError::Size { .. })));
}

#[test]
fn impossible_parameters_carry_their_value() {
    assert_eq!(Spectrum::explicit([1.0, -2.0]), Err(DataError::Variance(-2.0)));
    let spectrum = Spectrum::constant(2, 1.0).unwrap();
    let skewed = Covariance::in_basis(&spectrum, Mat::ones(2, 2));
    assert_eq!(skewed.unwrap_err(), DataError::NotOrthogonal(2.0));
    let truth = rotated_problem(4, InputLaw::Gaussian).sample(&mut stream(0, 0)).unwrap().truth;
    let error = truth.total_risk(Mat::zeros(2, 2).as_ref()).unwrap_err();
    assert!(matches!(error, DataError::Shape { found: (2, 2), expected: (3, 2), .. }));
}
