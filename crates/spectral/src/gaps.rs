//! Ridge on the observed rows of an output, from the decomposition of all rows.

use std::collections::HashMap;

use faer::{Mat, MatRef};
use twolayer_linalg::{
    Cholesky, column, copy, gram, multiply_add, product, scaled_rows, select_columns, stack,
};

use crate::DesignError;

/// A hat matrix is formed only if it has no more entries than this.
const MAX_HAT_CELLS: usize = 1 << 24;
/// Added to I − H where the observed rows leave a covariate's effect open.
const JITTER: f64 = 1e-10;

/// Outputs that are missing in the same rows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pattern {
    /// Those rows.
    pub missing: Vec<usize>,
    /// The outputs.
    pub outputs: Vec<usize>,
}

/// The outputs, sorted by where they are NaN, in order of first appearance.
pub fn patterns(y: &Mat<f64>) -> Vec<Pattern> {
    let (mut known, mut patterns) = (HashMap::new(), Vec::new());
    for j in 0..y.ncols() {
        let cells = column(y, j).iter().enumerate();
        let missing = Vec::from_iter(cells.filter(|cell| cell.1.is_nan()).map(|cell| cell.0));
        let index = *known.entry(missing).or_insert_with_key(|missing| {
            patterns.push(Pattern { missing: missing.clone(), outputs: Vec::new() });
            patterns.len() - 1
        });
        patterns[index].outputs.push(j);
    }
    patterns
}

/// Fills the rows S of a column v so that ridge fits them exactly. They then have no influence, and
/// the fit to all rows is the fit to the others. With H the hat matrix and `M = I − H`, that adds
///
/// ```text
/// −(M_SS)⁻¹ (Mv)_S
/// ```
#[derive(Debug)]
pub struct Gaps {
    /// Bᵀ, where B holds the unpenalised directions and then U, so that `H = B diag(kept) Bᵀ`.
    basis: Mat<f64>,
    eigenvalues: Vec<f64>,
}

/// H at one total penalty.
pub struct Hat {
    /// The R with `H = RᵀR`.
    root: Mat<f64>,
    /// H itself, where so many patterns need a part of it that forming it pays.
    whole: Option<Mat<f64>>,
}

/// `M_SS` for one set S of missing rows, factored.
pub struct Missing {
    cholesky: Cholesky,
    /// With more missing rows than directions, the factor is that of Woodbury's smaller system, and
    /// these are the columns S of R.
    root: Option<Mat<f64>>,
}

impl Gaps {
    /// For real rows with these unpenalised directions, and U and D² of what they leave of the inputs.
    pub fn new(unpenalised: MatRef<'_, f64>, left: MatRef<'_, f64>, eigenvalues: &[f64]) -> Self {
        let free = vec![f64::INFINITY; unpenalised.ncols()];
        Self {
            basis: stack(&[unpenalised.transpose(), left.transpose()]),
            eigenvalues: [&free, eigenvalues].concat(),
        }
    }

    /// H at a positive or infinite total penalty, for patterns with so many missing rows each.
    pub fn hat(&self, total_penalty: f64, sizes: impl Iterator<Item = usize>) -> Hat {
        let root_of =
            |&e: &f64| if e.is_infinite() { 1.0 } else { (e / (e + total_penalty)).sqrt() };
        let root =
            scaled_rows(self.basis.as_ref(), &Vec::from_iter(self.eigenvalues.iter().map(root_of)));
        let (k, n) = root.shape();
        let needed: usize = sizes.filter(|&size| size <= k).map(|size| size * (size + 16)).sum();
        let whole = (needed > n * n && n * n <= MAX_HAT_CELLS).then(|| gram(root.as_ref()));
        Hat { root, whole }
    }
}

impl Hat {
    /// `Mv` for each column v.
    pub fn residuals(&self, columns: MatRef<'_, f64>) -> Mat<f64> {
        let mut residuals = copy(columns);
        match &self.whole {
            Some(hat) if hat.nrows() < 2 * self.root.nrows() => {
                multiply_add(residuals.as_mut(), hat.as_ref(), columns, -1.0)
            }
            _ => {
                let along = product(self.root.as_ref(), columns);
                multiply_add(residuals.as_mut(), self.root.transpose(), along.as_ref(), -1.0);
            }
        }
        residuals
    }

    /// Factors `M_SS` for these rows.
    ///
    /// # Errors
    /// If it is far from positive definite, which only values that are not finite bring about.
    pub fn missing(&self, rows: &[usize]) -> Result<Missing, DesignError> {
        let is_smaller = rows.len() <= self.root.nrows();
        if let Some(hat) = self.whole.as_ref().filter(|_| is_smaller) {
            return Ok(Missing { cholesky: factor_complement(hat, rows)?, root: None });
        }
        let root = select_columns(self.root.as_ref(), rows);
        let hat = gram(if is_smaller { root.as_ref() } else { root.transpose() });
        let cholesky = factor_complement(&hat, &Vec::from_iter(0..hat.nrows()))?;
        Ok(Missing { cholesky, root: (!is_smaller).then_some(root) })
    }
}

impl Missing {
    /// `(M_SS)⁻¹` times the missing rows of some [residuals](Hat::residuals). That is what to take
    /// from those rows, and its product with the residuals is what `vᵀMv` then falls by.
    pub fn excess(&self, residuals: &Mat<f64>) -> Mat<f64> {
        let Some(root) = &self.root else { return self.cholesky.solve(residuals.as_ref()) };
        let along = self.cholesky.solve(product(root.as_ref(), residuals.as_ref()).as_ref());
        residuals + product(root.transpose(), along.as_ref())
    }

    /// `ln det M_SS`, by which the observed rows' `ln det K` differs from that of all rows.
    pub fn ln_det(&self) -> f64 {
        self.cholesky.ln_det()
    }
}

/// Factors these rows and columns of `I − hat`.
fn factor_complement(hat: &Mat<f64>, rows: &[usize]) -> Result<Cholesky, DesignError> {
    let mut jitter = 0.0;
    loop {
        let mut lower = twolayer_linalg::zeros(rows.len(), rows.len());
        for (k, &j) in rows.iter().enumerate() {
            let (source, entries) =
                (column(hat, j), &mut twolayer_linalg::column_mut(&mut lower, k)[k..]);
            entries.iter_mut().zip(&rows[k..]).for_each(|(entry, &i)| *entry = -source[i]);
        }
        match Cholesky::in_place(lower, |_| 1.0 + jitter) {
            Ok(cholesky) if jitter > 0.0 || cholesky.least_pivot() > JITTER => return Ok(cholesky),
            // Directions from a Gram matrix are not quite orthogonal, which can call for more.
            Err(error) if jitter > 1e-3 => return Err(error.into()),
            _ => jitter = JITTER.max(100.0 * jitter),
        }
    }
}
