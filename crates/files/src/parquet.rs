//! Parquet, as pandas, Polars and R's arrow write it.

use chrono::{DateTime, NaiveTime};
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::file::metadata::FileMetaData;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;

use crate::cell::number;
use crate::error::Fault;
use crate::grid::{Grid, Samples};
use crate::memory::check_memory;
use crate::spelling::INEXACT;

const BATCH_ROWS: usize = 1 << 14;

enum Cell {
    Number(f64),
    Text(String),
}

/// Reads every column, with those of pandas' index first.
pub(crate) fn read_parquet(bytes: Vec<u8>) -> Result<Grid, Fault> {
    let file = SerializedFileReader::new(bytes::Bytes::from(bytes)).map_err(damaged)?;
    let metadata = file.metadata().file_metadata();
    let (schema, index) = (metadata.schema_descr(), index_names(metadata));
    let name = |column: usize| schema.column(column).path().string();
    let mut order: Vec<usize> = (0..schema.num_columns()).collect();
    order.sort_by_key(|&column| !index.contains(&name(column)));

    let groups = file.metadata().row_groups();
    let rows: f64 = groups.iter().map(|group| group.num_rows().max(0) as f64).sum();
    let chunks = groups.iter().flat_map(|group| group.columns());
    let largest_chunk = chunks.map(|chunk| chunk.uncompressed_size()).max().unwrap_or(0);
    if rows == 0.0 || order.is_empty() {
        return Err(Fault::Empty);
    }
    check_memory(8.0 * rows * order.len() as f64 + 2.0 * largest_chunk.max(0) as f64)?;

    let mut grid = Grid::new(0..order.len());
    (grid.shape.0, grid.column_major, grid.samples) = (rows as usize, true, Samples::Rows);
    grid.index_columns = order.iter().filter(|&&column| index.contains(&name(column))).count();
    let heading =
        |&column: &usize| Some(name(column)).filter(|name| !name.starts_with("__index_level_"));
    grid.names = Some(
        order.iter().map(|column| heading(column).unwrap_or_default().trim().into()).collect(),
    );
    grid.cells.reserve_exact(grid.shape.0 * grid.shape.1);
    let groups = (0..groups.len()).map(|group| file.get_row_group(group));
    let groups = groups.collect::<Result<Vec<_>, _>>().map_err(damaged)?;
    for (place, &column) in order.iter().enumerate() {
        for group in &groups {
            let rows = group.metadata().num_rows().max(0) as usize;
            let mut chunk =
                Chunk { grid: &mut grid, column: place, rows, kind: &schema.column(column) };
            chunk.read(group.get_column_reader(column).map_err(damaged)?)?;
        }
    }
    Ok(grid)
}

fn damaged(why: ParquetError) -> Fault {
    Fault::damaged("Parquet", why)
}

/// The columns in which pandas has stored its index. A plain range is only described, not stored.
fn index_names(metadata: &FileMetaData) -> Vec<String> {
    let mut entries = metadata.key_value_metadata().into_iter().flatten();
    let text = entries.find(|entry| entry.key == "pandas").and_then(|entry| entry.value.as_ref());
    let pandas: serde_json::Value =
        text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let names = pandas["index_columns"].as_array().into_iter().flatten();
    names.filter_map(|name| Some(name.as_str()?.into())).collect()
}

/// One column of one group of rows.
struct Chunk<'a> {
    grid: &'a mut Grid,
    column: usize,
    rows: usize,
    kind: &'a ColumnDescriptor,
}

