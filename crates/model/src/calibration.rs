//! Prediction intervals from held-out residuals. `docs/intervals.md` explains the method.

use std::ops::Range;

use faer::{Mat, MatRef};
use twolayer_linalg::{LANES, batches, column, column_mut, dot, ln_product, spread, zeros};
use twolayer_spectral::{Dense, Source};

use crate::Distances;

/// The number of quantiles that are kept for each output, evenly spaced in log odds.
const KNOTS: usize = 41;
/// The width follows a prediction up to this many standard deviations from the mean one.
const TREND_RANGE: f64 = 2.5;
/// A fixed number of parts, so that sums do not depend on the threads.
const GROWTH_PARTS: usize = 4;
/// The growth of the width is learned from about so many outputs at most.
const GROWTH_OUTPUTS: usize = 1024;
/// Outputs are read about this many cells at a time.
const BATCH_CELLS: usize = 1 << 14;
/// The weight of the fill's doubt is found in so many steps. It starts as the fill claims, and that
/// claim counts as so many rows.
const DOUBT_STEPS: usize = 20;
const CLAIMED_ROWS: f64 = 4.0;
/// The rows of [`Calibration::table`] that come before the quantiles.
const SUPPORT: usize = 0;
const CENTRE: usize = 1;
const UNIT: usize = 2;
const TREND: usize = 3;
const QUANTILES: usize = 4;

/// Held-out predictions, with what is known of their rows.
#[derive(Debug, Clone, Copy)]
pub struct Residuals<'a> {
    /// The observed outputs; NaN where missing.
    pub y: Dense<'a>,
    /// The predictions; NaN where there are none.
    pub predictions: MatRef<'a, f64>,
    /// The rows that count, in order. Each counts once: a new row is like any of them, whatever
    /// their weights in the fit.
    pub rows: &'a [usize],
    /// Whether they are a series, in which neighbouring residuals depend on each other.
    pub is_series: bool,
    /// The group of every row of the data, numbered from zero.
    pub groups: Option<&'a [usize]>,
    /// For each of the rows that count, its distances from other rows.
    pub distances: &'a [Distances],
    /// The number of directions that the first distance covers.
    pub n_directions: usize,
    /// The share of the held-out error that comes from estimating the coefficients.
    pub estimation_share: f64,
    /// Their [`Model::fill_doubts`](crate::Model::fill_doubts), if any input is missing.
    pub doubts: Option<MatRef<'a, f64>>,
}

/// A residual is a draw from its output's quantiles, times `√(a + b T² + c Q + (g · doubt)²)`, times a
/// factor that follows the prediction. Only a row that lacks inputs has a doubt.
#[derive(Debug, Clone, PartialEq)]
pub struct Calibration {
    /// a, b and c.
    pub growth: [f64; 3],
    /// A column for each output: the number of independent residuals; the mean prediction, one over
    /// the predictions' standard deviation, and the slope of the log width on that; then the quantiles.
    pub table: Mat<f64>,
    /// A column for each output, with g, and the mean over the training rows of what their doubts
    /// multiply the variance by. There are none if they lacked no input.
    pub doubts: Mat<f64>,
}

/// How many times the inputs that some rows lack multiply the variance of their errors.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Widening {
    /// For each of those rows and each output.
    pub(crate) own: Mat<f64>,
    /// For each output, the mean over the training rows.
    pub(crate) usual: Vec<f64>,
}

impl Residuals<'_> {
    fn batches(&self) -> Vec<Range<usize>> {
        batches(self.y.ncols(), (BATCH_CELLS / self.rows.len().max(1)).max(8)).collect()
    }
}

impl Calibration {
    /// Calibrates on held-out predictions.
    pub fn learn(residuals: &Residuals<'_>) -> Self {
        Self::with_growth(residuals, growth(residuals))
    }

    /// Calibrates on held-out predictions, with the growth that other outputs of the same rows showed.
    pub fn with_growth(residuals: &Residuals<'_>, growth: [f64; 3]) -> Self {
        let per_scale =
            Vec::from_iter(residuals.distances.iter().map(|&at| scale(growth, at).recip()));
        let outputs = residuals.batches();
        let parts = spread(outputs.len(), |k| {
            let mut table = zeros(QUANTILES + KNOTS, outputs[k].len());
            let (all, mut gains) =
                (Cells::of_outputs(residuals, outputs[k].clone(), &per_scale), Vec::new());
            for (place, (mut cells, j)) in all.zip(outputs[k].clone()).enumerate() {
                gains.extend(residuals.doubts.map(|all| cells.allow_for(all.col(j), &per_scale)));
                calibrate(residuals, cells, column_mut(&mut table, place));
            }
            (table, gains)
        });
        let (mut table, mut found) = (zeros(QUANTILES + KNOTS, residuals.y.ncols()), Vec::new());
        for (some, (part, gains)) in outputs.into_iter().zip(parts) {
            table.get_mut(.., some).copy_from(part);
            found.extend(gains);
        }
        Self { growth, table, doubts: Mat::from_fn(2, found.len(), |k, j| found[j][k]) }
    }

