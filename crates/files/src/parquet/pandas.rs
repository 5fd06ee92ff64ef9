//! What pandas says of a frame, beside its columns.

use std::collections::HashSet;

use parquet::file::metadata::FileMetaData;
use serde_json::Value;

/// It is empty for a file that pandas did not write.
pub(super) struct Pandas {
    /// The columns in which the index is stored.
    pub(super) index_columns: Vec<String>,
    /// An index that is only described.
    pub(super) range: Option<RangeIndex>,
    /// The categorical columns, for writers that store no Arrow schema.
    pub(super) categorical: HashSet<String>,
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
