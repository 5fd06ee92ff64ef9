//! The training rows and the test rows of a fold.

use std::sync::Arc;

use faer::Mat;
use twolayer_linalg::{evenly, subtract_from_columns};
use twolayer_model::Filling;
use twolayer_spectral::{Moments, Sample, Source};

use crate::TuningError;
use crate::error::Result;
use crate::learned::fingerprint;
use crate::study::Study;

pub(crate) struct Fold<'a> {
    pub(crate) study: &'a Study<'a>,
    pub(crate) sample: Sample<'a>,
    /// The training rows that have a weight.
    pub(crate) rows: Vec<usize>,
    pub(crate) test_rows: Vec<usize>,
    /// What stands in for missing inputs, and for the rows before the start of a run.
    pub(crate) filling: Filling,
    /// The scale of each feature, from all rows that the moments are centred on.
    pub(crate) std_devs: Arc<Vec<f64>>,
}

/// The test rows of a fold, with all that it takes to predict them from a fit.
pub(crate) struct Tested<'a> {
    pub(crate) rows: Vec<usize>,
    moments: Arc<Moments<'a>>,
    takes_coefficients: bool,
}

impl Study<'_> {
    /// Those of these rows that have a weight.
    pub(super) fn weighted_rows(&self, rows: &[usize]) -> Result<Vec<usize>> {
        let rows = Vec::from_iter(rows.iter().copied().filter(|&row| self.weights[row] > 0.0));
        match rows.is_empty() {
            true => Err(TuningError::TooFew { units: "training rows", found: 0, needed: 1 }),
            false => Ok(rows),
        }
    }
}

impl<'a> Fold<'a> {
    /// The same with another sample.
    pub(super) fn with_sample(&self, sample: Sample<'a>) -> Self {
        Self {
            study: self.study,
            sample,
            rows: self.rows.clone(),
            test_rows: self.test_rows.clone(),
            filling: self.filling.clone(),
            std_devs: self.std_devs.clone(),
        }
    }

    /// The same with only these of its training rows, which must be real ones.
    pub(crate) fn within(&self, rows: Vec<usize>) -> Result<Self> {
        let sample = Sample::new(self.sample.moments().clone(), &rows, &self.test_rows)?;
        Ok(Self { rows, ..self.with_sample(sample) })
    }

    /// The features of any rows, as they are.
    pub(crate) fn features(&self, rows: &[usize]) -> Mat<f64> {
        self.study.features.filled(self.filling.clone()).rows(rows)
    }

    /// The positions of all outputs.
    pub(crate) fn all_outputs(&self) -> Vec<usize> {
        (0..self.study.n_outputs()).collect()
    }

    /// At most so many of them, evenly spaced.
    pub(crate) fn some_outputs(&self, most: usize) -> Vec<usize> {
        evenly(self.study.n_outputs(), most).collect()
    }

    /// A name for something learned that holds only for these training rows.
    pub(crate) fn own_name(&self, name: &str) -> String {
        format!("{name} {:x}", fingerprint(self.rows.iter().map(|&row| row as u64)))
    }

    pub(crate) fn tested(&self) -> Tested<'a> {
        let (moments, takes_coefficients) =
            (self.sample.moments().clone(), self.sample.gathers_coefficients());
        Tested { rows: self.test_rows.clone(), moments, takes_coefficients }
    }
}

impl Tested<'_> {
    /// The predictions of these outputs by their fit.
    pub(crate) fn predictions(&self, fit: Mat<f64>, outputs: &[usize]) -> Mat<f64> {
        let mut predictions = if self.takes_coefficients {
            self.moments.predict(&self.rows, fit.as_ref())
        } else {
            fit
        };
        let centre = self.moments.output_centre();
        subtract_from_columns(
            &mut predictions,
            &Vec::from_iter(outputs.iter().map(|&j| -centre[j])),
        );
        predictions
    }
}
