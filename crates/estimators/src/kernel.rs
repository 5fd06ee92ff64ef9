//! Ridge behind a first layer W and an infinitely wide nonlinear layer.

use faer::{Mat, MatRef, Scale};
use serde::{Deserialize, Serialize};
use twolayer_criterion::matern::{by_distance, from_products, slope, value as matern};
use twolayer_linalg::{
    Cholesky, column, column_dots, column_mut, copy, lower_product, product, reciprocals,
    row_squares, scale_columns, scale_rows, scaled_rows, serde_matrix, spread, stack,
    subtract_from_columns, triangular_product, zeros,
};
use twolayer_spectral::{Design, Preprocessing};

use crate::error::{check_positive, check_size};
use crate::{FitError, Ridge};

/// Added to the diagonal of the centres' kernel matrix, so that centres may repeat.
const JITTER: f64 = 1e-9;
/// Rows predicted at a time, so that no n × centres matrix is needed.
const BLOCK_ROWS: usize = 512;

/// The first layer `x ↦ (x − means) · diag(weights) · rotation`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KernelLayer {
    /// The point that maps to zero. It changes no distance, and keeps their digits.
    pub means: Vec<f64>,
    /// A factor for each input.
    pub weights: Vec<f64>,
    /// Inputs by hidden units. Without rows, it stands for the identity.
    #[serde(with = "serde_matrix")]
    pub rotation: Mat<f64>,
}

impl KernelLayer {
    /// The hidden units of each row.
    pub fn apply(&self, x: MatRef<'_, f64>) -> Mat<f64> {
        let mut hidden = copy(x);
        subtract_from_columns(&mut hidden, &self.means);
        scale_columns(hidden.as_mut(), &self.weights);
        match self.rotation.nrows() {
            0 => hidden,
            _ => product(hidden.as_ref(), self.rotation.as_ref()),
        }
    }
}

/// Features whose inner products are the kernel, exactly at the centres (Nyström's method).
pub struct KernelFeatures {
    layer: KernelLayer,
    centres: Mat<f64>,
    cholesky: Cholesky,
}

impl KernelFeatures {
    /// For these rows as centres.
    ///
    /// # Errors
    /// If the layer does not suit them, or they are not finite.
    pub fn new(layer: KernelLayer, centres: MatRef<'_, f64>) -> Result<Self, FitError> {
        check_size("the number of columns", centres.ncols(), layer.weights.len())?;
        let centres = layer.apply(centres);
        let mut kernel = lower_product(centres.as_ref(), centres.transpose());
        from_products(&mut kernel);
        Ok(Self { cholesky: Cholesky::in_place(kernel, |_| JITTER)?, layer, centres })
    }

    /// Those of the centres themselves, which are L.
    pub fn of_centres(&self) -> Mat<f64> {
        self.cholesky.lower()
    }

    /// `k(x, centres) L⁻ᵀ`, where `LLᵀ` is the centres' own kernel matrix.
    pub fn of(&self, x: MatRef<'_, f64>) -> Mat<f64> {
        let kernel = by_distance(self.centres.as_ref(), self.layer.apply(x).as_ref(), matern);
        copy(self.cholesky.whiten(kernel).transpose())
    }

    /// The function with these coefficients on the features.
    pub fn model(&self, coefficients: MatRef<'_, f64>) -> KernelModel {
        KernelModel {
            layer: self.layer.clone(),
            centres: self.centres.clone(),
            duals: self.cholesky.unwhiten(copy(coefficients)),
            reach: f64::INFINITY,
        }
    }
}

/// `f(z) = Σⱼ k(‖z − centreⱼ‖) dualsⱼ` of `z = Wx`, with `k(r) = (1 + r)e⁻ʳ`.
///
/// That fades far from the centres. So where z is s > 1 times as long as the reach, the function
/// goes on in a straight line, as `f(0) + s(f(z/s) − f(0))`.
#[derive(Debug, Clone, PartialEq)]
pub struct KernelModel {
    /// W.
    pub layer: KernelLayer,
    /// Training rows behind the layer.
    pub centres: Mat<f64>,
    /// Centres by outputs.
    pub duals: Mat<f64>,
    /// A positive length of z, which may be infinite.
    pub reach: f64,
}

