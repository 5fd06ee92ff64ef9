//! The mean and plain ridge, from which the other families start.

use std::sync::Arc;

use crate::auto::basis::{Basis, Diagonal, Layer, Projection};
use crate::auto::filters::{Filter, filtered};
use crate::auto::study::Study;
use crate::auto::{Candidate, Title};
use crate::error::Result;

/// Ridge behind a fixed diagonal layer.
pub(in crate::auto) struct Start {
    pub(super) weights: Vec<f64>,
    pub(super) layer: Arc<dyn Layer>,
    pub(super) projections: Vec<Projection>,
    /// The best nλ. It is positive, and small enough that the fit is not all rounding.
    pub(super) penalty: f64,
}

pub(in crate::auto) struct Pilot {
    pub(super) standardised: Start,
    /// Its basis in each fold.
    pub(super) bases: Vec<Basis>,
    /// Only if it did better.
    raw: Option<Start>,
}

impl Pilot {
    /// The first candidate is the mean, and the others are ridge.
    pub(in crate::auto) fn new<'a>(study: &'a Study<'a>) -> Result<(Self, Vec<Candidate<'a>>)> {
        let spreads = &study.inputs.spreads;
        let title = ("ridge-standardised", "ridge on standardised inputs");
        let (standardised, bases, ridge) =
            Start::new(study, vec![1.0; spreads.len()], title, |basis| basis)?;
        let mean = Candidate {
            title: ("mean", "the mean of each output"),
            residuals: standardised.projections.iter().map(|fold| fold.test_y.clone()).collect(),
            refit: Box::new(|_, _| Ok(())),
        };
        let (mut candidates, mut raw) = (vec![mean, ridge], None);
        let largest = spreads.iter().fold(0.0, |largest, spread| spread.max(largest));
        if spreads.iter().any(|&spread| spread > 0.0 && spread < 0.99 * largest) {
            let weights = spreads.iter().map(|spread| spread / largest).collect();
            let title = ("ridge-raw", "ridge on the inputs in their own units");
            let (start, _, ridge) = Start::new(study, weights, title, drop)?;
            raw = (ridge.error() < candidates[1].error()).then_some(start);
            candidates.push(ridge);
        }
        Ok((Self { standardised, bases, raw }, candidates))
    }

    pub(super) fn best(&self) -> &Start {
        self.raw.as_ref().unwrap_or(&self.standardised)
    }
}

impl Start {
    fn new<'a, T: Send>(
        study: &Study<'_>,
        weights: Vec<f64>,
        title: Title,
        keep: fn(Basis) -> T,
    ) -> Result<(Self, Vec<T>, Candidate<'a>)> {
        let layer: Arc<dyn Layer> = Arc::new(Diagonal(weights.clone()));
        let projected = study.map_folds(None, |_, fold| {
            Projection::with_basis(fold, layer.clone())
                .map(|(projection, basis)| (projection, keep(basis)))
        })?;
        let (projections, kept): (Vec<_>, Vec<_>) = projected.into_iter().unzip();
        let shared = layer.clone();
        let (candidate, penalty) = filtered(
            title,
            (&projections, &study.folds),
            Filter::grid(&projections, &[1]),
            move |total| total.basis(&shared),
        );
        let penalty = usable(penalty, &projections);
        Ok((Self { weights, layer, projections, penalty }, kept, candidate))
    }
}

/// Brings a penalty from either end of its range to where the fit still responds to it.
pub(super) fn usable(penalty: f64, projections: &[Projection]) -> f64 {
    let values = &projections[projections.len() - 1].values;
    let Some((top, bottom)) = values.first().zip(values.last()) else { return 1.0 };
    let median = values[values.len() / 2];
    penalty.clamp((1e-2 * bottom).max(1e-9 * top), (100.0 * median).max(*top))
}
