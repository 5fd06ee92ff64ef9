//! Suzuki, Theorems 1 and 2: R − σ² bounds the risk, and U_NN bounds R − σ².

use std::ops::ControlFlow;

use anyhow::Result;
use faer::{Mat, MatRef, Scale};
use rand::RngExt;
use twolayer_criterion::{Criterion, Design};
use twolayer_data::{Problem, Signal, Spectrum, diagonal_target};
use twolayer_estimators::{Langevin, LangevinTrained, Regularization, TwoLayerRidge};
use twolayer_linalg::{Stream, copy, gram, product, scaled_rows, symmetric_eigenvalues};
use twolayer_theory::TheoryError;
use twolayer_theory::suzuki::{BayesBasis, Spectra, feature_learning_bound};

use super::families::{DECAYING, Sizes, steady_ratios};
use super::literal::{random_covariance, square_root, times};
use crate::Standing::{Caveat, Holds, Refuted};
use crate::regression::{Draw, Setting};
use crate::{Claim, Evidence, MonteCarlo, Relation, Standing};

const PAPER: Regularization = LangevinTrained::PAPER.regularization;
const OUTSIDE_THE_ROW_SPACE: Standing = Refuted("R cannot see W outside the row space of X");
/// A bound that holds with high probability must hold for the worst of so many draws.
const DRAWS: usize = 8;

pub(super) const CLAIMS: &[Claim] = &[
    Claim {
        id: "suzuki/theorem-1",
        place: "Theorem 1",
        statement: "The risk is at most a constant times max(R − σ², δ): for W = I and Theorem 2's W, and for Langevin's W on the experiment's Σx. We check it at δ = 1/√n, and in a sharper form of ours: at δ = 1/n, with the drawn noise's mean square in place of σ².",
        standing: Holds,
        measure: theorem_1,
    },
    Claim {
        id: "suzuki/theorem-1-all-w",
        place: "Theorem 1",
        statement: "The bound holds for all W. When d > n, a part outside the row space leaves R alone, and the risk grows as its square.",
        standing: OUTSIDE_THE_ROW_SPACE,
        measure: outside_the_row_space,
    },
    Claim {
        id: "suzuki/theorem-1-trained",
        place: "Theorem 1",
        statement: "The bound holds for the W that training on R finds. On white inputs with d = 2n, descent from I takes R − σ² below δ = 1/√n, and never learns the signal outside the row space. That part of the risk, over the bound, grows as √n.",
        standing: OUTSIDE_THE_ROW_SPACE,
        measure: trained_on_white_inputs,
    },
    Claim {
        id: "suzuki/theorem-2",
        place: "Theorem 2, eq. 3.1",
        statement: "With wᵢ² = nλσᵢ²/σ′² and m = 2n outputs, R − σ² is at most a constant times U_NN, in the worst of 8 draws. Its mean and the risk fall at the rate of U_NN.",
        standing: Holds,
        measure: theorem_2,
    },
    Claim {
        id: "suzuki/theorem-2-one-output",
        place: "Theorem 2",
        statement: "That needs many outputs. The drawn noise moves R by σ²√(2/(nm)), so at m = 1 the worst of 8 draws of (R − σ²)/U_NN grows as √n.",
        standing: Caveat("Theorem 2 needs many outputs"),
        measure: one_output,
    },
];

/// The risk and R − σ² of a first layer.
fn score(draw: &Draw, criterion: &mut Criterion, w: MatRef<'_, f64>) -> Result<(f64, f64)> {
    let model = draw.fit(&TwoLayerRidge::new(copy(w), PAPER.penalty)?)?;
    Ok((draw.risk(&model)?.mean, criterion.value(w)? - draw.sample.truth.noise_variance()))
}

/// The two sides of Theorem 1, divided: as it is stated, at δ = 1/√n, and then in a sharper form.
/// That takes δ = 1/n, which is below the noise's own scatter about σ², and so removes that scatter.
fn over_bound(draw: &Draw, (risk, excess): (f64, f64)) -> [f64; 2] {
    let noise = draw.y() - product(draw.design.inputs(), draw.sample.truth.signal());
    let (n, m) = (noise.nrows() as f64, noise.ncols() as f64);
    let surplus = noise.squared_norm_l2() / (n * m) - draw.sample.truth.noise_variance();
    [risk / excess.max(n.sqrt().recip()), risk / (excess - surplus).max(1.0 / n)]
}

