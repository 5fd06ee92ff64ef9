//! The tridiagonal form, against faer's dense solves and decompositions.

use faer::linalg::solvers::Solve;
use faer::{Mat, Scale, Side};
use twolayer_linalg::*;

/// Sizes, each with the rank and the scale of its matrix.
const CASES: [(usize, usize, f64); 6] =
    [(1, 1, 1.0), (2, 2, 1.0), (7, 9, 1e-20), (40, 5, 1.0), (40, 60, 1e20), (150, 170, 1.0)];

fn semidefinite(size: usize, rank: usize, scale: f64) -> Mat<f64> {
    gram(gaussian(rank, size, &mut stream(0, 0)).as_ref()) * Scale(scale)
}

fn assert_close(found: &Mat<f64>, expected: &Mat<f64>, tolerance: f64) {
    let error = (found - expected).norm_l2() / expected.norm_l2();
    assert!(error < tolerance, "{:?}: off by {error:e}", expected.shape());
}

#[test]
fn the_reflections_and_the_reduced_matrix_give_the_matrix_back() {
    for (size, rank, scale) in CASES {
        let matrix = semidefinite(size, rank, scale);
        let (reflections, reduced) = tridiagonalise(matrix.clone()).unwrap();
        let transposed = reflections.apply_transposed(Mat::identity(size, size));
        assert_close(&reflections.apply(reduced.times(&transposed)), &matrix, 1e-12);
        assert_close(&reflections.apply(transposed), &Mat::identity(size, size), 1e-12);
    }
}

#[test]
fn shifted_solves_and_determinants_are_the_dense_ones() {
    for (size, rank, scale) in CASES {
        let matrix = semidefinite(size, rank, scale);
        let (reflections, reduced) = tridiagonalise(matrix.clone()).unwrap();
        let right = gaussian(size, 3, &mut stream(0, 1));
        let rotated = reflections.apply_transposed(right.clone());
        let shifts = [0.01, 1.0, 1e3].map(|shift| scale * shift);
        let all = reduced.shifted(&shifts);
        let solutions = all.solutions(column(&rotated, 0));
        for (k, shift) in shifts.into_iter().enumerate() {
            let dense = &matrix + Mat::<f64>::identity(size, size) * Scale(shift);
            let lu = dense.partial_piv_lu();
            let expected = lu.solve(&right);
            let alone = reduced.shifted(&[shift]).solve(rotated.clone());
            assert_close(&reflections.apply(alone), &expected, 1e-9);
            let together = copy(solutions.subrows(k, 1).transpose());
            assert_close(&reflections.apply(together), &copy(expected.subcols(0, 1)), 1e-9);
            let ln_det: f64 = (0..size).map(|i| (lu.U()[(i, i)].abs() / shift).ln()).sum();
            assert!((all.ln_dets()[k] - ln_det).abs() < 1e-8, "size {size}, shift {shift}");
        }
    }
}

#[test]
fn an_infinite_shift_leaves_nothing() {
    let (_, reduced) = tridiagonalise(semidefinite(7, 9, 1.0)).unwrap();
    let shifted = reduced.shifted(&[f64::INFINITY]);
    assert_eq!(shifted.ln_dets(), [0.0]);
    assert_eq!(shifted.solutions(&[1.0; 7]), zeros(1, 7));
}

#[test]
fn eigenvalues_are_counted_and_bounded() {
    let matrix = semidefinite(40, 60, 1.0);
    let rising = matrix.self_adjoint_eigenvalues(Side::Lower).unwrap();
    let (_, reduced) = tridiagonalise(matrix).unwrap();
    for (k, pair) in rising.windows(2).enumerate() {
        assert_eq!(reduced.count_above(pair[0].midpoint(pair[1])), 39 - k);
    }
    assert!((rising[39]..3.0 * rising[39]).contains(&reduced.upper_bound()));
}

#[test]
fn a_matrix_that_is_not_square_or_not_finite_is_refused() {
    assert!(tridiagonalise(zeros(3, 2)).is_err());
    assert!(tridiagonalise(Mat::full(3, 3, f64::NAN)).is_err());
}
