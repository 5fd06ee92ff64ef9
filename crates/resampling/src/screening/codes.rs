//! Values such as −9 and 9999 that stand for "missing". Copies of one would vouch for each other,
//! so no test of single rows can find them.

use super::columns::Moments;
use crate::constants::{POSITIVE_CODE_GAP, TIED_CODE_GAP};

/// A value of all nines that stands apart from the rest of its column.
#[derive(Debug, Clone, PartialEq)]
pub struct Code {
    /// The column.
    pub column: usize,
    /// The value.
    pub value: f64,
    /// The rows that hold it.
    pub rows: Vec<usize>,
}

/// The code in a column, whose values are those of these rows.
pub(super) fn find(column: usize, values: &[f64], rows: &[usize], all: &Moments) -> Option<Code> {
    let mut ends = [all.least, all.greatest].into_iter();
    let value = ends.find(|&end| is_nines(end) && stands_apart(end, values))?;
    let holding = rows.iter().zip(values).filter(|&(_, &cell)| cell == value);
    Some(Code { column, value, rows: holding.map(|(&row, _)| row).collect() })
}

/// Whether a column with these moments could hold a code.
pub(super) fn may_be_in(all: &Moments) -> bool {
    is_nines(all.least) || is_nines(all.greatest)
}

/// Such as −9, 99 and −999.9. A plain 9 is too often a real value.
fn is_nines(value: f64) -> bool {
    let is_whole_nines = |size: f64| (1..=9).any(|digits| size == 10f64.powi(digits) - 1.0);
    // Single precision does not hold a fraction of nines exactly.
    let has_fraction = |nines: f64| (value.abs().fract() - nines).abs() <= 1e-7 * value.abs();
    (value <= -9.0 || value >= 99.0)
        && is_whole_nines(value.abs().floor())
        && [0.0, 0.9, 0.99, 0.999].into_iter().any(has_fraction)
}

fn stands_apart(code: f64, values: &[f64]) -> bool {
    let others = Vec::from_iter(values.iter().copied().filter(|&value| value != code));
    let Moments { least, greatest, .. } = Moments::new(&others);
    // Beside one other value it is a level of a design.
    if least >= greatest {
        return false;
    }
    if code < 0.0 && least >= 0.0 {
        return true;
    }
    // Among thousands of columns of counts, some have a lone outlier that happens to be all nines.
    let is_lone = others.len() + 1 == values.len();
    if is_lone && others.iter().all(|value| value.is_nan() || value.fract() == 0.0) {
        return false;
    }
    let span = greatest - least;
    // Measurements do not tie by chance. They do at a limit of detection, but then others lie near it.
    let needed = if !is_lone && are_measurements(others) { TIED_CODE_GAP * span } else { span };
    (code < 0.0 && least - code > needed) || code - greatest > POSITIVE_CODE_GAP * span
}

/// Whether most values are distinct, as counts and the levels of a design are not.
fn are_measurements(mut values: Vec<f64>) -> bool {
    values.retain(|value| !value.is_nan());
    let count = values.len();
    values.sort_unstable_by(f64::total_cmp);
    values.dedup();
    2 * values.len() > count
}
