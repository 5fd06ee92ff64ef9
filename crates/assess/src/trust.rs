//! A model's intervals and its domain, from the fit's own held-out predictions.

use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};
use twolayer_linalg::{column, reciprocals, spread};
use twolayer_model::{
    Calibration, Covariance, Distances, Domain, ErrorCovariance, Features, Model, ModelError,
    Residuals,
};
use twolayer_resampling::{Folds, Split};
use twolayer_spectral::{Dense, Source};

/// A domain's few directions are learned from evenly spaced rows with about this many cells,
/// within these bounds on their number.
const DOMAIN_CELLS: usize = 1 << 18;
const LEAST_DOMAIN_ROWS: usize = 100;
const MOST_DOMAIN_ROWS: usize = 512;
/// With very many features, fewer rows serve, down to the fewest that can show a domain's directions.
const MOST_DOMAIN_CELLS: usize = 1 << 22;
const FEWEST_DOMAIN_ROWS: usize = 32;
/// Intervals are calibrated on at most this many, unless cells are missing. They fix the coverage
/// of a 90% interval to half a point.
const CALIBRATED_ROWS: usize = 4096;
/// Training errors are compared with held-out ones on at most this many rows and outputs.
const COMPARED_ROWS: usize = 128;
const COMPARED_OUTPUTS: usize = 128;
/// Distances are found for about this many cells at a time.
const BATCH_CELLS: usize = 1 << 17;

/// The rows of a fit, with their held-out predictions.
#[derive(Clone, Copy)]
pub struct Validated<'a> {
    /// The features.
    pub x: &'a dyn Source,
    /// The same, if they may have been filled.
    pub filled: Option<&'a Features<'a>>,
    /// The outputs; NaN where missing.
    pub y: Dense<'a>,
    /// Whether any is missing.
    pub has_gaps: bool,
    /// A row of weight zero does not count.
    pub weights: &'a [f64],
    /// The folds.
    pub folds: &'a Folds,
    /// The predictions; NaN where there are none.
    pub held_out: MatRef<'a, f64>,
}

/// The rows that count, in two halves that share no unit, or in two halves of the only unit.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Halves {
    /// The rows of each.
    pub rows: [Vec<usize>; 2],
    /// Both share their centre, so new rows lie farther from it by this factor, in squares.
    pub beyond: f64,
}

/// Some rows in order, each with its distances from rows that are independent of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Placed {
    /// The rows.
    pub rows: Vec<usize>,
    /// Their distances.
    pub distances: Vec<Distances>,
}

impl Halves {
    /// Of the rows of these folds that have a weight. There are none with fewer than two.
    pub fn new(folds: &Folds, weights: &[f64]) -> Option<Self> {
        let counted = |mut unit: Vec<usize>| {
            unit.retain(|&row| weights[row] > 0.0);
            (!unit.is_empty()).then_some(unit)
        };
        let mut units = Vec::from_iter(folds.units().into_iter().filter_map(counted));
        if let [only] = units.as_slice() {
            units = only.iter().map(|&row| vec![row]).collect();
        }
        let half = |first: usize| units.iter().skip(first).step_by(2).flatten().copied().collect();
        let rows: [Vec<usize>; 2] = [half(0), half(1)];
        let count =
            if folds.groups().is_some() { units.len() } else { rows[0].len() + rows[1].len() };
        (units.len() >= 2).then(|| Self { rows, beyond: (count + 1) as f64 / (count - 1) as f64 })
    }

    /// The rows of each half from which a domain of so many features is learned.
    pub fn for_domain(&self, half: usize, n_features: usize) -> Vec<usize> {
        let count = (DOMAIN_CELLS / n_features).clamp(LEAST_DOMAIN_ROWS, MOST_DOMAIN_ROWS);
        let count = count.min((MOST_DOMAIN_CELLS / n_features).max(FEWEST_DOMAIN_ROWS));
        evenly(&self.rows[half], count)
    }

    /// Puts in order some rows with their distances from the other half.
    pub fn placed(&self, found: impl IntoIterator<Item = (usize, Distances)>) -> Placed {
        let mut found = Vec::from_iter(found);
        found.sort_unstable_by_key(|&(row, _)| row);
        let as_new = |(row, pair): (usize, Distances)| (row, pair.map(|side| self.beyond * side));
        let (rows, distances) = found.into_iter().map(as_new).unzip();
        Placed { rows, distances }
    }
}

/// At most so many of these rows, spread over all of them.
fn evenly(rows: &[usize], most: usize) -> Vec<usize> {
    twolayer_linalg::evenly(rows.len(), most).map(|k| rows[k]).collect()
}

