//! How well `auto` predicts on simulated problems: against the Bayes risk, and on pure noise.

use anyhow::{Context, Result};
use serde_json::json;
use twolayer::data::{Example, InputLaw, Problem, Spectrum, stream};
use twolayer::estimators::{Bayes, Design, Estimator};
use twolayer::faer::Mat;
use twolayer::linalg::{column_dots, try_spread};
use twolayer::{Method, Model, Preprocessing, Tuner};

use crate::Bench;

pub(super) fn run(bench: &mut Bench<'_>) -> Result<()> {
    against_bayes(bench)?;
    on_fresh_rows(bench)
}

fn tuner(method: Method, seed: u64) -> Tuner {
    Tuner { seed, ..Tuner::new(method) }
}

/// Without an intercept, as in the paper.
fn against_bayes(bench: &mut Bench<'_>) -> Result<()> {
    let paper = (0..=20).map(|half| ([500, 1000, 1000], f64::from(half) / 2.0));
    let nearby = [[300, 800, 400], [800, 500, 600], [400, 2000, 1500]]
        .into_iter()
        .flat_map(|sizes| [0.5, 2.0, 6.0].map(|a| (sizes, a)));
    let mut problems = Vec::new();
    for (sizes, decay) in paper.chain(nearby) {
        let [n, d, m] = bench.sized(sizes);
        let spectra = (Spectrum::power_law(d, 1.0)?, Spectrum::power_law(d, decay)?);
        problems.push((format!("bayes-{n}x{d}x{m}-a{decay}"), n, m, spectra));
    }
    let [n, _, m] = bench.sized([500, 1000, 1000]);
    problems.push(("bayes-example-2".into(), n, m, Example::Misaligned.spectra(n)?));
    for (index, (job, n, m, (features, signal))) in (0..).zip(problems) {
        if !bench.wants(&job) {
            continue;
        }
        let sample = Problem::from_spectra(n, m, &features, &signal)?
            .sample(&mut stream(bench.seed, index))?;
        let (x, y, variances) = (sample.x.as_ref(), sample.y.as_ref(), signal.values()?);
        let covariance =
            Mat::from_fn(x.ncols(), x.ncols(), |i, j| f64::from(i == j) * variances[i]);
        let bayes = Bayes::new(covariance.as_ref(), 1.0)?.fit(&Design::new(x)?, y)?;
        let preprocessing = Preprocessing { intercept: false, scale: false };
        let ours = Tuner { preprocessing, ..tuner(Method::Auto, bench.seed) }.fit(x, y)?.model;
        let ratio = sample.truth.risk_per_output(ours.coefficients())?
            / sample.truth.risk_per_output(bayes.coefficients())?;
        bench.report(
            &format!("{job:<28} risk of auto ÷ Bayes {ratio:.3}"),
            json!({"job": job, "ratio": ratio}),
        )?;
    }
    Ok(())
}

/// The error on fresh rows, beside the mean's and beside the error that the fit reported.
fn on_fresh_rows(bench: &mut Bench<'_>) -> Result<()> {
    let sizes = [[40, 100, 10], [200, 50, 1], [200, 400, 20], [1000, 100, 20]];
    for ((kind, strength), [n, d, m]) in [("noise", 0.0), ("signal", 1.0)]
        .into_iter()
        .flat_map(|kind| sizes.map(|size| (kind, size)))
    {
        let (job, trials, seed) =
            (format!("{kind}-{n}x{d}x{m}"), if bench.options.quick { 2 } else { 100 }, bench.seed);
        if !bench.wants(&job) {
            continue;
        }
        let problem = Problem::from_spectra(
            n,
            m,
            &Spectrum::power_law(d, 1.0)?,
            &Spectrum::from_fn(d, |i| strength / i)?,
        )?;
        let errors = try_spread(trials, |trial| {
            let mut rng = stream(seed, trial as u64);
            let sample = problem.sample(&mut rng)?;
            let (x, y) = (sample.x.as_ref(), sample.y.as_ref());
            let (fresh_x, fresh_y) = sample.truth.sample(2000, InputLaw::Gaussian, &mut rng)?;
            let errors = |model: &Model| {
                let residuals = model.predict(fresh_x.as_ref())? - &fresh_y;
                anyhow::Ok(column_dots(residuals.as_ref(), residuals.as_ref()))
            };
            let tuned = tuner(Method::Auto, seed).fit(x, y)?;
            let (ours, mean) =
                (errors(&tuned.model)?, errors(&Tuner::new(Method::Mean).fit(x, y)?.model)?);
            let fresh =
                ours.iter().zip(mean).map(|(ours, mean)| ours / mean).sum::<f64>() / m as f64;
            let reported = tuned
                .record
                .validation
                .and_then(|validation| validation.r_squared())
                .context("auto validates")?;
            anyhow::Ok([fresh, reported - (1.0 - fresh)])
        })?;
        let count = trials as f64;
        let [fresh, optimism] =
            [0, 1].map(|k| errors.iter().map(|errors| errors[k]).sum::<f64>() / count);
        let stderr = (errors.iter().map(|errors| (errors[1] - optimism).powi(2)).sum::<f64>()
            / (count * (count - 1.0)))
            .sqrt();
        let line = format!(
            "{job:<28} fresh error ÷ the mean's {fresh:.3}; printed R² − fresh R² {optimism:+.3} ± {stderr:.3}"
        );
        bench.report(&line, json!({"job": job, "against_mean": fresh, "optimism": optimism, "optimism_stderr": stderr}))?;
    }
    Ok(())
}
