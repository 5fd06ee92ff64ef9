//! What a test holds fixed: an intercept, and some features.

use faer::Mat;
use twolayer_linalg::{
    column, column_mut, column_norms, reciprocals, scale_columns, select_cells, zeros,
};
use twolayer_spectral::{Gaps, Source, Unpenalised, patterns};

use super::{NoTest, Tested, Tests};

/// A test needs so many degrees of freedom beyond what it holds fixed.
const LEAST_DOF: usize = 7;
/// An output of which less than this share is left is rounding.
const LEAST_LEFT: f64 = 1e-11;

/// Weights some rows, and frees their columns of what is held fixed.
pub(super) struct Level<'l> {
    tests: &'l Tests<'l>,
    pub(super) rows: &'l [usize],
    pub(super) unpenalised: Unpenalised,
}

impl<'l> Level<'l> {
    /// With the run of each of these rows, each run has an intercept of its own.
    pub(super) fn new(
        tests: &'l Tests<'l>,
        rows: &'l [usize],
        held: &[usize],
        runs: Option<&[usize]>,
    ) -> Tested<Self> {
        let n_runs = runs.and_then(|runs| runs.iter().copied().max()).unwrap_or(0);
        let (n, count) = (rows.len(), held.len() + n_runs);
        let too_little = NoTest::TooLittleLeft { held: count + 1, rows: n };
        if count > 2 * n {
            return Err(too_little);
        }
        let mut columns = zeros(n, 1 + count);
        column_mut(&mut columns, 0).fill(1.0);
        columns.subcols_mut(1, held.len()).copy_from(tests.x.columns(rows, held));
        for (i, &run) in runs.unwrap_or_default().iter().enumerate().filter(|cell| *cell.1 > 0) {
            columns[(i, held.len() + run)] = 1.0;
        }
        let weights = Vec::from_iter(rows.iter().map(|&row| tests.weights[row]));
        let unpenalised = Unpenalised::new(
            columns.as_ref(),
            &vec![0.0; count],
            &weights,
            n,
            weights.iter().sum(),
        )?;
        if unpenalised.dof() < LEAST_DOF {
            return Err(too_little);
        }
        Ok(Self { tests, rows, unpenalised })
    }

    /// What is left of these columns, each with a norm of one unless nothing is.
    pub(super) fn freed(&self, columns: Mat<f64>) -> Mat<f64> {
        let centres = vec![0.0; columns.ncols()];
        normalised(self.unpenalised.free(columns, &centres).rest)
    }

    /// These features, freed.
    pub(super) fn features(&self, features: &[usize]) -> Mat<f64> {
        self.freed(self.tests.x.columns(self.rows, features))
    }

    /// These outputs likewise. Each is freed on its own observed rows, and is zero in the others.
    pub(super) fn outputs(&self, outputs: &[usize]) -> Tested<Mat<f64>> {
        let mut y = self.tests.y.columns(self.rows, outputs);
        if !self.tests.has_gaps {
            return Ok(self.freed(y));
        }
        let patterns = patterns(&y);
        for k in 0..outputs.len() {
            let first = column(&y, k).iter().copied().find(|value| !value.is_nan()).unwrap_or(0.0);
            for (i, value) in column_mut(&mut y, k).iter_mut().enumerate() {
                *value =
                    if value.is_nan() { 0.0 } else { (*value - first) * self.unpenalised.root(i) };
            }
        }
        let gaps = Gaps::new(self.unpenalised.basis(), zeros(self.rows.len(), 0).as_ref(), &[]);
        let (hat, before) = (gaps.hat(f64::INFINITY, [].into_iter()), column_norms(y.as_ref()));
        let residuals = hat.residuals(y.as_ref());
        let incomplete = || patterns.iter().filter(|pattern| !pattern.missing.is_empty());
        for pattern in incomplete() {
            let in_gaps = select_cells(residuals.as_ref(), &pattern.missing, &pattern.outputs);
            let excess = hat.missing(&pattern.missing)?.excess(&in_gaps);
            for (k, &j) in pattern.outputs.iter().enumerate() {
                pattern
                    .missing
                    .iter()
                    .zip(column(&excess, k))
                    .for_each(|(&i, excess)| y[(i, j)] -= excess);
            }
        }
        let mut rest = hat.residuals(y.as_ref());
        for pattern in incomplete() {
            pattern
                .outputs
                .iter()
                .for_each(|&j| pattern.missing.iter().for_each(|&i| rest[(i, j)] = 0.0));
        }
        let after = column_norms(rest.as_ref()).into_iter().zip(before);
        let are_left =
            Vec::from_iter(after.map(|(after, before)| f64::from(after > LEAST_LEFT * before)));
        scale_columns(rest.as_mut(), &are_left);
        Ok(normalised(rest))
    }
}

fn normalised(mut columns: Mat<f64>) -> Mat<f64> {
    let gains = reciprocals(&column_norms(columns.as_ref()));
    scale_columns(columns.as_mut(), &gains);
    columns
}
