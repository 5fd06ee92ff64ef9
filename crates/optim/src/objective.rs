use std::ops::ControlFlow;

use faer::{Mat, MatMut, MatRef};

/// A differentiable function of one matrix. Closures of the same signature implement it.
pub trait Objective {
    /// Returns the value at `point` and writes the gradient, which has the same shape.
    /// A value that is not finite ends the run with [`OptimError::Diverged`].
    fn evaluate(&mut self, point: MatRef<'_, f64>, gradient: MatMut<'_, f64>) -> f64;
}

impl<F: FnMut(MatRef<'_, f64>, MatMut<'_, f64>) -> f64> Objective for F {
    fn evaluate(&mut self, point: MatRef<'_, f64>, gradient: MatMut<'_, f64>) -> f64 {
        self(point, gradient)
    }
}

/// What an observer sees, at the start and after every step.
#[derive(Debug, Clone, Copy)]
pub struct Iterate<'a> {
    /// The number of steps taken.
    pub step: usize,
    /// The objective at `point`.
    pub value: f64,
    /// The current point.
    pub point: MatRef<'a, f64>,
}

/// The iterate that a run keeps.
#[derive(Debug, Clone)]
pub struct Solution {
    /// The number of steps that led to it.
    pub step: usize,
    /// The objective at `point`.
    pub value: f64,
    /// The point itself.
    pub point: Mat<f64>,
}

/// The observer that lets a run go to its end.
pub fn unobserved(_: Iterate<'_>) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

/// Why a minimization could not start or finish.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum OptimError {
    /// η is not a positive, finite number.
    #[error("the step size is {0}; it must be positive and finite")]
    StepSize(f64),
    /// β is not positive.
    #[error("the inverse temperature is {0}; it must be positive")]
    InverseTemperature(f64),
    /// The objective or the point stopped being finite, or descent ended above its start.
    #[error("diverged at step {step}, with step size {step_size}; try a smaller one")]
    Diverged { step: usize, step_size: f64 },
}

pub(crate) fn check_step_size(step_size: f64) -> Result<f64, OptimError> {
    let valid = step_size > 0.0 && step_size.is_finite();
    if valid { Ok(step_size) } else { Err(OptimError::StepSize(step_size)) }
}
