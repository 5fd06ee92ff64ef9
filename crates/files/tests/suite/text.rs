//! One table, as different programs and people write it.

use std::path::PathBuf;

use twolayer_files::faer::mat;
use twolayer_files::*;

fn saved(folder: &tempfile::TempDir, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
    let path = folder.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    path
}

fn read(bytes: impl AsRef<[u8]>) -> Result<Table, FileError> {
    Table::read(&saved(&tempfile::tempdir().unwrap(), "table.csv", bytes), &ReadOptions::default())
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(unit).collect()
}

#[test]
fn every_dialect_gives_the_same_table() {
    let tabs = "µg\tété\r\n1.5\t-2\r\n1234.25\t4\r\n0.5\t6\r\n";
    let dialects: [&[u8]; 19] = [
        "µg,été\n1.5,-2\n1234.25,4\n0.5,6".as_bytes(),
        "\u{feff}\"µg\",\"été\"\r1.5,-2\r1234.25,4\r0.5,6\r".as_bytes(),
        b"\xb5g;\xe9t\xe9\r\n1,5;-2\r\n1.234,25;4\r\n0,5;6\r\n;\r\n",
        &utf16(tabs, u16::to_le_bytes),
        &utf16(tabs, u16::to_be_bytes),
        "sep=|\nµg|été\n1.5|−2\n1234.25|4\n.5|6\n".as_bytes(),
        "Assay 7, repeated\n\nµg , été\n 1.5, -2\n\n\"1,234.25\", 4\n5e-1, +6\n".as_bytes(),
        "Assay;;\n;;\nµg;été;\n1,5;-2;\n1 234,25;4;\n0,5;6;\n".as_bytes(),
        "µg,été\n\"1,5\",-2\n\"1234,25\",4\n\"0,5\",6\n".as_bytes(),
        "# µg été\n1.5  -2\n1234.25 4\n  0.5 6\n".as_bytes(),
        ",µg,été\n0,1.5,-2\n1,1234.25,4\n2,0.5,6\n".as_bytes(),
        "\"µg\"\t\"été\"\n\"1\"\t1.5\t-2\n\"2\"\t1234.25\t4\n\"3\"\t0.5\t6\n".as_bytes(),
        "Sample ID,µg,été\n101,1.5,-2\n102,1234.25,4\n205,0.5,6\n".as_bytes(),
        "who,µg,été\n\"a;b\nc\",1.5,-2\nd,1234.25,4\ne,0.5,6\n".as_bytes(),
        ",sample,µg,été\n0,101,1.5,-2\n1,102,1234.25,4\n2,205,0.5,6\n".as_bytes(),
        "...1,who,µg,été\n1,a,1.5,-2\n2,b,1234.25,4\n3,c,0.5,6\n".as_bytes(),
        "µg,été,Sample\n1.5,-2,a\n1234.25,4,b\n0.5,6,c\n".as_bytes(),
        ",Unnamed: 0,µg,name,été\n0,0,1.5,a,-2\n1,1,1234.25,b,4\n2,2,0.5,c,6\n".as_bytes(),
        ",,\n,µg,été\n,1.5,-2\n,1234.25,4\n,0.5,6\n".as_bytes(),
    ];
    for bytes in dialects {
        let shown = String::from_utf8_lossy(bytes);
        let table = read(bytes).unwrap_or_else(|error| panic!("{shown:?}: {error}"));
        assert_eq!(table.names().unwrap_or_default(), ["µg", "été"], "{shown:?}");
        assert_eq!(
            table.values().unwrap(),
            mat![[1.5, -2.0], [1234.25, 4.0], [0.5, 6.0]],
            "{shown:?}"
        );
    }
}

#[test]
fn a_first_row_of_numbers_is_a_header_only_if_unlike_the_data() {
    let rows = "0.3,0.1,0.4\n0.2,0.6,0.5\n0.9,0.7,0.8\n";
    assert_eq!(
        read(format!("400.5,402.5,404.5\n{rows}")).unwrap().names().unwrap(),
        ["400.5", "402.5", "404.5"]
    );
    assert_eq!(
        read(format!("400,402,fat\n{rows}")).unwrap().names().unwrap(),
        ["400", "402", "fat"]
    );
    assert_eq!(read(",0,1\na,0.3,0.1\nb,0.2,0.6\n").unwrap().names().unwrap(), ["0", "1"]);
    assert_eq!(read(format!("0.1,0.5,0.7\n{rows}")).unwrap().values().unwrap().nrows(), 4);
    assert_eq!(read("1,2,3\n4,5,6\n7,8,9\n").unwrap().values().unwrap().nrows(), 3);
    assert!(matches!(
        read(format!("0,1,2\n{rows}")).unwrap_err().fault,
        Fault::AmbiguousHeader { line: 1 }
    ));
}

