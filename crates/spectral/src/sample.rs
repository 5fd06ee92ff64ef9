//! The training rows and test rows of one fold, made ready for a penalised fit.

use std::sync::{Arc, OnceLock};

use faer::{Mat, MatRef};
use twolayer_linalg::{
    Cholesky, column_mut, column_squares, copy, for_each_part, gram, multiply_add, multiply_into,
    product, reciprocals, scale_columns, scaled_rows, select_columns, spread, symmetric_eigen,
    zeros,
};

use crate::moments::panels;
use crate::{Design, DesignError, Freed, Layer, Moments, Route, SparseRows, Unpenalised};

/// Eigenvalues of a Gram matrix below this share of the largest are mostly rounding.
pub const LEAST_EIGENVALUE: f64 = 1e-12;
/// On the dual route, a fold keeps a copy of its rows only up to so many cells.
const SMALL_CELLS: usize = 1 << 19;

/// Training rows that are weighted, and freed of the intercept and the covariates; and test rows,
/// from which the same has been taken.
///
/// A fit to them is *gathered* as its predictions of the test rows; or as its coefficients, if there
/// are no test rows or they are only stand-ins.
pub struct Sample<'a> {
    pub(crate) moments: Arc<Moments<'a>>,
    /// Rows of the moments' route.
    pub(crate) training: Vec<usize>,
    pub(crate) test: Vec<usize>,
    pub(crate) unpenalised: Arc<Unpenalised>,
    /// What frees the test rows. It is the same, unless the sample was reweighted.
    pub(crate) level: Arc<Unpenalised>,
    /// The test rows' coordinates in its basis.
    pub(crate) test_coordinates: Mat<f64>,
    /// Off the dual route.
    pub(crate) primal: Option<Primal>,
    /// On it: the coordinates of what the level took from each input, once they are needed.
    removed: OnceLock<Arc<Mat<f64>>>,
    /// On it too: the training rows and the test rows, once they are needed, if they are small.
    small: OnceLock<[Mat<f64>; 2]>,
}

pub(crate) struct Primal {
    /// The training rows, unless they are stand-ins: a copy of those would take several times `gram`.
    x: Option<Mat<f64>>,
    pub(crate) gram: Mat<f64>,
    pub(crate) test_x: Arc<Mat<f64>>,
    /// The coordinates of what the level took from each input.
    removed: Arc<Mat<f64>>,
}

/// Some outputs of a sample's training rows, weighted and freed.
#[derive(Debug, Clone)]
pub struct Outputs {
    /// Y.
    pub y: Mat<f64>,
    /// ‖y‖² for each.
    pub squares: Vec<f64>,
    /// XᵀY, off the dual route.
    pub(crate) cross: Option<Mat<f64>>,
}

impl<'a> Sample<'a> {
    /// Takes these real rows, which are in order. The training rows have positive weights.
    ///
    /// # Errors
    /// As [`Unpenalised::new`].
    pub fn new(
        moments: Arc<Moments<'a>>,
        training: &[usize],
        test: &[usize],
    ) -> Result<Self, DesignError> {
        let [training, test] = [training, test].map(|rows| moments.rows_for(rows));
        let level = Arc::new(moments.unpenalised(&training, None)?);
        let test_coordinates = level.coordinates(moments.unpenalised_columns(&test).as_ref());
        let mut sample = Self {
            moments,
            training,
            test,
            unpenalised: level.clone(),
            level,
            test_coordinates,
            primal: None,
            removed: OnceLock::new(),
            small: OnceLock::new(),
        };
        if sample.moments.route() != Route::Dual {
            let (Freed { rest: x, removed }, test_x) =
                sample.read(&Vec::from_iter(0..sample.n_features()));
            sample.primal = Some(Primal {
                gram: gram(x.as_ref()),
                x: Some(x).filter(|_| sample.moments.route() == Route::Primal),
                test_x: Arc::new(test_x),
                removed: Arc::new(removed),
            });
        }
        Ok(sample)
    }

