//! In spectra and many assays, the inputs are a few hidden amounts plus white noise. Ridge spends
//! much of its freedom on that noise. Where the eigenvalues of X show such a floor, this is PLS with
//! as many components as stand above it. Their number never sees the outputs.

use faer::Mat;
use twolayer_linalg::{copy, product};
use twolayer_spectral::{LEAST_EIGENVALUE, Spectrum};

use super::interface::{Curves, Family, Scout, Settings, Solver, Start, Title, for_wanted};
use crate::constants::{
    FLOOR_MARGIN, LATENT_OUTPUTS, LEAST_FLOOR_SHARE, LEAST_HIDDEN_SHARE, MOST_HIDDEN,
};
use crate::curves::{first_of_greatest, totals};
use crate::error::Result;
use crate::fold::{Base, Bases, Batch};
use crate::learned::Learned;
use crate::single::Normal;
use crate::study::Study;

const SCOUT: Scout = Scout { name: "latent", measure: votes, settle: verdict };
/// The variants have so many components more, in case a weak amount hides in the floor.
const EXTRA: [usize; 2] = [0, 1];
/// No Marchenko–Pastur law has its upper edge this far above its median.
const EDGE_OVER_MEDIAN: f64 = 8.0;

pub(super) struct Latent;

impl Family for Latent {
    fn scout(&self) -> Option<Scout> {
        Some(SCOUT)
    }

    fn variants(&self, _: &Study<'_>, settings: &Settings) -> Vec<Title> {
        let title = Title("latent", "a few hidden amounts, above the noise of the inputs");
        vec![title; if settings.scouted(SCOUT).is_empty() { 0 } else { EXTRA.len() }]
    }

    fn learn<'a>(
        &self,
        start: &Start<'a>,
        learned: &mut Learned,
        wanted: &[bool],
    ) -> Result<Option<Solver<'a>>> {
        let (Some(&[is_raw, count]), true) =
            (start.settings.scouted(SCOUT).first().map(Vec::as_slice), wanted.contains(&true))
        else {
            return Ok(None);
        };
        let (bases, count, wanted) = (&start.bases, count as usize, wanted.to_vec());
        let base = Base { is_raw: is_raw > 0.0, is_banded: false, ..start.settings.best.base };
        let spectrum = bases.spectrum(base)?;
        let times = |columns: &Mat<f64>| spectrum.reduced().times(columns);
        let solutions = learned.matrix(&bases.fold.own_name("latent"), || {
            let normal = Normal {
                times: &times,
                is_dual: spectrum.is_dual(),
                floor: LEAST_EIGENVALUE * spectrum.top(),
            };
            let teaching = bases.batch(bases.fold.some_outputs(LATENT_OUTPUTS));
            let solutions =
                normal.components(teaching.coordinates(base)?, count + EXTRA[1])?.solutions;
            Ok(if spectrum.has_basis() {
                spectrum.unrotated(solutions.as_ref())
            } else {
                solutions
            })
        })?;
        let solutions = if spectrum.has_basis() {
            spectrum.rotated(solutions.as_ref())
        } else {
            solutions.clone()
        };
        // What takes an output's coordinates to its loadings, and those to its fit.
        let extractors = if spectrum.is_dual() { times(&solutions) } else { solutions.clone() };
        let fits = spectrum.gather(&bases.fold.sample, &solutions);
        Ok(Some(Solver::new(move |batch: &Batch<'_, 'a>| {
            let loadings = product(extractors.transpose(), batch.coordinates(base)?.as_ref());
            for_wanted(&wanted, |k| {
                let used = (count + EXTRA[k]).min(fits.ncols());
                Ok(batch.finish(
                    base,
                    product(fits.subcols(0, used), copy(loadings.subrows(0, used)).as_ref()),
                ))
            })
        })))
    }
}

/// One fold's vote for a number of hidden amounts, on the guarded scale and on the raw one.
fn votes(bases: &Bases<'_>, _: Base) -> Result<Curves> {
    let on_scale = |is_raw: bool| {
        let base = Base { is_raw, ..Base::default() };
        let n_inputs = bases.layer(base).weights.iter().filter(|&&weight| weight != 0.0).count();
        let n_inputs = bases.fold.study.rotation.map_or(n_inputs, |rotation| rotation.n_inputs);
        let count = above_floor(bases.spectrum(base)?, bases.fold.sample.dof(), n_inputs);
        Ok((0..=MOST_HIDDEN).map(|k| f64::from(k == count)).collect())
    };
    [false, true].into_iter().map(on_scale).collect()
}

/// Whether the scale is the raw one, and the number; or nothing, if most folds see no floor on either.
fn verdict(folds: &[&Curves]) -> Curves {
    let on_scale = |scale: usize| {
        let votes = totals(folds.iter().map(|fold| &fold[scale]));
        let is_seen = votes[0] < votes[1..].iter().sum();
        is_seen.then(|| vec![scale as f64, (1 + first_of_greatest(&votes[1..])) as f64])
    };
    Vec::from_iter(on_scale(1).or_else(|| on_scale(0)))
}

/// How many eigenvalues stand above the Marchenko–Pastur edge of the others; zero unless that is a
/// few, which matter, over a floor that costs ridge something.
fn above_floor(spectrum: &Spectrum, n_rows: usize, n_inputs: usize) -> usize {
    let trace: f64 = spectrum.reduced().diagonal.iter().sum();
    let mut rest = trace;
    let (side, most) = (n_rows.min(n_inputs), MOST_HIDDEN.min(n_rows.min(n_inputs) / 3));
    for count in 0..=most {
        // A spectrum that is still falling steeply has no floor, which saves finding each eigenvalue.
        if count == 1
            && spectrum.eigenvalue(most) > EDGE_OVER_MEDIAN * spectrum.eigenvalue((most + side) / 2)
        {
            return 0;
        }
        let (n, d) = ((n_rows - count) as f64, (n_inputs - count) as f64);
        let next = if count == 0 { spectrum.top() } else { spectrum.eigenvalue(count) };
        if next < FLOOR_MARGIN * rest / (n * d) * (n.sqrt() + d.sqrt()).powi(2) {
            let matters = rest < (1.0 - LEAST_HIDDEN_SHARE) * trace && d > LEAST_FLOOR_SHARE * n;
            return if matters { count } else { 0 };
        }
        rest -= next;
    }
    0
}
