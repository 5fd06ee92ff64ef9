//! The standard errors of coefficients, from fits to the folds.

use faer::{Mat, MatRef};
use twolayer_linalg::zeros;
use twolayer_resampling::Folds;

/// The running mean and scatter of the folds' coefficients.
#[derive(Debug, Clone)]
pub struct Jackknife {
    count: f64,
    means: Mat<f64>,
    squares: Mat<f64>,
}

impl Jackknife {
    /// Before any fold.
    pub fn new(n_outputs: usize) -> Self {
        Self { count: 0.0, means: zeros(0, n_outputs), squares: zeros(0, n_outputs) }
    }

    /// Takes one more fold's coefficients. Some folds may have more features than others, at the
    /// end. In the others, those have coefficients of zero.
    pub fn add(&mut self, coefficients: MatRef<'_, f64>) {
        let (height, width) = (self.means.nrows().max(coefficients.nrows()), self.means.ncols());
        let mut coefficients = coefficients.to_owned();
        for matrix in [&mut self.means, &mut self.squares, &mut coefficients] {
            matrix.resize_with(height, width, |_, _| 0.0);
        }
        self.count += 1.0;
        let count = self.count;
        faer::zip!(&mut self.means, &mut self.squares, &coefficients).for_each(
            |faer::unzip!(mean, square, value)| {
                let before = value - *mean;
                *mean += before / count;
                *square += before * (value - *mean);
            },
        );
    }

    /// For the first so many features: the means, and the standard errors unless there was only one fold.
    ///
    /// Folds share most of their rows, so their fits differ less than those to new samples would.
    /// Two fits to t and u rows that share s covary as s/(tu), and a fit to all n varies as 1/n.
    /// For K ordinary folds, that makes it K − 1 times the variance between them.
    pub fn finish(self, folds: &Folds, n_features: usize) -> (Mat<f64>, Option<Mat<f64>>) {
        let Self { count, mut means, mut squares } = self;
        [&mut means, &mut squares]
            .into_iter()
            .for_each(|all| all.truncate(n_features, all.ncols()));
        let (mut influences, mut alone) =
            (vec![0.0; folds.rows().last().map_or(0, |i| i + 1)], 0.0);
        for rows in (0..folds.per_repeat()).map(|fold| folds.training_rows(fold)) {
            let share = ((rows.len() * folds.per_repeat()) as f64).recip();
            rows.into_iter().for_each(|row| influences[row] += share);
            alone += share;
        }
        let between = alone - twolayer_linalg::dot(&influences, &influences);
        let factor = (folds.rows().len() as f64 * between * count).recip();
        faer::zip!(&mut squares)
            .for_each(|faer::unzip!(square)| *square = (*square * factor).sqrt());
        (means, (count > 1.0).then_some(squares))
    }
}
