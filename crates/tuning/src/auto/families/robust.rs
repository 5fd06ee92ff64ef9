//! Some rows are far noisier than others. As under Student's t, each row is weighted by
//! `1/(1 + e/median e)`, where e is its mean squared leave-one-out residual under ridge.

use std::sync::Arc;

use faer::Mat;
use twolayer_linalg::{column, multiply_add, scale_rows};

use super::Pilot;
use super::pilot::usable;
use super::sparse::{Background, with_effects};
use crate::auto::basis::{Basis, Projection};
use crate::auto::filters::{Filter, filtered};
use crate::auto::study::{Sample, Study};
use crate::auto::total::Total;
use crate::auto::{Candidate, best};
use crate::error::Result;

/// Weights that vary by less than this change the error by about its square, at most.
const LEAST_VARIATION: f64 = 0.1;
/// Fewer held-out rows cannot show that the weights would not vary.
const TELLING_ROWS: usize = 40;

pub(super) fn propose<'a>(
    study: &'a Study<'a>,
    pilot: &Pilot,
    earlier: &[Candidate<'a>],
) -> Result<Vec<Candidate<'a>>> {
    // Tall data keep no single rows. There, estimation is at most a seventh of the error anyway.
    if !study.has_real_rows() {
        return Ok(Vec::new());
    }
    let (start, last) = (&pilot.standardised, study.folds.len() - 1);
    let (layer, pilot_penalty) = (start.layer.clone(), start.penalty);
    let weigh = move |sample: &Sample, basis: &Basis| {
        row_weights(sample, basis, pilot_penalty, study.intercept)
    };
    let trial = weights_from(&best(earlier).residuals[last]);
    let variation = (trial.iter().map(|weight| (weight - 1.0).powi(2)).sum::<f64>()
        / trial.len() as f64)
        .sqrt();
    if trial.len() >= TELLING_ROWS && variation < LEAST_VARIATION {
        return Ok(Vec::new());
    }
    let weights =
        study.map_folds(None, |index, fold| Ok(weigh(&fold.training, &pilot.bases[index])))?;
    let projected =
        study.map_folds(Some(&weights), |_, fold| Projection::with_basis(fold, layer.clone()))?;
    let (projections, bases): (Vec<_>, Vec<_>) = projected.into_iter().unzip();
    let weighted = move |total: &mut Total<'_>| {
        let (sample, basis) = total.basis(&layer)?;
        let sample = study.whole(Some(&weigh(&sample, &basis)))?;
        let basis = Basis::new(&sample, layer.clone())?;
        Ok((Arc::new(sample), Arc::new(basis)))
    };
    let title = ("robust", "ridge that discounts noisy rows");
    let (ridge, penalty) = filtered(
        title,
        (&projections, &study.folds),
        Filter::grid(&projections, &[1]),
        weighted.clone(),
    );
    let background = Background {
        projections: &projections,
        bases: &bases,
        weights: Some(&weights),
        penalty: usable(penalty, &projections),
    };
    let title =
        ("robust-sparse", "a few strong inputs for each output, with noisy rows discounted");
    Ok([ridge]
        .into_iter()
        .chain(with_effects(study, title, background, earlier, weighted)?)
        .collect())
}

fn row_weights(sample: &Sample, basis: &Basis, penalty: f64, intercept: bool) -> Vec<f64> {
    let n = sample.y.nrows();
    let shares: Vec<f64> =
        basis.values.iter().map(|&value| Filter::ridge(penalty).share(value)).collect();
    let mut slack = vec![1.0 - f64::from(intercept) / n as f64; n];
    for (j, share) in shares.iter().enumerate() {
        slack.iter_mut().zip(column(&basis.left, j)).for_each(|(slack, u)| *slack -= share * u * u);
    }
    let (mut fitted, mut residuals) = (basis.coordinates(sample.y.as_ref()), sample.y.clone());
    scale_rows(fitted.as_mut(), &shares);
    multiply_add(residuals.as_mut(), basis.left.as_ref(), fitted.as_ref(), -1.0);
    scale_rows(
        residuals.as_mut(),
        &slack.iter().map(|slack| slack.max(1e-12).recip()).collect::<Vec<_>>(),
    );
    weights_from(&residuals)
}

/// The weights have a mean of one.
fn weights_from(residuals: &Mat<f64>) -> Vec<f64> {
    let n = residuals.nrows();
    let mut energies = vec![1e-30; n];
    for output in residuals.col_iter() {
        let total = output.squared_norm_l2() + 1e-20;
        energies
            .iter_mut()
            .zip(output.iter())
            .for_each(|(energy, residual)| *energy += residual * residual / total);
    }
    let median = *energies.clone().select_nth_unstable_by(n / 2, f64::total_cmp).1;
    let weights: Vec<f64> = energies.iter().map(|energy| median / (median + energy)).collect();
    let mean = weights.iter().sum::<f64>() / n as f64;
    weights.iter().map(|weight| weight / mean).collect()
}
