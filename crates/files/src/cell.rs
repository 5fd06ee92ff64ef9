//! What one cell holds.

use regex::regex;

/// The mark between a number's whole part and its fraction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DecimalMark {
    /// 1.5, and 1,000.5
    Point,
    /// 1,5, and 1.000,5
    Comma,
}

/// The finite number in a trimmed cell. Without a mark, it has a point and no thousands.
pub(crate) fn number(cell: &str, mark: Option<DecimalMark>) -> Option<f64> {
    let plain = (mark != Some(DecimalMark::Comma)).then(|| cell.parse().ok()).flatten();
    let truth = || ["false", "true"].iter().position(|word| cell.eq_ignore_ascii_case(word));
    let value = plain.or_else(|| formatted(cell, mark)).or_else(|| Some(truth()? as f64));
    value.filter(|value: &f64| value.is_finite())
}

/// Reads a decimal comma, a typographic minus, and thousands that are set off in groups of three.
fn formatted(cell: &str, mark: Option<DecimalMark>) -> Option<f64> {
    let (point, other) = if mark == Some(DecimalMark::Comma) { (',', '.') } else { ('.', ',') };
    let cell = Some(cell).filter(|cell| !cell.starts_with(char::is_alphabetic))?;
    let (whole, fraction) = cell.split_at(cell.find([point]).unwrap_or(cell.len()));
    let thousands = || regex!(r"^[-−+]?[1-9][0-9]{0,2}([.,'’\p{Zs}][0-9]{3})+$").is_match(whole);
    let is_grouped = mark.is_some() && whole.len() > 4 && thousands();
    let digits = whole.chars().filter(|&c| !is_grouped || matches!(c, '0'..='9' | '-' | '−'));
    let changes = [(point, '.'), (other, '?'), ('−', '-')];
    let plain = |c| changes.iter().find(|change| change.0 == c).map_or(c, |change| change.1);
    String::from_iter(digits.chain(fraction.chars()).map(plain)).parse().ok()
}

/// Whether the cell is a number under either mark.
pub(crate) fn is_number(cell: &str) -> bool {
    [DecimalMark::Point, DecimalMark::Comma].iter().any(|&mark| number(cell, Some(mark)).is_some())
}

/// Whether the cell is empty, or is how some program writes a missing number.
pub(crate) fn is_missing(cell: &str) -> bool {
    is_missing_level(cell) || matches!(cell, "?" | "-" | ".") || cell.eq_ignore_ascii_case("none")
}

/// Likewise for a category, of which "none" and "-" may be levels.
pub(crate) fn is_missing_level(cell: &str) -> bool {
    const MARKERS: [&str; 8] = ["", "na", "n/a", "nan", "-nan", "null", "#n/a", "<na>"];
    MARKERS.iter().any(|marker| cell.eq_ignore_ascii_case(marker))
}

/// What stands for a formula whose workbook holds no value for it.
pub(crate) const UNSAVED_FORMULA: &str = "#UNSAVED!";

/// What stands for a list in a cell. Like a failed number, it is no word, level or label.
pub(crate) const LIST: &str = "#LIST!";

/// Whether the cell is a spreadsheet's failed number, such as `#DIV/0!`.
pub(crate) fn is_error(cell: &str) -> bool {
    cell.starts_with('#') && regex!(r"^#[^a-z]*[!?]$").is_match(cell)
}

/// Whether the cell is text, as opposed to a number or a failed one.
pub(crate) fn is_word(cell: &str) -> bool {
    !(cell.parse::<f64>().is_ok() || is_missing(cell) || is_error(cell) || is_number(cell))
}
