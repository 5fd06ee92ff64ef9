//! Choosing columns, pairing rows, and what lies beside the numbers.

use crate::common::*;
use twolayer_files::faer::mat;
use twolayer_files::*;

fn aside(columns: &str) -> ReadOptions {
    ReadOptions { aside: list(columns), ..Default::default() }
}

fn categorical(columns: &str) -> ReadOptions {
    ReadOptions { categorical: list(columns), ..Default::default() }
}

fn npy(matrix: faer::Mat<f64>) -> Vec<u8> {
    let mut bytes = Vec::new();
    write_npy(&mut bytes, matrix.as_ref()).map(|()| bytes).unwrap()
}

#[test]
fn a_list_holds_names_ranges_and_patterns() {
    let names: Vec<String> = "900.0|902.0|904.0|gene_a|Gene_b|a:b|a|z|b|t*|t1|Mass, kg|A"
        .split('|')
        .map(String::from)
        .collect();
    let cases: [(&str, &[usize]); 10] = [
        ("904:900", &[0, 1, 2]),
        ("902, 900:904", &[1, 0, 2]),
        ("gene_*", &[3]),
        ("GENE_?", &[3, 4]),
        ("a:b", &[5]),
        ("a:z", &[6, 7]),
        ("a:b:z", &[5, 6, 7]),
        ("t*", &[9]),
        ("mass,KG,A", &[11, 12]),
        ("", &[]),
    ];
    for (wanted, expected) in cases {
        assert_eq!(select_columns(&names, &list(wanted)).unwrap(), expected, "{wanted}");
    }
    for entry in ["c", "900:999", "q*"] {
        let message = select_columns(&names, &list(&format!("a,{entry}"))).unwrap_err().to_string();
        assert!(message.contains(&format!("no column {entry:?}")), "{message}");
    }
}

#[test]
fn many_names_take_no_longer_each() {
    let names: Vec<String> = (0..200_000).map(|j| format!("g{j}")).collect();
    let wanted: Vec<String> = names.iter().rev().map(|name| name.to_uppercase()).collect();
    assert!(select_columns(&names, &wanted).unwrap().into_iter().eq((0..200_000).rev()));
}

#[test]
fn columns_without_names_keep_their_numbers() {
    let files = Files::new();
    for bytes in [
        npy(mat![[1.5, 2.0, 3.0, 4.0], [5.0, 0.5, 7.0, 8.0]]),
        b"s1,1.5,2,3,4\ns2,5,.5,7,8\n".into(),
    ] {
        let data = Dataset::from_file(&files.save("x", bytes), &list("x2"), &aside("x1")).unwrap();
        assert_eq!(data.numbers("x1", "weights").unwrap(), [1.5, 5.0]);
        let data = data.without_columns(&list("x3")).unwrap();
        assert_eq!(data.x.values().unwrap(), mat![[4.0], [8.0]]);
        assert_eq!(data.y.values().unwrap(), mat![[2.0], [0.5]]);
    }
    let labelled = files.save("x", "s1,1.5,2\ns2,5,.5\n");
    let data = Dataset::from_file(&labelled, &list("x1"), &ReadOptions::default()).unwrap();
    assert_eq!(data.y.values().unwrap(), mat![[1.5], [5.0]]);
    let data =
        pair("1.5,2\n3,4.5\n", "5.5,1\n7,0.5\n").unwrap().without_columns(&list("y1")).unwrap();
    assert_eq!(
        (data.y.names().unwrap(), cells(&data.y)),
        (&list("y2")[..], vec![Some(1.0), Some(0.5)])
    );
}

