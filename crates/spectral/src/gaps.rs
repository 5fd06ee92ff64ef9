//! Ridge on the observed rows of an output, from the decomposition of all rows.

use std::collections::HashMap;

use faer::{Mat, MatRef};
use twolayer_linalg::{
    Cholesky, gram, multiply_add, product, scale_columns, scale_rows, scaled_columns, scaled_rows,
    select_rows, stack,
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
    /// B: the unpenalised directions and then U, so that `H = B diag(kept) Bᵀ`.
    basis: Mat<f64>,
    eigenvalues: Vec<f64>,
    /// H at some total penalties.
    hats: Vec<(f64, Mat<f64>)>,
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
        let mut gaps = Self { basis: basis.transpose().to_owned(), eigenvalues, hats: Vec::new() };
        let (k, n) = basis.shape();
        let needed: usize = patterns.iter().map(|p| p.missing.len().min(k).pow(2)).sum();
        if needed > n * n && n * n * total_penalties.len() <= MAX_HAT_CELLS {
            let hat = |&t: &f64| (t, gram(scaled_rows(basis.as_ref(), &gaps.roots(t)).as_ref()));
            gaps.hats = total_penalties.iter().map(hat).collect();
        }
        Ok(gaps)
    }

    /// `Bᵀv` for each column v.
    pub fn coordinates(&self, columns: MatRef<'_, f64>) -> Mat<f64> {
        product(self.basis.transpose(), columns)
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
        let rows = select_rows(self.basis.as_ref(), missing);
        // With more missing rows than directions, Woodbury's identity gives the smaller system.
        let moments = (rows.nrows() > rows.ncols()).then(|| gram(rows.as_ref()));
        move |total_penalty| {
            let (roots, mut residuals) = (self.roots(total_penalty), present.to_owned());
            let fitted = scaled_rows(coordinates, &self.kept_fractions(total_penalty));
            multiply_add(residuals.as_mut(), rows.as_ref(), fitted.as_ref(), -1.0);
            let (solved, ln_det) = if let Some(moments) = &moments {
                let mut hat = scaled_rows(moments.as_ref(), &roots);
                scale_columns(hat.as_mut(), &roots);
                let cholesky = factor_complement(&hat)?;
                let mut along = product(rows.transpose(), residuals.as_ref());
                scale_rows(along.as_mut(), &roots);
                let along = scaled_rows(cholesky.solve(along.as_ref()).as_ref(), &roots);
                (&residuals + product(rows.as_ref(), along.as_ref()), cholesky.ln_det())
            } else {
                let size = missing.len();
                let hat = match self.hats.iter().find(|(known, _)| *known == total_penalty) {
                    Some((_, hat)) => {
                        Mat::from_fn(size, size, |a, b| hat[(missing[a], missing[b])])
                    }
                    None => gram(scaled_columns(rows.as_ref(), &roots).transpose()),
                };
                let cholesky = factor_complement(&hat)?;
                (cholesky.solve(residuals.as_ref()), cholesky.ln_det())
            };
            Ok(Completion { change: -solved, residuals, ln_det })
        }
    }
}

/// Factors `I − hat`.
fn factor_complement(hat: &Mat<f64>) -> Result<Cholesky, DesignError> {
    let size = hat.nrows();
    let (mut cholesky, mut jitter) = (Cholesky::with_size(size), 0.0);
    loop {
        let factored = cholesky.refactor(|mut storage| {
            faer::zip!(&mut storage, hat).for_each(|faer::unzip!(to, from)| *to = -from);
            (0..size).for_each(|i| storage[(i, i)] += 1.0 + jitter);
        });
        match factored {
            Ok(()) if jitter > 0.0 || cholesky.least_pivot() > JITTER => return Ok(cholesky),
            // Directions from a Gram matrix are not quite orthogonal, which can call for more.
            Err(error) if jitter > 1e-3 => return Err(error.into()),
            _ => jitter = JITTER.max(100.0 * jitter),
        }
    }
}
