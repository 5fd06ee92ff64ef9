//! The shortest tree that joins some points. Cutting its longest edges leaves their clusters.

use faer::Mat;
use twolayer_linalg::{column, column_mut, gram};

use crate::constants::EDGES_BELOW_GAP;
use crate::labels::numbered;

/// Squared distances below this share of the points' mean square are rounding.
const ROUNDING: f64 = 1e-12;

/// The squared distances between the rows of a matrix.
pub(super) fn distances(points: &Mat<f64>) -> Mat<f64> {
    let mut distances = gram(points.transpose());
    let sizes = Vec::from_iter(distances.diagonal().column_vector().iter().copied());
    let floor = ROUNDING * sizes.iter().sum::<f64>() / sizes.len() as f64 + f64::MIN_POSITIVE;
    for (j, size) in sizes.iter().enumerate() {
        for (entry, other) in column_mut(&mut distances, j).iter_mut().zip(&sizes) {
            let distance = size + other - 2.0 * *entry;
            *entry = if distance > floor { distance } else { floor };
        }
    }
    distances
}

pub(super) struct SpanningTree {
    /// Each point but the first, in the order in which it joined.
    edges: Vec<Edge>,
}

#[derive(Clone, Copy)]
struct Edge {
    point: usize,
    /// The earlier point that it is joined to.
    parent: usize,
    /// Squared.
    length: f64,
}

/// A range of squared lengths in which the tree has no edge.
#[derive(Clone, Copy)]
pub(super) struct Gap {
    pub(super) below: f64,
    pub(super) above: f64,
}

impl Gap {
    pub(super) fn width(self) -> f64 {
        self.above / self.below
    }
}

impl SpanningTree {
    /// Prim's algorithm on squared distances.
    pub(super) fn new(distances: &Mat<f64>) -> Self {
        let unjoined = |point| Edge { point, parent: 0, length: f64::INFINITY };
        let mut waiting = Vec::from_iter((1..distances.nrows()).map(unjoined));
        let (mut edges, mut latest) = (Vec::new(), 0);
        while !waiting.is_empty() {
            let from_latest = column(distances, latest);
            let (mut nearest, mut least) = (0, f64::INFINITY);
            for (k, edge) in waiting.iter_mut().enumerate() {
                if from_latest[edge.point] < edge.length {
                    (edge.parent, edge.length) = (latest, from_latest[edge.point]);
                }
                if edge.length < least {
                    (nearest, least) = (k, edge.length);
                }
            }
            edges.push(waiting.swap_remove(nearest));
            latest = edges[edges.len() - 1].point;
        }
        Self { edges }
    }

    /// The gaps of at least this width, from the longest edges down.
    pub(super) fn gaps(&self, width: f64) -> Vec<Gap> {
        let mut lengths = Vec::from_iter(self.edges.iter().map(|edge| edge.length));
        lengths.sort_by(f64::total_cmp);
        let pairs = lengths.windows(2).skip(EDGES_BELOW_GAP - 1).rev();
        let gaps = pairs.map(|pair| Gap { below: pair[0], above: pair[1] });
        gaps.filter(|gap| gap.width() >= width).collect()
    }

    /// The two points of each of the shortest edges above the gap, up to so many.
    pub(super) fn pairs_above(&self, gap: Gap, most: usize) -> Vec<[usize; 2]> {
        let mut edges = Vec::from_iter(self.edges.iter().filter(|edge| edge.length > gap.below));
        edges.sort_by(|a, b| a.length.total_cmp(&b.length));
        edges.into_iter().take(most).map(|edge| [edge.point, edge.parent]).collect()
    }

    /// A number for each point, which is shared by those that the edges below the gap join.
    pub(super) fn parts(&self, gap: Gap) -> Vec<usize> {
        let mut roots = Vec::from_iter(0..=self.edges.len());
        for edge in self.edges.iter().filter(|edge| edge.length <= gap.below) {
            roots[edge.point] = roots[edge.parent];
        }
        numbered(roots)
    }
}
