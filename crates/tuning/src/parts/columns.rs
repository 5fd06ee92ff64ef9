//! What a worker does with a block of many inputs: before the fit, and after it.

use std::ops::Range;

use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};
use twolayer_assess::Halves;
use twolayer_linalg::{
    add_lower_kernel, batches, column, column_mut, column_norms, product, reciprocals, scale_rows,
    select_rows, serde_matrix, subtract_from_columns, zeros,
};
use twolayer_model::{Data, Schema, Stored};
use twolayer_resampling::Survey;
use twolayer_spectral::{Source, Standard, Unpenalised};

use super::cannot_honour;
use crate::error::Result;
use crate::learned::fingerprint;
use crate::screening::{first_repeated, rows_in_words};
use crate::{Method, Tuner, TuningError};

/// Inputs are read this many at a time.
const PANEL_COLUMNS: usize = 256;
/// The rows are screened on so many sums of standardised inputs with random signs. Those keep
/// copies, distances and gradual change as they are.
const SKETCH_COLUMNS: usize = 256;

/// All rows of a block of inputs.
#[derive(Debug, Clone, Copy)]
pub struct Columns<'a> {
    /// The block.
    pub x: Stored<'a>,
    /// The number of inputs before it.
    pub first: usize,
    /// The names of its inputs.
    pub names: Option<&'a [String]>,
    /// The positions of the covariates among all inputs.
    pub covariates: &'a [usize],
    /// Their values.
    pub covariate_values: MatRef<'a, f64>,
    /// The weight of each row.
    pub weights: Option<&'a [f64]>,
    /// Whether no value is refused as a code for "missing".
    pub is_as_given: bool,
}

/// The scale on which inputs enter a kernel.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Scale {
    Standardised,
    Raw,
}

impl Scale {
    /// Those that a fit may use.
    pub(super) fn all(tuner: &Tuner) -> Result<Vec<Self>> {
        let scales = match tuner.method {
            Method::Auto => vec![Self::Standardised, Self::Raw],
            Method::Ridge { .. } if tuner.preprocessing.scale => vec![Self::Standardised],
            Method::Ridge { .. } => vec![Self::Raw],
            _ => Err(cannot_honour(&format!("the method {}", tuner.method.name()), "inputs"))?,
        };
        // Scales from all rows would tell a fold of its future.
        if tuner.resampling.is_forward() && scales.contains(&Self::Standardised) {
            return Err(cannot_honour("a forward split with standardised inputs", "inputs"));
        }
        Ok(scales)
    }

    /// The prior variance of each input's coefficient, given what the level leaves of its size.
    fn variances(self, sizes: &[f64]) -> Vec<f64> {
        match self {
            Self::Standardised => reciprocals(sizes).into_iter().map(|gain| gain * gain).collect(),
            Self::Raw => sizes.iter().map(|&size| f64::from(size > 0.0)).collect(),
        }
    }
}

/// A matrix for one scale of the inputs.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct OnScale {
    pub(super) scale: Scale,
    #[serde(with = "serde_matrix")]
    pub(super) matrix: Mat<f64>,
}

/// All that a fit needs of some inputs. Beyond one number for each, its size does not grow with them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ReducedColumns {
    /// The lower triangle of XXᵀ.
    pub(super) kernels: Vec<OnScale>,
    #[serde(with = "serde_matrix")]
    pub(super) sketch: Mat<f64>,
    /// The root mean square of what the intercept and the covariates leave of each input.
    pub(super) sizes: Vec<f64>,
}

impl ReducedColumns {
    /// The reduction of these inputs and those that follow them.
    ///
    /// # Panics
    /// If their rows differ.
    pub fn followed_by(mut self, later: Self) -> Self {
        self.kernels
            .iter_mut()
            .zip(later.kernels)
            .for_each(|(sum, more)| sum.matrix += more.matrix);
        self.sketch += later.sketch;
        self.sizes.extend(later.sizes);
        self
    }
}

/// What the workers need of a fit, to find their own parts of its model.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Duals {
    /// The dual solutions for the coefficients, and then for the factors' rotations.
    pub(super) slopes: Vec<OnScale>,
    /// What takes an input to its loadings on the factors.
    #[serde(with = "serde_matrix")]
    pub(super) loadings: Mat<f64>,
    /// The rows on which intervals are calibrated.
    pub(super) halves: Option<Halves>,
}

