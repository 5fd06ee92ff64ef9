//! Compressed text, workbooks and Parquet. pandas, pyarrow and openpyxl wrote the samples.

#![cfg(all(feature = "gzip", feature = "parquet", feature = "xlsx"))]

use std::io::Write;

use crate::common::*;
use twolayer_files::faer::mat;
use twolayer_files::*;

const PANDAS: &[u8] = include_bytes!("../samples/pandas.parquet");
const ARROW: &[u8] = include_bytes!("../samples/arrow.parquet");
/// Four rows of `a`, beside times of several types that all fall.
const FALLING: &[u8] = include_bytes!("../samples/falling.parquet");
/// Four rows, twelve hours apart, under two levels of names.
const TUPLES: &[u8] = include_bytes!("../samples/tuples.parquet");
const BOOK: &[u8] = include_bytes!("../samples/book.xlsx");

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).and_then(|()| encoder.finish()).unwrap()
}

#[test]
fn gzip_is_read_whole_or_not_at_all() {
    let text = plain("a,b,c\n");
    let members = [gzip(&text[..99]), gzip(&text[99..])].concat();
    is_measurements(read(&members), "a,b,c");
    let bytes = gzip(&text);
    for length in 2..bytes.len() {
        refused(read(&bytes[..length]), "gzip file is damaged");
    }
}

#[test]
fn a_workbook_gives_its_one_table() {
    let table = read(BOOK).unwrap();
    assert_eq!(table.names().unwrap(), ["price", "wet", "acid"]);
    assert_eq!(table.labels().unwrap().values, ["2031-03-01", "2031-03-02 10:30:00", "2031-03-03"]);
    let expected = [1.5, 1.0, 0.5, 2.25, 0.0, f64::NAN, -3.0, 1.0, 2.5];
    assert_eq!(cells(&table), expected.map(|value| (!value.is_nan()).then_some(value)));
    refused(Ok(table), "line 5, column \"acid\": the value is missing");
}

#[test]
fn a_sheet_is_chosen_by_name() {
    let sheet = |name: &str| ReadOptions { sheet: Some(name.into()), ..Default::default() };
    refused(
        read(include_bytes!("../samples/two-tables.xlsx")),
        "\"Harvest\", \"Pilot\"; choose one",
    );
    refused(read_with(BOOK, &sheet("Third")), "no sheet \"Third\", only \"Read me\"");
    refused(read_with(BOOK, &sheet("pilot")), "\"#DIV/0!\" is not a finite number");
    let second_row = ReadOptions { skip_rows: vec![2..=2], ..sheet("Pilot") };
    refused(read_with(BOOK, &second_row), "--decimal");
    let table = read_with(BOOK, &ReadOptions { decimal: Some(DecimalMark::Comma), ..second_row });
    assert_eq!(table.unwrap().values().unwrap(), mat![[2.0, 1.5]]);
}

#[test]
fn parquet_keeps_its_index_its_levels_and_every_digit() {
    let options =
        ReadOptions { aside: list("batch"), categorical: list("site"), ..Default::default() };
    let data =
        Dataset::from_file(&Files::new().save("x", PANDAS), &list("acid"), &options).unwrap();
    assert_eq!(data.x.names().unwrap(), ["price", "count", "wet", "site"]);
    let expected =
        mat![[1.5, 7.0, 1.0, 1.0], [2.25, 4_294_967_295.0, 0.0, 0.0], [-3.0, 0.0, 1.0, 1.0]];
    assert_eq!(data.x.values().unwrap(), expected);
    assert_eq!(levels(&data.x), [(3, list("7,north"))]);
    assert_eq!(
        data.keys("batch", "").unwrap(),
        ["9007199254740992", "9007199254740993", "9007199254740994"]
    );
    let labels = data.x.labels().unwrap();
    assert_eq!(
        (labels.values[1].as_str(), labels.first_out_of_order()),
        ("2031-03-02 10:30:00", Some(2))
    );
    assert_eq!(cells(&data.y), [Some(0.5), None, Some(2.5)]);
    refused(Ok(data.y), "row 2, column \"acid\": the value is missing");
}

#[test]
fn parquets_logical_types_are_honoured() {
    refused(read(ARROW), "it is a list");
    let options = ReadOptions { aside: list("big,tags"), ..Default::default() };
    let table = read_with(ARROW, &options).unwrap();
    assert_eq!(table.values().unwrap(), mat![[1.5, 12.34], [-2.0, -0.05], [0.25, 1000.0]]);
    assert_eq!(table.labels().unwrap().values, ["2031-03-01", "2031-03-02", "2031-03-03"]);
    assert_eq!(table.keys("big", "").unwrap(), ["18446744073709551615", "1", "2"]);
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    for whole in [PANDAS, ARROW, BOOK] {
        for length in (8..whole.len()).step_by(97) {
            refused(read(&whole[..length]), "damaged, truncated");
        }
    }
}

