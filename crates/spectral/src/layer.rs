//! A linear first layer.

use faer::{Mat, MatRef};
use twolayer_linalg::{column_mut, scale_rows, scaled_columns};

/// W: a weight for each feature, and then an exponential moving average over the features.
#[derive(Debug, Clone, PartialEq)]
pub struct Layer {
    /// The weights. A feature of weight zero takes no part.
    pub weights: Vec<f64>,
    /// What each feature's average keeps of the one before; empty for none.
    pub memory: Vec<f64>,
}

impl Layer {
    /// Weights alone.
    pub fn diagonal(weights: Vec<f64>) -> Self {
        Self { weights, memory: Vec::new() }
    }

    /// The diagonal layer that gives the coefficients these prior variances.
    pub fn of_variances(variances: &[f64]) -> Self {
        Self::diagonal(variances.iter().map(|variance| variance.sqrt()).collect())
    }

    /// The squares of the weights.
    pub fn variances(&self) -> Vec<f64> {
        self.weights.iter().map(|weight| weight * weight).collect()
    }

    /// The hidden units that are not always zero.
    pub(crate) fn used(&self) -> Vec<usize> {
        (0..self.weights.len())
            .filter(|&j| self.weights[j] != 0.0 || !self.memory.is_empty())
            .collect()
    }

    /// `XWᵀ`.
    pub fn forward(&self, x: MatRef<'_, f64>) -> Mat<f64> {
        let mut hidden = scaled_columns(x, &self.weights);
        average(&mut hidden, &self.memory);
        hidden
    }

    /// `WᵀB`.
    pub fn backward(&self, mut coefficients: Mat<f64>) -> Mat<f64> {
        for k in 0..coefficients.ncols() {
            let values = column_mut(&mut coefficients, k);
            (1..self.memory.len()).rev().for_each(|j| values[j - 1] += self.memory[j] * values[j]);
        }
        scale_rows(coefficients.as_mut(), &self.weights);
        coefficients
    }
}

/// Adds to each column after the first its `memory` times the one before.
pub(crate) fn average(hidden: &mut Mat<f64>, memory: &[f64]) {
    for (j, &memory) in memory.iter().enumerate().skip(1) {
        let (before, here) = hidden.two_cols_mut(j - 1, j);
        faer::zip!(here, before).for_each(|faer::unzip!(here, before)| *here += memory * *before);
    }
}