#[test]
fn the_other_file_settles_a_doubt() {
    let folder = tempfile::tempdir().unwrap();
    let pair = |x: &str, y: &str| {
        let options = &ReadOptions::default();
        Dataset::from_files(
            (&saved(&folder, "x", x), options),
            (&saved(&folder, "y", y), options),
            Pairing::Checked,
        )
    };
    let numbered = "0,1\n0.3,0.1\n0.6,0.5\n";
    assert_eq!(pair(numbered, "y\n1\n2\n").unwrap().x.values().unwrap().nrows(), 2);
    assert_eq!(pair(numbered, "y\n1\n2\n3\n").unwrap().x.values().unwrap().nrows(), 3);
    assert!(matches!(pair(numbered, numbered).unwrap_err().fault, Fault::AmbiguousHeader { .. }));
    assert_eq!(pair("1,5;2\n3;4\n", "1,5\n2,5\n").unwrap().y.values().unwrap(), mat![[1.5], [2.5]]);
    assert_eq!(
        pair("1.5,2\n3,4\n", "1,5\n2,5\n").unwrap().y.values().unwrap(),
        mat![[1.0, 5.0], [2.0, 5.0]]
    );
    assert!(matches!(
        pair("a,b\n1,2\n,\n3,4\n5,6\n", "y\n1\n2\n\n3\n").unwrap_err().fault,
        Fault::GapMismatch(_)
    ));
}

#[test]
fn rows_that_may_not_belong_together_are_never_paired() {
    let (folder, options) = (tempfile::tempdir().unwrap(), &ReadOptions::default());
    let cases = [
        ("a,b\n,\n1,2\n3,4\n", "p,q\n9,9\n1,1\n,\n", "empty rows"),
        ("0,1\n0.3,0.1\n0.6,0.5\n", "0\n3\n1\n", "could be a header"),
        (",Unnamed: 0,a\n0,s1,1\n1,s2,2\n", ",Unnamed: 0,y\n0,s2,1\n1,s1,2\n", "labelled \"s2\""),
        (",id,a\n0,7,1.5\n1,9,2.5\n", ",id,y\n0,9,1.5\n1,7,2.5\n", "labelled \"9\""),
        (",mouse,a\n0,7,1.5\n1,9,2.5\n", ",mouse,y\n0,9,1.5\n1,7,2.5\n", "labelled \"9\""),
        (",id,a\n0,s1,1.5\n1,s2,2.5\n", ",y\n1,1.5\n0,2.5\n", "labelled \"1\""),
        (",subject,a\n0,s1,1.5\n1,s1,2.5\n", ",subject,y\n1,s1,1.5\n0,s1,2.5\n", "\"s1 / 1\""),
        ("mouse,a\n7,1.5\n9,2.5\n", "mouse,y\n9,1.5\n7,2.5\n", "labelled \"9\""),
    ];
    for (x, y, expected) in cases {
        let paired = Dataset::from_files(
            (&saved(&folder, "x", x), options),
            (&saved(&folder, "y", y), options),
            Pairing::Checked,
        );
        let message = paired.expect_err(x).to_string();
        assert!(message.contains(expected), "{x:?}: {message}");
    }
    let x = read("a\n1\n2\n3\n").unwrap();
    let groups = |text| read_groups(&saved(&folder, "groups", text), &x, Pairing::Checked);
    for text in [
        "A\nA\nB",
        "farm\nA\nA\nB\n",
        "Farms\n\nfarm;\nA;\nA;\nB;\n",
        "sep=,\nid,farm\n1,A\n2,A\n3,B\n",
    ] {
        assert_eq!(groups(text).unwrap(), ["A", "A", "B"]);
    }
    assert!(
        ["farm\nA\n\nB\n", "farm\n1\n2\n", "Group\nA\nB\n", "A,ok\nA,ok\nB,ok\n"]
            .into_iter()
            .all(|text| groups(text).is_err())
    );
}

#[test]
fn a_model_recognises_its_own_header() {
    let (folder, names) = (tempfile::tempdir().unwrap(), ["7157", "2", "1956"].map(String::from));
    let path = saved(&folder, "x", "2,1956,7157\n1,2,3\n6,5,4\n");
    let table = Table::read_inputs(&path, Some(&names), 3, &ReadOptions::default()).unwrap();
    assert_eq!(table.values().unwrap(), mat![[3.0, 1.0, 2.0], [4.0, 6.0, 5.0]]);
    let path = saved(&folder, "x", "2,1956,7157\n");
    let error = Table::read_inputs(&path, Some(&names), 3, &ReadOptions::default()).unwrap_err();
    assert!(matches!(error.fault, Fault::Empty));
}

