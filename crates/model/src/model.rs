//! A fitted model, which takes raw rows.

use faer::{Mat, MatRef};
use twolayer_estimators::{FitError, KernelModel, LinearModel, Profile};
use twolayer_linalg::{batches, spread};
use twolayer_spectral::Source;

use crate::calibration::Widening;
use crate::error::{Result, check_count};
use crate::{
    Calibration, Data, Distances, Domain, ErrorCovariance, Factors, FeatureMap, Features, Inputs,
    ModelError, Schema, Scores, Unfamiliar,
};

/// Rows are mapped to features in blocks of about this many cells.
const BLOCK_CELLS: usize = 1 << 18;

/// A feature map, and a function of the features: linear, plus any kernels.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Model {
    /// From inputs to features.
    pub features: FeatureMap,
    /// The linear part.
    pub linear: LinearModel,
    /// The nonlinear parts, which hold transformed training rows.
    pub kernels: Vec<KernelModel>,
    /// With kernels: for each feature, the root mean square of the standardised gradients.
    pub gradient_sizes: Vec<f64>,
    /// The standard deviation of each feature in training.
    pub input_std_devs: Vec<f64>,
    /// The same for each output.
    pub output_std_devs: Vec<f64>,
    /// Where the training rows lie, and how large the errors are.
    pub trust: Option<(Domain, Calibration)>,
    /// How the errors vary together, by which known outputs inform the others.
    pub errors: Option<ErrorCovariance>,
    /// The first layer of a linear model.
    pub factors: Option<Factors>,
}

/// Predictions with their bounds, rows by outputs.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Interval {
    /// The predictions.
    pub prediction: Mat<f64>,
    /// The lower bounds.
    pub lower: Mat<f64>,
    /// The upper bounds.
    pub upper: Mat<f64>,
    /// For each row, whether it is unlike the training rows.
    pub outside: Vec<bool>,
    pub(crate) widening: Option<Widening>,
}

impl Model {
    /// A linear model without intervals.
    ///
    /// # Errors
    /// As [`Model::check`].
    pub fn new(
        features: FeatureMap,
        linear: LinearModel,
        input_std_devs: Vec<f64>,
        output_std_devs: Vec<f64>,
    ) -> Result<Self> {
        let (kernels, gradient_sizes, trust) = (Vec::new(), Vec::new(), None);
        let model = Self {
            features,
            linear,
            kernels,
            gradient_sizes,
            input_std_devs,
            output_std_devs,
            trust,
            errors: None,
            factors: None,
        };
        model.check().map(|()| model)
    }

    /// Checks that the parts belong together.
    ///
    /// # Errors
    /// If a size differs, or a number is not finite.
    pub fn check(&self) -> Result<()> {
        let (d, m) = self.coefficients().shape();
        let sizes = |sizes: &[f64], count: usize| {
            sizes.len() == count && sizes.iter().all(|size| (0.0..f64::INFINITY).contains(size))
        };
        let kernel_suits = |KernelModel { layer, centres, duals, reach }: &KernelModel| {
            let width = if layer.rotation.nrows() == 0 { d } else { layer.rotation.ncols() };
            [layer.means.len(), layer.weights.len()] == [d; 2]
                && [0, d].contains(&layer.rotation.nrows())
                && (centres.ncols(), duals.shape()) == (width, (centres.nrows(), m))
                && *reach > 0.0
        };
        let checks = [
            ("features", self.features.n_features() == d && self.features.check_fill()),
            ("names", self.schema().output_names.as_ref().is_none_or(|names| names.len() == m)),
            ("spreads", sizes(&self.input_std_devs, d) && sizes(&self.output_std_devs, m)),
            ("kernels", self.kernels.iter().all(kernel_suits)),
            ("gradients", sizes(&self.gradient_sizes, if self.kernels.is_empty() { 0 } else { d })),
            ("intervals", self.trust.as_ref().is_none_or(|(a, b)| a.suits(d) && b.suits(m))),
            ("errors", self.errors.as_ref().is_none_or(|errors| errors.suits(m))),
            ("factors", self.factors.as_ref().is_none_or(|factors| factors.suits(d, m))),
        ];
        checks
            .iter()
            .find(|check| !check.1)
            .map_or(Ok(()), |check| Err(ModelError::Inconsistent(check.0)))
    }

