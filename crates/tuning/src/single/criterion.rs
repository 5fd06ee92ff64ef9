//! Suzuki's training, with its constants scaled to the data.

use std::ops::ControlFlow;

use faer::Mat;
use twolayer_criterion::RowSpaceCriterion;
use twolayer_estimators::{
    FitError, Langevin, LangevinCheckpoint, LangevinFit, LangevinTrained, Regularization, Start,
};
use twolayer_linalg::{product, row_squares, symmetric_eigenvalues, zeros};
use twolayer_spectral::Design;

use super::prepared::Prepared;
use crate::constants::{FIRST_STEP, STOPS, TOTAL_NOISE};
use crate::error::Result;
use crate::fold::{Judge, Targets};

/// Each retry takes a quarter of the step, so this many reach a millionth of the first.
const RETRIES: usize = 10;

/// `‖(I − H)Y‖² / (m tr (I − H)²)`, with H the hat matrix of ridge.
pub(crate) fn noise_variance(prepared: &Prepared<'_>, total_penalty: f64) -> Result<f64> {
    let values = &prepared.spectrum()?.reduced().diagonal;
    let energies = Vec::from_iter(
        row_squares(prepared.coordinates()?.as_ref())
            .iter()
            .zip(values)
            .map(|(square, value)| square / value),
    );
    let missed = Vec::from_iter(
        values.iter().map(|value| (total_penalty / (value + total_penalty)).powi(2)),
    );
    let unfitted = prepared.fold.sample.dof() - missed.len();
    let outside = f64::from(unfitted > 0)
        * (prepared.pooled()?.square() - energies.iter().sum::<f64>()).max(0.0);
    let dof = (unfitted as f64 + missed.iter().sum::<f64>()).max(f64::MIN_POSITIVE);
    Ok((twolayer_linalg::dot(&energies, &missed) + outside)
        / (dof * prepared.fold.study.n_outputs() as f64))
}

/// All outputs of a fold, and its inputs as the training takes them.
pub(crate) struct Training<'p, 'a> {
    prepared: &'p Prepared<'a>,
    design: Design,
    /// The test rows behind the layer.
    test: Mat<f64>,
    targets: Targets,
}

impl<'p, 'a> Training<'p, 'a> {
    pub(crate) fn new(prepared: &'p Prepared<'a>) -> Result<Self> {
        let (fold, (design, test)) = (&prepared.fold, prepared.fold.sample.design(&prepared.layer));
        Ok(Self {
            prepared,
            design,
            test,
            targets: fold.targets(prepared.fill()?, &fold.all_outputs()),
        })
    }

    /// The fit of these coefficients behind the layer.
    fn finish(&self, hidden: Mat<f64>) -> Mat<f64> {
        let Prepared { fold, layer, .. } = self.prepared;
        let gathered = if fold.sample.gathers_coefficients() {
            layer.backward(hidden)
        } else {
            product(self.test.as_ref(), hidden.as_ref())
        };
        fold.finish(&self.targets, gathered)
    }

    /// The fit whose coefficients are `smoother · UᵀY`, unless that is for another rank.
    pub(super) fn fit(&self, smoother: &Mat<f64>) -> Result<Option<Mat<f64>>> {
        let coordinates = product(self.design.left()?.transpose(), self.targets.outputs.y.as_ref());
        Ok((smoother.ncols() == coordinates.nrows())
            .then(|| self.finish(product(smoother.as_ref(), coordinates.as_ref()))))
    }

    /// The error of the test rows at each of the stops.
    pub(crate) fn errors(&self, total_penalty: f64, dof_weight: f64) -> Result<Vec<f64>> {
        let judge =
            Judge::new(&self.prepared.fold, &self.targets, &self.prepared.fold.all_outputs());
        let mut errors = vec![f64::INFINITY; STOPS.len()];
        self.train(total_penalty, dof_weight, STOPS[STOPS.len() - 1], |at| {
            if let Some(stop) = STOPS.iter().position(|&steps| steps == at.step) {
                errors[stop] = at
                    .model()
                    .map_or(f64::INFINITY, |model| judge.loss(&self.finish(model.into_parts().0)));
            }
        })?;
        Ok(errors)
    }

    /// Trains for so many steps. The first gradient sets the step size. It says nothing of the
    /// curvature further on, so a run that diverges starts again, from step zero, with a smaller one.
    pub(super) fn train(
        &self,
        total_penalty: f64,
        dof_weight: f64,
        steps: usize,
        mut observe: impl FnMut(LangevinCheckpoint<'_>),
    ) -> Result<LangevinFit> {
        let (design, y, study) =
            (&self.design, self.targets.outputs.y.as_ref(), self.prepared.fold.study);
        let regularization =
            Regularization { penalty: total_penalty / design.n_samples() as f64, dof_weight };
        let rank = design.singular_values()?.len();
        let mut gradient = zeros(rank, rank);
        RowSpaceCriterion::new(design, y, regularization)?
            .evaluate(Mat::identity(rank, rank).as_ref(), gradient.as_mut())?;
        // At Z = I the gradient is symmetric.
        let steepest = symmetric_eigenvalues(gradient.as_ref())?
            .iter()
            .fold(0.0, |most, value| value.abs().max(most));
        let mut step_size = if steepest > 1e-280 { FIRST_STEP / steepest } else { 1.0 };
        let entries = (STOPS[STOPS.len() - 1] * design.n_features()) as f64;
        for retries_left in (0..=RETRIES).rev() {
            let inverse_temperature = 2.0 * step_size * entries / TOTAL_NOISE.powi(2);
            let dynamics =
                Langevin::new(step_size, inverse_temperature, steps).map_err(FitError::from)?;
            let training = LangevinTrained {
                regularization,
                dynamics,
                start: Start::RowSpace,
                seed: study.treatment.seed,
            };
            let trained = training.train(design, y, |at| -> ControlFlow<()> {
                observe(at);
                study.watch.flow()
            });
            study.watch.check()?;
            match trained {
                Err(FitError::Optim(_)) if retries_left > 0 => step_size /= 4.0,
                trained => return Ok(trained?),
            }
        }
        unreachable!("the last try returns")
    }
}
