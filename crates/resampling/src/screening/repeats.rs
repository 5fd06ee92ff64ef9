//! Rows that are repeats of one sample. One of them left in training rewards memorising.

use faer::Mat;
use rand::seq::index;
use twolayer_linalg::{column, copy, stream};
use twolayer_spectral::Source;

use super::columns::fold_columns;
use super::sketch::{distance, identities, points};
use super::spanning_tree::{Gap, SpanningTree, distances};
use crate::Table;
use crate::constants::{
    CLUSTER_GAP, DESIGN_STEP, EDGES_BELOW_GAP, LARGEST_CLUSTER, LARGEST_SAMPLE, MEMORABLE_CLUSTERS,
    MEMORABLE_SAMPLES, MIN_CLUSTERS, MIN_COPIED_SAMPLES, MIN_SAMPLES, MIN_SCREENED_ROWS, WIDE_GAP,
};
use crate::labels::{count, numbered, sizes};

/// Distances are measured among this many rows, or 8√n if that is more. If every row has a twin,
/// 32 pairs of twins are then among them.
const PROBED_ROWS: usize = 256;
const COMPARED_PAIRS: usize = 16;

/// Each of these has a number for every active row.
#[derive(Default)]
pub(super) struct Repeats {
    /// Where the rows are plainly repeats of many samples.
    pub(super) samples: Option<Vec<usize>>,
    /// Where they form clusters that could be samples or classes.
    pub(super) clusters: Option<Vec<usize>>,
}

pub(super) fn find(table: &Table<'_>) -> Repeats {
    if table.active.len() < MIN_SCREENED_ROWS {
        return Repeats { samples: copies(table), clusters: None };
    }
    let probe = Probe::new(table);
    let mut found = Repeats::default();
    let mut n_levels = 0;
    for gap in probe.tree.gaps(CLUSTER_GAP) {
        let probed_parts = probe.tree.parts(gap);
        let sizes = sizes(&probed_parts);
        let largest = sizes.iter().max().map_or(0.0, |&size| size as f64 / probe.len() as f64);
        let may_be_samples = gap.width() >= WIDE_GAP && sizes.len() >= MIN_SAMPLES;
        let most_clusters = (MEMORABLE_CLUSTERS * table.capacity).min(2 * probe.len() / 3);
        let may_be_clusters =
            (MIN_CLUSTERS..=most_clusters).contains(&sizes.len()) && found.clusters.is_none();
        if !(may_be_samples || may_be_clusters)
            || largest > LARGEST_CLUSTER
            || probe.is_a_design(gap)
        {
            continue;
        }
        // A finer gap that leaves most levels whole shows those levels again.
        if 2 * sizes.len() <= 3 * n_levels {
            continue;
        }
        // The probe is asked first, since extending its parts to all rows can split a wide one.
        if are_levels(table, &probe.rows, &probed_parts) {
            n_levels = sizes.len();
            continue;
        }
        let Some(parts) = probe.parts_of_all_rows(gap) else { break };
        if probe.len() < parts.len() && are_levels(table, &table.active, &parts) {
            continue;
        }
        if may_be_samples {
            found.samples = as_samples(table, &parts, MIN_SAMPLES);
            break;
        }
        found.clusters = Some(parts);
    }
    found.samples = found.samples.or_else(|| probe.scans()).or_else(|| copies(table));
    found.clusters.take_if(|clusters| found.samples.as_ref() == Some(clusters));
    found
}

/// The samples, if some rows are exact copies of others in both inputs and outputs.
pub(super) fn copies(table: &Table<'_>) -> Option<Vec<usize>> {
    let outputs = identities(&table.y, &table.active);
    if count(&outputs) == outputs.len() {
        return None;
    }
    let parts = numbered(identities(table.x, &table.active).into_iter().zip(outputs));
    as_samples(table, &parts, MIN_COPIED_SAMPLES)
        .filter(|_| !are_levels(table, &table.active, &parts))
}

/// The parts as samples, if there are enough to deal and few enough to memorise.
fn as_samples(table: &Table<'_>, parts: &[usize], least: usize) -> Option<Vec<usize>> {
    let sizes = sizes(parts);
    if !(least..=most_samples(table)).contains(&sizes.len()) {
        return None;
    }
    let largest = (LARGEST_SAMPLE * parts.len() as f64).max(4.0);
    let label = |(i, &part): (usize, &usize)| (part, (sizes[part] as f64 > largest).then_some(i));
    let samples = numbered(parts.iter().enumerate().map(label));
    (count(&samples) < parts.len()).then_some(samples)
}

fn most_samples(table: &Table<'_>) -> usize {
    MEMORABLE_SAMPLES.saturating_mul(table.capacity)
}

/// Whether the parts of these rows are the levels of a category among the inputs or the outputs.
/// Holding one out would then remove its column.
fn are_levels(table: &Table<'_>, rows: &[usize], parts: &[usize]) -> bool {
    let n_parts = count(parts);
    let of_inputs = indicators(table.x, rows, parts);
    let declared = of_inputs.iter().filter(|j| table.levels.binary_search(j).is_ok()).count();
    // Lines of a crop have private markers too, but many each, or among many that they share.
    let is_one_each = |found: usize, others: usize| {
        (n_parts.div_ceil(2)..=n_parts).contains(&found) && others <= 2 * found
    };
    2 * declared >= n_parts
        || is_one_each(of_inputs.len(), table.inputs().two_valued.len())
        || is_one_each(indicators(&table.y, rows, parts).len(), 0)
}

