//! A safetensors file of doubles, with one description and a checksum.

use std::collections::HashMap;
use std::io::{self, Write};

use faer::{ColRef, Mat, MatRef};
use safetensors::tensor::{Metadata, TensorInfo};
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use serde_json::{Value, json};

use crate::Fault;

/// Safetensors orders several keys at random, so everything goes under one.
const METADATA_KEY: &str = "twolayer";
/// Safetensors refuses a header of over 100 MB. Escaping can double a description, so one of over
/// this many bytes goes into a tensor.
const MAX_DESCRIPTION: usize = 40_000_000;
const DESCRIPTION: &str = "description";
/// The last tensor: the CRC-32 of all bytes before it.
const CHECKSUM: &str = "checksum";

/// A tensor whose rows are the matrix's columns, which is the order that both have in memory.
pub(super) enum Tensor<'a> {
    Vector(&'a [f64]),
    Transposed(MatRef<'a, f64>),
}

pub(super) fn damaged(why: impl ToString) -> Fault {
    Fault::NotAModel(why.to_string())
}

pub(super) fn write(
    out: &mut impl Write,
    description: &Value,
    tensors: &[(String, Tensor<'_>)],
) -> io::Result<()> {
    let (mut text, mut long) = (description.to_string(), Vec::new());
    if text.len() > MAX_DESCRIPTION {
        let pointer =
            json!({"format_version": description["format_version"], "see_tensor": DESCRIPTION});
        long = std::mem::replace(&mut text, pointer.to_string()).into_bytes();
        long.resize(long.len().next_multiple_of(8), b' ');
    }
    let shapes = tensors.iter().map(|(name, tensor)| match tensor {
        Tensor::Vector(values) => (name.as_str(), Dtype::F64, vec![values.len()]),
        Tensor::Transposed(matrix) => {
            (name.as_str(), Dtype::F64, vec![matrix.ncols(), matrix.nrows()])
        }
    });
    let extra = (!long.is_empty()).then(|| (DESCRIPTION, Dtype::U8, vec![long.len()]));
    let mut end = 0;
    let place = |(name, dtype, shape): (&str, Dtype, Vec<usize>)| {
        let start = end;
        end += dtype.bitsize() / 8 * shape.iter().product::<usize>();
        (name.to_string(), TensorInfo { dtype, shape, data_offsets: (start, end) })
    };
    let infos = shapes.chain(extra).chain([(CHECKSUM, Dtype::F64, vec![1])]).map(place).collect();
    // safetensors' own writer would hold two more copies of the weights.
    let metadata = Metadata::new(Some(HashMap::from([(METADATA_KEY.into(), text)])), infos);
    let mut header = serde_json::to_vec(&metadata.map_err(io::Error::other)?)?;
    header.resize(header.len().next_multiple_of(8), b' ');

    let mut hasher = crc32fast::Hasher::new();
    let mut put = |bytes: &[u8]| {
        hasher.update(bytes);
        out.write_all(bytes)
    };
    put(&(header.len() as u64).to_le_bytes())?;
    put(&header)?;
    for (_, tensor) in tensors {
        let matrix = match tensor {
            Tensor::Vector(values) => ColRef::from_slice(values).as_mat(),
            Tensor::Transposed(matrix) => *matrix,
        };
        for column in matrix.col_iter() {
            put(column.iter().map(|value| value.to_le_bytes()).collect::<Vec<_>>().as_flattened())?;
        }
    }
    put(&long)?;
    out.write_all(&f64::from(hasher.finalize()).to_le_bytes())
}

pub(super) struct Container<'a> {
    bytes: &'a [u8],
    tensors: SafeTensors<'a>,
    pub(super) description: Value,
}

impl<'a> Container<'a> {
    pub(super) fn open(bytes: &'a [u8]) -> Result<Self, Fault> {
        let unreadable = |error| match error {
            _ if bytes.get(8) != Some(&b'{') => damaged("it is not in the safetensors format"),
            SafeTensorError::InvalidHeaderLength | SafeTensorError::MetadataIncompleteBuffer => {
                damaged("its length is not the one in its header, so it may be truncated")
            }
            other => damaged(other),
        };
        let (_, metadata) = SafeTensors::read_metadata(bytes).map_err(unreadable)?;
        let text = metadata.metadata().as_ref().and_then(|entries| entries.get(METADATA_KEY));
        let text = text.ok_or_else(|| damaged("it is a safetensors file from another program"))?;
        let tensors = SafeTensors::deserialize(bytes).map_err(damaged)?;
        let description = match tensors.tensor(DESCRIPTION) {
            Ok(long) => serde_json::from_slice(long.data()),
            Err(_) => serde_json::from_str(text),
        };
        Ok(Self { bytes, tensors, description: description.map_err(damaged)? })
    }

    /// Checks the checksum, which must be there if it is `required`.
    pub(super) fn verify(&self, required: bool) -> Result<(), Fault> {
        let (body, stored) = self.bytes.split_at(self.bytes.len() - 8);
        match required || self.has(CHECKSUM) {
            true if f64::from(crc32fast::hash(body)).to_le_bytes() != stored => {
                Err(damaged("its checksum does not match its contents"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.tensors.tensor(name).is_ok()
    }

    /// Whether the name of any tensor starts so.
    pub(super) fn has_any(&self, start: &str) -> bool {
        self.tensors.names().iter().any(|name| name.starts_with(start))
    }

    fn doubles(&self, name: &str, dimensions: usize) -> Result<(&'a [[u8; 8]], Vec<usize>), Fault> {
        let view = self.tensors.tensor(name).map_err(damaged)?;
        // An empty tensor could claim any length for its other side.
        let bounded = view.shape().iter().all(|&length| length <= self.bytes.len());
        match view.dtype() == Dtype::F64 && view.shape().len() == dimensions && bounded {
            true => Ok((view.data().as_chunks::<8>().0, view.shape().to_vec())),
            false => Err(damaged(format!("{name} has the wrong type or shape"))),
        }
    }

    pub(super) fn vector(&self, name: &str) -> Result<Vec<f64>, Fault> {
        Ok(self.doubles(name, 1)?.0.iter().copied().map(f64::from_le_bytes).collect())
    }

    pub(super) fn array<const N: usize>(&self, name: &str) -> Result<[f64; N], Fault> {
        self.vector(name)?.try_into().map_err(|_| damaged(format!("{name} has the wrong length")))
    }

    pub(super) fn transposed(&self, name: &str) -> Result<Mat<f64>, Fault> {
        let (values, shape) = self.doubles(name, 2)?;
        Ok(Mat::from_fn(shape[1], shape[0], |i, j| f64::from_le_bytes(values[j * shape[1] + i])))
    }
}
