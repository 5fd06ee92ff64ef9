//! Test sets, intervals and reports.

use crate::{Folder, distance, numbers};

#[test]
fn score_agrees_with_the_predictions() {
    let folder = Folder::with_data();
    folder.ok("fit x.csv y.csv -o model");
    let (predicted, observed) =
        (numbers(&folder.ok("predict model x_new.csv")), numbers(&folder.read("y_new.csv")));
    let scores = folder.json("score model x_new.csv y_new.csv");
    for j in 0..3 {
        let mean = |f: &dyn Fn(f64, f64) -> f64| {
            (j..120).step_by(3).map(|k| f(predicted[k], observed[k])).sum::<f64>() / 40.0
        };
        let (error, centre) = (mean(&|p, y| (p - y).powi(2)), mean(&|_, y| y));
        let variance = mean(&|_, y| (y - centre).powi(2));
        let expected = [1.0 - error / variance, error.sqrt(), mean(&|p, y| p - y), 40.0];
        let found = ["r2", "rmse", "bias", "n"].map(|name| scores[name][j].as_f64().unwrap());
        assert!(distance(&found, &expected) < 1e-12, "{found:?} and {expected:?}");
    }
}

#[test]
fn intervals_surround_the_prediction_and_flag_a_far_row() {
    let folder = Folder::with_data();
    folder.ok("fit x.csv y.csv -o model");
    folder.write("two.csv", "x1,x2,x3,x4,x5,x6\n0,0,0,0,0,0\n0,0,90,0,0,0\n");
    let text = folder.ok("predict model two.csv --interval 0.8");
    let lines: Vec<&str> = text.lines().collect();
    assert!(lines[0].starts_with("y1,y1_lower,y1_upper,y2,") && lines[0].ends_with(",outside"));
    assert!(lines[1].ends_with(",0") && lines[2].ends_with(",1"), "{text}");
    let cells = numbers(&text);
    assert!(cells[1] < cells[0] && cells[0] < cells[2]);
    assert!(cells[12] - cells[11] > 2.0 * (cells[2] - cells[1]));
    assert!(String::from_utf8(folder.run("predict model two.csv").stderr).unwrap().contains("x3"));
    assert!(folder.refused("predict model two.csv --interval 0.99").contains("199"));
}

#[test]
fn names_stay_text_in_every_report() {
    let folder = Folder::with_data();
    let renamed = |file: &str, header: &str| {
        let rows = folder.read(file);
        let labelled = rows.lines().skip(1).zip(0..).map(|(row, i)| format!("<i>{i},{row}\n"));
        folder.write(file, format!("id,{header}\n{}", labelled.collect::<String>()));
    };
    renamed("x.csv", "<script>a,</svg><i>b,c'<i>,\"d\"\"<i>\",\u{202e}e,f&lt;");
    renamed("y.csv", "<script>y,</svg><i>z,שלום");
    folder.write(
        "groups.csv",
        (0..40).fold("batch\n".to_owned(), |all, i| format!("{all}<i>{}\n", i % 8)),
    );
    for command in [
        "fit x.csv y.csv -o <i>model --groups groups.csv --block <i>=<script>a",
        "evaluate x.csv y.csv --groups groups.csv --block <i>=<script>a",
        "score <i>model x.csv y.csv",
    ] {
        folder.ok(&format!("{command} --report page.html"));
        let page = folder.read("page.html");
        assert!(page.contains("&#60;script&#62;y") && page.contains("שלום"), "{command}");
        for markup in ["<script", "<i>", "\u{202e}", "src=", "href=\"http"] {
            assert!(!page.contains(markup), "{command} leaves {markup}");
        }
        assert_eq!(page.matches("<svg").count(), page.matches("</svg>").count());
    }
}

#[test]
fn a_report_does_not_grow_with_the_rows_or_the_outputs() {
    let folder = Folder::new();
    for (rows, outputs) in [(200_000, 2), (30, 50_000)] {
        let sizes = format!("--samples {rows} --features 3 --outputs {outputs}");
        folder.ok(&format!("simulate --out . {sizes} --format npy"));
        folder.ok("fit x.npy y.npy -o model --method ridge --report page.html");
        assert!(folder.read("page.html").len() < 1_000_000);
    }
}
