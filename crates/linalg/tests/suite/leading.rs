//! The leading eigenvector, by squaring up to a size of 96 and by Lanczos steps beyond.

use faer::{Scale, Side};
use twolayer_linalg::*;

#[test]
fn it_is_faers_at_any_size_rank_and_scale() {
    for size in [1, 2, 30, 96, 97, 125] {
        for rank in [1, 3, 2 * size] {
            let matrix = gram(gaussian(rank, size, &mut stream(1, 0)).as_ref());
            let eigen = matrix.self_adjoint_eigen(Side::Lower).unwrap();
            let expected = eigen.U().col(size - 1);
            for scale in [1e-30, 1.0, 1e30] {
                let found = leading_eigenvector((&matrix * Scale(scale)).as_ref()).unwrap();
                let sign = (found.col(0).transpose() * expected).signum();
                let error = (found.col(0) * Scale(sign) - expected).norm_l2();
                assert!(error < 1e-9, "size {size}, rank {rank}, scale {scale}: off by {error:e}");
            }
        }
    }
}

#[test]
fn a_zero_matrix_gives_some_unit_vector() {
    for size in [5, 120] {
        let found = leading_eigenvector(zeros(size, size).as_ref()).unwrap();
        assert!((found.norm_l2() - 1.0).abs() < 1e-12, "size {size}");
    }
}
