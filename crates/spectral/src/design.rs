use std::sync::OnceLock;

use faer::{Mat, MatRef};
use twolayer_linalg::{Svd, scale_columns};

use crate::decomposition::decompose;
use crate::{Centred, DesignError, check_matrix};

/// What is done to the columns of X before fitting. Models undo it, and work in the data's units.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Preprocessing {
    /// Centre X and Y, which fits an unpenalised intercept.
    pub intercept: bool,
    /// Divide each column of X by its root mean square, after any centring.
    pub scale: bool,
}

impl Preprocessing {
    /// X as it is, as in both papers.
    pub const NONE: Self = Self { intercept: false, scale: false };
    /// An intercept, with the columns in their own units.
    pub const CENTRE: Self = Self { intercept: true, scale: false };
    /// An intercept, with the columns at unit variance.
    pub const STANDARDISE: Self = Self { intercept: true, scale: true };
}

/// The inputs X of a regression, n samples by d features: checked, preprocessed and decomposed.
#[derive(Debug)]
pub struct Design {
    inputs: Centred,
    multipliers: Vec<f64>,
    intercept: bool,
    svd: OnceLock<Result<Svd, DesignError>>,
}

impl Design {
    /// A design without intercept or scaling, as in both papers.
    ///
    /// # Errors
    /// If `x` fails [`check_matrix`].
    pub fn new(x: MatRef<'_, f64>) -> Result<Self, DesignError> {
        Self::with(x, Preprocessing::NONE)
    }

    /// A design with the given preprocessing.
    ///
    /// # Errors
    /// If `x` fails [`check_matrix`].
    pub fn with(x: MatRef<'_, f64>, preprocessing: Preprocessing) -> Result<Self, DesignError> {
        check_matrix("x", x)?;
        let mut inputs = Centred::when(preprocessing.intercept, x);
        let multiplier = |spread: f64| match spread {
            0.0 => 0.0,
            _ if preprocessing.scale => spread.recip(),
            _ => 1.0,
        };
        let multipliers: Vec<f64> = inputs.spreads().into_iter().map(multiplier).collect();
        if multipliers.iter().any(|&multiplier| multiplier != 1.0) {
            scale_columns(inputs.values.as_mut(), &multipliers);
        }
        Ok(Self { inputs, multipliers, intercept: preprocessing.intercept, svd: OnceLock::new() })
    }

    /// n, the number of rows.
    pub fn n_samples(&self) -> usize {
        self.inputs.values.nrows()
    }

    /// d, the number of columns.
    pub fn n_features(&self) -> usize {
        self.inputs.values.ncols()
    }

    /// Whether models on this design have an intercept.
    pub fn has_intercept(&self) -> bool {
        self.intercept
    }

    /// The preprocessed inputs, `(X − means) · diag(multipliers)`.
    pub fn inputs(&self) -> MatRef<'_, f64> {
        self.inputs.values.as_ref()
    }

    /// What was subtracted from each column.
    pub fn means(&self) -> &[f64] {
        &self.inputs.means
    }

    /// What each column was then multiplied by: zero for one that does not vary.
    pub fn multipliers(&self) -> &[f64] {
        &self.multipliers
    }

    /// The thin SVD of [`Design::inputs`], without the directions that are only rounding error.
    ///
    /// # Errors
    /// If the decomposition does not converge.
    pub fn svd(&self) -> Result<&Svd, DesignError> {
        self.svd.get_or_init(|| Ok(decompose(self)?)).as_ref().map_err(Clone::clone)
    }

    /// Checks the outputs Y, and centres them if there is an intercept.
    ///
    /// # Errors
    /// If `y` fails [`check_matrix`] or has another number of rows.
    pub fn outputs(&self, y: MatRef<'_, f64>) -> Result<Centred, DesignError> {
        if y.nrows() != self.n_samples() {
            return Err(DesignError::SampleMismatch {
                x_rows: self.n_samples(),
                y_rows: y.nrows(),
            });
        }
        check_matrix("y", y)?;
        Ok(Centred::when(self.intercept, y))
    }

    /// Applies this design's preprocessing to other rows.
    ///
    /// # Panics
    /// If they have another number of columns.
    pub fn preprocess(&self, x: MatRef<'_, f64>) -> Mat<f64> {
        assert_eq!(x.ncols(), self.n_features());
        let entry = |i, j: usize| (x[(i, j)] - self.inputs.means[j]) * self.multipliers[j];
        Mat::from_fn(x.nrows(), x.ncols(), entry)
    }

    /// The rank that the inputs would have if no column or row repeated another.
    pub(crate) fn generic_rank(&self) -> usize {
        let varying = self.multipliers.iter().filter(|&&multiplier| multiplier != 0.0).count();
        varying.min(self.n_samples() - usize::from(self.intercept))
    }
}
