//! Training in continuous time, behind Fukumizu's Figure 4. Errors are in units of σ²/N.

use std::ops::ControlFlow;

use anyhow::Result;
use faer::{Mat, Scale};
use twolayer_estimators::SteepestDescent;
use twolayer_linalg::{Stream, gaussian, product, stack, thin_svd};
use twolayer_theory::fukumizu::{Shape, expected_error, overtraining_time, regular_error};

use super::literal::times;
use crate::Standing::Holds;
use crate::network::shape;
use crate::regression::diagonal;
use crate::white_network::WhiteNetwork;
use crate::{Claim, Evidence, MonteCarlo};

const SHAPE: Shape = shape(400, 8, 6, 4);

pub(super) const CLAIMS: &[Claim] = &[
    Claim {
        id: "network/gradient-flow",
        place: "known",
        statement: "With XᵀX/N = I and a balanced start, gradient flow solves a Riccati equation in closed form. Descent is within O(η) of it, and it ends at the maximum likelihood estimator.",
        standing: Holds,
        measure: closed_form,
    },
    Claim {
        id: "network/overtraining-time",
        place: "ours",
        statement: "From small weights, the error rests at that of the true rank. It rises near the time ln(s/u₀)/(2s), where s is the noise's largest singular value and u₀ the starting size along it.",
        standing: Holds,
        measure: onset,
    },
];

/// `A′ = Bᵀ(R − BA)` and `B′ = (R − BA)Aᵀ`, by the classical Runge–Kutta rule.
fn integrated(network: &WhiteNetwork, mut layers: Mat<f64>, time: f64, steps: u32) -> Mat<f64> {
    let velocity = |layers: &Mat<f64>| {
        let (inputs, outputs) = layers.as_ref().split_at_row(SHAPE.n_features);
        let residual = &network.cross_moments - network.map(layers.as_ref());
        let parts = [product(residual.transpose(), outputs), product(residual.as_ref(), inputs)];
        stack(&[parts[0].as_ref(), parts[1].as_ref()]) * Scale(time / f64::from(steps))
    };
    for _ in 0..steps {
        let first = velocity(&layers);
        let second = velocity(&(&layers + &first * Scale(0.5)));
        let third = velocity(&(&layers + &second * Scale(0.5)));
        let fourth = velocity(&(&layers + &third));
        layers += (first + (second + third) * Scale(2.0) + fourth) * Scale(1.0 / 6.0);
    }
    network.map(layers.as_ref())
}

fn closed_form(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let rng = &mut monte_carlo.stream();
    let network = WhiteNetwork::draw(SHAPE, &[2.0, 1.0], rng);
    let start = network.balanced_start(0.05, rng)?;
    let at = |time: f64| {
        let mut flow = network.flow(start.as_ref())?;
        flow.advance(time)?;
        anyhow::Ok(flow.map())
    };
    let mut evidence = Vec::new();
    for time in [1.5, 12.0] {
        let label = format!("BA by Runge–Kutta against the closed form; t = {time}");
        let found = integrated(&network, start.clone(), time, 8000);
        evidence.push(Evidence::same_matrix(label, at(time)?.as_ref(), found.as_ref()));
    }

    let gap = |steps: usize| {
        let descent = SteepestDescent::new(1.5 / steps as f64, steps)?;
        let last = network.descend(start.clone(), descent, |_, _| ControlFlow::Continue(()))?;
        anyhow::Ok((network.map(last.as_ref()) - at(1.5)?).norm_l2())
    };
    let label = "the exponent in η of descent's distance from the flow, from η = 0.001 to 0.0001";
    let order = (gap(1500)? / gap(15_000)?).log10();
    evidence.push(Evidence::exact(label, 1.0, order).allowing(0.01, "terms of order η²"));

    let svd = thin_svd(network.cross_moments.as_ref())?;
    let h = SHAPE.n_hidden;
    let leading = diagonal(&svd.values[..h]);
    let limit =
        times(&[svd.left.subcols(0, h), leading.as_ref(), svd.right.subcols(0, h).transpose()]);
    // The last unit settles at the rate of the gap between its singular value and the next.
    let late = at(50.0 / (svd.values[h - 1] - svd.values[h]))?;
    let label = "the closed form at a late time against R truncated to rank H";
    evidence.push(Evidence::same_matrix(label, limit.as_ref(), late.as_ref()));
    Ok(evidence)
}

fn onset(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    const WEIGHTS: f64 = 1e-4;
    let predicted = overtraining_time(SHAPE, 1, 1.0, WEIGHTS)?;
    let means =
        monte_carlo.means(monte_carlo.effort(400, 1600), |rng| one_run(predicted, WEIGHTS, rng))?;
    let n = SHAPE.n_samples as f64;
    let resting = n * regular_error(Shape { n_hidden: 1, ..SHAPE }, 1.0)?;
    let one_spare = n * expected_error(Shape { n_hidden: 2, ..SHAPE }, 1, 1.0)?;
    let crossing =
        "when descent has half learned the noise's strongest direction, against that time";
    Ok(vec![
        Evidence::mean(crossing, predicted, means[0])
            .allowing_share(0.05, "5% as s varies between data sets"),
        Evidence::mean(
            "the error at half that time against eq. 8 at the true rank",
            resting,
            means[1],
        ),
        Evidence::mean(
            "the error at 1.5 times that time against the MLE's with one unit to spare",
            one_spare,
            means[2],
        )
        .at_least(),
    ])
}

/// Descent from independent weights, on a target of rank one. It gives the time at which the second
/// singular value of R is half learned, and the errors at 0.5 and 1.5 times the predicted time.
fn one_run(predicted: f64, std_dev: f64, rng: &mut Stream) -> Result<Vec<f64>> {
    const STEP_SIZE: f64 = 0.1;
    let network = WhiteNetwork::draw(SHAPE, &[2.0], rng);
    let svd = thin_svd(network.cross_moments.as_ref())?;
    let start = gaussian(SHAPE.n_features + SHAPE.n_outputs, SHAPE.n_hidden, rng) * Scale(std_dev);
    let marks = [0.5, 1.5].map(|share| (share * predicted / STEP_SIZE) as usize);
    let (mut crossing, mut errors) = (None, Vec::new());
    network.descend(start, SteepestDescent::new(STEP_SIZE, 4 * marks[1])?, |step, layers| {
        if marks.contains(&step) {
            errors.push(network.error(network.map(layers)));
        }
        let learned = || svd.left.col(1).transpose() * network.map(layers) * svd.right.col(1);
        if crossing.is_none() && learned() >= svd.values[1] / 2.0 {
            crossing = Some(step as f64 * STEP_SIZE);
        }
        match crossing.is_some() && step >= marks[1] {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    })?;
    Ok([vec![crossing.unwrap_or(f64::NAN)], errors].concat())
}
