use faer::{ColRef, Mat, MatRef};
use twolayer_linalg::{column_mut, copy, spread, zeros};

use crate::MAX_MAGNITUDE;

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
    pub fn when(intercept: bool, matrix: MatRef<'_, f64>) -> Self {
        match intercept {
            true => Self::new(matrix),
            false => Self { values: copy(matrix), means: vec![0.0; matrix.ncols()] },
        }
    }

    /// The root mean square of each centred column; zero if its square would underflow.
    pub fn spreads(&self) -> Vec<f64> {
        let root_n = (self.values.nrows() as f64).sqrt();
        let spreads = self.values.col_iter().map(|column| column.norm_l2() / root_n);
        spreads.map(|spread| if spread < MAX_MAGNITUDE.powf(-1.5) { 0.0 } else { spread }).collect()
    }
}

/// What standardises the columns of a matrix, found without copying it whole.
#[derive(Debug, Clone)]
pub struct Standard {
    /// The mean of each column; zeros without an intercept.
    pub means: Vec<f64>,
    /// The root mean square about that; zero for a column that does not vary.
    pub spreads: Vec<f64>,
}

impl Standard {
    /// The means and spreads of a finite matrix.
    pub fn new(matrix: MatRef<'_, f64>, intercept: bool) -> Self {
        const BATCH: usize = 32;
        let parts = spread(matrix.ncols().div_ceil(BATCH), |batch| {
            let part = Centred::when(
                intercept,
                matrix.get(.., BATCH * batch..matrix.ncols().min(BATCH * (batch + 1))),
            );
            (part.spreads(), part.means)
        });
        let (spreads, means): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        Self { means: means.concat(), spreads: spreads.concat() }
    }

    /// The standardised entries in the given rows and columns, with zeros where a column does not vary.
    ///
    /// # Panics
    /// If an index is out of range.
    pub fn gather(&self, matrix: MatRef<'_, f64>, rows: &[usize], columns: &[usize]) -> Mat<f64> {
        let mut out = zeros(rows.len(), columns.len());
        // In strips, so that a matrix in row order is read from cache.
        for (strip, rows) in rows.chunks(64).enumerate() {
            for (to, &j) in columns.iter().enumerate().filter(|&(_, &j)| self.spreads[j] > 0.0) {
                let (source, mean, factor) =
                    (matrix.col(j), self.means[j], self.spreads[j].recip());
                let entries = column_mut(&mut out, to)[64 * strip..].iter_mut().zip(rows);
                entries.for_each(|(entry, &i)| *entry = (source[i] - mean) * factor);
            }
        }
        out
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
