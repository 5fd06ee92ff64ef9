//! Being far out is no fault: the top dose and the spiked sample are where the signal is. So
//! distance only names suspects. Ridge predicts each from the other rows, the far ones included,
//! and a suspect is wrong only if that goes absurdly.

use faer::Mat;
use twolayer_linalg::{
    column, column_mut, compress_columns, copy, evenly, gram, product, row_squares, scale_columns,
    scale_rows, select_columns, stack, symmetric_eigen,
};
use twolayer_spectral::{Design, DesignError, LeaveOneOut, Source, Unpenalised};

use super::columns::{Moments, median, standardise};
use super::survey::FarRow;
use crate::Table;
use crate::constants::{BEYOND_THE_MEAN, BEYOND_USUAL_MISS, FAR_LEVERAGE, MIN_SCREENED_ROWS};

/// A trial takes an eighth of the rows, within this range, so that it costs little beside a fit.
const TRIAL_ROWS: std::ops::RangeInclusive<usize> = 256..=1024;
const TRIAL_OUTPUTS: usize = 64;
/// Each suspect brings the rows that are next farthest out in its worst column.
const WITNESSES: usize = 3;
/// One wild row can hide another, so trials go on while they find any.
const MAX_TRIALS: usize = 4;
/// A row's weight falls once its squared size is this many times the usual one. It can still
/// vouch for its like, and it leaves the other rows their digits.
const LARGEST_SIZE: f64 = 1e4;
/// The penalties that are tried, as multiples of the mean eigenvalue. A larger one would predict
/// the mean whatever the inputs, and so could contradict nothing.
const PENALTIES: [f64; 5] = [1.0, 1e-1, 1e-2, 1e-3, 1e-5];

pub(crate) fn contradicted_rows(table: &Table<'_>) -> Vec<FarRow> {
    if table.active.len() < MIN_SCREENED_ROWS {
        return Vec::new();
    }
    let size = (table.active.len() / 8).clamp(*TRIAL_ROWS.start(), *TRIAL_ROWS.end());
    let far = table.inputs().far.iter().map(|far| far.0);
    let lone = lone_among_covariates(table).unwrap_or_default();
    let mut found: Vec<FarRow> = Vec::new();
    for _ in 0..MAX_TRIALS {
        let is_left = |row: usize| found.iter().all(|wild| wild.row != row);
        let by_distance = far.clone().filter(|&row| is_left(row)).take(size / (WITNESSES + 1));
        let mut suspects =
            Vec::from_iter(by_distance.map(|row| table.inputs().blame(table.x, row)));
        suspects.extend(lone.iter().filter(|lone| is_left(lone.row)));
        if suspects.is_empty() {
            break;
        }
        let others = Vec::from_iter(table.active.iter().copied().filter(|&row| is_left(row)));
        let rows = trial_rows(table, &suspects, &others, size);
        // A fit that fails contradicts nothing.
        let absurd = absurd_rows(table, &rows).unwrap_or_default();
        suspects.retain(|suspect| absurd.contains(&suspect.row));
        if suspects.is_empty() {
            break;
        }
        found.extend(suspects);
    }
    found.sort_by_key(|wild| wild.row);
    found.dedup_by_key(|wild| wild.row);
    found
}

/// The rows that have a direction of the covariates almost to themselves, as a mistyped total has
/// beside its parts.
fn lone_among_covariates(table: &Table<'_>) -> Result<Vec<FarRow>, DesignError> {
    if table.covariates.is_empty() {
        return Ok(Vec::new());
    }
    let mut covariates = table.x.columns(&table.active, &table.covariates);
    standardise(&mut covariates);
    let eigen = symmetric_eigen(gram(covariates.as_ref()).as_ref())?;
    let floor = 1e-12 * eigen.values[0];
    let gain = |&value: &f64| if value > floor { value.sqrt().recip() } else { 0.0 };
    let mut whitener = eigen.vectors;
    scale_columns(whitener.as_mut(), &Vec::from_iter(eigen.values.iter().map(gain)));
    let white = product(covariates.as_ref(), whitener.as_ref());
    let leverages = row_squares(white.as_ref());
    let blame = |i: usize| {
        let pulls = &whitener * white.row(i).transpose();
        let worst = (0..pulls.nrows()).max_by(|&a, &b| pulls[a].abs().total_cmp(&pulls[b].abs()));
        FarRow { row: table.active[i], column: table.covariates[worst.unwrap_or(0)] }
    };
    // Centring takes 1/n from each leverage.
    let limit = FAR_LEVERAGE - (leverages.len() as f64).recip();
    Ok((0..leverages.len()).filter(|&i| leverages[i] > limit).map(blame).collect())
}