    /// The same real rows, with each training weight times its factor. The test rows stay as they
    /// are, so its fits go with this sample's level.
    ///
    /// # Errors
    /// As [`Unpenalised::new`].
    pub fn reweighted(&self, factors: &[f64]) -> Result<Self, DesignError> {
        let unpenalised = self.moments.unpenalised(&self.training, Some(factors))?;
        let primal = self.primal.as_ref().map(|Primal { test_x, removed, .. }| {
            let all = Vec::from_iter(0..self.n_features());
            let mut x = unpenalised
                .free(self.moments.inputs(&self.training, &all), self.moments.input_centre())
                .rest;
            self.moments
                .regression
                .covariates
                .iter()
                .for_each(|&j| column_mut(&mut x, j).fill(0.0));
            Primal {
                gram: gram(x.as_ref()),
                x: Some(x),
                test_x: test_x.clone(),
                removed: removed.clone(),
            }
        });
        Ok(Self {
            moments: self.moments.clone(),
            training: self.training.clone(),
            test: self.test.clone(),
            unpenalised: Arc::new(unpenalised),
            level: self.level.clone(),
            test_coordinates: self.test_coordinates.clone(),
            primal,
            removed: self.removed.clone(),
            small: OnceLock::new(),
        })
    }

    /// Some inputs of the training rows and of the test rows, from the moments.
    fn read(&self, columns: &[usize]) -> (Freed, Mat<f64>) {
        let (x, centres) =
            (self.moments.inputs(&self.training, columns), self.moments.centres_of(columns));
        let is_reweighted = !Arc::ptr_eq(&self.level, &self.unpenalised);
        let of_level = is_reweighted.then(|| self.level.free(x.clone(), &centres).removed);
        let freed = self.freed(x, columns);
        let mut test_x = self.moments.inputs(&self.test, columns);
        let removed = of_level.as_ref().unwrap_or(&freed.removed);
        multiply_add(test_x.as_mut(), self.test_coordinates.as_ref(), removed.as_ref(), -1.0);
        (freed, test_x)
    }

    /// Weights and frees these inputs of the training rows. Nothing is left of a covariate.
    fn freed(&self, x: Mat<f64>, columns: &[usize]) -> Freed {
        let mut freed = self.unpenalised.free(x, &self.moments.centres_of(columns));
        for j in &self.moments.regression.covariates {
            columns
                .binary_search(j)
                .into_iter()
                .for_each(|k| column_mut(&mut freed.rest, k).fill(0.0));
        }
        freed
    }

