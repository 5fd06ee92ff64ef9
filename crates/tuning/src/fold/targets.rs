//! Some outputs of a fold's training rows, ready to be fitted.

use std::sync::Arc;

use faer::Mat;
use twolayer_linalg::{column_mut, column_norms, reciprocals, scale_columns};
use twolayer_spectral::{Freed, Outputs};

use super::rows::Fold;

/// What stands in for a fold's missing outputs. It is empty if there are none. No score is ever
/// measured on it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Fill {
    /// For each output, its missing training cells in order.
    pub(super) cells: Vec<Vec<f64>>,
    /// The standard deviation of each output's observed cells.
    pub(super) std_devs: Vec<f64>,
    /// The test outputs, completed so that their errors rank fits as the observed cells do.
    pub(super) test: Option<Arc<Mat<f64>>>,
}

pub(crate) struct Targets<Y = Outputs> {
    /// Weighted, freed of the level, and divided by their `units`.
    pub(crate) outputs: Y,
    /// The coordinates of the level, which is the fit of the intercept and the covariates.
    pub(crate) removed: Mat<f64>,
    /// Of what the level leaves.
    pub(crate) std_devs: Vec<f64>,
    /// Those, if the outputs are scaled and vary; or else one.
    pub(crate) units: Vec<f64>,
}

impl Fold<'_> {
    /// These outputs of the training rows, with their gaps filled.
    pub(crate) fn targets(&self, fill: &Fill, outputs: &[usize]) -> Targets {
        let Targets { outputs, removed, std_devs, units } = self.bare_targets(fill, outputs);
        Targets { outputs: self.sample.outputs(outputs), removed, std_devs, units }
    }

    /// The same as a plain matrix, without their products with the inputs.
    pub(crate) fn bare_targets(&self, fill: &Fill, outputs: &[usize]) -> Targets<Mat<f64>> {
        let mut y = self.sample.training_outputs(outputs);
        for (k, cells) in outputs.iter().filter_map(|&j| fill.cells.get(j)).enumerate() {
            let gaps = column_mut(&mut y, k).iter_mut().filter(|value| value.is_nan());
            gaps.zip(cells).for_each(|(gap, &cell)| *gap = cell);
        }
        let Freed { mut rest, removed } = self.sample.free(y, outputs);
        let root = self.sample.unpenalised().weight().sqrt();
        let std_devs: Vec<f64> = match fill.std_devs.is_empty() {
            true => column_norms(rest.as_ref()).into_iter().map(|norm| norm / root).collect(),
            false => outputs.iter().map(|&j| fill.std_devs[j]).collect(),
        };
        let is_scaled = self.study.treatment.scale_outputs;
        let unit = |&std_dev: &f64| {
            if is_scaled && std_dev > f64::MIN_POSITIVE.sqrt() { std_dev } else { 1.0 }
        };
        let units = Vec::from_iter(std_devs.iter().map(unit));
        if is_scaled {
            scale_columns(rest.as_mut(), &reciprocals(&units));
        }
        Targets { outputs: rest, removed, std_devs, units }
    }

    /// The fit of these targets, from what was gathered for them.
    pub(crate) fn finish(&self, targets: &Targets, gathered: Mat<f64>) -> Mat<f64> {
        self.sample.with_level(targets.unscaled(gathered), &targets.removed)
    }
}

impl<Y> Targets<Y> {
    /// Columns that were fitted to them, in the units of the data.
    pub(crate) fn unscaled(&self, mut columns: Mat<f64>) -> Mat<f64> {
        if self.units.iter().any(|&unit| unit != 1.0) {
            scale_columns(columns.as_mut(), &self.units);
        }
        columns
    }
}
