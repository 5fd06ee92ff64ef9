//! Many rows, rotated into few.

use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};
use twolayer_linalg::{
    Cholesky, Qr, column_squares, copy, gram, product, reciprocals, scale_columns, scale_rows,
    scaled_columns, scaled_rows, select_columns, serde_matrix, stack, symmetric_eigen, zeros,
};

use crate::centring::zero_if_rounding;
use crate::{Centred, LEAST_EIGENVALUE, SparseRows};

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

    /// As [`Summary::of`] for sparse rows, unless their products would lose digits that dense rows keep.
    pub fn of_sparse(x: SparseRows, y: Mat<f64>, weights: &[f64]) -> Option<Self> {
        let ((x, input_means), mut y) = (x.centred(weights), Centred::weighted(y, Some(weights)));
        scale_rows(y.values.as_mut(), &Vec::from_iter(weights.iter().map(|weight| weight.sqrt())));
        let products = Products::new(x.gram(), x.transposed_times(y.values.as_ref()));
        let times = |coefficients: MatRef<'_, f64>| x.times(coefficients);
        let rotated = products.through_cholesky(&y.values, times);
        let rotated = rotated.or_else(|| products.through_eigenvectors(&y.values, times))?;
        let (output_means, (x, y)) = (y.means, rotated.into_rows());
        Some(Self {
            count: weights.len(),
            weight: weights.iter().sum(),
            input_means,
            output_means,
            x,
            y,
        })
    }

    /// The numbers of inputs and of outputs.
    pub fn widths(&self) -> [usize; 2] {
        [self.input_means.len(), self.output_means.len()]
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
fn reduce_rows(x: Mat<f64>, y: Mat<f64>) -> (Mat<f64>, Mat<f64>) {
    if x.nrows() <= x.ncols() + 1 {
        return (x, y);
    }
    let rotated = Products::new(gram(x.as_ref()), product(x.transpose(), y.as_ref()))
        .through_cholesky(&y, |coefficients| product(x.as_ref(), coefficients));
    let by_reflections = || {
        let qr = Qr::new(x);
        let (r, rotated) = (qr.r(), qr.apply_q_transposed(y));
        let (inside, outside) = rotated.split_at_row(r.nrows());
        Rotated { r, inside: copy(inside), outside: column_squares(outside) }
    };
    rotated.unwrap_or_else(by_reflections).into_rows()
}

/// With `X = QR`: R, QᵀY, and the sum of squares that is left of each output.
struct Rotated {
    r: Mat<f64>,
    inside: Mat<f64>,
    outside: Vec<f64>,
}

impl Rotated {
    fn into_rows(self) -> (Mat<f64>, Mat<f64>) {
        let outside = Mat::from_fn(1, self.outside.len(), |_, j| self.outside[j].sqrt());
        (
            stack(&[self.r.as_ref(), zeros(1, self.r.ncols()).as_ref()]),
            stack(&[self.inside.as_ref(), outside.as_ref()]),
        )
    }
}

/// XᵀX and XᵀY, with each input divided by its norm.
struct Products {
    correlations: Mat<f64>,
    cross: Mat<f64>,
    norms: Vec<f64>,
}

impl Products {
    fn new(mut gram: Mat<f64>, mut cross: Mat<f64>) -> Self {
        let norms = Vec::from_iter((0..gram.ncols()).map(|j| gram[(j, j)].max(0.0).sqrt()));
        let inverses = reciprocals(&norms);
        scale_rows(gram.as_mut(), &inverses);
        scale_columns(gram.as_mut(), &inverses);
        (0..norms.len()).for_each(|j| gram[(j, j)] = 1.0);
        scale_rows(cross.as_mut(), &inverses);
        Self { correlations: gram, cross, norms }
    }

    /// Unless some input is nearly a combination of others. `times` multiplies by X.
    fn through_cholesky(
        &self,
        y: &Mat<f64>,
        times: impl Fn(MatRef<'_, f64>) -> Mat<f64>,
    ) -> Option<Rotated> {
        let cholesky = Cholesky::new(self.correlations.as_ref()).ok()?;
        if cholesky.least_pivot() < LEAST_PIVOT {
            return None;
        }
        let inside = cholesky.whiten(self.cross.clone());
        let outside = self.outside(y, &inside, |some| cholesky.unwhiten(some), times);
        let mut r = copy(cholesky.into_lower().transpose());
        scale_columns(r.as_mut(), &self.norms);
        Some(Rotated { r, inside, outside })
    }

    /// Also where inputs are exact combinations of others, as rare words and indicators often are.
    fn through_eigenvectors(
        &self,
        y: &Mat<f64>,
        times: impl Fn(MatRef<'_, f64>) -> Mat<f64>,
    ) -> Option<Rotated> {
        let eigen = symmetric_eigen(self.correlations.as_ref()).ok()?;
        let (kept, lost) =
            eigen.vectors.split_at_col(eigen.values.partition_point(|&value| value > LEAST_PIVOT));
        let gains = reciprocals(&self.norms);
        let is_nothing = |directions: MatRef<'_, f64>| {
            times(scaled_rows(directions, &gains).as_ref()).squared_norm_l2()
                < 1e-7 * LEAST_EIGENVALUE
        };
        if !twolayer_linalg::batches(lost.ncols(), 32).all(|some| is_nothing(lost.get(.., some))) {
            return None;
        }
        let roots = Vec::from_iter(eigen.values[..kept.ncols()].iter().map(|value| value.sqrt()));
        let whitener = scaled_columns(kept, &reciprocals(&roots));
        let inside = product(whitener.transpose(), self.cross.as_ref());
        let outside =
            self.outside(y, &inside, |some| product(whitener.as_ref(), some.as_ref()), times);
        let mut r = scaled_rows(kept.transpose(), &roots);
        scale_columns(r.as_mut(), &self.norms);
        Some(Rotated { r, inside, outside })
    }

    /// The sums of squares that are left. `solve` takes columns of QᵀY to their coefficients.
    fn outside(
        &self,
        y: &Mat<f64>,
        inside: &Mat<f64>,
        solve: impl Fn(Mat<f64>) -> Mat<f64>,
        times: impl Fn(MatRef<'_, f64>) -> Mat<f64>,
    ) -> Vec<f64> {
        let totals = column_squares(y.as_ref());
        let parts = totals.iter().zip(column_squares(inside.as_ref()));
        let mut outside = Vec::from_iter(parts.map(|(all, part)| all - part));
        // The subtraction leaves no digits of an output that is fitted almost exactly.
        let exact = Vec::from_iter((0..y.ncols()).filter(|&j| outside[j] < 1e-4 * totals[j]));
        let mut coefficients = solve(select_columns(inside.as_ref(), &exact));
        scale_rows(coefficients.as_mut(), &reciprocals(&self.norms));
        let residuals = select_columns(y.as_ref(), &exact) - times(coefficients.as_ref());
        exact.iter().zip(column_squares(residuals.as_ref())).for_each(|(&j, sum)| outside[j] = sum);
        outside
    }
}
