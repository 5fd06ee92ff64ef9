//! Where the training rows lie, in a size that does not depend on their number.

use faer::{Mat, MatRef};
use twolayer_linalg::{
    Eigen, column_mut, copy, multiply_add, product, reciprocals, row_squares, scale_columns,
    scaled_columns, sketch_right_vectors,
};
use twolayer_spectral::Centred;

use crate::error::Result;

/// A domain keeps at most this many directions, and one for every four rows.
const MAX_DIRECTIONS: usize = 16;
/// Each distance has its limit at this quantile of the held-out rows, times this margin, so that
/// under one usual row in a hundred is flagged.
const LIMIT_QUANTILE: f64 = 0.996;
const LIMIT_MARGIN: f64 = 1.1;

/// The leading directions of the standardised features, and how far out held-out rows came.
#[derive(Debug, Clone, PartialEq)]
pub struct Domain {
    /// The mean of each feature.
    pub means: Vec<f64>,
    /// What each is then multiplied by.
    pub multipliers: Vec<f64>,
    /// Features by orthonormal directions.
    pub directions: Mat<f64>,
    /// The standard deviation of the training rows along each.
    pub std_devs: Vec<f64>,
    /// The largest usual [`Distances`].
    pub limits: Distances,
}

/// Two squared distances of a row: Hotelling's T² within the directions, and Q away from them.
pub type Distances = [f64; 2];

impl Domain {
    /// The domain of these rows of features, as yet without limits.
    ///
    /// # Errors
    /// If they are not finite.
    pub fn learn(rows: Mat<f64>) -> Result<Self> {
        let (n, centred) = (rows.nrows(), Centred::weighted(rows, None));
        let (mut sizes, Centred { mut values, means }) = (centred.std_devs(), centred);
        // A feature that never moved is measured against a typical one.
        let mut varying: Vec<f64> = sizes.iter().copied().filter(|&size| size > 0.0).collect();
        varying.sort_by(f64::total_cmp);
        let typical = varying.get(varying.len() / 2).copied().unwrap_or(1.0);
        sizes.iter_mut().filter(|size| **size == 0.0).for_each(|size| *size = typical);
        let multipliers = reciprocals(&sizes);
        scale_columns(values.as_mut(), &multipliers);
        let Eigen { values, vectors } =
            sketch_right_vectors(values.as_ref(), MAX_DIRECTIONS.min(n / 4), 1)?;
        let real = values.iter().take_while(|&&value| value > 1e-12 * values[0]);
        let std_devs: Vec<f64> = real.map(|value| (value / n as f64).sqrt()).collect();
        let directions = copy(vectors.subcols(0, std_devs.len()));
        Ok(Self { means, multipliers, directions, std_devs, limits: [0.0; 2] })
    }

    /// With limits from the distances of held-out rows, each from its own fold's domain.
    pub fn with_limits(self, held_out: &[Distances]) -> Self {
        let limit = |side: usize| {
            let mut sorted: Vec<f64> = held_out.iter().map(|distances| distances[side]).collect();
            sorted.sort_unstable_by(f64::total_cmp);
            let rank = (LIMIT_QUANTILE * (sorted.len() + 1) as f64) as usize;
            let Some(&last) = sorted.get(rank).or(sorted.last()) else { return f64::MAX };
            // Few rows do not reach that quantile. Their upper half is extended as an exponential tail.
            let (middle, half) = (sorted[sorted.len() / 2], sorted.len() as f64 / 2.0);
            let beyond = (0.5 / (1.0 - LIMIT_QUANTILE)).ln() / (half + 1.0).ln().max(1.0);
            (LIMIT_MARGIN * (middle + (last - middle) * beyond.max(1.0))).clamp(1e-9, f64::MAX)
        };
        Self { limits: [limit(0), limit(1)], ..self }
    }

    /// The scores of each row over their standard deviations, and what the directions leave of it.
    fn split(&self, mut rows: Mat<f64>) -> [Mat<f64>; 2] {
        for (j, (mean, multiplier)) in self.means.iter().zip(&self.multipliers).enumerate() {
            column_mut(&mut rows, j).iter_mut().for_each(|x| *x = (*x - mean) * multiplier);
        }
        let scores = product(rows.as_ref(), self.directions.as_ref());
        multiply_add(rows.as_mut(), scores.as_ref(), self.directions.transpose(), -1.0);
        [scaled_columns(scores.as_ref(), &reciprocals(&self.std_devs)), rows]
    }

    /// The distances of each row of features.
    pub fn distances(&self, rows: Mat<f64>) -> Vec<Distances> {
        let [within, away] = self.split(rows).map(|part| row_squares(part.as_ref()));
        within.into_iter().zip(away).map(|(within, away)| [within, away]).collect()
    }

    /// Whether a row at these distances is unlike the training rows.
    pub fn is_outside(&self, distances: Distances) -> bool {
        distances
            .iter()
            .zip(self.limits)
            .any(|(distance, limit)| distance.is_nan() || *distance > limit)
    }

    /// Each feature's share in the distances of these rows, relative to the limits, summed over the rows.
    pub(crate) fn blame(&self, rows: MatRef<'_, f64>) -> Vec<f64> {
        let [scores, away] = self.split(copy(rows));
        let pulls = scaled_columns(scores.as_ref(), &reciprocals(&self.std_devs));
        let pulls = product(pulls.as_ref(), self.directions.transpose());
        let mut blame = vec![0.0; self.means.len()];
        for i in 0..rows.nrows() {
            let share = |j: usize| {
                let standardised = (rows[(i, j)] - self.means[j]) * self.multipliers[j];
                standardised * (pulls[(i, j)] / self.limits[0] + away[(i, j)] / self.limits[1])
            };
            let total: f64 = (0..blame.len()).map(share).sum();
            blame.iter_mut().enumerate().for_each(|(j, blame)| *blame += share(j) / total);
        }
        blame
    }

    pub(crate) fn suits(&self, n_features: usize) -> bool {
        let numbers = self.means.iter().chain(&self.multipliers).chain(&self.std_devs);
        [self.means.len(), self.multipliers.len(), self.directions.nrows()] == [n_features; 3]
            && self.directions.ncols() == self.std_devs.len()
            && self.directions.is_all_finite()
            && numbers.chain(&self.limits).all(|value| value.is_finite())
    }
}
