//! Decompositions reconstruct their input at any scale and on any number of threads.

use faer::{Mat, Scale};
use twolayer_linalg::*;

fn relative(a: &Mat<f64>, b: &Mat<f64>) -> f64 {
    (a - b).norm_l2() / b.norm_l2()
}

fn rebuild(left: &Mat<f64>, values: &[f64], right: &Mat<f64>) -> Mat<f64> {
    let mut scaled = left.clone();
    scale_columns(scaled.as_mut(), values);
    product(scaled.as_ref(), right.transpose())
}

#[test]
fn decompositions_stay_accurate_at_300_by_300_from_1e_minus_8_to_1e8() {
    for (index, exponent) in (-8..=8).step_by(2).enumerate() {
        let x = gaussian(300, 300, &mut stream(1, index as u64)) * Scale(10f64.powi(exponent));
        let svd = thin_svd(x.as_ref()).unwrap();
        assert!(relative(&rebuild(&svd.left, &svd.values, &svd.right), &x) < 1e-13);

        let symmetric = gram(x.as_ref());
        let eigen = symmetric_eigen(symmetric.as_ref()).unwrap();
        let rebuilt = rebuild(&eigen.vectors, &eigen.values, &eigen.vectors);
        assert!(relative(&rebuilt, &symmetric) < 1e-13, "scale 1e{exponent}");
        assert!(eigen.values.is_sorted_by(|a, b| a >= b));

        let root = semidefinite_root(symmetric.as_ref()).unwrap();
        assert!(relative(&gram(root.transpose()), &symmetric) < 1e-12);
    }
}

#[test]
fn thin_svd_handles_tall_wide_and_rank_deficient_matrices() {
    for (rows, columns, rank) in [(90, 7, 7), (7, 90, 7), (400, 150, 3), (20, 15, 1), (1, 1, 1)] {
        let rng = &mut stream(2, rows as u64);
        let x = product(gaussian(rows, rank, rng).as_ref(), gaussian(rank, columns, rng).as_ref());
        let svd = thin_svd(x.as_ref()).unwrap();
        assert!(relative(&rebuild(&svd.left, &svd.values, &svd.right), &x) < 1e-12);
        let size = rows.min(columns);
        assert!(relative(&gram(svd.left.as_ref()), &Mat::identity(size, size)) < 1e-13);
    }
}

#[test]
fn compression_keeps_the_outer_product_even_with_a_zero_row() {
    let mut wide = gaussian(6, 40, &mut stream(3, 0));
    wide.row_mut(2).fill(0.0);
    let compressed = compress_columns(wide.as_ref()).unwrap();
    assert_eq!(compressed.shape(), (6, 6));
    assert!(relative(&gram(compressed.transpose()), &gram(wide.transpose())) < 1e-13);
}

#[test]
fn non_finite_entries_are_refused_with_their_position() {
    let mut matrix = Mat::identity(3, 3);
    matrix[(1, 1)] = f64::INFINITY;
    let expected = LinalgError::NonFinite { row: 1, column: 1, value: f64::INFINITY };
    assert_eq!(symmetric_eigen(matrix.as_ref()).unwrap_err(), expected);
    assert_eq!(thin_svd(matrix.as_ref()).unwrap_err(), expected);
}

#[test]
fn results_do_not_depend_on_the_thread_count() {
    let compute = || {
        let mut results = Vec::new();
        for (rows, depth, columns) in
            [(300, 700, 200), (17, 30000, 16), (3000, 90, 20), (900, 900, 1)]
        {
            let rng = &mut stream(4, 0);
            let (a, b) = (gaussian(rows, depth, rng), gaussian(depth, columns, rng));
            results.push(product(a.as_ref(), b.as_ref()));
            results.push(product(b.transpose(), a.transpose()));
            results.push(lower_kernel(a.subrows(0, rows.min(300)), &vec![0.3; depth]));
            let square = gram(b.as_ref());
            results.push(Cholesky::new(square.as_ref()).unwrap().solve(b.transpose()));
        }
        results.extend(spread(5, |i| gram(gaussian(500, 200, &mut stream(5, i as u64)).as_ref())));
        results
    };
    let on = |n| rayon::ThreadPoolBuilder::new().num_threads(n).build().unwrap().install(compute);
    let serial = on(1);
    assert!([2, 3, 16].into_iter().all(|threads| on(threads) == serial));
}

#[test]
fn try_spread_reports_the_earliest_failure() {
    let result = try_spread(100, |i| if i >= 40 { Err(i) } else { Ok(i) });
    assert_eq!(result, Err(40));
}

/// Exact zeros and exact copies make the rounding errors of a reduction shrink until they underflow.
fn degenerate(rows: usize, columns: usize, seed: u64) -> [Mat<f64>; 4] {
    let random = gaussian(rows, columns, &mut stream(seed, 0));
    let period = 3 + 7 * seed as usize;
    [
        Mat::from_fn(rows, columns, |i, j| if j % period == 1 { random[(i, j)] } else { 0.0 }),
        Mat::from_fn(rows, columns, |i, j| {
            if j < period { random[(i, j)] / (1 + j * j) as f64 } else { 0.0 }
        }),
        Mat::from_fn(rows, columns, |i, j| random[(i % period, j % period)]),
        Mat::full(rows, columns, 1.0),
    ]
}

#[test]
fn matrices_of_zeros_and_copies_are_decomposed() {
    for (seed, (rows, columns)) in
        (0..).zip([(300, 260), (600, 500), (700, 200), (120, 100), (400, 300), (40, 30)])
    {
        for (kind, x) in degenerate(rows, columns, seed).iter().enumerate() {
            let moments = gram(x.as_ref());
            let Eigen { values, vectors } =
                symmetric_eigen(moments.as_ref()).unwrap_or_else(|e| panic!("{seed} {kind} {e}"));
            let rebuilt =
                &vectors * faer::ColRef::from_slice(&values).as_diagonal() * vectors.transpose();
            assert!(
                (rebuilt - &moments).norm_l2() < 1e-12 * moments.norm_l2(),
                "eigen: {seed}, {kind}"
            );
            let Svd { left, values, right } =
                thin_svd(x.as_ref()).unwrap_or_else(|e| panic!("svd {seed} {kind} {e}"));
            let rebuilt =
                &left * faer::ColRef::from_slice(&values).as_diagonal() * right.transpose();
            assert!((rebuilt - x).norm_l2() < 1e-12 * x.norm_l2(), "SVD: {seed}, {kind}");
        }
    }
}
