//! Giving the tables of inputs and outputs the same rows.

use std::collections::BTreeSet;

use crate::columns::{Columns, folded};
use crate::error::Fault;
use crate::grid::Samples;
use crate::identifiers::{MAX_LEVELS, has_fractions};
use crate::labels::Labels;
use crate::pairing::{Keys, Pairing, default_index, rows_with_gaps};
use crate::table::Table;
use crate::wording::counted;

const JOIN: &str = "use --join inner to keep the samples that both have";
const TRANSPOSE: [&str; 3] = [
    "if the samples of X are its columns, use --transpose x",
    "if the samples of Y are its columns, use --transpose y",
    "if the samples are the columns of both, use --transpose both",
];

pub(crate) fn pair_rows(x: &mut Table, y: &mut Table, pairing: Pairing) -> Result<(), Fault> {
    check_skips(x, y, pairing)?;
    find_labels(x, y, pairing)?;
    if pairing.is_by_label() { pair_by_label(x, y, pairing) } else { pair_in_order(x, y, pairing) }
}

/// As [`pair_rows`], but X keeps every row. By label, one that Y lacks gets missing cells.
pub(crate) fn pair_known_rows(x: &mut Table, y: &mut Table, pairing: Pairing) -> Result<(), Fault> {
    check_skips(x, y, pairing)?;
    find_labels(x, y, pairing)?;
    if !pairing.is_by_label() {
        let advice = "use --pair-by label if it holds only some of the rows";
        return pair_in_order(x, y, pairing).map_err(|fault| fault.instead_of("--join", advice));
    }
    let pairs = keys(x, y)?.matches(true)?;
    note_dropped(y, pairs.len());
    let mut rows = vec![Err(0); x.grid.shape.0];
    pairs.into_iter().for_each(|(x_row, y_row)| rows[x_row] = Ok(y_row));
    y.select_rows(&rows)
}

/// Refuses to pass over the same numbers in a text and in a file without lines, if the text counts
/// lines above its samples.
fn check_skips(x: &Table, y: &Table, pairing: Pairing) -> Result<(), Fault> {
    let has_lines = |table: &Table| matches!(table.grid.samples, Samples::Lines | Samples::Columns);
    let (text, other) = match [x, y].map(has_lines) {
        [true, false] if !pairing.is_by_label() => (x, y),
        [false, true] if !pairing.is_by_label() => (y, x),
        _ => return Ok(()),
    };
    let (ours, theirs) = (&text.options, &other.options);
    let has_header = text.names().is_some();
    let is_listed = |line: u64| ours.skip_rows.iter().any(|lines| lines.contains(&line));
    let counts_more = has_header || !(1..text.grid.line(0)).all(is_listed);
    let same_rows = !ours.skip_rows.is_empty() && ours.skip_rows == theirs.skip_rows;
    let same_top = ours.skip > 0 && ours.skip == theirs.skip;
    match (same_rows && counts_more) || (same_top && has_header) {
        true => Err(Fault::UnlikeSkips),
        false => Ok(()),
    }
}

/// Adds the labels that only the other file shows to be such.
fn find_labels(x: &mut Table, y: &mut Table, pairing: Pairing) -> Result<(), Fault> {
    let levels: Vec<usize> = (0..shared_levels(x, y, pairing)).collect();
    x.label_by(&levels)?;
    y.label_by(&levels)?;
    let x_index = default_index(&x.grid, &x.identifiers, &y.identifiers, pairing);
    let y_index = default_index(&y.grid, &y.identifiers, &x.identifiers, pairing);
    x.identifiers.extend(x_index);
    y.identifiers.extend(y_index);
    x.pairing = pairing;
    Ok(())
}

fn keys<'a>(x: &'a Table, y: &'a Table) -> Result<Keys<'a>, Fault> {
    let no_labels = || Fault::Unpairable("both files need a leading column of labels".into());
    Keys::of(&x.identifiers, &y.identifiers).ok_or_else(no_labels)
}

/// Says so if only so many of a table's rows are kept.
fn note_dropped(table: &mut Table, kept: usize) {
    if let dropped @ 1.. = table.grid.shape.0 - kept {
        let dropped = counted(dropped, "sample");
        table.grid.notes.push(format!("{dropped} that the other file lacks left out"));
    }
}

/// Leading columns that both files name alike label the rows, if together they tell the rows apart
/// and mostly hold the same entries.
fn shared_levels(x: &Table, y: &Table, pairing: Pairing) -> usize {
    let level = |table: &Table, j: usize| {
        let is_free = table.options.labels != Some(false) && j + 1 < table.grid.shape.1;
        // pandas calls the first column of any matrix 0.
        let name = is_free.then(|| table.grid.name(j)).flatten().filter(|&name| name != "0")?;
        let values = || (0..table.grid.shape.0).map(|i| table.grid.text(i, j).into()).collect();
        let is_used = table.kept.contains(&table.grid.places[j]) || has_fractions(&table.grid, j);
        (!is_used).then(|| Labels { heading: folded(name), values: values() })
    };
    let shared = |j| Some([level(y, j)?, level(x, j)?]).filter(|[a, b]| a.heading == b.heading);
    let shared: Vec<_> = (0..MAX_LEVELS).map_while(shared).collect();
    let [x_named, y_named] = [x, y].map(|table| table.labels().filter(|labels| !labels.is_index()));
    let named = y_named.zip(x_named).map(<[_; 2]>::from);
    let keys = |count: usize| {
        Keys::from_pairs(
            named.into_iter().chain(shared[..count].iter().map(<[_; 2]>::each_ref)).collect(),
        )
    };
    let tells_apart = |&count: &usize| keys(count).are_distinct(0) || keys(count).are_distinct(1);
    let least = usize::from(named.is_none() || shared.is_empty());
    match (least..=shared.len()).find(tells_apart) {
        count if pairing.is_by_label() => count.unwrap_or(shared.len()),
        _ if x_named.is_some() != y_named.is_some() => 0,
        Some(count) if 2 * keys(count).shared() >= x.grid.shape.0.min(y.grid.shape.0) => count,
        _ => 0,
    }
}

