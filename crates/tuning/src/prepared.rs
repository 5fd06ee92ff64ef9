//! Training rows that are ready to fit, and their decomposition behind each first layer.

use std::sync::Arc;

use faer::Mat;
use twolayer_linalg::{batches, column_squares, gram, product, reciprocals};
use twolayer_spectral::{Design, Sample, ln_evidence, total_ln_evidence};

use crate::error::Result;
use crate::first_layer::FirstLayer;
use crate::learned::Learned;
use crate::memo::Memo;
use crate::monitor::{BATCH, Watch};
use crate::normal::{Normal, vertex};
use crate::study::Study;

/// Views are dropped, to be made again if needed, beyond this many cells.
const KEPT_VIEW_CELLS: usize = 1 << 27;
/// Beyond this bound on the condition number, a view keeps more digits than the normal equations.
const MAX_CONDITION: f64 = 1e7;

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
    pub(crate) learned: Arc<Learned>,
    /// The latest evidence of each output under a list of layers and penalties.
    pub(crate) evidence: Memo<(Vec<FirstLayer>, f64), Mat<f64>>,
    normals: Memo<FirstLayer, Normal>,
    views: Memo<FirstLayer, View>,
    moments: Memo<(), [Mat<f64>; 2]>,
}

impl<'a> Prepared<'a> {
    pub(crate) fn new(
        study: &'a Study<'a>,
        (mut sample, scales): (Sample, Vec<f64>),
        learned: Arc<Learned>,
    ) -> Self {
        if study.treatment.scale_outputs {
            sample.scale_outputs(&reciprocals(&scales));
        }
        let (squares, input_std_devs) = (column_squares(sample.y()), sample.input_std_devs());
        let (evidence, normals, views, moments) = Default::default();
        Self {
            study,
            sample,
            scales,
            squares,
            input_std_devs,
            learned,
            evidence,
            normals,
            views,
            moments,
        }
    }

    /// Whether XᵀX is smaller than XXᵀ.
    pub(crate) fn is_tall(&self) -> bool {
        self.sample.x().nrows() > self.sample.x().ncols()
    }

    /// XᵀX and XᵀY.
    pub(crate) fn moments(&self) -> Result<Arc<[Mat<f64>; 2]>> {
        self.moments.get(&(), || {
            let (x, y) = (self.sample.x(), self.sample.y());
            let cross = |outputs| Ok(product(x.transpose(), y.get(.., outputs)));
            Ok([gram(x), self.study.watch.by_columns(y.ncols(), cross)?])
        })
    }

    /// Whether a layer is diagonal, and this penalty leaves its normal equations enough digits.
    pub(crate) fn suits_normal(&self, layer: &FirstLayer, total_penalty: f64) -> bool {
        let squares = layer.weights.iter().zip(&self.input_std_devs).map(|(w, s)| (w * s).powi(2));
        layer.memory.is_empty()
            && self.sample.weight() * squares.sum::<f64>() < MAX_CONDITION * total_penalty
    }

    pub(crate) fn normal(&self, layer: &FirstLayer) -> Result<Arc<Normal>> {
        self.normals.get(layer, || {
            let moments = self.is_tall().then(|| self.moments()).transpose()?;
            Ok(Normal::new(&self.sample, moments.as_deref(), &layer.weights))
        })
    }

    /// What [`Normal`]'s methods work on.
    pub(crate) fn watched(&self) -> (&Sample, &Watch<'a>) {
        (&self.sample, self.study.watch)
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
            let decompose = || Ok(design.decomposition()?);
            let svd = self.learned.decompositions.get(&(layer.clone(), x.nrows()), decompose)?;
            let design = design.with_decomposition(Arc::clone(&svd));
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

    /// Drops the views behind any other layers.
    pub(crate) fn keep_views(&self, layers: &[&FirstLayer]) {
        self.views.entries().retain(|(layer, _)| layers.contains(&layer));
        self.normals.entries().retain(|(layer, _)| layers.contains(&layer));
        self.learned.keep_decompositions(layers);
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

    /// The sums of those over the outputs.
    pub(crate) fn total_ln_evidence(
        &self,
        view: &View,
        total_penalties: &[f64],
    ) -> Result<Vec<f64>> {
        let (values, mut totals) =
            (view.design.singular_values()?, vec![0.0; total_penalties.len()]);
        for outputs in batches(self.squares.len(), BATCH) {
            self.study.watch.check()?;
            let y = (view.coordinates.get(.., outputs.clone()), &self.squares[outputs]);
            let own = total_ln_evidence(values, y, self.sample.dof(), total_penalties);
            totals.iter_mut().zip(own).for_each(|(total, own)| *total += own);
        }
        Ok(totals)
    }

    /// The usable total penalty with the most evidence over all outputs, and that evidence.
    pub(crate) fn likeliest(&self, view: &View) -> Result<(f64, f64)> {
        let search = || {
            let [low, high] = [0.0, f64::INFINITY].map(|penalty| view.usable(penalty));
            let steps = (3.0 * (high / low).log10()).ceil().max(1.0) as i32;
            let at = |step: f64| high * (low / high).powf(step / f64::from(steps));
            let penalties: Vec<f64> = (0..=steps).map(|step| at(f64::from(step))).collect();
            let totals = self.total_ln_evidence(view, &penalties)?;
            let best = likeliest_of(&totals);
            let around = totals.get(best.wrapping_sub(1)).zip(totals.get(best + 1));
            let shift =
                around.map_or(0.0, |(&before, &after)| vertex([before, totals[best], after]));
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
        self.eigenvalues.iter().map(|e| e / (e + total_penalty)).collect()
    }
}

/// The first of the greatest.
pub(crate) fn likeliest_of(evidence: &[f64]) -> usize {
    (0..evidence.len()).rev().max_by(|&a, &b| evidence[a].total_cmp(&evidence[b])).unwrap_or(0)
}
