//! One pass over a matrix: the scale of each column, the rows that are far out, and codes.

use twolayer_linalg::vectorised;
use twolayer_spectral::Source;

use super::codes::{self, Code};
use super::columns::{Moments, Standard, fold_columns, median};
use crate::constants::{
    CLIP, FAR_DISTANCE, FAR_FACTOR, MIN_SCREENED_ROWS, PLAIN_KURTOSIS, USUAL_SHARE,
};

/// A row that lies far from most others.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub struct FarRow {
    /// The row.
    pub row: usize,
    /// The column in which it is farthest out.
    pub column: usize,
}

/// What one pass over some rows of a matrix shows.
#[derive(Debug, Clone, Default)]
pub struct Survey {
    /// The values that look like codes for "missing", column by column.
    pub codes: Vec<Code>,
    /// The columns that hold just two values, such as 0 and 1.
    pub two_valued: Vec<usize>,
    /// The rows that are far out, farthest first, with their squared distances.
    pub(super) far: Vec<(usize, f64)>,
    /// What standardises each column, and what does so for its usual values.
    pub(super) plain: Vec<Standard>,
    pub(super) usual: Vec<Standard>,
}

impl Survey {
    /// Surveys these rows. A NaN is a missing cell.
    pub fn new(source: &dyn Source, rows: &[usize]) -> Self {
        let (mut survey, distances) = match source.sparse_rows(rows) {
            Some(sparse) => Self::of_sparse(sparse.columns(), rows),
            None => Self::of_dense(source, rows),
        };
        if rows.len() >= MIN_SCREENED_ROWS {
            let limit = FAR_DISTANCE.max(FAR_FACTOR * median(distances.clone()));
            survey.far = rows.iter().copied().zip(distances).filter(|far| far.1 > limit).collect();
            survey.far.sort_by(|a, b| b.1.total_cmp(&a.1));
        }
        survey
    }

    /// The survey of the columns, and each row's squared distance.
    fn of_dense(source: &dyn Source, rows: &[usize]) -> (Self, Vec<f64>) {
        let start = || (Self::default(), vec![0.0; rows.len()]);
        let parts = fold_columns(source, rows, start, |(survey, distances), j, values| {
            let usual = survey.add_column(j, values, rows, || values.to_vec());
            vectorised(
                #[inline(always)]
                || {
                    for (distance, &value) in distances.iter_mut().zip(&*values) {
                        *distance += usual.of(value).powi(2);
                    }
                },
            );
        });
        let (mut survey, mut distances) = start();
        for (part, more) in parts {
            survey.codes.extend(part.codes);
            survey.two_valued.extend(part.two_valued);
            survey.plain.extend(part.plain);
            survey.usual.extend(part.usual);
            distances.iter_mut().zip(more).for_each(|(distance, more)| *distance += more);
        }
        (survey, distances)
    }

    /// As [`Survey::of_dense`], from the places and the values of each column's filled cells.
    fn of_sparse(columns: Vec<(Vec<usize>, Vec<f64>)>, rows: &[usize]) -> (Self, Vec<f64>) {
        let (mut survey, mut distances, mut of_zeros) =
            (Self::default(), vec![0.0; rows.len()], 0.0);
        for (j, (places, values)) in columns.into_iter().enumerate() {
            let whole = || {
                let mut whole = vec![0.0; rows.len()];
                places.iter().zip(&values).for_each(|(&i, &value)| whole[i] = value);
                whole
            };
            let usual = survey.add_column(j, &values, rows, whole);
            let of_zero = if values.len() < rows.len() { usual.of(0.0).powi(2) } else { 0.0 };
            places
                .iter()
                .zip(&values)
                .for_each(|(&i, &value)| distances[i] += usual.of(value).powi(2) - of_zero);
            of_zeros += of_zero;
        }
        distances.iter_mut().for_each(|distance| *distance += of_zeros);
        (survey, distances)
    }

    /// Adds a column of these values, with zeros in its other rows. `whole` gives all of them in
    /// order. Returns what standardises its usual values.
    fn add_column(
        &mut self,
        j: usize,
        values: &[f64],
        rows: &[usize],
        whole: impl Fn() -> Vec<f64>,
    ) -> Standard {
        let n_zeros = rows.len() - values.len();
        let all = Moments::beside_zeros(values, n_zeros);
        let usual =
            if all.kurtosis > PLAIN_KURTOSIS { usual_values(values, n_zeros, all) } else { all };
        self.plain.push(all.standard());
        self.usual.push(usual.standard());
        if rows.len() >= MIN_SCREENED_ROWS && codes::may_be_in(&all) {
            self.codes.extend(codes::find(j, &whole(), rows, &all));
        }
        let is_an_end =
            |&value: &f64| value == all.least || value == all.greatest || value.is_nan();
        if all.std_dev > 0.0 && values.iter().all(is_an_end) && (n_zeros == 0 || is_an_end(&0.0)) {
            self.two_valued.push(j);
        }
        usual.standard()
    }

    /// The few far rows that are also far beyond every other row, in order. A long tail has none.
    pub fn outliers(&self, source: &dyn Source) -> Vec<FarRow> {
        let next = |k: usize| self.far.get(k).map_or(0.0, |far| far.1);
        // The limit of the far rows stands for the distance of the first that is not far.
        let ends_at_gap = |&k: &usize| k == self.far.len() || next(k - 1) > FAR_FACTOR * next(k);
        let count = (1..=self.far.len().min(MAX_OUTLIERS)).rfind(ends_at_gap).unwrap_or(0);
        let mut rows =
            Vec::from_iter(self.far[..count].iter().map(|far| self.blame(source, far.0)));
        rows.sort_unstable();
        rows
    }

    /// A row, with the column in which it is farthest out.
    pub(super) fn blame(&self, source: &dyn Source, row: usize) -> FarRow {
        let values = source.rows(&[row]);
        let size = |j: usize| self.usual[j].of(values[(0, j)]).abs();
        let column = (0..self.usual.len()).rev().max_by(|&a, &b| size(a).total_cmp(&size(b)));
        FarRow { row, column: column.unwrap_or(0) }
    }
}

/// More outliers than this are a population, and not worth naming.
const MAX_OUTLIERS: usize = 20;

/// The moments of a column without its outliers. It does not vary if it is a rare indicator.
fn usual_values(values: &[f64], mut n_zeros: usize, all: Moments) -> Moments {
    // No value of n lies more than √n standard deviations out, so few rows need a nearer clip.
    let clip = CLIP.min(0.75 * all.count.sqrt());
    let (mut kept, mut usual) = (values.to_vec(), all);
    loop {
        kept.retain(|value| (value - usual.mean).abs() <= clip * usual.std_dev);
        n_zeros *= usize::from(usual.mean.abs() <= clip * usual.std_dev);
        if ((kept.len() + n_zeros) as f64) < USUAL_SHARE * all.count {
            return usual;
        }
        let before = std::mem::replace(&mut usual, Moments::beside_zeros(&kept, n_zeros));
        if usual.std_dev == 0.0 || usual.std_dev > 0.5 * before.std_dev {
            return usual;
        }
    }
}
