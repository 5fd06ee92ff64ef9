use faer::Mat;
use rand::{Rng, RngExt};
use rand_distr::{ChiSquared, StandardNormal};
use twolayer_linalg::{gram, spread, symmetric_eigenvalues};

use crate::RmtError;
use crate::counting::{Counting, MAX_EXACT_LONG_SIDE, MAX_EXACT_SHORT_SIDE};
use crate::numerics::gauss_legendre;

/// The M × M matrix `WᵀW`, where W is L × M and standard normal. It has min(L, M) non-zero
/// eigenvalues, whose law does not change when L and M are exchanged.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Wishart {
    rows: usize,
    columns: usize,
}

impl Wishart {
    /// The law with L = `rows` degrees of freedom and size M = `columns`.
    ///
    /// # Errors
    /// If either is zero.
    pub fn new(rows: usize, columns: usize) -> Result<Self, RmtError> {
        if rows.min(columns) == 0 {
            Err(RmtError::Empty { rows, columns })
        } else {
            Ok(Self { rows, columns })
        }
    }

    /// Draws the non-zero eigenvalues, largest first, from the bidiagonal model. The cost does not
    /// depend on max(L, M).
    pub fn sample_eigenvalues<R: Rng + ?Sized>(&self, rng: &mut R) -> Vec<f64> {
        let (long, short) = self.sides();
        // Only the lower triangle is read.
        let mut tridiagonal = Mat::zeros(short, short);
        for i in 0..short {
            let diagonal = chi_squared(long - i, rng);
            tridiagonal[(i, i)] += diagonal;
            if i + 1 < short {
                let below = chi_squared(short - 1 - i, rng);
                tridiagonal[(i + 1, i + 1)] = below;
                tridiagonal[(i + 1, i)] = (diagonal * below).sqrt();
            }
        }
        symmetric_eigenvalues(tridiagonal.as_ref()).expect("the matrix is finite")
    }

    /// The exact mean of each non-zero eigenvalue, largest first: `E λₖ = ∫ P(n(t) ≥ k) dt`, where
    /// n(t) counts the eigenvalues above t.
    ///
    /// # Errors
    /// Beyond [`MAX_EXACT_SHORT_SIDE`] or [`MAX_EXACT_LONG_SIDE`].
    pub fn eigenvalue_means(&self) -> Result<Vec<f64>, RmtError> {
        let (counting, short) = (self.counting()?, self.sides().1);
        // In s = √t the eigenvalues are evenly spread, and the integrand is smooth at zero.
        let (low, high) = self.singular_value_range();
        let nodes = gauss_legendre(4 * short + 80, low, high);
        let laws = spread(nodes.len(), |i| counting.probabilities(nodes[i].0.powi(2)));
        let mut means = vec![low * low; short];
        for ((s, weight), probabilities) in nodes.iter().zip(laws) {
            let mut at_least = 0.0;
            for (mean, probability) in means.iter_mut().zip(&probabilities[1..]).rev() {
                at_least += probability;
                *mean += 2.0 * s * weight * at_least;
            }
        }
        Ok(means)
    }

    /// Ma's centre μ and scale τ, with which `(λ₁ − μ)/τ` is close to
    /// [`TracyWidom`](crate::TracyWidom):
    ///
    /// ```text
    /// μ = (p + q)²,   τ = (p + q)(1/p + 1/q)^⅓,   p = √(L − ½),   q = √(M − ½)
    /// ```
    pub fn tracy_widom_scaling(&self) -> (f64, f64) {
        let [p, q] = [self.rows, self.columns].map(|side| (side as f64 - 0.5).sqrt());
        ((p + q).powi(2), (p + q) * (p.recip() + q.recip()).cbrt())
    }

    /// An interval that holds every singular value of W, but for a negligible probability.
    pub(crate) fn singular_value_range(&self) -> (f64, f64) {
        let [p, q] = [self.rows, self.columns].map(|side| (side as f64).sqrt());
        (((p - q).abs() - 7.0).max(0.0), p + q + 7.0)
    }

    fn sides(&self) -> (usize, usize) {
        (self.rows.max(self.columns), self.rows.min(self.columns))
    }

    pub(crate) fn counting(&self) -> Result<Counting, RmtError> {
        let (long, short) = self.sides();
        if short > MAX_EXACT_SHORT_SIDE || long > MAX_EXACT_LONG_SIDE {
            return Err(RmtError::TooLarge { rows: self.rows, columns: self.columns });
        }
        Ok(Counting::new(long, short))
    }
}

/// Draws the matrix by Bartlett's decomposition.
impl rand::distr::Distribution<Mat<f64>> for Wishart {
    fn sample<R: Rng + ?Sized>(&self, rng: &mut R) -> Mat<f64> {
        let root = Mat::from_fn(self.sides().1, self.columns, |i, j| match i.cmp(&j) {
            std::cmp::Ordering::Less => rng.sample(StandardNormal),
            std::cmp::Ordering::Equal => chi_squared(self.rows - i, rng).sqrt(),
            std::cmp::Ordering::Greater => 0.0,
        });
        gram(root.as_ref())
    }
}

fn chi_squared<R: Rng + ?Sized>(degrees_of_freedom: usize, rng: &mut R) -> f64 {
    rng.sample(ChiSquared::new(degrees_of_freedom as f64).expect("at least one degree of freedom"))
}
