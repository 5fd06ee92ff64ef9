//! The data and the method, as `fit` and `evaluate` both take them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use clap::{Args, ValueEnum};
use twolayer::files::{Dataset, Fault, Pairing, ReadOptions, check_memory, read_groups};
use twolayer::tuning::{Method, Preprocessing, Resampling, Split, Tuner};

use crate::arguments::{Reading, finite, misuse};
use crate::output::{say, say_notes};

#[derive(Args)]
pub struct Job {
    /// The inputs, one row per sample: CSV, TSV or .npy. Or one .npz that holds X and Y, or a table with --targets
    x: PathBuf,
    /// The outputs
    #[arg(conflicts_with = "targets")]
    y: Option<PathBuf>,
    /// The columns of the table to predict; the others are the inputs
    #[arg(long, value_name = "A,B,C", value_delimiter = ',')]
    targets: Vec<String>,
    /// Columns to leave out
    #[arg(long, value_name = "A,B,C", value_delimiter = ',')]
    ignore: Vec<String>,
    /// How to pair the rows of two files [default: in order, if any labels agree]
    #[arg(long, value_name = "HOW")]
    pair_by: Option<PairBy>,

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
    reading: Reading,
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

#[derive(Clone, Copy, ValueEnum)]
enum PairBy {
    Label,
    Position,
}

impl Job {
    /// The files that will be read.
    pub fn inputs(&self) -> Vec<&Path> {
        [Some(self.x.as_path()), self.y.as_deref(), self.groups_file()]
            .into_iter()
            .flatten()
            .collect()
    }

    /// How the rows are held out, as it is recorded.
    pub fn split(&self) -> (&'static str, bool) {
        (self.split.meaning().1, self.groups.is_some())
    }

    /// Reads the data, and checks that `copies` fits at once would have enough memory.
    pub fn load(&self, copies: usize) -> Result<(Dataset, Tuner)> {
        let method = self.method()?;
        let group_column = self.groups.clone().filter(|_| self.groups_file().is_none());
        let options = [0, 1].map(|file| ReadOptions {
            group_column: group_column.clone(),
            ..self.reading.options(file)
        });
        let pairing = match self.pair_by {
            None => Pairing::Checked,
            Some(PairBy::Label) => Pairing::Label,
            Some(PairBy::Position) => Pairing::Position,
        };
        let trimmed =
            |names: &[String]| names.iter().map(|name| name.trim().to_string()).collect::<Vec<_>>();
        let data = match &self.y {
            Some(y) => Dataset::from_files((&self.x, &options[0]), (y, &options[1]), pairing)?,
            None => Dataset::from_file(&self.x, &trimmed(&self.targets), &options[0])?,
        };
        let mut ignored = trimmed(&self.ignore);
        // The groups' column is left out already.
        ignored.retain(|name| {
            !group_column.as_ref().is_some_and(|column| name.eq_ignore_ascii_case(column))
        });
        let data = data.without_columns(&ignored)?;
        [&data.x, &data.y].into_iter().for_each(say_notes);

        let mut resampling = Resampling::new(self.split.meaning().0);
        if let Some(path) = self.groups_file() {
            resampling = resampling.with_groups(read_groups(path, &data.x, pairing)?);
        } else if let Some(column) = &self.groups {
            resampling = resampling.with_groups(
                data.groups(column).context("--groups is neither a file nor a column")?,
            );
        }
        let preprocessing = Preprocessing { intercept: !self.no_intercept, scale: self.scale };
        let tuner = Tuner { method, preprocessing, resampling, seed: self.seed };
        let x = data.x.values().map_err(|error| match &error.fault {
            Fault::Cell { text, .. } if !text.is_empty() && data.x.names().is_some() => {
                anyhow!("{error}; --ignore leaves a column out")
            }
            _ => error.into(),
        })?;
        let ((n, d), m) = (x.shape(), data.y.values()?.ncols());
        check_memory(copies as f64 * tuner.memory_needed(n, d, m, rayon::current_num_threads()))
            .with_context(|| format!("cannot fit {n} rows with {d} inputs and {m} outputs"))?;
        Ok((data, tuner))
    }

    fn groups_file(&self) -> Option<&Path> {
        self.groups.as_deref().map(Path::new).filter(|path| path.exists() && !path.is_dir())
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
