//! Predicting a row's unknown outputs from its inputs and its known outputs.

use std::sync::{Arc, OnceLock};

use faer::{Mat, MatMut, MatRef};
use rand::seq::SliceRandom;
use twolayer_linalg::{batches, column, reciprocals, stream};
use twolayer_spectral::{Dense, Source};

use crate::calibration::Widening;
use crate::error::{Result, check_count};
use crate::{Covariance, Data, Inputs, Interval, Model, ModelError, Scores};

/// Rows are handled about this many cells at a time.
const BATCH_CELLS: usize = 1 << 20;

/// How the errors of a model's outputs vary together.
///
/// Most fits never use it, so it is learned when it is first needed or saved. Until then it holds
/// some held-out residuals.
#[derive(Debug, Clone)]
pub struct ErrorCovariance {
    learned: Arc<OnceLock<Covariance>>,
    /// Rows by outputs, in the units of `sizes`.
    residuals: Arc<Mat<f32>>,
    sizes: Vec<f64>,
}

impl ErrorCovariance {
    /// From the held-out predictions of these rows, for outputs with these standard deviations.
    pub fn new(y: Dense<'_>, held_out: MatRef<'_, f64>, rows: &[usize], std_devs: &[f64]) -> Self {
        let (gains, mut residuals) = (reciprocals(std_devs), Mat::new());
        residuals.resize_with(rows.len(), y.ncols(), |_, _| 0.0_f32);
        for outputs in batches(y.ncols(), (BATCH_CELLS / 32 / rows.len().max(1)).max(8)) {
            let [y, predicted] = [y, held_out.into()].map(|all| all.panel(rows, outputs.clone()));
            for (k, j) in outputs.enumerate() {
                let cells = column(&y, k).iter().zip(column(&predicted, k));
                let residuals = residuals.col_as_slice_mut(j).iter_mut().zip(cells);
                residuals.for_each(|(to, (y, predicted))| {
                    *to = ((y - predicted) * gains[j]).clamp(-1e15, 1e15) as f32
                });
            }
        }
        Self { learned: Arc::default(), residuals: Arc::new(residuals), sizes: std_devs.to_vec() }
    }

    /// The factor model of the errors.
    ///
    /// # Errors
    /// If a decomposition fails.
    pub fn get(&self) -> Result<&Covariance> {
        // Not `get_or_init`: a thread that waits there could be one that the learning waits for.
        if self.learned.get().is_none() {
            let mut model =
                Covariance::learn(Dense::from(self.residuals.transpose()).to_doubles())?;
            twolayer_linalg::scale_columns(model.loadings.as_mut(), &self.sizes);
            model.noise.iter_mut().zip(&self.sizes).for_each(|(noise, size)| *noise *= size);
            model.means.iter_mut().zip(&self.sizes).for_each(|(mean, size)| *mean *= size);
            self.learned.set(model).ok();
        }
        Ok(self.learned.wait())
    }

    pub(crate) fn suits(&self, n_outputs: usize) -> bool {
        self.learned.get().map_or(self.sizes.len() == n_outputs, |model| model.suits(n_outputs))
    }
}

impl From<Covariance> for ErrorCovariance {
    fn from(model: Covariance) -> Self {
        Self { learned: Arc::new(model.into()), residuals: Arc::new(Mat::new()), sizes: Vec::new() }
    }
}

impl PartialEq for ErrorCovariance {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

impl Model {
    /// Predicts each row, given the outputs that were measured on it. `known` has NaN for the others.
    ///
    /// # Errors
    /// As [`Model::predict`] and [`Model::inform`].
    pub fn predict_given<'a, 'k>(
        &self,
        inputs: impl Into<Inputs<'a>>,
        known: impl Into<Dense<'k>>,
    ) -> Result<Mat<f64>> {
        let mut predictions = self.predict(inputs)?;
        self.inform(predictions.as_mut(), known.into()).map(|()| predictions)
    }

    /// Puts the known outputs in place of their predictions, and moves the others by what the errors
    /// of the known ones say of theirs.
    ///
    /// # Errors
    /// If `known` has another shape or an infinite value, or the model does not know its errors.
    pub fn inform(&self, predictions: MatMut<'_, f64>, known: Dense<'_>) -> Result<()> {
        self.inform_with(predictions, known, &mut [], None)
    }

    /// As [`Model::inform`], and narrows the bounds by as much as is learned.
    ///
    /// # Errors
    /// As [`Model::inform`].
    pub fn inform_interval(&self, interval: &mut Interval, known: Dense<'_>) -> Result<()> {
        let Interval { prediction, lower, upper, widening, .. } = interval;
        self.inform_with(prediction.as_mut(), known, &mut [lower, upper], widening.as_ref())
    }

