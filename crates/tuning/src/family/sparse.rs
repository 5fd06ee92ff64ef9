//! An output often has a few strong inputs of its own, over many weak ones. With ridge as the model
//! of the weak ones, each step adds the posterior mean of one more strong effect, whose place is
//! uncertain and which may not exist.
//!
//! With H the inputs behind the base's layer and t the total penalty, the weak effects and the noise
//! together have the covariance `K = I + HHᵀ/t`. An input's *score* is `hᵀK⁻¹r`, where r is what the
//! strong effects leave of an output. Ridge's coefficients for r are the scores over t.

use std::collections::BTreeSet;

use faer::{Mat, Scale};
use twolayer_linalg::{
    column, column_dots, column_mut, column_squares, copy, for_each_part, gram, multiply_add,
    product, scale_columns, scale_rows, scatter_rows, select_columns, select_rows,
    triangular_product, vectorised, zeros,
};
use twolayer_spectral::{Frame, Layer, Outputs, Sample};

use super::interface::{Family, Settings, Solver, Start, Title};
use crate::constants::{EFFECT_SIZE, EFFECT_SPAN, LEAST_INCLUSION, SPARSE_PENALTY, SPARSE_STEPS};
use crate::error::Result;
use crate::fold::{Batch, Fold};
use crate::learned::Learned;
use crate::study::Study;

/// On the dual route, `HᵀK⁻¹H` pays with at most so many inputs for each output and for each row.
const INPUTS_PER_OUTPUT: usize = 4;
const INPUTS_PER_ROW: usize = 4;
/// H of the test rows is kept if it is no larger than so many square matrices.
const KEPT_SQUARES: usize = 2;
/// Inputs are read this many at a time.
const PANEL_COLUMNS: usize = 256;

pub(super) struct Sparse;

impl Family for Sparse {
    fn variants(&self, study: &Study<'_>, _: &Settings) -> Vec<Title> {
        let title = Title("sparse", "a few strong inputs for each output, over ridge");
        Vec::from_iter((study.n_features() > 1).then_some(title))
    }

    fn learn<'a>(
        &self,
        start: &Start<'a>,
        _: &mut Learned,
        wanted: &[bool],
    ) -> Result<Option<Solver<'a>>> {
        let (base, total_penalty) =
            (start.settings.guarded.base, start.settings.guarded.usable_penalty);
        let effects = wanted[0]
            .then(|| Effects::new(&start.bases.fold, start.bases.layer(base), total_penalty))
            .transpose()?;
        Ok(effects.map(|effects| {
            Solver::new(move |batch: &Batch<'_, 'a>| {
                Ok(vec![Some(batch.finish(
                    base,
                    effects.gather(&batch.bases.fold.sample, &batch.targets(base).outputs),
                ))])
            })
        }))
    }
}

pub(super) struct Effects {
    total_penalty: f64,
    frame: Frame,
    /// L⁻¹, where LLᵀ is the matrix of ridge's equations.
    whitener: Mat<f64>,
    /// The inputs that have scores, and their weights in the layer.
    inputs: Vec<usize>,
    weights: Vec<f64>,
    /// H of the test rows, unless coefficients are gathered or it would be large.
    test: Option<Mat<f64>>,
    /// `HᵀK⁻¹H`, by which an effect changes the scores. Without it, they are found afresh.
    overlaps: Option<Mat<f64>>,
    /// For each input: the posterior variance of its effect over σ², and its log prior odds.
    variances: Vec<f64>,
    priors: Vec<f64>,
}

