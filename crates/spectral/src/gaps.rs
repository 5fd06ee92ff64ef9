//! Ridge on the observed rows of an output, from the decomposition of all rows.

use std::collections::HashMap;
use std::sync::OnceLock;

use faer::{Mat, MatRef};
use twolayer_linalg::{
    Cholesky, column, copy, gram, multiply_add, product, scale_columns, scale_rows, scaled_rows,
    select_columns, stack,
};

use crate::{Design, DesignError};

/// Hat matrices are formed ahead while they have no more entries than this in all.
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
pub fn patterns(y: MatRef<'_, f64>) -> Vec<Pattern> {
    let (mut known, mut patterns) = (HashMap::new(), Vec::new());
    for (j, column) in y.col_iter().enumerate() {
        let missing: Vec<usize> = (0..y.nrows()).filter(|&i| column[i].is_nan()).collect();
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
    /// H at some total penalties, once it is needed.
    hats: Vec<(f64, OnceLock<Mat<f64>>)>,
}

/// What [`Gaps::complete`] finds at one penalty.
#[derive(Debug)]
pub struct Completion {
    /// What to add to the missing rows.
    pub change: Mat<f64>,
    /// `(Mv)_S`. Its product with the change is what `vᵀMv` changes by.
    pub residuals: Mat<f64>,
    /// `ln det M_SS`, by which the observed rows' `ln det K` differs from that of all rows.
    pub ln_det: f64,
}

impl Gaps {
    /// For the design of a [`Sample`](crate::Sample) of real rows. It prepares for these patterns
    /// at these penalties, and answers for any.
    ///
    /// # Errors
    /// As [`Design::svd`].
    pub fn new(
        design: &Design,
        patterns: &[Pattern],
        total_penalties: &[f64],
    ) -> Result<Self, DesignError> {
        let unpenalised = design.unpenalised();
        let basis = stack(&[unpenalised.transpose(), design.left()?.transpose()]);
        let mut eigenvalues = vec![f64::INFINITY; unpenalised.ncols()];
        eigenvalues.extend(design.singular_values()?.iter().map(|s| s * s));
        let (k, n) = basis.shape();
        let mut gaps = Self { basis, eigenvalues, hats: Vec::new() };
        let needed: usize = patterns.iter().map(|p| p.missing.len().min(k).pow(2)).sum();
        if needed > n * n && n * n * total_penalties.len() <= MAX_HAT_CELLS {
            gaps.hats = total_penalties.iter().map(|&t| (t, OnceLock::new())).collect();
        }
        Ok(gaps)
    }

    /// `Bᵀv` for each column v.
    pub fn coordinates(&self, columns: MatRef<'_, f64>) -> Mat<f64> {
        product(self.basis.as_ref(), columns)
    }

    /// The fraction of each coordinate that ridge keeps, at a positive or infinite total penalty.
    pub fn kept_fractions(&self, total_penalty: f64) -> Vec<f64> {
        let kept = |&e: &f64| if e.is_infinite() { 1.0 } else { e / (e + total_penalty) };
        self.eigenvalues.iter().map(kept).collect()
    }

    fn roots(&self, total_penalty: f64) -> Vec<f64> {
        self.kept_fractions(total_penalty).into_iter().map(f64::sqrt).collect()
    }

    /// Completes columns, given their present values in the missing rows and their
    /// [coordinates](Gaps::coordinates), at each of the total penalties in turn.
    pub fn complete<'a>(
        &'a self,
        missing: &'a [usize],
        (present, coordinates): (MatRef<'a, f64>, MatRef<'a, f64>),
    ) -> impl Fn(f64) -> Result<Completion, DesignError> + 'a {
        let rows = select_columns(self.basis.as_ref(), missing);
        // With more missing rows than directions, Woodbury's identity gives the smaller system.
        let moments = (rows.ncols() > rows.nrows()).then(|| gram(rows.transpose()));
        move |total_penalty| {
            let mut residuals = copy(present);
            let fitted = scaled_rows(coordinates, &self.kept_fractions(total_penalty));
            multiply_add(residuals.as_mut(), rows.transpose(), fitted.as_ref(), -1.0);
            let (solved, ln_det) = if let Some(moments) = &moments {
                let roots = self.roots(total_penalty);
                let mut hat = scaled_rows(moments.as_ref(), &roots);
                scale_columns(hat.as_mut(), &roots);
                let cholesky = factor_complement(&hat, &Vec::from_iter(0..hat.nrows()))?;
                let mut along = product(rows.as_ref(), residuals.as_ref());
                scale_rows(along.as_mut(), &roots);
                let along = scaled_rows(cholesky.solve(along.as_ref()).as_ref(), &roots);
                (&residuals + product(rows.transpose(), along.as_ref()), cholesky.ln_det())
            } else {
                let hat_of = |rows: &Mat<f64>| {
                    gram(scaled_rows(rows.as_ref(), &self.roots(total_penalty)).as_ref())
                };
                let cholesky = match self.hats.iter().find(|(known, _)| *known == total_penalty) {
                    Some((_, hat)) => {
                        // Not `get_or_init`, which could wait for a thread that waits for this one.
                        hat.get().is_none().then(|| hat.set(hat_of(&self.basis)));
                        factor_complement(hat.wait(), missing)?
                    }
                    None => factor_complement(&hat_of(&rows), &Vec::from_iter(0..missing.len()))?,
                };
                (cholesky.solve(residuals.as_ref()), cholesky.ln_det())
            };
            Ok(Completion { change: -solved, residuals, ln_det })
        }
    }
}

/// Factors these rows and columns of `I − hat`.
fn factor_complement(hat: &Mat<f64>, rows: &[usize]) -> Result<Cholesky, DesignError> {
    let size = rows.len();
    let (mut cholesky, mut jitter) = (Cholesky::with_size(size), 0.0);
    loop {
        let factored = cholesky.refactor(|mut storage| {
            for (b, &j) in rows.iter().enumerate() {
                let (source, lower) =
                    (column(hat, j), storage.as_mut().col_mut(b).subrows_mut(b, size - b));
                lower.iter_mut().zip(&rows[b..]).for_each(|(entry, &i)| *entry = -source[i]);
                storage[(b, b)] += 1.0 + jitter;
            }
        });
        match factored {
            Ok(()) if jitter > 0.0 || cholesky.least_pivot() > JITTER => return Ok(cholesky),
            // Directions from a Gram matrix are not quite orthogonal, which can call for more.
            Err(error) if jitter > 1e-3 => return Err(error.into()),
            _ => jitter = JITTER.max(100.0 * jitter),
        }
    }
}
