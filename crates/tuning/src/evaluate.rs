//! Nested cross-validation.

use faer::MatRef;
use twolayer_linalg::{column, select_rows};
use twolayer_spectral::Standard;

use crate::error::Result;
use crate::folds::Folds;
use crate::held_out::each_fold;
use crate::{Method, Resampling, Split, Tuner, TuningError};

const MAX_REPEATS: usize = 1000;

/// How well one method predicts rows that it did not see.
#[derive(Debug, Clone, PartialEq)]
pub struct Score {
    /// The method.
    pub method: Method,
    /// Each output's mean squared error over its variance, averaged over the outputs that vary:
    /// one minus the mean R².
    pub relative_error: f64,
    /// The standard error of that, over rows, groups or blocks: whichever are independent.
    pub stderr: f64,
    /// The paired standard error of its difference from the chosen method's.
    pub paired_stderr: f64,
    /// The root mean squared error of each output, in its own units.
    pub rmse: Vec<f64>,
    /// R² of each output; none for a constant one.
    pub r_squared: Vec<Option<f64>>,
}

/// Squared errors on one fold.
struct Losses {
    by_output: Vec<f64>,
    /// Each output's is divided by its variance, and they are averaged.
    by_row: Vec<f64>,
}

impl Tuner {
    /// Scores this method, and then ridge, reduced-rank ridge and the mean. Each fold's model, with its
    /// scaling and all its settings, comes from that fold's training rows alone.
    ///
    /// `progress` is called after each fit, with the number of fits in all.
    ///
    /// # Errors
    /// As [`Tuner::fit`], or if the folds or repeats are impossible.
    pub fn evaluate(
        &self,
        x: MatRef<'_, f64>,
        y: MatRef<'_, f64>,
        n_folds: usize,
        repeats: usize,
        progress: &(dyn Fn(usize) + Sync),
    ) -> Result<Vec<Score>> {
        self.check(x, y)?;
        let refuse = |name, value, range| Err(TuningError::Count { name, value, range });
        match repeats {
            _ if n_folds < 2 => return refuse("the number of folds", n_folds, "2 or more"),
            2.. if !self.resampling.is_random() => {
                return refuse(
                    "the number of repeats",
                    repeats,
                    "1, since ordered folds do not vary",
                );
            }
            1..=MAX_REPEATS => {}
            _ => return refuse("the number of repeats", repeats, "from 1 to 1000"),
        }
        let resampling = self.resampling.with_copies_together(x, y);
        let folds = resampling.folds(x.nrows(), n_folds, repeats, self.seed)?;
        let mut methods = vec![self.method.clone()];
        methods.extend(
            [Method::RIDGE, Method::REDUCED_RANK, Method::Mean]
                .into_iter()
                .filter(|other| *other != self.method),
        );

        let variances: Vec<f64> =
            Standard::new(y, true).spreads.iter().map(|spread| spread * spread).collect();
        let varying = variances.iter().filter(|&&variance| variance > 0.0).count() as f64;
        let weights: Vec<f64> =
            variances.iter().map(|&v| if v > 0.0 { (v * varying).recip() } else { 0.0 }).collect();
        let grouped = Self { resampling: resampling.clone(), ..self.clone() };
        let losses = each_fold(&folds, if x.ncols() > y.ncols() { x } else { y }, |fold| {
            let scored = grouped.score_fold((x, y), &folds, fold, &methods, &weights, &|| {
                progress(folds.len() * methods.len())
            });
            scored.map_err(|cause| TuningError::InFold {
                fold: fold % n_folds + 1,
                cause: cause.into(),
            })
        })?;

        let units = match resampling.is_random() {
            true => resampling.units(x.nrows())?,
            false => (0..folds.len()).map(|fold| folds.test_rows(fold).to_vec()).collect(),
        };
        let row_losses = |method: usize| {
            let mut by_row = vec![0.0; x.nrows()];
            for (fold, losses) in losses.iter().enumerate() {
                let rows = folds.test_rows(fold).iter().zip(&losses[method].by_row);
                rows.for_each(|(&row, loss)| by_row[row] += loss / repeats as f64);
            }
            by_row
        };
        let chosen = row_losses(0);
        let score = |(index, method): (usize, Method)| {
            let own = row_losses(index);
            let (relative_error, stderr) = clustered_mean(&units, |row| own[row]);
            let total = |j: usize| losses.iter().map(|fold| fold[index].by_output[j]).sum::<f64>();
            let errors: Vec<f64> =
                (0..y.ncols()).map(|j| total(j) / folds.tested_rows() as f64).collect();
            Score {
                method,
                relative_error,
                stderr,
                paired_stderr: clustered_mean(&units, |row| own[row] - chosen[row]).1,
                rmse: errors.iter().map(|error| error.sqrt()).collect(),
                r_squared: errors
                    .iter()
                    .zip(&variances)
                    .map(|(error, &v)| (v > 0.0).then(|| 1.0 - error / v))
                    .collect(),
            }
        };
        Ok(methods.into_iter().enumerate().map(score).collect())
    }

    fn score_fold(
        &self,
        (x, y): (MatRef<'_, f64>, MatRef<'_, f64>),
        folds: &Folds,
        fold: usize,
        methods: &[Method],
        weights: &[f64],
        progress: &dyn Fn(),
    ) -> Result<Vec<Losses>> {
        let (rows, test_rows) = (folds.training_rows(fold), folds.test_rows(fold));
        let (training_x, training_y) = (select_rows(x, &rows), select_rows(y, &rows));
        let (test_x, test_y) = (select_rows(x, test_rows), select_rows(y, test_rows));
        let score = |method: &Method| {
            let inner = Self {
                method: method.clone(),
                resampling: self.resampling.of_rows(&rows),
                ..*self
            };
            let model = match inner.fit(training_x.as_ref(), training_y.as_ref()) {
                // The earliest forward folds can hold too few groups to tune on, so they use their rows.
                Err(TuningError::TooFew { .. }) if self.resampling.split() == Split::Forward => {
                    Self { resampling: Resampling::new(Split::Forward), ..inner }
                        .fit(training_x.as_ref(), training_y.as_ref())
                }
                tuned => tuned,
            }?
            .model;
            let residuals = model.predict(test_x.as_ref())? - &test_y;
            let mut by_row = vec![0.0; test_rows.len()];
            for (j, weight) in weights.iter().enumerate() {
                by_row
                    .iter_mut()
                    .zip(column(&residuals, j))
                    .for_each(|(loss, residual)| *loss += weight * residual * residual);
            }
            progress();
            Ok(Losses {
                by_output: residuals.col_iter().map(|column| column.squared_norm_l2()).collect(),
                by_row,
            })
        };
        methods.iter().map(score).collect()
    }
}

/// The mean over the rows of all units, and its standard error if only the units are independent.
fn clustered_mean(units: &[Vec<usize>], value: impl Fn(usize) -> f64) -> (f64, f64) {
    let (count, rows) = (units.len() as f64, units.iter().map(Vec::len).sum::<usize>() as f64);
    let mean = units.iter().flatten().map(|&row| value(row)).sum::<f64>() / rows;
    let deviation =
        |unit: &Vec<usize>| unit.iter().map(|&row| value(row) - mean).sum::<f64>().powi(2);
    (mean, (units.iter().map(deviation).sum::<f64>() * count / (count - 1.0)).sqrt() / rows)
}
