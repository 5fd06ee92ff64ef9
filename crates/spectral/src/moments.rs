//! The rows of one fit, reduced once to what all of its folds share.

use std::ops::Range;

use faer::{Mat, MatRef, RowRef};
use twolayer_linalg::{
    batches, column_mut, multiply_add, product, spread, stack, subtract_from_columns,
    subtract_from_rows, zeros,
};

use crate::centring::{root_mean_squares, zero_if_rounding};
use crate::kernels::Kernels;
use crate::{
    Centred, Dense, DesignError, Layer, Source, SparseRows, Standard, Summary, Unpenalised,
};

/// A panel of about this many cells stays in cache, and is wide enough for a fast product.
const PANEL_CELLS: usize = 1 << 16;
const LEAST_PANEL_COLUMNS: usize = 16;
/// Sparse rows are read so many at a time.
pub const SPARSE_ROWS: usize = 1 << 14;
/// From this share of the rows on, the features are so many that XXᵀ is the smaller form for a fold.
const DUAL_SHARE: f64 = 0.9;
/// Rows are summarised if they are at least this many times as many as their stand-ins would be.
const LEAST_ROWS_PER_FEATURE: usize = 5;

/// Inputs and outputs, and what is fitted to them without a penalty.
pub struct Regression<'a> {
    /// The inputs.
    pub x: Box<dyn Source + 'a>,
    /// The outputs; NaN where missing.
    pub y: Dense<'a>,
    /// The weight of every row. A row of weight zero can be predicted, and is not learned from.
    pub weights: Vec<f64>,
    /// Whether there is an intercept.
    pub intercept: bool,
    /// The inputs that have no penalty.
    pub covariates: Vec<usize>,
}

/// Which products of the inputs a fit works on. Every route gives the same fit, to rounding.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// XXᵀ, of which each fold takes a part.
    Dual,
    /// XᵀX of each fold's rows.
    Primal,
    /// XᵀX of a few rows that stand in for each set of rows that no fold parts.
    Summarised,
}

impl Route {
    /// The fastest for so many rows and features, in so many sets if they may be summarised.
    pub fn for_size(n_rows: usize, n_features: usize, n_sets: Option<usize>) -> Self {
        let are_many = |sets: usize| n_rows / (n_features + 2) >= sets.max(LEAST_ROWS_PER_FEATURE);
        match n_sets {
            _ if n_features as f64 >= DUAL_SHARE * n_rows as f64 => Self::Dual,
            Some(sets) if are_many(sets) => Self::Summarised,
            _ => Self::Primal,
        }
    }
}

/// A regression, measured from its centre and reduced for one route.
pub struct Moments<'a> {
    pub(crate) regression: Regression<'a>,
    pub(crate) input_centre: Vec<f64>,
    pub(crate) output_centre: Vec<f64>,
    /// The number of rows that the centre is the mean of, and the inputs' standard deviations in them.
    pub(crate) spread: Option<(usize, Vec<f64>)>,
    pub(crate) form: Form,
}

pub(crate) enum Form {
    Dual(Kernels),
    Primal,
    Summarised(StandIns),
}

/// For each set of rows, a few that have the same products, and then one that holds their mean.
pub(crate) struct StandIns {
    /// Measured from the centre.
    x: Mat<f64>,
    y: Mat<f64>,
    /// For a row that holds a mean, the number of real rows and their weight.
    totals: Vec<Option<(usize, f64)>>,
    /// A real row of each set, and the rows that stand in for the set.
    sets: Vec<(usize, Range<usize>)>,
}

