//! Whether neighbouring rows depend on each other.

use faer::{Mat, MatRef};
use twolayer_linalg::{Qr, column, dot, multiply_add, product, select_rows};

use super::columns::{fold_columns, standardise};
use crate::constants::SLOW_CORRELATION;

/// The numbers of slow inputs and slow outputs, if there are both.
///
/// Sorting independent rows by one column gives a trend to every column that is related to it. So
/// the inputs count only with what a cubic in such a column leaves of them.
pub(super) fn slow_columns(
    x: MatRef<'_, f64>,
    y: MatRef<'_, f64>,
    rows: &[usize],
) -> Option<[usize; 2]> {
    let outputs = count_slow(y, rows, None);
    if outputs == 0 {
        return None;
    }
    let is_sorted = |column: &faer::ColRef<'_, f64>| {
        let values = || rows.iter().map(|&row| column[row]).filter(|value| !value.is_nan());
        (values().is_sorted() || values().rev().is_sorted())
            && values().next() != values().next_back()
    };
    let trend = y.col_iter().chain(x.col_iter()).find(is_sorted).map(|key| {
        let mut key = select_rows(key.as_mat(), rows);
        standardise(&mut key);
        let powers = Qr::new(Mat::from_fn(rows.len(), 4, |i, k| key[(i, 0)].powi(k as i32)));
        powers.apply_q(Mat::identity(4, 4).as_ref())
    });
    let inputs = count_slow(x, rows, trend.as_ref());
    (inputs > 0).then_some([inputs, outputs])
}

fn count_slow(matrix: MatRef<'_, f64>, rows: &[usize], trend: Option<&Mat<f64>>) -> usize {
    let n = rows.len() as f64;
    // Among so many columns of independent rows, the largest correlation is about √(2 ln d / n).
    let chance = ((2.0 * (matrix.ncols() as f64).ln()).sqrt() + 2.5) / n.sqrt();
    if chance >= 1.0 {
        return 0;
    }
    let counts = fold_columns(
        (matrix, rows),
        || 0,
        |count, _, mut batch| {
            standardise(&mut batch);
            if let Some(trend) = trend {
                let along = product(trend.transpose(), batch.as_ref());
                multiply_add(batch.as_mut(), trend.as_ref(), along.as_ref(), -1.0);
            }
            for values in (0..batch.ncols()).map(|j| column(&batch, j)) {
                let (lagged, own) =
                    (dot(&values[1..], &values[..values.len() - 1]), dot(values, values));
                *count +=
                    usize::from(own > 1e-6 * n && lagged > chance.max(SLOW_CORRELATION) * own);
            }
        },
    );
    counts.into_iter().sum()
}
