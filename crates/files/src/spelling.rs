//! How a cell is spelled to be compared, and to be written.

use std::borrow::Cow;

use regex::regex;
use unicode_normalization::UnicodeNormalization;

use crate::cell::number;
use crate::dates::moment_key;

/// From here on, a double no longer tells whole numbers apart.
pub(crate) const INEXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
/// A spreadsheet takes a cell that starts with one of these for a formula.
const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

/// `trim`, but quicker for the usual cell, which has nothing to trim.
#[inline]
pub(crate) fn trimmed(cell: &str) -> &str {
    let is_bare = |byte: Option<&u8>| byte.is_none_or(u8::is_ascii_graphic);
    if is_bare(cell.as_bytes().first()) && is_bare(cell.as_bytes().last()) {
        cell
    } else {
        cell.trim()
    }
}

/// One spelling for all that are the same number or the same moment: 7 for 7.0 and 007, and
/// 2031-03-01 for 2031-03-01T00:00. Whole numbers keep every digit.
pub(crate) fn key(cell: &str) -> Cow<'_, str> {
    let of_number = number(cell, None).map(|value| number_key(value, cell));
    of_number.or_else(|| moment_key(cell)).map_or_else(|| composed(cell), Cow::Owned)
}

/// The parts of a tuple as Python prints it, joined by spaces: `p x` for `('p', 'x')`.
pub(crate) fn joined_tuple(name: &str) -> Option<String> {
    let first_part =
        regex!(r#"^(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|(nan|None|-?[0-9.]+))(?:, ?|$)"#);
    let mut rest = name.strip_prefix('(')?.strip_suffix(')').filter(|rest| rest.contains(','))?;
    let mut parts = Vec::new();
    while !rest.is_empty() {
        let (whole, [part]) = first_part.captures(rest)?.extract();
        let unescaped = regex!(r"\\(xa0|.)").replace_all(part, |escape: &regex::Captures<'_>| {
            String::from(match &escape[1] {
                "n" => "\n",
                "r" => "\r",
                "t" => "\t",
                "xa0" => "\u{a0}",
                other => other,
            })
        });
        parts.push(unescaped.trim().to_string());
        rest = &rest[whole.len()..];
    }
    parts.retain(|part| !part.is_empty());
    Some(parts.join(" "))
}

/// The text in Unicode's NFC: macOS writes `é` as a letter and an accent, and others as one.
pub(crate) fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.nfc().collect() }
}

/// The key of a group or a fold, in which a no-break space is a space. A level keeps its own,
/// since saved models hold it.
pub(crate) fn group_key(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        text.into()
    } else {
        composed(text).replace(['\u{a0}', '\u{202f}'], " ").into()
    }
}

/// [`key`] of a number that has been read from this spelling.
pub(crate) fn number_key(value: f64, spelling: &str) -> String {
    let unsigned = spelling.trim_start_matches(['+', '-']);
    let (digits, fraction) = unsigned.split_once(['.', ',']).unwrap_or((unsigned, ""));
    let is_exact = digits.len() > 15
        && digits.bytes().all(|byte| byte.is_ascii_digit())
        && fraction.bytes().all(|byte| byte == b'0');
    match value.abs() >= INEXACT && is_exact {
        true => format!("{}{}", if value < 0.0 { "-" } else { "" }, digits.trim_start_matches('0')),
        // Adding zero turns −0 into 0.
        false => as_single(value).unwrap_or_else(|| (value + 0.0).to_string()),
    }
}

/// The short decimal that a number of single precision stands for: 0.1 for 0.10000000149011612.
fn as_single(value: f64) -> Option<String> {
    const SINGLE_DIGITS: usize = 7;
    let single = Some(value as f32).filter(|&single| f64::from(single) == value)?;
    let text = (single.fract() != 0.0).then(|| single.to_string())?;
    let digits = text.trim_start_matches(['-', '0', '.']).replace('.', "");
    (digits.len() <= SINGLE_DIGITS).then_some(text)
}

fn is_formula(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    text.starts_with(FORMULA_STARTS) && !text.parse::<f64>().is_ok_and(f64::is_finite)
}

/// The text, behind an apostrophe if a spreadsheet would run it.
pub(crate) fn guarded(text: &str) -> Cow<'_, str> {
    if is_formula(text) { format!("'{text}").into() } else { text.into() }
}

pub(crate) fn unguarded(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(text)
}

/// The spelling under which a level, a group or a label is compared: `7` for `7.0` and `007`,
/// `2031-03-01` for `2031-03-01 00:00:00`, and Unicode's NFC for words.
pub fn canonical_key(cell: &str) -> String {
    key(cell.trim()).into_owned()
}
