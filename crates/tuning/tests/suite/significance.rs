//! The tests of significance hold their level under each design, and find what is there.

use crate::common::*;
use faer::prelude::SolveLstsq;
use faer::{Mat, MatRef, Scale};
use statrs::distribution::{ContinuousCDF, FisherSnedecor};
use twolayer_assess::{NoTest, q_values};
use twolayer_model::{Schema, Step};
use twolayer_tuning::*;

/// What makes rows depend on each other, or differ, and so misleads a test that ignores it.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Design {
    Plain,
    /// Noise with heavy tails.
    Outliers,
    /// Inputs and outputs both have an offset in each group.
    Groups,
    /// Both drift.
    Series,
    /// A covariate drives both.
    Covariate,
    /// Precise rows weigh more.
    Weights,
    /// Both drift within each of a few runs, which have offsets, and the inputs enter with lags.
    Lags,
    /// Outputs are missing where the first input is large.
    Gaps,
}

const DESIGNS: [Design; 8] = [
    Design::Plain,
    Design::Outliers,
    Design::Groups,
    Design::Series,
    Design::Covariate,
    Design::Weights,
    Design::Lags,
    Design::Gaps,
];
const N: usize = 300;
const D: usize = 8;
/// The first block has the inputs before this one. Only they can have an effect.
const SECOND_BLOCK: usize = 4;

struct Draw {
    design: Design,
    x: Mat<f64>,
    y: Mat<f64>,
    weights: Vec<f64>,
}

impl Design {
    fn group_of(self, row: usize) -> Option<usize> {
        match self {
            Self::Groups => Some(row % 25),
            Self::Lags => Some(row / 50),
            _ => None,
        }
    }

    /// Columns with the design's dependence, and none on any others.
    fn columns(self, count: usize, index: u64) -> Mat<f64> {
        let (mut own, offsets) = (normal(N, count, 2 * index), normal(N, count, 2 * index + 1));
        let memory = if matches!(self, Self::Series | Self::Lags) { 0.6 } else { 0.0 };
        for (i, j) in (0..count).flat_map(|j| (1..N).map(move |i| (i, j))) {
            own[(i, j)] += memory * own[(i - 1, j)];
        }
        Mat::from_fn(N, count, |i, j| {
            own[(i, j)] + self.group_of(i).map_or(0.0, |g| offsets[(g, j)])
        })
    }

    /// The first block drives the outputs through one factor of this strength.
    fn draw(self, m: usize, strength: f64, index: u64) -> Draw {
        let (mut x, mut noise) = (self.columns(D, 3 * index), self.columns(m, 3 * index + 1));
        let weights =
            (0..N).map(|i| if self == Self::Weights { 4f64.powi(i as i32 % 3) } else { 1.0 });
        let weights = Vec::from_iter(weights);
        for (i, weight) in weights.iter().enumerate() {
            let first = x[(i, 0)];
            for value in noise.row_mut(i).iter_mut() {
                *value = match self {
                    Self::Outliers => value.powi(3) / 3.0,
                    Self::Covariate => *value + 2.0 * first,
                    _ => *value / weight.sqrt(),
                };
            }
            if self == Self::Covariate {
                x.row_mut(i).iter_mut().skip(1).for_each(|value| *value += first);
            }
        }
        let signs = Mat::from_fn(SECOND_BLOCK - 1, m, |_, j| if j % 2 == 0 { 1.0 } else { -1.0 });
        let mut y = noise + x.get(.., 1..SECOND_BLOCK) * signs * Scale(strength);
        for (i, j) in (0..N).flat_map(|i| (0..m).map(move |j| (i, j))) {
            if self == Self::Gaps && x[(i, 0)] > 0.5 && (i + j) % 3 == 0 {
                y[(i, j)] = f64::NAN;
            }
        }
        Draw { design: self, x, y, weights }
    }
}

