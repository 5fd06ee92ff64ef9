//! What pandas says of a frame, beside its columns.

use std::collections::HashSet;

use arrow_schema::Field;
use chrono::{DateTime, Weekday};
use parquet::file::metadata::FileMetaData;
use serde_json::Value;

use crate::spelling::joined_tuple;

/// It is empty for a file that pandas did not write.
pub(super) struct Pandas {
    /// The columns in which the index is stored.
    pub(super) index_columns: Vec<String>,
    /// An index that is only described.
    pub(super) range: Option<RangeIndex>,
    /// The categorical columns, for writers that store no Arrow schema.
    pub(super) categorical: HashSet<String>,
    /// Whether the names of columns may be tuples, which are stored as Python prints them.
    has_tuples: bool,
}

pub(super) struct RangeIndex {
    pub(super) name: String,
    start: i128,
    step: i128,
}

impl Pandas {
    pub(super) fn of(metadata: &FileMetaData, rows: usize) -> Self {
        let mut entries = metadata.key_value_metadata().into_iter().flatten();
        let text =
            entries.find(|entry| entry.key == "pandas").and_then(|entry| entry.value.as_ref());
        let frame: Value =
            text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        let list = |key: &str| frame[key].as_array().into_iter().flatten();
        let string = |value: &Value| value.as_str().map(String::from);
        let categorical = list("columns").filter(|column| column["pandas_type"] == "categorical");
        Self {
            index_columns: list("index_columns").filter_map(string).collect(),
            range: list("index_columns").find_map(|index| RangeIndex::of(index, rows)),
            categorical: categorical.filter_map(|column| string(&column["field_name"])).collect(),
            has_tuples: list("column_indexes").count() > 1
                || list("column_indexes").any(|level| level["pandas_type"] == "mixed"),
        }
    }

    /// The name of the column that is stored under this one, as Python's models have it.
    pub(super) fn name(&self, stored: &str) -> String {
        match joined_tuple(stored) {
            Some(joined) if self.has_tuples => joined,
            _ if stored.starts_with("__index_level_") => String::new(),
            _ => stored.trim().into(),
        }
    }
}

impl RangeIndex {
    /// A tool that drops rows may leave the description behind, so its length must be right.
    fn of(index: &Value, rows: usize) -> Option<Self> {
        let integer = |key: &str| index[key].as_i64().map(i128::from);
        let name = index["name"].as_str().unwrap_or_default().trim().into();
        let range = Self { name, start: integer("start")?, step: integer("step")? };
        let stop = integer("stop")?;
        let is_before_stop = |row: usize| (stop - range.label(row)).signum() * range.step > 0;
        (is_before_stop(rows - 1) && !is_before_stop(rows)).then_some(range)
    }

    pub(super) fn label(&self, row: usize) -> i128 {
        self.start + self.step * row as i128
    }

    /// Whether it is the 0, 1, 2, … that pandas gives to rows without labels.
    pub(super) fn is_default(&self) -> bool {
        self.start == 0 && self.step == 1 && self.name.is_empty()
    }
}

/// The frequency of a column of periods, such as `M` or `W-SUN`.
pub(super) fn frequency(field: &Field) -> Option<String> {
    field.extension_type_name().filter(|&name| name == "pandas.period")?;
    let about = field.extension_type_metadata().unwrap_or_default();
    let about: Value = serde_json::from_str(about).unwrap_or_default();
    Some(about["freq"].as_str().unwrap_or_default().into())
}

/// A period as pandas writes it in CSV, from its count since 1970. Business days and fractions of
/// a second have no text here.
pub(super) fn period(count: i64, frequency: &str) -> Option<String> {
    const DAY: i64 = 86_400;
    let shown = |steps: i64, seconds: i64, form: &str| {
        Some(DateTime::from_timestamp(steps.checked_mul(seconds)?, 0)?.format(form).to_string())
    };
    let (unit, end) = frequency.split_once('-').unwrap_or((frequency, ""));
    match unit.trim_start_matches(char::is_numeric) {
        "Y" | "A" => Some(count.checked_add(1970)?.to_string()),
        "Q" => Some(format!("{}Q{}", 1970 + count.div_euclid(4), count.rem_euclid(4) + 1)),
        "M" => Some(format!("{}-{:02}", 1970 + count.div_euclid(12), count.rem_euclid(12) + 1)),
        "W" => {
            // Week 0 ends on the Sunday four days before 1970, or so many days after that.
            let after_sunday = i64::from(end.parse::<Weekday>().ok()?.num_days_from_sunday());
            let first_day = count.checked_mul(7)?.checked_add(after_sunday - 10)?;
            Some(format!("{}/{}", shown(first_day, DAY, "%F")?, shown(first_day + 6, DAY, "%F")?))
        }
        "D" => shown(count, DAY, "%F"),
        "h" | "H" => shown(count, 3600, "%F %R"),
        "min" | "T" => shown(count, 60, "%F %R"),
        "s" | "S" => shown(count, 1, "%F %T"),
        _ => None,
    }
}
