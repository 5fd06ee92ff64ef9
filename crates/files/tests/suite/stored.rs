//! Sparse matrices and arrays of short types, which stay as they are stored.

use crate::common::*;
use twolayer_files::faer::{Mat, mat};
use twolayer_files::*;
use twolayer_model::{Dense, Stored};

/// What SciPy's `toarray` gives for each sample. They have unsorted and repeated indices.
fn matrix() -> Mat<f64> {
    mat![[0.0, 3.0, 0.0, 0.0], [5.0, 0.0, 0.0, 7.0], [0.0, 0.0, 0.0, 2.0]]
}

const CSR: &[u8] = include_bytes!("../samples/csr.npz");
const CSC: &[u8] = include_bytes!("../samples/csc.npz");
const COO: &[u8] = include_bytes!("../samples/coo.npz");
const MARKET: &[u8] = b"%%MatrixMarket matrix coordinate real general
% a remark
3 4 6
3 4 2
1 2 4.5
2 4 7e0
1 2 -1.5
2 1 5
3 1 0
";

fn market(kind: &str, lines: &str) -> String {
    format!("%%MatrixMarket matrix {kind}\n{}\n", lines.replace('/', "\n"))
}

fn bytes_by_rows() -> Vec<u8> {
    npy("|u1", "False", "(3, 4)", &[0, 3, 0, 0, 5, 0, 0, 7, 0, 0, 0, 2])
}

/// The cells as the engine reads them, with None for a gap.
fn lent(x: Stored<'_>) -> Vec<Vec<Option<f64>>> {
    let column = |j| x.column(j).into_iter().map(|v| (!v.is_nan()).then_some(v)).collect();
    (0..x.ncols()).map(column).collect()
}

fn form(x: Stored<'_>) -> &'static str {
    match x {
        Stored::Sparse(_) => "sparse",
        Stored::Dense(Dense::U8(_)) => "u8",
        Stored::Dense(Dense::I16(_)) => "i16",
        Stored::Dense(Dense::I32(_)) => "i32",
        Stored::Dense(Dense::F32(_)) => "f32",
        Stored::Dense(Dense::F64(_)) => "f64",
        Stored::Dense(_) => "other",
    }
}

fn indices(values: &[i32]) -> Vec<u8> {
    let bytes = Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes()));
    npy("<i4", "False", &format!("({},)", values.len()), &bytes)
}

fn sparse_npz(format: &str, shape: &[i32], parts: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let head = [
        ("format.npy", npy("|S3", "False", "()", format.as_bytes())),
        ("shape.npy", indices(shape)),
    ];
    npz(&[&head, parts].concat())
}

fn csr(starts: &[i32], columns: &[i32], values: &[i32]) -> Vec<u8> {
    let parts = [("indptr.npy", starts), ("indices.npy", columns), ("data.npy", values)];
    sparse_npz("csr", &[2, 2], &parts.map(|(name, part)| (name, indices(part))))
}

#[test]
fn a_sparse_file_means_what_it_does_in_scipy_and_stays_sparse() {
    for bytes in [CSR, CSC, COO, MARKET] {
        for transpose in [false, true] {
            let table = read_with(bytes, &ReadOptions { transpose, ..Default::default() }).unwrap();
            let expected = if transpose { matrix().transpose().to_owned() } else { matrix() };
            let x = table.inputs().unwrap().x;
            assert_eq!((form(x), lent(x)), ("sparse", lent(expected.as_ref().into())));
            assert_eq!(table.values().unwrap(), expected);
        }
    }
}

#[test]
fn booleans_coordinates_and_a_matrix_without_entries_are_read() {
    let coords = npy("|u1", "False", "(2, 3)", &[0, 0, 1, 1, 1, 0]);
    let parts = [("coords.npy", coords), ("data.npy", npy("|b1", "False", "(3,)", &[1; 3]))];
    let table = read(sparse_npz("coo", &[2, 2], &parts)).unwrap();
    assert_eq!(table.values().unwrap(), mat![[0.0, 1.0], [1.0, 0.0]]);
    assert_eq!(read(csr(&[0; 3], &[], &[])).unwrap().values().unwrap(), Mat::<f64>::zeros(2, 2));
}

