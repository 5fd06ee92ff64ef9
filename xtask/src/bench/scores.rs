//! How well `auto` predicts: against the Bayes risk, on pure noise, and against ridge on real data.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use twolayer::data::{Example, InputLaw, Problem, Sample, Spectrum, stream};
use twolayer::estimators::{Bayes, Design, Estimator, LinearModel};
use twolayer::faer::{Mat, MatRef};
use twolayer::files::Table;
use twolayer::linalg::{column_dots, scale_columns, select_rows, try_spread};
use twolayer::spectral::Standard;
use twolayer::tuning::{Method, Preprocessing, Tuner};

use super::Bench;

pub(super) fn run(bench: &mut Bench<'_>, folder: &Path) -> Result<()> {
    let entries =
        fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let paths: BTreeSet<_> =
        entries.map(|entry| entry.map(|entry| entry.path())).collect::<Result<_, _>>()?;
    against_bayes(bench)?;
    on_fresh_rows(bench)?;
    let mut ratios = Vec::new();
    for path in
        paths.iter().filter(|path| path.extension().is_some_and(|extension| extension == "npz"))
    {
        let job = format!("real-{}", path.file_stem().unwrap_or_default().display());
        if bench.wants(&job) {
            let [auto, ridge] = real_errors(path, bench.seed)?;
            let line = format!(
                "{job:<28} 1 − R²: auto {auto:.4}, ridge {ridge:.4}, ratio {:.3}",
                auto / ridge
            );
            bench.report(
                &line,
                json!({"job": job, "auto": auto, "ridge": ridge, "ratio": auto / ridge}),
            )?;
            ratios.push(auto / ridge);
        }
    }
    if ratios.len() > 1 {
        let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
        bench.report(
            &format!("{:<28} ratio {mean:.3}", "real-geometric-mean"),
            json!({"job": "real-geometric-mean", "ratio": mean}),
        )?;
    }
    Ok(())
}

fn auto(seed: u64) -> Tuner {
    Tuner { seed, ..Tuner::new(Method::Auto) }
}

/// The exact risk per output, that of the intercepts included.
fn risk(sample: &Sample, model: &LinearModel) -> Result<f64> {
    let offset = model.intercepts().iter().map(|b| b * b).sum::<f64>() / model.n_outputs() as f64;
    Ok(sample.truth.risk_per_output(model.coefficients())? + offset)
}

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
        let bayes =
            risk(&sample, &Bayes::new(covariance.as_ref(), 1.0)?.fit(&Design::new(x)?, y)?)?;
        let ratio = risk(&sample, &auto(bench.seed).fit(x, y)?.model)? / bayes;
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
            let errors = |model: &LinearModel| {
                let residuals = model.predict(fresh_x.as_ref())? - &fresh_y;
                anyhow::Ok(column_dots(residuals.as_ref(), residuals.as_ref()))
            };
            let tuned = auto(seed).fit(x, y)?;
            let (ours, mean) =
                (errors(&tuned.model)?, errors(&Tuner::new(Method::Mean).fit(x, y)?.model)?);
            let fresh =
                ours.iter().zip(mean).map(|(ours, mean)| ours / mean).sum::<f64>() / m as f64;
            let reported = tuned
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

/// Mean squared residuals, each over the variance of that output in `y`.
fn relative_error(mut residuals: Mat<f64>, y: MatRef<'_, f64>) -> f64 {
    scale_columns(residuals.as_mut(), &inverse_spreads(y));
    residuals.squared_norm_l2() / (residuals.nrows() * residuals.ncols()) as f64
}

fn inverse_spreads(y: MatRef<'_, f64>) -> Vec<f64> {
    Standard::new(y, true)
        .spreads
        .iter()
        .map(|&spread| if spread > 0.0 { spread.recip() } else { 0.0 })
        .collect()
}

/// 1 − R² of auto and of tuned ridge, over the fold assignments that the file holds.
fn real_errors(path: &Path, seed: u64) -> Result<[f64; 2]> {
    let (x, y, folds) = (
        Table::read_array(path, "X")?,
        Table::read_array(path, "Y")?,
        Table::read_array(path, "folds")?,
    );
    let (x, y, folds) = (x.values()?, y.values()?, folds.values()?);
    ensure!(
        folds.ncols() == x.nrows() && y.nrows() == x.nrows(),
        "{}: folds needs a column for each row of X and Y",
        path.display()
    );
    let labels = |row: usize| folds.row(row).iter().map(move |&label| (row, label.to_bits()));
    let tests: Vec<_> =
        (0..folds.nrows()).flat_map(labels).collect::<BTreeSet<_>>().into_iter().collect();
    let errors = try_spread(tests.len(), |index| {
        let (assignment, label) = tests[index];
        let (test, rows): (Vec<usize>, Vec<usize>) =
            (0..x.nrows()).partition(|&i| folds[(assignment, i)].to_bits() == label);
        let (training_x, training_y, test_x) =
            (select_rows(x, &rows), select_rows(y, &rows), select_rows(x, &test));
        let ours = auto(seed)
            .fit(training_x.as_ref(), training_y.as_ref())?
            .model
            .predict(test_x.as_ref())?;
        let predictions = [ours, baseline(training_x.as_ref(), training_y, test_x.as_ref())?];
        let share = test.len() as f64 / (x.nrows() * folds.nrows()) as f64;
        anyhow::Ok(
            predictions
                .map(|predictions| share * relative_error(predictions - select_rows(y, &test), y)),
        )
    })?;
    Ok([0, 1].map(|k| errors.iter().map(|errors| errors[k]).sum()))
}

/// What scikit-learn's `RidgeCV` does with 41 alphas from 1e-4 to 1e6, on standardised X and Y.
fn baseline(x: MatRef<'_, f64>, mut y: Mat<f64>, test_x: MatRef<'_, f64>) -> Result<Mat<f64>> {
    let spreads: Vec<f64> = Standard::new(y.as_ref(), true)
        .spreads
        .iter()
        .map(|&s| if s > 0.0 { s } else { 1.0 })
        .collect();
    scale_columns(y.as_mut(), &spreads.iter().map(|spread| spread.recip()).collect::<Vec<_>>());
    let penalties =
        (0..41).map(|k| 10f64.powf(f64::from(k) / 4.0 - 4.0) / x.nrows() as f64).collect();
    let ridge = Tuner {
        preprocessing: Preprocessing::STANDARDISE,
        ..Tuner::new(Method::Ridge { penalties })
    };
    let mut predictions = ridge.fit(x, y.as_ref())?.model.predict(test_x)?;
    scale_columns(predictions.as_mut(), &spreads);
    Ok(predictions)
}
