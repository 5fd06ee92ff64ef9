//! XWᵀWXᵀ of a fold's rows, for as little as the products that all folds share allow.

use faer::Mat;
use twolayer_linalg::{
    add_lower_product, column, column_mut, copy, multiply_add, scale_columns, scaled_rows, spread,
    zeros,
};

use crate::layer::average;
use crate::{Layer, Moments};

/// With more blocks than this, their kernels are not kept apart.
const MAX_BLOCKS: usize = 8;
/// Inputs are read this many at a time.
const PANEL_COLUMNS: usize = 256;
/// With so many inputs for each row, so many parts of them are summed side by side.
const WIDE: usize = 4;
const PARTS: usize = 2;

/// The inner products of centred rows, behind some layers.
#[derive(Default)]
pub(crate) struct Kernels {
    /// For each row of the data, its place in the matrices.
    places: Vec<usize>,
    /// The inputs of each block.
    blocks: Vec<Vec<usize>>,
    known: Vec<Known>,
}

/// The kernel of each block behind one diagonal layer.
struct Known {
    variances: Vec<f64>,
    by_block: Vec<Triangle>,
}

/// A symmetric matrix in half the memory: each column from the diagonal down.
struct Triangle(Vec<Vec<f64>>);

impl Triangle {
    fn of_lower(matrix: &Mat<f64>) -> Self {
        Self((0..matrix.ncols()).map(|j| column(matrix, j)[j..].to_vec()).collect())
    }

    /// Adds a multiple of its entries in these rows and columns, which are in order.
    fn add_to(&self, products: &mut Products, multiple: f64, training: &[usize], test: &[usize]) {
        let add = |to: &mut [f64], places: &[usize], place: usize| {
            let known = &self.0[place];
            to.iter_mut().zip(places).for_each(|(entry, &i)| *entry += multiple * known[i - place]);
        };
        for (k, &place) in training.iter().enumerate() {
            add(&mut column_mut(&mut products.training, k)[k..], &training[k..], place);
            let later = test.partition_point(|&other| other < place);
            add(&mut column_mut(&mut products.test, k)[later..], &test[later..], place);
        }
        for (k, &place) in test.iter().enumerate() {
            let (later, known) =
                (training.partition_point(|&other| other <= place), &self.0[place]);
            let entries = products.test.row_mut(k).get_mut(later..).iter_mut();
            entries
                .zip(&training[later..])
                .for_each(|(entry, &i)| *entry += multiple * known[i - place]);
        }
    }
}

/// The inner products among training rows, and of test rows with them.
pub(crate) struct Products {
    /// Only the lower triangle is filled.
    pub(crate) training: Mat<f64>,
    pub(crate) test: Mat<f64>,
}

/// A kernel as a multiple of a known one, plus a multiple of the outer product of each exception.
struct Mixture<'a> {
    known: Option<(&'a Triangle, f64)>,
    exceptions: Vec<(usize, f64)>,
}

impl Kernels {
    pub(crate) fn new(
        moments: &Moments<'_>,
        rows: &[usize],
        layers: &[Layer],
        blocks: &[Option<usize>],
    ) -> Self {
        let mut places = vec![0; rows.last().map_or(0, |last| last + 1)];
        rows.iter().enumerate().for_each(|(place, &row)| places[row] = place);
        let count = blocks.iter().flatten().max().map_or(1, |last| last + 1);
        let mut members = vec![Vec::new(); if count <= MAX_BLOCKS { count } else { 1 }];
        for (j, block) in blocks.iter().enumerate() {
            let last = members.len() - 1;
            members[block.unwrap_or(0).min(last)].push(j);
        }
        let of_layer = |layer: &Layer| {
            let variances = layer.variances();
            let of_block = |inputs: &Vec<usize>| {
                let terms = inputs.iter().map(|&j| (j, variances[j])).filter(|term| term.1 != 0.0);
                Triangle::of_lower(&sum(moments, rows, &[], &Vec::from_iter(terms)).training)
            };
            Known { by_block: members.iter().map(of_block).collect(), variances }
        };
        Self { known: layers.iter().map(of_layer).collect(), places, blocks: members }
    }

    /// The products of these rows behind a layer.
    pub(crate) fn products(
        &self,
        moments: &Moments<'_>,
        layer: &Layer,
        training: &[usize],
        test: &[usize],
    ) -> Products {
        if !layer.memory.is_empty() {
            return averaged(moments, layer, training, test);
        }
        let variances = layer.variances();
        let mixtures = match self.blocks.is_empty() {
            true => vec![Mixture::of_inputs(&variances, 0..variances.len())],
            false => (0..self.blocks.len()).map(|block| self.cheapest(&variances, block)).collect(),
        };
        let exceptions =
            Vec::from_iter(mixtures.iter().flat_map(|mixture| mixture.exceptions.iter().copied()));
        let mut products = sum(moments, training, test, &exceptions);
        for (kernel, multiple) in mixtures.iter().filter_map(|mixture| mixture.known) {
            let [training, test] = [training, test]
                .map(|rows| Vec::from_iter(rows.iter().map(|&row| self.places[row])));
            kernel.add_to(&mut products, multiple, &training, &test);
        }
        products
    }