    fn inform_with(
        &self,
        mut predictions: MatMut<'_, f64>,
        known: Dense<'_>,
        bounds: &mut [&mut Mat<f64>],
        widening: Option<&Widening>,
    ) -> Result<()> {
        let (n, m) = predictions.shape();
        check_count("rows of known outputs", known.nrows(), n)?;
        check_count("columns of known outputs", known.ncols(), m)?;
        known.check("known")?;
        let model = self.errors.as_ref().ok_or(ModelError::NoErrorCovariance)?.get()?;
        for rows in batches(n, (BATCH_CELLS / m).max(64)) {
            let values = known.rows(&Vec::from_iter(rows.clone()));
            let errors = twolayer_linalg::copy(
                (&values - predictions.as_ref().get(rows.clone(), ..)).transpose(),
            );
            let (scores, shares) = match bounds.is_empty() {
                true => (model.scores(&errors)?, Mat::new()),
                false => model.scores_and_shares(&errors)?,
            };
            let is_informed = |k: usize| column(&errors, k).iter().any(|error| !error.is_nan());
            let are_informed =
                Vec::from_iter((0..rows.len()).map(|k| model.rank() > 0 && is_informed(k)));
            for j in 0..m {
                for (k, i) in rows.clone().enumerate() {
                    let (before, value) = (predictions[(i, j)], values[(k, j)]);
                    if value.is_nan() && !are_informed[k] {
                        continue;
                    }
                    let expected = || before + model.expected(j, column(&scores, k));
                    predictions[(i, j)] = if value.is_nan() { expected() } else { value };
                    // The bounds lie around the mean error, which the prediction now holds.
                    for bound in bounds.iter_mut() {
                        let reach = bound[(i, j)] - before - model.means[j];
                        let usual = widening.map_or(1.0, |all| all.usual[j] / all.own[(i, j)]);
                        let share = share_left(shares[(j, k)], usual);
                        bound[(i, j)] = predictions[(i, j)] + reach * share.sqrt();
                    }
                }
            }
        }
        Ok(())
    }

    /// The training outputs with each gap predicted from its row's inputs and other outputs. It
    /// starts from the row's held-out prediction, whose errors are like those that were learned
    /// from; or from the model's own, where there is none.
    ///
    /// # Errors
    /// As [`Model::predict_given`].
    pub fn filled(&self, data: &Data<'_>, held_out: Option<MatRef<'_, f64>>) -> Result<Mat<f64>> {
        if !data.has_gaps() {
            return Ok(data.y().to_doubles());
        }
        let mut predictions = self.predict(data.inputs())?;
        if let Some(held_out) = held_out {
            check_count("held-out rows", held_out.nrows(), predictions.nrows())?;
            faer::zip!(&mut predictions, held_out).for_each(
                |faer::unzip!(prediction, held_out)| {
                    *prediction = if held_out.is_nan() { *prediction } else { *held_out }
                },
            );
        }
        self.inform(predictions.as_mut(), data.y()).map(|()| predictions)
    }
}

/// The share of a row's variance that its known outputs leave, given that share for a usual row,
/// whose variance is so many times its own.
///
/// The rows differ by the error of their filled inputs. That moves all outputs together, so the known
/// ones remove about the same share of its standard deviation.
fn share_left(of_usual: f64, usual_variance: f64) -> f64 {
    of_usual * usual_variance + of_usual * of_usual * (1.0 - usual_variance)
}

/// The outputs that would be known in a new row.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum KnownOutputs {
    /// The same ones in every row.
    Columns(Vec<usize>),
    /// Another random half in each row.
    Half,
}

/// The scores of the cells that are not known, without the known ones and with them.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Worth {
    /// From the inputs alone.
    pub alone: Scores,
    /// From the inputs and the known outputs.
    pub informed: Scores,
}

impl KnownOutputs {
    /// The outputs with NaN where they would not be known, and with NaN where they would.
    ///
    /// # Errors
    /// If that leaves nothing to know or nothing to predict.
    pub fn split(&self, y: Dense<'_>) -> Result<[Mat<f64>; 2]> {
        let (m, mut rng) = (y.ncols(), stream(0, 0));
        let mut is_known = Vec::from_iter((0..m).map(|j| match self {
            Self::Columns(columns) => columns.contains(&j),
            Self::Half => j % 2 == 1,
        }));
        if !(is_known.contains(&true) && is_known.contains(&false)) {
            return Err(ModelError::NothingToInform);
        }
        let (mut known, mut asked) = (y.to_doubles(), y.to_doubles());
        for i in 0..y.nrows() {
            if *self == Self::Half {
                is_known.shuffle(&mut rng);
            }
            (0..m).for_each(|j| {
                (if is_known[j] { &mut asked } else { &mut known })[(i, j)] = f64::NAN
            });
        }
        Ok([known, asked])
    }
}

impl Worth {
    /// Of the `asked` outputs. Each part holds some rows, and their predictions alone and informed.
    pub fn new(asked: &Mat<f64>, weights: &[f64], parts: &[(&[usize], [Mat<f64>; 2])]) -> Self {
        let [alone, informed] = [0, 1].map(|side| {
            let parts =
                Vec::from_iter(parts.iter().map(|(rows, both)| (*rows, both[side].as_ref())));
            Scores::new(asked.as_ref(), weights, &parts)
        });
        Self { alone, informed }
    }

    /// The error with the known outputs over that without, where the error is one minus the mean R².
    pub fn error_ratio(&self) -> Option<f64> {
        Some((1.0 - self.informed.mean_r2()?) / (1.0 - self.alone.mean_r2()?))
            .filter(|ratio| ratio.is_finite())
    }
}

impl Model {
    /// What knowing some outputs is worth on a test set.
    ///
    /// # Errors
    /// As [`KnownOutputs::split`] and [`Model::predict_given`].
    pub fn worth(&self, data: &Data<'_>, which: &KnownOutputs) -> Result<Worth> {
        let ([known, asked], alone) = (which.split(data.y())?, self.predict(data.inputs())?);
        let (mut informed, rows) = (alone.clone(), Vec::from_iter(0..alone.nrows()));
        self.inform(informed.as_mut(), known.as_ref().into())?;
        Ok(Worth::new(&asked, &data.relative_weights(), &[(&rows, [alone, informed])]))
    }
}
