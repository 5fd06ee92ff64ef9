//! The sets of rows that a test takes as independent.

use std::ops::Range;

use faer::Mat;
use twolayer_linalg::{column, evenly};
use twolayer_model::counted;
use twolayer_resampling::{Doubt, Split, gathered, numbered};

use super::level::Level;
use super::{NoTest, Tested, Tests};

/// With fewer independent units, no p-value could be small.
const LEAST_UNITS: usize = 10;
/// More units than this are merged where a test works on their pairs.
const MOST_UNITS: usize = 100;
/// A series is cut into one of these numbers of stretches: the most for which each is so many
/// times as long as its memory. The fewest need only this share more than it.
const STRETCHES: [usize; 8] = [MOST_UNITS, 70, 50, 35, 25, 18, 13, LEAST_UNITS];
const MEMORIES_PER_STRETCH: f64 = 4.0;
const LEAST_MEMORIES: f64 = 1.25;
/// The memory is this quantile of that of so many columns.
const MEMORY_QUANTILE: f64 = 0.9;
const MEMORY_COLUMNS: usize = 256;
/// Columns drift if their mean memory is beyond what chance gives, and still grows so many times
/// from the halves of the longest stretches to the whole ones. Without any forgetting it doubles.
const DRIFTING_MEMORY: f64 = 2.5;
const DRIFTING_GROWTH: f64 = 1.6;
/// Within runs, a stretch needs only this many, so that a run's mean rests on several of them.
const MEMORIES_WITHIN_RUNS: f64 = 2.5;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// Single rows of equal weight, which any order may serve as well.
    AlikeRows,
    Rows,
    Groups,
    /// Consecutive rows. Only neighbouring stretches depend on each other.
    Stretches,
}

#[derive(Clone)]
pub(super) struct Units {
    pub(super) kind: Kind,
    /// The rows of the data, unit by unit.
    pub(super) rows: Vec<usize>,
    /// The places of each unit among those.
    pub(super) places: Vec<Range<usize>>,
    /// If the stretches lie within a few runs: the run of each of the rows.
    pub(super) runs: Option<Vec<usize>>,
    /// How many times as long as the rows' memory a stretch is; zero for other units.
    memories: f64,
}

impl Units {
    pub(super) fn new(tests: &Tests<'_>, rows: Vec<usize>) -> Tested<Self> {
        let structure = tests.structure;
        let sets = match &structure.groups {
            Some(groups) => gathered(&rows, |row| groups[row]),
            None => rows.iter().map(|&row| vec![row]).collect(),
        };
        let reach =
            tests.x.map().schema().lags().and_then(|lags| lags.iter().copied().max()).unwrap_or(0);
        let is_ordered =
            structure.split != Split::Random || matches!(structure.doubt, Some(Doubt::Runs(_)));
        let (has_groups, are_few) = (structure.groups.is_some(), sets.len() < LEAST_UNITS);
        if has_groups && are_few && (reach > 0 || is_ordered) {
            let runs = numbered(
                sets.iter().enumerate().flat_map(|(run, set)| set.iter().map(move |_| run)),
            );
            let single = Vec::from_iter(sets.concat().into_iter().map(|row| vec![row]));
            return Self::stretches(tests, &single, Some(runs), reach);
        }
        if are_few {
            let noun = if has_groups { "independent groups" } else { "rows" };
            return Err(NoTest::TooFew { noun, found: sets.len(), needed: LEAST_UNITS });
        }
        let are_alike = rows.iter().all(|&row| tests.weights[row] == tests.weights[rows[0]]);
        match has_groups {
            _ if is_ordered || (reach > 0 && tests.x.runs().is_none()) => {
                Self::stretches(tests, &sets, None, reach)
            }
            true => Ok(Self::of_sets(Kind::Groups, &sets)),
            false => Ok(Self::of_sets(if are_alike { Kind::AlikeRows } else { Kind::Rows }, &sets)),
        }
    }

    fn of_sets(kind: Kind, sets: &[Vec<usize>]) -> Self {
        let places =
            sets.iter().scan(0, |end, set| Some(std::mem::replace(end, *end + set.len())..*end));
        Self { kind, rows: sets.concat(), places: places.collect(), runs: None, memories: 0.0 }
    }

