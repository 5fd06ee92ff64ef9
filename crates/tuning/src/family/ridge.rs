//! Tuned ridge: on the best base, on the other scale, and as a user would tune it.

use super::interface::{Family, Settings, Solver, Start, Title, TunedRidge, for_wanted};
use crate::error::Result;
use crate::fold::Batch;
use crate::learned::Learned;
use crate::study::Study;

pub(super) struct Ridge;

/// Its variants, which follow the mean's in the lineup.
#[derive(Clone, Copy)]
pub(crate) enum RidgeVariant {
    Plain,
    OtherScale,
    Best,
}

impl RidgeVariant {
    const ALL: [Self; 3] = [Self::Plain, Self::OtherScale, Self::Best];

    /// Its position among the variants of all families.
    pub(crate) const fn position(self) -> usize {
        1 + self as usize
    }
}

fn ridges(settings: &Settings) -> [TunedRidge; 3] {
    RidgeVariant::ALL.map(|variant| match variant {
        RidgeVariant::Plain => settings.plain,
        RidgeVariant::OtherScale => settings.other,
        RidgeVariant::Best => settings.best,
    })
}

impl Family for Ridge {
    fn variants(&self, _: &Study<'_>, settings: &Settings) -> Vec<Title> {
        let title = |TunedRidge { base, .. }| match (base.is_banded, base.is_raw) {
            (true, _) => Title("ridge-banded", "ridge with a learned weight for each block"),
            (_, true) => Title("ridge-raw", "ridge on the inputs in their own units"),
            _ => Title("ridge-standardised", "ridge on standardised inputs"),
        };
        ridges(settings).map(title).to_vec()
    }

    fn learn<'a>(
        &self,
        start: &Start<'a>,
        _: &mut Learned,
        wanted: &[bool],
    ) -> Result<Option<Solver<'a>>> {
        let (bases, ridges) = (&start.bases, ridges(&start.settings));
        let is_same = |a: TunedRidge, b: TunedRidge| {
            bases.are_same(a.base, b.base) && a.total_penalty == b.total_penalty
        };
        // Each is the first that is wanted and the same.
        let firsts = for_wanted(wanted, |k| {
            Ok((0..k)
                .find(|&other| wanted[other] && is_same(ridges[other], ridges[k]))
                .unwrap_or(k))
        })?;
        let wanted = Vec::from_iter(firsts.iter().enumerate().map(|(k, first)| *first == Some(k)));
        let smoothers = for_wanted(&wanted, |k| {
            let TunedRidge { base, total_penalty, .. } = ridges[k];
            // What the last fit knows already depends on the threads, and its bits must not.
            let was_kept = !bases.fold.test_rows.is_empty() && bases.known_spectrum(base).is_some();
            let has_spectrum =
                was_kept || bases.layer(base) == bases.layer(start.settings.best.base);
            (!has_spectrum)
                .then(|| bases.smoother(base, bases.layer(base), total_penalty))
                .transpose()
        })?;
        Ok(Some(Solver::new(move |batch: &Batch<'_, 'a>| {
            let fits = for_wanted(&wanted, |k| {
                let (TunedRidge { base, total_penalty, .. }, fold) = (ridges[k], &batch.bases.fold);
                if let Some(Some(smoother)) = &smoothers[k] {
                    return Ok(smoother.fit(base, batch));
                }
                let spectrum = batch.bases.spectrum(base)?;
                let solution = spectrum.solve(total_penalty, batch.coordinates(base)?.as_ref());
                Ok(batch.finish(base, spectrum.gather(&fold.sample, &solution)))
            })?;
            Ok(firsts.iter().map(|first| fits[(*first)?].clone()).collect())
        })))
    }
}
