//! Training rows and test rows, prepared once for all recipes. The last fit is a fold without test rows.

use std::ops::Range;
use std::sync::Arc;

use faer::Mat;
use twolayer_estimators::{KernelFeatures, KernelLayer};
use twolayer_linalg::{
    column_mut, multiply_add, product, row_squares, scale_columns, select_columns, select_rows,
    subtract_from_columns, zeros,
};
use twolayer_spectral::{Design, Digits, Pattern, Sample, Standard, Summary, patterns};

use crate::constants::LEAST_WEIGHTING_GAIN;
use crate::error::Result;
use crate::fill::{self, Changes};
use crate::first_layer::FirstLayer;
use crate::learned::Learned;
use crate::memo::Memo;
use crate::monitor::{BATCH, batches};
use crate::prepared::{Prepared, View};
use crate::recipe::Fill;
use crate::study::Study;

/// From this many rows for each feature and this many cells on, every method works on a summary.
const MANY_ROWS_PER_FEATURE: usize = 20;
const MANY_CELLS: usize = 1 << 20;
/// Up to this many, every fill keeps the real rows, so as to share their decomposition.
const SHARED_ROWS_PER_FEATURE: usize = 4;

/// Takes rows of features to rows of other columns.
type RowMap<'a> = &'a (dyn Fn(Mat<f64>) -> Mat<f64> + Sync);

/// Two ways to the same fit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Route {
    /// The real rows.
    Rows,
    /// Their summary, which has about as many rows as there are features.
    Summary,
}

impl Route {
    /// The faster one for n rows of d features.
    pub(crate) fn for_size(n: usize, d: usize) -> Self {
        if 4 * n > 5 * (d + 1) { Self::Summary } else { Self::Rows }
    }
}

/// The fit of the intercept and the covariates, in the units of the outputs.
#[derive(Debug, Clone)]
pub(crate) struct Level {
    pub(crate) means: Vec<f64>,
    pub(crate) slopes: Mat<f64>,
}

impl Level {
    pub(crate) fn of(sample: &Sample) -> Self {
        let unpenalised = sample.unpenalised();
        Self { means: unpenalised.output_means.clone(), slopes: unpenalised.output_slopes.clone() }
    }

    /// Adds its predictions, for rows with these centred covariates, times a factor.
    pub(crate) fn add_to(&self, values: &mut Mat<f64>, covariates: &Mat<f64>, factor: f64) {
        subtract_from_columns(
            values,
            &self.means.iter().map(|mean| -factor * mean).collect::<Vec<_>>(),
        );
        if covariates.ncols() > 0 {
            multiply_add(values.as_mut(), covariates.as_ref(), self.slopes.as_ref(), factor);
        }
    }
}

/// The missing cells of the training outputs.
pub(crate) struct Missing {
    pub(crate) patterns: Vec<Pattern>,
    /// The outputs, with `Fill::Level`.
    y: Mat<f64>,
}

/// A fold's training rows, as the data have them.
pub(crate) struct Training<'a> {
    study: &'a Study<'a>,
    /// Those that have a weight.
    pub(crate) rows: Vec<usize>,
    pub(crate) weights: Option<Vec<f64>>,
    pub(crate) lag_fill: Vec<f64>,
}

