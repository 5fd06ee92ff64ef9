//! `twolayer train` against the paper's iteration on a problem with one weight.
#![cfg(feature = "cli")]

use std::fs;
use std::process::{Command, Output};

use tempfile::TempDir;

/// ‖x‖² = 14, xᵀy = 19 and ‖y‖² = 28.25.
fn folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("x.csv"), "x\n1.0\n2.0\n3.0\n").unwrap();
    fs::write(folder.path().join("y.csv"), "y\n1.0\n1.5\n5.0\n").unwrap();
    folder
}

fn train(folder: &TempDir, options: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_twolayer"));
    command.current_dir(folder).args(["train", "x.csv", "y.csv"]).args(options.split(' '));
    command.output().unwrap()
}

fn rows(folder: &TempDir, name: &str) -> Vec<Vec<f64>> {
    let text = fs::read_to_string(folder.path().join(name)).unwrap();
    let row = |line: &str| line.split(',').map(|cell| cell.parse().unwrap()).collect();
    text.lines().skip(1).map(row).collect()
}

#[test]
fn the_path_and_the_coefficients_are_those_of_descent_by_hand() {
    // nλ = 1.5 and σ′² = 0.6. Ridge keeps this share of least squares.
    let kept = |w: f64| 14.0 * w * w / (14.0 * w * w + 1.5);
    let criterion = |w: f64| (28.25 - kept(w) * (19.0 * 19.0 / 14.0 - 0.6)) / 3.0;
    let (folder, mut w) = (folder(), 1.0);
    let settings = "--steps 4 --step-size 0.2 --inverse-temperature inf --noise-variance 0.3";
    let output = train(
        &folder,
        &format!("{settings} --lambda 0.5 --path r.csv --coefficients b.csv --json"),
    );
    let (path, mut last) = (rows(&folder, "r.csv"), w);
    assert_eq!(path.len(), 5);
    for (step, row) in (0..).zip(&path) {
        assert_eq!(row[0], f64::from(step));
        assert!((row[1] - criterion(w)).abs() < 1e-8 && (row[1] - row[2] - 0.3).abs() < 1e-12);
        (last, w) = (w, w - 0.2 * (criterion(w + 1e-5) - criterion(w - 1e-5)) / 2e-5);
    }
    assert!((rows(&folder, "b.csv")[0][0] - kept(last) * 19.0 / 14.0).abs() < 1e-8);
    let record: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(record["step"] == 4 && record["criterion"] == path[4][1]);
    assert!((record["infimum"].as_f64().unwrap() - criterion(1e9)).abs() < 1e-12);
}

#[test]
fn the_seed_and_the_temperature_set_the_noise() {
    let run = |options| train(&folder(), &format!("--steps 3 --json {options}")).stdout;
    assert_eq!(run("--seed 1"), run("--seed 1"));
    assert_ne!(run("--seed 1"), run("--seed 2"));
    assert_eq!(
        run("--seed 1 --inverse-temperature inf"),
        run("--seed 2 --inverse-temperature inf")
    );
}

#[test]
fn a_bad_setting_is_named_and_nothing_is_written() {
    let cases = [
        ("--step-size 0", "the step size is 0"),
        ("--inverse-temperature nan", "the inverse temperature is NaN"),
        ("--noise-variance -1", "--noise-variance is -1"),
        ("--lambda 0", "the penalty is 0"),
        ("--steps 18446744073709551615", "cannot take"),
        ("--coefficients r.csv", "two outputs"),
        ("--coefficients x.csv", "x.csv"),
    ];
    for (options, message) in cases {
        let folder = folder();
        let output = train(&folder, &format!("--path r.csv {options}"));
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(matches!(output.status.code(), Some(1 | 2)) && error.contains(message), "{error}");
        assert!(!folder.path().join("r.csv").exists());
    }
}