/// The columns that have one value in one part, and another in all other rows.
fn indicators(source: &dyn Source, rows: &[usize], parts: &[usize]) -> Vec<usize> {
    let found = fold_columns(source, rows, Vec::new, |found, j, values| {
        let Some(other) = values.iter().position(|&value| value != values[0]) else { return };
        let marks = |inside: usize, outside: usize| {
            let expected = |part| values[if part == parts[inside] { inside } else { outside }];
            values.iter().zip(parts).all(|(&value, &part)| value == expected(part))
        };
        found.extend((marks(0, other) || marks(other, 0)).then_some(j));
    });
    found.concat()
}

/// A random sample of the rows, with the distances between their inputs.
struct Probe<'a> {
    table: &'a Table<'a>,
    rows: Vec<usize>,
    /// Their positions among the active rows.
    positions: Vec<usize>,
    distances: Mat<f64>,
    tree: SpanningTree,
}

impl<'a> Probe<'a> {
    fn new(table: &'a Table<'a>) -> Self {
        let n = table.active.len();
        // Among s samples, a probe of 8√s rows holds about 32 pairs of repeats.
        let size = PROBED_ROWS.max(8 * n.min(2 * most_samples(table)).isqrt()).min(n);
        let mut positions = index::sample(&mut stream(0, 0), n, size).into_vec();
        positions.sort_unstable();
        let rows = Vec::from_iter(positions.iter().map(|&i| table.active[i]));
        let distances = distances(&points(table.x, &rows, &table.inputs().plain));
        Self { table, rows, positions, tree: SpanningTree::new(&distances), distances }
    }

    fn len(&self) -> usize {
        self.positions.len()
    }

    /// Whether the nearest parts mostly differ in a single setting. Runs of a design do, and so do
    /// discrete rows, which then are also equal by chance.
    fn is_a_design(&self, gap: Gap) -> bool {
        let pairs = self.tree.pairs_above(gap, COMPARED_PAIRS);
        let are_neighbours = |pair: &&[usize; 2]| {
            let rows = self.table.x.rows(&pair.map(|k| self.rows[k]));
            rows.col_iter().filter(|values| values[0] != values[1]).count() <= DESIGN_STEP
        };
        2 * pairs.iter().filter(are_neighbours).count() > pairs.len()
    }

    /// The parts that a gap leaves of all active rows, unless they are too many to matter.
    fn parts_of_all_rows(&self, gap: Gap) -> Option<Vec<usize>> {
        let (table, n) = (self.table, self.table.active.len());
        if self.len() == n {
            return Some(self.tree.parts(gap)).filter(|parts| count(parts) <= most_samples(table));
        }
        // Each row joins the first leader within reach, or becomes one. Sorting by one coordinate
        // leaves few to try.
        let points = copy(points(table.x, &table.active, &table.inputs().plain).transpose());
        let reach = (gap.below * gap.above).sqrt();
        let mut order = Vec::from_iter(0..n);
        order.sort_by(|&a, &b| points[(0, a)].total_cmp(&points[(0, b)]));
        let (mut leaders, mut parts) = (Vec::new(), vec![0; n]);
        for i in order {
            let may_be_near = |&k: &usize| (points[(0, i)] - points[(0, k)]).powi(2) <= reach;
            let mut candidates = leaders.iter().copied().rev().take_while(may_be_near);
            parts[i] = candidates.find(|&k| distance(&points, i, k, reach) <= reach).unwrap_or(i);
            leaders.extend((parts[i] == i).then_some(i));
            if leaders.len() > most_samples(table) {
                return None;
            }
        }
        Some(numbered(parts))
    }

    /// The samples, where noisy scans leave no gap but share their reference values. Equal values
    /// alone prove nothing: most rows must also lie nearer to those than to any other row.
    fn scans(&self) -> Option<Vec<usize>> {
        let ties = identities(&self.table.y, &self.table.active);
        let samples = as_samples(self.table, &ties, MIN_SAMPLES)?;
        let probed = Vec::from_iter(self.positions.iter().map(|&i| samples[i]));
        let is_with_its_ties = |a: usize| {
            let others =
                || (0..self.len()).zip(column(&self.distances, a)).filter(|pair| pair.0 != a);
            let tied = Vec::from_iter(
                others().filter(|&(b, _)| probed[b] == probed[a]).map(|pair| pair.1),
            );
            let mean = tied.iter().copied().sum::<f64>() / tied.len() as f64;
            let is_farther =
                |(b, &distance): (usize, &f64)| probed[b] == probed[a] || distance > mean;
            (!tied.is_empty()).then(|| others().all(is_farther))
        };
        let verdicts = Vec::from_iter((0..self.len()).filter_map(is_with_its_ties));
        let agreeing = verdicts.iter().filter(|&&agrees| agrees).count();
        let is_plain = agreeing >= 2 * EDGES_BELOW_GAP && 2 * agreeing > verdicts.len();
        (is_plain && !are_levels(self.table, &self.table.active, &ties)).then_some(samples)
    }
}
