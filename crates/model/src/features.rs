//! The features of some rows.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use faer::{Mat, MatRef};
use twolayer_linalg::{LinalgError, batches, check_finite, column_mut, select_rows, zeros};
use twolayer_spectral::{DesignError, Source, Standard};

use crate::error::{Result, check_count};
use crate::{Category, Data, FeatureMap, Inputs, ModelError, Step};

/// Columns are standardised this many at a time.
const BATCH_COLUMNS: usize = 64;

/// The features of some rows. Levels and lags are formed only as rows are taken, so that they are
/// never held whole. As a [`Source`], its lags are filled as its map says.
#[derive(Debug)]
pub struct Features<'a> {
    map: Cow<'a, FeatureMap>,
    x: MatRef<'a, f64>,
    /// The inputs after the steps along each row, if there are any.
    treated: Option<Mat<f64>>,
    /// For each categorical input, the level of each row.
    levels: HashMap<usize, Vec<usize>>,
    /// With lags, the run of each row.
    runs: Option<&'a [usize]>,
    /// For each lag and row, the row that it reads.
    earlier: Vec<Vec<Option<usize>>>,
    /// For each feature, its column before lags and its lag; empty if the features are the inputs.
    layout: Vec<(usize, Option<usize>)>,
}

impl<'a> Features<'a> {
    /// Learns the map of the data, and applies it. `runs` serve if the inputs have none.
    ///
    /// # Errors
    /// As [`FeatureMap::learn`].
    pub fn of_data(data: &Data<'a>, runs: Option<&'a [usize]>) -> Result<Self> {
        let inputs = data.inputs().with_runs(data.inputs().runs.or(runs));
        let used = |Category { column, levels }: &Category| {
            let mut seen = vec![false; levels.len()];
            inputs.x.col(*column).iter().for_each(|&code| seen[code as usize] = true);
            let mut levels: Vec<String> =
                levels.iter().zip(seen).filter(|pair| pair.1).map(|pair| pair.0.clone()).collect();
            levels.sort_unstable();
            levels.dedup();
            Category { column: *column, levels }
        };
        let mut categories: Vec<Category> = inputs.categories.iter().map(used).collect();
        categories.sort_by_key(|category| category.column);
        let sizes = [inputs.x.ncols(), data.y().ncols()];
        let map = FeatureMap::new(data.schema().clone(), sizes, categories, Vec::new())?;
        let mut features = Self::of_checked(Cow::Owned(map), inputs)?;
        let mut lags = data.schema().lags().unwrap_or_default().iter().zip(&features.earlier);
        if let Some((lag, _)) = lags.find(|(_, rows)| rows.iter().all(Option::is_none)) {
            let step = Step::Lags(vec![*lag]);
            return Err(step.refusal("no run has that many rows before its last"));
        }
        if !features.earlier.is_empty() {
            let rows = Vec::from_iter(0..inputs.x.nrows());
            let fill = features.lag_fill(&rows, &data.relative_weights());
            features.map = Cow::Owned(features.map.with_lag_fill(fill));
        }
        Ok(features)
    }

    /// Applies a map that was learned on other rows.
    pub(crate) fn new(map: &'a FeatureMap, inputs: Inputs<'a>) -> Result<Self> {
        check_count("columns in x", inputs.x.ncols(), map.n_inputs())?;
        if let Err(LinalgError::NonFinite { row, column, value }) = check_finite(inputs.x) {
            Err(DesignError::BadValue { name: "x", row, column, value })?;
        }
        inputs.check_labels()?;
        if let Some(extra) = inputs.categories.iter().find(|c| map.category(c.column).is_none()) {
            let problem = "is given as a category, but is a number in the model".into();
            return Err(ModelError::Role { name: map.schema().input_name(extra.column), problem });
        }
        Self::of_checked(Cow::Borrowed(map), inputs)
    }

    fn of_checked(map: Cow<'a, FeatureMap>, inputs: Inputs<'a>) -> Result<Self> {
        let of_category = |known: &Category| Ok((known.column, map.levels(known, inputs)?));
        let levels = map.categories().iter().map(of_category).collect::<Result<_>>()?;
        let treated = map.treated(inputs.x)?;
        let lags = map.schema().lags().unwrap_or_default();
        let (mut earlier, mut runs) = (vec![Vec::new(); lags.len()], HashMap::new());
        for row in (0..inputs.x.nrows()).filter(|_| !lags.is_empty()) {
            let run: &mut Vec<usize> = runs.entry(inputs.runs.map(|runs| runs[row])).or_default();
            run.push(row);
            for (earlier, &lag) in earlier.iter_mut().zip(lags) {
                earlier.push(run.iter().rev().nth(lag).copied());
            }
        }
        let expands = !(lags.is_empty() && map.categories().is_empty());
        let layout = if expands { map.layout().collect() } else { Vec::new() };
        let runs = inputs.runs.filter(|_| !earlier.is_empty());
        Ok(Self { map, x: inputs.x, treated, levels, runs, earlier, layout })
    }

    /// The map.
    pub fn map(&self) -> &FeatureMap {
        &self.map
    }

