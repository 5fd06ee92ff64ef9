//! Where runs of like rows end.

use std::ops::Range;

use faer::Mat;
use twolayer_linalg::column;

use crate::constants::APART_FOLDS;

/// A further cut must explain this share of what the best one does. Weaker ones lie within a run.
const LEAST_GAIN: f64 = 0.25;

/// Cuts some points, which are columns, into as many stretches as a second score has folds, or
/// fewer. Each cut goes where the mean changes most. Returns the start of each stretch.
pub(super) fn starts(points: &Mat<f64>) -> Vec<usize> {
    let shortest = (points.ncols() / (2 * APART_FOLDS)).max(1);
    let (mut edges, mut best_gain) = (vec![0, points.ncols()], 0.0);
    while edges.len() <= APART_FOLDS {
        let cuts = edges.windows(2).filter_map(|pair| best_cut(points, pair[0]..pair[1], shortest));
        match cuts.max_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((cut, gain)) if gain > LEAST_GAIN * best_gain => {
                edges.insert(edges.partition_point(|&edge| edge < cut), cut);
                best_gain = gain.max(best_gain);
            }
            _ => break,
        }
    }
    edges.pop();
    edges
}

/// The cut of a stretch that leaves the least scatter about the two means, and how much it removes.
fn best_cut(points: &Mat<f64>, stretch: Range<usize>, shortest: usize) -> Option<(usize, f64)> {
    let add = |sums: &mut Vec<f64>, i: usize| {
        sums.iter_mut().zip(column(points, i)).for_each(|(sum, value)| *sum += value);
    };
    let (mut before, mut all) = (vec![0.0; points.nrows()], vec![0.0; points.nrows()]);
    stretch.clone().for_each(|i| add(&mut all, i));
    let n = stretch.len() as f64;
    let gains = (stretch.start + 1..stretch.end).map(|cut| {
        add(&mut before, cut - 1);
        let k = (cut - stretch.start) as f64;
        let excess = before.iter().zip(&all).map(|(before, all)| (before - all * k / n).powi(2));
        (cut, excess.sum::<f64>() * n / (k * (n - k)))
    });
    let allowed =
        |&(cut, _): &(usize, f64)| (cut - stretch.start).min(stretch.end - cut) >= shortest;
    gains.filter(allowed).max_by(|a, b| a.1.total_cmp(&b.1))
}
