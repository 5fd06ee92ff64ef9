use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Mat, MatMut, MatRef, Scale};
use twolayer_linalg::{column_dots, gram, multiply_add, multiply_into, product};
use twolayer_spectral::Design;

use crate::CriterionError;
use crate::error::check_shape;

/// Rows that are summed side by side in a product of at most [`SMALL_PRODUCT`] entries.
const LANES: usize = 12;
const SMALL_PRODUCT: usize = 400;

/// Half the mean squared error of the network `x ↦ BAx`, from sufficient statistics.
///
/// A point holds both layers as `[Aᵀ; B]`: L + M rows, and a column for each hidden unit.
///
/// ```text
/// S = XᵀX/N,   R = YᵀX/N,   loss = ‖Y − XAᵀBᵀ‖²/(2N)
/// ∂/∂A = BᵀB AS − BᵀR,      ∂/∂B = B ASAᵀ − RAᵀ
/// ```
#[derive(Debug, Clone)]
pub struct NetworkLoss {
    /// Of a point.
    shape: (usize, usize),
    /// L + M, rounded up to a multiple of [`LANES`].
    stride: usize,
    /// The columns of `[S; R]`, so that one product gives both SAᵀ and RAᵀ.
    moments: Vec<f64>,
    /// ‖Y‖²/N.
    output_moment: f64,
    /// Room for the point, for `[SAᵀ; RAᵀ]`, and for one column of the gradient.
    weights: Vec<f64>,
    projected: Vec<f64>,
    slopes: Vec<f64>,
    /// Rᵀ.
    cross_moments: Mat<f64>,
}

impl NetworkLoss {
    /// Reduces the data to their second moments, for a network with `n_hidden` hidden units.
    ///
    /// # Errors
    /// If `y` does not suit the design.
    pub fn new(
        design: &Design,
        y: MatRef<'_, f64>,
        n_hidden: usize,
    ) -> Result<Self, CriterionError> {
        let (x, y) = (design.inputs(), design.outputs(y)?.values);
        let (l, m, per_sample) = (x.ncols(), y.ncols(), (x.nrows() as f64).recip());
        let input_moments = gram(x) * Scale(per_sample);
        let cross_moments = product(x.transpose(), y.as_ref()) * Scale(per_sample);
        let (stride, mut moments) = ((l + m).next_multiple_of(LANES), Vec::new());
        for j in 0..l {
            moments.extend(input_moments.col(j).iter().chain(cross_moments.row(j).iter()));
            moments.resize((j + 1) * stride, 0.0);
        }
        Ok(Self {
            shape: (l + m, n_hidden),
            stride,
            moments,
            output_moment: y.squared_norm_l2() * per_sample,
            weights: vec![0.0; (l + m) * n_hidden],
            projected: vec![0.0; stride * n_hidden],
            slopes: vec![0.0; l + m],
            cross_moments,
        })
    }

    /// Returns the loss at `point` and writes its gradient. A small network allocates nothing.
    ///
    /// # Errors
    /// If either matrix is not (L + M) × H.
    pub fn evaluate(
        &mut self,
        point: MatRef<'_, f64>,
        mut gradient: MatMut<'_, f64>,
    ) -> Result<f64, CriterionError> {
        check_shape("the point", point, self.shape)?;
        check_shape("the gradient", gradient.rb(), self.shape)?;
        let (l, hidden) = (self.cross_moments.nrows(), point.ncols());
        let (rows, stride) = (point.nrows(), self.stride);
        if self.moments.len() > SMALL_PRODUCT {
            return Ok(self.evaluate_large(point, gradient));
        }
        let Self { moments, cross_moments, weights, projected, slopes, .. } = self;
        for (weights, column) in weights.chunks_exact_mut(rows).zip(point.col_iter()) {
            weights.iter_mut().zip(column.iter()).for_each(|(to, from)| *to = *from);
        }
        project(moments, stride, weights, rows, projected);

        let mut twice_loss = self.output_moment;
        for h in 0..hidden {
            let (a, b) = weights[h * rows..][..rows].split_at(l);
            let (along_a, along_b) = slopes.split_at_mut(l);
            along_a.fill(0.0);
            for (k, (slope, &fitted)) in
                along_b.iter_mut().zip(&projected[h * stride + l..]).enumerate()
            {
                add_multiple(along_a, -b[k], cross_moments.col_as_slice(k));
                (*slope, twice_loss) = (-fitted, twice_loss - 2.0 * b[k] * fitted);
            }
            for g in 0..hidden {
                let (turned, other) =
                    (&projected[g * stride..][..l], &weights[g * rows..][l..rows]);
                let (inputs, outputs) = (inner(a, turned), inner(b, other));
                add_multiple(along_a, outputs, turned);
                add_multiple(along_b, inputs, other);
                twice_loss += inputs * outputs;
            }
            gradient
                .rb_mut()
                .col_mut(h)
                .iter_mut()
                .zip(&*slopes)
                .for_each(|(to, from)| *to = *from);
        }
        Ok(twice_loss / 2.0)
    }

    /// The same formulas, by faer's products.
    fn evaluate_large(&mut self, point: MatRef<'_, f64>, gradient: MatMut<'_, f64>) -> f64 {
        let (l, m) = self.cross_moments.shape();
        let (a, b) = point.split_at_row(l);
        let moments = MatRef::from_column_major_slice(&self.moments, self.stride, l);
        let mut projected =
            MatMut::from_column_major_slice_mut(&mut self.projected, self.stride, point.ncols());
        multiply_into(projected.rb_mut(), moments, a, 1.0);
        let (turned, fitted) = (projected.rb().subrows(0, l), projected.rb().subrows(l, m));
        let (hidden_moments, outgoing) = (product(a.transpose(), turned), gram(b));

        let (mut along_a, mut along_b) = gradient.split_at_row_mut(l);
        multiply_into(along_a.rb_mut(), turned, outgoing.as_ref(), 1.0);
        multiply_add(along_a, self.cross_moments.as_ref(), b, -1.0);
        multiply_into(along_b.rb_mut(), b, hidden_moments.as_ref(), 1.0);
        along_b -= fitted;
        let trace = |left, right| column_dots(left, right).iter().sum::<f64>();
        (self.output_moment + trace(hidden_moments.as_ref(), outgoing.as_ref())) / 2.0
            - trace(b, fitted)
    }
}

/// `projected = moments · Aᵀ`. Small networks are stepped millions of times, and a call into faer
/// costs more than their whole product.
fn project(moments: &[f64], stride: usize, weights: &[f64], rows: usize, projected: &mut [f64]) {
    let l = moments.len() / stride;
    let (moments, groups) = (moments.as_chunks::<LANES>().0, stride / LANES);
    for (a, projected) in weights.chunks_exact(rows).zip(projected.chunks_exact_mut(stride)) {
        for (group, out) in projected.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
            let add = |sum: [f64; LANES], i: usize| {
                std::array::from_fn(|k| sum[k] + a[i] * moments[i * groups + group][k])
            };
            *out = (0..l).fold([0.0; LANES], add);
        }
    }
}

fn inner(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add_multiple(sums: &mut [f64], factor: f64, values: &[f64]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}
