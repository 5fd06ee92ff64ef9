//! How new rows differ from the training rows: one by one, and as a whole.

use faer::Mat;
use twolayer_linalg::{product, reciprocals, scale_columns};
use twolayer_spectral::Source;

use crate::domain::Located;
use crate::{Domain, Features, Model, Schema, counted, listed, row_name};

/// The blame is read from about this many cells of the unfamiliar rows.
const BLAMED_CELLS: usize = 1 << 16;
/// Fewer rows than this have no mean to speak of.
const LEAST_BATCH: usize = 10;
/// The Q of the mean of n usual rows is 1/n of one row's. It is drift from this many times that.
const DRIFT_BEYOND_CHANCE: f64 = 6.0;
/// And from this share of one row's, since the training mean has an error of its own.
const LEAST_DRIFT: f64 = 0.1;
/// Drift matters if it moves the predictions by this many of the outputs' standard deviations.
const LEAST_SHIFT: f64 = 0.25;
/// Repeats of one sample have that sample's Q as their mean. A batch must also scatter by this
/// share of a usual Q.
const LEAST_SCATTER: f64 = 0.3;

/// How some rows differ from the training rows.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Novelty {
    /// The rows that are far out, if there are any.
    pub unfamiliar: Option<Unfamiliar>,
    /// What has moved all of them, if anything has.
    pub drift: Option<Drift>,
    /// The numeric inputs that a whole batch lacks.
    pub empty_inputs: Vec<usize>,
}

/// Rows that are unlike the training rows.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unfamiliar {
    /// Those rows, from zero.
    pub rows: Vec<usize>,
    /// The input that is most to blame.
    pub input: usize,
}

/// A batch whose mean has moved in a direction in which the training rows hardly varied.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Drift {
    /// By how many standard deviations that moves the outputs, as a root mean square.
    pub shift: f64,
    /// The input that has moved most.
    pub input: usize,
}

impl Novelty {
    pub(crate) fn new(
        model: &Model,
        domain: &Domain,
        features: &dyn Source,
        located: &Located,
    ) -> Self {
        Self {
            unfamiliar: Unfamiliar::new(model, domain, features, located),
            drift: Drift::new(model, domain, located),
            empty_inputs: Vec::new(),
        }
    }

    pub(crate) fn with_empty_inputs(self, features: &Features<'_>) -> Self {
        match features.n_rows() < LEAST_BATCH {
            true => self,
            false => Self { empty_inputs: features.empty_inputs(), ..self },
        }
    }

    /// The warnings for users, out of so many rows, which may have labels.
    pub fn warnings(
        &self,
        n_rows: usize,
        schema: &Schema,
        labels: Option<&[String]>,
    ) -> Vec<String> {
        let of_rows = self.unfamiliar.iter().map(|rows| rows.warning(n_rows, schema, labels));
        let of_batch = self.drift.iter().map(|Drift { shift, input }| {
            format!(
                "these rows differ from the training rows as a whole, as after a drift of the \
                 instrument. That alone moves the predictions by {shift:.1} standard deviations. \
                 The input that has moved most is {:?}",
                schema.input_name(*input)
            )
        });
        let names = self.empty_inputs.iter().map(|&j| format!("{:?}", schema.input_name(j)));
        let of_inputs = (!self.empty_inputs.is_empty()).then(|| {
            format!(
                "none of these rows has a value for {}, so the predictions rest on the other inputs",
                listed(names)
            )
        });
        of_rows.chain(of_batch).chain(of_inputs).collect()
    }
}

impl Unfamiliar {
    fn new(
        model: &Model,
        domain: &Domain,
        features: &dyn Source,
        located: &Located,
    ) -> Option<Self> {
        let distances = &located.distances;
        let rows =
            Vec::from_iter((0..distances.len()).filter(|&i| domain.is_outside(distances[i])));
        rows.first()?;
        let blamed = (BLAMED_CELLS / model.n_features()).clamp(8, 256);
        let some = Vec::from_iter(rows.iter().copied().step_by(rows.len().div_ceil(blamed)));
        let mut blame = vec![0.0; model.features.n_inputs()];
        let by_feature = domain.blame(features.rows(&some).as_ref());
        model.features.sources().iter().zip(by_feature).for_each(|(&j, share)| blame[j] += share);
        let input = (0..blame.len()).max_by(|&a, &b| blame[a].total_cmp(&blame[b]))?;
        Some(Self { rows, input })
    }

    /// The warning for users, out of so many rows that have no labels.
    pub fn describe(&self, n_rows: usize, schema: &Schema) -> String {
        self.warning(n_rows, schema, None)
    }

    fn warning(&self, n_rows: usize, schema: &Schema, labels: Option<&[String]>) -> String {
        let (verb, predictions, noun) = match self.rows.len() {
            1 => ("is", "its prediction", "row"),
            _ => ("are", "their predictions", "rows"),
        };
        format!(
            "{} of {} {verb} unlike the training rows, so trust {predictions} less: {noun} {}. \
             The input most to blame is {:?}",
            self.rows.len(),
            counted(n_rows, "row"),
            listed(self.rows.iter().map(|&row| row_name(row, labels))),
            schema.input_name(self.input),
        )
    }
}

impl Drift {
    fn new(model: &Model, domain: &Domain, Located { distances, sums }: &Located) -> Option<Self> {
        if distances.len() < LEAST_BATCH {
            return None;
        }
        let (n, usual) = (distances.len() as f64, domain.typical?[1]);
        let [_, mut away] =
            domain.split_standardised(Mat::from_fn(1, sums.len(), |_, j| sums[j] / n));
        let moved = away.squared_norm_l2();
        let of_rows = distances.iter().map(|distances| distances[1]).sum::<f64>() / n;
        let scatter = of_rows - moved;
        // A few far rows move the mean too, but then they scatter.
        let by_chance = DRIFT_BEYOND_CHANCE * scatter.max(usual) / n;
        if moved <= by_chance.max(LEAST_DRIFT * usual) || scatter < LEAST_SCATTER * usual {
            return None;
        }
        let size = |j: usize| away[(0, j)].abs();
        let feature = (0..away.ncols()).max_by(|&a, &b| size(a).total_cmp(&size(b)))?;
        scale_columns(away.as_mut(), &reciprocals(&domain.multipliers));
        let mut shifts = product(away.as_ref(), model.coefficients());
        scale_columns(shifts.as_mut(), &reciprocals(&model.output_std_devs));
        let shift = shifts.norm_l2() / (shifts.ncols() as f64).sqrt();
        (shift > LEAST_SHIFT).then(|| Self { shift, input: model.features.sources()[feature] })
    }
}
