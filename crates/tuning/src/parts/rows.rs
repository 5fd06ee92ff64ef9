//! Many rows: each chunk is reduced to a summary for each fold, and a few of its real rows.

use std::collections::BTreeMap;

use faer::{Mat, MatRef, RowRef};
use serde::{Deserialize, Serialize};
use twolayer_assess::Validated;
use twolayer_linalg::{evenly, stack};
use twolayer_model::{Data, Dense, Model, ModelError, Record, Schema, Stored};
use twolayer_resampling::{Folds, Resampling, Survey, gathered};
use twolayer_spectral::{Regression, Source, Summary};

use super::cannot_honour;
use crate::error::Result;
use crate::fit::{self, trusted, tuning_folds};
use crate::fold::summaries;
use crate::monitor::Watch;
use crate::search::{Depth, Outcome};
use crate::study::Summaries;
use crate::{Method, Monitor, Tuner, UNWATCHED};

/// The real rows that are kept have about so many cells, within these bounds on their number.
const KEPT_CELLS: usize = 1 << 22;
const LEAST_KEPT_ROWS: usize = 1024;
const MOST_KEPT_ROWS: usize = 4096;

/// Where the rows of a chunk stand among all rows. Each list has an entry for each of its rows.
#[derive(Debug, Clone, Copy)]
pub struct RowPlaces<'a> {
    /// The number of rows before the chunk.
    pub first: usize,
    /// The number of rows in all chunks.
    pub total: usize,
    /// The fold that tests each row.
    pub folds: &'a [u32],
    /// The group of each row.
    pub groups: Option<&'a [u32]>,
    /// The weight of each row, on the same scale in all chunks.
    pub weights: Option<&'a [f64]>,
}

/// All that a fit needs of some rows. Its size does not grow with their number.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ReducedRows {
    /// The summary of each fold's test rows.
    by_fold: BTreeMap<u32, Summary>,
    /// The rows on which intervals are calibrated, in order.
    kept: Vec<KeptRow>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct KeptRow {
    fold: u32,
    group: Option<u32>,
    x: Vec<f64>,
    y: Vec<f64>,
}

impl ReducedRows {
    /// Reduces a chunk.
    ///
    /// # Errors
    /// If a cell is missing, or a value or a weight is out of range.
    ///
    /// # Panics
    /// If the places are those of another number of rows.
    pub fn new(x: Stored<'_>, y: Dense<'_>, places: RowPlaces<'_>) -> Result<Self> {
        let weights = places.weights.map_or_else(|| vec![1.0; y.nrows()], <[_]>::to_vec);
        if weights.iter().all(|&weight| weight == 0.0) {
            return Ok(Self::default());
        }
        let data = Data::new(x, y)?.with_weights(places.weights)?;
        if data.has_input_gaps() || data.has_gaps() {
            let table = if data.has_gaps() { "Y" } else { "X" };
            return Err(cannot_honour(&format!("missing cells in {table}"), "rows"));
        }
        let count = (KEPT_CELLS / (x.ncols() + y.ncols())).clamp(LEAST_KEPT_ROWS, MOST_KEPT_ROWS);
        let within = evenly(places.total, count).filter_map(|row| row.checked_sub(places.first));
        let rows = Vec::from_iter(within.filter(|&row| row < y.nrows() && weights[row] > 0.0));
        let (kept_x, kept_y) = (x.rows(&rows), y.rows(&rows));
        let keep = |(k, &row): (usize, &usize)| KeptRow {
            fold: places.folds[row],
            group: places.groups.map(|groups| groups[row]),
            x: kept_x.row(k).iter().copied().collect(),
            y: kept_y.row(k).iter().copied().collect(),
        };
        let kept = rows.iter().enumerate().map(keep).collect();

        let counted = Vec::from_iter((0..y.nrows()).filter(|&row| weights[row] > 0.0));
        let sets = gathered(&counted, |row| places.folds[row] as usize);
        let regression =
            Regression { x: Box::new(x), y, weights, intercept: true, covariates: Vec::new() };
        let found = summaries(&regression, &sets, &Watch::new(UNWATCHED))?;
        let by_fold = sets.iter().map(|rows| places.folds[rows[0]]).zip(found).collect();
        Ok(Self { by_fold, kept })
    }

    /// The reduction of the rows of some chunks, which are in order.
    ///
    /// # Panics
    /// If they differ in their columns.
    pub fn merge(parts: Vec<Self>) -> Self {
        let mut by_fold = BTreeMap::<u32, Vec<&Summary>>::new();
        for (&fold, summary) in parts.iter().flat_map(|part| &part.by_fold) {
            by_fold.entry(fold).or_default().push(summary);
        }
        let merged = |(fold, summaries): (u32, Vec<&Summary>)| match summaries[..] {
            [only] => (fold, only.clone()),
            _ => (fold, Summary::merge(&summaries)),
        };
        let by_fold = by_fold.into_iter().map(merged).collect();
        Self { by_fold, kept: parts.into_iter().flat_map(|part| part.kept).collect() }
    }
}

