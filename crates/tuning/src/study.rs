//! The rows of one fit, and what holds for all of its folds.

use faer::{Mat, MatRef};
use twolayer_assess::Validated;
use twolayer_linalg::{stack, try_spread};
use twolayer_model::{Data, Features, Model, ModelError};
use twolayer_resampling::{FarRow, Folds, MIN_ROWS, Table};
use twolayer_spectral::{Dense, Source, Summary};

use crate::constants::MAX_CENTRES;
use crate::error::Result;
use crate::monitor::Watch;
use crate::parts::{Rotation, Spectra};

/// Rows are predicted about this many cells at a time.
const PREDICTED_CELLS: usize = 1 << 20;

/// What a method asks of its folds.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Treatment {
    pub(crate) intercept: bool,
    /// Whether each output is divided by its standard deviation.
    pub(crate) scale_outputs: bool,
    /// Whether this is a blend: its fits are all penalised.
    pub(crate) blend: bool,
    /// Whether it may have a kernel, which can memorise more samples than a linear fit.
    pub(crate) kernel: bool,
    /// Whether wild rows are left out of the fit, and not only of the scores.
    pub(crate) drops_wild_rows: bool,
    pub(crate) seed: u64,
}

pub(crate) struct Study<'a> {
    pub(crate) features: &'a Features<'a>,
    pub(crate) y: Dense<'a>,
    pub(crate) has_gaps: bool,
    pub(crate) treatment: Treatment,
    pub(crate) watch: &'a Watch<'a>,
    /// The rows of the data that take part.
    pub(crate) rows: Vec<usize>,
    /// Those of them that have a weight and an observed output.
    pub(crate) active: Vec<usize>,
    /// For every row of the data: its weight as given, in training, and in held-out errors.
    pub(crate) given_weights: Vec<f64>,
    pub(crate) weights: Vec<f64>,
    pub(crate) score_weights: Vec<f64>,
    /// The rows that the others contradict.
    pub(crate) wild: Vec<FarRow>,
    pub(crate) table: Table<'a>,
    /// For each feature, its block; none for a covariate.
    pub(crate) blocks: Vec<Option<usize>>,
    pub(crate) covariates: Vec<usize>,
    pub(crate) summaries: Option<Summaries>,
    /// The inputs that the features only stand in for, if they do.
    pub(crate) rotation: Option<&'a Rotation>,
    /// The decompositions that it shares with studies of other outputs, if it does.
    pub(crate) spectra: Option<&'a Spectra>,
}

/// The summaries for which the rows of a study only stand in.
pub(crate) struct Summaries {
    /// A row of each, and the summary.
    pub(crate) sets: Vec<(usize, Summary)>,
    /// How many real rows each row stands for.
    pub(crate) multiplicities: Vec<f64>,
}

