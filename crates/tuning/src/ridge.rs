//! Choosing ridge's penalty.

use faer::{Mat, MatRef};
use twolayer_estimators::{Design, Estimator, Ridge};
use twolayer_spectral::LeaveOneOut;

use crate::error::Result;
use crate::held_out::{HeldOut, QuadraticError, position_of_least, totals};
use crate::tuner::Progress;
use crate::{Choice, Tuned, Tuner, TuningError, Validation};

/// Above this many operations for one leave-one-out error, a rough error finds the valleys first.
const COSTLY_ERROR: usize = 1 << 24;
const TALL_ROWS_PER_INPUT: usize = 20;
const SKETCH_COLUMNS: usize = 16;

pub(crate) fn fit(
    tuner: &Tuner,
    x: MatRef<'_, f64>,
    y: MatRef<'_, f64>,
    penalties: &[f64],
    progress: Progress<'_>,
) -> Result<Tuned> {
    progress("decomposing the inputs");
    let design = Design::with(x, tuner.preprocessing)?;
    for &penalty in penalties {
        Ridge::new(penalty).check(&design)?;
    }
    design.svd()?;
    progress("validating the penalty");
    let (penalty, validation) = match (choose(tuner, &design, (x, y), penalties), penalties) {
        (Err(TuningError::TooFew { .. }), &[given]) => (given, None),
        (chosen, _) => chosen.map(|(penalty, validation)| (penalty, Some(validation)))?,
    };
    let leave_one_out = match validation {
        Some(Validation { mean_squared_error, folds: None, .. }) => Some(mean_squared_error),
        _ => LeaveOneOut::new(&design, y).ok().map(|exact| exact.mean_squared_error(penalty)),
    };
    progress("fitting all rows");
    Ok(Tuned {
        model: Ridge::new(penalty).fit(&design, y)?,
        choice: Choice::Ridge { penalty, leave_one_out },
        validation,
    })
}

/// The best of the given penalties, or of all if there are none.
pub(crate) fn choose(
    tuner: &Tuner,
    design: &Design,
    (x, y): (MatRef<'_, f64>, MatRef<'_, f64>),
    given: &[f64],
) -> Result<(f64, Validation)> {
    let n = design.n_samples();
    let needed = if given.len() == 1 { 2 } else { 3 };
    if n < needed {
        return Err(TuningError::TooFew { units: "rows", found: n, needed });
    }
    let mut grid = if given.is_empty() { natural_range(design)? } else { given.to_vec() };
    grid.sort_by(|a, b| b.total_cmp(a));
    let chose_settings = grid.len() > 1;
    if tuner.resampling.is_plain() {
        let exact = LeaveOneOut::new(design, y)?;
        let (rank, error) =
            (design.svd()?.values.len(), |penalty| exact.mean_squared_error(penalty));
        let costly = n * rank * y.ncols().min(n) > COSTLY_ERROR && grid.len() > 4;
        let (index, errors) = if costly && n > TALL_ROWS_PER_INPUT * rank {
            descend(&exact.generalized_errors(&grid), |k| error(grid[k]))
        } else if costly && y.ncols() > 2 * SKETCH_COLUMNS {
            descend(&exact.sketch(SKETCH_COLUMNS, tuner.seed).mean_squared_errors(&grid), |k| {
                error(grid[k])
            })
        } else {
            let errors = exact.mean_squared_errors(&grid);
            descend(&errors, |k| errors[k])
        };
        let (penalty, mean_squared_error) = if given.is_empty() {
            refine(&grid, index, errors, error)
        } else {
            (grid[index], errors[1])
        };
        return Ok((
            penalty,
            Validation {
                mean_squared_error,
                baseline: exact.baseline(),
                outputs: y.ncols(),
                folds: None,
                chose_settings,
            },
        ));
    }

    let folds = tuner.resampling.tuning_folds(n, tuner.seed)?;
    let (changes, baseline) = HeldOut::each((x, y), tuner.preprocessing, &folds, |fold| {
        let ((p, z), values) = (fold.coordinates()?, &fold.design.svd()?.values);
        let filter = |j: usize, k: usize| values[j] / (values[j] * values[j] + n as f64 * grid[k]);
        let error = QuadraticError::new(p.as_ref(), z.as_ref(), fold.test_y.as_ref());
        Ok(error.changes(&Mat::from_fn(values.len(), grid.len(), filter)))
    })?;
    let (changes, cells) = (totals(&changes), (folds.tested_rows() * y.ncols()) as f64);
    let best = position_of_least(&changes);
    let mean_squared_error = (baseline + changes[best]).max(0.0) / cells;
    Ok((
        grid[best],
        Validation {
            mean_squared_error,
            baseline: baseline / cells,
            outputs: y.ncols(),
            folds: Some(folds.per_repeat),
            chose_settings,
        },
    ))
}

/// Four penalties to a decade, from one that leaves almost nothing to ones that shrink nothing.
fn natural_range(design: &Design) -> Result<Vec<f64>> {
    let values = &design.svd()?.values;
    let Some((top, bottom)) = values.first().zip(values.last()) else { return Ok(vec![1.0]) };
    let largest = 1e5 * top * top / design.n_samples() as f64;
    let steps = (4.0 * (2.0 * (top / bottom).log10() + 10.0)).ceil() as i32;
    Ok((0..=steps).map(|step| largest * 10f64.powf(-f64::from(step) / 4.0)).chain([0.0]).collect())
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
    let least = rough[position_of_least(rough)];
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
fn refine(
    grid: &[f64],
    index: usize,
    [before, here, after]: [f64; 3],
    error: impl Fn(f64) -> f64,
) -> (f64, f64) {
    let shift = 0.5 * (before - after) / (before - 2.0 * here + after);
    if shift.is_finite() && index + 2 < grid.len() {
        let penalty = grid[index] * 10f64.powf(-shift / 4.0);
        let refined = error(penalty);
        if refined < here {
            return (penalty, refined);
        }
    }
    (grid[index], here)
}