#[test]
fn a_sparse_matrix_too_large_to_be_dense_is_read() {
    let text = market("coordinate integer general", "300000 200000 2/300000 1 4/7 200000 5");
    let options = ReadOptions { aside: list("x2"), missing: list("5"), ..Default::default() };
    let table = read_with(text, &options).unwrap();
    let x = table.inputs().unwrap().x;
    assert_eq!((x.nrows(), x.ncols(), x.column(0)[299_999]), (300_000, 199_999, 4.0));
    assert!(x.column(199_998)[6].is_nan());
}

#[test]
fn every_kind_of_matrix_market_is_read() {
    let symmetric = mat![[1.0, 2.0, 0.0], [2.0, 0.0, 4.0], [0.0, 4.0, 5.0]];
    let skew = mat![[0.0, -2.0, 0.0], [2.0, 0.0, -4.0], [0.0, 4.0, 0.0]];
    let cases = [
        ("coordinate integer symmetric", "3 3 4/1 1 1/2 1 2/3 2 4/3 3 5", symmetric.clone()),
        ("array real symmetric", "3 3/1/2/0/0/4/5", symmetric),
        ("coordinate real skew-symmetric", "3 3 2/2 1 2/3 2 4", skew.clone()),
        ("array integer skew-symmetric", "3 3/2/0/4", skew),
        ("coordinate pattern symmetric", "2 2 2/2 1/2 2", mat![[0.0, 1.0], [1.0, 1.0]]),
        ("Array Real General", "%/ /2 3/1/2/3/4/5/6/", mat![[1.0, 3.0, 5.0], [2.0, 4.0, 6.0]]),
    ];
    for (kind, lines, expected) in cases {
        let text = market(kind, lines);
        let from_windows = format!("\u{feff}{}", text.replace('\n', "\r\n").replace(' ', "\t"));
        assert_eq!(read(from_windows).unwrap().values().unwrap(), expected, "{kind}");
        let turned = read_with(text, &ReadOptions { transpose: true, ..Default::default() });
        assert_eq!(turned.unwrap().values().unwrap(), expected.transpose(), "{kind}");
    }
    let long_remark = format!("%{}/1 1 1/1 1 3", "1 ".repeat(5000));
    let table = read(market("coordinate real general", &long_remark)).unwrap();
    assert_eq!(table.values().unwrap(), mat![[3.0]]);
}

#[cfg(feature = "gzip")]
#[test]
fn matrix_market_may_be_gzipped() {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    std::io::Write::write_all(&mut packed, MARKET).unwrap();
    assert_eq!(read(packed.finish().unwrap()).unwrap().values().unwrap(), matrix());
}

#[test]
fn a_faulty_sparse_file_says_why() {
    let general = |lines: &str| market("coordinate real general", lines).into_bytes();
    let cases = [
        (general("2 2 2/1 1 3"), "claims 2 entries, but ends after 1"),
        (general("2 2 1/1 1 3/2 2 4"), "line 4 is one more"),
        (general("2 2 1/0 1 3"), "line 3 is \"0 1 3\", but must have a row from 1 to 2"),
        (general("2 2 1/1 3 3"), "a column from 1 to 2"),
        (general("2 2 1/1 1"), "a row, a column and a value"),
        (general("2 2 1/1 1 3,5"), "a decimal point"),
        (general("2 2 1/2 1 inf"), "row 2, column 1"),
        (general("2 2 99999999999"), "claims 99999999999 entries"),
        (general("99999999999 2 0"), "no side may pass"),
        (general("0 2 0"), "no rows"),
        (general("%"), "ends before"),
        (market("coordinate complex general", "1 1 0").into(), "complex"),
        (market("array pattern general", "1 1").into(), "a kind such as"),
        (market("array real symmetric", "2 3").into(), "is 2 by 3"),
        (include_bytes!("../samples/bsr.npz").into(), "\"bsr\"; save it after .tocsr()"),
        (csr(&[0, 1, 2], &[0, 2], &[1, 1]), "the index 2 lies outside"),
        (csr(&[0, 1, 2], &[0, -1], &[1, 1]), "the index -1 lies outside"),
        (csr(&[0, 2, 1], &[0, 1], &[1, 1]), "do not rise"),
        (csr(&[0, 2], &[0, 1], &[1, 1]), "sizes"),
        (sparse_npz("csr", &[2], &[("data.npy", indices(&[]))]), "save it after .reshape(n, -1)"),
        (sparse_npz("coo", &[2, 2], &[("data.npy", indices(&[]))]), "row"),
    ];
    cases.into_iter().for_each(|(bytes, words)| refused(read(bytes), words));
    let zeros = ReadOptions { missing: list("0"), ..Default::default() };
    refused(read_with(CSR, &zeros), "--missing 0");
}

