//! What each command does when all is well.

use std::fs;
use std::process::Stdio;

use crate::{Folder, distance, numbers};

#[test]
fn coefficients_reproduce_the_predictions_in_the_units_of_the_data() {
    let folder = Folder::with_data();
    let x = numbers(&folder.read("x_new.csv"));
    for method in
        ["auto", "ridge --scale", "reduced-rank --no-intercept", "criterion --split blocks"]
    {
        folder.ok(&format!("fit x.csv y.csv -o model --method {method}"));
        folder.ok("inspect model --coefficients b.csv");
        let b = numbers(&folder.read("b.csv"));
        let predict = |row: &[f64], j: usize| {
            b[j] + row.iter().enumerate().map(|(i, x)| x * b[3 * (i + 1) + j]).sum::<f64>()
        };
        let by_hand: Vec<f64> =
            x.chunks(6).flat_map(|row| [0, 1, 2].map(|j| predict(row, j))).collect();
        assert!(
            distance(&numbers(&folder.ok("predict model x_new.csv")), &by_hand) < 1e-13,
            "{method}"
        );
    }
}

#[test]
fn text_and_arrays_give_the_same_bits_on_any_number_of_threads() {
    let folder = Folder::new();
    let predictions = [("csv", 1), ("npy", 3)].map(|(format, threads)| {
        folder.ok(&format!(
            "simulate --out . --samples 220 --features 300 --outputs 250 --format {format}"
        ));
        folder.ok(&format!("fit x.{format} y.{format} -o model --threads {threads}"));
        folder.ok(&format!("predict model x_new.{format}"))
    });
    assert!(predictions[0] == predictions[1]);
}

#[test]
fn labels_are_carried_and_names_stay_text() {
    let folder = Folder::new();
    let rows = (0..12).map(|i| format!("@s{i};{};{i},5;{};{}\n", i % 3, i * i, 2 * i + 1));
    folder.write(
        "table.csv",
        "sample;batch;dose;<b>;=cmd()\n".to_string() + &rows.collect::<String>(),
    );
    let record = folder
        .json("fit table.csv --targets =CMD() --groups batch -o model --method ridge --lambda 0");
    assert_eq!((&record["n_features"], &record["validation"]["folds"]), (&2.into(), &3.into()));
    let predictions = folder.ok("predict model table.csv");
    assert!(predictions.starts_with("sample,'=cmd()\n'@s0,"), "{predictions}");
    assert!(
        distance(
            &numbers(&predictions),
            &(0..12).map(|i| f64::from(2 * i + 1)).collect::<Vec<_>>()
        ) < 1e-12
    );
}

#[test]
fn rows_are_paired_by_label_on_request() {
    let folder = Folder::new();
    folder.write("x.csv", "id,x\na,1\nb,2\nc,4\nd,8\n");
    folder.write("y.csv", "id,y\nd,16\na,2\nc,8\nb,4\n");
    folder.ok("fit x.csv y.csv -o model --method ridge --lambda 0 --pair-by label");
    assert!(distance(&numbers(&folder.ok("predict model x.csv")), &[2.0, 4.0, 8.0, 16.0]) < 1e-14);
}

#[test]
fn evaluate_reports_each_method_and_output() {
    let folder = Folder::with_data();
    folder
        .write("groups.txt", (0..40).map(|row| format!("site {}\n", row / 4)).collect::<String>());
    let report = folder
        .json("evaluate x.csv y.csv --groups groups.txt --repeats 2 --method ridge --lambda 1");
    let methods = report["methods"].as_array().unwrap();
    assert_eq!(
        methods.iter().map(|m| m["method"].as_str().unwrap()).collect::<Vec<_>>(),
        ["ridge", "ridge-tuned", "reduced-rank", "pls", "pcr", "mean"]
    );
    for method in methods {
        let r2: Vec<f64> = serde_json::from_value(method["r2"].clone()).unwrap();
        assert!(
            (1.0 - r2.iter().sum::<f64>() / 3.0 - method["relative_error"].as_f64().unwrap()).abs()
                < 1e-12
        );
    }
}

