//! The constants that tune a fit, with their reasons. Those that pick a route, space a grid or guard
//! against rounding stand beside their code.

use std::ops::{Range, RangeInclusive};

// Penalties.

/// `auto`'s layers give a row a mean square of one, so these half decades of nλ cover any data.
pub(crate) const PENALTY_STEPS: RangeInclusive<i32> = -24..=18;
/// Reduced rank's penalties, as multiples of ridge's best. The rank does some of the shrinking.
pub(crate) const RANK_PENALTIES: [f64; 7] = [3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 0.001];
/// PLS is tuned up to this rank. It nears least squares long before.
pub(crate) const MAX_PLS_RANK: usize = 40;

// Suzuki's criterion.

/// The step counts to choose among. R goes on falling long after the risk has turned back.
pub(crate) const STOPS: [usize; 8] = [0, 2, 5, 10, 20, 50, 100, 200];
/// The first step changes no direction of W by more than this share.
pub(crate) const FIRST_STEP: f64 = 0.1;
/// The noise of the longest run adds about this much to the norm of each row of W.
pub(crate) const TOTAL_NOISE: f64 = 0.1;

// Scales.

/// Inputs are standardised in bands. A band spans a factor of ten, and ends at a gap of three.
pub(crate) const BAND_SPAN: f64 = 10.0;
pub(crate) const BAND_GAP: f64 = 3.0;
/// Inputs whose standard deviations are within this factor fit alike in their units and standardised.
pub(crate) const ALIKE_SCALES: f64 = 1.5;
/// So do those whose variances scatter by less than this share of their mean, as equal ones do in 50 rows.
pub(crate) const ALIKE_SCATTER: f64 = 0.2;
/// A band without evidence is left out altogether from this far below the last that has some.
pub(crate) const IDLE_FACTOR: f64 = 30.0;
/// The log odds that a band far below the others needs. Chance gives them once in a thousand.
pub(crate) const BAND_ODDS: f64 = 6.9;

// The families of `auto`.

/// What needs single outputs, and not only their sums of squares, is learned from at most so many.
pub(crate) const TEACHING_OUTPUTS: usize = 512;
/// The inputs' support counts as even while its variance exceeds that of chance by less than this share.
pub(crate) const EVEN_EXCESS: f64 = 0.35;
/// So many inputs get a weight of their own: where a few stand out from an even rest, and otherwise.
/// The second is raised to the number of rows, since no more than that can be told apart.
pub(crate) const SHORT_LIST: usize = 256;
pub(crate) const LONG_LIST: usize = 1024;
/// The list is made afresh when the variance of the other inputs has fallen to this share.
pub(crate) const STALE_LIST: f64 = 0.5;
/// The power to which each of MacKay's steps raises its ratio. The fixed point slows as it goes, and
/// stopping early shrinks towards plain ridge.
pub(crate) const EARLY_STEPS: [f64; 2] = [1.0, 1.0];
pub(crate) const LATE_STEPS: [f64; 3] = [1.5, 3.0, 6.0];
/// The same for blocks, whose few weights can be taken to convergence.
pub(crate) const BLOCK_STEPS: [f64; 6] = [1.0, 1.0, 1.5, 2.0, 2.0, 2.0];
/// They stop once a step changes none by this share, which moves the error by about its square.
pub(crate) const SETTLED_BLOCKS: f64 = 0.01;
/// In an output's own layer, a block that is not its favourite keeps this share, or none.
pub(crate) const OTHER_BLOCKS: f64 = 0.1;
/// With so many blocks, it may also leave just one out. Of two that is the other alone, and of more
/// it changes too little to pay for its decomposition.
pub(crate) const OMITTED_BLOCKS: RangeInclusive<usize> = 3..=4;
/// The number of columns over which smooth coefficients stay alike.
pub(crate) const SMOOTH_LENGTH: f64 = 7.0;
/// A few outputs are enough to tell whether the inputs have an order.
pub(crate) const SMOOTH_OUTPUTS: usize = 64;
/// Bands of the outputs' components. Later ones are harder to tell apart; the rest are one more.
pub(crate) const COMPONENT_BANDS: [Range<usize>; 7] =
    [0..1, 1..2, 2..3, 3..6, 6..12, 12..24, 24..48];
