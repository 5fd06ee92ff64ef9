//! Outputs often share a few patterns, which deserve less shrinkage than the rest. This rotates the
//! outputs to the principal components of the fitted values, and gives each band of components its
//! own penalty: a soft form of reduced-rank ridge.

use std::ops::Range;
use std::sync::Arc;

use faer::{Mat, MatRef};
use twolayer_linalg::{
    column, column_mut, copy, gram, product, refine_right_vectors, scale_columns, scale_rows,
    scaled_rows, symmetric_eigen,
};

use crate::constants::{COMPONENT_BANDS, COMPONENT_POWER_STEPS, COMPONENT_STEPS, SPARE_COMPONENTS};
use crate::error::Result;
use crate::path::{Tested, filters, first_of_least, totals};
use crate::prepared::{Prepared, View};

/// The E for which `ZᵀE` holds the leading right singular vectors Q of the fitted values. So `Eᵀz`
/// finds any output's loadings from its own coordinates.
fn extractors(rows: &Prepared<'_>, view: &View) -> Result<Arc<Mat<f64>>> {
    view.components.get(&(), || {
        let kept = view.kept_fractions(rows.likeliest(view)?.0);
        let fitted = scaled_rows(view.coordinates.as_ref(), &kept);
        let most = COMPONENT_BANDS[COMPONENT_BANDS.len() - 1].end;
        let (rank, m) = fitted.shape();
        let few_outputs = m < rank && m <= 2 * most;
        let eigen = match rank.min(m) <= 2 * most {
            true if few_outputs => symmetric_eigen(gram(fitted.as_ref()).as_ref())?,
            true => symmetric_eigen(gram(fitted.transpose()).as_ref())?,
            // A start in the inputs' strongest directions does not depend on the outputs' order.
            false => {
                let start = copy(fitted.subrows(0, most + SPARE_COMPONENTS).transpose());
                refine_right_vectors(fitted.transpose(), start, COMPONENT_POWER_STEPS)?
            }
        };
        let count = eigen
            .values
            .iter()
            .take(most)
            .take_while(|&&value| value > 1e-10 * eigen.values[0])
            .count();
        let (vectors, power) =
            (eigen.vectors.subcols(0, count), if few_outputs { -1.0 } else { -0.5 });
        let mut extractors =
            if few_outputs { product(fitted.as_ref(), vectors) } else { copy(vectors) };
        scale_columns(
            extractors.as_mut(),
            &eigen.values[..count].iter().map(|e| e.powf(power)).collect::<Vec<_>>(),
        );
        scale_rows(extractors.as_mut(), &kept);
        Ok(extractors)
    })
}

/// The part of a band that exists.
fn columns<'a>(matrix: &'a Mat<f64>, band: &Range<usize>) -> MatRef<'a, f64> {
    matrix.get(.., band.start.min(matrix.ncols())..band.end.min(matrix.ncols()))
}

/// The fraction of each direction that each of a band's penalties keeps.
fn band_filters(rows: &Prepared<'_>, view: &View) -> Result<Mat<f64>> {
    let likeliest = rows.likeliest(view)?.0;
    let finite = COMPONENT_STEPS.rev().map(|step| likeliest * 10f64.powf(f64::from(step) / 2.0));
    Ok(filters(view, &[f64::INFINITY].into_iter().chain(finite).collect::<Vec<_>>()))
}

