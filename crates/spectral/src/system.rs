//! The normal equations of ridge behind a first layer, in whichever form is smaller.
//!
//! With `H = XWᵀ`, the primal form is `(HᵀH + tI)s = HᵀY`, and the coefficients are `Wᵀs`. The dual
//! form is `(HHᵀ + tI)s = Y`, and they are `WᵀHᵀs`. In both, s is called the solution.

use std::borrow::Cow;

use faer::{Mat, MatRef, Scale};
use twolayer_linalg::{
    add_lower_product, column, column_mut, copy, dot, gram, multiply_add, product, scale_columns,
    scale_rows, scatter_rows, select_columns, select_rows, stack, vectorised, zeros,
};

use crate::kernels::Products;
use crate::moments::Form;
use crate::{Layer, Outputs, Sample};

/// The matrix of the equations, and how to go to them and back.
pub struct System {
    /// HᵀH, or the lower triangle of HHᵀ.
    pub matrix: Mat<f64>,
    /// The rest.
    pub frame: Frame,
}

/// What takes outputs to the right side of the equations, and their solution to a fit.
#[derive(Clone)]
pub struct Frame {
    pub(crate) layer: Layer,
    pub(crate) unknowns: Unknowns,
    /// What takes a solution to the predictions of the test rows.
    pub(crate) test: Mat<f64>,
}

/// What the entries of a solution belong to.
#[derive(Clone)]
pub(crate) enum Unknowns {
    /// The training rows.
    Rows,
    /// These hidden units. H is kept only if the sample has no XᵀY.
    Units { used: Vec<usize>, hidden: Option<Mat<f64>> },
}

impl Sample<'_> {
    /// The equations behind a layer.
    pub fn system(&self, layer: &Layer) -> System {
        self.system_for(layer, &self.test)
    }

    /// The same, where no fit will be gathered.
    pub fn training_system(&self, layer: &Layer) -> System {
        self.system_for(layer, &[])
    }

    fn system_for(&self, layer: &Layer, test: &[usize]) -> System {
        let used = layer.used();
        let weights = Vec::from_iter(used.iter().map(|&j| layer.weights[j]));
        let (matrix, test, unknowns) = match &self.primal {
            Some(primal) if !layer.memory.is_empty() => {
                let matrix = layer.forward(layer.forward(primal.gram.as_ref()).transpose());
                (
                    matrix,
                    layer.forward(primal.test_x.subrows(0, test.len())),
                    Unknowns::Units { used, hidden: None },
                )
            }
            Some(primal) => {
                let mut matrix = zeros(used.len(), used.len());
                for (k, (&j, weight)) in used.iter().zip(&weights).enumerate() {
                    let (from, entries) = (column(&primal.gram, j), used.iter().zip(&weights));
                    column_mut(&mut matrix, k)
                        .iter_mut()
                        .zip(entries)
                        .for_each(|(to, (&i, other))| *to = weight * other * from[i]);
                }
                let mut test = select_columns(primal.test_x.subrows(0, test.len()), &used);
                scale_columns(test.as_mut(), &weights);
                (matrix, test, Unknowns::Units { used, hidden: None })
            }
            None if 4 * used.len() < 3 * self.training.len() && layer.memory.is_empty() => {
                let [mut hidden, mut test] = self.columns(&used);
                scale_columns(hidden.as_mut(), &weights);
                scale_columns(test.as_mut(), &weights);
                (gram(hidden.as_ref()), test, Unknowns::Units { used, hidden: Some(hidden) })
            }
            None => {
                let Products { training, test } = self.kernel(layer, test);
                (training, test, Unknowns::Rows)
            }
        };
        System { matrix, frame: Frame { layer: layer.clone(), unknowns, test } }
    }

    /// The products of the freed rows on the dual route.
    fn kernel(&self, layer: &Layer, test: &[usize]) -> Products {
        let Form::Dual(kernels) = &self.moments.form else { unreachable!("the route is dual") };
        let Products { mut training, test: mut cross } =
            kernels.products(&self.moments, layer, &self.training, test);
        let (free, basis) = (&self.unpenalised, self.unpenalised.basis());
        if !test.is_empty() {
            let mut level = copy(self.level.basis());
            self.level.weigh(level.as_mut());
            let removed = symmetric_times(&training, &level);
            multiply_add(cross.as_mut(), self.test_coordinates.as_ref(), removed.transpose(), -1.0);
            free.weigh_columns(cross.as_mut());
            let along = product(cross.as_ref(), basis);
            multiply_add(cross.as_mut(), along.as_ref(), basis.transpose(), -1.0);
        }
        free.weigh(training.as_mut());
        free.weigh_columns(training.as_mut());
        // (I − BBᵀ)K(I − BBᵀ) = K − BMᵀ − MBᵀ, where M = KB − ½B(BᵀKB).
        let mut half = symmetric_times(&training, &copy(basis));
        let corner = product(basis.transpose(), half.as_ref()) * Scale(0.5);
        multiply_add(half.as_mut(), basis, corner.as_ref(), -1.0);
        let left = stack(&[basis.transpose(), half.transpose()]) * Scale(-1.0);
        let right = stack(&[half.transpose(), basis.transpose()]);
        add_lower_product(training.as_mut(), copy(left.transpose()).as_ref(), right.as_ref());
        Products { training, test: cross }
    }
}

