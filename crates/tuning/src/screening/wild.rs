//! Rows that lie far from all the others, and cells that look like codes for "missing".

use faer::MatRef;
use twolayer_linalg::column;

use super::columns::{all_moments, fold_columns, moments, standard_of};
use crate::constants::{CLIP, MIN_SAMPLES, WILD_DISTANCE, WILD_GAP, WILD_SHARE};

#[derive(Debug, Default)]
pub(crate) struct Wild {
    /// Each wild row, with the column in which it is farthest out.
    pub(crate) rows: Vec<(usize, usize)>,
    /// Columns that hold a value such as −999 far from their others: the value, and its rows.
    pub(crate) codes: Vec<(usize, f64, Vec<usize>)>,
    /// The mean of each column, and one over its standard deviation.
    pub(super) standards: Vec<(f64, f64)>,
}

pub(crate) fn wild(matrix: MatRef<'_, f64>, rows: &[usize]) -> Wild {
    if rows.len() < MIN_SAMPLES {
        return Wild::default();
    }
    let start = || (vec![0.0; rows.len()], Vec::new(), Vec::new());
    let parts = fold_columns((matrix, rows), start, |(distances, usual, codes), first, batch| {
        for j in 0..batch.ncols() {
            let values = column(&batch, j);
            let all = all_moments(values);
            let (mean, factor) = usual_values(values, all);
            for (distance, value) in distances.iter_mut().zip(values) {
                *distance += ((value - mean) * factor).powi(2).max(0.0);
            }
            usual.push([(mean, factor), standard_of(all.1, all.2)]);
            // No value is farther from the mean than √n standard deviations.
            let may_hold_code = all.1.abs() + all.0.sqrt() * all.2 >= 99.0;
            codes.extend(may_hold_code.then(|| code(values)).flatten().map(|code| {
                let holding = rows.iter().zip(values).filter(|pair| *pair.1 == code);
                (first + j, code, holding.map(|pair| *pair.0).collect())
            }));
        }
    });
    let distance = |i: usize| parts.iter().map(|part| part.0[i]).sum::<f64>();
    let mut order: Vec<(f64, usize)> = (0..rows.len()).map(|i| (distance(i), rows[i])).collect();
    order.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
    let stands_apart = |&k: &usize| order[k - 1].0 > WILD_DISTANCE.max(WILD_GAP * order[k].0);
    let count = (1..=(WILD_SHARE * rows.len() as f64) as usize).rfind(stands_apart).unwrap_or(0);
    let farthest = |&(_, row): &(f64, usize)| {
        let usual = parts.iter().flat_map(|part| &part.1).map(|own| own[0]).enumerate();
        let sizes =
            usual.map(|(j, (mean, factor))| (((matrix[(row, j)] - mean) * factor).abs(), j));
        (row, sizes.fold((0.0, 0), |most, size| if size.0 > most.0 { size } else { most }).1)
    };
    let mut rows: Vec<(usize, usize)> = order[..count].iter().map(farthest).collect();
    rows.sort_unstable();
    let standards = parts.iter().flat_map(|part| &part.1).map(|own| own[1]).collect();
    Wild { rows, standards, codes: parts.into_iter().flat_map(|part| part.2).collect() }
}

/// The mean and one over the standard deviation of a column without its outliers. The second is
/// zero if no other value varies, as in a rare indicator.
fn usual_values(values: &[f64], (all, mut mean, mut std_dev): (f64, f64, f64)) -> (f64, f64) {
    // The most outliers that are looked for inflate the standard deviation to about a third of their distance.
    let (mut count, clip) = (all, CLIP * (1.0 - WILD_SHARE).min(all.sqrt() / 4.0));
    while std_dev > 0.0 {
        let (inside, centre, mut spread) = moments(values, mean, clip * std_dev);
        if inside == count || inside < (1.0 - 2.0 * WILD_SHARE) * all {
            break;
        }
        let settled = spread > 0.5 * std_dev;
        if !settled {
            // A wild value had pulled the mean so far that the squares about it lost their digits.
            let kept: Vec<f64> =
                values.iter().copied().filter(|v| (v - mean).abs() <= clip * std_dev).collect();
            spread = all_moments(&kept).2;
        }
        (count, mean, std_dev) = (inside, centre, spread);
        if settled {
            break;
        }
    }
    standard_of(mean, std_dev)
}

/// The least or greatest value, if it is all nines and farther from the others than they span.
fn code(values: &[f64]) -> Option<f64> {
    let range = |skip: f64| {
        values.iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &value| {
            let counts = value != skip;
            (
                if counts && value < low { value } else { low },
                if counts && value > high { value } else { high },
            )
        })
    };
    let is_nines =
        |value: f64| (2..=9).any(|digits| value.abs().floor() == 10f64.powi(digits) - 1.0);
    let (low, high) = range(f64::NAN);
    [low, high].into_iter().filter(|&value| is_nines(value)).find(|&value| {
        let (low, high) = range(value);
        low <= high && (low - value).max(value - high) > high - low
    })
}
