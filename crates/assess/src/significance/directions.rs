//! The principal directions of some freed and standardised columns.

use faer::Mat;
use twolayer_linalg::{
    Eigen, add_lower_kernel, gram, mirror_lower, product, reciprocals, scaled_columns,
    symmetric_eigen, zeros,
};

use super::Tested;
use super::level::Level;

/// Columns are read this many at a time.
const PANEL_COLUMNS: usize = 512;
/// A direction with less than this share of the largest eigenvalue is mostly rounding.
const LEAST_EIGENVALUE: f64 = 1e-11;
/// A hat matrix has at most this share of the degrees of freedom. With more it would come near the
/// identity, which tells nothing.
const MOST_FREEDOM: f64 = 0.25;

/// U, D² and perhaps V of the thin SVD.
#[derive(Clone)]
pub(super) struct Directions {
    pub(super) left: Mat<f64>,
    pub(super) eigenvalues: Vec<f64>,
    /// It has no rows if there are more columns than rows.
    pub(super) right: Mat<f64>,
    dof: usize,
}

impl Directions {
    pub(super) fn of_features(level: &Level<'_>, features: &[usize]) -> Tested<Self> {
        Self::new(level, features, |some| Ok(level.features(some)))
    }

    pub(super) fn of_outputs(level: &Level<'_>, outputs: &[usize]) -> Tested<Self> {
        Self::new(level, outputs, |some| level.outputs(some))
    }

    fn new(
        level: &Level<'_>,
        columns: &[usize],
        read: impl Fn(&[usize]) -> Tested<Mat<f64>>,
    ) -> Tested<Self> {
        let (n, dof) = (level.rows.len(), level.unpenalised.dof());
        let real = |products: Mat<f64>| -> Tested<Eigen> {
            let Eigen { mut values, mut vectors } = symmetric_eigen(products.as_ref())?;
            let floor = LEAST_EIGENVALUE * values[0].max(1.0);
            values.truncate(values.partition_point(|&value| value > floor).min(dof));
            vectors.truncate(vectors.nrows(), values.len());
            Ok(Eigen { values, vectors })
        };
        if columns.is_empty() {
            return Ok(Self {
                left: zeros(n, 0),
                eigenvalues: Vec::new(),
                right: zeros(0, 0),
                dof,
            });
        }
        if columns.len() <= n {
            let all = read(columns)?;
            let Eigen { values, vectors } = real(gram(all.as_ref()))?;
            let gains = reciprocals(&Vec::from_iter(values.iter().map(|value| value.sqrt())));
            let left = product(all.as_ref(), scaled_columns(vectors.as_ref(), &gains).as_ref());
            return Ok(Self { left, eigenvalues: values, right: vectors, dof });
        }
        let mut products = zeros(n, n);
        for some in columns.chunks(PANEL_COLUMNS) {
            add_lower_kernel(products.as_mut(), read(some)?.as_ref(), &vec![1.0; some.len()]);
        }
        mirror_lower(products.as_mut());
        let Eigen { values, vectors } = real(products)?;
        Ok(Self { left: vectors, eigenvalues: values, right: zeros(0, 0), dof })
    }

    pub(super) fn rank(&self) -> usize {
        self.eigenvalues.len()
    }

    /// Whether they are so few that their hat matrix is that of least squares.
    pub(super) fn are_few(&self) -> bool {
        self.rank() as f64 <= MOST_FREEDOM * self.dof as f64
    }

    /// The eigenvalues of ridge's hat matrix, at the least penalty that leaves it few degrees of freedom.
    pub(super) fn shrinkages(&self) -> Vec<f64> {
        let at = |penalty: f64| self.eigenvalues.iter().map(move |value| value / (value + penalty));
        if self.are_few() {
            return at(0.0).collect();
        }
        let (mut low, mut high) =
            (1e-3 * self.eigenvalues[self.rank() - 1], 1e3 * self.eigenvalues[0]);
        for _ in 0..40 {
            let middle = (low * high).sqrt();
            *(if at(middle).sum::<f64>() > MOST_FREEDOM * self.dof as f64 {
                &mut low
            } else {
                &mut high
            }) = middle;
        }
        at(high).collect()
    }

    /// The P for which that hat matrix is `PPᵀ`.
    pub(super) fn into_root(mut self) -> Mat<f64> {
        let roots = Vec::from_iter(self.shrinkages().into_iter().map(f64::sqrt));
        twolayer_linalg::scale_columns(self.left.as_mut(), &roots);
        self.left
    }
}
