//! `twolayer inspect`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};
use twolayer::estimators::Profile;
use twolayer::faer::Mat;
use twolayer::files::{Labels, ModelFile, OutputFile};
use twolayer_plot::{Axis, Chart, Colour, Legend, Series, Style};

use crate::output::{
    MATRIX_FORMATS, aligned, counted, digits, is_second_format, matrix_file, names_or_numbered,
    print,
};
use crate::record::describe;

const PLOT_FORMATS: [&str; 2] = ["svg", "png"];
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
    /// Draw the model's spectrum to an .svg or .png file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
}

pub fn run(options: &Options) -> Result<()> {
    for (path, formats) in [(&options.coefficients, MATRIX_FORMATS), (&options.plot, PLOT_FORMATS)]
    {
        if let Some(path) = path {
            is_second_format(path, formats)?;
            OutputFile::check(path, &[&options.model])?;
        }
    }
    let file = ModelFile::load(&options.model)?;
    let (d, m) = (file.model.n_features(), file.model.n_outputs());
    let profile = Profile::new(&file.model, &file.input_spreads, &file.output_spreads)?;
    let inputs = names_or_numbered(file.input_names.as_deref(), 'x', d);
    let coefficients = options
        .coefficients
        .as_ref()
        .map(|path| coefficients_file(path, &file, &inputs))
        .transpose()?;
    let plot = options.plot.as_ref().map(|path| plot_file(path, &profile)).transpose()?;
    coefficients.into_iter().chain(plot).try_for_each(OutputFile::commit)?;

    let mut ranked: Vec<(&String, f64)> =
        inputs.iter().zip(profile.importances.iter().copied()).collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    if options.json {
        let mut record = Value::Object(file.fit.as_object().cloned().unwrap_or_default());
        record["input_names"] = json!(file.input_names);
        record["output_names"] = json!(file.output_names);
        record["spectrum"] = json!(profile.spectrum);
        record["effective_rank"] = json!(profile.effective_rank());
        record["importances"] = ranked
            .iter()
            .map(|(name, importance)| json!({"input": name, "importance": importance}))
            .collect();
        return print(&format!("{record:#}"));
    }
    let mut spectrum: Vec<String> =
        profile.spectrum.iter().take(SHOWN).map(|&value| digits(value)).collect();
    spectrum.extend((profile.spectrum.len() > SHOWN).then(|| "…".into()));
    let mut rows = vec![vec!["input".into(), "importance".into()]];
    rows.extend(
        ranked.iter().take(SHOWN).map(|&(name, importance)| vec![name.clone(), digits(importance)]),
    );
    print(&format!(
        "Model     {}, {}, fitted to {}\n{}Rank      {}, effectively {:.1}\nSpectrum  {}\n\n{}\
         Importance is by how many standard deviations the outputs move, for one of the input.",
        counted(d, "input"),
        counted(m, "output"),
        file.fit["n_samples"].as_u64().map_or("unknown rows".into(), |rows| counted(rows, "row")),
        describe(&file.fit),
        profile.spectrum.len(),
        profile.effective_rank(),
        if spectrum.is_empty() {
            "none: every coefficient is zero".into()
        } else {
            spectrum.join(", ")
        },
        aligned(&rows),
    ))
}

fn coefficients_file(path: &Path, file: &ModelFile, inputs: &[String]) -> Result<OutputFile> {
    let (intercepts, slopes) = (file.model.intercepts(), file.model.coefficients());
    let matrix = Mat::from_fn(1 + slopes.nrows(), slopes.ncols(), |i, j| {
        if i == 0 { intercepts[j] } else { slopes[(i - 1, j)] }
    });
    let labels =
        Labels { heading: "input".into(), values: [&["(intercept)".into()], inputs].concat() };
    let outputs = names_or_numbered(file.output_names.as_deref(), 'y', slopes.ncols());
    matrix_file(path, &outputs, Some(&labels), matrix.as_ref())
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
    let bytes =
        if is_second_format(path, PLOT_FORMATS)? { chart.png()? } else { chart.svg().into_bytes() };
    Ok(OutputFile::filled(path, |file| file.write_all(&bytes))?)
}
