//! From the user's columns to those that are fitted.

use std::sync::Arc;

use faer::Mat;
use twolayer_linalg::select_columns;
use twolayer_spectral::{Source, Stored};

use crate::error::Result;
use crate::{Category, Covariance, Data, Features, Inputs, ModelError, Schema, Step, spectra};

/// Makes features of inputs: the steps along each row, then a column for each level of a category,
/// then a column for each lag. The features of one input stay side by side, but for those that say
/// that it is missing, which come last.
#[derive(Debug, Clone, PartialEq)]
pub struct FeatureMap {
    schema: Schema,
    /// In the order of their columns, each with its levels sorted.
    categories: Vec<Category>,
    /// For each column before lags, what stands in for the rows before a run's start.
    lag_fill: Vec<f64>,
    /// For each input, its block; none for a covariate.
    roles: Vec<Option<usize>>,
    /// For each column before lags, its input and what it holds of that.
    columns: Vec<(usize, Column)>,
    /// What fills a row's missing inputs from its others, if the training rows had any.
    gap_fill: Option<Arc<Covariance>>,
}

/// What a column holds of its input.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Column {
    Value,
    /// One where it has this level.
    Level(usize),
    /// One where it is missing.
    Absence,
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
                    columns.extend((0..category.levels.len()).map(|l| (input, Column::Level(l))))
                }
                None => columns.push((input, Column::Value)),
            }
        }
        Ok(Self {
            roles: schema.roles(n_inputs)?,
            schema,
            categories,
            lag_fill,
            columns,
            gap_fill: None,
        })
    }

    /// The map of these data.
    ///
    /// # Errors
    /// If a step cannot be applied to them.
    pub fn learn(data: &Data<'_>) -> Result<Self> {
        Ok(Features::of_data(data, None)?.map().clone())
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
        Ok(Features::new(self, inputs)?.rows(rows))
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

    pub(crate) fn with_fills(&self, lag_fill: Vec<f64>, gap_fill: Option<Arc<Covariance>>) -> Self {
        Self { lag_fill, gap_fill, ..self.clone() }
    }

    /// The same map, filling missing inputs by this model of them.
    pub fn with_gap_fill(self, covariance: Covariance) -> Self {
        Self { gap_fill: Some(Arc::new(covariance)), ..self }
    }

    /// The same map, with a column for the absence of each of these inputs.
    ///
    /// # Errors
    /// If it has no fill for them.
    pub fn indicating(mut self, inputs: Vec<usize>) -> Result<Self> {
        let is_filled = |&j: &usize| {
            self.gap_fill.is_some() && j < self.n_inputs() && self.category(j).is_none()
        };
        if !inputs.iter().all(is_filled) {
            return Err(ModelError::Inconsistent("marks of missing inputs"));
        }
        self.columns.retain(|column| column.1 != Column::Absence);
        self.columns.extend(inputs.into_iter().map(|input| (input, Column::Absence)));
        Ok(self)
    }

    /// What fills missing inputs. A map without it refuses them.
    pub fn gap_fill(&self) -> Option<&Covariance> {
        self.gap_fill.as_deref()
    }

    pub(crate) fn shared_gap_fill(&self) -> Option<Arc<Covariance>> {
        self.gap_fill.clone()
    }

    /// The inputs whose absence is a feature.
    pub fn indicated(&self) -> Vec<usize> {
        self.columns
            .iter()
            .filter(|column| column.1 == Column::Absence)
            .map(|column| column.0)
            .collect()
    }

    /// The same map, for outputs with these names.
    pub fn with_output_names(&self, names: Option<Vec<String>>) -> Self {
        let schema = self.schema.clone().with_names(self.schema.input_names.clone(), names);
        Self { schema, ..self.clone() }
    }

    /// The number of inputs.
    pub fn n_inputs(&self) -> usize {
        self.roles.len()
    }

    /// Whether the features are the inputs themselves.
    pub fn is_identity(&self) -> bool {
        self.categories.is_empty() && self.schema.steps.is_empty() && self.gap_fill.is_none()
    }

    /// For each feature: its column before lags, and the position of its lag in the list.
    pub(crate) fn layout(&self) -> impl Iterator<Item = (usize, Option<usize>)> {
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

    /// The features that indicate a level of a category.
    pub fn level_features(&self) -> Vec<usize> {
        let features = self.layout().enumerate();
        features
            .filter(|&(_, (column, _))| matches!(self.columns[column].1, Column::Level(_)))
            .map(|(j, _)| j)
            .collect()
    }

    /// A name for each feature, such as `site=north`, `dose lag 2`, `dose is missing` or `900 after snv`.
    pub fn names(&self) -> Vec<String> {
        let lags = self.schema.lags().unwrap_or_default();
        let steps = Vec::from_iter(self.steps_along_rows().map(Step::to_string)).join(" and ");
        let name = |(column, lag): (usize, Option<usize>)| {
            let (input, kind) = self.columns[column];
            let mut name = self.schema.input_name(input);
            match (kind, self.category(input)) {
                (Column::Level(level), Some(category)) => {
                    name += &format!("={}", category.levels[level])
                }
                (Column::Absence, _) => name += " is missing",
                _ if steps.is_empty() || self.roles[input].is_none() => {}
                _ => name += &format!(" after {steps}"),
            }
            name + &lag.map_or(String::new(), |k| format!(" lag {}", lags[k]))
        };
        self.layout().map(name).collect()
    }

    /// The number of columns before lags.
    pub(crate) fn n_columns(&self) -> usize {
        self.columns.len()
    }

    /// The input of such a column, and what it holds of that.
    pub(crate) fn column(&self, column: usize) -> (usize, Column) {
        self.columns[column]
    }

    pub(crate) fn is_covariate(&self, input: usize) -> bool {
        self.roles[input].is_none()
    }

    pub(crate) fn category(&self, input: usize) -> Option<&Category> {
        let found = self.categories.binary_search_by_key(&input, |category| category.column);
        found.ok().map(|k| &self.categories[k])
    }

    pub(crate) fn check_fill(&self) -> bool {
        let needed = self.schema.lags().map_or(0, |_| self.columns.len());
        self.lag_fill.len() == needed
            && self.lag_fill.iter().all(|mean| mean.is_finite())
            && self.gap_fill.iter().all(|fill| fill.suits(self.n_inputs()))
    }

    pub(crate) fn steps_along_rows(&self) -> impl Iterator<Item = &Step> {
        self.schema.steps.iter().filter(|step| !matches!(step, Step::Lags(_)))
    }

    /// The inputs after the steps along each row, if there are any.
    pub(crate) fn treated(&self, x: Stored<'_>) -> Result<Option<Mat<f64>>> {
        let Some(first_step) = self.steps_along_rows().next() else { return Ok(None) };
        let mut blocks = vec![Vec::new(); self.schema.blocks.len() + 1];
        for (input, role) in self.roles.iter().enumerate() {
            if let (None, Some(block)) = (self.category(input), role) {
                blocks[*block].push(input);
            }
        }
        if blocks.iter().all(Vec::is_empty) {
            return Err(first_step.refusal("every input is a covariate or a category"));
        }
        let Stored::Dense(x) = x else {
            return Err(first_step.refusal(
                "it would fill every cell of sparse inputs; give them as a dense matrix",
            ));
        };
        let mut out = x.to_doubles();
        for (k, members) in blocks.iter().enumerate().filter(|(_, members)| !members.is_empty()) {
            let name = match self.schema.blocks.get(k) {
                Some(block) => format!("block {:?}", block.name),
                None if k == 0 => "the inputs".into(),
                None => "the inputs that are in no block".into(),
            };
            let block = self
                .steps_along_rows()
                .try_fold(select_columns(out.as_ref(), members), |x, step| {
                    spectra::apply(step, x, &name)
                })?;
            for (values, &input) in block.col_iter().zip(members) {
                out.col_mut(input).copy_from(values);
            }
        }
        Ok(Some(out))
    }

    /// Each row's level among those of training.
    pub(crate) fn levels(&self, known: &Category, inputs: Inputs<'_>) -> Result<Vec<usize>> {
        let name = || self.schema.input_name(known.column);
        let given = inputs.categories.iter().find(|given| given.column == known.column);
        let problem = || "is categorical in the model, but is given as numbers".into();
        let given = given.ok_or_else(|| ModelError::Role { name: name(), problem: problem() })?;
        let level = |(row, code): (usize, f64)| {
            let level = given.level(code);
            let new = |_| ModelError::NewLevel { row: row + 1, name: name(), level: level.into() };
            known.levels.binary_search_by(|known| known.as_str().cmp(level)).map_err(new)
        };
        inputs.x.column(known.column).into_iter().enumerate().map(level).collect()
    }
}
