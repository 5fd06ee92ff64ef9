//! Fukumizu's generalization error, in each form that is known for a shape.

use serde_json::{Value, json};
use twolayer_rmt::RmtError;
use twolayer_theory::TheoryError;
use twolayer_theory::fukumizu::{
    LearningCoefficient, Shape, bayes_error, expected_error, gaussian_error, large_size_error,
    learning_coefficient, regular_error,
};

/// N is too small for the expansion once the value at N exceeds its leading order by this share.
const MAX_SHORTFALL: f64 = 0.05;

/// E_gen at σ² = 1.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Errors {
    /// To leading order in 1/N, with the exact Wishart sum if the size allows.
    pub leading: Option<f64>,
    /// The same, for large L and M.
    pub large_size: f64,
    /// The same, if the true rank is H.
    pub regular: f64,
    /// The posterior mean's, to leading order.
    pub bayes: f64,
    /// The λ behind that.
    pub coefficient: LearningCoefficient,
    /// At N itself, for Gaussian inputs. It is infinite for N ≤ L + 1.
    pub gaussian: Option<f64>,
    /// Whether that holds for a true map of any strength, and rests on no limit.
    pub gaussian_is_exact: bool,
    /// What the user should know.
    pub notes: Vec<String>,
}

impl Errors {
    /// The errors of a network of this shape.
    ///
    /// # Errors
    /// If the shape or the true rank is impossible.
    pub fn new(shape: Shape, true_rank: usize) -> Result<Self, TheoryError> {
        let mut notes = Vec::new();
        let large_size = large_size_error(shape, true_rank, 1.0)?;
        let leading = match expected_error(shape, true_rank, 1.0) {
            Err(TheoryError::Rmt(error @ RmtError::TooLarge { .. })) => {
                notes.push(error.to_string());
                None
            }
            leading => Some(leading?),
        };
        let gaussian = match shape.n_hidden {
            0 => Some(0.0),
            _ if shape.n_samples - shape.n_features < 2 => None,
            _ => Some(gaussian_error(shape, true_rank, 1.0, leading.unwrap_or(large_size))?),
        };
        let least_squares = shape.n_hidden == shape.n_features.min(shape.n_outputs);
        Ok(Self {
            notes,
            leading,
            large_size,
            regular: regular_error(shape, 1.0)?,
            bayes: bayes_error(shape, true_rank, 1.0)?,
            coefficient: learning_coefficient(
                shape.n_features,
                shape.n_outputs,
                shape.n_hidden,
                true_rank,
            )?,
            gaussian,
            gaussian_is_exact: leading.is_some() && (true_rank == 0 || least_squares),
        })
    }

    fn best_leading(&self) -> f64 {
        self.leading.unwrap_or(self.large_size)
    }

    fn enough_samples(&self) -> bool {
        self.gaussian.is_some_and(|error| error <= (1.0 + MAX_SHORTFALL) * self.best_leading())
    }

    /// The errors at this noise variance, as `egen --json` prints them.
    pub fn json(&self, variance: f64) -> Value {
        json!({
            "error": variance * self.best_leading(),
            "regular_error": variance * self.regular,
            "large_size_error": variance * self.large_size,
            "gaussian_error": self.gaussian.map(|error| variance * error),
            "bayes_error": variance * self.bayes,
            "learning_coefficient": self.coefficient.value,
            "multiplicity": self.coefficient.multiplicity,
            // Never true beside an `error` that is far from the exact value.
            "exact": self.gaussian_is_exact && self.enough_samples(),
            "enough_samples": self.enough_samples(),
        })
    }

    /// A warning, if N is too small for the leading order.
    pub fn too_few_samples(&self, samples: usize) -> Option<String> {
        let size = match self.gaussian {
            _ if self.enough_samples() => return None,
            Some(error) => format!("{:.2} times its leading order", error / self.best_leading()),
            None => "infinite unless N exceeds L + 1".into(),
        };
        Some(format!(
            "N = {samples} is too small for the expansion in 1/N: with Gaussian inputs E_gen is {size}."
        ))
    }
}
