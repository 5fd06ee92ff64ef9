//! The same inputs often matter for all outputs. This learns a diagonal first layer, which is
//! Theorem 2's W when Σβ is diagonal, by MacKay's fixed point for the marginal likelihood:
//!
//! ```text
//! K = I + X diag(g) Xᵀ,   σ̂² = tr(YᵀK⁻¹Y)/(nm),   gᵢ ← gᵢ ‖xᵢᵀK⁻¹Y‖² / (m σ̂² xᵢᵀK⁻¹xᵢ)
//! ```
//!
//! Stopping early shrinks g towards plain ridge, so an early and a late step are both tried, and
//! the late one also without the inputs that chance alone could explain.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use faer::{Mat, MatRef};
use twolayer_linalg::{Cholesky, compress_columns, copy, gram, product, scale_columns, scale_rows};

use super::Pilot;
use super::components::by_component;
use crate::auto::Candidate;
use crate::auto::basis::{Basis, Diagonal, Layer, Projection};
use crate::auto::filters::{Filter, filtered};
use crate::auto::reduced::MAX_JOINT_OUTPUTS;
use crate::auto::study::{Sample, Study};
use crate::auto::total::Total;
use crate::error::Result;

/// The power to which each step raises its ratio. The fixed point slows as it goes, so later steps
/// reach further.
const EARLY_STEPS: [f64; 2] = [1.0, 1.0];
const LATE_STEPS: [f64; 3] = [1.5, 3.0, 6.0];
/// Inputs are handled this many at a time, so that no second copy of X is needed.
const BATCH: usize = 2048;

pub(super) fn propose<'a>(
    study: &'a Study<'a>,
    pilot: &Pilot,
    _: &[Candidate<'a>],
) -> Result<Vec<Candidate<'a>>> {
    if study.n_features() == 1 {
        return Ok(Vec::new());
    }
    let start = pilot.best();
    let initial: Vec<f64> =
        start.weights.iter().map(|weight| weight * weight / start.penalty).collect();
    let learner = Arc::new(Learner {
        initial,
        decorrelate: (2..=MAX_JOINT_OUTPUTS).contains(&study.n_outputs()),
        whole: OnceLock::new(),
    });
    let learned = study.map_folds(None, |_, fold| learner.layers(&fold.training))?;

    let weighted = ("relevance", "a learned weight for each input, shared by all outputs");
    let selected = ("selection", "only the inputs that clearly matter, shared by all outputs");
    let mut candidates = Vec::new();
    for (kind, title) in
        [weighted, weighted, selected, weighted].into_iter().enumerate().take(learned[0].len())
    {
        let projections = study
            .map_folds(None, |index, fold| Projection::new(fold, learned[index][kind].clone()))?;
        let learner_of_all = learner.clone();
        let basis = move |total: &mut Total<'_>| {
            let whole = total.whole()?;
            let layers = learner_of_all.whole.get_or_init(|| learner_of_all.layers(&whole));
            total.basis(&layers.as_ref().map_err(Clone::clone)?[kind])
        };
        if learner.decorrelate && kind + 1 == learned[0].len() {
            let title = (
                "relevance-components",
                "a learned weight for each input, then patterns that the outputs share",
            );
            candidates.push(by_component(study, title, &projections, 1.0, basis.clone())?);
        }
        // A weak input that all rows can find may be lost in the folds, which could then not tune for it.
        let filters = if title == selected {
            vec![Filter::ridge(1.0)]
        } else {
            Filter::grid(&projections, &[1, 2])
        };
        candidates.push(filtered(title, (&projections, &study.folds), filters, basis).0);
    }
    Ok(candidates)
}

struct Learner {
    /// The g of plain ridge.
    initial: Vec<f64>,
    decorrelate: bool,
    /// The layers of all rows, once a candidate has needed one.
    whole: OnceLock<Result<Vec<Arc<dyn Layer>>>>,
}

impl Learner {
    /// The early, the late and the pruned layer, and then any from decorrelated outputs.
    fn layers(&self, sample: &Sample) -> Result<Vec<Arc<dyn Layer>>> {
        let evidence = Evidence::new(sample, sample.y.as_ref())?;
        let early = evidence.steps(self.initial.clone(), &EARLY_STEPS).0;
        let (late, alone) = evidence.steps(early.clone(), &LATE_STEPS);
        // For an input of no use, the support is χ²/m. As in a weighted Bonferroni test, it passes
        // with a chance of about its share in ridge's prior, so that under one of them passes in all.
        let (prior, m) = (self.initial.iter().sum::<f64>(), sample.y.ncols() as f64);
        let chance = |initial: f64| 1.0 + (4.0 * (prior / initial).ln() / m).sqrt();
        let pruned = (alone.into_iter().zip(&self.initial))
            .map(|((support, best), &initial)| if support > chance(initial) { best } else { 0.0 })
            .collect();
        let mut variances = vec![early, late, pruned];
        if self.decorrelate {
            let y = decorrelated(sample, &Basis::new(sample, layer(self.initial.clone()))?)?;
            variances.push(
                Evidence::new(sample, y.as_ref())?.steps(self.initial.clone(), &EARLY_STEPS).0,
            );
        }
        Ok(variances.into_iter().map(layer).collect())
    }
}

