//! Reading a text that is held whole.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

use super::dialect::{decimal_mark, delimiter};
use super::rows::Rows;
use crate::check_memory;
use crate::error::Fault;
use crate::grid::{Grid, Samples};
use crate::options::ReadOptions;
use crate::roles::Purpose;
use crate::sheet::{Sheet, read_sheet, read_words};

/// How further lines of a text are to be read.
pub(super) struct Format {
    pub(super) is_utf8: bool,
    pub(super) delimiter: u8,
    /// For each column, whether its numbers keep their text.
    pub(super) keeps_text: Vec<bool>,
    /// The number of columns up to the last that does.
    pub(super) label_columns: usize,
}

pub(super) fn read_whole(
    bytes: &[u8],
    options: &ReadOptions,
    purpose: Purpose<'_>,
) -> Result<(Grid, Format), Fault> {
    let (text, encoding) = decode(bytes, options)?;
    let delimiter = delimiter(&text, options, false)?;
    let decimal = Some(decimal_mark(&text, delimiter, options)?);
    // Every cell but the last ends at a delimiter or a line break.
    let ends = memchr::memchr3_iter(delimiter, b'\n', b'\r', text.as_bytes()).count();
    let sheet = Sheet { samples: Samples::Lines, decimal, cells: ends.min(text.len() / 2) + 1 };
    let (mut grid, keeps_text) =
        read_sheet(Rows::new(&text, delimiter, options), sheet, options, purpose)?;
    if options.encoding.is_none() && encoding != UTF_8 && Encoding::for_bom(bytes).is_none() {
        let name = encoding.name();
        grid.notes.push(format!("read as {name}; if its names look wrong, give --encoding"));
    }
    let label_columns = keeps_text.iter().rposition(|&keeps| keeps).map_or(0, |last| last + 1);
    Ok((grid, Format { is_utf8: encoding == UTF_8, delimiter, keeps_text, label_columns }))
}

/// Reads a file of groups.
pub(crate) fn read_text_words(
    bytes: &[u8],
    options: &ReadOptions,
    expected: usize,
) -> Result<Grid, Fault> {
    let (text, _) = decode(bytes, options)?;
    read_words(Rows::new(&text, delimiter(&text, options, true)?, options), expected)
}

fn decode<'a>(
    bytes: &'a [u8],
    options: &ReadOptions,
) -> Result<(Cow<'a, str>, &'static Encoding), Fault> {
    let encoding = options.encoding.unwrap_or_else(|| {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        // It is slow, and learns nothing from digits.
        let rest = &bytes[Encoding::ascii_valid_up_to(bytes).saturating_sub(64)..];
        for line in
            rest.split_inclusive(|&byte| byte == b'\n').filter(|line| !line.is_ascii()).take(256)
        {
            detector.feed(line, false);
        }
        // A Western domain makes it prefer Windows-1252 where a few accents leave a doubt.
        detector.guess(Some(b"fr"), Utf8Detection::Allow)
    });
    if encoding != UTF_8 {
        check_memory(3.0 * bytes.len() as f64)?;
    }
    match encoding.decode(bytes) {
        (text, ..) if memchr::memchr(0, text.as_bytes()).is_some() => {
            Err(Fault::Format("it is binary, or UTF-16 without a mark, which needs --encoding"))
        }
        (_, used, true) => Err(Fault::Encoding(used.name())),
        (text, used, false) => Ok((text, used)),
    }
}
