//! Ridge's prediction of each row from all the others.

use faer::{Mat, MatMut};
use twolayer_assess::HeldOut;
use twolayer_linalg::{
    column, column_mut, for_each_part, gram, multiply_add, product, row_squares, zeros,
};
use twolayer_spectral::{Route, SPARSE_ROWS, Source};

use super::prepared::Prepared;
use super::ridge::{Equations, inverse_slack};
use crate::curves::totals;
use crate::error::Result;
use crate::fold::{Fill, Fold, Targets};
use crate::solution::Solution;
use crate::work::in_batches;

/// Real rows are read about this many cells at a time.
const BATCH_CELLS: usize = 1 << 17;

pub(crate) struct LeftOut {
    pub(crate) held_out: HeldOut,
    /// The weighted mean of the squared errors of all cells.
    pub(crate) error: f64,
}

impl LeftOut {
    /// Ridge's fit to a fold without test rows or gaps, and its leave-one-out predictions.
    pub(crate) fn with_ridge(
        prepared: &Prepared<'_>,
        total_penalty: f64,
    ) -> Result<(Solution, Self)> {
        let (fold, equations, none) =
            (&prepared.fold, Equations::new(prepared, total_penalty)?, Fill::default());
        let (study, sample) = (fold.study, &fold.sample);
        let (n, m) = study.y.shape();
        if sample.moments().route() == Route::Summarised {
            let solution =
                Solution::by_batches(fold, &none, |outputs| equations.fit(outputs, None).0)?;
            return left_out_in_one_pass(fold, &equations, &solution.fit)
                .map(|left_out| (solution, left_out));
        }
        let (leverages, mut fit, mut values) =
            (equations.leverages(), zeros(study.n_features() + 1, m), zeros(n, m));
        let parts = in_batches(
            study.watch,
            m,
            [fit.as_mut(), values.as_mut()],
            |outputs, [mut fit, predictions]| {
                let outputs = Vec::from_iter(outputs);
                let targets = fold.targets(&none, &outputs);
                let (gathered, residuals) = equations.fit(&targets.outputs, Some(&leverages));
                fit.copy_from(fold.finish(&targets, gathered));
                let residuals = targets.unscaled(residuals.expect("there are leverages"));
                write_predictions(fold, &targets, &outputs, &residuals, predictions);
                Ok((targets.std_devs, row_squares(residuals.as_ref())))
            },
        )?;
        let (std_devs, squares): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        let solution = Solution { fit, kernels: Vec::new(), std_devs: Some(std_devs.concat()) };
        Ok((solution, LeftOut::new(values, totals(&squares))))
    }

    /// The weighted sum of the squared errors, with each output in these units.
    pub(crate) fn squared_errors(&self, fold: &Fold<'_>, units: &[f64]) -> f64 {
        let of_output = |(j, unit): (usize, &f64)| {
            let (y, predicted) = (fold.study.y.column(j), column(&self.held_out.values, j));
            let squares = fold
                .rows
                .iter()
                .map(|&row| fold.study.weights[row] * ((y[row] - predicted[row]) / unit).powi(2));
            squares.filter(|square| !square.is_nan()).sum::<f64>()
        };
        units.iter().enumerate().map(of_output).sum()
    }

    /// From a prediction for each row of the data, and the training rows' weighted sums of squares.
    fn new(values: Mat<f64>, mut squares: Vec<f64>) -> Self {
        squares.retain(|square| !square.is_nan());
        let error = squares.iter().sum::<f64>() / (squares.len().max(1) * values.ncols()) as f64;
        Self { held_out: HeldOut { rows: (0..values.nrows()).collect(), values }, error }
    }
}

