//! A tuned method as plain data, and the model that it gives.

use std::collections::HashMap;

use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};
use twolayer_estimators::{KernelModel, LinearModel};
use twolayer_linalg::{
    column, column_squares, gaussian, product, reciprocals, scale_columns, scaled_rows, stream,
    zeros,
};
use twolayer_model::{BlendPart, Data, Features, Model};
use twolayer_resampling::FarRow;
use twolayer_spectral::Standard;

use crate::blend::{Blend, Overlaps, add_weighted};
use crate::error::Result;
use crate::fold::Fold;
use crate::held_out::HeldOut;
use crate::jackknife::Jackknife;
use crate::losses::Judge;
use crate::monitor::Watch;
use crate::part::{Fitted, Part, other_inputs};
use crate::recipe::{Recipe, Rule};
use crate::study::{Study, Treatment};
use crate::training::Level;
use crate::visits::{Visits, side_by_side};
use crate::{Folds, Monitor};

/// Gradients are averaged over this many rows, and this many random combinations of the outputs.
const GRADIENT_ROWS: usize = 256;
const GRADIENT_OUTPUTS: usize = 16;

/// All that tuning has decided, and all that couples the outputs. It can be saved or sent to a
/// worker, and fitted to any outputs of the rows that it was learned on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    treatment: Treatment,
    /// The rows that were left out.
    pub(crate) wild: Vec<FarRow>,
    /// With lags, the run of each row.
    runs: Option<Vec<usize>>,
    /// The weight that the outputs share, the recipe and what was learned of it.
    pub(crate) parts: Vec<(f64, Recipe, Part)>,
    /// Outputs that have weights of their own, known by a hash of their values.
    own: Vec<(u64, Vec<f64>)>,
}

fn hash(output: faer::ColRef<'_, f64>) -> u64 {
    output.iter().fold(1, |hash, value| {
        (hash ^ value.to_bits()).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
    })
}

/// The weighted sum of some fits.
struct Sum {
    coefficients: Option<Mat<f64>>,
    level: Level,
    kernels: Vec<KernelModel>,
}

impl Sum {
    fn add(
        &mut self,
        Fitted { mut gathered, level, kernel }: Fitted,
        weights: &[f64],
        plain: &Level,
    ) {
        match &mut self.coefficients {
            Some(sum) => add_weighted(sum, &gathered, weights),
            none => {
                scale_columns(gathered.as_mut(), weights);
                *none = Some(gathered);
            }
        }
        // As changes from the plain level, so that a constant output keeps its every digit.
        for (j, weight) in weights.iter().enumerate() {
            self.level.means[j] += weight * (level.means[j] - plain.means[j]);
        }
        add_weighted(&mut self.level.slopes, &(level.slopes - &plain.slopes), weights);
        let Some(mut kernel) = kernel else { return };
        scale_columns(kernel.duals.as_mut(), weights);
        match self.kernels.iter_mut().find(|known| known.layer == kernel.layer) {
            Some(known) => known.duals += kernel.duals,
            None => self.kernels.push(kernel),
        }
    }
}

/// The model of a fold without test rows, from the parts that `part` supplies.
fn assemble(
    fold: &Fold<'_>,
    blend: &Blend,
    part: impl Fn(usize) -> Result<Part> + Sync,
) -> Result<(Model, Vec<(usize, Part)>)> {
    let (study, plain) = (fold.study, Level::of(&fold.plain.sample));
    let (d, m) = (study.n_features(), study.n_outputs());
    let used: Vec<(usize, Vec<f64>)> =
        (0..blend.shared.len()).filter_map(|k| Some((k, blend.weights(k, m)?))).collect();
    let (mut sum, mut parts) =
        (Sum { coefficients: None, level: plain.clone(), kernels: Vec::new() }, Vec::new());
    let cells = 4 * (fold.plain.sample.x().nrows() * (d + m) + d * m);
    let solve = |k: usize| {
        let part = part(used[k].0)?;
        let fitted = part.solve(fold)?;
        study.watch.step().map(|()| (part, fitted))
    };
    study.watch.stage("fitting all rows", used.len())?;
    side_by_side((used.len(), cells), solve, |k, (part, fitted)| {
        sum.add(fitted, &used[k].1, &plain);
        part.tidy(fold, &fold.plain.learned.base_layers());
        parts.push((used[k].0, part));
    })?;
    let (mut coefficients, unpenalised) =
        (sum.coefficients.unwrap_or_else(|| zeros(d, m)), fold.plain.sample.unpenalised());
    unpenalised.restore(&mut coefficients, sum.level.slopes.as_ref());
    let linear = LinearModel::new(coefficients, unpenalised.input_means.clone(), sum.level.means)?;
    let (features, [inputs, outputs]) = (study.features, std_devs(fold));
    let map = features.map().with_lag_fill(fold.training.lag_fill.clone());
    let mut model = Model::new(map, linear, inputs, outputs)?;
    model.kernels = sum.kernels;
    if !model.kernels.is_empty() {
        let rows: Vec<usize> = fold
            .training
            .rows
            .iter()
            .copied()
            .step_by(fold.training.rows.len().div_ceil(GRADIENT_ROWS))
            .collect();
        model.gradient_sizes = gradient_sizes(
            &model,
            features.filled_rows(&rows, &fold.training.lag_fill).as_ref(),
            study.seed,
        );
    }
    Ok((model, parts))
}

