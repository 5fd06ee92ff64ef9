//! Ridge behind a diagonal layer, by a Cholesky factor for each penalty. One costs a twentieth of
//! a decomposition.

use faer::{Mat, MatRef};
use twolayer_linalg::{
    Cholesky, column_squares, copy, gram, lower_kernel, product, scale_columns, scale_rows,
    scaled_rows, scatter_rows, select_columns, select_rows,
};
use twolayer_spectral::{Sample, ln_likelihood};

use crate::error::Result;
use crate::monitor::Watch;

/// The search for a penalty stays within these multiples of the trace, and ends where a decade
/// gains less log evidence than this.
const PENALTY_RANGE: std::ops::RangeInclusive<f64> = 1e-10..=10.0;
const LEAST_GAIN: f64 = 0.1;

/// The normal equations of `H = XW`, in whichever form is smaller.
pub(crate) struct Normal {
    /// The diagonal of W.
    weights: Vec<f64>,
    /// The lower triangle of HHᵀ, or else of HᵀH.
    matrix: Mat<f64>,
    /// With HᵀH: the inputs that have a weight, and HᵀY.
    inputs: Option<(Vec<usize>, Mat<f64>)>,
}

impl Normal {
    /// `moments` are XᵀX and XᵀY, if the caller has them.
    pub(crate) fn new(sample: &Sample, moments: Option<&[Mat<f64>; 2]>, weights: &[f64]) -> Self {
        let used = Vec::from_iter((0..weights.len()).filter(|&j| weights[j] != 0.0));
        let (mut matrix, mut cross) = match moments {
            Some([inputs, cross]) => (
                select_rows(select_columns(inputs.as_ref(), &used).as_ref(), &used),
                select_rows(cross.as_ref(), &used),
            ),
            None if used.len() <= sample.x().nrows() => {
                let x = select_columns(sample.x(), &used);
                (gram(x.as_ref()), product(x.transpose(), sample.y()))
            }
            None => {
                let matrix = lower_kernel(sample.x(), &squared(weights));
                return Self { weights: weights.to_vec(), matrix, inputs: None };
            }
        };
        let own = Vec::from_iter(used.iter().map(|&j| weights[j]));
        scale_rows(matrix.as_mut(), &own);
        scale_columns(matrix.as_mut(), &own);
        scale_rows(cross.as_mut(), &own);
        Self { weights: weights.to_vec(), matrix, inputs: Some((used, cross)) }
    }

    fn factor(&self, total_penalty: f64) -> Result<Cholesky> {
        Ok(Cholesky::shifted(self.matrix.as_ref(), total_penalty)?)
    }

    /// The coefficients of the sample's inputs.
    pub(crate) fn coefficients(
        &self,
        (sample, watch): (&Sample, &Watch<'_>),
        total_penalty: f64,
    ) -> Result<Mat<f64>> {
        let (cholesky, variances) = (self.factor(total_penalty)?, squared(&self.weights));
        watch.by_columns(sample.y().ncols(), |outputs| {
            let Some((used, cross)) = &self.inputs else {
                let duals = cholesky.solve(sample.y().get(.., outputs));
                let mut all = product(sample.x().transpose(), duals.as_ref());
                scale_rows(all.as_mut(), &variances);
                return Ok(all);
            };
            let hidden = cholesky.solve(cross.get(.., outputs));
            let mut all = scatter_rows(&hidden, used, self.weights.len());
            scale_rows(all.as_mut(), &self.weights);
            Ok(all)
        })
    }

    /// The predictions of other rows.
    pub(crate) fn predictions(
        &self,
        (sample, watch): (&Sample, &Watch<'_>),
        rows: MatRef<'_, f64>,
        total_penalty: f64,
    ) -> Result<Mat<f64>> {
        let (tested, right) = match &self.inputs {
            Some((used, cross)) => {
                let weights = Vec::from_iter(used.iter().map(|&j| self.weights[j]));
                (scaled_rows(select_columns(rows, used).transpose(), &weights), cross.as_ref())
            }
            None => {
                let weighted = scaled_rows(rows.transpose(), &squared(&self.weights));
                (product(sample.x(), weighted.as_ref()), sample.y())
            }
        };
        let cholesky = self.factor(total_penalty)?;
        if right.ncols() <= rows.nrows() {
            return Ok(product(tested.transpose(), cholesky.solve(right).as_ref()));
        }
        // With many outputs, the map to the predictions is formed first.
        let map = cholesky.solve(tested.as_ref());
        watch.by_columns(right.ncols(), |some| Ok(product(map.transpose(), right.get(.., some))))
    }

    /// The log evidence, summed over the outputs.
    fn ln_evidence(&self, sample: &Sample, total_penalty: f64) -> Result<f64> {
        let (cholesky, squares) = (self.factor(total_penalty)?, column_squares(sample.y()));
        let ln_det = cholesky.ln_det() - self.matrix.nrows() as f64 * total_penalty.ln();
        let right = self.inputs.as_ref().map_or(sample.y(), |(_, cross)| cross.as_ref());
        let of_output = |(form, square): (f64, f64)| {
            let misfit = if self.inputs.is_some() { square - form } else { total_penalty * form };
            ln_likelihood(ln_det, (misfit, square), sample.dof() as f64)
        };
        let forms = column_squares(cholesky.whiten(copy(right)).as_ref());
        Ok(forms.into_iter().zip(squares).map(of_output).sum())
    }

    /// The total penalty with the most evidence, climbing by decades from the mean eigenvalue.
    pub(crate) fn likeliest(&self, (sample, watch): (&Sample, &Watch<'_>)) -> Result<f64> {
        let trace = self.matrix.diagonal().column_vector().sum();
        if trace <= 0.0 {
            return Ok(1.0);
        }
        let evidence =
            |penalty: f64| watch.check().and_then(|()| self.ln_evidence(sample, penalty));
        let mut penalty = trace / self.weights.len().min(sample.dof()).max(1) as f64;
        let (mut behind, mut here, mut step) =
            (evidence(0.1 * penalty)?, evidence(penalty)?, 10.0_f64);
        if behind > here {
            (behind, here, penalty, step) = (here, behind, 0.1 * penalty, 0.1);
        }
        while PENALTY_RANGE.contains(&(step * penalty / trace)) {
            let ahead = evidence(step * penalty)?;
            if ahead < here + LEAST_GAIN {
                return Ok(penalty * step.powf(vertex([behind, here, ahead]).clamp(-1.0, 1.0)));
            }
            (behind, here, penalty) = (here, ahead, step * penalty);
        }
        Ok(penalty)
    }
}

fn squared(weights: &[f64]) -> Vec<f64> {
    weights.iter().map(|weight| weight * weight).collect()
}

/// Where the parabola through three evenly spaced values peaks, in steps from the middle one.
pub(crate) fn vertex([before, here, after]: [f64; 3]) -> f64 {
    0.5 * (before - after) / (before - 2.0 * here + after).min(-1e-6)
}