    /// The runs within which the lags stay, if there are both.
    pub fn runs(&self) -> Option<&'a [usize]> {
        self.runs
    }

    fn values(&self) -> MatRef<'_, f64> {
        self.treated.as_ref().map_or(self.x, Mat::as_ref)
    }

    /// The features where they lie, unless they have levels or lags.
    pub fn in_place(&self) -> Option<MatRef<'_, f64>> {
        self.layout.is_empty().then(|| self.values())
    }

    /// The row that a feature of a row comes from.
    pub fn origin(&self, row: usize, feature: usize) -> usize {
        let lag = self.layout.get(feature).and_then(|&(_, lag)| lag);
        lag.and_then(|k| self.earlier[k][row]).unwrap_or(row)
    }

    /// Writes a column before lags, in these rows; `fill` stands where there is no row.
    fn write_column(
        &self,
        column: usize,
        rows: impl Iterator<Item = Option<usize>>,
        fill: f64,
        out: &mut [f64],
    ) {
        let cells = out.iter_mut().zip(rows);
        match self.map.column(column) {
            (input, Some(level)) => {
                let levels = &self.levels[&input];
                cells.for_each(|(to, row)| {
                    *to = row.map_or(fill, |i| f64::from(levels[i] == level))
                });
            }
            (input, None) => {
                let values = self.values().col(input);
                cells.for_each(|(to, row)| *to = row.map_or(fill, |i| values[i]));
            }
        }
    }

    /// The moments of each column before lags. There is a weight for every row of the data.
    fn before_lags(&self, weights: &[f64]) -> Standard {
        if self.levels.is_empty() {
            return Standard::new(self.values(), Some(weights));
        }
        let mut all = Standard { means: Vec::new(), std_devs: Vec::new() };
        for columns in batches(self.map.n_columns(), BATCH_COLUMNS) {
            let mut panel = zeros(weights.len(), columns.len());
            for (k, column) in columns.enumerate() {
                self.write_column(
                    column,
                    (0..weights.len()).map(Some),
                    0.0,
                    column_mut(&mut panel, k),
                );
            }
            let Standard { means, std_devs } = Standard::new(panel.as_ref(), Some(weights));
            all.means.extend(means);
            all.std_devs.extend(std_devs);
        }
        all
    }

    /// For each feature, the standard deviation of its column before lags, given every row's weight.
    pub fn std_devs(&self, weights: &[f64]) -> Vec<f64> {
        let std_devs = self.before_lags(weights).std_devs;
        self.map.layout().map(|(column, _)| std_devs[column]).collect()
    }

    /// What lags hold before a run's start, if these rows are for training. There is a weight for
    /// every row of the data.
    pub fn lag_fill(&self, rows: &[usize], weights: &[f64]) -> Vec<f64> {
        if self.earlier.is_empty() {
            return Vec::new();
        }
        let mut counted = vec![0.0; weights.len()];
        rows.iter().for_each(|&row| counted[row] = weights[row]);
        self.before_lags(&counted).means
    }

    /// The same features, with this fill for their lags.
    pub fn filled(&self, lag_fill: Vec<f64>) -> impl Source + '_ {
        Filled { features: self, lag_fill }
    }

    fn filled_panel(&self, rows: &[usize], features: Range<usize>, lag_fill: &[f64]) -> Mat<f64> {
        if let Some(values) = self.in_place() {
            return select_rows(values.get(.., features), rows);
        }
        self.written(rows, features, lag_fill)
    }

    fn written(
        &self,
        rows: &[usize],
        features: impl ExactSizeIterator<Item = usize>,
        lag_fill: &[f64],
    ) -> Mat<f64> {
        let mut out = zeros(rows.len(), features.len());
        for (k, (column, lag)) in features.map(|j| self.layout[j]).enumerate() {
            let origins = rows.iter().map(|&row| lag.map_or(Some(row), |k| self.earlier[k][row]));
            let fill = lag.map_or(0.0, |_| lag_fill[column]);
            self.write_column(column, origins, fill, column_mut(&mut out, k));
        }
        out
    }
}

impl Source for Features<'_> {
    fn n_rows(&self) -> usize {
        self.x.nrows()
    }

    fn n_columns(&self) -> usize {
        self.in_place().map_or(self.layout.len(), |values| values.ncols())
    }

    fn panel(&self, rows: &[usize], columns: Range<usize>) -> Mat<f64> {
        self.filled_panel(rows, columns, self.map.lag_fill())
    }

    fn columns_as_rows(&self, rows: &[usize], columns: &[usize]) -> Mat<f64> {
        self.filled(self.map.lag_fill().to_vec()).columns_as_rows(rows, columns)
    }
}

struct Filled<'a> {
    features: &'a Features<'a>,
    lag_fill: Vec<f64>,
}

impl Source for Filled<'_> {
    fn n_rows(&self) -> usize {
        self.features.n_rows()
    }

    fn n_columns(&self) -> usize {
        self.features.n_columns()
    }

    fn panel(&self, rows: &[usize], columns: Range<usize>) -> Mat<f64> {
        self.features.filled_panel(rows, columns, &self.lag_fill)
    }

    fn columns(&self, rows: &[usize], columns: &[usize]) -> Mat<f64> {
        match self.features.in_place() {
            Some(values) => values.columns(rows, columns),
            None => self.features.written(rows, columns.iter().copied(), &self.lag_fill),
        }
    }

    fn columns_as_rows(&self, rows: &[usize], columns: &[usize]) -> Mat<f64> {
        match self.features.in_place() {
            Some(values) => values.columns_as_rows(rows, columns),
            None => twolayer_linalg::copy(self.columns(rows, columns).transpose()),
        }
    }
}