#[test]
fn labels_and_an_index_pair_with_either() {
    let (folder, options) = (tempfile::tempdir().unwrap(), &ReadOptions::default());
    let both = saved(&folder, "both", ",id,a\n0,7,1.5\n1,9,2.5\n");
    for text in [",id,y\n0,9,2.5\n1,7,1.5\n", "id,y\n9,2.5\n7,1.5\n", ",y\n1,2.5\n0,1.5\n"] {
        let other = saved(&folder, "other", text);
        for (x, y) in [(&both, &other), (&other, &both)] {
            let data = Dataset::from_files((x, options), (y, options), Pairing::Label).unwrap();
            assert_eq!(data.x.values().unwrap(), data.y.values().unwrap(), "{text:?}");
        }
    }
}

#[test]
fn rows_that_sum_up_the_others_are_refused() {
    let rows = "id,a,b\ns1,1,2\ns2,3,1\ns3,2,2\ns4,5,1\ns5,1,4\n";
    for end in ["mean,2.4,2\nstd,1.7,1.2", "Grand Total,1,1", ",12,10", "Summe,12,10.001"] {
        let message = read(format!("{rows}{end}")).unwrap_err().to_string();
        assert!(message.contains("line 7") && message.contains("no sample"), "{message}");
    }
    for end in ["s6,12,9", "average,1,2\naverage,3,1", "Std,2,2"] {
        assert!(read(format!("{rows}{end}")).is_ok(), "{end}");
    }
}

#[test]
fn columns_are_chosen_by_names_that_may_hold_commas() {
    let (folder, options) = (tempfile::tempdir().unwrap(), &ReadOptions::default());
    let list = |text: &str| text.split(',').map(|name| name.trim().into()).collect::<Vec<String>>();
    let x = saved(&folder, "x", "id;a;b;a,b;2,4-D;Mass, kg\ns1;1;2;3;4;5\ns2;6;7;8;9;0\n");
    let data = Dataset::from_file(&x, &list("2,4-d,a,b"), options).unwrap();
    assert_eq!(data.y.names().unwrap(), ["2,4-D", "a", "b"]);
    let data = data.without_columns(&list("Mass, kg,id")).unwrap();
    assert_eq!(data.x.names().unwrap(), ["a,b"]);

    let y = saved(&folder, "y", "a,b,c,d\n1,dry,2,3\n4,wet,5,6\n");
    let data = Dataset::from_files((&x, options), (&y, options), Pairing::Checked).unwrap();
    let data = data.without_columns(&list("b,a,c")).unwrap();
    assert_eq!(data.x.names().unwrap(), ["a,b", "2,4-D", "Mass, kg"]);
    assert_eq!(data.y.names().unwrap(), ["a", "d"]);
}

#[test]
fn a_bad_row_is_never_dropped() {
    let cases = [
        ("a,b,c\nNA,NA,NA\n1,2,3\n4,5,6\n", "line 2, column \"a\""),
        ("id,a,b\ns1,NA,NA\ns2,1,2\ns3,4,5\n", "line 2, column \"a\""),
        ("id,a,b,c\ns1,,,\ns2,1,2,3\ns3,4,5,6\n", "line 2, column \"a\""),
        ("id,a\ns1,\ns2,1\ns3,4\n", "line 2, column \"a\""),
        ("s1,,,,,2\ns2,1,2,3,1,2\ns3,4,5,6,2,1\n", "line 1, column 2"),
        (",2,3\n1.5,2,3\n0.4,5,6\n", "line 1, column 1"),
        ("a,b\n<0.01,1\n<0.01,2\n0.5,3\n", "line 2, column \"a\""),
        ("Weight, kg\n1,5\n2,25\n", "could be two columns"),
        ("y\n1\n\"\"\n3\n", "line 3, column \"y\""),
        ("Title\n\"\"\ny\n\"\"\n2\n3\n", "line 4, column \"y\""),
        ("a,b\r\r1,2\r3,inf\r", "line 4, column \"b\""),
        ("a,b\n1,2\n3,4,5\n6,7\n", "but line 3 has 3"),
    ];
    for (text, expected) in cases {
        let message =
            read(text).and_then(|table| table.values().map(drop)).expect_err(text).to_string();
        assert!(message.contains(expected), "{text:?}: {message}");
    }
}

#[test]
fn what_is_written_reads_back_exactly() {
    let (names, matrix) = (
        ["=1+1", "a,\"b\"", "-5"].map(String::from),
        mat![[0.1, -1e-300, 1e22], [1.0 / 3.0, 0.0, 7.0]],
    );
    let (labels, mut bytes) =
        (Labels { heading: "@id".into(), values: vec!["+x".into(), "'-y".into()] }, Vec::new());
    write_csv(&mut bytes, &names, Some(&labels), matrix.as_ref()).unwrap();
    assert!(bytes.starts_with(b"'@id,'=1+1,\"a,\"\"b\"\"\",-5\n'+x,"));
    let table = read(bytes).unwrap();
    assert_eq!(
        (table.names().unwrap(), table.labels().unwrap(), table.values().unwrap()),
        (&names[..], &labels, matrix.as_ref())
    );
}
