use std::cell::RefCell;
use std::ops::ControlFlow;

use faer::{Mat, MatMut, MatRef, Scale};
use twolayer_criterion::{Regularization, RowSpaceCriterion};
use twolayer_linalg::{
    check_finite, copy, gaussian, gram, multiply_add, product, reciprocals, scaled_columns,
    semidefinite_root, stream, thin_svd, zeros,
};
use twolayer_optim::Langevin;
use twolayer_spectral::Design;

use crate::error::{check_positive, check_size};
use crate::{Estimator, FitError, LinearModel};

/// Where the first layer starts. Both choices start at the ridge estimator.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    /// `W₀ = I`: d hidden units, as in the paper.
    Identity,
    /// `W₀ = Vᵀ`: a hidden unit for each direction of the row space of X. The cost of a step then
    /// does not grow with d.
    RowSpace,
}

/// Two-layer ridge whose first layer is trained on R(W) by Langevin dynamics (Suzuki, section 5).
///
/// With `X = UDVᵀ`, R depends only on `Z = WV`, so only Z is stepped. The rest of W has no gradient
/// but does change predictions; the noise that it gathers is added once. The result has the law of
/// the paper's iteration on the whole of W, and no d × d matrix is formed on wide data.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct LangevinTrained {
    /// λ and σ′².
    pub regularization: Regularization,
    /// η, β and the number of steps.
    pub dynamics: Langevin,
    /// W₀.
    pub start: Start,
    /// The seed of the noise.
    pub seed: u64,
}

/// The iterate with the least R.
#[derive(Debug, Clone)]
pub struct LangevinFit {
    /// Its model.
    pub model: LinearModel,
    /// The number of steps that led to it.
    pub step: usize,
    /// Its R(W).
    pub criterion: f64,
    /// With W held fixed, the map from `UᵀY` to the coefficients of the design's inputs.
    pub smoother: Mat<f64>,
}

/// What an observer of Langevin training sees, at the start and after every step.
pub struct LangevinCheckpoint<'a> {
    /// The number of steps taken.
    pub step: usize,
    /// R(W).
    pub criterion: f64,
    z: MatRef<'a, f64>,
    run: &'a Run<'a>,
}

impl LangevinCheckpoint<'_> {
    /// The model at this step.
    ///
    /// # Errors
    /// If its coefficients overflow.
    pub fn model(&self) -> Result<LinearModel, FitError> {
        self.run.model(&self.run.smoother(self.z, self.step)?)
    }
}

impl LangevinTrained {
    /// Suzuki's experiment: σ′² = 2, η = 0.1, β = 10⁵ and 500 steps. The paper leaves λ and W₀
    /// open; λ = 1 and W₀ = I give the curves that it describes.
    pub const PAPER: Self = Self {
        regularization: Regularization { penalty: 1.0, dof_weight: 2.0 },
        dynamics: Langevin::PAPER,
        start: Start::Identity,
        seed: 0,
    };

    /// Trains until the steps run out or `observe` breaks.
    ///
    /// # Errors
    /// If `y` does not suit the design, a constant is out of range, or training diverges.
    pub fn train(
        &self,
        design: &Design,
        y: MatRef<'_, f64>,
        observe: impl FnMut(LangevinCheckpoint<'_>) -> ControlFlow<()>,
    ) -> Result<LangevinFit, FitError> {
        Ok(Run::new(self, design, y, None)?.minimize(observe)?.0)
    }

    /// Trains from the given W₀, if any, in place of `start`, and also returns the W of the fit.
    /// W₀ has d columns and any number of rows.
    ///
    /// # Errors
    /// As [`LangevinTrained::train`], or if W₀ is empty, is not finite or has another width.
    pub fn train_layer(
        &self,
        design: &Design,
        y: MatRef<'_, f64>,
        first_layer: Option<MatRef<'_, f64>>,
        observe: impl FnMut(LangevinCheckpoint<'_>) -> ControlFlow<()>,
    ) -> Result<(LangevinFit, Mat<f64>), FitError> {
        if let Some(layer) = first_layer {
            check_size("the width of the first layer", layer.ncols(), design.n_features())?;
            check_positive("the height of the first layer", layer.nrows() as f64)?;
            check_finite(layer)?;
        }
        let run = Run::new(self, design, y, first_layer)?;
        let (fit, z) = run.minimize(observe)?;
        let layer = run.first_layer(z.as_ref(), fit.step)?;
        Ok((fit, layer))
    }
}

impl Estimator for LangevinTrained {
    fn fit(&self, design: &Design, y: MatRef<'_, f64>) -> Result<LinearModel, FitError> {
        Ok(self.train(design, y, |_| ControlFlow::Continue(()))?.model)
    }
}

/// What turns an iterate Z into a model.
struct Run<'a> {
    settings: &'a LangevinTrained,
    design: &'a Design,
    /// W₀, if the caller gave one.
    given_start: Option<MatRef<'a, f64>>,
    criterion: RefCell<RowSpaceCriterion>,
    /// The criterion's basis of the row space, written V below.
    basis: Mat<f64>,
    /// Transposed, it takes `UᵀY` to the least-squares coefficients in that basis.
    inverse: Mat<f64>,
    /// `UᵀY`.
    coordinates: Mat<f64>,
    output_means: Vec<f64>,
}

impl<'a> Run<'a> {
    fn new(
        settings: &'a LangevinTrained,
        design: &'a Design,
        y: MatRef<'_, f64>,
        given_start: Option<MatRef<'a, f64>>,
    ) -> Result<Self, FitError> {
        let criterion = RowSpaceCriterion::new(design, y, settings.regularization)?;
        let (outputs, svd) = (design.outputs(y)?, design.svd()?);
        let rank = svd.values.len();
        let inverse = scaled_columns(Mat::identity(rank, rank).as_ref(), &reciprocals(&svd.values));
        Ok(Self {
            settings,
            design,
            given_start,
            basis: criterion.basis(svd.right.as_ref()),
            inverse: criterion.basis(inverse.as_ref()),
            coordinates: product(svd.left.transpose(), outputs.values.as_ref()),
            criterion: RefCell::new(criterion),
            output_means: outputs.means,
        })
    }

