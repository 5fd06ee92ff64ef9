use std::ops::ControlFlow;

use faer::{Mat, MatRef, Scale};
use twolayer_linalg::{
    column_dots, gram, product, scaled_columns, scaled_rows, symmetric_eigen, zeros,
};

use crate::descent::squared_spectral_norm;
use crate::error::check_positive;
use crate::{Design, Estimator, FitError, LinearModel};

/// Each weight decay that is tried is this share of the last, for at most so many.
const DECAY_RATIO: f64 = 0.7;
const MAX_DECAYS: usize = 40;

/// Weight decay on both layers of a wide linear network, solved as the convex problem that it is.
///
/// The least `(‖A‖² + ‖B‖²)/2` with `BA = Cᵀ` is `‖C‖∗`, the sum of the singular values. So the
/// coefficients minimise
///
/// ```text
/// ‖Y − XC‖²/(2n) + γ‖C‖∗
/// ```
///
/// Accelerated proximal steps find them: a gradient step, and then a threshold on the singular
/// values.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct NuclearNorm {
    /// γ > 0.
    pub weight_decay: f64,
    /// It stops when a step's subgradient is this share of γ, in root mean square over the rank.
    pub tolerance: f64,
    /// The most steps for one γ.
    pub max_steps: usize,
}

/// A solution of [`NuclearNorm`].
#[derive(Debug, Clone)]
pub struct NuclearNormFit {
    /// Its model.
    pub model: LinearModel,
    /// Its γ.
    pub weight_decay: f64,
    /// The rank of its coefficients.
    pub n_hidden: usize,
}

impl NuclearNorm {
    /// The estimator at this γ, to about six digits.
    pub fn new(weight_decay: f64) -> Self {
        Self { weight_decay, tolerance: 1e-7, max_steps: 100_000 }
    }

    /// `‖XᵀY/n‖₂`: the least γ at which the coefficients are zero.
    ///
    /// # Errors
    /// If `y` does not suit the design.
    pub fn largest_decay(design: &Design, y: MatRef<'_, f64>) -> Result<f64, FitError> {
        Ok(squared_spectral_norm(RowSpace::new(design, y)?.cross_moments.as_ref())?.sqrt())
    }

    /// Solves at its own γ. `observe` is told of each step, and can end the search early.
    ///
    /// # Errors
    /// If `y` does not suit the design, γ or the tolerance is not positive, or the steps run out.
    pub fn solve(
        &self,
        design: &Design,
        y: MatRef<'_, f64>,
        mut observe: impl FnMut(usize) -> ControlFlow<()>,
    ) -> Result<NuclearNormFit, FitError> {
        let space = RowSpace::new(design, y)?;
        self.descend(&space, &mut space.origin(), &mut observe)
    }

    /// The fit with the least error on the held-out rows `(x, y)`, and that error. From its own γ
    /// or [`NuclearNorm::largest_decay`], whichever is less, γ falls by 30% at a time until the
    /// error has risen twice.
    ///
    /// # Errors
    /// As [`NuclearNorm::solve`], or if the held-out rows do not suit the model.
    pub fn tune(
        &self,
        design: &Design,
        y: MatRef<'_, f64>,
        (held_out_x, held_out_y): (MatRef<'_, f64>, MatRef<'_, f64>),
        mut observe: impl FnMut(usize) -> ControlFlow<()>,
    ) -> Result<(NuclearNormFit, f64), FitError> {
        let space = RowSpace::new(design, y)?;
        let largest = squared_spectral_norm(space.cross_moments.as_ref())?.sqrt();
        let mut weight_decay = self.weight_decay.min(largest.max(f64::MIN_POSITIVE));
        let mut point = space.origin();
        let mut score = |weight_decay| {
            let fit = Self { weight_decay, ..*self }.descend(&space, &mut point, &mut observe)?;
            let error = fit.model.mean_squared_error(held_out_x, held_out_y)?;
            Ok::<_, FitError>((fit, error))
        };
        let (mut best, mut rises) = (score(weight_decay)?, 0);
        for _ in 1..MAX_DECAYS {
            weight_decay *= DECAY_RATIO;
            match score(weight_decay)? {
                better if better.1 < best.1 => (best, rises) = (better, 0),
                _ if rises == 1 => break,
                _ => rises += 1,
            }
        }
        Ok(best)
    }

