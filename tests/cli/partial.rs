//! Gaps in the inputs, and outputs that are known.

use std::fs;

use crate::advice::{beside, named, upside_down};
use crate::{Folder, cells, distance, edited, numbers, with_gaps};

/// With `model`, of outputs that share most of their noise: 120 rows in `x.csv` and `y.csv`, and
/// others in `x_new.csv` and `y_new.csv`.
fn with_shared_noise() -> Folder {
    let folder = Folder::new();
    folder.ok("simulate --out . --samples 120 --features 4 --outputs 3");
    for (name, phase) in [("y.csv", 0.0), ("y_new.csv", 1.0)] {
        let shared = |row: usize| 10.0 * ((row * row) as f64 + phase).sin();
        let add = |row, _, cell: &str| (cell.parse::<f64>().unwrap() + shared(row)).to_string();
        folder.write(name, edited(&folder.read(name), add));
    }
    folder.ok("fit x.csv y.csv --method ridge -o model");
    folder
}

fn is_hidden(row: usize, column: usize) -> bool {
    (row + column).is_multiple_of(3) || row % 10 == 4
}

/// The sum of the squared errors in the hidden cells of rows that have others.
fn hidden_error(found: &[Vec<f64>], truth: &[Vec<f64>]) -> f64 {
    let cells = (0..truth.len()).filter(|i| i % 10 != 4).flat_map(|i| (0..3).map(move |j| (i, j)));
    cells.filter(|&(i, j)| is_hidden(i, j)).map(|(i, j)| (found[i][j] - truth[i][j]).powi(2)).sum()
}

#[test]
fn known_outputs_come_back_as_they_are_and_inform_the_rest() {
    let folder = with_shared_noise();
    let truth = cells(&folder.read("y_new.csv"));
    folder.write("known.csv", with_gaps(&folder.read("y_new.csv"), is_hidden));
    let [alone, informed] = ["", "--known known.csv"]
        .map(|known| cells(&folder.ok(&format!("predict model x_new.csv {known}"))));
    assert!(hidden_error(&informed, &truth) < 0.2 * hidden_error(&alone, &truth));
    let [wide, narrow] = ["", "--known known.csv"]
        .map(|known| cells(&folder.ok(&format!("predict model x_new.csv --interval 0.8 {known}"))));
    for (i, j) in (0..truth.len()).flat_map(|i| (0..3).map(move |j| (i, j))) {
        let width = |bounds: &[Vec<f64>]| bounds[i][3 * j + 2] - bounds[i][3 * j + 1];
        assert!((narrow[i][3 * j] - informed[i][j]).abs() < 1e-9);
        match is_hidden(i, j) {
            false => assert_eq!((informed[i][j], width(&narrow)), (truth[i][j], 0.0)),
            true if i % 10 == 4 => assert!(distance(&narrow[i], &wide[i]) < 1e-12),
            true => assert!(0.0 < width(&narrow) && width(&narrow) < 0.5 * width(&wide)),
        }
    }
}

#[test]
fn none_or_all_of_the_outputs_may_be_known() {
    let folder = with_shared_noise();
    folder.write("none.csv", with_gaps(&folder.read("y.csv"), |_, _| true));
    for options in ["", "--interval 0.8"] {
        let [none, alone] = ["--known none.csv", ""]
            .map(|known| numbers(&folder.ok(&format!("predict model x.csv {options} {known}"))));
        assert!(distance(&none, &alone) < 1e-12);
    }
    assert_eq!(
        numbers(&folder.ok("predict model x.csv --known y.csv")),
        numbers(&folder.read("y.csv"))
    );
}

#[test]
fn known_outputs_pair_by_label_or_share_the_file_of_the_inputs() {
    let folder = with_shared_noise();
    let (x, known) = (named(&folder.read("x.csv")), with_gaps(&folder.read("y.csv"), is_hidden));
    let some = String::from_iter(
        named(&known).lines().filter(|line| !line.ends_with(",,,")).map(|line| format!("{line}\n")),
    );
    let lines = Vec::from_iter(known.lines());
    folder.write("both.csv", beside(lines[0], |row| lines[row + 1].into(), &x));
    folder.write("some.csv", upside_down(&some));
    folder.write("known.csv", &known);
    folder.write("x.csv", x);
    let expected = folder.ok("predict model x.csv --known known.csv");
    assert!(folder.refused("predict model x.csv --known some.csv").contains("--pair-by label"));
    assert_eq!(folder.ok("predict model x.csv --known some.csv --pair-by label"), expected);
    assert_eq!(folder.ok("predict model both.csv --known ./both.csv"), expected);
    let mut piped = folder.command("predict model - --known -");
    let output = piped.stdin(fs::File::open(folder.path("both.csv")).unwrap()).output().unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap(), expected);

    folder.write("fewer.csv", with_gaps(&known, |_, column| column == 1));
    assert_eq!(
        folder.ok("predict model x.csv --known known.csv --ignore y2"),
        folder.ok("predict model x.csv --known fewer.csv")
    );
    assert!(
        folder
            .refused("predict model x.csv --known known.csv -o known.csv")
            .contains("would be lost")
    );
    assert_eq!(folder.read("known.csv"), known);
}

