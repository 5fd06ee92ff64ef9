//! Figures 1 to 4 of Fukumizu.

use anyhow::Result;
use twolayer_data::InputLaw::Uniform;
use twolayer_plot::Colour::{Black, Blue, Green, Vermilion};
use twolayer_plot::Style::{Dashed, Line, Points};
use twolayer_plot::{Axis, Chart, Legend, Series};
use twolayer_theory::fukumizu::{
    Shape, expected_error, inflation, large_size_error, local_limit, regular_error,
    two_output_error,
};

use crate::MonteCarlo;
use crate::figure::{Figure, curve, grid, simulated};
use crate::learning_curves::{DESCENT_SHAPE, DESCENT_STEPS, learning_curves};
use crate::moments::Moments;
use crate::network::{INPUT_VARIANCE, NOISE_VARIANCE, shape, unit};

const ERROR_LABEL: &str = "E_gen, in units of σ²/N";

fn error_axis(shape: Shape) -> Axis {
    Axis::linear(ERROR_LABEL).in_units_of(unit(shape))
}

pub(super) fn near_the_zero_target(monte_carlo: &MonteCarlo) -> Result<Vec<Figure>> {
    let (shape, trials) = (shape(1000, 2, 2, 1), monte_carlo.effort(4000, 100_000));
    let epsilons = grid(30, 100.0);
    let means = monte_carlo.means(trials, |rng| {
        let moments = Moments::draw(shape, Uniform, rng)?;
        let fits = moments.on_first(2);
        epsilons.iter().map(|e| Ok(fits.errors((1, e * e), [1])?[0])).collect()
    })?;
    let fine = grid(150, 500.0);
    let gain = (INPUT_VARIANCE / unit(shape)).sqrt();
    let limit = curve(&fine, |e| local_limit(gain * e * e).map(|error| error * unit(shape)))?;
    let regular = curve(&epsilons, |_| regular_error(shape, NOISE_VARIANCE))?;
    let chart = Chart {
        title: "Fukumizu, Figure 1: a nearly overrealizable target".into(),
        x: Axis::linear("ε"),
        y: error_axis(shape),
        legend: Legend::TopRight,
        series: vec![
            Series::new("regular", "regular model, eq. 8", Dashed, Vermilion, regular),
            Series::new("local-limit", "local limit", Line, Black, limit),
            Series::new("simulated", "simulated", Points, Blue, simulated(&epsilons, &means, 0)),
        ],
    };
    let caption = format!(
        "L = M = 2, H = 1, N = 1000, and a target whose one singular value is ε². Our choices: \
         σ = 0.1, inputs uniform on [−1, 1], and {trials} trials that are shared by all ε, so \
         their errors move together. The local limit is ours."
    );
    Ok(vec![Figure { chart, caption }])
}

pub(super) fn two_outputs(monte_carlo: &MonteCarlo) -> Result<Vec<Figure>> {
    let trials = monte_carlo.effort(500, 20_000);
    let sized = |l: f64, n_hidden| shape(1000, l as usize, 2, n_hidden);
    let inputs = &grid(20, 1.0)[2..];
    let means = monte_carlo.means(trials, |rng| {
        let moments = Moments::draw(sized(20.0, 1), Uniform, rng)?;
        let (mut fits, mut errors) = (moments.on_first(0), Vec::with_capacity(4 * inputs.len()));
        for &l in inputs {
            fits.grow_to(l as usize);
            let [zero, least_squares] = fits.errors((0, 0.0), [1, 2])?;
            // At H = M the fit is least squares, whose error does not depend on the target.
            errors.extend([zero, least_squares, fits.errors((1, 1.0), [1])?[0], least_squares]);
        }
        Ok(errors)
    })?;
    let points = |index| simulated(inputs, &means, index);
    let zero = |h| curve(inputs, |l| two_output_error(sized(l, h), NOISE_VARIANCE));
    let regular = |h| curve(inputs, |l| regular_error(sized(l, h), NOISE_VARIANCE));
    let finite = |h| {
        curve(inputs, |l| {
            let factor = inflation(sized(l, h), Uniform.kurtosis())?;
            two_output_error(sized(l, h), NOISE_VARIANCE).map(|error| factor * error)
        })
    };
    let chart = Chart {
        title: "Fukumizu, Figure 2: two outputs".into(),
        x: Axis::linear("L, the number of inputs"),
        y: error_axis(sized(2.0, 1)),
        legend: Legend::TopLeft,
        series: vec![
            Series::new("zero-theory-h2", "H = 2: Theorem 2 and eq. 8", Line, Green, zero(2)?),
            Series::new("regular-theory-h2", "", Line, Green, regular(2)?),
            Series::new(
                "zero-finite-h2",
                "H = 2: times the factor for N",
                Dashed,
                Green,
                finite(2)?,
            ),
            Series::new("zero-simulated-h2", "", Points, Green, points(1)),
            Series::new("regular-simulated-h2", "H = 2: either target", Points, Green, points(3)),
            Series::new("zero-theory", "H = 1: Theorem 2", Line, Blue, zero(1)?),
            Series::new("zero-finite", "H = 1: times the factor for N", Dashed, Blue, finite(1)?),
            Series::new("zero-simulated", "H = 1: zero target", Points, Blue, points(0)),
            Series::new("regular-theory", "H = 1: eq. 8", Line, Vermilion, regular(1)?),
            Series::new("regular-simulated", "H = 1: regular target", Points, Vermilion, points(2)),
        ],
    };
    let caption = format!(
        "M = 2, N = 1000, σ = 0.1 and inputs uniform on [−1, 1]. Our choices: the regular target \
         has H singular values of one, and {trials} trials are shared by all L. The dashed lines \
         are ours: Theorem 2 times the factor for finite N. At H = 2 the two targets coincide."
    );
    Ok(vec![Figure { chart, caption }])
}