impl Chunk<'_> {
    fn read(&mut self, reader: ColumnReader) -> Result<(), Fault> {
        let kind = self.kind;
        if kind.max_rep_level() > 0 {
            return (0..self.rows).try_for_each(|_| self.push(Cell::Text("[a list]".into())));
        }
        let is_unsigned =
            matches!(kind.converted_type(), ConvertedType::UINT_32 | ConvertedType::UINT_64);
        match reader {
            ColumnReader::BoolColumnReader(reader) => {
                self.each(reader, |&value| Cell::Number(value.into()))
            }
            ColumnReader::FloatColumnReader(reader) => {
                self.each(reader, |&value| Cell::Number(value.into()))
            }
            ColumnReader::DoubleColumnReader(reader) => {
                self.each(reader, |&value| Cell::Number(value))
            }
            ColumnReader::Int32ColumnReader(reader) => self.each(reader, |&value| {
                integer(if is_unsigned { value.cast_unsigned().into() } else { value.into() }, kind)
            }),
            ColumnReader::Int64ColumnReader(reader) => self.each(reader, |&value| {
                integer(if is_unsigned { value.cast_unsigned().into() } else { value.into() }, kind)
            }),
            ColumnReader::Int96ColumnReader(reader) => {
                self.each(reader, |value| instant(value.to_micros().into(), 1_000_000))
            }
            ColumnReader::ByteArrayColumnReader(reader) => {
                self.each(reader, |value| binary(value.data(), kind))
            }
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                self.each(reader, |value| binary(value.data(), kind))
            }
        }
    }

    fn each<T: DataType>(
        &mut self,
        mut reader: ColumnReaderImpl<T>,
        cell: impl Fn(&T::T) -> Cell,
    ) -> Result<(), Fault> {
        let (mut levels, mut values, mut left) = (Vec::new(), Vec::new(), self.rows);
        while left > 0 {
            levels.clear();
            let batch =
                reader.read_records(left.min(BATCH_ROWS), Some(&mut levels), None, &mut values);
            let count = match batch.map_err(damaged)? {
                (0, ..) => return Err(Fault::damaged("Parquet", "a column ends early")),
                (count, ..) => count.min(left),
            };
            let mut present = values.drain(..);
            for row in 0..count {
                // A column that cannot hold nulls has no levels.
                let is_null =
                    levels.get(row).is_some_and(|&level| level < self.kind.max_def_level());
                let value = if is_null { None } else { present.next() };
                self.push(value.map_or(Cell::Number(f64::NAN), |value| cell(&value)))?;
            }
            left -= count;
        }
        Ok(())
    }

    fn push(&mut self, cell: Cell) -> Result<(), Fault> {
        let row = self.grid.cells.len() - self.column * self.grid.shape.0;
        match cell {
            Cell::Number(value) => self.grid.cells.push(value),
            Cell::Text(text) => {
                self.grid.cells.push(number(text.trim(), None).unwrap_or(f64::NAN));
                self.grid.spell(row, self.column, text.trim())?;
            }
        }
        Ok(())
    }
}

fn integer(value: i128, kind: &ColumnDescriptor) -> Cell {
    let per_second = |unit: &TimeUnit| match unit {
        TimeUnit::MILLIS => 1_000,
        TimeUnit::MICROS => 1_000_000,
        TimeUnit::NANOS => 1_000_000_000,
    };
    match (kind.logical_type_ref(), kind.converted_type()) {
        (Some(LogicalType::Timestamp(time)), _) => instant(value, per_second(&time.unit)),
        (Some(LogicalType::Time(time)), _) => {
            let seconds = value / per_second(&time.unit);
            Cell::Text(format!(
                "{:02}:{:02}:{:02}",
                seconds / 3600,
                seconds / 60 % 60,
                seconds % 60
            ))
        }
        (_, ConvertedType::TIMESTAMP_MILLIS) => instant(value, 1_000),
        (_, ConvertedType::TIMESTAMP_MICROS) => instant(value, 1_000_000),
        (_, ConvertedType::DATE) => instant(value * 86_400, 1),
        (_, ConvertedType::DECIMAL) if kind.type_scale() > 0 => {
            Cell::Number(format!("{value}e-{}", kind.type_scale()).parse().unwrap_or(f64::NAN))
        }
        _ if (value as f64).abs() < INEXACT => Cell::Number(value as f64),
        _ => Cell::Text(value.to_string()),
    }
}

/// Ticks since 1970, as a date with any time of day.
fn instant(ticks: i128, per_second: i128) -> Cell {
    let nanos = ticks.rem_euclid(per_second) * (1_000_000_000 / per_second);
    let seconds = i64::try_from(ticks.div_euclid(per_second)).ok();
    Cell::Text(match seconds.and_then(|seconds| DateTime::from_timestamp(seconds, nanos as u32)) {
        Some(instant) if instant.time() == NaiveTime::MIN => instant.date_naive().to_string(),
        Some(instant) => instant.naive_utc().to_string(),
        None => "[a date out of range]".into(),
    })
}

fn binary(bytes: &[u8], kind: &ColumnDescriptor) -> Cell {
    match (kind.logical_type_ref(), bytes) {
        (Some(LogicalType::Float16), &[low, high]) => {
            Cell::Number(half::f16::from_le_bytes([low, high]).into())
        }
        // A decimal's digits are a big-endian integer in two's complement.
        (_, [first, rest @ ..]) if kind.converted_type() == ConvertedType::DECIMAL => {
            let append = |value: i128, &byte: &u8| Some(value.checked_mul(256)? + i128::from(byte));
            let value = rest.iter().try_fold(first.cast_signed().into(), append);
            value.map_or(Cell::Text("[a decimal of over 38 digits]".into()), |value| {
                integer(value, kind)
            })
        }
        _ => Cell::Text(
            str::from_utf8(bytes).map_or_else(|_| bytes.escape_ascii().to_string(), String::from),
        ),
    }
}
