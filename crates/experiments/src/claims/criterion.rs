//! Suzuki, sections 3.1 and 3.2: what R(W) measures.

use anyhow::Result;
use faer::{Mat, MatRef, Scale};
use rand::RngExt;
use twolayer_criterion::{Criterion, mallows_cp};
use twolayer_estimators::{
    Estimator, Langevin, LangevinTrained, ReducedRank, Regularization, Ridge, TwoLayerRidge,
};
use twolayer_linalg::{copy, gaussian, gram, product, scale_columns, symmetric_eigen};
use twolayer_theory::suzuki::feature_learning_bound;

use super::Standing::{Holds, Refuted};
use super::{Claim, DECAYING, bounded_ratios};
use crate::regression::{Draw, Setting, smoother};
use crate::{Evidence, MonteCarlo};

const PAPER: Regularization = LangevinTrained::PAPER.regularization;

pub(super) const CLAIMS: &[Claim] = &[
    Claim {
        id: "suzuki/bias-variance",
        place: "section 3.1",
        statement: "Averaged over the noise, the risk of two-layer ridge is its bias plus its variance.",
        standing: Holds,
        measure: bias_variance,
    },
    Claim {
        id: "suzuki/mallows",
        place: "section 3.1",
        statement: "At W = I and σ′² = 2σ², nR is Mallows' Cp plus the ridge penalty, and Cp is unbiased for the error on new outputs.",
        standing: Holds,
        measure: mallows,
    },
    Claim {
        id: "suzuki/theorem-1",
        place: "Theorem 1",
        statement: "The risk is at most a constant times max(R − σ², δ): for W chosen without X, Theorem 2's W and Langevin's W, with δ = 1/n.",
        standing: Holds,
        measure: theorem_1,
    },
    Claim {
        id: "suzuki/row-space",
        place: "ours",
        statement: "R does not change when W gains a part outside the row space of X.",
        standing: Holds,
        measure: |monte_carlo| {
            let [plain, moved] = outside_the_row_space(monte_carlo)?;
            Ok(vec![Evidence::exact("R − σ²", plain.1, moved.1)])
        },
    },
    Claim {
        id: "suzuki/theorem-1-all-w",
        place: "Theorem 1",
        statement: "The bound holds for all W. When d > n, a part outside the row space leaves R alone and makes the risk as large as one likes.",
        standing: Refuted,
        measure: |monte_carlo| {
            let [_, (risk, excess)] = outside_the_row_space(monte_carlo)?;
            Ok(vec![
                Evidence::exact("risk, against 1000 (R − σ²)", 1000.0 * excess, risk).at_most(),
            ])
        },
    },
    Claim {
        id: "suzuki/theorem-2",
        place: "Theorem 2, eq. 3.1",
        statement: "With wᵢ² = nλσᵢ²/σ′², both R − σ² and the risk are at most a constant times U_NN.",
        standing: Holds,
        measure: theorem_2,
    },
    Claim {
        id: "suzuki/infimum",
        place: "ours",
        statement: "inf R has a closed form, and the estimator that approaches it is Fukumizu's reduced-rank one.",
        standing: Holds,
        measure: infimum,
    },
];

/// The risk and R − σ² of a first layer.
fn score(draw: &Draw, first_layer: MatRef<'_, f64>) -> Result<(f64, f64)> {
    let model = draw.fit(&TwoLayerRidge::new(copy(first_layer), PAPER.penalty)?)?;
    let criterion = Criterion::new(&draw.design, draw.y(), PAPER)?.value(first_layer)?;
    Ok((draw.risk(&model)?.mean, criterion - draw.sample.truth.noise_variance()))
}

fn bias_variance(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let mut rng = monte_carlo.stream();
    let Draw { sample, design } = Setting::paper(12, 1.0)?.draw(&mut rng)?;
    let estimator = TwoLayerRidge::new(gaussian(24, 24, &mut rng), 0.5)?;
    let split =
        sample.truth.bias_variance(design.inputs(), smoother(&estimator, &design)?.as_ref())?;
    let noiseless = product(design.inputs(), sample.truth.signal());
    let risk = monte_carlo.mean(2000, |rng| {
        let model = estimator.fit(&design, (&noiseless + gaussian(12, 24, rng)).as_ref())?;
        Ok(sample.truth.risk_per_output(model.coefficients())?)
    })?;
    Ok(vec![Evidence::mean("risk over fresh noise", split.bias + split.variance, risk)])
}

