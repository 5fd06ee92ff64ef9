//! Labels that put rows together.

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// A number for each label, in order of first appearance.
pub fn numbered<T: Eq + Hash>(labels: impl IntoIterator<Item = T>) -> Vec<usize> {
    let mut numbers = FxHashMap::default();
    let number = |label| {
        let next = numbers.len();
        *numbers.entry(label).or_insert(next)
    };
    labels.into_iter().map(number).collect()
}

/// The rows, gathered by their labels in order of first appearance.
pub fn gathered<T: Eq + Hash>(rows: &[usize], label: impl Fn(usize) -> T) -> Vec<Vec<usize>> {
    let numbers = numbered(rows.iter().map(|&row| label(row)));
    let mut sets = vec![Vec::new(); count(&numbers)];
    rows.iter().zip(numbers).for_each(|(&row, number)| sets[number].push(row));
    sets
}

/// How many different numbers [`numbered`] gave.
pub(crate) fn count(numbers: &[usize]) -> usize {
    numbers.iter().max().map_or(0, |last| last + 1)
}

/// How often each number occurs.
pub(crate) fn sizes(numbers: &[usize]) -> Vec<usize> {
    let mut sizes = vec![0; count(numbers)];
    numbers.iter().for_each(|&number| sizes[number] += 1);
    sizes
}
