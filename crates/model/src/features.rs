//! The features of some rows.

use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use faer::{Mat, MatRef};
use twolayer_linalg::{column, column_mut, copy, zeros};
use twolayer_spectral::{Source, SparseRows, Standard, Stored};

use crate::error::{Result, check_count};
use crate::feature_map::Column;
use crate::input_gaps::{GapFill, InputGaps};
use crate::{Data, FeatureMap, Inputs, ModelError, Step};

/// For each feature, its column before lags and the position of its lag in the list.
type Layout = Vec<(usize, Option<usize>)>;

/// The features of some rows. Levels, lags and fills are formed only as rows are taken, so that
/// they are never held whole. As a [`Source`], it is filled as its map says.
#[derive(Debug, Clone)]
pub struct Features<'a> {
    map: Cow<'a, FeatureMap>,
    x: Stored<'a>,
    /// The inputs after the steps along each row, if there are any.
    treated: Option<Mat<f64>>,
    /// For each categorical input, the level of each row.
    levels: HashMap<usize, Vec<usize>>,
    /// With lags, the run of each row.
    runs: Option<&'a [usize]>,
    /// For each lag and row, the row that it reads.
    earlier: Vec<Vec<Option<usize>>>,
    /// It is empty if there is one feature for each input.
    layout: Layout,
    gaps: Option<Arc<InputGaps>>,
    filling: Filling,
    /// The fills that have been learned, by a hash of their rows. A fit asks for each several times.
    fills: Arc<Mutex<HashMap<u64, Arc<GapFill>>>>,
}

/// What stands in for the values that some [`Features`] lack, as some training rows have it.
#[derive(Debug, Clone, Default)]
pub struct Filling {
    /// For each column before lags, what the rows before a run's start hold.
    lags: Vec<f64>,
    gaps: Option<Arc<GapFill>>,
}

impl<'a> Features<'a> {
    /// Learns the map of the data, and applies it. `runs` serve if the inputs have none.
    ///
    /// # Errors
    /// As [`FeatureMap::learn`].
    pub fn of_data(data: &Data<'a>, runs: Option<&'a [usize]>) -> Result<Self> {
        let inputs = data.inputs().with_runs(data.inputs().runs.or(runs));
        let sizes = [inputs.x.ncols(), data.y().ncols()];
        let map =
            FeatureMap::new(data.schema().clone(), sizes, inputs.used_categories(), Vec::new())?;
        let gaps = data.has_input_gaps().then(|| InputGaps::find(inputs.x)).transpose()?;
        if let Some(gaps) = &gaps {
            gaps.check_inputs(&map).and(gaps.check_rows(data.labels()))?;
        }
        let features = Self::of_checked(Cow::Owned(map), inputs, gaps)?;
        let mut lags = data.schema().lags().unwrap_or_default().iter().zip(&features.earlier);
        if let Some((lag, _)) = lags.find(|(_, rows)| rows.iter().all(Option::is_none)) {
            let step = Step::Lags(vec![*lag]);
            return Err(step.refusal("no run has that many rows before its last"));
        }
        match features.earlier.is_empty() && !features.lacks_numbers() {
            true => Ok(features),
            false => {
                features.learned_on(&Vec::from_iter(0..inputs.x.nrows()), &data.relative_weights())
            }
        }
    }

    /// Applies a map that was learned on other rows.
    pub(crate) fn new(map: &'a FeatureMap, inputs: Inputs<'a>) -> Result<Self> {
        check_count("columns in x", inputs.x.ncols(), map.n_inputs())?;
        let gaps = InputGaps::of_new_rows(inputs.x)?;
        if let Some(gaps) = &gaps {
            if let Some((row, j)) = gaps.first_number(map).filter(|_| map.gap_fill().is_none()) {
                let name = map.schema().input_name(j);
                return Err(ModelError::NewGap { row: row + 1, column: j + 1, name });
            }
            gaps.check_rows(None)?;
        }
        inputs.check_labels()?;
        if let Some(extra) = inputs.categories.iter().find(|c| map.category(c.column).is_none()) {
            let problem = "is given as a category, but is a number in the model".into();
            return Err(ModelError::Role { name: map.schema().input_name(extra.column), problem });
        }
        let features = Self::of_checked(Cow::Borrowed(map), inputs, gaps)?;
        Ok(Self { filling: features.filling_of(map)?, ..features })
    }

