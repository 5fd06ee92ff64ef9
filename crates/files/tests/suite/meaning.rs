//! What cells stand for: levels, codes for a gap, and rows of means.

use crate::common::*;
use twolayer_files::faer::mat;
use twolayer_files::*;
use twolayer_model::Category;

fn missing(codes: &str) -> ReadOptions {
    ReadOptions { missing: list(codes), ..Default::default() }
}

fn dataset(text: &str, targets: &str) -> Result<Dataset, FileError> {
    Dataset::from_file(&Files::new().save("table", text), &list(targets), &Default::default())
}

#[test]
fn two_spellings_of_a_number_stay_two_levels_or_groups() {
    let rows = "1.5,1.1\n2.5,1.10\n0.5,1.20\n3.5,7.0\n4.5,7\n";
    let european = rows.replace(',', ";").replace('.', ",");
    let labelled: String = rows.lines().zip(0..).map(|(row, i)| format!("s{i},{row}\n")).collect();
    let cases = [
        (format!("a,plot\n{rows}"), "plot"),
        (format!("a;plot\n{european}"), "plot"),
        (labelled, "x2"),
    ];
    for (text, name) in cases {
        let categorical = ReadOptions { categorical: list(name), ..Default::default() };
        let table = read_with(&text, &categorical).unwrap();
        assert_eq!(levels(&table), [(1, list("1.1,1.10,1.2,7"))]);
        assert!(table.notes()[0].contains("\"1.1\", \"1.10\" are kept apart"));
        let table = read_with(&text, &ReadOptions { aside: list(name), ..Default::default() });
        assert_eq!(table.unwrap().keys(name, "").unwrap(), list("1.1,1.10,1.2,7,7"));
    }
    let (files, table) = (Files::new(), read("a\n1.5\n2.5\n0.5\n").unwrap());
    let groups = read_groups(&files.save("g", "1.1\n1.10\n2\n"), &table, Pairing::Checked);
    assert_eq!(groups.unwrap(), list("1.1,1.10,2"));
}

#[test]
fn new_rows_get_the_levels_of_the_model() {
    let known = list("0.10000000149011612,07,1.1,1.10,2");
    let options = ReadOptions {
        categorical: list("plot"),
        known_levels: vec![Category { column: 0, levels: known }],
        ..Default::default()
    };
    let files = Files::new();
    let cases = [
        ("1.10", "1.10"),
        ("1.1", "1.1"),
        ("7", "07"),
        ("02", "2"),
        ("0.1", "0.10000000149011612"),
        ("1.100", "1.100"),
        ("2\n02", "02,2"),
    ];
    for (cells, expected) in cases {
        let path = files.save("x", format!("plot\n{cells}\n"));
        let table = Table::read_inputs(&path, Some(&list("plot")), 1, &options).unwrap();
        assert_eq!(levels(&table), [(0, list(expected))], "{cells}");
    }
}

#[test]
fn a_single_is_the_decimal_that_it_stands_for() {
    for decimal in ["0.1", "-2.75", "1234.567", "0.0003"] {
        let single = f64::from(decimal.parse::<f32>().unwrap());
        assert_eq!(canonical_key(&single.to_string()), decimal);
    }
    for exact in ["16777218", "4194303.25", "0.30000000000000004"] {
        assert_eq!(canonical_key(exact), exact);
    }
}

#[test]
fn a_code_is_a_gap_in_any_spelling_but_not_in_a_name_or_a_label() {
    let text = "id,-9,q\n-9,-9.0,n.d.\n2,1.5,-9.5\n3,-9e0,-999\n";
    let table = read_with(text, &missing("-9,-999,n.d.")).unwrap();
    assert_eq!(cells(&table), [None, None, Some(1.5), Some(-9.5), None, None]);
    assert_eq!(table.names().unwrap(), ["-9", "q"]);
    assert_eq!(table.labels().unwrap().values, ["-9", "2", "3"]);
    refused(Ok(table), "line 2, column \"-9\": the value is missing");

    let european = read_with("p;q\n1,5;-99,9\n2,5;3,5\n", &missing("-99.9")).unwrap();
    assert_eq!(cells(&european), [Some(1.5), None, Some(2.5), Some(3.5)]);
    let mut array = Vec::new();
    write_npy(&mut array, mat![[f64::from(-99.9_f32), 1.0]].as_ref()).unwrap();
    assert_eq!(cells(&read_with(array, &missing("-99.9")).unwrap()), [None, Some(1.0)]);
}

