//! Ridge's prediction of each row from all the others.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use faer::Mat;
use twolayer_linalg::{
    batches, column_mut, product, reciprocals, row_squares, scale_columns, scale_rows, select_rows,
    try_spread, zeros,
};
use twolayer_spectral::LeaveOneOut;

use crate::TuningError;
use crate::error::Result;
use crate::fold::Fold;
use crate::held_out::HeldOut;
use crate::monitor::BATCH;
use crate::path::totals;
use crate::prepared::View;
use crate::study::Study;
use crate::training::Level;

pub(super) struct LeftOut {
    pub(super) penalty: f64,
    pub(super) held_out: HeldOut,
    /// The mean squared error over all cells.
    pub(super) error: f64,
}

/// The positions of the rows whose errors do not count in tuning.
pub(super) fn unscored(study: &Study<'_>, rows: &[usize]) -> impl Iterator<Item = usize> {
    (0..rows.len()).filter(|&i| study.score_weights[rows[i]] == 0.0)
}

impl LeftOut {
    pub(super) fn new((fold, view): (&Fold<'_>, &View), penalty: f64) -> Result<Self> {
        if !fold.has_real_rows() {
            return Ok(Self::compared((fold, view), penalty, &[])?.0);
        }
        let y = fold.plain.sample.y();
        let exact = LeaveOneOut::of_prepared(&view.design, y, &view.coordinates)?;
        let of_outputs = exact.residuals(penalty);
        let residuals = fold.study.watch.by_columns(y.ncols(), |some| Ok(of_outputs(some)))?;
        Ok(Self::of_residuals(fold, penalty, residuals))
    }

    /// The same for a fold that holds a summary, in one pass over the real rows. Also gives the
    /// error by which tuning judges this penalty, and then each of the others.
    pub(super) fn compared(
        (fold, view): (&Fold<'_>, &View),
        penalty: f64,
        others: &[f64],
    ) -> Result<(Self, Vec<f64>)> {
        let (study, rows) = (fold.study, &fold.training.rows);
        let (all, blocks) = (
            Mutex::new(zeros(rows.len(), study.n_outputs())),
            Vec::from_iter(batches(rows.len(), BATCH)),
        );
        let (penalties, d) = ([&[penalty], others].concat(), study.n_features());
        let to_scores =
            view.design.scores(view.layer.forward(Mat::identity(d, d).as_ref()).as_ref())?;
        let errors = try_spread(blocks.len(), |k| {
            study.watch.check()?;
            let (scores, y, leverages) = real_rows(fold, &to_scores, blocks[k].clone());
            let (fit, own) = ((&view.design, &view.coordinates), &rows[blocks[k].clone()]);
            let exact = LeaveOneOut::of_rows(fit, (scores.as_ref(), y), &leverages)?;
            let residuals = Vec::from_iter(exact.residuals_of_rows(0..own.len(), &penalties));
            let error = |residuals: &Mat<f64>| {
                let mut squares = row_squares(residuals.as_ref());
                unscored(study, own).for_each(|i| squares[i] = 0.0);
                squares.into_iter().filter(|sum| !sum.is_nan()).sum()
            };
            let errors: Vec<f64> = residuals.iter().map(error).collect();
            let mut all = all.lock().unwrap_or_else(PoisonError::into_inner);
            all.get_mut(blocks[k].clone(), ..).copy_from(&residuals[0]);
            Ok::<_, TuningError>(errors)
        })?;
        let residuals = all.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok((Self::of_residuals(fold, penalty, residuals), totals(&errors)))
    }

    /// From the residuals of the prepared outputs, in their memory.
    fn of_residuals(fold: &Fold<'_>, penalty: f64, mut values: Mat<f64>) -> Self {
        let (study, rows) = (fold.study, &fold.training.rows);
        if study.treatment.scale_outputs {
            scale_columns(values.as_mut(), &fold.plain.scales);
        }
        let mut squares = row_squares(values.as_ref());
        squares.retain(|sum| !sum.is_nan());
        let error = squares.iter().sum::<f64>() / (squares.len().max(1) * study.n_outputs()) as f64;
        if let Some(weights) = &fold.training.weights {
            scale_rows(values.as_mut(), &Vec::from_iter(weights.iter().map(|w| w.sqrt().recip())));
        }
        for (j, observed) in study.y.col_iter().enumerate() {
            let cells = column_mut(&mut values, j).iter_mut().zip(rows);
            cells.for_each(|(value, &row)| *value = observed[row] - *value);
        }
        Self { penalty, held_out: HeldOut { parts: vec![(rows.clone(), values)] }, error }
    }
}

/// Some training rows as [`LeaveOneOut::of_rows`] takes them.
fn real_rows(
    fold: &Fold<'_>,
    to_scores: &Mat<f64>,
    range: Range<usize>,
) -> (Mat<f64>, Mat<f64>, Vec<f64>) {
    let (sample, training) = (&fold.plain.sample, &fold.training);
    let (x, covariates) = sample.unpenalised().free(training.x(range.clone()));
    let mut scores = product(x.as_ref(), to_scores.as_ref());
    let mut y = select_rows(fold.study.y, &training.rows[range.clone()]);
    Level::of(sample).add_to(&mut y, &covariates, -1.0);
    scale_columns(y.as_mut(), &reciprocals(&fold.plain.scales));
    let mut leverages = sample.unpenalised().leverages(covariates.as_ref());
    if let Some(weights) = training.weights.as_ref().map(|weights| &weights[range]) {
        let roots = Vec::from_iter(weights.iter().map(|weight| weight.sqrt()));
        scale_rows(scores.as_mut(), &roots);
        scale_rows(y.as_mut(), &roots);
        leverages.iter_mut().zip(weights).for_each(|(leverage, weight)| *leverage *= weight);
    }
    (scores, y, leverages)
}
