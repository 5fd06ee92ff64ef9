//! Factor analysis of rows with gaps, by expectation–maximisation.

use faer::{Mat, Scale};
use twolayer_linalg::{
    Cholesky, column, column_dots, column_mut, column_squares, copy, gram, product, reciprocals,
    row_squares, scale_columns, scale_rows, scaled_columns, scaled_rows, select_columns,
    sketch_right_vectors, symmetric_eigen, try_spread, zeros,
};
use twolayer_spectral::{Pattern, Standard, patterns};

use super::{Covariance, products_without};
use crate::error::Result;

/// A model is learned from at most so many rows; or from fewer, down to the least, if they would
/// have more cells.
const MOST_ROWS: usize = 4096;
const LEAST_ROWS: usize = 256;
const MOST_CELLS: usize = 1 << 21;
/// The steps end when they change the noise by less than this share, on average.
const SETTLED: f64 = 0.01;
const MAX_STEPS: usize = 25;
/// A row counts as if its mean square were at most this many times the median one, so that no
/// factor is the likeness of one row.
const LONGEST_ROW: f64 = 6.0;
/// The prior adds this to each standardised variable's sum of squared noise, so that none is exact.
const PRIOR_NOISE: f64 = 0.1;
/// Among at most so many variables, each one's noise starts from its closest partner, at no less
/// than this share of its variance.
const MOST_PAIRED: usize = 512;
const LEAST_STARTING_NOISE: f64 = 0.1;

/// Rows as columns, with each variable at a mean square of one.
pub(super) struct Standardised {
    pub(super) rows: Mat<f64>,
    means: Vec<f64>,
    std_devs: Vec<f64>,
}

impl Standardised {
    pub(super) fn new(mut rows: Mat<f64>) -> Self {
        let Standard { means, std_devs } = Standard::new(rows.transpose(), None);
        twolayer_linalg::subtract_from_rows(&mut rows, &means);
        scale_rows(rows.as_mut(), &reciprocals(&std_devs));
        let mean_square = |i: usize| {
            let known = || column(&rows, i).iter().filter(|value| !value.is_nan());
            known().map(|value| value * value).sum::<f64>() / known().count().max(1) as f64
        };
        let sizes = Vec::from_iter((0..rows.ncols()).map(mean_square));
        let median = *sizes.clone().select_nth_unstable_by(sizes.len() / 2, f64::total_cmp).1;
        let factor = |&size: &f64| (LONGEST_ROW * median.max(0.1) / size).sqrt().min(1.0);
        scale_columns(rows.as_mut(), &Vec::from_iter(sizes.iter().map(factor)));
        Self { rows, means, std_devs }
    }

    /// The model of so many factors, in the units of the data.
    pub(super) fn model(self, rank: usize, inflation: f64) -> Result<Covariance> {
        let Covariance { mut loadings, noise, .. } = analyse(&self.rows, rank)?;
        scale_columns(loadings.as_mut(), &self.std_devs);
        let noise = noise.iter().zip(&self.std_devs).map(|(share, size)| share * size).collect();
        Ok(Covariance { means: self.means, loadings, noise, inflation })
    }
}

impl Covariance {
    /// How many rows are enough to learn from, for so many variables.
    pub fn rows_needed(n_variables: usize) -> usize {
        (MOST_CELLS / n_variables.max(1)).clamp(LEAST_ROWS, MOST_ROWS)
    }

    /// Learns a model of at most so many factors from one row or more.
    pub(crate) fn of_rank(rows: Mat<f64>, rank: usize) -> Result<Self> {
        Standardised::new(rows).model(rank, 1.0)
    }
}

