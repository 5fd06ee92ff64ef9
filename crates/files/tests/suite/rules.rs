//! What is a header, a remark, a label or a sample.

use crate::common::*;
use twolayer_files::*;

fn skipping(lines: &[u64]) -> ReadOptions {
    ReadOptions { skip_rows: lines.iter().map(|&line| line..=line).collect(), ..Default::default() }
}

fn labels(given: bool) -> ReadOptions {
    ReadOptions { labels: Some(given), ..Default::default() }
}

fn headed() -> ReadOptions {
    ReadOptions { header: Some(true), ..Default::default() }
}

#[test]
fn quantities_are_never_labels() {
    let forms = [
        "¥{}",
        "${}",
        "R$ {}",
        "EUR {}.5",
        "kr{}.25",
        "({})",
        "{} mg",
        "{}mg",
        "{} kg/m3",
        "{}%",
        "{}\u{a0}%",
        "{}°C",
        "1 {}00 kr",
        "<{}",
        "{}.26D-01",
        "{}.5 ± 0.1",
        "-{} dB",
        "EUR {}",
        "{}g",
        "{}Hz",
        "{}mL",
        "{}円",
    ];
    for form in forms {
        let text = text("price,a,b,c\n", |i| form.replace("{}", &(1 + i % 9).to_string()) + ",");
        refused(read(&text), "line 2, column \"price\"");
        is_measurements(read_with(&text, &labels(true)), "a,b,c");
    }
}

#[test]
fn names_that_hold_digits_are_labels_as_written() {
    let forms = [
        "B{}",
        "{}b",
        "{}E2x",
        "site {}",
        "#{}",
        "2031-03-{}",
        "{}.03.2031",
        "{}/3/2031",
        "10:{}",
        "{} Mar 2031",
        "2031-03-01 10:{}:00.5",
        "run_{}.5.csv",
        "TCGA-{}",
        "203103{}",
        "\"{}, High St\"",
    ];
    for form in forms {
        let label = |i: usize| form.replace("{}", &format!("{:02}", i + 1));
        let table = is_measurements(read(text("tag,a,b,c\n", |i| label(i) + ",")), "a,b,c");
        assert_eq!(
            table.labels().unwrap().values,
            Vec::from_iter((0..ROWS).map(|i| label(i).replace('"', "")))
        );
    }
    let table = read("id,a\n007,1.5\n9007199254740993,2.5\n1E5,0.5\n").unwrap();
    assert_eq!(table.labels().unwrap().values, ["007", "9007199254740993", "1E5"]);
}

#[test]
fn a_second_line_of_header_is_refused_by_its_line() {
    let dated = text("date,a,b,c\n", |i| format!("{}/1/2031,", 1 + i % 12));
    let cases = [
        (plain("a,b,c\n"), "mm,,kg"),
        (plain("a,b,c\n"), "1,mm,kg"),
        (plain("a,b,c\n"), "5,2,5"),
        (plain("a,b,c\n"), "0,0,0"),
        (text("id,a,b,c\n", |i| format!("s{i},")), "gain,1,2,1"),
        (plain("a,b,c\n"), "900.5,450.5,930.5"),
        (text(",a,b,c\n", |i| format!("{i},")), ",1.5,2.5,1.5"),
        (text(",a,b,c\n", |i| format!("{i},")), "gain,1.5,2.5,1.5"),
        (dated, "code,1.5,2.5,1.5"),
    ];
    for (clean, line) in cases {
        let text = with_line(&clean, 2, line);
        refused(read(&text), "--skip-rows 2");
        is_measurements(read_with(&text, &skipping(&[2])), "a,b,c");
    }
    let levels = with_line(&plain("nir,nir,nir\n"), 2, "1.25,2.75,4.25");
    refused(read(&levels), "--skip-rows 2");
    is_measurements(read_with(&levels, &skipping(&[2])), "nir,nir,nir");
    refused(read("y\nmg/L\n1.5\n2.5\n"), "lines 1 and 2");
    refused(read("p,q\ng/L,mg/L\n1.5,2\n2.5,3\n"), "lines 1 and 2");
}

