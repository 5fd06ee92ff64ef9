//! Training both layers on the squared error.

use serde_json::json;
use twolayer_estimators::{
    DescentTrained, Design, EarlyStopping, FitError, NuclearNorm, SteepestDescent,
};

use super::{Recorder, Task, Trained, Training, TrainingError, Watch};

/// So small that the signal is learned well before the noise, when the inputs are near unit size.
const SMALL_WEIGHTS: f64 = 0.002;
/// Held-out rows cannot tell fits apart that are closer than this, and most of the steps are saved.
const TUNING_TOLERANCE: f64 = 1e-3;

impl Training {
    pub(super) fn by_descent(
        &self,
        design: &Design,
        task: &Task<'_>,
        watch: Watch<'_>,
    ) -> Result<Trained, TrainingError> {
        let mut network = DescentTrained {
            n_hidden: self.hidden_units(task),
            descent: SteepestDescent::new(1.0, 0)?,
            initial_range: self.initial_range.unwrap_or(SMALL_WEIGHTS),
            weight_decay: self.weight_decay.unwrap_or(0.0),
            seed: self.seed,
        };
        if network.n_hidden == 0 {
            let name = "the number of hidden units";
            return Err(FitError::Setting { name, value: 0.0, range: "at least 1" }.into());
        }
        let step_size = match self.step_size {
            Some(given) => given,
            None => network.stable_step_size(design, task.y, task.start)?,
        };
        network.descent = SteepestDescent::new(step_size, self.max_steps())?;

        let mut recorder = Recorder::new(task);
        let mut stopping = task.held_out.map(|(x, y)| EarlyStopping::new(x, y));
        let last = network.train_layer(design, task.y, task.start, |at| {
            recorder.push(at.loss, || Ok(at.fit()?.model));
            if let Some(stopping) = &mut stopping {
                stopping.observe(at)?;
            }
            watch(at.step)
        })?;
        let last_step = last.step;
        let fit = match stopping {
            Some(stopping) => stopping.into_best()?.0,
            None => last,
        };

        let record = json!({
            "hidden": network.n_hidden,
            "step_size": step_size,
            "weight_decay": network.weight_decay,
            "first_loss": recorder.values.first(),
            "loss": fit.loss,
            "step": fit.step,
            "last_step": last_step,
        });
        let mut trained = Trained::new(fit.model, record);
        trained.first_layer = task.keeps_first_layer.then_some(fit.first_layer);
        if task.held_out.is_some() && last_step == self.max_steps() {
            let note = "the steps ran out before the held-out error had turned; allow more";
            trained.notes.push(note.into());
        }
        if task.keeps_path {
            let losses = recorder.values.clone();
            trained.path = recorder.path(vec![("loss", losses)])?;
        }
        Ok(trained)
    }

    pub(super) fn by_proximal_steps(
        &self,
        design: &Design,
        task: &Task<'_>,
        watch: Watch<'_>,
    ) -> Result<Trained, TrainingError> {
        let at = |decay| NuclearNorm { max_steps: self.max_steps(), ..NuclearNorm::new(decay) };
        let fit = match (self.weight_decay, task.held_out) {
            (Some(decay), _) => at(decay).solve(design, task.y, watch)?,
            (None, Some(held_out)) => {
                let search = NuclearNorm { tolerance: TUNING_TOLERANCE, ..at(f64::MAX) };
                search.tune(design, task.y, held_out, watch)?.0
            }
            (None, None) => return Err(TrainingError::NoWeightDecay),
        };
        let record = json!({"weight_decay": fit.weight_decay, "rank": fit.n_hidden});
        Ok(Trained::new(fit.model, record))
    }
}
