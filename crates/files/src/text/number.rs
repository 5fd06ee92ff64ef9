//! What one cell holds.

/// The mark between a number's whole part and its fraction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DecimalMark {
    /// 1.5, and 1,000.5
    Point,
    /// 1,5, and 1.000,5
    Comma,
}

impl DecimalMark {
    /// The finite number in a trimmed cell.
    pub(super) fn parse(self, cell: &str) -> Option<f64> {
        let plain = (self == Self::Point).then(|| cell.parse().ok()).flatten();
        plain.or_else(|| self.parse_formatted(cell)).filter(|value: &f64| value.is_finite())
    }

    /// Reads a typographic minus, and thousands that are set off in groups of three.
    fn parse_formatted(self, cell: &str) -> Option<f64> {
        let (mark, other) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let unsigned = cell.strip_prefix(['-', '−', '+']).unwrap_or(cell);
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
        let size: f64 = plain.parse().ok().filter(|_| !plain.starts_with(['-', '+']))?;
        Some(if cell.starts_with(['-', '−']) { -size } else { size })
    }
}

/// Whether the cell is a number under either mark.
pub(super) fn is_number(cell: &str) -> bool {
    DecimalMark::Point.parse(cell).or_else(|| DecimalMark::Comma.parse(cell)).is_some()
}

/// Whether the cell is empty, or is how some program writes a missing value.
pub(crate) fn is_missing(cell: &str) -> bool {
    const MARKERS: [&str; 12] =
        ["", "na", "n/a", "nan", "-nan", "null", "none", "?", "-", ".", "#n/a", "<na>"];
    MARKERS.iter().any(|marker| cell.eq_ignore_ascii_case(marker))
}

/// Whether the cell is text, as opposed to a number or a failed one.
pub(super) fn is_word(cell: &str) -> bool {
    let spreadsheet_error = cell.starts_with('#') && cell.ends_with('!');
    !(is_missing(cell) || spreadsheet_error || cell.parse::<f64>().is_ok() || is_number(cell))
}