fn theorem_1(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let labels = [
        "the simulated risk over max(R − σ², 1/√n), for W = I",
        "the simulated risk over max(R − the drawn noise's mean square, 1/n), for W = I",
        "the simulated risk over max(R − σ², 1/√n), for Theorem 2's W",
        "the simulated risk over max(R − the drawn noise's mean square, 1/n), for Theorem 2's W",
    ];
    let sizes = Sizes { smallest: 12, rows: 1500 };
    let fixed = steady_ratios(monte_carlo, (&DECAYING, sizes), labels, |setting, rng| {
        let (draw, d) = (setting.draw(rng)?, setting.features.len());
        let criterion = &mut Criterion::new(&draw.design, draw.y(), PAPER)?;
        let ridge = over_bound(&draw, score(&draw, criterion, Mat::identity(d, d).as_ref())?);
        let oracle = score(&draw, criterion, setting.oracle(PAPER)?.first_layer())?;
        let oracle = over_bound(&draw, oracle);
        Ok([ridge[0], ridge[1], oracle[0], oracle[1]])
    })?;
    let labels = [
        "the simulated risk over max(R − σ², 1/√n), after n Langevin steps",
        "the simulated risk over max(R − the drawn noise's mean square, 1/n), after n Langevin steps",
    ];
    let sizes = Sizes { rows: 600, ..sizes };
    let trained = steady_ratios(monte_carlo, (&DECAYING[..2], sizes), labels, |setting, rng| {
        let (draw, paper) = (setting.draw(rng)?, LangevinTrained::PAPER);
        let dynamics = paper.dynamics.with_steps(setting.problem.n_samples);
        let (risk, excess) =
            draw.train(LangevinTrained { dynamics, seed: rng.random(), ..paper })?;
        Ok(over_bound(&draw, (risk.mean, excess)))
    })?;
    Ok(fixed.into_iter().chain(trained).map(Evidence::at_most).collect())
}

/// Without noise the coefficients stay in the row space, which misses half the signal at any n. The
/// theorem may fail with a probability of order 1/(nδ²), so it says nothing for a smaller δ.
fn trained_on_white_inputs(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let labels = [
        "the simulated risk outside the row space over max(R − σ², 1/√n), after 10n steps of size 1 without noise",
    ];
    let sizes = Sizes { smallest: 8, rows: 1600 };
    let growth = steady_ratios(monte_carlo, (&DECAYING[2..], sizes), labels, |setting, rng| {
        let (draw, n) = (setting.draw(rng)?, setting.problem.n_samples);
        let dynamics = Langevin::new(1.0, f64::INFINITY, 10 * n)?;
        let training = LangevinTrained { dynamics, ..LangevinTrained::PAPER };
        let fit = training.train(&draw.design, draw.y(), |_| ControlFlow::Continue(()))?;
        let (truth, v) = (&draw.sample.truth, draw.design.svd()?.right.as_ref());
        let miss = fit.model.coefficients() - truth.signal();
        // Σx = I, so the parts of the risk inside and outside add up.
        let right_inside = fit.model.coefficients() - times(&[v, v.transpose(), miss.as_ref()]);
        let bound = (fit.criterion - truth.noise_variance()).max((n as f64).sqrt().recip());
        Ok([truth.risk_per_output(right_inside.as_ref())? / bound])
    })?;
    let refute =
        |piece| Evidence { predicted: 0.5, ..piece }.against_reading(Relation::AtMost, 0.0);
    Ok(growth.into_iter().flat_map(refute).collect())
}

fn outside_the_row_space(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let (setting, mut rng) = (Setting::paper(50, 2.0)?, monte_carlo.stream());
    let (draw, oracle) = (setting.draw(&mut rng)?, setting.oracle(PAPER)?);
    let criterion = &mut Criterion::new(&draw.design, draw.y(), PAPER)?;
    let outside = draw.outside_the_row_space(&mut rng)?;
    let mut ratio = |t: f64| {
        let w = oracle.first_layer() + &outside * Scale(t);
        score(&draw, criterion, w.as_ref()).map(|(risk, excess)| risk / excess)
    };
    let label = "the exponent in t of risk/(R − σ²) at W + tA(I − VVᵀ), from t = 1000 to 10000";
    Ok(Evidence::exact(label, 2.0, (ratio(1e4)? / ratio(1e3)?).log10())
        .allowing(0.01, "terms of order 1/t")
        .against_reading(Relation::AtMost, 0.0))
}

