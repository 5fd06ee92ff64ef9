//! Nested cross-validation.

use std::ops::ControlFlow;

use faer::{Mat, MatRef};
use twolayer_linalg::select_rows;
use twolayer_model::{Apart, BlendPart, BlockShares, Data, Features, Model, Scores};

use crate::error::Result;
use crate::held_out::{HeldOut, RowLosses};
use crate::jackknife::Jackknife;
use crate::monitor::Watch;
use crate::screening::Findings;
use crate::search::{self, Request};
use crate::study::{Study, Treatment};
use crate::tuner::second_score;
use crate::visits::side_by_side;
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

    /// Scores this method, and then ridge, reduced-rank ridge, PLS, principal components and the
    /// mean. Each fold's model, with its scaling and all its settings, comes from that fold's training
    /// rows alone. A baseline gets outputs of unit variance, and whichever of raw and standardised
    /// inputs validates better there.
    ///
    /// # Errors
    /// As [`Tuner::fit_data`], or if the folds are for other rows.
    pub fn evaluate_data(
        &self,
        data: &Data<'_>,
        outer: &Folds,
        monitor: Monitor<'_>,
    ) -> Result<Evaluation> {
        outer.check_rows(data.y().nrows())?;
        let (features, watch) = (self.features(data)?, Watch::new(monitor));
        let whole = Study::new((data, &features), outer.rows().to_vec(), self.treatment(), &watch)
            .screened(data);
        whole.check_outputs()?;
        let findings = Findings::new(&whole, data)?;
        let baselines =
            [Method::RIDGE, Method::REDUCED_RANK, Method::PLS, Method::PCR, Method::Mean];
        let methods: Vec<Method> = [self.method.clone()]
            .into_iter()
            .chain(baselines.into_iter().filter(|other| *other != self.method))
            .collect();
        watch.stage("fitting within each fold", outer.count() * methods.len())?;
        let run = |k: usize| {
            let (fold, method) = (k / methods.len(), k % methods.len());
            let fitted = self.fit_fold(
                (data, &features),
                outer.training_rows(fold),
                (&methods[method], method > 0),
                &watch,
            );
            let (model, blend) = fitted.map_err(|cause| match cause {
                TuningError::Cancelled => cause,
                _ => {
                    TuningError::InFold { fold: fold % outer.per_repeat() + 1, cause: cause.into() }
                }
            })?;
            let x = features.filled_rows(outer.test_rows(fold), model.features.lag_fill());
            let predictions = model.predict_rows(x.as_ref())?;
            watch.step().map(|()| (predictions, (method == 0).then_some((model, blend))))
        };
        let mut held_out = Vec::from_iter(methods.iter().map(|_| HeldOut::default()));
        let mut jackknife = Jackknife::new(whole.n_features(), whole.n_outputs());
        let (mut shares, mut blend, mut typical) = (BlockShares::default(), Vec::new(), None);
        let cells =
            2 * (whole.rows.len() + whole.n_features()) * (whole.n_features() + whole.n_outputs());
        side_by_side((outer.count() * methods.len(), cells), run, |k, (predictions, chosen)| {
            let rows = outer.test_rows(k / methods.len());
            if let Some((model, own)) = chosen {
                let (x, y) = (
                    features.filled_rows(rows, model.features.lag_fill()),
                    select_rows(data.y(), rows),
                );
                let weights = Vec::from_iter(rows.iter().map(|&row| whole.score_weights[row]));
                shares.add(&model, (x, y.as_ref()), &weights, predictions.as_ref());
                jackknife.add(model.coefficients());
                add_blend(&mut blend, own, (outer.count() as f64).recip());
                typical.get_or_insert(model);
            }
            held_out[k % methods.len()].parts.push((rows.to_vec(), predictions));
        })?;

        let (y, weights) = (data.y(), &whole.score_weights);
        let scores: Vec<Scores> = held_out.iter().map(|own| own.scores(y, weights)).collect();
        let losses = Vec::from_iter(
            held_out.iter().zip(&scores).map(|(side, scores)| side.losses(y, weights, scores)),
        );
        let methods = compare(&outer.units(), methods, &scores, &losses);
        let apart = second_score(&whole, outer, &held_out[0], |apart| {
            let predict = |k: usize| {
                let (model, _) = self.fit_fold(
                    (data, &features),
                    apart.training_rows(k),
                    (&self.method, false),
                    &watch,
                )?;
                let x = features.filled_rows(apart.test_rows(k), model.features.lag_fill());
                Ok((apart.test_rows(k).to_vec(), model.predict_rows(x.as_ref())?))
            };
            let mut parts = Vec::new();
            side_by_side((apart.count(), cells), predict, |_, part| parts.push(part))?;
            Ok(HeldOut { parts })
        })?;
        let mut typical = typical.expect("there is a fold");
        let (means, coefficient_stderrs) = jackknife.finish(outer);
        let (_, input_means, output_means) = typical.linear.clone().into_parts();
        typical.linear = crate::LinearModel::new(means, input_means, output_means)?;
        Ok(Evaluation {
            methods,
            block_shares: shares.finish(&scores[0]),
            blend,
            scores: scores[0].clone(),
            rows_scored: held_out[0].count(weights),
            predictions: held_out.swap_remove(0).into_matrix(y.shape()),
            typical,
            coefficient_stderrs,
            apart,
            wild_rows: whole.wild.iter().map(|wild| wild.row + 1).collect(),
            notes: findings.notes(data.labels()),
        })
    }

    fn fit_fold<'a>(
        &self,
        data: (&Data<'a>, &'a Features<'a>),
        rows: Vec<usize>,
        (method, is_baseline): (&Method, bool),
        outer: &Watch<'_>,
    ) -> Result<(Model, Vec<BlendPart>)> {
        let quiet = |_| outer.flow();
        let (watch, resampling, blend) =
            (Watch::new(&quiet), self.resampling.nested(), method.is_blend());
        let treatment = Treatment {
            scale_outputs: blend || is_baseline,
            ..Tuner { method: method.clone(), ..self.clone() }.treatment()
        };
        let study = Study::new(data, rows, treatment, &watch).screened(data.0);
        let both = is_baseline && !self.preprocessing.scale && *method != Method::Mean;
        let fit = |scale: bool| {
            let request = Request { method, scale, resampling: &resampling, validate: both };
            match search::run(&study, request) {
                // The earliest forward folds can hold too few groups to tune on, so they use their rows.
                Err(TuningError::TooFew { .. }) if resampling.is_forward() => search::run(
                    &study,
                    Request { resampling: &Resampling::new(Split::Forward), ..request },
                ),
                outcome => outcome,
            }
        };
        let mut best = fit(self.preprocessing.scale)?;
        if both {
            let r2 = |outcome: &search::Outcome| {
                outcome.record.validation.as_ref().and_then(|validation| validation.r2)
            };
            best = Some(fit(true)?).filter(|scaled| r2(scaled) >= r2(&best)).unwrap_or(best);
        }
        Ok((best.model, best.record.blend))
    }
}

fn compare(
    units: &[Vec<usize>],
    methods: Vec<Method>,
    scores: &[Scores],
    losses: &[RowLosses],
) -> Vec<Score> {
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
        rmse: scores[k].rmse.iter().map(|rmse| rmse.unwrap_or(0.0)).collect(),
        r_squared: scores[k].r2.clone(),
    };
    methods.into_iter().enumerate().map(score).collect()
}

/// Adds a fold's blend, times a factor.
fn add_blend(sum: &mut Vec<BlendPart>, blend: Vec<BlendPart>, factor: f64) {
    for part in blend {
        match sum.iter_mut().find(|known| known.name == part.name) {
            Some(known) => known.weight += factor * part.weight,
            None => sum.push(BlendPart { weight: factor * part.weight, ..part }),
        }
    }
    sum.sort_by(|a, b| b.weight.total_cmp(&a.weight));
}
