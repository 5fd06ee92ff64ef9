//! The null of `yᵀAy` over the signs of independent units, through its first three moments.
//!
//! Only pairs of rows from units that are apart count, since their errors are independent whatever
//! their variances. Freeing y of the level would still bias that sum. So A becomes `A + QZᵀ + ZQᵀ`,
//! where Q is the basis of the level, and Z makes those pairs blind to it. The statistic is then the
//! same for residuals as for the true errors, and its mean is exactly zero.

use std::ops::Range;

use faer::{Mat, MatRef, Scale};
use twolayer_linalg::{
    batches, column, column_dots, copy, gram, multiply_add, multiply_into, product, stack, zeros,
};

use super::signs::{Signs, levelled};
use super::units::Units;
use super::{NoTest, Tested};

/// Beyond this leverage of the level within units, residuals say too little of the errors.
const MAX_LEVERAGE: f64 = 0.4;
const MAX_STEPS: usize = 200;
/// If the steps end so many times short of their aim, no Z makes the pairs blind.
const UNSOLVED: f64 = 1e10;
/// So many outputs share the products with each unit's rows.
const TOGETHER: usize = 16;

pub(super) struct Flips<'u> {
    units: &'u Units,
    /// Pᵀ, Qᵀ and Zᵀ, one under the other, where `A = PPᵀ`.
    sides: Mat<f64>,
    /// The number of columns of Q.
    held: usize,
    /// The share of `‖QQᵀ‖²` that lies within units.
    leverage: f64,
}

impl<'u> Flips<'u> {
    pub(super) fn new(root: Mat<f64>, level: MatRef<'_, f64>, units: &'u Units) -> Tested<Self> {
        let (n, held) = level.shape();
        let within = |places: &Range<usize>| gram(level.get(places.clone(), ..)).squared_norm_l2();
        let leverage = units.places.iter().map(within).sum::<f64>() / held as f64;
        if leverage > MAX_LEVERAGE {
            return Err(NoTest::TooLittleLeft { held, rows: n });
        }
        // Z solves apart(QZᵀ + ZQᵀ)Q = near(A)Q, whose left side is symmetric, by conjugate gradients.
        let apply = |z: &Mat<f64>| {
            let whole = product(level, product(z.transpose(), level).as_ref()) + z;
            whole
                - near_part(units, level, z.as_ref(), level)
                - near_part(units, z.as_ref(), level, level)
        };
        let mut rest = near_part(units, root.as_ref(), root.as_ref(), level);
        let (mut z, mut direction, mut square) =
            (zeros(n, held), rest.clone(), rest.squared_norm_l2());
        let enough = 1e-16 * square;
        for _ in 0..MAX_STEPS {
            let image = apply(&direction);
            let step = square / inner(&direction, &image);
            if square <= enough || !(step > 0.0 && step.is_finite()) {
                break;
            }
            z += &direction * Scale(step);
            rest -= image * Scale(step);
            let before = std::mem::replace(&mut square, rest.squared_norm_l2());
            direction = &rest + direction * Scale(square / before);
        }
        if square > UNSOLVED * enough {
            return Err(NoTest::TooLittleLeft { held, rows: n });
        }
        Ok(Self {
            units,
            sides: stack(&[root.transpose(), level.transpose(), z.transpose()]),
            held,
            leverage,
        })
    }

    /// For freed outputs, which are zero where they are missing.
    pub(super) fn p_values(&self, y: &Mat<f64>) -> Vec<f64> {
        let mut p_values = Vec::new();
        for outputs in batches(y.ncols(), TOGETHER) {
            let each = || outputs.clone().map(|j| copy(y.subcols(j, 1)));
            let levelled = Vec::from_iter(each().map(|output| levelled(&output)));
            let columns = Vec::from_iter(each().chain(levelled.iter().flatten().cloned()));
            let rows = stack(&Vec::from_iter(columns.iter().map(Mat::transpose)));
            let all = copy(rows.transpose());
            let of_unit = |places: &Range<usize>| {
                product(self.sides.get(.., places.clone()), all.get(places.clone(), ..))
            };
            let by_unit = Vec::from_iter(self.units.places.iter().map(of_unit));
            let mut of_levelled = outputs.len()..;
            for (k, (j, levelled)) in outputs.zip(&levelled).enumerate() {
                let other = levelled.as_ref().and_then(|_| of_levelled.next());
                let signs = [k].into_iter().chain(other).map(|k| self.signs(&by_unit, k));
                p_values.push(self.p_value(&Vec::from_iter(signs), column(y, j)));
            }
        }
        p_values
    }

    /// For column k of each unit's product with the sides.
    fn signs(&self, by_unit: &[Mat<f64>], k: usize) -> Signs {
        let mut sums = zeros(self.sides.nrows(), by_unit.len());
        for (unit, products) in by_unit.iter().enumerate() {
            sums.col_as_slice_mut(unit).copy_from_slice(column(products, k));
        }
        let (of_root, rest) = sums.split_at_row(sums.nrows() - 2 * self.held);
        let (of_level, of_correction) = rest.split_at_row(self.held);
        let mut pairs = gram(of_root);
        multiply_add(pairs.as_mut(), of_level.transpose(), of_correction, 1.0);
        multiply_add(pairs.as_mut(), of_correction.transpose(), of_level, 1.0);
        Signs::new(pairs, self.units)
    }

    /// From one output and its signs, perhaps followed by those of its levelled form.
    fn p_value(&self, signs: &[Signs], y: &[f64]) -> f64 {
        let is_observed = |values: &[f64]| values.iter().any(|&value| value != 0.0);
        let n_units =
            self.units.places.iter().filter(|&places| is_observed(&y[places.clone()])).count();
        let n_rows = y.iter().filter(|&&value| value != 0.0).count();
        if n_rows == 0 {
            return 1.0;
        }
        let of_rows = self.held as f64 / n_rows as f64;
        let leverage = of_rows.max(self.leverage * self.units.count() as f64 / n_units as f64);
        if leverage > MAX_LEVERAGE {
            return f64::NAN;
        }
        // Residuals are smaller than errors, and each pair holds two of them.
        let statistic = signs[0].apart * (1.0 - leverage) * (1.0 - of_rows).sqrt();
        Signs::tail(signs, statistic, n_units)
    }
}

/// `near(left · rightᵀ) · columns`, where `near` keeps only the entries within near units.
fn near_part(
    units: &Units,
    left: MatRef<'_, f64>,
    right: MatRef<'_, f64>,
    columns: MatRef<'_, f64>,
) -> Mat<f64> {
    let mut out = zeros(left.nrows(), columns.ncols());
    for (unit, places) in units.places.iter().enumerate() {
        let near = units.span(units.near(unit));
        let (rows, right, columns) =
            (left.get(places.clone(), ..), right.get(near.clone(), ..), columns.get(near, ..));
        let part = out.get_mut(places.clone(), ..);
        match places.len() < columns.ncols() {
            true => multiply_into(part, product(rows, right.transpose()).as_ref(), columns, 1.0),
            false => multiply_into(part, rows, product(right.transpose(), columns).as_ref(), 1.0),
        }
    }
    out
}

fn inner(a: &Mat<f64>, b: &Mat<f64>) -> f64 {
    column_dots(a.as_ref(), b.as_ref()).iter().sum()
}
