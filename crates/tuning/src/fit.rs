//! One tuned fit to a study, from its folds to its record.

use twolayer_assess::HeldOut;
use twolayer_model::{Apart, Calibration, Domain, Model, Validation};
use twolayer_resampling::{Folds, Resampling};

use crate::error::Result;
use crate::search::settings::Setup;
use crate::search::{Depth, Outcome, Scored, auto};
use crate::study::Study;
use crate::{Method, TuningError};

#[derive(Clone, Copy)]
pub(crate) struct Request<'r> {
    pub(crate) method: &'r Method,
    pub(crate) is_scaled: bool,
    pub(crate) resampling: &'r Resampling,
    /// The folds, or why there are none.
    pub(crate) folds: std::result::Result<&'r Folds, &'r TuningError>,
    pub(crate) depth: Depth,
}

/// The folds on which a study is tuned. Too few rows for them are no error yet, since a method may do without.
pub(crate) fn tuning_folds(study: &Study<'_>, resampling: &Resampling) -> Result<Result<Folds>> {
    study.check_outputs()?;
    match resampling.tuning_folds(&study.table, study.treatment.seed).map_err(TuningError::from) {
        Err(cause @ TuningError::TooFew { .. }) => Ok(Err(cause)),
        folds => folds.map(Ok),
    }
}

pub(crate) fn run<'a>(study: &'a Study<'a>, request: Request<'_>) -> Result<Outcome> {
    let Request { method, is_scaled, resampling, folds, depth } = request;
    let mut outcome = match method.is_blend() {
        true => auto::tune(study, folds.map_err(Clone::clone)?, depth)?,
        false => Setup::new(study, resampling, folds, std::slice::from_ref(method), !is_scaled)?
            .search(is_scaled)?
            .tune(method, depth)?,
    };
    let record = &mut outcome.record;
    record.validation =
        outcome.validated.as_ref().map(|validated| validation(study, folds.ok(), validated));
    record.unvalidated =
        folds.err().filter(|_| record.validation.is_none()).map(ToString::to_string);
    (record.method, record.seed, record.intercept) =
        (method.name().into(), study.treatment.seed, study.treatment.intercept);
    (record.n_samples, record.n_features, record.n_outputs) =
        (study.size() as usize, study.n_features(), study.n_outputs());
    record.missing_inputs =
        Some(study.features.n_gaps()).filter(|_| study.features.lacks_numbers());
    record.absence_is_informative = !study.features.map().indicated().is_empty();
    record.lags_within_groups = study.features.runs().is_some();
    Ok(outcome)
}

fn validation(study: &Study<'_>, folds: Option<&Folds>, validated: &Scored) -> Validation {
    let (Scored { held_out, losses, is_by_rows, is_flattered }, mut validation) =
        (validated, Validation::default());
    let mean = |values: Vec<f64>| values.iter().sum::<f64>() / values.len().max(1) as f64;
    (validation.r2, validation.standardised) = (losses.mean_r2(), study.treatment.scale_outputs);
    (validation.mean_squared_error, validation.baseline) = match validation.r2 {
        Some(r2) if validation.standardised => (1.0 - r2, 1.0),
        _ => (
            mean(losses.errors.iter().flatten().copied().collect()),
            mean(losses.variances.clone()),
        ),
    };
    let scored = held_out.scored_rows(&study.score_weights).len();
    if scored < study.active.len() {
        (validation.rows_scored, validation.rows_given) = (Some(scored), Some(study.active.len()));
    }
    (validation.outputs, validation.chose_settings) = (Some(study.n_outputs()), *is_flattered);
    validation.folds = folds.filter(|_| !is_by_rows).map(Folds::per_repeat);
    validation.split = folds.map_or("random", Folds::split_name).into();
    validation.grouped = folds.is_some_and(|folds| folds.groups().is_some());
    validation.reason = folds.and_then(Folds::reason).map(String::from);
    validation
}

/// The score with runs or clusters held out whole, if the folds leave that in doubt and it is
/// clearly lower than that of these predictions.
pub(crate) fn second_score(
    study: &Study<'_>,
    folds: &Folds,
    held_out: &HeldOut,
    predict: impl FnOnce(&Folds) -> Result<HeldOut>,
) -> Result<Option<Apart>> {
    let Some((apart, doubt)) = folds.apart().zip(folds.structure().doubt.as_ref()) else {
        return Ok(None);
    };
    let predictions = match predict(&apart) {
        Err(TuningError::Cancelled) => return Err(TuningError::Cancelled),
        // Settings that suit all rows may not suit those that remain.
        Err(_) => return Ok(None),
        Ok(predictions) => predictions,
    };
    let r2 = predictions.r2_if_below(held_out, study.y, &study.score_weights);
    Ok(r2.map(|r2| Apart { r2, by: doubt.held_out().into() }))
}

/// The model with these intervals, unless values near the limits of `f64` have overflowed in them.
pub(crate) fn trusted(mut model: Model, trust: Option<(Domain, Calibration)>) -> Model {
    model.trust = trust;
    if model.check().is_err() {
        model.trust = None;
    }
    model
}
