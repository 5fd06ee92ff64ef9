//! One comparison of a prediction with an observation.

use faer::MatRef;

use crate::estimate::Estimate;

/// A normal error exceeds this with probability 6e-7.
const STANDARD_ERRORS: f64 = 5.0;
/// The relative gap that rounding may leave between two routes to one number.
const ROUNDING: f64 = 1e-9;
const ROUNDING_REASON: &str = "rounding";

/// What the observation should be, given the prediction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Relation {
    /// The same.
    Equal,
    /// No larger.
    AtMost,
    /// No smaller.
    AtLeast,
}

/// The fit behind a claimed rate.
#[derive(Debug, Clone, PartialEq)]
pub struct Rate {
    /// Each size, and the ratio there of the quantity to its claimed rate or bound.
    pub ratios: Vec<(usize, f64)>,
    /// The standard error of the fitted exponent.
    pub error: f64,
    /// How far the exponents of the neighbouring rates are from the claimed one.
    pub step: f64,
    /// The factor between the claimed rate and its neighbours, in words.
    pub factor: &'static str,
}

/// A prediction, what was observed, and how far apart they may be.
#[derive(Debug, Clone, PartialEq)]
pub struct Evidence {
    /// What was observed, against what, and in which case.
    pub label: String,
    /// What the claim says.
    pub predicted: f64,
    /// What was found by an independent route.
    pub observed: f64,
    /// How they should compare.
    pub relation: Relation,
    /// By how much the relation may be missed.
    pub tolerance: f64,
    /// Why that much.
    pub reason: String,
    /// The fit behind the numbers, if they are exponents.
    pub rate: Option<Rate>,
    /// Whether the prediction is one that we say is wrong.
    pub disputed: bool,
}

impl Evidence {
    /// How far the observation is on the wrong side of the prediction. It is negative when an
    /// inequality holds with room to spare.
    pub fn miss(&self) -> f64 {
        let excess = self.observed - self.predicted;
        match self.relation {
            Relation::Equal => excess.abs(),
            Relation::AtMost => excess,
            Relation::AtLeast => -excess,
        }
    }

    /// Whether the observation bears out the prediction, and rejects any neighbouring rate. A NaN
    /// never does.
    pub fn agrees(&self) -> bool {
        self.is_finite()
            && self.miss() <= self.tolerance
            && self.neighbours().all(|exponent| (self.observed - exponent).abs() > self.tolerance)
    }

    /// The exponents of the neighbouring rates that the claim excludes.
    pub fn neighbours(&self) -> impl Iterator<Item = f64> {
        let signs: &[f64] = match self.relation {
            Relation::Equal => &[-1.0, 1.0],
            Relation::AtMost => &[1.0],
            Relation::AtLeast => &[-1.0],
        };
        let sides = move |rate: &Rate| {
            let step = rate.step;
            signs.iter().map(move |sign| self.predicted + sign * step)
        };
        self.rate.iter().flat_map(sides)
    }

    /// The same observation against wrong predictions, all of which a sharp comparison rejects: the
    /// neighbouring rates, the reverse inequality, or a value that is off by a fifth.
    pub fn rivals(&self) -> Vec<Self> {
        let rival = |predicted, relation| Self { predicted, relation, rate: None, ..self.clone() };
        match self.relation {
            _ if self.rate.is_some() => {
                self.neighbours().map(|exponent| rival(exponent, Relation::Equal)).collect()
            }
            Relation::Equal => {
                [0.8, 1.2].map(|by| rival(by * self.predicted, self.relation)).into()
            }
            Relation::AtMost => vec![rival(self.predicted, Relation::AtLeast)],
            Relation::AtLeast => vec![rival(self.predicted, Relation::AtMost)],
        }
    }

    pub(crate) fn is_finite(&self) -> bool {
        [self.predicted, self.observed, self.tolerance].iter().all(|value| value.is_finite())
    }

