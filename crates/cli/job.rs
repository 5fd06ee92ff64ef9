//! The data, their design and the method, as `fit`, `evaluate` and `significance` take them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use twolayer::faer::MatRef;
use twolayer::files::{OutputFile, check_memory, side_file};
use twolayer::model::counted;
use twolayer::report::Report;
use twolayer::{Data, Dataset, Folds, Resampling, Split, Step, Tuner};

use super::method::MethodOptions;
use super::order::{check_order_for_forward_split, check_order_for_lags};
use super::output::{
    REPORT_FORMATS, Wanted, check_outputs, matrix_file, names_or_numbered, row_labels, say,
};
use super::source::Source;

#[derive(Args)]
pub struct Job {
    /// Write a page with charts to an .html file
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    method: MethodOptions,
    #[command(flatten)]
    pub rows: Rows,
    #[command(flatten)]
    design: Design,
}

#[derive(Args)]
#[command(next_help_heading = "Rows")]
pub struct Rows {
    /// How rows are held out, in tuning too [default: random, unless the rows are a series]
    #[arg(long, value_enum, ignore_case = true)]
    pub split: Option<SplitName>,
    /// A file or a column with each row's group; a group is never split
    #[arg(long, value_name = "FILE|COLUMN")]
    groups: Option<String>,
    /// The number of folds [default: 5 for evaluate; for fit, to suit the rows]
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u32).range(2..))]
    pub folds: Option<u32>,
    /// A file or a column with each row's fold
    #[arg(long, value_name = "FILE|COLUMN", conflicts_with_all = ["folds", "split"])]
    fold_ids: Option<String>,
    /// A file or a column with each row's weight
    #[arg(long, value_name = "FILE|COLUMN")]
    weights: Option<String>,
    /// Use every row and value as it stands: leave no row out, and take no value for a code
    #[arg(long)]
    as_given: bool,
    /// The seed of the folds
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum SplitName {
    /// At random
    Random,
    /// In consecutive blocks
    Blocks,
    /// In consecutive blocks, each predicted from those before it
    Forward,
}

#[derive(Args)]
#[command(next_help_heading = "Design")]
struct Design {
    /// Inputs that are fitted like the intercept, without a penalty
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    covariates: Vec<String>,
    /// Inputs whose values are levels, each of which gets a column
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    categorical: Vec<String>,
    /// Inputs that belong together; give it once for each block
    #[arg(long, value_name = "NAME=COLS", value_parser = block)]
    block: Vec<(String, Vec<String>)>,
    /// Steps along each row, in order: snv, savgol:WINDOW:ORDER:DERIVATIVE
    #[arg(long, value_name = "STEPS", value_delimiter = ',')]
    preprocess: Vec<Step>,
    /// Use the inputs of so many rows earlier in the same group, such as 0,1,2
    #[arg(long, value_name = "LAGS", value_parser = lag, value_delimiter = ',', allow_hyphen_values = true)]
    lags: Vec<usize>,
}

fn lag(text: &str) -> Result<usize, &'static str> {
    text.trim().parse().or(Err("a lag counts earlier rows, so it is a whole number, 0 or more"))
}

fn block(text: &str) -> Result<(String, Vec<String>), &'static str> {
    let parts = text.split_once('=').filter(|(name, _)| !name.trim().is_empty());
    let (name, columns) = parts.ok_or("give a name and its columns, such as nir=900:1700")?;
    Ok((name.trim().into(), columns.split(',').map(String::from).collect()))
}

/// What a job has read.
pub struct Loaded {
    pub dataset: Dataset,
    pub tuner: Tuner,
    groups: Option<Vec<String>>,
    weights: Option<Vec<f64>>,
}