impl Effects {
    /// Given the total penalty of ridge alone.
    pub(super) fn new(fold: &Fold<'_>, layer: &Layer, of_ridge: f64) -> Result<Self> {
        let (sample, total_penalty, d) =
            (&fold.sample, SPARSE_PENALTY * of_ridge, layer.weights.len());
        let factor = sample.training_system(layer).factor(total_penalty)?;
        let (whitener, frame) = (factor.cholesky.into_whitener(), factor.frame);
        let inputs = frame.units().map_or_else(|| Vec::from_iter(0..d), <[_]>::to_vec);
        let weights = Vec::from_iter(inputs.iter().map(|&j| layer.weights[j]));
        let (is_primal, side) = (frame.units().is_some(), whitener.nrows());
        let keeps_whitened = !is_primal
            && d <= (INPUTS_PER_OUTPUT * fold.study.n_outputs()).min(INPUTS_PER_ROW * side);
        // A column for each input: its precision, its test rows, and L⁻¹h if that is kept.
        let keeps_test =
            !sample.gathers_coefficients() && sample.heights()[1] * d <= KEPT_SQUARES * side * side;
        let tested = if keeps_test { sample.heights()[1] } else { 0 };
        let mut read = zeros(1 + tested + if keeps_whitened { side } else { 0 }, inputs.len());
        for_each_part(read.as_mut(), PANEL_COLUMNS, |some, mut part| {
            let [x, test] = match (keeps_test, is_primal) {
                (true, _) => sample.columns(&inputs[some.clone()]),
                (false, false) => {
                    [sample.training_columns(&inputs[some.clone()]), zeros(0, some.len())]
                }
                (false, true) => return,
            };
            part.as_mut().subrows_mut(1, tested).copy_from(test.subrows(0, tested));
            if !is_primal {
                let whitened = triangular_product(whitener.as_ref(), true, x.as_ref());
                let squares =
                    column_squares(whitened.as_ref()).into_iter().zip(&weights[some.clone()]);
                squares.enumerate().for_each(|(k, (square, weight))| {
                    part[(0, k)] = total_penalty * square * weight
                });
                if keeps_whitened {
                    part.as_mut().subrows_mut(1 + tested, side).copy_from(whitened);
                }
            }
            scale_columns(part, &weights[some]);
        });
        let mut overlaps = match is_primal {
            true => {
                let mut overlaps = gram(whitener.as_ref());
                overlaps *= Scale(-total_penalty);
                (0..side).for_each(|k| overlaps[(k, k)] += 1.0);
                Some(overlaps)
            }
            false => keeps_whitened.then(|| gram(read.get(1 + tested.., ..))),
        };
        overlaps.iter_mut().for_each(|overlaps| *overlaps *= Scale(total_penalty));
        let precision =
            |k: usize| overlaps.as_ref().map_or(read[(0, k)], |all| all[(k, k)]).max(0.0);
        let prior_precision =
            ((0..inputs.len()).map(precision).sum::<f64>() / d as f64 / EFFECT_SIZE).max(1e-30);
        let variances =
            (0..inputs.len()).map(|k| (precision(k) + prior_precision).recip()).collect();
        let priors = (0..inputs.len())
            .map(|k| -(d as f64).ln() - 0.5 * (precision(k) / prior_precision).ln_1p())
            .collect();
        let test = keeps_test.then(|| copy(read.subrows(1, tested)));
        Ok(Self {
            total_penalty,
            frame,
            whitener,
            inputs,
            weights,
            test,
            overlaps,
            variances,
            priors,
        })
    }

    /// The scores of some outputs, and `yᵀK⁻¹y` for each.
    fn scan(&self, sample: &Sample<'_>, outputs: &Outputs) -> (Mat<f64>, Vec<f64>) {
        let whitened = triangular_product(
            self.whitener.as_ref(),
            true,
            Mat::as_ref(&self.frame.right(outputs)),
        );
        let mut solution = triangular_product(self.whitener.transpose(), false, whitened.as_ref());
        solution *= Scale(self.total_penalty);
        if self.frame.units().is_some() {
            let explained = column_squares(whitened.as_ref());
            return (
                solution,
                outputs.squares.iter().zip(explained).map(|(square, part)| square - part).collect(),
            );
        }
        let mut scores = sample.transposed_times(solution.as_ref());
        scale_rows(scores.as_mut(), &self.weights);
        (scores, column_dots(solution.as_ref(), outputs.y.as_ref()))
    }