impl Validated<'_> {
    /// The domain and the calibration of the model of these rows. There are none with fewer than two.
    ///
    /// # Errors
    /// If the model is for other features, or a decomposition fails.
    pub fn trust(&self, model: &Model) -> Result<Option<(Domain, Calibration)>, ModelError> {
        let Some((domain, placed)) = self.domain()? else { return Ok(None) };
        let calibration = self.calibration(model, &placed, domain.std_devs.len())?;
        Ok(Some((domain, calibration)))
    }

    /// The domain, which is learned from one half of the rows. Its limits come from each half's
    /// distances from the other, which are like those of new rows.
    ///
    /// # Errors
    /// If a decomposition fails.
    pub fn domain(&self) -> Result<Option<(Domain, Placed)>, ModelError> {
        let Some(all) = Halves::new(self.folds, self.weights) else { return Ok(None) };
        let samples = spread(2, |k| self.x.rows(&all.for_domain(k, self.x.n_columns())));
        let domains = Domain::of_halves(samples.try_into().expect("there are two halves"))?;
        let most = if self.has_gaps { usize::MAX } else { CALIBRATED_ROWS / 2 };
        let halves = all.rows.each_ref().map(|half| evenly(half, most));
        let height = (BATCH_CELLS / self.x.n_columns()).max(16);
        let of_half = |k: usize| halves[k].chunks(height).map(move |rows| (rows, 1 - k));
        let chunks = Vec::from_iter(of_half(0).chain(of_half(1)));
        let found = spread(chunks.len(), |k| domains[chunks[k].1].distances(self.x, chunks[k].0));
        let placed = all.placed(halves.concat().into_iter().zip(found.into_iter().flatten()));
        let [domain, _] = domains;
        Ok(Some((domain.with_limits(&placed.distances), placed)))
    }

    /// The calibration of the model of these rows, in a domain with so many directions.
    ///
    /// # Errors
    /// If the model is for other features.
    pub fn calibration(
        &self,
        model: &Model,
        placed: &Placed,
        n_directions: usize,
    ) -> Result<Calibration, ModelError> {
        let estimation_share =
            self.estimation_share(model, &evenly(&placed.rows, COMPARED_ROWS))?;
        let doubts = self.doubts(model, placed)?;
        Ok(Calibration::learn(&Residuals {
            doubts: doubts.as_ref().map(Mat::as_ref),
            n_directions,
            estimation_share,
            ..self.residuals(placed)
        }))
    }

    /// The calibration whose widths grow with the distances as those of other outputs do.
    ///
    /// # Errors
    /// If a decomposition fails.
    pub fn calibration_like(
        &self,
        others: &Calibration,
        model: &Model,
        placed: &Placed,
    ) -> Result<Calibration, ModelError> {
        let doubts = self.doubts(model, placed)?;
        let residuals =
            Residuals { doubts: doubts.as_ref().map(Mat::as_ref), ..self.residuals(placed) };
        Ok(Calibration::with_growth(&residuals, others.growth))
    }

    fn doubts(&self, model: &Model, placed: &Placed) -> Result<Option<Mat<f64>>, ModelError> {
        self.filled.map_or(Ok(None), |features| model.fill_doubts(features, &placed.rows))
    }

    /// Without the doubts, and without what only the growth depends on.
    fn residuals<'r>(&'r self, placed: &'r Placed) -> Residuals<'r> {
        let structure = self.folds.structure();
        Residuals {
            y: self.y,
            predictions: self.held_out,
            rows: &placed.rows,
            is_series: structure.split != Split::Random,
            groups: structure.groups.as_deref(),
            distances: &placed.distances,
            n_directions: 0,
            estimation_share: 0.0,
            doubts: None,
        }
    }

    /// How the errors of the model of these rows vary together, if any row has a prediction.
    pub fn errors(&self, model: &Model) -> Option<ErrorCovariance> {
        let is_scored = |&row: &usize| self.weights[row] > 0.0 && !self.held_out[(row, 0)].is_nan();
        let rows = Vec::from_iter((0..self.weights.len()).filter(is_scored));
        let rows = evenly(&rows, Covariance::rows_needed(self.y.ncols()));
        rows.first()
            .map(|_| ErrorCovariance::new(self.y, self.held_out, &rows, &model.output_std_devs))
    }

    /// With leverage h, a training residual is 1 − h times the held-out one, and h is the share of
    /// the held-out error that comes from the coefficients.
    fn estimation_share(&self, model: &Model, rows: &[usize]) -> Result<f64, ModelError> {
        let fitted: Mat<f64> = model.predict_rows(self.x.rows(rows).as_ref())?;
        let (factors, mut inside, mut outside) =
            (reciprocals(&model.output_std_devs), 0.0, f64::MIN_POSITIVE);
        for j in (0..factors.len()).step_by(factors.len().div_ceil(COMPARED_OUTPUTS)) {
            let [y, held_out] = [self.y, self.held_out.into()].map(|all| all.panel(rows, j..j + 1));
            let cells = column(&y, 0).iter().zip(column(&held_out, 0)).zip(column(&fitted, j));
            for ((y, held_out), fitted) in
                cells.filter(|((y, held_out), _)| !(*y - *held_out).is_nan())
            {
                inside += factors[j] * (y - fitted).abs();
                outside += factors[j] * (y - held_out).abs();
            }
        }
        Ok(1.0 - inside / outside)
    }
}
