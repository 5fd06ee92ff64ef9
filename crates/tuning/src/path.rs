//! The held-out errors of many fits that share one view.

use std::cell::OnceCell;

use faer::{Mat, MatRef};
use twolayer_linalg::{
    column, column_dots, column_mut, compress_columns, copy, dot, gram, multiply_add, product,
    scale_columns, scale_rows, scaled_columns, scaled_rows, stack, zeros,
};
use twolayer_spectral::reduce_rows;

use crate::constants::SAME_FILTER;
use crate::error::Result;
use crate::fold::Fold;
use crate::prepared::{Prepared, View};
use crate::training::Level;

/// The test rows of a fold, for predictions of the form `P diag(f) Z`.
pub(crate) struct Tested {
    /// P, weighted.
    pub(crate) scores: Mat<f64>,
    /// The prepared outputs, weighted; NaN where missing.
    pub(crate) y: Mat<f64>,
    has_gaps: bool,
    /// For the coordinates that it was first asked about.
    quadratic: OnceCell<Quadratic>,
}

impl Tested {
    pub(crate) fn new(fold: &Fold<'_>, rows: &Prepared<'_>, view: &View) -> Result<Self> {
        let roots: Vec<f64> =
            fold.test_rows.iter().map(|&row| fold.study.score_weights[row].sqrt()).collect();
        let mut y = fold.test_outputs(&Level::of(&rows.sample));
        scale_rows(y.as_mut(), &roots);
        let has_gaps = !y.is_all_finite();
        if fold.study.treatment.scale_outputs {
            // An outlier among the test rows counts as if it had at most doubled its output's scale.
            let factor = |(j, scale): (usize, &f64)| {
                let square: f64 = column(&y, j).iter().map(|value| (value * value).max(0.0)).sum();
                let least = 0.5 * (square / (rows.sample.weight() + dot(&roots, &roots))).sqrt();
                if *scale > 0.0 { scale.max(least).recip() } else { 0.0 }
            };
            let factors: Vec<f64> = rows.scales.iter().enumerate().map(factor).collect();
            scale_columns(y.as_mut(), &factors);
        }
        if has_gaps || !fold.gathers_coefficients() {
            let scores = scaled_rows(Mat::as_ref(&*fold.test_scores(view)?), &roots);
            return Ok(Self { scores, y, has_gaps, quadratic: OnceCell::new() });
        }
        let (x, y) = reduce_rows(scaled_rows(fold.test_x.as_ref(), &roots), y);
        Ok(Self {
            scores: view.design.scores(view.layer.forward(x.as_ref()).as_ref())?,
            y,
            has_gaps,
            quadratic: OnceCell::new(),
        })
    }

    /// With many outputs, replaces them and their coordinates by fewer that have the same products.
    pub(crate) fn compress(&mut self, coordinates: MatRef<'_, f64>) -> Result<Mat<f64>> {
        if self.has_gaps || self.y.ncols() <= 2 * (coordinates.nrows() + self.y.nrows()) {
            return Ok(copy(coordinates));
        }
        let both = compress_columns(stack(&[coordinates, self.y.as_ref()]).as_ref())?;
        let (coordinates, y) = both.split_at_row(coordinates.nrows());
        self.y = copy(y);
        Ok(copy(coordinates))
    }

    /// Puts these predictions into the missing cells.
    pub(crate) fn fill(&mut self, predictions: impl FnOnce(&Self) -> Mat<f64>) {
        if self.has_gaps {
            let predictions = predictions(self);
            faer::zip!(&mut self.y, &predictions)
                .for_each(|faer::unzip!(y, p)| *y = if y.is_nan() { *p } else { *y });
            self.has_gaps = false;
        }
    }

    /// The error as a function of f, if no cell is missing.
    pub(crate) fn quadratic(&self, coordinates: MatRef<'_, f64>) -> &Quadratic {
        self.quadratic
            .get_or_init(|| Quadratic::new(self.scores.as_ref(), coordinates, self.y.as_ref()))
    }

    /// The error for the f in each column.
    pub(crate) fn errors(&self, coordinates: MatRef<'_, f64>, filters: &Mat<f64>) -> Vec<f64> {
        if !self.has_gaps {
            let (total, changes) =
                (self.y.squared_norm_l2(), self.quadratic(coordinates).changes(filters));
            return changes.into_iter().map(|change| total + change).collect();
        }
        let mut last: Option<(usize, f64)> = None;
        let error = |k: usize| {
            // Much of a wide grid keeps everything, or nothing.
            let is_same = |&(other, _): &(usize, f64)| {
                (filters.col(k) - filters.col(other)).norm_max() < SAME_FILTER
            };
            let (_, error) = *last.insert(last.filter(is_same).unwrap_or_else(|| {
                let (mut residuals, scores) =
                    (self.y.clone(), scaled_columns(self.scores.as_ref(), column(filters, k)));
                multiply_add(residuals.as_mut(), scores.as_ref(), coordinates, -1.0);
                (k, observed_squares(&residuals))
            }));
            error
        };
        (0..filters.ncols()).map(error).collect()
    }

