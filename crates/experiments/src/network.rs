//! One trial of Fukumizu's setting: a linear network on isotropic inputs.

use std::ops::ControlFlow;

use anyhow::Result;
use faer::{Mat, MatRef};
use rand::RngExt;
use twolayer_data::{InputLaw, Problem, diagonal_target};
use twolayer_estimators::{DescentTrained, Design, RankPath, SteepestDescent};
use twolayer_linalg::{Stream, copy, gram, multiply_add, product};
use twolayer_theory::fukumizu::Shape;

/// σ² and the variance of each input, as in [`Problem::fukumizu`].
pub(crate) const NOISE_VARIANCE: f64 = 0.01;
pub(crate) const INPUT_VARIANCE: f64 = 1.0 / 3.0;

pub(crate) const fn shape(n_samples: usize, l: usize, m: usize, n_hidden: usize) -> Shape {
    Shape { n_samples, n_features: l, n_outputs: m, n_hidden }
}

/// σ²/N, the natural unit of E_gen.
pub(crate) fn unit(shape: Shape) -> f64 {
    NOISE_VARIANCE / shape.n_samples as f64
}

/// The target with `rank` singular values of the given strength.
pub(crate) fn target(shape: Shape, rank: usize, strength: f64) -> Result<Mat<f64>> {
    Ok(diagonal_target(shape.n_features, shape.n_outputs, rank, strength)?)
}

/// The sufficient statistics of the inputs and the noise. One draw serves every target, and every
/// smaller number of inputs, which makes curves smooth.
pub(crate) struct Moments {
    inputs: Mat<f64>,
    noise: Mat<f64>,
}

impl Moments {
    pub(crate) fn draw(shape: Shape, law: InputLaw, rng: &mut Stream) -> Result<Self> {
        let problem =
            Problem { law, ..Problem::fukumizu(shape.n_samples, target(shape, 0, 0.0)?)? };
        let sample = problem.sample_compressed(rng)?;
        Ok(Self {
            inputs: gram(sample.x.as_ref()),
            noise: product(sample.x.transpose(), sample.y.as_ref()),
        })
    }

    /// The generalization error of the maximum likelihood estimator of each rank.
    pub(crate) fn errors(
        &self,
        target: MatRef<'_, f64>,
        ranks: impl IntoIterator<Item = usize>,
    ) -> Result<Vec<f64>> {
        let l = target.nrows();
        let inputs = self.inputs.submatrix(0, 0, l, l);
        let mut cross = copy(self.noise.subrows(0, l));
        multiply_add(cross.as_mut(), inputs, target, 1.0);
        let path = RankPath::from_moments(inputs, cross.as_ref())?;
        let error = |rank| INPUT_VARIANCE * (path.coefficients(rank) - target).squared_norm_l2();
        Ok(ranks.into_iter().map(error).collect())
    }
}

/// Our choices for Figure 4.
pub(crate) const DESCENT_SHAPE: Shape = shape(1000, 10, 2, 1);
pub(crate) const DESCENT_STEPS: [usize; 26] = [
    0, 1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100, 150, 200, 300, 500, 700, 1000, 1500, 2000, 3000,
    5000, 10_000, 20_000, 30_000,
];

/// The generalization error at each of [`DESCENT_STEPS`].
pub(crate) fn descent_errors(true_rank: usize, rng: &mut Stream) -> Result<Vec<f64>> {
    let problem =
        Problem::fukumizu(DESCENT_SHAPE.n_samples, target(DESCENT_SHAPE, true_rank, 1.0)?)?;
    let sample = problem.sample_compressed(rng)?;
    let network = DescentTrained {
        n_hidden: DESCENT_SHAPE.n_hidden,
        descent: SteepestDescent::new(0.5, DESCENT_STEPS[DESCENT_STEPS.len() - 1])?,
        initial_range: 0.2,
        seed: rng.random(),
    };
    let mut errors = Vec::new();
    network.train(&Design::new(sample.x.as_ref())?, sample.y.as_ref(), |at| {
        if at.step == DESCENT_STEPS[errors.len()] {
            errors.push(sample.truth.total_risk(at.coefficients().as_ref()));
        }
        ControlFlow::Continue(())
    })?;
    Ok(errors.into_iter().collect::<Result<_, _>>()?)
}
