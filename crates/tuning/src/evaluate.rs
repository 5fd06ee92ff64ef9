//! Nested cross-validation.

use std::borrow::Cow;
use std::ops::ControlFlow;

use faer::{Mat, MatRef};
use twolayer_assess::{HeldOut, Jackknife, Losses};
use twolayer_model::{
    Apart, BlendPart, BlockShares, Data, Features, KnownOutputs, Model, Scores, Worth,
};
use twolayer_spectral::Source;

use crate::curves::first_of_least;
use crate::error::Result;
use crate::fit::{self, Request, second_score, tuning_folds};
use crate::mix::merged_parts;
use crate::monitor::Watch;
use crate::screening::Findings;
use crate::search::settings::Setup;
use crate::search::{Depth, Outcome};
use crate::study::{Study, Treatment};
use crate::work::side_by_side;
use crate::{Folds, Method, Monitor, Resampling, Split, Tuner, TuningError};

/// How well one method predicts rows that it did not see.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Score {
    /// The method.
    pub method: Method,
    /// Its name. A baseline that shares the chosen method's is called `-tuned`.
    pub name: String,
    /// One minus the mean R² over the outputs that vary.
    pub relative_error: f64,
    /// The standard error of that, over rows, groups or blocks: whichever are independent.
    pub stderr: f64,
    /// The paired standard error of its difference from the chosen method's.
    pub paired_stderr: f64,
    /// The root mean squared error of each output, in its own units; zero if no cell was tested.
    pub rmse: Vec<f64>,
    /// R² of each output; none for a constant one.
    pub r_squared: Vec<Option<f64>>,
}

/// What nested cross-validation finds.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Evaluation {
    /// The chosen method, and then the baselines.
    pub methods: Vec<Score>,
    /// All scores of the chosen method.
    pub scores: Scores,
    /// Its prediction of each row; NaN for a row that no fold tests. With repeats, the first.
    pub predictions: Mat<f64>,
    /// With blocks: names, each with its share of each output's R². They add up to R².
    pub block_shares: Vec<(String, Vec<f64>)>,
    /// For a blend: its parts, with their mean weights over the folds.
    pub blend: Vec<BlendPart>,
    /// The chosen method's model on the first fold, with the mean coefficients of all folds.
    pub typical: Model,
    /// The standard errors of those coefficients, by the jackknife. One fold gives none.
    pub coefficient_stderrs: Option<Mat<f64>>,
    /// The chosen method's score with runs or clusters held out whole, where it is clearly lower.
    pub apart: Option<Apart>,
    /// The number of rows that the scores cover.
    pub rows_scored: usize,
    /// Rows, from one, that the others contradict, and that are not scored.
    pub wild_rows: Vec<usize>,
    /// What the user should know.
    pub notes: Vec<String>,
}

impl Tuner {
    /// Folds for [`Tuner::evaluate_data`] that respect the structure of the rows. If the resampling
    /// was given folds, it is those.
    ///
    /// # Errors
    /// If there are too few rows or groups, or repeats of folds that do not vary.
    pub fn folds(&self, data: &Data<'_>, count: usize, repeats: usize) -> Result<Folds> {
        let (features, watch) = (self.features(data)?, Watch::new(crate::UNWATCHED));
        let study = self.study((data, &features), &watch);
        Ok(self.resampling.outer_folds(&study.table, count, repeats, self.seed)?)
    }

    /// [`Tuner::evaluate_data`] for bare matrices. `progress` is called after each fit, with the
    /// number of fits in all.
    ///
    /// # Errors
    /// As [`Tuner::folds`] and [`Tuner::evaluate_data`].
    pub fn evaluate(
        &self,
        x: MatRef<'_, f64>,
        y: MatRef<'_, f64>,
        n_folds: usize,
        repeats: usize,
        progress: &(dyn Fn(usize) + Sync),
    ) -> Result<Vec<Score>> {
        let (data, seen) = (Data::new(x, y)?, std::sync::atomic::AtomicUsize::new(0));
        let monitor = |at: crate::Progress| {
            (seen.fetch_max(at.done, std::sync::atomic::Ordering::Relaxed)..at.done)
                .for_each(|_| progress(at.total));
            ControlFlow::Continue(())
        };
        Ok(self.evaluate_data(&data, &self.folds(&data, n_folds, repeats)?, &monitor)?.methods)
    }

    /// [`Tuner::evaluate_against`] ridge, reduced-rank ridge, PLS, principal components and the mean.
    ///
    /// # Errors
    /// As that.
    pub fn evaluate_data(
        &self,
        data: &Data<'_>,
        outer: &Folds,
        monitor: Monitor<'_>,
    ) -> Result<Evaluation> {
        self.evaluate_against(data, outer, &Method::BASELINES, monitor)
    }

