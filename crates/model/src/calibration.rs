//! Prediction intervals from held-out residuals. `docs/intervals.md` explains the method.

use faer::{Mat, MatRef};
use twolayer_linalg::{column, copy, dot, ln_product, spread};

use crate::Distances;

/// The number of quantiles that are kept for each output, evenly spaced in log odds.
const KNOTS: usize = 41;
/// The width follows a prediction up to this many standard deviations from the mean one.
const TREND_RANGE: f64 = 2.5;
/// A fixed number of parts, so that sums do not depend on the threads.
const GROWTH_PARTS: usize = 4;
/// The rows of [`Calibration::table`] that come before the quantiles.
const SUPPORT: usize = 0;
const CENTRE: usize = 1;
const UNIT: usize = 2;
const TREND: usize = 3;
const QUANTILES: usize = 4;

/// Held-out predictions, with what is known of their rows. Every slice has an entry for each row.
#[derive(Debug, Clone, Copy)]
pub struct Residuals<'a> {
    /// The observed outputs; NaN where missing.
    pub y: MatRef<'a, f64>,
    /// The predictions; NaN where there are none.
    pub predictions: MatRef<'a, f64>,
    /// The weights; zero for a row that does not count.
    pub weights: &'a [f64],
    /// Each row's group, numbered from zero.
    pub groups: Option<&'a [usize]>,
    /// Each row's distances from its fold's training rows.
    pub distances: &'a [Distances],
    /// The number of directions that the first distance covers.
    pub n_directions: usize,
    /// The share of the held-out error that comes from estimating the coefficients.
    pub estimation_share: f64,
}

/// A residual is a draw from its output's quantiles, times `√(a + b T² + c Q)`, times a factor
/// that follows the prediction.
#[derive(Debug, Clone, PartialEq)]
pub struct Calibration {
    /// a, b and c.
    pub growth: [f64; 3],
    /// A column for each output: the number of independent residuals; the mean prediction, one over
    /// the predictions' standard deviation, and the slope of the log width on that; then the quantiles.
    pub table: Mat<f64>,
}

impl Calibration {
    /// Calibrates on held-out predictions.
    pub fn learn(residuals: &Residuals<'_>) -> Self {
        let growth = growth(residuals);
        let per_scale =
            Vec::from_iter(residuals.distances.iter().map(|&at| scale(growth, at).recip()));
        let columns = spread(residuals.y.ncols(), |j| of_output(residuals, j, &per_scale));
        Self { growth, table: Mat::from_fn(QUANTILES + KNOTS, columns.len(), |i, j| columns[j][i]) }
    }

    /// The number of independent residuals behind an output's quantiles.
    pub fn support(&self, output: usize) -> f64 {
        self.table[(SUPPORT, output)]
    }

    /// The quantile of each cell that has this probability below it.
    pub(crate) fn bound(&self, predictions: &Mat<f64>, rows: &[Distances], below: f64) -> Mat<f64> {
        let scales: Vec<f64> = rows.iter().map(|&at| scale(self.growth, at)).collect();
        let mut bounds = predictions.clone();
        for j in 0..bounds.ncols() {
            let table = column(&self.table, j);
            let reach = table[SUPPORT].ln().max(f64::MIN_POSITIVE);
            let position = ((below / (1.0 - below)).ln() / reach + 1.0) / 2.0 * (KNOTS - 1) as f64;
            let quantile = interpolate(&table[QUANTILES..], position);
            for (bound, scale) in bounds.col_as_slice_mut(j).iter_mut().zip(&scales) {
                *bound += quantile * scale * (table[TREND] * standardised(table, *bound)).exp();
            }
        }
        bounds
    }

    pub(crate) fn suits(&self, n_outputs: usize) -> bool {
        self.table.shape() == (QUANTILES + KNOTS, n_outputs)
            && self.table.is_all_finite()
            && self.growth.iter().all(|factor| (0.0..f64::INFINITY).contains(factor))
    }
}

fn scale([constant, within, away]: [f64; 3], distances: Distances) -> f64 {
    (constant + within * distances[0] + away * distances[1]).sqrt()
}

fn standardised(table: &[f64], prediction: f64) -> f64 {
    ((prediction - table[CENTRE]) * table[UNIT]).clamp(-TREND_RANGE, TREND_RANGE)
}

fn interpolate(values: &[f64], position: f64) -> f64 {
    let position = position.clamp(0.0, (values.len() - 1) as f64);
    let (low, high) = (values[position.floor() as usize], values[position.ceil() as usize]);
    low + position.fract() * (high - low)
}

