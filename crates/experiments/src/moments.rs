//! One trial of Fukumizu's maximum likelihood estimator, for many sizes and targets at once.
//!
//! Let E be least squares on the noise alone, and V the H leading eigenvectors of
//! `YᵀX(XᵀX)⁻¹XᵀY`. The fit to the target B is `(B + E)VVᵀ`, which misses it by
//! `‖EV‖² + ‖B(I − VVᵀ)‖²`. So nothing larger than M × M is decomposed.

use anyhow::Result;
use faer::{Mat, MatRef, mat};
use twolayer_data::{InputLaw, Problem};
use twolayer_linalg::{Cholesky, Stream, gram, product, symmetric_eigen};
use twolayer_theory::fukumizu::Shape;

use crate::network::{INPUT_VARIANCE, target};

/// The sufficient statistics of the inputs and the noise. One draw serves every target, and every
/// smaller number of inputs, which makes curves smooth.
pub(crate) struct Moments {
    /// `XᵀX = CCᵀ`.
    inputs: Mat<f64>,
    /// Xᵀ times the noise.
    noise: Mat<f64>,
    /// C. It is lower triangular, so its corners serve the first inputs.
    root: Mat<f64>,
    /// `C⁻¹ noise`.
    white: Mat<f64>,
}

/// The same for the first few inputs.
pub(crate) struct Fits<'a> {
    moments: &'a Moments,
    /// `EᵀXᵀXE`.
    fitted_noise: Mat<f64>,
    /// `EᵀE`.
    missed: Mat<f64>,
}

impl Moments {
    pub(crate) fn draw(shape: Shape, law: InputLaw, rng: &mut Stream) -> Result<Self> {
        let problem =
            Problem { law, ..Problem::fukumizu(shape.n_samples, target(shape, 0, 0.0)?)? };
        let sample = problem.sample_compressed(rng)?;
        Self::of(sample.x.as_ref(), sample.y.as_ref())
    }

    pub(crate) fn of(x: MatRef<'_, f64>, noise: MatRef<'_, f64>) -> Result<Self> {
        let (inputs, noise) = (gram(x), product(x.transpose(), noise));
        let cholesky = Cholesky::new(inputs.as_ref())?;
        let white = cholesky.whiten(noise.clone());
        Ok(Self { inputs, noise, white, root: cholesky.into_lower() })
    }

    pub(crate) fn on_first(&self, n_features: usize) -> Fits<'_> {
        let (l, m) = (n_features, self.white.ncols());
        let white = |k| &self.white.col_as_slice(k)[..l];
        let mut solved: Vec<f64> = (0..m).flat_map(white).copied().collect();
        for i in (0..l).rev() {
            let column = &self.root.col_as_slice(i)[i..l];
            for solved in solved.chunks_exact_mut(l) {
                solved[i] = (solved[i] - inner(&column[1..], &solved[i + 1..])) / column[0];
            }
        }
        Fits {
            moments: self,
            fitted_noise: Mat::from_fn(m, m, |j, k| inner(white(j), white(k))),
            missed: Mat::from_fn(m, m, |j, k| inner(&solved[j * l..][..l], &solved[k * l..][..l])),
        }
    }
}

impl Fits<'_> {
    /// The generalization error for each number of hidden units, on the diagonal [`target`] of this
    /// rank and strength.
    pub(crate) fn errors<const N: usize>(
        &self,
        (rank, strength): (usize, f64),
        hidden_units: [usize; N],
    ) -> Result<[f64; N]> {
        let (Moments { inputs, noise, .. }, m) = (self.moments, self.missed.ncols());
        let cross = |j: usize, k: usize| if j < rank { strength * noise[(j, k)] } else { 0.0 };
        let fitted = |j: usize, k: usize| {
            let signal = if j.max(k) < rank { strength * strength * inputs[(j, k)] } else { 0.0 };
            signal + cross(j, k) + cross(k, j) + self.fitted_noise[(j, k)]
        };
        let directions = match m {
            2 => plane_eigenvectors(fitted(0, 0), fitted(1, 0), fitted(1, 1)),
            _ => symmetric_eigen(Mat::from_fn(m, m, fitted).as_ref())?.vectors,
        };
        let cost = |k: usize, kept: bool| {
            let v = directions.col_as_slice(k);
            match kept {
                true => (0..m).map(|j| v[j] * inner(self.missed.col_as_slice(j), v)).sum(),
                false => strength * strength * inner(&v[..rank], &v[..rank]),
            }
        };
        Ok(hidden_units.map(|h| INPUT_VARIANCE * (0..m).map(|k| cost(k, k < h)).sum::<f64>()))
    }
}

/// Of `[a b; b d]`, largest first. The general routine would take most of a trial's time.
fn plane_eigenvectors(a: f64, b: f64, d: f64) -> Mat<f64> {
    let (sine, cosine) = ((2.0 * b).atan2(a - d) / 2.0).sin_cos();
    mat![[cosine, -sine], [sine, cosine]]
}

fn inner(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[cfg(test)]
mod tests {
    use twolayer_estimators::{Design, Estimator, ReducedRank};
    use twolayer_linalg::{gaussian, stream};

    use super::*;
    use crate::network::shape;

    #[test]
    fn the_errors_are_those_of_reduced_rank_fits_to_the_rows() {
        let rng = &mut stream(0, 0);
        for (l, m, rank, h) in
            [(7, 2, 0, 1), (4, 2, 1, 1), (5, 2, 2, 2), (6, 4, 1, 3), (3, 5, 2, 2)]
        {
            let (x, noise) = (gaussian(30, 7, rng), gaussian(30, m, rng));
            let moments = Moments::of(x.as_ref(), noise.as_ref()).unwrap();
            let [found] = moments.on_first(l).errors((rank, 0.7), [h]).unwrap();

            let (x, target) = (x.subcols(0, l), target(shape(30, l, m, h), rank, 0.7).unwrap());
            let y = product(x, target.as_ref()) + noise;
            let fit = ReducedRank::new(h).fit(&Design::new(x).unwrap(), y.as_ref()).unwrap();
            let expected = INPUT_VARIANCE * (fit.coefficients() - target).squared_norm_l2();
            assert!((found / expected - 1.0).abs() < 1e-10, "{found} against {expected}");
        }
    }
}