impl<'a> Moments<'a> {
    /// For the dual or the primal route, centred on these rows, which have positive weights.
    pub fn of_rows(regression: Regression<'a>, rows: &[usize], route: Route) -> Self {
        let weights = Vec::from_iter(rows.iter().map(|&row| regression.weights[row]));
        let weights = weights.iter().any(|&weight| weight != 1.0).then_some(weights.as_slice());
        let (d, m) = (regression.x.n_columns(), regression.y.ncols());
        let (mut input_centre, mut output_centre, mut known) = (vec![0.0; d], vec![0.0; m], None);
        if regression.intercept {
            let panels = panels(rows.len(), d);
            let of_panel =
                |k: usize| Standard::in_place(regression.x.panel(rows, panels[k].clone()), weights);
            let parts = spread(panels.len(), of_panel);
            input_centre = parts.iter().flat_map(|part| part.means.iter().copied()).collect();
            known = Some((rows.len(), parts.into_iter().flat_map(|part| part.std_devs).collect()));
            // Any one of an output's values keeps its digits as well as their mean would.
            let first =
                |j: usize| rows.iter().map(|&row| regression.y.at(row, j)).find(|y| !y.is_nan());
            output_centre = (0..m).map(|j| first(j).unwrap_or(0.0)).collect();
        }
        let form = if route == Route::Dual { Form::Dual(Kernels::default()) } else { Form::Primal };
        Self { regression, input_centre, output_centre, spread: known, form }
    }

    /// For the summarised route, from a real row of each set of rows, and the set's summary. The
    /// first `centred_on` sets give the centre.
    pub fn of_summaries(
        regression: Regression<'a>,
        sets: &[(usize, &Summary)],
        centred_on: usize,
    ) -> Self {
        let weights = Vec::from_iter(sets[..centred_on].iter().map(|set| set.1.weight));
        let side = |of: fn(&Summary) -> (&Vec<f64>, &Mat<f64>)| {
            let width = of(sets[0].1).0.len();
            let means = Mat::from_fn(sets.len(), width, |k, j| of(sets[k].1).0[j]);
            let centre = match regression.intercept {
                true => {
                    Centred::weighted(means.subrows(0, centred_on).to_owned(), Some(&weights)).means
                }
                false => vec![0.0; width],
            };
            let mut offsets = means;
            subtract_from_columns(&mut offsets, &centre);
            for (j, centre) in centre.iter().enumerate() {
                zero_if_rounding(column_mut(&mut offsets, j), 2.0 * centre);
            }
            let rows = sets
                .iter()
                .enumerate()
                .flat_map(|(k, set)| [of(set.1).1.as_ref(), offsets.subrows(k, 1)]);
            (stack(&Vec::from_iter(rows)), centre)
        };
        let (x, input_centre) = side(|summary| (&summary.input_means, &summary.x));
        let (y, output_centre) = side(|summary| (&summary.output_means, &summary.y));
        let mut stand_ins = StandIns { x, y, totals: Vec::new(), sets: Vec::new() };
        for &(row, summary) in sets {
            let start = stand_ins.totals.len();
            stand_ins.totals.resize(start + summary.x.nrows(), None);
            stand_ins.totals.push(Some((summary.count, summary.weight)));
            stand_ins.sets.push((row, start..stand_ins.totals.len()));
        }
        Self {
            regression,
            input_centre,
            output_centre,
            spread: None,
            form: Form::Summarised(stand_ins),
        }
    }

    /// On the dual route, forms XXᵀ of these rows behind each of these layers, block by block. Any
    /// layer that is mostly a multiple of one of them then costs only its exceptions.
    pub fn with_kernels(
        mut self,
        rows: &[usize],
        layers: &[Layer],
        blocks: &[Option<usize>],
    ) -> Self {
        if matches!(self.form, Form::Dual(_)) {
            self.form = Form::Dual(Kernels::new(&self, rows, layers, blocks));
        }
        self
    }

    /// The route.
    pub fn route(&self) -> Route {
        match self.form {
            Form::Dual(_) => Route::Dual,
            Form::Primal => Route::Primal,
            Form::Summarised(_) => Route::Summarised,
        }
    }

    /// The point from which inputs are measured.
    pub fn input_centre(&self) -> &[f64] {
        &self.input_centre
    }

    /// The point from which outputs are measured.
    pub fn output_centre(&self) -> &[f64] {
        &self.output_centre
    }

    /// The number of inputs.
    pub fn n_features(&self) -> usize {
        self.input_centre.len()
    }

    fn stand_ins(&self) -> Option<&StandIns> {
        match &self.form {
            Form::Summarised(stand_ins) => Some(stand_ins),
            _ => None,
        }
    }

    /// The rows that stand for these real ones, which are in order and part no set.
    pub(crate) fn rows_for(&self, real: &[usize]) -> Vec<usize> {
        let Some(stand_ins) = self.stand_ins() else { return real.to_vec() };
        let sets = stand_ins.sets.iter().filter(|(row, _)| real.binary_search(row).is_ok());
        sets.flat_map(|(_, rows)| rows.clone()).collect()
    }