    /// The mixture with the fewest exceptions that gives a block these variances.
    fn cheapest(&self, variances: &[f64], block: usize) -> Mixture<'_> {
        let inputs = &self.blocks[block];
        let from = |known: &'_ Known| {
            let shared = inputs.iter().filter(|&&j| known.variances[j] > 0.0);
            let mut ratios = Vec::from_iter(shared.map(|&j| variances[j] / known.variances[j]));
            let middle = ratios.len() / 2;
            ratios.get(middle)?;
            let multiple = *ratios.select_nth_unstable_by(middle, f64::total_cmp).1;
            let excess = |&j: &usize| (j, variances[j] - multiple * known.variances[j]);
            let exceptions = inputs
                .iter()
                .map(excess)
                .filter(|&(j, excess)| excess.abs() > 1e-13 * variances[j]);
            (multiple > 0.0).then(|| (multiple, exceptions.collect()))
        };
        let mixtures = self.known.iter().filter_map(|known| {
            let (multiple, exceptions) = from(known)?;
            Some(Mixture { known: Some((&known.by_block[block], multiple)), exceptions })
        });
        let afresh = Mixture::of_inputs(variances, inputs.iter().copied());
        mixtures.fold(afresh, |best, other| {
            if other.exceptions.len() < best.exceptions.len() { other } else { best }
        })
    }
}

impl Mixture<'_> {
    fn of_inputs(variances: &[f64], inputs: impl Iterator<Item = usize>) -> Self {
        Self {
            known: None,
            exceptions: inputs.map(|j| (j, variances[j])).filter(|term| term.1 != 0.0).collect(),
        }
    }
}

impl Products {
    fn zeros(training: &[usize], test: &[usize]) -> Self {
        Self {
            training: zeros(training.len(), training.len()),
            test: zeros(test.len(), training.len()),
        }
    }

    /// Adds a multiple of the outer product of each row, which holds the training rows first.
    fn add(&mut self, panel: &Mat<f64>, multiples: &[f64]) {
        let (training, test) = panel.split_at_col(self.training.nrows());
        let weighted = multiples
            .iter()
            .any(|&multiple| multiple != 1.0)
            .then(|| scaled_rows(training, multiples));
        let weighted = weighted.as_ref().map_or(training, Mat::as_ref);
        add_lower_product(self.training.as_mut(), training.transpose(), weighted);
        multiply_add(self.test.as_mut(), test.transpose(), weighted, 1.0);
    }
}

/// The sum of a multiple of the outer product of each of some inputs.
fn sum(
    moments: &Moments<'_>,
    training: &[usize],
    test: &[usize],
    terms: &[(usize, f64)],
) -> Products {
    let rows = [training, test].concat();
    let parts = if terms.len() >= WIDE * rows.len().max(PANEL_COLUMNS) { PARTS } else { 1 };
    let sums = spread(parts, |part| {
        let mut products = Products::zeros(training, test);
        for panel in terms[part * terms.len() / parts..(part + 1) * terms.len() / parts]
            .chunks(PANEL_COLUMNS)
        {
            let (columns, multiples): (Vec<_>, Vec<_>) = panel.iter().copied().unzip();
            products.add(&moments.real_inputs_as_rows(&rows, &columns), &multiples);
        }
        products
    });
    let add = |all: Products, part: Products| Products {
        training: all.training + part.training,
        test: all.test + part.test,
    };
    sums.into_iter().reduce(add).expect("there is a part")
}

/// The products behind a layer with a moving average, which runs on from panel to panel.
fn averaged(moments: &Moments<'_>, layer: &Layer, training: &[usize], test: &[usize]) -> Products {
    let rows = [training, test].concat();
    let (mut products, mut last) = (Products::zeros(training, test), vec![0.0; rows.len()]);
    for columns in twolayer_linalg::batches(layer.weights.len(), PANEL_COLUMNS) {
        let mut hidden = moments.real_inputs(&rows, &Vec::from_iter(columns.clone()));
        scale_columns(hidden.as_mut(), &layer.weights[columns.clone()]);
        let memory = &layer.memory[columns];
        column_mut(&mut hidden, 0)
            .iter_mut()
            .zip(&last)
            .for_each(|(value, last)| *value += memory[0] * last);
        average(&mut hidden, memory);
        last.copy_from_slice(column(&hidden, memory.len() - 1));
        products.add(&copy(hidden.transpose()), &vec![1.0; memory.len()]);
    }
    products
}