    /// The moments that it was taken from.
    pub fn moments(&self) -> &Arc<Moments<'a>> {
        &self.moments
    }

    /// What weights and frees the training rows.
    pub fn unpenalised(&self) -> &Unpenalised {
        &self.unpenalised
    }

    /// The number of real training rows, less the rank of the intercept and the covariates.
    pub fn dof(&self) -> usize {
        self.unpenalised.dof()
    }

    /// The number of inputs.
    pub fn n_features(&self) -> usize {
        self.moments.n_features()
    }

    /// The numbers of training rows and of test rows, real or standing in.
    pub fn heights(&self) -> [usize; 2] {
        [self.training.len(), self.test.len()]
    }

    /// The size of its square matrices.
    pub fn side(&self) -> usize {
        if self.primal.is_some() { self.n_features() } else { self.training.len() }
    }

    /// Whether fits are gathered as coefficients.
    pub fn gathers_coefficients(&self) -> bool {
        self.test.is_empty() || self.moments.route() == Route::Summarised
    }

    /// The training rows and the test rows, if it holds a copy of them.
    fn held(&self) -> Option<[MatRef<'_, f64>; 2]> {
        if let Some(Primal { x, test_x, .. }) = &self.primal {
            return Some([x.as_ref()?.as_ref(), Mat::as_ref(test_x)]);
        }
        // A fold reads its rows many times, and the last fit only a few.
        let cells = (self.training.len() + self.test.len()) * self.n_features();
        if self.test.is_empty() || cells > SMALL_CELLS {
            return None;
        }
        // Not `get_or_init`: a thread that waits there could be the one that a product waits for.
        if self.small.get().is_none() {
            let (freed, test_x) = self.read(&Vec::from_iter(0..self.n_features()));
            self.small.set([freed.rest, test_x]).ok();
        }
        Some(self.small.wait().each_ref().map(Mat::as_ref))
    }

    /// The number of cells that it holds.
    pub fn cells(&self) -> usize {
        let held = self
            .primal
            .iter()
            .flat_map(|primal| primal.x.iter().chain([&primal.gram, &*primal.test_x]));
        held.map(|matrix| matrix.nrows() * matrix.ncols()).sum()
    }

    /// Some inputs, in rising order, of the training rows and of the test rows.
    pub fn columns(&self, columns: &[usize]) -> [Mat<f64>; 2] {
        match self.held() {
            Some(both) => both.map(|rows| select_columns(rows, columns)),
            None => {
                let (freed, test_x) = self.read(columns);
                [freed.rest, test_x]
            }
        }
    }

    /// The same for the training rows alone.
    pub fn training_columns(&self, columns: &[usize]) -> Mat<f64> {
        match self.held() {
            Some([x, _]) => select_columns(x, columns),
            None => self.freed(self.moments.inputs(&self.training, columns), columns).rest,
        }
    }

    /// `XᵀA`, for columns with an entry for each training row.
    pub fn transposed_times(&self, a: MatRef<'_, f64>) -> Mat<f64> {
        if let Some([x, _]) = self.held() {
            return product(x.transpose(), a);
        }
        let mut freed = copy(a);
        self.unpenalised.project(&mut freed);
        self.unpenalised.weigh(freed.as_mut());
        let mut out = zeros(self.n_features(), a.ncols());
        let width = panels(self.training.len(), self.n_features())[0].len().max(a.ncols().min(256));
        for_each_part(out.as_mut().transpose_mut(), width, |columns, part| {
            let panel = self.moments.inputs_as_rows(&self.training, &Vec::from_iter(columns));
            multiply_into(part.transpose_mut(), panel.as_ref(), freed.as_ref(), 1.0);
        });
        // Nothing is left of an input that the level explains to rounding.
        if let Some(Primal { gram, .. }) = &self.primal {
            (0..gram.nrows())
                .filter(|&j| gram[(j, j)] == 0.0)
                .for_each(|j| out.row_mut(j).fill(0.0));
        }
        self.moments.regression.covariates.iter().for_each(|&j| out.row_mut(j).fill(0.0));
        out
    }

    /// `XB` for the training rows and for the test rows.
    pub fn times(&self, coefficients: MatRef<'_, f64>) -> [Mat<f64>; 2] {
        /// A fixed number of parts, so that sums do not depend on the threads.
        const PARTS: usize = 4;
        if let Some(both) = self.held() {
            return both.map(|rows| product(rows, coefficients));
        }
        let (rows, n) = ([&self.training[..], &self.test].concat(), self.training.len());
        let panels = panels(rows.len(), self.n_features());
        let sums = spread(PARTS.min(panels.len()), |part| {
            let mut sum = zeros(rows.len(), coefficients.ncols());
            for columns in panels.iter().skip(part).step_by(PARTS) {
                let panel = self.moments.inputs_as_rows(&rows, &Vec::from_iter(columns.clone()));
                multiply_add(
                    sum.as_mut(),
                    panel.transpose(),
                    coefficients.get(columns.clone(), ..),
                    1.0,
                );
            }
            sum
        });
        let all = sums.into_iter().reduce(|all, part| all + part).expect("there is an input");
        let (mut training, mut test) = (copy(all.subrows(0, n)), copy(all.get(n.., ..)));
        self.subtract_level(&mut test, training.as_ref());
        self.unpenalised.weigh(training.as_mut());
        self.unpenalised.project(&mut training);
        [training, test]
    }

    /// Takes from test rows what the level predicts of them, given the training rows as they are.
    pub(crate) fn subtract_level(&self, test: &mut Mat<f64>, training: MatRef<'_, f64>) {
        let mut basis = copy(self.level.basis());
        self.level.weigh(basis.as_mut());
        let removed = product(basis.transpose(), training);
        multiply_add(test.as_mut(), self.test_coordinates.as_ref(), removed.as_ref(), -1.0);
    }

    /// The inputs behind a layer, ready to be decomposed to all digits.
    pub fn design(&self, layer: &Layer) -> (Design, Mat<f64>) {
        let (Freed { rest: x, removed }, test_x) = self.read(&Vec::from_iter(0..self.n_features()));
        let (centre, root) = (self.moments.input_centre(), self.unpenalised.weight().sqrt());
        let stored =
            |j: usize| (root * centre[j].abs() + removed.col(j).norm_l2()) * layer.weights[j];
        (
            Design::of_freed(layer.forward(x.as_ref()), &self.unpenalised, stored),
            layer.forward(test_x.as_ref()),
        )
    }

    /// Whether inputs of like size nearly cancel, but not exactly. XᵀX loses such a direction to
    /// rounding, though it may be the one that matters.
    ///
    /// # Errors
    /// If the decomposition does not converge.
    pub fn has_hidden_directions(&self) -> Result<bool, DesignError> {
        let Some(Primal { gram, .. }) = &self.primal else { return Ok(false) };
        let gains = reciprocals(&Vec::from_iter(
            gram.diagonal().column_vector().iter().map(|square| square.sqrt()),
        ));
        let mut correlations = scaled_rows(gram.as_ref(), &gains);
        scale_columns(correlations.as_mut(), &gains);
        (0..gains.len()).for_each(|j| correlations[(j, j)] = 1.0);
        if Cholesky::new(correlations.as_ref()).is_ok_and(|factor| factor.least_pivot() > 1e-8) {
            return Ok(false);
        }
        let eigen = symmetric_eigen(correlations.as_ref())?;
        let floor = LEAST_EIGENVALUE * eigen.values[0];
        let lost = eigen.vectors.get(.., eigen.values.partition_point(|&value| value > floor)..);
        let [images, _] = self.times(scaled_rows(lost, &gains).as_ref());
        Ok(images.squared_norm_l2() > 1e-7 * floor)
    }

    /// Some outputs of the training rows as the moments have them, with NaN where they are missing.
    pub fn training_outputs(&self, columns: &[usize]) -> Mat<f64> {
        self.moments.outputs(&self.training, columns)
    }

    /// The same for the test rows.
    pub fn test_outputs(&self, columns: &[usize]) -> Mat<f64> {
        self.moments.outputs(&self.test, columns)
    }

    /// Weights and frees such training outputs, once they have no gaps.
    pub fn free(&self, y: Mat<f64>, columns: &[usize]) -> Freed {
        self.unpenalised
            .free(y, &Vec::from_iter(columns.iter().map(|&j| self.moments.output_centre[j])))
    }

    /// Makes freed outputs ready to be fitted.
    pub fn outputs(&self, y: Mat<f64>) -> Outputs {
        let cross = self.primal.as_ref().map(|_| self.transposed_times(y.as_ref()));
        Outputs { squares: column_squares(y.as_ref()), y, cross }
    }

    /// The weight of each test row, and the number of samples that they stand for.
    pub fn test_weights(&self) -> (Vec<f64>, usize) {
        let rows = Vec::from_iter(self.test.iter().map(|&row| self.moments.weight_of(row)));
        (
            rows.iter().map(|row| row.0).collect(),
            rows.iter().filter(|row| row.0 > 0.0).map(|row| row.1).sum(),
        )
    }

    /// What the intercept and the covariates predict of the test rows, from what they took from
    /// the training outputs.
    pub fn test_level(&self, removed: &Mat<f64>) -> Mat<f64> {
        product(self.test_coordinates.as_ref(), removed.as_ref())
    }

    /// The gathered fit that has no coefficients.
    pub fn nothing(&self, n_outputs: usize) -> Mat<f64> {
        zeros(
            if self.gathers_coefficients() { self.n_features() } else { self.test.len() },
            n_outputs,
        )
    }

    /// A gathered fit with its level, measured from the outputs' centre. As coefficients, it gains
    /// those of the covariates, and a last row with the prediction at the inputs' centre.
    pub fn with_level(&self, mut gathered: Mat<f64>, removed: &Mat<f64>) -> Mat<f64> {
        if !self.gathers_coefficients() {
            multiply_add(gathered.as_mut(), self.test_coordinates.as_ref(), removed.as_ref(), 1.0);
            return gathered;
        }
        let (covariates, d) = (&self.moments.regression.covariates, self.n_features());
        covariates.iter().for_each(|&j| gathered.row_mut(j).fill(0.0));
        let of_fit = self
            .removed_from_inputs()
            .map(|inputs| product(Mat::as_ref(&inputs), gathered.as_ref()));
        let slopes = self
            .level
            .slopes(of_fit.map_or_else(|| removed.clone(), |of_fit| removed - of_fit).as_ref());
        let mut all = zeros(d + 1, gathered.ncols());
        all.subrows_mut(0, d).copy_from(gathered);
        for (slopes, &j) in slopes.row_iter().zip([d].iter().chain(covariates)) {
            all.row_mut(j).copy_from(slopes);
        }
        all
    }

    /// The coordinates of what the level took from each input, unless the centre left nothing.
    fn removed_from_inputs(&self) -> Option<Arc<Mat<f64>>> {
        if let Some(primal) = &self.primal {
            return Some(primal.removed.clone());
        }
        let is_centred =
            self.moments.spread.as_ref().is_none_or(|known| known.0 == self.training.len());
        if is_centred && self.moments.regression.covariates.is_empty() {
            return None;
        }
        if let Some(known) = self.removed.get() {
            return Some(known.clone());
        }
        let mut basis = copy(self.level.basis());
        self.level.weigh(basis.as_mut());
        let mut removed = zeros(basis.ncols(), self.n_features());
        for_each_part(
            removed.as_mut(),
            panels(basis.nrows(), self.n_features())[0].len(),
            |columns, part| {
                let panel =
                    self.moments.real_inputs_as_rows(&self.training, &Vec::from_iter(columns));
                multiply_into(part.transpose_mut(), panel.as_ref(), basis.as_ref(), 1.0);
            },
        );
        Some(self.removed.get_or_init(|| Arc::new(removed)).clone())
    }

    /// The test rows, as [`Moments::predict_route_rows`] takes them.
    pub fn test_rows(&self) -> &[usize] {
        &self.test
    }

    /// Any real rows, freed as the test rows are, and their coordinates in the basis of the level.
    pub fn real_rows(&self, rows: &[usize]) -> (Mat<f64>, Mat<f64>) {
        let coordinates = self.level.coordinates(self.moments.real_unpenalised(rows).as_ref());
        let mut x = self.moments.real_inputs(rows, &Vec::from_iter(0..self.n_features()));
        if let Some(removed) = self.removed_from_inputs() {
            multiply_add(x.as_mut(), coordinates.as_ref(), Mat::as_ref(&removed), -1.0);
        }
        (x, coordinates)
    }

    /// As [`Sample::real_rows`], if the inputs are sparse.
    pub fn real_sparse_rows(&self, rows: &[usize]) -> Option<(SparseRows, Mat<f64>)> {
        let mut x = self.moments.real_sparse_inputs(rows)?;
        let coordinates = self.level.coordinates(self.moments.real_unpenalised(rows).as_ref());
        if let Some(removed) = self.removed_from_inputs() {
            x = x.less(coordinates.as_ref(), Mat::as_ref(&removed));
        }
        Some((x, coordinates))
    }
}
