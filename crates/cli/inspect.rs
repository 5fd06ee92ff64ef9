//! `twolayer inspect`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;
use twolayer::estimators::Profile;
use twolayer::faer::Mat;
use twolayer::files::{Labels, OutputFile};
use twolayer::linalg::stack;
use twolayer::model::{counted, digits, listed, printable};
use twolayer::text::aligned;
use twolayer::{Model, ModelFile};
use twolayer_plot::{Axis, Chart, Colour, Legend, Series, Style};

use super::output::{
    MATRIX_FORMATS, check_outputs, has_extension, headed, matrix_file, print_beside,
};

/// How many inputs and singular values the text shows; JSON has them all.
const SHOWN: usize = 10;

#[derive(clap::Args)]
pub struct Options {
    /// A model from `twolayer fit`
    model: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Write the intercepts and coefficients, in the data's units, to a .csv or .npy file
    #[arg(long, value_name = "FILE")]
    coefficients: Option<PathBuf>,
    /// Write the loadings of each input and then of each output on the factors likewise, with PLS's VIP
    #[arg(long, value_name = "FILE")]
    loadings: Option<PathBuf>,
    /// Write the first layer likewise: what takes centred inputs to the factors' scores
    #[arg(long, value_name = "FILE")]
    rotations: Option<PathBuf>,
    /// Draw the model's spectrum to an .svg or .png file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
}

pub fn run(
    Options { model, json, coefficients, loadings, rotations, plot }: &Options,
) -> Result<()> {
    check_outputs(
        &[
            (coefficients.as_deref(), &MATRIX_FORMATS),
            (loadings.as_deref(), &MATRIX_FORMATS),
            (rotations.as_deref(), &MATRIX_FORMATS),
            (plot.as_deref(), &["svg", "png"]),
        ],
        &[model],
    )?;
    let ModelFile { model, record } = ModelFile::load(model)?;
    if coefficients.is_some() && !model.kernels.is_empty() {
        anyhow::bail!(
            "--coefficients: this model is nonlinear, so coefficients would not give its predictions"
        );
    }
    let (profile, names) = (model.profile(record.n_samples)?, model.features.names());
    let files = coefficients.iter().map(|path| coefficients_file(path, &model, &names));
    let files = files.chain(loadings.iter().map(|path| loadings_file(path, &model, &names)));
    let files = files.chain(rotations.iter().map(|path| rotations_file(path, &model, &names)));
    let files = files.chain(plot.iter().map(|path| plot_file(path, &profile)));
    files.collect::<Result<Vec<_>>>()?.into_iter().try_for_each(OutputFile::commit)?;

    let (schema, outputs) =
        (model.schema(), [coefficients, loadings, rotations, plot].map(Option::as_ref));
    let mut ranked: Vec<(&String, f64)> =
        names.iter().zip(profile.importances.iter().copied()).collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    if *json {
        let mut all = serde_json::to_value(&record)?;
        (all["input_names"], all["output_names"]) =
            (json!(schema.input_names), json!(schema.output_names));
        (all["spectrum"], all["spectrum_complete"]) =
            (json!(profile.spectrum), json!(profile.complete));
        all["factors"] = json!(
            model
                .factors
                .as_ref()
                .map(|factors| json!({"count": factors.count(), "held_out": factors.curve}))
        );
        all["effective_rank"] = json!(profile.effective_rank());
        all["importances"] =
            ranked.iter().map(|(name, size)| json!({"input": name, "importance": size})).collect();
        return print_beside(&outputs, &format!("{all:#}"));
    }
    let mut spectrum: Vec<String> =
        profile.spectrum.iter().take(SHOWN).map(|&value| digits(value)).collect();
    spectrum.extend((profile.spectrum.len() > SHOWN).then(|| "…".into()));
    spectrum.extend(spectrum.is_empty().then(|| "none: every coefficient is zero".into()));
    let sizes = [
        (model.features.n_inputs(), "input"),
        (model.n_outputs(), "output"),
        (record.n_samples, "row"),
    ];
    let [d, m, n] = sizes.map(|(count, noun)| counted(count, noun));
    let rank = format!(
        "the coefficients have {}{} singular values, effectively {:.1}{}",
        profile.spectrum.len(),
        if profile.complete { "" } else { " or more" },
        profile.effective_rank(),
        if model.kernels.is_empty() { "" } else { ", in the linear part" },
    );
    let lines = [("Model", vec![format!("{d}, {m}, fitted to {n}")]), ("Design", design(&model))]
        .into_iter();
    let lines = lines
        .chain(record.describe())
        .chain([("Factors", factors(&model)), ("Spectrum", vec![rank, spectrum.join(", ")])]);
    let rows = ranked.iter().take(SHOWN).map(|&(name, size)| vec![name.clone(), digits(size)]);
    let table = aligned(
        &[vec!["input".into(), "importance".into()]].into_iter().chain(rows).collect::<Vec<_>>(),
    );
    let meaning =
        "Importance is by how many standard deviations the outputs move, for one of the input.";
    print_beside(&outputs, &format!("{}\n{table}{meaning}", headed(lines)))
}

