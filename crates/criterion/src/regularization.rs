use crate::CriterionError;

/// The two constants in R.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Regularization {
    /// λ > 0, the ridge penalty on the second layer.
    pub penalty: f64,
    /// σ′² ≥ 0, the price of one degree of freedom.
    pub dof_weight: f64,
}

impl Regularization {
    pub(crate) fn check(self) -> Result<Self, CriterionError> {
        if !(self.penalty > 0.0 && self.penalty.is_finite()) {
            return Err(CriterionError::Penalty(self.penalty));
        }
        if !(self.dof_weight >= 0.0 && self.dof_weight.is_finite()) {
            return Err(CriterionError::DofWeight(self.dof_weight));
        }
        Ok(self)
    }
}
