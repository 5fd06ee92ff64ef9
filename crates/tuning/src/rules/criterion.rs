//! Suzuki's training, with its constants scaled to the data.

use std::ops::ControlFlow;

use faer::{Mat, MatRef};
use twolayer_criterion::RowSpaceCriterion;
use twolayer_estimators::{
    FitError, Langevin, LangevinCheckpoint, LangevinFit, LangevinTrained, Regularization, Start,
};
use twolayer_linalg::{column_squares, row_squares, symmetric_eigenvalues, zeros};

use crate::constants::{FIRST_STEP, STOPS, TOTAL_NOISE};
use crate::error::Result;
use crate::prepared::{Prepared, View};

/// Each retry takes a quarter of the step, so this many reach a millionth of the first.
const RETRIES: usize = 10;

/// `‖(I − H)Y‖² / (m tr (I − H)²)`, with H the hat matrix of ridge.
pub(crate) fn noise_variance(rows: &Prepared<'_>, view: &View, total_penalty: f64) -> f64 {
    let missed: Vec<f64> =
        view.eigenvalues.iter().map(|e| (total_penalty / (e + total_penalty)).powi(2)).collect();
    let unfitted = rows.sample.dof() - missed.len();
    let outside = rows
        .squares
        .iter()
        .zip(column_squares(view.coordinates.as_ref()))
        .map(|(all, z)| (all - z).max(0.0));
    let inside: f64 = row_squares(view.coordinates.as_ref())
        .iter()
        .zip(&missed)
        .map(|(z, share)| z * share)
        .sum();
    let dof = (unfitted as f64 + missed.iter().sum::<f64>()).max(f64::MIN_POSITIVE);
    (inside + f64::from(unfitted > 0) * outside.sum::<f64>()) / (dof * rows.squares.len() as f64)
}

/// Trains for so many steps. The first gradient sets the step size. It says nothing of the curvature
/// further on, so a run that diverges starts again, from step zero, with a smaller one.
pub(crate) fn train(
    (rows, view): (&Prepared<'_>, &View),
    (total_penalty, dof_weight, steps): (f64, f64, usize),
    mut observe: impl FnMut(LangevinCheckpoint<'_>),
) -> Result<LangevinFit> {
    let (design, y, watch): (_, MatRef<'_, f64>, _) =
        (&view.design, rows.sample.y(), rows.study.watch);
    let regularization =
        Regularization { penalty: total_penalty / design.n_samples() as f64, dof_weight };
    let rank = view.eigenvalues.len();
    let mut gradient = zeros(rank, rank);
    RowSpaceCriterion::new(design, y, regularization)?
        .evaluate(Mat::identity(rank, rank).as_ref(), gradient.as_mut())?;
    // At Z = I the gradient is symmetric.
    let steepest = symmetric_eigenvalues(gradient.as_ref())?
        .iter()
        .fold(0.0, |most, value| value.abs().max(most));
    let mut step_size = if steepest > 1e-280 { FIRST_STEP / steepest } else { 1.0 };
    let entries = (STOPS[STOPS.len() - 1] * design.n_features()) as f64;
    for retries_left in (0..=RETRIES).rev() {
        let inverse_temperature = 2.0 * step_size * entries / TOTAL_NOISE.powi(2);
        let dynamics =
            Langevin::new(step_size, inverse_temperature, steps).map_err(FitError::from)?;
        let training = LangevinTrained {
            regularization,
            dynamics,
            start: Start::RowSpace,
            seed: rows.study.seed,
        };
        let trained = training.train(design, y, |at| -> ControlFlow<()> {
            observe(at);
            watch.flow()
        });
        watch.check()?;
        match trained {
            Err(FitError::Optim(_)) if retries_left > 0 => step_size /= 4.0,
            trained => return Ok(trained?),
        }
    }
    unreachable!("the last try returns")
}
