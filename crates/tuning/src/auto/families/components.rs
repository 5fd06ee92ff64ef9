//! Outputs often share a few patterns, which deserve less shrinkage than the rest. This rotates the
//! outputs to the principal components of the fitted values, and gives each band of components its
//! own penalty: a soft form of reduced-rank ridge.

use std::ops::Range;

use faer::{Mat, MatRef};
use twolayer_linalg::{
    copy, gram, multiply_add, product, scale_columns, scale_rows, spread, symmetric_eigen,
    try_spread, zeros,
};

use super::Pilot;
use crate::auto::basis::Projection;
use crate::auto::filters::{Filter, Mixture, Selection, shares};
use crate::auto::study::Study;
use crate::auto::total::Total;
use crate::auto::{Candidate, Title, WholeBasis};
use crate::error::Result;
use crate::held_out::QuadraticError;

/// Bands grow, because later components are harder to tell apart. What follows is one last band.
const BANDS: [Range<usize>; 7] = [0..1, 1..2, 2..3, 3..6, 6..12, 12..24, 24..48];

pub(super) fn propose<'a>(
    study: &'a Study<'a>,
    pilot: &Pilot,
    _: &[Candidate<'a>],
) -> Result<Vec<Candidate<'a>>> {
    if study.tuning_outputs.len() == 1 {
        return Ok(Vec::new());
    }
    let (start, layer) = (pilot.best(), pilot.best().layer.clone());
    let title = ("components", "patterns that the outputs share, each with its own penalty");
    Ok(vec![by_component(study, title, &start.projections, start.penalty, move |total| {
        total.basis(&layer)
    })?])
}

/// `penalty` is about right for plain ridge in these projections.
pub(super) fn by_component<'a>(
    study: &Study<'_>,
    title: Title,
    projections: &[Projection],
    penalty: f64,
    basis: impl WholeBasis + 'a,
) -> Result<Candidate<'a>> {
    let multiples = (-5..=4).map(|step| 10f64.powf(f64::from(step) / 2.0)).chain([1e9]);
    let filters: Vec<Filter> =
        multiples.map(|multiple| Filter::ridge(multiple * penalty)).collect();
    let tried = try_spread(projections.len(), |fold| -> Result<_> {
        let Projection { values, coordinates, reach, test_y } = &projections[fold];
        let rotation = Rotation::new(values, coordinates.as_ref(), penalty)?;
        let shares = shares(values, &filters);
        let changes = |z: MatRef<'_, f64>, y: MatRef<'_, f64>| {
            QuadraticError::new(reach.as_ref(), z, y).changes(&shares)
        };
        let rotated_y = product(test_y.as_ref(), rotation.directions.as_ref());
        let band_changes =
            |band| changes(columns(&rotation.scores, band), columns(&rotated_y, band));
        let mut errors: Vec<Vec<f64>> = BANDS.iter().map(band_changes).collect();
        // The bands are orthogonal, so the last has whatever change is left.
        let mut rest = changes(coordinates.as_ref(), test_y.as_ref());
        errors
            .iter()
            .for_each(|band| rest.iter_mut().zip(band).for_each(|(rest, change)| *rest -= change));
        if rotation.directions.ncols() == coordinates.ncols().min(coordinates.nrows()) {
            rest.fill(0.0);
        }
        errors.push(rest);
        Ok((rotation, errors))
    })?;
    let select = |band: usize| {
        let errors: Vec<Vec<f64>> = tried.iter().map(|(_, errors)| errors[band].clone()).collect();
        // A band that no fold has, all rows may have. It gets the common penalty.
        let choices = if errors.iter().flatten().all(|&change| change == 0.0) {
            &[Filter::ridge(penalty)][..]
        } else {
            &filters
        };
        Selection::new(choices, &errors, &study.folds, true)
    };
    let selections: Vec<Selection> = (0..=BANDS.len()).map(select).collect();
    let residuals = spread(projections.len(), |fold| {
        let Projection { values, coordinates, .. } = &projections[fold];
        let mixtures: Vec<&Mixture> =
            selections.iter().map(|selection| &selection.by_fold[fold]).collect();
        projections[fold]
            .residuals(tried[fold].0.shrink(values, coordinates.clone(), &mixtures).as_ref())
    });
    let refit = Box::new(move |total: &mut Total<'_>, weight| {
        let (sample, basis) = basis(total)?;
        let rotation =
            Rotation::new(&basis.values, basis.coordinates(sample.y.as_ref()).as_ref(), penalty)?;
        let mixtures: Vec<&Mixture> =
            selections.iter().map(|selection| &selection.overall).collect();
        total.add_linear(&sample, weight, |y| {
            basis.coefficients(
                &sample,
                rotation.shrink(&basis.values, basis.coordinates(y), &mixtures),
            )
        });
        Ok(())
    });
    Ok(Candidate { title, residuals, refit })
}

