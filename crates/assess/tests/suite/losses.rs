//! `Losses` against `Scores`, and against its formulas written out.

use faer::Mat;
use twolayer_assess::{HeldOut, Losses};
use twolayer_linalg::{gaussian, select_rows, stream};
use twolayer_model::Scores;

/// Outputs with gaps, and two folds that share some rows and miss the last one. Some rows weigh nothing.
struct Case {
    y: Mat<f64>,
    weights: Vec<f64>,
    folds: [(Vec<usize>, Mat<f64>); 2],
}

impl Case {
    fn new(n: usize, m: usize, seed: u64) -> Self {
        let mut y = gaussian(n, m, &mut stream(0, 0)) + Mat::full(n, m, 50.0);
        let mut rng = stream(seed, 1);
        let folds = [Vec::from_iter(0..2 * n / 3), Vec::from_iter(n / 2..n - 1)].map(|rows| {
            let predictions = select_rows(y.as_ref(), &rows) + gaussian(rows.len(), m, &mut rng);
            (rows, predictions)
        });
        (0..n * m).step_by(7).for_each(|cell| y[(cell / m, cell % m)] = f64::NAN);
        Self { y, weights: (0..n).map(|row| (row % 5) as f64 / 2.0).collect(), folds }
    }

    fn losses(&self) -> Losses {
        let parts = self.folds.each_ref().map(|(rows, values)| (&rows[..], values.clone()));
        Losses::new(self.y.as_ref(), &self.weights, &HeldOut::of_parts(self.y.nrows(), &parts))
    }

    /// The mean over the outputs of Σ w (y − ŷ)² ÷ Σ w (y − ȳ)².
    fn literal_total(&self, weights: &[f64]) -> f64 {
        let of_output = |j: usize| {
            let mut cells = Vec::new();
            for (rows, predictions) in &self.folds {
                for (i, &row) in rows.iter().enumerate() {
                    cells.push((weights[row], self.y[(row, j)], predictions[(i, j)]));
                }
            }
            cells.retain(|(_, y, _)| !y.is_nan());
            let sum = |term: &dyn Fn(f64, f64) -> f64| -> f64 {
                cells.iter().map(|&(weight, y, predicted)| weight * term(y, predicted)).sum()
            };
            let mean = sum(&|y, _| y) / sum(&|_, _| 1.0);
            sum(&|y, predicted| (y - predicted).powi(2)) / sum(&|y, _| (y - mean).powi(2))
        };
        (0..self.y.ncols()).map(of_output).sum::<f64>() / self.y.ncols() as f64
    }

    /// The slope of the total in the log of a unit's weight, by central differences.
    fn influence(&self, unit: &[usize]) -> f64 {
        let total_at = |factor: f64| {
            let mut weights = self.weights.clone();
            unit.iter().for_each(|&row| weights[row] *= factor);
            self.literal_total(&weights)
        };
        (total_at(1.0 + 1e-4) - total_at(1.0 - 1e-4)) / 2e-4
    }
}

fn assert_close(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found} is not {expected}");
}

#[test]
fn they_are_the_scores_and_the_literal_ratio() {
    // The second size takes several batches of outputs.
    for (n, m) in [(30, 3), (3000, 45)] {
        let case = Case::new(n, m, 0);
        let parts = case.folds.each_ref().map(|(rows, values)| (&rows[..], values.as_ref()));
        let scores = Scores::new(case.y.as_ref(), &case.weights, &parts);
        let losses = case.losses();
        for (j, r2) in losses.r2().into_iter().enumerate() {
            assert_close(r2.unwrap(), scores.r2[j].unwrap(), 1e-11);
            assert_close(losses.errors[j].unwrap().sqrt(), scores.rmse[j].unwrap(), 1e-11);
            assert_close(losses.variances[j], scores.variance[j], 1e-11);
        }
        assert_close(losses.mean_r2().unwrap(), scores.mean_r2().unwrap(), 1e-11);
        assert_close(losses.total(), case.literal_total(&case.weights), 1e-11);
    }
}

#[test]
fn standard_errors_are_those_of_the_delta_method() {
    let [ours, theirs] = [0, 1].map(|seed| Case::new(30, 3, seed));
    let units = Vec::from_iter((0..10).map(|k| Vec::from_iter(3 * k..3 * k + 3)));
    let stderr = |influence: &dyn Fn(&[usize]) -> f64| {
        (units.iter().map(|unit| influence(unit).powi(2)).sum::<f64>() * 10.0 / 9.0).sqrt()
    };
    assert_close(ours.losses().stderr(&units), stderr(&|unit| ours.influence(unit)), 1e-7);
    assert_close(
        ours.losses().stderr_against(&theirs.losses(), &units),
        stderr(&|unit| ours.influence(unit) - theirs.influence(unit)),
        1e-7,
    );
}

#[test]
fn a_constant_or_unobserved_output_has_no_r2_and_is_not_in_the_mean() {
    let mut case = Case::new(30, 3, 0);
    let of_first = case.losses().r2()[0].unwrap();
    case.y.col_mut(1).fill(0.1);
    case.y.col_mut(2).fill(f64::NAN);
    let losses = case.losses();
    assert_eq!(losses.r2()[1..], [None, None]);
    assert!(losses.errors[1].is_some() && losses.errors[2].is_none());
    assert_close(losses.mean_r2().unwrap(), of_first, 1e-12);
}
