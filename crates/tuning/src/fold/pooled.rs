//! All outputs of a fold, in no more columns than it has rows. Any sum of squares over the outputs
//! is the same for them, so they serve for all that the outputs share.

use faer::{Mat, MatRef};
use twolayer_linalg::{
    add_lower_kernel, batches, column, column_dots, column_mut, copy, gram, mirror_lower, product,
    scale_rows, scaled_rows, select_columns, semidefinite_root, stack, try_spread, zeros,
};
use twolayer_spectral::{Outputs, Spectrum};

use super::rows::Fold;
use super::targets::{Fill, Targets};
use crate::error::Result;
use crate::work::BATCH;

/// Outputs are pooled from so many for each row on.
const POOLED_OUTPUTS_PER_ROW: f64 = 1.5;
/// A fixed number of parts, so that sums do not depend on the threads.
const PARTS: usize = 2;

pub(crate) struct Pooled {
    pub(crate) outputs: Outputs,
    /// What the level leaves of the test rows, weighted and on the same scale.
    pub(crate) test: Mat<f64>,
    /// The root of each test row's weight.
    roots: Vec<f64>,
}

impl Pooled {
    /// Whether a fold's outputs are so few that they stay as they are.
    pub(super) fn are_real(fold: &Fold<'_>) -> bool {
        fold.study.n_outputs() as f64
            <= POOLED_OUTPUTS_PER_ROW * fold.sample.heights().iter().sum::<usize>() as f64
    }

    pub(crate) fn new(fold: &Fold<'_>, fill: &Fill) -> Result<Self> {
        let ([training, test], m) = (fold.sample.heights(), fold.study.n_outputs());
        let roots = Vec::from_iter(fold.sample.test_weights().0.into_iter().map(f64::sqrt));
        if Self::are_real(fold) {
            let targets = fold.targets(fill, &fold.all_outputs());
            let test = test_rest(fold, fill, &targets, &fold.all_outputs(), &roots);
            return Ok(Self { outputs: targets.outputs, test, roots });
        }
        let sums = try_spread(PARTS, |part| {
            let mut sum = zeros(training + test, training + test);
            for outputs in batches(m, BATCH).skip(part).step_by(PARTS).map(Vec::from_iter) {
                fold.study.watch.check()?;
                let targets = fold.bare_targets(fill, &outputs);
                let both = stack(&[
                    targets.outputs.as_ref(),
                    test_rest(fold, fill, &targets, &outputs, &roots).as_ref(),
                ]);
                add_lower_kernel(sum.as_mut(), both.as_ref(), &vec![1.0; outputs.len()]);
            }
            Result::Ok(sum)
        })?;
        let mut products =
            sums.into_iter().reduce(|all, part| all + part).expect("there is a part");
        mirror_lower(products.as_mut());
        let root = semidefinite_root(products.as_ref())?;
        let (y, test) = root.split_at_row(training);
        Ok(Self { outputs: fold.sample.outputs(copy(y)), test: copy(test), roots })
    }

    /// The sum of squares of the training rows.
    pub(crate) fn square(&self) -> f64 {
        self.outputs.squares.iter().sum()
    }

    /// Predictions of the test rows, weighted as `test` is.
    pub(crate) fn weighted(&self, predictions: MatRef<'_, f64>) -> Mat<f64> {
        scaled_rows(predictions, &self.roots)
    }

