//! Ridge to all digits at any admissible penalty, with its leave-one-out residuals.

use std::borrow::Cow;

use faer::{Mat, Scale};
use twolayer_estimators::FitError;
use twolayer_linalg::{
    column_squares, copy, multiply_add, product, reciprocals, row_squares, scale_rows,
    scaled_columns, scaled_rows, select_columns, triangular_product,
};
use twolayer_spectral::{Detail, Directions, Frame, LeaveOneOut, Outputs, Sample, Spectrum};

use super::prepared::Prepared;
use crate::error::Result;

/// Beyond these condition numbers, a solution is refined once, and a Gram matrix is given up. Where
/// that costs next to nothing, it is given up sooner.
const REFINED_CONDITION: f64 = 1e6;
const MAX_CONDITION: f64 = 1e11;
const MAX_CHEAP_CONDITION: f64 = 1e2;
/// A row with less than this left of one minus its leverage cannot be told from the others.
const LEAST_SLACK: f64 = 1e-9;

/// The equations `(A + tI)s = right`, ready to be solved.
pub(super) struct Equations<'p, 'a> {
    sample: &'p Sample<'a>,
    total_penalty: f64,
    form: Form<'p>,
    is_refined: bool,
}

enum Form<'p> {
    /// With L⁻¹, where `LLᵀ = A + tI`. In the dual form, A has been given this eigenvalue along
    /// the level, where it has none of its own and no output has any part.
    Factored {
        frame: Frame,
        whitener: Mat<f64>,
        along_level: f64,
    },
    Decomposed(Cow<'p, Spectrum>),
}

/// What leave-one-out residuals need beyond the equations.
pub(super) enum Leverages {
    /// For each row, what takes its residual, or its dual solution, to its leave-one-out residual.
    Factors(Vec<f64>),
    /// U.
    Left(Mat<f64>),
}

/// The directions that ridge fits, given U and D of a diagonal spectrum.
pub(crate) fn directions<'d>(
    sample: &'d Sample<'_>,
    spectrum: &Spectrum,
    left: &'d Mat<f64>,
    singular_values: &'d [f64],
) -> Directions<'d> {
    let n_samples = sample.unpenalised().n_samples();
    let rounding = (spectrum.is_exact() && left.nrows() == n_samples)
        .then(|| f64::EPSILON * n_samples.max(sample.n_features()) as f64);
    Directions {
        unpenalised: sample.unpenalised().basis(),
        left: left.as_ref(),
        singular_values,
        n_samples,
        rounding,
    }
}

impl<'p, 'a> Equations<'p, 'a> {
    /// By the fastest route that keeps their digits.
    pub(super) fn new(prepared: &'p Prepared<'a>, total_penalty: f64) -> Result<Self> {
        let sample = &prepared.fold.sample;
        let condition = |spectrum: &Spectrum| {
            // A direction that the Gram matrix has lost may be a real one.
            let is_whole =
                spectrum.is_exact() || spectrum.reduced().size() == prepared.greatest_rank();
            let least =
                spectrum.reduced().diagonal.last().copied().filter(|_| is_whole).unwrap_or(0.0);
            (spectrum.top() + total_penalty) / (least + total_penalty).max(0.0)
        };
        // For many outputs, a new factor saves more products than it costs.
        let has_few_outputs = 2 * prepared.fold.study.n_outputs() < sample.side();
        let spectrum = match prepared.known_spectrum() {
            Some(known)
                if known.is_exact()
                    || (has_few_outputs && condition(known) < REFINED_CONDITION) =>
            {
                Cow::Borrowed(known)
            }
            known => match Self::factored(prepared, total_penalty) {
                Some(factored) => return Ok(factored),
                None if known
                    .map_or(prepared.is_cheap(), |known| condition(known) < REFINED_CONDITION) =>
                {
                    Cow::Borrowed(prepared.spectrum()?)
                }
                None => Cow::Owned(sample.spectrum(&prepared.layer, Detail::Exact)?),
            },
        };
        if let Some(least) =
            spectrum.reduced().diagonal.last().filter(|&least| least + total_penalty <= 0.0)
        {
            let n = sample.unpenalised().n_samples() as f64;
            return Err(FitError::InadmissiblePenalty {
                penalty: total_penalty / n,
                bound: -least / n,
            }
            .into());
        }
        Ok(Self {
            sample,
            total_penalty,
            is_refined: condition(&spectrum) > REFINED_CONDITION,
            form: Form::Decomposed(spectrum),
        })
    }

