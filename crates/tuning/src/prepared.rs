//! Training rows that are ready to fit, and their decomposition behind each first layer.

use std::sync::Arc;

use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};
use twolayer_linalg::{
    column_mut, column_squares, product, reciprocals, scale_rows, scaled_columns,
};
use twolayer_spectral::{Design, Sample, ln_evidence};

use crate::error::Result;
use crate::memo::Memo;
use crate::recipe::{Base, Layer};
use crate::study::Study;

/// Views are dropped, to be made again if needed, beyond this many cells.
const KEPT_VIEW_CELLS: usize = 1 << 27;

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

/// A sample behind one layer. Every penalty, rank and rule reads this.
pub(crate) struct View {
    pub(crate) layer: FirstLayer,
    pub(crate) design: Design,
    /// D².
    pub(crate) eigenvalues: Vec<f64>,
    /// `Z = UᵀY`.
    pub(crate) coordinates: Mat<f64>,
    /// The test rows in the same basis.
    pub(crate) test_scores: Memo<(), Mat<f64>>,
    /// The leading components of the fitted values.
    pub(crate) components: Memo<(), Mat<f64>>,
    likeliest: Memo<(), (f64, f64)>,
}

pub(crate) struct Prepared<'a> {
    pub(crate) study: &'a Study<'a>,
    /// Its outputs are divided by `scales`.
    pub(crate) sample: Sample,
    pub(crate) scales: Vec<f64>,
    /// ‖y‖² for each output.
    pub(crate) squares: Vec<f64>,
    pub(crate) input_std_devs: Vec<f64>,
    pub(crate) layers: Memo<(Base, Layer, f64), Vec<FirstLayer>>,
    /// The latest evidence of each output under a list of layers and penalties.
    pub(crate) evidence: Memo<(Vec<FirstLayer>, f64), Mat<f64>>,
    views: Memo<FirstLayer, View>,
}

impl<'a> Prepared<'a> {
    pub(crate) fn new(study: &'a Study<'a>, mut sample: Sample, scales: Vec<f64>) -> Self {
        if study.treatment.scale_outputs {
            sample.scale_outputs(&reciprocals(&scales));
        }
        let (squares, input_std_devs) = (column_squares(sample.y()), sample.input_std_devs());
        let (layers, evidence, views) = Default::default();
        Self { study, sample, scales, squares, input_std_devs, layers, evidence, views }
    }

    pub(crate) fn view(&self, layer: &FirstLayer) -> Result<Arc<View>> {
        self.views.get(layer, || {
            let (x, y, watch) = (self.sample.x(), self.sample.y(), self.study.watch);
            let cells = x.nrows() * (2 * x.ncols() + y.ncols());
            self.views.entries().truncate((KEPT_VIEW_CELLS / cells).max(1));
            watch.check()?;
            let design = Design::behind_layer(
                &self.sample,
                layer.forward(x),
                &layer.weights,
                self.study.digits(),
            );
            let left = design.left()?;
            let coordinates = watch.by_columns(y.ncols(), |outputs| {
                Ok(product(left.transpose(), y.get(.., outputs)))
            })?;
            let eigenvalues = design.singular_values()?.iter().map(|s| s * s).collect();
            let (test_scores, components, likeliest) = Default::default();
            Ok(View {
                layer: layer.clone(),
                design,
                eigenvalues,
                coordinates,
                test_scores,
                components,
                likeliest,
            })
        })
    }

    /// The layers of the bases that have been used.
    pub(crate) fn base_layers(&self) -> Vec<FirstLayer> {
        let layers = self.layers.entries();
        layers
            .iter()
            .filter(|((_, layer, _), _)| *layer == Layer::Plain)
            .map(|(_, own)| own[0].clone())
            .collect()
    }

    /// Drops the views behind any other layers.
    pub(crate) fn keep_views(&self, layers: &[&FirstLayer]) {
        self.views.entries().retain(|(layer, _)| layers.contains(&layer));
        self.evidence
            .entries()
            .retain(|((own, _), _)| own.iter().all(|layer| layers.contains(&layer)));
    }

    /// The log evidence of each output, in columns, under each total penalty, in rows.
    pub(crate) fn ln_evidence(&self, view: &View, total_penalties: &[f64]) -> Result<Mat<f64>> {
        let values = view.design.singular_values()?;
        self.study.watch.by_columns(self.squares.len(), |outputs| {
            let y = (view.coordinates.get(.., outputs.clone()), &self.squares[outputs]);
            Ok(ln_evidence(values, y, self.sample.dof(), total_penalties))
        })
    }

    /// The usable total penalty with the most evidence over all outputs, and that evidence.
    pub(crate) fn likeliest(&self, view: &View) -> Result<(f64, f64)> {
        let search = || {
            let [low, high] = [0.0, f64::INFINITY].map(|penalty| view.usable(penalty));
            let steps = (3.0 * (high / low).log10()).ceil().max(1.0) as i32;
            let at = |step: f64| high * (low / high).powf(step / f64::from(steps));
            let penalties: Vec<f64> = (0..=steps).map(|step| at(f64::from(step))).collect();
            let evidence = self.ln_evidence(view, &penalties)?;
            let totals: Vec<f64> = evidence.row_iter().map(|row| row.sum()).collect();
            let best = (0..totals.len())
                .rev()
                .max_by(|&a, &b| totals[a].total_cmp(&totals[b]))
                .unwrap_or(0);
            // The vertex of the parabola through the best point and its neighbours.
            let shift = match totals.get(best.wrapping_sub(1)).zip(totals.get(best + 1)) {
                Some((a, b)) => 0.5 * (a - b) / (a - 2.0 * totals[best] + b).min(-1e-6),
                None => 0.0,
            };
            Ok((at(best as f64 + shift), totals[best]))
        };
        Ok(*view.likeliest.get(&(), search)?)
    }
}

impl View {
    /// Brings a penalty from either end of its range to where the fit still responds to it.
    pub(crate) fn usable(&self, total_penalty: f64) -> f64 {
        let values = &self.eigenvalues;
        let Some((top, bottom)) = values.first().zip(values.last()) else { return 1.0 };
        total_penalty
            .clamp((1e-2 * bottom).max(1e-9 * top), (100.0 * values[values.len() / 2]).max(*top))
    }

    /// The fraction of each direction that ridge keeps.
    pub(crate) fn kept_fractions(&self, total_penalty: f64) -> Vec<f64> {
        self.eigenvalues.iter().map(|e| (1.0 + total_penalty / e).recip()).collect()
    }
}
