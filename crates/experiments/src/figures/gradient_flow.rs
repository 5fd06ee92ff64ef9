//! Gradient flow in closed form, laid over steepest descent.

use std::ops::ControlFlow;

use anyhow::Result;
use faer::MatRef;
use twolayer_estimators::SteepestDescent;
use twolayer_linalg::{Cholesky, gram, product, stack, thin_svd};
use twolayer_plot::Colour::{Black, Blue, Green, Vermilion};
use twolayer_plot::Style::{Dashed, Line, Points};
use twolayer_plot::{Axis, Chart, Legend, Series};
use twolayer_theory::fukumizu::{learning_time, overtraining_time};

use crate::MonteCarlo;
use crate::figure::{Figure, grid, showing_all};
use crate::network::shape;
use crate::white_network::WhiteNetwork;

const STRENGTHS: [f64; 2] = [2.0, 0.8];
const WEIGHTS: f64 = 1e-4;
const STEP_SIZE: f64 = 0.01;

pub(super) fn over_descent(monte_carlo: &MonteCarlo) -> Result<Vec<Figure>> {
    let (shape, rng) = (shape(1000, 8, 6, 4), &mut monte_carlo.stream());
    let network = WhiteNetwork::draw(shape, &STRENGTHS, rng);
    let start = network.balanced_start(WEIGHTS, rng)?;
    let onset = half_learned(&network, start.as_ref(), STRENGTHS.len())?;
    let times: Vec<f64> = grid(260, 100.0).into_iter().map(|power| 10f64.powf(power)).collect();

    let (mut flow, mut now, mut exact) = (network.flow(start.as_ref())?, 0.0, Vec::new());
    for &time in &times {
        flow.advance(time - now)?;
        exact.push((time, network.error(flow.map())));
        now = time;
    }
    let marks: Vec<usize> = times.iter().step_by(4).map(|t| (t / STEP_SIZE) as usize).collect();
    let (descent, mut stepped) =
        (SteepestDescent::new(STEP_SIZE, marks[marks.len() - 1])?, Vec::new());
    network.descend(start, descent, |step, layers| {
        if marks.contains(&step) {
            stepped.push((step as f64 * STEP_SIZE, network.error(network.map(layers))));
        }
        ControlFlow::Continue(())
    })?;

    let typical = overtraining_time(shape, STRENGTHS.len(), 1.0, WEIGHTS)?;
    let mut series = vec![
        Series::new("descent", "steepest descent", Points, Blue, stepped),
        Series::new("flow", "the closed form", Line, Black, exact),
    ];
    let y = showing_all(Axis::log("E_gen, in units of σ²/N"), &series, 10.0, 10_000.0);
    let upright = |time| [(time, 1.0), (time, 500.0)];
    series.extend([
        Series::new("onset", "overtraining, for this data set", Dashed, Vermilion, upright(onset)),
        Series::new("typical-onset", "and for a typical one", Dashed, Green, upright(typical)),
    ]);
    let chart = Chart {
        title: "Gradient flow: the signal comes early, and the noise late".into(),
        x: Axis::log("t, the step size times the steps"),
        y,
        legend: Legend::TopRight,
        series,
    };
    let caption = format!(
        "One data set with L = 8, M = 6, H = 4, N = 1000, σ = 1 and XᵀX/N = I. The true map has the \
         singular values {STRENGTHS:?}. The start is balanced, with weights of size {WEIGHTS}, and \
         descent has η = {STEP_SIZE}. The strongest noise is predicted to be half learned at t = \
         {onset:.1} from this data set's s and u₀, and at {typical:.1} from the sizes alone."
    );
    Ok(vec![Figure { chart, caption }])
}

/// When the singular value of R at `index` is half learned. The stronger ones each take a direction
/// among the hidden units, so its starting size is what is left beside those.
fn half_learned(network: &WhiteNetwork, start: MatRef<'_, f64>, index: usize) -> Result<f64> {
    let svd = thin_svd(network.cross_moments.as_ref())?;
    let modes = stack(&[svd.right.subcols(0, index + 1), svd.left.subcols(0, index + 1)]);
    let hidden = product(start.transpose(), modes.as_ref());
    let left_over = Cholesky::new(gram(hidden.as_ref()).as_ref())?.into_lower()[(index, index)];
    Ok(learning_time(svd.values[index], (left_over / 2.0).powi(2))?)
}
