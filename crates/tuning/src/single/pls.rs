//! Partial least squares from the normal equations alone, with one product by their matrix for each
//! component: the kernel algorithms of Lindgren, Geladi and Wold (1993) and of Rännar et al. (1994).

use faer::{Mat, Scale};
use twolayer_linalg::{leading_eigenvector, multiply_add, product, zeros};
use twolayer_spectral::Frame;

use crate::error::Result;

/// The covariances are formed afresh whenever subtraction has left this share of them.
const LEAST_UPDATED_SHARE: f64 = 1e-4;

/// Components whose scores in the training rows are orthonormal, strongest first.
pub(crate) struct Components {
    /// How many were asked for. There are fewer if fewer give the least-squares fit.
    pub(super) asked: usize,
    /// The solution of the normal equations that gives each one's scores.
    pub(crate) solutions: Mat<f64>,
    /// What each adds to each output.
    pub(super) loadings: Mat<f64>,
    /// What the solutions belong to, unless it is the fold's spectrum.
    pub(super) frame: Option<Frame>,
}

/// The matrix A of the normal equations, as a product with it.
pub(crate) struct Normal<'n> {
    pub(crate) times: &'n dyn Fn(&Mat<f64>) -> Mat<f64>,
    /// Whether it is XXᵀ, and not XᵀX.
    pub(crate) is_dual: bool,
    /// The size below which its eigenvalues are rounding.
    pub(crate) floor: f64,
}

impl Normal<'_> {
    /// `YᵀXXᵀY` from a right side, and in the dual form `XXᵀY`.
    fn covariances(&self, right: &Mat<f64>) -> (Mat<f64>, Option<Mat<f64>>) {
        let image = self.is_dual.then(|| (self.times)(right));
        (product(right.transpose(), image.as_ref().unwrap_or(right).as_ref()), image)
    }

    /// At most so many components, from the right side of the equations.
    pub(crate) fn components(&self, right: &Mat<f64>, asked: usize) -> Result<Components> {
        let (size, scale) = (right.nrows(), right.norm_max().max(f64::MIN_POSITIVE));
        let mut rest = right * Scale(scale.recip());
        let trace = |matrix: &Mat<f64>| matrix.diagonal().column_vector().sum();
        let (mut covariances, mut rest_image) = self.covariances(&rest);
        let (at_first, mut when_formed) = (trace(&covariances), trace(&covariances));
        let (mut solutions, mut images, mut loadings, mut count) =
            (zeros(size, asked), zeros(size, asked), zeros(asked, right.ncols()), 0);
        while count < asked.min(size)
            && trace(&covariances) > if self.floor > 0.0 { 1e-26 } else { 1e-60 } * at_first
        {
            let mixture = leading_eigenvector(covariances.as_ref())?;
            let mut solution = product(rest.as_ref(), mixture.as_ref());
            let mut image = rest_image.as_ref().map_or_else(
                || (self.times)(&solution),
                |all| product(all.as_ref(), mixture.as_ref()),
            );
            // The product of two components' scores is that of their images in the dual form, and
            // that of one's image with the other's solution in the primal form.
            let before = solution.norm_l2();
            for _ in 0..2 {
                let along = product(
                    images.subcols(0, count).transpose(),
                    if self.is_dual { &image } else { &solution }.as_ref(),
                );
                multiply_add(solution.as_mut(), solutions.subcols(0, count), along.as_ref(), -1.0);
                multiply_add(image.as_mut(), images.subcols(0, count), along.as_ref(), -1.0);
            }
            let form = image.col(0).transpose() * solution.col(0);
            let norm = if self.is_dual { image.norm_l2() } else { form.sqrt() };
            if !(form > self.floor * solution.squared_norm_l2()
                && solution.norm_l2() > 1e-10 * before
                && norm > f64::MIN_POSITIVE)
            {
                break;
            }
            let [solution, image] = [solution, image].map(|vector| vector * Scale(norm.recip()));
            let loading =
                product(if self.is_dual { &image } else { &solution }.transpose(), rest.as_ref());
            let twice = if self.is_dual { (self.times)(&image) } else { image.clone() };
            let mut change = product(rest.transpose(), twice.as_ref());
            change -= loading.transpose() * Scale(0.5 * (image.col(0).transpose() * twice.col(0)));
            multiply_add(covariances.as_mut(), change.as_ref(), loading.as_ref(), -1.0);
            multiply_add(covariances.as_mut(), loading.transpose(), change.transpose(), -1.0);
            multiply_add(rest.as_mut(), image.as_ref(), loading.as_ref(), -1.0);
            rest_image
                .iter_mut()
                .for_each(|all| multiply_add(all.as_mut(), twice.as_ref(), loading.as_ref(), -1.0));
            if trace(&covariances) < LEAST_UPDATED_SHARE * when_formed {
                (covariances, rest_image) = self.covariances(&rest);
                when_formed = trace(&covariances);
            }
            solutions.subcols_mut(count, 1).copy_from(solution);
            images.subcols_mut(count, 1).copy_from(image);
            loadings.subrows_mut(count, 1).copy_from(loading * Scale(scale));
            count += 1;
        }
        solutions.truncate(size, count);
        loadings.truncate(count, right.ncols());
        Ok(Components { asked, solutions, loadings, frame: None })
    }
}
