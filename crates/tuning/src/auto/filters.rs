//! How much to shrink each direction of a basis, chosen without flattering the choice.

use faer::Mat;
use twolayer_linalg::{scale_rows, spread};

use super::basis::{LEAST_EIGENVALUE, Projection};
use super::total::Total;
use super::{Candidate, Title, WholeBasis};
use crate::folds::Folds;
use crate::held_out::{QuadraticError, position_of_least, totals};

/// Keeps the share `1/(1 + (penalty/t)^tilt)` of a direction with eigenvalue t. A tilt of one is
/// ridge; others are ridge behind the first layer `Σ̂x^((tilt − 1)/2)`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Filter {
    pub(super) penalty: f64,
    pub(super) tilt: i32,
}

impl Filter {
    pub(super) fn ridge(penalty: f64) -> Self {
        Self { penalty, tilt: 1 }
    }

    pub(super) fn share(self, value: f64) -> f64 {
        (1.0 + (self.penalty / value).powi(self.tilt)).recip()
    }

    /// Four penalties to a decade, over all that the spectra of these folds can tell apart.
    pub(super) fn grid(projections: &[Projection], tilts: &[i32]) -> Vec<Self> {
        let values = || projections.iter().flat_map(|projection| projection.values.iter().copied());
        let (top, bottom) =
            (values().fold(LEAST_EIGENVALUE, f64::max), values().fold(f64::INFINITY, f64::min));
        let steps = (4.0 * ((top / bottom.min(top)).log10() + 7.0)) as i32;
        let penalties =
            (0..=steps).map(|step| top * 10f64.powf(3.0 - f64::from(step) / 4.0)).chain([0.0]);
        penalties
            .flat_map(|penalty| tilts.iter().map(move |&tilt| Self { penalty, tilt }))
            .collect()
    }
}

/// The share of each direction, in rows, under each filter, in columns.
pub(super) fn shares(values: &[f64], filters: &[Filter]) -> Mat<f64> {
    Mat::from_fn(values.len(), filters.len(), |j, k| filters[k].share(values[j]))
}

/// An average of filters.
#[derive(Debug, Clone)]
pub(super) struct Mixture(Vec<(Filter, f64)>);

impl Mixture {
    pub(super) fn shares(&self, values: &[f64]) -> Vec<f64> {
        values
            .iter()
            .map(|&value| self.0.iter().map(|(filter, weight)| weight * filter.share(value)).sum())
            .collect()
    }

    pub(super) fn shrink(&self, values: &[f64], mut coordinates: Mat<f64>) -> Mat<f64> {
        scale_rows(coordinates.as_mut(), &self.shares(values));
        coordinates
    }
}

/// The filters to use. Each fold gets the ones that the other folds chose, so that its residuals
/// stay honest, and all rows get the average of those.
pub(super) struct Selection {
    pub(super) by_fold: Vec<Mixture>,
    pub(super) overall: Mixture,
}

impl Selection {
    /// `errors` has a list over the filters for each fold. A `soft` choice also gives weight to the
    /// filters that are within the noise of the best, which is steadier when many choices are made.
    pub(super) fn new(filters: &[Filter], errors: &[Vec<f64>], folds: &Folds, soft: bool) -> Self {
        let choose = |fold: usize| {
            let others: Vec<&Vec<f64>> = folds.others(fold).map(|other| &errors[other]).collect();
            let (count, sums) = (others.len() as f64, totals(others.iter().copied()));
            let best = position_of_least(&sums);
            let plausibility = |k: usize| {
                let gap = sums[k] - sums[best];
                let scatter: f64 =
                    others.iter().map(|fold| (fold[k] - fold[best] - gap / count).powi(2)).sum();
                let variance = scatter * count / (count - 1.0);
                match k == best {
                    true => 1.0,
                    false if soft && variance > 0.0 && count > 1.0 => {
                        (-0.5 * gap * gap / variance).exp()
                    }
                    false => 0.0,
                }
            };
            let weights: Vec<f64> = (0..filters.len()).map(plausibility).collect();
            let total: f64 = weights.iter().sum();
            Mixture(
                filters
                    .iter()
                    .zip(weights)
                    .filter(|&(_, w)| w > 0.0)
                    .map(|(&filter, w)| (filter, w / total))
                    .collect(),
            )
        };
        let by_fold: Vec<Mixture> = (0..errors.len()).map(choose).collect();
        let parts = by_fold.iter().flat_map(|mixture| &mixture.0);
        Self {
            overall: Mixture(parts.map(|&(filter, w)| (filter, w / errors.len() as f64)).collect()),
            by_fold,
        }
    }
}

/// One filter for all outputs. `basis` gives the sample and the basis for all rows. Also returns the
/// penalty with the least error over all folds.
pub(super) fn filtered<'a>(
    title: Title,
    (projections, folds): (&[Projection], &Folds),
    filters: Vec<Filter>,
    basis: impl WholeBasis + 'a,
) -> (Candidate<'a>, f64) {
    let errors = spread(projections.len(), |fold| {
        let Projection { values, coordinates, reach, test_y } = &projections[fold];
        QuadraticError::new(reach.as_ref(), coordinates.as_ref(), test_y.as_ref())
            .changes(&shares(values, &filters))
    });
    let Selection { by_fold, overall } = Selection::new(&filters, &errors, folds, false);
    let residuals = spread(projections.len(), |fold| {
        let projection = &projections[fold];
        projection.residuals(
            by_fold[fold].shrink(&projection.values, projection.coordinates.clone()).as_ref(),
        )
    });
    let refit = Box::new(move |total: &mut Total<'_>, weight| {
        let (sample, basis) = basis(total)?;
        total.add_linear(&sample, weight, |y| {
            basis.coefficients(&sample, overall.shrink(&basis.values, basis.coordinates(y)))
        });
        Ok(())
    });
    (Candidate { title, residuals, refit }, filters[position_of_least(&totals(&errors))].penalty)
}
