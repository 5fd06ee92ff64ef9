//! Standardising, as far as the evidence allows.
//!
//! Dividing by a small standard deviation multiplies an input's coefficient, chance included, and
//! the fit explodes once that input moves. So the inputs are sorted into bands of like scale. Each
//! band below the first is standardised only if the outputs are likelier with it than without: by
//! long odds where a gap parts it from the others. A band that fails gets a weight that falls with
//! its scale, and none beyond a gap.

use faer::Mat;
use twolayer_linalg::{
    Cholesky, column_squares, gram, product, reciprocals, scale_rows, scaled_rows, select_columns,
};
use twolayer_spectral::ln_likelihood;

use crate::constants::{ALIKE_SCALES, BAND_GAP, BAND_ODDS, BAND_SPAN, IDLE_FACTOR};
use crate::error::Result;
use crate::first_layer::FirstLayer;
use crate::prepared::{Prepared, View, likeliest_of};

/// The layer that is proportional to these weights, and gives a row a mean square of one.
pub(super) fn normalised(rows: &Prepared<'_>, mut weights: Vec<f64>) -> FirstLayer {
    let sizes = weights.iter().zip(&rows.input_std_devs).map(|(weight, std_dev)| weight * std_dev);
    let size = faer::ColRef::from_slice(&sizes.collect::<Vec<_>>()).norm_l2();
    weights.iter_mut().for_each(|weight| *weight = if size > 0.0 { *weight / size } else { 0.0 });
    FirstLayer::diagonal(weights)
}

/// Whether standardising makes no difference to speak of.
pub(super) fn are_alike(std_devs: &[f64]) -> bool {
    let largest = std_devs.iter().copied().fold(0.0, f64::max);
    std_devs.iter().all(|&std_dev| std_dev == 0.0 || ALIKE_SCALES * std_dev > largest)
}

/// Which inputs a guarded layer has refused to standardise.
pub(super) fn idle(rows: &Prepared<'_>, guarded: &FirstLayer) -> Vec<bool> {
    let sizes = || guarded.weights.iter().zip(&rows.input_std_devs).map(|(w, std_dev)| w * std_dev);
    let largest = sizes().fold(0.0, f64::max);
    sizes().map(|size| size < 0.5 * largest).collect()
}

pub(super) fn guarded(rows: &Prepared<'_>) -> Result<FirstLayer> {
    let std_devs = &rows.input_std_devs;
    let mut weights = reciprocals(std_devs);
    let (standardised, bands) = (normalised(rows, weights.clone()), bands(std_devs));
    if bands.len() < 2 {
        return Ok(standardised);
    }
    let view = rows.view(&standardised)?;
    let without = Without::new(rows, &view)?;
    let (mut dropped, mut evidence) = (Vec::new(), without.ln_evidence(&[])?);
    for pair in bands.windows(2).rev() {
        let (floor, band) = (std_devs[pair[0][pair[0].len() - 1]], &pair[1]);
        let gap = (floor / std_devs[band[0]]).log10();
        let rest = without.ln_evidence(&[dropped.as_slice(), band].concat())?;
        if evidence - rest < BAND_ODDS * (2.0 * gap - 0.5).min(1.0) {
            dropped.extend(band);
            evidence = rest;
        }
    }
    dropped.sort_unstable();
    let (mut floor, mut above) = (0.0, 0.0);
    for &j in bands.iter().flatten() {
        let is_apart = above > BAND_GAP * std_devs[j] || floor > IDLE_FACTOR * std_devs[j];
        match dropped.binary_search(&j) {
            // A small weight would not do, since the penalty may be zero.
            Ok(_) if is_apart => weights[j] = 0.0,
            Ok(_) => (weights[j], above) = (std_devs[j] / floor / floor / BAND_GAP, std_devs[j]),
            Err(_) => (floor, above) = (std_devs[j], std_devs[j]),
        }
    }
    Ok(normalised(rows, weights))
}

