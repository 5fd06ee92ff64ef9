//! `twolayer egen` against fits to simulated data.

use std::process::Command;

use serde_json::Value;
use twolayer::data::{InputLaw, Problem, diagonal_target, stream};
use twolayer::estimators::{Design, Estimator, ReducedRank};

/// L, M, H, N and the true rank.
type Sizes = [usize; 5];

fn egen([l, m, h, n, r]: Sizes, more: &[&str]) -> String {
    let sizes = format!("--inputs {l} --outputs {m} --hidden {h} --samples {n} --true-rank {r}");
    let mut command = Command::new(env!("CARGO_BIN_EXE_twolayer"));
    let output = command.args(["egen", "--noise-sd", "0.1"]).args(sizes.split(' ')).args(more);
    String::from_utf8(output.output().unwrap().stdout).unwrap()
}

fn json(sizes: Sizes) -> Value {
    serde_json::from_str(&egen(sizes, &["--json"])).unwrap()
}

/// The mean error and its standard error, at σ = 0.1.
fn simulate([l, m, h, n, r]: Sizes, strength: f64) -> (f64, f64) {
    const TRIALS: u32 = 2000;
    let target = diagonal_target(l, m, r, strength).unwrap();
    let problem = Problem { law: InputLaw::Gaussian, ..Problem::fukumizu(n, target).unwrap() };
    let error = |trial| {
        let sample = problem.sample(&mut stream(0, u64::from(trial))).unwrap();
        let design = Design::new(sample.x.as_ref()).unwrap();
        let model = ReducedRank::new(h).fit(&design, sample.y.as_ref()).unwrap();
        sample.truth.total_risk(model.coefficients()).unwrap()
    };
    let (errors, count): (Vec<f64>, _) = ((0..TRIALS).map(error).collect(), f64::from(TRIALS));
    let mean = errors.iter().sum::<f64>() / count;
    let squares: f64 = errors.iter().map(|error| (error - mean).powi(2)).sum();
    (mean, (squares / (count * (count - 1.0))).sqrt())
}

#[test]
fn the_value_at_small_n_is_the_simulated_one_and_the_leading_order_is_not() {
    // The last is least squares, where the strength of the target does not matter.
    let cases = [
        ([20, 10, 3, 30, 1], 10.0),
        ([6, 4, 2, 16, 0], 0.0),
        ([5, 7, 3, 14, 3], 10.0),
        ([6, 3, 3, 16, 2], 0.01),
    ];
    for (sizes, strength) in cases {
        let (values, (mean, stderr)) = (json(sizes), simulate(sizes, strength));
        let misses = |key: &str| (values[key].as_f64().unwrap() - mean).abs() / stderr;
        assert!(misses("gaussian_error") < 4.0, "{sizes:?}: {values} against {mean} ± {stderr}");
        assert!(misses("error") > 10.0, "{sizes:?}");
        assert!(values["exact"] == false && values["enough_samples"] == false);
        assert!(egen(sizes, &[]).contains("is too small for the expansion"));
    }
}

#[test]
fn only_a_value_at_finite_n_is_called_exact() {
    for (true_rank, exact) in [(0, true), (1, false)] {
        let sizes = [20, 10, 3, 10_000, true_rank];
        let (text, values) = (egen(sizes, &[]), json(sizes));
        assert_eq!(text.matches("exact").count(), usize::from(exact));
        assert_eq!(text.contains("The Gaussian value is exact"), exact);
        assert!(values["exact"] == exact && values["enough_samples"] == true);
        assert!(!text.contains("too small"));
    }
}

#[test]
fn an_infinite_error_is_said_to_be_so() {
    for n in [20, 21] {
        assert!(egen([20, 10, 3, n, 1], &[]).contains("infinite"));
        assert!(json([20, 10, 3, n, 1])["gaussian_error"].is_null());
    }
    assert_eq!(json([20, 10, 0, 20, 0])["gaussian_error"], 0.0);
}

#[test]
fn the_posterior_has_twice_the_learning_coefficient() {
    let values = json([2, 2, 1, 100, 0]);
    assert!(values["learning_coefficient"] == 1.0 && values["multiplicity"] == 2);
    assert!((values["bayes_error"].as_f64().unwrap() - 2e-4).abs() < 1e-15);
}
