//! How well the first few factors predict, when each fold learns its own.

use twolayer_assess::{Fitted, HeldOutScores, factor_curve};
use twolayer_linalg::subtract_from_columns;
use twolayer_model::{Data, FactorCurve, ModelError};

use crate::error::Result;
use crate::monitor::Watch;
use crate::plan::{Recipe, Refit};
use crate::search::Juries;
use crate::single::{Rule, Single};
use crate::{Folds, Monitor, Plan, Tuned, TuningError};

/// For a method with a rank, the curve goes on for so many factors beyond it.
const BEYOND_THE_RANK: usize = 5;
/// Up to so many operations for one refit, the curve takes a moment at most.
const QUICK_OPERATIONS: f64 = 2e8;

impl Tuned {
    /// Whether [`Tuned::measure_factors`] has something to do that takes only a moment.
    pub fn has_quick_factor_curve(&self) -> bool {
        let [n, d, m] = [self.record.n_samples, self.record.n_features, self.record.n_outputs]
            .map(|size| size as f64);
        let refits =
            self.folds.as_ref().map_or(f64::INFINITY, |folds| folds.per_repeat().max(10) as f64);
        self.model.factors.is_some() && refits / 10.0 * n * d * (n.min(d) + m) <= QUICK_OPERATIONS
    }

    /// Gives the model's factors their [`FactorCurve`], unless they have it. That fits the tuned
    /// settings again to each fold.
    ///
    /// # Errors
    /// If the model has no factors or no folds, the data are not those of the fit, or the monitor breaks.
    pub fn measure_factors(&mut self, data: &Data<'_>, monitor: Monitor<'_>) -> Result<()> {
        let curve = self.factor_curve(data, monitor)?;
        self.model.factors.iter_mut().for_each(|factors| factors.curve = Some(curve.clone()));
        Ok(())
    }

    /// The curve that [`Tuned::measure_factors`] gives them.
    ///
    /// # Errors
    /// As that.
    pub fn factor_curve(&self, data: &Data<'_>, monitor: Monitor<'_>) -> Result<FactorCurve> {
        let factors = self.model.factors()?;
        if let Some(known) = &factors.curve {
            return Ok(known.clone());
        }
        self.plan.factor_curve(data, self.folds.as_ref(), factors.count(), monitor)
    }
}

impl Plan {
    /// The curve on the folds that tuned this plan, with at least so many points.
    ///
    /// # Errors
    /// As [`Tuned::measure_factors`].
    pub fn factor_curve(
        &self,
        data: &Data<'_>,
        folds: Option<&Folds>,
        least: usize,
        monitor: Monitor<'_>,
    ) -> Result<FactorCurve> {
        let folds = folds.ok_or_else(|| {
            TuningError::Conflict("there were too few rows to hold any out".into())
        })?;
        let (features, watch) = (self.features(data)?, Watch::new(monitor));
        let study = self.study((data, &features), folds, &watch)?;
        let mut recipe = self.recipe.clone();
        if let Recipe::Single { single: Single { rule: Rule::Latent(_, rank), .. }, .. } =
            &mut recipe
        {
            *rank += BEYOND_THE_RANK;
        }
        let of_fold = |k: usize, refit: Refit<'_, '_>| {
            let (factors, rows) =
                (refit.factors()?.ok_or(ModelError::NoFactors)?, folds.test_rows(k));
            let (model, x) = (&refit.model, study.features.filled(refit.fold.filling.clone()));
            let fitted = Fitted { model, sample: &refit.fold.sample };
            let of_covariates =
                model.coefficients() - fitted.beyond_covariates(model.coefficients().to_owned());
            let mut level = match study.covariates.is_empty() {
                true => twolayer_linalg::zeros(rows.len(), model.n_outputs()),
                false => model.centred_times(&x, rows, &of_covariates),
            };
            subtract_from_columns(
                &mut level,
                &Vec::from_iter(model.linear.output_means().iter().map(|mean| -mean)),
            );
            let scores = model.centred_times(&x, rows, &factors.rotations);
            Ok(HeldOutScores { rows, level, scores, loadings: factors.output_loadings })
        };
        // As for a tuned fit's score, the first forward fold does not count.
        let (juries, mut parts) = (Juries::new(folds), Vec::new());
        let take = |k: usize, part| parts.extend(juries.is_scored(k).then_some(part));
        recipe.refit(&study, folds, of_fold, take)?;
        Ok(factor_curve(parts, least, study.y, &study.score_weights, &folds.units()))
    }
}