    fn of_checked(
        map: Cow<'a, FeatureMap>,
        inputs: Inputs<'a>,
        gaps: Option<InputGaps>,
    ) -> Result<Self> {
        gaps.iter().try_for_each(|gaps| gaps.check_steps(&map))?;
        let of_category = |known: &crate::Category| Ok((known.column, map.levels(known, inputs)?));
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
        Ok(Self {
            layout: layout_of(&map),
            map,
            x: inputs.x,
            treated,
            levels,
            runs: inputs.runs.filter(|_| !earlier.is_empty()),
            earlier,
            gaps: gaps.map(Arc::new),
            filling: Filling::default(),
            fills: Arc::default(),
        })
    }

    /// The same, with all that fills them learned afresh from these rows. There is a weight for
    /// every row of the data.
    ///
    /// # Errors
    /// If a decomposition fails.
    pub fn learned_on(self, rows: &[usize], weights: &[f64]) -> Result<Self> {
        let blank = Self { filling: Filling::default(), fills: Arc::default(), ..self };
        blank.filled_from(rows, weights)
    }

    /// The same, with one more feature for each of these inputs, which is one where it is missing.
    /// The rows and the weights are as for [`Features::learned_on`].
    ///
    /// # Errors
    /// If there is no fill, or an input does not exist.
    pub fn indicating(self, inputs: Vec<usize>, rows: &[usize], weights: &[f64]) -> Result<Self> {
        let map = self.map.into_owned().indicating(inputs)?;
        Self { layout: layout_of(&map), map: Cow::Owned(map), ..self }.filled_from(rows, weights)
    }

    fn filled_from(self, rows: &[usize], weights: &[f64]) -> Result<Self> {
        let filling = self.filling(rows, weights)?;
        Ok(Self { map: Cow::Owned(self.map_with(&filling)), filling, ..self })
    }

    /// The map.
    pub fn map(&self) -> &FeatureMap {
        &self.map
    }

    /// The same map, with another filling.
    pub fn map_with(&self, filling: &Filling) -> FeatureMap {
        let covariance = filling.gaps.as_ref().map(|fill| fill.covariance.clone());
        self.map.with_fills(filling.lags.clone(), covariance)
    }