#[test]
fn numbered_columns_are_no_sample_even_above_a_few_rows() {
    refused(read("1,2,3\n1.5,0.5,2.5\n2.5,3.5,1.25\n0.75,1.5,3.5\n"), "--header");
    refused(read("1,2,3\n4,0.5,2\n7,3.5,1\n"), "--header");
    refused(read("1,2\n".to_string() + &"2.5,0.5\n3.5,1.5\n".repeat(6)), "--header");
}

#[test]
fn an_ordinary_first_sample_is_kept() {
    let rows = |table: Result<Table, _>| table.unwrap().values().unwrap().nrows();
    for line in ["0.0,0.0,0.0", "5.0,2.0,5.0", "5,2.5,5", "900.5,2.5,1.5"] {
        assert_eq!(rows(read(with_line(&plain("a,b,c\n"), 2, line))), ROWS + 1, "{line}");
    }
    assert_eq!(rows(read_with(with_line(&plain("a,b,c\n"), 2, "5,2,5"), &headed())), ROWS + 1);
    let named = text("id,a,b,c\n", |i| format!("s{i},"));
    for line in ["blank,1.5,2.5,1.5", "s99,0,0,0"] {
        assert_eq!(rows(read(with_line(&named, 2, line))), ROWS + 1, "{line}");
    }
    let blanks = with_line(&with_line(&plain("a,b,c\n"), 2, "0,0,0"), 14, "0,0,0");
    assert_eq!(rows(read(blanks)), ROWS + 2);
    assert_eq!(rows(read(plain("0,0,0\n"))), ROWS + 1);
}

#[test]
fn gaps_in_the_other_rows_do_not_make_a_first_row_of_counts_odd() {
    let row = |i: usize| {
        let is_gap = |j: usize| i > 0 && (i + j).is_multiple_of(3);
        let cell = |j| if is_gap(j) { "NA".into() } else { ((7 * i + j * j) % 5).to_string() };
        Vec::from_iter((0..30).map(cell)).join(",") + "\n"
    };
    let names = Vec::from_iter((0..30).map(|j| format!("gene{j}"))).join(",");
    let table = read(format!("{names}\n{}", String::from_iter((0..ROWS).map(row)))).unwrap();
    assert_eq!(table.values_with_gaps().unwrap().shape(), (ROWS, 30));
    assert_eq!(cells(&read("a,b,c\n1,2,3\n6,NA,6\n").unwrap()).len(), 6);
}

#[test]
fn skipped_lines_keep_their_numbers_and_may_hold_anything() {
    let text = plain("\"TOA5,4711\na,b,c\nmm,\"s\nAvg,Avg,Smp\n");
    is_measurements(read_with(&text, &skipping(&[1, 3, 4])), "a,b,c");
    refused(
        read_with(with_line(&text, 9, "1,oops,2"), &skipping(&[1, 3, 4])),
        "line 9, column \"b\"",
    );
}

#[test]
fn an_index_is_left_out() {
    let count = |i: usize| format!("{i},");
    let cases = [
        text(",,a,b,c\n", |i| format!("{},{},", i / 4, i % 4)),
        text("level_0,index,a,b,c\n", |i| count(i).repeat(2)),
        text("level_0,level_1,a,b,c\n", |i| format!("{},{},", i / 4, i % 4)),
        text("#,a,b,c\n", count),
        text(",Unnamed: 0.1,Unnamed: 0,a,b,c\n", |i| count(i).repeat(3)),
        text("subject,sample,a,b,c\n", |i| format!("{},{},", i / 4, i % 4)),
        text("a,b,c\n", |i| format!("\"{}\",", i * 7 % ROWS + 1)),
        text("sampled,a,b,c\n", |i| format!("203103{:02}1030,", i + 1)),
    ];
    for text in cases {
        is_measurements(read(text), "a,b,c");
    }
    let table = read("a,Unnamed: 0,,b\n1.5,0,,2\n2.5,1,,3\n").unwrap();
    assert_eq!(table.names().unwrap(), ["a", "b"]);
    assert!(table.notes()[0].contains("\"Unnamed: 0\" labels the rows"));
}

