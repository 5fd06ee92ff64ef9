//! The options that choose the estimator.

use anyhow::Result;
use clap::{Args, ValueEnum};
use twolayer::{Method, Preprocessing};

use super::output::say;
use super::usage::{finite, misuse};

#[derive(Args)]
#[command(next_help_heading = "Method")]
pub struct MethodOptions {
    /// The estimator
    #[arg(long, value_enum, default_value_t = Name::Auto, ignore_case = true)]
    method: Name,
    /// The penalty λ; for ridge, also a list to choose from [default: from the data]
    #[arg(long, value_name = "L", value_parser = finite, value_delimiter = ',', allow_hyphen_values = true)]
    lambda: Vec<f64>,
    /// The rank, for reduced-rank, pls and pcr [default: from the data]
    #[arg(long, value_name = "H")]
    rank: Option<usize>,
    /// Scale each input to unit variance first
    #[arg(long)]
    scale: bool,
    /// Fit no intercept
    #[arg(long)]
    no_intercept: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Name {
    /// A cross-validated blend of learned first layers, with no settings
    Auto,
    /// auto, blended with kernel ridge behind a learned first layer
    Nonlinear,
    /// Ridge regression
    Ridge,
    /// Ridge regression of limited rank
    ReducedRank,
    /// Langevin training on Suzuki's criterion R(W)
    Criterion,
    /// Partial least squares
    Pls,
    /// Principal-component regression
    Pcr,
}

impl MethodOptions {
    pub fn preprocessing(&self) -> Preprocessing {
        Preprocessing { intercept: !self.no_intercept, scale: self.scale }
    }

    pub fn method(&self) -> Result<Method> {
        let (penalty, n_hidden) = (self.lambda.first().copied(), self.rank);
        let method = match self.method {
            Name::Auto => Method::Auto,
            Name::Nonlinear => Method::Nonlinear,
            Name::Ridge => Method::Ridge { penalties: self.lambda.clone() },
            Name::ReducedRank => Method::ReducedRank { penalty, n_hidden },
            Name::Criterion => Method::Criterion { penalty },
            Name::Pls => Method::Pls { n_hidden },
            Name::Pcr => Method::Pcr { n_hidden },
        };
        let (name, is_latent) = (method.name(), matches!(self.method, Name::Pls | Name::Pcr));
        match self.lambda.len() {
            _ if n_hidden.is_some() && !is_latent && self.method != Name::ReducedRank => {
                return misuse("--rank needs --method reduced-rank, pls or pcr");
            }
            1.. if method.is_blend() => {
                return misuse(format!(
                    "{name} chooses its own penalties; --lambda needs another --method, such as ridge"
                ));
            }
            1.. if is_latent => {
                return misuse(format!("{name} has no penalty, so --lambda does not go with it"));
            }
            2 => {
                return misuse(
                    "write the decimals of --lambda with a point; a list needs three values or more",
                );
            }
            3.. if self.method != Name::Ridge => {
                return misuse("only ridge takes a list for --lambda");
            }
            _ => {}
        }
        if self.scale && method.is_blend() {
            say(&format!("note: {name} decides the scaling itself, whatever --scale says"));
        }
        Ok(method)
    }
}