fn layer(variances: Vec<f64>) -> Arc<dyn Layer> {
    Arc::new(Diagonal(variances.into_iter().map(f64::sqrt).collect()))
}

/// Y with the correlation of ridge's residuals removed, so that noise which the outputs share is
/// not counted once for each. That correlation is shrunk by m/(m + n).
fn decorrelated(sample: &Sample, ridge: &Basis) -> Result<Mat<f64>> {
    let roots: Vec<f64> =
        ridge.values.iter().map(|&value| Filter::ridge(1.0).share(value).sqrt()).collect();
    let mut fitted = ridge.coordinates(sample.y.as_ref());
    scale_rows(fitted.as_mut(), &roots);
    let (covariance, m) = (gram(sample.y.as_ref()) - gram(fitted.as_ref()), sample.y.ncols());
    let (kept, floor) =
        ((sample.freedom / (m as f64 + sample.freedom)).min(0.9), 1e-9 * (1.0 + sample.freedom));
    let entry = |i, j| if i == j { covariance[(i, i)] + floor } else { kept * covariance[(i, j)] };
    let cholesky = Cholesky::new(Mat::from_fn(m, m, entry).as_ref())?;
    Ok(copy(cholesky.whiten(copy(sample.y.transpose())).transpose()))
}

/// The data, in no more rows or columns than the fixed point needs.
struct Evidence<'a> {
    x: Cow<'a, Mat<f64>>,
    /// A factor of YYᵀ.
    y: Mat<f64>,
    /// The part of ‖Y‖² outside the rows that are kept.
    outside: f64,
    freedom: f64,
}

impl<'a> Evidence<'a> {
    fn new(sample: &'a Sample, y: MatRef<'_, f64>) -> Result<Self> {
        let (x, freedom) = (&sample.x, sample.freedom);
        if x.nrows() <= x.ncols() {
            return Ok(Self {
                x: Cow::Borrowed(x),
                y: compress_columns(y)?,
                outside: 0.0,
                freedom,
            });
        }
        let mut moments = gram(x.as_ref());
        let jitter = 1e-12 * (moments.norm_max() + 1.0);
        (0..x.ncols()).for_each(|i| moments[(i, i)] += jitter);
        let cholesky = Cholesky::new(moments.as_ref())?;
        let inside = cholesky.whiten(product(x.transpose(), y));
        let outside = (y.squared_norm_l2() - inside.squared_norm_l2()).max(0.0);
        let x = Cow::Owned(copy(cholesky.into_lower().transpose()));
        Ok(Self { x, y: compress_columns(inside.as_ref())?, outside, freedom })
    }

    /// The new variances. Also each input's support, which is the ratio that it would have if left
    /// out of K, and its best variance with the others held fixed (Tipping and Faul). Stops early
    /// where the fit is exact to rounding.
    fn steps(&self, mut variances: Vec<f64>, powers: &[f64]) -> (Vec<f64>, Vec<(f64, f64)>) {
        let mut alone: Vec<(f64, f64)> =
            variances.iter().map(|&variance| (f64::INFINITY, variance)).collect();
        for &power in powers {
            let Some(ratios) = self.ratios(&variances) else { break };
            for ((variance, alone), (ratio, precision)) in
                variances.iter_mut().zip(&mut alone).zip(ratios)
            {
                let unknown = (1.0 - *variance * precision).max(1e-12);
                *alone = (ratio / unknown, (ratio - unknown) / precision.max(1e-100));
                // Only a shrinking weight is hurried; a growing one could overshoot without limit.
                *variance *= ratio.min(ratio.powf(power));
            }
        }
        (variances, alone)
    }

    /// For each input: the factor in the fixed point, and `xᵢᵀK⁻¹xᵢ`.
    fn ratios(&self, variances: &[f64]) -> Option<Vec<(f64, f64)>> {
        let (rows, d) = self.x.shape();
        let batches = || {
            (0..d)
                .step_by(BATCH)
                .map(|start| (start, copy(self.x.subcols(start, BATCH.min(d - start)))))
        };
        let mut kernel = Mat::<f64>::identity(rows, rows);
        for (start, mut x) in batches() {
            let roots: Vec<f64> = variances[start..start + x.ncols()]
                .iter()
                .map(|variance| variance.sqrt())
                .collect();
            scale_columns(x.as_mut(), &roots);
            kernel += gram(x.transpose());
        }
        let cholesky = Cholesky::new(kernel.as_ref()).ok().filter(|_| kernel.norm_max() < 1e12)?;
        let y = cholesky.whiten(self.y.clone());
        let noise = (y.squared_norm_l2() + self.outside) / self.freedom;
        let mut ratios = Vec::with_capacity(d);
        for (_, x) in batches() {
            let x = cholesky.whiten(x);
            let scores = product(y.transpose(), x.as_ref());
            for (scores, x) in scores.col_iter().zip(x.col_iter()) {
                let precision = x.squared_norm_l2();
                let ratio = scores.squared_norm_l2() / (noise * precision);
                ratios.push((if ratio.is_finite() { ratio } else { 1.0 }, precision));
            }
        }
        Some(ratios)
    }
}
