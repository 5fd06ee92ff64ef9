//! A missing cell can also be told from its row's other outputs. Their leading components T join
//! the inputs, with a penalty of their own.

use faer::{Mat, MatRef};
use twolayer_linalg::{
    column, column_mut, copy, dot, multiply_add, product, select_columns, select_rows,
    sketch_right_vectors, tridiagonalise, try_spread,
};
use twolayer_spectral::{Gaps, ln_likelihood};

use super::holes::Holes;
use super::rows::Fold;
use crate::constants::BORROWED_COMPONENTS;
use crate::curves::posterior;
use crate::error::Result;

/// The outputs Y, which ridge has completed, after borrowing. Each total penalty comes with the
/// outputs that were completed at it, in the order of their patterns.
pub(super) fn borrowed(
    fold: &Fold<'_>,
    holes: &Holes,
    gaps: &Gaps,
    settled: &[(f64, Vec<usize>)],
    y: &Mat<f64>,
) -> Result<Mat<f64>> {
    let loadings = sketch_right_vectors(y.as_ref(), BORROWED_COMPONENTS, 3)?.vectors;
    let (scores, mut changed) = (product(y.as_ref(), loadings.as_ref()), y.clone());
    for (penalty, outputs) in settled.iter().filter(|(_, outputs)| !outputs.is_empty()) {
        fold.study.watch.check()?;
        // With M = I − H: MT, TᵀMT, and MY, whose missing cells are zero.
        let hat = holes.hat(gaps, *penalty, outputs);
        let score_residuals = hat.residuals(scores.as_ref());
        let moments = product(scores.transpose(), score_residuals.as_ref());
        let residuals = hat.residuals(select_columns(y.as_ref(), outputs).as_ref());
        let cross = product(scores.transpose(), residuals.as_ref());
        let runs = Vec::from_iter(holes.runs(outputs));
        let changes = try_spread(runs.len(), |k| {
            let (start, run) = runs[k];
            let rows = holes.missing(run[0]);
            let at_missing = select_rows(score_residuals.as_ref(), rows);
            let (excess, mut observed) = (hat.missing(rows)?.excess(&at_missing), moments.clone());
            multiply_add(observed.as_mut(), at_missing.transpose(), excess.as_ref(), -1.0);
            let dof = fold.sample.dof().saturating_sub(rows.len()) as f64;
            let change = |(k, &j): (usize, &usize)| {
                let misfit = dot(column(y, j), column(&residuals, start + k)).max(0.0);
                let slopes = slopes(
                    &observed,
                    column(&cross, start + k),
                    misfit,
                    loadings.subrows(j, 1),
                    dof,
                )?;
                Ok(product(excess.as_ref(), slopes.as_ref()))
            };
            run.iter().enumerate().map(change).collect::<Result<Vec<_>>>()
        })?;
        for (&j, change) in outputs.iter().zip(changes.iter().flatten()) {
            let values = column_mut(&mut changed, j);
            holes
                .missing(j)
                .iter()
                .zip(column(change, 0))
                .for_each(|(&i, change)| values[i] += change);
        }
    }
    Ok(changed)
}

/// The posterior mean of an output's slopes on the components without its own share, `T − yl`. It
/// takes `TᵀMT`, `TᵀMy` and `yᵀMy` over the observed rows, and the output's loadings l.
fn slopes(
    moments: &Mat<f64>,
    cross: &[f64],
    misfit: f64,
    loadings: MatRef<'_, f64>,
    dof: f64,
) -> Result<Mat<f64>> {
    let (count, loadings) = (cross.len(), loadings.row(0));
    let entry = |a: usize, b: usize| {
        moments[(a, b)] - loadings[a] * cross[b] - cross[a] * loadings[b]
            + loadings[a] * loadings[b] * misfit
    };
    let (reflections, reduced) = tridiagonalise(Mat::from_fn(count, count, entry))?;
    let along = reflections
        .apply_transposed(Mat::from_fn(count, 1, |a, _| cross[a] - loadings[a] * misfit));
    let unit = misfit / dof.max(1.0) + 1e-12 * reduced.upper_bound() + f64::MIN_POSITIVE.sqrt();
    let shifted =
        reduced.shifted(&Vec::from_iter((-4..=10).map(|step| unit * 10f64.sqrt().powi(step))));
    let solutions = shifted.solutions(column(&along, 0));
    let explained = product(solutions.as_ref(), along.as_ref());
    let pairs = shifted.ln_dets().into_iter().zip(column(&explained, 0));
    let weights = posterior(&Vec::from_iter(
        pairs.map(|(ln_det, explained)| ln_likelihood(ln_det, misfit - explained, misfit, dof)),
    ));
    Ok(reflections
        .apply(copy((solutions.transpose() * faer::ColRef::from_slice(&weights)).as_mat())))
}
