//! Steps along each row of a spectrum.

use faer::{Mat, MatRef};
use twolayer_linalg::{
    column, column_mut, copy, multiply_into, product, reciprocals, scale_columns, thin_svd, zeros,
};
use twolayer_spectral::Centred;

use crate::Step;
use crate::error::Result;

/// Applies a step to the columns of one block, which messages call `block`.
pub(crate) fn apply(step: &Step, x: Mat<f64>, block: &str) -> Result<Mat<f64>> {
    let needed = match *step {
        Step::Snv => 2,
        Step::SavitzkyGolay { window, .. } => window,
        Step::Lags(_) => return Ok(x),
    };
    if x.ncols() < needed {
        let found = x.ncols();
        return Err(
            step.refusal(format!("it needs {needed} columns, but there are {found} in {block}"))
        );
    }
    match *step {
        Step::SavitzkyGolay { window, order, derivative } => {
            Ok(filter(&x, derivatives(window, order, derivative)?.as_ref()))
        }
        _ => standard_normal_variate(x.as_ref())
            .map_err(|row| step.refusal(format!("row {} is constant across {block}", row + 1))),
    }
}

/// Fails with the first row that does not vary.
fn standard_normal_variate(x: MatRef<'_, f64>) -> std::result::Result<Mat<f64>, usize> {
    let mut rows = Centred::new(x.transpose());
    let correction = (x.ncols() as f64 / (x.ncols() - 1) as f64).sqrt();
    let std_devs: Vec<f64> = rows.std_devs().iter().map(|size| correction * size).collect();
    if let Some(row) = std_devs.iter().position(|&std_dev| std_dev == 0.0) {
        return Err(row);
    }
    scale_columns(rows.values.as_mut(), &reciprocals(&std_devs));
    Ok(copy(rows.values.transpose()))
}

/// Column p takes the values in a window to the derivative of their polynomial at position p.
fn derivatives(window: usize, order: usize, derivative: usize) -> Result<Mat<f64>> {
    // Positions run from −1 to 1, which keeps their powers well conditioned.
    let half = (window / 2).max(1) as f64;
    let position = |p: usize| (p as f64 - (window / 2) as f64) / half;
    let powers = Mat::from_fn(window, order + 1, |p, k| position(p).powi(k as i32));
    let slopes = Mat::from_fn(order + 1, window, |k, p| match k.checked_sub(derivative) {
        Some(left) => {
            let factor: f64 = (left + 1..=k).map(|i| i as f64 / half).product();
            factor * position(p).powi(left as i32)
        }
        None => 0.0,
    });
    let mut svd = thin_svd(powers.as_ref())?;
    scale_columns(svd.left.as_mut(), &reciprocals(&svd.values));
    Ok(product(svd.left.as_ref(), product(svd.right.transpose(), slopes.as_ref()).as_ref()))
}

/// The ends take their values from the first and the last whole window, as SciPy's default does.
fn filter(x: &Mat<f64>, derivatives: MatRef<'_, f64>) -> Mat<f64> {
    let (window, d) = (derivatives.nrows(), x.ncols());
    let (half, mut out) = (window / 2, zeros(x.nrows(), d));
    multiply_into(
        out.subcols_mut(0, half),
        x.subcols(0, window),
        derivatives.subcols(0, half),
        1.0,
    );
    let (last, after) = (x.subcols(d - window, window), derivatives.subcols(half + 1, half));
    multiply_into(out.subcols_mut(d - half, half), last, after, 1.0);
    for j in half..d - half {
        for (p, &factor) in derivatives.col(half).iter().enumerate() {
            let entries = column_mut(&mut out, j).iter_mut().zip(column(x, j - half + p));
            entries.for_each(|(sum, value)| *sum += factor * value);
        }
    }
    out
}
