//! From the user's columns to those that are fitted.

use std::collections::HashMap;

use faer::{Mat, MatRef};
use twolayer_linalg::{check_finite, column_mut, select_columns, select_rows, zeros};
use twolayer_spectral::{DesignError, Standard};

use crate::error::{Result, check_count};
use crate::{Category, Data, Inputs, ModelError, Schema, Step, spectra};

/// Makes features of inputs: the steps along each row, then a column for each level of a category,
/// then a column for each lag. The features of one input stay side by side.
#[derive(Debug, Clone, PartialEq)]
pub struct FeatureMap {
    schema: Schema,
    /// In the order of their columns, each with its levels sorted.
    categories: Vec<Category>,
    /// For each column before lags, what stands in for the rows before a run's start.
    lag_fill: Vec<f64>,
    /// For each input, its block; none for a covariate.
    roles: Vec<Option<usize>>,
    /// For each column before lags, its input and its level.
    columns: Vec<(usize, Option<usize>)>,
}

impl FeatureMap {
    /// A map from its stored parts.
    ///
    /// # Errors
    /// If they do not suit this many inputs and outputs.
    pub fn new(
        schema: Schema,
        [n_inputs, n_outputs]: [usize; 2],
        categories: Vec<Category>,
        lag_fill: Vec<f64>,
    ) -> Result<Self> {
        schema.check(n_inputs, n_outputs)?;
        let in_order = categories.is_sorted_by(|a, b| a.column < b.column);
        if !in_order || categories.iter().any(|c| c.column >= n_inputs || c.levels.is_empty()) {
            return Err(ModelError::Inconsistent("categories"));
        }
        let (mut columns, mut next) = (Vec::new(), categories.iter().peekable());
        for input in 0..n_inputs {
            match next.next_if(|category| category.column == input) {
                Some(category) => {
                    columns.extend((0..category.levels.len()).map(|l| (input, Some(l))))
                }
                None => columns.push((input, None)),
            }
        }
        Ok(Self { roles: schema.roles(n_inputs)?, schema, categories, lag_fill, columns })
    }

    /// The map of these data.
    ///
    /// # Errors
    /// If a step cannot be applied to them.
    pub fn learn(data: &Data<'_>) -> Result<Self> {
        Ok(Features::of_data(data, None)?.map)
    }

