use faer::{ColRef, Mat, MatRef};
use twolayer_linalg::{column_mut, copy};

/// A matrix whose columns have had their means removed.
#[derive(Debug, Clone)]
pub struct Centred {
    /// The deviations from the means. A column that is constant to rounding is exactly zero.
    pub values: Mat<f64>,
    /// The mean of each column.
    pub means: Vec<f64>,
}

impl Centred {
    /// Centres a copy of `matrix`.
    pub fn new(matrix: MatRef<'_, f64>) -> Self {
        Self::in_place(copy(matrix))
    }

    /// Centres `values` in its own memory.
    pub fn in_place(mut values: Mat<f64>) -> Self {
        let means = (0..values.ncols()).map(|j| centre(column_mut(&mut values, j))).collect();
        Self { values, means }
    }

    /// A copy of `matrix`, centred only if the model has an intercept.
    pub(crate) fn when(intercept: bool, matrix: MatRef<'_, f64>) -> Self {
        match intercept {
            true => Self::new(matrix),
            false => Self { values: copy(matrix), means: vec![0.0; matrix.ncols()] },
        }
    }

    /// The root mean square of each centred column.
    pub fn spreads(&self) -> Vec<f64> {
        let root_n = (self.values.nrows() as f64).sqrt();
        self.values.col_iter().map(|column| column.norm_l2() / root_n).collect()
    }
}

/// Removes the mean in two passes: the second removes the rounding error of the first.
fn centre(values: &mut [f64]) -> f64 {
    let mut total = 0.0;
    for _ in 0..2 {
        let mean = ColRef::from_slice(values).sum() / values.len() as f64;
        values.iter_mut().for_each(|value| *value -= mean);
        total += mean;
    }
    if ColRef::from_slice(values).norm_max() <= 2.0 * f64::EPSILON * total.abs() {
        values.fill(0.0);
    }
    total
}
