//! The decompositions of X that blocks of outputs share.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use twolayer_spectral::{Detail, Layer, Route, Spectrum};

use crate::error::Result;
use crate::fold::Fold;
use crate::learned::fingerprint;

/// Blocks with gaps can each have rows of their own, so no more than so many are kept.
const MOST_KEPT: usize = 64;

/// The spectra of one X, by their rows, weights and layer. Each is made when it is first needed.
#[derive(Default)]
pub(crate) struct Spectra(Mutex<HashMap<u64, Spectrum>>);

impl Spectra {
    pub(crate) fn of(&self, fold: &Fold<'_>, layer: &Layer, detail: Detail) -> Result<Spectrum> {
        let sample = &fold.sample;
        // Stand-ins depend on the number of outputs, and their spectra are small.
        if sample.moments().route() == Route::Summarised {
            return Ok(sample.spectrum(layer, detail)?);
        }
        let roots = (0..fold.rows.len()).map(|i| sample.unpenalised().root(i));
        let numbers = roots.chain(layer.weights.iter().chain(&layer.memory).copied());
        let rows = fold.rows.iter().chain(&fold.test_rows).map(|&row| row as u64);
        let key = fingerprint(rows.chain(numbers.map(f64::to_bits)));
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(spectrum) = known().get(&key) {
            return Ok(spectrum.clone());
        }
        let spectrum = sample.spectrum(layer, detail)?;
        if known().len() < MOST_KEPT {
            known().insert(key, spectrum.clone());
        }
        Ok(spectrum)
    }
}
