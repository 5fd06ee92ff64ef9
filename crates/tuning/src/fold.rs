//! Training rows and test rows, prepared once for all recipes. The last fit is a fold without test rows.

use std::ops::Range;
use std::sync::Arc;

use faer::Mat;
use twolayer_estimators::{KernelFeatures, KernelLayer};
use twolayer_linalg::{batches, product, row_squares, scale_columns, select_rows, zeros};
use twolayer_spectral::{Sample, Summary};

use crate::constants::LEAST_WEIGHTING_GAIN;
use crate::error::Result;
use crate::fill::{self, Changes};
use crate::first_layer::FirstLayer;
use crate::layers::kernel::Start;
use crate::learned::Learned;
use crate::memo::Memo;
use crate::monitor::BATCH;
use crate::prepared::{Prepared, View};
use crate::recipe::{Base, Fill};
use crate::study::Study;
use crate::training::{Level, Missing, Route, RowMap, Training};

/// From this many rows for each feature and this many cells on, every method works on a summary.
const MANY_ROWS_PER_FEATURE: usize = 20;
const MANY_CELLS: usize = 1 << 20;
/// Up to this many, every fill keeps the real rows, so as to share their decomposition.
const SHARED_ROWS_PER_FEATURE: usize = 4;

/// Whether n complete rows of d features are so many that every method works on their summary.
pub(crate) fn is_summarised(n: usize, d: usize) -> bool {
    n / MANY_ROWS_PER_FEATURE >= d && n.saturating_mul(d) > MANY_CELLS
}

pub(crate) struct Fold<'a> {
    pub(crate) study: &'a Study<'a>,
    pub(crate) training: Training<'a>,
    pub(crate) missing: Option<Missing>,
    route: Route,
    /// The training rows, with `Fill::Level` and the user's weights.
    pub(crate) plain: Arc<Prepared<'a>>,
    /// The same with another fill, or weighted by their size behind a layer.
    others: Memo<(Fill, Option<FirstLayer>), Prepared<'a>>,
    /// For each layer, the factors that weight rows by their size.
    size_factors: Memo<FirstLayer, Vec<f64>>,
    pub(crate) kernel_rows: Memo<(Fill, KernelLayer), (KernelFeatures, Prepared<'a>)>,
    pub(crate) kernel_start: Memo<Base, Start>,
    pub(crate) test_rows: Vec<usize>,
    /// The test rows' prepared inputs, and their centred covariates.
    pub(crate) test_x: Mat<f64>,
    pub(crate) test_covariates: Mat<f64>,
}

impl<'a> Fold<'a> {
    /// `summary` is that of the training rows, if the caller has it.
    pub(crate) fn new(
        study: &'a Study<'a>,
        (rows, test_rows): (&[usize], &[usize]),
        (route, summary): (Route, Option<Summary>),
        learned: Arc<Learned>,
    ) -> Result<Self> {
        let training = Training::new(study, rows)?;
        let (missing, weights) = (training.missing()?, training.weights.as_deref());
        let sample = match (summary, &missing) {
            (Some(summary), _) => study.sample(summary, &study.covariates)?,
            (None, Some(missing)) => training.plain(Some(&missing.y), weights, Route::Rows)?,
            (None, None) => training.plain(None, weights, route)?,
        };
        let sample = sample.standing_for(study.count(&training.rows, &study.weights) as usize);
        let mut scales = sample.output_std_devs();
        for pattern in missing.iter().flat_map(|missing| &missing.patterns) {
            let share = training.observed_share(pattern).max(f64::MIN_POSITIVE);
            pattern.outputs.iter().for_each(|&j| scales[j] /= share.sqrt());
        }
        if !study.treatment.scale_outputs {
            scales.fill(1.0);
        }
        let (test_x, test_covariates) =
            sample.unpenalised().free(study.features.filled_rows(test_rows, &training.lag_fill));
        let (others, size_factors, kernel_rows, kernel_start) = Default::default();
        let (plain, test_rows) =
            (Arc::new(Prepared::new(study, (sample, scales), learned)), test_rows.to_vec());
        Ok(Self {
            study,
            training,
            missing,
            route,
            plain,
            others,
            size_factors,
            kernel_rows,
            kernel_start,
            test_rows,
            test_x,
            test_covariates,
        })
    }

    /// The fold of these rows, without test rows.
    pub(crate) fn of_rows(study: &'a Study<'a>, rows: &[usize]) -> Result<Self> {
        let route = Route::for_size(rows.len(), study.n_features());
        Self::new(study, (rows, &[]), (route, None), Arc::default())
    }

