//! A model's intervals and its domain, from the fit's own held-out predictions.

use faer::Mat;
use twolayer_linalg::{reciprocals, spread};
use twolayer_model::{Calibration, Domain, Model, Residuals};
use twolayer_spectral::Source;

use crate::constants::{COMPARED_ROWS, DOMAIN_ROWS};
use crate::error::Result;
use crate::monitor::BATCH;
use crate::study::Study;
use crate::{Folds, Split};

fn evenly(rows: &[usize], most: usize) -> Vec<usize> {
    let count = rows.len().min(most);
    (0..count).map(|k| rows[k * rows.len() / count]).collect()
}

/// The rows that count, in two halves that share no unit; or in two halves of the only unit.
fn halves(units: Vec<Vec<usize>>, weights: &[f64]) -> ([Vec<usize>; 2], usize) {
    let counted = |mut unit: Vec<usize>| {
        unit.retain(|&row| weights[row] > 0.0);
        (!unit.is_empty()).then_some(unit)
    };
    let mut units = Vec::from_iter(units.into_iter().filter_map(counted));
    if let [only] = units.as_slice() {
        units = only.iter().map(|&row| vec![row]).collect();
    }
    let half = |first: usize| units.iter().skip(first).step_by(2).flatten().copied().collect();
    ([half(0), half(1)], units.len())
}

/// There is none with fewer than two rows.
///
/// The domain is learned from one half of the rows. Its limits come from each half's distances
/// from the other, which are like those of new rows.
pub(crate) fn learn(
    study: &Study<'_>,
    folds: &Folds,
    model: &Model,
    held_out: &Mat<f64>,
) -> Result<Option<(Domain, Calibration)>> {
    study.watch.stage("calibrating", 2)?;
    let (halves, n_units) = halves(folds.units(), &study.score_weights);
    if n_units < 2 {
        return Ok(None);
    }
    let samples = halves.each_ref().map(|half| study.features.rows(&evenly(half, DOMAIN_ROWS)));
    let domains = Domain::of_halves(samples.each_ref().map(Mat::as_ref))?;
    study.watch.step()?;
    // Both halves share the centre, so their rows are nearer to it than new ones by this much.
    let centre_units =
        if folds.groups().is_some() { n_units } else { halves[0].len() + halves[1].len() };
    let beyond = (centre_units + 1) as f64 / (centre_units - 1) as f64;
    let mut located = Vec::new();
    for (half, other) in halves.iter().zip(domains.iter().rev()) {
        let chunks = Vec::from_iter(half.chunks(BATCH));
        let found = spread(chunks.len(), |k| other.distances(study.features.rows(chunks[k])));
        let distances = found.into_iter().flatten().map(|pair| pair.map(|side| beyond * side));
        located.extend(half.iter().copied().zip(distances));
    }
    located.sort_unstable_by_key(|&(row, _)| row);
    let (rows, distances): (Vec<_>, Vec<_>) = located.into_iter().unzip();
    let [domain, _] = domains;
    let calibration = Calibration::learn(&Residuals {
        y: study.y,
        predictions: held_out.as_ref(),
        rows: &rows,
        is_series: folds.structure().split != Split::Random,
        groups: folds.structure().groups.as_deref(),
        distances: &distances,
        n_directions: domain.std_devs.len(),
        estimation_share: estimation_share(study, model, held_out, &evenly(&rows, COMPARED_ROWS))?,
    });
    study.watch.step()?;
    Ok(Some((domain.with_limits(&distances), calibration)))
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
        model.predict_rows(study.features.filled_rows(rows, model.features.lag_fill()).as_ref())?;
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
