//! Where a fold's training outputs are missing, and how to make ridge ignore those cells.

use faer::Mat;
use twolayer_linalg::{column, column_mut, select_columns, select_rows, try_spread, zeros};
use twolayer_spectral::{Gaps, Hat, Pattern, Standard, patterns};

use super::rows::Fold;
use super::targets::Fill;
use crate::error::Result;

pub(crate) struct Holes {
    pub(crate) patterns: Vec<Pattern>,
    /// For each pattern, the share of the weight that is on its observed rows.
    pub(crate) shares: Vec<f64>,
    /// For each output, its pattern.
    pub(crate) pattern_of: Vec<usize>,
    /// The fill with what the intercept and the covariates predict.
    pub(crate) level: Fill,
}

impl Holes {
    /// There are none if the study has no gaps.
    pub(crate) fn of(fold: &Fold<'_>) -> Result<Option<Self>> {
        let (study, all) = (fold.study, fold.all_outputs());
        if !study.has_gaps {
            return Ok(None);
        }
        let (y, weights) = (
            fold.sample.training_outputs(&all),
            Vec::from_iter(fold.rows.iter().map(|&row| study.weights[row])),
        );
        let (patterns, mut pattern_of) = (patterns(&y), vec![0; all.len()]);
        for (k, pattern) in patterns.iter().enumerate() {
            pattern.outputs.iter().for_each(|&j| pattern_of[j] = k);
        }
        let total: f64 = weights.iter().sum();
        let share = |pattern: &Pattern| {
            (1.0 - pattern.missing.iter().map(|&i| weights[i]).sum::<f64>() / total).max(0.0)
        };
        let means = Standard::in_place(y, Some(&weights)).means;
        let cells = all.iter().map(|&j| {
            let count = patterns[pattern_of[j]].missing.len();
            // The centre may come from a test row, so an output without a training cell is taken as zero.
            let has_mean = study.treatment.intercept && count < fold.rows.len();
            vec![if has_mean { means[j] } else { -fold.sample.moments().output_centre()[j] }; count]
        });
        let level = Fill { cells: cells.collect(), ..Fill::default() };
        let mut holes =
            Self { shares: patterns.iter().map(share).collect(), patterns, pattern_of, level };
        if !study.covariates.is_empty() {
            let gaps = Gaps::new(
                fold.sample.unpenalised().basis(),
                zeros(fold.rows.len(), 0).as_ref(),
                &[],
            );
            holes.level = completed(fold, &holes, &gaps, |_| f64::INFINITY)?;
        }
        let std_devs =
            fold.bare_targets(&holes.level, &all).std_devs.into_iter().zip(&holes.pattern_of);
        holes.level.std_devs = std_devs
            .map(|(filled, &k)| filled / holes.shares[k].max(f64::MIN_POSITIVE).sqrt())
            .collect();
        Ok(Some(holes))
    }

    /// The training rows in which an output is missing.
    pub(crate) fn missing(&self, output: usize) -> &[usize] {
        &self.patterns[self.pattern_of[output]].missing
    }

    /// H at a total penalty, for these outputs, which are in the order of their patterns.
    pub(super) fn hat(&self, gaps: &Gaps, total_penalty: f64, outputs: &[usize]) -> Hat {
        gaps.hat(total_penalty, self.runs(outputs).map(|(_, run)| self.missing(run[0]).len()))
    }

    /// Such outputs, cut where their pattern changes, each run with the position of its first.
    pub(super) fn runs<'o>(
        &self,
        outputs: &'o [usize],
    ) -> impl Iterator<Item = (usize, &'o [usize])> {
        let runs = outputs.chunk_by(|&a, &b| self.pattern_of[a] == self.pattern_of[b]);
        runs.scan(0, |start, run| Some((std::mem::replace(start, *start + run.len()), run)))
    }

    /// Changes the missing cells of such outputs so that H ignores them.
    pub(super) fn complete(&self, hat: &Hat, y: &mut Mat<f64>, outputs: &[usize]) -> Result<()> {
        let residuals = hat.residuals(select_columns(y.as_ref(), outputs).as_ref());
        let runs =
            Vec::from_iter(self.runs(outputs).filter(|(_, run)| !self.missing(run[0]).is_empty()));
        let excesses = try_spread(runs.len(), |k| {
            let (start, run) = runs[k];
            let rows = self.missing(run[0]);
            hat.missing(rows).map(|missing| {
                missing.excess(&select_rows(residuals.subcols(start, run.len()), rows))
            })
        })?;
        for ((_, run), excess) in runs.into_iter().zip(excesses) {
            for (k, &j) in run.iter().enumerate() {
                let values = column_mut(y, j);
                self.missing(j)
                    .iter()
                    .zip(column(&excess, k))
                    .for_each(|(&i, excess)| values[i] -= excess);
            }
        }
        Ok(())
    }

    /// The fill that takes the level's targets, which are in these units, from one matrix to another.
    pub(super) fn fill(
        &self,
        fold: &Fold<'_>,
        units: &[f64],
        before: &Mat<f64>,
        after: &Mat<f64>,
    ) -> Fill {
        let (mut fill, unpenalised) = (self.level.clone(), fold.sample.unpenalised());
        for (j, cells) in fill.cells.iter_mut().enumerate() {
            for (cell, &i) in cells.iter_mut().zip(self.missing(j)) {
                *cell += (after[(i, j)] - before[(i, j)]) * units[j] / unpenalised.root(i);
            }
        }
        fill
    }
}

/// The fill with which ridge, at each pattern's total penalty, is ridge on the observed rows.
pub(crate) fn completed(
    fold: &Fold<'_>,
    holes: &Holes,
    gaps: &Gaps,
    total_penalty: impl Fn(usize) -> f64,
) -> Result<Fill> {
    let targets = fold.bare_targets(&holes.level, &fold.all_outputs());
    let (mut y, mut order) = (targets.outputs.clone(), Vec::from_iter(0..holes.patterns.len()));
    order.retain(|&k| !holes.patterns[k].missing.is_empty());
    order.sort_by(|&a, &b| total_penalty(a).total_cmp(&total_penalty(b)));
    for alike in order.chunk_by(|&a, &b| total_penalty(a) == total_penalty(b)) {
        fold.study.watch.check()?;
        let outputs =
            Vec::from_iter(alike.iter().flat_map(|&k| holes.patterns[k].outputs.iter().copied()));
        holes.complete(&holes.hat(gaps, total_penalty(alike[0]), &outputs), &mut y, &outputs)?;
    }
    Ok(holes.fill(fold, &targets.units, &targets.outputs, &y))
}