/// The product of a symmetric matrix, given by its lower triangle, with a few columns.
fn symmetric_times(lower: &Mat<f64>, columns: &Mat<f64>) -> Mat<f64> {
    let mut out = zeros(columns.nrows(), columns.ncols());
    for j in 0..lower.ncols() {
        let entries = &column(lower, j)[j..];
        for k in 0..columns.ncols() {
            let (from, to) = (&column(columns, k)[j..], &mut column_mut(&mut out, k)[j..]);
            to[0] += dot(entries, from);
            vectorised(
                #[inline(always)]
                || {
                    to[1..]
                        .iter_mut()
                        .zip(&entries[1..])
                        .for_each(|(sum, entry)| *sum += entry * from[0])
                },
            );
        }
    }
    out
}

impl Frame {
    /// The layer.
    pub fn layer(&self) -> &Layer {
        &self.layer
    }

    /// The hidden units that a solution has entries for; none in the dual form.
    pub fn units(&self) -> Option<&[usize]> {
        match &self.unknowns {
            Unknowns::Rows => None,
            Unknowns::Units { used, .. } => Some(used),
        }
    }

    /// What takes a solution to the predictions of the test rows.
    pub fn test(&self) -> MatRef<'_, f64> {
        self.test.as_ref()
    }

    /// The right side: Y or HᵀY.
    pub fn right<'o>(&self, outputs: &'o Outputs) -> Cow<'o, Mat<f64>> {
        match (&self.unknowns, &outputs.cross) {
            (Unknowns::Units { hidden: Some(hidden), .. }, _) => {
                Cow::Owned(product(hidden.transpose(), outputs.y.as_ref()))
            }
            (Unknowns::Units { .. }, Some(cross)) if !self.layer.memory.is_empty() => {
                Cow::Owned(copy(self.layer.forward(cross.transpose()).transpose()))
            }
            (Unknowns::Units { used, .. }, Some(cross)) => {
                let mut right = select_rows(cross.as_ref(), used);
                scale_rows(
                    right.as_mut(),
                    &Vec::from_iter(used.iter().map(|&j| self.layer.weights[j])),
                );
                Cow::Owned(right)
            }
            _ => Cow::Borrowed(&outputs.y),
        }
    }

    /// The coefficients of a solution.
    pub fn coefficients(&self, sample: &Sample<'_>, solution: &Mat<f64>) -> Mat<f64> {
        let hidden = match &self.unknowns {
            Unknowns::Units { used, .. } => scatter_rows(solution, used, sample.n_features()),
            Unknowns::Rows => {
                let mut cross = sample.transposed_times(solution.as_ref());
                if self.layer.memory.is_empty() {
                    scale_rows(cross.as_mut(), &self.layer.weights);
                    cross
                } else {
                    copy(self.layer.forward(cross.transpose()).transpose())
                }
            }
        };
        self.layer.backward(hidden)
    }

    /// The fit of a solution, in the form that the sample gathers.
    pub fn gather(&self, sample: &Sample<'_>, solution: &Mat<f64>) -> Mat<f64> {
        match sample.gathers_coefficients() {
            true => self.coefficients(sample, solution),
            false => product(self.test(), solution.as_ref()),
        }
    }
}