    /// The fit with the least R, and its Z.
    fn minimize(
        &self,
        mut observe: impl FnMut(LangevinCheckpoint<'_>) -> ControlFlow<()>,
    ) -> Result<(LangevinFit, Mat<f64>), FitError> {
        let LangevinTrained { dynamics, start, seed, .. } = *self.settings;
        let rank = self.basis.ncols();
        let start = match (self.given_start, start) {
            (Some(layer), _) => product(layer, self.basis.as_ref()),
            (None, Start::Identity) => self.basis.clone(),
            (None, Start::RowSpace) => Mat::identity(rank, rank),
        };
        let mut objective = |z: MatRef<'_, f64>, gradient: MatMut<'_, f64>| {
            self.criterion.borrow_mut().evaluate(z, gradient).unwrap_or(f64::NAN)
        };
        let best = dynamics.minimize(&mut objective, start, &mut stream(seed, 0), |at| {
            observe(LangevinCheckpoint {
                step: at.step,
                criterion: at.value,
                z: at.point,
                run: self,
            })
        })?;
        let smoother = self.smoother(best.point.as_ref(), best.step)?;
        let model = self.model(&smoother)?;
        Ok((LangevinFit { model, step: best.step, criterion: best.value, smoother }, best.point))
    }

    fn smoother(&self, z: MatRef<'_, f64>, step: usize) -> Result<Mat<f64>, FitError> {
        let map = self.criterion.borrow_mut().second_layer_map(z)?;
        let weights = product(map.as_ref(), self.inverse.transpose());
        Ok(product(self.back_projection(z, step)?.as_ref(), weights.as_ref()))
    }

    fn model(&self, smoother: &Mat<f64>) -> Result<LinearModel, FitError> {
        let coefficients = product(smoother.as_ref(), self.coordinates.as_ref());
        LinearModel::on_design(self.design, coefficients, self.output_means.clone())
    }

    /// `WᵀZ = V ZᵀZ + (I − VVᵀ)(W₀ + τN)ᵀZ`, where τN is the noise gathered so far. The rows of
    /// NᵀZ are independent, with covariance ZᵀZ.
    fn back_projection(&self, z: MatRef<'_, f64>, step: usize) -> Result<Mat<f64>, FitError> {
        let basis = self.basis.as_ref();
        let (d, rank) = basis.shape();
        let mut along_basis = gram(z);
        let mut result = zeros(d, rank);
        if rank < d {
            match self.given_start {
                Some(layer) => multiply_add(result.as_mut(), layer.transpose(), z, 1.0),
                None if self.settings.start == Start::Identity => result.copy_from(z),
                None => {}
            }
            let noise = self.noise_along_z();
            let root = semidefinite_root(along_basis.as_ref())?;
            let spread = self.settings.dynamics.diffusion(step);
            multiply_add(result.as_mut(), noise.as_ref(), root.transpose(), spread);
            multiply_add(along_basis.as_mut(), basis.transpose(), result.as_ref(), -1.0);
        }
        multiply_add(result.as_mut(), basis, along_basis.as_ref(), 1.0);
        Ok(result)
    }

    /// The G of `NᵀZ = GFᵀ`, where `FFᵀ = ZᵀZ`.
    fn noise_along_z(&self) -> Mat<f64> {
        gaussian(self.basis.nrows(), self.basis.ncols(), &mut stream(self.settings.seed, 1))
    }

    /// `W = ZVᵀ + (W₀ + τN)(I − VVᵀ)`, with the N that [`Run::back_projection`] implies. If
    /// `Z = OFᵀ` for an orthonormal O, that is `OGᵀ` plus fresh noise orthogonal to O.
    fn first_layer(&self, z: MatRef<'_, f64>, step: usize) -> Result<Mat<f64>, FitError> {
        let basis = self.basis.as_ref();
        let (d, rank) = basis.shape();
        let mut layer = match self.given_start {
            Some(layer) => copy(layer),
            None if self.settings.start == Start::Identity => Mat::identity(d, d),
            None => copy(basis.transpose()),
        };
        let spread = self.settings.dynamics.diffusion(step);
        if spread > 0.0 && 0 < rank && rank < d {
            let root = semidefinite_root(gram(z).as_ref())?;
            let polar = thin_svd(product(z, root.as_ref()).as_ref())?;
            let mut noise = gaussian(z.nrows(), d, &mut stream(self.settings.seed, 2));
            let mut along_z = product(polar.right.transpose(), self.noise_along_z().transpose());
            multiply_add(along_z.as_mut(), polar.left.transpose(), noise.as_ref(), -1.0);
            multiply_add(noise.as_mut(), polar.left.as_ref(), along_z.as_ref(), 1.0);
            layer += noise * Scale(spread);
        }
        let change = z - product(layer.as_ref(), basis);
        multiply_add(layer.as_mut(), change.as_ref(), basis.transpose(), 1.0);
        Ok(layer)
    }
}
