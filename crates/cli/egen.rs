//! `twolayer egen`.

use anyhow::{Result, ensure};
use serde_json::json;
use twolayer::model::digits;
use twolayer::rmt::RmtError;
use twolayer::text::aligned;
use twolayer::theory::TheoryError;
use twolayer::theory::fukumizu::{
    Shape, expected_error, gaussian_error, large_size_error, regular_error,
};

use super::output::{print, say};
use super::usage::finite;

/// N is too small for the expansion once the value at N exceeds its leading order by this share.
const MAX_SHORTFALL: f64 = 0.05;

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

/// E_gen at σ² = 1.
struct Errors {
    /// To leading order in 1/N, with the exact Wishart sum if the size allows.
    leading: Option<f64>,
    large_size: f64,
    regular: f64,
    /// At N itself, for Gaussian inputs. It is infinite for N ≤ L + 1.
    gaussian: Option<f64>,
    /// Whether that holds for a true map of any strength, and rests on no limit.
    gaussian_is_exact: bool,
}

impl Errors {
    fn new(shape: Shape, true_rank: usize) -> Result<Self> {
        let large_size = large_size_error(shape, true_rank, 1.0)?;
        let leading = match expected_error(shape, true_rank, 1.0) {
            Err(TheoryError::Rmt(error @ RmtError::TooLarge { .. })) => {
                say(&format!("note: {error}"));
                None
            }
            leading => Some(leading?),
        };
        let gaussian = match shape.n_hidden {
            0 => Some(0.0),
            _ if shape.n_samples - shape.n_features < 2 => None,
            _ => Some(gaussian_error(shape, true_rank, 1.0, leading.unwrap_or(large_size))?),
        };
        let least_squares = shape.n_hidden == shape.n_features.min(shape.n_outputs);
        Ok(Self {
            leading,
            large_size,
            regular: regular_error(shape, 1.0)?,
            gaussian,
            gaussian_is_exact: leading.is_some() && (true_rank == 0 || least_squares),
        })
    }

    fn best_leading(&self) -> f64 {
        self.leading.unwrap_or(self.large_size)
    }

    fn enough_samples(&self) -> bool {
        self.gaussian.is_some_and(|error| error <= (1.0 + MAX_SHORTFALL) * self.best_leading())
    }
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
    let warning = too_few_samples(&errors, samples);
    if !json {
        let table = table(&errors, shape, true_rank, variance);
        return print(&(table + &scope(&errors, true_rank) + &warning.unwrap_or_default()));
    }
    warning.inspect(|warning| say(&format!("note: {warning}")));
    print(&format!(
        "{:#}",
        json!({
            "error": variance * errors.best_leading(),
            "regular_error": variance * errors.regular,
            "large_size_error": variance * errors.large_size,
            "gaussian_error": errors.gaussian.map(|error| variance * error),
            // Never true beside an `error` that is far from the exact value.
            "exact": errors.gaussian_is_exact && errors.enough_samples(),
            "enough_samples": errors.enough_samples(),
        })
    ))
}

fn table(errors: &Errors, shape: Shape, true_rank: usize, variance: f64) -> String {
    let Shape { n_samples, n_hidden, .. } = shape;
    let values = [
        (format!("true rank {true_rank}, Gaussian inputs at N = {n_samples}"), errors.gaussian),
        (format!("true rank {true_rank}, leading order in 1/N"), errors.leading),
        (format!("true rank {true_rank}, and for large L and M"), Some(errors.large_size)),
        (format!("true rank {n_hidden} (regular), leading order"), Some(errors.regular)),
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

fn too_few_samples(errors: &Errors, samples: usize) -> Option<String> {
    let size = match errors.gaussian {
        _ if errors.enough_samples() => return None,
        Some(error) => format!("{:.2} times its leading order", error / errors.best_leading()),
        None => "infinite unless N exceeds L + 1".into(),
    };
    Some(format!(
        "N = {samples} is too small for the expansion in 1/N: with Gaussian inputs E_gen is {size}."
    ))
}
