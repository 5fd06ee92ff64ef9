//! Some outputs are far more predictable than others. Each gets its own penalty, averaged over its
//! posterior: the marginal likelihood of that output, times a prior around the common penalty.

use faer::{Mat, MatRef};
use twolayer_linalg::{column_mut, product};

use super::Pilot;
use crate::auto::Candidate;
use crate::auto::filters::{Filter, shares};
use crate::auto::study::Study;
use crate::auto::total::Total;
use crate::error::Result;

pub(super) fn propose<'a>(
    study: &'a Study<'a>,
    pilot: &Pilot,
    _: &[Candidate<'a>],
) -> Result<Vec<Candidate<'a>>> {
    let start = pilot.best();
    let (layer, penalty) = (start.layer.clone(), start.penalty);
    let residuals = study.map_folds(None, |index, fold| {
        let (projection, sample) = (&start.projections[index], &fold.training);
        let shrunk = shrink(
            &projection.values,
            projection.coordinates.clone(),
            sample.y.as_ref(),
            sample.freedom,
            penalty,
        );
        Ok(projection.residuals(shrunk.as_ref()))
    })?;
    let refit = Box::new(move |total: &mut Total<'_>, weight| {
        let (sample, basis) = total.basis(&layer)?;
        total.add(&sample, weight, |y| {
            basis.coefficients(
                &sample,
                shrink(&basis.values, basis.coordinates(y), y, sample.freedom, penalty),
            )
        });
        Ok(())
    });
    Ok(vec![Candidate {
        title: ("per-output", "ridge with a penalty for each output"),
        residuals,
        refit,
    }])
}

fn shrink(
    values: &[f64],
    mut coordinates: Mat<f64>,
    y: MatRef<'_, f64>,
    freedom: f64,
    penalty: f64,
) -> Mat<f64> {
    // The prior on log₁₀ of the penalty is normal, with a standard deviation of one.
    let decades: Vec<f64> = (-8..=12).map(|step| f64::from(step) / 4.0).collect();
    let filters: Vec<Filter> =
        decades.iter().map(|&decade| Filter::ridge(penalty * 10f64.powf(decade))).collect();
    let shares = shares(values, &filters);
    let ln_weight = |(filter, decade): (&Filter, &f64)| {
        -0.5 * (decade * decade
            + values.iter().map(|value| (value / filter.penalty).ln_1p()).sum::<f64>())
    };
    let ln_weights: Vec<f64> = filters.iter().zip(&decades).map(ln_weight).collect();
    let squares =
        Mat::from_fn(coordinates.nrows(), coordinates.ncols(), |i, j| coordinates[(i, j)].powi(2));
    let mut posterior = product(shares.transpose(), squares.as_ref());
    for (j, output) in y.col_iter().enumerate() {
        let (total, column) = (output.squared_norm_l2(), column_mut(&mut posterior, j));
        for (explained, ln_weight) in column.iter_mut().zip(&ln_weights) {
            *explained = ln_weight
                - 0.5 * freedom * (total - *explained).max(1e-14 * total + f64::MIN_POSITIVE).ln();
        }
        let top = column.iter().copied().fold(f64::MIN, f64::max);
        column.iter_mut().for_each(|value| *value = (*value - top).exp());
        let sum: f64 = column.iter().sum();
        column.iter_mut().for_each(|value| *value /= sum);
    }
    let averaged = product(shares.as_ref(), posterior.as_ref());
    faer::zip!(&mut coordinates, &averaged).for_each(|faer::unzip!(value, share)| *value *= *share);
    coordinates
}
