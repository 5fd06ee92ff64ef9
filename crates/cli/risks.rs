//! `twolayer risks`.

use anyhow::Result;
use twolayer::model::digits;
use twolayer::risks::PredictedRisks;
use twolayer::text::aligned;

use super::matrices::read_spectrum;
use super::output::print;
use super::usage::finite;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Options {
    /// The eigenvalues of Σx: a file of one column, or terms such as 1x10,0.5,i^-1x989
    #[arg(long, value_name = "SPECTRUM")]
    feature_spectrum: String,
    /// The variance of the signal along each of those eigenvectors, in the same form
    #[arg(long, value_name = "SPECTRUM")]
    signal_spectrum: String,
    /// The number of training samples
    #[arg(long, value_name = "N")]
    samples: usize,
    /// The variance σ² of the noise
    #[arg(long, value_name = "V", value_parser = finite, default_value_t = 1.0)]
    noise_variance: f64,
    /// The price σ′² of a degree of freedom in U_NN [default: σ²]
    #[arg(long, value_name = "V", value_parser = finite)]
    dof_weight: Option<f64>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let risks = PredictedRisks::new(
        &read_spectrum("--feature-spectrum", &options.feature_spectrum)?,
        &read_spectrum("--signal-spectrum", &options.signal_spectrum)?,
        options.samples,
        options.noise_variance,
        options.dof_weight,
    )?;
    if options.json {
        return print(&serde_json::to_string_pretty(&risks)?);
    }
    let at = format!("at λ = {}, k = {}", digits(risks.bound_penalty), risks.effective_dimension);
    let outside = if risks.lower_bound_applies { "" } else { ", outside its assumptions" };
    let values = [
        ("Bayes, predicted".into(), risks.bayes),
        (
            format!("ridge at its best λ = {}, predicted", digits(risks.best_penalty)),
            risks.best_ridge,
        ),
        ("U_NN, Theorem 2".into(), risks.u_nn),
        (format!("lower bound, Theorem 3{outside}"), risks.bayes_lower_bound),
        (format!("ridge's B_Norm {at}"), risks.ridge_bias_bound),
        (format!("ridge's V_Norm {at}"), risks.ridge_variance_bound),
    ];
    let mut rows = vec![vec![String::new(), "risk per output".into()]];
    rows.extend(values.map(|(name, value)| vec![name, digits(value)]));
    print(
        &(aligned(&rows)
            + "The last four are bounds, up to constants that the paper does not state."),
    )
}
