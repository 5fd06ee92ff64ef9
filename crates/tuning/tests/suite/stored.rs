//! The form in which the inputs are stored changes no answer beyond rounding.

use crate::common::*;
use faer::sparse::{SparseColMat, SparseRowMat, Triplet};
use faer::{Mat, MatRef, Scale};
use twolayer_model::{Indices, Schema, Sparse, Step, Stored};
use twolayer_tuning::*;

/// Small counts, of which about a twentieth are not zero, and outputs that follow them.
fn counts([n, d]: [usize; 2]) -> (Mat<f64>, Mat<f64>) {
    let draws = normal(n, d, 400);
    let x = Mat::from_fn(n, d, |i, j| (3.0 * (draws[(i, j)] - 1.65)).ceil().max(0.0));
    let y = &x * normal(d, 3, 401) + normal(n, 3, 402) * Scale(0.7);
    (x, y)
}

fn triplets(x: &Mat<f64>) -> Vec<Triplet<u32, u32, f64>> {
    let cells = (0..x.nrows()).flat_map(|i| (0..x.ncols()).map(move |j| (i, j)));
    cells
        .filter(|&cell| x[cell] != 0.0)
        .map(|(i, j)| Triplet::new(i as u32, j as u32, x[(i, j)]))
        .collect()
}

