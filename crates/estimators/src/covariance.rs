use faer::{Mat, MatRef};
use twolayer_linalg::{Eigen, check_finite, symmetric_eigen};

use crate::FitError;
use crate::error::check_size;

/// The eigenvalues of a covariance, none negative, and its eigenvectors.
pub(crate) fn covariance_eigen(covariance: MatRef<'_, f64>) -> Result<Eigen, FitError> {
    let d = covariance.nrows();
    check_size("the width of the covariance", covariance.ncols(), d)?;
    check_finite(covariance)?;
    // A diagonal matrix is read off, which keeps eigenvalues far below the largest one exact.
    let diagonal = (0..d).all(|j| (0..d).all(|i| i == j || covariance[(i, j)] == 0.0));
    let mut eigen = match diagonal {
        true => Eigen {
            values: (0..d).map(|i| covariance[(i, i)]).collect(),
            vectors: Mat::identity(d, d),
        },
        false => symmetric_eigen(covariance)?,
    };
    let asymmetry = (covariance - covariance.transpose()).norm_max();
    let defect = eigen.values.iter().fold(asymmetry, |worst, value| worst.max(-value));
    if defect > 1e-10 * covariance.norm_max() {
        return Err(FitError::NotCovariance(defect));
    }
    eigen.values.iter_mut().for_each(|value| *value = value.max(0.0));
    Ok(eigen)
}
