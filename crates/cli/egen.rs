//! `twolayer egen`.

use anyhow::{Result, ensure};
use twolayer::egen::Errors;
use twolayer::model::digits;
use twolayer::text::aligned;
use twolayer::theory::fukumizu::Shape;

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
    let shape =
        Shape { n_samples: samples, n_features: inputs, n_outputs: outputs, n_hidden: hidden };
    let (errors, variance) = (Errors::new(shape, true_rank)?, noise_sd.powi(2));
    let warning = errors.too_few_samples(samples);
    errors.notes.iter().for_each(|note| say(&format!("note: {note}")));
    if !json {
        let table = table(&errors, shape, true_rank, variance);
        return print(&(table + &scope(&errors, true_rank) + &warning.unwrap_or_default()));
    }
    warning.inspect(|warning| say(&format!("note: {warning}")));
    print(&format!("{:#}", errors.json(variance)))
}

fn table(errors: &Errors, shape: Shape, true_rank: usize, variance: f64) -> String {
    let Shape { n_samples, n_hidden, .. } = shape;
    let values = [
        (format!("true rank {true_rank}, Gaussian inputs at N = {n_samples}"), errors.gaussian),
        (format!("true rank {true_rank}, leading order in 1/N"), errors.leading),
        (format!("true rank {true_rank}, and for large L and M"), Some(errors.large_size)),
        (format!("true rank {n_hidden} (regular), leading order"), Some(errors.regular)),
        (format!("true rank {true_rank}, posterior mean, leading order"), Some(errors.bayes)),
    ];
    let mut rows = vec![vec![String::new(), "E_gen".into(), "in σ²/N".into()]];
    for (name, value) in values {
        let row = |value| vec![name, digits(variance * value), digits(n_samples as f64 * value)];
        rows.extend(value.map(row));
    }
    aligned(&rows)
}

/// What the first row assumes.
fn scope(errors: &Errors, true_rank: usize) -> String {
    let strong = "assumes that the true map's singular values are far above the noise";
    let gaussian = match (errors.gaussian, errors.leading) {
        (None, _) => return "E_gen is summed over the outputs.\n".into(),
        _ if errors.gaussian_is_exact => "is exact".into(),
        (_, Some(_)) => strong.into(),
        _ if true_rank == 0 => "is for large L and M".into(),
        _ => format!("is for large L and M, and {strong}"),
    };
    format!("E_gen is summed over the outputs. The Gaussian value {gaussian}.\n")
}
