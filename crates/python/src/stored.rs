//! NumPy's arrays of any real type, and SciPy's sparse ones, as views.

use numpy::npyffi::_PyArray_GET_ITEM_DATA;
use numpy::{PyArrayDescrMethods, PyReadonlyArray1, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use twolayer::faer::MatRef;
use twolayer::model::{Dense, Indices, Sparse, Stored};
use twolayer::spectral::f16;

use crate::work::refusal;

/// An array of two dimensions.
pub type Numbers<'py> = Bound<'py, PyUntypedArray>;

/// The array's own memory, in whatever type and order and with whatever steps it has.
pub fn dense<'a>(array: &'a Numbers<'_>) -> PyResult<Dense<'a>> {
    let dtype = array.dtype();
    let is_native = dtype.is_native_byteorder() != Some(false);
    match (dtype.kind(), dtype.itemsize()) {
        _ if !is_native || array.ndim() != 2 => {
            Err(refusal("the array must be a matrix in this machine's byte order"))
        }
        (b'f', 8) => typed::<f64>(array).map(Dense::from),
        (b'f', 4) => typed::<f32>(array).map(Dense::from),
        (b'f', 2) => typed::<f16>(array).map(Dense::from),
        (b'i', 1) => typed::<i8>(array).map(Dense::from),
        (b'i', 2) => typed::<i16>(array).map(Dense::from),
        (b'i', 4) => typed::<i32>(array).map(Dense::from),
        (b'i', 8) => typed::<i64>(array).map(Dense::from),
        (b'u' | b'b', 1) => typed::<u8>(array).map(Dense::from),
        (b'u', 2) => typed::<u16>(array).map(Dense::from),
        (b'u', 4) => typed::<u32>(array).map(Dense::from),
        (b'u', 8) => typed::<u64>(array).map(Dense::from),
        _ => Err(refusal(format!("an array of {dtype} holds no real numbers"))),
    }
}

/// For a matrix whose items have the size of `T`, which is a number that any bits can be.
#[allow(unsafe_code, reason = "faer has no safe view with arbitrary strides")]
fn typed<'a, T>(array: &'a Numbers<'_>) -> PyResult<MatRef<'a, T>> {
    let (shape, size) = (array.shape(), size_of::<T>() as isize);
    if shape.contains(&0) {
        return Ok(MatRef::from_column_major_slice(&[], shape[0], shape[1]));
    }
    // SAFETY: the pointer is that of a live NumPy array.
    let data =
        unsafe { (*_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data }.cast::<T>().cast_const();
    if !data.is_aligned() || array.strides().iter().any(|stride| stride % size != 0) {
        return Err(PyValueError::new_err("the array is not aligned in memory; pass a copy"));
    }
    let [down, across] = [0, 1].map(|axis| array.strides()[axis] / size);
    // SAFETY: NumPy keeps every element that these strides reach inside one live allocation, the
    // pointer is aligned, and the reference to the array outlives the view.
    Ok(unsafe { MatRef::from_raw_parts(data, shape[0], shape[1], down, across) })
}

/// Inputs, as `twolayer._convert.Inputs` holds them.
pub enum Held<'py> {
    Dense(Numbers<'py>),
    Sparse(Compressed<'py>),
}

/// As `twolayer._convert.Compressed` holds it.
#[derive(FromPyObject)]
pub struct Compressed<'py> {
    shape: (usize, usize),
    is_by_rows: bool,
    starts: Positions<'py>,
    indices: Positions<'py>,
    values: Numbers<'py>,
}

#[derive(FromPyObject)]
enum Positions<'py> {
    Short(PyReadonlyArray1<'py, i32>),
    Long(PyReadonlyArray1<'py, i64>),
}

impl Positions<'_> {
    fn view(&self) -> PyResult<Indices<'_>> {
        Ok(match self {
            Self::Short(array) => Indices::I32(array.as_slice()?),
            Self::Long(array) => Indices::I64(array.as_slice()?),
        })
    }
}

impl<'py> Held<'py> {
    pub fn of(object: &Bound<'py, PyAny>) -> PyResult<Self> {
        match object.cast::<PyUntypedArray>() {
            Ok(array) => Ok(Self::Dense(array.clone())),
            Err(_) => object.extract().map(Self::Sparse),
        }
    }

    pub fn view(&self) -> PyResult<Stored<'_>> {
        let Compressed { shape: (n, d), is_by_rows, starts, indices, values } = match self {
            Self::Dense(array) => return dense(array).map(Stored::from),
            Self::Sparse(compressed) => compressed,
        };
        let shape = if *is_by_rows { (*d, *n) } else { (*n, *d) };
        let sparse = Sparse::by_columns(shape, starts.view()?, indices.view()?, dense(values)?)
            .map_err(refusal)?;
        Ok(if *is_by_rows { sparse.transpose() } else { sparse }.into())
    }
}