#[test]
fn the_reports_read_as_they_should() {
    let folder = Folder::with_data();
    let commands = [
        "fit x.csv y.csv -o model --method ridge",
        "fit x.csv y.csv -o model --method reduced-rank --split forward",
        "fit x.csv y.csv -o model --method criterion",
        "fit x.csv y.csv -o model",
        "inspect model --plot spectrum.png",
        "evaluate x.csv y.csv",
        "egen --inputs 20 --outputs 10 --hidden 3 --samples 10000 --noise-sd 0.1",
    ];
    insta::assert_snapshot!(
        commands.map(|command| format!("$ twolayer {command}\n{}", folder.ok(command))).join("\n")
    );
    assert!(fs::read(folder.path("spectrum.png")).unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn egen_gives_the_closed_forms() {
    let folder = Folder::new();
    let values = folder.json("egen --inputs 4 --outputs 3 --hidden 1 --samples 100 --noise-sd 10");
    let found =
        ["error", "regular_error", "gaussian_error"].map(|key| values[key].as_f64().unwrap());
    assert!(distance(&found, &[25.0 / 3.0, 6.0, 25.0 / 3.0 * 100.0 / 95.0]) < 1e-11);
    let large =
        folder.json("egen --inputs 900 --outputs 400 --hidden 9 --samples 1000 --noise-sd 1");
    assert!(large["exact"] == false && large["error"] == large["large_size_error"]);
}

#[test]
fn every_setting_is_simulated_with_a_truth_that_explains_it() {
    let folder = Folder::new();
    for setting in ["paper", "example-1", "example-2", "example-3", "example-4", "fukumizu"] {
        folder.ok(&format!("simulate --out . --setting {setting} --samples 10 --outputs 40"));
        let [x, y, b] =
            ["x", "y", "coefficients"].map(|name| numbers(&folder.read(&format!("{name}.csv"))));
        let truth: serde_json::Value = serde_json::from_str(&folder.read("truth.json")).unwrap();
        let fitted = |i: usize, j: usize| {
            x.chunks(x.len() / 10)
                .nth(i)
                .unwrap()
                .iter()
                .enumerate()
                .map(|(k, x)| x * b[40 * k + j])
                .sum::<f64>()
        };
        let noise =
            (0..400).map(|cell| (y[cell] - fitted(cell / 40, cell % 40)).powi(2)).sum::<f64>()
                / 400.0;
        // Five standard errors of a mean of 400 squares.
        assert!(
            (noise / truth["noise_variance"].as_f64().unwrap() - 1.0).abs()
                < 5.0 * (2.0_f64 / 400.0).sqrt(),
            "{setting}"
        );
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let folder = Folder::with_data();
    folder.ok("fit x.csv y.csv -o model --method ridge");
    for command in ["predict model x.csv", "inspect model", "completions bash"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output =
            folder.command(command).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{command}: {output:?}");
    }
}

#[cfg(unix)]
#[test]
fn outputs_have_ordinary_permissions_and_spare_the_inputs() {
    let folder = Folder::with_data();
    folder.write("ordinary", "");
    folder.ok("fit x.csv y.csv -o model --method ridge");
    let permissions = |name| fs::metadata(folder.path(name)).unwrap().permissions();
    assert_eq!(permissions("model"), permissions("ordinary"));

    let (x, model) = (folder.read("x.csv"), fs::read(folder.path("model")).unwrap());
    std::os::unix::fs::symlink("x.csv", folder.path("link.csv")).unwrap();
    for command in [
        "fit x.csv y.csv -o link.csv",
        "predict model x.csv -o ./x.csv",
        "fit x.csv y.csv -o model --method reduced-rank --rank 9",
    ] {
        assert_eq!(folder.run(command).status.code(), Some(1), "{command}");
    }
    assert!(folder.read("x.csv") == x && fs::read(folder.path("model")).unwrap() == model);
    assert!(
        fs::read_dir(folder.path(".")).unwrap().all(|entry| !entry
            .unwrap()
            .file_name()
            .to_string_lossy()
            .starts_with('.'))
    );
}
