//! How a model came about.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Schema, Setting, Spelling, counted, digits, listed, printable};

/// Below this many rows, a held-out error is itself mostly noise.
const FEW_ROWS: usize = 30;
/// A smaller gain is not worth claiming.
const LEAST_GAIN: f64 = 0.002;

/// The method, the settings and the validation of a fit. As JSON, it is what `fit --json` prints.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Record {
    /// The method's name.
    pub method: String,
    /// The number of rows.
    pub n_samples: usize,
    /// The number of features.
    pub n_features: usize,
    /// The number of outputs.
    pub n_outputs: usize,
    /// The number of missing cells among the inputs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing_inputs: Option<usize>,
    /// Whether the folds showed that it says something when an input is missing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub absence_is_informative: bool,
    /// Whether there is an intercept.
    pub intercept: bool,
    /// The seed of the folds.
    pub seed: u64,
    /// Whether the inputs were scaled, for a method that does not decide that itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scale: Option<bool>,
    /// λ.
    #[serde(rename = "lambda", skip_serializing_if = "Option::is_none")]
    pub penalty: Option<f64>,
    /// The rank, or the number of components.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<usize>,
    /// For ridge on complete outputs: the mean squared error with each row left out in turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loo_mse: Option<f64>,
    /// For the criterion: the estimated σ².
    #[serde(skip_serializing_if = "Option::is_none")]
    pub noise_variance: Option<f64>,
    /// The number of Langevin steps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<usize>,
    /// R at the end of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub criterion: Option<f64>,
    /// The parts of a blend, largest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blend: Vec<BlendPart>,
    /// The parts that a blend could not try, since it never saw single inputs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub untried: Vec<String>,
    /// The share of ridge's held-out error that the blend saves.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gain_over_ridge: Option<f64>,
    /// Its standard error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gain_stderr: Option<f64>,
    /// The share of the linear blend's held-out error that the nonlinear parts save.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gain_over_linear: Option<f64>,
    /// Its standard error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub linear_gain_stderr: Option<f64>,
    /// The held-out error, unless every setting was given and there were too few rows for one.
    pub validation: Option<Validation>,
    /// Why there is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unvalidated: Option<String>,
    /// Rows, from one, that the others contradict, and that were left out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub wild_rows: Vec<usize>,
    /// The outputs, from one, that held only two values. Their intervals say little.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub two_valued_outputs: Vec<usize>,
    /// Whether lags stayed within groups that the user gave.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub lags_within_groups: bool,
    /// What the user should know. They name columns and rows by number, and hold no values of the data.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// Whatever else a saved record holds.
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

/// One part of a blend.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct BlendPart {
    /// A short name for programs.
    pub name: String,
    /// Its weight, averaged over the outputs. The weights sum to one.
    pub weight: f64,
    /// What it does, in plain words.
    pub description: String,
}

/// The error on rows that were held out.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Validation {
    /// The mean over the outputs of their mean squared errors.
    #[serde(rename = "mse")]
    pub mean_squared_error: f64,
    /// The same for predicting each output's mean: the mean of their variances.
    #[serde(rename = "baseline_mse")]
    pub baseline: f64,
    /// The mean over the outputs of 1 − MSE ÷ variance; none if all are constant.
    pub r2: Option<f64>,
    /// In a record of format 1: one minus the error over all cells, divided by the held-out mean's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pooled_r2: Option<f64>,
    /// Whether each output was divided by its standard deviation for the two errors above.
    pub standardised: bool,
    /// The number of outputs that it covers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outputs: Option<usize>,
    /// The number of folds; none for leave-one-out.
    pub folds: Option<usize>,
    /// `random`, `blocks`, `forward` or `given`.
    pub split: String,
    /// Whether rows were held out in groups.
    pub grouped: bool,
    /// Whether these same rows chose the settings, which makes the error a little too low.
    pub chose_settings: bool,
    /// Why rows were held out in this way, if the user did not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The number of rows that it covers, if some were left out or no fold predicts them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows_scored: Option<usize>,
    /// The number of rows that it would otherwise cover.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows_given: Option<usize>,
    /// A second score, where the rows come in runs or clusters and it is clearly lower.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub apart: Option<Apart>,
}

/// The score with runs or clusters of rows held out whole, or with later rows held out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Apart {
    /// The mean over the outputs of 1 − MSE ÷ variance.
    pub r2: f64,
    /// What was held out: [`Apart::STRETCHES`], [`Apart::CLUSTERS`] or [`Apart::LATER_ROWS`].
    pub by: String,
}

impl Apart {
    /// Consecutive rows were held out.
    pub const STRETCHES: &str = "stretches";
    /// Rows with nearly the same inputs were held out.
    pub const CLUSTERS: &str = "clusters";
    /// The later half of a series was predicted from the rows before.
    pub const LATER_ROWS: &str = "later rows";

    /// The score in words, with what to do about it.
    pub fn describe(&self, spelling: Spelling) -> String {
        let (r2, groups) = (self.r2, spelling.of(Setting::Groups));
        match self.by.as_str() {
            Self::LATER_ROWS => format!(
                "R² = {r2:.3} for later rows, from those before them. If you will forecast, give {}",
                spelling.of(Setting::ForwardFolds)
            ),
            Self::STRETCHES => format!(
                "R² = {r2:.3} for a new stretch of rows. If your rows come in batches, give {groups} or {}",
                spelling.of(Setting::ConsecutiveFolds)
            ),
            _ => format!(
                "R² = {r2:.3} for a new cluster of rows. If each cluster is one sample or batch, give {groups}"
            ),
        }
    }
}

