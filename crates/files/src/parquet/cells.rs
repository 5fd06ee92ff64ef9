//! Arrow's values as the cells of a grid.

use arrow_array::cast::AsArray;
use arrow_array::timezone::Tz;
use arrow_array::types::{
    ArrowPrimitiveType, ArrowTemporalType, Decimal128Type, Decimal256Type, Float16Type,
    Float32Type, Float64Type, Int64Type,
};
use arrow_array::{Array, PrimitiveArray, downcast_integer_array, downcast_temporal_array};
use arrow_schema::{DataType, TimeUnit};

use super::pandas::period;
use crate::cell::{LIST, number};
use crate::error::Fault;
use crate::grid::Grid;
use crate::spelling::INEXACT;

/// One column of a grid in column order, from some row on.
pub(super) struct Target<'a> {
    pub(super) grid: &'a mut Grid,
    pub(super) column: usize,
    pub(super) first_row: usize,
}

impl Target<'_> {
    /// Sets the cells that are not null. `meaning` is the column's type in Arrow's schema.
    pub(super) fn fill(&mut self, array: &dyn Array, meaning: &DataType) -> Result<(), Fault> {
        let meaning = match meaning {
            DataType::Dictionary(_, values) => values,
            other => other,
        };
        let nulls = array.logical_nulls();
        let mut rows =
            (0..array.len()).filter(|&row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)));
        if let (DataType::Duration(unit), Some(ticks)) =
            (meaning, array.as_primitive_opt::<Int64Type>())
        {
            // Beside other labels a duration may start again, and outside the index count down.
            if self.column == 0 && self.grid.index_columns == 1 {
                self.keep_ticks(ticks);
            }
            return rows.try_for_each(|row| self.set_text(row, &duration(ticks.value(row), unit)));
        }
        if array.data_type().is_temporal() {
            let zone = zone(meaning);
            downcast_temporal_array! {
                array => {
                    // A time of day starts again at midnight.
                    if !matches!(array.data_type(), DataType::Time32(_) | DataType::Time64(_)) {
                        self.keep_ticks(array);
                    }
                    return rows.try_for_each(|row| self.set_text(row, &time(array, row, zone)));
                }
                _ => {}
            }
        }
        downcast_integer_array! {
            array => rows.try_for_each(|row| self.set_integer(row, array.value(row).into())),
            DataType::Float64 => {
                let values = array.as_primitive::<Float64Type>();
                self.set_numbers(rows, |row| values.value(row))
            }
            DataType::Float32 => {
                let values = array.as_primitive::<Float32Type>();
                self.set_numbers(rows, |row| values.value(row).into())
            }
            DataType::Float16 => {
                let values = array.as_primitive::<Float16Type>();
                self.set_numbers(rows, |row| values.value(row).into())
            }
            DataType::Boolean => {
                let values = array.as_boolean();
                self.set_numbers(rows, |row| values.value(row).into())
            }
            _ => rows.try_for_each(|row| self.set_text(row, text(array, row).trim()))
        }
    }

    /// Gives pandas' periods their texts. Their numbers stay the counts since 1970.
    pub(super) fn spell_periods(
        &mut self,
        array: &dyn Array,
        frequency: &str,
    ) -> Result<(), Fault> {
        let Some(counts) = array.as_primitive_opt::<Int64Type>() else { return Ok(()) };
        self.keep_ticks(counts);
        for (row, count) in (self.first_row..).zip(counts) {
            if let Some(text) = count.and_then(|count| period(count, frequency)) {
                self.grid.spell(row, self.column, &text)?;
            }
        }
        Ok(())
    }

    fn keep_ticks<T: ArrowPrimitiveType<Native: Into<i64>>>(&mut self, times: &PrimitiveArray<T>) {
        let ticks = self.grid.ticks.entry(self.grid.places[self.column]).or_default();
        ticks.extend(times.iter().map(|time| time.map(Into::into)));
    }

    fn cell(&mut self, row: usize) -> &mut f64 {
        &mut self.grid.cells.doubles()[self.column * self.grid.shape.0 + self.first_row + row]
    }

    fn set_numbers(
        &mut self,
        rows: impl Iterator<Item = usize>,
        value: impl Fn(usize) -> f64,
    ) -> Result<(), Fault> {
        rows.for_each(|row| *self.cell(row) = value(row));
        Ok(())
    }

    pub(super) fn set_integer(&mut self, row: usize, value: i128) -> Result<(), Fault> {
        if (value as f64).abs() >= INEXACT {
            return self.set_text(row, &value.to_string());
        }
        *self.cell(row) = value as f64;
        Ok(())
    }

    fn set_text(&mut self, row: usize, text: &str) -> Result<(), Fault> {
        *self.cell(row) = number(text, None).unwrap_or(f64::NAN);
        self.grid.spell(self.first_row + row, self.column, text)
    }
}

/// With its unit, so that it passes neither for a number nor for a label.
fn duration(ticks: i64, unit: &TimeUnit) -> String {
    let per_second = match unit {
        TimeUnit::Second => 1.0,
        TimeUnit::Millisecond => 1e3,
        TimeUnit::Microsecond => 1e6,
        TimeUnit::Nanosecond => 1e9,
    };
    format!("{} s", ticks as f64 / per_second)
}

/// A zone that is not known leaves the instants right, in UTC.
fn zone(meaning: &DataType) -> Option<Tz> {
    let DataType::Timestamp(_, Some(name)) = meaning else { return None };
    name.parse().or_else(|_| "+00:00".parse()).ok()
}

/// A time of day, or a date with its time, as pandas writes them in CSV.
fn time<T: ArrowTemporalType>(array: &PrimitiveArray<T>, row: usize, zone: Option<Tz>) -> String
where
    i64: From<T::Native>,
{
    let text = match (zone, array.value_as_datetime(row)) {
        (Some(zone), _) => array
            .value_as_datetime_with_tz(row, zone)
            .map(|instant| instant.format("%Y-%m-%d %H:%M:%S%.f%:z").to_string()),
        (None, Some(instant)) => Some(instant.to_string()),
        (None, None) => array.value_as_time(row).map(|time| time.to_string()),
    };
    text.unwrap_or_else(|| "[a date out of range]".into())
}

fn text(array: &dyn Array, row: usize) -> String {
    let decoded = |bytes: &[u8]| {
        str::from_utf8(bytes).map_or_else(|_| bytes.escape_ascii().to_string(), String::from)
    };
    match array.data_type() {
        DataType::Utf8 => array.as_string::<i32>().value(row).into(),
        DataType::Binary => decoded(array.as_binary::<i32>().value(row)),
        DataType::FixedSizeBinary(_) => decoded(array.as_fixed_size_binary().value(row)),
        DataType::Decimal128(..) => array.as_primitive::<Decimal128Type>().value_as_string(row),
        DataType::Decimal256(..) => array.as_primitive::<Decimal256Type>().value_as_string(row),
        nested if nested.is_nested() => LIST.into(),
        other => format!("[{other}]"),
    }
}
