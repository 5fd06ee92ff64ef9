//! Gaps in the inputs, and files of the outputs that are known.

use crate::common::*;
use twolayer_files::*;

fn inputs_refused(table: Result<Table, FileError>, words: &str) {
    let message = table.and_then(|table| table.inputs().map(drop)).expect_err(words).to_string();
    assert!(message.contains(words), "{message}");
}

/// The place of each gap among the inputs.
fn gaps(table: &Table) -> Vec<(usize, usize)> {
    let x = table.inputs().unwrap().x;
    let cells = (0..x.nrows()).flat_map(|i| (0..x.ncols()).map(move |j| (i, j)));
    cells.filter(|&(i, j)| x.column(j)[i].is_nan()).collect()
}

#[test]
fn a_gap_in_any_spelling_and_any_place_is_passed_on() {
    for spelling in ["", "NA", "nan", "#N/A", "-", "."] {
        for (row, column) in [(0, 0), (0, 2), (5, 1), (ROWS, 0), (ROWS, 2)] {
            let mut line = ["1.25", "7.5", "3.75"];
            line[column] = spelling;
            let table = read(with_line(&plain("a,b,c\n"), row + 2, &line.join(","))).unwrap();
            assert_eq!(gaps(&table), [(row, column)], "{spelling}");
        }
    }
}

#[test]
fn a_missing_level_is_a_gap_in_text_and_in_arrays() {
    let letters = ['a', '\0', 'b'].map(|letter| u32::from(letter).to_le_bytes());
    let files = [
        b"x1,x2\n7,1\nNA,2\n8,4\n".to_vec(),
        b"x1,x2\nnone,1\n,2\nsome,4\n".to_vec(),
        npy("<U1", "False", "(3,)", letters.as_flattened()),
        npy("<f4", "False", "(3,)", [7.0, f32::NAN, 8.0].map(f32::to_le_bytes).as_flattened()),
        npy("|i1", "False", "(3,)", &[7, -9_i8 as u8, 8]),
    ];
    let options =
        ReadOptions { categorical: list("x1"), missing: list("-9"), ..Default::default() };
    for bytes in files {
        let table = read_with(bytes, &options).unwrap();
        assert_eq!((gaps(&table), table.categories()[0].levels.len()), (vec![(1, 0)], 2));
    }
}

#[test]
fn what_only_resembles_a_gap_is_still_refused() {
    let clean = plain("a,b,c\n");
    let numbered = |first: usize| {
        text("n,a,b,c\n", |i| if i == 5 { ",".into() } else { format!("{},", first + i) })
    };
    let cases = [
        (clean.clone() + "1.5,2.5,", "cut short"),
        (clean.clone() + "1.5,2.5,-", "cut short"),
        (clean.clone() + "1.5,2.5", "line 26 has 2"),
        (with_line(&clean, 9, "1.5,2.5"), "line 9 has 2"),
        (with_line(&clean, 2, ",mm,"), "look like a header"),
        (with_line(&clean, 2, ",450,550"), "line 2 is unlike"),
        (with_line(&clean, 9, "1.5,n.d.,"), "\"n.d.\" is not a finite number"),
        (with_line(&clean, 9, ",#DIV/0!,1.5"), "line 9, column \"b\""),
        (text("id,a,b,c\n", |i| format!("s{i},")) + "Total,,120,130\n", "is labelled \"Total\""),
        (numbered(1), "identify the rows"),
    ];
    cases.into_iter().for_each(|(text, words)| inputs_refused(read(text), words));
    is_measurements(read(numbered(20310301)), "a,b,c");

    // Without a last line break, a gap is believed if it is spelled out or its column has others.
    assert_eq!(gaps(&read(clean.clone() + "1.5,2.5,NA").unwrap()), [(ROWS, 2)]);
    assert_eq!(gaps(&read(clean + "3.5,4.5,\n1.5,2.5,").unwrap()), [(ROWS, 2), (ROWS + 1, 2)]);
}

#[test]
fn a_row_of_means_or_a_copy_of_an_output_does_not_hide_behind_a_gap() {
    let (files, options) =
        (Files::new(), ReadOptions { categorical: list("soil"), ..Default::default() });
    let mean = |j| format!("{:.2}", (0..ROWS).map(|i| value(i, j)).sum::<f64>() / ROWS as f64);
    let soils = text("soil,a,b,c\n", |i| ["clay,", "sand,"][i % 2].into());
    let path = files.save("means", format!("{soils},{},{},{}\n", mean(0), mean(1), mean(2)));
    let refusal = Dataset::from_file(&path, &list("c"), &options).unwrap_err();
    assert!(matches!(refusal.fault, Fault::Means { .. }), "{refusal}");

    let x = plain("a,b,c\n").replacen(&format!(",{}\n", value(3, 2)), ",\n", 1);
    let y = String::from_iter((0..ROWS).map(|i| format!("{}\n", value(i, 2))));
    inputs_refused(pair(&x, &format!("c\n{y}")).map(|data| data.x), "has the values of the output");
}