#[test]
fn a_column_that_may_number_the_rows_is_refused_until_the_user_speaks() {
    let numberings: [fn(usize) -> usize; 3] = [|i| i + 1, |i| 1000 + i * i, |i| i * 7 % ROWS];
    for number in numberings {
        let text = text("Obs,a,b,c\n", |i| format!("{},", number(i)));
        refused(read(&text), "column \"Obs\" seems only to identify the rows");
        is_measurements(read_with(&text, &labels(true)), "a,b,c");
        for options in [labels(false), ReadOptions { keep: list("obs"), ..Default::default() }] {
            assert_eq!(read_with(&text, &options).unwrap().values().unwrap().ncols(), 4);
        }
        let data = pair(&text, &plain("").replace('.', "1.")).unwrap();
        is_measurements(Ok(data.without_columns(&list("Obs")).unwrap().x), "a,b,c");
    }
    refused(read(text("dose,t,a,b,c\n", |i| format!("0.5,{i},"))), "column \"t\"");
    let indicators = text("level_0,level_1,a,b,c\n", |i| format!("{},{},", i % 2, 1 - i % 2));
    let powers = text("t,t2,a,b,c\n", |i| format!("{i},{},", i * i));
    for text in [indicators, powers] {
        assert_eq!(read(text).unwrap().values().unwrap().ncols(), 5);
    }
    let unordered = text("X,a,b,c\n", |i| format!("{},", i * 31 % 73));
    assert_eq!(read(unordered).unwrap().values().unwrap().ncols(), 4);
}

#[test]
fn a_running_number_is_found_anywhere_from_any_start_and_without_a_name() {
    let second = |header, start: usize| text(header, |i| format!("0.5,{},", start + i * 7 % ROWS));
    refused(read(second("dose,RECORD,a,b,c\n", 4711)), "column \"RECORD\" seems only");
    assert_eq!(read(second("dose,year,a,b,c\n", 1947)).unwrap().values().unwrap().ncols(), 5);
    assert_eq!(read(second("dose,,a,b,c\n", 1)).unwrap().names().unwrap(), list("dose,a,b,c"));

    let bare = text("", |i| format!("{},", i + 1));
    refused(read(&bare), "column \"x1\" seems only");
    is_measurements(read_with(&bare, &labels(true)), "");
    let keep = ReadOptions { keep: list("x1"), ..Default::default() };
    assert_eq!(read_with(&bare, &keep).unwrap().values().unwrap().ncols(), 4);
}

#[test]
fn levels_of_an_index_are_refused_and_those_of_a_design_are_not() {
    let levels = |lead: fn(usize) -> String| text("field,plot,a,b,c\n", lead);
    let (files, index) = (Files::new(), levels(|i| format!("{},{},", 7 * (i / 4), 1 + i % 4)));
    let inputs = |ignored: &str| {
        let data = Dataset::from_file(&files.save("x", &index), &list("c"), &Default::default());
        data?.without_columns(&list(ignored)).map(|data| data.x)
    };
    refused(inputs(""), "column \"field\" seems only");
    refused(inputs("field"), "column \"plot\" seems only");
    assert_eq!(inputs("field,plot").unwrap().values().unwrap().ncols(), 2);

    refused(read(levels(|i| format!("{},{},", i / 2, 1 + i % 2))), "column \"field\" seems only");

    let worded = levels(|i| format!("f{},{},", i / 4, i % 4));
    refused(read(&worded), "column \"plot\" seems only");
    let grouped = ReadOptions { aside: list("field"), ..Default::default() };
    for text in [&index, &worded] {
        assert_eq!(read_with(text, &grouped).unwrap().values().unwrap().ncols(), 4);
    }
    let designs: [fn(usize) -> String; 3] = [
        |i| format!("{},{},", 150 + 10 * (i / 4), 5 * (i % 4)),
        |i| format!("{},{},", i / 2, i % 2),
        |i| format!("{},{},", i * i % 5, i % 12),
    ];
    for design in designs {
        assert_eq!(read(levels(design)).unwrap().values().unwrap().ncols(), 5);
    }
}

