//! Ridge at one known penalty, by a Cholesky factor. That costs a fraction of a decomposition.

use faer::Mat;
use twolayer_linalg::{Cholesky, gram, product, scale_columns, scale_rows, select_columns};

use crate::error::Result;
use crate::fold::Fold;
use crate::prepared::{FirstLayer, Prepared};

/// Beyond this bound on the condition number, a decomposition keeps more digits.
const MAX_CONDITION: f64 = 1e7;

/// Whether a diagonal layer and this penalty leave the normal equations enough digits.
pub(crate) fn suits(rows: &Prepared<'_>, layer: &FirstLayer, total_penalty: f64) -> bool {
    let squares = layer.weights.iter().zip(&rows.input_std_devs).map(|(w, s)| (w * s).powi(2));
    layer.memory.is_empty()
        && rows.sample.weight() * squares.sum::<f64>() < MAX_CONDITION * total_penalty
}

/// The gathered fit.
pub(crate) fn solve(
    fold: &Fold<'_>,
    rows: &Prepared<'_>,
    layer: &FirstLayer,
    total_penalty: f64,
) -> Result<Mat<f64>> {
    let used: Vec<usize> = (0..layer.weights.len()).filter(|&j| layer.weights[j] != 0.0).collect();
    let weights: Vec<f64> = used.iter().map(|&j| layer.weights[j]).collect();
    let behind = |x| {
        let mut hidden = select_columns(x, &used);
        scale_columns(hidden.as_mut(), &weights);
        hidden
    };
    let (hidden, y) = (behind(rows.sample.x()), rows.sample.y());
    let wide = hidden.ncols() > hidden.nrows();
    let mut normal = gram(if wide { hidden.transpose() } else { hidden.as_ref() });
    (0..normal.nrows()).for_each(|i| normal[(i, i)] += total_penalty);
    let cholesky = Cholesky::new(normal.as_ref())?;
    // The coefficients of the hidden units, for some right-hand sides.
    let solve = |y: faer::MatRef<'_, f64>| match wide {
        true => product(hidden.transpose(), cholesky.solve(y).as_ref()),
        false => cholesky.solve(product(hidden.transpose(), y).as_ref()),
    };
    let watch = fold.study.watch;
    if fold.gathers_coefficients() {
        return watch.by_columns(y.ncols(), |outputs| {
            let mut own = solve(y.get(.., outputs));
            scale_rows(own.as_mut(), &weights);
            if used.len() == layer.weights.len() {
                return Ok(own);
            }
            let mut all = Mat::zeros(layer.weights.len(), own.ncols());
            used.iter().zip(own.row_iter()).for_each(|(&j, row)| all.row_mut(j).copy_from(row));
            Ok(all)
        });
    }
    let test = behind(fold.test_x.as_ref());
    if y.ncols() <= test.nrows() {
        return Ok(product(test.as_ref(), solve(y).as_ref()));
    }
    // With many outputs, the map from Y to the predictions is formed first.
    let map = match wide {
        true => cholesky.solve(product(hidden.as_ref(), test.transpose()).as_ref()),
        false => product(hidden.as_ref(), cholesky.solve(test.transpose()).as_ref()),
    };
    watch.by_columns(y.ncols(), |outputs| Ok(product(map.transpose(), y.get(.., outputs))))
}
