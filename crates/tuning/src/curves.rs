//! Errors along a list of settings.

/// The entry-by-entry sums of some lists.
pub(crate) fn totals<'a>(lists: impl IntoIterator<Item = &'a Vec<f64>>) -> Vec<f64> {
    let mut lists = lists.into_iter();
    let first = lists.next().cloned().unwrap_or_default();
    lists.fold(first, |sums, list| sums.iter().zip(list).map(|(sum, value)| sum + value).collect())
}

/// The first error that is within rounding of the least. A further step must do more than rounding does.
pub(crate) fn first_of_least(errors: &[f64]) -> usize {
    let least = errors.iter().copied().fold(f64::INFINITY, f64::min);
    let size = errors.iter().copied().find(|error| error.is_finite()).map_or(0.0, f64::abs);
    errors.iter().position(|&error| error <= least + 1e-13 * size).unwrap_or(0)
}

/// The first of the greatest.
pub(crate) fn first_of_greatest(values: &[f64]) -> usize {
    (0..values.len()).rev().max_by(|&a, &b| values[a].total_cmp(&values[b])).unwrap_or(0)
}

/// The weights that sum to one, and are proportional to `exp` of these.
pub(crate) fn posterior(ln_weights: &[f64]) -> Vec<f64> {
    let top = ln_weights.iter().copied().fold(f64::MIN, f64::max);
    let weights = Vec::from_iter(ln_weights.iter().map(|value| (value - top).exp()));
    let total: f64 = weights.iter().sum();
    weights.into_iter().map(|weight| weight / total).collect()
}
