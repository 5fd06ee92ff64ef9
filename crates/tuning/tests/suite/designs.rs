//! Missing cells, weights, covariates, categories, blocks, steps and lags, alone and together.

use crate::common::*;
use faer::prelude::Solve;
use faer::{Mat, Scale};
use twolayer_model::{Category, Inputs, Schema, Step};
use twolayer_tuning::*;

/// The inputs that have gaps, if any do.
const GAPPY: [usize; 3] = [2, 5, 7];

/// A study with each part of the design switched by one bit.
#[derive(Clone)]
struct Case {
    x: Mat<f64>,
    y: Mat<f64>,
    weights: Vec<f64>,
    runs: Vec<usize>,
    categories: Vec<Category>,
    /// Gaps, weights, covariates, a category, SNV in two blocks, lags, scaling, no intercept.
    has: [bool; 8],
    /// For each input whose absence is a feature, one in the rows that lacked it.
    absences: Vec<Vec<f64>>,
}

const N: usize = 48;

impl Case {
    fn new(bits: usize) -> Self {
        let has: [bool; 8] = std::array::from_fn(|k| bits >> k & 1 == 1);
        let problem =
            Problem::linear([N, [9, 60][bits.count_ones() as usize % 2], 3], 0.5, bits as u64);
        let (mut x, mut y) = (problem.training().0.to_owned(), problem.training().1.to_owned());
        for i in 0..N {
            x[(i, 1)] = if has[3] { (i * i % 7 % 3) as f64 } else { x[(i, 1)] };
            (0..3)
                .filter(|&j| has[0] && (i * 5 + j * j) % 9 < 2 * j)
                .for_each(|j| y[(i, j)] = f64::NAN);
        }
        let levels = ["b", "c", "a"].map(String::from).to_vec();
        let categories = Vec::from_iter(has[3].then_some(Category { column: 1, levels }));
        let weights = (0..N).map(|i| if has[1] { (i * 3 % 5) as f64 } else { 1.0 }).collect();
        Self {
            x,
            y,
            weights,
            runs: (0..N).map(|i| i / 8).collect(),
            categories,
            has,
            absences: Vec::new(),
        }
    }

    /// The same with inputs that share a cause and have gaps, and with outputs that share another.
    fn partly_observed(mut self) -> Self {
        let causes = normal(N, 2, 500);
        for i in 0..N {
            (2..self.x.ncols()).for_each(|j| self.x[(i, j)] += 3.0 * causes[(i, 0)]);
            (0..3).for_each(|j| self.y[(i, j)] += 9.0 * causes[(i, 1)]);
            GAPPY.into_iter().filter(|j| (i + j) % 7 == 0).for_each(|j| self.x[(i, j)] = f64::NAN);
        }
        self
    }

    /// The same with each gap at its conditional mean under a model's fill.
    fn filled(&self, model: &Model, indicated: &[usize]) -> Self {
        let fill = model.features.gap_fill().unwrap();
        let means = Mat::from_fn(N, self.x.ncols(), |_, j| fill.means[j]);
        let absence = |&j: &usize| self.x.col(j).iter().map(|x| f64::from(x.is_nan())).collect();
        let x = conditional(&means, &self.x, &dense(fill));
        Self { x, absences: indicated.iter().map(absence).collect(), ..self.clone() }
    }

