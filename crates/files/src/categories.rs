//! Columns whose entries are levels.

use std::collections::{HashMap, HashSet};

use twolayer_model::Category;

use crate::cell::{is_missing_level, number};
use crate::error::Fault;
use crate::grid::Grid;
use crate::levels::{column_levels, note_on_twins};

/// Each categorical column of a grid, with its levels by code.
#[derive(Debug, Clone, Default)]
pub(crate) struct Categories(Vec<Category>);

impl Categories {
    /// Makes codes of these columns. A missing cell stays one. `known` are a model's categories.
    pub(crate) fn encode(
        grid: &mut Grid,
        columns: &[usize],
        known: &[Category],
    ) -> Result<Self, Fault> {
        let mut encode = |&column: &usize| {
            let known = known.iter().find(|category| category.column == column);
            let known = known.map_or(&[][..], |category| &category.levels);
            let levels = column_levels(grid, column, known, is_missing_level);
            if known.is_empty() {
                grid.notes.extend(note_on_twins(&grid.heading(column), levels.iter().flatten()));
            }
            grid.declared.remove(&grid.places[column]);
            Ok(Category { column, levels: set_codes(grid, column, &levels)? })
        };
        let mut all = columns.iter().map(&mut encode).collect::<Result<Vec<_>, Fault>>()?;
        all.sort_unstable_by_key(|category| category.column);
        Ok(Self(all))
    }

    pub(crate) fn levels(&self) -> &[Category] {
        &self.0
    }

    /// Follows the grid to the columns that are left of it.
    pub(crate) fn follow(&mut self, left: &[usize]) {
        self.0.retain_mut(|Category { column, .. }| {
            left.binary_search(column).map(|new| *column = new).is_ok()
        });
    }

    /// Drops the levels that no row has any more.
    pub(crate) fn renumber(&mut self, grid: &mut Grid) -> Result<(), Fault> {
        for Category { column, levels } in &mut self.0 {
            let level = |code: f64| (!code.is_nan()).then(|| levels[code as usize].clone());
            let cells = Vec::from_iter(grid.column(*column).map(level));
            *levels = set_codes(grid, *column, &cells)?;
        }
        Ok(())
    }
}

/// The levels are sorted, so that their codes do not depend on the order of the rows.
fn set_codes(
    grid: &mut Grid,
    column: usize,
    cells: &[Option<String>],
) -> Result<Vec<String>, Fault> {
    let distinct: HashSet<&String> = cells.iter().flatten().collect();
    let mut levels: Vec<(f64, &String)> =
        distinct.into_iter().map(|key| (number(key, None).unwrap_or(f64::INFINITY), key)).collect();
    levels.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(b.1)));
    let codes: HashMap<&String, usize> = levels.iter().map(|level| level.1).zip(0..).collect();
    let code = |cell: &Option<String>| cell.as_ref().map_or(f64::NAN, |level| codes[level] as f64);
    grid.set_column(column, &cells.iter().map(code).collect::<Vec<_>>())?;
    Ok(levels.into_iter().map(|level| level.1.clone()).collect())
}
