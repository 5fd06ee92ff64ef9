//! Choosing ridge's penalty by exact leave-one-out.

use faer::Mat;
use twolayer_linalg::{
    multiply_add, product, reciprocals, scale_columns, scale_rows, scaled_columns, scaled_rows,
    try_spread,
};
use twolayer_spectral::{Directions, LeaveOneOut, Route};

use crate::curves::{first_of_least, totals};
use crate::error::Result;
use crate::fold::Fill;
use crate::single::{LeftOut, Prepared, directions};

/// Above this many operations for one leave-one-out error, a rough error finds the valleys first.
const COSTLY_ERROR: usize = 1 << 24;
const SKETCH_COLUMNS: usize = 16;
/// A natural range is first tried at every so many steps, and then around so many of its valleys.
const COARSE_STEPS: usize = 3;
const VALLEYS: usize = 2;
/// A pass over many rows tries so many penalties on either side: at first, and if that was too few.
const REACH: [usize; 2] = [1, 4];
/// One more pass must follow a step that saved this share of the error.
const WORTH_A_PASS: f64 = 1e-6;
/// A pass reads this many rows at a time.
const PASS_ROWS: usize = 768;

/// Four total penalties to a decade, from one that leaves almost nothing to ones that shrink nothing.
pub(super) fn natural_range(prepared: &Prepared<'_>) -> Result<Vec<f64>> {
    let spectrum = prepared.spectrum()?;
    let Some(&bottom) = spectrum.reduced().diagonal.last() else {
        return Ok(vec![prepared.fold.study.size()]);
    };
    // A Gram matrix says nothing of penalties that are lost in its rounding, unless they shrink nothing.
    let floor = 10.0 * spectrum.least_penalty();
    let is_resolved = spectrum.is_exact() || bottom > 100.0 * floor;
    let (top, least) = (1e5 * spectrum.top(), if is_resolved { 1e-5 * bottom } else { floor });
    let steps = 0..=(4.0 * (top / least).log10() - 1e-6).ceil() as i32;
    Ok(steps
        .map(|step| top * 10f64.powf(-f64::from(step) / 4.0))
        .chain(is_resolved.then_some(0.0))
        .collect())
}

/// The total penalty with the least error on a falling grid, and between its points if `refines`;
/// and the sum of squares of its errors.
pub(super) fn least_error(
    prepared: &Prepared<'_>,
    grid: &[f64],
    refines: bool,
) -> Result<(f64, f64)> {
    let (fold, spectrum, pooled) = (&prepared.fold, prepared.spectrum()?, prepared.pooled()?);
    let (study, n) = (fold.study, fold.sample.unpenalised().n_samples() as f64);
    let (left, singular_values) = (
        spectrum.left(&fold.sample),
        Vec::from_iter(spectrum.reduced().diagonal.iter().map(|value| value.sqrt())),
    );
    let coordinates = scaled_rows(prepared.coordinates()?.as_ref(), &reciprocals(&singular_values));
    let exact = LeaveOneOut::of_rows(
        directions(&fold.sample, spectrum, &left, &singular_values),
        coordinates,
        pooled.outputs.y.clone(),
    );
    let penalties = Vec::from_iter(grid.iter().map(|total| total / n));
    let is_summarised = fold.sample.moments().route() == Route::Summarised;
    let (index, errors) = if is_summarised {
        let start = first_of_least(&exact.generalized_errors(&penalties));
        match fold.sample.moments().is_sparse() {
            true => in_passes(&penalties, start, |some| sparse_pass(prepared, some))?,
            false => in_passes(&penalties, start, dense_pass(prepared, &singular_values)?)?,
        }
    } else {
        let cost = left.nrows() * left.ncols() * pooled.outputs.y.ncols();
        let is_sketched =
            cost > COSTLY_ERROR && grid.len() > 4 && pooled.outputs.y.ncols() > 2 * SKETCH_COLUMNS;
        let sketch = is_sketched.then(|| exact.sketch(SKETCH_COLUMNS, study.treatment.seed));
        let stride = if refines { COARSE_STEPS } else { 1 };
        let rough = coarse_to_fine(sketch.as_ref().unwrap_or(&exact), &penalties, stride);
        let error = |k: usize| match is_sketched || rough[k].is_infinite() {
            true => study
                .watch
                .check()
                .map_or(f64::INFINITY, |()| exact.squared_errors(&penalties[k..=k])[0]),
            false => rough[k],
        };
        descend(first_of_least(&rough), grid.len(), error)
    };
    study.watch.check()?;
    let shift = if refines && grid.get(index + 1).is_some_and(|&next| next > 0.0) {
        twolayer_spectral::vertex(errors)
    } else {
        0.0
    };
    let refined = grid[index] * 10f64.powf(-shift / 4.0);
    // With many rows the curve is a parabola there, and another pass would not pay.
    let error = if is_summarised || shift == 0.0 {
        errors[1]
    } else {
        exact.squared_errors(&[refined / n])[0]
    };
    Ok(if error <= errors[1] { (refined, error) } else { (grid[index], errors[1]) })
}

/// The exact errors at some penalties, each from the filled cells of sparse rows.
fn sparse_pass(prepared: &Prepared<'_>, penalties: &[f64]) -> Result<Vec<f64>> {
    let (fold, n) = (&prepared.fold, prepared.fold.sample.unpenalised().n_samples() as f64);
    let units = fold.bare_targets(&Fill::default(), &fold.all_outputs()).units;
    let error = |penalty: &f64| {
        Ok(LeftOut::with_ridge(prepared, n * penalty)?.1.squared_errors(fold, &units))
    };
    penalties.iter().map(error).collect()
}

