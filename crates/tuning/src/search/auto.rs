//! `auto`: a cross-validated blend of recipes. `docs/auto.md` explains the method.
//!
//! The first visit tries ridge on each base. The second tries every family that starts from the
//! best. What a fold starts from, and its weights, come only from folds that test on its training rows.

use std::sync::Arc;

use faer::Mat;
use twolayer_linalg::zeros;

use super::choice::Choice;
use crate::blend::{Blend, Overlaps, add_weighted};
use crate::constants::{CAUTION, PENALTY_STEPS, SMOOTH_LENGTH};
use crate::error::Result;
use crate::fold::Fold;
use crate::held_out::HeldOut;
use crate::layers;
use crate::losses::Judge;
use crate::path::{Tested, filters, first_of_least, totals};
use crate::recipe::{Base, Fill, Layer, Metric, Recipe, Rule, Scaling, Stage};
use crate::rules::components;
use crate::study::Study;
use crate::visits::Visits;

/// Every recipe's held-out predictions are kept while they have no more cells than this in all, or
/// twice as many as the data. Otherwise only costly ones that seem useful are, and the others that
/// the blend uses are made again.
const KEPT_PREDICTIONS: usize = 1 << 23;
/// The position of tuned ridge among the recipes, after the mean.
const RIDGE: usize = 1;

/// What plain ridge shows on one fold.
struct Pilot {
    /// For each base, the error at each of the `penalties`.
    errors: Vec<Vec<f64>>,
    /// The same for each band of components, on the base that did best.
    bands: Vec<Vec<f64>>,
}

/// From large to small, so that a tie goes to the larger.
fn penalties() -> Vec<f64> {
    PENALTY_STEPS.rev().map(|step| 10f64.powf(f64::from(step) / 4.0)).chain([0.0]).collect()
}

fn bases(study: &Study<'_>) -> Vec<Base> {
    let fills: &[Fill] = match (study.has_gaps, study.n_outputs()) {
        (false, _) => &[Fill::Level],
        (true, 1) => &[Fill::Ridge],
        _ => &[Fill::Ridge, Fill::Borrowed],
    };
    let banded =
        (study.features.map().block_names().len() > 1).then(|| (fills[fills.len() - 1], true));
    let scalings = |(fill, banded)| {
        [Scaling::Guarded, Scaling::Raw].map(|scaling| Base { fill, scaling, banded })
    };
    fills.iter().map(|&fill| (fill, false)).chain(banded).flat_map(scalings).collect()
}

fn pilot(fold: &Fold<'_>) -> Result<Pilot> {
    let (mut errors, mut best, mut last) = (Vec::<Vec<f64>>::new(), None, None);
    for base in bases(fold.study) {
        let rows = fold.prepared(base.fill)?;
        let layer = layers::of_base(&rows, base)?;
        rows.keep_views(&Vec::from_iter(&rows.learned.base_layers()));
        let view = rows.view(&layer)?;
        if last.replace((base.fill, layer.clone())) == Some((base.fill, layer)) {
            errors.extend_from_within(errors.len() - 1..);
            continue;
        }
        let tested = Tested::new(fold, &rows, &view)?;
        let own = tested.errors(view.coordinates.as_ref(), &filters(&view, &penalties()));
        let least = own[first_of_least(&own)];
        if best.as_ref().is_none_or(|&(error, _)| least < (1.0 - 1e-9) * error) {
            best = Some((least, (rows, view, tested)));
        }
        errors.push(own);
    }
    let best = best.filter(|_| fold.study.n_outputs() > 1);
    let bands =
        best.map(|(_, (rows, view, tested))| components::band_errors((&rows, &view), tested));
    Ok(Pilot { errors, bands: bands.transpose()?.unwrap_or_default() })
}

