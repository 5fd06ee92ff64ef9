//! One comparison of a prediction with an observation.

use faer::MatRef;

use crate::monte_carlo::Estimate;

/// A normal error exceeds this with probability 6e-7, so a few hundred checks raise a false alarm
/// in under one run in a thousand.
const STANDARD_ERRORS: f64 = 5.0;
/// What "up to a constant" means: no ratio above this, …
const MAX_RATIO: f64 = 10.0;
/// … and the last at most this multiple of the first.
const MAX_GROWTH: f64 = 2.0;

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

/// A prediction, what was observed, and how far apart they may be.
#[derive(Debug, Clone, PartialEq)]
pub struct Evidence {
    /// What was compared.
    pub label: String,
    /// What the claim says.
    pub predicted: f64,
    /// What was measured.
    pub observed: f64,
    /// How they should compare.
    pub relation: Relation,
    /// By how much the relation may be missed.
    pub tolerance: f64,
    /// Why that much.
    pub reason: String,
    /// For a bound with an unstated constant: each n, and the ratio of the quantity to its bound.
    pub ratios: Vec<(usize, f64)>,
}

impl Evidence {
    /// Whether the observation bears out the prediction. A NaN never does.
    pub fn agrees(&self) -> bool {
        let excess = self.observed - self.predicted;
        let miss = match self.relation {
            Relation::Equal => excess.abs(),
            Relation::AtMost => excess,
            Relation::AtLeast => -excess,
        };
        miss <= self.tolerance
            && self.ratios.iter().all(|&(_, ratio)| (0.0..=MAX_RATIO).contains(&ratio))
    }

    /// The same observation against a wrong prediction. Each step of `strength` raises a value by
    /// a quarter, tightens an inequality fourfold, or divides a bound by another power of n.
    pub fn distorted(&self, strength: i32) -> Self {
        if let Some(&(first, _)) = self.ratios.first() {
            let grown =
                |&(n, ratio): &(usize, f64)| (n, ratio * (n as f64 / first as f64).powi(strength));
            return Self::bounded(&self.label, self.ratios.iter().map(grown));
        }
        let factor: f64 = match self.relation {
            Relation::Equal => 1.25,
            Relation::AtMost => 0.25,
            Relation::AtLeast => 4.0,
        };
        Self { predicted: self.predicted * factor.powi(strength), ..self.clone() }
    }

    /// Two routes to one number.
    pub(crate) fn exact(label: impl AsRef<str>, predicted: f64, observed: f64) -> Self {
        Self {
            label: label.as_ref().into(),
            predicted,
            observed,
            relation: Relation::Equal,
            tolerance: 1e-9 * predicted.abs(),
            reason: "rounding".into(),
            ratios: Vec::new(),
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
        let gap = |&cell: &(usize, usize)| (predicted[cell] - observed[cell]).abs();
        let worst = cells.max_by(|a, b| gap(a).total_cmp(&gap(b))).expect("matrices are not empty");
        let label = format!("{}, worst entry", label.as_ref());
        Self {
            tolerance: 1e-9 * predicted.norm_max(),
            ..Self::exact(label, predicted[worst], observed[worst])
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

    /// The ratio of a quantity to its bound as n grows. The last ratio is what is observed.
    pub(crate) fn bounded(
        label: impl AsRef<str>,
        ratios: impl IntoIterator<Item = (usize, f64)>,
    ) -> Self {
        let ratios: Vec<(usize, f64)> = ratios.into_iter().collect();
        let (first, last) = (ratios[0].1, ratios[ratios.len() - 1].1);
        Self {
            tolerance: 0.0,
            reason: format!(
                "bounded: never above {MAX_RATIO}, and grows at most {MAX_GROWTH}-fold"
            ),
            ratios,
            ..Self::exact(label, MAX_RATIO.min(MAX_GROWTH * first), last).at_most()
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
            "rounding" => reason.into(),
            first => format!("{first}, and {reason}"),
        };
        Self { tolerance: self.tolerance + amount, reason, ..self }
    }
}