    /// Scores this method, and then each baseline. Each fold's model, with its scaling and all its
    /// settings, comes from that fold's training rows alone. A baseline gets outputs of unit
    /// variance, and whichever of raw and standardised inputs validates better there; raw, if it
    /// has nothing to tune or the inputs' scales are alike.
    ///
    /// # Errors
    /// As [`Tuner::fit_data`], if a baseline is a blend, or if the folds are for other rows.
    pub fn evaluate_against(
        &self,
        data: &Data<'_>,
        outer: &Folds,
        baselines: &[Method],
        monitor: Monitor<'_>,
    ) -> Result<Evaluation> {
        if let Some(blend) = baselines.iter().find(|method| method.is_blend()) {
            return Err(TuningError::Conflict(format!(
                "{} cannot be a baseline; evaluate it as the method",
                blend.name()
            )));
        }
        outer.check_rows(data.y().nrows())?;
        let (features, watch) = (self.features(data)?, Watch::new(monitor));
        let whole = Study::new((data, &features), outer.rows().to_vec(), self.treatment(), &watch)
            .screened(data);
        whole.check_outputs()?;
        let findings = Findings::new(&whole, data)?;
        let mut methods = vec![self.method.clone()];
        for baseline in baselines {
            methods.extend((!methods.contains(baseline)).then(|| baseline.clone()));
        }
        watch.stage("fitting within each fold", outer.count() * methods.len())?;
        let run = |fold: usize| {
            let fitted = self.fit_fold(
                (data, &features),
                (outer, fold),
                Task::Compared(&methods[1..]),
                &watch,
            );
            fitted.map_err(|cause| in_fold(cause, fold % outer.per_repeat()))
        };
        let mut parts = vec![Vec::new(); methods.len()];
        let mut jackknife = Jackknife::new(whole.n_outputs());
        let (mut shares, mut blend, mut typical) = (BlockShares::default(), Vec::new(), None);
        let (y, weights, cells) = (data.y(), &whole.score_weights, whole.cells_of_a_fit());
        let (inputs, mut shares_found) = (data.inputs().with_runs(features.runs()), Ok(()));
        side_by_side(
            outer.count(),
            cells,
            run,
            |fold, (Outcome { model, record, .. }, predictions)| {
                let rows = outer.test_rows(fold);
                shares_found = shares_found.clone().and(shares.add_rows(
                    &model,
                    (inputs, y),
                    rows,
                    weights,
                    &predictions[0],
                ));
                jackknife.add(model.coefficients());
                blend.extend(
                    record.blend.into_iter().map(|part| BlendPart {
                        weight: part.weight / outer.count() as f64,
                        ..part
                    }),
                );
                typical.get_or_insert(model);
                parts
                    .iter_mut()
                    .zip(predictions)
                    .for_each(|(parts, predictions)| parts.push((rows, predictions)));
            },
        )?;
        shares_found?;

        let mut held_out =
            Vec::from_iter(parts.into_iter().map(|parts| HeldOut::of_parts(y.nrows(), &parts)));
        let scores = held_out[0].scores(y, weights);
        let losses =
            Vec::from_iter(held_out.iter().map(|of_method| Losses::new(y, weights, of_method)));
        let apart = second_score(&whole, outer, &held_out[0], |apart| {
            let predict = |k: usize| {
                Ok(self.fit_fold((data, &features), (apart, k), Task::Alone, &watch)?.1.remove(0))
            };
            let mut parts = Vec::new();
            side_by_side(apart.count(), cells, predict, |k, predictions| {
                parts.push((apart.test_rows(k), predictions))
            })?;
            Ok(HeldOut::of_parts(y.nrows(), &parts))
        })?;
        let mut typical = typical.expect("there is a fold");
        let (means, coefficient_stderrs) = jackknife.finish(outer, typical.n_features());
        let (_, input_means, output_means) = typical.linear.clone().into_parts();
        typical.linear = crate::LinearModel::new(means, input_means, output_means)?;
        Ok(Evaluation {
            methods: compare(&outer.units(), methods, &losses),
            block_shares: shares.finish(&scores),
            blend: merged_parts(blend),
            scores,
            rows_scored: held_out[0].scored_rows(weights).len(),
            predictions: held_out.swap_remove(0).into_first(y.nrows()),
            typical,
            coefficient_stderrs,
            apart,
            wild_rows: whole.wild.iter().map(|wild| wild.row + 1).collect(),
            notes: findings.notes(data.labels()),
        })
    }

    /// What knowing some outputs is worth on the test rows of these folds. Each fold learns how the
    /// errors vary together from its training rows alone.
    ///
    /// # Errors
    /// As [`Tuner::evaluate_against`] and [`KnownOutputs::split`].
    pub fn evaluate_known(
        &self,
        data: &Data<'_>,
        outer: &Folds,
        which: &KnownOutputs,
        monitor: Monitor<'_>,
    ) -> Result<Worth> {
        outer.check_rows(data.y().nrows())?;
        let ([known, asked], mut parts) = (which.split(data.y())?, Vec::new());
        let (features, watch) = (self.features(data)?, Watch::new(monitor));
        let whole = self.study((data, &features), &watch).screened(data);
        watch.stage("fitting for known outputs", outer.count())?;
        let run = |fold: usize| {
            let fitted = self.fit_fold((data, &features), (outer, fold), Task::Informed, &watch);
            let (Outcome { model, .. }, mut predictions) =
                fitted.map_err(|cause| in_fold(cause, fold % outer.per_repeat()))?;
            let mut informed = predictions[0].clone();
            model.inform(informed.as_mut(), known.rows(outer.test_rows(fold)).as_ref().into())?;
            watch.step().map(|()| [predictions.swap_remove(0), informed])
        };
        side_by_side(outer.count(), whole.cells_of_a_fit(), run, |fold, both| {
            parts.push((outer.test_rows(fold), both))
        })?;
        Ok(Worth::new(&asked, &whole.score_weights, &parts))
    }

