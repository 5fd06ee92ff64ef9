//! The factors of a linear model, from products with its training rows. `docs/factors.md` explains them.

use faer::{Mat, MatRef};
use twolayer_linalg::{
    Eigen, Qr, Svd, column, column_norms, copy, gaussian, gram, product, reciprocals, row_squares,
    scale_columns, scale_rows, scaled_columns, scaled_rows, stream, symmetric_eigen, thin_svd,
    zeros,
};
use twolayer_model::{FactorCurve, Factors, Model, ModelError};
use twolayer_spectral::{Dense, Sample};

use crate::{HeldOut, Losses};

/// A model keeps all of its factors if it can have no more than so many, and otherwise the leading ones.
const ALL_FACTORS: usize = 64;
const LEADING_FACTORS: usize = 32;
const POWER_STEPS: usize = 2;
/// A method with a rank keeps that many, up to this.
const MOST_COMPONENTS: usize = 256;
/// A factor with less than this share of the first one's size is rounding.
const LEAST_SIZE: f64 = 1e-11;

/// The components of PLS or of principal-component regression.
#[derive(Debug, Clone, Copy)]
pub struct Components<'c> {
    /// What takes the features to scores that are orthonormal over the training rows.
    pub rotations: MatRef<'c, f64>,
    /// What each feature was multiplied by before they were found.
    pub scales: &'c [f64],
    /// Whether they are those of PLS.
    pub have_vip: bool,
}

/// A linear model, with all the rows that it was fitted to.
pub struct Fitted<'f, 'a> {
    /// The model.
    pub model: &'f Model,
    /// Its training rows, without test rows.
    pub sample: &'f Sample<'a>,
}

impl Fitted<'_, '_> {
    /// The singular vectors of the fitted values. A method with a `rank` has no more than that, and
    /// takes the outputs in their own units, as it does in fitting. Otherwise each is standardised.
    ///
    /// # Errors
    /// If the fitted values overflow.
    pub fn singular_factors(&self, rank: Option<usize>) -> Result<Factors, ModelError> {
        let (d, m) = self.model.coefficients().shape();
        let most = d.min(m).min(self.sample.dof()).min(rank.unwrap_or(usize::MAX));
        let units = &rank.map_or_else(|| self.model.output_std_devs.clone(), |_| vec![1.0; m]);
        match (most, rank) {
            (0, _) => Ok(self.described(zeros(d, 0), zeros(self.sample.heights()[0], 0))),
            (..=ALL_FACTORS, _) | (..=MOST_COMPONENTS, Some(_)) => self.all_factors(most, units),
            (_, Some(_)) => self.leading_factors(MOST_COMPONENTS, units),
            (_, None) => self.leading_factors(LEADING_FACTORS, units),
        }
    }

    /// From mixtures of the outputs, each in its unit, to the slopes that predict them.
    fn slopes(&self, mixtures: &Mat<f64>, units: &[f64]) -> Mat<f64> {
        let mixtures = scaled_rows(mixtures.as_ref(), &reciprocals(units));
        product(self.model.coefficients(), mixtures.as_ref())
    }

    /// The transpose of [`Fitted::slopes`].
    fn mixtures(&self, directions: &Mat<f64>, units: &[f64]) -> Mat<f64> {
        let mut mixtures = product(self.model.coefficients().transpose(), directions.as_ref());
        scale_rows(mixtures.as_mut(), &reciprocals(units));
        mixtures
    }

    /// So many random mixtures of the training rows' features.
    fn random_directions(&self, count: usize) -> Mat<f64> {
        self.sample
            .transposed_times(gaussian(self.sample.heights()[0], count, &mut stream(0, 0)).as_ref())
    }

    /// Of a fit that has no more than so many.
    fn all_factors(&self, count: usize, units: &[f64]) -> Result<Factors, ModelError> {
        let span = match self.model.n_outputs() {
            m @ ..=ALL_FACTORS => Mat::identity(m, m),
            _ => Qr::new(self.mixtures(&self.random_directions(count), units))
                .apply_q(Mat::identity(count, count).as_ref()),
        };
        let rotations = self.slopes(&span, units);
        let svd = without_rounding(self.scores(&rotations), count)?;
        let signs = signs(&product(span.as_ref(), svd.right.as_ref()));
        let sizes = Vec::from_iter(signs.iter().zip(&svd.values).map(|(sign, value)| sign * value));
        let axes = scaled_columns(svd.right.as_ref(), &signs);
        Ok(self.described(
            product(rotations.as_ref(), axes.as_ref()),
            scaled_columns(svd.left.as_ref(), &sizes),
        ))
    }

