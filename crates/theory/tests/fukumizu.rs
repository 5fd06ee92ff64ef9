//! Fukumizu's formulas against reference values and their definitions.

use faer::{Mat, mat};
use serde_json::Value;
use twolayer_linalg::{gaussian, stream, symmetric_eigenvalues};
use twolayer_theory::TheoryError;
use twolayer_theory::fukumizu::*;

fn cases(key: &str) -> Vec<Value> {
    let text = std::fs::read_to_string("../../fixtures/fukumizu.json").unwrap();
    serde_json::from_str::<Value>(&text).unwrap()[key]["cases"].as_array().unwrap().clone()
}

/// The case's sizes. With σ² = 2N, errors come out in units of 2σ²/N.
fn shape(case: &Value) -> Shape {
    let size = |key, default| case[key].as_u64().map_or(default, |size| size as usize);
    Shape {
        n_samples: size("N", 100_000),
        n_features: size("L", 0),
        n_outputs: size("M", 2),
        n_hidden: size("H", 1),
    }
}

#[track_caller]
fn assert_close(found: Result<f64, TheoryError>, expected: &Value, factor: f64) {
    let (found, expected) = (found.unwrap(), factor * expected.as_f64().unwrap());
    assert!((found / expected - 1.0).abs() < 1e-9, "{found} against {expected}");
}

#[test]
fn errors_match_the_reference() {
    for case in cases("eq14_vs_theorem2") {
        assert_close(two_output_error(shape(&case), 2e5), &case["theorem2"], 2.0);
        assert_close(expected_error(shape(&case), 0, 2e5), &case["theorem2"], 2.0);
        assert_close(many_input_error(shape(&case), 2e5), &case["eq14"], 2.0);
        assert_close(two_output_error(Shape { n_hidden: 2, ..shape(&case) }, 2e5), &case["L"], 4.0);
    }
    for case in cases("rank_r_target") {
        let true_rank = case["r"].as_u64().unwrap() as usize;
        assert_close(expected_error(shape(&case), true_rank, 2e5), &case["predicted"], 2.0);
    }
    for case in cases("eq20_vs_exact") {
        for (h, expected) in case["corrected_eq20"].as_array().unwrap().iter().enumerate() {
            let shape = Shape { n_hidden: h + 1, ..shape(&case) };
            let transposed =
                Shape { n_features: shape.n_outputs, n_outputs: shape.n_features, ..shape };
            assert_close(large_size_error(shape, 0, 2e5), expected, 2.0);
            assert_close(large_size_error(transposed, 0, 2e5), expected, 2.0);
            let parameters = shape.n_hidden * (shape.n_features + shape.n_outputs - shape.n_hidden);
            for regular in [
                regular_error(shape, 2e5),
                large_size_regular_error(shape, 2e5),
                regular_model_error(parameters, 100_000, 2e5),
            ] {
                assert_close(regular, &parameters.into(), 2.0);
            }
        }
    }
    for case in cases("finite_N_zero_target") {
        let leading = expected_error(shape(&case), 0, 1.0).unwrap();
        match case["inputs"] == "gaussian" {
            true => assert_close(gaussian_inflation(shape(&case)), &case["exact"], 1.0 / leading),
            false => assert_close(inflation(shape(&case), 1.8), &case["expansion"], 1.0 / leading),
        }
    }
    for case in cases("fig1_local_limit") {
        assert_close(local_limit(case["theta"].as_f64().unwrap()), &case["risk"], 1.0);
    }
    assert!((local_limit(100.0).unwrap() - local_limit(100.0 + 1e-9).unwrap()).abs() < 1e-6);
    assert!((local_limit(1e9).unwrap() - 3.0).abs() < 1e-15);
}

#[test]
fn fisher_ranks_match_the_reference() {
    let rng = &mut stream(1, 0);
    let rank = |information: Result<Mat<f64>, TheoryError>| {
        let values = symmetric_eigenvalues(information.unwrap().as_ref()).unwrap();
        [values.len(), values.iter().filter(|&&value| value > 1e-11 * values[0]).count()]
    };
    for case in cases("fisher_ranks") {
        let Shape { n_features: l, n_outputs: m, n_hidden: h, .. } = shape(&case);
        let size = |key: &str| case[key].as_u64().unwrap() as usize;
        let a = gaussian(h, size("rank_A"), rng) * gaussian(size("rank_A"), l, rng);
        let b = gaussian(m, size("rank_B"), rng) * gaussian(size("rank_B"), h, rng);
        let (free, moments) = (gaussian(m - h, h, rng), Mat::<f64>::identity(l, l));
        assert_eq!(
            rank(fisher_information(a.as_ref(), b.as_ref(), moments.as_ref(), 1.0)),
            [size("full_size"), size("full_rank")]
        );
        let reduced = reduced_fisher_information(a.as_ref(), free.as_ref(), moments.as_ref(), 1.0);
        assert_eq!(rank(reduced), [size("reduced_size"), size("reduced_rank")]);
    }
}

