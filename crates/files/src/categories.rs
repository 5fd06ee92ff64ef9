//! Columns whose entries are levels.

use std::collections::{HashMap, HashSet};

use twolayer_model::Category;

use crate::cell::{is_missing_level, number};
use crate::grid::Grid;

/// Each categorical column of a grid, with its levels by code.
#[derive(Debug, Clone, Default)]
pub(crate) struct Categories(Vec<Category>);

impl Categories {
    /// Makes codes of these columns. A missing cell stays one.
    pub(crate) fn encode(grid: &mut Grid, columns: &[usize]) -> Self {
        let mut encode = |&column: &usize| {
            let keys: Vec<String> =
                (0..grid.shape.0).map(|row| grid.key(row, column).into()).collect();
            Category { column, levels: set_codes(grid, column, &keys) }
        };
        let mut all: Vec<_> = columns.iter().map(&mut encode).collect();
        all.sort_unstable_by_key(|category| category.column);
        Self(all)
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
    pub(crate) fn renumber(&mut self, grid: &mut Grid) {
        for Category { column, levels } in &mut self.0 {
            let level = |&code: &f64| {
                if code.is_nan() { String::new() } else { levels[code as usize].clone() }
            };
            let keys: Vec<String> = grid.column(*column).iter().map(level).collect();
            *levels = set_codes(grid, *column, &keys);
        }
    }
}

/// The levels are sorted, so that their codes do not depend on the order of the rows.
fn set_codes(grid: &mut Grid, column: usize, keys: &[String]) -> Vec<String> {
    let distinct: HashSet<&String> = keys.iter().filter(|key| !is_missing_level(key)).collect();
    let mut levels: Vec<(f64, &String)> =
        distinct.into_iter().map(|key| (number(key, None).unwrap_or(f64::INFINITY), key)).collect();
    levels.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(b.1)));
    let codes: HashMap<&String, usize> = levels.iter().map(|level| level.1).zip(0..).collect();
    let code = |key| codes.get(key).map_or(f64::NAN, |&code| code as f64);
    grid.set_column(column, &keys.iter().map(code).collect::<Vec<_>>());
    levels.into_iter().map(|level| level.1.clone()).collect()
}