/// The part of a model that belongs to some inputs.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FittedColumns {
    /// A row for each input: its coefficients, and then its rotations.
    #[serde(with = "serde_matrix")]
    pub(super) slopes: Mat<f64>,
    #[serde(with = "serde_matrix")]
    pub(super) loadings: Mat<f64>,
    /// The point from which each input is measured, which is its mean if there is an intercept.
    pub(super) centres: Vec<f64>,
    pub(super) means: Vec<f64>,
    pub(super) std_devs: Vec<f64>,
    /// What standardises each in the first half of the rows.
    pub(super) multipliers: Vec<f64>,
    /// Each row's squared length, standardised as in the other half.
    pub(super) lengths: Vec<f64>,
}

/// Some inputs, measured from their centres.
struct Panel {
    x: Mat<f64>,
    standard: Standard,
    centres: Vec<f64>,
    /// The root mean square of what the level leaves; zero for a covariate.
    sizes: Vec<f64>,
}

/// Reads a block in panels.
struct Reader<'r> {
    columns: &'r Columns<'r>,
    intercept: bool,
    rows: Vec<usize>,
    weights: Option<Vec<f64>>,
    /// The rows that have a weight.
    active: Vec<usize>,
    /// What frees those, unless centring does.
    level: Option<Unpenalised>,
}

impl<'r> Reader<'r> {
    fn new(columns: &'r Columns<'r>, intercept: bool) -> Result<Self> {
        let n = columns.x.nrows();
        let data = Data::new(columns.x, MatRef::from_repeated_ref(&0.0, n, 1))?;
        let data = data.with_weights(columns.weights)?;
        if data.has_input_gaps() || !columns.covariate_values.is_all_finite() {
            return Err(cannot_honour("missing cells in X", "inputs"));
        }
        let weights = data.relative_weights();
        let active = Vec::from_iter((0..n).filter(|&row| weights[row] > 0.0));
        let mut level = None;
        if !intercept || !columns.covariates.is_empty() {
            let positive = Vec::from_iter(active.iter().map(|&row| weights[row]));
            let mut values = select_rows(columns.covariate_values, &active);
            let centres = centres(&Standard::new(values.as_ref(), Some(&positive)), intercept);
            subtract_from_columns(&mut values, &centres);
            let all = faer::concat![[Mat::full(active.len(), 1, f64::from(intercept)), values]];
            let total = positive.iter().sum();
            level = Some(Unpenalised::new(all.as_ref(), &centres, &positive, active.len(), total)?);
        }
        let weights = columns.weights.map(|_| weights);
        Ok(Self { columns, intercept, rows: (0..n).collect(), weights, active, level })
    }

    fn panel(&self, inputs: Range<usize>) -> Panel {
        let mut x = self.columns.x.panel(&self.rows, inputs.clone());
        let standard = Standard::new(x.as_ref(), self.weights.as_deref());
        let centres = centres(&standard, self.intercept);
        subtract_from_columns(&mut x, &centres);
        let mut sizes = match &self.level {
            Some(level) => {
                let rest = level.free(select_rows(x.as_ref(), &self.active), &centres).rest;
                let root = level.weight().sqrt();
                column_norms(rest.as_ref()).into_iter().map(|norm| norm / root).collect()
            }
            None => standard.std_devs.clone(),
        };
        let first = self.columns.first + inputs.start;
        let places = self.columns.covariates.iter().filter_map(|j| j.checked_sub(first));
        places.filter(|&k| k < inputs.len()).for_each(|k| sizes[k] = 0.0);
        Panel { x, standard, centres, sizes }
    }

    /// Refuses a code for "missing" that is in more than one cell.
    fn check_codes(&self) -> Result<()> {
        let Columns { x, first, names, .. } = self.columns;
        let codes = Survey::new(x, &self.active).codes;
        let Some(code) = first_repeated(&codes) else { return Ok(()) };
        let unnamed = || Schema::default().input_name(first + code.column);
        let name = names.map_or_else(unnamed, |names| names[code.column].clone());
        let rows = rows_in_words(&code.rows, None);
        Err(TuningError::MissingCode { name, is_input: true, code: code.value, rows })
    }
}

fn centres(standard: &Standard, intercept: bool) -> Vec<f64> {
    if intercept { standard.means.clone() } else { vec![0.0; standard.means.len()] }
}