/// What gives the exact errors at some penalties, in one pass over dense rows.
fn dense_pass<'p>(
    prepared: &'p Prepared<'_>,
    singular_values: &'p [f64],
) -> Result<impl Fn(&[f64]) -> Result<Vec<f64>> + 'p> {
    let (fold, spectrum, outputs) =
        (&prepared.fold, prepared.spectrum()?, prepared.fold.all_outputs());
    let (sample, targets, gains) =
        (&fold.sample, fold.targets(&Fill::default(), &outputs), reciprocals(singular_values));
    let coordinates = scaled_rows(spectrum.coordinates(&targets.outputs).as_ref(), &gains);
    let to_left = spectrum.coefficients(
        sample,
        &scaled_columns(Mat::identity(gains.len(), gains.len()).as_ref(), &gains),
    );
    let chunks = Vec::from_iter(fold.rows.chunks(PASS_ROWS));
    let errors_of = move |rows: &[usize], penalties: &[f64]| {
        fold.study.watch.check()?;
        let ((x, mut level), mut y) =
            (sample.real_rows(rows), sample.moments().real_outputs(rows, &outputs));
        multiply_add(y.as_mut(), level.as_ref(), targets.removed.as_ref(), -1.0);
        scale_columns(y.as_mut(), &reciprocals(&targets.units));
        let (mut left, roots) = (
            product(x.as_ref(), to_left.as_ref()),
            Vec::from_iter(rows.iter().map(|&row| fold.study.weights[row].sqrt())),
        );
        [&mut left, &mut level, &mut y]
            .into_iter()
            .for_each(|rows| scale_rows(rows.as_mut(), &roots));
        let n_samples = sample.unpenalised().n_samples();
        let directions = Directions {
            unpenalised: level.as_ref(),
            left: left.as_ref(),
            singular_values,
            n_samples,
            rounding: None,
        };
        Result::Ok(
            LeaveOneOut::of_rows(directions, coordinates.clone(), y).squared_errors(penalties),
        )
    };
    Ok(move |penalties: &[f64]| {
        Ok(totals(&try_spread(chunks.len(), |k| errors_of(chunks[k], penalties))?))
    })
}

/// Starts where generalised cross-validation is least, which needs only the summary and is nearly
/// always right with so many rows. Each pass over the rows then compares the exact errors nearby.
/// Returns the best index, with the errors before, at and after it.
fn in_passes(
    penalties: &[f64],
    mut centre: usize,
    pass: impl Fn(&[f64]) -> Result<Vec<f64>>,
) -> Result<(usize, [f64; 3])> {
    let (mut errors, mut reach) = (vec![f64::INFINITY; penalties.len()], REACH[0]);
    loop {
        let near = centre.saturating_sub(reach)..penalties.len().min(centre + reach + 1);
        let new = Vec::from_iter(near.filter(|&k| errors[k].is_infinite()));
        if !new.is_empty() {
            let found = pass(&Vec::from_iter(new.iter().map(|&k| penalties[k])))?;
            new.into_iter().zip(found).for_each(|(k, error)| errors[k] = error);
        }
        let best = first_of_least(&errors);
        if errors[best] >= (1.0 - WORTH_A_PASS) * errors[centre] || !errors[best].is_finite() {
            let at = |k: usize| errors.get(k).copied().unwrap_or(f64::INFINITY);
            let best = if errors[best] < errors[centre] { best } else { centre };
            return Ok((best, [at(best.wrapping_sub(1)), at(best), at(best + 1)]));
        }
        (centre, reach) = (best, REACH[1]);
    }
}

/// The errors at every so many penalties, and then at all around the promising valleys among those.
/// The others are infinite.
fn coarse_to_fine(errors_of: &LeaveOneOut<'_>, penalties: &[f64], stride: usize) -> Vec<f64> {
    let (mut errors, last) = (vec![f64::INFINITY; penalties.len()], penalties.len() - 1);
    let mut fill = |points: &[usize]| {
        let found = errors_of.squared_errors(&Vec::from_iter(points.iter().map(|&k| penalties[k])));
        points.iter().zip(&found).for_each(|(&k, &error)| errors[k] = error);
        found
    };
    let points = Vec::from_iter((0..last).step_by(stride).chain([last]));
    let coarse = fill(&points);
    let is_valley = |&k: &usize| {
        (k == 0 || coarse[k] < coarse[k - 1])
            && coarse.get(k + 1).is_none_or(|&next| coarse[k] <= next)
    };
    let mut valleys = Vec::from_iter((0..coarse.len()).filter(is_valley));
    valleys.sort_by(|&a, &b| coarse[a].total_cmp(&coarse[b]));
    let around = valleys
        .iter()
        .take(VALLEYS)
        .flat_map(|&k| points[k].saturating_sub(stride - 1)..last.min(points[k] + stride));
    fill(&Vec::from_iter(around.filter(|k| k % stride != 0)));
    errors
}

/// Walks downhill along so many errors. Returns where it ends, with the errors before, at and after that.
fn descend(mut index: usize, count: usize, error: impl Fn(usize) -> f64) -> (usize, [f64; 3]) {
    let mut known = vec![None; count];
    let mut at = |k: usize| {
        known.get_mut(k).map_or(f64::INFINITY, |known| *known.get_or_insert_with(|| error(k)))
    };
    loop {
        match [at(index.wrapping_sub(1)), at(index), at(index + 1)] {
            [before, here, after] if before < here && before <= after => index -= 1,
            [_, here, after] if after < (1.0 - 1e-13) * here => index += 1,
            errors => return (index, errors),
        }
    }
}