fn mallows(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let (n, m, penalty) = (20, 40, 0.05);
    let draw = Setting::paper(n, 1.0)?.draw(&mut monte_carlo.stream())?;
    let (design, ridge) = (&draw.design, Ridge::new(penalty));
    let mut criterion = Criterion::new(design, draw.y(), Regularization { penalty, ..PAPER })?;
    let scaled = n as f64 * criterion.value(Mat::identity(2 * n, 2 * n).as_ref())?;
    let norm = n as f64 * penalty * draw.fit(&ridge)?.coefficients().squared_norm_l2() / m as f64;

    let noiseless = product(design.inputs(), draw.sample.truth.signal());
    let hat = product(design.inputs(), smoother(&ridge, design)?.as_ref());
    let missed = (&noiseless - product(hat.as_ref(), noiseless.as_ref())).squared_norm_l2();
    let new_error = missed / m as f64 + hat.squared_norm_l2() + n as f64;
    let mean_cp = monte_carlo.mean(2000, |rng| {
        Ok(mallows_cp(design, (&noiseless + gaussian(n, m, rng)).as_ref(), penalty, 1.0)?)
    })?;
    Ok(vec![
        Evidence::exact("n R(I)", mallows_cp(design, draw.y(), penalty, 1.0)? + norm, scaled),
        Evidence::mean("Cp over fresh noise", new_error, mean_cp),
    ])
}

fn theorem_1(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let labels = ["W = I", "Theorem 2's W", "Langevin's W"];
    bounded_ratios(monte_carlo, &DECAYING, labels, |setting, rng| {
        let (draw, n) = (setting.draw(rng)?, setting.problem.n_samples);
        let dynamics = Langevin::PAPER.with_steps(n);
        let (trained, criterion) =
            draw.train(LangevinTrained { dynamics, seed: rng.random(), ..LangevinTrained::PAPER })?;
        let scores = [
            score(&draw, Mat::identity(2 * n, 2 * n).as_ref())?,
            score(&draw, setting.oracle(PAPER)?.first_layer())?,
            (trained.mean, criterion),
        ];
        Ok(scores.map(|(risk, excess)| (risk, excess.max(1.0 / n as f64))))
    })
}

/// The scores of Theorem 2's W, and of `W + A(I − VVᵀ)`.
fn outside_the_row_space(monte_carlo: &MonteCarlo) -> Result<[(f64, f64); 2]> {
    let (setting, mut rng) = (Setting::paper(100, 2.0)?, monte_carlo.stream());
    let (draw, oracle) = (setting.draw(&mut rng)?, setting.oracle(PAPER)?);
    let outside = Mat::<f64>::identity(200, 200) - gram(draw.design.svd()?.right.transpose());
    let extra = product(gaussian(200, 200, &mut rng).as_ref(), outside.as_ref()) * Scale(1000.0);
    Ok([
        score(&draw, oracle.first_layer())?,
        score(&draw, (oracle.first_layer() + extra).as_ref())?,
    ])
}

fn theorem_2(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    bounded_ratios(monte_carlo, &DECAYING, ["risk", "R − σ²"], |setting, rng| {
        let draw = setting.draw(rng)?;
        let (risk, excess) = score(&draw, setting.oracle(PAPER)?.first_layer())?;
        // The drawn noise's own mean square is no part of the bound, and would swamp it.
        let noise = draw.y() - product(draw.design.inputs(), draw.sample.truth.signal());
        let surplus = noise.squared_norm_l2() / (noise.nrows() * noise.ncols()) as f64 - 1.0;
        let n = setting.problem.n_samples;
        let bound = feature_learning_bound(&setting.spectra, n, PAPER.dof_weight)?;
        Ok([(risk, bound), (excess - surplus, bound)])
    })
}

fn infimum(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let mut rng = monte_carlo.stream();
    let draw = Setting::paper(20, 1.0)?.draw(&mut rng)?;
    let mut criterion = Criterion::new(&draw.design, draw.y(), PAPER)?;
    let (infimum, svd) = (criterion.infimum()?, draw.design.svd()?);

    // W = t QᵀD⁻¹Vᵀ, with Q the leading eigenvectors of UᵀYYᵀU.
    let coordinates = product(draw.y().transpose(), svd.left.as_ref());
    let leading = symmetric_eigen(gram(coordinates.as_ref()).as_ref())?.vectors;
    let mut z = copy(leading.subcols(0, infimum.n_hidden).transpose());
    scale_columns(z.as_mut(), &svd.values.iter().map(|s| 1e4 / s).collect::<Vec<_>>());
    let diverging = product(z.as_ref(), svd.right.transpose());
    let limit = draw.fit(&ReducedRank::new(infimum.n_hidden))?;
    let near = draw.fit(&TwoLayerRidge::new(diverging.clone(), PAPER.penalty)?)?;

    let dynamics = Langevin::new(0.5, 1e7, 3000)?;
    let training = LangevinTrained { dynamics, seed: rng.random(), ..LangevinTrained::PAPER };
    let remainder = "nλ/t² = 2e-7 is left of the limit";
    Ok(vec![
        Evidence::exact(
            "R at a W of size t = 1e4",
            infimum.value,
            criterion.value(diverging.as_ref())?,
        )
        .allowing(1e-6 * draw.y().squared_norm_l2() / 800.0, remainder),
        Evidence::same_matrix("its coefficients", limit.coefficients(), near.coefficients())
            .allowing(1e-6 * limit.coefficients().norm_max(), remainder),
        Evidence::exact(
            "R after 3000 Langevin steps",
            infimum.value,
            draw.train(training)?.1 + 1.0,
        )
        .at_least(),
    ])
}