fn pair_by_label(x: &mut Table, y: &mut Table, pairing: Pairing) -> Result<(), Fault> {
    if pairing == Pairing::Label {
        check_row_counts(x, y)?;
    }
    let (x_rows, y_rows): (Vec<usize>, Vec<usize>) =
        keys(x, y)?.matches(pairing == Pairing::Inner)?.into_iter().unzip();
    x.joined = Some((x.grid.shape.0, x_rows.clone()));
    for (table, rows) in [(x, x_rows), (y, y_rows)] {
        note_dropped(table, rows.len());
        if rows.len() == table.grid.shape.0 && rows.is_sorted() {
            continue;
        }
        table.select_rows(&rows.into_iter().map(Ok).collect::<Vec<_>>())?;
    }
    Ok(())
}

fn pair_in_order(x: &Table, y: &mut Table, pairing: Pairing) -> Result<(), Fault> {
    if x.grid.shape.0 != y.grid.shape.0
        && y.identifiers.is_empty()
        && let Some(rows) = rows_with_gaps(&x.grid, &y.grid)
    {
        let skipped = y.note_on_gaps();
        y.grid.notes.retain(|note| Some(note) != skipped.as_ref());
        if let count @ 1.. = rows.iter().filter(|row| row.is_err()).count() {
            y.grid.notes.push(format!("{} taken as missing outputs", counted(count, "empty row")));
        }
        return y.select_rows(&rows);
    }
    check_row_counts(x, y)?;
    let [x_gaps, y_gaps] = [x, y].map(|table| table.inner_gaps().collect::<BTreeSet<_>>());
    match Keys::of(&x.identifiers, &y.identifiers) {
        _ if pairing == Pairing::Position => Ok(()),
        Some(keys) => keys.first_mismatch().map_or(Ok(()), |(row, [expected, found])| {
            let hint = transposing(x, y).unwrap_or(match keys.shared() {
                0 => "if the rows belong together all the same, use --pair-by position",
                _ if !keys.can_join() => {
                    "put the rows in one order, or use --pair-by position if they belong together"
                }
                shared if shared < x.grid.shape.0 => {
                    "use --join inner to keep the samples that both have, or --pair-by position if only their labels differ"
                }
                _ => "use --pair-by label to match rows by their labels, or --pair-by position",
            });
            Err(Fault::LabelMismatch { row: row + 1, found, expected, other: x.path.clone(), hint })
        }),
        None if x_gaps.is_empty() || y_gaps.is_empty() || x_gaps == y_gaps => Ok(()),
        None => Err(Fault::GapMismatch(x.path.clone())),
    }
}

fn check_row_counts(x: &Table, y: &Table) -> Result<(), Fault> {
    let ((expected, inputs), (found, outputs)) = (x.grid.shape, y.grid.shape);
    if found == expected {
        return Ok(());
    }
    let hint = match transposing(x, y) {
        Some(hint) => hint,
        _ if Keys::of(&x.identifiers, &y.identifiers).is_some_and(|keys| keys.can_join()) => JOIN,
        _ if found < expected && !y.grid.gaps.is_empty() => {
            "both need one row per sample, with NA for a missing output"
        }
        _ if inputs == found => TRANSPOSE[0],
        _ if outputs == expected => TRANSPOSE[1],
        _ if inputs == outputs && inputs > found.max(expected) => TRANSPOSE[2],
        _ if found.abs_diff(expected) == 1 => {
            "both need one row per sample. If a header was taken for data, or data for one, use --header"
        }
        _ if inputs == outputs && inputs > 2 => TRANSPOSE[2],
        _ => "both need one row per sample",
    };
    Err(Fault::RowCount { found, expected, other: x.path.clone(), hint })
}

/// The advice to transpose, if one file's columns are named as the other's samples.
fn transposing(x: &Table, y: &Table) -> Option<&'static str> {
    let [x_rows, y_rows] = [x, y].map(|table| table.labels().map(|labels| &labels.values[..]));
    let are_alike = |a: Option<&[String]>, b: Option<&[String]>| {
        a.zip(b).is_some_and(|(a, b)| {
            let columns = Columns::of(a);
            let shared = b.iter().filter(|name| !columns.named(name).is_empty()).count();
            shared > 2 && 2 * shared > a.len().max(b.len())
        })
    };
    let turned = [(x.names(), y_rows), (x_rows, y.names()), (x.names(), y.names())];
    let which = turned.iter().position(|&(a, b)| are_alike(a, b))?;
    (!are_alike(x_rows, y_rows)).then_some(TRANSPOSE[which])
}
