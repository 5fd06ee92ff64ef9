//! One estimator with all of its settings, and its fit to a fold.

use faer::Mat;
use serde::{Deserialize, Serialize};
use twolayer_linalg::product;

use super::criterion::Training;
use super::latent::Latent;
use super::prepared::Prepared;
use super::ridge::Equations;
use super::ridge_with_gaps;
use crate::error::{Result, other_inputs};
use crate::fold::{Fill, Judge};
use crate::learned::Learned;
use crate::solution::Solution;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Rule {
    /// No coefficients.
    Mean,
    Ridge,
    /// With so many components.
    Latent(Latent, usize),
    /// Langevin training, with σ′² and the number of steps.
    Criterion {
        dof_weight: f64,
        steps: usize,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Single {
    pub(crate) rule: Rule,
    /// nλ. It stays the same across folds.
    pub(crate) total_penalty: f64,
}

impl Single {
    /// The fit of all outputs.
    pub(crate) fn solve(&self, prepared: &Prepared<'_>, learned: &mut Learned) -> Result<Solution> {
        let (fold, none) = (&prepared.fold, Fill::default());
        let whole = |fit: Mat<f64>| Solution { fit, kernels: Vec::new(), std_devs: None };
        match self.rule {
            Rule::Mean => {
                let level = prepared.holes.as_ref().map_or(&none, |holes| &holes.level);
                Solution::by_batches(fold, level, |outputs| fold.sample.nothing(outputs.y.ncols()))
            }
            Rule::Ridge => match prepared.holes.as_ref().filter(|_| prepared.has_holes()) {
                Some(holes) => {
                    let has_own_scale = prepared.is_scaled && !fold.study.treatment.scale_outputs;
                    ridge_with_gaps::solve(prepared, holes, self.total_penalty, has_own_scale)
                        .map(whole)
                }
                None => {
                    let equations = Equations::new(prepared, self.total_penalty)?;
                    Solution::by_batches(fold, &none, |outputs| equations.fit(outputs, None).0)
                }
            },
            Rule::Latent(kind, count) => {
                let rotations = learned.matrix(&fold.own_name(Self::ROTATIONS), || {
                    kind.factors(prepared, count, self.total_penalty)?.rotations()
                })?;
                let [scores, tested] = fold.sample.times(rotations.as_ref());
                let gathered = if fold.sample.gathers_coefficients() { rotations } else { &tested };
                Solution::by_batches(fold, prepared.fill()?, |outputs| {
                    product(
                        gathered.as_ref(),
                        product(scores.transpose(), outputs.y.as_ref()).as_ref(),
                    )
                })
            }
            Rule::Criterion { dof_weight, steps } => {
                let (training, mut reached) = (Training::new(prepared)?, Vec::new());
                let smoother = learned.matrix("smoother", || {
                    let fit = training.train(self.total_penalty, dof_weight, steps, |_| ())?;
                    reached = vec![fit.step as f64, fit.criterion];
                    Ok(fit.smoother)
                })?;
                let fit = training.fit(smoother)?.ok_or_else(other_inputs)?;
                learned.list(Self::REACHED, || Ok(reached)).map(|_| whole(fit))
            }
        }
    }

    /// Under this name, a method with components leaves their rotations.
    pub(crate) const ROTATIONS: &'static str = "rotations";
    /// Under this name, training leaves the number of steps that it took and the R at which it ended.
    pub(crate) const REACHED: &'static str = "reached";

    /// The error of the test rows under ridge on outputs with gaps, whose inputs share one scale.
    pub(crate) fn error_with_gaps(prepared: &Prepared<'_>, total_penalty: f64) -> Result<f64> {
        let (fold, holes) = (&prepared.fold, prepared.holes.as_ref().expect("there are gaps"));
        let judge = Judge::new(
            fold,
            &fold.bare_targets(&holes.level, &fold.all_outputs()),
            &fold.all_outputs(),
        );
        Ok(judge.loss(&ridge_with_gaps::solve(prepared, holes, total_penalty, false)?))
    }
}
