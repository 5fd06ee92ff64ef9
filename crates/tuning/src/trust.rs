//! A model's intervals and its domain, from the fit's own held-out predictions.

use faer::Mat;
use twolayer_linalg::{reciprocals, spread, try_spread};
use twolayer_model::{Calibration, Domain, Model, Residuals};

use crate::Folds;
use crate::constants::{COMPARED_ROWS, DOMAIN_ROWS};
use crate::error::Result;
use crate::monitor::BATCH;
use crate::study::Study;

fn evenly(rows: &[usize], weights: &[f64], most: usize) -> Vec<usize> {
    let rows: Vec<usize> = rows.iter().copied().filter(|&row| weights[row] > 0.0).collect();
    rows.iter().copied().step_by(rows.len().div_ceil(most).max(1)).collect()
}

pub(crate) fn learn(
    study: &Study<'_>,
    folds: &Folds,
    model: &Model,
    held_out: &Mat<f64>,
) -> Result<(Domain, Calibration)> {
    let (features, fill, count) = (study.features, model.features.lag_fill(), folds.per_repeat());
    study.watch.stage("calibrating", count + 1)?;
    let mut found = try_spread(count + 1, |k| -> Result<_> {
        let (rows, test_rows) = if k < count {
            (folds.training_rows(k), folds.test_rows(k))
        } else {
            (study.rows.clone(), &[][..])
        };
        let rows = Some(evenly(&rows, &study.score_weights, DOMAIN_ROWS))
            .filter(|some| !some.is_empty())
            .unwrap_or(rows);
        let domain = Domain::learn(features.rows(&rows, fill))?;
        let chunks: Vec<&[usize]> = test_rows.chunks(BATCH).collect();
        let distances =
            spread(chunks.len(), |k| domain.distances(features.rows(chunks[k], fill))).concat();
        study.watch.step().map(|()| ((k == count).then_some(domain), distances))
    })?;
    let (mut distances, mut weights) =
        (vec![[0.0; 2]; study.y.nrows()], vec![0.0; study.y.nrows()]);
    for (k, (_, own)) in found.iter().enumerate().take(count).rev() {
        for (&row, &at) in folds.test_rows(k).iter().zip(own) {
            (distances[row], weights[row]) = (at, study.score_weights[row]);
        }
    }
    let usual: Vec<_> =
        distances.iter().zip(&weights).filter(|pair| *pair.1 > 0.0).map(|pair| *pair.0).collect();
    let domain = found
        .pop()
        .and_then(|last| last.0)
        .expect("the last is that of all rows")
        .with_limits(&usual);
    let calibration = Calibration::learn(&Residuals {
        y: study.y,
        predictions: held_out.as_ref(),
        weights: &weights,
        groups: folds.groups(),
        distances: &distances,
        n_directions: domain.std_devs.len(),
        estimation_share: estimation_share(
            study,
            model,
            held_out,
            &evenly(&study.rows, &weights, COMPARED_ROWS),
        )?,
    });
    Ok((domain, calibration))
}

/// With leverage h, a training residual is 1 − h times the held-out one, and h is the share of the
/// held-out error that comes from the coefficients.
fn estimation_share(
    study: &Study<'_>,
    model: &Model,
    held_out: &Mat<f64>,
    rows: &[usize],
) -> Result<f64> {
    let fitted =
        model.predict_rows(study.features.rows(rows, model.features.lag_fill()).as_ref())?;
    let (mut inside, mut outside) = (0.0, f64::MIN_POSITIVE);
    for (j, factor) in reciprocals(&model.output_std_devs).into_iter().enumerate() {
        for (i, &row) in rows
            .iter()
            .enumerate()
            .filter(|&(_, &row)| !(study.y[(row, j)] - held_out[(row, j)]).is_nan())
        {
            inside += factor * (study.y[(row, j)] - fitted[(i, j)]).abs();
            outside += factor * (study.y[(row, j)] - held_out[(row, j)]).abs();
        }
    }
    Ok(1.0 - inside / outside)
}