    /// The fold of all rows. A method that may have no penalty keeps them real while they are few,
    /// since that keeps a few more digits.
    pub(crate) fn last(study: &'a Study<'a>) -> Result<Self> {
        let are_many = is_summarised(study.active.len(), study.n_features());
        match study.treatment.blend || study.multiplicities.is_some() || are_many {
            true => Self::of_rows(study, &study.rows),
            false => Self::new(study, (&study.rows, &[]), (Route::Rows, None), Arc::default()),
        }
    }

    /// Whether `plain` holds the real rows.
    pub(crate) fn has_real_rows(&self) -> bool {
        self.route == Route::Rows || self.missing.is_some()
    }

    /// Applies `work` to the training outputs with their gaps filled, or to none if they have no gaps.
    fn with_filled<T>(
        &self,
        fill: Fill,
        work: impl FnOnce(Option<&Mat<f64>>) -> Result<T>,
    ) -> Result<T> {
        let Some(missing) = &self.missing else { return work(None) };
        if fill == Fill::Level {
            return work(Some(&missing.y));
        }
        let fills = self.plain.learned.fills.get(&(), || {
            let borrow = self.study.treatment.blend && self.study.n_outputs() > 1;
            let all = fill::learned(&self.plain, &missing.patterns, borrow)?;
            self.plain.keep_views(&[]);
            Ok(all)
        })?;
        let changes = &fills[if fill == Fill::Ridge { 0 } else { fills.len() - 1 }];
        work(Some(&self.refilled(missing, changes)))
    }