    pub(super) fn gather(&self, sample: &Sample<'_>, outputs: &Outputs) -> Mat<f64> {
        let (mut scores, mut misfits) = self.scan(sample, outputs);
        let (mut effects, dof) =
            (zeros(scores.nrows(), scores.ncols()), sample.dof().max(1) as f64);
        let noise = |misfit: f64, j: usize| misfit.max(1e-13 * outputs.squares[j]) / dof;
        let (mut active, mut odds) = (
            Vec::from_iter((0..scores.ncols()).filter(|&j| outputs.squares[j] > 0.0)),
            self.priors.clone(),
        );
        if let Some(overlaps) = &self.overlaps {
            for j in active {
                let (scores, mut misfit) = (column_mut(&mut scores, j), misfits[j]);
                for _ in 0..SPARSE_STEPS {
                    let (found, goes_on) = self.next_effect(scores, noise(misfit, j), &mut odds);
                    for (k, effect) in found {
                        effects[(k, j)] += effect;
                        misfit -= effect * (2.0 * scores[k] - effect * overlaps[(k, k)]);
                        vectorised(
                            #[inline(always)]
                            || {
                                scores
                                    .iter_mut()
                                    .zip(column(overlaps, k))
                                    .for_each(|(score, overlap)| *score -= effect * overlap)
                            },
                        );
                    }
                    if !goes_on {
                        break;
                    }
                }
            }
        } else {
            let mut touched = BTreeSet::new();
            for _ in 0..SPARSE_STEPS {
                let changed = active.clone();
                active.retain(|&j| {
                    let (found, goes_on) =
                        self.next_effect(column(&scores, j), noise(misfits[j], j), &mut odds);
                    touched.extend(found.iter().map(|&(k, _)| k));
                    found.into_iter().for_each(|(k, effect)| effects[(k, j)] += effect);
                    goes_on
                });
                if changed.is_empty() {
                    break;
                }
                let rest = self.rest(
                    sample,
                    outputs,
                    &effects,
                    &Vec::from_iter(touched.iter().copied()),
                    &changed,
                );
                let (own_scores, own_misfits) = self.scan(sample, &rest);
                for (k, &j) in changed.iter().enumerate() {
                    column_mut(&mut scores, j).copy_from_slice(column(&own_scores, k));
                    misfits[j] = own_misfits[k];
                }
            }
        }
        faer::zip!(&mut effects, &scores)
            .for_each(|faer::unzip!(effect, score)| *effect += score / self.total_penalty);
        if let Some(test) = &self.test {
            return product(test.as_ref(), effects.as_ref());
        }
        let coefficients =
            self.frame.layer().backward(scatter_rows(&effects, &self.inputs, sample.n_features()));
        if sample.gathers_coefficients() {
            return coefficients;
        }
        let [_, predictions] = sample.times(coefficients.as_ref());
        predictions
    }

    /// What the effects, which lie at these inputs, leave of some of the outputs. On the dual route
    /// every input has a score.
    fn rest(
        &self,
        sample: &Sample<'_>,
        outputs: &Outputs,
        effects: &Mat<f64>,
        inputs: &[usize],
        some: &[usize],
    ) -> Outputs {
        let mut rest = select_columns(outputs.y.as_ref(), some);
        for inputs in inputs.chunks(PANEL_COLUMNS) {
            let mut coefficients =
                select_columns(select_rows(effects.as_ref(), inputs).as_ref(), some);
            scale_rows(
                coefficients.as_mut(),
                &Vec::from_iter(inputs.iter().map(|&j| self.weights[j])),
            );
            multiply_add(
                rest.as_mut(),
                sample.training_columns(inputs).as_ref(),
                coefficients.as_ref(),
                -1.0,
            );
        }
        sample.outputs(rest)
    }

    /// The posterior mean of one effect at each input where it may lie, and whether it is likely
    /// enough to look for another. The log odds of all inputs are left in `odds`.
    fn next_effect(
        &self,
        scores: &[f64],
        noise: f64,
        odds: &mut [f64],
    ) -> (Vec<(usize, f64)>, bool) {
        let half_precision = 0.5 / noise;
        let best = vectorised(
            #[inline(always)]
            || {
                let inputs = scores.iter().zip(&self.variances).zip(&self.priors);
                odds.iter_mut().zip(inputs).for_each(|(odds, ((score, variance), prior))| {
                    *odds = prior + half_precision * variance * score * score
                });
                let mut tops = [f64::MIN; twolayer_linalg::LANES];
                twolayer_linalg::lanes(odds, |lane, odds| {
                    tops[lane] = if odds > tops[lane] { odds } else { tops[lane] }
                });
                tops.into_iter().fold(f64::MIN, f64::max)
            },
        );
        // Zero stands for the log odds of no further effect.
        let (top, floor) = (best.max(0.0), (-EFFECT_SPAN).exp());
        let likely = odds.iter().enumerate().filter(|&(_, &odds)| odds > top - EFFECT_SPAN);
        let mut found = Vec::from_iter(likely.map(|(k, odds)| (k, (odds - top).exp() - floor)));
        let total = found.iter().map(|&(_, weight)| weight).sum::<f64>() + (-top).exp();
        found.iter_mut().for_each(|(k, weight)| *weight *= scores[*k] * self.variances[*k] / total);
        (found, best >= LEAST_INCLUSION.ln())
    }
}
