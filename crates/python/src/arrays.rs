//! Between NumPy's arrays and faer's matrices.

use numpy::ndarray::{ArrayView2, ShapeBuilder};
use numpy::{PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use twolayer::faer::{Mat, MatMut, MatRef};
use twolayer::files::match_levels;
use twolayer::{Category, Folds, Inputs, KnownOutputs, Model};

use crate::stored::{Held, dense};
use crate::work::refusal;

pub type Matrix<'py> = PyReadonlyArray2<'py, f64>;
pub type Output<'py> = Bound<'py, PyArray2<f64>>;

/// Each fold's training rows and test rows.
pub type Pairs<'py> = Vec<(Indices<'py>, Indices<'py>)>;
pub type Indices<'py> = PyReadonlyArray1<'py, usize>;

/// The folds of these pairs, among so many rows.
pub fn given_folds(n_rows: usize, pairs: &Pairs<'_>) -> PyResult<Folds> {
    let listed = |(training, test): &(Indices<'_>, Indices<'_>)| -> PyResult<_> {
        Ok((training.to_vec()?, test.to_vec()?))
    };
    let pairs = pairs.iter().map(listed).collect::<PyResult<Vec<_>>>()?;
    Folds::from_pairs(n_rows, pairs).map_err(refusal)
}

/// The array's own memory.
pub fn view<'a>(array: &'a Matrix<'_>) -> PyResult<MatRef<'a, f64>> {
    Ok(dense(array.as_untyped())?.doubles().expect("the array holds doubles"))
}

pub fn output<'py>(py: Python<'py>, matrix: MatRef<'_, f64>) -> Output<'py> {
    filled(py, matrix.shape(), |mut array| array.copy_from(matrix)).0
}

/// Keeps a matrix alive for the array that shows it.
#[pyclass(frozen)]
struct Owner(Mat<f64>);

/// The matrix as an array, without a copy.
#[allow(unsafe_code, reason = "NumPy has no safe view of memory that it does not own")]
pub fn handed_over(py: Python<'_>, matrix: Mat<f64>) -> PyResult<Output<'_>> {
    let owner = Bound::new(py, Owner(matrix))?;
    let matrix = &owner.get().0;
    let layout = matrix.shape().strides((1, matrix.col_stride().unsigned_abs()));
    // SAFETY: a matrix holds its cells at these steps. The array keeps the owner alive, and nothing
    // else reaches the matrix, so it is neither moved nor read again.
    Ok(unsafe {
        PyArray2::borrow_from_array(
            &ArrayView2::from_shape_ptr(layout, matrix.as_ptr()),
            owner.clone().into_any(),
        )
    })
}

/// A new array of this shape, written where NumPy keeps it, and what writing it returned.
pub fn filled<'py, T>(
    py: Python<'py>,
    (rows, columns): (usize, usize),
    write: impl FnOnce(MatMut<'_, f64>) -> T,
) -> (Output<'py>, T) {
    let array = PyArray2::zeros(py, [rows, columns], true);
    let mut borrowed = array.readwrite();
    let cells = borrowed.as_slice_mut().expect("a new array is contiguous");
    let result = write(MatMut::from_column_major_slice_mut(cells, rows, columns));
    drop(borrowed);
    (array, result)
}

/// Rows of inputs, as `twolayer._convert.Inputs` holds them.
#[derive(FromPyObject)]
pub struct Rows<'py> {
    #[pyo3(from_py_with = Held::of)]
    x: Held<'py>,
    #[pyo3(from_py_with = categories)]
    categories: Vec<Category>,
    pub groups: Option<Vec<usize>>,
}

fn categories(object: &Bound<'_, PyAny>) -> PyResult<Vec<Category>> {
    let pairs: Vec<(usize, Vec<String>)> = object.extract()?;
    Ok(pairs.into_iter().map(|(column, levels)| Category { column, levels }).collect())
}

impl Rows<'_> {
    /// The same rows, with their levels spelled as the model's are.
    pub fn for_model(mut self, model: &Model) -> Self {
        for known in model.features.categories() {
            if let Some(found) = self.categories.iter_mut().find(|it| it.column == known.column) {
                found.levels = match_levels(&found.levels, &known.levels);
            }
        }
        self
    }

    pub fn inputs(&self) -> PyResult<Inputs<'_>> {
        Ok(Inputs::from(self.x.view()?)
            .with_categories(&self.categories)
            .with_runs(self.groups.as_deref()))
    }
}

/// The outputs that would be known, as `twolayer._known.columns` gives them.
#[derive(FromPyObject)]
pub enum Known {
    Half(#[allow(dead_code, reason = "it is the only word")] String),
    Columns(Vec<usize>),
}

impl From<Known> for KnownOutputs {
    fn from(known: Known) -> Self {
        match known {
            Known::Half(_) => Self::Half,
            Known::Columns(columns) => Self::Columns(columns),
        }
    }
}
