//! Spectra, first layers and truths, as the papers' commands read them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use twolayer::data::{DataError, Spectrum, Truth};
use twolayer::faer::Mat;
use twolayer::files::{Fault, FileError};
use twolayer::simulation::TruthRecord;
use twolayer::{ReadOptions, Table};

use super::output::{MATRIX_FORMATS, say_notes};
use super::usage::misuse;

/// A table of numbers, perhaps with labelled rows. No column of numbers is doubted or left out.
fn read_table(path: &Path) -> Result<Table> {
    let every_column = ReadOptions { keep: vec!["*".into()], ..ReadOptions::default() };
    let mut table = read_every_row(path, every_column)?;
    if table.values().is_err() && path.is_file() {
        table = read_every_row(path, ReadOptions::default())?;
    }
    say_notes(&table);
    Ok(table)
}

/// A first row that dwarfs the others is usual here, and is no second line of header.
fn read_every_row(path: &Path, options: ReadOptions) -> Result<Table, FileError> {
    match Table::read(path, &options) {
        Err(FileError { fault: Fault::OddRow { .. }, .. }) => {
            Table::read(path, &ReadOptions { header: Some(true), ..options })
        }
        read => read,
    }
    .map_err(FileError::without_options)
}

pub fn read_matrix(path: &Path) -> Result<Mat<f64>> {
    Ok(read_table(path)?.values().map_err(FileError::without_options)?.to_owned())
}

/// A spectrum that is written out after `flag`, or is the one row or column of a file.
pub fn read_spectrum(flag: &str, argument: &str) -> Result<Spectrum> {
    match argument.parse() {
        Err(DataError::SpectrumTerm(_)) if Path::new(argument).exists() => {
            let matrix = read_matrix(argument.as_ref())?;
            let (rows, columns) = matrix.shape();
            ensure!(
                rows.min(columns) == 1,
                "{argument} has {rows} rows and {columns} columns; a spectrum is one column"
            );
            let values = matrix.col_iter().flat_map(|column| column.iter().copied());
            Spectrum::explicit(values).context(argument.to_owned())
        }
        Err(error @ DataError::SpectrumTerm(_)) => misuse(format!("{flag} names no file; {error}")),
        written => written.context(flag.to_owned()),
    }
}

/// The files of a truth in the folder that `simulate` wrote.
pub struct TruthFiles {
    record: PathBuf,
    coefficients: PathBuf,
    rotation: PathBuf,
}

impl TruthFiles {
    pub fn find(folder: &Path) -> Result<Self> {
        let record = folder.join("truth.json");
        let text = fs::read_to_string(&record)
            .with_context(|| format!("cannot read {}", record.display()))?;
        // A folder that was written twice can hold both formats, and only one is this truth's.
        let named = serde_json::from_str::<serde_json::Value>(&text).unwrap_or_default();
        let coefficients = folder.join("coefficients");
        let is_there = |format: &&str| coefficients.with_extension(format).exists();
        let found = MATRIX_FORMATS.into_iter().find(is_there);
        let format = named["format"].as_str().or(found).unwrap_or(MATRIX_FORMATS[0]);
        Ok(Self {
            record,
            coefficients: coefficients.with_extension(format),
            rotation: folder.join("rotation").with_extension(format),
        })
    }

    pub fn paths(&self) -> [&Path; 3] {
        [&self.record, &self.coefficients, &self.rotation]
    }

    pub fn read(&self) -> Result<Truth> {
        let unusable = || format!("cannot use the truth in {}", self.record.display());
        let record: TruthRecord =
            serde_json::from_str(&fs::read_to_string(&self.record)?).with_context(unusable)?;
        let rotation = record.rotated.then(|| read_matrix(&self.rotation)).transpose()?;
        record.truth(read_matrix(&self.coefficients)?, rotation).with_context(unusable)
    }
}
