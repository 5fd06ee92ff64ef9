//! Compressed text, workbooks and Parquet. pandas, pyarrow and openpyxl wrote the samples.

#![cfg(all(feature = "gzip", feature = "parquet", feature = "xlsx"))]

use std::io::Write;

use crate::common::*;
use twolayer_files::faer::mat;
use twolayer_files::*;

const PANDAS: &[u8] = include_bytes!("../samples/pandas.parquet");
const ARROW: &[u8] = include_bytes!("../samples/arrow.parquet");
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
    refused(read(ARROW), "\"[a list]\" is not a finite number");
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