#[test]
fn the_form_of_a_file_changes_no_cell_under_any_option() {
    let files = Files::new();
    let by_columns = [0, 5, 0, 3, 0, 0, 0, 0, 0, 0, 7, 2].map(i16::to_be_bytes);
    let by_columns = npy(">i2", "True", "(3, 4)", by_columns.as_flattened());
    let negative = market("coordinate real general", "3 4 1/2 1 -5").into_bytes();
    let cases = [
        (CSC, "0,3,0,0\n5,0,0,7\n0,0,0,2\n"),
        (&bytes_by_rows(), "0,3,0,0\n5,0,0,7\n0,0,0,2\n"),
        (&by_columns, "0,3,0,0\n5,0,0,7\n0,0,0,2\n"),
        // Zero is the second level here, so cells that were not stored get a code.
        (&negative, "0,0,0,0\n-5,0,0,0\n0,0,0,0\n"),
    ];
    let plain = ReadOptions { header: Some(false), ..Default::default() };
    let options = [
        ReadOptions { missing: list("7"), ..plain.clone() },
        ReadOptions { categorical: list("x1,x4"), missing: list("2"), ..plain.clone() },
        ReadOptions { aside: list("x4"), ..plain.clone() },
    ];
    for ((bytes, text), options) in
        cases.iter().flat_map(|case| options.iter().map(move |it| (case, it)))
    {
        let [found, expected] = [*bytes, text.as_bytes()].map(|bytes| {
            let data =
                Dataset::from_file(&files.save("table", bytes), &list("x2"), options).unwrap();
            let data = data.without_columns(&list("x3")).unwrap();
            let cells = [data.x.inputs().unwrap().x, data.y.outputs().unwrap().into()].map(lent);
            (cells, levels(&data.x), data.keys("x4", "groups").ok())
        });
        assert_eq!(found, expected, "{options:?}");
    }
}

#[test]
fn an_array_is_widened_only_as_far_as_its_gaps_need() {
    let singles = npy("<f4", "False", "(2,)", [0.1, 7.0].map(f32::to_le_bytes).as_flattened());
    let large = indices(&[16_777_217, 7]);
    for (bytes, missing, expected) in [
        (bytes_by_rows(), "", "u8"),
        (bytes_by_rows(), "-9", "u8"),
        (bytes_by_rows(), "7", "f32"),
        (singles, "7", "f32"),
        (large.clone(), "", "i32"),
        (large.clone(), "7", "f64"),
    ] {
        let table = read_with(bytes, &ReadOptions { missing: list(missing), ..Default::default() });
        assert_eq!(form(table.unwrap().inputs().unwrap().x), expected, "{missing}");
    }
    let table = read_with(large, &ReadOptions { missing: list("7"), ..Default::default() });
    assert_eq!(cells(&table.unwrap()), [Some(16_777_217.0), None]);

    // The codes of 256 levels fit in a byte, but not in a signed one.
    let every = Vec::from_iter(0..=u8::MAX);
    let categorical = ReadOptions { categorical: list("x1"), ..Default::default() };
    for (dtype, expected, first_code) in [("|u1", "u8", 0.0), ("|i1", "f32", 128.0)] {
        let table = read_with(npy(dtype, "False", "(256,)", &every), &categorical).unwrap();
        let x = table.inputs().unwrap().x;
        assert_eq!((form(x), x.column(0)[0]), (expected, first_code));
    }
}

#[test]
fn outputs_keep_their_type_too_unless_they_are_sparse() {
    let (files, plain) = (Files::new(), ReadOptions::default());
    let y = npy("<f4", "False", "(3,)", [0.5, f32::NAN, 2.0].map(f32::to_le_bytes).as_flattened());
    let both = files.save("both", npz(&[("X.npy", bytes_by_rows()), ("Y.npy", y)]));
    let dataset = Dataset::from_file(&both, &[], &plain).unwrap();
    let data = dataset.data().unwrap();
    assert_eq!([form(data.inputs().x), form(data.y().into())], ["u8", "f32"]);

    let unstored_are_gaps = ReadOptions { missing: list("0"), ..Default::default() };
    let sparse = files.save("sparse", CSR);
    let dataset =
        Dataset::from_files((&both, &plain), (&sparse, &unstored_are_gaps), Pairing::Checked);
    assert_eq!(lent(dataset.unwrap().y.outputs().unwrap().into())[3], [None, Some(7.0), Some(2.0)]);
}
