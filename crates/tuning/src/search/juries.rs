//! Whose errors choose the settings with which a fold is scored.
//!
//! A fold must not be scored with settings that its own test rows chose. So it gets those of its
//! *jury*: the folds that test on its training rows. Very many folds sit in a few *benches*, whose
//! errors are added up, so that the work grows only as their number.

use std::ops::Range;

use twolayer_resampling::Folds;

use crate::constants::MAX_BENCHES;

pub(crate) struct Juries {
    /// The folds of each bench.
    pub(super) benches: Vec<Range<usize>>,
    /// The benches of each jury. The first has them all, and chooses for the last fit.
    pub(super) juries: Vec<Vec<usize>>,
    /// For each fold: its jury, and whether its predictions are reported.
    of_fold: Vec<(usize, bool)>,
}

impl Juries {
    pub(crate) fn new(folds: &Folds) -> Self {
        let per_repeat = folds.per_repeat();
        let is_partition = folds.times_tested(&Vec::from_iter(0..per_repeat)) <= 1.0;
        let count = if is_partition { per_repeat.min(MAX_BENCHES) } else { per_repeat };
        let of_repeat = |first: usize| {
            (0..count)
                .map(move |k| first + k * per_repeat / count..first + (k + 1) * per_repeat / count)
        };
        let benches = Vec::from_iter((0..folds.count()).step_by(per_repeat).flat_map(of_repeat));
        let advisers = |bench: &Range<usize>| {
            let ends = [bench.start, bench.end - 1].map(|fold| folds.within_training_rows(fold));
            let advises = |fold: usize| {
                !bench.contains(&fold)
                    && ends.iter().all(|within| within.binary_search(&fold).is_ok())
            };
            Vec::from_iter((0..benches.len()).filter(|&other| benches[other].clone().all(advises)))
        };
        let advisers = Vec::from_iter(benches.iter().map(advisers));
        let (mut juries, mut of_fold) = (vec![Vec::from_iter(0..benches.len())], Vec::new());
        for (k, (bench, of_bench)) in benches.iter().zip(&advisers).enumerate() {
            // The first forward fold has no advisers, and later ones must not choose for it. It only
            // advises them. Any other fold without advisers takes the settings of all.
            let is_scored = !of_bench.is_empty() || !advisers.iter().any(|of| of.contains(&k));
            let jury = match (of_bench.is_empty(), is_scored) {
                (true, true) => 0,
                (is_alone, _) => {
                    juries.push(if is_alone { vec![k] } else { of_bench.clone() });
                    juries.len() - 1
                }
            };
            of_fold.extend(bench.clone().map(|_| (jury, is_scored)));
        }
        Self { benches, juries, of_fold }
    }

    pub(super) fn of(&self, fold: usize) -> usize {
        self.of_fold[fold].0
    }

    pub(crate) fn is_scored(&self, fold: usize) -> bool {
        self.of_fold[fold].1
    }

    /// Whether some fold is scored on rows that helped to choose its settings.
    pub(super) fn flatter(&self) -> bool {
        self.of_fold.iter().any(|&(jury, _)| jury == 0)
    }

    /// The folds that sit on a jury.
    pub(super) fn folds_of(&self, jury: usize) -> Vec<usize> {
        self.juries[jury].iter().flat_map(|&bench| self.benches[bench].clone()).collect()
    }

    /// Those of some things, one for each bench, that belong to a jury.
    pub(super) fn seated<'t, T>(&self, jury: usize, by_bench: &'t [T]) -> Vec<&'t T> {
        self.juries[jury].iter().map(|&bench| &by_bench[bench]).collect()
    }

    /// One thing for each bench, from one for each fold.
    pub(super) fn merged<T>(&self, by_fold: Vec<T>, merge: impl Fn(T, &T) -> T) -> Vec<T> {
        let mut by_fold = by_fold.into_iter();
        self.benches
            .iter()
            .filter_map(|bench| {
                by_fold.by_ref().take(bench.len()).reduce(|sum, next| merge(sum, &next))
            })
            .collect()
    }
}
