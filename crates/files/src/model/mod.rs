//! The model file, whose format `docs/formats.md` describes.

mod container;
mod parts;

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use twolayer_estimators::LinearModel;
use twolayer_model::{Category, ErrorCovariance, FeatureMap, Model, Record, Schema};

use self::container::Tensor::{Transposed, Vector};
use self::container::{Container, damaged};
use crate::error::within;
use crate::{Fault, FileError, OutputFile, check_memory};

/// The newest format. This release reads every format up to it.
pub const FORMAT_VERSION: u64 = 3;
/// A model that fills no input is written in this format, which earlier releases read too.
const FORMAT_WITHOUT_FILL: u64 = 2;

/// A fitted model, and how it came about.
#[derive(Debug, Clone, PartialEq)]
pub struct ModelFile {
    /// The model.
    pub model: Model,
    /// The method, its settings and its validation.
    pub record: Record,
}

#[derive(Serialize, Deserialize)]
struct Description {
    format_version: u64,
    #[serde(flatten)]
    schema: Schema,
    /// Absent in format 1, where the inputs are the features.
    n_inputs: Option<usize>,
    #[serde(default)]
    categories: Vec<Category>,
    /// The inputs whose absence is a feature.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    indicated: Vec<usize>,
    fit: Value,
}

impl ModelFile {
    /// Writes the file, atomically.
    ///
    /// # Errors
    /// If the model's parts do not belong together, or writing fails.
    pub fn save(&self, path: &Path) -> Result<(), FileError> {
        Ok(self.prepare(path)?.commit()?)
    }

    /// Writes the file, but leaves it to the caller to commit it.
    ///
    /// # Errors
    /// As [`ModelFile::save`].
    pub fn prepare(&self, path: &Path) -> Result<OutputFile, FileError> {
        within(path, || self.model.check().map_err(damaged))?;
        Ok(OutputFile::filled(path, |out| self.write(out))?)
    }

