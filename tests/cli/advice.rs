//! Following the advice of a refusal works. `python/tests/test_formats.py` does the same for
//! workbooks and Parquet.

use crate::{Folder, distance, numbers};

const FIT: &str = "--method ridge --lambda 0.1 -o model";
const ROWS: usize = 40;

/// The lines of a table, with a heading and cells in front.
fn beside(heading: &str, cell: impl Fn(usize) -> String, table: &str) -> String {
    let lead = |line: usize| line.checked_sub(1).map_or(heading.into(), &cell);
    table.lines().enumerate().map(|(line, rest)| format!("{},{rest}\n", lead(line))).collect()
}

fn named(table: &str) -> String {
    beside("id", |row| format!("s{row}"), table)
}

fn upside_down(table: &str) -> String {
    let (header, rows) = table.split_once('\n').unwrap();
    [header].into_iter().chain(rows.lines().rev()).map(|line| format!("{line}\n")).collect()
}

fn turned(table: &str) -> String {
    let rows: Vec<Vec<&str>> = table.lines().map(|line| line.split(',').collect()).collect();
    let column = |j: usize| Vec::from_iter(rows.iter().map(|row| row[j])).join(",") + "\n";
    (0..rows[0].len()).map(column).collect()
}

/// Other files than the clean `x.csv` and `y.csv`, for the same model.
struct Case {
    x: String,
    y: String,
    options: &'static str,
    advice: &'static str,
}

fn case(x: &str, y: &str, advice: &'static str) -> Case {
    Case { x: x.into(), y: y.into(), options: "", advice }
}

fn cases(x: &str, y: &str) -> Vec<Case> {
    let counted = |heading, table: &str| beside(heading, |row| (row + 1).to_string(), table);
    let coded = |table: &str| beside("IID", |row| (900 + row * 37 % 101).to_string(), table);
    let lots = |width: usize, table| beside("id", |row| format!("Lot {row:0width$}"), table);
    let repeats = |period: usize, table| beside("id", |row| format!("s{}", row % period), table);
    let second_line = |line: &str, table: &str| table.replacen('\n', &format!("\n{line}\n"), 1);
    let genes = |annotations: &str| turned(&second_line(annotations, &named(x)));
    let first_output =
        |row: usize| y.lines().nth(row + 1).unwrap().split(',').next().unwrap().into();
    let transposed =
        |x: String, advice| Case { options: "--transpose x", ..case(&x, &named(y), advice) };
    vec![
        case(
            &counted("FID", &counted("IID", x)),
            &counted("FID", &counted("IID", y)),
            "--ignore IID",
        ),
        case(&counted("FID", &coded(x)), &counted("FID", &coded(y)), "--ignore IID"),
        case(&counted("Obs", x), y, "--ignore Obs"),
        case(&beside("copy", first_output, x), y, "--ignore copy"),
        case(&beside("tag", |row| format!("EUR {row}.5"), x), y, "--labels yes,no"),
        case(
            &named(&beside("soil", |row| ["clay", "sand"][row % 2].into(), x)),
            y,
            "--ignore soil",
        ),
        case(&lots(1, x), &lots(2, y), "--pair-by position"),
        case(&repeats(4, x), &repeats(5, y), "--pair-by position"),
        case(&named(x), &upside_down(&named(y)), "--pair-by label"),
        case(&(named(x) + "spare,1,2,3,4,5,6\n"), &named(y), "--join inner"),
        case(&second_line("m,m,m,s,s,s", x), &second_line("g,g,g", y), "--skip-rows 2"),
        case(&second_line("m,m,m,s,s,s", x), y, "--skip-rows x:2"),
        case(x, &second_line("g,g,g", y), "--skip-rows y:2"),
        case(&turned(&named(x)), &named(y), "--transpose x"),
        case(&named(x), &turned(&named(y)), "--transpose y"),
        case(&turned(&named(x)), &turned(&named(y)), "--transpose both"),
        transposed(genes("symbol,Aa,Bb,Cc,Dd,Ee,Ff"), "--ignore symbol"),
        transposed(
            genes("symbol,Aa,Bb,Cc,Dd,Ee,Ff\nstrand,up,up,NA,down,up,up"),
            "--ignore symbol,strand",
        ),
        transposed(turned(&(named(x) + "note,a,b,c,d,e,f\n")), "--ignore note"),
        transposed(genes("Length,1200,900,4100,770,2300,1500"), "--ignore Length"),
    ]
}

