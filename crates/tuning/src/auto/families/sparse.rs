//! An output often has a few strong inputs of its own, over many weak ones. With ridge as the model
//! of the weak ones, each step adds the posterior mean of one more strong effect, whose place is
//! uncertain and which may not exist.

use faer::{Mat, MatRef};
use twolayer_linalg::{
    column_dots, column_mut, dot, multiply_add, multiply_into, product, scale_rows, zeros,
};

use super::Pilot;
use crate::auto::basis::{Basis, Projection};
use crate::auto::study::{Fold, Sample, Study};
use crate::auto::total::Total;
use crate::auto::{Candidate, Title, WholeBasis, best};
use crate::error::Result;

const STEPS: usize = 8;
/// The strong effects take over part of the signal, so ridge is left with a larger penalty.
const PENALTY_MULTIPLE: f64 = 3.0;
/// The prior variance of an effect, as a multiple of the variance with which it is measured.
const EFFECT_SIZE: f64 = 10.0;
/// Above this many operations in a step, two steps on one fold must first show a gain.
const COSTLY_STEP: usize = 1 << 25;

/// The folds, with standardised inputs.
#[derive(Clone, Copy)]
pub(super) struct Background<'a> {
    pub(super) projections: &'a [Projection],
    pub(super) bases: &'a [Basis],
    /// Of the training rows in each fold.
    pub(super) weights: Option<&'a [Vec<f64>]>,
    /// Ridge's best.
    pub(super) penalty: f64,
}

pub(super) fn propose<'a>(
    study: &'a Study<'a>,
    pilot: &Pilot,
    earlier: &[Candidate<'a>],
) -> Result<Vec<Candidate<'a>>> {
    let (start, layer) = (&pilot.standardised, pilot.standardised.layer.clone());
    let background = Background {
        projections: &start.projections,
        bases: &pilot.bases,
        weights: None,
        penalty: start.penalty,
    };
    let title = ("sparse", "a few strong inputs for each output, over ridge");
    Ok(Vec::from_iter(with_effects(study, title, background, earlier, move |total| {
        total.basis(&layer)
    })?))
}

pub(super) fn with_effects<'a>(
    study: &Study<'_>,
    title: Title,
    background: Background<'_>,
    earlier: &[Candidate<'_>],
    basis: impl WholeBasis + 'a,
) -> Result<Option<Candidate<'a>>> {
    if study.n_features() == 1 || !background.is_promising(study, earlier) {
        return Ok(None);
    }
    let residuals = study
        .map_folds(background.weights, |index, fold| Ok(background.held_out(index, fold, STEPS)))?;
    let penalty = background.penalty;
    let refit = Box::new(move |total: &mut Total<'_>, weight| {
        let (sample, basis) = basis(total)?;
        let search = Search::new(&sample, &basis, penalty);
        total.add(&sample, weight, |y| {
            let (effects, background) = search.run(y, STEPS);
            effects + basis.coefficients(&sample, background)
        });
        Ok(())
    });
    Ok(Some(Candidate { title, residuals, refit }))
}

impl Background<'_> {
    /// Whether moving from the best candidate so far towards this one lowers the error on the last
    /// fold, by two standard errors.
    fn is_promising(self, study: &Study<'_>, earlier: &[Candidate<'_>]) -> bool {
        let last = self.projections.len() - 1;
        let (rank, m) = self.projections[last].coordinates.shape();
        if rank * m * study.n_features() <= COSTLY_STEP {
            return true;
        }
        let fold = study.fold(last, self.weights.map(|weights| weights[last].as_slice()));
        let best = &best(earlier).residuals[last];
        let change = best - self.held_out(last, &fold, 2);
        let slopes = column_dots(best.as_ref(), change.as_ref());
        slopes.iter().sum::<f64>() > 2.0 * dot(&slopes, &slopes).sqrt().min(change.norm_l2())
    }

    fn held_out(self, index: usize, fold: &Fold, steps: usize) -> Mat<f64> {
        let (search, y) =
            (Search::new(&fold.training, &self.bases[index], self.penalty), &fold.training.y);
        let (mut residuals, reach) = (fold.test_y.clone(), self.projections[index].reach.as_ref());
        let batch = ((1 << 20) / fold.test_x.ncols()).max(64);
        for start in (0..y.ncols()).step_by(batch) {
            let count = batch.min(y.ncols() - start);
            let (effects, ridge) = search.run(y.subcols(start, count), steps);
            multiply_add(
                residuals.subcols_mut(start, count),
                fold.test_x.as_ref(),
                effects.as_ref(),
                -1.0,
            );
            multiply_add(residuals.subcols_mut(start, count), reach, ridge.as_ref(), -1.0);
        }
        residuals
    }
}