    /// Real rows of some inputs, measured from the centre.
    pub(crate) fn real_inputs(&self, rows: &[usize], columns: &[usize]) -> Mat<f64> {
        let mut panel = self.regression.x.columns(rows, columns);
        subtract_from_columns(
            &mut panel,
            &Vec::from_iter(columns.iter().map(|&j| self.input_centre[j])),
        );
        panel
    }

    /// Real rows of all inputs, measured from the centre, if the inputs are sparse.
    pub(crate) fn real_sparse_inputs(&self, rows: &[usize]) -> Option<SparseRows> {
        Some(self.regression.x.sparse_rows(rows)?.measured_from(&self.input_centre))
    }

    /// Whether the inputs are sparse.
    pub fn is_sparse(&self) -> bool {
        self.regression.x.is_sparse()
    }

    /// The transpose of [`Moments::real_inputs`].
    pub(crate) fn real_inputs_as_rows(&self, rows: &[usize], columns: &[usize]) -> Mat<f64> {
        let mut panel = self.regression.x.columns_as_rows(rows, columns);
        subtract_from_rows(&mut panel, &self.centres_of(columns));
        panel
    }

    /// Real rows of some outputs, measured from the centre.
    pub fn real_outputs(&self, rows: &[usize], columns: &[usize]) -> Mat<f64> {
        let mut panel = self.regression.y.columns(rows, columns);
        subtract_from_columns(
            &mut panel,
            &Vec::from_iter(columns.iter().map(|&j| self.output_centre[j])),
        );
        panel
    }

    /// The same as [`Moments::real_inputs`] for the rows of the route.
    pub(crate) fn inputs(&self, rows: &[usize], columns: &[usize]) -> Mat<f64> {
        self.stand_ins()
            .map_or_else(|| self.real_inputs(rows, columns), |all| all.x.columns(rows, columns))
    }

    /// The transpose of that.
    pub(crate) fn inputs_as_rows(&self, rows: &[usize], columns: &[usize]) -> Mat<f64> {
        match self.stand_ins() {
            Some(all) => all.x.columns_as_rows(rows, columns),
            None => self.real_inputs_as_rows(rows, columns),
        }
    }

    /// As [`Moments::predict`], for rows of the route.
    pub fn predict_route_rows(&self, rows: &[usize], coefficients: MatRef<'_, f64>) -> Mat<f64> {
        let Some(all) = self.stand_ins() else { return self.predict(rows, coefficients) };
        let (slopes, level) = coefficients.split_at_row(self.n_features());
        let mut predictions = product(self.unpenalised_columns(rows).subcols(0, 1), level);
        let mut done = 0;
        for run in rows.chunk_by(|a, b| a + 1 == *b) {
            multiply_add(
                predictions.subrows_mut(done, run.len()),
                all.x.subrows(run[0], run.len()),
                slopes,
                1.0,
            );
            done += run.len();
        }
        predictions
    }

    pub(crate) fn outputs(&self, rows: &[usize], columns: &[usize]) -> Mat<f64> {
        self.stand_ins()
            .map_or_else(|| self.real_outputs(rows, columns), |all| all.y.columns(rows, columns))
    }

    /// The constant and the covariates of real rows.
    pub(crate) fn real_unpenalised(&self, rows: &[usize]) -> Mat<f64> {
        self.with_constant(self.real_inputs(rows, &self.regression.covariates), |_| true)
    }

    /// The constant and the covariates of rows of the route.
    pub(crate) fn unpenalised_columns(&self, rows: &[usize]) -> Mat<f64> {
        let has_constant =
            |i: usize| self.stand_ins().is_none_or(|all| all.totals[rows[i]].is_some());
        self.with_constant(self.inputs(rows, &self.regression.covariates), has_constant)
    }

    fn with_constant(
        &self,
        covariates: Mat<f64>,
        has_constant: impl Fn(usize) -> bool,
    ) -> Mat<f64> {
        let mut columns = zeros(covariates.nrows(), 1 + covariates.ncols());
        for (i, constant) in column_mut(&mut columns, 0).iter_mut().enumerate() {
            *constant = f64::from(self.regression.intercept && has_constant(i));
        }
        columns.subcols_mut(1, covariates.ncols()).copy_from(covariates);
        columns
    }

