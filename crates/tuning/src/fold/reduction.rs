//! From a study to its moments, and from those to any fold.

use std::collections::HashMap;
use std::sync::Arc;

use twolayer_linalg::{spread, try_spread};
use twolayer_model::Filling;
use twolayer_resampling::{Folds, gathered};
use twolayer_spectral::{Layer, Moments, Regression, Route, Sample, Source, Summary};

use super::rows::Fold;
use crate::error::Result;
use crate::monitor::Watch;
use crate::study::Study;

/// Fewer cells than this stay as they are: that costs nothing, and keeps a few more digits.
const LEAST_SUMMARISED_CELLS: usize = 1 << 14;
/// Rows are summarised so many at a time for each feature, or fewer if they would have more cells.
const CHUNK_ROWS_PER_FEATURE: usize = 16;
const CHUNK_CELLS: usize = 1 << 22;
/// The summaries of chunks are merged whenever they hold about so many cells.
const UNMERGED_CELLS: usize = 1 << 24;

/// The layers that fits will start from, given the scales of the features.
pub(crate) type StartingLayers = fn(&[f64]) -> Vec<Layer>;

/// The moments of all rows. The folds share them, unless each must learn from its own rows alone.
pub(crate) struct Reduction<'a> {
    study: &'a Study<'a>,
    layers: StartingLayers,
    whole: Reduced<'a>,
    is_shared: bool,
}

struct Reduced<'a> {
    moments: Arc<Moments<'a>>,
    filling: Filling,
    std_devs: Arc<Vec<f64>>,
}

impl<'a> Reduction<'a> {
    /// For the last fit, and for these folds if there are any.
    pub(crate) fn new(
        study: &'a Study<'a>,
        folds: Option<&Folds>,
        layers: StartingLayers,
    ) -> Result<Self> {
        let has_lags = study.features.map().schema().lags().is_some();
        // A fold fills the gaps of its inputs from its own training rows.
        let may_share = !study.features.lacks_numbers() && (study.treatment.blend || !has_lags);
        let shared = folds.filter(|folds| may_share && !folds.is_partial());
        let sets = unparted(&study.weighted_rows(&study.rows)?, shared, study.y.nrows());
        let whole = Reduced::new(study, [&study.rows, &[]], sets, layers)?;
        Ok(Self { study, layers, whole, is_shared: shared.is_some() })
    }

    /// The scale of each feature.
    pub(crate) fn std_devs(&self) -> &[f64] {
        &self.whole.std_devs
    }

    /// The fold of all rows.
    pub(crate) fn last(&self) -> Result<Fold<'a>> {
        self.whole.fold(self.study, &self.study.rows, &[])
    }

    /// One of the folds that it was made for.
    pub(crate) fn fold(&self, folds: &Folds, fold: usize) -> Result<Fold<'a>> {
        let (training, test) = (folds.training_rows(fold), folds.test_rows(fold));
        match self.is_shared {
            true => self.whole.fold(self.study, &training, test),
            false => Fold::apart(self.study, [&training, test], self.layers),
        }
    }
}

impl<'a> Fold<'a> {
    /// The fold of these training rows and test rows, from moments of its own.
    pub(crate) fn apart(
        study: &'a Study<'a>,
        [training, test]: [&[usize]; 2],
        layers: StartingLayers,
    ) -> Result<Self> {
        Reduced::new(study, [training, test], vec![study.weighted_rows(training)?], layers)?
            .fold(study, training, test)
    }

    /// The same rows, with each training weight times its factor. What it gathers goes with the
    /// level of this fold.
    pub(crate) fn reweighted(&self, factors: &[f64]) -> Result<Self> {
        if self.sample.moments().route() != Route::Summarised {
            return Ok(self.with_sample(self.sample.reweighted(factors)?));
        }
        let mut regression = regression(self.study, self.filling.clone());
        self.rows.iter().zip(factors).for_each(|(&row, factor)| regression.weights[row] *= factor);
        let moments =
            summarised(regression, std::slice::from_ref(&self.rows), 1, self.study.watch)?;
        Ok(self.with_sample(Sample::new(Arc::new(moments), &self.rows, &[])?))
    }
}

fn regression<'a>(study: &'a Study<'a>, filling: Filling) -> Regression<'a> {
    Regression {
        x: Box::new(study.features.filled(filling)),
        y: study.y,
        weights: study.weights.clone(),
        intercept: study.treatment.intercept,
        covariates: study.covariates.clone(),
    }
}

/// These rows of so many, in the sets that no fold parts.
fn unparted(rows: &[usize], folds: Option<&Folds>, n_rows: usize) -> Vec<Vec<usize>> {
    let Some(folds) = folds else { return vec![rows.to_vec()] };
    let (mut labels, mut known) = (vec![0; n_rows], HashMap::new());
    for fold in 0..folds.count() {
        for &row in folds.test_rows(fold) {
            let next = known.len() + 1;
            labels[row] = *known.entry((fold, labels[row])).or_insert(next);
        }
    }
    gathered(rows, |row| labels[row])
}