#[test]
fn missing_outputs_keep_their_places() {
    let x = "a,b\n1.5,2\n2.5,1\n0.5,7\n3.5,4\n";
    let cases = [
        (
            "p,q\n1,NA\n,2\nnan,null\n4,\n",
            vec![Some(1.0), None, None, Some(2.0), None, None, Some(4.0), None],
        ),
        (
            "p,q\n,\n1,2\n3,4\n,\n",
            vec![None, None, Some(1.0), Some(2.0), Some(3.0), Some(4.0), None, None],
        ),
        ("p\n1\n\n3\n\n", vec![Some(1.0), None, Some(3.0), None]),
        ("p\n\n2\n\"\"\n4\n\n\n", vec![None, Some(2.0), None, Some(4.0)]),
        ("NA\n2\nNA\n4\n", vec![None, Some(2.0), None, Some(4.0)]),
        ("id,p\ns1,\ns2,\ns3,\ns4,4\n", vec![None, None, None, Some(4.0)]),
    ];
    for (y, expected) in cases {
        let data = pair(x, y).unwrap_or_else(|error| panic!("{y:?}: {error}"));
        assert_eq!(cells(&data.y), expected, "{y:?}");
        refused(Ok(data.y), "the value is missing");
    }
    refused(pair(x, "p,q\n1,2\n,\n3,4\n5,6\n").map(|data| data.y), "line 3, column \"p\"");
    refused(pair(&with_line(x, 3, ","), "p\n1\n\n3\n4\n").map(|data| data.y), "NA for a missing");
    // A row may have been lost anywhere in these.
    for y in ["p\n1\n2\n3\n\n", "p,q\n1,2\n\n3,4\n5,6\n", "p\n1\n\n3\n"] {
        refused(pair(x, y).map(|data| data.y), "one row per sample");
    }
    let array = read(npy(mat![[1.0, f64::NAN], [2.0, 3.0]])).unwrap();
    assert_eq!(cells(&array), [Some(1.0), None, Some(2.0), Some(3.0)]);
    for bad in [read(npy(mat![[f64::NAN], [f64::INFINITY]])), read("p,q\n1,NA\n2,3\n4,n.d.\n5,6\n")]
    {
        assert!(
            bad.unwrap()
                .values_with_gaps()
                .unwrap_err()
                .to_string()
                .contains("not a finite number")
        );
    }
}

#[test]
fn categories_are_codes_of_sorted_levels() {
    let text = "site,a,dose\nnorth,1.5,10\n7.0,2.5,9.0\nnone,3.5,9\n7,4.5,10.00\n";
    let table = read_with(text, &categorical("dose,site")).unwrap();
    assert_eq!(levels(&table), [(0, list("7,none,north")), (2, list("9,10"))]);
    assert_eq!(
        table.values().unwrap(),
        mat![[2.0, 1.5, 1.0], [0.0, 2.5, 0.0], [1.0, 3.5, 0.0], [0.0, 4.5, 1.0]]
    );
    assert!(table.labels().is_none());

    let words = read_with("site,soil\nnorth,clay\nsouth,Clay\n", &categorical("s*")).unwrap();
    assert_eq!(words.values().unwrap(), mat![[0.0, 1.0], [1.0, 0.0]]);
    assert!(words.notes()[0].contains("\"clay\", \"Clay\" are kept apart"));
    let mixed = read_with("site\nnorth\nwest\n7\nwest\nnorth\n", &categorical("site")).unwrap();
    assert_eq!(mixed.values().unwrap(), mat![[1.0], [2.0], [0.0], [2.0], [1.0]]);
    let array = read_with(npy(mat![[0.5, 7.0], [1.5, -3.0]]), &categorical("x2")).unwrap();
    assert_eq!(levels(&array), [(1, list("-3,7"))]);

    refused(
        read_with("a,site\n1,north\n2,\n3,south\n", &categorical("site")),
        "line 3, column \"site\": the value is missing",
    );
    refused(
        read("a,site\n1,north\n2,south\n"),
        "--categorical makes the column levels, and --ignore",
    );
    refused(read_with(text, &categorical("farm")), "no column \"farm\"");
}

#[test]
fn a_models_columns_are_found_by_name_or_place() {
    let files = Files::new();
    let inputs = |text: &str, names: Option<&str>, count, options: &ReadOptions| {
        Table::read_inputs(&files.save("x", text), names.map(list).as_deref(), count, options)
    };
    let by_name = categorical("site");
    for text in ["site,extra,A\nwest,x,1.5\neast,y,2.5\n", "1.5,west\n2.5,east\n"] {
        let table = inputs(text, Some("a,site"), 2, &by_name).unwrap();
        assert_eq!(table.values().unwrap(), mat![[1.5, 1.0], [2.5, 0.0]]);
        assert_eq!(levels(&table), [(1, list("east,west"))]);
    }
    let table = inputs("west,1.5\neast,2.5\n", None, 2, &categorical("x1")).unwrap();
    assert_eq!(table.values().unwrap(), mat![[1.0, 1.5], [0.0, 2.5]]);

    let options = &ReadOptions::default();
    let table = inputs("904;900\n1;2\n", Some("900.0,904.0"), 2, options).unwrap();
    assert_eq!(table.values().unwrap(), mat![[2.0, 1.0]]);
    let table = inputs("p,y,id,p\n1,2,3,4\n", Some("id,p,p"), 3, options).unwrap();
    assert_eq!(table.values().unwrap(), mat![[3.0, 1.0, 4.0]]);
    refused(inputs("p,p,p\n1,2,3\n", Some("p,p"), 2, options), "several columns named \"p\"");
    refused(inputs("p,q\n1,2\n", Some("p,p"), 2, options), "\"p\" is asked for twice");

    let table = inputs("run,a\n1,1.5\n1.0,2.5\n2,0.5\n", None, 1, &aside("run")).unwrap();
    assert_eq!(table.keys("run", "groups").unwrap(), ["1", "1", "2"]);
}

