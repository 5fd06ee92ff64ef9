//! What couples the outputs of a fit, as plain numbers.

use std::collections::BTreeMap;

use faer::Mat;
use serde::{Deserialize, Serialize};
use twolayer_linalg::{column, serde_matrix};

use crate::error::Result;

/// Named matrices. Whatever is asked for and not yet here is learned from the outputs at hand. So a
/// fit starts with none, and a plan that carries them fits any other outputs one by one.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Learned(BTreeMap<String, Entry>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Entry(#[serde(with = "serde_matrix")] Mat<f64>);

impl Learned {
    pub(crate) fn matrix(
        &mut self,
        name: &str,
        learn: impl FnOnce() -> Result<Mat<f64>>,
    ) -> Result<&Mat<f64>> {
        if !self.0.contains_key(name) {
            self.0.insert(name.into(), Entry(learn()?));
        }
        Ok(&self.0[name].0)
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Mat<f64>> {
        self.0.get(name).map(|entry| &entry.0)
    }

    pub(crate) fn list(
        &mut self,
        name: &str,
        learn: impl FnOnce() -> Result<Vec<f64>>,
    ) -> Result<Vec<f64>> {
        let as_column = || learn().map(|values| Mat::from_fn(values.len(), 1, |i, _| values[i]));
        Ok(column(self.matrix(name, as_column)?, 0).to_vec())
    }

    pub(crate) fn number(
        &mut self,
        name: &str,
        learn: impl FnOnce() -> Result<f64>,
    ) -> Result<f64> {
        Ok(self.list(name, || Ok(vec![learn()?]))?[0])
    }

    pub(crate) fn verdict(
        &mut self,
        name: &str,
        learn: impl FnOnce() -> Result<bool>,
    ) -> Result<bool> {
        Ok(self.number(name, || learn().map(f64::from))? > 0.0)
    }
}

/// A number that tells one list of words from another.
pub(crate) fn fingerprint(words: impl Iterator<Item = u64>) -> u64 {
    words.fold(1, |hash, word| (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29))
}
