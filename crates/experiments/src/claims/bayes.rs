//! Suzuki, section 3.3: the Bayes estimator and its risk.

use anyhow::{Result, ensure};
use faer::{Mat, MatRef, Scale};
use twolayer_data::{Example, Spectrum};
use twolayer_estimators::{Bayes, Design, Estimator, Ridge, TwoLayerRidge};
use twolayer_linalg::{Stream, gaussian, gram, product};
use twolayer_theory::suzuki::{
    assumption_2, assumption_3, bayes_lower_bound, bayes_risk_given_inputs,
};

use super::families::{DECAYING, Sizes, steady_ratios};
use super::literal::{inverse, plus_identity, random_covariance, square_root, times, trace};
use super::upper_bounds::sum_of_minima;
use crate::Standing::{Holds, Misprint};
use crate::regression::{Draw, Setting, diagonal, smoother};
use crate::{Claim, Evidence, MonteCarlo, Relation};

/// The largest σ̃² that Assumption 2 admits.
const SMALL_NOISE: f64 = 0.5;
/// n, d and σ² of the dense problem.
const SAMPLES: usize = 6;
const FEATURES: usize = 10;
const NOISE: f64 = 0.6;
const PENALTY: f64 = 0.01;

pub(super) const CLAIMS: &[Claim] = &[
    Claim {
        id: "suzuki/proposition-1",
        place: "Proposition 1",
        statement: "The Bayes estimator is (XᵀX + σ²Σβ⁻¹)⁻¹XᵀY, its mean risk is R_opt, and ridge does worse.",
        standing: Holds,
        measure: proposition_1,
    },
    Claim {
        id: "suzuki/two-layer-form-printed",
        place: "after Proposition 1",
        statement: "The Bayes estimator is the two-layer form with W_B and nI.",
        standing: Misprint("nI for nλI"),
        measure: |monte_carlo| {
            let problem = Dense::draw(&mut monte_carlo.stream())?;
            let size = |multiple| problem.two_layer_form(multiple).squared_norm_l2();
            let found = problem.fit(&problem.bayes()?)?.squared_norm_l2();
            let label = "‖β̂‖² of the Bayes estimator against that of the two-layer form; λ = 0.01";
            Ok(Evidence::exact(label, size(PENALTY), found).correcting(Relation::Equal, size(1.0)))
        },
    },
    Claim {
        id: "suzuki/two-layer-form",
        place: "after Proposition 1, corrected",
        statement: "The Bayes estimator is the two-layer form with W_B = (√(nλ)/σ) Σβ^½ and nλI.",
        standing: Holds,
        measure: |monte_carlo| {
            let problem = Dense::draw(&mut monte_carlo.stream())?;
            let found = problem.fit(&problem.bayes()?.as_two_layer(SAMPLES, PENALTY)?)?;
            let forms = [
                ("the two-layer form", problem.two_layer_form(PENALTY)),
                ("Proposition 1", problem.posterior_mean()),
            ];
            let check = |(name, literal): (&str, Mat<f64>)| {
                let label = format!("{name} by LU against two-layer ridge at W_B; λ = 0.01");
                Evidence::same_matrix(label, found.as_ref(), literal.as_ref())
            };
            Ok(forms.map(check).into())
        },
    },
    Claim {
        id: "suzuki/assumption-3",
        place: "Assumption 3",
        statement: "On the experiment's spectra with a > 0, in Example 2 and for a weak flat signal, the sum of the μᵢ beyond some k ≤ n is at most σ̃² = ½.",
        standing: Holds,
        measure: tail_sums,
    },
    Claim {
        id: "suzuki/theorem-3-any-layer",
        place: "Theorem 3, first inequality",
        statement: "With Σβ the mean of the outputs' ββᵀ, no fixed W has a risk below R_opt, and W_B attains it.",
        standing: Holds,
        measure: no_layer_beats_bayes,
    },
    Claim {
        id: "suzuki/theorem-3",
        place: "Theorem 3, second inequality",
        statement: "Under Assumptions 2 and 3, R_opt falls at the rate of Σ min(σ̃²/n, μᵢ).",
        standing: Holds,
        measure: |monte_carlo| {
            let labels = ["the simulated R_opt over the lower bound"];
            let sizes = Sizes { smallest: 48, rows: 3000 };
            let mut evidence =
                steady_ratios(monte_carlo, (&DECAYING, sizes), labels, |setting, rng| {
                    let (setting, n) = (within_assumptions(setting)?, setting.problem.n_samples);
                    let optimum = setting.bayes_given_inputs(setting.inputs(rng)?.as_ref())?;
                    Ok([optimum.total() / bayes_lower_bound(&setting.spectra, n, SMALL_NOISE)?])
                })?;
            let rng = &mut monte_carlo.stream();
            evidence.push(sum_of_minima("the lower bound", bayes_lower_bound, rng)?);
            let grid = (0..200).map(|step| f64::from(step) / 100.0);
            evidence.push(Evidence::exact(
                "the largest σ̃² in steps of 0.01 that `assumption_2` admits against the one simulated",
                SMALL_NOISE,
                grid.filter(|&noise| assumption_2(noise)).fold(f64::NAN, f64::max),
            ));
            Ok(evidence)
        },
    },
    Claim {
        id: "suzuki/bayes-optimal",
        place: "after Theorem 3",
        statement: "Theorem 2's W is Bayes optimal up to a constant. For σ′² = 2σ̃² the constant is 9/8, on any X.",
        standing: Holds,
        measure: oracle_over_bayes,
    },
];

