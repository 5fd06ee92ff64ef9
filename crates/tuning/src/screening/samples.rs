//! Rows that are plainly the same sample. One of them left in training rewards memorising.

use std::collections::HashSet;
use std::ops::Range;

use faer::{Mat, MatRef};
use twolayer_linalg::{column, column_squares, product, select_columns, spread};

use super::prints::{hashes, points};
use crate::constants::{MEMORABLE_ROWS_PER_INPUT, MIN_SAMPLES, PLATEAU_GROWTH, SCAN_DISTANCE};
use crate::folds::{gathered, numbered};
use crate::monitor::{BATCH, batches};

/// Near copies are first sought for a few rows, among about this many pairs.
const TRIED_PAIRS: usize = 1 << 21;
/// The radii that are tried, in half octaves below one.
const RADII: usize = 40;

/// A sample number for each row, unless all are distinct. Near copies count only if the inputs'
/// `standards` are given.
pub(super) fn same_sample(
    x: MatRef<'_, f64>,
    y: MatRef<'_, f64>,
    rows: &[usize],
    standards: Option<&[(f64, f64)]>,
) -> Option<Vec<usize>> {
    let [inputs, outputs] = [x, y].map(|matrix| hashes(matrix, rows));
    let (n, count) =
        (rows.len(), |numbers: &[usize]| numbers.iter().max().map_or(0, |last| last + 1));
    let (copies, equal_outputs) = (numbered(inputs.iter().zip(&outputs)), numbered(&outputs));
    let measured = measured_output(y, rows, count(&equal_outputs));
    let mut samples = Vec::from_iter(0..n);
    if measured.is_some() || count(&copies) < MEMORABLE_ROWS_PER_INPUT * x.ncols() {
        samples = copies;
    }
    if standards.is_some() && n >= 2 * MIN_SAMPLES {
        let x_points = points((x, rows), standards);
        let order = measured.map(|j| rows.iter().map(|&row| y[(row, j)]).collect::<Vec<_>>());
        let found = order.and_then(|order| scans(&x_points, &equal_outputs, &order));
        let found = found
            .or_else(|| near_copies(&x_points, || points((y, rows), None), (&inputs, &outputs)));
        let helps = |found: &Vec<usize>| (MIN_SAMPLES..count(&samples)).contains(&count(found));
        samples = found.filter(helps).unwrap_or(samples);
    }
    (MIN_SAMPLES / 2..n).contains(&count(&samples)).then_some(samples)
}

/// An output with about as many values as there are distinct rows of outputs: a measurement, in
/// which ties are no accident, and not a class.
fn measured_output(y: MatRef<'_, f64>, rows: &[usize], distinct: usize) -> Option<usize> {
    let values =
        |j: usize| rows.iter().map(|&row| y[(row, j)].to_bits()).collect::<HashSet<_>>().len();
    let has_ties = (MIN_SAMPLES..rows.len()).contains(&distinct);
    (0..y.ncols()).filter(|_| has_ties).find(|&j| 2 * values(j) >= distinct)
}

/// The squared distance between two points, or any value above `limit` once it is past that.
fn distance(points: &Mat<f64>, a: usize, b: usize, limit: f64) -> f64 {
    let mut sum = 0.0;
    for (a, b) in column(points, a).chunks(8).zip(column(points, b).chunks(8)) {
        sum += a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f64>();
        if sum > limit {
            break;
        }
    }
    sum
}

/// The number of pairs of an anchor and a point whose squared distance is at most `limit`.
fn pairs_within(points: &Mat<f64>, anchors: &[usize], limit: f64) -> usize {
    let anchors = select_columns(points.as_ref(), anchors);
    let sizes = column_squares(anchors.as_ref());
    let count = |some: Range<usize>| {
        let products = product(anchors.transpose(), points.get(.., some.clone()));
        let near = |(j, own): (usize, f64)| {
            let pairs = column(&products, j).iter().zip(&sizes);
            pairs.filter(|&(product, size)| own + size - 2.0 * product <= limit).count()
        };
        column_squares(points.get(.., some)).into_iter().enumerate().map(near).sum::<usize>()
    };
    batches(points.ncols(), BATCH).map(count).sum()
}

