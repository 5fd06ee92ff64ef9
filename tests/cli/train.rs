//! `twolayer train` against closed forms, mostly on a problem with one weight.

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
        ("--hidden 2", "--optimiser langevin takes no --hidden"),
        ("--optimiser descent --lambda 2", "--optimiser descent takes no --lambda"),
        ("--optimiser exact", "--optimiser exact takes no --path"),
        ("--optimiser descent --hidden 0", "the number of hidden units is 0"),
        ("--optimiser descent --weight-decay -1", "the weight decay is -1"),
        ("--optimiser descent --step-size 9", "diverged"),
        ("--held-out y.csv x.csv", "y.csv: "),
        ("--truth nowhere", "truth.json"),
    ];
    for (options, message) in cases {
        let folder = folder();
        let output = train(&folder, &format!("--path r.csv {options}"));
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(matches!(output.status.code(), Some(1 | 2)) && error.contains(message), "{error}");
        assert!(!folder.path().join("r.csv").exists());
    }
}

fn twolayer(folder: &TempDir, line: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_twolayer"));
    command.current_dir(folder).args(line.split(' ')).output().unwrap()
}

fn record(output: Output) -> serde_json::Value {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn each_optimiser_gives_its_closed_form_on_one_weight() {
    let least_squares = 19.0 / 14.0;
    // Weight decay takes nγ/‖x‖² off least squares. The noise edge is 4σ², and UᵀYYᵀU is 25.8.
    let cases = [
        ("--optimiser exact --noise-variance 6", least_squares),
        ("--optimiser exact --noise-variance 7", 0.0),
        ("--optimiser descent", least_squares),
        ("--optimiser descent --weight-decay 2 --hidden 3", least_squares - 6.0 / 14.0),
        ("--optimiser proximal --weight-decay 2", least_squares - 6.0 / 14.0),
    ];
    for (options, expected) in cases {
        let folder = folder();
        record(train(&folder, &format!("{options} --coefficients b.csv --json")));
        assert!((rows(&folder, "b.csv")[0][0] - expected).abs() < 1e-8, "{options}");
    }
}

#[test]
fn a_saved_layer_carries_the_training_on() {
    let folder = tempfile::tempdir().unwrap();
    twolayer(&folder, "simulate --out . --samples 8 --features 12 --outputs 9");
    let run =
        |options: &str| record(train(&folder, &format!("--inverse-temperature inf {options}")));
    let whole = run("--json --steps 9");
    run("--json --steps 4 --first-layer w.csv");
    let rest = run("--json --steps 5 --start w.csv");
    let gap = whole["criterion"].as_f64().unwrap() - rest["criterion"].as_f64().unwrap();
    assert!(gap.abs() < 1e-12 && whole["first_criterion"] != rest["first_criterion"]);
}

/// Every optimiser commutes with a rotation but for its random start, which `exact` has not.
#[test]
fn the_true_risk_is_the_weighted_miss_in_any_basis() {
    let folder = tempfile::tempdir().unwrap();
    let problem = "--feature-spectrum 4,1x2 --signal-spectrum i^-2x3 --noise-variance 0.25";
    twolayer(&folder, &format!("simulate --out . --samples 30 --outputs 2 {problem}"));
    let options = "--optimiser exact --truth . --coefficients b.csv --json";
    let plain = record(train(&folder, options));
    let truth = fs::read_to_string(folder.path().join("coefficients.csv")).unwrap();
    let mut by_hand = 0.0;
    for ((line, fit), variance) in
        truth.lines().skip(1).zip(rows(&folder, "b.csv")).zip([4.0, 1.0, 1.0])
    {
        let signal = line.split(',').skip(1).map(|cell| cell.parse::<f64>().unwrap());
        by_hand += variance * signal.zip(fit).map(|(a, b)| (a - b).powi(2)).sum::<f64>() / 2.0;
    }
    assert!((plain["risk"].as_f64().unwrap() - by_hand).abs() < 1e-12);
    assert_eq!(plain["noise_variance"], 0.25);

    let before = rows(&folder, "x.csv");
    twolayer(&folder, &format!("simulate --out . --samples 30 --outputs 2 {problem} --rotate"));
    assert!((record(train(&folder, options))["risk"].as_f64().unwrap() - by_hand).abs() < 1e-10);
    assert_ne!(before, rows(&folder, "x.csv"));
}

#[test]
fn held_out_rows_stop_descent_near_its_least_true_risk() {
    let folder = tempfile::tempdir().unwrap();
    twolayer(&folder, "simulate --out . --samples 60 --features 30 --outputs 40 --decay 6");
    let options = "--optimiser descent --truth . --json";
    let stopped = record(train(&folder, &format!("{options} --held-out x_new.csv y_new.csv")));
    record(train(&folder, &format!("{options} --steps 3000 --path p.csv")));
    let risks: Vec<f64> = rows(&folder, "p.csv").iter().map(|row| row[2]).collect();
    let (risk, step) = (stopped["risk"].as_f64().unwrap(), stopped["step"].as_u64().unwrap());
    assert!((risk - risks[step as usize]).abs() < 1e-12);
    assert!(risks.iter().all(|other| risk < 1.2 * other) && risks[3000] > 3.0 * risk);
}

#[test]
fn held_out_rows_are_read_as_the_data_are() {
    let folder = folder();
    let write = |name, text| fs::write(folder.path().join(name), text).unwrap();
    let options = "--optimiser descent --json --held-out new_x.csv new_y.csv";
    write("new_x.csv", "x\n1.5\n2.5\n");
    write("new_y.csv", "y\n0.5\n2.0\n");
    let clean = record(train(&folder, options));

    write("x.csv", "id,x,kind\na,1.0,red\nb,2.0,red\nc,3.0,blue\n");
    write("new_x.csv", "id,kind,x\nd,red,1.5\ne,blue,2.5\n");
    write("new_y.csv", "id,y\nd,0.5\ne,2.0\n");
    let options = format!("{options} --ignore kind");
    let untidy = record(train(&folder, &options));
    assert!(clean["step"].as_u64() < Some(10_000) && untidy["step"] == clean["step"]);

    write("new_y.csv", "id,y\ne,2.0\nd,0.5\n");
    let output = train(&folder, &options);
    let error = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && error.contains("--pair-by label"), "{error}");
}