impl Draw {
    fn test(&self, wanted: &[Test]) -> Significance {
        let design = self.design;
        let schema = Schema::default()
            .with_covariates((design == Design::Covariate).then_some(0))
            .with_block("second", SECOND_BLOCK..D)
            .with_steps((design == Design::Lags).then(|| Step::Lags(vec![0, 1])));
        let data = Data::new(self.x.as_ref(), self.y.as_ref()).unwrap();
        let data = data.with_weights(self.weights.as_slice()).unwrap().with_schema(schema).unwrap();
        let resampling = match design {
            Design::Series => Resampling::new(Split::Blocks),
            Design::Groups | Design::Lags => {
                Resampling::default().with_groups((0..N).map(|row| design.group_of(row)))
            }
            _ => Resampling::default(),
        };
        let mut found = Significance::at(0.05).unwrap();
        let tuner = Tuner::new(Method::RIDGE).with_resampling(resampling);
        tuner.test(&data, wanted, &mut found, UNWATCHED).unwrap();
        found
    }
}

fn share_below(p_values: &[f64], level: f64) -> f64 {
    assert!(p_values.iter().all(|p| (0.0..=1.0).contains(p)), "{p_values:?}");
    p_values.iter().filter(|&&p| p < level).count() as f64 / p_values.len() as f64
}

/// Neither tail is heavier than its level by more than three standard errors of so many tests.
fn assert_level(p_values: &[f64], what: (Design, &str)) {
    for level in [0.05, 0.002] {
        let (share, count) = (share_below(p_values, level), p_values.len() as f64);
        let stderr = (level * (1.0 - level) / count).sqrt();
        assert!(share <= level + 3.0 * stderr, "{what:?}: {share} of {count} are below {level}");
    }
}

fn second_block(found: Significance) -> Vec<f64> {
    found.blocks.unwrap().into_iter().find(|block| block.0 == "second").unwrap().1.unwrap()
}

#[test]
fn outputs_without_signal_keep_the_level_and_those_with_it_are_found() {
    for design in DESIGNS {
        let p_values = |strength: f64, m: usize, index: u64| {
            design.draw(m, strength, index).test(&[Test::Outputs]).outputs.unwrap().unwrap()
        };
        let idle = Vec::from_iter((0..20).flat_map(|index| p_values(0.0, 150, index)));
        assert_level(&idle, (design, "outputs"));
        let power = share_below(&p_values(0.7, 40, 20), 0.05);
        assert!(power > 0.8, "{design:?}: {power}");
    }
}

#[test]
fn a_block_and_inputs_that_add_nothing_keep_the_level() {
    for design in DESIGNS {
        let of_blocks = (0..15)
            .flat_map(|index| second_block(design.draw(100, 0.5, index).test(&[Test::Blocks])));
        assert_level(&Vec::from_iter(of_blocks), (design, "blocks"));

        let of_draw =
            |index| design.draw(2, 0.5, index).test(&[Test::Inputs]).inputs.unwrap().unwrap();
        let draws = Vec::from_iter((0..100).map(of_draw));
        let pooled = |inputs: std::ops::Range<usize>| {
            Vec::from_iter(draws.iter().flat_map(|p_values| p_values[inputs.clone()].to_vec()))
        };
        assert_level(&pooled(SECOND_BLOCK..D), (design, "inputs"));
        let power = share_below(&pooled(1..SECOND_BLOCK), 0.05);
        assert!(power > 0.8, "{design:?}: {power}");
        assert_eq!(draws[0][0].is_nan(), design == Design::Covariate);
    }
}

#[test]
fn the_rank_is_seldom_too_high_and_mostly_right() {
    const DRAWS: u64 = 40;
    for (design, rank) in DESIGNS.into_iter().flat_map(|design| [(design, 0), (design, 1)]) {
        let of_draw = |index| design.draw(6, 0.7 * rank as f64, index).test(&[Test::Rank]).rank;
        let found =
            Vec::from_iter((0..DRAWS).map(|index| of_draw(index).unwrap().unwrap().rank(0.05)));
        let share = |is_so: fn(usize, usize) -> bool| {
            found.iter().filter(|&&found| is_so(found, rank)).count() as f64 / DRAWS as f64
        };
        assert!(
            share(|a, b| a > b) <= 0.15 && share(|a, b| a == b) >= 0.7,
            "{design:?}: {found:?}"
        );
    }
}

