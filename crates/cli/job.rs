//! The data and the method, as `fit` and `evaluate` both take them.

use std::path::Path;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use twolayer::files::{Dataset, check_memory, side_file};
use twolayer::tuning::{Method, Preprocessing, Resampling, Split, Tuner};

use crate::arguments::{finite, misuse};
use crate::output::say;
use crate::source::Source;

#[derive(Args)]
pub struct Job {
    /// The estimator
    #[arg(long, value_enum, default_value_t = MethodName::Auto, help_heading = "Method", ignore_case = true)]
    method: MethodName,
    /// The penalty λ; for ridge, also a list to choose from [default: from the data]
    #[arg(long, value_name = "L", value_parser = finite, value_delimiter = ',', allow_hyphen_values = true, help_heading = "Method")]
    lambda: Vec<f64>,
    /// The rank, for reduced-rank [default: from the data]
    #[arg(long, value_name = "H", help_heading = "Method")]
    rank: Option<usize>,
    /// Scale each input to unit variance before the penalty applies
    #[arg(long, help_heading = "Method")]
    scale: bool,
    /// Fit no intercept
    #[arg(long, help_heading = "Method")]
    no_intercept: bool,

    /// How rows are held out, in tuning too
    #[arg(long, value_enum, default_value_t = SplitName::Random, help_heading = "Validation", ignore_case = true)]
    split: SplitName,
    /// A file or a column with each row's group; a group is never split
    #[arg(long, value_name = "FILE|COLUMN", help_heading = "Validation")]
    groups: Option<String>,
    /// The seed of the folds
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = "Validation")]
    seed: u64,

    #[command(flatten)]
    source: Source,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum MethodName {
    /// A cross-validated blend of learned first layers, with no settings
    Auto,
    /// Ridge regression
    Ridge,
    /// Ridge regression of limited rank
    ReducedRank,
    /// Langevin training on Suzuki's criterion R(W)
    Criterion,
}

#[derive(Clone, Copy, ValueEnum)]
enum SplitName {
    /// At random
    Random,
    /// In consecutive blocks
    Blocks,
    /// In consecutive blocks, each predicted from those before it
    Forward,
}

impl SplitName {
    fn meaning(self) -> (Split, &'static str) {
        match self {
            Self::Random => (Split::Random, "random"),
            Self::Blocks => (Split::Blocks, "blocks"),
            Self::Forward => (Split::Forward, "forward"),
        }
    }
}

impl Job {
    /// The files that will be read.
    pub fn inputs(&self) -> Vec<&Path> {
        self.source.paths().into_iter().chain(self.groups.as_deref().and_then(side_file)).collect()
    }

    /// How the rows are held out, as it is recorded.
    pub fn split(&self) -> (&'static str, bool) {
        (self.split.meaning().1, self.groups.is_some())
    }

    /// Reads the data, and checks that `copies` fits at once would have enough memory.
    pub fn load(&self, copies: usize) -> Result<(Dataset, Tuner)> {
        let method = self.method()?;
        let data = self.source.read(self.groups.as_deref().as_slice(), &[])?;
        let mut resampling = Resampling::new(self.split.meaning().0);
        if let Some(groups) = &self.groups {
            resampling = resampling.with_groups(data.keys(groups, "groups").context("--groups")?);
        }
        let preprocessing = Preprocessing { intercept: !self.no_intercept, scale: self.scale };
        let tuner = Tuner { method, preprocessing, resampling, seed: self.seed };
        let ((n, d), m) = (data.x.values()?.shape(), data.y.values()?.ncols());
        check_memory(copies as f64 * tuner.memory_needed(n, d, m, rayon::current_num_threads()))
            .with_context(|| format!("cannot fit {n} rows with {d} inputs and {m} outputs"))?;
        Ok((data, tuner))
    }

    fn method(&self) -> Result<Method> {
        let penalty = self.lambda.first().copied();
        match self.method {
            MethodName::Ridge | MethodName::Criterion | MethodName::Auto if self.rank.is_some() => {
                misuse("--rank needs --method reduced-rank")
            }
            MethodName::Auto if penalty.is_some() => misuse(
                "auto chooses its own penalties; --lambda needs another --method, such as ridge",
            ),
            _ if self.lambda.len() == 2 => misuse(
                "write the decimals of --lambda with a point; a list needs three values or more",
            ),
            MethodName::Ridge => Ok(Method::Ridge { penalties: self.lambda.clone() }),
            _ if self.lambda.len() > 1 => misuse("only ridge takes a list for --lambda"),
            MethodName::ReducedRank => Ok(Method::ReducedRank { penalty, n_hidden: self.rank }),
            MethodName::Criterion => Ok(Method::Criterion { penalty }),
            MethodName::Auto => {
                if self.scale {
                    say("note: auto decides the scaling itself, whatever --scale says");
                }
                Ok(Method::Auto)
            }
        }
    }
}
