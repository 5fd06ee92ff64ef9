//! Whether a table's rows are in order of time.

use crate::dates::are_dates;
use crate::labels::{Labels, OutOfOrder};
use crate::table::Table;

impl Table {
    /// Checks that the rows of each run are in order of time, as far as the table's dates tell.
    ///
    /// Labels that are dates must never fall. Without those, a column of dates that was left out is
    /// refused only if it never rises, since it may be of something else than the sampling.
    ///
    /// # Errors
    /// As [`Labels::check_order`].
    pub fn check_order(&self, runs: Option<&[usize]>) -> Result<(), OutOfOrder> {
        let dated = Vec::from_iter(self.identifiers.iter().filter(|it| are_dates(&it.values)));
        if !dated.is_empty() {
            return dated.iter().try_for_each(|labels| labels.check_order(runs));
        }
        let reversed_runs = runs.map(|runs| Vec::from_iter(runs.iter().rev().copied()));
        let never_rises = |dates: &&Labels| {
            let values = dates.values.iter().rev().cloned().collect();
            Labels { heading: String::new(), values }.check_order(reversed_runs.as_deref()).is_ok()
        };
        self.unused_dates.iter().filter(never_rises).try_for_each(|dates| dates.check_order(runs))
    }

    /// Keeps the texts of those of some columns that start with a date, before the columns go.
    pub(crate) fn remember_dates(&mut self, columns: impl IntoIterator<Item = usize>) {
        let grid = &self.grid;
        let has_digits_for_a_date = |text: &str| text.len() >= "2031-03".len();
        let starts_with_date = |&j: &usize| {
            let is_fraction = grid.at(0, j).fract().abs() > 0.0;
            let text = grid.text(0, j);
            !is_fraction && has_digits_for_a_date(&text) && are_dates(&[text.into()])
        };
        for column in columns.into_iter().filter(starts_with_date) {
            let values = (0..grid.shape.0).map(|row| grid.text(row, column).into()).collect();
            self.unused_dates.push(Labels { heading: grid.heading(column), values });
        }
    }
}