#[test]
fn remarks_are_never_data_and_the_last_may_be_the_header() {
    for header in [
        "# a,b,c\n",
        "#a,b,c\n",
        "# Made, last, \"week\n#\n# a,b,c\n# 1.5,7.5,3.5\n",
        "# x,y,z\na,b,c\n",
    ] {
        for delimiter in [",", " ", "\t"] {
            is_measurements(read(plain(header).replace(',', delimiter)), "a,b,c");
        }
    }
    is_measurements(read(plain("# 900 904 908\n").replace(',', " ")), "900,904,908");
    is_measurements(read(plain("# Second run\n").replace(',', " ")), "");
    is_measurements(read(plain("# 1.5,7.5,3.5\n")), "");
    let spaced = Files::new();
    let data =
        Dataset::from_file(&spaced.save("x", plain("# a b c\n")), &list("c"), &Default::default());
    assert_eq!(data.unwrap().x.values().unwrap(), faer::Mat::from_fn(ROWS, 2, value));
    for remark in ["# lamp changed, \"again", "#1.5,2.5,3.5", "# 1.5,2.5,3.5", "#"] {
        for line in [2, 9, ROWS + 2] {
            let table = is_measurements(read(with_line(&plain("a,b,c\n"), line, remark)), "a,b,c");
            assert_eq!(table.notes(), [format!("1 remark skipped, from line {line}")]);
        }
    }
    refused(read(with_line(&plain("a,b,c\n"), 5, "#N/A,2.5,3.5")), "line 5, column \"a\"");
}

#[test]
fn a_hash_among_labels_is_a_doubt() {
    let text = with_line(&text("id,a,b,c\n", |i| format!("s{i},")), 9, "#7,1.5,2.5,3.5");
    refused(read(&text), "line 9 could be a remark");
    is_measurements(read_with(&text, &skipping(&[9])), "a,b,c");
    assert_eq!(read_with(&text, &labels(true)).unwrap().labels().unwrap().values[7], "#7");
}

#[test]
fn a_sample_may_be_called_mean() {
    let named = text("id,a,b,c\n", |i| format!("s{i},"));
    let mean = |j| (0..ROWS).map(|i| value(i, j)).sum::<f64>() / ROWS as f64;
    for line in [2, 9, ROWS + 2] {
        for word in ["Mean", "Total"] {
            let table = read(with_line(&named, line, &format!("{word},2.17,7.33,3.41"))).unwrap();
            assert_eq!(table.labels().unwrap().values[line - 2], word);
        }
        let means = format!("Mean,{:.1},{:.1},{:.1}", mean(0), mean(1), mean(2));
        refused(
            read(with_line(&named, line, &means)),
            &format!("line {line} is labelled \"Mean\""),
        );
    }
    let blocks = "id,a,b\np,1.25,2\nq,2.25,4\nMean,1.75,3\nr,7.25,1\ns,9.25,9\nMean,8.25,5\n";
    refused(read(blocks), "line 4 is labelled");
}

#[test]
fn one_quoted_name_heads_one_column_of_decimal_commas() {
    let table = read("\"mg,dry\"\n3,25\n4,5\n").unwrap();
    assert_eq!(table.values().unwrap(), faer::mat![[3.25], [4.5]]);
}

#[test]
fn true_and_false_are_numbers() {
    let table = read("wet,b\nTrue,FALSE\nfalse,TRUE\n").unwrap();
    assert_eq!(table.values().unwrap(), faer::mat![[1.0, 0.0], [0.0, 1.0]]);
}

