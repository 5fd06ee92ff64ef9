//! Tall data, rotated into about d rows. Every sum of squares and products stays as it was, and
//! unlike a Gram matrix, the rotation loses no accuracy.

use faer::{Mat, MatRef, concat};
use twolayer_linalg::{Qr, copy, gram, semidefinite_root, zeros};

use super::study::Sample;
use crate::error::Result;

/// Up to this many outputs, the covariance between their residuals is kept too.
pub(super) const MAX_JOINT_OUTPUTS: usize = 128;

/// With `[1 X] = QR`: R, QᵀY, and what is left of Y.
#[derive(Clone)]
pub(super) struct Reduced {
    count: usize,
    x: Mat<f64>,
    y: Mat<f64>,
    /// The products of the residuals; for many outputs, one row that holds their squares.
    rest: Mat<f64>,
}

impl Reduced {
    pub(super) fn empty(d: usize, m: usize) -> Self {
        Self {
            count: 0,
            x: zeros(0, 1 + d),
            y: zeros(0, m),
            rest: zeros(if m <= MAX_JOINT_OUTPUTS { m } else { 1 }, m),
        }
    }

    pub(super) fn add_rows(&mut self, x: MatRef<'_, f64>, y: MatRef<'_, f64>) {
        self.count += x.nrows();
        self.absorb(concat![[Mat::full(x.nrows(), 1, 1.0), x]].as_ref(), y);
    }

    pub(super) fn sum<'a>(mut parts: impl Iterator<Item = &'a Self>) -> Self {
        let mut total = parts.next().expect("every fold trains on a block").clone();
        for part in parts {
            total.count += part.count;
            total.rest += &part.rest;
            total.absorb(part.x.as_ref(), part.y.as_ref());
        }
        total
    }

    fn absorb(&mut self, x: MatRef<'_, f64>, y: MatRef<'_, f64>) {
        let qr = Qr::new(concat![[self.x], [x]]);
        let rotated = qr.apply_q_transposed(concat![[self.y], [y]]);
        self.x = qr.r();
        let (fitted, residuals) = rotated.split_at_row(self.x.nrows());
        self.y = copy(fitted);
        self.rest += match self.is_joint() {
            true => gram(residuals),
            false => Mat::from_fn(1, y.ncols(), |_, j| residuals.col(j).squared_norm_l2()),
        };
    }

    fn is_joint(&self) -> bool {
        self.rest.nrows() == self.rest.ncols()
    }

    pub(super) fn to_sample(&self, intercept: bool) -> Result<Sample> {
        let (x, y) = self.to_rows(intercept.then_some(self))?;
        Ok(Sample { x, y, freedom: (self.count - usize::from(intercept)) as f64, shifts: None })
    }

    /// The rows, less the means of `centre`. Only the first has a share of the column of ones.
    pub(super) fn to_rows(&self, centre: Option<&Self>) -> Result<(Mat<f64>, Mat<f64>)> {
        let (mut x, mut y) = (self.x.clone(), self.y.clone());
        if let Some(centre) = centre {
            let share = faer::Scale(self.x[(0, 0)] / centre.x[(0, 0)]);
            x.row_mut(0).copy_from(self.x.row(0) - centre.x.row(0) * share);
            y.row_mut(0).copy_from(self.y.row(0) - centre.y.row(0) * share);
        }
        let rest = match self.is_joint() {
            true => copy(semidefinite_root(self.rest.as_ref())?.transpose()),
            false => Mat::from_fn(1, y.ncols(), |_, j| self.rest[(0, j)].sqrt()),
        };
        let inputs = x.get(.., 1..);
        Ok((concat![[inputs], [zeros(rest.nrows(), inputs.ncols())]], concat![[y], [rest]]))
    }
}
