//! Steepest descent where `XᵀX/N = I`, so that the data are the M × L matrix `R = YᵀX/N`.

use std::ops::ControlFlow;

use anyhow::Result;
use faer::{Mat, MatMut, MatRef, Scale};
use twolayer_criterion::NetworkLoss;
use twolayer_estimators::{Design, SteepestDescent};
use twolayer_linalg::{Cholesky, Stream, gaussian, gram, product, random_orthogonal, stack};
use twolayer_theory::fukumizu::{GradientFlow, Shape};

/// One data set with σ = 1.
pub(crate) struct WhiteNetwork {
    shape: Shape,
    /// The true map, M × L.
    pub(crate) truth: Mat<f64>,
    /// R.
    pub(crate) cross_moments: Mat<f64>,
}

impl WhiteNetwork {
    /// For a true map with these singular values.
    pub(crate) fn draw(shape: Shape, strengths: &[f64], rng: &mut Stream) -> Self {
        let Shape { n_samples, n_features: l, n_outputs: m, .. } = shape;
        let entry = |i, j| strengths.get(i).filter(|_| i == j).copied().unwrap_or(0.0);
        let truth = Mat::from_fn(m, l, entry);
        let noise = gaussian(m, l, rng) * Scale((n_samples as f64).sqrt().recip());
        Self { shape, cross_moments: &truth + noise, truth }
    }

    /// `[Aᵀ; B]`, with A Gaussian of this standard deviation, and `BᵀB = AAᵀ`.
    pub(crate) fn balanced_start(&self, std_dev: f64, rng: &mut Stream) -> Result<Mat<f64>> {
        let Shape { n_features, n_outputs, n_hidden, .. } = self.shape;
        let inputs = gaussian(n_features, n_hidden, rng) * Scale(std_dev);
        let root = Cholesky::new(gram(inputs.as_ref()).as_ref())?.into_lower();
        let directions = random_orthogonal(n_outputs, rng);
        let outputs = product(directions.subcols(0, n_hidden), root.transpose());
        Ok(stack(&[inputs.as_ref(), outputs.as_ref()]))
    }

    pub(crate) fn flow(&self, start: MatRef<'_, f64>) -> Result<GradientFlow> {
        let (inputs, outputs) = start.split_at_row(self.shape.n_features);
        Ok(GradientFlow::new(self.cross_moments.as_ref(), inputs.transpose(), outputs)?)
    }

    /// BA, from `[Aᵀ; B]`.
    pub(crate) fn map(&self, layers: MatRef<'_, f64>) -> Mat<f64> {
        let (inputs, outputs) = layers.split_at_row(self.shape.n_features);
        product(outputs, inputs.transpose())
    }

    /// E_gen of a map, in units of σ²/N.
    pub(crate) fn error(&self, map: Mat<f64>) -> f64 {
        self.shape.n_samples as f64 * (map - &self.truth).squared_norm_l2()
    }

    /// The library's descent from `[Aᵀ; B]`. It shows each step's layers, and returns the last.
    pub(crate) fn descend(
        &self,
        start: Mat<f64>,
        descent: SteepestDescent,
        mut observe: impl FnMut(usize, MatRef<'_, f64>) -> ControlFlow<()>,
    ) -> Result<Mat<f64>> {
        // L rows with these moments.
        let l = self.shape.n_features;
        let x = Mat::<f64>::identity(l, l) * Scale((l as f64).sqrt());
        let y = product(x.as_ref(), self.cross_moments.transpose());
        let mut loss = NetworkLoss::new(&Design::new(x.as_ref())?, y.as_ref(), start.ncols())?;
        let mut objective = |point: MatRef<'_, f64>, gradient: MatMut<'_, f64>| {
            loss.evaluate(point, gradient).unwrap_or(f64::NAN)
        };
        Ok(descent.minimize(&mut objective, start, |at| observe(at.step, at.point))?.point)
    }
}
