//! The tests of a study, with the design that a fit to it would have.

use faer::Mat;
use twolayer_assess::{RankTest, Tested, Tests, q_values};
use twolayer_model::{Data, ModelError};
use twolayer_resampling::{Doubt, Structure};

use crate::error::Result;
use crate::monitor::Watch;
use crate::screening::Findings;
use crate::study::Study;
use crate::{Monitor, Tuned, Tuner, TuningError};

/// One kind of test.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "each names a field of `Significance`")]
pub enum Test {
    Rank,
    Outputs,
    Blocks,
    Inputs,
}

impl Test {
    /// All of them.
    pub const ALL: [Self; 4] = [Self::Rank, Self::Outputs, Self::Blocks, Self::Inputs];
}

/// What the tests find. A test that has not been run is none, and one that has no valid form says why.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Significance {
    /// The level at which factors and discoveries are counted.
    pub level: f64,
    /// The sets of rows that are taken as independent, in words.
    pub units: Option<Tested<String>>,
    /// See [`Tests::rank`].
    pub rank: Option<Tested<RankTest>>,
    /// See [`Tests::outputs`].
    pub outputs: Option<Tested<Vec<f64>>>,
    /// See [`Tests::blocks`].
    pub blocks: Option<Vec<(String, Tested<Vec<f64>>)>>,
    /// See [`Tests::inputs`].
    pub inputs: Option<Tested<Vec<f64>>>,
    /// What the user should know.
    pub notes: Vec<String>,
}

impl Significance {
    /// Before any test.
    ///
    /// # Errors
    /// If the level is not between 0 and 1.
    pub fn at(level: f64) -> Result<Self> {
        if !(level > 0.0 && level < 1.0) {
            return Err(TuningError::Conflict(format!(
                "the level is {level}; it must be between 0 and 1, such as 0.05"
            )));
        }
        Ok(Self {
            level,
            units: None,
            rank: None,
            outputs: None,
            blocks: None,
            inputs: None,
            notes: Vec::new(),
        })
    }

    /// The positions of the p-values that are discoveries: their q-values are within the level.
    pub fn discoveries(&self, p_values: &[f64]) -> Vec<usize> {
        let q_values = q_values(p_values);
        (0..q_values.len()).filter(|&j| q_values[j] <= self.level).collect()
    }

    fn has(&self, test: Test) -> bool {
        match test {
            Test::Rank => self.rank.is_some(),
            Test::Outputs => self.outputs.is_some(),
            Test::Blocks => self.blocks.is_some(),
            Test::Inputs => self.inputs.is_some(),
        }
    }
}

fn tests<'t>(study: &'t Study<'_>, structure: &'t Structure) -> Tests<'t> {
    let Study { features, y, has_gaps, score_weights, treatment, .. } = study;
    Tests {
        x: features,
        y: *y,
        has_gaps: *has_gaps,
        weights: score_weights,
        structure,
        seed: treatment.seed,
    }
}

impl Tuner {
    /// Runs every test. The method plays no part in them; the groups, the split and the schema do.
    ///
    /// # Errors
    /// As [`Significance::at`] and [`Tuner::test`].
    pub fn significance(
        &self,
        data: &Data<'_>,
        level: f64,
        monitor: Monitor<'_>,
    ) -> Result<Significance> {
        let mut found = Significance::at(level)?;
        self.test(data, &Test::ALL, &mut found, monitor).map(|()| found)
    }

    /// Runs those of these tests that `found` lacks.
    ///
    /// # Errors
    /// If a fit would refuse the data, or the monitor breaks.
    pub fn test(
        &self,
        data: &Data<'_>,
        wanted: &[Test],
        found: &mut Significance,
        monitor: Monitor<'_>,
    ) -> Result<()> {
        let wanted = Vec::from_iter(wanted.iter().copied().filter(|&test| !found.has(test)));
        if wanted.is_empty() && found.units.is_some() {
            return Ok(());
        }
        let (features, watch) = (self.features(data)?, Watch::new(monitor));
        let study = self.study((data, &features), &watch).screened(data);
        study.check_outputs()?;
        let structure = self.resampling.structure(&study.table);
        let tests = tests(&study, &structure);
        let clusters = matches!(structure.doubt, Some(Doubt::Clusters(_))).then_some(
            "the rows form a few tight clusters, and are tested as independent; if each cluster is one sample or batch, give it as a group",
        );
        found.notes = Findings::new(&study, data)?.notes(data.labels());
        found.notes.extend(clusters.map(String::from));
        found.units.get_or_insert_with(|| tests.units());
        watch.stage("testing", wanted.len())?;
        for test in wanted {
            match test {
                Test::Rank => found.rank = Some(tests.rank()),
                Test::Outputs => found.outputs = Some(tests.outputs()),
                Test::Blocks => found.blocks = Some(tests.blocks()),
                Test::Inputs => found.inputs = Some(tests.inputs()),
            }
            watch.step()?;
        }
        Ok(())
    }

    /// About how many bytes the tests need beyond the data.
    pub fn memory_for_tests(data: &Data<'_>) -> f64 {
        let [n, d, m] =
            [data.y().nrows(), data.n_features(), data.y().ncols()].map(|size| size as f64);
        8.0 * (3.0 * n * (n.min(d) + n.min(m)) + 4.0 * n.min(d.max(m)).powi(2))
    }

    /// As [`Tuner::fit_data`], for the fit that goes with the tests. Blocks that the method has no
    /// use for are there for the tests alone.
    ///
    /// # Errors
    /// As [`Tuner::fit_data`].
    pub fn fit_beside_tests<'a>(
        &self,
        data: &Data<'a>,
        monitor: Monitor<'_>,
    ) -> Result<(Tuned, Data<'a>)> {
        let mut schema = data.schema().clone();
        if self.check_blocks(&schema).is_err() {
            schema.blocks.clear();
        }
        let data = data.clone().with_schema(schema)?;
        Ok((self.fit_data(&data, monitor)?, data))
    }
}

impl Tuned {
    /// The tests of the rank, for the rows and the design of this fit.
    ///
    /// # Errors
    /// If the data are not those of the fit, or it had no folds.
    pub fn rank_test(&self, data: &Data<'_>) -> Result<Tested<RankTest>> {
        let folds = self.folds.as_ref().ok_or(ModelError::NotCalibrated)?;
        let (features, watch) = (self.plan.features(data)?, Watch::new(crate::UNWATCHED));
        Ok(tests(&self.plan.study((data, &features), folds, &watch)?, folds.structure()).rank())
    }

    /// The spread of each coefficient over new samples, by the jackknife over the folds. There is
    /// none with fewer than two folds.
    ///
    /// # Errors
    /// If the data are not those of the fit, or the monitor breaks.
    pub fn coefficient_stderrs(
        &self,
        data: &Data<'_>,
        monitor: Monitor<'_>,
    ) -> Result<Option<Mat<f64>>> {
        self.folds
            .as_ref()
            .map_or(Ok(None), |folds| self.plan.coefficient_stderrs(data, folds, monitor))
    }
}