#[test]
fn fill_keeps_what_was_measured_and_beats_the_inputs_alone() {
    let folder = with_shared_noise();
    let truth = cells(&folder.read("y.csv"));
    folder.write("gaps.csv", with_gaps(&folder.read("y.csv"), is_hidden));
    let filled = cells(&folder.ok("fit x.csv gaps.csv --method ridge -o model --fill -"));
    let alone = cells(&folder.ok("predict model x.csv"));
    assert!(hidden_error(&filled, &truth) < 0.2 * hidden_error(&alone, &truth));
    for (i, j) in (0..truth.len()).flat_map(|i| (0..3).map(move |j| (i, j))) {
        assert!(if is_hidden(i, j) {
            filled[i][j].is_finite()
        } else {
            filled[i][j] == truth[i][j]
        });
    }
}

#[test]
fn score_and_evaluate_say_what_known_outputs_are_worth() {
    let folder = with_shared_noise();
    let truth = cells(&folder.read("y_new.csv"));
    folder.write("known.csv", with_gaps(&folder.read("y_new.csv"), |_, column| column == 2));
    let informed = cells(&folder.ok("predict model x_new.csv --known known.csv"));
    let mean = truth.iter().map(|row| row[2]).sum::<f64>() / truth.len() as f64;
    let squares = |of: &dyn Fn(usize) -> f64| {
        (0..truth.len()).map(|i| (truth[i][2] - of(i)).powi(2)).sum::<f64>()
    };
    let r2 = 1.0 - squares(&|i| informed[i][2]) / squares(&|_| mean);
    let worth = &folder.json("score model x_new.csv y_new.csv --known y1,y2")["known"];
    assert!((worth["mean_r2"].as_f64().unwrap() - r2).abs() < 1e-9, "{worth}");
    for known in ["y1:y2", "half"] {
        let found = folder
            .json(&format!("evaluate x.csv y.csv --method ridge --baselines none --known {known}"));
        assert!(found["known"]["error_ratio"].as_f64().unwrap() < 0.2, "{found}");
    }
}

#[test]
fn a_gap_in_the_inputs_is_the_same_in_any_spelling_and_is_counted() {
    let folder = Folder::with_data();
    let x = folder.read("x.csv");
    let found = [("", ""), ("NA", ""), ("-9", "--missing -9")].map(|(spelling, option)| {
        let spell = |i, j, cell: &str| if (i + 2 * j) % 16 == 0 { spelling } else { cell }.into();
        folder.write("gaps.csv", edited(&x, spell));
        let report = folder.ok(&format!("fit gaps.csv y.csv --method ridge -o model {option}"));
        assert!(
            report.lines().next().unwrap().ends_with("14 missing cells among the inputs"),
            "{report}"
        );
        numbers(&folder.ok(&format!("predict model gaps.csv {option}")))
    });
    assert!(found[0].len() == 120 && found[0].iter().all(|value| value.is_finite()));
    assert!(found[0] == found[1] && found[0] == found[2]);
}

#[test]
fn a_missing_level_is_fitted_and_predicted_as_a_level() {
    let folder = Folder::with_data();
    let x = folder.read("x.csv");
    let [found, expected] = ["", "unknown"].map(|third| {
        folder
            .write("soils.csv", beside("soil", |row| ["clay", "sand", third][row % 3].into(), &x));
        folder.ok("fit soils.csv y.csv --categorical soil --method ridge --lambda 0.1 -o model");
        numbers(&folder.ok("predict model soils.csv"))
    });
    assert!(distance(&found, &expected) < 1e-9);
    folder.write("gap.csv", beside("soil", |row| if row == 2 { "NA" } else { "clay" }.into(), &x));
    assert!(folder.refused("predict model gap.csv").contains("line 4, column \"soil\""));
}