/// Along an eigenvector of `Σβ^½ XᵀX Σβ^½/σ̃²` with eigenvalue x, the ratio of the two risks is
/// `1 + x/(x + 2)²`, which peaks at x = 2.
fn oracle_over_bayes(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let ratio = |setting: &Setting, x: MatRef<'_, f64>| {
        let [features, signal] = setting.covariances();
        let optimum = bayes_risk_given_inputs(x, features.as_ref(), signal.as_ref(), SMALL_NOISE)?;
        anyhow::Ok(setting.oracle_given_inputs(x, 2.0 * SMALL_NOISE)?.total() / optimum)
    };
    let (rng, mut evidence) = (&mut monte_carlo.stream(), Vec::new());
    for family in &DECAYING {
        let mut largest: f64 = 0.0;
        for n in [12, 24, 48, 96] {
            let setting = within_assumptions(&family.setting(n)?)?;
            for _ in 0..monte_carlo.effort(3, 12) {
                largest = largest.max(ratio(&setting, setting.inputs(rng)?.as_ref())?);
            }
        }
        let label = format!(
            "the largest risk of Theorem 2's W over R_opt, for n = 12 to 96, against 9/8; {}",
            family.name
        );
        evidence.push(Evidence::exact(label, 1.125, largest).at_most());
    }
    let setting = Setting::paper(5, 2.0)?.with_noise(SMALL_NOISE);
    let worst: Vec<f64> = setting.signal.iter().map(|s| (2.0 * SMALL_NOISE / s).sqrt()).collect();
    let label = "that ratio where XᵀX = 2σ̃²Σβ⁻¹ against 9/8";
    evidence.push(Evidence::exact(label, 1.125, ratio(&setting, diagonal(&worst).as_ref())?));
    Ok(evidence)
}

/// The theorem's risk is averaged over the noise alone, so it is that of the drawn signal.
fn no_layer_beats_bayes(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let (n, d, rng) = (8, 16, &mut monte_carlo.stream());
    let spectra = (Spectrum::power_law(d, 1.0)?, Spectrum::power_law(d, 2.0)?);
    let setting = Setting::new(n, 3 * d, spectra)?.with_noise(SMALL_NOISE);
    let Draw { sample, design } = setting.draw(rng)?;
    let x = sample.x.as_ref();
    let signal = gram(sample.truth.signal().transpose()) * Scale(((3 * d) as f64).recip());
    let features = diagonal(&setting.features);
    let optimum = bayes_risk_given_inputs(x, features.as_ref(), signal.as_ref(), SMALL_NOISE)?;
    let risk = |w: Mat<f64>| {
        let smoother = smoother(&TwoLayerRidge::new(w, PENALTY)?, &design)?;
        let parts = sample.truth.bias_variance(x, smoother.as_ref())?;
        anyhow::Ok(parts.bias + parts.variance)
    };
    let best = square_root(signal.as_ref())? * Scale((n as f64 * PENALTY / SMALL_NOISE).sqrt());
    let mut evidence =
        vec![Evidence::exact("the risk of W_B against R_opt", optimum, risk(best.clone())?)];
    for distance in [0.01, 0.3, 10.0] {
        let mut least = f64::INFINITY;
        for _ in 0..100 {
            let step = gaussian(d, d, rng) * Scale(distance * best.norm_l2() / d as f64);
            least = least.min(risk(&best + step)?);
        }
        let label = format!("the least risk of 100 W at {distance} ‖W_B‖ from W_B against R_opt");
        evidence.push(Evidence::exact(label, optimum, least).at_least());
    }
    Ok(evidence)
}

fn within_assumptions(setting: &Setting) -> Result<Setting> {
    let tail = assumption_3(&setting.spectra, setting.problem.n_samples, SMALL_NOISE);
    ensure!(assumption_2(SMALL_NOISE) && tail.is_some(), "Theorem 3 does not cover this setting");
    Ok(setting.clone().with_noise(SMALL_NOISE))
}

/// A small problem whose covariances do not commute.
struct Dense {
    x: Mat<f64>,
    y: Mat<f64>,
    /// Σx.
    features: Mat<f64>,
    /// Σβ.
    signal: Mat<f64>,
    /// Σβ^½.
    root: Mat<f64>,
}

impl Dense {
    fn draw(rng: &mut Stream) -> Result<Self> {
        let [features, signal] = [20, 12].map(|draws| random_covariance(FEATURES, draws, rng));
        let (x, y) = (gaussian(SAMPLES, FEATURES, rng), gaussian(SAMPLES, 3, rng));
        Ok(Self { x, y, features, root: square_root(signal.as_ref())?, signal })
    }

