//! Tables as data to fit or to predict.

use twolayer_model::{Data, Inputs, Schema};

use crate::{Dataset, Fault, FileError, Table, select_columns};

impl Table {
    /// The table as rows of inputs.
    ///
    /// # Errors
    /// As [`Table::values_with_gaps`].
    pub fn inputs(&self) -> Result<Inputs<'_>, FileError> {
        Ok(Inputs::from(self.values_with_gaps()?).with_categories(self.categories()))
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
        let data = Data::new(self.x.inputs()?, self.y.values_with_gaps()?);
        data.and_then(|data| data.with_schema(schema))
            .map_err(|error| Fault::Data(error).at(self.x.path()))
    }

    /// The positions of the inputs that some names, ranges and patterns stand for.
    ///
    /// # Errors
    /// If one of these matches nothing.
    pub fn input_columns(&self, wanted: &[String]) -> Result<Vec<usize>, FileError> {
        let numbered = || {
            self.x
                .values_with_gaps()
                .map(|x| (0..x.ncols()).map(|j| Schema::default().input_name(j)).collect())
        };
        let names: Vec<String> =
            self.x.names().map_or_else(numbered, |names| Ok(names.to_vec()))?;
        select_columns(&names, wanted).map_err(|fault| fault.at(self.x.path()))
    }
}
