//! Features that stand in for many inputs: a root R of their kernel, with `RRᵀ = XXᵀ`.
//!
//! R is X after a rotation, so any fit that a rotation does not change is the same on both. Its
//! coefficients b on R are `Rᵀα` for some dual solution α, and those on X are then `Xᵀα`.

use std::ops::Range;

use faer::{Mat, MatRef};
use twolayer_linalg::{
    Cholesky, Eigen, copy, mirror_lower, product, reciprocals, scaled_columns, symmetric_eigen,
    zeros,
};
use twolayer_spectral::Layer;

use crate::error::Result;
use crate::fold::normalised;

/// The variants of `auto` that no rotation of the inputs changes.
const ADMITTED: [&str; 7] =
    ["mean", "ridge-standardised", "ridge-raw", "components", "latent", "per-output", "robust"];
/// With a pivot below this share of the mean diagonal, some rows are nearly combinations of others.
const LEAST_PIVOT: f64 = 1e-9;
/// Eigenvalues below this share of the largest are rounding.
const LEAST_KEPT: f64 = 1e-13;

/// What the features of a study stand in for.
pub(crate) struct Rotation {
    /// The features for each scale of the inputs: the standardised one first, if there are two.
    pub(super) spans: Vec<Range<usize>>,
    /// The number of real inputs that vary.
    pub(crate) n_inputs: usize,
}

impl Rotation {
    /// Whether a variant of `auto` can be tried on stand-ins.
    pub(crate) fn admits(variant: &str) -> bool {
        ADMITTED.contains(&variant)
    }

    /// The layer of each scale, given the standard deviations of the features.
    pub(crate) fn layers(&self, std_devs: &[f64]) -> Vec<Layer> {
        let of_span = |span: &Range<usize>| {
            let weights = (0..std_devs.len()).map(|j| f64::from(span.contains(&j)));
            normalised(std_devs, weights.collect())
        };
        self.spans.iter().map(of_span).collect()
    }
}

/// A root of a kernel.
pub(super) enum Root {
    Triangular(Cholesky),
    /// The eigenvectors, and the roots of their eigenvalues.
    Spectral(Mat<f64>, Vec<f64>),
}

impl Root {
    /// From the lower triangle of a kernel, whose inputs may have been centred for an intercept.
    pub(super) fn new(mut kernel: Mat<f64>, is_centred: bool) -> Result<Self> {
        mirror_lower(kernel.as_mut());
        let n = kernel.nrows() as f64;
        let mean = kernel.diagonal().column_vector().sum() / n;
        // Centring makes a kernel singular. One more input that is constant mends that, and the
        // intercept takes it away again.
        let constant = if is_centred { mean / n } else { 0.0 };
        let mended = Mat::from_fn(kernel.nrows(), kernel.ncols(), |i, j| kernel[(i, j)] + constant);
        let factor = Cholesky::in_place(mended, |_| 0.0).ok();
        if let Some(factor) = factor.filter(|factor| factor.least_pivot() > LEAST_PIVOT * mean) {
            return Ok(Self::Triangular(factor));
        }
        let Eigen { values, vectors } = symmetric_eigen(kernel.as_ref())?;
        Ok(match values.partition_point(|&value| value > LEAST_KEPT * values[0].max(0.0)) {
            0 => Self::Spectral(zeros(kernel.nrows(), 1), vec![0.0]),
            rank => Self::Spectral(
                copy(vectors.subcols(0, rank)),
                values[..rank].iter().map(|value| value.sqrt()).collect(),
            ),
        })
    }

    /// R.
    pub(super) fn features(&self) -> Mat<f64> {
        match self {
            Self::Triangular(factor) => factor.lower(),
            Self::Spectral(vectors, roots) => scaled_columns(vectors.as_ref(), roots),
        }
    }

    /// The α for which `Rᵀα` gives these columns.
    pub(super) fn duals(&self, columns: MatRef<'_, f64>) -> Mat<f64> {
        match self {
            Self::Triangular(factor) => factor.unwhiten(copy(columns)),
            Self::Spectral(vectors, roots) => {
                product(scaled_columns(vectors.as_ref(), &reciprocals(roots)).as_ref(), columns)
            }
        }
    }
}
