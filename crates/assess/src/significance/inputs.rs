//! Whether each input says anything of the outputs, beyond all the others.
//!
//! Many outputs are first reduced to their leading principal components. Those depend on YᵀY alone,
//! so the test of rows that are alike stays exact (Läuter, 1996).

use faer::{Mat, MatRef, Scale};
use twolayer_linalg::{
    Cholesky, Qr, column_squares, copy, gram, multiply_add, product, reciprocals, scale_rows,
    select_rows, symmetric_eigen, try_spread, zeros,
};
use twolayer_spectral::Gaps;

use super::directions::Directions;
use super::tails::f_tail;
use super::units::{Kind, Units};
use super::{Tested, Tests};

/// The rows must outnumber the features by so many.
pub(super) const SPARE_ROWS: usize = 10;
/// Each number that a test weighs needs so many residual degrees of freedom, or units.
const DOF_PER_NUMBER: usize = 4;
const MOST_COMPONENTS: usize = 256;
/// This share of their sums of squares keeps the products of exact residuals definite.
const JITTER: f64 = 1e-20;

pub(super) fn p_values(tests: &Tests<'_>, units: &Units) -> Tested<Vec<f64>> {
    let merged = units.merged();
    let (level, features) = tests.covariates(&merged)?;
    let x = Directions::of_features(&level, &features)?;
    let dof = level.unpenalised.dof() - x.rank();
    let mut y = Directions::of_outputs(&level, tests.y.ncols())?.left;
    let are_alike = units.kind == Kind::AlikeRows;
    let most = (if are_alike { dof } else { dof.min(merged.count()) } / DOF_PER_NUMBER)
        .clamp(1, MOST_COMPONENTS);
    y.truncate(y.nrows(), y.ncols().min(most));
    let fitted = product(x.left.transpose(), y.as_ref());
    multiply_add(y.as_mut(), x.left.as_ref(), fitted.as_ref(), -1.0);
    let null = match are_alike {
        true => {
            Null::Normal { whitener: Cholesky::shifted(gram(y.as_ref()).as_ref(), JITTER)?, dof }
        }
        false => Null::Jackknife(changes(&x, level.unpenalised.basis(), &y, &merged)?),
    };
    let (sources, mut members) =
        (tests.x.map().sources(), vec![Vec::new(); tests.x.map().n_inputs()]);
    features.iter().enumerate().for_each(|(place, &j)| members[sources[j]].push(place));
    try_spread(members.len(), |input| {
        let directions = own_directions(&x, &members[input])?;
        match directions.ncols() {
            0 => Ok(f64::NAN),
            _ if fitted.ncols() == 0 => Ok(1.0),
            _ => null.p_value(&directions, &fitted),
        }
    })
}

/// An orthonormal basis, in the coordinates of U, of what only these features add to the others.
///
/// With `X = UDVᵀ`, that holds `D⁻¹Vᵀc` for each mixture c of them that lies wholly within V.
fn own_directions(x: &Directions, features: &[usize]) -> Tested<Mat<f64>> {
    if features.is_empty() || x.rank() == 0 {
        return Ok(zeros(x.rank(), 0));
    }
    let rows = select_rows(x.right.as_ref(), features);
    let within = symmetric_eigen(gram(rows.transpose()).as_ref())?;
    let count = within.values.partition_point(|&share| share > 1.0 - 1e-7);
    if count == 0 {
        return Ok(zeros(x.rank(), 0));
    }
    let mut directions = product(rows.transpose(), within.vectors.subcols(0, count));
    scale_rows(
        directions.as_mut(),
        &reciprocals(&Vec::from_iter(x.eigenvalues.iter().map(|value| value.sqrt()))),
    );
    Ok(Qr::new(directions).apply_q(Mat::identity(count, count).as_ref()))
}

/// What leaving out each unit changes the fit's coordinates by, given the residuals.
fn changes(
    x: &Directions,
    level: MatRef<'_, f64>,
    residuals: &Mat<f64>,
    units: &Units,
) -> Tested<Vec<Mat<f64>>> {
    let hat = Gaps::new(level, x.left.as_ref(), &x.eigenvalues).hat(0.0, [].into_iter());
    try_spread(units.count(), |unit| {
        let places = units.places[unit].clone();
        let left_out = hat
            .missing(&Vec::from_iter(places.clone()))?
            .excess(&copy(residuals.get(places.clone(), ..)));
        Ok(product(x.left.get(places, ..).transpose(), left_out.as_ref()))
    })
}

enum Null {
    /// Normal errors with one covariance: the factor of the residuals' products, and their degrees of freedom.
    Normal { whitener: Cholesky, dof: usize },
    /// The jackknife over the units: see [`changes`].
    Jackknife(Vec<Mat<f64>>),
}

impl Null {
    fn p_value(&self, directions: &Mat<f64>, fitted: &Mat<f64>) -> Tested<f64> {
        let width = directions.ncols();
        match self {
            // Rao's F for Wilks's Λ. For one feature it is Hotelling's test, and exact.
            Self::Normal { whitener, dof } => {
                let effects = whitener.whiten(product(fitted.transpose(), directions.as_ref()));
                let ln_det = Cholesky::shifted(gram(effects.as_ref()).as_ref(), 1.0)
                    .map_or(f64::MAX, |factor| factor.ln_det());
                let (p, h) = (fitted.ncols() as f64, width as f64);
                let t = if p * h > 2.0 {
                    ((p * p * h * h - 4.0) / (p * p + h * h - 5.0)).sqrt()
                } else {
                    1.0
                };
                let below = t * (*dof as f64 - (p - h + 1.0) / 2.0) - (p * h - 2.0) / 2.0;
                Ok(f_tail((ln_det / t).exp_m1(), p * h, below))
            }
            // Hotelling's test, with the units as its observations.
            Self::Jackknife(changes) => {
                let count = changes.len();
                if 2 * width > count {
                    return Ok(f64::NAN);
                }
                let components = (count / DOF_PER_NUMBER / width).clamp(1, fitted.ncols());
                let size = width * components;
                let flat = |all: &Mat<f64>| {
                    let effects = product(directions.transpose(), all.subcols(0, components));
                    Vec::from_iter(effects.col_iter().flat_map(|values| values.iter().copied()))
                };
                let by_unit = Vec::from_iter(changes.iter().map(flat));
                let scatter = gram(Mat::from_fn(count, size, |unit, k| by_unit[unit][k]).as_ref());
                let floor = JITTER + 1e-12 * scatter.norm_max();
                let whitener = Cholesky::shifted(
                    (scatter * Scale((count - 1) as f64 / count as f64)).as_ref(),
                    floor,
                )?;
                let effects = flat(fitted);
                let squared = column_squares(
                    whitener.whiten(Mat::from_fn(size, 1, |k, _| effects[k])).as_ref(),
                )[0];
                Ok(f_tail(squared / (count - 1) as f64, size as f64, (count - size) as f64))
            }
        }
    }
}
