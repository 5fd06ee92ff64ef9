//! `cargo xtask`, end to end.

use std::fs;
use std::process::{Command, Output};

fn xtask(arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_xtask")).args(arguments).output().unwrap()
}

#[test]
fn a_figure_is_written_whole_or_not_at_all() {
    let folder = tempfile::tempdir().unwrap();
    let draw = |seed| {
        xtask(&[
            "figures",
            "fukumizu-2",
            "--quick",
            "--seed",
            seed,
            "--out",
            folder.path().to_str().unwrap(),
        ])
    };
    let read = |name| fs::read(folder.path().join(name)).unwrap();
    assert!(draw("1").status.success());
    assert!(
        read("fukumizu-2.csv").starts_with(b"series,x,y,stderr\n")
            && read("fukumizu-2.png").starts_with(b"\x89PNG")
    );
    assert!(String::from_utf8(read("index.html")).unwrap().contains("Our choices"));

    // The last file of the figure cannot be written, so the first must stay as it was.
    let earlier = read("fukumizu-2.svg");
    fs::remove_file(folder.path().join("fukumizu-2.txt")).unwrap();
    fs::create_dir(folder.path().join("fukumizu-2.txt")).unwrap();
    assert_eq!(draw("2").status.code(), Some(1));
    assert!(read("fukumizu-2.svg") == earlier);
}

#[test]
fn the_training_options_reach_the_figure_or_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let draw = |options: &str| {
        let fixed = ["figures", "--quick", "--out", folder.path().to_str().unwrap()];
        xtask(&[&fixed, options.split(' ').collect::<Vec<_>>().as_slice()].concat())
    };
    let settings = "--steps 12 --step-size 0.05 --inverse-temperature inf --noise-variance 0.5";
    assert!(draw(&format!("long-langevin {settings}")).status.success());
    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    assert!(read("long-langevin.txt").contains("σ′² = 1, and 12 Langevin steps with η = 0.05"));
    let table = read("long-langevin.csv");
    let series =
        |name| table.lines().filter_map(|line| line.strip_prefix(name)).collect::<Vec<_>>();
    assert_eq!(series("criterion,"), series("criterion-noiseless,"));
    assert!(series("criterion,").last().unwrap().starts_with("12,"));

    for refused in [
        "fukumizu-1 --steps 9",
        "long-langevin --draws 2",
        "--noise-variance -1",
        "--step-size nan",
    ] {
        assert_eq!(draw(refused).status.code(), Some(1), "{refused}");
    }
}

#[test]
fn verify_prints_json_and_refuses_an_unknown_claim() {
    let claims: serde_json::Value =
        serde_json::from_slice(&xtask(&["verify", "eq-22", "--json"]).stdout).unwrap();
    let summary = [0, 1]
        .map(|k| format!("{} {} {}", claims[k]["id"], claims[k]["standing"], claims[k]["passed"]));
    assert_eq!(
        summary,
        [r#""fukumizu/eq-22-printed" "misprint" true"#, r#""fukumizu/eq-22" "holds" true"#]
    );
    assert_eq!(xtask(&["verify", "no-such-claim"]).status.code(), Some(1));
    assert_eq!(xtask(&["figures", "no-such-figure"]).status.code(), Some(2));
}
