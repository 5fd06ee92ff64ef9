//! Choosing recipes and their weights, and fitting them to all rows.

pub(crate) mod auto;
mod choice;
mod left_out;
mod penalty;
mod settings;

use twolayer_model::{Model, Record, Validation};

use self::choice::Choice;
pub(crate) use self::choice::Request;
use crate::error::Result;
use crate::fold::Fold;
use crate::held_out::HeldOut;
use crate::part::SecondLayer;
use crate::plan::Plan;
use crate::study::Study;
use crate::visits::Visits;
use crate::{Folds, Method, TuningError};

/// A tuned fit to the rows of a study.
pub(crate) struct Outcome {
    pub(crate) plan: Plan,
    pub(crate) model: Model,
    pub(crate) record: Record,
    pub(crate) held_out: Option<(Folds, HeldOut)>,
}

pub(crate) fn run(study: &Study<'_>, request: Request<'_>) -> Result<Outcome> {
    study.check_outputs()?;
    let folds =
        request.resampling.tuning_folds(&study.table, study.seed).map_err(TuningError::from);
    let (choice, last) = if request.method.is_blend() {
        let visits = Visits::new(study, folds.as_ref().map_err(Clone::clone)?, true)?;
        (
            auto::choose(&visits, *request.method == Method::Nonlinear, request.validate)?,
            visits.last()?,
        )
    } else {
        study.watch.stage("decomposing the inputs", 1)?;
        let last = Fold::last(study)?;
        (settings::choose(&last, request, folds.as_ref())?, last)
    };
    let Choice { recipes, blend, held_out, mut record, leave_one_out, flattered } = choice;
    let (plan, model) = Plan::learn(&last, &recipes, &blend)?;
    drop(last);
    if request.method.is_blend() {
        record.blend = plan.shares(study.y);
    }
    if let Some((_, _, part)) = plan.parts.first()
        && let SecondLayer::Trained { steps, criterion, .. } = part.second
    {
        (record.steps, record.criterion) = (Some(steps), Some(criterion));
    }
    let folds = match folds {
        Err(cause @ TuningError::TooFew { .. }) => {
            record.unvalidated = held_out.is_none().then(|| cause.to_string());
            None
        }
        folds => Some(folds?),
    };
    record.validation = held_out.as_ref().map(|held_out| {
        let mut validation = validation(study, held_out);
        validation.folds = folds.as_ref().filter(|_| !leave_one_out).map(Folds::per_repeat);
        validation.split = folds.as_ref().map_or("random", Folds::split_name).into();
        validation.grouped = folds.as_ref().is_some_and(|folds| folds.groups().is_some());
        validation.reason = folds.as_ref().and_then(Folds::reason).map(String::from);
        validation.chose_settings = flattered;
        validation
    });
    Ok(Outcome { plan, model, record, held_out: folds.zip(held_out) })
}

fn validation(study: &Study<'_>, held_out: &HeldOut) -> Validation {
    let (scores, mut validation) =
        (held_out.scores(study.y, &study.score_weights), Validation::default());
    let mean = |values: Vec<f64>| values.iter().sum::<f64>() / values.len().max(1) as f64;
    (validation.r2, validation.standardised) = (scores.mean_r2(), study.treatment.scale_outputs);
    (validation.mean_squared_error, validation.baseline) = match validation.r2 {
        Some(r2) if validation.standardised => (1.0 - r2, 1.0),
        _ => (
            mean(scores.rmse.iter().flatten().map(|rmse| rmse * rmse).collect()),
            mean(scores.variance),
        ),
    };
    let scored = held_out.count(&study.score_weights);
    if scored < study.active.len() {
        (validation.rows_scored, validation.rows_given) = (Some(scored), Some(study.active.len()));
    }
    validation.outputs = Some(study.n_outputs());
    validation
}
