//! Prediction intervals from held-out residuals. `docs/intervals.md` explains the method.

use faer::{Mat, MatRef};
use twolayer_linalg::{column, spread};

use crate::Distances;

/// The number of quantiles that are kept for each output, evenly spaced in log odds.
const KNOTS: usize = 41;
/// The width follows a prediction up to this many standard deviations from the mean one.
const TREND_RANGE: f64 = 2.5;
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
        let scales: Vec<f64> = residuals.distances.iter().map(|&at| scale(growth, at)).collect();
        let columns = spread(residuals.y.ncols(), |j| of_output(residuals, j, &scales));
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
    let Residuals { y, predictions, weights, distances, .. } = *residuals;
    let (mut energies, mut counts) = (vec![0.0; y.nrows()], vec![0.0; y.nrows()]);
    for (observed, predicted) in y.col_iter().zip(predictions.col_iter()) {
        let sizes = || (0..y.nrows()).map(|i| (i, (observed[i] - predicted[i]).abs()));
        let cells = || sizes().filter(|&(i, size)| weights[i] > 0.0 && !size.is_nan());
        let (sum, count) = cells().fold((0.0, 0.0), |(sum, n), (_, size)| (sum + size, n + 1.0));
        let per_mean = count / sum;
        for (i, size) in cells().filter(|_| f64::is_finite(per_mean)) {
            (energies[i], counts[i]) = (energies[i] + size * per_mean, counts[i] + 1.0);
        }
    }
    let rows: Vec<usize> = (0..y.nrows()).filter(|&i| counts[i] > 0.0).collect();
    let n = rows.len() as f64;
    let sorted = [0, 1].map(|side| {
        let mut sorted: Vec<f64> = rows.iter().map(|&i| distances[i][side]).collect();
        sorted.sort_by(f64::total_cmp);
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
        let scales = rows.iter().map(|&i| (energies[i] / counts[i], scale(growth, distances[i])));
        let (sizes, logs) = scales.fold((0.0, 0.0), |(a, b), (e, s)| (a + e / s, b + s.ln()));
        n * (sizes / n).ln() + logs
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

/// A row, its weight, its prediction and its scaled residual.
type Cell = (usize, f64, f64, f64);

fn of_output(residuals: &Residuals<'_>, output: usize, scales: &[f64]) -> Vec<f64> {
    let (y, predicted) = (residuals.y.col(output), residuals.predictions.col(output));
    let cell =
        |i: usize| (i, residuals.weights[i], predicted[i], (y[i] - predicted[i]) / scales[i]);
    let mut cells: Vec<Cell> = (0..scales.len()).map(cell).collect();
    cells.retain(|cell| cell.1 > 0.0 && !cell.3.is_nan());
    let mut table = vec![0.0; QUANTILES + KNOTS];
    if cells.len() < 2 {
        return table;
    }
    let [total, squares, centre, size] = sums(&cells, |cell| [1.0, cell.1, cell.2, cell.3.abs()]);
    let (n_rows, centre, size) = (total * total / squares, centre / total, size / total);
    let dependence = [|r| r, f64::abs].map(|f| design_effect(&cells, residuals.groups, f));
    let support = (n_rows / dependence[0].max(dependence[1])).max(1.0);

    let std_dev = (sums(&cells, |cell| [(cell.2 - centre).powi(2)])[0] / total).sqrt();
    let per_size = size.max(f64::MIN_POSITIVE).recip();
    table[..TREND].copy_from_slice(&[support, centre, 0.0]);
    if size > 0.0 && std_dev > 1e-6 * size {
        table[UNIT] = std_dev.recip();
        let terms = |cell: &Cell| {
            let term = standardised(&table, cell.2) * (cell.3.abs() * per_size - 1.0);
            [term, term * term]
        };
        let [slope, scatter] = sums(&cells, terms).map(|sum| sum / total);
        // A slope within two standard errors of zero is none.
        table[TREND] = slope * (1.0 - 4.0 * scatter / support / (slope * slope)).max(0.0);
    }
    for cell in cells.iter_mut().filter(|_| table[TREND] != 0.0) {
        cell.3 *= (-table[TREND] * standardised(&table, cell.2)).exp();
    }

    // The k-th of n sorted residuals has k/(n + 1) below it, and sits at (k − ½)/n of their weight.
    let sorted = sorted_residuals(&cells, per_size);
    let (mut k, mut middle) = (0, sorted[0].1 / 2.0);
    let ratio = support.powf(2.0 / (KNOTS - 1) as f64);
    let all_odds = std::iter::successors(Some(support.recip()), |odds| Some(odds * ratio));
    for (odds, quantile) in all_odds.zip(&mut table[QUANTILES..]) {
        let target = total * ((support + 1.0) * odds / (1.0 + odds) - 0.5) / support;
        let step = |k: usize| (sorted[k].1 + sorted[k + 1].1) / 2.0;
        while k + 2 < sorted.len() && middle + step(k) < target {
            (middle, k) = (middle + step(k), k + 1);
        }
        *quantile = interpolate(&[sorted[k].0, sorted[k + 1].0], (target - middle) / step(k));
    }
    table
}

/// The weighted sum of each term.
fn sums<const N: usize>(cells: &[Cell], terms: impl Fn(&Cell) -> [f64; N]) -> [f64; N] {
    cells.iter().fold([0.0; N], |sums, cell| {
        let terms = terms(cell);
        std::array::from_fn(|k| sums[k] + cell.1 * terms[k])
    })
}

/// Residuals with their weights, in order to single precision. Integers sort much faster than pairs.
fn sorted_residuals(cells: &[Cell], per_size: f64) -> Vec<(f64, f64)> {
    let key = |(position, cell): (usize, &Cell)| {
        let bits = ((cell.3 * per_size) as f32).to_bits() as i32;
        (i64::from(bits ^ ((bits >> 31) & i32::MAX)) << 32) | position as i64
    };
    let mut keys: Vec<i64> = cells.iter().enumerate().map(key).collect();
    keys.sort_unstable();
    keys.into_iter().map(|key| cells[key as u32 as usize]).map(|cell| (cell.3, cell.1)).collect()
}

/// How many rows are worth one independent row: `1 + (s − 1)ρ`, for groups of about s rows within
/// which `f` of the residuals has the correlation ρ.
fn design_effect(cells: &[Cell], groups: Option<&[usize]>, f: fn(f64) -> f64) -> f64 {
    let Some(groups) = groups else { return 1.0 };
    let n = cells.len() as f64;
    let mean = cells.iter().map(|cell| f(cell.3)).sum::<f64>() / n;
    let mut sums = vec![(0.0, 0.0); groups.iter().max().map_or(0, |last| last + 1)];
    for cell in cells {
        let (sum, count) = &mut sums[groups[cell.0]];
        (*sum, *count) = (*sum + f(cell.3) - mean, *count + 1.0);
    }
    let between: f64 = sums.iter().map(|(sum, _)| sum * sum).sum();
    let all: f64 = cells.iter().map(|cell| (f(cell.3) - mean).powi(2)).sum();
    let most = sums.iter().map(|(_, count)| count * count).sum::<f64>() / n;
    if all > 0.0 { (between / all).clamp(1.0, most) } else { 1.0 }
}