/// The recipes that the pilots of some folds call for, and how many of them are linear. Each
/// position always holds the same family, and the nonlinear ones come last.
fn recipes(visits: &Visits<'_>, pilots: &[&Pilot], nonlinear: bool) -> (Vec<Recipe>, usize) {
    let (study, bases, grid) = (visits.study, bases(visits.study), penalties());
    let errors: Vec<Vec<f64>> =
        (0..bases.len()).map(|k| totals(pilots.iter().map(|pilot| &pilot.errors[k]))).collect();
    // Tuned ridge on the best of the bases that are allowed.
    let ridge = |allowed: &dyn Fn(&Base) -> bool| {
        let tried = errors.iter().zip(&bases).flat_map(|(errors, base)| {
            errors.iter().map(|&error| if allowed(base) { error } else { f64::INFINITY })
        });
        let best = first_of_least(&tried.collect::<Vec<_>>());
        Recipe::new(bases[best / grid.len()], Rule::Filter(1.0), grid[best % grid.len()])
    };
    let (start, guarded) = (ridge(&|_| true), ridge(&|base| base.scaling == Scaling::Guarded));
    let mut recipes = vec![
        start.with(Layer::Plain, Rule::Mean),
        ridge(&|base| base.fill != Fill::Borrowed && !base.banded),
        ridge(&|base| base.scaling != start.base.scaling),
        start.clone(),
    ];
    if study.n_outputs() > 1 {
        let bands = Vec::from_iter(pilots.iter().map(|pilot| &pilot.bands));
        recipes.push(start.with(Layer::Plain, Rule::Components(components::mixtures(&bands))));
    }
    let independent = visits.folds.structure().is_independent() && !visits.folds.are_given();
    let (cautious, per_output) = ([1.0, CAUTION], |multiple| Rule::PerOutput { multiple });
    let multiples = &cautious[..if independent { 1 } else { 2 }];
    recipes
        .extend(multiples.iter().map(|&multiple| start.with(Layer::Plain, per_output(multiple))));
    if bases.iter().any(|base| base.banded) {
        recipes.extend(
            multiples
                .iter()
                .map(|&multiple| start.with(Layer::Blocks { alone: false }, per_output(multiple))),
        );
        let alone = [&start, &recipes[2]]
            .map(|own| own.with(Layer::Blocks { alone: true }, per_output(1.0)));
        recipes.extend(alone);
    }
    if study.n_features() > 1 {
        recipes.push(start.with(Layer::Relevance(Stage::Early), Rule::Filter(1.0)));
        recipes.extend(
            cautious
                .map(|multiple| start.with(Layer::Relevance(Stage::Late), Rule::Filter(multiple))),
        );
        recipes.push(start.with(Layer::Relevance(Stage::Pruned), Rule::Filter(1.0)));
        recipes.push(start.with(Layer::Smooth(SMOOTH_LENGTH), Rule::Filter(1.0)));
        recipes.push(guarded.with(Layer::Plain, Rule::Sparse));
    }
    let weighted = Recipe { weighted: true, ..guarded.clone() };
    recipes.extend([Rule::Sparse, per_output(1.0)].map(|rule| weighted.with(Layer::Plain, rule)));
    let linear = recipes.len();
    for metric in
        [Metric::Nothing, Metric::Inputs, Metric::Directions].into_iter().filter(|_| nonlinear)
    {
        recipes.extend(
            cautious.map(|multiple| guarded.with(Layer::Kernel(metric), Rule::Filter(multiple))),
        );
    }
    (recipes, linear)
}

/// Every recipe that these folds call for.
#[cfg(test)]
pub(crate) fn all_recipes(visits: &Visits<'_>) -> Result<Vec<Recipe>> {
    let pilots = visits.each(("trying ridge", false), |_, fold| pilot(fold))?;
    Ok(recipes(visits, &Vec::from_iter(&pilots), true).0)
}

/// The predictions of each recipe that is `wanted`.
fn predictions(
    fold: &Fold<'_>,
    recipes: &[Recipe],
    wanted: impl Fn(usize) -> bool,
) -> Result<Vec<Option<Arc<Mat<f64>>>>> {
    let mut bases = Vec::new();
    for recipe in recipes {
        bases.push(layers::of_base(&*fold.prepared(recipe.base.fill)?, recipe.base)?);
    }
    let mut done: Vec<(Recipe, Arc<Mat<f64>>)> = Vec::new();
    let predict = |k: usize| {
        let (recipe, part) = match recipes[k].learn(fold)? {
            Some(part) => (recipes[k].clone(), part),
            None => (recipes[k].plain(), recipes[k].plain().learn_or_plain(fold)?),
        };
        part.tidy(fold, &bases[k..]);
        let known =
            done.iter().find(|(known, _)| *known == recipe).map(|(_, known)| Ok(known.clone()));
        let predictions = known.unwrap_or_else(|| part.predict(fold).map(Arc::new))?;
        done.push((recipe, predictions.clone()));
        Ok(Some(predictions))
    };
    let mut predict = predict;
    (0..recipes.len()).map(|k| if wanted(k) { predict(k) } else { Ok(None) }).collect()
}