#[test]
fn a_list_is_no_level_and_no_group() {
    let options =
        ReadOptions { aside: list("big"), categorical: list("tags"), ..Default::default() };
    refused(read_with(ARROW, &options), "it is a list");
    let refusal = read(ARROW).unwrap().values().unwrap_err().to_string();
    assert!(refusal.contains("--ignore") && !refusal.contains("--categorical"), "{refusal}");
    let table = read_with(ARROW, &ReadOptions { aside: list("tags"), ..Default::default() });
    assert!(table.unwrap().keys("tags", "").unwrap_err().to_string().contains("it is a list"));
}

#[test]
fn a_typed_index_has_the_order_of_its_values() {
    let years = include_bytes!("../samples/year-index.parquet");
    let elapsed = include_bytes!("../samples/elapsed-index.parquet");
    for (bytes, fall) in [(&years[..], "(1952) comes after 1953"), (elapsed, "(172800 s) comes")] {
        let refusal = read(bytes).unwrap().check_order(None, None).unwrap_err().to_string();
        assert!(refusal.starts_with(&format!("row 4 {fall}")), "{refusal}");
        assert!(read(bytes).unwrap().check_order(None, Some(&[0, 0, 0, 1])).is_ok());
        let rising = ReadOptions { skip_rows: vec![3..=3], ..Default::default() };
        assert!(read_with(bytes, &rising).unwrap().check_order(None, None).is_ok());
    }
}

#[test]
fn typed_dates_that_are_left_out_must_not_fall_but_a_duration_may() {
    for name in ["quarter", "week", "year", "old", "gap", "elapsed"] {
        // As levels, the other times tell nothing of the order.
        let mut others = list("quarter,week,year,old,gap,elapsed");
        others.retain(|other| other != name);
        let options = ReadOptions { aside: list(name), categorical: others, ..Default::default() };
        let order = read_with(FALLING, &options).unwrap().check_order(None, None);
        assert_eq!(order.err().map(|fall| fall.row), (name != "elapsed").then_some(1), "{name}");
    }
}

#[test]
fn midnight_is_the_same_label_and_level_in_parquet_as_in_text() {
    let files = Files::new();
    let options = ReadOptions { categorical: list("shift"), ..Default::default() };
    let x = files.save("x", TUPLES);
    // As pandas writes them, and as a workbook gives them.
    for (between, midnight) in [(" ", " 00:00:00"), (" ", ""), ("T", "T00:00:00.000000")] {
        let day =
            |day| format!("2031-03-0{day}{midnight},1.5\n2031-03-0{day}{between}12:00:00,2.5\n");
        let y = files.save("y", format!(",y\n{}{}", day(1), day(2)));
        let data = Dataset::from_files((&x, &options), (&y, &options), Pairing::Checked).unwrap();
        assert_eq!(data.x.labels().unwrap().values[0], "2031-03-01 00:00:00");
        assert_eq!(levels(&data.x), [(2, list("2031-03-01,2031-03-01 12:00:00"))]);
    }
    let known = list("2031-03-01 00:00:00,2031-03-01 12:00:00");
    let known_levels = vec![twolayer_model::Category { column: 2, levels: known.clone() }];
    let table = Table::read_inputs(
        &x,
        None,
        3,
        &ReadOptions { categorical: list("x3"), known_levels, ..options },
    );
    assert_eq!(levels(&table.unwrap()), [(2, known)]);
}

#[test]
fn tuples_are_named_as_in_python_and_found_under_either_name() {
    assert_eq!(read(TUPLES).unwrap().names().unwrap(), ["p x", "it's", "shift"]);
    let files = Files::new();
    let names = ["(\"it's\", '')", "('p', 'x')"].map(String::from);
    let table = Table::read_inputs(&files.save("x", TUPLES), Some(&names), 2, &Default::default());
    assert_eq!(cells(&table.unwrap())[..2], [Some(1.0), Some(1.5)]);
    let others = ["(a, b)", "a b", "(1)", "1"].map(String::from);
    assert_eq!(select_columns(&others, &list("A B,1.0")).unwrap(), [1, 3]);
}

#[test]
fn rows_of_parquet_are_passed_over_and_keep_their_numbers() {
    let options = ReadOptions { skip: 1, aside: list("batch,site"), ..Default::default() };
    let table = read_with(PANDAS, &options).unwrap();
    assert_eq!(table.labels().unwrap().values[0], "2031-03-02 10:30:00");
    refused(Ok(table), "row 2, column \"acid\"");
    refused(read_with(PANDAS, &ReadOptions { skip: 3, ..options }), "no rows");
}

#[test]
fn a_name_needs_a_saved_value() {
    let book = include_bytes!("../samples/unsaved-name.xlsx");
    refused(read(book), "line 1, column 2: its formula has no saved value");
    refused(read(plain("#UNSAVED!,#UNSAVED!,#UNSAVED!\n")), "line 1, column 1: its formula");
    let unnamed = read_with(book, &ReadOptions { skip: 1, ..Default::default() });
    assert_eq!(unnamed.unwrap().values().unwrap().shape(), (3, 3));
}