impl Tuner {
    /// Reduces a block of inputs to XXᵀ, on each scale that the method may use.
    ///
    /// # Errors
    /// If the method is neither ridge nor `auto`, a cell is missing or holds a code for that, or a
    /// value or a weight is out of range.
    pub fn reduce_columns(&self, columns: &Columns<'_>) -> Result<ReducedColumns> {
        let reader = Reader::new(columns, self.preprocessing.intercept)?;
        if !columns.is_as_given {
            reader.check_codes()?;
        }
        let n = columns.x.nrows();
        let empty = |scale: Scale| OnScale { scale, matrix: zeros(n, n) };
        let mut kernels = Vec::from_iter(Scale::all(self)?.into_iter().map(empty));
        let (mut sketch, mut all_sizes) = (zeros(n, SKETCH_COLUMNS), Vec::new());
        for inputs in batches(columns.x.ncols(), PANEL_COLUMNS) {
            let Panel { x, standard, sizes, .. } = reader.panel(inputs.clone());
            for OnScale { scale, matrix } in &mut kernels {
                add_lower_kernel(matrix.as_mut(), x.as_ref(), &scale.variances(&sizes));
            }
            for (k, gain) in reciprocals(&standard.std_devs).into_iter().enumerate() {
                let j = columns.first + inputs.start + k;
                let is_negative = fingerprint([j as u64; 3].into_iter()) % 2 == 1;
                let factor = if is_negative { -gain } else { gain };
                let sums = column_mut(&mut sketch, j % SKETCH_COLUMNS);
                sums.iter_mut().zip(column(&x, k)).for_each(|(sum, x)| *sum += factor * x);
            }
            all_sizes.extend(sizes);
        }
        Ok(ReducedColumns { kernels, sketch, sizes: all_sizes })
    }

    /// Turns the dual solutions into the coefficients of a block of inputs.
    ///
    /// # Errors
    /// If a cell is missing, or a value or a weight is out of range.
    ///
    /// # Panics
    /// If the solutions are those of another number of rows.
    pub fn fit_columns(&self, columns: &Columns<'_>, duals: &Duals) -> Result<FittedColumns> {
        let reader = Reader::new(columns, self.preprocessing.intercept)?;
        let d = columns.x.ncols();
        let mut fitted = FittedColumns {
            slopes: zeros(d, duals.slopes[0].matrix.ncols()),
            loadings: zeros(d, duals.loadings.ncols()),
            centres: Vec::new(),
            means: Vec::new(),
            std_devs: Vec::new(),
            multipliers: Vec::new(),
            lengths: vec![0.0; columns.x.nrows()],
        };
        for inputs in batches(d, PANEL_COLUMNS) {
            let panel = reader.panel(inputs.clone());
            let add = |sum: &mut Mat<f64>, scale: Scale, duals: &Mat<f64>| {
                let mut part = product(panel.x.transpose(), duals.as_ref());
                scale_rows(part.as_mut(), &scale.variances(&panel.sizes));
                let mut sum = sum.get_mut(inputs.clone(), ..);
                sum += part;
            };
            duals.slopes.iter().for_each(|on| add(&mut fitted.slopes, on.scale, &on.matrix));
            add(&mut fitted.loadings, Scale::Raw, &duals.loadings);
            if let Some(halves) = &duals.halves {
                fitted.multipliers.extend(panel.add_lengths(halves, &mut fitted.lengths));
            }
            fitted.centres.extend(panel.centres);
            fitted.means.extend(panel.standard.means);
            fitted.std_devs.extend(panel.standard.std_devs);
        }
        Ok(fitted)
    }
}

impl Panel {
    /// Adds to each row's squared length, standardised as in the other half. Returns what
    /// standardises the first half; that is zero for an input that does not vary there.
    fn add_lengths(&self, halves: &Halves, lengths: &mut [f64]) -> Vec<f64> {
        let [first, _] = [0, 1].map(|half| {
            let rows = select_rows(self.x.as_ref(), &halves.for_domain(half, PANEL_COLUMNS));
            let gains = reciprocals(&Standard::new(rows.as_ref(), None).std_devs);
            let mut squares = vec![0.0; lengths.len()];
            for (k, gain) in gains.iter().enumerate() {
                let offset = self.standard.means[k] - self.centres[k];
                let cells = squares.iter_mut().zip(column(&self.x, k));
                cells.for_each(|(sum, x)| *sum += ((x - offset) * gain).powi(2));
            }
            halves.rows[1 - half].iter().for_each(|&row| lengths[row] += squares[row]);
            gains
        });
        first
    }
}