    /// The number of independent residuals behind an output's quantiles.
    pub fn support(&self, output: usize) -> f64 {
        self.table[(SUPPORT, output)]
    }

    /// That of rows at these distances, unless the training rows lacked no input.
    pub(crate) fn widening(
        &self,
        rows: &[Distances],
        doubts: Option<&Mat<f64>>,
    ) -> Option<Widening> {
        let of_cell = |i: usize, j: usize| {
            let doubt = doubts.map_or(0.0, |all| all[(i, j)]);
            1.0 + (self.doubts[(0, j)] * doubt / scale(self.growth, rows[i])).powi(2)
        };
        (self.doubts.ncols() > 0).then(|| Widening {
            own: Mat::from_fn(rows.len(), self.doubts.ncols(), of_cell),
            usual: self.doubts.row(1).iter().copied().collect(),
        })
    }

    /// The quantile of each cell that has this probability below it.
    pub(crate) fn bound(
        &self,
        predictions: &Mat<f64>,
        (rows, widening): (&[Distances], Option<&Widening>),
        below: f64,
    ) -> Mat<f64> {
        let scales: Vec<f64> = rows.iter().map(|&at| scale(self.growth, at)).collect();
        let mut bounds = predictions.clone();
        for j in 0..bounds.ncols() {
            let table = column(&self.table, j);
            let reach = table[SUPPORT].ln().max(f64::MIN_POSITIVE);
            let position = ((below / (1.0 - below)).ln() / reach + 1.0) / 2.0 * (KNOTS - 1) as f64;
            let quantile = interpolate(&table[QUANTILES..], position);
            for (i, (bound, &scale)) in
                column_mut(&mut bounds, j).iter_mut().zip(&scales).enumerate()
            {
                let scale = scale * widening.map_or(1.0, |widening| widening.own[(i, j)].sqrt());
                *bound += quantile * scale * (table[TREND] * standardised(table, *bound)).exp();
            }
        }
        bounds
    }

    pub(crate) fn suits(&self, n_outputs: usize) -> bool {
        self.table.shape() == (QUANTILES + KNOTS, n_outputs)
            && self.table.is_all_finite()
            && [(2, 0), (2, n_outputs)].contains(&self.doubts.shape())
            && self
                .growth
                .iter()
                .chain(self.doubts.col_iter().flat_map(|column| column.iter()))
                .all(|factor| (0.0..f64::INFINITY).contains(factor))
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
    let (distances, count) = (residuals.distances, residuals.rows.len());
    let stride = residuals.y.ncols().div_ceil(GROWTH_OUTPUTS);
    let (ones, outputs) =
        (vec![1.0; count], Vec::from_iter(residuals.batches().into_iter().step_by(stride)));
    let parts = spread(GROWTH_PARTS.min(outputs.len()), |part| {
        let [mut energies, mut counts] = [(); 2].map(|()| vec![0.0; count]);
        let batches = outputs.iter().skip(part).step_by(GROWTH_PARTS);
        for cells in batches.flat_map(|some| Cells::of_outputs(residuals, some.clone(), &ones)) {
            let per_mean = cells.mean(|_, residual| residual.abs()).recip();
            for (&i, residual) in
                cells.positions.iter().zip(&cells.residuals).filter(|_| per_mean.is_finite())
            {
                energies[i] += residual.abs() * per_mean;
                counts[i] += 1.0;
            }
        }
        [energies, counts]
    });
    let [energies, counts] = [0, 1].map(|side| {
        Vec::from_iter((0..count).map(|i| parts.iter().map(|part| part[side][i]).sum::<f64>()))
    });
    let rows: Vec<usize> = (0..count).filter(|&i| counts[i] > 0.0).collect();
    let n = rows.len() as f64;
    let sorted = [0, 1].map(|side| {
        let mut sorted: Vec<f64> = rows.iter().map(|&i| distances[i][side]).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        sorted
    });
    let [means, medians] = [false, true].map(|median| {
        let typical = |values: &Vec<f64>| {
            if median {
                values.get(values.len() / 2).copied()
            } else {
                Some(values.iter().sum::<f64>() / n)
            }
        };
        sorted.each_ref().map(|values| typical(values).filter(|&typical| typical > 1e-9))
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
            [0.1, 0.5, 0.9].map(|within| [means, medians].map(|typical| at(share, within, typical)))
        })
        .flatten();
    let default = (misfit(at(least, leading, means)) - 1.0, at(least, leading, means));
    let scored = others.map(|growth| (misfit(growth), growth));
    scored.fold(default, |best, other| if other.0 < best.0 { other } else { best }).1
}

/// The cells of one output that are both observed and predicted.
struct Cells {
    /// Their positions among the rows that count.
    positions: Vec<usize>,
    predictions: Vec<f64>,
    /// Divided by the scale of their rows.
    residuals: Vec<f64>,
}

impl Cells {
    fn of_outputs(
        all: &Residuals<'_>,
        outputs: Range<usize>,
        per_scale: &[f64],
    ) -> impl Iterator<Item = Self> {
        let [y, predicted] =
            [all.y, all.predictions.into()].map(|matrix| matrix.panel(all.rows, outputs.clone()));
        (0..outputs.len()).map(move |j| {
            let mut predictions = column(&predicted, j).to_vec();
            let cells = column(&y, j).iter().zip(&predictions).zip(per_scale);
            let mut residuals = Vec::from_iter(cells.map(|((y, p), factor)| (y - p) * factor));
            let mut positions = Vec::from_iter(0..residuals.len());
            if dot(&residuals, &residuals).is_nan() {
                positions.retain(|&i| !residuals[i].is_nan());
                predictions = positions.iter().map(|&i| predictions[i]).collect();
                residuals.retain(|residual| !residual.is_nan());
            }
            Self { positions, predictions, residuals }
        })
    }

