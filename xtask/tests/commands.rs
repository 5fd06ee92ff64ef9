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

    let sizes = "--samples 9 --features 5 --outputs 7 --lambda 0.25 --dof-weight 3";
    assert!(draw(&format!("long-langevin {settings} {sizes}")).status.success());
    let caption = read("long-langevin.txt");
    assert!(caption.contains("λ = 0.25, σ′² = 3,") && caption.contains("n = 9, d = 5, m = 7"));
    assert_ne!(read("long-langevin.csv"), table);

    for refused in [
        "fukumizu-1 --steps 9",
        "long-langevin --draws 2",
        "--noise-variance -1",
        "--step-size nan",
        "--lambda 0",
        "--dof-weight -1",
        "--outputs 1",
        "--samples 4000000000",
    ] {
        assert_eq!(draw(refused).status.code(), Some(1), "{refused}");
    }
}

#[test]
fn verify_prints_json_and_refuses_an_unknown_claim() {
    let claims: serde_json::Value =
        serde_json::from_slice(&xtask(&["verify", "eq-20", "--json"]).stdout).unwrap();
    let summary = [0, 1]
        .map(|k| format!("{} {} {}", claims[k]["id"], claims[k]["standing"], claims[k]["passed"]));
    assert_eq!(
        summary,
        [r#""fukumizu/eq-20-printed" "misprint" true"#, r#""fukumizu/eq-20" "holds" true"#]
    );
    assert_eq!(xtask(&["verify", "no-such-claim"]).status.code(), Some(1));
    assert_eq!(xtask(&["figures", "no-such-figure"]).status.code(), Some(2));
}

#[test]
fn verify_prints_a_line_for_each_claim_and_counts_a_shared_finding_once() {
    let printed = |more: &[&str]| {
        String::from_utf8(xtask(&[&["verify", "printed", "--quick"], more].concat()).stdout)
            .unwrap()
    };
    let short = printed(&[]);
    assert_eq!(short.lines().count(), 5);
    assert!(short.ends_with(
        "4 of 4 checks passed. Findings: 2 misprints, 0 caveats and 0 refuted statements.\n"
    ));
    assert!(printed(&["--verbose"]).contains("as printed: "));
}
