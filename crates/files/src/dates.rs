//! Dates and times in text.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::HashMap;
use std::ops::Range;

use chrono::format::{Parsed, StrftimeItems, parse};
use chrono::{Datelike, Months, NaiveDateTime, NaiveTime, TimeDelta};
use regex::regex;

use crate::cell::is_missing;

/// Outside these, digits are more likely a code than a date.
const YEARS: Range<i32> = 1700..2200;
const DAYS: [&str; 26] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y%m%d",
    "%d.%m.%Y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d %B %Y",
    "%d-%B-%Y",
    "%B %d, %Y",
    "%Y-%m",
    "%Y/%m",
    "%B %Y",
    "%y-%m-%d",
    "%y/%m/%d",
    "%y.%m.%d",
    "%d.%m.%y",
    "%d/%m/%y",
    "%m/%d/%y",
    "%m.%d.%y",
    "%d-%m-%y",
    "%m-%d-%y",
    "%d %B %y",
    "%d-%B-%y",
];
const TIMES: [&str; 14] = [
    "",
    " %H:%M",
    " %H:%M:%S%.f",
    " %H:%M:%S%.f %#z",
    " %H:%M:%S%.f UTC",
    " %I:%M %p",
    " %I:%M:%S %p",
    "T%H:%M",
    "T%H:%M%#z",
    "T%H:%M:%S%.f",
    "T%H:%M:%S%.f%#z",
    "%H%M",
    "%H%M%S",
    "T%H%M%S",
];

fn fields(text: &str, day: &str, time: &str) -> Option<Parsed> {
    let mut parsed = Parsed::new();
    parse(&mut parsed, text, StrftimeItems::new(day).chain(StrftimeItems::new(time))).ok()?;
    Some(parsed)
}

/// In UTC, if the fields have an offset.
fn moment(parsed: &Parsed) -> Option<NaiveDateTime> {
    let time =
        if parsed.minute().is_none() { NaiveTime::MIN } else { parsed.to_naive_time().ok()? };
    let offset = TimeDelta::seconds(parsed.offset().unwrap_or(0).into());
    parsed.to_naive_date().ok()?.and_time(time).checked_sub_signed(offset)
}

/// One spelling for all of ISO 8601's that are the same moment. A midnight without a zone is its
/// date, and a time with a zone is in UTC.
pub(crate) fn moment_key(text: &str) -> Option<String> {
    if !regex!("^[0-9]{4}-[0-9]{2}-[0-9]{2}[ T][0-9]{2}:").is_match(text) {
        return None;
    }
    let parsed = TIMES.into_iter().find_map(|time| fields(text, "%Y-%m-%d", time))?;
    let moment = moment(&parsed)?;
    Some(match parsed.offset().is_some() || text.ends_with("UTC") {
        true => format!("{moment}+00:00"),
        false if moment.time() == NaiveTime::MIN => moment.date().to_string(),
        false => moment.to_string(),
    })
}

/// The instant in a text of this form, if it is likely to be meant as one.
fn instant(text: &str, day: &str, time: &str) -> Option<NaiveDateTime> {
    let mut parsed = fields(text, day, time)?;
    if !day.contains("%d") {
        parsed.set_day(1).ok()?;
    }
    // chrono also reads a field from fewer digits than it has, which makes a date of any number.
    let is_whole = match text.bytes().take_while(u8::is_ascii_digit).count() {
        8 | 12 | 14 => day == "%Y%m%d",
        _ => day != "%Y%m%d" && !time.starts_with('%'),
    };
    let has_year = parsed.year_mod_100().is_none_or(|year| text.contains(&format!("{year:02}")));
    moment(&parsed).filter(|moment| is_whole && has_year && YEARS.contains(&moment.year()))
}

/// The same day and time, in the century that is nearest to another instant.
fn in_century_of(other: NaiveDateTime, instant: NaiveDateTime) -> Option<NaiveDateTime> {
    let centuries = (other.year() - instant.year() + 50).div_euclid(100);
    let shift = Months::new(1200 * centuries.unsigned_abs());
    if centuries < 0 {
        instant.checked_sub_months(shift)
    } else {
        instant.checked_add_months(shift)
    }
}

/// A label without what pandas adds to a date: the end of a week, or the `.0` of digits beside a
/// gap. A quarter is its last month.
fn plain(label: &str) -> Cow<'_, str> {
    match label.as_bytes() {
        [_, _, _, _, b'Q', quarter @ b'1'..=b'4'] => {
            format!("{}-{}", &label[..4], 3 * (quarter - b'0')).into()
        }
        [_, _, _, _, b'-', _, _, b'-', _, _, b'/', ..] => label[..10].into(),
        [_, _, _, _, _, _, _, _, b'.', b'0'] => label[..8].into(),
        _ => label.into(),
    }
}

/// Whether a label among dates is a gap.
pub(crate) fn is_missing_date(label: &str) -> bool {
    is_missing(label) || label == "NaT"
}

/// The instants of the labels, for each form of day that fits all that are not missing.
fn readings(labels: &[String]) -> impl Iterator<Item = (&'static str, Vec<Option<NaiveDateTime>>)> {
    DAYS.into_iter().filter_map(move |day| {
        let mut time = TIMES[0];
        let mut last = None;
        let mut instants = Vec::new();
        for label in labels {
            if is_missing_date(label) {
                instants.push(None);
                continue;
            }
            let label = plain(label);
            // The form of time that fitted last is the likeliest.
            let found = [time].into_iter().chain(TIMES).find_map(|form| {
                time = form;
                instant(&label, day, form)
            })?;
            last = match last {
                Some(last) if day.contains("%y") => Some(in_century_of(last, found)?),
                _ => Some(found),
            };
            instants.push(last);
        }
        last.map(|_| (day, instants))
    })
}

pub(crate) fn are_dates(labels: &[String]) -> bool {
    readings(labels).next().is_some()
}

/// The first row whose time is in this `order` to the last before it in its run, and that row. Rows
/// without a time are passed over.
pub(crate) fn first_step<T: Ord>(
    times: &[Option<T>],
    runs: Option<&[usize]>,
    order: Ordering,
) -> Option<(usize, usize)> {
    let mut latest = HashMap::new();
    times.iter().enumerate().find_map(|(row, time)| {
        let time = time.as_ref()?;
        let (before, its_time) = latest.insert(runs.and_then(|runs| runs.get(row)), (row, time))?;
        (time.cmp(its_time) == order).then_some((row, before))
    })
}

/// The [`first_step`] of labels that are dates. Where day, month and year could be in several
/// orders, every reading must have such a step.
pub(crate) fn first_step_in_text(
    labels: &[String],
    runs: Option<&[usize]>,
    order: Ordering,
) -> Option<(usize, usize)> {
    let of_reading = |(day, times): (&str, Vec<_>)| {
        // Labels such as 3.1.21 or 03-04-02 may be codes, unless they all go one way.
        let may_be_codes = day.contains("%y") && !day.contains(['/', 'B']);
        let goes_back = may_be_codes && first_step(&times, runs, order.reverse()).is_some();
        first_step(&times, runs, order).filter(|_| order.is_gt() || !goes_back)
    };
    let steps: Option<Vec<_>> = readings(labels).map(of_reading).collect();
    steps?.into_iter().max()
}