    /// The weight of a row of the route, and the number and the weight of the samples that it adds.
    pub(crate) fn weight_of(&self, row: usize) -> (f64, usize, f64) {
        match self.stand_ins().map(|all| all.totals[row]) {
            None => (self.regression.weights[row], 1, self.regression.weights[row]),
            Some(Some((count, weight))) => (weight, count, weight),
            Some(None) => (1.0, 0, 0.0),
        }
    }

    /// What frees these rows of the route, with their weights times these factors.
    pub(crate) fn unpenalised(
        &self,
        rows: &[usize],
        factors: Option<&[f64]>,
    ) -> Result<Unpenalised, DesignError> {
        let (mut weights, mut n_samples, mut total) = (Vec::new(), 0, 0.0);
        for (i, &row) in rows.iter().enumerate() {
            let ((weight, count, of_samples), factor) =
                (self.weight_of(row), factors.map_or(1.0, |all| all[i]));
            weights.push(factor * weight);
            n_samples += count;
            total += factor * of_samples;
        }
        let centres = self.centres_of(&self.regression.covariates);
        Unpenalised::new(
            self.unpenalised_columns(rows).as_ref(),
            &centres,
            &weights,
            n_samples,
            total,
        )
    }

    pub(crate) fn centres_of(&self, columns: &[usize]) -> Vec<f64> {
        columns.iter().map(|&j| self.input_centre[j]).collect()
    }

    /// The root mean square of each input in these real rows, once it is freed of the intercept and
    /// the covariates. That of a covariate is zero.
    ///
    /// # Errors
    /// As [`Unpenalised::new`].
    pub fn std_devs(&self, real: &[usize]) -> Result<Vec<f64>, DesignError> {
        let covariates = &self.regression.covariates;
        if let Some((_, known)) =
            self.spread.as_ref().filter(|known| known.0 == real.len() && covariates.is_empty())
        {
            return Ok(known.clone());
        }
        let rows = self.rows_for(real);
        let (unpenalised, panels) =
            (self.unpenalised(&rows, None)?, panels(rows.len(), self.n_features()));
        let mut std_devs = spread(panels.len(), |k| {
            let columns = Vec::from_iter(panels[k].clone());
            let freed = unpenalised.free(self.inputs(&rows, &columns), &self.centres_of(&columns));
            root_mean_squares(freed.rest.as_ref(), unpenalised.weight())
        })
        .concat();
        covariates.iter().for_each(|&j| std_devs[j] = 0.0);
        Ok(std_devs)
    }

    /// What coefficients predict for real rows, measured from the outputs' centre. There is a row of
    /// them for each input, and then the prediction at the inputs' centre.
    pub fn predict(&self, rows: &[usize], coefficients: MatRef<'_, f64>) -> Mat<f64> {
        let d = self.n_features();
        let (slopes, level) = (coefficients.subrows(0, d), coefficients.row(d));
        let columns = Vec::from_iter(0..d);
        let height = if self.is_sparse() { SPARSE_ROWS } else { (PANEL_CELLS / d).max(192) };
        let chunks = Vec::from_iter(rows.chunks(height));
        let parts = spread(chunks.len(), |k| match self.real_sparse_inputs(chunks[k]) {
            Some(x) => x.times(slopes),
            None => product(self.real_inputs_as_rows(chunks[k], &columns).transpose(), slopes),
        });
        let mut all = if parts.is_empty() {
            zeros(0, slopes.ncols())
        } else {
            stack(&Vec::from_iter(parts.iter().map(Mat::as_ref)))
        };
        subtract_from_columns(&mut all, &negated(level));
        all
    }
}

fn negated(values: RowRef<'_, f64>) -> Vec<f64> {
    values.iter().map(|value| -value).collect()
}

/// So many columns of so many rows, cut into panels.
pub(crate) fn panels(n_rows: usize, n_columns: usize) -> Vec<Range<usize>> {
    batches(n_columns, (PANEL_CELLS / n_rows.max(1)).max(LEAST_PANEL_COLUMNS)).collect()
}