/// Writes some outputs less these weighted residuals, with NaN for a row that was not trained on.
fn write_predictions(
    fold: &Fold<'_>,
    targets: &Targets,
    outputs: &[usize],
    residuals: &Mat<f64>,
    mut predictions: MatMut<'_, f64>,
) {
    let (unpenalised, centre) = (fold.sample.unpenalised(), fold.sample.moments().output_centre());
    let mut weighted = targets.unscaled(targets.outputs.y.clone());
    multiply_add(weighted.as_mut(), unpenalised.basis(), targets.removed.as_ref(), 1.0);
    if fold.rows.len() < predictions.nrows() {
        predictions.fill(f64::NAN);
    }
    let gains = Vec::from_iter((0..fold.rows.len()).map(|i| unpenalised.root(i).recip()));
    for (k, (mut predictions, &j)) in predictions.col_iter_mut().zip(outputs).enumerate() {
        let cells = column(&weighted, k).iter().zip(column(residuals, k)).zip(&gains);
        fold.rows.iter().zip(cells).for_each(|(&row, ((y, residual), gain))| {
            predictions[row] = centre[j] + gain * (y - residual)
        });
    }
}

/// For a fold that holds only a summary, from its fit and one more pass over the real rows.
fn left_out_in_one_pass(
    fold: &Fold<'_>,
    equations: &Equations<'_, '_>,
    fit: &Mat<f64>,
) -> Result<LeftOut> {
    let (study, sample) = (fold.study, &fold.sample);
    let ((n, m), d, is_sparse) =
        (study.y.shape(), study.n_features(), sample.moments().is_sparse());
    let inverse = is_sparse.then(|| gram(equations.root_of_inverse().transpose()));
    let of_dense = (!is_sparse).then(|| equations.leverages_of_rows());
    // The fit of some freed rows, their leverages, and their coordinates in the level.
    let read =
        |rows: &[usize]| match (sample.real_sparse_rows(rows).zip(inverse.as_ref()), &of_dense) {
            (Some(((x, coordinates), inverse)), _) => {
                (x.times(fit.subrows(0, d)), x.forms(inverse), coordinates)
            }
            (None, leverages) => {
                let ((x, coordinates), leverages) =
                    (sample.real_rows(rows), leverages.as_ref().expect("the rows are dense"));
                (product(x.as_ref(), fit.subrows(0, d)), leverages(x), coordinates)
            }
        };
    // The level and the fit of the freed rows add up to the whole fit.
    let removed = fold.bare_targets(&Fill::default(), &fold.all_outputs()).removed;
    let (mut values, centre) = (zeros(n, m + 1), sample.moments().output_centre());
    for_each_part(
        values.as_mut().transpose_mut(),
        if is_sparse { SPARSE_ROWS } else { (BATCH_CELLS / (d + m)).max(192) },
        |all, part| {
            let rows =
                Vec::from_iter(all.clone().filter(|row| fold.rows.binary_search(row).is_ok()));
            let mut part = part.transpose_mut();
            part.fill(f64::NAN);
            if rows.is_empty() || study.watch.check().is_err() {
                return;
            }
            let ((mut fitted, leverages, coordinates), y) = (read(&rows), study.y.rows(&rows));
            multiply_add(fitted.as_mut(), coordinates.as_ref(), removed.as_ref(), 1.0);
            let pairs = leverages.into_iter().zip(row_squares(coordinates.as_ref())).zip(&rows);
            let factors = Vec::from_iter(pairs.map(|((of_fit, of_level), &row)| {
                inverse_slack(study.weights[row] * (of_fit + of_level))
            }));
            let mut squares = vec![0.0; rows.len()];
            for j in 0..m {
                for (i, (fitted, y)) in
                    column_mut(&mut fitted, j).iter_mut().zip(column(&y, j)).enumerate()
                {
                    let residual = (y - centre[j] - *fitted) * factors[i];
                    part[(rows[i] - all.start, j)] = y - residual;
                    squares[i] += residual * residual;
                }
            }
            rows.iter().zip(squares).for_each(|(&row, square)| {
                part[(row - all.start, m)] = study.weights[row] * square
            });
        },
    );
    study.watch.check()?;
    let squares = column(&values, m).to_vec();
    values.truncate(n, m);
    Ok(LeftOut::new(values, squares))
}