    fn data(&self) -> Data<'_> {
        let mut schema = Schema::default().with_covariates(self.has[2].then_some(0));
        if self.has[4] {
            schema = schema.with_block("low", 2..6).with_steps([Step::Snv]);
        }
        let schema = schema.with_steps(self.has[5].then(|| Step::Lags(vec![0, 2])));
        let inputs = Inputs::from(self.x.as_ref())
            .with_categories(&self.categories)
            .with_runs(Some(&self.runs));
        Data::new(inputs, self.y.as_ref())
            .unwrap()
            .with_weights(self.weights.as_slice())
            .unwrap()
            .with_schema(schema)
            .unwrap()
    }

    /// Each penalised column, built literally, for a model that trains on these rows.
    fn penalised(&self, training: &[usize]) -> Vec<Vec<f64>> {
        let [_, _, covariate, category, snv, lags, ..] = self.has;
        let plain = (usize::from(covariate)..self.x.ncols()).filter(|&j| !(category && j == 1));
        let (low, rest): (Vec<usize>, Vec<usize>) = plain.partition(|j| (2..6).contains(j));
        let mut columns: Vec<Vec<f64>> = Vec::new();
        for (block, j) in
            [&low, &rest].into_iter().flat_map(|block| block.iter().map(move |&j| (block, j)))
        {
            let entry = |i: usize| {
                let mean = block.iter().map(|&k| self.x[(i, k)]).sum::<f64>() / block.len() as f64;
                let variance = block.iter().map(|&k| (self.x[(i, k)] - mean).powi(2)).sum::<f64>()
                    / (block.len() - 1) as f64;
                if snv { (self.x[(i, j)] - mean) / variance.sqrt() } else { self.x[(i, j)] }
            };
            columns.push((0..N).map(entry).collect());
        }
        columns.extend(
            (0..3).filter(|_| category).map(|level| {
                (0..N).map(|i| f64::from(self.x[(i, 1)] == f64::from(level))).collect()
            }),
        );
        columns.extend(self.absences.iter().cloned());
        let lagged = |own: &Vec<f64>| {
            (0..N)
                .map(|i| if i % 8 < 2 { self.mean(training, |k| own[k]) } else { own[i - 2] })
                .collect()
        };
        let earlier: Vec<Vec<f64>> = columns.iter().filter(|_| lags).map(lagged).collect();
        [columns, earlier].concat()
    }

    fn mean(&self, rows: &[usize], value: impl Fn(usize) -> f64) -> f64 {
        rows.iter().map(|&i| self.weights[i] * value(i)).sum::<f64>()
            / rows.iter().map(|&i| self.weights[i]).sum::<f64>()
    }

    /// Ridge's predictions of one output for all rows, from its normal equations on the observed ones.
    fn brute_force(&self, training: &[usize], output: usize, penalty: f64) -> Mat<f64> {
        let rows: Vec<usize> =
            training.iter().copied().filter(|&i| !self.y[(i, output)].is_nan()).collect();
        let free = [
            (!self.has[7]).then(|| vec![1.0; N]),
            self.has[2].then(|| self.x.col(0).iter().copied().collect()),
        ];
        let free: Vec<Vec<f64>> = free.into_iter().flatten().collect();
        let solve = |columns: &[Vec<f64>], target: &dyn Fn(usize) -> f64, ridges: &[f64]| {
            let size = columns.len();
            let normal = Mat::from_fn(size, size, |a, b| {
                self.mean(&rows, |i| columns[a][i] * columns[b][i]) + f64::from(a == b) * ridges[a]
            });
            let slopes = normal.full_piv_lu().solve(Mat::from_fn(size, 1, |a, _| {
                self.mean(&rows, |i| columns[a][i] * target(i))
            }));
            Mat::from_fn(N, size, |i, a| columns[a][i]) * slopes
        };
        let variance = |own: &Vec<f64>| {
            let fitted = if free.is_empty() {
                Mat::zeros(N, 1)
            } else {
                solve(&free, &|i| own[i], &[0.0; 2])
            };
            Some(self.mean(&rows, |i| (own[i] - fitted[(i, 0)]).powi(2)))
                .filter(|&own| own > 1e-20)
                .unwrap_or(1.0)
        };
        let penalised = self.penalised(training);
        let ridges =
            penalised.iter().map(|own| penalty * if self.has[6] { variance(own) } else { 1.0 });
        let ridges: Vec<f64> = vec![0.0; free.len()].into_iter().chain(ridges).collect();
        solve(&[free.clone(), penalised].concat(), &|i| self.y[(i, output)], &ridges)
    }

    fn tuner(&self, method: Method) -> Tuner {
        let preprocessing = Preprocessing { intercept: !self.has[7], scale: self.has[6] };
        Tuner { preprocessing, ..Tuner::new(method) }
            .with_resampling(Resampling::default().with_groups(&self.runs))
    }
}

#[test]
fn every_combination_gives_ridge_its_brute_force_fit() {
    for bits in 0..256 {
        let case = Case::new(bits);
        let (data, tuner) = (case.data(), case.tuner(Method::Ridge { penalties: vec![0.3] }));
        let predictions =
            tuner.fit_data(&data, UNWATCHED).unwrap().model.predict(data.inputs()).unwrap();
        let folds = Folds::from_ids((0..N).map(|i| i / 16)).unwrap();
        let held_out = (bits % 9 == 0)
            .then(|| tuner.evaluate_data(&data, &folds, UNWATCHED).unwrap().predictions);
        for j in 0..3 {
            let expected = case.brute_force(&Vec::from_iter(0..N), j, 0.3);
            assert!(
                distance(predictions.subcols(j, 1), expected.as_ref()) < 1e-8,
                "{:?}, output {j}",
                case.has
            );
            if let Some(held_out) = &held_out {
                let expected = case.brute_force(&Vec::from_iter(16..N), j, 0.3);
                assert!(
                    distance(held_out.get(..16, j..j + 1), expected.get(..16, ..)) < 1e-8,
                    "{:?}",
                    case.has
                );
            }
        }
    }
}

