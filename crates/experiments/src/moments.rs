//! One trial of Fukumizu's maximum likelihood estimator, for many sizes and targets at once.
//!
//! Let E be least squares on the noise alone, and V the H leading eigenvectors of
//! `YᵀX(XᵀX)⁻¹XᵀY`. The fit to the target B is `(B + E)VVᵀ`, which misses it by
//! `‖EV‖² + ‖B(I − VVᵀ)‖²`. So nothing larger than M × M is decomposed.

use anyhow::Result;
use faer::{Mat, MatRef};
use twolayer_data::{InputLaw, Problem};
use twolayer_linalg::{Cholesky, Stream, copy, gram, product, symmetric_eigen, zeros};
use twolayer_theory::fukumizu::Shape;

use crate::network::{INPUT_VARIANCE, target};

/// The sufficient statistics of the inputs and the noise. One draw serves every target, and every
/// smaller number of inputs, which makes curves smooth.
pub(crate) struct Moments {
    /// `XᵀX = CCᵀ`.
    inputs: Mat<f64>,
    /// Xᵀ times the noise.
    noise: Mat<f64>,
    /// C⁻ᵀ. It is triangular, so its corners serve the first inputs.
    unwhitener: Mat<f64>,
    /// `C⁻¹ noise`.
    white: Mat<f64>,
}

/// The same for the first few inputs.
pub(crate) struct Fits<'a> {
    moments: &'a Moments,
    n_features: usize,
    /// E.
    solved: Mat<f64>,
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
        let whitener = Cholesky::new(inputs.as_ref())?.whitener();
        let white = product(whitener.as_ref(), noise.as_ref());
        Ok(Self { inputs, noise, white, unwhitener: copy(whitener.transpose()) })
    }

    pub(crate) fn on_first(&self, n_features: usize) -> Fits<'_> {
        let (l, m) = self.white.shape();
        let (solved, fitted_noise, missed) = (zeros(l, m), zeros(m, m), zeros(m, m));
        let mut fits = Fits { moments: self, n_features: 0, solved, fitted_noise, missed };
        fits.grow_to(n_features);
        fits
    }
}

impl Fits<'_> {
    /// Takes in further inputs. Each adds a term of rank one to E and to `EᵀXᵀXE`.
    pub(crate) fn grow_to(&mut self, n_features: usize) {
        let Moments { white, unwhitener, .. } = self.moments;
        for k in 0..white.ncols() {
            let (solved, new) = (self.solved.col_as_slice_mut(k), self.n_features..n_features);
            for (i, weight) in new.clone().zip(&white.col_as_slice(k)[new.clone()]) {
                let terms = solved.iter_mut().zip(&unwhitener.col_as_slice(i)[..=i]);
                terms.for_each(|(sum, entry)| *sum += weight * entry);
            }
            let solved = |k| &self.solved.col_as_slice(k)[..n_features];
            let white = |k| &white.col_as_slice(k)[new.clone()];
            for j in 0..=k {
                let fitted = self.fitted_noise[(j, k)] + inner(white(j), white(k));
                let missed = inner(solved(j), solved(k));
                (self.fitted_noise[(j, k)], self.fitted_noise[(k, j)]) = (fitted, fitted);
                (self.missed[(j, k)], self.missed[(k, j)]) = (missed, missed);
            }
        }
        self.n_features = n_features;
    }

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
        let (plane, general);
        let direction: &dyn Fn(usize) -> _ = if m == 2 {
            plane = plane_eigenvectors(fitted(0, 0), fitted(1, 0), fitted(1, 1));
            &|k| plane[k].as_slice()
        } else {
            general = symmetric_eigen(Mat::from_fn(m, m, fitted).as_ref())?.vectors;
            &|k| general.col_as_slice(k)
        };
        let cost = |k: usize, kept: bool| {
            let v = direction(k);
            match kept {
                true => (0..m).map(|j| v[j] * inner(self.missed.col_as_slice(j), v)).sum(),
                false => strength * strength * inner(&v[..rank], &v[..rank]),
            }
        };
        Ok(hidden_units.map(|h| INPUT_VARIANCE * (0..m).map(|k| cost(k, k < h)).sum::<f64>()))
    }
}

/// Of `[a b; b d]`, largest first. The general routine would take most of a trial's time.
fn plane_eigenvectors(a: f64, b: f64, d: f64) -> [[f64; 2]; 2] {
    let half_gap = (a - d) / 2.0;
    let sum = half_gap.abs() + (half_gap * half_gap + b * b).sqrt();
    let scale = (sum * sum + b * b).sqrt().recip();
    let [x, y] = if a >= d { [sum, b] } else { [b, sum] }.map(|entry| scale * entry);
    [[x, y], [-y, x]]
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
            let mut fits = moments.on_first(2);
            fits.grow_to(l);
            let [found] = fits.errors((rank, 0.7), [h]).unwrap();

            let (x, target) = (x.subcols(0, l), target(shape(30, l, m, h), rank, 0.7).unwrap());
            let y = product(x, target.as_ref()) + noise;
            let fit = ReducedRank::new(h).fit(&Design::new(x).unwrap(), y.as_ref()).unwrap();
            let expected = INPUT_VARIANCE * (fit.coefficients() - target).squared_norm_l2();
            assert!((found / expected - 1.0).abs() < 1e-10, "{found} against {expected}");
        }
    }
}
