//! The first layer that a linear model has learned, as a few factors. `docs/factors.md` explains them.

use faer::Mat;
use twolayer_linalg::{batches, product, spread, stack, subtract_from_columns, zeros};
use twolayer_spectral::Source;

use crate::error::Result;
use crate::{Features, Inputs, Model, ModelError};

/// Rows are read about this many cells at a time.
const BLOCK_CELLS: usize = 1 << 18;

/// A row's *scores* are its centred features times the rotations. Over the training rows they are
/// uncorrelated, and times the outputs' loadings they give the centred predictions. With
/// covariates, all of this holds for what the covariates leave.
#[derive(Debug, Clone, PartialEq)]
pub struct Factors {
    /// Features by factors.
    pub rotations: Mat<f64>,
    /// Features by factors: the slope of each feature on each score.
    pub input_loadings: Mat<f64>,
    /// Outputs by factors.
    pub output_loadings: Mat<f64>,
    /// The standard deviation of each score over the training rows.
    pub std_devs: Vec<f64>,
    /// For PLS, Wold's variable importance in projection of each feature. It is empty otherwise.
    pub vip: Vec<f64>,
    /// How well the first few predict, once that has been measured.
    pub curve: Option<FactorCurve>,
}

/// The held-out R² with the first factor, with the first two, and so on. For a method that has a
/// rank, it goes on some way beyond the model's.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize)]
pub struct FactorCurve {
    /// The mean R² over the outputs.
    pub r2: Vec<f64>,
    /// Its standard error.
    pub stderrs: Vec<f64>,
    /// The fewest factors, perhaps none, whose R² is within a paired standard error of the best.
    pub enough: usize,
}

impl Factors {
    /// Their number.
    pub fn count(&self) -> usize {
        self.std_devs.len()
    }

    /// `factor1`, `factor2`, and so on.
    pub fn names(&self) -> Vec<String> {
        (1..=self.count()).map(|k| format!("factor{k}")).collect()
    }

    /// Whether it is finite, and for so many features and outputs.
    pub fn suits(&self, n_features: usize, n_outputs: usize) -> bool {
        let matrices = [&self.rotations, &self.input_loadings, &self.output_loadings];
        let curve = self.curve.iter().flat_map(|curve| curve.r2.iter().chain(&curve.stderrs));
        matrices.map(Mat::shape)
            == [n_features, n_features, n_outputs].map(|rows| (rows, self.count()))
            && matrices.iter().all(|matrix| matrix.is_all_finite())
            && [0, n_features].contains(&self.vip.len())
            && self.std_devs.iter().chain(&self.vip).chain(curve).all(|value| value.is_finite())
            && self.curve.iter().all(|curve| {
                curve.r2.len() == curve.stderrs.len() && curve.enough <= curve.r2.len()
            })
    }
}

impl Model {
    /// Its factors.
    ///
    /// # Errors
    /// If it is nonlinear, or was saved without them.
    pub fn factors(&self) -> Result<&Factors> {
        match &self.factors {
            Some(factors) => Ok(factors),
            None if self.kernels.is_empty() && self.gradient_sizes.is_empty() => {
                Err(ModelError::NoFactors)
            }
            None => Err(ModelError::Nonlinear),
        }
    }

    /// The scores of each row, rows by factors.
    ///
    /// # Errors
    /// As [`Model::factors`] and [`Model::predict`].
    pub fn transform<'a>(&self, inputs: impl Into<Inputs<'a>>) -> Result<Mat<f64>> {
        let (factors, features) = (self.factors()?, Features::new(&self.features, inputs.into())?);
        let rows = Vec::from_iter(0..features.n_rows());
        crate::model::finite(self.centred_times(&features, &rows, &factors.rotations), "scores")
    }

    /// These rows of some features, less the training means, times a matrix.
    pub fn centred_times(
        &self,
        features: &dyn Source,
        rows: &[usize],
        matrix: &Mat<f64>,
    ) -> Mat<f64> {
        let blocks = Vec::from_iter(batches(rows.len(), (BLOCK_CELLS / self.n_features()).max(16)));
        let parts = spread(blocks.len(), |k| {
            let mut x = features.rows(&rows[blocks[k].clone()]);
            subtract_from_columns(&mut x, self.linear.input_means());
            product(x.as_ref(), matrix.as_ref())
        });
        match parts.is_empty() {
            true => zeros(0, matrix.ncols()),
            false => stack(&Vec::from_iter(parts.iter().map(Mat::as_ref))),
        }
    }
}
