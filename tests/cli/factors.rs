//! Factors, distances and tests, as the command writes them.

use twolayer::faer::Mat;

use crate::{Folder, cells, distance, edited, numbers};

fn matrix(csv: &str) -> Mat<f64> {
    let (values, rows) = (numbers(csv), csv.lines().count() - 1);
    Mat::from_fn(rows, values.len() / rows, |i, j| values[i * (values.len() / rows) + j])
}

fn centred(matrix: &Mat<f64>) -> Mat<f64> {
    let (rows, columns) = matrix.shape();
    Mat::from_fn(rows, columns, |i, j| matrix[(i, j)] - matrix.col(j).sum() / rows as f64)
}

#[test]
fn rotations_give_the_scores_and_loadings_the_predictions() {
    let folder = Folder::with_data();
    folder.ok("fit x.csv y.csv --method pls --rank 2 -o model");
    folder.ok("inspect model --loadings loadings.csv --rotations rotations.csv");
    let (scores, loadings) = (folder.ok("transform model x.csv"), folder.read("loadings.csv"));
    assert!(
        scores.starts_with("factor1,factor2\n")
            && loadings.starts_with("column,factor1,factor2,vip\nx1,")
    );
    let (scores, x) = (matrix(&scores), centred(&matrix(&folder.read("x.csv"))));
    assert!((x * matrix(&folder.read("rotations.csv")) - &scores).norm_max() < 1e-10);
    let loadings = cells(&loadings);
    let of_outputs = Mat::from_fn(2, 3, |k, j| loadings[6 + j][1 + k]);
    let predictions = centred(&matrix(&folder.ok("predict model x.csv")));
    assert!((scores * of_outputs - predictions).norm_max() < 1e-10);
    // The squares of Wold's importances have a mean of one.
    assert!((loadings[..6].iter().map(|row| row[3].powi(2)).sum::<f64>() - 6.0).abs() < 1e-9);
}

#[test]
fn distances_pass_one_where_a_row_is_flagged() {
    let folder = Folder::with_data();
    folder.ok("fit x.csv y.csv --method ridge -o model");
    let far = |row, _, cell: &str| {
        if row == 3 { format!("{}", 50.0 * cell.parse::<f64>().unwrap()) } else { cell.into() }
    };
    folder.write("far.csv", edited(&folder.read("x.csv"), far));
    let found = folder.ok("predict model far.csv --distances --interval 0.8");
    assert!(found.lines().next().unwrap().ends_with("y3_upper,T2,Q,outside"));
    let rows = cells(&found);
    assert!(rows.iter().all(|row| (row[9].max(row[10]) > 1.0) == (row[11] == 1.0)));
    assert_eq!((rows[3][11], rows[4][11]), (1.0, 0.0));
    let alone = cells(&folder.ok("predict model far.csv --distances"));
    assert!(distance(&alone[3][3..], &rows[3][9..11]) < 1e-12);
}

#[test]
fn significance_finds_the_one_input_and_the_one_output_that_are_related() {
    let folder = Folder::with_data();
    let x = cells(&folder.read("x.csv"));
    let noise = |i: usize, j: usize| ((i * i + 31 * i * j + j) as f64).sin();
    let output = |i: usize, j, _: &str| {
        (noise(i, j) + if j == 1 { 20.0 * x[i][0] } else { 0.0 }).to_string()
    };
    folder.write("y.csv", edited(&folder.read("y.csv"), output));
    let files = "-o outputs.csv --inputs inputs.csv --stderrs stderrs.csv --report page.html";
    let found =
        folder.json(&format!("significance x.csv y.csv --level 0.001 --block a=x1:x2 {files}"));
    assert_eq!(found["rank"], 1);
    for (file, field, related) in
        [("outputs.csv", "output_p_values", 1), ("inputs.csv", "input_p_values", 0)]
    {
        let p_values = Vec::from_iter(cells(&folder.read(file)).iter().map(|row| row[1]));
        assert_eq!(serde_json::json!(p_values), found[field]);
        assert!(
            (0..p_values.len()).all(|k| (p_values[k] < 0.001) == (k == related)),
            "{p_values:?}"
        );
    }
    assert!(folder.read("outputs.csv").starts_with("output,p,q,p_a"));
    let stderrs = numbers(&folder.read("stderrs.csv"));
    assert!(stderrs.len() == 18 && stderrs.iter().all(|stderr| (0.0..5.0).contains(stderr)));
    assert!(folder.read("page.html").contains("y2"));
}
