//! Each route through a matrix gives what its definition does, in row order and in column order.

use faer::Mat;
use twolayer_linalg::*;

#[test]
fn rows_are_selected_scaled_and_multiplied_alike_in_either_order() {
    for (rows, columns) in [(0, 3), (5, 1), (19, 700), (144, 20), (145, 20), (230, 530), (1100, 13)]
    {
        let in_columns = gaussian(rows, columns, &mut stream(1, rows as u64));
        let turned = in_columns.transpose().to_owned();
        let weights = Vec::from_iter((0..columns).map(|j| 1.0 + (j % 4) as f64));
        let weighted = Mat::from_fn(rows, columns, |i, j| weights[j] * in_columns[(i, j)]);
        for matrix in [in_columns.as_ref(), turned.transpose()] {
            for chosen in
                [Vec::from_iter((0..rows).rev().step_by(2)), Vec::from_iter(rows / 3..rows)]
            {
                let expected = Mat::from_fn(chosen.len(), columns, |i, j| matrix[(chosen[i], j)]);
                assert_eq!(select_rows(matrix, &chosen), expected);
            }
            assert_eq!(scaled_columns(matrix, &weights), weighted);
            assert_eq!(scaled_rows(matrix.transpose(), &weights), weighted.transpose());
            assert!((gram(matrix.transpose()) - matrix * matrix.transpose()).norm_max() < 1e-10);
            let gap = lower_kernel(matrix, &weights) - &weighted * matrix.transpose();
            assert!((0..rows).all(|j| gap.get(j.., j).norm_max() < 1e-10), "{rows} × {columns}");
        }
    }
}

#[test]
fn the_logarithm_of_a_product_survives_any_range() {
    let values = [1e200, 1e200, 3.0, 1e-300, 1e-300, 1e-20, 0.5, 1e308];
    let expected: f64 = values.iter().map(|value| f64::ln(*value)).sum();
    assert!((ln_product(values.into_iter()) - expected).abs() < 1e-12 * expected.abs());
    assert_eq!(ln_product([].into_iter()), 0.0);
}