impl<'a> Reduced<'a> {
    /// Centred on the training rows, whose weighted ones are in these sets.
    fn new(
        study: &'a Study<'a>,
        [training, test]: [&[usize]; 2],
        mut sets: Vec<Vec<usize>>,
        layers: StartingLayers,
    ) -> Result<Self> {
        let (rows, d) = (study.weighted_rows(training)?, study.n_features());
        let filling = study.features.filling(training, &study.given_weights)?;
        let (regression, centred_on) = (regression(study, filling.clone()), sets.len());
        sets.extend(study.weighted_rows(test));
        let needs_rows =
            study.has_gaps || study.treatment.kernel || rows.len() * d < LEAST_SUMMARISED_CELLS;
        let moments = match (
            &study.summaries,
            Route::for_size(rows.len(), d, (!needs_rows).then_some(sets.len())),
        ) {
            (Some(summaries), _) => {
                let sets =
                    Vec::from_iter(summaries.sets.iter().map(|(row, summary)| (*row, summary)));
                Moments::of_summaries(regression, &sets, sets.len())
            }
            (None, Route::Summarised) => summarised(regression, &sets, centred_on, study.watch)?,
            (None, route) => Moments::of_rows(regression, &rows, route),
        };
        let (std_devs, mut all) = (moments.std_devs(&rows)?, [training, test].concat());
        all.sort_unstable();
        study.watch.check()?;
        let layers = match study.rotation.filter(|_| study.treatment.blend) {
            Some(rotation) => rotation.layers(&std_devs),
            None => layers(&std_devs),
        };
        let moments = moments.with_kernels(&all, &layers, &study.blocks);
        Ok(Self { moments: Arc::new(moments), filling, std_devs: Arc::new(std_devs) })
    }

    fn fold(&self, study: &'a Study<'a>, training: &[usize], test: &[usize]) -> Result<Fold<'a>> {
        study.watch.check()?;
        let rows = study.weighted_rows(training)?;
        let sample = Sample::new(self.moments.clone(), &rows, test)?;
        Ok(Fold {
            study,
            sample,
            rows,
            test_rows: test.to_vec(),
            filling: self.filling.clone(),
            std_devs: self.std_devs.clone(),
        })
    }
}

/// The sample of all rows of any regression without gaps. Its inputs are read once.
pub(crate) fn reduce_apart<'a>(
    mut regression: Regression<'a>,
    watch: &Watch<'_>,
) -> Result<Sample<'a>> {
    let rows = Vec::from_iter(0..regression.x.n_rows());
    let moments = match Route::for_size(rows.len(), regression.x.n_columns(), Some(1)) {
        Route::Summarised => summarised(regression, std::slice::from_ref(&rows), 1, watch)?,
        route => {
            regression.x = Box::new(regression.x.rows(&rows));
            Moments::of_rows(regression, &rows, route)
        }
    };
    Ok(Sample::new(Arc::new(moments), &rows, &[])?)
}

/// The moments of these sets of rows, of which so many give the centre.
fn summarised<'a>(
    regression: Regression<'a>,
    sets: &[Vec<usize>],
    centred_on: usize,
    watch: &Watch<'_>,
) -> Result<Moments<'a>> {
    let summaries = summaries(&regression, sets, watch)?;
    let sets = Vec::from_iter(sets.iter().map(|rows| rows[0]).zip(&summaries));
    Ok(Moments::of_summaries(regression, &sets, centred_on))
}

/// The summary of each of these sets of rows. No set is copied whole.
pub(crate) fn summaries(
    regression: &Regression<'_>,
    sets: &[Vec<usize>],
    watch: &Watch<'_>,
) -> Result<Vec<Summary>> {
    let mut summaries = vec![None; sets.len()];
    if regression.x.is_sparse() {
        summaries = try_spread(sets.len(), |set| {
            let rows = watch.check().map(|()| &sets[set])?;
            let summarise =
                |x| Summary::of_sparse(x, regression.y.rows(rows), &weights_of(regression, rows));
            Result::Ok(regression.x.sparse_rows(rows).and_then(summarise))
        })?;
    }
    let (d, m) = (regression.x.n_columns(), regression.y.ncols());
    let height = (CHUNK_ROWS_PER_FEATURE * d.max(128)).min(CHUNK_CELLS / (d + m)).max(4 * d);
    let of_set = |set: usize| {
        let even_height = sets[set].len().div_ceil(sets[set].len().div_ceil(height));
        sets[set].chunks(even_height).map(move |rows| (set, rows))
    };
    let chunks =
        Vec::from_iter((0..sets.len()).filter(|&set| summaries[set].is_none()).flat_map(of_set));
    for round in chunks.chunks((UNMERGED_CELLS / (d * (d + m))).max(4)) {
        let parts = try_spread(round.len(), |k| {
            let (set, rows) = watch.check().map(|()| round[k])?;
            let weights = Some(weights_of(regression, rows))
                .filter(|all| all.iter().any(|&weight| weight != 1.0));
            Result::Ok((
                set,
                Summary::of(regression.x.rows(rows), regression.y.rows(rows), weights.as_deref()),
            ))
        })?;
        let by_set = Vec::from_iter(parts.chunk_by(|a, b| a.0 == b.0));
        let merged = spread(by_set.len(), |k| {
            let earlier = summaries[by_set[k][0].0].iter();
            match Vec::from_iter(earlier.chain(by_set[k].iter().map(|part| &part.1))).as_slice() {
                [only] => Summary::clone(only),
                parts => Summary::merge(parts),
            }
        });
        by_set
            .iter()
            .zip(merged)
            .for_each(|(parts, summary)| summaries[parts[0].0] = Some(summary));
    }
    Ok(summaries.into_iter().flatten().collect())
}

fn weights_of(regression: &Regression<'_>, rows: &[usize]) -> Vec<f64> {
    rows.iter().map(|&row| regression.weights[row]).collect()
}
