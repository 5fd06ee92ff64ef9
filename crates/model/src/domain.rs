//! Where the training rows lie, in a size that does not depend on their number.

use faer::{Mat, MatRef};
use twolayer_linalg::{
    Eigen, column, column_mut, column_squares, copy, gram, multiply_add, product, reciprocals,
    scale_rows, scaled_columns, scaled_rows, select_columns, sketch_right_vectors, spread,
    subtract_from_columns, symmetric_eigen, try_spread, vectorised, zeros,
};
use twolayer_spectral::{Source, Standard};

use crate::error::Result;

/// A domain keeps at most this many directions, and one for every two rows that it is learned from.
const MAX_DIRECTIONS: usize = 16;
/// Up to so many rows count as few.
const FEW_ROWS: usize = 48;
/// Other rows share a direction if they vary along it by this share of what its own rows do.
const SHARED_VARIANCE: f64 = 0.5;
/// Each distance has its limit at this quantile of the held-out rows, times this margin, so that
/// under one usual row in a hundred is flagged.
const LIMIT_QUANTILE: f64 = 0.996;
const LIMIT_MARGIN: f64 = 1.1;
/// Q is the difference of two squared lengths, unless it is below this share of them.
const CANCELLATION: f64 = 1e-4;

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
    /// The median ones, where they are known.
    pub typical: Option<Distances>,
}

/// Two squared distances of a row: Hotelling's T² within the directions, and Q away from them.
pub type Distances = [f64; 2];

/// Where some rows lie.
pub(crate) struct Located {
    pub(crate) distances: Vec<Distances>,
    /// The sum of each standardised feature.
    pub(crate) sums: Vec<f64>,
}

impl Located {
    pub(crate) fn followed_by(mut self, later: Self) -> Self {
        self.distances.extend(later.distances);
        self.sums.iter_mut().zip(later.sums).for_each(|(sum, more)| *sum += more);
        self
    }
}

impl Domain {
    /// A domain from each of two independent halves of the rows of features. Each keeps only the
    /// directions that the other half shares, so none is a likeness of one row. They have as many
    /// directions as each other, and as yet no limits.
    ///
    /// # Errors
    /// If the rows are not finite.
    pub fn of_halves(halves: [Mat<f64>; 2]) -> Result<[Self; 2]> {
        let standards = spread(2, |k| Standard::new(halves[k].as_ref(), None));
        let share = halves[0].nrows() as f64 / (halves[0].nrows() + halves[1].nrows()) as f64;
        let pairs = standards[0].means.iter().zip(&standards[1].means);
        let means = Vec::from_iter(pairs.map(|(first, second)| second + share * (first - second)));
        let halves = halves.map(|mut half| {
            subtract_from_columns(&mut half, &means);
            half
        });
        let learn = |k: usize| {
            Self::learn(means.clone(), standards[k].std_devs.clone(), &halves[k], &halves[1 - k])
        };
        let mut domains: [Self; 2] =
            try_spread(2, learn)?.try_into().expect("there are two halves");
        let count = domains[0].std_devs.len().min(domains[1].std_devs.len());
        for domain in &mut domains {
            domain.std_devs.truncate(count);
            domain.directions.truncate(domain.means.len(), count);
        }
        Ok(domains)
    }

