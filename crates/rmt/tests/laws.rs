//! The laws against reference values, identities, quadrature and sampling.

use faer::Mat;
use rand::RngExt;
use serde_json::Value;
use statrs::distribution::{ChiSquared, Continuous, ContinuousCDF};
use statrs::statistics::{Distribution, Max, Min, Statistics};
use twolayer_linalg::{gaussian, gram, stream, symmetric_eigenvalues};
use twolayer_rmt::*;

fn cases(key: &str) -> Vec<Value> {
    let text = std::fs::read_to_string("../../fixtures/fukumizu.json").unwrap();
    serde_json::from_str::<Value>(&text).unwrap()[key]["cases"].as_array().unwrap().clone()
}

fn number(case: &Value, key: &str) -> f64 {
    case[key].as_f64().unwrap()
}

fn numbers(case: &Value, key: &str) -> Vec<f64> {
    serde_json::from_value(case[key].clone()).unwrap()
}

fn wishart(case: &Value) -> Wishart {
    Wishart::new(number(case, "L") as usize, number(case, "M") as usize).unwrap()
}

#[track_caller]
fn assert_within(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found} against {expected}");
}

#[track_caller]
fn assert_mean(draws: &[f64], expected: f64) {
    assert_within(draws.mean(), expected, 4.5 * draws.std_dev() / (draws.len() as f64).sqrt());
}

#[test]
fn eigenvalue_means_match_the_reference() {
    for (key, tolerance) in [
        ("wishart_top_sums", 1e-9),
        ("wishart_top_sums_rational", 1e-11),
        ("wishart_top_sums_large", 1e-9),
    ] {
        for case in cases(key) {
            let (means, sums) =
                (wishart(&case).eigenvalue_means().unwrap(), numbers(&case, "top_sums"));
            assert_eq!(means.len(), sums.len());
            for (h, expected) in sums.into_iter().enumerate() {
                assert_within(means[..=h].iter().sum(), expected, tolerance * expected);
            }
        }
    }
}

#[test]
fn eigenvalue_means_add_up_to_the_trace_up_to_the_longest_side() {
    for (l, m) in
        [(1, 1), (3, 41), (10_000, 25), (MAX_EXACT_LONG_SIDE, 1), (MAX_EXACT_LONG_SIDE, 30)]
    {
        let means = Wishart::new(l, m).unwrap().eigenvalue_means().unwrap();
        assert_within(means.iter().sum::<f64>() / (l * m) as f64, 1.0, 1e-9);
    }
    // The smallest eigenvalue is exponential when L = M + 1.
    assert_within(Wishart::new(34, 33).unwrap().eigenvalue_means().unwrap()[32], 2.0 / 33.0, 1e-10);
}

#[test]
fn both_samplers_have_the_exact_means() {
    for (l, m) in [(6, 3), (3, 5)] {
        let (law, rng) = (Wishart::new(l, m).unwrap(), &mut stream(1, 0));
        let bidiagonal: Vec<_> = (0..20_000).map(|_| law.sample_eigenvalues(rng)).collect();
        let bartlett: Vec<_> = (0..20_000)
            .map(|_| symmetric_eigenvalues(rng.sample::<Mat<f64>, _>(law).as_ref()).unwrap())
            .collect();
        for (k, mean) in law.eigenvalue_means().unwrap().into_iter().enumerate() {
            assert_mean(&bidiagonal.iter().map(|draw| draw[k]).collect::<Vec<_>>(), mean);
            assert_mean(&bartlett.iter().map(|draw| draw[k]).collect::<Vec<_>>(), mean);
        }
    }
}

#[test]
fn the_largest_eigenvalue_matches_the_reference() {
    for case in cases("wishart_top_cdf") {
        let law = wishart(&case).largest_eigenvalue().unwrap();
        for (x, expected) in numbers(&case, "x").into_iter().zip(numbers(&case, "cdf")) {
            assert_within(law.cdf(x), expected, 1e-10);
        }
        assert_within(law.inverse_cdf(0.95) / number(&case, "quantile95"), 1.0, 1e-8);
        let (centre, scale) = wishart(&case).tracy_widom_scaling();
        assert_within(centre, number(&case, "ma_centre"), 1e-10);
        assert_within(scale, number(&case, "ma_scale"), 1e-10);
        assert_eq!([law.cdf(-1.0), law.cdf(0.0), law.cdf(f64::INFINITY)], [0.0, 0.0, 1.0]);
        assert_eq!([law.inverse_cdf(0.0), law.inverse_cdf(1.0)], [0.0, f64::INFINITY]);
    }
}