#[test]
fn a_legacy_encoding_is_named_and_can_be_given() {
    let bytes = b"m\xec\xef,v\xe1ha\n1.5,2\n";
    assert!(read(bytes).unwrap().notes()[0].contains("--encoding"));
    let given = |label: &str| ReadOptions {
        encoding: Encoding::for_label(label.as_bytes()),
        ..Default::default()
    };
    let table = read_with(bytes, &given("windows-1250")).unwrap();
    assert_eq!((table.names().unwrap(), table.notes()), (&list("měď,váha")[..], &[][..]));
    refused(read_with(bytes, &given("utf-8")), "not valid UTF-8");
    assert!(read("měď,váha\n1.5,2\n").unwrap().notes().is_empty());
}

#[test]
fn samples_may_be_columns() {
    let line = |lead: &str, cell: &dyn Fn(usize) -> String| {
        lead.to_string() + &(0..ROWS).map(cell).collect::<Vec<_>>().join("\t") + "\n"
    };
    let options = ReadOptions { transpose: true, ..Default::default() };
    for (corner, names) in [("gene\t", "a,b,c"), ("", "a,b,c"), ("nm\t", "900,902,904")] {
        let rows = list(names)
            .into_iter()
            .zip(0..)
            .map(|(name, j)| line(&(name + "\t"), &|i| value(i, j).to_string()));
        let text = format!(
            "# Exported\nAssay\n{}{}",
            line(corner, &|i| format!("s{i}")),
            rows.collect::<String>()
        );
        let table = is_measurements(read_with(&text, &options), names);
        assert_eq!(table.labels().unwrap().values[5], "s5");
    }
    refused(
        read_with(",p,q,r\na,1,2,3\nb,4,,6\n", &options),
        "the sample in column 3, column \"b\"",
    );
    refused(read_with(",p,q\na,1,2\nb,4\nc,5,6\nd,7,8\n", &options), "line 3 has 2");
}

#[test]
fn dates_out_of_order_are_found_in_any_unambiguous_form() {
    let cases = [
        ("2031-03-01|2031-03-01|2031-02-28|2031-01-01", Some(2)),
        ("20310301|20310228", Some(1)),
        ("203103011030|203103011029", Some(1)),
        ("2031-03-01|2031-03-01 10:00|2031-03-01T09:59:59.5", Some(2)),
        ("2031-03-01T10:00:00+02:00|2031-03-01T09:00:00Z", None),
        ("2031-03-01 10:00:00+01:00|2031-03-01 10:30:00+02:00", Some(1)),
        ("28.02.2031|01.03.2031|27.02.2031", Some(2)),
        ("12/31/2030|1/1/2031|1/13/2031|1/2/2031", Some(3)),
        ("9 Mar 2031|10 March 2031|1 Feb 2031", Some(2)),
        ("2031-12|2031-02", Some(1)),
        ("01/02/2031|02/01/2031", None),
        ("2031-03-02|s2|2031-03-01", None),
        ("2031032|2031031", None),
        ("3|2|1", None),
        ("|2031-03-02|NA|NaT|2031-03-01", Some(4)),
        ("2031-03-01||2031-03-02", None),
        ("20310302.0||20310301.0", Some(2)),
        ("04/30/31|04/29/31", Some(1)),
        ("1-May-31|30-Apr-31", Some(1)),
        ("12/31/49|6/30/69|1/13/70|12/31/99|1/13/00|1/13/30", None),
        ("1/13/00|12/31/99", Some(1)),
        ("24/12/28|25/01/03", None),
        ("1.2.3|1.2.2", None),
        ("2031Q4|2032Q1|2031Q3", Some(2)),
        ("2031-03-10/2031-03-16|2031-03-03/2031-03-09", Some(1)),
    ];
    for (dates, expected) in cases {
        let labels =
            Labels { heading: String::new(), values: dates.split('|').map(String::from).collect() };
        assert_eq!(labels.first_out_of_order(), expected, "{dates}");
    }
}
