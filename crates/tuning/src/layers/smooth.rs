//! In spectra and curves, neighbouring inputs have similar coefficients. An exponential moving
//! average as the first layer is the prior that says so.

use twolayer_linalg::{column, dot, product, scale_columns};

use crate::constants::SMOOTH_OUTPUTS;
use crate::first_layer::FirstLayer;
use crate::prepared::Prepared;

/// The average over about `length` columns of one block, if neighbouring inputs covary with the
/// outputs alike, by three standard errors of a sign test.
pub(super) fn layer(rows: &Prepared<'_>, base: &FirstLayer, length: f64) -> Option<FirstLayer> {
    let (x, y, blocks) = (rows.sample.x(), rows.sample.y(), &rows.study.blocks);
    let mut covariances = product(y.subcols(0, y.ncols().min(SMOOTH_OUTPUTS)).transpose(), x);
    scale_columns(covariances.as_mut(), &twolayer_linalg::reciprocals(&rows.input_std_devs));
    let follows = |j: usize| j > 0 && blocks[j].is_some() && blocks[j] == blocks[j - 1];
    let products: Vec<f64> = (0..x.ncols())
        .filter(|&j| follows(j))
        .map(|j| dot(column(&covariances, j - 1), column(&covariances, j)))
        .collect();
    let memory = (0..x.ncols()).map(|j| f64::from(follows(j)) * (-length.recip()).exp());
    (products.iter().sum::<f64>() > 3.0 * dot(&products, &products).sqrt())
        .then(|| FirstLayer { weights: base.weights.clone(), memory: memory.collect() })
}