/// The factor model of standardised rows, with the factors first that stand out most from the noise.
pub(super) fn analyse(rows: &Mat<f64>, rank: usize) -> Result<Covariance> {
    let (p, n) = rows.shape();
    let mut model = Covariance {
        means: vec![0.0; p],
        loadings: zeros(0, p),
        noise: vec![1.0; p],
        inflation: 1.0,
    };
    if rank == 0 {
        return Ok(model);
    }
    let mut known = rows.clone();
    faer::zip!(&mut known).for_each(|faer::unzip!(x)| *x = if x.is_nan() { 0.0 } else { *x });
    let sizes = starting_noise(&known);
    let whitened = scaled_rows(known.as_ref(), &reciprocals(&sizes));
    let start = sketch_right_vectors(whitened.transpose(), rank, 1)?;
    model.loadings = scaled_columns(start.vectors.transpose(), &sizes);
    let strengths = start.values.iter().map(|value| (value.max(0.0) / n as f64).sqrt());
    scale_rows(model.loadings.as_mut(), &Vec::from_iter(strengths));
    let explained = column_squares(model.loadings.as_ref());
    model.noise = explained.iter().map(|share| (1.0 - share).max(0.1).sqrt()).collect();
    let steps = Steps {
        rows,
        squares: row_squares(known.as_ref()),
        known,
        by_variable: patterns(&copy(rows.transpose())),
    };
    for _ in 0..MAX_STEPS {
        let next = steps.step(&model)?;
        let changes = next.noise.iter().zip(&model.noise).map(|(new, old)| (new / old).ln().abs());
        let is_settled = changes.sum::<f64>() < SETTLED * p as f64;
        model = next;
        if is_settled {
            break;
        }
    }
    let over_noise = scaled_columns(model.loadings.as_ref(), &reciprocals(&model.noise));
    let axes = symmetric_eigen(gram(over_noise.transpose()).as_ref())?.vectors;
    Ok(Covariance { loadings: product(axes.transpose(), model.loadings.as_ref()), ..model })
}

/// For each variable, the share of its standard deviation that the one most like it leaves. Scaled by
/// that, two near copies stand out as a factor among a few dozen unrelated variables.
fn starting_noise(rows: &Mat<f64>) -> Vec<f64> {
    let p = rows.nrows();
    if p > MOST_PAIRED {
        return vec![1.0; p];
    }
    let products = gram(rows.transpose());
    let of_variable = |j: usize| {
        let explained = |k: usize| products[(k, j)].powi(2) / products[(k, k)] / products[(j, j)];
        // The quotient is NaN for a variable that takes no part, and `max` passes over that.
        let most = (0..p).filter(|&k| k != j).map(explained).fold(0.0, f64::max);
        (1.0 - most).max(LEAST_STARTING_NOISE).sqrt()
    };
    (0..p).map(of_variable).collect()
}

struct Steps<'r> {
    rows: &'r Mat<f64>,
    /// The rows with zeros in their gaps, and each variable's sum of squares.
    known: Mat<f64>,
    squares: Vec<f64>,
    /// The variables that are missing in the same rows.
    by_variable: Vec<Pattern>,
}

impl Steps<'_> {
    /// Infers the scores, and regresses each variable on those of its known rows. The doubt about
    /// a row's scores is taken as the mean one.
    fn step(&self, model: &Covariance) -> Result<Covariance> {
        let ((p, n), rank) = (self.rows.shape(), model.rank());
        let of_pattern = |pattern: &Pattern, covariance: &Mat<f64>| {
            let cells = ((p - pattern.missing.len()) * pattern.outputs.len()) as f64;
            (covariance * Scale(cells), cells)
        };
        let (scores, doubts) = model.infer(self.rows, of_pattern)?;
        let cells = doubts.iter().map(|doubt| doubt.1).sum::<f64>().max(1.0);
        let doubt = doubts.iter().fold(zeros(rank, rank), |sum, doubt| sum + &doubt.0)
            * Scale(cells.recip());
        let (of_all, cross) =
            (gram(scores.transpose()), product(scores.as_ref(), self.known.transpose()));
        let slopes = try_spread(self.by_variable.len(), |k| {
            let Pattern { missing, outputs } = &self.by_variable[k];
            let count = (n - missing.len()) as f64;
            let moments = products_without(&scores, &of_all, missing) + &doubt * Scale(count);
            let right = select_columns(cross.as_ref(), outputs);
            // The prior on a loading counts as one row.
            let slopes = Cholesky::in_place(moments, |_| 1.0)?.solve(right.as_ref());
            Result::Ok((column_dots(slopes.as_ref(), right.as_ref()), slopes, count))
        })?;
        let mut next = model.clone();
        for (pattern, (explained, slopes, count)) in self.by_variable.iter().zip(slopes) {
            let dof = (count - rank as f64).max(0.5 * count).max(PRIOR_NOISE);
            for (k, &j) in pattern.outputs.iter().enumerate() {
                column_mut(&mut next.loadings, j).copy_from_slice(column(&slopes, k));
                next.noise[j] =
                    (((self.squares[j] - explained[k]).max(0.0) + PRIOR_NOISE) / dof).sqrt();
            }
        }
        // Giving the scores their own covariance speeds up the steps (Liu, Rubin and Wu, 1998).
        let spread = Cholesky::in_place(of_all * Scale((n as f64).recip()) + doubt, |_| 1e-9)?;
        next.loadings = product(spread.lower().transpose(), next.loadings.as_ref());
        Ok(next)
    }
}