    /// Takes out of the residuals what the doubts of their rows add to their size, and gives their
    /// column of [`Calibration::doubts`].
    ///
    /// The variance is `a + b · doubt²`, and each step rescales both by their residuals.
    fn allow_for(&mut self, doubts: faer::ColRef<'_, f64>, per_scale: &[f64]) -> [f64; 2] {
        let size = self.mean(|_, residual| residual.abs());
        if !size.is_normal() {
            return [0.0, 1.0];
        }
        let doubts =
            Vec::from_iter(self.positions.iter().map(|&i| doubts[i] * per_scale[i] / size));
        let (mut own, mut of_doubt) = (self.mean(|_, residual| (residual / size).powi(2)), 1.0);
        for _ in 0..DOUBT_STEPS {
            let (mut found, mut expected) = ([0.0; 2], [0.0; 2]);
            for (residual, doubt) in self.residuals.iter().zip(&doubts) {
                let variance = own + of_doubt * doubt * doubt;
                for (k, share) in [own / variance, 1.0 - own / variance].into_iter().enumerate() {
                    found[k] += share * (residual / size).powi(2) / variance;
                    expected[k] += share;
                }
            }
            own = (own * found[0] / expected[0]).max(1e-12);
            of_doubt = (of_doubt * found[1] + CLAIMED_ROWS) / (expected[1] + CLAIMED_ROWS);
        }
        let gain = (of_doubt / own).sqrt();
        let usual = 1.0 + gain * gain * dot(&doubts, &doubts) / doubts.len() as f64;
        for (residual, doubt) in self.residuals.iter_mut().zip(doubts) {
            *residual /= (gain * doubt).hypot(1.0);
        }
        [gain / size, usual]
    }

    /// The mean of a term of each prediction and residual.
    #[inline]
    fn mean(&self, term: impl Fn(f64, f64) -> f64) -> f64 {
        let mut sums = [0.0; LANES];
        let (predictions, last_predictions) = self.predictions.as_chunks::<LANES>();
        let (residuals, last_residuals) = self.residuals.as_chunks::<LANES>();
        for (p, r) in predictions.iter().zip(residuals) {
            (0..LANES).for_each(|lane| sums[lane] += term(p[lane], r[lane]));
        }
        let last = last_predictions.iter().zip(last_residuals).map(|(&p, &r)| term(p, r));
        sums.into_iter().chain(last).sum::<f64>() / self.residuals.len() as f64
    }