/// Compressed rows in which each row runs backwards, each value is split in two, and a zero is stored.
fn untidy(x: &Mat<f64>) -> (Vec<i32>, Vec<i32>, Vec<f64>) {
    let (mut starts, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
    for i in 0..x.nrows() {
        for j in (0..x.ncols()).rev().filter(|&j| x[(i, j)] != 0.0 || j == i) {
            columns.extend([j as i32; 2]);
            values.extend([x[(i, j)] + 0.5, -0.5]);
        }
        starts.push(columns.len() as i32);
    }
    (starts, columns, values)
}

/// The predictions with their upper bounds, and the held-out predictions.
fn answers(tuner: &Tuner, data: &Data<'_>) -> [Mat<f64>; 3] {
    let tuned = tuner.fit_data(data, UNWATCHED).unwrap();
    let interval = tuned.model.interval(data.inputs(), 0.8).unwrap();
    [interval.prediction, interval.upper, tuned.held_out.unwrap()]
}

fn assert_alike(found: &[Mat<f64>], expected: &[Mat<f64>], what: &dyn std::fmt::Debug) {
    for (found, expected) in found.iter().zip(expected) {
        let distance = distance(found.as_ref(), expected.as_ref());
        assert!(distance < 1e-6, "{what:?}: {distance}");
    }
}

#[test]
fn every_form_gives_every_method_the_same_fit() {
    for [n, d] in [[50, 160], [400, 30]] {
        let (x, y) = counts([n, d]);
        let bytes = Mat::from_fn(d, n, |j, i| x[(i, j)] as u8);
        let singles = Mat::from_fn(n, d, |i, j| x[(i, j)] as f32);
        let by_columns = SparseColMat::try_new_from_triplets(n, d, &triplets(&x)).unwrap();
        let by_rows = SparseRowMat::try_new_from_triplets(n, d, &triplets(&x)).unwrap();
        let (starts, columns, values) = untidy(&x);
        let values = MatRef::from_column_major_slice(&values, values.len(), 1);
        let untidy = Sparse::by_columns(
            (d, n),
            Indices::I32(&starts),
            Indices::I32(&columns),
            values.into(),
        );
        let forms: [Stored<'_>; 5] = [
            bytes.transpose().into(),
            singles.as_ref().into(),
            Sparse::try_from(by_columns.as_ref()).unwrap().into(),
            Sparse::try_from(by_rows.as_ref()).unwrap().into(),
            untidy.unwrap().transpose().into(),
        ];
        for tuner in METHODS.map(Tuner::new) {
            let expected = answers(&tuner, &Data::new(x.as_ref(), y.as_ref()).unwrap());
            for (k, form) in forms.into_iter().enumerate() {
                let found = answers(&tuner, &Data::new(form, y.as_ref()).unwrap());
                assert_alike(&found, &expected, &(n, k, &tuner.method));
            }
        }
    }
}

#[test]
fn very_tall_sparse_rows_take_every_option() {
    let (n, d) = (9000, 40);
    let (mut x, y) = counts([n, d]);
    // Products that are centred afterwards would lose this column's digits.
    let noise = normal(n, 1, 403);
    (0..n).for_each(|i| x[(i, 0)] = 1e9 + noise[(i, 0)]);
    let y = y + noise * Mat::full(1, 3, 1.0);
    let sparse = SparseRowMat::try_new_from_triplets(n, d, &triplets(&x)).unwrap();
    let sparse = Sparse::try_from(sparse.as_ref()).unwrap();
    let weights = Vec::from_iter((0..n).map(|i| (i % 4) as f64 + 0.5));
    let (plain, groups) =
        (Resampling::default(), Resampling::default().with_groups((0..n).map(|i| i / 90)));
    let options = [
        (Schema::default(), None, &plain),
        (Schema::default().with_covariates([0, 5]), Some(&weights[..]), &plain),
        (Schema::default().with_steps([Step::Lags(vec![0, 1])]), None, &groups),
    ];
    for (schema, weights, resampling) in options {
        for method in [Method::RIDGE, Method::Auto] {
            let tuner = Tuner::new(method).with_resampling(resampling.clone());
            let [found, expected] = [Stored::from(sparse), x.as_ref().into()].map(|form| {
                let data = Data::new(form, y.as_ref()).unwrap().with_weights(weights).unwrap();
                answers(&tuner, &data.with_schema(schema.clone()).unwrap())
            });
            assert_alike(&found, &expected, &(&schema, &tuner.method));
            let error = (&found[0] - &y).squared_norm_l2() / (3 * n) as f64;
            assert!(
                error < 0.52,
                "the noise alone has a variance of 0.49, but the error is {error}"
            );
        }
    }
}

#[test]
fn outputs_in_single_precision_are_read_as_their_doubles() {
    let (x, y) = counts([120, 20]);
    let singles = Mat::from_fn(120, 3, |i, j| if i % 7 == j { f32::NAN } else { y[(i, j)] as f32 });
    let doubles = Mat::from_fn(120, 3, |i, j| f64::from(singles[(i, j)]));
    for tuner in [Method::Auto, Method::RIDGE].map(Tuner::new) {
        let found = answers(&tuner, &Data::new(x.as_ref(), singles.as_ref()).unwrap());
        assert_alike(
            &found,
            &answers(&tuner, &Data::new(x.as_ref(), doubles.as_ref()).unwrap()),
            &tuner,
        );
    }
}

#[test]
fn parts_that_make_no_sparse_matrix_are_refused() {
    let values = Mat::full(3, 1, 1.0);
    let build = |starts: &'static [i32], rows: &'static [i32]| {
        Sparse::by_columns((4, 2), Indices::I32(starts), Indices::I32(rows), values.as_ref().into())
    };
    assert!(build(&[0, 1, 3], &[0, 3, 1]).is_ok());
    let cases: [(&[i32], &[i32], &str); 5] = [
        (&[0, 3], &[0, 3, 1], "sizes"),
        (&[0, 2, 1], &[0, 3, 1], "pointers"),
        (&[0, 1, 4], &[0, 3, 1], "pointers"),
        (&[0, 1, 3], &[0, 4, 1], "outside"),
        (&[0, 1, 3], &[0, -1, 1], "outside"),
    ];
    for (starts, rows, word) in cases {
        assert!(
            build(starts, rows).unwrap_err().to_string().contains(word),
            "{starts:?}, {rows:?}"
        );
    }
}