/// The inputs that vary, by falling standard deviation.
fn bands(std_devs: &[f64]) -> Vec<Vec<usize>> {
    let mut order: Vec<usize> = (0..std_devs.len()).filter(|&j| std_devs[j] > 0.0).collect();
    order.sort_by(|&a, &b| std_devs[b].total_cmp(&std_devs[a]));
    let mut bands: Vec<Vec<usize>> = Vec::new();
    for j in order {
        let above = |band: &[usize], k: usize| std_devs[band[k]] / std_devs[j];
        match bands.last_mut() {
            Some(band) if above(band, 0) < BAND_SPAN && above(band, band.len() - 1) < BAND_GAP => {
                band.push(j)
            }
            _ => bands.push(vec![j]),
        }
    }
    bands
}

/// Ridge's evidence without some inputs. Where the covariance of an output is the identity, theirs
/// is `I − AAᵀ`, with A those inputs.
struct Without<'a> {
    rows: &'a Prepared<'a>,
    view: &'a View,
    /// What whitens each direction of the inputs.
    roots: Vec<f64>,
    outputs: Mat<f64>,
    /// `yᵀK⁻¹y` for each output.
    misfits: Vec<f64>,
}

impl<'a> Without<'a> {
    fn new(rows: &'a Prepared<'a>, view: &'a View) -> Result<Self> {
        let mut penalty = rows.likeliest(view)?.0;
        if let Some(top) = view.eigenvalues.first()
            && rows.sample.dof() > view.eigenvalues.len()
        {
            // The fit no longer responds to a lower penalty, but the evidence of nearly exact data does.
            let lower = [1.0, 1e-2, 1e-4].map(|factor| (factor * penalty).max(1e-9 * top));
            penalty = lower[likeliest_of(&rows.total_ln_evidence(view, &lower)?)];
        }
        let roots: Vec<f64> =
            view.eigenvalues.iter().map(|e| (penalty + e).sqrt().recip()).collect();
        let gains: Vec<f64> = roots.iter().map(|root| root * penalty.sqrt()).collect();
        let outputs = scaled_rows(view.coordinates.as_ref(), &gains);
        let (inside, left) =
            (column_squares(view.coordinates.as_ref()), column_squares(outputs.as_ref()));
        let misfits =
            (0..inside.len()).map(|j| (rows.squares[j] - inside[j]).max(0.0) + left[j]).collect();
        Ok(Self { rows, view, roots, outputs, misfits })
    }

    /// Outputs often share their noise, so m of them count as √m.
    fn ln_evidence(&self, inputs: &[usize]) -> Result<f64> {
        self.rows.study.watch.check()?;
        let design = &self.view.design;
        let mut a =
            product(design.left()?.transpose(), select_columns(design.inputs(), inputs).as_ref());
        scale_rows(a.as_mut(), &self.roots);
        let few = a.ncols() <= a.nrows();
        let moments = gram(if few { a.as_ref() } else { a.transpose() });
        let complement = Mat::<f64>::identity(moments.nrows(), moments.nrows()) - moments;
        // Only inputs that all but explain an output can leave rounding errors to decide.
        let Ok(cholesky) = Cholesky::new(complement.as_ref()) else { return Ok(f64::MIN) };
        let along =
            if few { product(a.transpose(), self.outputs.as_ref()) } else { self.outputs.clone() };
        let counted = if few { vec![0.0; along.ncols()] } else { column_squares(along.as_ref()) };
        let (added, dof) =
            (column_squares(cholesky.whiten(along).as_ref()), self.rows.sample.dof() as f64);
        let of_output = |j: usize| {
            ln_likelihood(
                cholesky.ln_det(),
                (self.misfits[j] + added[j] - counted[j], self.rows.squares[j]),
                dof,
            )
        };
        Ok((0..added.len()).map(of_output).sum::<f64>() / (added.len() as f64).sqrt())
    }
}
