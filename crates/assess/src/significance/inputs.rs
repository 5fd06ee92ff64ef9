//! Whether each input says anything of the outputs, beyond all the others.
//!
//! Many outputs are first reduced to their leading principal components. Those depend on YᵀY alone,
//! so the test of rows that are alike stays exact (Läuter, 1996).

use faer::Mat;
use twolayer_linalg::{
    Cholesky, Qr, copy, gram, multiply_add, product, reciprocals, scale_rows, select_rows,
    symmetric_eigen, try_spread, zeros,
};

use super::directions::{Directions, have_heavy_tails, kurtosis};
use super::input_flips::InputFlips;
use super::tails::f_tail;
use super::units::{Kind, Units};
use super::{Tested, Tests};

/// The rows must outnumber the features by so many.
pub(super) const SPARE_ROWS: usize = 10;
/// Each component needs so many residual degrees of freedom.
const DOF_PER_COMPONENT: usize = 4;
const MOST_COMPONENTS: usize = 256;
/// This share of their sums of squares keeps the products of exact residuals definite.
const JITTER: f64 = 1e-20;

pub(super) fn p_values(tests: &Tests<'_>, units: &Units) -> Tested<Vec<f64>> {
    let merged = units.merged();
    let (level, features) = tests.covariates(&merged)?;
    let x = Directions::of_features(&level, &features)?;
    let dof = level.unpenalised.dof() - x.rank();
    let mut y = Directions::of_outputs(&level, &tests.all_outputs())?.left;
    y.truncate(y.nrows(), y.ncols().min((dof / DOF_PER_COMPONENT).clamp(1, MOST_COMPONENTS)));
    let fitted = product(x.left.transpose(), y.as_ref());
    multiply_add(y.as_mut(), x.left.as_ref(), fitted.as_ref(), -1.0);
    let whitener = Cholesky::shifted(gram(y.as_ref()).as_ref(), JITTER)?;
    let [fitted, residuals] =
        [fitted, y].map(|rows| copy(whitener.whiten(copy(rows.transpose())).transpose()));

    let (sources, mut members) =
        (tests.x.map().sources(), vec![Vec::new(); tests.x.map().n_inputs()]);
    features.iter().enumerate().for_each(|(place, &j)| members[sources[j]].push(place));
    let of_residuals = kurtosis(&residuals);
    let inputs = try_spread(members.len(), |input| {
        let directions = own_directions(&x, &members[input])?;
        let of_input = kurtosis(&product(x.left.as_ref(), directions.as_ref()));
        Tested::Ok((directions, have_heavy_tails([of_input, of_residuals])))
    })?;
    let are_alike = units.kind == Kind::AlikeRows;
    let flips = (!are_alike || inputs.iter().any(|(_, is_heavy)| *is_heavy))
        .then(|| InputFlips::new(&x, level.unpenalised.basis(), &residuals, &merged))
        .transpose()?;
    try_spread(inputs.len(), |input| {
        let (directions, is_heavy) = &inputs[input];
        if directions.ncols() == 0 || fitted.ncols() == 0 {
            return Ok(if directions.ncols() == 0 { f64::NAN } else { 1.0 });
        }
        let effects = product(directions.transpose(), fitted.as_ref());
        let Some(flips) = flips.as_ref().filter(|_| !are_alike || *is_heavy) else {
            return Ok(wilks(&effects, dof));
        };
        let own = product(x.left.as_ref(), directions.as_ref());
        let by_signs = flips.p_value(directions, &own, &effects)?;
        // With heavy tails, Wilks's test is misled when far rows meet, and the signs when none do.
        Ok(match *is_heavy && !by_signs.is_nan() {
            true => by_signs.max(wilks(&effects, dof)),
            false => by_signs,
        })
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
