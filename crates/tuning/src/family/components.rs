//! Outputs often share a few patterns, which deserve less shrinkage than the rest. This rotates the
//! outputs to the principal components of the fitted values, and gives each band of components its
//! own penalty: a soft form of reduced-rank ridge.

use std::ops::Range;

use faer::{Mat, MatRef};
use twolayer_linalg::{
    Eigen, Qr, copy, gram, multiply_add, product, scaled_columns, symmetric_eigen, zeros,
};
use twolayer_spectral::Spectrum;

use super::interface::{Curves, Family, Scout, Settings, Solver, Start, Title};
use crate::constants::{COMPONENT_BANDS, COMPONENT_POWER_STEPS, COMPONENT_STEPS, SPARE_COMPONENTS};
use crate::curves::{first_of_least, totals};
use crate::error::Result;
use crate::fold::{Base, Bases, Batch};
use crate::learned::Learned;
use crate::study::Study;

const MOST: usize = COMPONENT_BANDS[COMPONENT_BANDS.len() - 1].end;

const SCOUT: Scout = Scout { name: "components", measure: band_errors, settle: mixtures };

pub(super) struct Components;

impl Family for Components {
    fn scout(&self) -> Option<Scout> {
        Some(SCOUT)
    }

    fn variants(&self, _: &Study<'_>, settings: &Settings) -> Vec<Title> {
        let title =
            Title("components", "patterns that the outputs share, each with its own penalty");
        Vec::from_iter((!settings.scouted(SCOUT).is_empty()).then_some(title))
    }

    /// With z an output's coordinates, its solution is that at the last band's penalties, plus
    /// `A Eᵀz`: Eᵀz are its loadings, and A corrects each leading component to its own band's.
    fn learn<'a>(
        &self,
        start: &Start<'a>,
        learned: &mut Learned,
        _: &[bool],
    ) -> Result<Option<Solver<'a>>> {
        let (Start { bases, settings }, base) = (start, start.settings.best.base);
        let (spectrum, mixtures) = (bases.spectrum(base)?, settings.scouted(SCOUT));
        let shares = Mat::from_fn(mixtures[0].len(), mixtures.len(), |k, band| mixtures[band][k]);
        let likeliest = learned.number("components' penalty", || Ok(bases.likeliest(base)?.0))?;
        let penalties = band_penalties(likeliest);
        let both = learned.matrix(&bases.fold.own_name("components"), || {
            let coordinates = bases.coordinates(base)?;
            let extractors = extractors(spectrum, coordinates, likeliest)?;
            let scores = product(
                coordinates.as_ref(),
                product(coordinates.transpose(), extractors.as_ref()).as_ref(),
            );
            let band =
                |component: usize| COMPONENT_BANDS.partition_point(|band| band.end <= component);
            let differences = Mat::from_fn(penalties.len(), scores.ncols(), |k, j| {
                shares[(k, band(j))] - shares[(k, COMPONENT_BANDS.len())]
            });
            let both = faer::concat![[
                spectrum.at(&penalties).mixture(&scores, differences.as_ref()),
                extractors
            ]];
            Ok(if spectrum.has_basis() { spectrum.unrotated(both.as_ref()) } else { both })
        })?;
        let both =
            if spectrum.has_basis() { spectrum.rotated(both.as_ref()) } else { both.clone() };
        Ok(Some(Solver::new(move |batch: &Batch<'_, 'a>| {
            let (spectrum, coordinates) = (batch.bases.spectrum(base)?, batch.coordinates(base)?);
            let last = Mat::from_fn(penalties.len(), coordinates.ncols(), |k, _| {
                shares[(k, COMPONENT_BANDS.len())]
            });
            let mut solution = spectrum.at(&penalties).mixture(coordinates, last.as_ref());
            let (corrections, extractors) = both.split_at_col(both.ncols() / 2);
            multiply_add(
                solution.as_mut(),
                corrections,
                product(extractors.transpose(), coordinates.as_ref()).as_ref(),
                1.0,
            );
            Ok(vec![Some(batch.finish(base, spectrum.gather(&batch.bases.fold.sample, &solution)))])
        })))
    }
}

/// The total penalties that a band chooses among.
fn band_penalties(likeliest: f64) -> Vec<f64> {
    let finite = COMPONENT_STEPS.rev().map(|step| likeliest * 10f64.sqrt().powi(step));
    [f64::INFINITY].into_iter().chain(finite).collect()
}