#[test]
fn every_combination_fills_gaps_and_uses_known_outputs_as_brute_force_does() {
    let (mut related_inputs, mut related_outputs) = (0, 0);
    // A step along the rows refuses gaps.
    for bits in (0..256).filter(|bits| bits & 0b1_0000 == 0) {
        let case = Case::new(bits).partly_observed();
        let (data, tuner) = (case.data(), case.tuner(Method::Ridge { penalties: vec![0.3] }));
        let model = tuner.fit_data(&data, UNWATCHED).unwrap().model;
        let filled = case.filled(&model, &model.features.indicated());
        let by_output = [0, 1, 2].map(|j| filled.brute_force(&Vec::from_iter(0..N), j, 0.3));
        let alone = Mat::from_fn(N, 3, |i, j| by_output[j][(i, 0)]);
        let known = Mat::from_fn(N, 3, |i, j| if i % 3 == j { f64::NAN } else { case.y[(i, j)] });
        let errors = model.errors.as_ref().unwrap().get().unwrap();
        let found = model.predict_given(data.inputs(), known.as_ref()).unwrap();
        let lean = |j: usize| if errors.rank() > 0 { errors.means[j] } else { 0.0 };
        let means = Mat::from_fn(N, 3, |i, j| alone[(i, j)] + lean(j));
        let expected = conditional(&means, &known, &dense(errors));
        assert!(distance(found.as_ref(), expected.as_ref()) < 1e-7, "{:?}", case.has);
        related_inputs += usize::from(model.features.gap_fill().unwrap().rank() > 0);
        related_outputs += usize::from(errors.rank() > 0);

        if bits % 9 == 0 {
            // A fold's fill is that of its training rows alone.
            let mut training = case.clone();
            training.weights[..16].fill(0.0);
            let of_fold = tuner.fit_data(&training.data(), UNWATCHED).unwrap().model;
            let folds = Folds::from_ids((0..N).map(|i| i / 16)).unwrap();
            let held_out = tuner.evaluate_data(&data, &folds, UNWATCHED).unwrap().predictions;
            let agrees = |indicated: &[usize]| {
                let expected =
                    case.filled(&of_fold, indicated).brute_force(&Vec::from_iter(16..N), 0, 0.3);
                distance(held_out.get(..16, ..1), expected.get(..16, ..)) < 1e-7
            };
            assert!(agrees(&[]) || agrees(&GAPPY), "{:?}", case.has);
        }
    }
    assert!(related_inputs > 64 && related_outputs > 64, "{related_inputs}, {related_outputs}");
}

#[test]
fn with_blocks_auto_predicts_from_the_filled_inputs() {
    for bits in [0, 0b0000_0111, 0b0010_1110] {
        let case = Case::new(bits).partly_observed();
        let schema = case.data().schema().clone().with_block("low", 2..6);
        let data = case.data().with_schema(schema).unwrap();
        let model = case.tuner(Method::Auto).fit_data(&data, UNWATCHED).unwrap().model;
        let filled = case.filled(&model, &model.features.indicated());
        let covariate = case.has[2].then(|| Vec::from_iter(case.x.col(0).iter().copied()));
        let literal =
            Vec::from_iter(covariate.into_iter().chain(filled.penalised(&Vec::from_iter(0..N))));
        // The model's features are the literal ones, in some order.
        let features = model.features.apply(data.inputs()).unwrap();
        assert_eq!(features.ncols(), literal.len());
        for column in &literal {
            let is_same = |j: usize| (0..N).all(|i| (features[(i, j)] - column[i]).abs() < 1e-8);
            assert!((0..literal.len()).any(is_same), "{:?}", case.has);
        }
        let expected = model.predict_rows(features.as_ref()).unwrap();
        assert!(
            distance(model.predict(data.inputs()).unwrap().as_ref(), expected.as_ref()) < 1e-10
        );
    }
}

