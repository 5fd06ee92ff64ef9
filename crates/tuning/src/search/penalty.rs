//! Choosing ridge's penalty by exact leave-one-out.

use faer::Mat;
use twolayer_linalg::{reciprocals, scale_columns, scale_rows, select_rows};
use twolayer_spectral::LeaveOneOut;

use crate::error::Result;
use crate::fold::Fold;
use crate::losses::HeldOut;
use crate::prepared::{Prepared, View};

/// Above this many operations for one leave-one-out error, a rough error finds the valleys first.
const COSTLY_ERROR: usize = 1 << 24;
const TALL_ROWS_PER_INPUT: usize = 20;
const SKETCH_COLUMNS: usize = 16;

/// Four values of λ to a decade, from one that leaves almost nothing to ones that shrink nothing.
pub(super) fn natural_range(view: &View, n: f64) -> Vec<f64> {
    let Some((top, bottom)) = view.eigenvalues.first().zip(view.eigenvalues.last()) else {
        return vec![1.0];
    };
    let steps = (4.0 * ((top / bottom).log10() + 10.0)).ceil() as i32;
    (0..=steps)
        .map(|step| 1e5 * top / n * 10f64.powf(-f64::from(step) / 4.0))
        .chain([0.0])
        .collect()
}

/// The λ with the least error on a falling grid, and between its points if `refine`.
pub(super) fn least_error(
    (fold, rows, view): (&Fold<'_>, &Prepared<'_>, &View),
    grid: &[f64],
    refine: bool,
) -> Result<f64> {
    if let [only] = grid {
        return Ok(*only);
    }
    let (study, y) = (fold.study, rows.sample.y());
    let unscored =
        fold.training.rows.iter().enumerate().filter(|&(_, &row)| study.score_weights[row] == 0.0);
    let exact = LeaveOneOut::new(&view.design, y)?.ignoring(unscored.map(|(i, _)| i));
    let (n, rank) = (y.nrows(), view.eigenvalues.len());
    let error =
        |penalty| study.watch.check().map_or(f64::INFINITY, |()| exact.mean_squared_error(penalty));
    let costly = n * rank * y.ncols().min(n) > COSTLY_ERROR && grid.len() > 4;
    let (index, errors) = if costly && n > TALL_ROWS_PER_INPUT * rank {
        descend(&exact.generalized_errors(grid), |k| error(grid[k]))
    } else if costly && y.ncols() > 2 * SKETCH_COLUMNS {
        descend(&exact.sketch(SKETCH_COLUMNS, study.seed).mean_squared_errors(grid), |k| {
            error(grid[k])
        })
    } else {
        let errors = exact.mean_squared_errors(grid);
        descend(&errors, |k| errors[k])
    };
    let penalty = if refine { between(grid, index, errors, error) } else { grid[index] };
    study.watch.check().map(|()| penalty)
}

/// Each row's prediction from all the others, and their mean squared error over all cells.
pub(super) fn left_out(fold: &Fold<'_>, view: &View, penalty: f64) -> Result<(HeldOut, f64)> {
    let (study, rows) = (fold.study, &fold.training.rows);
    let mut residuals: Mat<f64> =
        LeaveOneOut::residuals(&view.design, fold.plain.sample.y(), penalty)?;
    scale_columns(residuals.as_mut(), &fold.plain.scales);
    let squares: Vec<f64> = twolayer_linalg::row_squares(residuals.as_ref())
        .into_iter()
        .filter(|sum| !sum.is_nan())
        .collect();
    let error = squares.iter().sum::<f64>() / (squares.len().max(1) * study.n_outputs()) as f64;
    if let Some(weights) = &fold.training.weights {
        scale_rows(
            residuals.as_mut(),
            &reciprocals(&weights.iter().map(|w| w.sqrt()).collect::<Vec<_>>()),
        );
    }
    let mut predictions = select_rows(study.y, rows);
    predictions -= residuals;
    Ok((HeldOut { parts: vec![(rows.clone(), predictions)] }, error))
}

/// Walks downhill on the exact errors from each promising valley of the rough ones. Returns the
/// best index, with the errors before, at and after it.
fn descend(rough: &[f64], exact: impl Fn(usize) -> f64) -> (usize, [f64; 3]) {
    let mut known = vec![None; rough.len()];
    let mut around = |k: usize| {
        let mut at = |k: usize| {
            known.get_mut(k).map_or(f64::INFINITY, |error: &mut Option<f64>| {
                *error.get_or_insert_with(|| exact(k))
            })
        };
        [at(k.wrapping_sub(1)), at(k), at(k + 1)]
    };
    let least = rough.iter().copied().fold(f64::INFINITY, f64::min);
    let is_valley = |&k: &usize| {
        (k == 0 || rough[k] < rough[k - 1]) && rough.get(k + 1).is_none_or(|&next| rough[k] <= next)
    };
    let mut starts: Vec<usize> =
        (0..rough.len()).filter(is_valley).filter(|&k| rough[k] <= 1.2 * least).collect();
    starts.sort_by(|&a, &b| rough[a].total_cmp(&rough[b]));
    let walk = |mut k: usize| loop {
        match around(k) {
            [before, here, after] if before < here && before <= after => k -= 1,
            [_, here, after] if after < here => k += 1,
            errors => return (k, errors),
        }
    };
    let ends = starts.into_iter().take(3).map(walk).min_by(|a, b| a.1[1].total_cmp(&b.1[1]));
    ends.unwrap_or((0, [f64::INFINITY; 3]))
}

/// Tries the vertex of the parabola in ln λ through the best point and its neighbours.
fn between(
    grid: &[f64],
    index: usize,
    [before, here, after]: [f64; 3],
    error: impl Fn(f64) -> f64,
) -> f64 {
    let shift = 0.5 * (before - after) / (before - 2.0 * here + after);
    let vertex = grid[index] * 10f64.powf(-shift / 4.0);
    if shift.is_finite() && index + 2 < grid.len() && error(vertex) < here {
        vertex
    } else {
        grid[index]
    }
}
