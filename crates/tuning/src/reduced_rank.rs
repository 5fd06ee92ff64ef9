//! Choosing the rank and the penalty of reduced-rank ridge.

use faer::MatRef;
use twolayer_estimators::{Components, Design, Estimator, ReducedRank};
use twolayer_linalg::product;

use crate::error::Result;
use crate::held_out::{HeldOut, QuadraticError, position_of_least, totals};
use crate::tuner::Progress;
use crate::{Choice, Tuned, Tuner, TuningError, Validation, ridge};

/// Penalties, as multiples of ridge's best. The rank does some of the shrinking, so most are lower.
const MULTIPLES: [f64; 7] = [3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 0.001];

pub(crate) fn fit(
    tuner: &Tuner,
    (x, y): (MatRef<'_, f64>, MatRef<'_, f64>),
    penalty: Option<f64>,
    n_hidden: Option<usize>,
    progress: Progress<'_>,
) -> Result<Tuned> {
    progress("decomposing the inputs");
    let design = Design::with(x, tuner.preprocessing)?;
    let given = ReducedRank { n_hidden: n_hidden.unwrap_or(0), penalty: penalty.unwrap_or(0.0) };
    let max_rank = given.check(&design, y.ncols())?;
    let penalties = match penalty {
        Some(penalty) => vec![penalty],
        None => {
            // Where ridge finds no signal its penalty is vast, though a low rank may find some.
            let top = design.svd()?.values.first().map_or(1.0, |s| s * s) / x.nrows() as f64;
            let anchor = ridge::choose(tuner, &design, (x, y), &[])?.0.min(100.0 * top);
            let mut penalties = MULTIPLES.map(|multiple| multiple * anchor).to_vec();
            penalties.dedup();
            penalties
        }
    };
    progress("validating the rank");
    let (chosen, validation) = match validate(tuner, (x, y), &penalties, n_hidden, max_rank) {
        Err(TuningError::TooFew { .. }) if penalty.and(n_hidden).is_some() => (given, None),
        chosen => chosen.map(|(chosen, validation)| (chosen, Some(validation)))?,
    };
    progress("fitting all rows");
    let choice = Choice::ReducedRank { penalty: chosen.penalty, n_hidden: chosen.n_hidden };
    Ok(Tuned { model: chosen.fit(&design, y)?, choice, validation })
}

fn validate(
    tuner: &Tuner,
    (x, y): (MatRef<'_, f64>, MatRef<'_, f64>),
    penalties: &[f64],
    n_hidden: Option<usize>,
    max_rank: usize,
) -> Result<(ReducedRank, Validation)> {
    let folds = tuner.resampling.tuning_folds(x.nrows(), tuner.seed)?;
    let (changes, baseline) = HeldOut::each((x, y), tuner.preprocessing, &folds, |fold| {
        let (p, z) = fold.coordinates()?;
        let by_rank = |&penalty: &f64| {
            // nλ stays as it is for all rows.
            let penalty = penalty * x.nrows() as f64 / fold.design.n_samples() as f64;
            let estimator = ReducedRank { n_hidden: n_hidden.unwrap_or(max_rank), penalty };
            let Ok(Components { inputs, outputs }) = estimator.components(&fold.design, z.as_ref())
            else {
                // A negative penalty that all rows admit can be too low for a fold.
                return vec![f64::INFINITY];
            };
            let scores = product(p.as_ref(), inputs.as_ref());
            QuadraticError::new(scores.as_ref(), outputs.as_ref(), fold.test_y.as_ref())
                .changes_by_rank()
        };
        Ok(penalties.iter().map(by_rank).collect::<Vec<_>>())
    })?;
    let best_rank = |k: usize| {
        let changes = totals(changes.iter().map(|fold| &fold[k]));
        // A further component must do more than rounding does.
        let least = changes[position_of_least(&changes)] + 1e-13 * baseline;
        let rank = n_hidden.or(changes.iter().position(|&change| change <= least)).unwrap_or(0);
        (rank, changes[rank.min(changes.len() - 1)])
    };
    let (ranks, changes): (Vec<usize>, Vec<f64>) = (0..penalties.len()).map(best_rank).unzip();
    let (best, cells) = (position_of_least(&changes), (folds.tested_rows() * y.ncols()) as f64);
    let validation = Validation {
        mean_squared_error: (baseline + changes[best]).max(0.0) / cells,
        baseline: baseline / cells,
        outputs: y.ncols(),
        folds: Some(folds.per_repeat),
        chose_settings: penalties.len() > 1 || n_hidden.is_none(),
    };
    Ok((ReducedRank { n_hidden: ranks[best], penalty: penalties[best] }, validation))
}