    /// What ridge at each total penalty changes the error of the test rows by, given the
    /// coordinates of the outputs.
    pub(crate) fn changes(
        &self,
        spectrum: &Spectrum,
        coordinates: &Mat<f64>,
        penalties: &[f64],
    ) -> Vec<f64> {
        let ((side, width), path) = (coordinates.shape(), spectrum.at(penalties));
        let tested = self.test.nrows();
        let is_cheaper =
            2 * penalties.len() * tested * width > side * (width + tested + 2 * penalties.len());
        // The quadratic form holds fourth powers of the data, which must stay in range.
        let is_moderate =
            [spectrum.top(), self.square()].iter().all(|size| (1e-80..1e80).contains(size));
        let Some(inverses) = path.diagonal_inverses().filter(|_| is_cheaper && is_moderate) else {
            let by_output = self.changes_of(spectrum, coordinates, &self.test, penalties);
            return by_output.row_iter().map(|changes| changes.sum()).collect();
        };
        // For the predictions P diag(f) Z, it is fᵀ(PᵀP ∘ ZZᵀ)f − 2fᵀdiag(PᵀYZᵀ).
        let scores = self.weighted(spectrum.test());
        let (mut quadratic, filters) = (gram(coordinates.transpose()), copy(inverses.transpose()));
        faer::zip!(&mut quadratic, &gram(scores.as_ref())).for_each(|faer::unzip!(a, b)| *a *= b);
        let linear = column_dots(
            scores.as_ref(),
            product(self.test.as_ref(), coordinates.transpose()).as_ref(),
        );
        let squares =
            column_dots(filters.as_ref(), product(quadratic.as_ref(), filters.as_ref()).as_ref());
        squares
            .iter()
            .enumerate()
            .map(|(k, square)| square - 2.0 * twolayer_linalg::dot(column(&filters, k), &linear))
            .collect()
    }

    /// The same for each of some mixtures of the outputs, in a column of its own.
    pub(crate) fn changes_of(
        &self,
        spectrum: &Spectrum,
        coordinates: &Mat<f64>,
        test: &Mat<f64>,
        penalties: &[f64],
    ) -> Mat<f64> {
        /// So many outputs share one product.
        const TOGETHER: usize = 8;
        let (path, scores) =
            (spectrum.at(penalties), copy(self.weighted(spectrum.test()).transpose()));
        let mut changes = zeros(penalties.len(), coordinates.ncols());
        for outputs in batches(coordinates.ncols(), TOGETHER) {
            let solutions =
                Vec::from_iter(outputs.clone().map(|j| path.solutions(column(coordinates, j))));
            let predictions = product(
                stack(&Vec::from_iter(solutions.iter().map(Mat::as_ref))).as_ref(),
                scores.as_ref(),
            );
            for i in 0..test.nrows() {
                for (j, predicted) in
                    outputs.clone().zip(column(&predictions, i).chunks(penalties.len()))
                {
                    let twice = 2.0 * test[(i, j)];
                    column_mut(&mut changes, j)
                        .iter_mut()
                        .zip(predicted)
                        .for_each(|(sum, p)| *sum += p * (p - twice));
                }
            }
        }
        changes
    }
}

/// What the level leaves of some test outputs, in the units of their targets and weighted.
fn test_rest<Y>(
    fold: &Fold<'_>,
    fill: &Fill,
    targets: &Targets<Y>,
    outputs: &[usize],
    roots: &[f64],
) -> Mat<f64> {
    let y = fill.test.as_ref().map_or_else(
        || fold.sample.test_outputs(outputs),
        |all| select_columns(Mat::as_ref(all), outputs),
    );
    let mut rest = y - fold.sample.test_level(&targets.removed);
    scale_rows(rest.as_mut(), roots);
    let weight = fold.sample.unpenalised().weight() + fold.sample.test_weights().1 as f64;
    for (j, &std_dev) in targets.std_devs.iter().enumerate() {
        let values = column_mut(&mut rest, j);
        values.iter_mut().for_each(|value| *value = if value.is_nan() { 0.0 } else { *value });
        if fold.study.treatment.scale_outputs {
            // An outlier among the test rows counts as if it had at most doubled its output's scale.
            let least = 0.5 * faer::ColRef::from_slice(values).norm_l2() / weight.sqrt();
            let factor = if std_dev > 0.0 { targets.units[j].max(least).recip() } else { 0.0 };
            values.iter_mut().for_each(|value| *value *= factor);
        }
    }
    rest
}
