//! Dates and times in row labels.

use std::collections::HashMap;
use std::ops::Range;

use chrono::format::{Parsed, StrftimeItems, parse};
use chrono::{Datelike, NaiveDateTime, NaiveTime, TimeDelta};

/// Outside these, digits are more likely a code than a date.
const YEARS: Range<i32> = 1700..2200;
const DAYS: [&str; 15] = [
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

/// The instant in a text of this form, in UTC if it has an offset.
fn instant(text: &str, day: &str, time: &str) -> Option<NaiveDateTime> {
    let mut parsed = Parsed::new();
    parse(&mut parsed, text, StrftimeItems::new(day).chain(StrftimeItems::new(time))).ok()?;
    if !day.contains("%d") {
        parsed.set_day(1).ok()?;
    }
    // chrono also reads a field from fewer digits than it has, which makes a date of any number.
    let is_whole = match text.bytes().take_while(u8::is_ascii_digit).count() {
        8 | 12 | 14 => day == "%Y%m%d",
        _ => day != "%Y%m%d" && !time.starts_with('%'),
    };
    let date =
        parsed.to_naive_date().ok().filter(|date| is_whole && YEARS.contains(&date.year()))?;
    let time = if time.is_empty() { NaiveTime::MIN } else { parsed.to_naive_time().ok()? };
    date.and_time(time).checked_sub_signed(TimeDelta::seconds(parsed.offset().unwrap_or(0).into()))
}

/// The instants of the labels, for each form of day that fits them all.
fn readings(labels: &[String]) -> impl Iterator<Item = Vec<NaiveDateTime>> {
    DAYS.into_iter().filter_map(|day| {
        let mut time = TIMES[0];
        let read = |label: &String| {
            // The form of time that fitted last is the likeliest.
            [time].into_iter().chain(TIMES).find_map(|form| {
                time = form;
                instant(label, day, form)
            })
        };
        labels.iter().map(read).collect()
    })
}

pub(crate) fn are_dates(labels: &[String]) -> bool {
    readings(labels).next().is_some()
}

/// The first row that is earlier than the one before it in its run, and that one. Where day and
/// month could be either way round, both readings must be out of order.
pub(crate) fn first_fall(labels: &[String], runs: Option<&[usize]>) -> Option<(usize, usize)> {
    let first_fall = |instants: Vec<NaiveDateTime>| {
        let mut latest_rows = HashMap::new();
        (0..instants.len()).find_map(|row| {
            let before = latest_rows.insert(runs.and_then(|runs| runs.get(row)), row)?;
            (instants[row] < instants[before]).then_some((row, before))
        })
    };
    let falls: Option<Vec<_>> = readings(labels).map(first_fall).collect();
    falls?.into_iter().max()
}
