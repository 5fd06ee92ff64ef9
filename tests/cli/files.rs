//! The options for files, and streams, limits and signals.

use crate::Folder;

const RIDGE: &str = "--method ridge --lambda 0.1 -o model";

/// With `model`, and the predictions that it gives.
fn fitted() -> (Folder, String) {
    let folder = Folder::with_data();
    folder.ok(&format!("fit x.csv y.csv {RIDGE}"));
    let predictions = folder.ok("predict model x_new.csv");
    (folder, predictions)
}

fn edited(text: &str, edit: impl Fn(usize, &str) -> String) -> String {
    text.lines().enumerate().map(|(index, line)| edit(index, line) + "\n").collect()
}

#[test]
fn the_options_for_files_give_the_model_of_the_clean_ones() {
    let (folder, expected) = fitted();
    let (x, y) = (folder.read("x.csv"), folder.read("y.csv"));
    let rows: Vec<Vec<&str>> = x.lines().map(|line| line.split(',').collect()).collect();
    let column = |j: usize| rows.iter().map(|row| row[j]).collect::<Vec<_>>().join(",") + "\n";
    let labelled = |text: &str| edited(text, |i, line| format!("s{i},{line}"));
    folder.write("turned.csv", (0..6).map(column).collect::<String>());
    folder.write("units.csv", x.replacen('\n', "\nm,m,m,s,s,s\n,,,,,Avg\n", 1));
    folder.write(
        "counted.csv",
        edited(&x, |i, line| if i == 0 { format!("Obs,{line}") } else { format!("{i},{line}") }),
    );
    folder.write("more.csv", labelled(&x) + "extra,1,2,3,4,5,6\n");
    folder.write("other.csv", labelled(&y) + "spare,1,2,3\n");
    folder.write("utf16.csv", x.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let cases = [
        ("turned.csv y.csv", "--transpose x", "--transpose"),
        ("units.csv y.csv", "--skip-rows x:2-3", "--skip-rows"),
        ("counted.csv y.csv", "--ignore O*", "--ignore"),
        ("more.csv other.csv", "--join inner", "--join"),
        ("utf16.csv y.csv", "--encoding utf-16le,utf-8", "--encoding"),
    ];
    for (files, option, advice) in cases {
        let refusal = folder.run(&format!("fit {files} {RIDGE}"));
        assert!(String::from_utf8_lossy(&refusal.stderr).contains(advice), "{refusal:?}");
        assert_eq!(refusal.status.code(), Some(1));
        folder.ok(&format!("fit {files} {option} {RIDGE}"));
        assert_eq!(folder.ok("predict model x_new.csv"), expected, "{option}");
    }
    for misuse in ["- -", "x.csv y.csv --skip-rows 0", "x.csv y.csv --encoding klingon"] {
        assert_eq!(folder.run(&format!("fit {misuse} {RIDGE}")).status.code(), Some(2), "{misuse}");
    }
}

#[test]
fn columns_of_an_array_are_left_out_by_number() {
    let folder = Folder::new();
    let predictions = ["csv", "npy"].map(|format| {
        folder.ok(&format!(
            "simulate --out . --samples 30 --features 6 --outputs 2 --format {format}"
        ));
        folder.ok(&format!("fit x.{format} y.{format} --ignore x2:x3 {RIDGE}"));
        folder.ok(&format!("predict model x_new.{format} --ignore x2:x3"))
    });
    assert_eq!(predictions[0], predictions[1]);
}

#[test]
fn a_parser_that_panics_gives_one_line_of_error() {
    let folder = Folder::new();
    folder.write("x", include_bytes!("../../crates/files/tests/samples/damaged.parquet"));
    let output = folder.run(&format!("fit x --targets money {RIDGE}"));
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(message.starts_with("error: x: this Parquet file is damaged"), "{message}");
    assert_eq!((output.status.code(), message.lines().count()), (Some(1), 1));
}

#[cfg(unix)]
mod unix {
    use std::fs;
    use std::os::unix::process::ExitStatusExt;
    use std::process::{Command, Output};

    use super::*;

    /// Runs a script in which `$0` is the command.
    fn shell(folder: &Folder, script: &str) -> Output {
        let mut shell = Command::new("sh");
        shell.current_dir(folder.path(".")).args(["-c", script, env!("CARGO_BIN_EXE_twolayer")]);
        shell.output().unwrap()
    }

    fn temporary_files(folder: &Folder) -> Vec<u64> {
        let entries = fs::read_dir(folder.path(".")).unwrap().flatten();
        let hidden = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with('.'));
        hidden.filter_map(|entry| Some(entry.metadata().ok()?.len())).collect()
    }

    #[test]
    fn a_stream_is_written_to_and_never_replaced() {
        let (folder, predictions) = fitted();
        std::os::unix::fs::symlink("/dev/stdout", folder.path("link")).unwrap();
        let targets = [
            "/dev/stdout >> log",
            "/dev/fd/1 >> log",
            "/dev/fd/3 3>> log",
            "/dev/stderr 2>> log",
            "link >> log",
            "- >> log",
        ];
        let warnings = String::from_utf8(folder.run("predict model x_new.csv").stderr).unwrap();
        for target in targets {
            let after = if target.contains("2>>") { warnings.as_str() } else { "" };
            folder.write("log", "earlier\n");
            let output = shell(&folder, &format!("\"$0\" predict model x_new.csv -o {target}"));
            assert_eq!(
                folder.read("log"),
                format!("earlier\n{predictions}{after}"),
                "{target}: {output:?}"
            );
        }
        shell(&folder, "{ echo a; \"$0\" predict model x_new.csv -o /dev/stdout; echo z; } > log");
        assert_eq!(folder.read("log"), format!("a\n{predictions}z\n"));

        let x = folder.read("x.csv");
        for script in ["x.csv -o /dev/stdout >> x.csv", "- -o x.csv < x.csv"] {
            assert_eq!(
                shell(&folder, &format!("\"$0\" predict model {script}")).status.code(),
                Some(1)
            );
            assert_eq!(folder.read("x.csv"), x);
        }
    }

    #[test]
    fn a_stream_is_read_once_even_if_it_is_ambiguous() {
        let (folder, expected) = fitted();
        let x = folder.read("x.csv");
        folder.write("numbered.csv", format!("0,1,2,3,4,5{}", &x[x.find('\n').unwrap()..]));
        let scripts = [
            format!(
                "cat x.csv | \"$0\" fit - y.csv {RIDGE} > /dev/null && \"$0\" predict model - < x_new.csv"
            ),
            format!(
                "mkfifo pipe; cat numbered.csv > pipe & \"$0\" fit pipe y.csv {RIDGE} > /dev/null \
                     && tail -n +2 x_new.csv | \"$0\" predict model /dev/stdin"
            ),
        ];
        for script in scripts {
            let output = shell(&folder, &script);
            assert_eq!(String::from_utf8_lossy(&output.stdout), expected, "{output:?}");
        }
    }

    #[test]
    fn a_signal_or_a_full_disk_leaves_no_temporary_file() {
        let folder = Folder::new();
        folder.ok("simulate --out . --samples 1500 --features 2 --outputs 1500 --format npy");
        folder.ok(&format!("fit x.npy y.npy {RIDGE}"));
        folder.write("out.csv", "earlier");
        let mut child = folder.command("predict model x.npy -o out.csv").spawn().unwrap();
        while temporary_files(&folder).iter().sum::<u64>() == 0
            && child.try_wait().unwrap().is_none()
        {
            std::thread::yield_now();
        }
        shell(&folder, &format!("kill -TERM {}", child.id()));
        // On a busy machine, the command may finish first.
        let status = child.wait().unwrap();
        let text = folder.read("out.csv");
        assert!((status.signal() == Some(15) && text == "earlier") || text.lines().count() == 1501);
        assert_eq!(temporary_files(&folder), [0; 0]);

        let output = shell(&folder, "ulimit -f 8; \"$0\" predict model x.npy -o out.csv");
        assert_eq!((output.status.code(), temporary_files(&folder)), (Some(1), Vec::new()));
        assert!(folder.read("out.csv") == text);
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_limit_on_memory_ends_in_a_message() {
        let (folder, _) = fitted();
        let limited =
            |arguments: &str| shell(&folder, &format!("ulimit -v 600000; {arguments} --threads 1"));
        assert!(limited(&format!("\"$0\" fit x.csv y.csv {RIDGE}")).status.success());
        let scripts = [
            "\"$0\" simulate --out big --samples 100000 --features 1000",
            "yes 1,2,3,4,5,6 | \"$0\" predict model -",
            "yes 1,2,3,4,5,6 | head -c 9000000 | gzip > part; for i in $(seq 99); do cat part; done > x.gz; \"$0\" predict model x.gz",
        ];
        for script in scripts {
            let output = limited(script);
            assert_eq!(output.status.code(), Some(1), "{script}: {output:?}");
            assert!(String::from_utf8_lossy(&output.stderr).contains("GB of memory"), "{output:?}");
        }
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn many_levels_are_predicted_in_little_memory_and_many_outputs_are_refused() {
        let folder = Folder::new();
        let table = |n_rows: usize| {
            let row = |i: usize| {
                format!("{},s{},{}\n", (i as f64 + 0.5).sin(), i % 500, (i as f64 + 0.5).cos())
            };
            format!("x,site,y\n{}", (0..n_rows).map(row).collect::<String>())
        };
        let limited = |arguments: &str| {
            shell(&folder, &format!("ulimit -v 600000; \"$0\" {arguments} --threads 1"))
        };
        folder.write("few.csv", table(1000));
        // Its indicators would take 800 MB.
        folder.write("many.csv", table(200_000));
        folder.ok(&format!("fit few.csv --targets y --categorical site {RIDGE}"));
        for command in ["predict model many.csv -o out.npy", "score model many.csv"] {
            let output = limited(command);
            assert!(output.status.success(), "{command}: {output:?}");
        }

        folder.ok("simulate --out . --samples 30 --features 1 --outputs 1000");
        folder.ok(&format!("fit x.csv y.csv {RIDGE}"));
        folder.write("many.csv", table(200_000).replacen("x,", "x1,", 1));
        let output = limited("predict model many.csv -o out.npy");
        assert_eq!(output.status.code(), Some(1), "{output:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains("GB of memory"), "{output:?}");
    }
}