    /// The contents of the file.
    ///
    /// # Errors
    /// If the model's parts do not belong together.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Fault> {
        let mut bytes = Vec::new();
        self.model.check().map_err(damaged)?;
        self.write(&mut bytes)?;
        Ok(bytes)
    }

    /// Reads a file of this or any earlier format.
    ///
    /// # Errors
    /// If it is unreadable, or as [`ModelFile::from_bytes`].
    pub fn load(path: &Path) -> Result<Self, FileError> {
        within(path, || {
            if crate::is_standard_stream(path) {
                let mut bytes = Vec::new();
                io::Read::read_to_end(&mut io::stdin(), &mut bytes)?;
                return Self::from_bytes(&bytes);
            }
            check_memory(2.0 * fs::metadata(path)?.len() as f64)?;
            Self::from_bytes(&fs::read(path)?)
        })
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let (model, intercepts) = (&self.model, self.model.intercepts());
        let mut tensors = vec![
            ("input_means", Vector(model.linear.input_means())),
            ("output_means", Vector(model.linear.output_means())),
            ("input_spreads", Vector(&model.input_std_devs)),
            ("output_spreads", Vector(&model.output_std_devs)),
        ];
        // Under these two names, a script that knows no better would mispredict with any other model.
        match model.is_plain() {
            true => tensors.extend([
                ("bias", Vector(&intercepts)),
                ("weight", Transposed(model.coefficients())),
            ]),
            false => tensors.push(("feature_weight", Transposed(model.coefficients()))),
        }
        let optional =
            [("lag_fill", model.features.lag_fill()), ("gradient_sizes", &model.gradient_sizes)];
        tensors.extend(
            optional
                .into_iter()
                .filter(|(_, own)| !own.is_empty())
                .map(|(name, own)| (name, Vector(own))),
        );
        let mut tensors =
            Vec::from_iter(tensors.into_iter().map(|(name, tensor)| (name.to_string(), tensor)));
        let errors = model
            .errors
            .as_ref()
            .map(ErrorCovariance::get)
            .transpose()
            .map_err(io::Error::other)?;
        let enough = model
            .factors
            .iter()
            .flat_map(|factors| &factors.curve)
            .map(|curve| curve.enough as f64);
        let enough = Vec::from_iter(enough);
        tensors.extend(model.trust.iter().flat_map(parts::of_trust));
        tensors.extend(
            model.kernels.iter().enumerate().flat_map(|(k, kernel)| parts::of_kernel(k, kernel)),
        );
        tensors
            .extend(model.factors.iter().flat_map(|factors| parts::of_factors(factors, &enough)));
        tensors
            .extend(errors.into_iter().flat_map(|errors| parts::of_covariance("errors", errors)));
        let fill = model.features.gap_fill();
        tensors.extend(fill.into_iter().flat_map(|fill| parts::of_covariance("fill", fill)));
        let description = serde_json::to_value(Description {
            format_version: if fill.is_some() { FORMAT_VERSION } else { FORMAT_WITHOUT_FILL },
            schema: model.schema().clone(),
            n_inputs: Some(model.features.n_inputs()),
            categories: model.features.categories().to_vec(),
            indicated: model.features.indicated(),
            fit: serde_json::to_value(&self.record)?,
        })?;
        container::write(out, &description, &tensors)
    }

    /// Reads the contents of a file of this or any earlier format.
    ///
    /// # Errors
    /// If they are cut short, damaged, not a model, or of a newer format.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Fault> {
        let mut file = Container::open(bytes)?;
        let version = match file.description["format_version"].as_u64() {
            Some(version @ 1..=FORMAT_VERSION) => version,
            Some(version @ 1..) => return Err(Fault::NewerModel(version)),
            _ => return Err(damaged("it has no valid format version")),
        };
        file.verify(version > 1)?;
        let Description { schema, n_inputs, categories, indicated, fit, .. } =
            serde_json::from_value(file.description.take()).map_err(damaged)?;
        let optional = |name: &str| if file.has(name) { file.vector(name) } else { Ok(Vec::new()) };
        let coefficients =
            file.transposed(if file.has("feature_weight") { "feature_weight" } else { "weight" })?;
        let ((d, m), n_inputs) = (coefficients.shape(), n_inputs.unwrap_or(coefficients.nrows()));
        if d == 0 || m == 0 || n_inputs > d {
            return Err(damaged("its weights have the wrong shape"));
        }
        let mut features =
            FeatureMap::new(schema, [n_inputs, m], categories, optional("lag_fill")?)
                .map_err(damaged)?;
        if let Some(fill) = parts::covariance(&file, "fill")? {
            features = features.with_gap_fill(fill).indicating(indicated).map_err(damaged)?;
        }
        let linear = LinearModel::new(
            coefficients,
            file.vector("input_means")?,
            file.vector("output_means")?,
        )
        .map_err(damaged)?;
        let mut model = Model::new(
            features,
            linear,
            file.vector("input_spreads")?,
            file.vector("output_spreads")?,
        )
        .map_err(damaged)?;
        (model.trust, model.kernels) = (parts::trust(&file)?, parts::kernels(&file)?);
        model.factors = parts::factors(&file)?;
        model.errors = parts::covariance(&file, "errors")?.map(ErrorCovariance::from);
        model.gradient_sizes = optional("gradient_sizes")?;
        model.check().map_err(damaged)?;
        let record = if version == 1 {
            record_of_format_1(fit)
        } else {
            serde_json::from_value(fit).map_err(damaged)?
        };
        Ok(Self { model, record })
    }
}

/// Format 1 took any JSON as its record, and its R² was pooled over all cells. That is close to the
/// mean over the outputs only where they were standardised.
fn record_of_format_1(fit: Value) -> Record {
    let mut record = serde_json::from_value(fit.clone()).unwrap_or_else(|_| {
        let mut record = Record::default();
        record.other.insert("fit".into(), fit);
        record
    });
    if let Some(validation) = &mut record.validation {
        validation.pooled_r2 = validation.r2;
        validation.r2 = validation.r2.filter(|_| validation.standardised);
    }
    record
}