    /// From centred rows.
    fn learn(
        means: Vec<f64>,
        mut sizes: Vec<f64>,
        rows: &Mat<f64>,
        others: &Mat<f64>,
    ) -> Result<Self> {
        // A feature that never moved is measured against a typical one.
        let varying = Vec::from_iter(sizes.iter().copied().filter(|&size| size > 0.0));
        let typical = quantile(varying, 0.5).unwrap_or(1.0);
        sizes.iter_mut().filter(|size| **size == 0.0).for_each(|size| *size = typical);
        let mut domain = Self {
            directions: zeros(means.len(), 0),
            means,
            multipliers: reciprocals(&sizes),
            std_devs: Vec::new(),
            limits: [0.0; 2],
            typical: None,
        };
        let [own_factors, other_factors] =
            [rows, others].map(|half| shortening(domain.lengths(half)));
        let count = MAX_DIRECTIONS.min(rows.nrows() / 2);
        let mut rows = scaled_columns(rows.as_ref(), &domain.multipliers);
        scale_rows(rows.as_mut(), &own_factors);
        let Eigen { values, vectors } = leading_directions(&rows, count)?;
        let mut scores =
            product(others.as_ref(), scaled_rows(vectors.as_ref(), &domain.multipliers).as_ref());
        scale_rows(scores.as_mut(), &other_factors);
        let of_others = column_squares(scores.as_ref());
        let variance = |k: usize| values[k] / rows.nrows() as f64;
        let is_shared = |&k: &usize| {
            values[k] > 1e-12 * values[0]
                && of_others[k] / others.nrows() as f64 > SHARED_VARIANCE * variance(k)
        };
        let shared = Vec::from_iter((0..values.len()).filter(is_shared));
        domain.std_devs = shared.iter().map(|&k| variance(k).sqrt()).collect();
        domain.directions = select_columns(vectors.as_ref(), &shared);
        Ok(domain)
    }

    /// With limits from the distances of held-out rows, each from the other half's domain.
    pub fn with_limits(self, held_out: &[Distances]) -> Self {
        let at = |side: usize, share: f64| {
            quantile(held_out.iter().map(|distances| distances[side]).collect(), share)
        };
        let limit = |side: usize| {
            // The lower median, so that the whole upper half lies beyond it.
            let below = (held_out.len() as f64 - 0.5) / (2 * held_out.len() + 2) as f64;
            let Some((middle, last)) = at(side, below).zip(at(side, LIMIT_QUANTILE)) else {
                return f64::MAX;
            };
            // Few rows do not reach that quantile. Their upper half is extended as an exponential
            // tail. Its scale is itself estimated from them, which makes the tail a Lomax one.
            let (half, odds) = (held_out.len() as f64 / 2.0, 0.5 / (1.0 - LIMIT_QUANTILE));
            let reach = half * (odds.powf(half.recip()) - 1.0);
            let beyond = reach / (half + 1.0).ln().max(1.0);
            (LIMIT_MARGIN * (middle + (last - middle) * beyond.max(1.0))).clamp(1e-9, f64::MAX)
        };
        let typical = at(0, 0.5).zip(at(1, 0.5)).map(Distances::from);
        Self { limits: [limit(0), limit(1)], typical, ..self }
    }

    /// The squared length of each centred row, once it is standardised.
    fn lengths(&self, centred: &Mat<f64>) -> Vec<f64> {
        let mut sums = vec![0.0; centred.nrows()];
        vectorised(
            #[inline(always)]
            || {
                for (j, factor) in self.multipliers.iter().enumerate() {
                    sums.iter_mut()
                        .zip(column(centred, j))
                        .for_each(|(sum, x)| *sum += (x * factor) * (x * factor));
                }
            },
        );
        sums
    }

    fn standardised(&self, mut rows: Mat<f64>) -> Mat<f64> {
        for (j, (mean, multiplier)) in self.means.iter().zip(&self.multipliers).enumerate() {
            column_mut(&mut rows, j).iter_mut().for_each(|x| *x = (*x - mean) * multiplier);
        }
        rows
    }

    /// The scores of each row over their standard deviations, and what the directions leave of it.
    fn split(&self, rows: Mat<f64>) -> [Mat<f64>; 2] {
        self.split_standardised(self.standardised(rows))
    }

    pub(crate) fn split_standardised(&self, mut rows: Mat<f64>) -> [Mat<f64>; 2] {
        let scores = product(rows.as_ref(), self.directions.as_ref());
        multiply_add(rows.as_mut(), scores.as_ref(), self.directions.transpose(), -1.0);
        [scaled_columns(scores.as_ref(), &reciprocals(&self.std_devs)), rows]
    }

