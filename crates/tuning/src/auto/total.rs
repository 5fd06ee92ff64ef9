//! The weighted sum of the candidates, each refitted to all rows.

use std::sync::Arc;

use faer::{ColRef, Mat, MatRef, Scale};
use twolayer_linalg::{multiply_add, scale_columns, scale_rows, zeros};

use super::basis::{Basis, Layer};
use super::study::{Sample, Study};
use crate::LinearModel;
use crate::error::Result;

/// Outputs are refitted in batches with about this many coefficients.
const BATCH_CELLS: usize = 1 << 21;
/// From this many outputs on, intercepts that are all zero can be told from ones that are not.
const MANY_OUTPUTS: usize = 50;

pub(super) struct Total<'a> {
    study: &'a Study<'a>,
    whole: Option<Arc<Sample>>,
    /// The latest bases of all rows, since several candidates may share a layer.
    bases: Vec<(Arc<dyn Layer>, Arc<Basis>)>,
    /// Of standardised inputs and outputs.
    coefficients: Mat<f64>,
    /// The prediction at the means of the inputs, less the means of the outputs.
    offsets: Vec<f64>,
    /// With more outputs than rows: the sum of the linear candidates, as a map from Y to coefficients.
    smoother: Option<Mat<f64>>,
}

impl<'a> Total<'a> {
    pub(super) fn new(study: &'a Study<'a>) -> Self {
        let (d, m) = (study.n_features(), study.n_outputs());
        Self {
            study,
            whole: None,
            bases: Vec::new(),
            coefficients: zeros(d, m),
            offsets: vec![0.0; m],
            smoother: None,
        }
    }

    /// All rows, unweighted.
    pub(super) fn whole(&mut self) -> Result<Arc<Sample>> {
        match &self.whole {
            Some(whole) => Ok(whole.clone()),
            None => Ok(self.whole.insert(Arc::new(self.study.whole(None)?)).clone()),
        }
    }

    /// All rows, and their basis behind a layer.
    pub(super) fn basis(&mut self, layer: &Arc<dyn Layer>) -> Result<(Arc<Sample>, Arc<Basis>)> {
        let whole = self.whole()?;
        if let Some((_, basis)) = self.bases.iter().find(|(known, _)| Arc::ptr_eq(known, layer)) {
            return Ok((whole, basis.clone()));
        }
        // Two are enough to serve the candidates in their order, and each can be as large as X.
        self.bases.drain(..self.bases.len().saturating_sub(1));
        let basis = Arc::new(Basis::new(&whole, layer.clone())?);
        self.bases.push((layer.clone(), basis.clone()));
        Ok((whole, basis))
    }

    /// Adds a fit that is one linear map of each column of Y.
    pub(super) fn add_linear(
        &mut self,
        sample: &Arc<Sample>,
        weight: f64,
        fit: impl Fn(MatRef<'_, f64>) -> Mat<f64>,
    ) {
        let (rows, m) = sample.y.shape();
        if m <= rows || !self.whole.as_ref().is_some_and(|whole| Arc::ptr_eq(whole, sample)) {
            return self.add(sample, weight, fit);
        }
        let part = fit((Mat::<f64>::identity(rows, rows) * Scale(weight)).as_ref());
        self.smoother = Some(self.smoother.take().map_or_else(|| part.clone(), |sum| sum + &part));
    }

    /// Adds a fit that treats each column of Y on its own.
    pub(super) fn add(
        &mut self,
        sample: &Sample,
        weight: f64,
        fit: impl Fn(MatRef<'_, f64>) -> Mat<f64>,
    ) {
        let (d, m) = self.coefficients.shape();
        let batch = (BATCH_CELLS / d.max(sample.y.nrows())).max(32);
        for start in (0..m).step_by(batch) {
            let part = fit(sample.y.subcols(start, batch.min(m - start)));
            for (j, coefficients) in (start..).zip(part.col_iter()) {
                let sums = self.coefficients.col_as_slice_mut(j).iter_mut();
                sums.zip(coefficients.iter()).for_each(|(sum, value)| *sum += weight * value);
                if let Some((x_shift, y_shift)) = &sample.shifts {
                    self.offsets[j] += weight
                        * (y_shift[j] - ColRef::from_slice(x_shift).transpose() * coefficients);
                }
            }
        }
    }

    /// The model in the units of the data, given the variance of a standardised output's intercept.
    pub(super) fn into_model(self, intercept_variance: f64) -> Result<LinearModel> {
        let Self {
            study: Study { inputs, outputs, .. },
            whole,
            mut coefficients,
            offsets,
            smoother,
            ..
        } = self;
        if let Some((smoother, whole)) = smoother.zip(whole) {
            multiply_add(coefficients.as_mut(), smoother.as_ref(), whole.y.as_ref(), 1.0);
        }
        let inverses: Vec<f64> =
            inputs.spreads.iter().map(|&s| if s > 0.0 { s.recip() } else { 0.0 }).collect();
        scale_rows(coefficients.as_mut(), &inverses);
        scale_columns(coefficients.as_mut(), &outputs.spreads);
        let mut means: Vec<f64> = (0..offsets.len())
            .map(|j| outputs.means[j] + outputs.spreads[j] * offsets[j])
            .collect();
        let at_input_means = ColRef::from_slice(&inputs.means).transpose();
        let intercepts: Vec<f64> = coefficients
            .col_iter()
            .zip(&means)
            .map(|(column, mean)| mean - at_input_means * column)
            .collect();
        let noise = noise_share(&intercepts, &outputs.spreads, intercept_variance);
        // An intercept that stands out by itself is real, whatever the others say.
        let within_noise =
            |&j: &usize| intercepts[j].abs() < 5.0 * intercept_variance.sqrt() * outputs.spreads[j];
        for j in (0..means.len()).filter(within_noise) {
            means[j] -= noise * intercepts[j];
        }
        Ok(LinearModel::new(coefficients, inputs.means.clone(), means)?)
    }
}

/// James and Stein's estimate of how much of the intercepts is noise. It counts only where many
/// outputs agree that most of it is; otherwise shifting Y would not just shift the predictions.
fn noise_share(intercepts: &[f64], spreads: &[f64], variance: f64) -> f64 {
    let varying = || intercepts.iter().zip(spreads).filter(|&(_, &spread)| spread > 0.0);
    let (count, squares) =
        (varying().count(), varying().map(|(b, spread)| (b / spread).powi(2)).sum::<f64>());
    let share = (count as f64 - 2.0) * variance / squares;
    if count >= MANY_OUTPUTS && share > 0.5 { share.min(1.0) } else { 0.0 }
}
