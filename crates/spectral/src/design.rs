use std::sync::OnceLock;

use faer::{Mat, MatRef};
use twolayer_linalg::{Svd, product, reciprocals, scale_columns, scaled_rows};

use crate::decomposition::{Rounding, decompose};
use crate::{Centred, DesignError, Directions, Unpenalised, check_matrix};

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
    n_samples: usize,
    /// The number of rows, less the number of directions that are fitted without a penalty.
    dof: usize,
    /// Those directions, as orthonormal columns.
    unpenalised: Mat<f64>,
    rounding: Rounding,
    decomposition: OnceLock<Result<Svd, DesignError>>,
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
        let multiplier = |std_dev: f64| match std_dev {
            0.0 => 0.0,
            _ if preprocessing.scale => std_dev.recip(),
            _ => 1.0,
        };
        let multipliers: Vec<f64> = inputs.std_devs().into_iter().map(multiplier).collect();
        if multipliers.iter().any(|&multiplier| multiplier != 1.0) {
            scale_columns(inputs.values.as_mut(), &multipliers);
        }
        let n = x.nrows();
        let removed = |j: usize| (n as f64).sqrt() * inputs.means[j] * multipliers[j];
        Ok(Self {
            rounding: Rounding::new(inputs.values.as_ref(), n, removed),
            inputs,
            multipliers,
            intercept: preprocessing.intercept,
            n_samples: n,
            dof: n - usize::from(preprocessing.intercept),
            unpenalised: Mat::full(
                n,
                usize::from(preprocessing.intercept),
                (n as f64).sqrt().recip(),
            ),
            decomposition: OnceLock::new(),
        })
    }

    /// The design of columns that have been freed already. `removed(j)` is the norm of what was
    /// taken from column j, whose rounding it still carries.
    pub fn of_freed(
        values: Mat<f64>,
        unpenalised: &Unpenalised,
        removed: impl Fn(usize) -> f64,
    ) -> Self {
        let (n_samples, width) = (unpenalised.n_samples(), values.ncols());
        Self {
            rounding: Rounding::new(values.as_ref(), n_samples, removed),
            inputs: Centred { values, means: vec![0.0; width] },
            multipliers: vec![1.0; width],
            intercept: false,
            n_samples,
            dof: unpenalised.dof(),
            unpenalised: unpenalised.basis().to_owned(),
            decomposition: OnceLock::new(),
        }
    }

    /// n, the number of rows that the inputs stand for.
    pub fn n_samples(&self) -> usize {
        self.n_samples
    }

    /// n, less the number of directions that are fitted without a penalty.
    pub fn dof(&self) -> usize {
        self.dof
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
        // Not `get_or_init`: a thread that waits there could be the one that a product waits for.
        if self.decomposition.get().is_none() {
            self.decomposition.set(self.decompose()).ok();
        }
        self.decomposition.wait().as_ref().map_err(Clone::clone)
    }

    pub(crate) fn into_svd(mut self) -> Result<Svd, DesignError> {
        self.decomposition.take().unwrap_or_else(|| self.decompose())
    }

    fn decompose(&self) -> Result<Svd, DesignError> {
        let varying = self.rounding.norms.iter().filter(|&&norm| norm > 0.0).count();
        let rank = varying.min(self.dof).min(self.inputs.values.nrows());
        Ok(decompose(self.inputs(), rank, &self.rounding)?)
    }

    /// D.
    ///
    /// # Errors
    /// As [`Design::svd`].
    pub fn singular_values(&self) -> Result<&[f64], DesignError> {
        Ok(&self.svd()?.values)
    }

    /// U.
    ///
    /// # Errors
    /// As [`Design::svd`].
    pub fn left(&self) -> Result<MatRef<'_, f64>, DesignError> {
        Ok(self.svd()?.left.as_ref())
    }

    /// `VD⁻¹Z`: the least-norm coefficients whose fitted values are UZ.
    ///
    /// # Errors
    /// As [`Design::svd`].
    pub fn coefficients(&self, coordinates: MatRef<'_, f64>) -> Result<Mat<f64>, DesignError> {
        let Svd { values, right, .. } = self.svd()?;
        Ok(product(right.as_ref(), scaled_rows(coordinates, &reciprocals(values)).as_ref()))
    }

    /// The directions that ridge on this design fits.
    ///
    /// # Errors
    /// As [`Design::svd`].
    pub fn directions(&self) -> Result<Directions<'_>, DesignError> {
        Ok(Directions {
            unpenalised: self.unpenalised.as_ref(),
            left: self.left()?,
            singular_values: self.singular_values()?,
            n_samples: self.n_samples,
            rounding: Some(f64::EPSILON * self.n_samples.max(self.n_features()) as f64),
        })
    }

    /// Checks the outputs Y, and centres them if there is an intercept.
    ///
    /// # Errors
    /// If `y` fails [`check_matrix`] or has another number of rows.
    pub fn outputs(&self, y: MatRef<'_, f64>) -> Result<Centred, DesignError> {
        let x_rows = self.inputs.values.nrows();
        if y.nrows() != x_rows {
            return Err(DesignError::SampleMismatch { x_rows, y_rows: y.nrows() });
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
}
