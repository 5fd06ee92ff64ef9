//! The null of one input's effects over the signs of independent units.
//!
//! With x what only this input adds, and E the whitened residuals of a fit without it, unit u has the
//! scores `sᵤ = xᵤᵀEᵤ`. Their sum holds the effects, and `Σ sᵤ·sᵥ` over near units is what chance
//! gives its square. Residuals are smaller than errors, so that falls short. By how much is worked out
//! for errors that vary within a unit as the residuals from leaving it out do, which errs on the safe side.

use faer::{Mat, MatRef};
use twolayer_linalg::{
    Cholesky, add_lower_gram, column, copy, dot, gram, mirror_lower, multiply_add, multiply_into,
    product, stack, try_spread, zeros,
};
use twolayer_spectral::Gaps;

use super::Tested;
use super::directions::Directions;
use super::signs::{Signs, levelled};
use super::units::Units;

/// An input must vary in about so many units, counted as one over the sum of their squared shares.
const LEAST_CARRIERS: f64 = 3.0;

pub(super) struct InputFlips<'u> {
    units: &'u Units,
    /// B, an orthonormal basis of the fit: the inputs' directions, and then the level.
    basis: Mat<f64>,
    /// Those of the fit with all inputs. Their products are the identity.
    residuals: &'u Mat<f64>,
    /// The same when each unit is left out of the fit.
    left_out: Mat<f64>,
    /// The covariance of `Bᵀ · errors`, if they are like those.
    spread_of_fit: Mat<f64>,
}

impl<'u> InputFlips<'u> {
    pub(super) fn new(
        x: &Directions,
        level: MatRef<'_, f64>,
        residuals: &'u Mat<f64>,
        units: &'u Units,
    ) -> Tested<Self> {
        let hat = Gaps::new(level, x.left.as_ref(), &x.eigenvalues).hat(0.0, [].into_iter());
        let by_unit = try_spread(units.count(), |unit| {
            let places = units.places[unit].clone();
            let complement = hat.missing(&Vec::from_iter(places.clone()))?;
            Tested::Ok(complement.excess(&copy(residuals.get(places, ..))))
        })?;
        let basis = copy(stack(&[x.left.transpose(), level.transpose()]).transpose());
        let mut spread_of_fit = zeros(basis.ncols(), basis.ncols());
        for (places, errors) in units.places.iter().zip(&by_unit) {
            let moved = product(errors.transpose(), basis.get(places.clone(), ..));
            add_lower_gram(spread_of_fit.as_mut(), moved.as_ref());
        }
        mirror_lower(spread_of_fit.as_mut());
        let left_out = stack(&Vec::from_iter(by_unit.iter().map(Mat::as_ref)));
        Ok(Self { units, basis, residuals, left_out, spread_of_fit })
    }

    /// For an input with these own `directions` among the inputs', which are `own` in the rows, and
    /// with these effects on the whitened outputs: a row for each direction.
    pub(super) fn p_value(
        &self,
        directions: &Mat<f64>,
        own: &Mat<f64>,
        effects: &Mat<f64>,
    ) -> Tested<f64> {
        let share = |places: &std::ops::Range<usize>| {
            own.get(places.clone(), ..).squared_norm_l2() / own.ncols() as f64
        };
        let shares = Vec::from_iter(self.units.places.iter().map(share));
        let carriers = dot(&shares, &shares).recip();
        if carriers < LEAST_CARRIERS {
            return Ok(f64::NAN);
        }
        let mut without = self.residuals.clone();
        multiply_add(without.as_mut(), own.as_ref(), effects.as_ref(), 1.0);
        let products = gram(effects.as_ref());
        let whitener = Cholesky::shifted(products.as_ref(), 1.0 + 1e-12 * products.norm_max())?;
        let pairs_of = |rows: &Mat<f64>| {
            let scores = |k: usize| whitener.whiten(self.by_unit(rows, column(own, k)));
            let pairs = (0..own.ncols()).map(|k| gram(scores(k).as_ref()));
            pairs.reduce(|all, more| all + more).expect("the input has a direction")
        };
        let kept = (0..own.ncols()).map(|k| self.share_kept(directions, column(own, k)));
        let (kept, pairs) = (kept.sum::<f64>() / own.ncols() as f64, pairs_of(&without));
        let all = pairs.sum();
        let both = [pairs].into_iter().chain(levelled(&without).as_ref().map(pairs_of));
        let signs = Vec::from_iter(both.map(|pairs| Signs::new(pairs, self.units)));
        // As in Student's test, the spread is itself estimated from the units.
        let statistic = (kept * all - (all - signs[0].apart)) * (1.0 - carriers.recip());
        Ok(Signs::tail(&signs, statistic, self.units.count()))
    }

    /// For each unit, a column with the sum of its rows times their factors.
    fn by_unit(&self, rows: &Mat<f64>, factors: &[f64]) -> Mat<f64> {
        let mut sums = zeros(rows.ncols(), self.units.count());
        for (unit, places) in self.units.places.iter().enumerate() {
            let factors = faer::ColRef::from_slice(&factors[places.clone()]).as_mat();
            let rows = rows.get(places.clone(), ..);
            multiply_into(sums.subcols_mut(unit, 1), rows.transpose(), factors, 1.0);
        }
        sums
    }

    /// The share of the variance along one of an input's own directions that near scores keep.
    ///
    /// A score is `tᵤ − cᵤᵀBᵀ · errors`, with `tᵤ = xᵤᵀ · errorsᵤ`, and cᵤ the part of `Bᵤᵀxᵤ` that the
    /// fit without the input has.
    fn share_kept(&self, directions: &Mat<f64>, own: &[f64]) -> f64 {
        let of_errors = self.by_unit(&self.left_out, own);
        let mut pulls = self.by_unit(&self.basis, own);
        let mut of_inputs = pulls.subrows_mut(0, directions.nrows());
        let along = product(directions.transpose(), of_inputs.as_ref());
        multiply_add(of_inputs.as_mut(), directions.as_ref(), along.as_ref(), -1.0);
        // The covariance of each row's errors with its unit's t.
        let of_unit = |(unit, places): (usize, &std::ops::Range<usize>)| {
            let rows = self.left_out.get(places.clone(), ..);
            column(&product(rows, of_errors.subcols(unit, 1)), 0).to_vec()
        };
        let with_rows = Vec::from_iter(self.units.places.iter().enumerate().flat_map(of_unit));
        let mut others = product(self.spread_of_fit.as_ref(), pulls.as_ref());
        others -= self.by_unit(&self.basis, &with_rows) * faer::Scale(2.0);
        let near = (0..self.units.count()).flat_map(|u| self.units.near(u).map(move |v| (u, v)));
        let change: f64 = near.map(|(u, v)| dot(column(&pulls, u), column(&others, v))).sum();
        (1.0 + change / of_errors.squared_norm_l2()).min(1.0)
    }
}
