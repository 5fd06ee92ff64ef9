use std::ops::ControlFlow;

use faer::Mat;

use crate::objective::check_step_size;
use crate::{Iterate, Objective, OptimError, Solution};

/// Gradient descent with a fixed step: `W ← W − η ∇f(W)`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct SteepestDescent {
    step_size: f64,
    steps: usize,
}

impl SteepestDescent {
    /// `steps` steps of size η.
    ///
    /// # Errors
    /// If η is not positive and finite.
    pub fn new(step_size: f64, steps: usize) -> Result<Self, OptimError> {
        Ok(Self { step_size: check_step_size(step_size)?, steps })
    }

    /// Descends from `start` until the steps run out or `observe` breaks, and returns the last
    /// iterate.
    ///
    /// # Errors
    /// [`OptimError::Diverged`] if the step is too large for the objective.
    pub fn minimize(
        &self,
        objective: &mut impl Objective,
        start: Mat<f64>,
        mut observe: impl FnMut(Iterate<'_>) -> ControlFlow<()>,
    ) -> Result<Solution, OptimError> {
        let mut point = start;
        let mut gradient = Mat::zeros(point.nrows(), point.ncols());
        let first = objective.evaluate(point.as_ref(), gradient.as_mut());
        let (mut step, mut value) = (0, first);
        while value.is_finite()
            && observe(Iterate { step, value, point: point.as_ref() }).is_continue()
            && step < self.steps
        {
            for j in 0..point.ncols() {
                let pairs = point.col_as_slice_mut(j).iter_mut().zip(gradient.col_as_slice(j));
                pairs.for_each(|(weight, slope)| *weight -= self.step_size * slope);
            }
            value = objective.evaluate(point.as_ref(), gradient.as_mut());
            step += 1;
        }
        // A stable step never climbs. The margin covers rounding at a start that is a minimum.
        let climbed = value > first + 1e-9 * first.abs().max(1e-3);
        if !value.is_finite() || climbed || !point.is_all_finite() {
            return Err(OptimError::Diverged { step, step_size: self.step_size });
        }
        Ok(Solution { step, value, point })
    }
}
