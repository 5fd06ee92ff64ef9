//! The data as the families see them: in folds, centred, and with outputs of unit variance.

use std::borrow::Cow;

use faer::{Mat, MatRef};
use rand::seq::index;
use twolayer_linalg::{column_mut, dot, scale_rows, spread, stream, try_spread};
use twolayer_spectral::Standard;

use super::reduced::Reduced;
use crate::Tuner;
use crate::error::Result;
use crate::folds::Folds;
use crate::held_out::each_fold;

/// Settings are chosen on at most this many outputs, which is plenty to tell them apart.
const MAX_TUNING_OUTPUTS: usize = 512;
/// Rows are rotated into a few beyond this many, in all and for each input.
const MANY_ROWS: usize = 2000;
const MANY_ROWS_PER_INPUT: usize = 8;

/// Centred rows to train on. On tall data these are a few combinations of the real ones.
#[derive(Clone)]
pub(super) struct Sample {
    pub(super) x: Mat<f64>,
    pub(super) y: Mat<f64>,
    /// The number of real rows, less one for an intercept.
    pub(super) freedom: f64,
    /// What weighting the rows moved the means of X and of Y by.
    pub(super) shifts: Option<(Vec<f64>, Vec<f64>)>,
}

#[derive(Clone)]
pub(super) struct Fold {
    pub(super) training: Sample,
    /// The held-out rows, less the training means.
    pub(super) test_x: Mat<f64>,
    pub(super) test_y: Mat<f64>,
}

pub(super) struct Study<'a> {
    x: MatRef<'a, f64>,
    y: MatRef<'a, f64>,
    pub(super) inputs: Standard,
    pub(super) outputs: Standard,
    pub(super) intercept: bool,
    pub(super) folds: Folds,
    pub(super) tuning_outputs: Vec<usize>,
    /// On tall data: every fold, and all rows, reduced.
    reduced: Option<(Vec<Fold>, Reduced)>,
}

impl<'a> Study<'a> {
    pub(super) fn new(tuner: &Tuner, x: MatRef<'a, f64>, y: MatRef<'a, f64>) -> Result<Self> {
        let (n, intercept) = (x.nrows(), tuner.preprocessing.intercept);
        let folds = tuner.resampling.tuning_folds(n, tuner.seed)?;
        let outputs = Standard::new(y, intercept);
        let varying: Vec<usize> = (0..y.ncols()).filter(|&j| outputs.spreads[j] > 0.0).collect();
        let chosen = index::sample(
            &mut stream(tuner.seed, 1 << 32),
            varying.len(),
            varying.len().min(MAX_TUNING_OUTPUTS),
        );
        let mut tuning_outputs: Vec<usize> = chosen.into_iter().map(|k| varying[k]).collect();
        tuning_outputs.sort_unstable();
        if tuning_outputs.is_empty() {
            tuning_outputs.push(0);
        }
        let inputs = Standard::new(x, intercept);
        let mut study =
            Self { x, y, inputs, outputs, intercept, folds, tuning_outputs, reduced: None };
        if n > MANY_ROWS.max(MANY_ROWS_PER_INPUT * x.ncols()) {
            study.reduced = Some(study.reduce()?);
        }
        Ok(study)
    }

    pub(super) fn n_features(&self) -> usize {
        self.x.ncols()
    }

    pub(super) fn n_outputs(&self) -> usize {
        self.y.ncols()
    }

    /// Whether samples consist of the real rows.
    pub(super) fn has_real_rows(&self) -> bool {
        self.reduced.is_none()
    }

    /// Applies `work` to each fold, with its training rows weighted if there are weights.
    pub(super) fn map_folds<T: Send>(
        &self,
        weights: Option<&[Vec<f64>]>,
        work: impl Fn(usize, &Fold) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let run = |index: usize| {
            work(index, &self.fold(index, weights.map(|weights| weights[index].as_slice())))
        };
        if self.has_real_rows() {
            each_fold(&self.folds, self.x, run)
        } else {
            try_spread(self.folds.len(), run)
        }
    }