    /// The residuals in order, to single precision in units of this size. Integers sort fastest.
    fn sorted(&self, size: f64) -> impl Fn(usize) -> f64 {
        let flip = |bits: i32| bits ^ ((bits >> 31) & i32::MAX);
        let per_size = size.max(f64::MIN_POSITIVE).recip();
        let key = |residual: &f64| flip(((residual * per_size) as f32).to_bits() as i32);
        let mut keys = Vec::from_iter(self.residuals.iter().map(key));
        keys.sort_unstable();
        move |k| size * f64::from(f32::from_bits(flip(keys[k]) as u32))
    }

    /// How many rows are worth one independent row: `1 + (s − 1)ρ`, for groups of about s rows
    /// within which `f` of the residuals has the correlation ρ.
    fn effect_of_groups(&self, group: impl Fn(usize) -> usize, f: impl Fn(f64) -> f64) -> f64 {
        let (mean, n) = (self.mean(|_, residual| f(residual)), self.residuals.len() as f64);
        let (mut sums, mut all) = (Vec::new(), 0.0);
        for (&i, &residual) in self.positions.iter().zip(&self.residuals) {
            sums.resize(sums.len().max(group(i) + 1), (0.0, 0.0));
            let ((sum, count), deviation) = (&mut sums[group(i)], f(residual) - mean);
            (*sum, *count, all) = (*sum + deviation, *count + 1.0, all + deviation * deviation);
        }
        let between: f64 = sums.iter().map(|(sum, _)| sum * sum).sum();
        let most = sums.iter().map(|(_, count)| count * count).sum::<f64>() / n;
        if all > 0.0 { (between / all).clamp(1.0, most) } else { 1.0 }
    }

    /// The same for a series: `(1 + ρ²)/(1 − ρ²)`. Where neighbouring residuals have the
    /// correlation ρ, their sizes have about ρ².
    fn effect_of_order(&self) -> f64 {
        let (residuals, n) = (&self.residuals, self.residuals.len());
        let square = dot(residuals, residuals).max(f64::MIN_POSITIVE);
        let of_sizes = (dot(&residuals[1..], &residuals[..n - 1]) / square).max(0.0).powi(2);
        (1.0 + of_sizes) / (1.0 - of_sizes)
    }

    /// The number of independent residuals that these are worth.
    fn support(&self, all: &Residuals<'_>) -> f64 {
        let of_groups = all.groups.map_or(1.0, |groups| {
            let group = |i: usize| groups[all.rows[i]];
            self.effect_of_groups(group, |r| r).max(self.effect_of_groups(group, f64::abs))
        });
        let of_order = if all.is_series { self.effect_of_order() } else { 1.0 };
        (self.residuals.len() as f64 / of_groups.max(of_order)).max(1.0)
    }
}

/// Fills one output's column of the table.
fn calibrate(all: &Residuals<'_>, mut cells: Cells, table: &mut [f64]) {
    let count = cells.residuals.len();
    if count < 2 {
        return;
    }
    let (centre, size) = (cells.mean(|p, _| p), cells.mean(|_, r| r.abs()));
    let (std_dev, support) = (cells.mean(|p, _| (p - centre).powi(2)).sqrt(), cells.support(all));
    table[..TREND].copy_from_slice(&[support, centre, 0.0]);
    if size > 0.0 && std_dev > 1e-6 * size {
        table[UNIT] = std_dev.recip();
        let (head, per_size) = ([support, centre, table[UNIT]], size.recip());
        let term = |p: f64, r: f64| standardised(&head, p) * (r.abs() * per_size - 1.0);
        let (slope, scatter) = (cells.mean(term), cells.mean(|p, r| term(p, r).powi(2)));
        // A slope within two standard errors of zero is none.
        table[TREND] = slope * (1.0 - 4.0 * scatter / support / (slope * slope)).max(0.0);
    }
    if table[TREND] != 0.0 {
        for (residual, &prediction) in cells.residuals.iter_mut().zip(&cells.predictions) {
            *residual *= (-table[TREND] * standardised(table, prediction)).exp();
        }
    }

    // The k-th of s sorted residuals has k/(s + 1) below it, and sits at (k − ½)/s of them.
    let sorted = cells.sorted(size);
    let ratio = support.powf(2.0 / (KNOTS - 1) as f64);
    let all_odds = std::iter::successors(Some(support.recip()), |odds| Some(odds * ratio));
    for (odds, quantile) in all_odds.zip(&mut table[QUANTILES..]) {
        let share = ((support + 1.0) * odds / (1.0 + odds) - 0.5) / support;
        let position = (share * count as f64 - 0.5).clamp(0.0, (count - 1) as f64);
        let below = (position as usize).min(count - 2);
        *quantile = sorted(below) + (position - below as f64) * (sorted(below + 1) - sorted(below));
    }
}