#[test]
fn data_to_score_on_takes_the_models_order() {
    let (files, options) = (Files::new(), &ReadOptions::default());
    let names = [list("a,b"), list("p,q")];
    let [inputs, outputs] = names.each_ref().map(|names| Expected { names: Some(names), count: 2 });
    let (x, y) = (mat![[1.0, 2.0], [3.0, 4.0]], mat![[5.0, 6.0], [7.0, 8.0]]);
    let mut archive = Vec::new();
    write_npz(&mut archive, &[("X", Array::Matrix(x.as_ref())), ("Y", Array::Matrix(y.as_ref()))])
        .unwrap();
    let table = files.save("table", "q,b,note,p,a\n6,2,dry,5,1\n8,4,wet,7,3\n");
    let cases = [
        (&table, Outputs::Columns(&[])),
        (&table, Outputs::File(&table, options, Pairing::Checked)),
        (&files.save("archive", archive), Outputs::Columns(&[])),
    ];
    for (path, source) in cases {
        let data = Dataset::for_model((path, options), source, &[], inputs, outputs).unwrap();
        assert_eq!((data.x.values().unwrap(), data.y.values().unwrap()), (x.as_ref(), y.as_ref()));
    }
}

#[test]
fn a_join_keeps_shared_samples_and_all_that_lies_beside_them() {
    let x = "id,site,batch,a\n1,west,9007199254740993,1.5\n2,east,7,oops\n3,north,7.0,3.5\n4,west,9007199254740992,4.5\n";
    let y = "id,w,p\n4.0,0.5,40\n5,1,50\n03,2,30\n1,3,10\n";
    let options = ReadOptions { categorical: list("site"), ..aside("batch,w") };
    refused(pair_with(x, y, &options, Pairing::Checked).map(|data| data.x), "--join inner");
    let data = pair_with(x, y, &options, Pairing::Inner)
        .unwrap()
        .without_columns(&list("batch,w"))
        .unwrap();
    assert_eq!(data.x.values().unwrap(), mat![[1.0, 1.5], [0.0, 3.5], [1.0, 4.5]]);
    assert_eq!(levels(&data.x), [(0, list("north,west"))]);
    assert_eq!(data.y.values().unwrap(), mat![[10.0], [30.0], [40.0]]);
    assert_eq!(
        data.keys("batch", "groups").unwrap(),
        ["9007199254740993", "7", "9007199254740992"]
    );
    assert_eq!(data.numbers("w", "weights").unwrap(), [3.0, 2.0, 0.5]);

    let files = Files::new();
    let mut archive = Vec::new();
    let arrays =
        [("folds", Array::Vector(&[9.0; 4])), ("weights", Array::Vector(&[1.5, 2.0, 3.0, 4.0]))];
    write_npz(&mut archive, &arrays).unwrap();
    for bytes in [&archive[..], b"w\n1.5\n2\n3\n4\n", b"id,w\n4,4\n3,3\n1,1.5\n"] {
        let path = files.save("side", bytes);
        assert_eq!(data.numbers(path.to_str().unwrap(), "weights").unwrap(), [1.5, 3.0, 4.0]);
        assert_eq!(data.keys(path.to_str().unwrap(), "weights").unwrap(), ["1.5", "3", "4"]);
    }
    let error = |text| {
        data.numbers(files.save("side", text).to_str().unwrap(), "").unwrap_err().to_string()
    };
    assert!(error("w\n1\n2\n3\n").contains("it has 3 rows"));
    assert!(error("w\n1\n2\nNA\n4\n").contains("line 4"));
    assert!(
        data.keys("farm", "groups").unwrap_err().to_string().contains("\"farm\" is not a file")
    );
}

