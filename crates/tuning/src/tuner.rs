//! A method with its options, and what comes of fitting it.

use faer::{Mat, MatRef};
use twolayer_estimators::{Design, Estimator, FitError};
use twolayer_spectral::{DesignError, check_matrix};

use crate::error::Result;
use crate::{
    LinearModel, Preprocessing, Resampling, Share, TuningError, auto, criterion, reduced_rank,
    ridge,
};

/// What to fit. A setting that is left out is chosen from the data.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Method {
    /// A cross-validated blend of learned first layers. It decides the scaling itself.
    #[default]
    Auto,
    /// Ridge, tuned by exact leave-one-out, or by folds if the rows have structure.
    Ridge {
        /// The values of λ to choose among; none for a range that follows the data's scale.
        penalties: Vec<f64>,
    },
    /// Reduced-rank ridge.
    ReducedRank {
        /// λ.
        penalty: Option<f64>,
        /// The rank.
        n_hidden: Option<usize>,
    },
    /// Langevin training on Suzuki's criterion, stopped by cross-validation.
    Criterion {
        /// λ.
        penalty: Option<f64>,
    },
    /// The training mean of each output: the baseline of every comparison.
    Mean,
}

impl Method {
    /// Ridge with λ chosen from the data.
    pub const RIDGE: Self = Self::Ridge { penalties: Vec::new() };
    /// Reduced-rank ridge with λ and the rank chosen from the data.
    pub const REDUCED_RANK: Self = Self::ReducedRank { penalty: None, n_hidden: None };

    /// Its name on the command line.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Ridge { .. } => "ridge",
            Self::ReducedRank { .. } => "reduced-rank",
            Self::Criterion { .. } => "criterion",
            Self::Mean => "mean",
        }
    }
}

/// A method, and how to treat the data.
#[derive(Debug, Clone, PartialEq)]
pub struct Tuner {
    /// What to fit.
    pub method: Method,
    /// Whether there is an intercept, and whether the inputs are scaled.
    pub preprocessing: Preprocessing,
    /// The structure of the rows.
    pub resampling: Resampling,
    /// The seed of the folds and of any noise.
    pub seed: u64,
}

/// A model, and how it came about.
#[derive(Debug, Clone)]
pub struct Tuned {
    /// The model, fitted to all rows.
    pub model: LinearModel,
    /// Its settings.
    pub choice: Choice,
    /// Its held-out error, unless every setting was given and there were too few rows for one.
    pub validation: Option<Validation>,
}

/// The settings that a model was fitted with.
#[derive(Debug, Clone, PartialEq)]
#[allow(missing_docs, reason = "the fields are those of `Method`")]
pub enum Choice {
    /// The parts of the blend, largest first, and the share of ridge's held-out error that it saves,
    /// with its standard error over the folds.
    Auto {
        shares: Vec<Share>,
        gain_over_ridge: f64,
        gain_stderr: f64,
    },
    /// With the mean squared leave-one-out error, if there are two rows or more.
    Ridge {
        penalty: f64,
        leave_one_out: Option<f64>,
    },
    ReducedRank {
        penalty: f64,
        n_hidden: usize,
    },
    /// With the estimated σ², the number of Langevin steps, and R at the end.
    Criterion {
        penalty: f64,
        noise_variance: f64,
        steps: usize,
        criterion: f64,
    },
    Mean,
}

/// A held-out error. For [`Method::Auto`], each output is first divided by its standard deviation.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Validation {
    /// The mean squared error over all cells.
    pub mean_squared_error: f64,
    /// The same for predicting the training mean, or zero if there is no intercept.
    pub baseline: f64,
    /// The number of folds; none for leave-one-out.
    pub folds: Option<usize>,
    /// The number of outputs that it covers. [`Method::Auto`] takes a sample of many.
    pub outputs: usize,
    /// Whether these same rows chose the settings, which makes the error a little too low.
    pub chose_settings: bool,
}

impl Validation {
    /// The share of the baseline's error that the model removes; none if the outputs are constant.
    pub fn r_squared(&self) -> Option<f64> {
        (self.baseline > 0.0).then(|| 1.0 - self.mean_squared_error / self.baseline)
    }
}

/// Told the name of each stage as it starts.
pub(crate) type Progress<'a> = &'a (dyn Fn(&str) + Sync);

impl Tuner {
    /// The method with an intercept, unscaled inputs, random folds and seed 0.
    pub fn new(method: Method) -> Self {
        Self {
            method,
            preprocessing: Preprocessing::CENTRE,
            resampling: Resampling::default(),
            seed: 0,
        }
    }