    pub(super) fn fold(&self, index: usize, weights: Option<&[f64]>) -> Cow<'_, Fold> {
        if let Some((folds, _)) = &self.reduced {
            return Cow::Borrowed(&folds[index]);
        }
        let (mut test_x, mut test_y) = self.rows(self.folds.test_rows(index), &self.tuning_outputs);
        let training = self.sample(&self.folds.training_rows(index), &self.tuning_outputs, weights);
        if let Some((x_shift, y_shift)) = &training.shifts {
            subtract(&mut test_x, x_shift);
            subtract(&mut test_y, y_shift);
        }
        Cow::Owned(Fold { training, test_x, test_y })
    }

    /// All rows and all outputs.
    pub(super) fn whole(&self, weights: Option<&[f64]>) -> Result<Sample> {
        let (rows, outputs): (Vec<_>, Vec<_>) =
            ((0..self.x.nrows()).collect(), (0..self.n_outputs()).collect());
        match &self.reduced {
            None => Ok(self.sample(&rows, &outputs, weights)),
            Some((_, all)) if outputs == self.tuning_outputs => all.to_sample(self.intercept),
            Some(_) => self.rotate(&rows, &outputs).to_sample(self.intercept),
        }
    }

    fn rows(&self, rows: &[usize], outputs: &[usize]) -> (Mat<f64>, Mat<f64>) {
        let inputs: Vec<usize> = (0..self.n_features()).collect();
        (self.inputs.gather(self.x, rows, &inputs), self.outputs.gather(self.y, rows, outputs))
    }

    /// The weights have a mean of one.
    fn sample(&self, rows: &[usize], outputs: &[usize], weights: Option<&[f64]>) -> Sample {
        let ((mut x, mut y), equal) = (self.rows(rows, outputs), vec![1.0; rows.len()]);
        let centre = |matrix: &mut Mat<f64>| {
            let mean =
                |j| dot(matrix.col_as_slice(j), weights.unwrap_or(&equal)) / rows.len() as f64;
            let means: Vec<f64> = (0..matrix.ncols()).map(mean).collect();
            subtract(matrix, &means);
            means
        };
        let shifts = self.intercept.then(|| (centre(&mut x), centre(&mut y)));
        if let Some(weights) = weights {
            let roots: Vec<f64> = weights.iter().map(|weight| weight.sqrt()).collect();
            [&mut x, &mut y].into_iter().for_each(|matrix| scale_rows(matrix.as_mut(), &roots));
        }
        Sample { x, y, freedom: (rows.len() - usize::from(self.intercept)) as f64, shifts }
    }

    fn rotate(&self, rows: &[usize], outputs: &[usize]) -> Reduced {
        let mut reduced = Reduced::empty(self.n_features(), outputs.len());
        for rows in rows.chunks(4 * self.n_features().max(256)) {
            let (x, y) = self.rows(rows, outputs);
            reduced.add_rows(x.as_ref(), y.as_ref());
        }
        reduced
    }

    fn reduce(&self) -> Result<(Vec<Fold>, Reduced)> {
        let folds = &self.folds;
        let blocks =
            spread(folds.blocks.len(), |k| self.rotate(&folds.blocks[k], &self.tuning_outputs));
        let reduced = try_spread(folds.len(), |index| {
            let training = Reduced::sum(folds.training_blocks(index).map(|block| &blocks[block]));
            let (test_x, test_y) =
                blocks[folds.test_block(index)].to_rows(self.intercept.then_some(&training))?;
            Ok::<_, crate::TuningError>(Fold {
                training: training.to_sample(self.intercept)?,
                test_x,
                test_y,
            })
        })?;
        // With so many rows there is one repeat, whose blocks hold each row once.
        Ok((reduced, Reduced::sum(blocks.iter())))
    }
}

fn subtract(matrix: &mut Mat<f64>, means: &[f64]) {
    for (j, mean) in means.iter().enumerate() {
        column_mut(matrix, j).iter_mut().for_each(|value| *value -= mean);
    }
}
