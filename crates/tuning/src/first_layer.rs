//! A linear first layer.

use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};
use twolayer_linalg::{column_mut, scale_rows, scaled_columns};

/// W: a weight for each feature, and then an exponential moving average over the features.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct FirstLayer {
    pub(crate) weights: Vec<f64>,
    /// What each feature's average keeps of the one before; empty for none.
    pub(crate) memory: Vec<f64>,
}

impl FirstLayer {
    pub(crate) fn diagonal(weights: Vec<f64>) -> Self {
        Self { weights, memory: Vec::new() }
    }

    /// `XWᵀ`.
    pub(crate) fn forward(&self, x: MatRef<'_, f64>) -> Mat<f64> {
        let mut hidden = scaled_columns(x, &self.weights);
        for (j, &memory) in self.memory.iter().enumerate().skip(1) {
            let (before, here) = hidden.two_cols_mut(j - 1, j);
            faer::zip!(here, before)
                .for_each(|faer::unzip!(here, before)| *here += memory * *before);
        }
        hidden
    }

    /// `WᵀB`.
    pub(crate) fn backward(&self, mut coefficients: Mat<f64>) -> Mat<f64> {
        for k in 0..coefficients.ncols() {
            let values = column_mut(&mut coefficients, k);
            (1..self.memory.len()).rev().for_each(|j| values[j - 1] += self.memory[j] * values[j]);
        }
        scale_rows(coefficients.as_mut(), &self.weights);
        coefficients
    }
}
