//! In spectra and curves, neighbouring inputs have similar coefficients. An exponential moving
//! average as the first layer is the prior that says so.

use std::sync::Arc;

use faer::Mat;
use twolayer_linalg::{column, column_mut, dot, product};

use super::Pilot;
use crate::auto::Candidate;
use crate::auto::basis::{Layer, Projection};
use crate::auto::filters::{Filter, filtered};
use crate::auto::study::Study;
use crate::error::Result;

/// The numbers of columns over which the coefficients stay alike.
const LENGTHS: [f64; 2] = [3.0, 15.0];

pub(super) fn propose<'a>(
    study: &'a Study<'a>,
    pilot: &Pilot,
    _: &[Candidate<'a>],
) -> Result<Vec<Candidate<'a>>> {
    if !neighbours_agree(study) {
        return Ok(Vec::new());
    }
    let candidate = |length: f64| {
        let layer: Arc<dyn Layer> = Arc::new(MovingAverage {
            weights: pilot.best().weights.clone(),
            memory: (-length.recip()).exp(),
        });
        let projections = study.map_folds(None, |_, fold| Projection::new(fold, layer.clone()))?;
        let title = ("smooth", "coefficients that change slowly from one input to the next");
        Ok(filtered(
            title,
            (&projections, &study.folds),
            Filter::grid(&projections, &[1]),
            move |total| total.basis(&layer),
        )
        .0)
    };
    LENGTHS.into_iter().map(candidate).collect()
}

/// Whether adjacent inputs covary with the outputs alike, by three standard errors of a sign test.
fn neighbours_agree(study: &Study<'_>) -> bool {
    let sample = &study.fold(study.folds.len() - 1, None).training;
    let outputs = sample.y.subcols(0, sample.y.ncols().min(64));
    let covariances = product(outputs.transpose(), sample.x.as_ref());
    let products =
        (1..sample.x.ncols()).map(|j| dot(column(&covariances, j - 1), column(&covariances, j)));
    let (sum, squares) =
        products.fold((0.0, 0.0), |(sum, squares), value| (sum + value, squares + value * value));
    sum > 3.0 * f64::sqrt(squares)
}

struct MovingAverage {
    weights: Vec<f64>,
    memory: f64,
}

impl Layer for MovingAverage {
    fn forward(&self, x: &mut Mat<f64>) {
        let mut averages = vec![0.0; x.nrows()];
        for (j, weight) in self.weights.iter().enumerate() {
            for (value, average) in column_mut(x, j).iter_mut().zip(&mut averages) {
                *average = self.memory * *average + weight * *value;
                *value = *average;
            }
        }
    }

    fn backward(&self, coefficients: &mut Mat<f64>) {
        for k in 0..coefficients.ncols() {
            let mut average = 0.0;
            for (value, weight) in column_mut(coefficients, k).iter_mut().zip(&self.weights).rev() {
                average = self.memory * average + *value;
                *value = weight * average;
            }
        }
    }
}
