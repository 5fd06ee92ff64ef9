//! `twolayer risks` and `twolayer learning-curve` against closed forms.

use std::process::{Command, Output};

use serde_json::Value;

fn twolayer(line: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_twolayer")).args(line.split(' ')).output().unwrap()
}

fn json(line: &str) -> Value {
    let output = twolayer(&format!("{line} --json"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn the_risks_of_a_white_problem_solve_its_quadratic() {
    let risks = json(
        "risks --feature-spectrum 2x50 --signal-spectrum 0.01x50 --samples 100 --noise-variance 0.5",
    );
    let near =
        |key: &str, expected: f64| (risks[key].as_f64().unwrap() / expected - 1.0).abs() < 1e-3;
    // risk = dκμ/(μ + κ) with nκ = σ² + risk, so risk² + 1.5 risk − 0.5 = 0.
    let bayes = (4.25_f64.sqrt() - 1.5) / 2.0;
    assert!(near("bayes", bayes) && near("best_ridge", bayes) && near("best_penalty", 0.5));
    assert!(near("u_nn", 0.25) && risks["lower_bound_applies"] == true);

    // Eqs. 4.1 and 4.2 at each k, where T/n = 0.5 + (50 − k)/50.
    let bound = |k: f64| {
        let level = 0.5 + (50.0 - k) / 50.0;
        let ratio = (level / 2.0_f64).powi(2);
        0.02 * (k * ratio + 50.0 - k) + 0.005 * (k + (50.0 - k) / ratio)
    };
    let least = (0..50).map(|k| bound(f64::from(k))).fold(f64::INFINITY, f64::min);
    assert!(near("ridge_bias_bound", least - risks["ridge_variance_bound"].as_f64().unwrap()));
}

#[test]
fn a_spectrum_in_a_file_is_the_written_one() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("spectrum.csv");
    let with = |features: &str| {
        json(&format!("risks --feature-spectrum {features} --signal-spectrum i^-2x5 --samples 9"))
    };
    for text in ["1\n2\n3\n4\n5\n", "variance\n1\n2\n3\n4\n5\n", "1,2,3,4,5\n"] {
        std::fs::write(&file, text).unwrap();
        assert_eq!(with(file.to_str().unwrap()), with("i^1x5"), "{text}");
    }
}

#[test]
fn a_learning_curve_runs_from_the_random_start_to_the_error_of_the_mle() {
    for (sizes, hidden, rank, start) in
        [("--inputs 6 --outputs 4", 2, 1, 1.0), ("--inputs 2 --outputs 3", 4, 0, 0.0)]
    {
        let shared = format!("{sizes} --samples 400 --noise-sd 0.5 --true-rank {rank}");
        let curve = json(&format!("learning-curve {shared} --hidden {hidden} --trials 300"));
        let theory = json(&format!("egen {shared} --hidden 2"));
        let [error, stderr] = ["error", "stderr"].map(|key| {
            curve[key].as_array().unwrap().iter().map(|v| v.as_f64().unwrap()).collect::<Vec<_>>()
        });
        // Each of BA's entries has the variance H(0.2²/3)², and the inputs have 1/3.
        let entries = if rank == 1 { 24.0 } else { 6.0 };
        let first = (start + entries * f64::from(hidden) * (0.04_f64 / 3.0).powi(2)) / 3.0;
        assert!((error[0] - first).abs() < 4.0 * stderr[0], "{curve}");
        let last = error.len() - 1;
        let limit = theory["gaussian_error"].as_f64().unwrap();
        assert!((error[last] - limit).abs() < 4.0 * stderr[last], "{curve} against {limit}");
        assert!(curve["unconverged"] == 0 && curve["step"][0] == 0);
    }
}

#[test]
fn what_cannot_be_done_is_said() {
    let curve = "learning-curve --inputs 5 --outputs 3 --hidden 2";
    let risks = "risks --samples 9 --feature-spectrum 1x3 --signal-spectrum";
    let cases = [
        (format!("{curve} --samples 4 --noise-sd 1"), "at least the number of inputs"),
        (format!("{curve} --samples 50 --noise-sd 0"), "the noise is 0"),
        (format!("{curve} --samples 50 --noise-sd 1 --trials 1"), "the number of trials is 1"),
        (format!("{curve} --samples 50 --noise-sd 1 --step-size 99"), "diverged"),
        (format!("{curve} --samples 50 --noise-sd 1 --max-steps 9"), "not converged by step 9"),
        (format!("{risks} 1x4"), "the signal spectrum is 4, but 3 is needed"),
        (format!("{risks} absent.csv"), "--signal-spectrum names no file"),
        (format!("{risks} 1,1,nan"), "a variance is NaN"),
    ];
    for (line, message) in cases {
        let said = String::from_utf8(twolayer(&line).stderr).unwrap();
        assert!(said.contains(message), "{line}: {said}");
    }
}