    /// The errors for the fitted values `U TTᵀZ`, with the first 0, 1, 2, … columns of T.
    pub(crate) fn errors_by_rank(
        &self,
        coordinates: MatRef<'_, f64>,
        t: MatRef<'_, f64>,
    ) -> Vec<f64> {
        let (p, z) = (product(self.scores.as_ref(), t), product(t.transpose(), coordinates));
        let mut errors = vec![observed_squares(&self.y)];
        if self.has_gaps {
            let mut residuals = self.y.clone();
            for h in 0..t.ncols() {
                multiply_add(residuals.as_mut(), p.subcols(h, 1), z.subrows(h, 1), -1.0);
                errors.push(observed_squares(&residuals));
            }
            return errors;
        }
        let Quadratic { linear, quadratic } =
            Quadratic::new(p.as_ref(), z.as_ref(), self.y.as_ref());
        for (h, linear) in linear.iter().enumerate() {
            let overlaps = column(&quadratic, h);
            errors
                .push(errors[h] + overlaps[h] + 2.0 * (overlaps[..h].iter().sum::<f64>() - linear));
        }
        errors
    }
}

fn observed_squares(residuals: &Mat<f64>) -> f64 {
    (0..residuals.ncols())
        .flat_map(|j| column(residuals, j))
        .map(|value| (value * value).max(0.0))
        .sum()
}

/// For the predictions `P diag(f) Z`, the squared error as a function of f:
///
/// ```text
/// ‖Y‖² − 2 fᵀ diag(PᵀY Zᵀ) + fᵀ (PᵀP ∘ ZZᵀ) f
/// ```
pub(crate) struct Quadratic {
    linear: Vec<f64>,
    quadratic: Mat<f64>,
}

impl Quadratic {
    fn new(p: MatRef<'_, f64>, z: MatRef<'_, f64>, y: MatRef<'_, f64>) -> Self {
        let (mut quadratic, moments) = (gram(z.transpose()), gram(p));
        for j in 0..quadratic.ncols() {
            column_mut(&mut quadratic, j)
                .iter_mut()
                .zip(column(&moments, j))
                .for_each(|(a, b)| *a *= b);
        }
        Self { linear: column_dots(p, product(y, z.transpose()).as_ref()), quadratic }
    }

    /// The error less ‖Y‖², for the f in each column.
    pub(crate) fn changes(&self, filters: &Mat<f64>) -> Vec<f64> {
        let squares = column_dots(
            filters.as_ref(),
            product(self.quadratic.as_ref(), filters.as_ref()).as_ref(),
        );
        let change =
            |(k, square): (usize, f64)| square - 2.0 * dot(column(filters, k), &self.linear);
        squares.into_iter().enumerate().map(change).collect()
    }
}

/// The fraction of each direction, in rows, that is kept at each total penalty, in columns.
pub(crate) fn filters(view: &View, total_penalties: &[f64]) -> Mat<f64> {
    let mut filters = zeros(view.eigenvalues.len(), total_penalties.len());
    for (k, &penalty) in total_penalties.iter().enumerate() {
        column_mut(&mut filters, k).copy_from_slice(&view.kept_fractions(penalty));
    }
    filters
}

/// The entry-by-entry sums of some folds' lists.
pub(crate) fn totals<'a>(lists: impl IntoIterator<Item = &'a Vec<f64>>) -> Vec<f64> {
    let mut lists = lists.into_iter();
    let first = lists.next().cloned().unwrap_or_default();
    lists.fold(first, |sums, list| sums.iter().zip(list).map(|(sum, value)| sum + value).collect())
}

/// The first error that is within rounding of the least. A further step must do more than rounding does.
pub(crate) fn first_of_least(errors: &[f64]) -> usize {
    let least = errors.iter().copied().fold(f64::INFINITY, f64::min);
    let size = errors.iter().copied().find(|error| error.is_finite()).map_or(0.0, f64::abs);
    errors.iter().position(|&error| error <= least + 1e-13 * size).unwrap_or(0)
}
