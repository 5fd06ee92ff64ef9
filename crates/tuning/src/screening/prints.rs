//! What tells rows apart: a hash of each, and a point in a few dimensions.

use faer::{Mat, MatRef, Scale};
use rustc_hash::FxHashSet;
use twolayer_linalg::{
    batches, column, column_mut, copy, gaussian, product, select_rows, spread, stream, zeros,
};

use super::columns::{fold_columns, standard, standardise_by};
use crate::folds::numbered;

/// Distances are measured in this many random directions, which keeps them to about a tenth.
const SKETCH: usize = 48;
/// Rows are read about this many cells at a time.
const BATCH_CELLS: usize = 1 << 16;

/// A number for each row, which equal rows share. Columns are read only until all rows differ.
pub(super) fn identities(matrix: MatRef<'_, f64>, rows: &[usize]) -> Vec<usize> {
    let mut hashes = vec![1_u64; rows.len()];
    for (k, columns) in (1_usize..).zip(batches(matrix.ncols(), 8)) {
        let batch = select_rows(matrix.get(.., columns), rows);
        for values in (0..batch.ncols()).map(|j| column(&batch, j)) {
            for (hash, value) in hashes.iter_mut().zip(values) {
                let bits = if value.is_nan() { u64::MAX } else { (value + 0.0).to_bits() };
                *hash = (*hash ^ bits).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
            }
        }
        if k.is_power_of_two() && FxHashSet::from_iter(hashes.iter().copied()).len() == rows.len() {
            return Vec::from_iter(0..rows.len());
        }
    }
    numbered(hashes)
}

/// The standardised rows as columns, with a mean square of one. `standards` are those of the
/// matrix's columns, if they are known.
pub(super) fn points(
    (matrix, rows): (MatRef<'_, f64>, &[usize]),
    standards: Option<&[(f64, f64)]>,
) -> Mat<f64> {
    let find = || {
        let parts = fold_columns((matrix, rows), Vec::new, |all, _, batch| {
            all.extend((0..batch.ncols()).map(|j| standard(column(&batch, j))));
        });
        parts.concat()
    };
    let (standards, d) = (standards.map_or_else(find, <[_]>::to_vec), matrix.ncols());
    let mixing = (d > SKETCH).then(|| gaussian(d, SKETCH, &mut stream(0, 0)));
    let blocks = Vec::from_iter(batches(rows.len(), (BATCH_CELLS / d).max(48)));
    let parts = spread(blocks.len(), |k| {
        let mut block = select_rows(matrix, &rows[blocks[k].clone()]);
        for (j, &standard) in standards.iter().enumerate() {
            standardise_by(column_mut(&mut block, j), standard);
        }
        match &mixing {
            Some(mixing) => copy(product(block.as_ref(), mixing.as_ref()).transpose()),
            None => copy(block.transpose()),
        }
    });
    let mut all = zeros(d.min(SKETCH), rows.len());
    blocks.into_iter().zip(parts).for_each(|(rows, own)| all.get_mut(.., rows).copy_from(own));
    let size = (all.squared_norm_l2() / rows.len() as f64).sqrt();
    all *= Scale(size.max(f64::MIN_POSITIVE).recip());
    all
}