/// How many factors the model keeps, and how many of them held-out rows need.
fn factors(model: &Model) -> Vec<String> {
    let Some(factors) = &model.factors else { return Vec::new() };
    let Some(curve) = &factors.curve else {
        return vec![format!("{} kept; `significance` tests how many are real", factors.count())];
    };
    let mut shown = Vec::from_iter(curve.r2.iter().take(SHOWN).map(|r2| format!("{r2:.3}")));
    shown.extend((curve.r2.len() > SHOWN).then(|| "…".into()));
    let first = format!(
        "{} kept; the held-out R² is within its error of the best with {}",
        factors.count(),
        curve.enough
    );
    [first]
        .into_iter()
        .chain(
            (!shown.is_empty()).then(|| format!("R² with 1, 2, … of them: {}", shown.join(", "))),
        )
        .collect()
}

fn rotations_file(path: &Path, model: &Model, features: &[String]) -> Result<OutputFile> {
    let (factors, labels) =
        (model.factors()?, Labels { heading: "input".into(), values: features.into() });
    matrix_file(path, &factors.names(), Some(&labels), factors.rotations.as_ref())
}

fn loadings_file(path: &Path, model: &Model, features: &[String]) -> Result<OutputFile> {
    let (factors, mut names) = (model.factors()?, model.factors()?.names());
    let mut loadings = stack(&[factors.input_loadings.as_ref(), factors.output_loadings.as_ref()]);
    names.extend((!factors.vip.is_empty()).then(|| "vip".into()));
    loadings.resize_with(loadings.nrows(), names.len(), |j, _| {
        factors.vip.get(j).copied().unwrap_or(f64::NAN)
    });
    let labels =
        Labels { heading: "column".into(), values: [features, &model.output_names()].concat() };
    matrix_file(path, &names, Some(&labels), loadings.as_ref())
}

fn design(model: &Model) -> Vec<String> {
    let schema = model.schema();
    let parts = [
        ("steps", listed(&schema.steps)),
        ("covariates", listed(schema.covariates.iter().map(|&j| schema.input_name(j)))),
        ("categorical", listed(super::saved::categorical(model))),
        ("blocks", listed(schema.blocks.iter().map(|block| &block.name))),
    ];
    parts
        .iter()
        .filter(|part| !part.1.is_empty())
        .map(|(name, members)| format!("{name}: {}", printable(members)))
        .collect()
}

fn coefficients_file(path: &Path, model: &Model, features: &[String]) -> Result<OutputFile> {
    let (intercepts, slopes) = (model.intercepts(), model.coefficients());
    let entry = |i: usize, j: usize| if i == 0 { intercepts[j] } else { slopes[(i - 1, j)] };
    let labels =
        Labels { heading: "input".into(), values: [&["(intercept)".into()], features].concat() };
    matrix_file(
        path,
        &model.output_names(),
        Some(&labels),
        Mat::from_fn(1 + slopes.nrows(), slopes.ncols(), entry).as_ref(),
    )
}

fn plot_file(path: &Path, profile: &Profile) -> Result<OutputFile> {
    let points = (1..).map(f64::from).zip(profile.spectrum.iter().copied());
    let chart = Chart {
        title: format!("The model's spectrum: effective rank {:.1}", profile.effective_rank()),
        x: Axis::linear("component"),
        y: Axis::log("singular value of the standardised coefficients"),
        legend: Legend::TopRight,
        series: vec![Series::new("spectrum", "", Style::Points, Colour::Blue, points)],
    };
    let bytes = if has_extension(path, "png") { chart.png()? } else { chart.svg().into_bytes() };
    Ok(OutputFile::filled(path, |file| file.write_all(&bytes))?)
}