    /// The training rows with this fill.
    pub(crate) fn prepared(&self, fill: Fill) -> Result<Arc<Prepared<'a>>> {
        if self.missing.is_none() || fill == Fill::Level {
            return Ok(self.plain.clone());
        }
        self.others.get(&(fill, None), || {
            let shares =
                self.training.rows.len() <= SHARED_ROWS_PER_FEATURE * self.study.n_features();
            let (weights, route) =
                (self.training.weights.as_deref(), if shares { Route::Rows } else { self.route });
            let sample = self.with_filled(fill, |y| self.training.plain(y, weights, route))?;
            Ok(self.prepare(sample, self.plain.learned.clone()))
        })
    }

    fn prepare(&self, sample: Sample, learned: Arc<Learned>) -> Prepared<'a> {
        Prepared::new(self.study, (sample, self.plain.scales.clone()), learned)
    }

    /// A factor for each training row: `1/(1 + s/median s)`, with s its squared size behind the
    /// layer. It depends on the inputs alone, so it biases no prediction. There are none if they
    /// could gain too little for a fit with these degrees of freedom.
    pub(crate) fn size_factors(&self, layer: &FirstLayer, dof: f64) -> Result<Option<Vec<f64>>> {
        let n = self.training.rows.len();
        if dof < LEAST_WEIGHTING_GAIN * n as f64 || self.study.multiplicities.is_some() {
            return Ok(None);
        }
        let factors = self.size_factors.get(layer, || {
            let sizes = batches(n, BATCH).flat_map(|rows| {
                let (mut x, _) = self.plain.sample.unpenalised().free(self.training.x(rows));
                scale_columns(x.as_mut(), &layer.weights);
                row_squares(x.as_ref())
            });
            let sizes: Vec<f64> = sizes.collect();
            let median =
                *sizes.clone().select_nth_unstable_by(n / 2, f64::total_cmp).1 + f64::MIN_POSITIVE;
            let factors = sizes.iter().map(|size| (median / (median + size)).max(1e-12));
            let mean = factors.clone().sum::<f64>() / n as f64;
            Ok(factors.map(|factor| factor / mean).collect())
        })?;
        let variation = factors.iter().map(|factor| (factor - 1.0).powi(2)).sum::<f64>() / n as f64;
        Ok((variation * dof >= LEAST_WEIGHTING_GAIN * n as f64).then(|| factors.to_vec()))
    }

    /// The training rows with their weights times these factors, which come from this layer.
    pub(crate) fn weighted(
        &self,
        fill: Fill,
        layer: &FirstLayer,
        factors: &[f64],
    ) -> Result<Arc<Prepared<'a>>> {
        let weight = |(i, factor): (usize, &f64)| {
            factor * self.training.weights.as_ref().map_or(1.0, |w| w[i])
        };
        let weights: Vec<f64> = factors.iter().enumerate().map(weight).collect();
        self.others.get(&(fill, Some(layer.clone())), || {
            let sample =
                self.with_filled(fill, |y| self.training.plain(y, Some(&weights), self.route))?;
            Ok(self.prepare(sample, Arc::default()))
        })
    }

    /// The training rows with d other columns, which `map` makes of the features. The covariates
    /// must be its last ones.
    pub(crate) fn mapped(&self, fill: Fill, (map, d): (RowMap<'_>, usize)) -> Result<Prepared<'a>> {
        let (covariates, weights) =
            (Vec::from_iter(d - self.study.covariates.len()..d), self.training.weights.as_deref());
        let route = Route::for_size(self.training.rows.len(), d);
        let sample = self.with_filled(fill, |y| {
            self.training.sample((map, d, &covariates), (y, weights), route)
        })?;
        Ok(self.prepare(sample, Arc::default()))
    }

    /// The features of the training rows at these positions.
    pub(crate) fn some_inputs(&self, positions: &[usize]) -> Mat<f64> {
        let rows: Vec<usize> = positions.iter().map(|&i| self.training.rows[i]).collect();
        self.study.features.filled_rows(&rows, &self.training.lag_fill)
    }

    /// Their prepared outputs, without weights.
    pub(crate) fn some_outputs(
        &self,
        fill: Fill,
        positions: &[usize],
        x: Mat<f64>,
    ) -> Result<Mat<f64>> {
        let rows: Vec<usize> = positions.iter().map(|&i| self.training.rows[i]).collect();
        let prepared = self.prepared(fill)?;
        let mut y = self.with_filled(fill, |y| {
            Ok(y.map_or_else(
                || select_rows(self.study.y, &rows),
                |y| select_rows(y.as_ref(), positions),
            ))
        })?;
        Level::of(&prepared.sample).add_to(&mut y, &prepared.sample.unpenalised().free(x).1, -1.0);
        scale_columns(y.as_mut(), &twolayer_linalg::reciprocals(&prepared.scales));
        Ok(y)
    }

    /// The training outputs after these changes to `Fill::Level`.
    pub(crate) fn refilled(&self, missing: &Missing, changes: &Changes) -> Mat<f64> {
        self.training.changed(&missing.y, (&missing.patterns, changes), &self.plain.scales)
    }

    /// Drops all that was prepared for other layers than these.
    pub(crate) fn keep_only(&self, layers: &[&FirstLayer], kernel: Option<&KernelLayer>) {
        self.kernel_rows.entries().retain(|((_, layer), _)| Some(layer) == kernel);
        self.kernel_start.entries().retain(|_| kernel.is_some());
        self.others.entries().iter().for_each(|(_, rows)| rows.keep_views(layers));
        self.plain.keep_views(layers);
    }

    /// Whether fits are gathered as coefficients. Few test rows make their predictions the cheaper form.
    pub(crate) fn gathers_coefficients(&self) -> bool {
        self.test_rows.is_empty() || self.test_rows.len() > self.study.n_features()
    }

    /// The test rows in the basis of a view.
    pub(crate) fn test_scores(&self, view: &View) -> Result<Arc<Mat<f64>>> {
        view.test_scores.get(&(), || {
            Ok(view.design.scores(view.layer.forward(self.test_x.as_ref()).as_ref())?)
        })
    }

    /// The gathered form of the fit whose fitted values are U times `shrunk` of each batch of outputs.
    pub(crate) fn gather(
        &self,
        view: &View,
        shrunk: impl Fn(Range<usize>) -> Mat<f64> + Sync,
    ) -> Result<Mat<f64>> {
        // Every batch needs these.
        (!self.gathers_coefficients()).then(|| self.test_scores(view)).transpose()?;
        let some = |outputs| self.gather_some(view, &shrunk(outputs));
        self.study.watch.by_columns(view.coordinates.ncols(), some)
    }

    /// The same for one batch.
    pub(crate) fn gather_some(&self, view: &View, shrunk: &Mat<f64>) -> Result<Mat<f64>> {
        Ok(match self.gathers_coefficients() {
            true => view.layer.backward(view.design.coefficients(shrunk.as_ref())?),
            false => product(Mat::as_ref(&*self.test_scores(view)?), shrunk.as_ref()),
        })
    }

    /// The gathered form of coefficients behind a layer.
    pub(crate) fn gather_coefficients(&self, layer: &FirstLayer, hidden: Mat<f64>) -> Mat<f64> {
        let coefficients = layer.backward(hidden);
        match self.gathers_coefficients() {
            true => coefficients,
            false => product(self.test_x.as_ref(), coefficients.as_ref()),
        }
    }

    /// The gathered form of no coefficients.
    pub(crate) fn nothing(&self) -> Mat<f64> {
        let height = if self.gathers_coefficients() {
            self.study.n_features()
        } else {
            self.test_rows.len()
        };
        zeros(height, self.study.n_outputs())
    }

    /// What the level leaves of the test outputs, in the units of the data; NaN where missing.
    pub(crate) fn test_outputs(&self, level: &Level) -> Mat<f64> {
        let mut y = select_rows(self.study.y, &self.test_rows);
        level.add_to(&mut y, &self.test_covariates, -1.0);
        y
    }
}
