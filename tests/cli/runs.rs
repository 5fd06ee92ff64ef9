//! Lags, and the order and the runs of the rows that they read.

use crate::Folder;
use crate::advice::{beside, named};

const FIT: &str = "--targets y --lags 0,1 --method ridge --lambda 1e-9 -o model";

/// Two sites of twenty days, in which y is the input of the day before. `lead` is the header of
/// the site and the date.
fn table(lead: &str, days: impl Iterator<Item = usize> + Clone) -> String {
    let input = |site: usize, day: usize| ((day * day * 37 + site * 11) % 101) as f64 / 10.0 + 0.05;
    let row = |site: usize, day: usize| {
        let cells = lead.replace("site", &format!("s{site}"));
        let cells = cells.replace("date", &format!("2031-03-{day:02}"));
        let output = if day == 1 { "NA".into() } else { input(site, day - 1).to_string() };
        format!("{cells},{},{output}\n", input(site, day))
    };
    let rows = (0..2).flat_map(|site| days.clone().map(move |day| row(site, day)));
    format!("{lead},x,y\n{}", rows.collect::<String>())
}

#[test]
fn dates_may_start_again_in_each_group_but_not_fall_within_one() {
    let folder = Folder::new();
    for (lead, options) in
        [("date,site", "--groups site"), ("site,date", "--groups site --ignore date")]
    {
        folder.write("rising.csv", table(lead, 1..=20));
        folder.write("falling.csv", table(lead, (1..=20).rev()));
        let record = folder.json(&format!("fit rising.csv {options} {FIT}"));
        assert!(record["validation"]["r2"].as_f64().unwrap() > 0.999_999);
        folder.ok("predict model rising.csv --groups site");
        for command in [
            format!("fit falling.csv {options} {FIT}"),
            format!("evaluate falling.csv {options} --targets y --lags 1 --folds 2"),
            "predict model falling.csv --groups site".into(),
            "score model falling.csv --groups site".into(),
        ] {
            let refusal = folder.refused(&command);
            assert!(refusal.contains("row 2 (2031-03-19) comes after 2031-03-20"), "{refusal}");
        }
    }
}

#[test]
fn dates_that_start_again_call_for_groups() {
    let folder = Folder::new();
    folder.write("table.csv", table("date,site", 1..=20));
    assert!(folder.refused(&format!("fit table.csv --ignore site {FIT}")).contains("--groups"));
    folder.ok("fit table.csv --ignore site --targets y --lags 0 -o model");
}

#[test]
fn ignored_dates_in_no_order_say_nothing_of_the_rows() {
    let folder = Folder::new();
    folder.write("table.csv", table("site,date", (1..=20).map(|day| day * 7 % 20 + 1)));
    folder.ok(&format!("fit table.csv --groups site --ignore date {FIT}"));
}

#[test]
fn only_absent_groups_are_said_to_be_absent() {
    let folder = Folder::new();
    folder.write("table.csv", table("site", 1..=20));
    folder.ok(&format!("fit table.csv --groups site {FIT}"));
    for (options, is_noted) in [("", true), ("--groups site", false)] {
        let output = folder.run(&format!("score model table.csv --report page.html {options}"));
        assert!(output.status.success());
        assert_eq!(String::from_utf8_lossy(&output.stderr).contains("without --groups"), is_noted);
    }
}

#[test]
fn a_negative_lag_is_refused_as_such() {
    let output = Folder::new().run("fit x.csv y.csv -o model --lags -2,-1,0");
    assert!(String::from_utf8_lossy(&output.stderr).contains("0 or more"), "{output:?}");
}

#[test]
fn dates_tell_the_order_beside_a_gap_and_from_the_file_of_outputs() {
    let folder = Folder::with_data();
    let date = |row: usize| match row {
        0 | 39 => String::new(),
        _ => format!("{:02}/{:02}/31", 1 + row / 20, 1 + row % 20),
    };
    let y = folder.read("y.csv");
    let fit = "fit x.csv Y --lags 0,1 --method ridge --lambda 0.1 -o model --json";
    let expected = folder.ok(&fit.replace('Y', "y.csv"));
    folder.write("rising", beside("date", date, &y));
    folder.write("falling", beside("date", |row| date(39 - row), &y));
    assert_eq!(folder.ok(&fit.replace('Y', "rising")), expected);
    for command in [
        fit,
        "fit x.csv Y --split forward -o other",
        "score model x.csv Y",
        "predict model x.csv --known Y",
    ] {
        folder.ok(&command.replace('Y', "rising"));
        let refusal = folder.refused(&command.replace('Y', "falling"));
        assert!(refusal.contains("row 3 (02/18/31) comes after 02/19/31"), "{refusal}");
    }
    // The inputs' own dates come first.
    folder.write("x.csv", beside("date", date, &folder.read("x.csv")));
    folder.ok(&format!("{} --pair-by position", fit.replace('Y', "falling")));
}

#[test]
fn ignored_dates_of_a_few_rows_say_nothing_of_the_others() {
    let folder = Folder::with_data();
    let date = |row: usize| if row % 9 == 4 { format!("{}-03-01", 2040 - row) } else { "".into() };
    folder.write("table.csv", named(&beside("repaired", date, &folder.read("x.csv"))));
    folder.ok(&format!("fit table.csv --ignore repaired {}", FIT.replace(" y ", " x6 ")));
}
