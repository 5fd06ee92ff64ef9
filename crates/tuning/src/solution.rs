//! The fit of all outputs to all training rows, and the model that it gives.

use faer::{Mat, MatRef};
use twolayer_estimators::{KernelModel, LinearModel};
use twolayer_linalg::{
    column, column_squares, gaussian, product, reciprocals, scaled_rows, stream, zeros,
};
use twolayer_model::Model;
use twolayer_spectral::{Outputs, Standard};

use crate::curves::totals;
use crate::error::Result;
use crate::fold::{Fill, Fold};
use crate::work::in_batches;

/// Gradients are averaged over this many rows, and this many random combinations of the outputs.
const GRADIENT_ROWS: usize = 256;
const GRADIENT_OUTPUTS: usize = 16;

pub(crate) struct Solution {
    /// The predictions of the test rows; or the coefficients, and then a row with the predictions at
    /// the inputs' centre.
    pub(crate) fit: Mat<f64>,
    pub(crate) kernels: Vec<KernelModel>,
    /// The standard deviation of what the level leaves of each output, if it is known.
    pub(crate) std_devs: Option<Vec<f64>>,
}

impl Solution {
    /// The fit of all outputs, from what is gathered for each batch of them.
    pub(crate) fn by_batches(
        fold: &Fold<'_>,
        fill: &Fill,
        gather: impl Fn(&Outputs) -> Mat<f64> + Sync,
    ) -> Result<Self> {
        let (sample, m) = (&fold.sample, fold.study.n_outputs());
        let mut fit = zeros(
            if sample.gathers_coefficients() {
                sample.n_features() + 1
            } else {
                sample.heights()[1]
            },
            m,
        );
        let std_devs = in_batches(fold.study.watch, m, [fit.as_mut()], |outputs, [mut fit]| {
            let targets = fold.targets(fill, &Vec::from_iter(outputs));
            fit.copy_from(fold.finish(&targets, gather(&targets.outputs)));
            Ok(targets.std_devs)
        })?;
        Ok(Self { fit, kernels: Vec::new(), std_devs: Some(std_devs.concat()) })
    }

    /// The model, given the fold without test rows that it was fitted to.
    pub(crate) fn into_model(self, fold: &Fold<'_>) -> Result<Model> {
        let (Self { mut fit, kernels, std_devs }, study, moments) =
            (self, fold.study, fold.sample.moments());
        let means = fit
            .row(study.n_features())
            .iter()
            .zip(moments.output_centre())
            .map(|(level, centre)| level + centre)
            .collect();
        fit.truncate(study.n_features(), study.n_outputs());
        let linear = LinearModel::new(fit, moments.input_centre().to_vec(), means)?;
        // Rows that were only centred have the data's own standard deviations.
        let is_centred = study.treatment.intercept && study.covariates.is_empty();
        let mut weights = vec![0.0; study.weights.len()];
        fold.rows.iter().for_each(|&row| weights[row] = study.weights[row]);
        let inputs = if is_centred && study.features.map().schema().lags().is_none() {
            fold.std_devs.to_vec()
        } else {
            study.features.std_devs(&fold.filling, &weights)
        };
        let outputs = std_devs
            .filter(|_| is_centred && !study.has_gaps)
            .unwrap_or_else(|| Standard::of_source(&study.y, Some(&weights)).std_devs);
        let mut model =
            Model::new(study.features.map_with(&fold.filling), linear, inputs, outputs)?;
        model.kernels = kernels;
        if !model.kernels.is_empty() {
            let rows = Vec::from_iter(
                fold.rows.iter().copied().step_by(fold.rows.len().div_ceil(GRADIENT_ROWS)),
            );
            model.gradient_sizes =
                gradient_sizes(&model, fold.features(&rows).as_ref(), study.treatment.seed);
        }
        Ok(model)
    }
}

/// For each feature, the root mean square over rows and outputs of the standardised gradient.
fn gradient_sizes(model: &Model, x: MatRef<'_, f64>, seed: u64) -> Vec<f64> {
    let m = model.n_outputs();
    let (mixing, count) = match m <= GRADIENT_OUTPUTS {
        true => (Mat::identity(m, m), m),
        false => (gaussian(m, GRADIENT_OUTPUTS, &mut stream(seed, 2 << 32)), m * GRADIENT_OUTPUTS),
    };
    let mixing = scaled_rows(mixing.as_ref(), &reciprocals(&model.output_std_devs));
    let slopes = product(model.coefficients(), mixing.as_ref());
    let mut gradients: Vec<Mat<f64>> = (0..mixing.ncols())
        .map(|k| Mat::from_fn(x.nrows(), x.ncols(), |_, j| column(&slopes, k)[j]))
        .collect();
    for kernel in &model.kernels {
        gradients
            .iter_mut()
            .zip(kernel.gradients(x, mixing.as_ref()))
            .for_each(|(sum, value)| *sum += value);
    }
    let squares = totals(
        &gradients.iter().map(|gradient| column_squares(gradient.as_ref())).collect::<Vec<_>>(),
    );
    squares
        .iter()
        .zip(&model.input_std_devs)
        .map(|(sum, std_dev)| std_dev * (sum / (count * x.nrows()) as f64).sqrt())
        .collect()
}
