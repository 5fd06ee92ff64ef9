//! From a fold's training rows, as the data have them, to a sample.

use std::ops::Range;

use faer::Mat;
use twolayer_linalg::{
    column_mut, multiply_add, select_columns, select_rows, subtract_from_columns, zeros,
};
use twolayer_spectral::{Design, Digits, Pattern, Sample, Standard, patterns};

use crate::error::{Result, TuningError};
use crate::fill::{self, Changes};
use crate::study::Study;

/// Takes rows of features to rows of other columns.
pub(crate) type RowMap<'a> = &'a (dyn Fn(Mat<f64>) -> Mat<f64> + Sync);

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
    pub(crate) y: Mat<f64>,
}

/// A fold's training rows, as the data have them.
pub(crate) struct Training<'a> {
    study: &'a Study<'a>,
    /// Those that have a weight.
    pub(crate) rows: Vec<usize>,
    pub(crate) weights: Option<Vec<f64>>,
    pub(crate) lag_fill: Vec<f64>,
}

impl<'a> Training<'a> {
    pub(crate) fn new(study: &'a Study<'a>, rows: &[usize]) -> Result<Self> {
        let lag_fill = study.features.lag_fill(rows, &study.given_weights);
        let rows = Vec::from_iter(rows.iter().copied().filter(|&row| study.weights[row] > 0.0));
        if rows.is_empty() {
            return Err(TuningError::TooFew { units: "training rows", found: 0, needed: 1 });
        }
        Ok(Self { study, weights: study.weights_of(&rows), rows, lag_fill })
    }

    /// The features of some of them.
    pub(crate) fn x(&self, range: Range<usize>) -> Mat<f64> {
        self.study.features.filled_rows(&self.rows[range], &self.lag_fill)
    }

    /// Their outputs: those given, or else the data's.
    fn y(&self, range: Range<usize>, filled: Option<&Mat<f64>>) -> Mat<f64> {
        match filled {
            Some(y) => y.get(range, ..).to_owned(),
            None => select_rows(self.study.y, &self.rows[range]),
        }
    }

    /// Their sample, where `map` takes the features to d columns with these covariates.
    pub(crate) fn sample(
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

    pub(crate) fn plain(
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

    pub(crate) fn missing(&self) -> Result<Option<Missing>> {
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