/// The rows that stand in for each fold, and then the kept ones. Those have no weight, so each is
/// only predicted, by the fit that never saw its fold.
struct Rows {
    x: Mat<f64>,
    y: Mat<f64>,
    folds: Vec<u32>,
    weights: Vec<f64>,
    summaries: Summaries,
}

impl Rows {
    fn new(reduced: &ReducedRows) -> Self {
        let (mut xs, mut ys) = (Vec::new(), Vec::new());
        let (mut folds, mut weights) = (Vec::new(), Vec::new());
        let mut summaries = Summaries { sets: Vec::new(), multiplicities: Vec::new() };
        for (&fold, summary) in &reduced.by_fold {
            let (x, y) = summary.stand_ins();
            let (end, count) = (folds.len() + x.nrows(), x.nrows() as f64);
            summaries.sets.push((folds.len(), summary.clone()));
            summaries.multiplicities.resize(end, summary.count() as f64 / count);
            folds.resize(end, fold);
            weights.resize(end, summary.weight() / count);
            xs.push(x);
            ys.push(y);
        }
        folds.extend(reduced.kept.iter().map(|row| row.fold));
        weights.resize(folds.len(), 0.0);
        summaries.multiplicities.resize(folds.len(), 0.0);
        let stacked = |stand_ins: &[Mat<f64>], cells: fn(&KeptRow) -> &[f64]| {
            let kept = reduced.kept.iter().map(|row| RowRef::from_slice(cells(row)).as_mat());
            stack(&Vec::from_iter(stand_ins.iter().map(Mat::as_ref).chain(kept)))
        };
        let (x, y) = (stacked(&xs, |row| &row.x), stacked(&ys, |row| &row.y));
        Self { x, y, folds, weights, summaries }
    }
}

impl Tuner {
    /// The fit that [`Tuner::fit_data`] gives on the same folds, without what needs every row: the
    /// search for wild rows, and `auto`'s weights for far-out ones. Its intervals come from a few
    /// thousand rows, which are taken for a series unless this tuner's split is random.
    ///
    /// # Errors
    /// If the method is the nonlinear one, the schema has steps, or as [`Tuner::fit_data`].
    pub fn fit_reduced_rows(
        &self,
        reduced: &ReducedRows,
        schema: Schema,
        monitor: Monitor<'_>,
    ) -> Result<(Model, Record)> {
        if self.method == Method::Nonlinear || !schema.steps.is_empty() {
            return Err(cannot_honour("a kernel, lags or steps along the rows", "rows"));
        }
        self.check_blocks(&schema)?;
        if reduced.by_fold.is_empty() {
            return Err(ModelError::NoWeight.into());
        }
        let Rows { x, y, folds, weights, summaries } = Rows::new(reduced);
        // Rows that only stand in show no structure, so each fold is declared a group.
        let given = Resampling::given(Folds::from_ids(&folds)?).with_groups(&folds);
        let tuner = self.clone().with_resampling(given);
        let data = Data::new(x.as_ref(), y.as_ref())?
            .with_weights(weights.as_slice())?
            .with_schema(schema)?;
        let (features, watch) = (tuner.features(&data)?, Watch::new(monitor));
        let study = tuner.study((&data, &features), &watch).standing_for(summaries);
        let Outcome { mut model, mut record, validated, .. } = fit::run(
            &study,
            tuner.request(&tuning_folds(&study, &tuner.resampling)?, Depth::Described),
        )?;
        record.gain_stderr = None;
        record.validation.iter_mut().for_each(|validation| validation.grouped = false);
        if let Some(validated) = validated {
            let kept = y.nrows() - reduced.kept.len()..y.nrows();
            let [x, y, held_out] =
                [&x, &y, &validated.held_out.values].map(|all| all.get(kept.clone(), ..));
            model = self.calibrated(model, &reduced.kept, x, y, held_out)?;
            let survey = Survey::new(&y, &Vec::from_iter(0..kept.len()));
            record.two_valued_outputs = survey.two_valued.iter().map(|j| j + 1).collect();
        }
        Ok((model, record))
    }

    /// The model with intervals from the held-out predictions of the kept rows, if they are enough.
    fn calibrated(
        &self,
        mut model: Model,
        kept: &[KeptRow],
        x: MatRef<'_, f64>,
        y: MatRef<'_, f64>,
        held_out: MatRef<'_, f64>,
    ) -> Result<Model> {
        let groups: Option<Vec<u32>> = kept.iter().map(|row| row.group).collect();
        let resampling = self.resampling.nested().with_folds(None);
        let resampling = groups.into_iter().fold(resampling, Resampling::with_groups);
        // These folds only say which of the rows are independent.
        let Ok(folds) = &resampling.folds(kept.len(), self.seed) else { return Ok(model) };
        let weights = &vec![1.0; kept.len()];
        let validated = Validated {
            x: &x,
            filled: None,
            y: y.into(),
            has_gaps: false,
            weights,
            folds,
            held_out,
        };
        model.errors = validated.errors(&model);
        let trust = validated.trust(&model)?;
        Ok(trusted(model, trust))
    }
}
