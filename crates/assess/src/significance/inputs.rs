//! Whether each input says anything of the outputs, beyond all the others.
//!
//! Many outputs are first reduced to their leading principal components. Those depend on YᵀY alone,
//! so the test of rows that are alike stays exact (Läuter, 1996).

use faer::{Mat, Scale};
use twolayer_linalg::{
    Cholesky, Qr, copy, gaussian, gram, multiply_add, product, reciprocals, scale_rows,
    select_rows, stream, symmetric_eigen, try_spread, zeros,
};

use super::directions::Directions;
use super::evenness::{have_heavy_tails, kurtosis, noise_by_row, noise_follows};
use super::input_flips::InputFlips;
use super::level::Level;
use super::tails::f_tail;
use super::units::{Kind, Units};
use super::{Tested, Tests};

/// The rows must outnumber the features by so many.
pub(super) const SPARE_ROWS: usize = 10;
/// Each component needs so many residual degrees of freedom.
const DOF_PER_COMPONENT: usize = 4;
const MOST_COMPONENTS: usize = 256;
/// Residuals with less than this share of their outputs' sums of squares are mostly rounding, which
/// is no noise. They are then given so much that is.
const LEAST_NOISE: f64 = 1e-10;

pub(super) fn p_values(tests: &Tests<'_>, units: &Units) -> Tested<Vec<f64>> {
    let merged = units.merged();
    let (level, features) = tests.covariates(&merged)?;
    let x = Directions::of_features(&level, &features)?;
    let dof = level.unpenalised.dof() - x.rank();
    let mut y = Directions::of_outputs(&level, &tests.all_outputs())?.left;
    y.truncate(y.nrows(), y.ncols().min((dof / DOF_PER_COMPONENT).clamp(1, MOST_COMPONENTS)));
    let [fitted, residuals] = whitened_fit(&x, &level, y)?;

    let (sources, mut members) =
        (tests.x.map().sources(), vec![Vec::new(); tests.x.map().n_inputs()]);
    features.iter().enumerate().for_each(|(place, &j)| members[sources[j]].push(place));
    let of_alike_rows = match units.kind {
        Kind::AlikeRows => Some((kurtosis(&residuals), noise_by_row(&level, &x, tests.y.ncols())?)),
        _ => None,
    };
    let inputs = try_spread(members.len(), |input| {
        let directions = own_directions(&x, &members[input])?;
        let is_classical = of_alike_rows.as_ref().is_some_and(|(of_residuals, noise)| {
            let own = product(x.left.as_ref(), directions.as_ref());
            !have_heavy_tails([kurtosis(&own), *of_residuals]) && !noise_follows(&own, noise)
        });
        Tested::Ok((directions, is_classical))
    })?;
    let flips = (inputs.iter().any(|(_, is_classical)| !is_classical))
        .then(|| InputFlips::new(&x, level.unpenalised.basis(), &residuals, &merged))
        .transpose()?;
    try_spread(inputs.len(), |input| {
        let (directions, is_classical) = &inputs[input];
        let effects = product(directions.transpose(), fitted.as_ref());
        match flips.as_ref().filter(|_| !is_classical) {
            _ if effects.nrows() == 0 => Ok(f64::NAN),
            _ if effects.ncols() == 0 => Ok(1.0),
            Some(flips) => {
                flips.p_value(directions, &product(x.left.as_ref(), directions.as_ref()), &effects)
            }
            None => Ok(wilks(&effects, dof)),
        }
    })
}

/// The coordinates of the fit of orthonormal outputs, and its residuals, for the mixtures of the
/// outputs that make the residuals orthonormal.
fn whitened_fit(x: &Directions, level: &Level<'_>, mut y: Mat<f64>) -> Tested<[Mat<f64>; 2]> {
    let split = |y: &Mat<f64>| {
        let (fitted, mut residuals) = (product(x.left.transpose(), y.as_ref()), y.clone());
        multiply_add(residuals.as_mut(), x.left.as_ref(), fitted.as_ref(), -1.0);
        Cholesky::new(gram(residuals.as_ref()).as_ref()).map(|root| (root, [fitted, residuals]))
    };
    let (root, parts) = match split(&y) {
        Ok(found) if found.0.least_pivot() > LEAST_NOISE => found,
        _ => {
            let mut noise = gaussian(y.nrows(), y.ncols(), &mut stream(0, 0));
            level.unpenalised.project(&mut noise);
            y += noise * Scale((LEAST_NOISE / y.nrows() as f64).sqrt());
            split(&y)?
        }
    };
    Ok(parts.map(|rows| copy(root.whiten(copy(rows.transpose())).transpose())))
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

/// Rao's F for Wilks's Λ, given whitened effects in a row for each feature, and the residuals'
/// degrees of freedom. For one feature it is Hotelling's test, and exact for normal errors.
fn wilks(effects: &Mat<f64>, dof: usize) -> f64 {
    let ln_det = Cholesky::shifted(gram(effects.transpose()).as_ref(), 1.0)
        .map_or(f64::MAX, |factor| factor.ln_det());
    let (p, h) = (effects.ncols() as f64, effects.nrows() as f64);
    let t = if p * h > 2.0 { ((p * p * h * h - 4.0) / (p * p + h * h - 5.0)).sqrt() } else { 1.0 };
    let below = t * (dof as f64 - (p - h + 1.0) / 2.0) - (p * h - 2.0) / 2.0;
    f_tail((ln_det / t).exp_m1(), p * h, below)
}
