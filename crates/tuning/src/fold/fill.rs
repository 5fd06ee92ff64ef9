//! Fills each output's missing cells with what ridge on its observed rows predicts, at a penalty of
//! its own.

use std::sync::Arc;

use faer::Mat;
use twolayer_linalg::{column, column_dots, column_squares, dot, select_columns};
use twolayer_spectral::{Gaps, Spectrum};

use super::borrow::borrowed;
use super::holes::Holes;
use super::rows::Fold;
use super::targets::Fill;
use crate::constants::{FILL_ABOVE_COMMON, FILL_STEP};
use crate::curves::{first_of_least, posterior};
use crate::error::Result;

/// An output's penalty is lowered while that gains this much log evidence for a factor of e, by at
/// most so many steps at a time.
const LEAST_SLOPE: f64 = 1.0;
const LONGEST_MOVE: f64 = 4.0;

pub(crate) struct Filler<'f, 'a> {
    pub(crate) fold: &'f Fold<'a>,
    pub(crate) holes: &'f Holes,
    /// It must be diagonal.
    pub(crate) spectrum: &'f Spectrum,
}

impl Filler<'_, '_> {
    fn eigenvalues(&self) -> &[f64] {
        &self.spectrum.reduced().diagonal
    }

    pub(crate) fn gaps(&self) -> Gaps {
        let sample = &self.fold.sample;
        Gaps::new(
            sample.unpenalised().basis(),
            self.spectrum.left(sample).as_ref(),
            self.eigenvalues(),
        )
    }

    /// The fill from each output's own cells; and then, if asked for, one that also borrows from the
    /// row's other outputs.
    pub(crate) fn fills(&self, borrows: bool) -> Result<Vec<Fill>> {
        let (Self { fold, holes, .. }, gaps) = (self, self.gaps());
        let targets = fold.targets(&holes.level, &fold.all_outputs());
        let (coordinates, squares) =
            (self.spectrum.coordinates(&targets.outputs), &targets.outputs.squares);
        let penalties =
            self.penalties(self.spectrum.likeliest(&coordinates, squares.iter().sum()).0);
        let (mut waiting, mut settled) =
            (self.starts(&penalties, &coordinates, squares), Vec::new());
        let mut y = targets.outputs.y.clone();
        // Filled means look like noise, so the penalty that they call for is too large if anything.
        for (step, &penalty) in penalties.iter().enumerate() {
            let mut outputs = std::mem::take(&mut waiting[step]);
            if outputs.is_empty() {
                continue;
            }
            fold.study.watch.check()?;
            outputs.sort_unstable_by_key(|&j| (holes.pattern_of[j], j));
            let (hat, mut staying) = (holes.hat(&gaps, penalty, &outputs), Vec::new());
            holes.complete(&hat, &mut y, &outputs)?;
            let completed = select_columns(y.as_ref(), &outputs);
            let residuals = hat.residuals(completed.as_ref());
            let sums = column_dots(completed.as_ref(), residuals.as_ref())
                .into_iter()
                .zip(column_squares(residuals.as_ref()));
            for (&j, (misfit, residual_squares)) in outputs.iter().zip(sums) {
                match (step + self.steps_down(j, penalty, misfit, residual_squares))
                    .min(penalties.len() - 1)
                {
                    next if next > step => waiting[next].push(j),
                    _ => staying.push(j),
                }
            }
            settled.push((penalty, staying));
        }
        let fill_to =
            |after: &Mat<f64>| holes.fill(fold, &targets.units, &targets.outputs.y, after);
        let mut fills = vec![fill_to(&y)];
        if borrows {
            fills.push(fill_to(&borrowed(fold, holes, &gaps, &settled, &y)?));
        }
        let test = self.completed_test(&fills[0]).map(Arc::new);
        fills.iter_mut().for_each(|fill| fill.test.clone_from(&test));
        Ok(fills)
    }

    /// The total penalties to choose among, from large to small.
    fn penalties(&self, common: f64) -> Vec<f64> {
        let (first, least) =
            (FILL_ABOVE_COMMON * common, *self.spectrum.usable_penalties().start());
        std::iter::successors(Some(first), |last| {
            Some(last / FILL_STEP).filter(|&next| next >= least)
        })
        .collect()
    }

