//! Going through the folds, more than once.

use std::sync::Arc;

use twolayer_linalg::{threads, try_spread};
use twolayer_spectral::Summary;

use crate::Folds;
use crate::error::Result;
use crate::fold::Fold;
use crate::learned::Learned;
use crate::memo::Memo;
use crate::recipe::Recipe;
use crate::study::Study;
use crate::training::Route;
use twolayer_resampling::gathered;

/// Folds stay prepared between visits while their rows have no more cells than this in all.
const KEPT_CELLS: usize = 1 << 22;
/// Their decompositions stay while they have no more than this, or twice as many as the data.
const KEPT_DECOMPOSITION_CELLS: usize = 1 << 23;
/// Tasks run side by side while their rows have no more cells than this. The products of a larger
/// one keep the other cores busy.
const CELLS_AT_A_TIME: usize = 1 << 26;
/// From this many rows for each feature on, folds merge summaries of the blocks that they share.
const MERGED_ROWS_PER_FEATURE: usize = 12;

/// Runs tasks that each hold about so many cells, and hands on their results in order.
pub(crate) fn side_by_side<T: Send>(
    (count, cells): (usize, usize),
    task: impl Fn(usize) -> Result<T> + Sync,
    mut take: impl FnMut(usize, T),
) -> Result<()> {
    let at_a_time = (CELLS_AT_A_TIME / cells.max(1)).max(1);
    for first in (0..count).step_by(at_a_time) {
        let results = try_spread(at_a_time.min(count - first), |k| task(first + k))?;
        (first..).zip(results).for_each(|(k, result)| take(k, result));
    }
    Ok(())
}

pub(crate) struct Visits<'a> {
    pub(crate) study: &'a Study<'a>,
    pub(crate) folds: &'a Folds,
    /// For each fold, those whose errors choose its settings.
    advisers: Vec<Vec<usize>>,
    /// On tall data: the first row and the summary of each set of rows that no fold parts.
    blocks: Vec<(usize, Summary)>,
    kept: Memo<usize, Fold<'a>>,
    /// For each fold, and then for that of all rows.
    learned: Vec<Arc<Learned>>,
}

impl<'a> Visits<'a> {
    /// Unless they will be `visited`, nothing is prepared for the folds.
    pub(crate) fn new(study: &'a Study<'a>, folds: &'a Folds, visited: bool) -> Result<Self> {
        let advisers = (0..folds.count()).map(|fold| folds.within_training_rows(fold)).collect();
        let (blocks, kept) = Default::default();
        let learned = (0..=folds.count()).map(|_| Arc::default()).collect();
        let mut visits = Self { study, folds, advisers, blocks, kept, learned };
        let has_lags = study.features.map().schema().lags().is_some();
        if visited
            && !(study.has_gaps || has_lags)
            && study.active.len() >= MERGED_ROWS_PER_FEATURE * study.n_features()
        {
            // A bit for each fold that trains on the row.
            let mut roles = vec![0_u64; study.y.nrows()];
            for fold in 0..folds.count().min(64) {
                folds.training_rows(fold).into_iter().for_each(|row| roles[row] |= 1 << fold);
            }
            let rows: Vec<usize> =
                study.active.iter().copied().filter(|&row| study.weights[row] > 0.0).collect();
            let blocks = gathered(&rows, |row| roles[row]);
            if folds.count() <= 64 && blocks.len() <= folds.count() + 1 {
                visits.blocks = try_spread(blocks.len(), |k| {
                    Ok::<_, crate::TuningError>((blocks[k][0], study.summary(&blocks[k])?))
                })?;
            }
        }
        Ok(visits)
    }

    fn prepare(&self, fold: usize) -> Result<Fold<'a>> {
        let (rows, test_rows) = match fold < self.folds.count() {
            true => (self.folds.training_rows(fold), self.folds.test_rows(fold)),
            false => (self.study.rows.clone(), &[][..]),
        };
        let blocks = self.blocks.iter().filter(|(first, _)| rows.binary_search(first).is_ok());
        let blocks: Vec<&Summary> = blocks.map(|(_, summary)| summary).collect();
        let summary = (!blocks.is_empty()).then(|| Summary::merge(&blocks));
        let route = Route::for_size(rows.len(), self.study.n_features());
        Fold::new(self.study, (&rows, test_rows), (route, summary), self.learned[fold].clone())
    }

    /// The fold of all rows, for a blend.
    pub(crate) fn last(&self) -> Result<Fold<'a>> {
        self.prepare(self.folds.count())
    }

    /// Applies `work` to every fold. Unless there is to be another visit, each is dropped after it.
    pub(crate) fn each<T: Send>(
        &self,
        stage: (&'static str, bool),
        work: impl Fn(usize, &Fold<'a>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        self.each_beside(stage, work, &[])
    }

    /// The same, where a thread that would wait for the last fold prepares these recipes on all rows.
    pub(crate) fn each_beside<T: Send>(
        &self,
        (stage, again): (&'static str, bool),
        work: impl Fn(usize, &Fold<'a>) -> Result<T> + Sync,
        ahead: &[Recipe],
    ) -> Result<Vec<T>> {
        let (study, count) = (self.study, self.folds.count());
        let (n, width) = (study.active.len(), study.n_features() + study.n_outputs());
        let cells = width * if self.blocks.is_empty() { n } else { n / count };
        let budget = KEPT_DECOMPOSITION_CELLS.max(2 * n * width) / (count + 1);
        study.watch.stage(stage, count)?;
        let visit = |k: usize| {
            if k == count {
                let last = self.last()?;
                ahead.iter().try_for_each(|recipe| recipe.prepare(&last))?;
                self.learned[k].trim(budget);
                return Ok(None);
            }
            let fold: Arc<Fold<'a>> = self.kept.get(&k, || self.prepare(k))?;
            if !again || cells * count > KEPT_CELLS {
                self.kept.entries().retain(|(other, _)| *other != k);
            }
            let result = work(k, &fold)?;
            self.learned[k].trim(if again { budget } else { 0 });
            study.watch.step().map(|()| Some(result))
        };
        let has_spare = count % threads() != 0 && (count + 1) * cells <= CELLS_AT_A_TIME;
        let (tasks, mut results) =
            (count + usize::from(has_spare && !ahead.is_empty()), Vec::new());
        side_by_side((tasks, cells), visit, |_, result| results.extend(result))?;
        Ok(results)
    }

    /// The folds whose errors choose a fold's settings: its advisers if it has any. Otherwise all
    /// folds do, or the first forward fold itself, since later ones must not.
    pub(crate) fn choosers(&self, fold: usize) -> Vec<usize> {
        match self.advisers[fold].is_empty() {
            false => self.advisers[fold].clone(),
            true if self.is_scored(fold) => Vec::from_iter(0..self.folds.count()),
            true => vec![fold],
        }
    }

    /// Whether some fold is scored on rows that helped to choose its settings.
    pub(crate) fn flatter(&self) -> bool {
        (0..self.folds.count()).any(|fold| self.advisers[fold].is_empty() && self.is_scored(fold))
    }

    /// Whether a fold's predictions are reported when settings are chosen. Those of the first
    /// forward fold are not: it advises the others, and has no advisers itself.
    pub(crate) fn is_scored(&self, fold: usize) -> bool {
        !self.advisers[fold].is_empty() || !self.advisers.iter().any(|of| of.contains(&fold))
    }
}
