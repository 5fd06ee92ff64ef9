//! Matrices on which faer's iteration can stall.

use faer::Mat;
use twolayer_linalg::{gaussian, stream, thin_svd};

#[test]
fn copies_of_one_column_have_one_singular_value() {
    for seed in 0..40 {
        let column = gaussian(200, 1, &mut stream(seed, 0));
        let values =
            thin_svd(Mat::from_fn(200, 260, |i, _| column[(i, 0)]).as_ref()).unwrap().values;
        assert!((values[0] / (column.norm_l2() * 260f64.sqrt()) - 1.0).abs() < 1e-13);
        assert!(values[1] < 1e-13 * values[0]);
    }
}
