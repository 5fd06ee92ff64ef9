//! Whether a table's rows are in order of time.

use std::cmp::Ordering;

use crate::dates::{are_dates, first_step, first_step_in_text, is_missing_date};
use crate::labels::{Labels, OutOfOrder};
use crate::table::Table;

/// A column that tells when the rows were.
struct Timeline<'a> {
    labels: &'a Labels,
    /// The times as the file stores them, if it types them. Otherwise the labels are read.
    ticks: Option<&'a Vec<Option<i64>>>,
}

impl Timeline<'_> {
    fn first_step(&self, runs: Option<&[usize]>, order: Ordering) -> Option<(usize, usize)> {
        match self.ticks {
            Some(ticks) => first_step(ticks, runs, order),
            None => first_step_in_text(&self.labels.values, runs, order),
        }
    }

    fn check_order(&self, runs: Option<&[usize]>) -> Result<(), OutOfOrder> {
        self.labels.refuse_fall(self.first_step(runs, Ordering::Less))
    }
}

impl Table {
    /// Checks that the rows of each run are in order of time, as far as the dates tell. `paired`
    /// is a table with the same rows, such as their outputs.
    ///
    /// Labels that are dates must never fall: this table's or, if it has none, the other's. Without
    /// those, a column of dates that was left out is refused only if it never rises, since it may
    /// be of something else than the sampling.
    ///
    /// # Errors
    /// As [`Labels::check_order`].
    pub fn check_order(
        &self,
        paired: Option<&Self>,
        runs: Option<&[usize]>,
    ) -> Result<(), OutOfOrder> {
        let tables = || [self].into_iter().chain(paired);
        if let Some(dated) = tables().map(Self::dated_labels).find(|dated| !dated.is_empty()) {
            return dated.iter().try_for_each(|dates| dates.check_order(runs));
        }
        let unused = tables().flat_map(|table| {
            table.unused_dates.iter().map(|(place, labels)| table.timeline(labels, Some(place)))
        });
        unused
            .filter(|dates| dates.first_step(runs, Ordering::Greater).is_none())
            .try_for_each(|dates| dates.check_order(runs))
    }

    fn timeline<'a>(&'a self, labels: &'a Labels, place: Option<&usize>) -> Timeline<'a> {
        Timeline { labels, ticks: place.and_then(|place| self.grid.ticks.get(place)) }
    }

    fn dated_labels(&self) -> Vec<Timeline<'_>> {
        let labels = self.identifiers.iter().enumerate();
        let all = labels.map(|(k, labels)| self.timeline(labels, self.label_places.get(k)));
        all.filter(|times| times.ticks.is_some() || are_dates(&times.labels.values)).collect()
    }

    /// Keeps the texts of those of some columns that hold dates, before the columns go. One that
    /// is mostly gaps dates something else than the rows.
    pub(crate) fn remember_dates(&mut self, columns: impl IntoIterator<Item = usize>) {
        let grid = &self.grid;
        let dated_rows =
            |j: usize| (0..grid.shape.0).filter(move |&row| !is_missing_date(&grid.text(row, j)));
        let is_date = |row: usize, j: usize| {
            let is_fraction = grid.at(row, j).fract().abs() > 0.0;
            let text = grid.text(row, j);
            !is_fraction && text.len() >= "2031Q1".len() && are_dates(&[text.into()])
        };
        for column in columns {
            let place = grid.places[column];
            let starts_with_date = grid.ticks.contains_key(&place)
                || dated_rows(column).next().is_some_and(|row| is_date(row, column));
            if starts_with_date && 2 * dated_rows(column).count() > grid.shape.0 {
                let values = (0..grid.shape.0).map(|row| grid.text(row, column).into()).collect();
                self.unused_dates.push((place, Labels { heading: grid.heading(column), values }));
            }
        }
    }
}