    /// Consecutive sets of rows, joined into stretches. Lags reach over so many rows.
    fn stretches(
        tests: &Tests<'_>,
        sets: &[Vec<usize>],
        runs: Option<Vec<usize>>,
        reach: usize,
    ) -> Tested<Self> {
        let (rows, (held, tested)) = (sets.concat(), tests.features_by(|block| block.is_some()));
        let level = Level::new(tests, &rows, &held, runs.as_deref())?;
        let x = level
            .features(&Vec::from_iter(evenly(tested.len(), MEMORY_COLUMNS).map(|k| tested[k])));
        let y = level.outputs(&Vec::from_iter(evenly(tests.y.ncols(), MEMORY_COLUMNS)))?;
        let cut_into = |count: usize| {
            let joined = (0..count)
                .map(|k| sets[k * sets.len() / count..(k + 1) * sets.len() / count].concat());
            Self::of_sets(Kind::Stretches, &Vec::from_iter(joined))
        };
        // Noise on top of a drift makes the memory look short, though the drift never forgets.
        let [longest, halves] = [LEAST_UNITS, 2 * LEAST_UNITS].map(cut_into);
        let drifts = |columns: &Mat<f64>| {
            let [whole, half] =
                [&longest, &halves].map(|units| units.memories(columns).iter().sum::<f64>());
            whole > DRIFTING_GROWTH * half && whole > DRIFTING_MEMORY * columns.ncols() as f64
        };
        if drifts(&x) && drifts(&y) {
            return Err(NoTest::SlowSeries);
        }
        for count in STRETCHES.into_iter().filter(|&count| count <= sets.len()) {
            let units = cut_into(count);
            // A product of an input and an output forgets as soon as either does.
            let memory = units.memory(&x).max(reach as f64 + 1.0).min(units.memory(&y));
            let needed = match (count, &runs) {
                (LEAST_UNITS, _) => LEAST_MEMORIES,
                (_, Some(_)) => MEMORIES_WITHIN_RUNS,
                (_, None) => MEMORIES_PER_STRETCH,
            };
            let memories = (rows.len() / count) as f64 / memory;
            if memories >= needed {
                return Ok(Self { runs, memories, ..units });
            }
        }
        Err(NoTest::SlowSeries)
    }

    /// How many rows of a slow one of these columns, whose norms are one, count as one independent row.
    fn memory(&self, columns: &Mat<f64>) -> f64 {
        let mut memories = self.memories(columns);
        memories.sort_unstable_by(f64::total_cmp);
        memories.get((MEMORY_QUANTILE * memories.len() as f64) as usize).copied().unwrap_or(1.0)
    }

    /// The same for each of them.
    fn memories(&self, columns: &Mat<f64>) -> Vec<f64> {
        let of_column = |j: usize| {
            let sums = self
                .places
                .iter()
                .map(|places| column(columns, j)[places.clone()].iter().sum::<f64>());
            sums.map(|sum| sum * sum).sum::<f64>() * self.count() as f64 / (self.count() - 1) as f64
        };
        (0..columns.ncols()).map(of_column).collect()
    }

    pub(super) fn count(&self) -> usize {
        self.places.len()
    }

    /// The same rows in few enough units to work on their pairs. Unions of independent units are
    /// independent too.
    pub(super) fn merged(&self) -> Self {
        if self.count() <= MOST_UNITS {
            return self.clone();
        }
        let mut sets = vec![Vec::new(); MOST_UNITS];
        for (k, places) in self.places.iter().enumerate() {
            sets[k % MOST_UNITS].extend(&self.rows[places.clone()]);
        }
        Self::of_sets(self.kind, &sets)
    }

    /// The same with each stretch cut in two, if the halves are still as long as the rows' memory.
    pub(super) fn halved(&self) -> Self {
        if self.memories < 2.0 * LEAST_MEMORIES {
            return self.clone();
        }
        let halves = |&Range { start, end }: &Range<usize>| {
            [start..start.midpoint(end), start.midpoint(end)..end]
        };
        let places = self.places.iter().flat_map(halves).filter(|half| !half.is_empty()).collect();
        Self { places, memories: self.memories / 2.0, ..self.clone() }
    }

    /// The units that may depend on this one, with itself.
    pub(super) fn near(&self, unit: usize) -> Range<usize> {
        let reach = usize::from(self.kind == Kind::Stretches);
        unit.saturating_sub(reach)..self.count().min(unit + reach + 1)
    }

    /// The places of the rows of some consecutive units.
    pub(super) fn span(&self, units: Range<usize>) -> Range<usize> {
        self.places[units.start].start..self.places[units.end - 1].end
    }

    pub(super) fn describe(&self) -> String {
        match self.kind {
            Kind::AlikeRows | Kind::Rows => counted(self.count(), "row"),
            Kind::Groups => counted(self.count(), "group"),
            Kind::Stretches => {
                let within = if self.runs.is_some() { ", with a mean for each run" } else { "" };
                format!(
                    "{} stretches of about {} rows{within}",
                    self.count(),
                    self.rows.len() / self.count()
                )
            }
        }
    }
}