#[test]
fn inputs_keep_the_level_with_many_outputs() {
    for design in DESIGNS {
        let of_draw =
            |index| design.draw(25, 0.3, index).test(&[Test::Inputs]).inputs.unwrap().unwrap();
        // Enough for a few p-values below 0.002, which a standard error needs.
        let draws = Vec::from_iter((0..250).map(of_draw));
        let idle = draws.iter().flat_map(|p_values| p_values[SECOND_BLOCK..].to_vec());
        assert_level(&Vec::from_iter(idle), (design, "inputs"));
    }
}

fn tests_of(x: &Mat<f64>, y: &Mat<f64>, schema: Schema, wanted: &[Test]) -> Significance {
    let data = Data::new(x.as_ref(), y.as_ref()).unwrap().taken_as_given(true);
    let mut found = Significance::at(0.05).unwrap();
    let tuner = Tuner::new(Method::RIDGE).with_resampling(Resampling::new(Split::Random));
    tuner.test(&data.with_schema(schema).unwrap(), wanted, &mut found, UNWATCHED).unwrap();
    found
}

#[test]
fn skewed_inputs_and_outputs_keep_the_level() {
    const DRAWS: u64 = 60;
    let skewed = |count: usize, index: u64| {
        let draws = normal(200, count, index);
        Mat::from_fn(200, count, |i, j| (1.5 * draws[(i, j)]).exp())
    };
    let (mut p_values, mut false_ranks) = (Vec::new(), 0);
    for index in 0..DRAWS {
        let (x, y) = (skewed(10, 2 * index), skewed(20, 2 * index + 1));
        let found = tests_of(&x, &y, Schema::default(), &[Test::Inputs, Test::Rank]);
        p_values.extend(found.inputs.unwrap().unwrap().into_iter().filter(|p| !p.is_nan()));
        false_ranks += u64::from(found.rank.unwrap().unwrap().rank(0.05) > 0);
    }
    assert_level(&p_values, (Design::Outliers, "inputs"));
    assert!(p_values.len() > 300 && false_ranks as f64 <= 0.15 * DRAWS as f64, "{false_ranks}");
}

/// Columns of zeros, with ones where a normal draw is beyond a bound.
fn indicators(count: usize, bound: f64, index: u64) -> Mat<f64> {
    let draws = normal(N, count, index);
    Mat::from_fn(N, count, |i, j| f64::from(draws[(i, j)] > bound))
}

#[test]
fn a_rare_input_and_rare_outputs_with_gaps_keep_the_level() {
    let of_draw = |index: u64| {
        let (x, mut y) = (indicators(1, 1.6, 2 * index), indicators(100, 1.6, 2 * index + 1));
        (0..100).for_each(|j| y[(j, j)] = f64::NAN);
        tests_of(&x, &y, Schema::default(), &[Test::Outputs]).outputs.unwrap().unwrap()
    };
    assert_level(&Vec::from_iter((0..15).flat_map(of_draw)), (Design::Gaps, "outputs"));
}

#[test]
fn a_gap_in_one_output_changes_no_other() {
    let Draw { x, mut y, .. } = Design::Plain.draw(5, 0.1, 3);
    let test = |y: &Mat<f64>| tests_of(&x, y, Schema::default(), &[Test::Outputs]).outputs;
    let complete = test(&y).unwrap().unwrap();
    y[(0, 0)] = f64::NAN;
    let gappy = test(&y).unwrap().unwrap();
    assert!((1..5).all(|j| (gappy[j] / complete[j] - 1.0).abs() < 1e-8), "{gappy:?}");
}

#[test]
fn a_small_arm_with_more_noise_keeps_the_level() {
    const DRAWS: u64 = 100;
    let (mut of_outputs, mut of_inputs, mut false_ranks) = (Vec::new(), Vec::new(), 0);
    for index in 0..DRAWS {
        let (x, noise) = (indicators(1, 0.8, 2 * index), normal(N, 20, 2 * index + 1));
        let y = Mat::from_fn(N, 20, |i, j| (1.0 + x[(i, 0)]) * noise[(i, j)]);
        let found = tests_of(&x, &y, Schema::default(), &Test::ALL);
        of_outputs.extend(found.outputs.unwrap().unwrap());
        of_inputs.extend(found.inputs.unwrap().unwrap());
        false_ranks += u64::from(found.rank.unwrap().unwrap().rank(0.05) > 0);
    }
    assert_level(&of_outputs, (Design::Plain, "outputs"));
    assert_level(&of_inputs, (Design::Plain, "inputs"));
    assert!(false_ranks as f64 <= 0.15 * DRAWS as f64, "{false_ranks}");
}

