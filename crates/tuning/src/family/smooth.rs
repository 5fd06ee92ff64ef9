//! In spectra and curves, neighbouring inputs have similar coefficients. An exponential moving
//! average as the first layer is the prior that says so.

use twolayer_linalg::{column, copy, dot, reciprocals, scale_columns};
use twolayer_spectral::Layer;

use super::interface::{Family, Settings, Solver, Start, Title};
use crate::constants::{SMOOTH_LENGTH, SMOOTH_OUTPUTS};
use crate::error::Result;
use crate::fold::{Base, Bases, Batch, Smoother};
use crate::learned::Learned;
use crate::study::Study;

pub(super) struct Smooth;

impl Family for Smooth {
    fn variants(&self, study: &Study<'_>, _: &Settings) -> Vec<Title> {
        let title = Title("smooth", "coefficients that change slowly from one input to the next");
        Vec::from_iter((study.n_features() > 1).then_some(title))
    }

    fn learn<'a>(
        &self,
        start: &Start<'a>,
        learned: &mut Learned,
        _: &[bool],
    ) -> Result<Option<Solver<'a>>> {
        let (bases, base) = (&start.bases, start.settings.best.base);
        if !learned.verdict("is smooth", || Ok(are_in_order(bases, base)))? {
            return Ok(None);
        }
        let memory =
            |j: usize| f64::from(follows(bases.fold.study, j)) * (-SMOOTH_LENGTH.recip()).exp();
        let layer = Layer {
            memory: (0..bases.fold.study.n_features()).map(memory).collect(),
            ..bases.layer(base).clone()
        };
        let (of_ridge, mut spectrum) = (start.settings.best.usable_penalty, None);
        // Held-out errors have moved ridge's penalty from the likeliest, and this one moves as far.
        let total_penalty = learned.number("smooth", || {
            let (smooth, pooled) = (spectrum.insert(bases.decompose(&layer)?), bases.pooled(base)?);
            Ok(of_ridge * smooth.likeliest(&smooth.coordinates(&pooled.outputs), pooled.square()).0
                / bases.likeliest(base)?.0)
        })?;
        // A plan has no spectrum at hand, and must give the same bits as the last fit.
        let smoother = match spectrum.filter(|_| !bases.fold.test_rows.is_empty()) {
            Some(spectrum) => Smoother::Spectrum(spectrum, total_penalty),
            None => bases.smoother(base, &layer, total_penalty)?,
        };
        Ok(Some(Solver::new(move |batch: &Batch<'_, 'a>| {
            Ok(vec![Some(smoother.fit(base, batch))])
        })))
    }
}

/// Whether a feature is in the same block as the one before it.
fn follows(study: &Study<'_>, feature: usize) -> bool {
    feature > 0
        && study.blocks[feature].is_some()
        && study.blocks[feature] == study.blocks[feature - 1]
}

/// Whether neighbouring inputs covary with the outputs alike, by three standard errors of a sign test.
fn are_in_order(bases: &Bases<'_>, base: Base) -> bool {
    let fold = &bases.fold;
    let y = fold.bare_targets(bases.fill(base), &fold.some_outputs(SMOOTH_OUTPUTS)).outputs;
    let mut covariances = copy(fold.sample.transposed_times(y.as_ref()).transpose());
    scale_columns(covariances.as_mut(), &reciprocals(&fold.std_devs));
    let neighbours = (0..covariances.ncols()).filter(|&j| follows(fold.study, j));
    let products = Vec::from_iter(
        neighbours.map(|j| dot(column(&covariances, j - 1), column(&covariances, j))),
    );
    products.iter().sum::<f64>() > 3.0 * dot(&products, &products).sqrt()
}
