//! The number of factors, chosen by predicting half of a held-out row from its other half.

use faer::Mat;
use rand::seq::SliceRandom;
use twolayer_linalg::{
    column, column_squares, copy, evenly, select_cells, select_columns, stream, try_spread,
};

use super::Covariance;
use super::learn::{Standardised, analyse};
use crate::error::Result;

/// The ranks to try at first, and those to try if the last of them is the best or next to it.
const LOW_RANKS: [usize; 7] = [0, 1, 2, 3, 4, 6, 8];
const HIGH_RANKS: [usize; 5] = [12, 16, 24, 32, 48];
/// A factor needs this many rows.
const ROWS_PER_FACTOR: usize = 3;
/// The rank is chosen on at most so many variables and rows.
const MOST_VARIABLES: usize = 256;
const MOST_ROWS: usize = 1024;
/// The rows are held out in so many consecutive parts, which keeps most groups and runs whole.
const FOLDS: usize = 3;
/// The variables are cut into halves in so many ways, so that nearly any two are parted by some.
const HALVINGS: usize = 16;
/// Any factors must beat none by this many standard errors.
const CLEAR_STDERRS: f64 = 2.5;

/// What a rank does on held-out rows.
struct Trial {
    rank: usize,
    /// Each row's squared error.
    errors: Vec<f64>,
    /// The sum of the variances that the model claimed for the same cells.
    claimed: f64,
}

impl Trial {
    fn error(&self) -> f64 {
        self.errors.iter().sum()
    }

    fn clearly_beats(&self, other: &Self) -> bool {
        let (gain, n) = (other.error() - self.error(), self.errors.len() as f64);
        let deviations = other.errors.iter().zip(&self.errors).map(|(a, b)| a - b - gain / n);
        gain > CLEAR_STDERRS * deviations.map(|deviation| deviation * deviation).sum::<f64>().sqrt()
    }
}

impl Covariance {
    /// Learns the model of one row or more, with the number of factors that predicts best.
    pub(crate) fn learn(rows: Mat<f64>) -> Result<Self> {
        let standardised = Standardised::new(rows);
        let (rank, inflation) = best_rank(&standardised.rows)?;
        standardised.model(rank, inflation)
    }
}

/// The rank, and its [`Covariance::inflation`].
fn best_rank(all: &Mat<f64>) -> Result<(usize, f64)> {
    let variables = Vec::from_iter(evenly(all.nrows(), MOST_VARIABLES));
    let rows =
        select_cells(all.as_ref(), &variables, &Vec::from_iter(evenly(all.ncols(), MOST_ROWS)));
    let most = (variables.len() - 1).min(rows.ncols() * (FOLDS - 1) / FOLDS / ROWS_PER_FACTOR);
    if most == 0 {
        return Ok((0, 1.0));
    }
    let allowed =
        |ranks: &[usize]| Vec::from_iter(ranks.iter().copied().filter(|&rank| rank <= most));
    let best = |trials: &[Trial]| {
        (0..trials.len())
            .min_by(|&a, &b| trials[a].error().total_cmp(&trials[b].error()))
            .unwrap_or(0)
    };
    let mut trials = try_ranks(&rows, &allowed(&LOW_RANKS))?;
    if best(&trials) + 2 >= LOW_RANKS.len() {
        trials.extend(try_ranks(&rows, &allowed(&HIGH_RANKS))?);
    }
    let (none, chosen) = (&trials[0], &trials[best(&trials)]);
    let inflation = (chosen.error() / chosen.claimed) / (none.error() / none.claimed);
    Ok(if chosen.clearly_beats(none) { (chosen.rank, inflation.max(1.0)) } else { (0, 1.0) })
}

/// Each fold learns the highest of these rising ranks, whose leading factors stand for the others.
fn try_ranks(rows: &Mat<f64>, ranks: &[usize]) -> Result<Vec<Trial>> {
    let (Some(&highest), n) = (ranks.last(), rows.ncols()) else { return Ok(Vec::new()) };
    let by_fold = try_spread(FOLDS, |fold| {
        let tested = fold * n / FOLDS..(fold + 1) * n / FOLDS;
        let training = Vec::from_iter((0..n).filter(|i| !tested.contains(i)));
        let model = analyse(&select_columns(rows.as_ref(), &training), highest)?;
        let truth = copy(rows.get(.., tested));
        let halves = halves(&truth);
        ranks
            .iter()
            .map(|&rank| try_model(&leading(&model, rank), &truth, &halves))
            .collect::<Result<Vec<_>>>()
    })?;
    let of_rank = |(k, &rank): (usize, &usize)| Trial {
        rank,
        errors: by_fold.iter().flat_map(|trials| trials[k].errors.iter().copied()).collect(),
        claimed: by_fold.iter().map(|trials| trials[k].claimed).sum(),
    };
    Ok(ranks.iter().enumerate().map(of_rank).collect())
}

/// The rows with one half of their variables hidden, and with the other.
fn halves(rows: &Mat<f64>) -> [Mat<f64>; 2] {
    let sides = Vec::from_iter((0..HALVINGS).map(|k| {
        let mut sides = Vec::from_iter((0..rows.nrows()).map(|j| j % 2));
        sides.shuffle(&mut stream(0, k as u64));
        sides
    }));
    [0, 1].map(|side| {
        let cell = |j: usize, i: usize| {
            if sides[i % HALVINGS][j] == side { rows[(j, i)] } else { f64::NAN }
        };
        Mat::from_fn(rows.nrows(), rows.ncols(), cell)
    })
}

/// The model with only its first factors. What the others explained becomes noise.
fn leading(model: &Covariance, rank: usize) -> Covariance {
    let dropped = column_squares(model.loadings.get(rank.., ..));
    Covariance {
        means: model.means.clone(),
        loadings: copy(model.loadings.get(..rank, ..)),
        noise: model
            .noise
            .iter()
            .zip(dropped)
            .map(|(noise, more)| (noise * noise + more).sqrt())
            .collect(),
        inflation: 1.0,
    }
}

fn try_model(model: &Covariance, truth: &Mat<f64>, halves: &[Mat<f64>; 2]) -> Result<Trial> {
    let mut trial = Trial { rank: model.rank(), errors: vec![0.0; truth.ncols()], claimed: 0.0 };
    let variances = Vec::from_iter((0..truth.nrows()).map(|j| model.variance(j)));
    for known in halves {
        let (scores, shares) = model.scores_and_shares(known)?;
        let expected = twolayer_linalg::product(model.loadings.transpose(), scores.as_ref());
        for (i, error) in trial.errors.iter_mut().enumerate() {
            let cells = column(truth, i).iter().zip(column(&expected, i)).zip(column(&shares, i));
            for (((value, expected), &share), variance) in cells.zip(&variances) {
                if share > 0.0 && !value.is_nan() {
                    *error += (value - expected).powi(2);
                    trial.claimed += share * variance;
                }
            }
        }
    }
    Ok(trial)
}