    /// The features of each row.
    ///
    /// # Errors
    /// If the inputs have other columns or new levels, or a step cannot be applied to them.
    pub fn apply<'a>(&self, inputs: impl Into<Inputs<'a>>) -> Result<Mat<f64>> {
        let inputs = inputs.into();
        self.apply_to(inputs, &Vec::from_iter(0..inputs.x.nrows()))
    }

    /// The features of some of the rows.
    ///
    /// # Errors
    /// As [`FeatureMap::apply`].
    pub fn apply_to(&self, inputs: Inputs<'_>, rows: &[usize]) -> Result<Mat<f64>> {
        Ok(Features::new(self.clone(), inputs)?.rows(rows, &self.lag_fill))
    }

    /// The names and roles of the inputs.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The categorical inputs, with their levels.
    pub fn categories(&self) -> &[Category] {
        &self.categories
    }

    /// What lags hold before a run's start: the training means. It is empty without lags.
    pub fn lag_fill(&self) -> &[f64] {
        &self.lag_fill
    }

    /// The same map, with another fill.
    pub fn with_lag_fill(&self, lag_fill: Vec<f64>) -> Self {
        Self { lag_fill, ..self.clone() }
    }

    /// The number of inputs.
    pub fn n_inputs(&self) -> usize {
        self.roles.len()
    }

    /// Whether the features are the inputs themselves.
    pub fn is_identity(&self) -> bool {
        self.categories.is_empty() && self.schema.steps.is_empty()
    }

    /// For each feature: its column before lags, and the position of its lag in the list.
    fn layout(&self) -> impl Iterator<Item = (usize, Option<usize>)> {
        let count = self.schema.lags().map(<[usize]>::len);
        self.columns.iter().enumerate().flat_map(move |(column, &(input, _))| {
            let count = self.roles[input].and(count);
            (0..count.unwrap_or(1)).map(move |k| (column, count.map(|_| k)))
        })
    }

    /// The number of features.
    pub fn n_features(&self) -> usize {
        self.layout().count()
    }

    /// The input that each feature comes from.
    pub fn sources(&self) -> Vec<usize> {
        self.layout().map(|(column, _)| self.columns[column].0).collect()
    }

    /// For each feature, the number of its block in [`FeatureMap::block_names`]; none for a covariate.
    pub fn blocks(&self) -> Vec<Option<usize>> {
        self.sources().into_iter().map(|input| self.roles[input]).collect()
    }

    /// The schema's blocks, and then "other" if some inputs are in none.
    pub fn block_names(&self) -> Vec<String> {
        let rest = self.roles.contains(&Some(self.schema.blocks.len())).then(|| "other".into());
        self.schema.blocks.iter().map(|block| block.name.clone()).chain(rest).collect()
    }

    /// A name for each feature, such as `site=north` or `dose lag 2`.
    pub fn names(&self) -> Vec<String> {
        let lags = self.schema.lags().unwrap_or_default();
        let name = |(column, lag): (usize, Option<usize>)| {
            self.column_name(column) + &lag.map_or(String::new(), |k| format!(" lag {}", lags[k]))
        };
        self.layout().map(name).collect()
    }

    /// The name of a column of [`Features::before_lags`].
    pub fn column_name(&self, column: usize) -> String {
        let (input, level) = self.columns[column];
        let level = level.zip(self.category(input)).map(|(l, category)| &category.levels[l]);
        self.schema.input_name(input) + &level.map_or(String::new(), |level| format!("={level}"))
    }

    fn category(&self, input: usize) -> Option<&Category> {
        let found = self.categories.binary_search_by_key(&input, |category| category.column);
        found.ok().map(|k| &self.categories[k])
    }

    pub(crate) fn check_fill(&self) -> bool {
        let needed = self.schema.lags().map_or(0, |_| self.columns.len());
        self.lag_fill.len() == needed && self.lag_fill.iter().all(|mean| mean.is_finite())
    }

    fn before_lags(&self, inputs: Inputs<'_>) -> Result<Mat<f64>> {
        let mut out = zeros(inputs.x.nrows(), self.columns.len());
        let first = |input: usize| self.columns.partition_point(|&(other, _)| other < input);
        let mut blocks = vec![Vec::new(); self.schema.blocks.len() + 1];
        for (input, role) in self.roles.iter().enumerate() {
            match (self.category(input), role) {
                (Some(category), _) => {
                    let levels = self.levels(category, inputs)?.into_iter().enumerate();
                    levels.for_each(|(row, level)| out[(row, first(input) + level)] = 1.0);
                }
                (None, Some(block)) => blocks[*block].push(input),
                (None, None) => out.col_mut(first(input)).copy_from(inputs.x.col(input)),
            }
        }
        let along_rows = self.schema.steps.iter().find(|step| !matches!(step, Step::Lags(_)));
        if let Some(step) = along_rows.filter(|_| blocks.iter().all(Vec::is_empty)) {
            return Err(step.refusal("every input is a covariate or a category"));
        }
        for (k, members) in blocks.iter().enumerate().filter(|(_, members)| !members.is_empty()) {
            let name = match self.schema.blocks.get(k) {
                Some(block) => format!("block {:?}", block.name),
                None if k == 0 => "the inputs".into(),
                None => "the inputs that are in no block".into(),
            };
            let mut steps = self.schema.steps.iter();
            let block = steps.try_fold(select_columns(inputs.x, members), |x, step| {
                spectra::apply(step, x, &name)
            })?;
            for (values, &input) in block.col_iter().zip(members) {
                out.col_mut(first(input)).copy_from(values);
            }
        }
        Ok(out)
    }

    /// Each row's level among those of training.
    fn levels(&self, known: &Category, inputs: Inputs<'_>) -> Result<Vec<usize>> {
        let name = || self.schema.input_name(known.column);
        let given = inputs.categories.iter().find(|given| given.column == known.column);
        let problem = || "is categorical in the model, but is given as numbers".into();
        let given = given.ok_or_else(|| ModelError::Role { name: name(), problem: problem() })?;
        let level = |(row, &code): (usize, &f64)| {
            let level = &given.levels[code as usize];
            let new = |_| ModelError::NewLevel { row: row + 1, name: name(), level: level.clone() };
            known.levels.binary_search(level).map_err(new)
        };
        inputs.x.col(known.column).iter().enumerate().map(level).collect()
    }
}

