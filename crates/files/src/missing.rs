//! The user's codes for a missing value, such as −9.

use crate::cell::{DecimalMark, number};
use crate::error::Fault;
use crate::grid::Grid;
use crate::sheet::Row;

pub(crate) struct MissingCodes<'a> {
    texts: &'a [String],
    /// With each as a file of single precision holds it.
    numbers: Vec<f64>,
}

impl<'a> MissingCodes<'a> {
    pub(crate) fn new(texts: &'a [String]) -> Self {
        let numbers = texts.iter().filter_map(|text| number(text.trim(), None));
        let numbers = numbers.flat_map(|value| [value, f64::from(value as f32)]).collect();
        Self { texts, numbers }
    }

    fn has_text(&self, text: &str) -> bool {
        self.texts.iter().any(|code| code.trim() == text)
    }

    /// Writes `NA` for each code in some rows of text.
    pub(crate) fn clear_rows(&self, rows: &mut [Row], mark: Option<DecimalMark>) {
        let is_code = |cell: &str| {
            number(cell, mark).map_or(self.has_text(cell), |value| self.numbers.contains(&value))
        };
        for row in rows.iter_mut().filter(|row| !self.texts.is_empty() && row.cells().any(is_code))
        {
            *row =
                Row::new(row.line, row.cells().map(|cell| if is_code(cell) { "NA" } else { cell }));
        }
    }

    /// Empties each cell of a grid that holds a code.
    pub(crate) fn clear(&self, grid: &mut Grid) -> Result<(), Fault> {
        if self.texts.is_empty() {
            return Ok(());
        } else if grid.cells.is_sparse() && self.numbers.contains(&0.0) {
            return Err(Fault::SparseZeros);
        }
        grid.clear_cells(|value| self.numbers.contains(&value), |text| self.has_text(text))
    }
}