    /// The names and roles of the columns.
    pub fn schema(&self) -> &Schema {
        self.features.schema()
    }

    /// The number of features, which is that of the inputs unless there are categories or lags.
    pub fn n_features(&self) -> usize {
        self.linear.n_features()
    }

    /// The number of outputs.
    pub fn n_outputs(&self) -> usize {
        self.linear.n_outputs()
    }

    /// The name of each output.
    pub fn output_names(&self) -> Vec<String> {
        (0..self.n_outputs()).map(|j| self.schema().output_name(j)).collect()
    }

    /// The coefficients of the linear part, features by outputs.
    pub fn coefficients(&self) -> MatRef<'_, f64> {
        self.linear.coefficients()
    }

    /// The linear part where every feature is zero.
    pub fn intercepts(&self) -> Vec<f64> {
        self.linear.intercepts()
    }

    /// Whether a prediction is just `x · coefficients + intercepts`.
    pub fn is_plain(&self) -> bool {
        self.features.is_identity() && self.kernels.is_empty()
    }

    /// What the model has learned, in a time that suits a fit to so many rows. With kernels, the
    /// importances are those of the gradients, and the spectrum is that of the linear part.
    ///
    /// # Errors
    /// If the scaled coefficients overflow.
    pub fn profile(&self, n_samples: usize) -> Result<Profile> {
        // Each layer of a blend adds at most the number of rows to the rank.
        let rank = n_samples.saturating_mul(4).max(100);
        let (inputs, outputs) = (&self.input_std_devs, &self.output_std_devs);
        let mut profile = Profile::up_to_rank(&self.linear, inputs, outputs, rank)?;
        profile.importances = self.importances();
        Ok(profile)
    }

    /// For each feature, by how many standard deviations the outputs move for one of its own, as a
    /// root mean square over the outputs.
    pub fn importances(&self) -> Vec<f64> {
        match self.kernels.is_empty() {
            true => Profile::importances(&self.linear, &self.input_std_devs, &self.output_std_devs),
            false => self.gradient_sizes.clone(),
        }
    }

    /// For each input, the root sum of squares of its features' [`Model::importances`].
    pub fn input_importances(&self) -> Vec<f64> {
        let mut totals = vec![0.0_f64; self.features.n_inputs()];
        for (input, importance) in self.features.sources().into_iter().zip(self.importances()) {
            totals[input] = totals[input].hypot(importance);
        }
        totals
    }

    /// Predicts rows that are features already.
    ///
    /// # Errors
    /// As [`LinearModel::predict`].
    pub fn predict_rows(&self, rows: MatRef<'_, f64>) -> Result<Mat<f64>> {
        let mut predictions = self.linear.predict(rows)?;
        self.kernels.iter().for_each(|kernel| predictions += kernel.predict(rows));
        finite(predictions, "predictions")
    }

    /// Each row's T² and Q as multiples of their limits, in two columns. Beyond one, a row is unlike
    /// the training rows.
    ///
    /// # Errors
    /// As [`Model::predict`], or if the model has no intervals.
    pub fn distances<'a>(&self, inputs: impl Into<Inputs<'a>>) -> Result<Mat<f64>> {
        let (domain, _) = self.trust.as_ref().ok_or(ModelError::NotCalibrated)?;
        let found = self.located(domain, &Features::new(&self.features, inputs.into())?);
        finite(
            Mat::from_fn(found.len(), 2, |i, side| found[i][side] / domain.limits[side]),
            "distances",
        )
    }

    fn located(&self, domain: &Domain, features: &Features<'_>) -> Vec<Distances> {
        let height = (BLOCK_CELLS / self.n_features()).max(16);
        let blocks = Vec::from_iter(batches(features.n_rows(), height).map(Vec::from_iter));
        spread(blocks.len(), |k| domain.distances(features, &blocks[k])).concat()
    }

    /// About how many bytes it takes to predict so many rows, with or without intervals.
    pub fn memory_needed(&self, n_rows: usize, has_intervals: bool) -> f64 {
        let map = &self.features;
        let of_outputs = self.n_outputs() * if has_intervals { 8 } else { 2 };
        let of_steps = map.steps_along_rows().next().map_or(0, |_| 4 * map.n_inputs());
        let of_lags = 2 * self.schema().lags().map_or(0, <[usize]>::len);
        let of_row = of_outputs + of_steps + of_lags + map.categories().len() + 4;
        8.0 * n_rows as f64 * of_row as f64
    }

    /// Predicts each row, with bounds that hold a new observation with the probability `level`.
    ///
    /// # Errors
    /// As [`Model::predict`], or if the model has too few held-out residuals for this level.
    pub fn interval<'a>(&self, inputs: impl Into<Inputs<'a>>, level: f64) -> Result<Interval> {
        if !(level > 0.0 && level < 1.0) {
            return Err(ModelError::Level(level));
        }
        let (domain, calibration) = self.trust.as_ref().ok_or(ModelError::NotCalibrated)?;
        // Each tail must hold one of the n + 1 gaps between the sorted residuals.
        let needed = (2.0 / (1.0 - level) - 1.0 - 1e-6).ceil();
        if let Some(j) = (0..self.n_outputs()).find(|&j| calibration.support(j).round() < needed) {
            let (name, found) =
                (self.schema().output_name(j), calibration.support(j).round() as usize);
            return Err(ModelError::LevelTooHigh { level, name, found, needed: needed as u64 });
        }
        let inputs = inputs.into();
        let prediction = self.predict(inputs)?;
        let features = Features::new(&self.features, inputs)?;
        let distances = self.located(domain, &features);
        let doubts = self.fill_doubts(&features, &Vec::from_iter(0..prediction.nrows()))?;
        let widening = calibration.widening(&distances, doubts.as_ref());
        let rows = (distances.as_slice(), widening.as_ref());
        let bound = |below: f64| finite(calibration.bound(&prediction, rows, below), "bounds");
        let (lower, upper) = (bound((1.0 - level) / 2.0)?, bound((1.0 + level) / 2.0)?);
        let outside = distances.into_iter().map(|at| domain.is_outside(at)).collect();
        Ok(Interval { prediction, lower, upper, outside, widening })
    }

    /// The rows that are unlike the training rows, if there are any and the model can tell.
    ///
    /// # Errors
    /// As [`Model::predict`].
    pub fn outside<'a>(&self, inputs: impl Into<Inputs<'a>>) -> Result<Option<Unfamiliar>> {
        Ok(self.novelty(inputs)?.unfamiliar)
    }

    /// Scores the model on a test set, over its observed cells. Also returns the predictions.
    ///
    /// # Errors
    /// As [`Model::predict`], or if the data have another number of outputs.
    pub fn score(&self, data: &Data<'_>) -> Result<(Scores, Mat<f64>)> {
        check_count("outputs", data.y().ncols(), self.n_outputs())?;
        let (predictions, rows) =
            (self.predict(data.inputs())?, Vec::from_iter(0..data.y().nrows()));
        let parts = [(rows.as_slice(), predictions.as_ref())];
        Ok((Scores::new(data.y(), &data.relative_weights(), &parts), predictions))
    }
}

pub(crate) fn finite(matrix: Mat<f64>, name: &'static str) -> Result<Mat<f64>> {
    if matrix.is_all_finite() { Ok(matrix) } else { Err(FitError::Overflow(name).into()) }
}
