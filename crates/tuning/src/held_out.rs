//! The held-out error of many models that share their directions.

use faer::{Mat, MatRef};
use twolayer_linalg::{
    column, column_dots, column_mut, compress_columns, dot, gram, product, select_rows, try_spread,
};
use twolayer_spectral::{Centred, Design};

use crate::Preprocessing;
use crate::error::Result;
use crate::folds::Folds;

/// For the predictions `P diag(f) Z`, the squared error as a function of f:
///
/// ```text
/// ‖Y‖² − 2 fᵀ diag(PᵀY Zᵀ) + fᵀ (PᵀP ∘ ZZᵀ) f
/// ```
pub(crate) struct QuadraticError {
    linear: Vec<f64>,
    quadratic: Mat<f64>,
}

impl QuadraticError {
    pub(crate) fn new(p: MatRef<'_, f64>, z: MatRef<'_, f64>, y: MatRef<'_, f64>) -> Self {
        let (mut quadratic, energies) = (gram(p), gram(z.transpose()));
        for j in 0..quadratic.ncols() {
            column_mut(&mut quadratic, j)
                .iter_mut()
                .zip(column(&energies, j))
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
        squares
            .iter()
            .enumerate()
            .map(|(k, square)| square - 2.0 * dot(column(filters, k), &self.linear))
            .collect()
    }

    /// The same for f = 1 on the first 0, 1, 2, … directions and 0 on the others.
    pub(crate) fn changes_by_rank(&self) -> Vec<f64> {
        let add = |total: &mut f64, h: usize| {
            let overlaps = column(&self.quadratic, h);
            *total += overlaps[h] + 2.0 * (overlaps[..h].iter().sum::<f64>() - self.linear[h]);
            Some(*total)
        };
        [0.0].into_iter().chain((0..self.linear.len()).scan(0.0, add)).collect()
    }
}

/// One fold, preprocessed by its training rows alone.
pub(crate) struct HeldOut {
    pub(crate) design: Design,
    /// The training outputs and the test outputs, less the training means.
    pub(crate) y: Mat<f64>,
    pub(crate) test_y: Mat<f64>,
    /// The test inputs, in their own units.
    pub(crate) test_x: Mat<f64>,
}

impl HeldOut {
    /// Applies `work` to every fold. Returns its results, and the squared error of the mean.
    pub(crate) fn each<T: Send>(
        (x, y): (MatRef<'_, f64>, MatRef<'_, f64>),
        preprocessing: Preprocessing,
        folds: &Folds,
        work: impl Fn(&Self) -> Result<T> + Sync,
    ) -> Result<(Vec<T>, f64)> {
        let y = few_columns(y, preprocessing.intercept, x.ncols())?;
        let run = |fold: usize| -> Result<_> {
            let (rows, test_rows) = (folds.training_rows(fold), folds.test_rows(fold));
            let design = Design::with(select_rows(x, &rows).as_ref(), preprocessing)?;
            let outputs = design.outputs(select_rows(y.as_ref(), &rows).as_ref())?;
            let test_y = Mat::from_fn(test_rows.len(), y.ncols(), |i, j| {
                y[(test_rows[i], j)] - outputs.means[j]
            });
            let held_out =
                Self { design, y: outputs.values, test_y, test_x: select_rows(x, test_rows) };
            Ok((work(&held_out)?, held_out.test_y.squared_norm_l2()))
        };
        let (results, errors): (Vec<T>, Vec<f64>) = each_fold(folds, x, run)?.into_iter().unzip();
        Ok((results, errors.iter().sum()))
    }

    /// The test inputs in the basis V, and the training outputs in the basis U.
    pub(crate) fn coordinates(&self) -> Result<(Mat<f64>, Mat<f64>)> {
        let (svd, test_x) = (self.design.svd()?, self.design.preprocess(self.test_x.as_ref()));
        Ok((
            product(test_x.as_ref(), svd.right.as_ref()),
            product(svd.left.transpose(), self.y.as_ref()),
        ))
    }
}

/// Runs the folds side by side: fewer at a time when each one's copies of the data are large. The
/// products of a large fold keep the other cores busy.
pub(crate) fn each_fold<T: Send>(
    folds: &Folds,
    data: MatRef<'_, f64>,
    run: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    const CELLS_AT_A_TIME: usize = 1 << 26;
    let at_a_time = (CELLS_AT_A_TIME / (data.nrows() * data.ncols())).max(1);
    let batch = |first: usize| try_spread(at_a_time.min(folds.len() - first), |k| run(first + k));
    let batches: Vec<Vec<T>> =
        (0..folds.len()).step_by(at_a_time).map(batch).collect::<Result<_>>()?;
    Ok(batches.into_iter().flatten().collect())
}

/// Columns that give every linear smoother the same squared errors as Y does: only n of them, unless
/// the inputs are so few that finding these would cost more than it saves.
fn few_columns(y: MatRef<'_, f64>, intercept: bool, n_features: usize) -> Result<Mat<f64>> {
    let values = Centred::when(intercept, y).values;
    Ok(if y.nrows() < y.ncols().min(20 * n_features) {
        compress_columns(values.as_ref())?
    } else {
        values
    })
}

/// The index of the least value; the first, if several are equal.
pub(crate) fn position_of_least(values: &[f64]) -> usize {
    (0..values.len()).min_by(|&a, &b| values[a].total_cmp(&values[b])).unwrap_or(0)
}

/// Entry-by-entry sums. A list that ends early repeats its last value.
pub(crate) fn totals<'a>(lists: impl IntoIterator<Item = &'a Vec<f64>>) -> Vec<f64> {
    let lists: Vec<_> = lists.into_iter().collect();
    let length = lists.iter().map(|list| list.len()).max().unwrap_or(0);
    (0..length).map(|k| lists.iter().map(|list| list[k.min(list.len() - 1)]).sum()).collect()
}