/// The error of the coefficients grows as the squared distance, so its share of the whole is the
/// least that the variance can grow by. Noise that grows too, as in skewed data, adds to it.
fn growth(residuals: &Residuals<'_>) -> [f64; 3] {
    let Residuals { y, distances, .. } = *residuals;
    let ones = vec![1.0; y.nrows()];
    let parts = spread(GROWTH_PARTS, |part| {
        let [mut energies, mut counts] = [(); 2].map(|()| vec![0.0; y.nrows()]);
        for j in (part..y.ncols()).step_by(GROWTH_PARTS) {
            let cells = Cells::new(residuals, j, &ones);
            let sizes = cells.map(|_, residual| residual.abs());
            let per_mean = cells.counted().count() as f64 / dot(&sizes, &ones);
            if !per_mean.is_finite() {
                continue;
            }
            let sums = energies.iter_mut().zip(&mut counts);
            for ((energy, count), (size, &weight)) in sums.zip(sizes.iter().zip(&cells.weights)) {
                *energy += size * per_mean;
                *count += if weight > 0.0 { 1.0 } else { 0.0 };
            }
        }
        [energies, counts]
    });
    let [energies, counts] = [0, 1].map(|side| {
        Vec::from_iter((0..y.nrows()).map(|i| parts.iter().map(|part| part[side][i]).sum::<f64>()))
    });
    let rows: Vec<usize> = (0..y.nrows()).filter(|&i| counts[i] > 0.0).collect();
    let n = rows.len() as f64;
    let sorted = [0, 1].map(|side| {
        let mut sorted: Vec<f64> = rows.iter().map(|&i| distances[i][side]).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        sorted
    });
    let [means, medians] = [false, true].map(|median| {
        let typical = |own: &Vec<f64>| {
            if median { own.get(own.len() / 2).copied() } else { Some(own.iter().sum::<f64>() / n) }
        };
        sorted.each_ref().map(|own| typical(own).filter(|&typical| typical > 1e-9))
    });
    let least = residuals.estimation_share.clamp(n.max(2.0).recip(), 0.99);
    // Each direction of the fit adds about 1/n to that share, and the leading ones come first.
    let leading = (residuals.n_directions as f64 / (least * n)).min(0.8);
    let at = |share: f64, within: f64, typical: [Option<f64>; 2]| match typical {
        [Some(t), Some(q)] => [1.0 - share, share * within / t, share * (1.0 - within) / q],
        [Some(t), None] => [1.0 - share, share / t, 0.0],
        [None, q] => [1.0 - share, 0.0, q.map_or(0.0, |q| share / q)],
    };
    // The likelihood of Laplace errors, with each row as one observation.
    let misfit = |growth: [f64; 3]| {
        let scales = Vec::from_iter(rows.iter().map(|&i| scale(growth, distances[i])));
        let sizes: f64 =
            rows.iter().zip(&scales).map(|(&i, s)| energies[i] / (counts[i] * s)).sum();
        n * (sizes / n).ln() + ln_product(scales.into_iter())
    };
    let shares = (0..5).map(|k| least + (0.99 - least) * f64::from(k) / 4.0);
    let others = shares
        .flat_map(|share| {
            [0.1, 0.5, 0.9].map(|within| [means, medians].map(|own| at(share, within, own)))
        })
        .flatten();
    let default = (misfit(at(least, leading, means)) - 1.0, at(least, leading, means));
    let scored = others.map(|growth| (misfit(growth), growth));
    scored.fold(default, |best, other| if other.0 < best.0 { other } else { best }).1
}

/// One output's cells. One that does not count has a weight of zero, and no NaN.
struct Cells {
    weights: Vec<f64>,
    predictions: Vec<f64>,
    /// Divided by the scale of their rows.
    residuals: Vec<f64>,
}

impl Cells {
    fn new(residuals: &Residuals<'_>, output: usize, per_scale: &[f64]) -> Self {
        let of = |matrix: MatRef<'_, f64>| column(&copy(matrix.subcols(output, 1)), 0).to_vec();
        let (mut predictions, mut errors) = (of(residuals.predictions), of(residuals.y));
        let mut weights = residuals.weights.to_vec();
        for (((error, predicted), weight), factor) in
            errors.iter_mut().zip(&mut predictions).zip(&mut weights).zip(per_scale)
        {
            let own = (*error - *predicted) * factor;
            let counts = *weight > 0.0 && !own.is_nan();
            (*error, *predicted, *weight) =
                if counts { (own, *predicted, *weight) } else { (0.0, 0.0, 0.0) };
        }
        Self { weights, predictions, residuals: errors }
    }

    /// `term` of each prediction and residual.
    fn map(&self, term: impl Fn(f64, f64) -> f64) -> Vec<f64> {
        self.predictions.iter().zip(&self.residuals).map(|(&p, &r)| term(p, r)).collect()
    }