/// The standard deviations of the features and of the outputs. A sample that was only centred has them.
fn std_devs(fold: &Fold<'_>) -> [Vec<f64>; 2] {
    let (study, rows) = (fold.study, &fold.plain);
    let has_lags = study.features.map().schema().lags().is_some();
    if study.treatment.intercept && study.covariates.is_empty() && !(has_lags || study.has_gaps) {
        let outputs = rows.sample.output_std_devs().into_iter().zip(&rows.scales);
        return [rows.input_std_devs.clone(), outputs.map(|(own, scale)| own * scale).collect()];
    }
    [study.features.std_devs(&study.weights), Standard::new(study.y, Some(&study.weights)).std_devs]
}

/// For each feature, the root mean square over rows and outputs of the standardised gradient.
fn gradient_sizes(model: &Model, x: MatRef<'_, f64>, seed: u64) -> Vec<f64> {
    let m = model.n_outputs();
    let (mixing, count) = match m <= GRADIENT_OUTPUTS {
        true => (Mat::identity(m, m), m),
        false => (gaussian(m, GRADIENT_OUTPUTS, &mut stream(seed, 2 << 32)), m * GRADIENT_OUTPUTS),
    };
    let mixing = scaled_rows(mixing.as_ref(), &reciprocals(&model.output_std_devs));
    let slopes = product(model.coefficients(), mixing.as_ref());
    let mut gradients: Vec<Mat<f64>> = (0..mixing.ncols())
        .map(|k| Mat::from_fn(x.nrows(), x.ncols(), |_, j| column(&slopes, k)[j]))
        .collect();
    for kernel in &model.kernels {
        gradients
            .iter_mut()
            .zip(kernel.gradients(x, mixing.as_ref()))
            .for_each(|(sum, own)| *sum += own);
    }
    let squares = crate::path::totals(
        &gradients.iter().map(|own| column_squares(own.as_ref())).collect::<Vec<_>>(),
    );
    squares
        .iter()
        .zip(&model.input_std_devs)
        .map(|(sum, std_dev)| std_dev * (sum / (count * x.nrows()) as f64).sqrt())
        .collect()
}

impl Plan {
    /// Learns the recipes that have weight on all rows, and adds their fits.
    pub(crate) fn learn(
        fold: &Fold<'_>,
        recipes: &[Recipe],
        blend: &Blend,
    ) -> Result<(Self, Model)> {
        let used = |&(k, _): &(usize, &Recipe)| blend.weights(k, fold.study.n_outputs()).is_some();
        recipes.iter().enumerate().filter(used).try_for_each(|(_, recipe)| recipe.prepare(fold))?;
        let (model, mut parts) = assemble(fold, blend, |k| recipes[k].learn_or_plain(fold))?;
        // Other outputs may need a penalty of their own, though none of these did.
        let spare = recipes.iter().position(|recipe| matches!(recipe.rule, Rule::PerOutput { .. }));
        if let Some(k) = spare.filter(|&k| parts.iter().all(|part| part.0 != k)) {
            parts.push((k, recipes[k].learn_or_plain(fold)?));
        }
        let used = |weights: &[f64]| parts.iter().map(|&(k, _)| weights[k]).collect();
        let own = blend
            .own
            .iter()
            .map(|(j, weights)| (hash(fold.study.y.col(*j)), used(weights)))
            .collect();
        let parts = parts
            .into_iter()
            .map(|(k, part)| (blend.shared[k], recipes[k].clone(), part))
            .collect();
        let Study { treatment, wild, features, .. } = fold.study;
        let runs = features.runs().map(<[_]>::to_vec);
        Ok((Self { treatment: *treatment, wild: wild.clone(), runs, parts, own }, model))
    }

    /// The parts of the blend of these outputs by name, largest first.
    pub(crate) fn shares(&self, y: MatRef<'_, f64>) -> Vec<BlendPart> {
        let (blend, mut shares) = (self.blend(y), Vec::<BlendPart>::new());
        for (k, (_, recipe, part)) in self.parts.iter().enumerate() {
            let Some(weights) = blend.weights(k, y.ncols()) else { continue };
            let weight = weights.iter().sum::<f64>() / y.ncols() as f64;
            let (name, description) =
                if part.stands_in { recipe.plain() } else { recipe.clone() }.title();
            match shares.iter_mut().find(|share| share.name == name) {
                Some(share) => share.weight += weight,
                None => shares.push(BlendPart {
                    name: name.into(),
                    weight,
                    description: description.into(),
                }),
            }
        }
        shares.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        shares
    }

