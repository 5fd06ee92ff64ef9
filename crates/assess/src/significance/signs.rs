//! The sum of the products between units that are apart, over all changes of their signs.

use faer::Mat;
use twolayer_linalg::{column_dots, gram, reciprocals, row_squares, scaled_rows};

use super::tails::pearson_tail;
use super::units::Units;

/// Rows have far-out ones if the variance of their squared lengths exceeds that of normal rows by
/// this share of their squared mean.
const FAR_OUT: f64 = 1.0;

pub(super) struct Signs {
    /// The sum with the signs as they are.
    pub(super) apart: f64,
    variance: f64,
    third: f64,
}

impl Signs {
    /// From the products between all units.
    pub(super) fn new(mut pairs: Mat<f64>, units: &Units) -> Self {
        (0..pairs.ncols())
            .for_each(|unit| pairs.col_as_slice_mut(unit)[units.near(unit)].fill(0.0));
        let cubes: f64 = column_dots(gram(pairs.as_ref()).as_ref(), pairs.as_ref()).iter().sum();
        Self { apart: pairs.sum(), variance: 2.0 * pairs.squared_norm_l2(), third: 8.0 * cubes }
    }

    /// The largest chance of this value or more under any of them, where so many units have a sign.
    pub(super) fn tail(all: &[Self], value: f64, n_units: usize) -> f64 {
        let tails = all.iter().map(|signs| pearson_tail(value, signs.variance, signs.third));
        tails.fold(0.5f64.powi(n_units as i32 - 1), f64::max)
    }
}

/// The same residuals with all rows that are not zero at one length, if some are far out.
///
/// Where an input and an output are both rare, the rows that have the input often hold no large
/// residual. Their signs alone then understate what chance can do, and those of these do not.
pub(super) fn levelled(residuals: &Mat<f64>) -> Option<Mat<f64>> {
    let squares = row_squares(residuals.as_ref());
    let count = squares.iter().filter(|&&square| square > 0.0).count() as f64;
    let mean = squares.iter().sum::<f64>() / count;
    let second = squares.iter().map(|square| (square / mean).powi(2)).sum::<f64>() / count;
    let of_normal = 1.0 + 2.0 / residuals.ncols() as f64;
    let lengths = Vec::from_iter(squares.iter().map(|square| (square / mean).sqrt()));
    (second > of_normal + FAR_OUT).then(|| scaled_rows(residuals.as_ref(), &reciprocals(&lengths)))
}
