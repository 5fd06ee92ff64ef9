//! Many outputs: a sample of them decides all that they share, and then each block is fitted apart.

use faer::Mat;
use serde::{Deserialize, Serialize};
use twolayer_assess::Placed;
use twolayer_estimators::LinearModel;
use twolayer_linalg::product;
use twolayer_model::{Data, Factors, Model, Record};
use twolayer_resampling::Folds;
use twolayer_spectral::Source;

use super::operators::{BlockFit, LINEAR_VARIANTS, Operators};
use super::{Spectra, cannot_honour};
use crate::constants::RARE_OWN_BLENDS;
use crate::error::Result;
use crate::family::BEST_RIDGE;
use crate::fit::{self, Request, trusted};
use crate::learned::Learned;
use crate::mix::{Lineup, Weights};
use crate::monitor::Watch;
use crate::plan::{Mix, Recipe};
use crate::screening::Findings;
use crate::search::Depth;
use crate::search::retune::{Freedom, lessons, retune};
use crate::study::Study;
use crate::{Method, Monitor, Plan, Tuned, Tuner, TuningError};

/// Operators are as large as the identity of the rows. They pay while the rows are at most so many
/// for each feature, or this few; and while there are so many outputs for each row.
const OPERATOR_ROWS_PER_FEATURE: usize = 4;
const FEW_ROWS: usize = 256;
const OPERATOR_OUTPUTS_PER_ROW: usize = 3;

/// All that the blocks of outputs share, beside the model of a sample of them. It can be sent to a
/// worker, where it keeps the decompositions of X from one block to the next.
#[derive(Serialize, Deserialize)]
pub struct BlockPlan {
    plan: Plan,
    /// The number of outputs in all blocks.
    n_outputs: usize,
    /// Ridge's λ.
    penalty: Option<f64>,
    folds: Option<Folds>,
    /// What each fold of a blend has learned from the sample.
    lessons: Vec<Learned>,
    /// The rows on which intervals are calibrated.
    placed: Option<Placed>,
    operators: Option<Operators>,
    #[serde(skip)]
    spectra: Spectra,
}

/// The same rows with other outputs, which have no names.
fn with_outputs<'a>(data: &Data<'a>, y: &'a Mat<f64>) -> Result<Data<'a>> {
    let schema = data.schema().clone().with_names(data.schema().input_names.clone(), None);
    Ok(Data::new(data.inputs(), y.as_ref())?.with_weights(data.weights())?.with_schema(schema)?)
}

impl Tuner {
    /// Fits a sample of so many outputs. Returns the plan for all of them, with the sample's model
    /// and record.
    ///
    /// # Errors
    /// If the method is neither ridge nor `auto`, or as [`Tuner::fit_data`].
    pub fn plan_blocks(
        &self,
        sample: &Data<'_>,
        n_outputs: usize,
        monitor: Monitor<'_>,
    ) -> Result<(BlockPlan, Model, Record)> {
        if !matches!(self.method, Method::Auto | Method::Ridge { .. }) {
            return Err(cannot_honour(&format!("the method {}", self.method.name()), "outputs"));
        }
        let Tuned { mut model, record, plan, folds, held_out, .. } =
            self.fit_data(sample, monitor)?;
        model.errors = None;
        let mut blocks = BlockPlan {
            plan,
            n_outputs,
            penalty: record.penalty,
            folds,
            lessons: Vec::new(),
            placed: None,
            operators: None,
            spectra: Spectra::default(),
        };
        let watch = Watch::new(monitor);
        let (lessons, placed, is_linear) = blocks.with_study(sample, &watch, |study| {
            let (Some(folds), Some(held_out)) = (&blocks.folds, &held_out) else {
                return Ok((Vec::new(), None, false));
            };
            let placed = study.validated(folds, held_out.as_ref()).domain()?.map(|found| found.1);
            Ok(match &blocks.plan.recipe {
                Recipe::Mix(mix) => (lessons(study, folds, mix)?, placed, is_linear(study, mix)),
                Recipe::Single { .. } => (Vec::new(), placed, true),
            })
        })?;
        blocks.lessons = lessons;
        blocks.placed = placed;
        let (n, d) = (sample.y().nrows(), model.n_features());
        let do_pay = n <= FEW_ROWS.max(OPERATOR_ROWS_PER_FEATURE * d)
            && n_outputs >= OPERATOR_OUTPUTS_PER_ROW * n;
        if is_linear && do_pay && !sample.has_gaps() {
            blocks.operators = self.operators(&blocks, sample, &watch)?;
        }
        Ok((blocks, model, record))
    }

    /// The model of a block of outputs, each tuned on its own errors; and those of them, from zero,
    /// that hold just two values. `planned` is the model that came with the plan, whose domain and
    /// factors all blocks share.
    ///
    /// # Errors
    /// If the inputs are not those of the plan, or as [`Tuner::fit_data`].
    pub fn fit_block(
        &self,
        blocks: &BlockPlan,
        planned: &Model,
        data: &Data<'_>,
        monitor: Monitor<'_>,
    ) -> Result<(Model, Vec<usize>)> {
        let (watch, freedom) = (Watch::new(monitor), Freedom::Among(blocks.n_outputs));
        blocks.with_study(data, &watch, |study| {
            let two_valued = Findings::new(study, data)?.two_valued_outputs;
            let Some(operators) = blocks.operators.as_ref().filter(|_| !study.has_gaps) else {
                let (model, held_out) = self.refit(blocks, study, freedom)?;
                return Ok((blocks.described(model, held_out, planned, study), two_valued));
            };
            let (mut fit, doubtful) = operators.apply(study, blocks.n_outputs)?;
            if !doubtful.is_empty() {
                let y = study.y.columns(&study.rows, &doubtful);
                let (model, held_out) =
                    blocks.with_study(&with_outputs(data, &y)?, &watch, |few| {
                        self.refit(blocks, few, freedom)
                    })?;
                fit.replace(&doubtful, &BlockFit::new(model, held_out));
            }
            let BlockFit { coefficients, levels, std_devs, held_out } = fit;
            let model = Model::new(
                planned.features.with_output_names(data.schema().output_names.clone()),
                LinearModel::new(coefficients, planned.linear.input_means().to_vec(), levels)?,
                planned.input_std_devs.clone(),
                std_devs,
            )?;
            Ok((blocks.described(model, held_out, planned, study), two_valued))
        })
    }