pub(super) fn hidden_units(monte_carlo: &MonteCarlo) -> Result<Vec<Figure>> {
    let trials = monte_carlo.effort(200, 10_000);
    let sized = |n_hidden: f64| shape(10_000, 20, 10, n_hidden as usize);
    let (full, ranks) = (sized(10.0), &grid(10, 1.0)[1..]);
    let means = monte_carlo.means(trials, |rng| {
        let moments = Moments::draw(full, Uniform, rng)?;
        let fits = moments.on_first(full.n_features);
        let zero: [f64; 10] = fits.errors((0, 0.0), std::array::from_fn(|h| h + 1))?;
        let mut errors = Vec::new();
        for (rank, zero) in (1..).zip(zero) {
            errors.extend([zero, fits.errors((rank, 1.0), [rank])?[0]]);
        }
        Ok(errors)
    })?;
    let points = |index| simulated(ranks, &means, index);
    let exact = curve(ranks, |h| expected_error(sized(h), 0, NOISE_VARIANCE))?;
    let limit = curve(ranks, |h| large_size_error(sized(h), 0, NOISE_VARIANCE))?;
    let regular = curve(ranks, |h| regular_error(sized(h), NOISE_VARIANCE))?;
    let chart = Chart {
        title: "Fukumizu, Figure 3: spare hidden units".into(),
        x: Axis::linear("H, the number of hidden units"),
        y: error_axis(full),
        legend: Legend::BottomRight,
        series: vec![
            Series::new("zero-exact", "zero target, Theorem 1", Line, Blue, exact),
            Series::new("zero-limit", "zero target, eq. 20 corrected", Dashed, Black, limit),
            Series::new("zero-simulated", "zero target, simulated", Points, Blue, points(0)),
            Series::new("regular-theory", "regular target, eq. 8", Line, Vermilion, regular),
            Series::new(
                "regular-simulated",
                "regular target, simulated",
                Points,
                Vermilion,
                points(1),
            ),
        ],
    };
    let caption = format!(
        "L = 20, M = 10 and N = 10000. Our choices: σ = 0.1, inputs uniform on [−1, 1], a regular \
         target with H singular values of one, and {trials} trials. The line for Theorem 1 is ours, and \
         eq. 20 has the factor 1/π that the paper omits."
    );
    Ok(vec![Figure { chart, caption }])
}

pub(super) fn overtraining(monte_carlo: &MonteCarlo) -> Result<Vec<Figure>> {
    let trials = monte_carlo.effort(100, 2000);
    let steps = DESCENT_STEPS.map(|step| step as f64);
    let [zero, regular] =
        [0, 1].map(|rank| monte_carlo.batched_means(trials, |rng| learning_curves(rank, rng)));
    let level = |rank| curve(&steps, |_| expected_error(DESCENT_SHAPE, rank, NOISE_VARIANCE));
    let chart = Chart {
        title: "Fukumizu, Figure 4: overtraining".into(),
        x: Axis::log("steps of steepest descent").between(25.0, 40_000.0),
        y: error_axis(DESCENT_SHAPE).between(0.0, 20.0),
        legend: Legend::BottomRight,
        series: vec![
            Series::new("zero-theory", "Theorem 2", Line, Blue, level(0)?),
            Series::new("regular-theory", "eq. 8", Dashed, Vermilion, level(1)?),
            Series::new("zero", "zero target", Points, Blue, simulated(&steps, &zero?, 0)),
            Series::new(
                "regular",
                "regular target",
                Points,
                Vermilion,
                simulated(&steps, &regular?, 0),
            ),
        ],
    };
    let caption = format!(
        "M = 2, H = 1 and N = 1000. Our choices: L = 10, σ = 0.1, inputs uniform on [−1, 1], \
         starting weights uniform on [−0.2, 0.2], steps of 0.5 on half the mean squared error, and \
         {trials} trials. The dip depends on the start: from tiny weights the error only rises. \
         The first steps are off the chart, and in the CSV."
    );
    Ok(vec![Figure { chart, caption }])
}