/// For each band, what each of its penalties changes the held-out error by.
pub(crate) fn band_errors(
    (rows, view): (&Prepared<'_>, &View),
    mut tested: Tested,
) -> Result<Vec<Vec<f64>>> {
    let (z, kept) = (view.coordinates.as_ref(), view.kept_fractions(rows.likeliest(view)?.0));
    tested.fill(|tested| product(tested.scores.as_ref(), scaled_rows(z, &kept).as_ref()));
    let directions = product(z.transpose(), Mat::as_ref(&*extractors(rows, view)?));
    let (scores, rotated) =
        (product(z, directions.as_ref()), product(tested.y.as_ref(), directions.as_ref()));
    let (filters, p) = (band_filters(rows, view)?, tested.scores.as_ref());
    // A few components at a time are predicted directly, which is cheaper than their quadratic form.
    let of_band = |band: &Range<usize>| {
        let mut changes = vec![0.0; filters.ncols()];
        for (z, y) in columns(&scores, band).col_iter().zip(columns(&rotated, band).col_iter()) {
            let predictions = product(
                p,
                scaled_rows(filters.as_ref(), &z.iter().copied().collect::<Vec<_>>()).as_ref(),
            );
            for (change, predicted) in changes.iter_mut().zip(predictions.col_iter()) {
                *change += predicted.squared_norm_l2() - 2.0 * (y.transpose() * predicted);
            }
        }
        changes
    };
    let mut errors: Vec<Vec<f64>> = COMPONENT_BANDS.iter().map(of_band).collect();
    // The bands are orthogonal, so the last has whatever change is left.
    let mut rest = vec![0.0; filters.ncols()];
    if directions.ncols() < z.ncols().min(z.nrows()) {
        let whole = tested.quadratic(z).changes(&filters);
        rest = whole.iter().zip(totals(&errors)).map(|(whole, leading)| whole - leading).collect();
    }
    errors.push(rest);
    Ok(errors)
}

/// For each band, the share of each of its penalties, from some folds' `band_errors`. Every one that
/// is within the noise of the best has a share, which is steadier than the best alone.
pub(crate) fn mixtures(folds: &[&Vec<Vec<f64>>]) -> Vec<Vec<f64>> {
    let count = folds.len() as f64;
    let of_band = |band: usize| {
        let errors: Vec<&Vec<f64>> = folds.iter().map(|fold| &fold[band]).collect();
        let sums = totals(errors.iter().copied());
        // A band that no fold has, all rows may have.
        if sums.iter().all(|&sum| sum == 0.0) {
            return [f64::MAX]
                .into_iter()
                .chain(COMPONENT_STEPS.rev().map(f64::from))
                .map(|step| f64::from(step == 0.0))
                .collect();
        }
        let best = first_of_least(&sums);
        let plausibility = |k: usize| {
            let gap = sums[k] - sums[best];
            let scatter: f64 =
                errors.iter().map(|fold| (fold[k] - fold[best] - gap / count).powi(2)).sum();
            let odds = (-0.5 * gap * gap * (count - 1.0) / (scatter * count)).exp();
            if k == best {
                1.0
            } else if scatter > 0.0 && count > 1.0 {
                odds
            } else {
                0.0
            }
        };
        let total: f64 = (0..sums.len()).map(plausibility).sum();
        (0..sums.len()).map(|k| plausibility(k) / total).collect()
    };
    (0..=COMPONENT_BANDS.len()).map(of_band).collect()
}

/// The f, A and E for which an output's fitted values are `U(diag(f) z + A Eᵀz)`: everything is
/// shrunk as the last band, and then each leading band is corrected.
pub(crate) fn learn(
    (rows, view): (&Prepared<'_>, &View),
    mixtures: &[Vec<f64>],
) -> Result<(Vec<f64>, Mat<f64>, Mat<f64>)> {
    let filters = band_filters(rows, view)?;
    let kept = |shares: &Vec<f64>| {
        column(&product(filters.as_ref(), faer::ColRef::from_slice(shares).as_mat()), 0).to_vec()
    };
    let (z, extractors) = (view.coordinates.as_ref(), Mat::clone(&*extractors(rows, view)?));
    let mut corrections = product(z, product(z.transpose(), extractors.as_ref()).as_ref());
    let last = kept(&mixtures[COMPONENT_BANDS.len()]);
    for (band, own) in COMPONENT_BANDS.iter().zip(mixtures.iter().map(kept)) {
        for k in band.clone().take_while(|&k| k < extractors.ncols()) {
            let entries = column_mut(&mut corrections, k).iter_mut().zip(own.iter().zip(&last));
            entries.for_each(|(score, (own, last))| *score *= own - last);
        }
    }
    Ok((last, corrections, extractors))
}
