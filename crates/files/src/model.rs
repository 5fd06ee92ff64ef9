//! The model file, whose format `docs/formats.md` describes.

use std::collections::HashMap;
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use faer::Mat;
use safetensors::tensor::{Metadata, TensorInfo};
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use twolayer_estimators::LinearModel;

use crate::error::within;
use crate::output::write_doubles;
use crate::{Fault, FileError, OutputFile, check_memory};

/// The format that this release writes. It reads every format up to this one.
pub const FORMAT_VERSION: u64 = 1;
/// Safetensors orders several keys at random, so everything goes under one.
const METADATA_KEY: &str = "twolayer";

/// A fitted model, with what is needed to use and explain it.
#[derive(Debug, Clone, PartialEq)]
pub struct ModelFile {
    /// The model.
    pub model: LinearModel,
    /// The names of its inputs, if the data had any.
    pub input_names: Option<Vec<String>>,
    /// The names of its outputs.
    pub output_names: Option<Vec<String>>,
    /// The standard deviation of each input in training.
    pub input_spreads: Vec<f64>,
    /// The standard deviation of each output in training.
    pub output_spreads: Vec<f64>,
    /// The method, its settings and its validation.
    pub fit: Value,
}

#[derive(Serialize, Deserialize)]
struct Description {
    format_version: u64,
    input_names: Option<Vec<String>>,
    output_names: Option<Vec<String>>,
    fit: Value,
}

impl ModelFile {
    /// Writes the file, atomically.
    ///
    /// # Errors
    /// If the names or spreads do not match the model, or writing fails.
    pub fn save(&self, path: &Path) -> Result<(), FileError> {
        within(path, || self.check_sizes())?;
        OutputFile::filled(path, |out| self.write(out))?.commit()
    }

    /// Reads a file of this or any earlier format.
    ///
    /// # Errors
    /// If it is unreadable, cut short, not a model, or of a newer format.
    pub fn load(path: &Path) -> Result<Self, FileError> {
        within(path, || {
            check_memory(2.0 * fs::metadata(path)?.len() as f64)?;
            Self::parse(&fs::read(path)?)
        })
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let (model, intercepts) = (&self.model, self.model.intercepts());
        let vectors = [
            ("bias", intercepts.as_slice()),
            ("input_means", model.input_means()),
            ("output_means", model.output_means()),
            ("input_spreads", &self.input_spreads),
            ("output_spreads", &self.output_spreads),
        ];
        let shapes = vectors.iter().map(|(name, values)| (*name, vec![values.len()]));
        let mut end = 0;
        let place = |(name, shape): (&str, Vec<usize>)| {
            let start = end;
            end += 8 * shape.iter().product::<usize>();
            (name.to_string(), TensorInfo { dtype: Dtype::F64, shape, data_offsets: (start, end) })
        };
        let tensors = shapes
            .chain([("weight", vec![model.n_outputs(), model.n_features()])])
            .map(place)
            .collect();
        let description = serde_json::to_string(&Description {
            format_version: FORMAT_VERSION,
            input_names: self.input_names.clone(),
            output_names: self.output_names.clone(),
            fit: self.fit.clone(),
        })?;
        // safetensors' own writer would hold two more copies of the weights.
        let metadata =
            Metadata::new(Some(HashMap::from([(METADATA_KEY.into(), description)])), tensors);
        let mut header = serde_json::to_vec(&metadata.map_err(io::Error::other)?)?;
        header.resize(header.len().next_multiple_of(8), b' ');
        out.write_all(&(header.len() as u64).to_le_bytes())?;
        out.write_all(&header)?;
        vectors.iter().try_for_each(|(_, values)| write_doubles(out, *values))?;
        model.coefficients().col_iter().try_for_each(|column| write_doubles(out, column.iter()))
    }

    fn parse(bytes: &[u8]) -> Result<Self, Fault> {
        let unreadable = |error| match error {
            _ if bytes.get(8) != Some(&b'{') => damaged("it is not in the safetensors format"),
            SafeTensorError::InvalidHeaderLength | SafeTensorError::MetadataIncompleteBuffer => {
                damaged("its length is not the one in its header, so it may be truncated")
            }
            other => damaged(other),
        };
        let (_, metadata) = SafeTensors::read_metadata(bytes).map_err(unreadable)?;
        let text = metadata.metadata().as_ref().and_then(|entries| entries.get(METADATA_KEY));
        let text = text.ok_or_else(|| damaged("it is a safetensors file from another program"))?;
        let description: Value = serde_json::from_str(text).map_err(damaged)?;
        match description["format_version"].as_u64() {
            Some(FORMAT_VERSION) => {}
            Some(version) if version > FORMAT_VERSION => return Err(Fault::NewerModel(version)),
            _ => return Err(damaged("it has no valid format version")),
        }
        let Description { input_names, output_names, fit, .. } =
            serde_json::from_value(description).map_err(damaged)?;

        let tensors = SafeTensors::deserialize(bytes).map_err(damaged)?;
        let tensor = |name: &str, dimensions: usize| {
            let view = tensors.tensor(name).map_err(damaged)?;
            let valid = view.dtype() == Dtype::F64
                && view.shape().len() == dimensions
                && !view.data().is_empty();
            let found = (view.data().as_chunks::<8>().0, view.shape().to_vec());
            valid
                .then_some(found)
                .ok_or_else(|| damaged(format!("{name} has the wrong type or shape")))
        };
        let vector = |name| {
            tensor(name, 1)
                .map(|(values, _)| values.iter().copied().map(f64::from_le_bytes).collect())
        };
        let (weights, shape) = tensor("weight", 2)?;
        let coefficients =
            Mat::from_fn(shape[1], shape[0], |i, j| f64::from_le_bytes(weights[j * shape[1] + i]));
        let file = Self {
            model: LinearModel::new(coefficients, vector("input_means")?, vector("output_means")?)
                .map_err(damaged)?,
            input_names,
            output_names,
            input_spreads: vector("input_spreads")?,
            output_spreads: vector("output_spreads")?,
            fit,
        };
        file.check_sizes().map(|()| file)
    }

    fn check_sizes(&self) -> Result<(), Fault> {
        let fits = |names: &Option<Vec<String>>, spreads: &[f64], count| {
            names.as_ref().is_none_or(|names| names.len() == count)
                && spreads.len() == count
                && spreads.iter().all(|spread| (0.0..f64::INFINITY).contains(spread))
        };
        let valid = fits(&self.input_names, &self.input_spreads, self.model.n_features())
            && fits(&self.output_names, &self.output_spreads, self.model.n_outputs());
        if valid { Ok(()) } else { Err(damaged("its names or spreads do not match its weights")) }
    }
}

fn damaged(why: impl ToString) -> Fault {
    Fault::NotAModel(why.to_string())
}