    fn bayes(&self) -> Result<Bayes> {
        Ok(Bayes::new(self.signal.as_ref(), NOISE)?)
    }

    fn fit(&self, estimator: &impl Estimator) -> Result<Mat<f64>> {
        let model = estimator.fit(&Design::new(self.x.as_ref())?, self.y.as_ref())?;
        Ok(model.coefficients().to_owned())
    }

    /// `(XᵀX + σ²Σβ⁻¹)⁻¹`.
    fn resolvent(&self) -> Mat<f64> {
        inverse(gram(self.x.as_ref()) + inverse(self.signal.clone()) * Scale(NOISE))
    }

    fn posterior_mean(&self) -> Mat<f64> {
        times(&[self.resolvent().as_ref(), self.x.transpose(), self.y.as_ref()])
    }

    /// `W_Bᵀ(W_B XᵀX W_Bᵀ + multiple · nI)⁻¹ W_B XᵀY`.
    fn two_layer_form(&self, multiple: f64) -> Mat<f64> {
        let w = &self.root * Scale((SAMPLES as f64 * PENALTY / NOISE).sqrt());
        let hidden = product(self.x.as_ref(), w.transpose());
        let middle = inverse(plus_identity(gram(hidden.as_ref()), multiple * SAMPLES as f64));
        times(&[w.transpose(), middle.as_ref(), hidden.transpose(), self.y.as_ref()])
    }
}

fn proposition_1(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    const OUTPUTS: usize = 24;
    let problem = Dense::draw(&mut monte_carlo.stream())?;
    let (x, features, bayes) = (problem.x.as_ref(), problem.features.as_ref(), problem.bayes()?);
    let optimum = bayes_risk_given_inputs(x, features, problem.signal.as_ref(), NOISE)?;
    // The penalty that would be best if Σβ were a multiple of I.
    let (design, ridge) = (Design::new(x)?, Ridge::new(NOISE / SAMPLES as f64));
    let risks = monte_carlo.means(1000, |rng| {
        let signal = product(problem.root.as_ref(), gaussian(FEATURES, OUTPUTS, rng).as_ref());
        let y = product(x, signal.as_ref()) + gaussian(SAMPLES, OUTPUTS, rng) * Scale(NOISE.sqrt());
        let risk = |coefficients: MatRef<'_, f64>| {
            let miss = coefficients - &signal;
            trace(times(&[miss.transpose(), features, miss.as_ref()])) / OUTPUTS as f64
        };
        let models = [bayes.fit(&design, y.as_ref())?, ridge.fit(&design, y.as_ref())?];
        Ok(models.iter().map(|model| risk(model.coefficients())).collect())
    })?;
    Ok(vec![
        Evidence::same_matrix(
            "the printed formula by LU against the Bayes estimator; dense Σx and Σβ",
            problem.fit(&bayes)?.as_ref(),
            problem.posterior_mean().as_ref(),
        ),
        Evidence::exact(
            "σ² tr Σx(XᵀX + σ²Σβ⁻¹)⁻¹ by LU against R_opt",
            optimum,
            NOISE * trace(product(features, problem.resolvent().as_ref())),
        ),
        Evidence::mean("its risk over fresh signal and noise against R_opt", optimum, risks[0]),
        Evidence::mean("the risk of ridge on the same data against R_opt", optimum, risks[1])
            .at_least(),
    ])
}

fn tail_sums(_: &MonteCarlo) -> Result<Vec<Evidence>> {
    const N: usize = 500;
    let flat = (Spectrum::constant(2 * N, 0.1)?, Spectrum::constant(2 * N, 0.007)?);
    let mut cases = vec![
        ("Example 2".to_string(), Example::Misaligned.spectra(N)?),
        ("μᵢ = 0.0007".into(), flat),
    ];
    for decay in [0.1, 0.5, 10.0] {
        let spectra = (Spectrum::power_law(2 * N, 1.0)?, Spectrum::power_law(2 * N, decay)?);
        cases.push((format!("a = {decay}"), spectra));
    }
    let check = |(name, spectra)| {
        let Setting { spectra, features, signal, .. } = Setting::new(N, 1, spectra)?;
        let mut powers: Vec<f64> = features.iter().zip(signal).map(|(a, b)| a * b).collect();
        powers.sort_by(|a, b| b.total_cmp(a));
        let by_hand = (0..=N).find(|&k| powers[k..].iter().sum::<f64>() <= SMALL_NOISE);
        let [found, by_hand] = [assumption_3(&spectra, N, SMALL_NOISE), by_hand]
            .map(|k| k.map_or(f64::NAN, |k| k as f64));
        let label = format!("the least such k, by trying each, against `assumption_3`; {name}");
        Ok(Evidence::exact(label, found, by_hand))
    };
    cases.into_iter().map(check).collect()
}
