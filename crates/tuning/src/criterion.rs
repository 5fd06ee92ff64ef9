//! Suzuki's training, with its constants scaled to the data.

use std::ops::ControlFlow;

use faer::{Mat, MatRef};
use twolayer_criterion::RowSpaceCriterion;
use twolayer_estimators::{Design, FitError, Langevin, LangevinTrained, Regularization, Start};
use twolayer_linalg::{multiply_add, product, scale_rows, symmetric_eigenvalues, zeros};

use crate::error::Result;
use crate::held_out::{HeldOut, position_of_least, totals};
use crate::tuner::Progress;
use crate::{Choice, Tuned, Tuner, Validation, ridge};

/// The step counts that cross-validation chooses among. R goes on falling long after the risk has
/// turned back, so R itself cannot say when to stop.
const STOPS: [usize; 8] = [0, 2, 5, 10, 20, 50, 100, 200];
/// The first step changes no direction of W by more than this share.
const FIRST_STEP: f64 = 0.1;
/// The noise of the longest run adds about this much to the norm of each row of W.
const TOTAL_NOISE: f64 = 0.1;

pub(crate) fn fit(
    tuner: &Tuner,
    x: MatRef<'_, f64>,
    y: MatRef<'_, f64>,
    penalty: Option<f64>,
    progress: Progress<'_>,
) -> Result<Tuned> {
    progress("estimating the noise");
    let (design, n) = (Design::with(x, tuner.preprocessing)?, x.nrows() as f64);
    let folds = tuner.resampling.tuning_folds(x.nrows(), tuner.seed)?;
    // R needs λ > 0, and residuals to estimate the noise from.
    let floor = 1e-6 * design.svd()?.values.last().map_or(1.0, |s| s * s) / n;
    let ridge_penalty = ridge::choose(tuner, &design, (x, y), &[])?.0.max(floor);
    let noise_variance = noise_variance(&design, y, ridge_penalty)?;
    let penalty = penalty.unwrap_or(ridge_penalty);
    let training = |design: &Design, y: MatRef<'_, f64>, outputs: usize| {
        // A fold sees Y in fewer columns with the same YYᵀ, so each column is that much noisier.
        let dof_weight = 2.0 * noise_variance * outputs as f64 / y.ncols() as f64;
        let regularization =
            Regularization { penalty: penalty * n / design.n_samples() as f64, dof_weight };
        scaled_training(design, y, regularization, tuner.seed)
    };
    let whole = training(&design, y, y.ncols())?;

    progress("validating the number of steps");
    let (errors, baseline) = HeldOut::each((x, y), tuner.preprocessing, &folds, |fold| {
        let mut errors = Vec::new();
        training(&fold.design, fold.y.as_ref(), y.ncols())?.train(
            &fold.design,
            fold.y.as_ref(),
            |at| {
                if STOPS.contains(&at.step) {
                    let predictions =
                        at.model().and_then(|model| model.predict(fold.test_x.as_ref()));
                    errors.push(predictions.map_or(f64::INFINITY, |predictions| {
                        (predictions - &fold.test_y).squared_norm_l2()
                    }));
                }
                ControlFlow::Continue(())
            },
        )?;
        Ok(errors)
    })?;
    let (errors, cells) = (totals(&errors), (folds.tested_rows() * y.ncols()) as f64);
    let best = position_of_least(&errors);

    progress("fitting all rows");
    let stopped = LangevinTrained { dynamics: whole.dynamics.with_steps(STOPS[best]), ..whole };
    let fit = stopped.train(&design, y, |_| ControlFlow::Continue(()))?;
    Ok(Tuned {
        model: fit.model,
        choice: Choice::Criterion {
            penalty,
            noise_variance,
            steps: fit.step,
            criterion: fit.criterion,
        },
        validation: Some(Validation {
            mean_squared_error: errors[best] / cells,
            baseline: baseline / cells,
            outputs: y.ncols(),
            folds: Some(folds.per_repeat),
            chose_settings: true,
        }),
    })
}

/// `‖(I − H)Y‖² / (m tr (I − H)²)`, with H the hat matrix of ridge.
fn noise_variance(design: &Design, y: MatRef<'_, f64>, penalty: f64) -> Result<f64> {
    let (svd, n, mut outside) = (design.svd()?, design.n_samples(), design.outputs(y)?.values);
    let mut inside = product(svd.left.transpose(), outside.as_ref());
    multiply_add(outside.as_mut(), svd.left.as_ref(), inside.as_ref(), -1.0);
    let ridge = n as f64 * penalty;
    let kept: Vec<f64> = svd.values.iter().map(|s| ridge / (s * s + ridge)).collect();
    scale_rows(inside.as_mut(), &kept);
    let unfitted = n - usize::from(design.has_intercept()) - kept.len();
    let freedom = unfitted as f64 + kept.iter().map(|share| share * share).sum::<f64>();
    Ok((inside.squared_norm_l2() + outside.squared_norm_l2()) / (freedom * y.ncols() as f64))
}

fn scaled_training(
    design: &Design,
    y: MatRef<'_, f64>,
    regularization: Regularization,
    seed: u64,
) -> Result<LangevinTrained> {
    let rank = design.svd()?.values.len();
    let mut gradient = zeros(rank, rank);
    RowSpaceCriterion::new(design, y, regularization)?
        .evaluate(Mat::identity(rank, rank).as_ref(), gradient.as_mut())?;
    // At Z = I the gradient is symmetric.
    let steepest = symmetric_eigenvalues(gradient.as_ref())?
        .iter()
        .fold(0.0, |most, value| value.abs().max(most));
    let step_size = if steepest > 1e-280 { FIRST_STEP / steepest } else { 1.0 };
    let steps = STOPS[STOPS.len() - 1];
    let inverse_temperature =
        2.0 * step_size * (steps * design.n_features()) as f64 / TOTAL_NOISE.powi(2);
    let dynamics = Langevin::new(step_size, inverse_temperature, steps).map_err(FitError::from)?;
    Ok(LangevinTrained { regularization, dynamics, start: Start::RowSpace, seed })
}
