//! A sparse file gives what its dense twin gives, in every command.

use crate::{Folder, cells, distance, edited, numbers};

/// A matrix in Matrix Market's coordinates.
fn market(rows: &[Vec<f64>], transpose: bool) -> String {
    let ordered =
        |i: usize, j: usize| if transpose { format!("{j} {i}") } else { format!("{i} {j}") };
    let cells = (1..).zip(rows).flat_map(|(i, row)| (1..).zip(row).map(move |(j, v)| (i, j, *v)));
    let entry = |(i, j, value)| format!("{} {value}\n", ordered(i, j));
    let entries = Vec::from_iter(cells.filter(|cell| cell.2 != 0.0).map(entry));
    let size = format!("{} {}", ordered(rows.len(), rows[0].len()), entries.len());
    format!("%%MatrixMarket matrix coordinate real general\n{size}\n{}", entries.concat())
}

/// With counts in `dense.csv`, `x.mtx` and, turned, `turned.mtx`.
pub fn with_counts() -> Folder {
    let folder = Folder::with_data();
    let count = |cell: &str| (3.0 * cell.parse::<f64>().unwrap()).clamp(0.0, 2.0).round();
    let x = edited(&folder.read("x.csv"), |_, _, cell| (count(cell) + 0.0).to_string());
    folder.write("x.mtx", market(&cells(&x), false));
    folder.write("turned.mtx", market(&cells(&x), true));
    folder.write("dense.csv", x);
    folder
}

#[test]
fn every_option_fits_a_sparse_file_as_it_does_the_dense_one() {
    let folder = with_counts();
    folder.write("groups.csv", String::from_iter((0..40).map(|row| format!("g{}\n", row / 4))));
    folder.write("weights.csv", String::from_iter((0..40).map(|row| format!("{}.5\n", row % 3))));
    for options in [
        "--block a=x1:x2 --covariates x6",
        "--method ridge --ignore x3 --groups groups.csv --weights weights.csv",
        "--method pls --categorical x2 --fold-ids groups.csv",
        "--method ridge --missing 1",
    ] {
        let held_out = |x: &str| {
            folder.ok(&format!("fit {x} y.csv {options} -o model --predictions held_out.csv"));
            numbers(&folder.read("held_out.csv"))
        };
        let expected = held_out("dense.csv");
        for x in ["x.mtx", "turned.mtx --transpose x"] {
            assert!(distance(&held_out(x), &expected) < 1e-7, "{x} {options}");
        }
    }
}

#[test]
fn every_command_reads_a_sparse_file() {
    let folder = with_counts();
    folder.ok("fit x.mtx y.csv --method ridge -o model");
    for command in [
        "predict model X --interval 0.8",
        "transform model X",
        "significance X y.csv -o -",
        "evaluate X y.csv --method ridge --baselines none --predictions -",
    ] {
        let [found, expected] =
            ["x.mtx", "dense.csv"].map(|x| numbers(&folder.ok(&command.replace('X', x))));
        assert!(!found.is_empty() && distance(&found, &expected) < 1e-9, "{command}");
    }
    let [found, expected] = ["x.mtx", "dense.csv"].map(|x| {
        serde_json::from_value::<Vec<f64>>(
            folder.json(&format!("score model {x} y.csv"))["rmse"].take(),
        )
        .unwrap()
    });
    assert!(distance(&found, &expected) < 1e-9);
}
