use std::ops::ControlFlow;

use faer::MatRef;

use crate::{DescentCheckpoint, DescentFit, FitError};

/// Held-out rows are scored each time the steps have grown by one part in this many.
const SCORINGS_PER_E_FOLD: usize = 12;
/// From small weights the error stands still at first, so training goes on at least this long.
const LEAST_PATIENCE: usize = 200;

/// An observer of [`DescentTrained`](crate::DescentTrained) that keeps the network with the least
/// error on held-out rows. It stops training at 1.5 times that network's steps, plus 200, once the
/// error has moved from its start by a thousandth.
#[derive(Debug, Clone)]
pub struct EarlyStopping<'a> {
    x: MatRef<'a, f64>,
    y: MatRef<'a, f64>,
    next_scoring: usize,
    first_error: Option<f64>,
    best: Result<Option<(DescentFit, f64)>, FitError>,
}

impl<'a> EarlyStopping<'a> {
    /// For these held-out rows.
    pub fn new(x: MatRef<'a, f64>, y: MatRef<'a, f64>) -> Self {
        Self { x, y, next_scoring: 0, first_error: None, best: Ok(None) }
    }

    /// Looks at one step, and says whether to go on.
    pub fn observe(&mut self, at: DescentCheckpoint<'_>) -> ControlFlow<()> {
        if at.step < self.next_scoring {
            return ControlFlow::Continue(());
        }
        self.next_scoring = at.step + (at.step / SCORINGS_PER_E_FOLD).max(1);
        self.score(at).unwrap_or_else(|error| {
            self.best = Err(error);
            ControlFlow::Break(())
        })
    }

    fn score(&mut self, at: DescentCheckpoint<'_>) -> Result<ControlFlow<()>, FitError> {
        let fit = at.fit()?;
        let error = fit.model.mean_squared_error(self.x, self.y)?;
        let first_error = *self.first_error.get_or_insert(error);
        if let Ok(Some((best, least))) = &self.best
            && *least <= error
        {
            let has_moved = *least < 0.999 * first_error || error > 1.001 * first_error;
            let is_late = at.step >= best.step + best.step / 2 + LEAST_PATIENCE;
            let stop = has_moved && is_late;
            return Ok(if stop { ControlFlow::Break(()) } else { ControlFlow::Continue(()) });
        }
        self.best = Ok(Some((fit, error)));
        Ok(ControlFlow::Continue(()))
    }

    /// The best network so far, and its mean squared error on the held-out rows.
    ///
    /// # Errors
    /// If the held-out rows do not suit the model, or no step was observed.
    pub fn into_best(self) -> Result<(DescentFit, f64), FitError> {
        self.best?.ok_or(FitError::Size { name: "the number of steps seen", found: 0, expected: 1 })
    }
}
