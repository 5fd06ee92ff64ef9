//! A fit that is linear in each output, as matrices.
//!
//! Such a fit is known once it is known for the columns of the identity. After that, a block of
//! outputs costs a few products, and X is never touched again.

use std::ops::Range;

use faer::{Mat, MatMut};
use serde::{Deserialize, Serialize};
use twolayer_linalg::{
    column, dot, multiply_into, product, serde_matrix, subtract_from_columns, zeros,
};
use twolayer_model::Model;
use twolayer_spectral::{Source, Standard};

use crate::constants::{DOUBT_SHARE, OWN_BLEND_MARGIN};
use crate::error::Result;
use crate::study::Study;
use crate::work::in_batches;

/// The variants of `auto` that are linear in an output, once all that couples the outputs is learned.
pub(super) const LINEAR_VARIANTS: [&str; 9] = [
    "mean",
    "ridge-standardised",
    "ridge-raw",
    "ridge-banded",
    "components",
    "latent",
    "relevance",
    "selection",
    "smooth",
];

/// The fit of some outputs.
pub(super) struct BlockFit {
    pub(super) coefficients: Mat<f64>,
    /// The prediction at the inputs' centre.
    pub(super) levels: Vec<f64>,
    pub(super) std_devs: Vec<f64>,
    /// NaN in a row that has no prediction.
    pub(super) held_out: Option<Mat<f64>>,
}

impl BlockFit {
    pub(super) fn new(model: Model, held_out: Option<Mat<f64>>) -> Self {
        let (coefficients, _, levels) = model.linear.into_parts();
        Self { coefficients, levels, std_devs: model.output_std_devs, held_out }
    }

    /// Puts another fit of some of its outputs in their places.
    pub(super) fn replace(&mut self, outputs: &[usize], other: &Self) {
        for (k, &j) in outputs.iter().enumerate() {
            self.coefficients.col_mut(j).copy_from(other.coefficients.col(k));
            self.levels[j] = other.levels[k];
            if let Some((held_out, others)) = self.held_out.as_mut().zip(other.held_out.as_ref()) {
                held_out.col_mut(j).copy_from(others.col(k));
            }
        }
    }
}

/// What takes an output to each part of its fit.
#[derive(Serialize, Deserialize)]
pub(super) struct Operators {
    #[serde(with = "serde_matrix")]
    coefficients: Mat<f64>,
    levels: Vec<f64>,
    #[serde(with = "serde_matrix")]
    held_out: Mat<f64>,
    /// The held-out predictions of ridge at a middling penalty, which see what a blend may miss. It
    /// has no rows if no output may leave the fit.
    #[serde(with = "serde_matrix")]
    probe: Mat<f64>,
}

impl Operators {
    /// From the fit of the identity, unless it has no held-out predictions.
    pub(super) fn new(of_identity: BlockFit, probe: Option<Mat<f64>>) -> Option<Self> {
        let BlockFit { coefficients, levels, held_out, .. } = of_identity;
        Some(Self {
            coefficients,
            levels,
            held_out: held_out?,
            probe: probe.unwrap_or_else(Mat::new),
        })
    }

    /// The fit of a study without gaps, and those of its outputs that another fit might suit better.
    /// There are so many outputs in all blocks.
    pub(super) fn apply(
        &self,
        study: &Study<'_>,
        n_outputs: usize,
    ) -> Result<(BlockFit, Vec<usize>)> {
        let (n, m) = study.y.shape();
        let (mut coefficients, mut held_out) = (zeros(self.coefficients.nrows(), m), zeros(n, m));
        let threshold = DOUBT_SHARE * (OWN_BLEND_MARGIN + 2.0 * (n_outputs as f64).ln());
        let of_batch = |outputs: Range<usize>, [slopes, mut predicted]: [MatMut<'_, f64>; 2]| {
            let mut y = study.y.panel(&study.rows, outputs.clone());
            let Standard { mut means, std_devs } = Standard::new(y.as_ref(), Some(&study.weights));
            // The fit moves with the output's mean, and keeps more digits without it.
            if !study.treatment.intercept {
                means.fill(0.0);
            }
            subtract_from_columns(&mut y, &means);
            multiply_into(slopes, self.coefficients.as_ref(), y.as_ref(), 1.0);
            let mut own = product(self.held_out.as_ref(), y.as_ref());
            let probe = (self.probe.nrows() > 0).then(|| product(self.probe.as_ref(), y.as_ref()));
            let is_doubtful = |&j: &usize| {
                probe.as_ref().is_some_and(|probe| {
                    let [y, own, probe] = [&y, &own, probe].map(|all| column(all, j));
                    doubt(y, own, probe, &study.score_weights) > threshold
                })
            };
            let doubtful =
                Vec::from_iter((0..y.ncols()).filter(is_doubtful).map(|j| outputs.start + j));
            subtract_from_columns(&mut own, &Vec::from_iter(means.iter().map(|mean| -mean)));
            predicted.copy_from(own);
            let level = |(j, mean): (usize, f64)| mean + dot(&self.levels, column(&y, j));
            Ok((Vec::from_iter(means.into_iter().enumerate().map(level)), std_devs, doubtful))
        };
        let parts =
            in_batches(study.watch, m, [coefficients.as_mut(), held_out.as_mut()], of_batch)?;
        let (levels, std_devs, doubtful): (Vec<_>, Vec<_>, Vec<_>) = parts.into_iter().collect();
        let (levels, std_devs) = (levels.concat(), std_devs.concat());
        Ok((
            BlockFit { coefficients, levels, std_devs, held_out: Some(held_out) },
            doubtful.concat(),
        ))
    }
}

/// The largest χ² by which an output's held-out error falls if its predictions are shrunk or
/// stretched, gain some of the probe's, or move towards those.
fn doubt(y: &[f64], own: &[f64], probe: &[f64], weights: &[f64]) -> f64 {
    let (mut slopes, mut curvatures, mut error, mut count) = ([0.0; 3], [0.0; 3], 0.0, 0.0);
    for i in (0..y.len()).filter(|&i| weights[i] > 0.0 && !own[i].is_nan()) {
        let residual = y[i] - own[i];
        for (k, change) in [own[i], probe[i], probe[i] - own[i]].into_iter().enumerate() {
            slopes[k] += weights[i] * residual * change;
            curvatures[k] += weights[i] * change * change;
        }
        error += weights[i] * residual * residual;
        count += 1.0;
    }
    slopes[0] = slopes[0].abs();
    let gains = slopes.into_iter().zip(curvatures).filter(|&(slope, _)| slope > 0.0);
    let gain = gains.map(|(slope, curvature)| slope * (slope / curvature)).fold(0.0, f64::max);
    count * gain / (error - gain).max(f64::MIN_POSITIVE)
}
