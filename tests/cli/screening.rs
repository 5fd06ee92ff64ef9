//! What the command says of rows that are left out, of codes, and of new rows.

use twolayer::faer::Mat;
use twolayer::linalg::{gaussian, stream};

use crate::Folder;

const FIT: &str = "fit table.csv --targets y --method ridge -o model";

/// Labelled rows of three inputs, and their sum with some noise.
fn table(n_rows: usize, change: impl Fn(&mut Mat<f64>)) -> String {
    let mut cells = gaussian(n_rows, 4, &mut stream(3, 0));
    for i in 0..n_rows {
        cells[(i, 3)] = 0.1 * cells[(i, 3)] + cells.get(i, ..3).sum();
    }
    change(&mut cells);
    let line = |i: usize| {
        let values = Vec::from_iter(cells.row(i).iter().map(f64::to_string));
        format!("plot-{},{}\n", i + 1, values.join(","))
    };
    format!("id,a,b,c,y\n{}", (0..n_rows).map(line).collect::<String>())
}

fn messages(folder: &Folder, arguments: &str) -> String {
    let output = folder.run(arguments);
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_contradicted_row_is_named_by_its_label_unless_taken_as_given() {
    let folder = Folder::new();
    folder.write("table.csv", table(60, |cells| cells[(6, 1)] = 512.0));
    for command in [FIT, "evaluate table.csv --targets y --method ridge"] {
        assert_eq!(messages(&folder, command).matches("row 7 (\"plot-7\")").count(), 1);
        assert!(folder.ok(command).contains("59 of 60 rows"));
        assert_eq!(messages(&folder, &format!("{command} --as-given")), "");
    }
    folder.ok(FIT);
    let model = std::fs::read(folder.path("model")).unwrap();
    assert!(!String::from_utf8_lossy(&model).contains("plot-"));
    for command in ["predict model table.csv", "score model table.csv"] {
        assert!(messages(&folder, command).contains("7 (\"plot-7\")"), "{command}");
    }
}

#[test]
fn both_remedies_for_a_code_work() {
    let folder = Folder::new();
    let with = |value: f64| table(60, |cells| (cells[(3, 3)], cells[(8, 3)]) = (value, value));
    folder.write("table.csv", with(f64::NAN));
    let of_gaps = folder.json(FIT);
    folder.write("table.csv", with(-99.0));
    let refusal = folder.refused(FIT);
    assert!(refusal.contains("--missing -99") && refusal.contains("--as-given"), "{refusal}");
    assert_eq!(folder.json(&format!("{FIT} --missing -99")), of_gaps);
    assert_ne!(folder.json(&format!("{FIT} --as-given")), of_gaps);
}

#[test]
fn a_drifted_batch_is_warned_of_as_a_whole() {
    let folder = Folder::new();
    // Forty channels follow one amount, and the output is what sets the second apart from the first.
    let spectra = |index: u64, drift: f64| {
        let noise = gaussian(200, 41, &mut stream(4, index));
        let line = |i: usize| {
            let channel = |j: usize| noise[(i, 40)] + 0.1 * noise[(i, j)];
            let cells = (0..40).map(|j| format!("{},", channel(j) + drift * f64::from(j % 2 == 1)));
            format!("{}{}\n", cells.collect::<String>(), channel(1) - channel(0))
        };
        let header = String::from_iter((0..40).map(|j| format!("c{j},")));
        format!("{header}y\n{}", (0..200).map(line).collect::<String>())
    };
    folder.write("table.csv", spectra(0, 0.0));
    folder.write("usual.csv", spectra(1, 0.0));
    folder.write("new.csv", spectra(1, 0.12));
    folder.ok(FIT);
    for command in ["predict model", "predict --interval 0.9 model", "score model"] {
        assert!(!messages(&folder, &format!("{command} usual.csv")).contains("as a whole"));
        let warning = messages(&folder, &format!("{command} new.csv"));
        assert!(warning.contains("as a whole"), "{warning}");
    }
}

#[test]
fn an_interval_of_two_values_comes_with_a_warning() {
    let folder = Folder::new();
    let cut =
        |cells: &mut Mat<f64>| (0..60).for_each(|i| cells[(i, 3)] = f64::from(cells[(i, 3)] > 1.0));
    folder.write("table.csv", table(60, cut));
    folder.ok(FIT);
    for (options, is_warned) in [("", false), ("--interval 0.9", true)] {
        let said = messages(&folder, &format!("predict model table.csv {options}"));
        assert_eq!(said.contains("only two values"), is_warned, "{said}");
    }
}