#[test]
fn beside_an_exact_fit_idle_inputs_keep_the_level() {
    let of_draw = |index: u64| {
        let (x, mut y) = (normal(N, 5, 2 * index), normal(N, 3, 2 * index + 1));
        y.col_mut(0).copy_from(x.col(0));
        let p_values =
            tests_of(&x, &y, Schema::default(), &[Test::Inputs]).inputs.unwrap().unwrap();
        assert!(p_values[0] < 1e-6, "{p_values:?}");
        p_values[1..].to_vec()
    };
    assert_level(&Vec::from_iter((0..100).flat_map(of_draw)), (Design::Plain, "inputs"));
}

#[test]
fn series_that_drift_under_their_noise_get_no_number() {
    let drifting = |count: usize, index: u64| {
        let noise = normal(N, count, index);
        Mat::from_fn(N, count, |i, j| 3.0 * i as f64 / N as f64 + noise[(i, j)])
    };
    let draw = Draw { x: drifting(D, 0), y: drifting(20, 1), ..Design::Series.draw(1, 0.0, 0) };
    assert_eq!(draw.test(&[Test::Outputs]).outputs, Some(Err(NoTest::SlowSeries)));
}

#[test]
fn a_covariate_with_gaps_leaves_no_effect_behind() {
    let of_draw = |index: u64| {
        let Draw { mut x, y, .. } = Design::Covariate.draw(150, 0.0, index);
        (0..N).step_by(5).for_each(|row| x[(row, 0)] = f64::NAN);
        let schema = Schema::default().with_covariates([0]);
        tests_of(&x, &y, schema, &[Test::Outputs]).outputs.unwrap().unwrap()
    };
    assert_level(&Vec::from_iter((0..10).flat_map(of_draw)), (Design::Covariate, "outputs"));
}

#[test]
fn the_rank_is_right_where_two_sites_measure_different_outputs() {
    const DRAWS: u64 = 40;
    let is_right = |&index: &u64| {
        let (x, is_first) = (normal(N, 6, 3 * index), |row: usize| row < N / 2);
        let x =
            Mat::from_fn(N, 6, |i, j| x[(i, j)] * if is_first(i) == (j < 3) { 2.0 } else { 1.0 });
        let y =
            &x * normal(6, 1, 3 * index + 1) * Mat::full(1, 8, 1.0) + normal(N, 8, 3 * index + 2);
        let is_measured = |i: usize, j: usize| if is_first(i) { j >= 3 } else { j < 5 };
        let y = Mat::from_fn(N, 8, |i, j| if is_measured(i, j) { y[(i, j)] } else { f64::NAN });
        tests_of(&x, &y, Schema::default(), &[Test::Rank]).rank.unwrap().unwrap().rank(0.05) == 1
    };
    let right = (0..DRAWS).filter(is_right).count();
    assert!(right as f64 >= 0.85 * DRAWS as f64, "{right}");
}

#[test]
fn these_designs_mislead_a_test_that_is_not_told_of_them() {
    for design in [Design::Groups, Design::Covariate] {
        let untold = Draw { design: Design::Plain, ..design.draw(200, 0.0, 0) };
        let share = share_below(&untold.test(&[Test::Outputs]).outputs.unwrap().unwrap(), 0.05);
        assert!(share > 0.3, "{design:?}: {share}");
    }
}

/// The residual sum of squares of each output, under least squares with an intercept.
fn residual_squares(x: MatRef<'_, f64>, y: &Mat<f64>) -> Vec<f64> {
    let x = Mat::from_fn(N, x.ncols() + 1, |i, j| if j == 0 { 1.0 } else { x[(i, j - 1)] });
    let residuals = y - &x * x.qr().solve_lstsq(y);
    residuals.col_iter().map(|column| column.squared_norm_l2()).collect()
}