    /// Chooses the settings and fits all rows.
    ///
    /// # Errors
    /// If the data or a setting is unusable, or there are too few rows or groups to validate.
    pub fn fit(&self, x: MatRef<'_, f64>, y: MatRef<'_, f64>) -> Result<Tuned> {
        self.fit_with_progress(x, y, &|_| ())
    }

    /// [`Tuner::fit`], reporting the name of each stage as it starts.
    ///
    /// # Errors
    /// As [`Tuner::fit`].
    pub fn fit_with_progress(
        &self,
        x: MatRef<'_, f64>,
        y: MatRef<'_, f64>,
        progress: &(dyn Fn(&str) + Sync),
    ) -> Result<Tuned> {
        self.check(x, y)?;
        // Ridge keeps to exact leave-one-out; every other method makes its own folds.
        let grouped =
            || Self { resampling: self.resampling.with_copies_together(x, y), ..self.clone() };
        match &self.method {
            Method::Auto => auto::fit(&grouped(), x, y, progress),
            Method::Ridge { penalties } => ridge::fit(self, x, y, penalties, progress),
            &Method::ReducedRank { penalty, n_hidden } => {
                reduced_rank::fit(&grouped(), (x, y), penalty, n_hidden, progress)
            }
            &Method::Criterion { penalty } => criterion::fit(&grouped(), x, y, penalty, progress),
            Method::Mean => {
                let mean = |j| {
                    if self.preprocessing.intercept {
                        y.col(j).sum() / y.nrows() as f64
                    } else {
                        0.0
                    }
                };
                let means = (0..y.ncols()).map(mean).collect();
                let model = LinearModel::new(
                    Mat::zeros(x.ncols(), y.ncols()),
                    vec![0.0; x.ncols()],
                    means,
                )?;
                Ok(Tuned { model, choice: Choice::Mean, validation: None })
            }
        }
    }

    /// About how many bytes a fit needs beyond the data, with this many threads.
    pub fn memory_needed(
        &self,
        n_samples: usize,
        n_features: usize,
        n_outputs: usize,
        threads: usize,
    ) -> f64 {
        let [n, d, m] = [n_samples, n_features, n_outputs].map(|size| size as f64);
        let (copies, squares) = match self.method {
            Method::Mean => (0.0, 0.0),
            Method::Ridge { .. } => (2.0, 5.0),
            _ => (3.0, 10.0 + 5.0 * threads.min(5) as f64),
        };
        // Up to 8 rows for each input, auto keeps a basis for each fold; it always keeps residuals.
        let folds = f64::from(self.method == Method::Auto)
            * n.min(8.0 * d)
            * (8.0 * n.min(d) + 20.0 * m.min(512.0));
        8.0 * (copies * n * (d + m) + 2.0 * d * m + squares * n.min(d).powi(2) + folds)
    }

    pub(crate) fn check(&self, x: MatRef<'_, f64>, y: MatRef<'_, f64>) -> Result<()> {
        if x.nrows() != y.nrows() {
            Err(DesignError::SampleMismatch { x_rows: x.nrows(), y_rows: y.nrows() })?;
        }
        check_matrix("x", x).and(check_matrix("y", y))?;
        self.resampling.units(x.nrows()).map(drop)
    }
}

/// [`Method::Auto`] with random folds, for use wherever the papers' estimators are. The design says
/// whether there is an intercept. [`Tuner`] also reports what was learned.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Auto {
    /// The seed of the folds.
    pub seed: u64,
}

impl Estimator for Auto {
    fn fit(
        &self,
        design: &Design,
        y: MatRef<'_, f64>,
    ) -> std::result::Result<LinearModel, FitError> {
        let preprocessing = Preprocessing { intercept: design.has_intercept(), scale: false };
        match (Tuner { preprocessing, seed: self.seed, ..Tuner::new(Method::Auto) })
            .fit(design.inputs(), y)
        {
            Ok(Tuned { model, .. }) => {
                LinearModel::on_design(design, model.coefficients().to_owned(), model.intercepts())
            }
            Err(TuningError::Fit(error)) => Err(error),
            Err(TuningError::TooFew { found, needed, .. }) => {
                Err(FitError::TooFewSamples { found, needed })
            }
            Err(other) => unreachable!("random folds of single rows cannot give: {other}"),
        }
    }
}