impl<'a> Study<'a> {
    /// The study of these rows, in which none is wild as yet.
    pub(crate) fn new(
        (data, features): (&Data<'a>, &'a Features<'a>),
        rows: Vec<usize>,
        treatment: Treatment,
        watch: &'a Watch<'a>,
    ) -> Self {
        let (y, given_weights) = (data.y(), data.relative_weights());
        let is_observed =
            |row: usize| !data.has_gaps() || (0..y.ncols()).any(|j| !y.at(row, j).is_nan());
        let active: Vec<usize> = rows
            .iter()
            .copied()
            .filter(|&row| given_weights[row] > 0.0 && is_observed(row))
            .collect();
        let mean = active.iter().map(|&row| given_weights[row]).sum::<f64>() / active.len() as f64;
        let mut weights = vec![0.0; y.nrows()];
        active.iter().for_each(|&row| weights[row] = given_weights[row] / mean);
        let blocks = features.map().blocks();
        let covariates = Vec::from_iter((0..blocks.len()).filter(|&j| blocks[j].is_none()));
        let table = Table::new(features, y, rows.clone())
            .with_active(active.clone())
            .with_covariates(covariates.clone())
            .with_levels(features.map().level_features())
            .with_capacity(blocks.len().max(if treatment.kernel { MAX_CENTRES } else { 0 }));
        Self {
            features,
            y,
            has_gaps: data.has_gaps(),
            treatment,
            watch,
            rows,
            active,
            given_weights,
            score_weights: weights.clone(),
            weights,
            wild: Vec::new(),
            table,
            covariates,
            blocks,
            summaries: None,
            rotation: None,
            spectra: None,
        }
    }

    /// The same without the rows that the others contradict, unless the data are taken as given.
    pub(crate) fn screened(self, data: &Data<'_>) -> Self {
        let wild = if data.is_as_given() { Vec::new() } else { self.table.contradicted_rows() };
        self.without(wild)
    }

    /// The same without these wild rows.
    pub(crate) fn without(mut self, wild: Vec<FarRow>) -> Self {
        wild.iter().for_each(|wild| self.score_weights[wild.row] = 0.0);
        if self.treatment.drops_wild_rows {
            self.weights.clone_from(&self.score_weights);
        }
        Self { wild, ..self }
    }

    /// The same, with rows that stand in for these summaries. A real row gets a mean weight of one.
    pub(crate) fn standing_for(mut self, mut summaries: Summaries) -> Self {
        let count: f64 = summaries.multiplicities.iter().sum();
        let factor = count / self.given_weights.iter().sum::<f64>();
        self.weights = self.given_weights.iter().map(|weight| factor * weight).collect();
        self.score_weights.clone_from(&self.weights);
        let factor =
            count / summaries.sets.iter().map(|(_, summary)| summary.weight()).sum::<f64>();
        summaries.sets.iter_mut().for_each(|(_, summary)| *summary = summary.reweighted(factor));
        Self { summaries: Some(summaries), ..self }
    }

    /// The same rows, for another method.
    pub(crate) fn treated(mut self, treatment: Treatment) -> Self {
        self.treatment = treatment;
        let wild = std::mem::take(&mut self.wild);
        self.without(wild)
    }

    /// The number of real rows among these, without those that have no such weight.
    pub(crate) fn count(&self, rows: &[usize], weights: &[f64]) -> f64 {
        let real = |&row: &usize| {
            self.summaries.as_ref().map_or(1.0, |summaries| summaries.multiplicities[row])
        };
        rows.iter().filter(|&&row| weights[row] > 0.0).map(real).sum::<f64>().round()
    }

    /// Refuses an output that has too few values to fit.
    pub(crate) fn check_outputs(&self) -> Result<()> {
        let needed = MIN_ROWS.min(self.rows.len());
        for j in (0..self.n_outputs()).filter(|_| self.has_gaps) {
            let found = self.active.iter().filter(|&&row| !self.y.at(row, j).is_nan()).count();
            if found < needed {
                let name = self.features.map().schema().output_name(j);
                return Err(ModelError::TooFewValues { name, found, needed }.into());
            }
        }
        match self.active.is_empty() {
            true => Err(ModelError::NoWeight.into()),
            false => Ok(()),
        }
    }

    /// A model's predictions of these rows.
    pub(crate) fn predict(&self, model: &Model, rows: &[usize]) -> Result<Mat<f64>> {
        let features = self.features.filled(self.features.filling_of(&model.features)?);
        let chunks = Vec::from_iter(rows.chunks((PREDICTED_CELLS / self.n_features()).max(256)));
        let parts =
            try_spread(chunks.len(), |k| model.predict_rows(features.rows(chunks[k]).as_ref()))?;
        Ok(stack(&Vec::from_iter(parts.iter().map(Mat::as_ref))))
    }

    /// Its rows, with their held-out predictions on these folds.
    pub(crate) fn validated<'v>(
        &'v self,
        folds: &'v Folds,
        held_out: MatRef<'v, f64>,
    ) -> Validated<'v> {
        let Self { features, y, has_gaps, score_weights, .. } = self;
        Validated {
            x: *features,
            filled: Some(features),
            y: *y,
            has_gaps: *has_gaps,
            weights: score_weights,
            folds,
            held_out,
        }
    }

    pub(crate) fn n_features(&self) -> usize {
        self.blocks.len()
    }

    pub(crate) fn n_outputs(&self) -> usize {
        self.y.ncols()
    }

    /// n, as in nλ.
    pub(crate) fn size(&self) -> f64 {
        self.count(&self.active, &self.weights)
    }

    pub(crate) fn n_blocks(&self) -> usize {
        self.features.map().block_names().len()
    }

    /// How many doubles would take the memory that X and Y take.
    pub(crate) fn cells(&self) -> usize {
        (self.features.stored_bytes() + self.y.bytes()) / size_of::<f64>()
    }

    /// About how many doubles one whole fit to most of its rows holds.
    pub(crate) fn cells_of_a_fit(&self) -> usize {
        let (n, d, m) = (self.rows.len(), self.n_features(), self.n_outputs());
        2 * (n.min(5 * d) * n.min(d) + (n + d) * m)
    }
}