/// The suspects, their witnesses, and so many evenly spaced rows.
fn trial_rows(table: &Table<'_>, suspects: &[FarRow], all: &[usize], size: usize) -> Vec<usize> {
    if all.len() <= size {
        return all.to_vec();
    }
    let mut rows = Vec::from_iter(evenly(all.len(), size).map(|i| all[i]));
    for &FarRow { row, column: j } in suspects {
        let values = table.x.panel(all, j..j + 1);
        let side = table.inputs().plain[j].of(table.x.panel(&[row], j..j + 1)[(0, 0)]).signum();
        let mut order = Vec::from_iter(0..all.len());
        let outwards = |&i: &usize| -side * values[(i, 0)];
        order.select_nth_unstable_by(WITNESSES, |a, b| outwards(a).total_cmp(&outwards(b)));
        rows.extend(order[..=WITNESSES].iter().map(|&i| all[i]).chain([row]));
    }
    rows.sort_unstable();
    rows.dedup();
    rows
}

/// Those of the rows that the others miss by far more than usual, and than the mean does.
fn absurd_rows(table: &Table<'_>, rows: &[usize]) -> Result<Vec<usize>, DesignError> {
    let outputs = Vec::from_iter(evenly(table.y.ncols(), TRIAL_OUTPUTS));
    let observed = table.y.columns(rows, &outputs);
    let mut y = observed.clone();
    standardise(&mut y);
    let misses = left_out_misses(table, rows, &y)?;
    let usual_miss = |j: usize| median(counted(column(&misses, j)).map(f64::abs).collect());
    let usual_misses = Vec::from_iter((0..outputs.len()).map(usual_miss));
    let varies = |j: usize| Moments::new(column(&observed, j)).std_dev > 0.0;
    let varying = Vec::from_iter((0..outputs.len()).filter(|&j| varies(j)));
    let is_absurd = |&i: &usize| {
        let cells = Vec::from_iter(varying.iter().filter(|&&j| !observed[(i, j)].is_nan()));
        let size = |term: &dyn Fn(usize) -> f64| {
            (cells.iter().map(|&&j| term(j).powi(2)).sum::<f64>() / cells.len() as f64).sqrt()
        };
        // A row that happens to lie at the mean does not make the mean a good predictor.
        let of_the_mean = size(&|j| y[(i, j)]).max(1.0);
        size(&|j| misses[(i, j)] / usual_misses[j]) > BEYOND_USUAL_MISS
            && size(&|j| misses[(i, j)]) > BEYOND_THE_MEAN * of_the_mean
    };
    Ok((0..rows.len()).filter(is_absurd).map(|i| rows[i]).collect())
}

fn counted(values: &[f64]) -> impl Iterator<Item = f64> {
    values.iter().copied().filter(|value| !value.is_nan())
}

/// What ridge on the other rows misses each cell by, at the penalty with the least median error.
/// It is NaN for a row of which they say nothing.
fn left_out_misses(
    table: &Table<'_>,
    rows: &[usize],
    y: &Mat<f64>,
) -> Result<Mat<f64>, DesignError> {
    let survey = table.inputs();
    let mut x = table.x.rows(rows);
    for (j, (&usual, &plain)) in survey.usual.iter().zip(&survey.plain).enumerate() {
        (if usual.factor > 0.0 { usual } else { plain }).apply(column_mut(&mut x, j));
    }
    let sizes = row_squares(x.as_ref());
    let usual_size = median(sizes.clone()).max(1.0);
    let root = |size: &f64| (LARGEST_SIZE * usual_size / size).clamp(1e-200, 1.0).sqrt();
    let roots = Vec::from_iter(sizes.iter().map(root));
    let mean_eigenvalue = usual_size * (rows.len() as f64 / x.ncols() as f64).max(1.0);

    // The rows are weighted first, so that compressing wide ones loses no digits.
    scale_rows(x.as_mut(), &roots);
    let mut y = y.clone();
    scale_rows(y.as_mut(), &roots);
    let mut free = select_columns(x.as_ref(), &table.covariates);
    free = copy(stack(&[faer::RowRef::from_slice(&roots).as_mat(), free.transpose()]).transpose());
    let (n, ones) = (rows.len(), vec![1.0; rows.len()]);
    let unpenalised =
        Unpenalised::new(free.as_ref(), &vec![0.0; free.ncols()], &ones, n, n as f64)?;
    table.covariates.iter().for_each(|&j| column_mut(&mut x, j).fill(0.0));
    let mut x = compress_columns(x.as_ref())?;
    let removed = unpenalised.project(&mut x);
    unpenalised.project(&mut y);
    let design = Design::of_freed(x, &unpenalised, |j| removed.col(j).norm_l2());
    let left_out = LeaveOneOut::new(&design, y.as_ref())?;

    let per_root = Vec::from_iter(roots.iter().map(|root| root.recip()));
    let at = |multiple: f64| {
        let penalty = multiple * mean_eigenvalue / rows.len() as f64;
        let mut misses = left_out.residuals(penalty);
        scale_rows(misses.as_mut(), &per_root);
        (median(counted(&row_squares(misses.as_ref())).collect()), misses)
    };
    let best = PENALTIES.into_iter().map(at).min_by(|a, b| a.0.total_cmp(&b.0));
    Ok(best.map_or_else(Mat::new, |(_, misses)| misses))
}