#[test]
fn fisher_information_is_the_metric_of_the_map() {
    let (l, m, h, rng) = (4, 5, 2, &mut stream(2, 0));
    let (a, mut b, root) = (gaussian(h, l, rng), gaussian(m, h, rng), gaussian(l, l, rng));
    let (da, mut db, moments) =
        (gaussian(h, l, rng), gaussian(m, h, rng), &root * root.transpose());
    b.subrows_mut(0, h).copy_from(Mat::<f64>::identity(h, h));
    let check = |information: Mat<f64>, db: &Mat<f64>, fixed_rows: usize| {
        let rows = da.row_iter().chain(db.row_iter().skip(fixed_rows));
        let step: faer::Col<f64> = rows.flat_map(|row| row.iter().copied()).collect();
        let expected = ((&b * &da + db * &a) * &root).squared_norm_l2() / 0.5;
        assert!((step.transpose() * information * &step / expected - 1.0).abs() < 1e-12);
    };
    check(fisher_information(a.as_ref(), b.as_ref(), moments.as_ref(), 0.5).unwrap(), &db, 0);
    db.subrows_mut(0, h).fill(0.0);
    check(
        reduced_fisher_information(a.as_ref(), b.subrows(h, m - h), moments.as_ref(), 0.5).unwrap(),
        &db,
        h,
    );
}

#[test]
fn a_map_is_reduced_only_if_its_first_rows_span_it() {
    for scale in [1e-20, 1.0, 1e20].map(faer::Scale) {
        let map = scale * mat![[1.0, 2.0], [2.0, 4.0], [-3.0, -6.0]];
        for n_hidden in [1, 2] {
            let (a, free) = to_reduced_model(map.as_ref(), n_hidden).unwrap();
            assert!((free * a - map.split_at_row(n_hidden).1).norm_max() < 1e-13 * scale.0);
        }
        let hidden_last = scale * mat![[0.0, 0.0], [1.0, 2.0]];
        assert_eq!(
            to_reduced_model(hidden_last.as_ref(), 1),
            Err(TheoryError::NotRepresentable { n_hidden: 1 })
        );
    }
    assert!(to_reduced_model(Mat::zeros(2, 2).as_ref(), 1).is_ok());
}

#[test]
fn impossible_requests_give_errors_that_carry_the_value() {
    let shape = Shape { n_samples: 6, n_features: 5, n_outputs: 3, n_hidden: 2 };
    let large = Shape { n_samples: 1000, n_features: 300, n_outputs: 300, n_hidden: 2 };
    let errors = [
        regular_error(Shape { n_hidden: 4, ..shape }, 1.0),
        regular_error(Shape { n_samples: 4, ..shape }, 1.0),
        regular_error(shape, -1.0),
        expected_error(shape, 3, 1.0),
        expected_error(large, 0, 1.0),
        two_output_error(shape, 1.0),
        gaussian_inflation(shape),
        local_limit(f64::NAN),
    ];
    insta::assert_snapshot!(errors.map(|error| error.unwrap_err().to_string()).join("\n"));
    assert_eq!(expected_error(large, 2, 1.0), regular_error(large, 1.0));
    assert_eq!(expected_error(Shape { n_hidden: 300, ..large }, 0, 1.0), Ok(90.0));
}

#[test]
fn table_of_errors_by_hidden_units() {
    let row = |n_hidden| {
        let shape = Shape { n_samples: 1000, n_features: 20, n_outputs: 10, n_hidden };
        let errors = [
            expected_error(shape, 0, 1e3),
            large_size_error(shape, 0, 1e3),
            regular_error(shape, 1e3),
        ];
        format!("H = {n_hidden}: exact, limit, regular = {:.2?}\n", errors.map(Result::unwrap))
    };
    insta::assert_snapshot!((1..=10).map(row).collect::<String>());
}
