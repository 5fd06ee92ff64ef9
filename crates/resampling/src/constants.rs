//! The constants that decide which rows count and how they are held out, with their reasons.

// Folds.

/// The fewest rows that leave something to train on when one is held out.
pub const MIN_ROWS: usize = 3;
/// Folds and repeats for tuning, below each number of rows. Few rows make each one precious, and
/// each fit cheap.
pub(crate) const TUNING_FOLDS: [(usize, usize, usize); 3] =
    [(25, 10, 2), (200, 10, 1), (usize::MAX, 5, 1)];
/// Holding out a group with more than this share of the rows leaves too few to learn from.
pub(crate) const DOMINANT_GROUP: f64 = 0.8;
/// The number of folds behind a second score.
pub(crate) const APART_FOLDS: usize = 5;
/// Fewer rows than this show nothing that chance could not.
pub(crate) const MIN_SCREENED_ROWS: usize = 10;

// Rule 1: a row is left out only when the others contradict it.

/// A far row's squared standardised distance is at least this, and this many times the median.
/// A nearer one cannot be missed by much more than the others are.
pub(crate) const FAR_DISTANCE: f64 = 100.0;
pub(crate) const FAR_FACTOR: f64 = 8.0;
/// A row is also far from this leverage on, among the covariates, which no penalty restrains.
pub(crate) const FAR_LEVERAGE: f64 = 0.9;
/// Up to this kurtosis, a column's few largest values hardly change its standard deviation.
pub(crate) const PLAIN_KURTOSIS: f64 = 5.0;
/// Beyond that, its usual values are those within this many standard deviations, again and again,
/// while they are this share of all.
pub(crate) const CLIP: f64 = 2.7;
pub(crate) const USUAL_SHARE: f64 = 0.8;
/// A far row is contradicted if the others miss it by this many times their median miss, and by
/// this many times what the mean misses it by.
pub(crate) const BEYOND_USUAL_MISS: f64 = 10.0;
pub(crate) const BEYOND_THE_MEAN: f64 = 3.0;
/// A positive code for "missing" lies this many times their span above the other values. Real
/// values are often skewed upwards, so that takes more than the single span of a negative one.
pub(crate) const POSITIVE_CODE_GAP: f64 = 3.0;
/// A negative code that several cells share, among values that are mostly distinct, needs only this.
pub(crate) const TIED_CODE_GAP: f64 = 0.5;

// Rule 2: the folds change only on plain evidence.

/// Fewer tight clusters than this could as well be classes as samples.
pub(crate) const MIN_SAMPLES: usize = 15;
/// Exact copies of whole rows are no classes, so fewer of those are enough.
pub(crate) const MIN_COPIED_SAMPLES: usize = 5;
/// With more samples than this for each coefficient, a fit cannot memorise them.
pub(crate) const MEMORABLE_SAMPLES: usize = 20;
/// A cluster with more than this share of the rows, such as the blanks, is no one sample.
pub(crate) const LARGEST_SAMPLE: f64 = 0.2;
/// A wide gap in the spanning tree multiplies the squared length by this, with at least so many
/// edges below it. Rows scattered in a plane have one in about 50,000 draws.
pub(crate) const WIDE_GAP: f64 = 4.0;
pub(crate) const EDGES_BELOW_GAP: usize = 8;
/// Rows that differ in no more columns than this are neighbours in a design: one level is changed.
pub(crate) const DESIGN_STEP: usize = 2;
/// Neighbours agree, and distance grows with the lag, if chance is this many standard errors short.
pub(crate) const ORDER_STDERRS: f64 = 2.5;
/// One column is slow from this correlation between neighbouring rows on. A random split flatters
/// R² by about the product of the inputs' and the outputs'.
pub(crate) const SLOW_CORRELATION: f64 = 0.3;
/// Growth is sought over these lags. Longer ones see through noise on top of a series.
pub(crate) const GROWTH_LAGS: [usize; 3] = [1, 2, 4];

// Rule 3: where the data cannot tell, both scores are given.

/// Clusters are worth a second score from this gap on, if there are so many and none has more than
/// this share of the rows.
pub(crate) const CLUSTER_GAP: f64 = 1.3;
pub(crate) const MIN_CLUSTERS: usize = 3;
pub(crate) const LARGEST_CLUSTER: f64 = 0.6;
/// With more clusters than this for each coefficient, a fit cannot tell most of them apart.
pub(crate) const MEMORABLE_CLUSTERS: usize = 2;
