//! Training the first layer on Suzuki's R.

use serde_json::json;
use twolayer_criterion::Criterion;
use twolayer_estimators::{
    CriterionMinimiser, Design, Estimator, Langevin, LangevinCheckpoint, LangevinTrained,
    Regularization, noise_edge,
};

use super::{Recorder, Task, Trained, Training, TrainingError, Watch};

impl Training {
    pub(super) fn by_langevin(
        &self,
        design: &Design,
        task: &Task<'_>,
        watch: Watch<'_>,
    ) -> Result<Trained, TrainingError> {
        let (paper, noise_variance) = (LangevinTrained::PAPER, self.noise_variance(task));
        let regularization = Regularization {
            penalty: self.penalty.unwrap_or(paper.regularization.penalty),
            dof_weight: self.dof_weight.unwrap_or(2.0 * noise_variance),
        };
        let dynamics = Langevin::new(
            self.step_size.unwrap_or(paper.dynamics.step_size()),
            self.inverse_temperature.unwrap_or(paper.dynamics.inverse_temperature()),
            self.max_steps(),
        )?;
        let training = LangevinTrained { regularization, dynamics, seed: self.seed, ..paper };
        let infimum = Criterion::new(design, task.y, regularization)?.infimum()?;

        let mut recorder = Recorder::new(task);
        let observe = |at: LangevinCheckpoint<'_>| {
            recorder.push(at.criterion, || at.model());
            watch(at.step)
        };
        // The whole of W is d × d, so it is formed only when it is needed.
        let (fit, first_layer) = if task.keeps_first_layer || task.start.is_some() {
            let (fit, layer) = training.train_layer(design, task.y, task.start, observe)?;
            (fit, task.keeps_first_layer.then_some(layer))
        } else {
            (training.train(design, task.y, observe)?, None)
        };

        let criteria = recorder.values.clone();
        let record = json!({
            "lambda": regularization.penalty,
            "noise_variance": noise_variance,
            "dof_weight": regularization.dof_weight,
            "noise_edge": noise_edge(design, task.y.ncols(), noise_variance)?,
            "first_criterion": criteria.first(),
            "criterion": fit.criterion,
            "step": fit.step,
            "last_criterion": criteria.last(),
            "infimum": infimum.value,
            "infimum_rank": infimum.n_hidden,
        });
        let mut trained = Trained { first_layer, ..Trained::new(fit.model, record) };
        if fit.step == 0 && dynamics.steps() > 0 {
            let note = "no step lowered R; try a smaller step size or a larger inverse temperature";
            trained.notes.push(note.into());
        }
        if task.keeps_path {
            let excess = criteria.iter().map(|value| value - noise_variance).collect();
            trained.path = recorder.path(vec![("criterion", criteria), ("excess", excess)])?;
        }
        Ok(trained)
    }

    pub(super) fn by_exact_minimiser(
        &self,
        design: &Design,
        task: &Task<'_>,
    ) -> Result<Trained, TrainingError> {
        let noise_variance = self.noise_variance(task);
        let edge = noise_edge(design, task.y.ncols(), noise_variance)?;
        let minimiser = CriterionMinimiser { noise_variance, dof_weight: self.dof_weight };
        let infimum = minimiser.infimum(design, task.y)?;
        let dof_weight = self.dof_weight.unwrap_or(edge);
        let record = json!({
            "noise_variance": noise_variance,
            "dof_weight": dof_weight,
            "noise_edge": edge,
            "criterion": infimum.value,
            "rank": infimum.n_hidden,
        });
        let mut trained = Trained::new(minimiser.fit(design, task.y)?, record);
        if dof_weight < edge {
            trained.notes.push("σ′² is below the noise edge, so the minimiser fits noise".into());
        }
        Ok(trained)
    }
}