fn theorem_2(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let labels = [
        "the simulated risk over U_NN",
        "R − σ², averaged exactly over signal and noise, over U_NN",
    ];
    let sizes = Sizes { smallest: 24, rows: 2500 };
    let mut evidence = steady_ratios(monte_carlo, (&DECAYING, sizes), labels, |setting, rng| {
        let (x, n) = (setting.inputs(rng)?, setting.problem.n_samples);
        let design = Design::new(x.as_ref())?;
        let mut criterion =
            Criterion::new(&design, setting.mean_outputs(x.as_ref())?.as_ref(), PAPER)?;
        let excess = criterion.value(setting.oracle(PAPER)?.first_layer())? - 1.0;
        let risk = setting.oracle_given_inputs(x.as_ref(), PAPER.dof_weight)?.total();
        let bound = feature_learning_bound(&setting.spectra, n, PAPER.dof_weight)?;
        Ok([risk / bound, excess / bound])
    })?;
    let labels = ["the worst of 8 draws of R − σ² over U_NN, with Y as drawn"];
    let sizes = Sizes { smallest: 8, rows: 800 };
    let worst = steady_ratios(monte_carlo, (&DECAYING, sizes), labels, |setting, rng| {
        Ok([worst_over_bound(&setting.problem, rng)?])
    })?;
    evidence.extend(worst.into_iter().map(Evidence::at_most));
    evidence.push(sum_of_minima("U_NN", feature_learning_bound, &mut monte_carlo.stream())?);
    Ok(evidence)
}

/// The largest `(R − σ²)/U_NN` of several draws, for a diagonal Σx. As in the theorem, Σβ is `ββᵀ/m`
/// for the drawn signal. R sees only WᵀW, so a multiple of βᵀ stands for the theorem's W.
fn worst_over_bound(problem: &Problem, rng: &mut Stream) -> Result<f64> {
    let roots: Vec<f64> = problem.covariance.eigenvalues().iter().map(|v| v.sqrt()).collect();
    let (n, mut worst) = (problem.n_samples as f64, f64::NEG_INFINITY);
    for _ in 0..DRAWS {
        let draw = Draw::new(problem.sample(rng)?)?;
        let signal = draw.sample.truth.signal();
        let root = signal * Scale((signal.ncols() as f64).sqrt().recip());
        let w = root.transpose() * Scale((n * PAPER.penalty / PAPER.dof_weight).sqrt());
        let value = Criterion::new(&draw.design, draw.y(), PAPER)?.value(w.as_ref())?;
        let powers =
            symmetric_eigenvalues(gram(scaled_rows(root.as_ref(), &roots).as_ref()).as_ref())?;
        let bound: f64 = powers.iter().map(|power| power.min(PAPER.dof_weight / n)).sum();
        worst = worst.max((value - problem.noise_variance) / bound);
    }
    Ok(worst)
}

/// With one output, W has rank one and R depends only on Xβ. So a few inputs are as good as many.
fn one_output(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let (white, mut ratios) = (Spectrum::constant(2, 1.0)?, Vec::new());
    for n in [256, 512, 1024, 2048] {
        let signal = Signal::Fixed(diagonal_target(2, 1, 1, 1.0)?);
        let problem = Problem { signal, ..Problem::from_spectra(n, 1, &white, &white)? };
        let trials = monte_carlo.effort(300, 1200);
        ratios.push((n, monte_carlo.mean(trials, |rng| worst_over_bound(&problem, rng))?));
    }
    let growth = Evidence::steady_ratio("the worst of 8 draws of R − σ² over U_NN; m = 1", &ratios);
    Ok(Evidence { predicted: 0.5, ..growth }.against_reading(Relation::AtMost, 0.0))
}

/// `Σ min(s/n, μᵢ)` for covariances that do not commute, one of them singular.
pub(super) fn sum_of_minima(
    name: &str,
    formula: fn(&Spectra<BayesBasis>, usize, f64) -> Result<f64, TheoryError>,
    rng: &mut Stream,
) -> Result<Evidence> {
    let (features, signal) = (random_covariance(12, 20, rng), random_covariance(12, 7, rng));
    let root = square_root(signal.as_ref())?;
    let whitened = times(&[root.as_ref(), features.as_ref(), root.as_ref()]);
    let powers = symmetric_eigenvalues(whitened.as_ref())?;
    // A price between two of them puts terms of both kinds in the sum.
    let price = powers[2].midpoint(powers[3]);
    Ok(Evidence::exact(
        format!("the printed sum, by a matrix square root, against {name}; dense Σx and Σβ"),
        formula(&Spectra::for_bayes(features.as_ref(), signal.as_ref())?, 9, 9.0 * price)?,
        powers.iter().map(|power| power.min(price)).sum(),
    ))
}
