use std::sync::{Arc, OnceLock};

use faer::{Mat, MatRef};
use twolayer_linalg::{
    Svd, copy, multiply_add, product, reciprocals, row_squares, scale_columns, scaled_rows, zeros,
};

use crate::decomposition::{Rounding, decompose};
use crate::{Centred, DesignError, Digits, Sample, check_matrix};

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
    /// Those directions, where they were removed before the design was made.
    unpenalised: Mat<f64>,
    rounding: Rounding,
    digits: Digits,
    /// The decomposition to each number of digits.
    decompositions: [OnceLock<Result<Arc<Svd>, DesignError>>; 2],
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
            unpenalised: zeros(n, 0),
            digits: Digits::All,
            decompositions: Default::default(),
        })
    }

    /// The design `XWᵀ` of a sample, whose weights, intercept and covariates are already dealt
    /// with. `gains` is about what W multiplies each column by. Its outputs are [`Sample::y`].
    pub fn behind_layer(sample: &Sample, hidden: Mat<f64>, gains: &[f64], digits: Digits) -> Self {
        let (n_samples, width) = (sample.n_samples(), hidden.ncols());
        Self {
            rounding: Rounding::new(hidden.as_ref(), n_samples, |j| sample.removed[j] * gains[j]),
            inputs: Centred { values: hidden, means: vec![0.0; width] },
            multipliers: vec![1.0; width],
            intercept: false,
            n_samples,
            dof: sample.dof(),
            unpenalised: sample.basis.clone(),
            digits,
            decompositions: Default::default(),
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
        self.decomposed(Digits::All)
    }

    /// D, to the digits that the design was asked for.
    ///
    /// # Errors
    /// As [`Design::svd`].
    pub fn singular_values(&self) -> Result<&[f64], DesignError> {
        Ok(&self.decomposed(self.digits)?.values)
    }

    /// U, likewise.
    ///
    /// # Errors
    /// As [`Design::svd`].
    pub fn left(&self) -> Result<MatRef<'_, f64>, DesignError> {
        Ok(self.decomposed(self.digits)?.left.as_ref())
    }

    /// `VD⁻¹Z`: the least-norm coefficients whose fitted values are UZ.
    ///
    /// # Errors
    /// As [`Design::svd`].
    pub fn coefficients(&self, coordinates: MatRef<'_, f64>) -> Result<Mat<f64>, DesignError> {
        let Svd { left, values, right } = self.decomposed(self.digits)?;
        let inverses = reciprocals(values);
        let scaled = scaled_rows(coordinates, &inverses);
        if right.nrows() > 0 {
            return Ok(product(right.as_ref(), scaled.as_ref()));
        }
        let dual = product(left.as_ref(), scaled_rows(scaled.as_ref(), &inverses).as_ref());
        Ok(product(self.inputs().transpose(), dual.as_ref()))
    }

    /// `rows · VD⁻¹`: for preprocessed rows, what U is for the design's own.
    ///
    /// # Errors
    /// As [`Design::svd`].
    pub fn scores(&self, rows: MatRef<'_, f64>) -> Result<Mat<f64>, DesignError> {
        let Svd { left, values, right } = self.decomposed(self.digits)?;
        let inverses = reciprocals(values);
        let mut scores = if right.nrows() > 0 {
            product(rows, right.as_ref())
        } else {
            let kernel = product(self.inputs(), copy(rows.transpose()).as_ref());
            let mut scores = product(kernel.transpose(), left.as_ref());
            scale_columns(scores.as_mut(), &inverses);
            scores
        };
        scale_columns(scores.as_mut(), &inverses);
        Ok(scores)
    }

    /// `UᵀX`.
    ///
    /// # Errors
    /// As [`Design::svd`].
    pub fn rotated_inputs(&self) -> Result<Mat<f64>, DesignError> {
        let Svd { left, values, right } = self.decomposed(self.digits)?;
        Ok(match right.nrows() {
            0 => product(left.transpose(), self.inputs()),
            _ => scaled_rows(right.transpose(), values),
        })
    }

    /// The decomposition to the digits that were asked for, for [`Design::with_decomposition`].
    ///
    /// # Errors
    /// As [`Design::svd`].
    pub fn decomposition(&self) -> Result<Arc<Svd>, DesignError> {
        self.shared(self.digits).cloned()
    }

    /// The same design, given the decomposition of an equal one.
    pub fn with_decomposition(mut self, svd: Arc<Svd>) -> Self {
        self.decompositions[self.digits as usize] = OnceLock::from(Ok(svd));
        self
    }

    fn decomposed(&self, digits: Digits) -> Result<&Svd, DesignError> {
        self.shared(digits).map(Arc::as_ref)
    }

    fn shared(&self, digits: Digits) -> Result<&Arc<Svd>, DesignError> {
        let known = &self.decompositions[digits as usize];
        // Not `get_or_init`: a thread that waits there could be the one that a product waits for.
        if known.get().is_none() {
            let varying = self.rounding.norms.iter().filter(|&&norm| norm > 0.0).count();
            let svd = decompose(self.inputs(), varying.min(self.dof), &self.rounding, digits);
            known.set(svd.map(Arc::new).map_err(Into::into)).ok();
        }
        known.wait().as_ref().map_err(Clone::clone)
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

    /// The directions that a sample's intercept and covariates span, as orthonormal columns.
    pub(crate) fn unpenalised(&self) -> MatRef<'_, f64> {
        self.unpenalised.as_ref()
    }

    /// What the intercept and the covariates leave of each column.
    pub(crate) fn project(&self, matrix: MatRef<'_, f64>) -> Mat<f64> {
        let mut rest = Centred::when(self.intercept, matrix).values;
        let along = product(self.unpenalised.transpose(), rest.as_ref());
        multiply_add(rest.as_mut(), self.unpenalised(), along.as_ref(), -1.0);
        rest
    }

    /// Each row's leverage under the intercept and the covariates alone.
    pub(crate) fn unpenalised_leverages(&self) -> Vec<f64> {
        let of_intercept = f64::from(self.intercept) / self.n_samples as f64;
        row_squares(self.unpenalised()).into_iter().map(|h| h + of_intercept).collect()
    }
}