pub(super) fn choose(visits: &Visits<'_>, nonlinear: bool, validate: bool) -> Result<Choice> {
    let (study, folds) = (visits.study, visits.folds);
    let likely = Recipe::new(bases(study)[0], Rule::Filter(1.0), 0.0);
    let pilots = visits.each_beside(("trying ridge", true), |_, fold| pilot(fold), &[likely])?;
    let (all, linear) = recipes(visits, &Vec::from_iter(&pilots), nonlinear);
    let of_fold = |k: usize| {
        recipes(
            visits,
            &Vec::from_iter(visits.choosers(k).into_iter().map(|k| &pilots[k])),
            nonlinear,
        )
        .0
    };

    let (m, tested) =
        (study.n_outputs(), (0..folds.count()).map(|k| folds.test_rows(k).len()).sum::<usize>());
    let budget = KEPT_PREDICTIONS.max(2 * study.rows.len() * (study.n_features() + m));
    let keep = validate && tested * m * all.len() <= budget;
    let try_all = |k: usize, fold: &Fold<'_>| {
        let recipes = of_fold(k);
        let mut predictions = predictions(fold, &recipes, |_| true)?;
        let overlaps = Overlaps::new(
            &Judge::new(fold),
            &predictions.iter().flatten().map(Arc::as_ref).collect::<Vec<_>>(),
        );
        if !keep {
            let likely = validate.then(|| Blend::new(&[&overlaps], recipes.len(), 1.0));
            for (k, own) in predictions.iter_mut().enumerate() {
                let is_likely = likely.as_ref().is_some_and(|blend| blend.weights(k, m).is_some());
                own.take_if(|_| !(is_likely && recipes[k].is_costly()));
            }
        }
        Ok((overlaps, predictions))
    };
    let tried = visits.each_beside(("trying each family", validate && !keep), try_all, &all)?;
    let blend_of = |judges: Vec<usize>, count: usize| {
        let overlaps = Vec::from_iter(judges.iter().map(|&k| &tried[k].0));
        Blend::new(&overlaps, count, folds.times_tested(&judges))
    };
    let blend = blend_of(Vec::from_iter(0..folds.count()), all.len());
    let mut choice = Choice { flattered: visits.flatter(), ..Choice::default() };
    if validate {
        // The whole blend, tuned ridge, and then the linear blend if that is another.
        let blends = |k: usize| {
            let own = |count: usize| blend_of(visits.choosers(k), count);
            [own(all.len()), Blend::only(RIDGE, all.len())]
                .into_iter()
                .chain(nonlinear.then(|| own(linear)))
                .collect::<Vec<_>>()
        };
        let combined = match keep {
            true => twolayer_linalg::spread(folds.count(), |k| combine(&blends(k), &tried[k].1, m)),
            false => visits.each(("validating the blend", false), |k, fold| {
                let (blends, kept) = (blends(k), &tried[k].1);
                let is_used = |k: usize| blends.iter().any(|blend| blend.weights(k, m).is_some());
                let again = predictions(fold, &of_fold(k), |k| is_used(k) && kept[k].is_none())?;
                let all = again.into_iter().zip(kept).map(|(again, kept)| again.or(kept.clone()));
                Ok(combine(&blends, &Vec::from_iter(all), m))
            })?,
        };
        let mut held_out = [(); 3].map(|()| HeldOut::default());
        for (k, predictions) in
            combined.into_iter().enumerate().filter(|&(k, _)| visits.is_scored(k))
        {
            held_out
                .iter_mut()
                .zip(predictions)
                .for_each(|(all, own)| all.parts.push((folds.test_rows(k).to_vec(), own)));
        }
        let ([ours, ridge, linear], record) = (held_out, &mut choice.record);
        (record.gain_over_ridge, record.gain_stderr) = Some(gain(visits, &ours, &ridge)).unzip();
        (record.gain_over_linear, record.linear_gain_stderr) =
            nonlinear.then(|| gain(visits, &ours, &linear)).unzip();
        choice.held_out = Some(ours);
    }
    Ok(Choice { recipes: all, blend, ..choice })
}

/// The predictions of each blend.
fn combine(blends: &[Blend], predictions: &[Option<Arc<Mat<f64>>>], m: usize) -> Vec<Mat<f64>> {
    let of_blend = |blend: &Blend| {
        let mut sum = zeros(predictions.iter().flatten().next().map_or(0, |own| own.nrows()), m);
        for (k, own) in predictions.iter().enumerate() {
            own.iter()
                .zip(blend.weights(k, m))
                .for_each(|(own, weights)| add_weighted(&mut sum, own, &weights));
        }
        sum
    };
    blends.iter().map(of_blend).collect()
}

/// The share of the other's error that ours saves, and its standard error. The rows tell how much
/// the gain depends on which were tested, and the folds how much on which were trained on.
fn gain(visits: &Visits<'_>, ours: &HeldOut, other: &HeldOut) -> (f64, f64) {
    let (study, folds) = (visits.study, visits.folds);
    let (y, weights) = (study.y, &study.score_weights);
    let [ours, other] = [ours, other].map(|side| side.losses(y, weights, &side.scores(y, weights)));
    if other.total() < 1e-12 {
        return (0.0, 0.0);
    }
    // A row that several folds test goes with the first.
    let mut first_fold = vec![usize::MAX; y.nrows()];
    for k in (0..folds.per_repeat()).rev() {
        folds.test_rows(k).iter().for_each(|&row| first_fold[row] = k);
    }
    let by_fold = twolayer_resampling::gathered(folds.rows(), |row| first_fold[row]);
    let [of_rows, of_folds] =
        [folds.units(), by_fold].map(|units| ours.stderr_of_ratio(&other, &units));
    let ratio = ours.total() / other.total();
    // Folds share training rows, so their errors are correlated: Nadeau and Bengio's correction.
    let count = folds.per_repeat().max(2) as f64;
    (1.0 - ratio, of_rows.hypot(of_folds) * (1.0 + count / (count - 1.0)).sqrt())
}
