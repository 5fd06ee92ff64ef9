//! Tables as data to fit or to predict.

use twolayer_model::{Data, Dense, FeatureMap, Inputs, MISSING_LEVEL, Schema, Stored};

use crate::error::within;
use crate::{Dataset, Fault, FileError, Table, select_columns};

impl Table {
    /// The table as rows of inputs, in the form that its file has, with NaN where a cell is missing.
    ///
    /// # Errors
    /// As [`Table::values_with_gaps`], or if the file seems to have been cut short.
    pub fn inputs(&self) -> Result<Inputs<'_>, FileError> {
        within(&self.path, || {
            self.check_allowing_gaps()?;
            match self.grid.places.iter().position(|&place| Some(place) == self.cut_short) {
                Some(column) => Err(Fault::CutShort(self.grid.heading(column))),
                None => Ok(Inputs::from(self.stored()).with_categories(self.categories())),
            }
        })
    }

    /// As [`Table::inputs`], for a model with these features.
    ///
    /// # Errors
    /// Also with the first gap that the model cannot take, by its place in the file.
    pub fn inputs_for(&self, features: &FeatureMap) -> Result<Inputs<'_>, FileError> {
        let inputs = self.inputs()?;
        let mut takes_gaps = vec![features.gap_fill().is_some(); features.n_inputs()];
        for category in features.categories() {
            takes_gaps[category.column] =
                category.levels.iter().any(|level| level == MISSING_LEVEL);
        }
        let is_refused = |_, column: usize| takes_gaps.get(column) == Some(&false);
        let advice =
            "; the model was fitted without such gaps, so fill that cell or remove its row";
        match self.grid.cells.first_not_finite(self.grid.shape, is_refused) {
            Some((row, column)) => Err(self.grid.bad_cell(row, column, advice).at(&self.path)),
            None => Ok(inputs),
        }
    }

    /// The table as outputs, in the type that its file has, with NaN where a cell is missing.
    ///
    /// # Errors
    /// As [`Table::values_with_gaps`].
    pub fn outputs(&self) -> Result<Dense<'_>, FileError> {
        within(&self.path, || match self.check_allowing_gaps()?.stored() {
            Stored::Dense(view) => Ok(view),
            Stored::Sparse(_) => Ok(self.doubles()?.into()),
        })
    }
}

impl Dataset {
    /// The data with their names and categories.
    ///
    /// # Errors
    /// If a cell is no number, or a value is out of range.
    pub fn data(&self) -> Result<Data<'_>, FileError> {
        let names = |table: &Table| table.names().map(<[String]>::to_vec);
        let schema = Schema::default().with_names(names(&self.x), names(&self.y));
        let data = Data::new(self.x.inputs()?, self.y.outputs()?);
        data.and_then(|data| data.with_schema(schema))
            .map_err(|error| Fault::Data(error).at(self.x.path()))
    }

    /// The positions of the inputs that some names, ranges and patterns stand for.
    ///
    /// # Errors
    /// If one of these matches nothing.
    pub fn input_columns(&self, wanted: &[String]) -> Result<Vec<usize>, FileError> {
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        select_columns(&self.x.column_names(), wanted).map_err(|fault| fault.at(self.x.path()))
    }
}