    /// This method's fit to a fold's training rows; and the predictions of its test rows, by that
    /// and then by any baselines.
    fn fit_fold(
        &self,
        (data, features): (&Data<'_>, &Features<'_>),
        (outer, fold): (&Folds, usize),
        task: Task<'_>,
        outer_watch: &Watch<'_>,
    ) -> Result<(Outcome, Vec<Mat<f64>>)> {
        let quiet = |_| outer_watch.flow();
        let (watch, mut resampling, rows) =
            (Watch::new(&quiet), self.resampling.nested(), outer.training_rows(fold));
        let features = match features.lacks_numbers() {
            true => Cow::Owned(features.clone().learned_on(&rows, &data.relative_weights())?),
            false => Cow::Borrowed(features),
        };
        let features = self.with_telling_absence((data, features), &rows, &watch)?;
        let study = Study::new((data, &features), rows, self.treatment(), &watch).screened(data);
        let mut folds = tuning_folds(&study, &resampling)?;
        // The earliest forward folds can hold too few groups to tune on, so they use their rows.
        if folds.is_err() && resampling.is_forward() {
            resampling = Resampling::new(Split::Forward);
            folds = tuning_folds(&study, &resampling)?;
        }
        let predict = |study: &Study<'_>, model: &Model| {
            matches!(task, Task::Compared(_)).then(|| outer_watch.step()).transpose()?;
            study.predict(model, outer.test_rows(fold))
        };
        let depth = if matches!(task, Task::Informed) { Depth::Validated } else { Depth::Model };
        let mut outcome =
            fit::run(&study, Request { resampling: &resampling, ..self.request(&folds, depth) })?;
        if let Some((scored, folds)) = outcome.validated.as_ref().zip(folds.as_ref().ok()) {
            let held_out = scored.held_out.values.subrows(0, study.y.nrows());
            outcome.model.errors = study.validated(folds, held_out).errors(&outcome.model);
        }
        let mut predictions = vec![predict(&study, &outcome.model)?];
        let Task::Compared(baselines @ [_, ..]) = task else { return Ok((outcome, predictions)) };
        let study = study.treated(Treatment {
            scale_outputs: true,
            blend: false,
            kernel: false,
            drops_wild_rows: true,
            ..self.treatment()
        });
        let setup =
            Setup::new(&study, &resampling, folds.as_ref(), baselines, !self.preprocessing.scale)?;
        let is_raw_tried = !self.preprocessing.scale;
        let is_scaled_tried = !is_raw_tried || !setup.has_alike_scales();
        let scales =
            [false, true].into_iter().zip([is_raw_tried, is_scaled_tried]).filter(|scale| scale.1);
        let searches =
            scales.map(|(is_scaled, _)| setup.search(is_scaled)).collect::<Result<Vec<_>>>()?;
        for method in baselines {
            let tried = searches
                .iter()
                .map(|search| Ok(search.try_method(method)?.best()))
                .collect::<Result<Vec<_>>>()?;
            let best = first_of_least(&Vec::from_iter(tried.iter().map(|(_, error)| *error)));
            predictions.push(predict(&study, &searches[best].model(tried[best].0)?)?);
        }
        Ok((outcome, predictions))
    }
}

/// What an outer fold is fitted for.
#[derive(Clone, Copy)]
enum Task<'t> {
    /// Its predictions, and those of these baselines. Each counts as a step of the progress.
    Compared(&'t [Method]),
    /// Its predictions alone.
    Alone,
    /// Also how its errors vary together.
    Informed,
}

fn in_fold(cause: TuningError, fold: usize) -> TuningError {
    match cause {
        TuningError::Cancelled => cause,
        _ => TuningError::InFold { fold: fold + 1, cause: cause.into() },
    }
}

fn compare(units: &[Vec<usize>], methods: Vec<Method>, losses: &[Losses]) -> Vec<Score> {
    let chosen = methods[0].name();
    let score = |(k, method): (usize, Method)| Score {
        name: format!(
            "{}{}",
            method.name(),
            if k > 0 && method.name() == chosen { "-tuned" } else { "" }
        ),
        method,
        relative_error: losses[k].total(),
        stderr: losses[k].stderr(units),
        paired_stderr: losses[k].stderr_against(&losses[0], units),
        rmse: losses[k].errors.iter().map(|error| error.map_or(0.0, f64::sqrt)).collect(),
        r_squared: losses[k].r2(),
    };
    methods.into_iter().enumerate().map(score).collect()
}