    /// So many, by subspace iteration on the scores. The last are mixtures of those that are about
    /// as strong, but all have orthogonal scores and orthogonal loadings.
    fn leading_factors(&self, count: usize, units: &[f64]) -> Result<Factors, ModelError> {
        let (mut directions, mut rotations, mut scores) =
            (self.random_directions(count), Mat::new(), Mat::new());
        for _ in 0..POWER_STEPS {
            let slopes = self.slopes(&self.mixtures(&directions, units), units);
            let Svd { left, values, right } = without_rounding(self.scores(&slopes), count)?;
            rotations = product(
                slopes.as_ref(),
                scaled_columns(right.as_ref(), &reciprocals(&values)).as_ref(),
            );
            (directions, scores) = (self.sample.transposed_times(left.as_ref()), left);
        }
        if scores.ncols() == 0 {
            return Ok(self.described(rotations, scores));
        }
        let loadings = self.mixtures(&directions, units);
        let Eigen { values, mut vectors } = symmetric_eigen(gram(loadings.as_ref()).as_ref())?;
        let mut loadings = product(loadings.as_ref(), vectors.as_ref());
        let (signs, sizes) =
            (signs(&loadings), Vec::from_iter(values.iter().map(|value| value.max(0.0).sqrt())));
        scale_columns(vectors.as_mut(), &signs);
        scale_columns(
            loadings.as_mut(),
            &Vec::from_iter(signs.iter().zip(&sizes).map(|(sign, size)| sign / size)),
        );
        scale_rows(loadings.as_mut(), units);
        let turned = |columns: &Mat<f64>, gains: &[f64]| {
            product(columns.as_ref(), scaled_columns(vectors.as_ref(), gains).as_ref())
        };
        Ok(self.assembled(
            turned(&rotations, &sizes),
            turned(&directions, &reciprocals(&sizes)),
            loadings,
            &sizes,
        ))
    }

    /// The method's own components, at the scale where their weights have a norm of one.
    ///
    /// The weights W are orthonormal, and the rotations are W times a unit upper triangle. So a QR
    /// decomposition gives both.
    pub fn component_factors(&self, components: Components<'_>) -> Factors {
        let Components { rotations, scales, have_vip } = components;
        let rotations = rotations.subcols(0, rotations.ncols().min(MOST_COMPONENTS));
        let count = rotations.ncols();
        if count == 0 {
            return self.described(copy(rotations), zeros(self.sample.heights()[0], 0));
        }
        let qr = Qr::new(scaled_rows(rotations, &reciprocals(scales)));
        let (weights, triangle) = (qr.apply_q(Mat::identity(count, count).as_ref()), qr.r());
        let gains =
            signs(&weights).into_iter().enumerate().map(|(k, sign)| sign / triangle[(k, k)]);
        let rotations = scaled_columns(rotations, &Vec::from_iter(gains));
        let scores = self.scores(&rotations);
        let mut factors = self.described(rotations, scores);
        if have_vip {
            // VIP² = d Σₖ wₖ² SSₖ / Σₖ SSₖ, where SSₖ is what component k explains of the outputs.
            let sizes =
                column_norms(factors.output_loadings.as_ref()).into_iter().zip(&factors.std_devs);
            let sizes = Vec::from_iter(sizes.map(|(norm, std_dev)| norm * std_dev));
            let total = faer::ColRef::from_slice(&sizes).norm_l2().max(f64::MIN_POSITIVE);
            let shares = Vec::from_iter(sizes.iter().map(|size| size / total));
            let squares = row_squares(scaled_columns(weights.as_ref(), &shares).as_ref());
            factors.vip =
                squares.iter().map(|square| (scales.len() as f64 * square).sqrt()).collect();
        }
        factors
    }

    fn scores(&self, rotations: &Mat<f64>) -> Mat<f64> {
        let [scores, _] = self.sample.times(rotations.as_ref());
        scores
    }

    /// The factors of these rotations, whose training scores are orthogonal.
    fn described(&self, rotations: Mat<f64>, mut scores: Mat<f64>) -> Factors {
        let norms = column_norms(scores.as_ref());
        (0..2).for_each(|_| scale_columns(scores.as_mut(), &reciprocals(&norms)));
        let input_loadings = self.sample.transposed_times(scores.as_ref());
        let output_loadings =
            product(self.model.coefficients().transpose(), input_loadings.as_ref());
        self.assembled(rotations, input_loadings, output_loadings, &norms)
    }