/// Among many outputs they are found by so many power steps, with some to spare. Those that have
/// not settled by then are too alike for their order to matter.
pub(crate) const COMPONENT_POWER_STEPS: usize = 1;
pub(crate) const SPARE_COMPONENTS: usize = 16;
/// A band's penalty is infinite, or so many half decades from the likeliest for ridge.
pub(crate) const COMPONENT_STEPS: RangeInclusive<i32> = -4..=5;
/// An output's own penalty, in thirds of a decade from the common one.
pub(crate) const OWN_PENALTY_STEPS: RangeInclusive<i32> = -24..=9;
/// The prior over those counts as this many outputs, before the real ones reshape it in so many steps.
pub(crate) const PRIOR_OUTPUTS: f64 = 4.0;
pub(crate) const PRIOR_STEPS: usize = 30;
/// That prior starts as a normal curve with this standard deviation in steps, over a thin floor,
/// and with this height for no signal at all.
pub(crate) const PRIOR_WIDTH: f64 = 3.0;
pub(crate) const PRIOR_FLOOR: f64 = 0.01;
pub(crate) const PRIOR_OF_NOTHING: f64 = 0.5;
/// A layer with less of an output's posterior than this is left out of its fit.
pub(crate) const LEAST_MASS: f64 = 1e-3;
/// The most strong effects for one output.
pub(crate) const SPARSE_STEPS: usize = 8;
/// They take over part of the signal, so ridge is left with a larger penalty.
pub(crate) const SPARSE_PENALTY: f64 = 3.0;
/// The prior variance of an effect, as a multiple of the variance with which it is measured.
pub(crate) const EFFECT_SIZE: f64 = 30.0;
/// An output's search ends with the step at which no input has these odds of being the effect.
pub(crate) const LEAST_INCLUSION: f64 = 0.2;
/// An effect is shared among the inputs whose log odds are within this of the best, or of none at all.
pub(crate) const EFFECT_SPAN: f64 = 5.0;
/// At most so many hidden amounts are sought above the floor of the inputs' noise. Its edge is taken
/// this far above the Marchenko–Pastur one, which the largest eigenvalue of few rows can pass.
pub(crate) const MOST_HIDDEN: usize = 32;
pub(crate) const FLOOR_MARGIN: f64 = 1.08;
/// They must hold this share of the inputs' variance, and the floor must have this many directions
/// for each row. Otherwise ridge loses nothing to speak of.
pub(crate) const LEAST_HIDDEN_SHARE: f64 = 0.2;
pub(crate) const LEAST_FLOOR_SHARE: f64 = 0.01;
/// So many outputs are enough to pick PLS's components among them.
pub(crate) const LATENT_OUTPUTS: usize = 64;
/// Weighting rows by their size is not tried where it could save less than this share of the error.
pub(crate) const LEAST_WEIGHTING_GAIN: f64 = 0.002;

// Missing outputs.

/// The penalty at which an output is filled starts at most this many times above the likeliest for
/// all outputs, and goes down in steps of this factor.
pub(crate) const FILL_ABOVE_COMMON: f64 = 30.0;
pub(crate) const FILL_STEP: f64 = 3.0;
/// A missing cell borrows from this many principal components of the other outputs.
pub(crate) const BORROWED_COMPONENTS: usize = 24;

// Missing inputs.

/// The absence of inputs becomes a feature if that lowers ridge's held-out error by this many
/// standard errors. Idle features raise it, so chance seldom gives even this.
pub(crate) const ABSENCE_STDERRS: f64 = 0.5;
/// That is tried on as many rows as take about so many operations to reduce.
pub(crate) const ABSENCE_OPERATIONS: f64 = 5e9;

// The nonlinear layer.

/// Beyond this many rows, a random subset are the centres, so that the cost grows linearly.
pub(crate) const MAX_CENTRES: usize = 1000;
/// At most so many of them lie beyond a kernel's reach.
pub(crate) const OUTER_CENTRES: usize = 5;
/// The root mean square distance between rows behind the layer: √3 over a length scale of three.
pub(crate) const KERNEL_DISTANCE: f64 = 0.577;
/// The layer is learned in so many rounds, as this power of the gradients' moments. The usual ½
/// overfits with few rows.
pub(crate) const KERNEL_ROUNDS: usize = 4;
pub(crate) const KERNEL_POWER: f64 = 0.25;
/// Of more outputs, so many principal components teach it. The others cost time, and add more noise
/// than signal.
pub(crate) const KERNEL_OUTPUTS: usize = 16;

// The blend.

/// Evidence is too sure of a layer that has seen the outputs, and of rows that depend on each other.
/// So the blend also gets the fit at this multiple of the penalty.
pub(crate) const CAUTION: f64 = 6.0;
/// The blend is the mean of each fold's own, which no one row or fold can decide. A fold judges by
/// its own errors, with this share of the mean errors of all.
pub(crate) const POOLED_SHARE: f64 = 1.0 / 3.0;
/// The χ² by which a blend that was chosen among many beats the mean on pure noise.
pub(crate) const CHANCE_GAIN: f64 = 3.0;
/// A variant with less weight than this is not worth refitting.
pub(crate) const LEAST_WEIGHT: f64 = 0.02;
/// An output leaves the shared blend where χ² exceeds this plus twice the log of the number of tests.
pub(crate) const OWN_BLEND_MARGIN: f64 = 4.0;
/// The weights that the outputs share are chosen on at most so many of them.
pub(crate) const JUDGED_OUTPUTS: usize = 4096;
/// More folds than this are merged into so many, where their errors choose settings.
pub(crate) const MAX_BENCHES: usize = 20;

// Blocks of outputs.

/// A linear blend is applied to all outputs at once if no more than this share of a sample leave it.
pub(crate) const RARE_OWN_BLENDS: f64 = 0.01;
/// An output is then tuned on its own if a rough test gives this share of the χ² that leaving takes.
pub(crate) const DOUBT_SHARE: f64 = 0.6;