impl Training<'_> {
    /// The features of some of them.
    pub(crate) fn x(&self, range: Range<usize>) -> Mat<f64> {
        self.study.features.rows(&self.rows[range], &self.lag_fill)
    }

    /// Their outputs: those given, or else the data's.
    fn y(&self, range: Range<usize>, filled: Option<&Mat<f64>>) -> Mat<f64> {
        match filled {
            Some(y) => y.get(range, ..).to_owned(),
            None => select_rows(self.study.y, &self.rows[range]),
        }
    }

    /// Their sample, where `map` takes the features to d columns with these covariates.
    fn sample(
        &self,
        (map, d, covariates): (RowMap<'_>, usize, &[usize]),
        (filled, weights): (Option<&Mat<f64>>, Option<&[f64]>),
        route: Route,
    ) -> Result<Sample> {
        let (study, n) = (self.study, self.rows.len());
        let chunk = |range: Range<usize>| (map(self.x(range.clone())), self.y(range, filled));
        match route {
            Route::Rows => {
                Ok(Sample::new(chunk(0..n), weights, study.treatment.intercept, covariates)?)
            }
            Route::Summary => study.sample(study.summarise((n, d), weights, chunk)?, covariates),
        }
    }

    fn plain(
        &self,
        filled: Option<&Mat<f64>>,
        weights: Option<&[f64]>,
        route: Route,
    ) -> Result<Sample> {
        self.sample(
            (&|x| x, self.study.n_features(), &self.study.covariates),
            (filled, weights),
            route,
        )
    }

    /// The sample of these outputs on the intercept and the covariates alone.
    pub(crate) fn of_covariates(&self, y: &Mat<f64>) -> Result<Sample> {
        let covariates = &self.study.covariates;
        let x = match covariates.is_empty() {
            true => zeros(y.nrows(), 0),
            false => select_columns(self.x(0..y.nrows()).as_ref(), covariates),
        };
        let (weights, own) = (self.weights.as_deref(), Vec::from_iter(0..covariates.len()));
        Ok(Sample::new((x, y.clone()), weights, self.study.treatment.intercept, &own)?)
    }

    /// Outputs with changes that were found on their weighted form, in units of `scales`.
    pub(crate) fn changed(
        &self,
        y: &Mat<f64>,
        changes: (&[Pattern], &Changes),
        scales: &[f64],
    ) -> Mat<f64> {
        let (mut y, root) =
            (y.clone(), |i: usize| self.weights.as_ref().map_or(1.0, |w| w[i].sqrt()));
        fill::apply(&mut y, changes, |i, j| scales[j] / root(i));
        y
    }

    fn missing(&self) -> Result<Option<Missing>> {
        if !self.study.has_gaps {
            return Ok(None);
        }
        let mut y = self.y(0..self.rows.len(), None);
        let (patterns, intercept) = (patterns(y.as_ref()), self.study.treatment.intercept);
        if patterns.iter().all(|pattern| pattern.missing.is_empty()) {
            return Ok(None);
        }
        for (j, mean) in
            Standard::new(y.as_ref(), self.weights.as_deref()).means.into_iter().enumerate()
        {
            let gaps = column_mut(&mut y, j).iter_mut().filter(|value| value.is_nan());
            gaps.for_each(|gap| *gap = f64::from(intercept) * mean);
        }
        if !self.study.covariates.is_empty() {
            let sample = self.of_covariates(&y)?;
            let design = Design::behind_layer(&sample, zeros(y.nrows(), 0), &[], Digits::Few);
            let changes =
                fill::at_penalties((&design, sample.y()), &patterns, |_| Ok(f64::INFINITY))?;
            y = self.changed(&y, (&patterns, &changes), &vec![1.0; y.ncols()]);
        }
        Ok(Some(Missing { patterns, y }))
    }

    /// Each output's share of the weight that is on its observed rows.
    pub(crate) fn observed_share(&self, pattern: &Pattern) -> f64 {
        let weight = |i: usize| self.weights.as_ref().map_or(1.0, |weights| weights[i]);
        let lost: f64 = pattern.missing.iter().map(|&i| weight(i)).sum();
        (1.0 - lost / (0..self.rows.len()).map(weight).sum::<f64>()).max(0.0)
    }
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
        let lag_fill = study.features.lag_fill(rows, &study.given_weights);
        let rows: Vec<usize> =
            rows.iter().copied().filter(|&row| study.weights[row] > 0.0).collect();
        if rows.is_empty() {
            return Err(crate::TuningError::TooFew { units: "training rows", found: 0, needed: 1 });
        }
        let training = Training { study, weights: study.weights_of(&rows), rows, lag_fill };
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
            sample.unpenalised().free(study.features.rows(test_rows, &training.lag_fill));
        let (others, size_factors, kernel_rows) = Default::default();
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
        let (n, d) = (study.active.len(), study.n_features());
        let are_many = n >= MANY_ROWS_PER_FEATURE * d && n * d > MANY_CELLS;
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

    /// The features of the training rows at these positions, and their prepared outputs without weights.
    pub(crate) fn some_rows(
        &self,
        fill: Fill,
        positions: &[usize],
    ) -> Result<(Mat<f64>, Mat<f64>)> {
        let rows: Vec<usize> = positions.iter().map(|&i| self.training.rows[i]).collect();
        let (x, prepared) =
            (self.study.features.rows(&rows, &self.training.lag_fill), self.prepared(fill)?);
        let mut y = self.with_filled(fill, |y| {
            Ok(y.map_or_else(
                || select_rows(self.study.y, &rows),
                |y| select_rows(y.as_ref(), positions),
            ))
        })?;
        Level::of(&prepared.sample).add_to(
            &mut y,
            &prepared.sample.unpenalised().free(x.clone()).1,
            -1.0,
        );
        scale_columns(y.as_mut(), &twolayer_linalg::reciprocals(&prepared.scales));
        Ok((x, y))
    }

    /// The training outputs after these changes to `Fill::Level`.
    pub(crate) fn refilled(&self, missing: &Missing, changes: &Changes) -> Mat<f64> {
        self.training.changed(&missing.y, (&missing.patterns, changes), &self.plain.scales)
    }

    /// Drops all that was prepared for other layers than these.
    pub(crate) fn keep_only(&self, layers: &[&FirstLayer], kernel: Option<&KernelLayer>) {
        self.kernel_rows.entries().retain(|((_, layer), _)| Some(layer) == kernel);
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
        shrunk: impl Fn(Range<usize>) -> Mat<f64>,
    ) -> Result<Mat<f64>> {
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