/// The regression in coordinates where ridge's signal and the noise together are white.
struct Search<'a> {
    basis: &'a Basis,
    freedom: f64,
    /// What whitens each direction.
    roots: Vec<f64>,
    inputs: Mat<f64>,
    /// For each input: the posterior variance of its effect over σ², and its log prior odds.
    priors: Vec<(f64, f64)>,
}

impl<'a> Search<'a> {
    fn new(sample: &Sample, basis: &'a Basis, penalty: f64) -> Self {
        let roots: Vec<f64> = basis
            .values
            .iter()
            .map(|value| (1.0 + value / (PENALTY_MULTIPLE * penalty)).sqrt().recip())
            .collect();
        let mut inputs = product(basis.left.transpose(), sample.x.as_ref());
        scale_rows(inputs.as_mut(), &roots);
        let (precisions, d) =
            (column_dots(inputs.as_ref(), inputs.as_ref()), inputs.ncols() as f64);
        let prior_precision = (precisions.iter().sum::<f64>() / d / EFFECT_SIZE).max(1e-30);
        let prior = |precision: &f64| {
            (
                (precision + prior_precision).recip(),
                -d.ln() - 0.5 * (precision / prior_precision).ln_1p(),
            )
        };
        Self {
            basis,
            freedom: sample.freedom,
            roots,
            priors: precisions.iter().map(prior).collect(),
            inputs,
        }
    }

    /// The strong effects, and the coordinates of ridge's fit to what they leave.
    fn run(&self, y: MatRef<'_, f64>, steps: usize) -> (Mat<f64>, Mat<f64>) {
        let mut residuals = self.basis.coordinates(y);
        let outside = |j: usize| {
            (y.col(j).squared_norm_l2() - residuals.col(j).squared_norm_l2())
                .max(1e-14 * self.freedom + 1e-30)
        };
        let outside: Vec<f64> = (0..y.ncols()).map(outside).collect();
        scale_rows(residuals.as_mut(), &self.roots);
        let (mut effects, mut step) =
            (zeros(self.priors.len(), y.ncols()), zeros(self.priors.len(), y.ncols()));
        let mut odds = vec![0.0; self.priors.len()];
        for _ in 0..steps {
            multiply_into(step.as_mut(), self.inputs.transpose(), residuals.as_ref(), 1.0);
            for (j, outside) in outside.iter().enumerate() {
                let half_precision =
                    0.5 * self.freedom / (residuals.col(j).squared_norm_l2() + outside);
                let scores = column_mut(&mut step, j);
                for ((odds, score), (variance, prior)) in
                    odds.iter_mut().zip(&*scores).zip(&self.priors)
                {
                    *odds = prior + half_precision * variance * score * score;
                }
                // Zero stands for the log odds of no further effect.
                let top = odds.iter().copied().fold(0.0, f64::max);
                odds.iter_mut().for_each(|odds| *odds = (*odds - top).max(-100.0).exp());
                let total = odds.iter().sum::<f64>() + (-top).exp();
                for ((score, odds), (variance, _)) in scores.iter_mut().zip(&odds).zip(&self.priors)
                {
                    *score *= variance * odds / total;
                }
            }
            effects += &step;
            multiply_add(residuals.as_mut(), self.inputs.as_ref(), step.as_ref(), -1.0);
        }
        scale_rows(
            residuals.as_mut(),
            &self.roots.iter().map(|root| root.recip() - root).collect::<Vec<_>>(),
        );
        (effects, residuals)
    }
}
