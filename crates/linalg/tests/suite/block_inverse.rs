//! The inverse by blocks, on matrices whose inverse is known.

use faer::Mat;
use twolayer_linalg::*;

#[test]
fn it_keeps_ten_digits_up_to_its_limit_and_reads_one_triangle() {
    for size in [1, 16, 17, 45, 200] {
        let basis = random_orthogonal(size, &mut stream(0, 0));
        let power = |exponent: f64| {
            let root = |i| MAX_BLOCK_CONDITION.powf(exponent * i as f64 / size as f64 / 2.0);
            let mut rows = basis.clone();
            scale_rows(rows.as_mut(), &(0..size).map(root).collect::<Vec<_>>());
            gram(rows.as_ref())
        };
        let (matrix, expected) = (power(1.0), power(-1.0));
        let mut found = Mat::from_fn(size, size, |i, j| if i < j { 7.0 } else { matrix[(i, j)] });
        invert_by_blocks(found.as_mut(), zeros(size, size).as_mut()).unwrap();
        let error = (found - &expected).norm_l2() / expected.norm_l2();
        assert!(error < 3e-10, "size {size}: off by {error:e}");
    }
}

#[test]
fn it_refuses_a_matrix_that_is_not_positive_definite() {
    for bad in [-1.0, f64::NAN] {
        let mut matrix = Mat::identity(40, 40);
        matrix[(33, 33)] = bad;
        let result = invert_by_blocks(matrix.as_mut(), zeros(40, 40).as_mut());
        assert_eq!(result, Err(LinalgError::NotPositiveDefinite { size: 40 }));
    }
}