impl KernelModel {
    /// The function at each row.
    pub fn predict(&self, x: MatRef<'_, f64>) -> Mat<f64> {
        let origin = self.at(&zeros(1, self.centres.ncols()));
        let blocks = spread(x.nrows().div_ceil(BLOCK_ROWS).max(1), |block| {
            let rows = BLOCK_ROWS * block..x.nrows().min(BLOCK_ROWS * (block + 1));
            let (hidden, stretches) = self.within_reach(x.get(rows, ..));
            let mut values = self.at(&hidden);
            for (i, stretch) in stretches.into_iter().enumerate().filter(|row| row.1 > 1.0) {
                let rise = values.row(i) - origin.row(0);
                values.row_mut(i).copy_from(origin.row(0) + rise * Scale(stretch));
            }
            values
        });
        stack(&blocks.iter().map(Mat::as_ref).collect::<Vec<_>>())
    }

    /// f.
    fn at(&self, hidden: &Mat<f64>) -> Mat<f64> {
        let kernel = by_distance(hidden.as_ref(), self.centres.as_ref(), matern);
        product(kernel.as_ref(), self.duals.as_ref())
    }

    /// For each row, z/s and s, which is one within the reach.
    fn within_reach(&self, x: MatRef<'_, f64>) -> (Mat<f64>, Vec<f64>) {
        let mut hidden = self.layer.apply(x);
        let stretch = |square: f64| (square.sqrt() / self.reach).max(1.0);
        let stretches = Vec::from_iter(row_squares(hidden.as_ref()).into_iter().map(stretch));
        scale_rows(hidden.as_mut(), &reciprocals(&stretches));
        (hidden, stretches)
    }

    /// For each column of `mixing`, the gradient at each row of that combination of the outputs.
    pub fn gradients(&self, x: MatRef<'_, f64>, mixing: MatRef<'_, f64>) -> Vec<Mat<f64>> {
        let ((hidden, stretches), duals) =
            (self.within_reach(x), product(self.duals.as_ref(), mixing));
        let [values, origin] =
            [&hidden, &zeros(1, hidden.ncols())].map(|z| product(self.at(z).as_ref(), mixing));
        let slopes = by_distance(hidden.as_ref(), self.centres.as_ref(), slope);
        let totals = product(slopes.as_ref(), duals.as_ref());
        let gradient = |k: usize| {
            let pulls = scaled_rows(self.centres.as_ref(), column(&duals, k));
            let mut gradient = product(slopes.as_ref(), pulls.as_ref())
                - scaled_rows(hidden.as_ref(), column(&totals, k));
            // Beyond the reach, the slope along z is that of the straight line.
            for i in (0..x.nrows()).filter(|&i| stretches[i] > 1.0) {
                let (z, rise) = (hidden.row(i), values[(i, k)] - origin[(0, k)]);
                let change =
                    z * Scale((rise - gradient.row(i) * z.transpose()) / self.reach.powi(2));
                let changed = gradient.row(i) + change;
                gradient.row_mut(i).copy_from(changed);
            }
            if self.layer.rotation.nrows() > 0 {
                gradient = product(gradient.as_ref(), self.layer.rotation.transpose());
            }
            scale_columns(gradient.as_mut(), &self.layer.weights);
            gradient
        };
        (0..mixing.ncols()).map(gradient).collect()
    }
}

/// Kernel ridge without an intercept: the duals are `(K + nλI)⁻¹Y`.
#[derive(Debug, Clone, PartialEq)]
pub struct KernelRidge {
    /// W.
    pub layer: KernelLayer,
    /// λ.
    pub penalty: f64,
}

