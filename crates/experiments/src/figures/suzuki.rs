//! Figures 1 and 2 of Suzuki and Suzuki.

use anyhow::Result;
use rand::RngExt;
use twolayer_estimators::LangevinTrained;
use twolayer_plot::Colour::{Black, Blue, Green, Vermilion};
use twolayer_plot::Style::{Dashed, Line, Points};
use twolayer_plot::{Axis, Chart, Legend, Series};
use twolayer_theory::suzuki::{bayes_risk, best_ridge};
use twolayer_tuning::Auto;

use super::{Figure, curve, grid, simulated};
use crate::MonteCarlo;
use crate::regression::Setting;

pub(super) fn risk_against_decay(monte_carlo: &MonteCarlo) -> Result<Vec<Figure>> {
    let (n, decays, shared) = (monte_carlo.effort(100, 500), grid(20, 2.0), monte_carlo.stream());
    let runs = monte_carlo.tasks(decays.len(), |index| {
        let (setting, mut rng) = (Setting::paper(n, decays[index])?, shared.clone());
        let draw = setting.draw(&mut rng)?;
        let (trained, criterion) =
            draw.train(LangevinTrained { seed: rng.random(), ..LangevinTrained::PAPER })?;
        let ridge = draw.risk(&draw.tuned_ridge(&mut rng)?)?;
        let bayes = draw.risk(&draw.fit(&setting.bayes()?)?)?;
        let auto = draw.risk(&draw.fit(&Auto::default())?)?;
        Ok((vec![trained, ridge, bayes, auto], criterion))
    })?;
    let (risks, criteria): (Vec<_>, Vec<_>) = runs.into_iter().unzip();
    let risks = risks.concat();
    let risk = |index| simulated(&decays, &risks, index);

    let fine = grid(100, 10.0);
    let spectra = |decay| Setting::paper(n, decay).map(|setting| setting.spectra);
    let ridge_line = curve(&fine, |a| anyhow::Ok(best_ridge(&spectra(a)?, n, 1.0)?.risk))?;
    let bayes_line = curve(&fine, |a| anyhow::Ok(bayes_risk(&spectra(a)?, n, 1.0)?))?;
    let settings = format!(
        "d = m = {}, n = {n}, Σx = diag(1/i), Σβ = diag(i^−a), σ² = 1, σ′² = 2, and 500 Langevin \
         steps with η = 0.1 and β = 100000. Our choices: λ = 1, W₀ = I, and one draw that is \
         shared by all a. Error bars are standard errors over the outputs.",
        2 * n
    );
    let chart = |title: &str, y: &str, series| Chart {
        title: title.into(),
        x: Axis::linear("a, the decay of Σβ"),
        y: Axis::log(y),
        legend: Legend::TopRight,
        series,
    };
    let estimators = vec![
        Series::new(
            "ridge-predicted",
            "ridge at its best λ, predicted",
            Dashed,
            Vermilion,
            ridge_line,
        ),
        Series::new("bayes-predicted", "Bayes, predicted", Line, Black, bayes_line),
        Series::new("ridge", "ridge", Points, Vermilion, risk(1)),
        Series::new("two-layer", "two-layer, trained on R", Points, Blue, risk(0)),
        Series::new("bayes", "Bayes", Points, Black, risk(2)),
        Series::new("auto", "auto (ours)", Points, Green, risk(3)),
    ];
    let tracking = vec![
        Series::new("criterion", "R − σ²", Points, Green, decays.iter().copied().zip(criteria)),
        Series::new("risk", "risk of the two-layer network", Points, Blue, risk(0)),
    ];
    Ok(vec![
        Figure {
            chart: chart(
                "Suzuki, Figure 1: learning the first layer",
                "risk per output",
                estimators,
            ),
            caption: format!(
                "{settings} Ridge is tuned over the paper's six penalties on n further rows. The \
                 predicted lines are ours, and so is auto, which sees only X and Y."
            ),
        },
        Figure {
            chart: chart(
                "Suzuki, Figure 2: the criterion follows the risk",
                "R − σ², risk per output",
                tracking,
            ),
            caption: settings,
        },
    ])
}