    /// Two routes to one number.
    pub(crate) fn exact(label: impl AsRef<str>, predicted: f64, observed: f64) -> Self {
        Self {
            label: label.as_ref().into(),
            predicted,
            observed,
            relation: Relation::Equal,
            tolerance: ROUNDING * predicted.abs(),
            reason: ROUNDING_REASON.into(),
            rate: None,
            disputed: false,
        }
    }

    /// Two routes to one matrix, represented by the entry where they differ most.
    pub(crate) fn same_matrix(
        label: impl AsRef<str>,
        predicted: MatRef<'_, f64>,
        observed: MatRef<'_, f64>,
    ) -> Self {
        let cells =
            (0..predicted.nrows()).flat_map(|i| (0..predicted.ncols()).map(move |j| (i, j)));
        // Among gaps that are all rounding, this picks a large entry.
        let rank = |&cell: &(usize, usize)| {
            (predicted[cell] - observed[cell]).abs() + 1e-12 * predicted[cell].abs()
        };
        let worst = cells
            .filter(|_| predicted.shape() == observed.shape())
            .max_by(|a, b| rank(a).total_cmp(&rank(b)));
        let [expected, found] = [predicted, observed].map(|of| worst.map_or(f64::NAN, |at| of[at]));
        Self {
            tolerance: ROUNDING * predicted.norm_max(),
            ..Self::exact(format!("{} (worst entry)", label.as_ref()), expected, found)
        }
    }

    /// A predicted mean against a simulated one.
    pub(crate) fn mean(label: impl AsRef<str>, predicted: f64, observed: Estimate) -> Self {
        Self {
            tolerance: STANDARD_ERRORS * observed.stderr(),
            reason: format!("{STANDARD_ERRORS} standard errors"),
            ..Self::exact(label, predicted, observed.mean)
        }
    }

    pub(crate) fn at_most(self) -> Self {
        Self { relation: Relation::AtMost, ..self }
    }

    pub(crate) fn at_least(self) -> Self {
        Self { relation: Relation::AtLeast, ..self }
    }

    /// Adds room for a term that the prediction leaves out.
    pub(crate) fn allowing(self, amount: f64, reason: &str) -> Self {
        let reason = match self.reason.as_str() {
            ROUNDING_REASON => reason.into(),
            first => format!("{first}, and {reason}"),
        };
        Self { tolerance: self.tolerance + amount, reason, ..self }
    }

    /// The same, as a share of the prediction.
    pub(crate) fn allowing_share(self, share: f64, reason: &str) -> Self {
        let amount = share * self.predicted.abs();
        self.allowing(amount, reason)
    }

    /// Sets what the paper prints beside this, the right prediction. One observation and one
    /// tolerance judge both, so a faulty measurement cannot pass for a refutation.
    pub(crate) fn correcting(self, relation: Relation, printed: f64) -> Vec<Self> {
        self.beside(["as printed", "corrected"], relation, printed)
    }

    /// As [`Evidence::correcting`], for a prediction that the paper does not print, but that follows
    /// from taking its words at their widest.
    pub(crate) fn against_reading(self, relation: Relation, implied: f64) -> Vec<Self> {
        self.beside(["read at its widest", "as we find it"], relation, implied)
    }

    fn beside(self, [theirs, ours]: [&str; 2], relation: Relation, predicted: f64) -> Vec<Self> {
        let labelled = |prefix: &str| format!("{prefix}: {}", self.label);
        vec![
            Self { label: labelled(theirs), predicted, relation, disputed: true, ..self.clone() },
            Self { label: labelled(ours), ..self.clone() },
        ]
    }
}

#[test]
fn a_value_that_is_not_finite_or_a_wrong_shape_never_agrees() {
    for wild in [f64::NAN, f64::INFINITY] {
        assert!(!Evidence::exact("", wild, 1.0).at_most().agrees());
        assert!(!Evidence::exact("", 1.0, wild).at_least().agrees());
    }
    let ones = faer::Mat::<f64>::ones(2, 2);
    assert!(Evidence::same_matrix("", ones.as_ref(), ones.as_ref()).agrees());
    assert!(!Evidence::same_matrix("", ones.subrows(0, 1), ones.as_ref()).agrees());
}
