//! The texts that a grid keeps beside its numbers.

/// The texts of those cells of a column that their numbers do not describe.
#[derive(Debug, Clone, Default)]
pub(crate) struct Spellings {
    /// The row of each text, in order. It stays empty while no row has been without one.
    rows: Vec<usize>,
    pub(crate) texts: Vec<String>,
}

impl Spellings {
    pub(crate) fn push(&mut self, row: usize, text: String) {
        if !self.rows.is_empty() || row != self.texts.len() {
            self.rows.extend(self.rows.len()..self.texts.len());
            self.rows.push(row);
        }
        self.texts.push(text);
    }

    pub(crate) fn append(&mut self, first_row: usize, mut below: Self) {
        if self.texts.len() == first_row && below.rows.is_empty() {
            self.texts.append(&mut below.texts);
        }
        below.into_cells().for_each(|(row, text)| self.push(first_row + row, text));
    }

    pub(crate) fn get(&self, row: usize) -> Option<&str> {
        let index = if self.rows.is_empty() { row } else { self.rows.binary_search(&row).ok()? };
        self.texts.get(index).map(String::as_str)
    }

    fn into_cells(self) -> impl Iterator<Item = (usize, String)> {
        self.rows.into_iter().chain(0..).zip(self.texts)
    }

    /// Gives each text its new row, or drops it.
    pub(crate) fn rearrange(&mut self, new_row: impl Fn(usize) -> Option<usize>) {
        let moved = |(row, text)| Some((new_row(row)?, text));
        let mut cells: Vec<_> = std::mem::take(self).into_cells().filter_map(moved).collect();
        cells.sort_unstable_by_key(|&(row, _)| row);
        cells.into_iter().for_each(|(row, text)| self.push(row, text));
    }
}