/// The part of a band that exists.
fn columns<'a>(matrix: &'a Mat<f64>, band: &Range<usize>) -> MatRef<'a, f64> {
    matrix.get(.., band.start.min(matrix.ncols())..band.end.min(matrix.ncols()))
}

/// The leading right singular vectors Q of the fitted values `diag(h) Z`.
struct Rotation {
    /// Q.
    directions: Mat<f64>,
    /// ZQ.
    scores: Mat<f64>,
    /// The E with `EᵀZ = Qᵀ`, which finds an output's loadings from its own coordinates.
    extractors: Mat<f64>,
}

impl Rotation {
    fn new(values: &[f64], coordinates: MatRef<'_, f64>, penalty: f64) -> Result<Self> {
        let shares: Vec<f64> =
            values.iter().map(|&value| Filter::ridge(penalty).share(value)).collect();
        let mut fitted = copy(coordinates);
        scale_rows(fitted.as_mut(), &shares);
        let few_outputs = fitted.ncols() < fitted.nrows();
        let eigen = symmetric_eigen(
            gram(if few_outputs { fitted.as_ref() } else { fitted.transpose() }).as_ref(),
        )?;
        let is_real = |&&value: &&f64| value > 1e-10 * eigen.values[0];
        let count =
            eigen.values.iter().take(BANDS[BANDS.len() - 1].end).take_while(is_real).count();
        let (vectors, power) =
            (eigen.vectors.subcols(0, count), if few_outputs { -1.0 } else { -0.5 });
        let mut extractors =
            if few_outputs { product(fitted.as_ref(), vectors) } else { copy(vectors) };
        scale_columns(
            extractors.as_mut(),
            &eigen.values[..count].iter().map(|value| value.powf(power)).collect::<Vec<_>>(),
        );
        scale_rows(extractors.as_mut(), &shares);
        let directions = product(coordinates.transpose(), extractors.as_ref());
        Ok(Self { scores: product(coordinates, directions.as_ref()), directions, extractors })
    }

    /// Shrinks everything as the last band, and then corrects each leading band.
    fn shrink(&self, values: &[f64], mut coordinates: Mat<f64>, mixtures: &[&Mixture]) -> Mat<f64> {
        let last = mixtures[BANDS.len()].shares(values);
        let mut corrections = zeros(values.len(), self.scores.ncols());
        for (band, mixture) in BANDS.iter().zip(mixtures) {
            let shares = mixture.shares(values);
            for k in band.clone().take_while(|&k| k < self.scores.ncols()) {
                (0..values.len()).for_each(|j| {
                    corrections[(j, k)] = (shares[j] - last[j]) * self.scores[(j, k)]
                });
            }
        }
        let loadings = product(self.extractors.transpose(), coordinates.as_ref());
        scale_rows(coordinates.as_mut(), &last);
        multiply_add(coordinates.as_mut(), corrections.as_ref(), loadings.as_ref(), 1.0);
        coordinates
    }
}