/// The E for which `ZᵀE` holds the leading right singular vectors of ridge's fitted values.
fn extractors(spectrum: &Spectrum, coordinates: &Mat<f64>, total_penalty: f64) -> Result<Mat<f64>> {
    let solutions = spectrum.solve(total_penalty, coordinates.as_ref());
    let mut span = solutions.clone();
    if solutions.ncols() > 2 * MOST {
        // A start in the spectrum's first directions does not depend on the outputs' order.
        let count =
            if solutions.nrows() <= 2 * MOST { solutions.nrows() } else { MOST + SPARE_COMPONENTS };
        let mut mixing = copy(solutions.subrows(0, count).transpose());
        for step in 0..=COMPONENT_POWER_STEPS {
            if step > 0 {
                mixing = product(solutions.transpose(), spectrum.fitted_products(&span).as_ref());
            }
            span = product(
                solutions.as_ref(),
                Qr::new(mixing.clone()).apply_q(Mat::identity(count, count).as_ref()).as_ref(),
            );
        }
    }
    // First the fitted values of the span are made orthonormal, and then the outputs' loadings on them.
    let mut extractors = spectrum.fitted_products(&span);
    extractors = product(
        extractors.as_ref(),
        whitening(product(span.transpose(), extractors.as_ref()), usize::MAX)?.as_ref(),
    );
    let loadings = product(solutions.transpose(), extractors.as_ref());
    extractors = product(extractors.as_ref(), whitening(gram(loadings.as_ref()), MOST)?.as_ref());
    Ok(spectrum.solve(total_penalty, extractors.as_ref()))
}

/// The leading eigenvectors of some products, each over the root of its eigenvalue.
fn whitening(products: Mat<f64>, most: usize) -> Result<Mat<f64>> {
    if products.nrows() == 0 {
        return Ok(zeros(0, 0));
    }
    let Eigen { values, vectors } = symmetric_eigen(products.as_ref())?;
    let real = values.iter().take(most).take_while(|&&value| value > 1e-10 * values[0].abs());
    let gains = Vec::from_iter(real.map(|value| value.sqrt().recip()));
    Ok(scaled_columns(vectors.subcols(0, gains.len()), &gains))
}

/// The part of a band that exists.
fn columns<'a>(matrix: &'a Mat<f64>, band: &Range<usize>) -> MatRef<'a, f64> {
    matrix.get(.., band.start.min(matrix.ncols())..band.end.min(matrix.ncols()))
}

/// For each band, what each of its penalties changes a fold's held-out error by.
fn band_errors(bases: &Bases<'_>, base: Base) -> Result<Curves> {
    if bases.fold.study.n_outputs() < 2 {
        return Ok(Vec::new());
    }
    let (spectrum, coordinates, pooled) =
        (bases.spectrum(base)?, bases.coordinates(base)?, bases.pooled(base)?);
    let likeliest = bases.likeliest(base)?.0;
    let directions =
        product(coordinates.transpose(), extractors(spectrum, coordinates, likeliest)?.as_ref());
    let ([scores, test], penalties) = (
        [coordinates, &pooled.test].map(|all| product(all.as_ref(), directions.as_ref())),
        band_penalties(likeliest),
    );
    let changes = pooled.changes_of(spectrum, &scores, &test, &penalties);
    let of_band =
        |band| Vec::from_iter(columns(&changes, band).row_iter().map(|changes| changes.sum()));
    let mut errors = Vec::from_iter(COMPONENT_BANDS.iter().map(of_band));
    // The bands are orthogonal, so the last has whatever change is left.
    let mut rest = vec![0.0; penalties.len()];
    if directions.ncols() == MOST && MOST < coordinates.ncols().min(coordinates.nrows()) {
        let whole = pooled.changes(spectrum, coordinates, &penalties);
        rest = whole.iter().zip(totals(&errors)).map(|(whole, leading)| whole - leading).collect();
    }
    errors.push(rest);
    Ok(errors)
}

/// For each band, the share of each of its penalties, from some folds' `band_errors`. Every one that
/// is within the noise of the best has a share, which is steadier than the best alone.
fn mixtures(folds: &[&Curves]) -> Curves {
    let count = folds.len() as f64;
    let of_band = |band: usize| {
        let errors: Vec<&Vec<f64>> = folds.iter().map(|fold| &fold[band]).collect();
        let sums = totals(errors.iter().copied());
        // A band that no fold has, all rows may have.
        if sums.iter().all(|&sum| sum == 0.0) {
            return band_penalties(1.0)
                .into_iter()
                .map(|multiple| f64::from(multiple == 1.0))
                .collect();
        }
        let best = first_of_least(&sums);
        let plausibility = |k: usize| {
            let gap = sums[k] - sums[best];
            let scatter: f64 =
                errors.iter().map(|fold| (fold[k] - fold[best] - gap / count).powi(2)).sum();
            match scatter > 0.0 && count > 1.0 {
                true => (-0.5 * gap * gap * (count - 1.0) / (scatter * count)).exp(),
                false => f64::from(k == best),
            }
        };
        let total: f64 = (0..sums.len()).map(plausibility).sum();
        (0..sums.len()).map(|k| plausibility(k) / total).collect()
    };
    (0..folds[0].len()).map(of_band).collect()
}
