//! Parquet, as pandas, Polars and R's arrow write it.

mod cells;
mod pandas;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_schema::{DataType, Fields};
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::file::metadata::ParquetMetaData;

use self::cells::Target;
use self::pandas::Pandas;
use crate::check_memory;
use crate::declared::Declared;
use crate::error::Fault;
use crate::grid::{Grid, Samples};
use crate::storage::Storage;

const BATCH_CELLS: usize = 1 << 20;

/// A column of the file, or a field of a column of structs.
struct Column {
    name: String,
    data_type: DataType,
    /// The frequency, if it holds pandas' periods.
    frequency: Option<String>,
}

/// Reads every column, with those of pandas' index first.
pub(crate) fn read_parquet(bytes: Vec<u8>) -> Result<Grid, Fault> {
    // Values are read in Parquet's few types. Arrow's schema then says what they stand for.
    let plain_types = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let file = ParquetRecordBatchReaderBuilder::try_new_with_options(
        bytes::Bytes::from(bytes),
        plain_types,
    )
    .map_err(damaged)?;
    let metadata = file.metadata().file_metadata();
    let schema = parquet_to_arrow_schema(metadata.schema_descr(), metadata.key_value_metadata());
    // Polars has types that Arrow lacks, such as integers of 128 bits.
    let columns = columns_of(schema.as_ref().unwrap_or(file.schema()).fields(), "");
    let rows = count_rows(file.metadata(), columns.len())?;
    let (mut grid, places) = empty_grid(&columns, rows, &Pandas::of(metadata, rows))?;
    if let Err(why) = schema {
        grid.notes.push(format!("any categories and durations are read as stored; {why}"));
    }

    let batch_rows = (BATCH_CELLS / columns.len()).max(256);
    let mut first_row = 0;
    for batch in file.with_batch_size(batch_rows).build().map_err(damaged)? {
        let batch = batch.map_err(damaged)?;
        if first_row + batch.num_rows() > rows {
            return Err(damaged("it has more rows than it claims"));
        }
        let arrays = arrays_of(batch.columns());
        for ((array, column), &place) in arrays.iter().zip(&columns).zip(&places) {
            let mut target = Target { grid: &mut grid, column: place, first_row };
            target.fill(array, &column.data_type)?;
            if let Some(frequency) = &column.frequency {
                target.spell_periods(array, frequency)?;
            }
        }
        first_row += batch.num_rows();
    }
    for (column, &place) in columns.iter().zip(&places) {
        // As in pandas' CSV, days stand alone only in a column that has no other time.
        if column.frequency.is_none() && grid.ticks.contains_key(&place) {
            grid.strip_common_ending(place, " 00:00:00");
        }
    }
    if first_row < rows { Err(damaged("a column ends early")) } else { Ok(grid) }
}

fn damaged(why: impl ToString) -> Fault {
    Fault::damaged("Parquet", why)
}

/// The columns, with the fields of a struct as `outer.inner`.
fn columns_of(fields: &Fields, prefix: &str) -> Vec<Column> {
    let mut columns = Vec::new();
    for field in fields {
        let name = format!("{prefix}{}", field.name());
        match field.data_type() {
            DataType::Struct(inner) => columns.extend(columns_of(inner, &format!("{name}."))),
            other => {
                let frequency = pandas::frequency(field);
                columns.push(Column { name, data_type: other.clone(), frequency });
            }
        }
    }
    columns
}

/// The values of each of [`columns_of`].
fn arrays_of(arrays: &[ArrayRef]) -> Vec<ArrayRef> {
    let flattened = |array: &ArrayRef| match array.as_struct_opt() {
        Some(fields) => arrays_of(&fields.flatten().1),
        None => vec![array.clone()],
    };
    arrays.iter().flat_map(flattened).collect()
}

/// The number of rows, if there is memory for them.
fn count_rows(metadata: &ParquetMetaData, columns: usize) -> Result<usize, Fault> {
    let groups = metadata.row_groups();
    let rows: f64 = groups.iter().map(|group| group.num_rows().max(0) as f64).sum();
    let chunks = groups.iter().flat_map(|group| group.columns());
    let largest_chunk = chunks.map(|chunk| chunk.uncompressed_size()).max().unwrap_or(0);
    if rows == 0.0 || columns == 0 {
        return Err(Fault::Empty);
    }
    check_memory(8.0 * rows * (columns + 1) as f64 + 2.0 * largest_chunk.max(0) as f64)?;
    Ok(rows as usize)
}

/// A grid of missing cells under the columns' names, and the place of each column in it.
fn empty_grid(
    columns: &[Column],
    rows: usize,
    pandas: &Pandas,
) -> Result<(Grid, Vec<usize>), Fault> {
    let range = pandas.range.as_ref().filter(|range| !range.is_default());
    let mut names = Vec::from_iter(range.map(|range| range.name.clone()));
    let mut grid = Grid::new(0..names.len() + columns.len());
    grid.shape.0 = rows;
    grid.samples = Samples::Rows;
    grid.cells = Storage::ByColumns(vec![f64::NAN; rows * grid.shape.1].into());
    grid.has_default_index = pandas.range.is_some() && range.is_none();
    if let Some(range) = range {
        let mut target = Target { grid: &mut grid, column: 0, first_row: 0 };
        (0..rows).try_for_each(|row| target.set_integer(row, range.label(row)))?;
    }

    let is_index = |&j: &usize| pandas.index_columns.contains(&columns[j].name);
    let (index, others): (Vec<usize>, Vec<usize>) = (0..columns.len()).partition(is_index);
    grid.index_columns = names.len() + index.len();
    let mut places = vec![0; columns.len()];
    for j in index.into_iter().chain(others) {
        let name = &columns[j].name;
        places[j] = names.len();
        if let Some(declared) = declared(&columns[j], pandas) {
            grid.declared.insert(places[j], declared);
        }
        names.push(pandas.name(name));
    }
    grid.names = Some(names);
    Ok((grid, places))
}

fn declared(column: &Column, pandas: &Pandas) -> Option<Declared> {
    match column.data_type {
        DataType::Dictionary(..) => Some(Declared::Levels),
        _ if column.frequency.is_some() => Some(Declared::Periods),
        _ if pandas.categorical.contains(&column.name) => Some(Declared::Levels),
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => Some(Declared::Text),
        _ => None,
    }
}
