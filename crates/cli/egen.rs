//! `twolayer egen`.

use anyhow::{Result, ensure};
use serde_json::json;
use twolayer::model::digits;
use twolayer::rmt::RmtError;
use twolayer::text::aligned;
use twolayer::theory::TheoryError;
use twolayer::theory::fukumizu::{
    Shape, expected_error, gaussian_inflation, large_size_error, regular_error,
};

use super::output::{print, say};
use super::usage::finite;

#[derive(clap::Args)]
pub struct Options {
    /// The number of inputs
    #[arg(long, value_name = "L")]
    inputs: usize,
    /// The number of outputs
    #[arg(long, value_name = "M")]
    outputs: usize,
    /// The number of hidden units, which is the rank of the fit
    #[arg(long, value_name = "H")]
    hidden: usize,
    /// The number of training samples
    #[arg(long, value_name = "N")]
    samples: usize,
    /// The standard deviation of the noise
    #[arg(long, value_name = "S", value_parser = finite, allow_negative_numbers = true)]
    noise_sd: f64,
    /// The rank of the true map
    #[arg(long, value_name = "R", default_value_t = 0)]
    true_rank: usize,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(
    &Options { inputs, outputs, hidden, samples, noise_sd, true_rank, json }: &Options,
) -> Result<()> {
    ensure!(
        (0.0..=1e100).contains(&noise_sd),
        "--noise-sd is {noise_sd:?}; it must be from 0 to 1e100"
    );
    let (shape, variance) = (
        Shape { n_samples: samples, n_features: inputs, n_outputs: outputs, n_hidden: hidden },
        noise_sd.powi(2),
    );
    let (regular, limit) =
        (regular_error(shape, variance)?, large_size_error(shape, true_rank, variance)?);
    let exact = match expected_error(shape, true_rank, variance) {
        Err(TheoryError::Rmt(error @ RmtError::TooLarge { .. })) => {
            say(&format!("note: {error}"));
            None
        }
        exact => Some(exact?),
    };
    let gaussian = exact
        .filter(|_| true_rank == 0)
        .zip(gaussian_inflation(shape).ok())
        .map(|(error, factor)| error * factor);
    if json {
        return print(&format!(
            "{:#}",
            json!({
                "error": exact.unwrap_or(limit),
                "exact": exact.is_some(),
                "regular_error": regular,
                "large_size_error": limit,
                "gaussian_error": gaussian,
            })
        ));
    }
    let values = [
        (format!("true rank {true_rank}, exact"), exact),
        (format!("true rank {true_rank}, large-size limit"), Some(limit)),
        (format!("true rank 0, Gaussian inputs at N = {samples}"), gaussian),
        (format!("true rank {hidden}, the regular model"), Some(regular)),
    ];
    let mut rows = vec![vec![String::new(), "E_gen".into(), "in σ²/N".into()]];
    for (name, value) in values {
        let in_units = |value: f64| {
            if variance > 0.0 { digits(value * samples as f64 / variance) } else { String::new() }
        };
        rows.extend(value.map(|value| vec![name, digits(value), in_units(value)]));
    }
    print(
        &(aligned(&rows)
            + "E_gen is summed over the outputs. All but the Gaussian value are to leading order in 1/N."),
    )
}