    /// The model of a study under the plan, and its held-out predictions.
    fn refit<'a>(
        &self,
        blocks: &BlockPlan,
        study: &'a Study<'a>,
        freedom: Freedom,
    ) -> Result<(Model, Option<Mat<f64>>)> {
        match (&blocks.plan.recipe, &blocks.folds) {
            (_, None) => Ok((blocks.plan.fit_study(study)?, None)),
            (Recipe::Mix(mix), Some(folds)) => {
                let (mix, held_out) = retune(study, folds, mix, &blocks.lessons, freedom)?;
                let plan = blocks.plan.with_recipe(Recipe::Mix(Box::new(mix)));
                Ok((plan.fit_study(study)?, Some(held_out)))
            }
            (Recipe::Single { .. }, Some(folds)) => {
                let method = &Method::Ridge { penalties: Vec::from_iter(blocks.penalty) };
                let folds = Ok::<_, TuningError>(folds.clone());
                let request = Request { method, ..self.request(&folds, Depth::Validated) };
                let outcome = fit::run(study, request)?;
                let held_out = outcome.validated.map(|scored| scored.held_out);
                Ok((outcome.model, held_out.map(|held_out| held_out.into_first(study.y.nrows()))))
            }
        }
    }

    /// The operators of a plan that is linear in each output.
    fn operators(
        &self,
        blocks: &BlockPlan,
        sample: &Data<'_>,
        watch: &Watch<'_>,
    ) -> Result<Option<Operators>> {
        let identity = Mat::identity(sample.y().nrows(), sample.y().nrows());
        blocks.with_study(&with_outputs(sample, &identity)?, watch, |study| {
            let (model, held_out) = self.refit(blocks, study, Freedom::Bound)?;
            let probe = match (&blocks.plan.recipe, &blocks.folds) {
                (Recipe::Mix(mix), Some(folds)) => {
                    let ridge = middling_ridge(study, mix);
                    Some(retune(study, folds, &ridge, &blocks.lessons, Freedom::Bound)?.1)
                }
                _ => None,
            };
            Ok(Operators::new(BlockFit::new(model, held_out), probe))
        })
    }
}

impl BlockPlan {
    /// Applies some work to the study of any outputs of the plan's rows.
    fn with_study<T>(
        &self,
        data: &Data<'_>,
        watch: &Watch<'_>,
        work: impl for<'s> FnOnce(&'s Study<'s>) -> Result<T>,
    ) -> Result<T> {
        let features = self.plan.features(data)?;
        let study = self.plan.whole_study((data, &features), watch)?;
        work(&Study { spectra: Some(&self.spectra), ..study })
    }

    /// The model of a study, with its intervals and its loadings on the sample's factors.
    fn described(
        &self,
        mut model: Model,
        held_out: Option<Mat<f64>>,
        planned: &Model,
        study: &Study<'_>,
    ) -> Model {
        let loaded = |shared: &Factors| Factors {
            output_loadings: product(
                model.coefficients().transpose(),
                shared.input_loadings.as_ref(),
            ),
            ..shared.clone()
        };
        let factors = planned.factors.as_ref().map(loaded);
        model.factors = factors.filter(|found| found.suits(model.n_features(), model.n_outputs()));
        let trust = || {
            let (domain, shared) = planned.trust.as_ref()?;
            let validated = study.validated(self.folds.as_ref()?, held_out.as_ref()?.as_ref());
            let calibration = validated.calibration_like(shared, &model, self.placed.as_ref()?);
            Some((domain.clone(), calibration.ok()?))
        };
        let trust = trust();
        trusted(model, trust)
    }
}

/// Whether the shared blend is linear in each output, and suits nearly all outputs of its study.
fn is_linear(study: &Study<'_>, mix: &Mix) -> bool {
    let lineup = Lineup::new(study, &mix.settings);
    let mut parts = lineup.titles().iter().zip(&mix.shared);
    parts.all(|(title, &weight)| weight == 0.0 || LINEAR_VARIANTS.contains(&title.0))
        && mix.n_own() as f64 <= RARE_OWN_BLENDS * study.n_outputs() as f64
}

/// The mix that is all ridge, at a penalty no larger than the mean eigenvalue.
fn middling_ridge(study: &Study<'_>, mix: &Mix) -> Mix {
    let mut ridge = mix.clone();
    ridge.shared = Weights::only(BEST_RIDGE, mix.shared.len()).shared;
    // A layer gives a row a mean square of one, so the eigenvalues add up to the number of rows.
    let mean = (study.size() / study.n_features() as f64).max(1.0);
    ridge.settings.best.total_penalty = mix.settings.best.usable_penalty.min(mean);
    ridge
}