    fn factored(prepared: &'p Prepared<'a>, total_penalty: f64) -> Option<Self> {
        let sample = &prepared.fold.sample;
        let mut system =
            (0.0..1e300).contains(&total_penalty).then(|| sample.system(&prepared.layer))?;
        let (side, basis) = (system.matrix.nrows(), sample.unpenalised().basis());
        let along_level = system.trace() / side.max(1) as f64;
        if system.frame.units().is_none() {
            multiply_add(system.matrix.as_mut(), basis, basis.transpose(), along_level);
        }
        let diagonal = Vec::from_iter(
            system.matrix.diagonal().column_vector().iter().map(|entry| entry + total_penalty),
        );
        let factor = system.factor(total_penalty).ok()?;
        let (whitener, frame) = (factor.cholesky.into_whitener(), factor.frame);
        // A Cholesky factor is blind to the scale of each unknown, and so is this estimate.
        let inflations = column_squares(whitener.as_ref())
            .into_iter()
            .zip(diagonal)
            .map(|(inverse, entry)| inverse * entry);
        let condition = inflations.fold(0.0, f64::max) * (side as f64).sqrt();
        let (form, is_cheap) =
            (Form::Factored { frame, whitener, along_level }, prepared.is_cheap());
        let is_refined = is_cheap || condition > REFINED_CONDITION;
        (condition < if is_cheap { MAX_CHEAP_CONDITION } else { MAX_CONDITION }).then_some(Self {
            sample,
            total_penalty,
            form,
            is_refined,
        })
    }

