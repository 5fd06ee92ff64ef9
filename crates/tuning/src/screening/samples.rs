//! Rows that are plainly the same sample. One of them left in training rewards memorising.

use std::collections::HashSet;

use faer::{Mat, MatRef};
use twolayer_linalg::{batches, column, column_squares, product, select_columns, stack};

use super::prints::{identities, points};
use crate::constants::{MEMORABLE_ROWS_PER_INPUT, MIN_SAMPLES, PLATEAU_GROWTH, SCAN_DISTANCE};
use crate::folds::{gathered, numbered};
use crate::monitor::BATCH;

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
    let [inputs, outputs] = [x, y].map(|matrix| identities(matrix, rows));
    let (n, count) =
        (rows.len(), |numbers: &[usize]| numbers.iter().max().map_or(0, |last| last + 1));
    let measured = measured_output(y, rows, count(&outputs));
    let mut samples = Vec::from_iter(0..n);
    if count(&inputs).max(count(&outputs)) < n {
        let copies = numbered(inputs.iter().zip(&outputs));
        if measured.is_some() || count(&copies) < MEMORABLE_ROWS_PER_INPUT * x.ncols() {
            samples = copies;
        }
    }
    if standards.is_some() && n >= 2 * MIN_SAMPLES {
        let x_points = points((x, rows), standards);
        let order = measured.map(|j| rows.iter().map(|&row| y[(row, j)]).collect::<Vec<_>>());
        let found = order.and_then(|order| scans(&x_points, &outputs, &order));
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

/// Visits each anchor and each point, with their squared distance.
fn for_each_pair(points: &Mat<f64>, anchors: &[usize], mut visit: impl FnMut(usize, usize, f64)) {
    let (chosen, sizes) =
        (select_columns(points.as_ref(), anchors), column_squares(points.as_ref()));
    for some in batches(points.ncols(), BATCH) {
        let products = product(points.get(.., some.clone()).transpose(), chosen.as_ref());
        for (k, &a) in anchors.iter().enumerate() {
            let pairs = some.clone().zip(column(&products, k));
            pairs.for_each(|(b, product)| visit(a, b, sizes[a] + sizes[b] - 2.0 * product));
        }
    }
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
    (inputs, outputs): (&[usize], &[usize]),
) -> Option<Vec<usize>> {
    let n = x.ncols();
    let anchors = (TRIED_PAIRS / n).clamp(16, 128).min(n);
    let (anchors, enough) =
        (Vec::from_iter((0..anchors).map(|k| k * n / anchors)), 2 * MIN_SAMPLES + anchors / 10);
    // The widest radius that can count is a quarter, and each anchor is that near to itself.
    let mut count = 0;
    for_each_pair(x, &anchors, |_, _, near| count += usize::from(near <= 0.25));
    if count < enough + anchors.len() {
        return None;
    }
    let y = &y();
    let apart = |a: usize, b: usize, limit: f64| match distance(x, a, b, limit) {
        near if near <= limit && (inputs[a] != inputs[b] || outputs[a] == outputs[b]) => {
            near + distance(y, a, b, limit)
        }
        _ => f64::INFINITY,
    };
    // counts[k] is for squared distances from 2⁻ᵏ⁻¹ up to 2⁻ᵏ. A typical one is four.
    let mut counts = [0_usize; RADII];
    for_each_pair(&stack(&[x.as_ref(), y.as_ref()]), &anchors, |a, b, near| {
        if near < 1.0 && inputs[a] != inputs[b] {
            let exponent = (near.max(0.0).to_bits() >> 52) as usize;
            counts[(1022 - exponent).min(RADII - 1)] += 1;
        }
    });
    let within = |k: usize| counts[k..].iter().sum::<usize>() as f64;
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