    /// The distances of these rows of some features.
    pub fn distances(&self, features: &dyn Source, rows: &[usize]) -> Vec<Distances> {
        let columns = features.columns_as_rows(rows, &Vec::from_iter(0..self.means.len()));
        self.locate(columns, &vec![0.0; self.means.len()]).distances
    }

    /// Locates rows that are given as columns, from which `centre` was taken.
    pub(crate) fn locate(&self, mut columns: Mat<f64>, centre: &[f64]) -> Located {
        let mut sums = vec![0.0; centre.len()];
        let offsets = Vec::from_iter(centre.iter().zip(&self.means).map(|(from, to)| from - to));
        vectorised(
            #[inline(always)]
            || {
                for i in 0..columns.ncols() {
                    let cells = column_mut(&mut columns, i).iter_mut().zip(&mut sums);
                    for ((x, sum), (offset, factor)) in
                        cells.zip(offsets.iter().zip(&self.multipliers))
                    {
                        *x = (*x + offset) * factor;
                        *sum += *x;
                    }
                }
            },
        );
        let lengths = column_squares(columns.as_ref());
        let scores = product(self.directions.transpose(), columns.as_ref());
        let explained = column_squares(scores.as_ref());
        let mut away = Vec::from_iter(lengths.iter().zip(explained).map(|(all, part)| all - part));
        if away.iter().zip(&lengths).any(|(away, length)| *away < CANCELLATION * length) {
            multiply_add(columns.as_mut(), self.directions.as_ref(), scores.as_ref(), -1.0);
            away = column_squares(columns.as_ref());
        }
        let within =
            column_squares(scaled_rows(scores.as_ref(), &reciprocals(&self.std_devs)).as_ref());
        Located { distances: within.into_iter().zip(away).map(Distances::from).collect(), sums }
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
        let distances = self.limits.iter().chain(self.typical.iter().flatten());
        [self.means.len(), self.multipliers.len(), self.directions.nrows()] == [n_features; 3]
            && self.directions.ncols() == self.std_devs.len()
            && self.directions.is_all_finite()
            && numbers.chain(distances).all(|value| value.is_finite())
    }
}

/// About the leading eigenpairs of the products between columns. A few long rows give them faster
/// through their own products.
fn leading_directions(rows: &Mat<f64>, count: usize) -> Result<Eigen> {
    if rows.nrows() > FEW_ROWS.min(rows.ncols() / 8) {
        return Ok(sketch_right_vectors(rows.as_ref(), count, 1)?);
    }
    let Eigen { mut values, vectors } = symmetric_eigen(gram(rows.transpose()).as_ref())?;
    values.truncate(values.partition_point(|&value| value > 1e-8 * values[0]).min(count));
    let gains = Vec::from_iter(values.iter().map(|value| value.sqrt().recip()));
    let mixtures = scaled_columns(vectors.subcols(0, values.len()), &gains);
    Ok(Eigen { values, vectors: product(rows.transpose(), mixtures.as_ref()) })
}

/// What cuts rows of these squared lengths to that of their upper quartile, so that no long one
/// has a direction to itself.
fn shortening(squares: Vec<f64>) -> Vec<f64> {
    let limit = quantile(squares.clone(), 0.75).unwrap_or(0.0);
    squares
        .into_iter()
        .map(|square| if square > limit { (limit / square).sqrt() } else { 1.0 })
        .collect()
}

/// The value that has about this share of the others below it.
fn quantile(mut values: Vec<f64>, share: f64) -> Option<f64> {
    let rank = ((share * (values.len() + 1) as f64) as usize).min(values.len().checked_sub(1)?);
    Some(*values.select_nth_unstable_by(rank, f64::total_cmp).1)
}