/// Rows that share their reference values, and whose inputs are clearly closer than those of rows
/// with the next value in `order`.
fn scans(x: &Mat<f64>, equal_outputs: &[usize], order: &[f64]) -> Option<Vec<usize>> {
    let n = equal_outputs.len();
    let mut ties = gathered(&Vec::from_iter(0..n), |i| equal_outputs[i]);
    ties.sort_by(|a, b| order[a[0]].total_cmp(&order[b[0]]));
    let apart = |a: usize, b: usize| distance(x, a, b, f64::INFINITY);
    let between: Vec<f64> = ties.windows(2).map(|pair| apart(pair[0][0], pair[1][0])).collect();
    let mean = between.iter().sum::<f64>() / between.len() as f64;
    let variance = between.iter().map(|d| (d - mean).powi(2)).sum::<f64>() / between.len() as f64;
    ties.retain(|tie| (2..=n / (MIN_SAMPLES / 2)).contains(&tie.len()));
    let within = |tie: &[usize]| tie.windows(2).map(|pair| apart(pair[0], pair[1])).sum::<f64>();
    let pairs = ties.iter().map(|tie| tie.len() - 1).sum::<usize>() as f64;
    let typical = ties.iter().map(|tie| within(tie)).sum::<f64>() / pairs;
    let stderr = (variance * (pairs.recip() + (between.len() as f64).recip())).sqrt();
    let mut samples = Vec::from_iter(0..n);
    ties.iter().for_each(|tie| tie.iter().for_each(|&i| samples[i] = tie[0]));
    (typical < (SCAN_DISTANCE * mean).min(mean - 3.0 * stderr)).then(|| numbered(samples))
}

/// Rows that are close in both inputs and outputs, with a gap before the next. Rows with the very
/// same inputs and other outputs are independent runs of a design, and do not count.
fn near_copies(
    x: &Mat<f64>,
    y: impl FnOnce() -> Mat<f64>,
    (inputs, outputs): (&[u64], &[u64]),
) -> Option<Vec<usize>> {
    let n = x.ncols();
    let anchors = (TRIED_PAIRS / n).clamp(16, 128).min(n);
    let (anchors, enough) =
        (Vec::from_iter((0..anchors).map(|k| k * n / anchors)), 2 * MIN_SAMPLES + anchors / 10);
    // The widest radius that can count is a quarter, and each anchor is that near to itself.
    if pairs_within(x, &anchors, 0.25) < enough + anchors.len() {
        return None;
    }
    let y = &y();
    let apart = |a: usize, b: usize, limit: f64| match distance(x, a, b, limit) {
        near if near <= limit && (inputs[a] != inputs[b] || outputs[a] == outputs[b]) => {
            near + distance(y, a, b, limit)
        }
        _ => f64::INFINITY,
    };
    // within[k] counts the pairs whose squared distance is at most 2⁻ᵏ. A typical one is four.
    let counts = spread(anchors.len(), |k| {
        let (a, mut within) = (anchors[k], [0_usize; RADII]);
        let others = (0..n).filter(|&b| inputs[a] != inputs[b] || outputs[a] != outputs[b]);
        for near in others.map(|b| apart(a, b, 1.0)).filter(|&near| near <= 1.0) {
            within
                .iter_mut()
                .take(1 + (-near.log2()).min(RADII as f64) as usize)
                .for_each(|c| *c += 1);
        }
        within
    });
    let within = |k: usize| counts.iter().map(|within| within[k]).sum::<usize>() as f64;
    let is_plateau = |&k: &usize| {
        within(k) >= enough as f64 && within(k - 2) <= (1.0 + PLATEAU_GROWTH) * within(k)
    };
    let limit = 0.5_f64.powi((2..RADII).rfind(is_plateau)? as i32 - 2);

    let mut order = Vec::from_iter(0..n);
    order.sort_by(|&a, &b| x[(0, a)].total_cmp(&x[(0, b)]));
    let (mut leaders, mut samples) = (Vec::<usize>::new(), vec![0; n]);
    for i in order {
        let in_reach =
            leaders.iter().rev().take_while(|&&k| (x[(0, i)] - x[(0, k)]).powi(2) <= limit);
        samples[i] = in_reach.copied().find(|&k| apart(i, k, limit) <= limit).unwrap_or(i);
        leaders.extend((samples[i] == i).then_some(i));
    }
    Some(numbered(samples))
}
