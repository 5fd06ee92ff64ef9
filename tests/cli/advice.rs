//! Following the advice of a refusal works. `python/tests/test_advice.py` does the same for Python,
//! and with `test_formats.py` for workbooks, arrays and Parquet.

use crate::{Folder, distance, fixture, numbers, with_gaps};

const FIT: &str = "--method ridge --lambda 0.1 -o model";
const ROWS: usize = 40;

/// The lines of a table, with a heading and cells in front.
pub fn beside(heading: &str, cell: impl Fn(usize) -> String, table: &str) -> String {
    let lead = |line: usize| line.checked_sub(1).map_or(heading.into(), &cell);
    table.lines().enumerate().map(|(line, rest)| format!("{},{rest}\n", lead(line))).collect()
}

pub fn named(table: &str) -> String {
    beside("id", |row| format!("s{row}"), table)
}

pub fn upside_down(table: &str) -> String {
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

/// Provokes a refusal with these words, and gives what the command that follows its advice prints.
fn follow(folder: &Folder, refused: &str, words: &str, followed: &str) -> String {
    let output = folder.run(refused);
    let refusal = String::from_utf8_lossy(&output.stderr);
    assert!(matches!(output.status.code(), Some(1 | 2)), "{refused}: {output:?}");
    assert!(refusal.contains(words), "{refused}: {refusal}");
    folder.ok(followed)
}

/// A table with one more line, which becomes line `number`.
fn with_line(table: &str, number: usize, line: &str) -> String {
    let mut lines = Vec::from_iter(table.lines());
    lines.insert(number - 1, line);
    lines.join("\n") + "\n"
}

pub fn without_line(table: &str, number: usize) -> String {
    let others = table.lines().enumerate().filter(|(index, _)| index + 1 != number);
    others.map(|(_, line)| format!("{line}\n")).collect()
}

/// A table of one column.
fn column(heading: &str, cell: impl Fn(usize) -> String) -> String {
    format!("{heading}\n{}", String::from_iter((0..ROWS).map(|row| cell(row) + "\n")))
}

/// The clean files, and others that are at fault in one way each.
fn odd_files() -> Folder {
    let folder = Folder::with_data();
    let (x, y) = (folder.read("x.csv"), folder.read("y.csv"));
    let soil = |row: usize| String::from(["clay", "sand"][row % 2]);
    let first_output = |row: usize| numbers(&y)[3 * row].to_string();
    let weights = column("w", |row| format!("{}.5", row * row % 7));
    let other_last = |table: &str| named(table).replace("s39,", "t39,");
    let files = [
        ("named_x", named(&x)),
        ("turned_x", turned(&named(&x))),
        ("named_y", named(&y)),
        ("falling_y", upside_down(&named(&y))),
        ("relabelled_y", beside("id", |row| format!("s{}", ROWS - 1 - row), &y)),
        ("other_y", other_last(&y)),
        ("repeating_x", beside("id", |row| format!("s{}", row % 4), &x)),
        ("repeating_y", beside("id", |row| format!("s{}", row % 4), &y)),
        ("unsorted_y", upside_down(&beside("id", |row| format!("s{}", row % 4), &y))),
        ("priced_x", beside("tag", |row| format!("EUR {}.5", row / 2), &x)),
        ("priced_y", beside("tag", |row| format!("EUR {row}.5"), &y)),
        ("soil_x", named(&beside("soil", soil, &x))),
        (
            "worded_x",
            beside("mass", |row| if row == 5 { "six".into() } else { format!("{row}.5") }, &x),
        ),
        ("counted_x", beside("Obs", |row| (row + 1).to_string(), &x)),
        ("bare_x", without_line(&x, 1)),
        ("copy_x", beside("copy", first_output, &x)),
        ("units_x", with_line(&x, 2, "m,m,m,s,s,s")),
        ("odd_x", with_line(&x, 2, "900,910,920,930,940,950")),
        ("odd_turned_x", turned(&with_line(&named(&x), 2, "Length,1200,900,4100,770,2300,1500"))),
        ("longer_y", with_line(&named(&y), 2, "Length,1,2,3")),
        ("remark_x", with_line(&named(&x), 9, "#7,1.5,2.5,3.5,1.5,2.5,3.5")),
        ("tagged_x", named(&x).replace("s7,", "#7,")),
        ("numbered_x", x.replace("x1,x2,x3,x4,x5,x6", "0,1,2,3,4,5")),
        ("zeros_x", with_line(&without_line(&without_line(&x, 1), 1), 1, "0,1,2,3,4,5")),
        ("numbered_y", y.replace("y1,y2,y3", "0,1,2")),
        ("wavelengths_x", x.replace("x1,x2,x3,x4,x5,x6", "0.3,0.1,0.4,0.2,0.5,0.9")),
        ("commas_x", x.replace(',', ";").replace('.', ",")),
        ("commas_y", y.replace(',', ";").replace('.', ",")),
        ("whole_y", column("y", |row| (row * 5 % 13).to_string())),
        ("spaced_x", with_line(&x, 5, ",,,,,")),
        ("spaced_y", with_line(&y, 9, ",,")),
        ("blank_y", with_line(&without_line(&y, 9), 9, "")),
        ("gap_y", with_line(&without_line(&y, 9), 9, "NA,NA,NA")),
        ("w", weights.clone()),
        ("named_w", named(&weights)),
        ("falling_w", upside_down(&named(&weights))),
        ("relabelled_w", beside("id", |row| format!("s{}", ROWS - 1 - row), &weights)),
        ("other_w", other_last(&weights)),
        ("units_w", with_line(&weights, 2, "kg")),
        ("g", column("soil", soil)),
        ("wide_g", beside("site", soil, &column("soil", soil))),
        ("tiny_x", column("x1", |row| format!("{}e-120", numbers(&x)[6 * row]))),
        ("small_x", column("x1", |row| format!("{}e-99", numbers(&x)[6 * row]))),
        ("large_x", column("x1", |row| format!("{}e99", numbers(&x)[6 * row]))),
        ("who_x", named(&beside("who", |row| format!("p{row}"), &x))),
        ("series", {
            let wave = |row: usize, period: f64| ((row as f64 + 0.5) / period).sin().to_string();
            beside("a", |row| wave(row, 9.0), &column("y", |row| wave(row, 8.0)))
        }),
        ("pairs", String::from_iter((0..ROWS).map(|row| format!("{},{}\n", row * 7 % 11, 25)))),
        ("marks", column("a\tb", |row| format!("{},250\t{}", 1 + row * 7 % 11, row * 5 % 13))),
        ("spectrum_commas", "3,5\n2,25\n1,75\n".into()),
        ("spectrum", "variance\n3.5\n2.25\n1.75\n".into()),
    ];
    for (name, text) in files {
        folder.write(name, text);
    }
    folder.write("latin_x", [b"Pr\xfcfung\n\n", x.as_bytes()].concat());
    folder
}

/// The lines of a table of cases, each cut at `|`. In a later cell, `+` stands for the first one.
fn rows<const CELLS: usize>(table: &str) -> impl Iterator<Item = [String; CELLS]> {
    table.trim().lines().map(|line| {
        let cells = Vec::from_iter(line.split('|').map(str::trim));
        let cells = Vec::from_iter(cells.iter().map(|cell| cell.replace('+', cells[0])));
        cells.try_into().unwrap()
    })
}

#[test]
fn the_advice_on_files_gives_the_fit_that_was_meant() {
    // What is refused | the advice | what follows it | what that must equal
    let cases = "
        x.csv                       | give a second file    | + y.csv                   | x.csv y.csv
        x.csv                       | with --targets        | + --targets x6            | x.csv --targets x6:x6
        latin_x y.csv --encoding utf-8 | with --encoding    | latin_x y.csv --encoding latin1 | x.csv y.csv
        odd_x y.csv                 | --skip-rows x:2       | + --skip-rows x:2         | x.csv y.csv
        odd_x --targets x6          | --skip-rows 2         | + --skip-rows 2           | x.csv --targets x6
        remark_x y.csv              | --skip-rows x:9       | + --skip-rows x:9         | x.csv y.csv
        tagged_x y.csv              | or --labels yes       | + --labels yes,no         | x.csv y.csv
        numbered_x numbered_y       | --header yes          | + --header yes            | x.csv y.csv
        wavelengths_x y.csv         | use --header          | + --header yes            | x.csv y.csv
        bare_x y.csv --header yes   | use --header          | bare_x y.csv --header no  | x.csv y.csv
        commas_x commas_y --decimal . | with --decimal      | commas_x commas_y --decimal , | x.csv y.csv
        x.csv priced_y              | no,yes for Y alone    | + --labels no,yes         | x.csv y.csv
        priced_x y.csv              | --ignore leaves it    | + --ignore tag            | x.csv y.csv
        worded_x y.csv              | --ignore leaves a     | + --ignore mass           | x.csv y.csv
        copy_x y.csv                | use --labels yes      | + --labels yes,no         | x.csv y.csv
        who_x y.csv --categorical who | Leave it out        | who_x y.csv --ignore who  | x.csv y.csv
        spaced_x spaced_y           | remove them           | x.csv y.csv               | x.csv y.csv
        spaced_x spaced_y           | --pair-by position    | + --pair-by position      | x.csv y.csv
        x.csv blank_y               | NA for a missing      | x.csv gap_y               | x.csv gap_y
        named_x relabelled_y        | or --pair-by position | + --pair-by position      | x.csv y.csv
        repeating_x unsorted_y      | in one order          | repeating_x repeating_y   | x.csv y.csv
        named_x other_y             | if only their labels  | + --pair-by position      | x.csv y.csv
        named_x other_y             | use --join inner      | + --join inner            | x.csv y.csv --skip-rows 41
        named_x other_y --pair-by label | --join inner      | + --join inner            | x.csv y.csv --skip-rows 41
        x.csv falling_y --pair-by label | column of labels  | named_x falling_y --pair-by label | x.csv y.csv
        named_x falling_y --join inner --pair-by position | does not go with | named_x falling_y --join inner | x.csv y.csv
        named_x y.csv --weights falling_w    | in that order      | named_x y.csv --weights named_w | x.csv y.csv --weights w
        named_x named_y --weights falling_w  | --pair-by label    | + --pair-by label    | x.csv y.csv --weights w
        named_x y.csv --weights relabelled_w | --pair-by position | + --pair-by position | x.csv y.csv --weights w
        named_x y.csv --weights other_w      | same, use --pair-by position | + --pair-by position | x.csv y.csv --weights w
        named_x named_y --weights other_w --join inner | add one for each | named_x named_y --weights named_w --join inner | x.csv y.csv --weights w
        x.csv y.csv --weights units_w | one line of names   | x.csv y.csv --weights w   | x.csv y.csv --weights named_w
        x.csv y.csv --groups wide_g | must have one column  | x.csv y.csv --groups g    | soil_x y.csv --groups soil
        turned_x --targets x6 --transpose y | --transpose x | turned_x --targets x6 --transpose x | x.csv --targets x6
    ";
    let folder = odd_files();
    let fit = |files: &str| format!("fit {files} {FIT} --predictions held_out.csv");
    // Labels may be numbers, so only the last output is compared.
    let held_out = || {
        let last_cell = |line: &str| line.rsplit(',').next()?.parse::<f64>().ok();
        let text = folder.read("held_out.csv");
        Vec::from_iter(text.lines().skip(1).filter_map(last_cell).filter(|it| it.is_finite()))
    };
    for [refused, advice, followed, meant] in rows(cases) {
        follow(&folder, &fit(&refused), &advice, &fit(&followed));
        let found = held_out();
        folder.ok(&fit(&meant));
        assert!(found.len() >= ROWS - 1 && distance(&found, &held_out()) < 1e-9, "{followed}");
    }
}

#[test]
fn each_way_to_settle_a_doubt_gives_its_own_shape() {
    // What is refused | the advice | what follows it | the samples and the features
    let cases = "
        zeros_x zeros_x            | --header no    | + --header no --keep *  | 40 6
        pairs y.csv                | --delimiter ,  | + --delimiter ,         | 40 2
        pairs whole_y              | --decimal ,    | + --decimal ,           | 40 1
        pairs y.csv --decimal ,    | the same one   | pairs commas_y --decimal , | 40 1
        marks --targets b          | --decimal .    | + --decimal .           | 40 1
        marks --targets b          | --decimal ,    | + --decimal ,           | 40 1
        copy_x y.csv               | with --keep    | + --keep copy           | 40 7
        priced_x y.csv             | --categorical  | + --categorical tag     | 40 26
        who_x y.csv --categorical who | --as-given  | + --as-given            | 40 46
        tiny_x y.csv               | rescale it     | small_x y.csv           | 40 1
        odd_turned_x longer_y --transpose x | --header yes | + --header yes   | 41 6
    ";
    let folder = odd_files();
    let fit = |files: &str| format!("fit {files} {FIT} --json");
    for [refused, advice, followed, shape] in rows(cases) {
        let record = follow(&folder, &fit(&refused), &advice, &fit(&followed));
        let record: serde_json::Value = serde_json::from_str(&record).unwrap();
        assert_eq!(
            format!("{} {}", record["n_samples"], record["n_features"]),
            shape,
            "{followed}"
        );
    }
}

#[test]
fn the_advice_on_options_gives_a_command_that_runs() {
    // The command | what is refused | the advice | what follows it
    let cases = "
        fit x.csv y.csv -o m | --rank 2                    | reduced-rank, pls or pcr | --rank 2 --method reduced-rank
        fit x.csv y.csv -o m | --rank 2                    | reduced-rank, pls or pcr | --rank 2 --method pls
        fit x.csv y.csv -o m | --rank 2                    | reduced-rank, pls or pcr | --rank 2 --method pcr
        fit x.csv y.csv -o m | --lambda 1                  | such as ridge            | --lambda 1 --method ridge
        fit x.csv y.csv -o m | --method ridge --lambda 0,5 | with a point             | --method ridge --lambda 0.5
        fit x.csv y.csv -o m | --method criterion --lambda 1,2,3 | only ridge         | --method ridge --lambda 1,2,3
        fit x.csv y.csv -o m | --method ridge --lambda nan | 0.5 or 1e-3              | --method ridge --lambda 1e-3
        fit x.csv y.csv -o m | --method ridge --block a=x1:x3 | auto and nonlinear    | --method auto --block a=x1:x3
        fit x.csv y.csv -o m | --method ridge --block a=x1:x3 | auto and nonlinear    | --method nonlinear --block a=x1:x3
        fit x.csv y.csv -o m | --block x1:x3               | such as nir=             | --block nir=x1:x3
        fit x.csv y.csv -o m | --lags -1                   | 0 or more                | --lags 0
        fit x.csv y.csv -o m | --preprocess smooth         | snv or savgol:           | --preprocess snv,savgol:5:2:1
        fit x.csv y.csv -o m | --delimiter comma           | one ASCII character      | --delimiter ,
        fit x.csv y.csv -o m | --encoding klingon          | such as utf-8            | --encoding shift_jis
        fit x.csv y.csv -o m | --skip-rows 0               | 1,3-4                    | --skip-rows 1,3-4
        fit x.csv y.csv      | -o y.csv                    | choose another name      | -o another
        predict model        | x.csv -o p.xlsx             | .csv or .npy             | x.csv -o p.npy
        evaluate x.csv y.csv --method ridge | --baselines lasso | or none alone       | --baselines none
        evaluate x.csv y.csv --method ridge | --baselines lasso | pls, pcr, mean      | --baselines ridge,reduced-rank,pls,pcr,mean
        evaluate x.csv y.csv --method ridge --repeats 2 | --split blocks | --split random | --split random
        evaluate series --targets y --method ridge --repeats 2 | | a random split     | --split random
        train x.csv y.csv --optimiser proximal |           | needs --weight-decay     | --weight-decay 0.1
        train x.csv y.csv --optimiser proximal |           | or --held-out            | --held-out x_new.csv y_new.csv
        train x.csv y.csv --optimiser proximal | --weight-decay 1e-3 --steps 3 | more steps | --weight-decay 1e-3 --steps 9999
        train x.csv y.csv --optimiser proximal | --weight-decay 1e-3 --steps 3 | raise the  | --weight-decay 1000 --steps 3
        simulate --out s --samples 9 --outputs 2 | --setting fukumizu --decay 3 | \"paper\" | --setting paper --decay 3
        simulate --out s --samples 9 --outputs 2 | --true-rank 2 | \"fukumizu\"       | --true-rank 2 --setting fukumizu
        simulate --out s --samples 9 --outputs 2 | --setting fukumizu --signal-spectrum 1x3 | \"paper\" | --setting paper --signal-spectrum 1x3
        simulate --out s --samples 9 --outputs 2 | --decay 3 --signal-spectrum 1x3 | not both | --signal-spectrum 1x3
        simulate --out s --samples 9 --outputs 2 | --setting example-2 --features 3 | leave out | --setting example-2
    ";
    let folder = odd_files();
    folder.ok(&format!("fit x.csv y.csv {FIT}"));
    for [command, refused, advice, followed] in rows(cases) {
        follow(&folder, &format!("{command} {refused}"), &advice, &format!("{command} {followed}"));
    }
}

#[test]
fn no_option_is_advised_that_the_command_lacks_or_that_misses_the_file() {
    // What is refused | the end of the advice | what follows it | what that must equal
    let cases = "
        predict model counted_x | rows; leave it out with --ignore | + --ignore Obs  | predict model bare_x
        train soil_x y.csv      | column out with --ignore         | + --ignore soil | train x.csv y.csv
        train x.csv y.csv --optimiser descent --held-out units_x y.csv | with decimal points | train x.csv y.csv --optimiser descent --held-out named_x y.csv | train x.csv y.csv --optimiser descent --held-out x.csv y.csv
        risks --samples 9 --signal-spectrum 1x3 --feature-spectrum spectrum_commas | with decimal points | risks --samples 9 --signal-spectrum 1x3 --feature-spectrum spectrum | risks --samples 9 --signal-spectrum 1x3 --feature-spectrum 3.5,2.25,1.75
    ";
    let folder = odd_files();
    folder.ok(&format!("fit bare_x y.csv {FIT}"));
    for [refused, advice, followed, meant] in rows(cases) {
        assert_eq!(follow(&folder, &refused, &format!("{advice}\n"), &followed), folder.ok(&meant));
    }
}

#[test]
fn removing_the_line_that_is_named_gives_the_model_of_the_samples() {
    let folder = Folder::with_data();
    let fit = format!("fit table.csv --targets x6 {FIT}");
    let (table, cells) = (named(&folder.read("x.csv")), numbers(&folder.read("x.csv")));
    folder.write("table.csv", &table);
    let expected = folder.json(&fit);
    for (label, divisor, words) in
        [("Total", 1, "is labelled"), ("s40", 1, "is the sum"), ("s40", ROWS, "is the mean")]
    {
        let summary = |j: usize| cells[j..].iter().step_by(6).sum::<f64>() / divisor as f64;
        let summaries = String::from_iter((0..6).map(|j| format!(",{}", summary(j))));
        let summed = format!("{table}{label}{summaries}\n");
        folder.write("table.csv", &summed);
        let refusal = folder.refused(&fit);
        assert!(refusal.contains(words) && refusal.contains("remove it"), "{refusal}");
        let line = refusal.split(' ').find_map(|word| word.parse().ok()).unwrap();
        folder.write("table.csv", without_line(&summed, line));
        assert_eq!(folder.json(&fit), expected);
    }
}

#[test]
fn dates_are_sorted_or_given_their_runs_as_advised() {
    let folder = Folder::with_data();
    let dated = |period: usize, table: &str| {
        beside(
            "date",
            |row| format!("2031-{:02}-{:02}", 1 + row % period / 20, 1 + row % 20),
            table,
        )
    };
    let x = folder.read("x.csv");
    folder.write("sorted", dated(ROWS, &x));
    folder.write("falling", upside_down(&dated(ROWS, &x)));
    folder.write("twice", dated(20, &x));
    folder.write("runs", column("run", |row| format!("r{}", row / 20)));
    // What is refused | the advice | what follows it | what that must equal
    let cases = "
        falling --split forward | sort them     | sorted --split forward | x.csv --split forward
        falling --lags 0,1      | sort them     | sorted --lags 0,1      | x.csv --lags 0,1
        twice --lags 0,1        | give --groups | + --groups runs        | x.csv --lags 0,1 --groups runs
    ";
    let fit = |table: &str| format!("fit {table} --targets x6 {FIT} --json");
    for [refused, advice, followed, meant] in rows(cases) {
        assert_eq!(
            follow(&folder, &fit(&refused), &advice, &fit(&followed)),
            folder.ok(&fit(&meant))
        );
    }
}

#[test]
fn a_model_without_intervals_has_them_once_fitted_again() {
    let folder = Folder::with_data();
    std::fs::copy(fixture("model-v1").join("model.safetensors"), folder.path("old")).unwrap();
    folder.ok(&format!("fit x.csv y.csv --skip-rows 4-41 {FIT}"));
    for model in ["old", "model"] {
        let refusal = folder.refused(&format!("predict {model} x.csv --interval 0.8"));
        assert!(refusal.contains("fit it again") && refusal.contains("enough rows"), "{refusal}");
    }
    folder.ok(&format!("fit x.csv y.csv {FIT}"));
    let predict = "predict model x.csv --interval";
    let bounds = follow(&folder, &format!("{predict} 90"), "0.9", &format!("{predict} 0.9"));
    assert!(bounds.lines().next().unwrap().contains("upper"), "{bounds}");
}

#[test]
fn the_advice_on_gaps_in_the_inputs_works() {
    let folder = Folder::with_data();
    let (x, y) = (folder.read("x.csv"), folder.read("y.csv"));
    let cut = &x[..=x.rfind(',').unwrap()];
    let files = [
        ("one_gap", with_gaps(&x, |row, column| (row, column) == (4, 2))),
        ("no_column", with_gaps(&x, |_, column| column == 2)),
        ("no_row", named(&with_gaps(&x, |row, _| row == 4))),
        ("fewer_x", without_line(&x, 6)),
        ("fewer_y", without_line(&y, 6)),
        ("cut", cut.into()),
        ("spelled", format!("{cut}NA")),
    ];
    files.iter().for_each(|(name, text)| folder.write(name, text));
    let snv = "y.csv --preprocess snv";
    for (refused, words, followed) in [
        (
            "no_column y.csv",
            "\"x3\" is missing in every row; leave it out",
            "no_column y.csv --ignore x3",
        ),
        ("no_row y.csv", "row 5 (\"s4\"); remove that row", "fewer_x fewer_y"),
        (&format!("one_gap {snv}"), "leave that input out", &format!("one_gap {snv} --ignore x3")),
        (&format!("one_gap {snv}"), "remove that row", "fewer_x fewer_y --preprocess snv"),
        ("cut y.csv", "write NA", "spelled y.csv"),
    ] {
        follow(&folder, &format!("fit {refused} {FIT}"), words, &format!("fit {followed} {FIT}"));
    }
    follow(&folder, "predict model no_row", "remove that row", "predict model fewer_x");
    folder.ok(&format!("fit x.csv y.csv {FIT}"));
    for command in ["predict model X", "transform model X", "score model X y.csv"] {
        let [refused, followed] = ["one_gap", "x.csv"].map(|x| command.replace('X', x));
        follow(&folder, &refused, "line 6, column \"x3\": the value is missing", &followed);
    }
}

#[test]
fn the_advice_on_known_outputs_works() {
    let folder = Folder::with_data();
    folder.ok(&format!("fit x.csv y.csv {FIT}"));
    let y = folder.read("y.csv");
    let first = column("y1", |row| numbers(&y)[3 * row].to_string());
    folder.write("first", &first);
    folder.write("bare", without_line(&first, 1));
    folder.write("misnamed", first.replace("y1", "fat"));
    folder.write("units", with_line(&y, 2, "g,g,g"));
    for (refused, words, followed) in [
        ("bare", "name its columns", "first"),
        ("bare", "one for each output", "y.csv"),
        ("misnamed", "\"y1\"", "first"),
        ("units", "--skip-rows y:2", "units --skip-rows y:2"),
    ] {
        let predict = |known| format!("predict model x.csv --known {known}");
        let found = numbers(&follow(&folder, &predict(refused), words, &predict(followed)));
        assert_eq!(found[3], numbers(&y)[3]);
    }
    for command in
        ["score model x.csv y.csv", "evaluate x.csv y.csv --method ridge --baselines none"]
    {
        let known = |list| format!("{command} --known {list}");
        follow(&folder, &known("y1:y3"), "one must be known and one not", &known("y1:y2"));
        follow(&folder, &known("some"), "\"half\"", &known("half"));
    }
}

#[test]
fn a_model_has_factors_and_takes_known_outputs_once_fitted_again() {
    let folder = Folder::with_data();
    folder.copy_from(&fixture("model-v2"));
    folder.ok(&format!("fit x.csv y.csv {FIT}"));
    folder.write("known.csv", "u\n1.5\n0.5\nNA\n2.5\nNA\n");
    for (refused, followed) in [
        ("transform plain.safetensors new.csv", "transform model x.csv"),
        ("inspect plain.safetensors --loadings l.csv", "inspect model --loadings l.csv"),
        (
            "predict plain.safetensors new.csv --known known.csv",
            "predict model x.csv --known y.csv",
        ),
    ] {
        follow(&folder, refused, "fit it again", followed);
    }
    assert!(
        folder
            .refused("transform nonlinear.safetensors new.csv")
            .contains("nonlinear model has no factors")
    );
}

#[test]
fn what_a_sparse_file_cannot_do_a_dense_one_can() {
    let folder = crate::sparse::with_counts();
    // In the dense file, zeros become gaps, so no row may hold only zeros.
    folder.write(
        "dense.csv",
        beside("dose", |row| format!("{}.5", row * 7 % 11), &folder.read("dense.csv")),
    );
    for command in [
        format!("fit X y.csv --preprocess savgol:3:1:0 {FIT}"),
        format!("fit X y.csv --missing 0 {FIT}"),
        "train X y.csv".into(),
    ] {
        let [refused, followed] = ["x.mtx", "dense.csv"].map(|x| command.replace('X', x));
        follow(&folder, &refused, "as a dense", &followed);
    }
}

#[test]
fn the_advice_of_significance_works() {
    let folder = Folder::with_data();
    let test = "significance x.csv y.csv";
    follow(&folder, &format!("{test} --level 5"), "such as 0.05", &format!("{test} --level 0.05"));
    let with_rows = |count: usize| format!("{test} --inputs i.csv --skip-rows {}-41", count + 2);
    follow(&folder, &with_rows(5), "it needs 16 or more rows", &with_rows(16));
}

#[test]
fn groups_that_overlap_in_time_are_told_what_is_possible() {
    let folder = Folder::with_data();
    let x = folder.read("x.csv");
    let panel = |site: fn(usize) -> usize, day: fn(usize) -> usize| {
        let periods = beside("week", |row| format!("w{}", day(row) / 4), &x);
        let sites = beside("site", |row| format!("s{}", site(row)), &periods);
        beside("date", |row| format!("2031-03-{:02}", 1 + day(row)), &sites)
    };
    folder.write("by_site", panel(|row| row / 10, |row| row % 10));
    folder.write("by_time", panel(|row| row % 4, |row| row / 4));
    let fit = |table: &str, options: &str| format!("fit {table} --targets x6 {options} {FIT}");
    for table in ["by_site", "by_time"] {
        let refused = fit(table, "--groups site --lags 0,1 --ignore week --split forward");
        for (words, followed) in [
            ("leave out --split forward", fit(table, "--groups site --lags 0,1 --ignore week")),
            ("--fold-ids", fit(table, "--groups site --lags 0,1 --fold-ids week")),
            ("leave out --groups and --lags", fit("by_time", "--split forward --ignore site,week")),
        ] {
            follow(&folder, &refused, words, &followed);
        }
    }
}

#[test]
fn columns_that_a_fit_left_out_of_an_array_are_ignored_again() {
    let folder = crate::sparse::with_counts();
    for (options, column) in [("--ignore x1", "x1"), ("--ignore x6", "x6"), ("--groups x3", "x3")] {
        folder.ok(&format!("fit dense.csv y.csv {options} {FIT}"));
        let commands = ["predict model X", "score model X y.csv"];
        let expected = commands.map(|command| folder.ok(&command.replace('X', "dense.csv")));
        folder.ok(&format!("fit x.mtx y.csv {options} {FIT}"));
        let [predicted, scored] = commands.map(|command| {
            let refused = command.replace('X', "x.mtx");
            follow(&folder, &refused, "give --ignore", &format!("{refused} --ignore {column}"))
        });
        assert!(distance(&numbers(&predicted), &numbers(&expected[0])) < 1e-9);
        assert_eq!(scored, expected[1]);
    }
}

#[test]
fn rows_of_an_array_are_passed_over_as_advised() {
    let folder = crate::sparse::with_counts();
    folder.ok("simulate --out . --samples 40 --features 6 --outputs 3 --format npy");
    // What is refused | the advice | what follows it | what that must equal
    let cases = "
        x.csv y.npy --skip-rows 5 | --skip-rows x:3,y:2 | x.csv y.npy --skip-rows x:5,y:4 | x.csv y.csv --skip-rows 5
        x.npy y.csv --skip-rows 5 | --skip-rows x:3,y:2 | x.npy y.npy --skip-rows 4       | x.csv y.csv --skip-rows 5
        x.mtx y.csv --skip-rows 5 | --skip-rows x:3,y:2 | x.mtx y.npy --skip-rows 4       | dense.csv y.csv --skip-rows 5
        titled y.npy --skip 1,0 --skip-rows 6 | --skip-rows x:3,y:2 | titled y.npy --skip 1,0 --skip-rows x:6,y:4 | x.csv y.csv --skip-rows 5
        titled y.npy --skip 1     | --skip 1,0          | titled y.npy --skip 1,0         | x.csv y.csv
        turned.mtx y.csv --transpose x --skip 1 | --ignore x1 | turned.mtx y.csv --transpose x --ignore x1 | dense.csv y.csv --ignore x1
        turned.mtx units --transpose x --skip-rows 2 | --skip-rows y:2 | turned.mtx units --transpose x --skip-rows y:2 | dense.csv y.csv
    ";
    folder.write("titled", with_line(&folder.read("x.csv"), 1, "Harvest"));
    folder.write("units", with_line(&folder.read("y.csv"), 2, "g,g,g"));
    let fit = |files: &str| format!("fit {files} {FIT} --predictions held_out.csv");
    let held_out = || numbers(&folder.read("held_out.csv"));
    for [refused, advice, followed, meant] in rows(cases) {
        follow(&folder, &fit(&refused), &advice, &fit(&followed));
        let found = held_out();
        folder.ok(&fit(&meant));
        assert!(distance(&found, &held_out()) < 1e-9, "{followed}");
    }
}