    fn right<'o>(&self, outputs: &'o Outputs) -> Cow<'o, Mat<f64>> {
        match &self.form {
            Form::Factored { frame, .. } => frame.right(outputs),
            Form::Decomposed(spectrum) => Cow::Owned(spectrum.coordinates(outputs)),
        }
    }

    fn inverses(&self, spectrum: &Spectrum) -> Vec<f64> {
        spectrum
            .reduced()
            .diagonal
            .iter()
            .map(|value| (value + self.total_penalty).recip())
            .collect()
    }

    fn solve(&self, right: &Mat<f64>) -> Mat<f64> {
        match &self.form {
            Form::Factored { whitener, .. } => triangular_product(
                whitener.transpose(),
                false,
                triangular_product(whitener.as_ref(), true, right.as_ref()).as_ref(),
            ),
            Form::Decomposed(spectrum) => scaled_rows(right.as_ref(), &self.inverses(spectrum)),
        }
    }

    fn coefficients(&self, solution: &Mat<f64>) -> Mat<f64> {
        match &self.form {
            Form::Factored { frame, .. } => frame.coefficients(self.sample, solution),
            Form::Decomposed(spectrum) => spectrum.coefficients(self.sample, solution),
        }
    }

    /// The gathered fit of some outputs; and with the leverages of real rows, their leave-one-out residuals.
    pub(super) fn fit(
        &self,
        outputs: &Outputs,
        leverages: Option<&Leverages>,
    ) -> (Mat<f64>, Option<Mat<f64>>) {
        let (sample, right) = (self.sample, self.right(outputs));
        let mut solution = self.solve(&right);
        if !self.is_refined && !sample.gathers_coefficients() {
            let test = match &self.form {
                Form::Factored { frame, .. } => frame.test(),
                Form::Decomposed(spectrum) => spectrum.test(),
            };
            return (product(test, solution.as_ref()), None);
        }
        let mut coefficients = self.coefficients(&solution);
        let residuals =
            |coefficients: &Mat<f64>| &outputs.y - &sample.times(coefficients.as_ref())[0];
        if self.is_refined {
            // One step of iterative refinement: the same solve, for what the first has missed.
            let missed = self.right(&sample.outputs(residuals(&coefficients))).into_owned()
                - &solution * Scale(self.total_penalty);
            let step = self.solve(&missed);
            coefficients += self.coefficients(&step);
            solution += step;
        }
        let left_out = leverages.map(|leverages| match (leverages, &self.form) {
            (Leverages::Left(left), Form::Decomposed(spectrum)) => {
                let singular_values =
                    Vec::from_iter(spectrum.reduced().diagonal.iter().map(|value| value.sqrt()));
                let directions = directions(sample, spectrum, left, &singular_values);
                let coordinates = scaled_rows(Mat::as_ref(&right), &reciprocals(&singular_values));
                LeaveOneOut::of_rows(directions, coordinates, outputs.y.clone())
                    .residuals(self.total_penalty / directions.n_samples as f64)
            }
            (Leverages::Factors(factors), Form::Factored { frame, .. }) => {
                let mut left_out =
                    if frame.units().is_some() { residuals(&coefficients) } else { solution };
                scale_rows(left_out.as_mut(), factors);
                left_out
            }
            _ => unreachable!("the leverages are those of these equations"),
        });
        let [_, tested] = if sample.gathers_coefficients() {
            return (coefficients, left_out);
        } else {
            sample.times(coefficients.as_ref())
        };
        (tested, left_out)
    }

    /// Those of the training rows, which must be real.
    pub(super) fn leverages(&self) -> Leverages {
        let of_level = self.sample.unpenalised().leverages();
        match &self.form {
            Form::Decomposed(spectrum) => Leverages::Left(spectrum.left(self.sample)),
            Form::Factored { frame, whitener, along_level } => {
                Leverages::Factors(match frame.units() {
                    Some(units) => {
                        let leverages = self.leverages_of_units(
                            frame,
                            whitener,
                            self.sample.training_columns(units),
                        );
                        leverages
                            .into_iter()
                            .zip(of_level)
                            .map(|(of_fit, of_level)| inverse_slack(of_fit + of_level))
                            .collect()
                    }
                    // With G the inverse, the residual is t·s and one minus the leverage is t·Gᵢᵢ.
                    None => {
                        let factor = |(inverse, of_level): (f64, f64)| match inverse_slack(of_level)
                            .is_nan()
                        {
                            true => f64::NAN,
                            false => {
                                (inverse - of_level / (along_level + self.total_penalty)).recip()
                            }
                        };
                        column_squares(whitener.as_ref())
                            .into_iter()
                            .zip(of_level)
                            .map(factor)
                            .collect()
                    }
                })
            }
        }
    }

    fn leverages_of_units(&self, frame: &Frame, whitener: &Mat<f64>, x: Mat<f64>) -> Vec<f64> {
        let weights =
            Vec::from_iter(frame.units().into_iter().flatten().map(|&j| frame.layer().weights[j]));
        column_squares(
            triangular_product(
                whitener.as_ref(),
                true,
                scaled_rows(x.transpose(), &weights).as_ref(),
            )
            .as_ref(),
        )
    }

    /// The M for which the leverage of a freed row x of unit weight is `‖xM‖²`, off the dual route.
    pub(super) fn root_of_inverse(&self) -> Mat<f64> {
        self.coefficients(&match &self.form {
            Form::Factored { whitener, .. } => copy(whitener.transpose()),
            Form::Decomposed(spectrum) => {
                let roots = Vec::from_iter(self.inverses(spectrum).into_iter().map(f64::sqrt));
                scaled_columns(Mat::identity(roots.len(), roots.len()).as_ref(), &roots)
            }
        })
    }

    /// What gives the leverages of any freed rows of unit weight, off the dual route.
    pub(super) fn leverages_of_rows(&self) -> impl Fn(Mat<f64>) -> Vec<f64> + Sync {
        let map = match &self.form {
            Form::Factored { .. } => Mat::new(),
            Form::Decomposed(_) => self.root_of_inverse(),
        };
        move |x: Mat<f64>| match &self.form {
            Form::Factored { frame, whitener, .. } => match frame.units().unwrap_or_default() {
                units if units.len() == x.ncols() => self.leverages_of_units(frame, whitener, x),
                units => {
                    self.leverages_of_units(frame, whitener, select_columns(x.as_ref(), units))
                }
            },
            Form::Decomposed(_) => row_squares(product(x.as_ref(), map.as_ref()).as_ref()),
        }
    }
}

/// One over one minus a leverage; NaN for a row of which the others say nothing.
pub(super) fn inverse_slack(leverage: f64) -> f64 {
    if 1.0 - leverage > LEAST_SLACK { (1.0 - leverage).recip() } else { f64::NAN }
}