#[test]
fn the_advised_option_gives_the_model_of_the_clean_files() {
    let folder = Folder::with_data();
    folder.ok(&format!("fit x.csv y.csv {FIT}"));
    let expected = numbers(&folder.ok("predict model x_new.csv"));
    for Case { x, y, options, advice } in cases(&folder.read("x.csv"), &folder.read("y.csv")) {
        folder.write("odd_x.csv", x);
        folder.write("odd_y.csv", y);
        let fit = format!("fit odd_x.csv odd_y.csv {options} {FIT}");
        let refusal = folder.refused(&fit);
        assert!(refusal.contains(advice.split(' ').next().unwrap()), "{advice}: {refusal}");
        folder.ok(&format!("{fit} {advice}"));
        let found = numbers(&folder.ok("predict model x_new.csv"));
        assert!(distance(&found, &expected) < 1e-9, "{advice}");
    }
}

#[test]
fn the_advised_option_lets_a_doubted_column_or_row_be_used() {
    let folder = Folder::with_data();
    let x = folder.read("x.csv");
    let soils = named(&beside("soil", |row| ["clay", "sand"][row % 2].into(), &x));
    let first_row = x.lines().nth(1).unwrap();
    let cases = [
        (beside("dose", |row| row.to_string(), &x), "--keep dose", 7),
        (beside("dose", |row| row.to_string(), &x), "--labels no", 7),
        (soils, "--categorical soil", 8),
        (x.replacen(first_row, "0,0,0,0,0,0", 1), "--header yes", 6),
    ];
    for (x, advice, features) in cases {
        folder.write("odd.csv", x);
        let fit = format!("fit odd.csv y.csv {FIT}");
        let refusal = folder.refused(&fit);
        assert!(refusal.contains(advice.split(' ').next().unwrap()), "{advice}: {refusal}");
        let record = folder.json(&format!("{fit} {advice}"));
        assert_eq!([&record["n_samples"], &record["n_features"]], [ROWS, features], "{advice}");
    }
}

#[test]
fn labels_that_repeat_are_not_advised_to_pair() {
    let folder = Folder::new();
    folder.write("x.csv", "id,a\np,1.5\np,2.5\nq,0.5\n");
    folder.write("y.csv", "id,y\nq,1.5\np,3.5\np,0.5\n");
    folder.write("short.csv", "id,y\nq,1.5\np,3.5\n");
    for y in ["y.csv", "short.csv"] {
        let refusal = folder.refused(&format!("fit x.csv {y} {FIT}"));
        assert!(!refusal.contains("--pair-by label") && !refusal.contains("--join"), "{refusal}");
    }
}

#[test]
fn groups_in_another_order_pair_as_advised_beside_one_table() {
    let folder = Folder::with_data();
    let table = named(&folder.read("x.csv"));
    let groups = named(&String::from_iter((0..=ROWS).map(|line| match line {
        0 => "run\n".into(),
        _ => format!("r{}\n", (line - 1) / 15),
    })));
    folder.write("table.csv", table);
    folder.write("groups.csv", &groups);
    folder.write("other.csv", upside_down(&groups));
    let fit = format!("fit table.csv --targets x1 --lags 0,1 {FIT}");
    for command in [fit.as_str(), "predict model table.csv"] {
        let expected = folder.ok(&format!("{command} --groups groups.csv"));
        let command = format!("{command} --groups other.csv");
        assert!(folder.refused(&command).contains("--pair-by label"));
        assert_eq!(folder.ok(&format!("{command} --pair-by label")), expected);
    }
}
