use faer::MatRef;
use twolayer_linalg::{copy, gram, scale_columns, scale_rows, symmetric_eigenvalues};

use crate::error::check_size;
use crate::{FitError, LinearModel};

/// Singular values from a Gram matrix are rounding below this share of the largest.
const LEAST_SINGULAR_VALUE: f64 = 1e-6;

/// What a model has learned, free of units: its coefficients are first scaled to say how many
/// standard deviations an output moves for one of an input.
#[derive(Debug, Clone, PartialEq)]
pub struct Profile {
    /// The singular values that are not zero, largest first.
    pub spectrum: Vec<f64>,
    /// For each input, the root mean square of its coefficients.
    pub importances: Vec<f64>,
}

impl Profile {
    /// The profile of a model, given the standard deviation of each input and each output.
    ///
    /// # Errors
    /// If these have the wrong lengths or are not finite.
    pub fn new(
        model: &LinearModel,
        input_spreads: &[f64],
        output_spreads: &[f64],
    ) -> Result<Self, FitError> {
        check_size("the number of input spreads", input_spreads.len(), model.n_features())?;
        check_size("the number of output spreads", output_spreads.len(), model.n_outputs())?;
        let inverses: Vec<f64> =
            output_spreads.iter().map(|&s| if s > 0.0 { s.recip() } else { 0.0 }).collect();
        let mut scaled = copy(model.coefficients());
        scale_rows(scaled.as_mut(), input_spreads);
        scale_columns(scaled.as_mut(), &inverses);
        let tall: MatRef<'_, f64> =
            if scaled.nrows() >= scaled.ncols() { scaled.as_ref() } else { scaled.transpose() };
        let mut spectrum: Vec<f64> =
            symmetric_eigenvalues(gram(tall).as_ref())?.iter().map(|t| t.max(0.0).sqrt()).collect();
        let floor = LEAST_SINGULAR_VALUE * spectrum.first().unwrap_or(&0.0);
        spectrum.retain(|&value| value > floor);
        let mut squares = vec![0.0; scaled.nrows()];
        for column in scaled.col_iter() {
            squares.iter_mut().zip(column.iter()).for_each(|(sum, value)| *sum += value * value);
        }
        Ok(Self {
            spectrum,
            importances: squares.iter().map(|sum| (sum / scaled.ncols() as f64).sqrt()).collect(),
        })
    }

    /// The exponential of the entropy of the spectrum, scaled to sum to one (Roy and Vetterli, 2007).
    /// It is k for k equal singular values, and zero for none.
    pub fn effective_rank(&self) -> f64 {
        let total: f64 = self.spectrum.iter().sum();
        let entropy: f64 =
            self.spectrum.iter().map(|value| value / total * (total / value).ln()).sum();
        if self.spectrum.is_empty() { 0.0 } else { entropy.exp() }
    }
}