    /// From their parts, and the norms of their training scores.
    fn assembled(
        &self,
        rotations: Mat<f64>,
        input_loadings: Mat<f64>,
        output_loadings: Mat<f64>,
        norms: &[f64],
    ) -> Factors {
        let root = self.sample.unpenalised().weight().sqrt();
        Factors {
            rotations: self.beyond_covariates(rotations),
            input_loadings,
            output_loadings,
            std_devs: norms.iter().map(|norm| norm / root).collect(),
            vip: Vec::new(),
            curve: None,
        }
    }

    /// The same slopes, with those on the covariates that take away what they predict of the result.
    pub fn beyond_covariates(&self, slopes: Mat<f64>) -> Mat<f64> {
        let ((d, count), rank) = (slopes.shape(), self.sample.unpenalised().basis().ncols());
        let mut all = self.sample.with_level(slopes, &zeros(rank, count));
        all.truncate(d, count);
        all
    }
}

/// At most so many terms of the SVD of some scores.
fn without_rounding(scores: Mat<f64>, most: usize) -> Result<Svd, ModelError> {
    if scores.ncols() == 0 {
        return Ok(Svd { left: scores, values: Vec::new(), right: zeros(0, 0) });
    }
    let Svd { left, mut values, right } = thin_svd(scores.as_ref())?;
    values.truncate(values.partition_point(|&value| value > LEAST_SIZE * values[0]).min(most));
    let [left, right] = [left, right].map(|vectors| copy(vectors.subcols(0, values.len())));
    Ok(Svd { left, values, right })
}

/// For each column, the sign that makes its largest entry positive.
fn signs(matrix: &Mat<f64>) -> Vec<f64> {
    let largest =
        |k: usize| column(matrix, k).iter().copied().max_by(|a, b| a.abs().total_cmp(&b.abs()));
    (0..matrix.ncols()).map(|k| largest(k).map_or(1.0, f64::signum)).collect()
}

/// The test rows of one fold, under the factors of its training rows.
#[derive(Debug, Clone)]
pub struct HeldOutScores<'r> {
    /// The rows.
    pub rows: &'r [usize],
    /// Their predictions without any factor.
    pub level: Mat<f64>,
    /// Their scores.
    pub scores: Mat<f64>,
    /// The outputs' loadings.
    pub loadings: Mat<f64>,
}

/// The held-out R² by the number of factors, with standard errors over these independent sets of
/// rows. It has at least so many points; a fold with fewer factors keeps all that it has.
pub fn factor_curve(
    folds: Vec<HeldOutScores<'_>>,
    least: usize,
    y: Dense<'_>,
    weights: &[f64],
    units: &[Vec<usize>],
) -> FactorCurve {
    let count = folds.iter().map(|fold| fold.scores.ncols()).fold(least, usize::max);
    let mut parts = Vec::from_iter(folds.iter().map(|fold| (fold.rows, fold.level.clone())));
    let mut losses = vec![Losses::new(y, weights, &HeldOut::of_parts(y.nrows(), &parts))];
    for k in 0..count {
        for (fold, (_, predictions)) in
            folds.iter().zip(&mut parts).filter(|(fold, _)| k < fold.scores.ncols())
        {
            let (scores, loadings) = (fold.scores.subcols(k, 1), fold.loadings.subcols(k, 1));
            twolayer_linalg::multiply_add(predictions.as_mut(), scores, loadings.transpose(), 1.0);
        }
        losses.push(Losses::new(y, weights, &HeldOut::of_parts(y.nrows(), &parts)));
    }
    let best =
        losses.iter().min_by(|a, b| a.total().total_cmp(&b.total())).expect("there is a level");
    let is_enough = |losses_of_count: &Losses| {
        losses_of_count.total() - best.total()
            <= losses_of_count.stderr_against(best, units).max(1e-9)
    };
    FactorCurve {
        r2: losses[1..]
            .iter()
            .map(|losses_of_count| losses_of_count.mean_r2().unwrap_or(0.0))
            .collect(),
        stderrs: losses[1..].iter().map(|losses_of_count| losses_of_count.stderr(units)).collect(),
        enough: losses.iter().position(is_enough).unwrap_or(0),
    }
}