    /// The runs within which the lags stay, if there are both.
    pub fn runs(&self) -> Option<&'a [usize]> {
        self.runs
    }

    /// The number of bytes that the inputs take as they are stored.
    pub fn stored_bytes(&self) -> usize {
        self.x.bytes()
    }

    /// The number of missing cells among the inputs.
    pub fn n_gaps(&self) -> usize {
        self.gaps.as_ref().map_or(0, |gaps| gaps.count())
    }

    /// Whether a numeric input is missing somewhere.
    pub fn lacks_numbers(&self) -> bool {
        self.gaps.as_ref().is_some_and(|gaps| gaps.first_number(&self.map).is_some())
    }

    /// The numeric inputs that are missing in some row that has a weight.
    pub fn inputs_with_gaps(&self, weights: &[f64]) -> Vec<usize> {
        self.gaps.as_ref().map_or(Vec::new(), |gaps| gaps.inputs(&self.map, weights))
    }

    /// The numeric inputs that are missing in every row.
    pub(crate) fn empty_inputs(&self) -> Vec<usize> {
        self.gaps.as_ref().map_or(Vec::new(), |gaps| gaps.empty_inputs(&self.map))
    }

    /// For each row, whether it lacks the number or the level behind any of these features.
    pub fn rows_lacking(&self, features: &[usize]) -> Vec<bool> {
        let mut are_lacking = vec![false; self.x.nrows()];
        let Some(gaps) = &self.gaps else { return are_lacking };
        let sources = self.map.sources();
        for &j in features.iter().filter(|&&j| gaps.rows_without(sources[j]).next().is_some()) {
            let mut is_gap = vec![false; self.x.nrows()];
            gaps.rows_without(sources[j]).for_each(|row| is_gap[row] = true);
            (0..is_gap.len()).for_each(|row| are_lacking[row] |= is_gap[self.origin(row, j)]);
        }
        are_lacking
    }

    /// The inputs that these rows read at a lag, in a column for each row.
    pub(crate) fn inputs_at(&self, lag: Option<usize>, rows: &[usize]) -> Mat<f64> {
        let origins = Vec::from_iter(rows.iter().map(|&row| self.origin_at(lag, row)));
        self.x.columns_as_rows(&origins, &Vec::from_iter(0..self.x.ncols()))
    }

    fn values(&self) -> Stored<'_> {
        self.treated.as_ref().map_or(self.x, |treated| treated.as_ref().into())
    }

    /// The features where they lie, if they are doubles without levels, lags or gaps.
    pub fn in_place(&self) -> Option<MatRef<'_, f64>> {
        self.values().doubles().filter(|_| self.layout.is_empty() && self.gaps.is_none())
    }

    /// The row that a feature of a row comes from.
    pub fn origin(&self, row: usize, feature: usize) -> usize {
        self.origin_at(self.layout.get(feature).and_then(|&(_, lag)| lag), row)
    }

    fn origin_at(&self, lag: Option<usize>, row: usize) -> usize {
        lag.and_then(|k| self.earlier[k][row]).unwrap_or(row)
    }

    /// The moments of each column before lags. There is a weight for every row of the data.
    fn before_lags(&self, filling: &Filling, weights: &[f64]) -> Standard {
        let layout = Vec::from_iter((0..self.map.n_columns()).map(|column| (column, None)));
        let layout = if self.layout.is_empty() { &[][..] } else { &layout };
        Standard::of_source(
            &Filled { features: self, filling: filling.clone(), layout },
            Some(weights),
        )
    }

    /// For each feature, the standard deviation of its column before lags, given every row's weight.
    pub fn std_devs(&self, filling: &Filling, weights: &[f64]) -> Vec<f64> {
        let std_devs = self.before_lags(filling, weights).std_devs;
        self.map.layout().map(|(column, _)| std_devs[column]).collect()
    }

    /// What stands in for missing values, if these rows are for training. There is a weight for
    /// every row of the data.
    ///
    /// # Errors
    /// If a decomposition fails.
    pub fn filling(&self, rows: &[usize], weights: &[f64]) -> Result<Filling> {
        let mut filling = Filling { lags: Vec::new(), gaps: self.gap_fill(rows, weights)? };
        if !self.earlier.is_empty() {
            let mut counted = vec![0.0; weights.len()];
            rows.iter().for_each(|&row| counted[row] = weights[row]);
            filling.lags = self.before_lags(&filling, &counted).means;
        }
        Ok(filling)
    }

    /// The first fill that is learned chooses the number of factors for the others.
    fn gap_fill(&self, rows: &[usize], weights: &[f64]) -> Result<Option<Arc<GapFill>>> {
        let Some(gaps) = self.gaps.as_ref().filter(|_| self.lacks_numbers()) else {
            return Ok(None);
        };
        let rows = Vec::from_iter(rows.iter().copied().filter(|&row| weights[row] > 0.0));
        let key = BuildHasherDefault::<DefaultHasher>::default().hash_one(&rows);
        let known = || self.fills.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(fill) = known().get(&key) {
            return Ok(Some(fill.clone()));
        }
        rows.first().ok_or(ModelError::NoWeight)?;
        let rank = self.filling.gaps.as_ref().map(|first| first.covariance.rank());
        let covariance = GapFill::learn(self.x, &self.map, &rows, rank)?;
        let fill = Arc::new(GapFill::new(Arc::new(covariance), self.x, gaps)?);
        known().insert(key, fill.clone());
        Ok(Some(fill))
    }

    /// The filling with which a map of other rows reads these.
    ///
    /// # Errors
    /// If a decomposition fails.
    pub fn filling_of(&self, map: &FeatureMap) -> Result<Filling> {
        let gaps = map.shared_gap_fill().zip(self.gaps.as_ref());
        let gaps =
            gaps.map(|(covariance, gaps)| GapFill::new(covariance, self.x, gaps).map(Arc::new));
        Ok(Filling { lags: map.lag_fill().to_vec(), gaps: gaps.transpose()? })
    }

    /// The same features, with another filling.
    pub fn filled(&self, filling: Filling) -> impl Source + '_ {
        Filled { features: self, filling, layout: &self.layout }
    }
}

fn layout_of(map: &FeatureMap) -> Layout {
    let expands = map.schema().lags().is_some() || map.n_columns() > map.n_inputs();
    if expands || !map.categories().is_empty() { map.layout().collect() } else { Vec::new() }
}

struct Filled<'a> {
    features: &'a Features<'a>,
    filling: Filling,
    layout: &'a [(usize, Option<usize>)],
}