    /// The rows that count, with their residuals.
    fn counted(&self) -> impl Iterator<Item = (usize, f64)> + Clone {
        self.residuals.iter().copied().enumerate().filter(|&(i, _)| self.weights[i] > 0.0)
    }

    /// The rows that count, in order of their residuals to single precision. Integers sort much
    /// faster than pairs.
    fn order(&self, per_size: f64) -> Vec<usize> {
        let key = |(row, residual): (usize, f64)| {
            let bits = ((residual * per_size) as f32).to_bits() as i32;
            (i64::from(bits ^ ((bits >> 31) & i32::MAX)) << 32) | row as i64
        };
        let mut keys = Vec::with_capacity(self.weights.len());
        self.counted().for_each(|cell| keys.push(key(cell)));
        keys.sort_unstable();
        keys.into_iter().map(|key| key as u32 as usize).collect()
    }

    /// How many rows are worth one independent row: `1 + (s − 1)ρ`, for groups of about s rows
    /// within which `f` of the residuals has the correlation ρ.
    fn design_effect(&self, groups: &[usize], f: impl Fn(f64) -> f64) -> f64 {
        let n = self.counted().count() as f64;
        let mean = self.counted().map(|cell| f(cell.1)).sum::<f64>() / n;
        let (mut sums, mut all) =
            (vec![(0.0, 0.0); groups.iter().max().map_or(0, |last| last + 1)], 0.0);
        for (row, residual) in self.counted() {
            let ((sum, count), deviation) = (&mut sums[groups[row]], f(residual) - mean);
            (*sum, *count, all) = (*sum + deviation, *count + 1.0, all + deviation * deviation);
        }
        let between: f64 = sums.iter().map(|(sum, _)| sum * sum).sum();
        let most = sums.iter().map(|(_, count)| count * count).sum::<f64>() / n;
        if all > 0.0 { (between / all).clamp(1.0, most) } else { 1.0 }
    }
}

fn of_output(residuals: &Residuals<'_>, output: usize, per_scale: &[f64]) -> Vec<f64> {
    let (mut cells, mut table) =
        (Cells::new(residuals, output, per_scale), vec![0.0; QUANTILES + KNOTS]);
    if cells.counted().nth(1).is_none() {
        return table;
    }
    let total = faer::ColRef::from_slice(&cells.weights).sum();
    let mean = |values: &[f64]| dot(&cells.weights, values) / total;
    let (centre, size) = (mean(&cells.predictions), mean(&cells.map(|_, r| r.abs())));
    let dependence = residuals.groups.map_or(1.0, |groups| {
        cells.design_effect(groups, |r| r).max(cells.design_effect(groups, f64::abs))
    });
    let support = (total / mean(&cells.weights) / dependence).max(1.0);

    let std_dev = mean(&cells.map(|p, _| (p - centre).powi(2))).sqrt();
    let per_size = size.max(f64::MIN_POSITIVE).recip();
    table[..TREND].copy_from_slice(&[support, centre, 0.0]);
    if size > 0.0 && std_dev > 1e-6 * size {
        table[UNIT] = std_dev.recip();
        let own = [0.0, centre, table[UNIT]];
        let terms = cells.map(|p, r| standardised(&own, p) * (r.abs() * per_size - 1.0));
        let (slope, scatter) = (mean(&terms), mean(&Vec::from_iter(terms.iter().map(|t| t * t))));
        // A slope within two standard errors of zero is none.
        table[TREND] = slope * (1.0 - 4.0 * scatter / support / (slope * slope)).max(0.0);
    }
    if table[TREND] != 0.0 {
        cells.residuals = cells.map(|p, r| r * (-table[TREND] * standardised(&table, p)).exp());
    }

    // The k-th of n sorted residuals has k/(n + 1) below it, and sits at (k − ½)/n of their weight.
    let order = cells.order(per_size);
    let step = |k: usize| (cells.weights[order[k]] + cells.weights[order[k + 1]]) / 2.0;
    let (mut k, mut middle) = (0, cells.weights[order[0]] / 2.0);
    let ratio = support.powf(2.0 / (KNOTS - 1) as f64);
    let all_odds = std::iter::successors(Some(support.recip()), |odds| Some(odds * ratio));
    for (odds, quantile) in all_odds.zip(&mut table[QUANTILES..]) {
        let target = total * ((support + 1.0) * odds / (1.0 + odds) - 0.5) / support;
        while k + 2 < order.len() && middle + step(k) < target {
            (middle, k) = (middle + step(k), k + 1);
        }
        let [low, high] = [k, k + 1].map(|k| cells.residuals[order[k]]);
        *quantile = low + ((target - middle) / step(k)).clamp(0.0, 1.0) * (high - low);
    }
    table
}