/// The features of some rows. Lags are formed only as rows are taken, since what fills them depends
/// on the fold.
#[derive(Debug)]
pub struct Features<'a> {
    map: FeatureMap,
    x: MatRef<'a, f64>,
    /// The columns before lags, unless they are the inputs.
    mapped: Option<Mat<f64>>,
    /// For each lag and row, the row that it reads.
    earlier: Vec<Vec<Option<usize>>>,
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
        let mut features = Self::of_checked(map, inputs)?;
        let lags = data.schema().lags().unwrap_or_default().iter().zip(&features.earlier);
        if let Some((lag, _)) = lags.into_iter().find(|(_, rows)| rows.iter().all(Option::is_none))
        {
            let step = Step::Lags(vec![*lag]);
            return Err(step.refusal("no run has that many rows before its last"));
        }
        let rows = Vec::from_iter(0..inputs.x.nrows());
        features.map.lag_fill = features.lag_fill(&rows, &data.relative_weights());
        Ok(features)
    }

    pub(crate) fn new(map: FeatureMap, inputs: Inputs<'a>) -> Result<Self> {
        check_count("columns in x", inputs.x.ncols(), map.n_inputs())?;
        if let Err(twolayer_linalg::LinalgError::NonFinite { row, column, value }) =
            check_finite(inputs.x)
        {
            Err(DesignError::BadValue { name: "x", row, column, value })?;
        }
        inputs.check_labels()?;
        if let Some(extra) = inputs.categories.iter().find(|c| map.category(c.column).is_none()) {
            let problem = "is given as a category, but is a number in the model".into();
            return Err(ModelError::Role { name: map.schema.input_name(extra.column), problem });
        }
        Self::of_checked(map, inputs)
    }

    fn of_checked(map: FeatureMap, inputs: Inputs<'a>) -> Result<Self> {
        let lags = map.schema.lags().unwrap_or_default();
        let unchanged =
            map.categories.is_empty() && map.schema.steps.len() == usize::from(!lags.is_empty());
        let mapped = (!unchanged).then(|| map.before_lags(inputs)).transpose()?;
        let (mut earlier, mut runs) = (vec![Vec::new(); lags.len()], HashMap::new());
        for row in (0..inputs.x.nrows()).filter(|_| !lags.is_empty()) {
            let run: &mut Vec<usize> = runs.entry(inputs.runs.map(|runs| runs[row])).or_default();
            run.push(row);
            for (earlier, &lag) in earlier.iter_mut().zip(lags) {
                earlier.push(run.iter().rev().nth(lag).copied());
            }
        }
        Ok(Self { map, x: inputs.x, mapped, earlier })
    }

    /// The map.
    pub fn map(&self) -> &FeatureMap {
        &self.map
    }

    /// The number of rows.
    pub fn n_rows(&self) -> usize {
        self.x.nrows()
    }

    /// The features without their lags.
    pub fn before_lags(&self) -> MatRef<'_, f64> {
        self.mapped.as_ref().map_or(self.x, Mat::as_ref)
    }

    /// For each feature, the value of its column before lags.
    pub fn with_lags(&self, values: &[f64]) -> Vec<f64> {
        self.map.layout().map(|(column, _)| values[column]).collect()
    }

    /// The rows whose inputs go into the features of a row.
    pub fn rows_read_by(&self, row: usize) -> impl Iterator<Item = usize> {
        self.earlier.iter().filter_map(move |earlier| earlier[row]).chain([row])
    }

    /// What lags hold before a run's start, if these rows are for training. There is a weight for
    /// every row of the data.
    pub fn lag_fill(&self, rows: &[usize], weights: &[f64]) -> Vec<f64> {
        if self.earlier.is_empty() {
            return Vec::new();
        }
        let mut counted = vec![0.0; weights.len()];
        rows.iter().for_each(|&row| counted[row] = weights[row]);
        Standard::new(self.before_lags(), Some(&counted)).means
    }

    /// The features of these rows.
    pub fn rows(&self, rows: &[usize], lag_fill: &[f64]) -> Mat<f64> {
        let source = self.before_lags();
        if self.earlier.is_empty() {
            return select_rows(source, rows);
        }
        let mut out = zeros(rows.len(), self.map.n_features());
        for (feature, (column, lag)) in self.map.layout().enumerate() {
            for (entry, &row) in column_mut(&mut out, feature).iter_mut().zip(rows) {
                let row = lag.map_or(Some(row), |k| self.earlier[k][row]);
                *entry = row.map_or(lag_fill[column], |row| source[(row, column)]);
            }
        }
        out
    }
}