    /// For each penalty, the outputs with gaps that start there: where the fit has the degrees of
    /// freedom that the evidence expects.
    fn starts(
        &self,
        penalties: &[f64],
        coordinates: &Mat<f64>,
        squares: &[f64],
    ) -> Vec<Vec<usize>> {
        let evidence = self.spectrum.at(penalties).ln_evidence(coordinates, squares);
        let freedoms = Vec::from_iter(penalties.iter().map(|&penalty| self.freedom(penalty)));
        let mut starts = vec![Vec::new(); penalties.len()];
        for j in (0..squares.len()).filter(|&j| !self.holes.missing(j).is_empty()) {
            let expected = dot(&posterior(column(&evidence, j)), &freedoms);
            starts[first_of_least(&Vec::from_iter(
                freedoms.iter().map(|freedom| (freedom - expected).abs()),
            ))]
            .push(j);
        }
        starts
    }

    fn freedom(&self, total_penalty: f64) -> f64 {
        self.eigenvalues().iter().map(|value| value / (value + total_penalty)).sum()
    }

    /// The degrees of freedom of ridge on so many rows, if they were drawn at random. They are those
    /// of all n rows at the τ for which `t/τ = (rows − df)/(n − df)` (Patil and Du, 2023).
    fn freedom_within(&self, rows: f64, total_penalty: f64) -> f64 {
        let (n, mut low, mut high) =
            (self.fold.sample.dof() as f64, total_penalty, 1e12 * total_penalty);
        for _ in 0..12 {
            let middle = low.sqrt() * high.sqrt();
            let freedom = self.freedom(middle);
            *(if middle * (rows - freedom) < total_penalty * (n - freedom) {
                &mut low
            } else {
                &mut high
            }) = middle;
        }
        self.freedom(high)
    }

    /// How far MacKay's update would lower an output's penalty, given `yᵀK⁻¹y` and the residual sum
    /// of squares of its observed rows.
    fn steps_down(
        &self,
        output: usize,
        total_penalty: f64,
        misfit: f64,
        residual_squares: f64,
    ) -> usize {
        let rows = self.fold.sample.dof().saturating_sub(self.holes.missing(output).len()) as f64;
        let (freedom, signal) =
            (self.freedom_within(rows, total_penalty), misfit - residual_squares);
        let slope = 0.5 * (rows * signal / misfit - freedom);
        let ratio = (rows - freedom) / freedom * signal / residual_squares;
        if slope > LEAST_SLOPE {
            ratio.log(FILL_STEP).round().min(LONGEST_MOVE) as usize
        } else {
            0
        }
    }

    /// With r the observed residuals of ridge and ρ their share of the cells, a change Δ of the
    /// predictions has the error `‖r‖² − 2rᵀΔ + ρ‖Δ‖²`, or nearly. That is ρ‖r/ρ − Δ‖² and a constant,
    /// so ridge's predictions plus r/ρ can stand for the test outputs.
    fn completed_test(&self, fill: &Fill) -> Option<Mat<f64>> {
        let (Self { fold, spectrum, .. }, all) = (self, self.fold.all_outputs());
        let mut y = Some(fold.sample.test_outputs(&all)).filter(|y| !y.is_all_finite())?;
        let targets = fold.targets(fill, &all);
        let coordinates = spectrum.coordinates(&targets.outputs);
        let penalty = spectrum.likeliest(&coordinates, targets.outputs.squares.iter().sum()).0;
        let predictions = fold.finish(
            &targets,
            spectrum.gather(&fold.sample, &spectrum.solve(penalty, coordinates.as_ref())),
        );
        let weights = fold.sample.test_weights().0;
        let observed_weight = |j: usize| -> f64 {
            column(&y, j)
                .iter()
                .zip(&weights)
                .filter(|cell| !cell.0.is_nan())
                .map(|cell| cell.1)
                .sum()
        };
        let observed = (0..all.len()).map(observed_weight).sum::<f64>().max(f64::MIN_POSITIVE);
        let gain = weights.iter().sum::<f64>() * all.len() as f64 / observed;
        faer::zip!(&mut y, &predictions).for_each(|faer::unzip!(y, predicted)| {
            *y = predicted + if y.is_nan() { 0.0 } else { gain * (*y - predicted) };
        });
        Some(y)
    }
}