#[test]
fn the_only_eigenvalue_of_one_column_is_chi_squared() {
    let (law, oracle) = (
        Wishart::new(400, 1).unwrap().largest_eigenvalue().unwrap(),
        ChiSquared::new(400.0).unwrap(),
    );
    for x in [100.0, 300.0, 400.0, 450.0, 900.0] {
        assert_within(law.cdf(x), oracle.cdf(x), 1e-11);
    }
    assert_mean(&stream(2, 0).sample_iter(&law).take(5000).collect::<Vec<f64>>(), 400.0);
}

#[test]
fn tracy_widom_matches_the_reference() {
    for case in cases("tw1_cdf") {
        assert_within(TracyWidom.cdf(number(&case, "s")), number(&case, "cdf"), 1e-11);
    }
    for case in cases("tw1_quantiles") {
        assert_within(TracyWidom.inverse_cdf(number(&case, "p")), number(&case, "s"), 1e-8);
    }
    let moments = &cases("tw1_moments")[0];
    assert_within(TracyWidom.mean().unwrap(), number(moments, "mean"), 1e-9);
    assert_within(TracyWidom.variance().unwrap(), number(moments, "variance"), 1e-9);
    assert_eq!([TracyWidom.cdf(-11.0), TracyWidom.cdf(17.0)], [0.0, 1.0]);
    assert_eq!(
        [TracyWidom.inverse_cdf(0.0), TracyWidom.inverse_cdf(1.0)],
        [f64::NEG_INFINITY, f64::INFINITY]
    );
}

#[test]
fn marchenko_pastur_matches_the_reference() {
    for case in cases("marchenko_pastur") {
        let (alpha, beta) = (number(&case, "alpha"), number(&case, "beta"));
        let law = MarchenkoPastur::new(alpha).unwrap();
        let point = 1.0 + alpha + 2.0 * alpha.sqrt() * number(&case, "t_beta");
        assert_within(law.quantile(1.0 - beta).unwrap(), point, 1e-10);
        assert_within(law.partial_mean(beta).unwrap(), number(&case, "corrected_eq20"), 1e-10);
    }
}

#[test]
fn marchenko_pastur_agrees_with_its_density_and_with_a_large_matrix() {
    for (l, m) in [(600, 150), (300, 300), (200, 500)] {
        let law = MarchenkoPastur::new(m as f64 / l as f64).unwrap();
        let eigenvalues =
            symmetric_eigenvalues(gram(gaussian(l, m, &mut stream(3, 0)).as_ref()).as_ref())
                .unwrap();
        let (low, high) = law.edges();
        for u in [0.1, 0.5, 0.9].map(|share| low + share * (high - low)) {
            assert_within(
                (law.cdf(u + 1e-5) - law.cdf(u - 1e-5)) / 2e-5,
                law.ln_pdf(u).exp(),
                1e-8,
            );
            assert_within(law.inverse_cdf(law.cdf(u)), u, 1e-12);
            // The count in an interval has a standard deviation below one.
            let above = eigenvalues.iter().filter(|&&value| value > u * l as f64).count();
            assert_within(above as f64, law.sf(u) * m as f64, 4.0);
        }
        assert_eq!(
            [law.pdf(low), law.pdf(high + 1.0), law.cdf(-1.0), law.cdf(high + 1.0)],
            [0.0, 0.0, 0.0, 1.0]
        );
        assert_within(law.cdf(0.0), (1.0 - l as f64 / m as f64).max(0.0), 1e-12);
        assert_within(law.inverse_cdf(0.0), Min::min(&law), 1e-12);
        assert_within(law.inverse_cdf(1.0), Max::max(&law), 1e-12);
        assert_within(law.partial_mean(1.0).unwrap(), 1.0, 1e-12);
        let draws: Vec<f64> = stream(4, 0).sample_iter(law).take(20_000).collect();
        assert_mean(&draws, law.mean().unwrap());
        assert_mean(
            &draws.iter().map(|u| (u - 1.0).powi(2)).collect::<Vec<_>>(),
            law.variance().unwrap(),
        );
    }
}

#[test]
fn impossible_requests_give_errors_that_carry_the_value() {
    for alpha in [0.0, -1.0, f64::INFINITY] {
        assert_eq!(MarchenkoPastur::new(alpha), Err(RmtError::AspectRatio(alpha)));
    }
    assert_eq!(TracyWidom.quantile(1.5), Err(RmtError::Probability(1.5)));
    assert_eq!(Wishart::new(0, 3), Err(RmtError::Empty { rows: 0, columns: 3 }));
    assert!(Wishart::new(200, 200).unwrap().largest_eigenvalue().is_ok());
    for (l, m) in [(201, 201), (2, MAX_EXACT_LONG_SIDE + 1)] {
        let error = Wishart::new(l, m).unwrap().eigenvalue_means().unwrap_err();
        assert_eq!(error, RmtError::TooLarge { rows: l, columns: m });
        assert!(error.to_string().contains("large-size limit"));
    }
}
