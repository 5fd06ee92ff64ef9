//! Choosing ridge's penalty by exact leave-one-out.

use twolayer_linalg::copy;
use twolayer_spectral::LeaveOneOut;

use super::left_out::{LeftOut, unscored};
use crate::error::Result;
use crate::fold::Fold;
use crate::path::first_of_least;
use crate::prepared::View;

/// Above this many operations for one leave-one-out error, a rough error finds the valleys first.
const COSTLY_ERROR: usize = 1 << 24;
const SKETCH_COLUMNS: usize = 16;
/// A pass over many rows tries so many penalties on either side: at first, and if that was too few.
const REACH: [usize; 2] = [1, 4];
/// One more pass must promise to save this share of the error.
const WORTH_A_PASS: f64 = 1e-5;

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

/// The λ with the least error on a falling grid, and between its points if `refine`. Its
/// predictions come with it if the search has made them.
pub(super) fn least_error(
    (fold, view): (&Fold<'_>, &View),
    grid: &[f64],
    refine: bool,
) -> Result<(f64, Option<LeftOut>)> {
    if let [only] = grid {
        return Ok((*only, None));
    }
    if !fold.has_real_rows() {
        return in_passes((fold, view), grid, refine).map(|found| (found.penalty, Some(found)));
    }
    let (study, y) = (fold.study, fold.plain.sample.y());
    let exact = LeaveOneOut::compressed(&view.design, y, &view.coordinates)?
        .ignoring(unscored(study, &fold.training.rows));
    let (n, rank) = (y.nrows(), view.eigenvalues.len());
    let error =
        |penalty| study.watch.check().map_or(f64::INFINITY, |()| exact.mean_squared_error(penalty));
    let costly = n * rank * y.ncols().min(n) > COSTLY_ERROR && grid.len() > 4;
    let (index, errors) = if costly && y.ncols() > 2 * SKETCH_COLUMNS {
        descend(&exact.sketch(SKETCH_COLUMNS, study.seed).mean_squared_errors(grid), |k| {
            error(grid[k])
        })
    } else {
        let errors = exact.mean_squared_errors(grid);
        descend(&errors, |k| errors[k])
    };
    let refined = vertex(grid, index, errors).filter(|own| refine && error(own.0) < errors[1]);
    let penalty = refined.map_or(grid[index], |own| own.0);
    study.watch.check().map(|()| (penalty, None))
}

/// Starts where generalised cross-validation is least, which needs only the summary and is nearly
/// always right with so many rows. Each pass over the rows then compares the exact errors nearby.
fn in_passes((fold, view): (&Fold<'_>, &View), grid: &[f64], refine: bool) -> Result<LeftOut> {
    let (fit, y) = ((&view.design, &view.coordinates), fold.plain.sample.y());
    let summary = LeaveOneOut::of_rows(fit, (view.design.left()?, copy(y)), &vec![0.0; y.nrows()])?;
    let (mut centre, mut errors) =
        (first_of_least(&summary.generalized_errors(grid)), vec![f64::INFINITY; grid.len()]);
    let mut reach = REACH[0];
    loop {
        let near = centre.saturating_sub(reach)..grid.len().min(centre + reach + 1);
        let others = Vec::from_iter(near.filter(|&k| k != centre && errors[k].is_infinite()));
        let penalties = Vec::from_iter(others.iter().map(|&k| grid[k]));
        let (found, own) = LeftOut::compared((fold, view), grid[centre], &penalties)?;
        [centre].iter().chain(&others).zip(own).for_each(|(&k, error)| errors[k] = error);
        let best = first_of_least(&errors);
        if best != centre && errors[best] < errors[centre] {
            (centre, reach) = (best, REACH[1]);
            continue;
        }
        let at = |k: usize| errors.get(k).copied().unwrap_or(f64::INFINITY);
        return match vertex(grid, centre, [at(centre.wrapping_sub(1)), at(centre), at(centre + 1)])
        {
            Some((penalty, gain)) if refine && gain > WORTH_A_PASS * at(centre) => {
                let (refined, error) = LeftOut::compared((fold, view), penalty, &[])?;
                Ok(if error[0] < at(centre) { refined } else { found })
            }
            _ => Ok(found),
        };
    }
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

/// The vertex of the parabola in ln λ through the best point and its neighbours, and what it gains.
fn vertex(grid: &[f64], index: usize, [before, here, after]: [f64; 3]) -> Option<(f64, f64)> {
    let shift = 0.5 * (before - after) / (before - 2.0 * here + after);
    (shift.is_finite() && index + 2 < grid.len())
        .then(|| (grid[index] * 10f64.powf(-shift / 4.0), 0.25 * shift * (before - after)))
}