impl Filled<'_> {
    /// Whether the features are the stored values.
    fn is_bare(&self) -> bool {
        self.layout.is_empty() && self.filling.gaps.is_none()
    }

    fn fill(&self, input: usize, rows: &[usize], values: &mut [f64]) {
        self.filling.gaps.iter().for_each(|gaps| gaps.fill(input, rows, values));
    }

    /// Writes those of some features that have one lag, at their places.
    fn write(
        &self,
        rows: &[usize],
        lag: Option<usize>,
        places: &[(usize, usize)],
        out: &mut Mat<f64>,
    ) {
        let Features { map, earlier, levels, .. } = self.features;
        let origin = |&row: &usize| lag.map_or(Some(row), |k| earlier[k][row]);
        let origins = Vec::from_iter(rows.iter().map(|row| origin(row).unwrap_or(*row)));
        let numbers = places.iter().filter_map(|&(_, column)| match map.column(column) {
            (_, Column::Level(_)) => None,
            (input, _) => Some(input),
        });
        let (read, mut next) =
            (self.features.values().columns(&origins, &Vec::from_iter(numbers)), 0..);
        let mut next_read = || column(&read, next.next().unwrap_or_default());
        for &(place, number) in places {
            let values = column_mut(out, place);
            match map.column(number) {
                (input, Column::Level(level)) => {
                    let levels = &levels[&input];
                    values
                        .iter_mut()
                        .zip(&origins)
                        .for_each(|(to, &i)| *to = f64::from(levels[i] == level));
                }
                (input, Column::Value) => {
                    values.copy_from_slice(next_read());
                    self.fill(input, &origins, values);
                }
                (_, Column::Absence) => {
                    values
                        .iter_mut()
                        .zip(next_read())
                        .for_each(|(to, value)| *to = f64::from(value.is_nan()));
                }
            }
            let before_start = values.iter_mut().zip(rows).filter(|cell| origin(cell.1).is_none());
            before_start.for_each(|(to, _)| *to = self.filling.lags[number]);
        }
    }
}

impl Source for Filled<'_> {
    fn n_rows(&self) -> usize {
        self.features.x.nrows()
    }

    fn n_columns(&self) -> usize {
        if self.layout.is_empty() { self.features.x.ncols() } else { self.layout.len() }
    }

    fn panel(&self, rows: &[usize], columns: Range<usize>) -> Mat<f64> {
        match self.is_bare() {
            true => self.features.values().panel(rows, columns),
            false => self.columns(rows, &Vec::from_iter(columns)),
        }
    }

    fn columns(&self, rows: &[usize], columns: &[usize]) -> Mat<f64> {
        if self.layout.is_empty() {
            let mut out = self.features.values().columns(rows, columns);
            columns
                .iter()
                .enumerate()
                .for_each(|(k, &j)| self.fill(j, rows, column_mut(&mut out, k)));
            return out;
        }
        let mut out = zeros(rows.len(), columns.len());
        for lag in [None].into_iter().chain((0..self.features.earlier.len()).map(Some)) {
            let features = columns.iter().map(|&j| self.layout[j]).enumerate();
            let places = features
                .filter(|(_, feature)| feature.1 == lag)
                .map(|(place, feature)| (place, feature.0));
            self.write(rows, lag, &Vec::from_iter(places), &mut out);
        }
        out
    }

    fn columns_as_rows(&self, rows: &[usize], columns: &[usize]) -> Mat<f64> {
        match self.is_bare() {
            true => self.features.values().columns_as_rows(rows, columns),
            false => copy(self.columns(rows, columns).transpose()),
        }
    }

    fn sparse_rows(&self, rows: &[usize]) -> Option<SparseRows> {
        self.is_bare().then(|| self.features.values().sparse_rows(rows))?
    }
}

impl Source for Features<'_> {
    fn n_rows(&self) -> usize {
        self.x.nrows()
    }

    fn n_columns(&self) -> usize {
        if self.layout.is_empty() { self.x.ncols() } else { self.layout.len() }
    }

    fn panel(&self, rows: &[usize], columns: Range<usize>) -> Mat<f64> {
        self.filled(self.filling.clone()).panel(rows, columns)
    }

    fn columns(&self, rows: &[usize], columns: &[usize]) -> Mat<f64> {
        self.filled(self.filling.clone()).columns(rows, columns)
    }

    fn columns_as_rows(&self, rows: &[usize], columns: &[usize]) -> Mat<f64> {
        self.filled(self.filling.clone()).columns_as_rows(rows, columns)
    }

    fn sparse_rows(&self, rows: &[usize]) -> Option<SparseRows> {
        self.filled(self.filling.clone()).sparse_rows(rows)
    }
}