#[test]
fn under_every_method_covariates_are_free_and_only_the_ratios_of_weights_matter() {
    for (method, bits) in METHODS
        .into_iter()
        .flat_map(|method| [0b0011_1111, 0b0100_0111].map(|bits| (method.clone(), bits)))
    {
        let mut case = Case::new(bits);
        let predict = |case: &Case| {
            case.tuner(method.clone())
                .fit_data(&case.data(), UNWATCHED)
                .unwrap()
                .model
                .predict(case.data().inputs())
                .unwrap()
        };
        let (plain, effect) =
            (predict(&case), case.x.subcols(0, 1) * normal(1, 3, 1) * Scale(20.0));
        case.y += &effect;
        case.weights.iter_mut().for_each(|weight| *weight *= 1e5);
        // The outputs of a row without weight are never read.
        case.y.row_mut(0).fill(1e9);
        assert!(
            distance((predict(&case) - effect).as_ref(), plain.as_ref()) < 1e-5,
            "{method:?}, {bits:b}"
        );
    }
}

#[test]
fn an_output_with_few_values_borrows_from_the_others() {
    let factors = Problem::linear([300, 80, 2], 0.3, 30);
    let y = &factors.y * normal(2, 10, 5) + normal(300 + FRESH, 10, 6) * Scale(0.4);
    let mut problem = Problem { y, ..factors };
    (40..300).for_each(|i| problem.y[(i, 0)] = f64::NAN);
    let [auto, ridge] =
        [Method::Auto, Method::RIDGE].map(|method| problem.errors(&problem.fit(method).model)[0]);
    assert!(auto < 0.6 * ridge, "{auto} against {ridge}");
    (2..300).for_each(|i| problem.y[(i, 3)] = f64::NAN);
    let error = Tuner::new(Method::Auto).fit_data(&problem.data(), UNWATCHED).unwrap_err();
    assert!(error.to_string().contains("\"y4\" has 2 of the 3"), "{error}");
}

#[test]
fn each_output_finds_its_own_block() {
    let (x, dense) = (normal(150 + FRESH, 130, 7), normal(130, 30, 8));
    let signal = Mat::from_fn(130, 30, |i, j| {
        if (i < 10) == (j < 15) { dense[(i, j)] * if i < 10 { 0.3 } else { 0.1 } } else { 0.0 }
    });
    let problem = Problem { n: 150, y: &x * signal + normal(150 + FRESH, 30, 9) * Scale(0.5), x };
    let (data, tuner) = (
        problem.data().with_schema(Schema::default().with_block("few", 0..10)).unwrap(),
        Tuner::new(Method::Auto),
    );
    let errors = problem.errors(&tuner.fit_data(&data, UNWATCHED).unwrap().model);
    let told = Problem {
        x: problem.x.subcols(0, 10).to_owned(),
        y: problem.y.subcols(0, 15).to_owned(),
        n: 150,
    };
    assert!(
        errors[..15].iter().sum::<f64>() / 15.0 < 1.03 * told.error(&told.fit(Method::RIDGE).model)
    );

    let ridge = Tuner::new(Method::RIDGE);
    let evaluation =
        ridge.evaluate_data(&data, &ridge.folds(&data, 3, 1).unwrap(), UNWATCHED).unwrap();
    let of_mean = evaluation.methods.last().unwrap();
    for (j, r2) in evaluation.scores.r2.iter().enumerate() {
        let [few, other, rest] = [0, 1, 2].map(|k| evaluation.block_shares[k].1[j]);
        assert!(
            (few + other + rest - r2.unwrap()).abs() < 1e-12
                && (rest - of_mean.r_squared[j].unwrap()).abs() < 1e-12
                && (few > other) == (j < 15),
            "output {j}: {few}, {other}, {rest}"
        );
    }
    assert!(matches!(ridge.fit_data(&data, UNWATCHED), Err(TuningError::IdleBlocks { .. })));
}

#[test]
fn an_output_that_needs_two_blocks_of_three_leaves_the_third_out() {
    let (n, d, m) = (200, 150, 60);
    let (x, dense) = (normal(n + FRESH, d, 10), normal(d, m, 11));
    let signal = Mat::from_fn(d, m, |i, j| f64::from(i / 50 != j / 20) * 0.1 * dense[(i, j)]);
    let problem = Problem { n, y: &x * signal + normal(n + FRESH, m, 12) * Scale(0.5), x };
    let schema = Schema::default().with_block("a", 0..50).with_block("b", 50..100);
    let data = problem.data().with_schema(schema).unwrap();
    let errors =
        problem.errors(&Tuner::new(Method::Auto).fit_data(&data, UNWATCHED).unwrap().model);
    let told =
        Problem { n, x: problem.x.get(.., 50..).to_owned(), y: problem.y.get(.., ..20).to_owned() };
    let ratio =
        errors[..20].iter().sum::<f64>() / 20.0 / told.error(&told.fit(Method::RIDGE).model);
    assert!(ratio < 1.03, "{ratio}");
}