    /// Beck and Teboulle's FISTA from `point`, with the momentum dropped whenever it leads uphill.
    fn descend(
        &self,
        space: &RowSpace<'_>,
        point: &mut Mat<f64>,
        observe: &mut impl FnMut(usize) -> ControlFlow<()>,
    ) -> Result<NuclearNormFit, FitError> {
        let weight_decay = check_positive("the weight decay", self.weight_decay)?;
        let tolerance = check_positive("the tolerance", self.tolerance)?;
        let Some(&curvature) = space.variances.first() else {
            return space.fit(point, weight_decay, 0);
        };
        let kept: Vec<f64> = space.variances.iter().map(|e| 1.0 - e / curvature).collect();
        let pull = &space.cross_moments * Scale(curvature.recip());
        let threshold = weight_decay / curvature;
        let (mut ahead, mut run) = (point.clone(), 0.0);
        for step in 0..self.max_steps {
            let stepped = scaled_rows(ahead.as_ref(), &kept) + &pull;
            let (next, rank) = shrink_singular_values(stepped.as_ref(), threshold)?;
            let (moved, progress) = (&next - &ahead, &next - &*point);
            *point = next;
            let is_solved = moved.norm_l2() <= tolerance * threshold * (rank as f64).sqrt();
            if is_solved || observe(step).is_break() {
                return space.fit(point, weight_decay, rank);
            }
            let agreement: f64 = column_dots(moved.as_ref(), progress.as_ref()).iter().sum();
            run = if agreement < 0.0 { 0.0 } else { run + 1.0 };
            ahead = &*point + progress * Scale(run / (run + 3.0));
        }
        Err(FitError::NoConvergence(self.max_steps))
    }
}

impl Estimator for NuclearNorm {
    fn fit(&self, design: &Design, y: MatRef<'_, f64>) -> Result<LinearModel, FitError> {
        Ok(self.solve(design, y, |_| ControlFlow::Continue(()))?.model)
    }
}

/// The loss in the basis V of `X = UDVᵀ`. A part of C outside it would only add to the penalty.
struct RowSpace<'a> {
    design: &'a Design,
    /// `D²/n`.
    variances: Vec<f64>,
    /// `DUᵀY/n`.
    cross_moments: Mat<f64>,
    output_means: Vec<f64>,
}

impl<'a> RowSpace<'a> {
    fn new(design: &'a Design, y: MatRef<'_, f64>) -> Result<Self, FitError> {
        let (outputs, svd, n) = (design.outputs(y)?, design.svd()?, design.n_samples() as f64);
        let coordinates = product(svd.left.transpose(), outputs.values.as_ref());
        Ok(Self {
            design,
            variances: svd.values.iter().map(|s| s * s / n).collect(),
            cross_moments: scaled_rows(coordinates.as_ref(), &svd.values) * Scale(n.recip()),
            output_means: outputs.means,
        })
    }

    fn origin(&self) -> Mat<f64> {
        zeros(self.cross_moments.nrows(), self.cross_moments.ncols())
    }

    fn fit(
        &self,
        point: &Mat<f64>,
        weight_decay: f64,
        n_hidden: usize,
    ) -> Result<NuclearNormFit, FitError> {
        let coefficients = product(self.design.svd()?.right.as_ref(), point.as_ref());
        let model = LinearModel::on_design(self.design, coefficients, self.output_means.clone())?;
        Ok(NuclearNormFit { model, weight_decay, n_hidden })
    }
}

/// The matrix with each singular value s replaced by `max(s − threshold, 0)`, and its rank.
fn shrink_singular_values(
    matrix: MatRef<'_, f64>,
    threshold: f64,
) -> Result<(Mat<f64>, usize), FitError> {
    let is_wide = matrix.nrows() < matrix.ncols();
    let eigen = symmetric_eigen(gram(if is_wide { matrix.transpose() } else { matrix }).as_ref())?;
    let above = eigen.values.iter().map(|square| square.sqrt()).take_while(|&s| s > threshold);
    let shares: Vec<f64> = above.map(|s| 1.0 - threshold / s).collect();
    let directions = eigen.vectors.subcols(0, shares.len());
    let shrunk = scaled_columns(directions, &shares);
    let result = match is_wide {
        true => product(shrunk.as_ref(), product(directions.transpose(), matrix).as_ref()),
        false => product(product(matrix, directions).as_ref(), shrunk.transpose()),
    };
    Ok((result, shares.len()))
}