impl KernelRidge {
    /// Fits with every row as a centre.
    ///
    /// # Errors
    /// If the data do not suit the layer, or λ is not positive.
    pub fn fit(&self, x: MatRef<'_, f64>, y: MatRef<'_, f64>) -> Result<KernelModel, FitError> {
        let features = KernelFeatures::new(self.layer.clone(), x)?;
        let design = Design::with(features.of_centres().as_ref(), Preprocessing::NONE)?;
        let ridge = Ridge::new(check_positive("lambda", self.penalty)?);
        Ok(features.model(ridge.solve(&design, design.outputs(y)?.values.as_ref())?.as_ref()))
    }
}

/// The outer products of a kernel fit's gradients, summed over the rows and the outputs, up to a factor.
///
/// With `A = −k′(r)/r`, output c has the gradients `(A diag(α_c) − diag(Aα_c)) Z` in the hidden units Z.
/// So the sum is `ZᵀNZ`, where N depends only on the distances:
///
/// ```text
/// N = AᵀA ∘ ααᵀ − A ∘ (Sαᵀ + αSᵀ) + diag(SSᵀ),   S = Aα
/// ```
pub struct GradientMoments {
    /// The lower triangular T with `T + Tᵀ = N`.
    half: Mat<f64>,
}

impl GradientMoments {
    /// Fits centred outputs, given the lower triangle of `ZZᵀ`. Row i has the ridge `total_penalties[i]`.
    ///
    /// # Errors
    /// If the sizes differ, or a penalty is not positive.
    pub fn new(
        mut products: Mat<f64>,
        y: MatRef<'_, f64>,
        total_penalties: &[f64],
    ) -> Result<Self, FitError> {
        for size in [products.nrows(), products.ncols(), total_penalties.len()] {
            check_size("the number of rows", size, y.nrows())?;
        }
        let slopes = from_products(&mut products);
        let mut duals = Cholesky::in_place(products, |i| total_penalties[i])?.solve(y);
        duals *= Scale(duals.norm_max().max(f64::MIN_POSITIVE).recip());
        let sums = product(slopes.as_ref(), duals.as_ref());
        let [left, right] =
            [[&sums, &duals], [&duals, &sums]].map(|pair| stack(&pair.map(Mat::transpose)));
        let cross = lower_product(left.transpose(), right.as_ref());
        let products = lower_product(duals.as_ref(), duals.transpose());
        let mut half = lower_product(slopes.as_ref(), slopes.as_ref());
        for (j, square) in row_squares(sums.as_ref()).into_iter().enumerate() {
            let (above, below) = column_mut(&mut half, j).split_at_mut(j);
            let [products, slopes, cross] =
                [&products, &slopes, &cross].map(|all| &column(all, j)[j..]);
            for (((entry, product), slope), cross) in
                below.iter_mut().zip(products).zip(slopes).zip(cross)
            {
                *entry = *entry * product - slope * cross;
            }
            below[0] = 0.5 * (below[0] + square);
            above.fill(0.0);
        }
        Ok(Self { half })
    }

    /// `ZᵀNZ`. Z may be the hidden units in any orthonormal basis.
    ///
    /// # Panics
    /// If Z has another number of rows.
    pub fn matrix(&self, hidden: MatRef<'_, f64>) -> Mat<f64> {
        let pulls = triangular_product(self.half.as_ref(), true, hidden);
        let half = product(hidden.transpose(), pulls.as_ref());
        copy(half.transpose()) + half
    }

    /// The diagonal of [`GradientMoments::matrix`], which panics likewise.
    pub fn diagonal(&self, hidden: MatRef<'_, f64>) -> Vec<f64> {
        let pulls = triangular_product(self.half.as_ref(), true, hidden);
        column_dots(hidden, pulls.as_ref()).into_iter().map(|half| 2.0 * half).collect()
    }
}
