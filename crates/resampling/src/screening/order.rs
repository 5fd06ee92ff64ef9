//! Whether neighbouring rows depend on each other, and if so whether they are a series.

use faer::{Mat, Scale};
use twolayer_linalg::{Qr, column, column_dots, copy, dot, evenly, multiply_add, product, stack};
use twolayer_spectral::Source;

use super::columns::{Moments, fold_columns, standardise};
use super::runs;
use super::sketch::{distance, points};
use crate::Table;
use crate::constants::{GROWTH_LAGS, MIN_SCREENED_ROWS, ORDER_STDERRS, SLOW_CORRELATION};

/// Of more rows, so many stretches of this length are looked at.
const STRETCHES: usize = 8;
const STRETCH_ROWS: usize = 256;
const OUTPUTS: usize = 64;

pub(super) enum Order {
    /// Neighbours are no more alike than any two rows, in the inputs or in the outputs.
    Independent,
    /// They are, but that could be all: the rows may be listed class by class, or batch by batch.
    /// These rows start the stretches that are most unlike each other.
    Runs(Vec<usize>),
    /// Rows go on growing apart with the lag.
    Series,
}

/// The order of these rows, each of which is another sample.
pub(super) fn find(table: &Table<'_>, all: &[usize]) -> Order {
    if all.len() < MIN_SCREENED_ROWS {
        return Order::Independent;
    }
    let rows = stretches(all);
    let mut y = outputs(table, &rows);
    if !neighbours_agree(&y) && !has_slow_column(&y.as_ref(), &Vec::from_iter(0..rows.len()), None)
    {
        return Order::Independent;
    }
    let trend = trend(table, &rows);
    let mut x = points(table.x, &rows, &table.inputs().plain);
    remove_trend(&mut x, trend.as_ref());
    if !neighbours_agree(&x) && !has_slow_column(table.x, &rows, trend.as_ref()) {
        return Order::Independent;
    }
    remove_trend(&mut y, trend.as_ref());
    let both = side_by_side(&x, &y);
    if GROWTH_LAGS.into_iter().any(|lag| distance_grows(&both, lag)) {
        return Order::Series;
    }
    let rows = Vec::from_iter(evenly(all.len(), STRETCHES * STRETCH_ROWS).map(|i| all[i]));
    let both = side_by_side(&points(table.x, &rows, &table.inputs().plain), &outputs(table, &rows));
    Order::Runs(runs::starts(&both).into_iter().map(|i| rows[i]).collect())
}

/// Some of the outputs of these rows, standardised.
fn outputs(table: &Table<'_>, rows: &[usize]) -> Mat<f64> {
    let mut y = table.y.columns(rows, &Vec::from_iter(evenly(table.y.ncols(), OUTPUTS)));
    standardise(&mut y);
    y
}

/// A column for each row, in which the inputs and the outputs count alike.
fn side_by_side(x: &Mat<f64>, y: &Mat<f64>) -> Mat<f64> {
    let [x, y] =
        [x, y].map(|side| copy(side.transpose()) * Scale(side.norm_l2().max(1e-3).recip()));
    stack(&[x.as_ref(), y.as_ref()])
}

fn stretches(rows: &[usize]) -> Vec<usize> {
    if rows.len() <= STRETCHES * STRETCH_ROWS {
        return rows.to_vec();
    }
    let starts = (0..STRETCHES).map(|k| k * rows.len() / STRETCHES);
    starts.flat_map(|start| &rows[start..start + STRETCH_ROWS]).copied().collect()
}

/// Whether the inner products of neighbouring rows are positive beyond chance.
fn neighbours_agree(centred: &Mat<f64>) -> bool {
    let (n, points) = (centred.nrows(), copy(centred.transpose()));
    let products = column_dots(points.subcols(0, n - 1), points.subcols(1, n - 1));
    let is_rounding = centred.squared_norm_l2() < 1e-6 * n as f64;
    !is_rounding && products.iter().sum::<f64>() > ORDER_STDERRS * dot(&products, &products).sqrt()
}

/// Whether neighbours agree in some one column, which many others would hide.
fn has_slow_column(source: &dyn Source, rows: &[usize], trend: Option<&Mat<f64>>) -> bool {
    let n = rows.len() as f64;
    // Among so many columns of independent rows, the largest correlation is about √(2 ln d / n).
    let chance = ((2.0 * (source.n_columns() as f64).ln()).sqrt() + ORDER_STDERRS) / n.sqrt();
    let found = fold_columns(source, rows, bool::default, |found, _, values| {
        Moments::new(values).standard().apply(values);
        for direction in trend.iter().flat_map(|basis| (0..basis.ncols()).map(|k| column(basis, k)))
        {
            let along = dot(direction, values);
            values.iter_mut().zip(direction).for_each(|(value, entry)| *value -= along * entry);
        }
        let (lagged, square) =
            (dot(&values[1..], &values[..values.len() - 1]), dot(values, values));
        *found |= square > 1e-6 * n && lagged > chance.max(SLOW_CORRELATION) * square;
    });
    found.contains(&true)
}

/// An orthonormal basis of the cubics in a column by which the rows are sorted, if there is one.
/// Sorting independent rows gives such a trend to every column that is related to that one.
fn trend(table: &Table<'_>, rows: &[usize]) -> Option<Mat<f64>> {
    let sorted_column = |source: &dyn Source| {
        let found = fold_columns(source, rows, Option::default, |found, j, values| {
            let cells = || values.iter().filter(|value| !value.is_nan());
            // A column with few values marks runs, and is no trend.
            let steps = || values.windows(2).filter(|pair| pair[0] != pair[1]).count();
            if (cells().is_sorted() || cells().rev().is_sorted()) && steps() >= MIN_SCREENED_ROWS {
                found.get_or_insert(j);
            }
        });
        found.into_iter().flatten().next()
    };
    let of_outputs = sorted_column(&table.y).map(|j| table.y.panel(rows, j..j + 1));
    let mut key =
        of_outputs.or_else(|| sorted_column(table.x).map(|j| table.x.panel(rows, j..j + 1)))?;
    standardise(&mut key);
    let powers = Qr::new(Mat::from_fn(rows.len(), 4, |i, k| key[(i, 0)].powi(k as i32)));
    Some(powers.apply_q(Mat::identity(4, 4).as_ref()))
}

fn remove_trend(matrix: &mut Mat<f64>, trend: Option<&Mat<f64>>) {
    if let Some(trend) = trend {
        let along = product(trend.transpose(), matrix.as_ref());
        multiply_add(matrix.as_mut(), trend.as_ref(), along.as_ref(), -1.0);
    }
}

/// Whether, of three rows that are a lag apart, the outer two are clearly more often than not the
/// farthest from each other. The points are columns.
///
/// Within one class, or across three, each pair is as likely to be the farthest: one in three. With
/// two rows in one class it is one in two. So runs of any length, in any dimension, stay within a half.
fn distance_grows(points: &Mat<f64>, lag: usize) -> bool {
    let count = points.ncols().saturating_sub(2 * lag);
    let apart = |a: usize, b: usize| distance(points, a, b, f64::INFINITY);
    let grows = |&i: &usize| {
        apart(i, i + 2 * lag) > apart(i, i + lag).max(apart(i + lag, i + 2 * lag)) * (1.0 + 1e-9)
    };
    let excess = (0..count).filter(grows).count() as f64 - count as f64 / 2.0;
    excess > ORDER_STDERRS * (count as f64).sqrt() / 2.0
}
