//! Outputs differ in how predictable they are, and in which layer suits them. Each gets its
//! posterior mean over a grid of layers and penalties. The prior over that grid is learned from all
//! outputs, so alike ones share their tuning, and a rare responsive one keeps its own.

use faer::{Mat, Scale};
use twolayer_linalg::{column, column_mut, product, scale_rows, select_columns, stack};
use twolayer_spectral::{Sample, Spectrum};

use super::interface::{Family, Settings, Solver, Start, Title, for_wanted};
use crate::constants::{
    LEAST_MASS, OWN_PENALTY_STEPS, PRIOR_FLOOR, PRIOR_OF_NOTHING, PRIOR_OUTPUTS, PRIOR_STEPS,
    PRIOR_WIDTH, TEACHING_OUTPUTS,
};
use crate::error::Result;
use crate::fold::{Base, Bases, Batch};
use crate::learned::Learned;
use crate::study::Study;

pub(super) struct PerOutput;

impl Family for PerOutput {
    fn variants(&self, _: &Study<'_>, settings: &Settings) -> Vec<Title> {
        vec![
            Title("per-output", "ridge with a penalty for each output");
            settings.multiples().len()
        ]
    }

    fn learn<'a>(
        &self,
        start: &Start<'a>,
        learned: &mut Learned,
        wanted: &[bool],
    ) -> Result<Option<Solver<'a>>> {
        let (base, multiples, wanted) =
            (start.settings.best.base, start.settings.multiples(), wanted.to_vec());
        let total_penalty = start.settings.best.usable_penalty;
        let prior = learned.list("per-output", || prior_on(&start.bases, base, total_penalty))?;
        Ok(Some(Solver::new(move |batch: &Batch<'_, 'a>| {
            let posterior = Posterior::on(batch, base, total_penalty)?.with_prior(&prior);
            for_wanted(&wanted, |k| {
                Ok(batch.finish(base, posterior.gather(&batch.bases.fold.sample, multiples[k])))
            })
        })))
    }

    fn is_spare(&self) -> bool {
        true
    }
}

/// The prior over the penalties of one base.
pub(super) fn prior_on(bases: &Bases<'_>, base: Base, total_penalty: f64) -> Result<Vec<f64>> {
    let batch = bases.batch(bases.fold.some_outputs(TEACHING_OUTPUTS));
    Ok(Posterior::on(&batch, base, total_penalty)?.learn_prior())
}

/// The total penalties around ridge's, and then no signal at all.
fn grid(total_penalty: f64) -> Vec<f64> {
    let finite = OWN_PENALTY_STEPS.map(|step| total_penalty * 10f64.cbrt().powi(step));
    finite.chain([f64::INFINITY]).collect()
}

/// Some outputs' weights on each layer and penalty.
pub(super) struct Posterior<'s> {
    /// The spectrum of each layer, and the outputs' coordinates in it.
    layers: Vec<(&'s Spectrum, &'s Mat<f64>)>,
    squares: &'s [f64],
    total_penalty: f64,
    /// A column for each output.
    weights: Mat<f64>,
}

impl<'s> Posterior<'s> {
    /// With the likelihoods as weights, for outputs with these sums of squares.
    pub(super) fn new(
        layers: Vec<(&'s Spectrum, &'s Mat<f64>)>,
        squares: &'s [f64],
        total_penalty: f64,
    ) -> Self {
        let penalties = grid(total_penalty);
        let parts = Vec::from_iter(layers.iter().map(|(spectrum, coordinates)| {
            spectrum.at(&penalties).ln_evidence(coordinates, squares)
        }));
        let mut weights = stack(&Vec::from_iter(parts.iter().map(Mat::as_ref)));
        for j in 0..weights.ncols() {
            let top = column(&weights, j).iter().copied().fold(f64::MIN, f64::max);
            column_mut(&mut weights, j).iter_mut().for_each(|value| {
                *value = if *value > top - 40.0 { (*value - top).exp() } else { 0.0 }
            });
        }
        Self { layers, squares, total_penalty, weights }
    }

    /// The same for the layer of one base.
    pub(super) fn on(batch: &'s Batch<'_, '_>, base: Base, total_penalty: f64) -> Result<Self> {
        let layers = vec![(batch.bases.spectrum(base)?, batch.coordinates(base)?)];
        Ok(Self::new(layers, &batch.targets(base).outputs.squares, total_penalty))
    }

    /// The prior that these likelihoods call for, by expectation–maximisation from one that is centred on ridge.
    pub(super) fn learn_prior(&self) -> Vec<f64> {
        let height = |step| (-0.5 * (f64::from(step) / PRIOR_WIDTH).powi(2)).exp() + PRIOR_FLOOR;
        let bell: Vec<f64> = OWN_PENALTY_STEPS.map(height).chain([PRIOR_OF_NOTHING]).collect();
        let mut start = Mat::from_fn(self.weights.nrows(), 1, |k, _| bell[k % bell.len()]);
        start *= Scale(start.sum().recip());
        let mut prior = start.clone();
        for _ in 0..PRIOR_STEPS {
            let mut inverses = product(self.weights.transpose(), prior.as_ref());
            for (total, square) in column_mut(&mut inverses, 0).iter_mut().zip(self.squares) {
                *total = f64::from(*square > 0.0) / *total;
            }
            let mut counts = product(self.weights.as_ref(), inverses.as_ref());
            scale_rows(counts.as_mut(), column(&prior, 0));
            prior = counts + &start * Scale(PRIOR_OUTPUTS);
            prior *= Scale(prior.sum().recip());
        }
        column(&prior, 0).to_vec()
    }

    /// The posterior under a prior, without the layers that have next to none of it.
    pub(super) fn with_prior(mut self, prior: &[f64]) -> Self {
        scale_rows(self.weights.as_mut(), prior);
        let (count, length) = (self.layers.len() as f64, prior.len() / self.layers.len());
        for j in 0..self.weights.ncols() {
            let weights = column_mut(&mut self.weights, j);
            for least in [LEAST_MASS, 0.0] {
                let total: f64 = weights.iter().sum();
                for layer in weights.chunks_mut(length) {
                    let factor =
                        f64::from(layer.iter().sum::<f64>() > least * total / count) / total;
                    layer.iter_mut().for_each(|weight| *weight *= factor);
                }
            }
        }
        self
    }

    /// The gathered posterior means, with each penalty times a multiple.
    pub(super) fn gather(&self, sample: &Sample<'_>, multiple: f64) -> Mat<f64> {
        let (penalties, mut sum) =
            (grid(multiple * self.total_penalty), sample.nothing(self.weights.ncols()));
        for (k, (spectrum, coordinates)) in self.layers.iter().enumerate() {
            let weights = self.weights.subrows(k * penalties.len(), penalties.len());
            let outputs =
                Vec::from_iter((0..weights.ncols()).filter(|&j| weights.col(j).sum() > 0.0));
            let [coordinates, weights] =
                [Mat::as_ref(coordinates), weights].map(|all| select_columns(all, &outputs));
            let gathered = spectrum
                .gather(sample, &spectrum.at(&penalties).mixture(&coordinates, weights.as_ref()));
            for (place, &j) in outputs.iter().enumerate() {
                column_mut(&mut sum, j)
                    .iter_mut()
                    .zip(column(&gathered, place))
                    .for_each(|(sum, value)| *sum += value);
            }
        }
        sum
    }
}