/// The F test of the inputs from this one on, beyond those before it.
fn f_test(draw: &Draw, first: usize) -> Vec<f64> {
    let [without, with] =
        [first, D].map(|count| residual_squares(draw.x.get(.., ..count), &draw.y));
    let (above, below) = ((D - first) as f64, (N - D - 1) as f64);
    let null = FisherSnedecor::new(above, below).unwrap();
    without
        .iter()
        .zip(with)
        .map(|(without, with)| null.sf((without - with) / above / (with / below)))
        .collect()
}

#[test]
fn where_the_f_test_is_exact_they_agree_with_it() {
    let draw = Design::Plain.draw(400, 0.12, 1);
    let found = draw.test(&[Test::Outputs, Test::Blocks]);
    let outputs = found.outputs.clone().unwrap().unwrap();
    for (found, exact) in
        [(outputs, f_test(&draw, 0)), (second_block(found), f_test(&draw, SECOND_BLOCK))]
    {
        // Three moments give the tail only approximately.
        let pairs = found.iter().zip(&exact).filter(|pair| *pair.1 > 1e-4);
        let worst = pairs.map(|(found, exact)| (found / exact).ln().abs()).fold(0.0, f64::max);
        assert!(worst < 1.25_f64.ln(), "{}", worst.exp());
    }
    let single = Design::Plain.draw(1, 0.12, 2);
    let last = single.test(&[Test::Inputs]).inputs.unwrap().unwrap()[D - 1];
    assert!((last / f_test(&single, D - 1)[0] - 1.0).abs() < 1e-8);
}

#[test]
fn a_test_without_a_valid_form_gives_no_number() {
    let problem = Problem::linear([40, 60, 3], 0.5, 40);
    let tuner = Tuner::new(Method::RIDGE);
    let wide = tuner.significance(&problem.data(), 0.05, UNWATCHED).unwrap();
    assert_eq!(wide.inputs, Some(Err(NoTest::TooFew { noun: "rows", found: 40, needed: 70 })));
    assert!(wide.outputs.unwrap().is_ok());

    let grouped = tuner.with_resampling(Resampling::default().with_groups((0..40).map(|i| i % 4)));
    let found = grouped.significance(&problem.data(), 0.05, UNWATCHED).unwrap();
    let too_few = NoTest::TooFew { noun: "independent groups", found: 4, needed: 10 };
    assert_eq!((found.outputs, found.rank), (Some(Err(too_few.clone())), Some(Err(too_few))));
}

#[test]
fn q_values_are_the_least_rates_at_which_each_is_discovered() {
    let p_values = [0.04, 0.001, f64::NAN, 0.5, 0.03, 0.03, 0.9];
    let tested = Vec::from_iter(p_values.into_iter().filter(|p| !p.is_nan()));
    let rate = |cut: f64| cut * 6.0 / tested.iter().filter(|&&p| p <= cut).count() as f64;
    for (p, q) in p_values.into_iter().zip(q_values(&p_values)) {
        let least = tested.iter().filter(|&&cut| cut >= p).map(|&cut| rate(cut)).reduce(f64::min);
        assert!(least.map_or(q.is_nan(), |least| (q - least).abs() < 1e-15), "{p}: {q}");
    }
}

#[test]
fn standard_errors_match_the_spread_of_coefficients_over_new_samples() {
    const DRAWS: u64 = 60;
    let tuner = Tuner::new(Method::Ridge { penalties: vec![0.1] });
    let (mut spread, mut claimed) = (0.0, 0.0);
    for index in 0..DRAWS {
        // Without signal the coefficients have a mean of zero.
        let (x, y) = (normal(80, 5, 2 * index), normal(80, 3, 2 * index + 1));
        let data = Data::new(x.as_ref(), y.as_ref()).unwrap();
        let tuned = tuner.fit_data(&data, UNWATCHED).unwrap();
        spread += tuned.model.coefficients().squared_norm_l2();
        claimed += tuned.coefficient_stderrs(&data, UNWATCHED).unwrap().unwrap().squared_norm_l2();
    }
    let ratio = (claimed / spread).sqrt();
    assert!((0.9..1.2).contains(&ratio), "{ratio}");
}