impl Validation {
    /// [`Validation::r2`].
    pub fn r_squared(&self) -> Option<f64> {
        self.r2
    }

    /// How rows were held out, such as "5 random folds of whole groups".
    pub fn how(&self) -> String {
        Self::describe_folds(self.folds, &self.split, self.grouped)
    }

    /// Such as " on 118 of 120 rows"; nothing if the score covers them all.
    pub fn coverage(&self) -> String {
        let counts = self.rows_scored.zip(self.rows_given);
        counts.map_or(String::new(), |(scored, given)| format!(" on {scored} of {given} rows"))
    }

    /// How rows are held out by so many folds of this split.
    pub fn describe_folds(folds: Option<usize>, split: &str, grouped: bool) -> String {
        let split = printable(split).replace("blocks", "consecutive");
        let folds = folds.map_or("leave-one-out".into(), |n| counted(n, &format!("{split} fold")));
        folds + if grouped { " of whole groups" } else { "" }
    }
}

impl Record {
    /// The record in words: headings, each with one line or more.
    pub fn describe(&self) -> Vec<(&'static str, Vec<String>)> {
        let settings = [
            Some(printable(&self.method)),
            self.rank.map(|rank| format!("rank {rank}")),
            self.penalty.map(|penalty| format!("λ = {}", digits(penalty))),
            self.noise_variance.map(|variance| format!("noise variance {}", digits(variance))),
            self.steps.map(|steps| format!("Langevin steps {steps}")),
            (self.scale == Some(true)).then(|| "inputs scaled".into()),
            (!self.intercept).then(|| "no intercept".into()),
        ];
        let part = |part: &BlendPart| {
            format!("{:>3.0}%  {}", 100.0 * part.weight, printable(&part.description))
        };
        let gains = [
            self.gain_over_ridge.map(|gain| self.gain(gain, self.gain_stderr, "ridge")),
            self.gain_over_linear.map(|gain| self.gain(gain, self.linear_gain_stderr, "auto")),
        ];
        let reason = self.validation.as_ref().and_then(|validation| validation.reason.as_deref());
        let untried = Some(printable(&self.untried.join(", ")));
        let mut lines = vec![
            ("Method", vec![settings.into_iter().flatten().collect::<Vec<_>>().join(", ")]),
            ("Gaps", Vec::from_iter(self.missing_inputs.map(|count| self.gaps(count)))),
            ("Blend", self.blend.iter().filter(|part| part.weight >= 0.005).map(part).collect()),
            ("Untried", Vec::from_iter(untried.filter(|names| !names.is_empty()))),
            ("Gain", gains.into_iter().flatten().collect()),
            ("Held out", self.held_out()),
            ("Folds", Vec::from_iter(reason.map(printable))),
        ];
        lines.retain(|(_, lines)| !lines.is_empty());
        lines
    }

    /// Whether the user gave groups, within which any lags then stayed.
    pub fn had_groups(&self) -> bool {
        // Groups that screening finds come with a reason.
        self.lags_within_groups
            || self.validation.as_ref().is_some_and(|folds| folds.grouped && folds.reason.is_none())
    }

    /// What the user of its intervals should know, if anything.
    pub fn interval_warning(&self, schema: &Schema) -> Option<String> {
        let name = |&j: &usize| format!("{:?}", schema.output_name(j.saturating_sub(1)));
        let names = listed(self.two_valued_outputs.iter().map(name));
        (!names.is_empty()).then(|| {
            format!(
                "an output with only two values has an interval that holds its level over all rows, \
                 but can miss most rows with the rarer value. Read its prediction as a share instead: {names}"
            )
        })
    }

    fn gaps(&self, count: usize) -> String {
        let more =
            if self.absence_is_informative { "; their absence is a feature too" } else { "" };
        format!("{} filled within each fold{more}", counted(count, "missing input cell"))
    }

    fn gain(&self, gain: f64, stderr: Option<f64>, other: &str) -> String {
        if gain < LEAST_GAIN {
            return format!("none: {other} does as well");
        }
        if self.n_samples < FEW_ROWS {
            return format!("too few rows to tell it from {other}");
        }
        format!(
            "{:.1}%{} less held-out error than {other}{}",
            100.0 * gain,
            stderr.map_or(String::new(), |stderr| format!(" ± {:.1}%", 100.0 * stderr)),
            if stderr > Some(gain / 2.0) { ", which could be chance" } else { "" }
        )
    }

    fn held_out(&self) -> Vec<String> {
        let Some(validation) = &self.validation else {
            return vec![printable(
                self.unvalidated.as_deref().unwrap_or("too few rows to validate"),
            )];
        };
        let (how, over) = (validation.how(), " averaged over the outputs,");
        let mut lines = vec![match (validation.pooled_r2, validation.r2) {
            (Some(pooled), _) => format!(
                "{:.1}% less error than the mean, pooled over all cells, by {how}; fit again for R²",
                100.0 * pooled
            ),
            (_, Some(r2)) => {
                let scope =
                    validation.apart.as_ref().map_or("", |_| " for a new row from among these");
                let over = if self.n_outputs > 1 { over } else { "" };
                format!("R² = {r2:.3}{}{scope},{over} by {how}", validation.coverage())
            }
            _ => "every output is constant".into(),
        }];
        lines.extend(validation.apart.iter().map(|apart| apart.describe(Spelling::Command)));
        if validation.chose_settings {
            let caveat =
                "slightly optimistic, since these rows chose the settings; `evaluate` is not";
            lines.push(caveat.into());
        }
        if self.n_samples < FEW_ROWS {
            lines.push(format!("{} are too few to validate well", counted(self.n_samples, "row")));
        }
        lines
    }
}
