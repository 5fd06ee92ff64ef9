use faer::MatRef;
use twolayer_linalg::{
    gram, reciprocals, scale_columns, scaled_rows, sketch_right_vectors, symmetric_eigenvalues,
};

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
    /// Whether that is all of them.
    pub complete: bool,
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
        input_std_devs: &[f64],
        output_std_devs: &[f64],
    ) -> Result<Self, FitError> {
        Self::up_to_rank(model, input_std_devs, output_std_devs, usize::MAX)
    }

    /// The same, in time proportional to the model's size times `rank`. Of a large model of higher
    /// rank, it estimates that many singular values.
    ///
    /// # Errors
    /// As [`Profile::new`].
    pub fn up_to_rank(
        model: &LinearModel,
        input_std_devs: &[f64],
        output_std_devs: &[f64],
        rank: usize,
    ) -> Result<Self, FitError> {
        check_size("the number of inputs", input_std_devs.len(), model.n_features())?;
        check_size("the number of outputs", output_std_devs.len(), model.n_outputs())?;
        let mut scaled = scaled_rows(model.coefficients(), input_std_devs);
        scale_columns(scaled.as_mut(), &reciprocals(output_std_devs));
        let tall: MatRef<'_, f64> =
            if scaled.nrows() >= scaled.ncols() { scaled.as_ref() } else { scaled.transpose() };
        let whole = tall.ncols() / 4 <= rank;
        let squares = match whole {
            true => symmetric_eigenvalues(gram(tall).as_ref())?,
            false => sketch_right_vectors(tall, rank, 1)?.values,
        };
        let floor = LEAST_SINGULAR_VALUE.powi(2) * squares.first().unwrap_or(&0.0);
        let spectrum: Vec<f64> = squares.iter().filter(|&&t| t > floor).map(|t| t.sqrt()).collect();
        Ok(Self {
            complete: whole || spectrum.len() < rank,
            spectrum,
            importances: Self::importances(model, input_std_devs, output_std_devs),
        })
    }

    /// The importances alone, which take one pass over the coefficients.
    pub fn importances(
        model: &LinearModel,
        input_std_devs: &[f64],
        output_std_devs: &[f64],
    ) -> Vec<f64> {
        let mut sums = vec![0.0; model.n_features()];
        for (column, factor) in model.coefficients().col_iter().zip(reciprocals(output_std_devs)) {
            let terms = sums.iter_mut().zip(column.iter().zip(input_std_devs));
            terms.for_each(|(sum, (slope, std_dev))| *sum += (slope * std_dev * factor).powi(2));
        }
        sums.into_iter().map(|sum| (sum / model.n_outputs() as f64).sqrt()).collect()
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
