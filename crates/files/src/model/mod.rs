//! The model file, whose format `docs/formats.md` describes.

mod container;

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use faer::Mat;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use twolayer_estimators::{KernelLayer, KernelModel, LinearModel};
use twolayer_model::{Calibration, Category, Domain, FeatureMap, Model, Record, Schema};

use self::container::Tensor::{Transposed, Vector};
use self::container::{Container, damaged};
use crate::error::within;
use crate::{Fault, FileError, OutputFile, check_memory};

/// The format that this release writes. It reads every format up to this one.
pub const FORMAT_VERSION: u64 = 2;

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
    fit: Value,
}

impl ModelFile {
    /// Writes the file, atomically.
    ///
    /// # Errors
    /// If the model's parts do not belong together, or writing fails.
    pub fn save(&self, path: &Path) -> Result<(), FileError> {
        self.prepare(path)?.commit()
    }

    /// Writes the file, but leaves it to the caller to commit it.
    ///
    /// # Errors
    /// As [`ModelFile::save`].
    pub fn prepare(&self, path: &Path) -> Result<OutputFile, FileError> {
        within(path, || self.model.check().map_err(damaged))?;
        OutputFile::filled(path, |out| self.write(out))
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
        if let Some((domain, calibration)) = &model.trust {
            tensors.extend([
                ("domain.means", Vector(&domain.means)),
                ("domain.multipliers", Vector(&domain.multipliers)),
                ("domain.directions", Transposed(domain.directions.as_ref())),
                ("domain.std_devs", Vector(&domain.std_devs)),
                ("domain.limits", Vector(&domain.limits)),
                ("calibration.growth", Vector(&calibration.growth)),
                ("calibration.table", Transposed(calibration.table.as_ref())),
            ]);
            tensors
                .extend(domain.typical.as_ref().map(|typical| ("domain.typical", Vector(typical))));
        }
        let mut tensors: Vec<_> =
            tensors.into_iter().map(|(name, tensor)| (name.to_string(), tensor)).collect();
        for (k, KernelModel { layer, centres, duals, reach }) in model.kernels.iter().enumerate() {
            let own = [
                ("means", Vector(&layer.means)),
                ("weights", Vector(&layer.weights)),
                ("centres", Transposed(centres.as_ref())),
                ("duals", Transposed(duals.as_ref())),
            ];
            let rotation = (layer.rotation.nrows() > 0)
                .then(|| ("rotation", Transposed(layer.rotation.as_ref())));
            let reach = reach.is_finite().then(|| ("reach", Vector(std::slice::from_ref(reach))));
            tensors.extend(
                own.into_iter()
                    .chain(rotation)
                    .chain(reach)
                    .map(|(name, tensor)| (format!("kernel.{k}.{name}"), tensor)),
            );
        }
        let description = serde_json::to_value(Description {
            format_version: FORMAT_VERSION,
            schema: model.schema().clone(),
            n_inputs: Some(model.features.n_inputs()),
            categories: model.features.categories().to_vec(),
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
        let Description { schema, n_inputs, categories, fit, .. } =
            serde_json::from_value(file.description.take()).map_err(damaged)?;
        let optional = |name: &str| if file.has(name) { file.vector(name) } else { Ok(Vec::new()) };
        let coefficients =
            file.transposed(if file.has("feature_weight") { "feature_weight" } else { "weight" })?;
        let ((d, m), n_inputs) = (coefficients.shape(), n_inputs.unwrap_or(coefficients.nrows()));
        if d == 0 || m == 0 || n_inputs > d {
            return Err(damaged("its weights have the wrong shape"));
        }
        let features = FeatureMap::new(schema, [n_inputs, m], categories, optional("lag_fill")?)
            .map_err(damaged)?;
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
        model.trust = file.has("domain.means").then(|| read_trust(&file)).transpose()?;
        let kernels = (0..)
            .map(|k| format!("kernel.{k}"))
            .take_while(|name| file.has(&format!("{name}.duals")));
        model.kernels = kernels.map(|name| read_kernel(&file, &name)).collect::<Result<_, _>>()?;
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

fn read_trust(file: &Container<'_>) -> Result<(Domain, Calibration), Fault> {
    let domain = Domain {
        means: file.vector("domain.means")?,
        multipliers: file.vector("domain.multipliers")?,
        directions: file.transposed("domain.directions")?,
        std_devs: file.vector("domain.std_devs")?,
        limits: file.array("domain.limits")?,
        typical: file.has("domain.typical").then(|| file.array("domain.typical")).transpose()?,
    };
    Ok((
        domain,
        Calibration {
            growth: file.array("calibration.growth")?,
            table: file.transposed("calibration.table")?,
        },
    ))
}

fn read_kernel(file: &Container<'_>, kernel: &str) -> Result<KernelModel, Fault> {
    let name = |part: &str| format!("{kernel}.{part}");
    let layer = KernelLayer {
        means: file.vector(&name("means"))?,
        weights: file.vector(&name("weights"))?,
        rotation: if file.has(&name("rotation")) {
            file.transposed(&name("rotation"))?
        } else {
            Mat::new()
        },
    };
    Ok(KernelModel {
        layer,
        centres: file.transposed(&name("centres"))?,
        duals: file.transposed(&name("duals"))?,
        reach: match file.has(&name("reach")) {
            true => file.array::<1>(&name("reach"))?[0],
            false => f64::INFINITY,
        },
    })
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
