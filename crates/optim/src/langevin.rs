use std::ops::ControlFlow;

use faer::{Mat, MatMut, MatRef, unzip, zip};
use rand::Rng;

use crate::normal::normals;
use crate::objective::check_step_size;
use crate::{Iterate, Objective, OptimError, Solution};

/// A step is split between threads down to this many entries.
const MIN_SHARED_ENTRIES: usize = 1 << 16;

/// Gradient Langevin dynamics: `W ← W − η ∇f(W) + √(2η/β) ξ` (Suzuki, section 5).
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Langevin {
    step_size: f64,
    inverse_temperature: f64,
    steps: usize,
}

impl Langevin {
    /// The settings of Suzuki's experiment: η = 0.1, β = 10⁵ and 500 steps.
    pub const PAPER: Self = Self { step_size: 0.1, inverse_temperature: 1e5, steps: 500 };

    /// `steps` steps of size η at inverse temperature β. An infinite β turns the noise off.
    ///
    /// # Errors
    /// If η is not positive and finite, or β is not positive.
    pub fn new(step_size: f64, inverse_temperature: f64, steps: usize) -> Result<Self, OptimError> {
        if inverse_temperature.is_nan() || inverse_temperature <= 0.0 {
            return Err(OptimError::InverseTemperature(inverse_temperature));
        }
        Ok(Self { step_size: check_step_size(step_size)?, inverse_temperature, steps })
    }

    /// The same dynamics, run for another number of steps.
    pub fn with_steps(self, steps: usize) -> Self {
        Self { steps, ..self }
    }

    /// η.
    pub const fn step_size(&self) -> f64 {
        self.step_size
    }

    /// β.
    pub const fn inverse_temperature(&self) -> f64 {
        self.inverse_temperature
    }

    /// The number of steps.
    pub const fn steps(&self) -> usize {
        self.steps
    }

    /// The standard deviation of the noise that an entry gathers over `steps` steps: √(2ηt/β).
    pub fn diffusion(&self, steps: usize) -> f64 {
        (2.0 * self.step_size * steps as f64 / self.inverse_temperature).sqrt()
    }

    /// Runs from `start` until the steps run out or `observe` breaks, and returns the iterate with
    /// the least value.
    ///
    /// # Errors
    /// [`OptimError::Diverged`] if the objective or the point stops being finite.
    pub fn minimize<R: Rng + ?Sized>(
        &self,
        objective: &mut impl Objective,
        start: Mat<f64>,
        rng: &mut R,
        mut observe: impl FnMut(Iterate<'_>) -> ControlFlow<()>,
    ) -> Result<Solution, OptimError> {
        let diverged = |step| OptimError::Diverged { step, step_size: self.step_size };
        let mut gradient = Mat::zeros(start.nrows(), start.ncols());
        let mut best = Solution { step: 0, value: f64::INFINITY, point: start.clone() };
        let mut point = start;
        for step in 0..=self.steps {
            let value = objective.evaluate(point.as_ref(), gradient.as_mut());
            if !value.is_finite() {
                return Err(diverged(step));
            }
            let stop = observe(Iterate { step, value, point: point.as_ref() }).is_break();
            // The next point is written over the gradient, so keeping the best one is a swap.
            self.step_into(gradient.as_mut(), point.as_ref(), rng.next_u64());
            std::mem::swap(&mut point, &mut gradient);
            if value < best.value {
                std::mem::swap(&mut best.point, &mut gradient);
                (best.step, best.value) = (step, value);
            }
            if stop {
                break;
            }
        }
        if best.point.is_all_finite() { Ok(best) } else { Err(diverged(best.step)) }
    }

    /// Column j draws its noise from `seed + j`, so any number of threads gives the same bits.
    fn step_into(&self, gradient: MatMut<'_, f64>, point: MatRef<'_, f64>, seed: u64) {
        let half = point.ncols() / 2;
        if point.nrows() * half >= MIN_SHARED_ENTRIES && rayon::current_num_threads() > 1 {
            let (left, right) = gradient.split_at_col_mut(half);
            let (from_left, from_right) = point.split_at_col(half);
            rayon::join(
                || self.step_into(left, from_left, seed),
                || self.step_into(right, from_right, seed.wrapping_add(half as u64)),
            );
            return;
        }
        let (step_size, spread) = (self.step_size, self.diffusion(1));
        for (j, (slopes, weights)) in (0..).zip(gradient.col_iter_mut().zip(point.col_iter())) {
            if spread == 0.0 {
                zip!(slopes, weights)
                    .for_each(|unzip!(slope, weight)| *slope = weight - step_size * *slope);
                continue;
            }
            let entries = slopes.iter_mut().zip(weights.iter());
            for ((slope, weight), noise) in entries.zip(normals(seed.wrapping_add(j))) {
                *slope = weight - step_size * *slope + spread * noise;
            }
        }
    }
}
