//! Many rows, rotated into few.

use faer::Mat;
use serde::{Deserialize, Serialize};
use twolayer_linalg::{
    Cholesky, Qr, column_squares, copy, gram, product, reciprocals, scale_columns, scale_rows,
    select_columns, serde_matrix, stack, zeros,
};

use crate::Centred;
use crate::centring::zero_if_rounding;

/// While no column is nearer than this to the span of the others, in squared sine, a Cholesky
/// factor of XᵀX keeps ten digits. It costs a quarter of Householder's reflections.
const LEAST_PIVOT: f64 = 1e-5;

/// All that a linear fit needs of some rows: their means, and with the centred `X = QR`, R, QᵀY
/// and the sums of squares that are left of Y. Its size does not grow with their number.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Summary {
    pub(crate) count: usize,
    pub(crate) weight: f64,
    pub(crate) input_means: Vec<f64>,
    pub(crate) output_means: Vec<f64>,
    #[serde(with = "serde_matrix")]
    pub(crate) x: Mat<f64>,
    #[serde(with = "serde_matrix")]
    pub(crate) y: Mat<f64>,
}

impl Summary {
    /// Summarises one row or more, of finite values and positive weights.
    ///
    /// # Panics
    /// If their numbers of rows differ.
    pub fn of(x: Mat<f64>, y: Mat<f64>, weights: Option<&[f64]>) -> Self {
        let count = x.nrows();
        let [mut x, mut y] = [x, y].map(|matrix| Centred::weighted(matrix, weights));
        if let Some(weights) = weights {
            let roots: Vec<f64> = weights.iter().map(|weight| weight.sqrt()).collect();
            scale_rows(x.values.as_mut(), &roots);
            scale_rows(y.values.as_mut(), &roots);
        }
        let weight = weights.map_or(count as f64, |weights| weights.iter().sum());
        let (input_means, output_means) = (x.means, y.means);
        let (x, y) = reduce_rows(x.values, y.values);
        Self { count, weight, input_means, output_means, x, y }
    }

    /// The summary of the rows of one part or more.
    ///
    /// # Panics
    /// If they differ in their columns.
    pub fn merge(parts: &[&Self]) -> Self {
        let weights: Vec<f64> = parts.iter().map(|part| part.weight).collect();
        let roots: Vec<f64> = weights.iter().map(|weight| weight.sqrt()).collect();
        // The scatter of all rows is that within the parts, plus that of the parts' means.
        let merge = |side: fn(&Self) -> (&Vec<f64>, &Mat<f64>)| {
            let width = side(parts[0]).0.len();
            let means = Mat::from_fn(parts.len(), width, |k, j| side(parts[k]).0[j]);
            let mut between = Centred::weighted(means, Some(&weights));
            for (j, mean) in between.means.iter().enumerate() {
                zero_if_rounding(between.values.col_as_slice_mut(j), 2.0 * mean);
            }
            scale_rows(between.values.as_mut(), &roots);
            let within = parts.iter().map(|part| side(part).1.as_ref());
            (stack(&within.chain([between.values.as_ref()]).collect::<Vec<_>>()), between.means)
        };
        let (x, input_means) = merge(|part| (&part.input_means, &part.x));
        let (y, output_means) = merge(|part| (&part.output_means, &part.y));
        let (x, y) = reduce_rows(x, y);
        let count = parts.iter().map(|part| part.count).sum();
        Self { count, weight: weights.iter().sum(), input_means, output_means, x, y }
    }

    /// The summary of the same rows, with each weight times a positive factor.
    pub fn reweighted(&self, factor: f64) -> Self {
        let [x, y] = [&self.x, &self.y].map(|rows| rows * faer::Scale(factor.sqrt()));
        Self { weight: factor * self.weight, x, y, ..self.clone() }
    }

    /// The number of rows.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The sum of their weights.
    pub fn weight(&self) -> f64 {
        self.weight
    }

    /// The mean of each input, and of each output.
    pub fn means(&self) -> (&[f64], &[f64]) {
        (&self.input_means, &self.output_means)
    }

    /// Rows of X and of Y that, with equal shares of the weight, have the same means and moments.
    pub fn stand_ins(&self) -> (Mat<f64>, Mat<f64>) {
        let (count, stretch) = (self.x.nrows(), (self.x.nrows() as f64 / self.weight).sqrt());
        let mirrored = |within: &Mat<f64>, means: &[f64]| {
            let sign = |i: usize| if i < count { stretch } else { -stretch };
            Mat::from_fn(2 * count, means.len(), |i, j| means[j] + sign(i) * within[(i % count, j)])
        };
        (mirrored(&self.x, &self.input_means), mirrored(&self.y, &self.output_means))
    }
}

/// At most d + 1 rows with the same XᵀX, XᵀY and sum of squares for each output. Products between
/// outputs are not kept.
pub fn reduce_rows(x: Mat<f64>, y: Mat<f64>) -> (Mat<f64>, Mat<f64>) {
    if x.nrows() <= x.ncols() + 1 {
        return (x, y);
    }
    let (r, inside, outside) = through_cholesky(&x, &y).unwrap_or_else(|| {
        let qr = Qr::new(x);
        let (r, rotated) = (qr.r(), qr.apply_q_transposed(y));
        let (inside, outside) = rotated.split_at_row(r.nrows());
        (r, copy(inside), column_squares(outside))
    });
    let outside = Mat::from_fn(1, outside.len(), |_, j| outside[j].sqrt());
    (
        stack(&[r.as_ref(), zeros(1, r.ncols()).as_ref()]),
        stack(&[inside.as_ref(), outside.as_ref()]),
    )
}

/// R, QᵀY and the residual squares, unless finding them from XᵀX would lose digits.
fn through_cholesky(x: &Mat<f64>, y: &Mat<f64>) -> Option<(Mat<f64>, Mat<f64>, Vec<f64>)> {
    let mut moments = gram(x.as_ref());
    let norms: Vec<f64> = (0..x.ncols()).map(|j| moments[(j, j)].sqrt()).collect();
    let inverses = reciprocals(&norms);
    scale_rows(moments.as_mut(), &inverses);
    scale_columns(moments.as_mut(), &inverses);
    (0..x.ncols()).for_each(|j| moments[(j, j)] = 1.0);
    let cholesky = Cholesky::new(moments.as_ref()).ok()?;
    if cholesky.least_pivot() < LEAST_PIVOT {
        return None;
    }
    let mut cross = product(x.transpose(), y.as_ref());
    scale_rows(cross.as_mut(), &inverses);
    let inside = cholesky.whiten(cross.clone());
    let totals = column_squares(y.as_ref());
    let mut outside: Vec<f64> =
        totals.iter().zip(column_squares(inside.as_ref())).map(|(all, part)| all - part).collect();
    // The subtraction leaves no digits of an output that is fitted almost exactly.
    let exact: Vec<usize> = (0..y.ncols()).filter(|&j| outside[j] < 1e-4 * totals[j]).collect();
    let mut coefficients = cholesky.solve(select_columns(cross.as_ref(), &exact).as_ref());
    scale_rows(coefficients.as_mut(), &inverses);
    let residuals = select_columns(y.as_ref(), &exact) - product(x.as_ref(), coefficients.as_ref());
    exact.iter().zip(column_squares(residuals.as_ref())).for_each(|(&j, sum)| outside[j] = sum);
    let mut r = copy(cholesky.into_lower().transpose());
    scale_columns(r.as_mut(), &norms);
    Some((r, inside, outside))
}