#[test]
fn labels_pair_exactly_and_only_once() {
    let join = |x: &str, y: &str| {
        pair_with(x, y, &ReadOptions::default(), Pairing::Inner).map(|data| data.y)
    };
    let (low, high) = ("100000000000000000", "100000000000000001");
    let y =
        join(&format!("code,a\n{low},.5\n{high},.7\n"), &format!("code,p\n{high},2\n{low},1\n"));
    assert_eq!(y.unwrap().values().unwrap(), mat![[1.0], [2.0]]);
    let y = join(",a\n1.1,.5\n1.10,.7\n", ",p\n1.10,2\n1.1,1\n");
    assert_eq!(y.unwrap().values().unwrap(), mat![[1.0], [2.0]]);
    refused(
        join(",id,a\n0,s1,1\n1,s2,2\n", ",id,p\n0,s1,1\n1,s1,2\n"),
        "\"s1\" labels several rows",
    );
    refused(join("id,a\ns1,1\ns2,2\n", "id,p\nt1,1\nt2,2\n"), "no row \"s1\", or any other");
}

#[test]
fn a_no_break_space_does_not_split_a_group() {
    let table = read_with("site,a\nfarm 1,1.5\nfarm\u{a0}1,2.5\n", &aside("site")).unwrap();
    assert_eq!(table.keys("site", "groups").unwrap(), ["farm 1", "farm 1"]);
    assert!(table.notes().is_empty());
}

#[test]
fn an_accent_is_the_same_however_it_is_encoded() {
    let x = "id,co\u{302}te,a\nZoe\u{308},e\u{301}te\u{301},1.5\nNoé,été,2.5\n";
    let y = "id,p\nNoe\u{301},2\nZoë,1\n";
    let data = pair_with(x, y, &categorical("côte"), Pairing::Label).unwrap();
    assert_eq!(levels(&data.x), [(0, list("été"))]);
    assert_eq!(data.y.values().unwrap(), mat![[1.0], [2.0]]);
    let table = read_with(x, &aside("côte")).unwrap();
    assert_eq!(table.keys("côte", "groups").unwrap(), ["été", "été"]);
    assert!(table.notes().is_empty());
    let wide = read_with("site,a\nA1,1.5\nＡ１,2.5\n", &aside("site")).unwrap();
    assert!(wide.notes()[0].contains("\"A1\", \"Ａ１\" are kept apart"));
}

#[test]
fn levels_that_both_files_have_are_neither_inputs_nor_outputs() {
    let levels = |i: usize| format!("{},{},", i / 4, i % 4);
    let y = |order: fn(usize) -> usize| {
        let row = |i| format!("{}{}\n", levels(order(i)), 100 + order(i));
        "field,plot,p\n".to_string() + &(0..ROWS).map(row).collect::<String>()
    };
    let x = text("field,plot,a,b,c\n", levels);
    refused(pair(&x, &y(|i| i ^ 1)).map(|data| data.x), "--pair-by label");
    for data in
        [pair(&x, &y(|i| i)), pair_with(&x, &y(|i| i ^ 1), &ReadOptions::default(), Pairing::Label)]
    {
        let Dataset { x, y } = data.unwrap();
        is_measurements(Ok(x), "a,b,c");
        assert_eq!(y.values().unwrap(), faer::Mat::from_fn(ROWS, 1, |i, _| 100.0 + i as f64));
    }
}

#[test]
fn an_output_among_the_inputs_is_refused() {
    let y = |name: &str, shift: usize| {
        format!("{name}\n")
            + &(0..ROWS).map(|i| format!("{}\n", value(i + shift, 1))).collect::<String>()
    };
    let x = plain("a,b,c\n");
    for copy in
        [y("b", 0), y("other", 0), y("b", 0).replace(&format!("\n{}\n", value(3, 1)), "\nNA\n")]
    {
        let data = pair(&x, &copy).unwrap();
        refused(Ok(data.x.clone()), "column \"b\" has the values of the output");
        assert_eq!(data.without_columns(&list("b")).unwrap().x.values().unwrap().ncols(), 2);
        let keep = ReadOptions { keep: list("b"), ..Default::default() };
        is_measurements(pair_with(&x, &copy, &keep, Pairing::Checked).map(|data| data.x), "a,b,c");
    }
    is_measurements(pair(&x, &y("b", 1)).map(|data| data.x), "a,b,c");
}

#[test]
fn a_mismatch_suggests_what_would_mend_it() {
    let (rows, columns) = (",a,b\ns1,1,2\ns2,3,5\ns3,2,7\n", ",s1,s2,s3\np,1,4,2\n");
    let cases = [
        (columns, rows, "--transpose x"),
        (rows, columns, "--transpose y"),
        (",s1,s2,s3\na,1,2,2\nb,3,1,3\n", columns, "--transpose both"),
        (",s1,s2,s3\na,1,2,2\n", columns, "--transpose both"),
        (rows, ",p\ns1,1\ns3,2\n", "--join inner"),
    ];
    for (x, y, advice) in cases {
        refused(pair(x, y).map(|data| data.x), advice);
    }
}
