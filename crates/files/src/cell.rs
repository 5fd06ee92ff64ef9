//! What one cell holds.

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
    let plain = match mark {
        Some(DecimalMark::Comma) => with_comma(cell),
        Some(DecimalMark::Point) => fast_float2::parse(cell).ok(),
        None if cell.contains('−') => cell.replace('−', "-").parse().ok(),
        None => fast_float2::parse(cell).ok(),
    };
    let truth = || ["false", "true"].iter().position(|word| cell.eq_ignore_ascii_case(word));
    (plain.or_else(|| mark?.parse_formatted(cell)))
        .or_else(|| Some(truth()? as f64))
        .filter(|value| value.is_finite())
}

/// Reads a short number with a decimal comma, without the allocation that thousands need.
fn with_comma(cell: &str) -> Option<f64> {
    let mut buffer = [0; 32];
    let digits = buffer.get_mut(..cell.len())?;
    for (digit, byte) in digits.iter_mut().zip(cell.bytes()) {
        *digit = match byte {
            b',' => b'.',
            b'.' => return None,
            other => other,
        };
    }
    fast_float2::parse(digits).ok()
}

impl DecimalMark {
    /// Reads a typographic minus, and thousands that are set off in groups of three.
    fn parse_formatted(self, cell: &str) -> Option<f64> {
        let (mark, other) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let unsigned = (cell.strip_prefix(['-', '−', '+']).or(Some(cell)))
            .filter(|size| size.starts_with(|c: char| c.is_ascii_digit() || c == mark))?;
        let (whole, fraction) = unsigned.split_once(mark).unwrap_or((unsigned, ""));
        let mut groups = whole.split([other, ' ', '\u{a0}', '\u{202f}', '\'', '’']);
        let mut plain = String::from(groups.next()?);
        let leads = (1..=3).contains(&plain.len()) && !plain.starts_with('0');
        for group in groups {
            if !(leads && group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit())) {
                return None;
            }
            plain.push_str(group);
        }
        if whole.len() < unsigned.len() {
            plain.extend([".", fraction]);
        }
        let size: f64 = plain.replace('−', "-").parse().ok()?;
        Some(if cell.starts_with(['-', '−']) { -size } else { size })
    }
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

/// Whether the cell is text, as opposed to a number or a failed one.
pub(crate) fn is_word(cell: &str) -> bool {
    let spreadsheet_error =
        cell.starts_with('#') && cell.ends_with(['!', '?']) && !cell.contains(char::is_lowercase);
    !(cell.parse::<f64>().is_ok() || is_missing(cell) || spreadsheet_error || is_number(cell))
}