impl Job {
    /// Checks the outputs, which are these and the report, and reads the data.
    pub fn load(&self, outputs: &[Wanted<'_>]) -> Result<Loaded> {
        let Rows { split, groups, fold_ids, weights, seed, .. } = &self.rows;
        let side: Vec<&str> =
            [groups, fold_ids, weights].into_iter().flatten().map(String::as_str).collect();
        let inputs: Vec<&Path> = self
            .source
            .paths()
            .into_iter()
            .chain(side.iter().copied().filter_map(side_file))
            .collect();
        check_outputs(&[outputs, &[(self.report.as_deref(), &REPORT_FORMATS)]].concat(), &inputs)?;
        let method = self.method.method()?;
        let dataset = self.source.read(&side, &self.design.categorical, &self.design.covariates)?;

        let keys = |argument: &Option<String>, array, flag: &'static str| {
            argument
                .as_ref()
                .map(|argument| dataset.keys(argument, array).context(flag))
                .transpose()
        };
        let (groups, fold_ids) =
            (keys(groups, "groups", "--groups")?, keys(fold_ids, "folds", "--fold-ids")?);
        let weights = weights
            .as_ref()
            .map(|source| dataset.numbers(source, "weights").context("--weights"))
            .transpose()?;
        let resampling = match (fold_ids, split) {
            (Some(ids), _) => Resampling::given(Folds::from_ids(ids).context("--fold-ids")?),
            (_, None) => Resampling::default(),
            (_, Some(SplitName::Random)) => Resampling::new(Split::Random),
            (_, Some(SplitName::Blocks)) => Resampling::new(Split::Blocks),
            (_, Some(SplitName::Forward)) => Resampling::new(Split::Forward),
        };
        let resampling = groups.iter().fold(resampling, Resampling::with_groups);
        if *split == Some(SplitName::Forward) {
            check_order_for_forward_split(&dataset, resampling.groups())?;
        }
        check_order_for_lags(&dataset.x, Some(&dataset.y), &self.design.lags, resampling.groups())?;
        let tuner =
            Tuner { method, preprocessing: self.method.preprocessing(), resampling, seed: *seed };
        Ok(Loaded { dataset, tuner, groups, weights })
    }

    /// The data with their design, if there is memory for so many fits at once and held-out predictions.
    pub fn data<'a>(
        &self,
        loaded: &'a Loaded,
        (fits, predictions): (f64, usize),
    ) -> Result<Data<'a>> {
        let (data, design) =
            (loaded.dataset.data()?.with_weights(loaded.weights.as_deref())?, &self.design);
        let covariates =
            loaded.dataset.input_columns(&design.covariates).context("--covariates")?;
        let lags = (!design.lags.is_empty()).then(|| Step::Lags(design.lags.clone()));
        let mut schema = data
            .schema()
            .clone()
            .with_covariates(covariates)
            .with_steps(design.preprocess.iter().cloned().chain(lags));
        for (name, columns) in &design.block {
            schema =
                schema.with_block(name, loaded.dataset.input_columns(columns).context("--block")?);
        }
        let data = data
            .with_schema(schema)?
            .with_labels(row_labels(&loaded.dataset.x))?
            .taken_as_given(self.rows.as_given);
        let ((n, m), d) = (data.y().shape(), data.n_features());
        let of_fit = loaded.tuner.memory_needed(&data, rayon::current_num_threads());
        check_memory(fits * of_fit + 8.0 * (predictions * n) as f64 * (m + 1) as f64)
            .with_context(|| format!("cannot fit {n} rows with {d} inputs and {m} outputs"))?;
        Ok(data)
    }
}

impl Loaded {
    pub fn report<'a>(&'a self, data: &'a Data<'a>, command: &'a str) -> Report<'a> {
        Report { data, labels: data.labels(), groups: self.groups.as_deref(), command }
    }

    /// The file of held-out predictions.
    pub fn predictions(&self, path: &Path, values: MatRef<'_, f64>) -> Result<OutputFile> {
        let untested = values.col(0).iter().filter(|value| value.is_nan()).count();
        if untested > 0 {
            say(&format!(
                "note: no fold predicts {}, which {} leaves missing",
                counted(untested, "row"),
                path.display()
            ));
        }
        self.outputs_file(path, values)
    }

    /// A file with the rows and the columns of the outputs.
    pub fn outputs_file(&self, path: &Path, values: MatRef<'_, f64>) -> Result<OutputFile> {
        let names = names_or_numbered(self.dataset.y.names(), 'y', values.ncols());
        matrix_file(path, &names, self.dataset.x.labels(), values)
    }
}