const X: &str = "id,a,b\ns1,0.5,1.5\ns2,2.5,0.25\ns3,1.75,3.5\n";

/// Reads `X` and a file of known outputs, for a model of `a` and `b` with three outputs.
fn known(x: &str, text: &str, names: &str, pairing: Pairing) -> Result<Table, FileError> {
    let (files, plain, inputs, names) =
        (Files::new(), ReadOptions::default(), list("a,b"), list(names));
    let (x_path, known_path) =
        (files.save("x", x), files.save(if text == x { "x" } else { "known" }, text));
    let inputs = Expected { names: Some(&inputs), count: 2 };
    let outputs = Expected { names: Some(&names[..]).filter(|names| !names.is_empty()), count: 3 };
    let data =
        Dataset::with_known((&x_path, &plain), (&known_path, &plain), pairing, inputs, outputs)?;
    assert_eq!(data.x.values().unwrap(), faer::mat![[0.5, 1.5], [2.5, 0.25], [1.75, 3.5]]);
    Ok(data.y)
}

#[test]
fn known_outputs_find_their_rows_and_columns() {
    let together = "w,id,a,b,u\n,s1,0.5,1.5,1.5\n,s2,2.5,0.25,\n2.5,s3,1.75,3.5,\n";
    let coded = "IID,a,b\n71,0.5,1.5\n12,2.5,0.25\n55,1.75,3.5\n";
    let cases = [
        (X, "id,u,v,w\ns1,1.5,,\ns2,,,\ns3,,,2.5\n", "u,v,w", Pairing::Checked),
        (X, "w,U\n,1.5\n,\n2.5,\n", "u,v,w", Pairing::Checked),
        (X, "1.5,,\n,,\n,,2.5\n", "u,v,w", Pairing::Checked),
        (X, "y3,y1\nNA,1.5\nNA,NA\n2.5,NA\n", "", Pairing::Checked),
        (X, "p,q,r\n1.5,,\n,,\n,,2.5\n", "", Pairing::Checked),
        (X, "id,w,u\ns3,2.5,\ns9,4.5,4.5\ns1,,1.5\n", "u,v,w", Pairing::Label),
        (X, "id,u,w\nt1,1.5,\nt2,,\nt3,,2.5\n", "u,v,w", Pairing::Position),
        (coded, "IID,w,u\n55,2.5,\n71,,1.5\n", "u,v,w", Pairing::Label),
        (together, together, "u,v,w", Pairing::Checked),
        // In the file of the inputs, a column that is an input is not the output of that name.
        (together, together, "u,a,w", Pairing::Checked),
    ];
    let mut expected = [None; 9];
    (expected[0], expected[8]) = (Some(1.5), Some(2.5));
    for (x, text, names, pairing) in cases {
        assert_eq!(cells(&known(x, text, names, pairing).expect(text)), expected, "{text}");
    }
}

#[test]
fn a_file_may_know_nothing_or_nothing_of_its_outer_columns() {
    for text in ["u,v,w\n,,\n,,\n,,\n", ",,\n,,\n,,\n", "id,u\ns1,\ns2,\ns3,\n", "id,u\n"] {
        assert_eq!(cells(&known(X, text, "u,v,w", Pairing::Checked).expect(text)), [None; 9]);
    }
    let found = cells(&known(X, ",1.5,\n,2.5,\n,0.5,\n", "u,v,w", Pairing::Checked).unwrap());
    assert_eq!(found, [1.5, 2.5, 0.5].map(|value| [None, Some(value), None]).concat());
}

#[test]
fn known_outputs_that_do_not_fit_are_refused_or_noted() {
    for (text, words) in [
        ("", "no rows"),
        (X, "no column of it holds an output"),
        ("1.5,2.25\n0.5,3.25\n2.5,1.25\n", "the model has 3 outputs"),
        ("id,u\ns2,1.5\ns1,2.5\ns3,0.5\n", "--pair-by label"),
        ("id,u\ns2,1.5\ns1,2.5\n", "--pair-by label if it holds only some"),
        ("id,u,u\ns1,1.5,\ns2,2.5,\ns3,0.5,\n", "several columns named \"u\""),
        ("id,v,u\ns1,1.5,0.5\ns2,2.5,high\ns3,0.5,2.5\n", "line 3, column \"u\""),
    ] {
        let message = known(X, text, "u,v,w", Pairing::Checked).expect_err(words).to_string();
        assert!(message.contains(words), "{message}");
    }
    let table = known(X, "u,vv\n1.5,2.5\n0.5,\n,3.5\n", "u,v,w", Pairing::Checked).unwrap();
    assert_eq!(table.notes(), ["1 column that the model does not predict left out: \"vv\""]);
}