    /// The features of the data that the plan was learned on.
    pub(crate) fn features<'a>(&'a self, data: &Data<'a>) -> Result<Features<'a>> {
        let n = data.y().nrows();
        if self.runs.as_ref().is_some_and(|runs| runs.len() != n)
            || self.wild.iter().any(|wild| wild.row >= n)
        {
            return Err(other_inputs());
        }
        Ok(Features::of_data(data, self.runs.as_deref())?)
    }

    /// Fits the plan's recipes afresh to the training rows of each fold of the first repeat.
    fn refit(
        &self,
        study: &Study<'_>,
        folds: &Folds,
        take: impl FnMut(usize, Model),
    ) -> Result<()> {
        let blend = self.blend(study.y);
        let refit = |k: usize| {
            let fold = Fold::of_rows(study, &folds.training_rows(k))?;
            Ok(assemble(&fold, &blend, |k| self.parts[k].1.learn_or_plain(&fold))?.0)
        };
        let cells =
            4 * (study.rows.len() + study.n_features()) * (study.n_features() + study.n_outputs());
        side_by_side((folds.per_repeat(), cells), refit, take)
    }

    /// The plan's predictions of the test rows of other folds than tuned it.
    pub(crate) fn held_out(&self, study: &Study<'_>, folds: &Folds) -> Result<HeldOut> {
        let mut parts = Vec::new();
        self.refit(study, folds, |k, model| {
            let x = study.features.filled_rows(folds.test_rows(k), model.features.lag_fill());
            parts
                .push(model.predict_rows(x.as_ref()).map(|all| (folds.test_rows(k).to_vec(), all)));
        })?;
        Ok(HeldOut { parts: parts.into_iter().collect::<std::result::Result<_, _>>()? })
    }

    /// The plan for the outputs of these folds: those whose own errors call for it leave the shared weights.
    pub(crate) fn retuned(&self, visits: &Visits<'_>) -> Result<Self> {
        if self.parts.len() == 1 {
            return Ok(self.clone());
        }
        let overlaps = visits.each(("validating each output", false), |_, fold| {
            let predictions =
                self.parts.iter().map(|part| part.1.predict(fold)).collect::<Result<Vec<_>>>()?;
            Ok(Overlaps::new(&Judge::new(fold), &Vec::from_iter(&predictions)))
        })?;
        let shared = self.parts.iter().map(|part| part.0).collect();
        let repeats = visits.folds.times_tested(&Vec::from_iter(0..visits.folds.count()));
        let blend = Blend::around(shared, &Vec::from_iter(&overlaps), self.parts.len(), repeats);
        let own = blend.own.into_iter().map(|(j, weights)| (hash(visits.study.y.col(j)), weights));
        Ok(Self { own: own.collect(), ..self.clone() })
    }

    fn blend(&self, y: MatRef<'_, f64>) -> Blend {
        let known: HashMap<u64, &Vec<f64>> =
            self.own.iter().map(|(hash, weights)| (*hash, weights)).collect();
        let own = (0..y.ncols())
            .filter(|_| !known.is_empty())
            .filter_map(|j| Some((j, Vec::clone(known.get(&hash(y.col(j)))?))));
        Blend { shared: self.parts.iter().map(|part| part.0).collect(), own: own.collect() }
    }

    /// Fits these outputs, each on its own values. The inputs must be those that the plan was
    /// learned on. The model has no intervals.
    ///
    /// # Errors
    /// If the inputs are others, an output has too few values, or the monitor breaks.
    pub fn fit(&self, data: &Data<'_>, monitor: Monitor<'_>) -> Result<Model> {
        let (features, watch) = (self.features(data)?, Watch::new(monitor));
        let study = Study::new(
            (data, &features),
            Vec::from_iter(0..data.y().nrows()),
            self.treatment,
            &watch,
        )
        .without(self.wild.clone());
        study.check_outputs()?;
        let fold = Fold::last(&study)?;
        if !self.parts.iter().all(|(_, _, part)| part.suits(&fold)) {
            return Err(other_inputs());
        }
        Ok(assemble(&fold, &self.blend(data.y()), |k| Ok(self.parts[k].2.clone()))?.0)
    }

    /// The standard error of each coefficient, by the jackknife over the folds. One fold gives none.
    ///
    /// # Errors
    /// If the data or the folds are not those of the plan, or the monitor breaks.
    pub fn coefficient_stderrs(
        &self,
        data: &Data<'_>,
        folds: &Folds,
        monitor: Monitor<'_>,
    ) -> Result<Option<Mat<f64>>> {
        folds.check_rows(data.y().nrows())?;
        let (features, watch) = (self.features(data)?, Watch::new(monitor));
        let study = Study::new((data, &features), folds.rows().to_vec(), self.treatment, &watch)
            .without(self.wild.clone());
        let mut jackknife = Jackknife::new(study.n_features(), study.n_outputs());
        self.refit(&study, folds, |_, model| jackknife.add(model.coefficients()))?;
        Ok(jackknife.finish(folds).1)
    }
}