#[test]
fn a_first_sample_of_codes_is_no_second_header() {
    for code in ["-999", "n.d."] {
        let text = with_line(&plain("a,b,c\n"), 2, &[code; 3].join(","));
        let table = read_with(text, &missing(code)).unwrap();
        assert_eq!(cells(&table)[..4], [None, None, None, Some(value(0, 0))]);
    }
}

#[test]
fn a_code_is_no_weight_but_may_be_a_group() {
    let options = ReadOptions { aside: list("w"), ..missing("99") };
    let table = read_with("a,w\n1.5,2\n2.5,99\n", &options).unwrap();
    assert!(table.numbers("w", "").unwrap_err().to_string().contains("line 3"));
    assert_eq!(table.keys("w", "").unwrap(), ["2", "99"]);
}

#[test]
fn a_last_row_of_means_is_refused_whatever_its_label() {
    let mean = |j| (0..ROWS).map(|i| value(i, j)).sum::<f64>() / ROWS as f64;
    let exact = format!("{},{},{}", mean(0), mean(1), mean(2));
    let rounded = format!("{:.2},{:.2},{:.2}", mean(0), mean(1), mean(2));
    let named = text("id,a,b,c\n", |i| format!("s{i},"));
    let cases = [
        (format!("{}{exact}\n", plain("a,b,c\n")), 2),
        (format!("{}\n{rounded}\n2.3,2.2,2.4\n", plain("a,b,c\n")), 3),
        (format!("{named}Moyenne,{rounded}\n"), 2),
        (format!("{named}n,24,24,24\nMW,{exact}\nSD,2.3,2.2,2.4\n"), 3),
    ];
    for (text, below) in cases {
        let words = format!("line {} is the mean of the samples", ROWS + below);
        refused(dataset(&text, "c").map(|data| data.x), &words);
    }
}

#[test]
fn a_centre_point_and_sparse_counts_are_samples() {
    // The centre's output is the others' mean too, to its last digit.
    let outputs = [41.3, 52.9, 47.1, 60.2, 44.4, 58.8, 49.5, 63.4];
    let corner = |i: usize| {
        let [a, b, c] = [0, 1, 2].map(|bit| (i >> bit & 1) as f64);
        format!("{},{},{},{}\n", 100.25 + 100.0 * a, 5.125 + 5.0 * b, 0.125 + c, outputs[i])
    };
    let design =
        format!("a,b,c,y\n{}150.25,7.625,0.625,52.2\n", String::from_iter((0..8).map(corner)));
    assert_eq!(dataset(&design, "y").unwrap().y.values().unwrap().nrows(), 9);

    let count =
        |i: usize, j: usize| if i < 190 && (i + j).is_multiple_of(23) { 1 + i % 9 } else { 0 };
    let row = |i| Vec::from_iter((0..30).map(|j| count(i, j).to_string())).join(",") + "\n";
    let names = Vec::from_iter((0..30).map(|j| format!("g{j}"))).join(",");
    assert!(
        dataset(&format!("{names}\n{}", String::from_iter((0..200).map(row))), "g0,g1").is_ok()
    );
}

#[test]
fn a_level_of_the_model_is_no_gap_in_new_rows() {
    let files = Files::new();
    let path = files.save("x", "region,a\nNA,1.5\nEU,2.5\n,0.5\nnull,3.5\n");
    for (known, expected) in [("EU,NA", Some(1.0)), ("AS,EU", None)] {
        let options = ReadOptions {
            categorical: list("region"),
            known_levels: vec![Category { column: 0, levels: list(known) }],
            ..Default::default()
        };
        let table = Table::read_inputs(&path, Some(&list("region,a")), 2, &options).unwrap();
        let codes = Vec::from_iter(cells(&table).into_iter().step_by(2));
        assert_eq!(codes, [expected, Some(0.0), None, None]);
    }
}

#[test]
fn a_moment_has_one_key_however_it_is_written() {
    let cases = [
        ("2031-03-01", "2031-03-01,2031-03-01 00:00:00,2031-03-01T00:00:00.000000"),
        ("2031-03-01 06:00:00", "2031-03-01 06:00,2031-03-01T06:00:00.000"),
        ("1659-03-01 06:00:00.250", "1659-03-01 06:00:00.250000"),
        ("2031-03-01 00:00:00+00:00", "2031-03-01T00:00:00Z,2031-03-01 09:00:00+09:00"),
        ("2031-03-01 00:00:00+00:00", "2031-03-01 00:00:00 UTC,2031-03-01T00:00:00.000+0000"),
        ("2031-03-01 06:00 north", "2031-03-01 06:00 north"),
    ];
    for (key, spellings) in cases {
        list(spellings).iter().for_each(|text| assert_eq!(canonical_key(text), key));
    }
}
