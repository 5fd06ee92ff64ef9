#![doc = include_str!("../README.md")]

mod block_inverse;
mod cholesky;
mod eigen;
mod elementwise;
mod error;
mod leading;
mod parallel;
mod product;
mod random;
#[cfg(feature = "serde")]
pub mod serde_matrix;
mod simd;
mod svd;
mod tridiagonal;

pub use block_inverse::{MAX_BLOCK_CONDITION, invert_by_blocks};
pub use cholesky::{Cholesky, compress_columns, semidefinite_root};
pub use eigen::{Eigen, symmetric_eigen, symmetric_eigenvalues};
pub use elementwise::{
    column, column_dots, column_mut, column_norms, column_squares, copy, dot, ln_product,
    reciprocals, row_squares, scale_columns, scale_rows, scaled_columns, scaled_rows, scatter_rows,
    select_cells, select_columns, select_rows, stack, subtract_from_columns, subtract_from_rows,
    zeros,
};
pub use error::{LinalgError, check_finite};
pub use faer;
pub use leading::{leading_eigenvector, leading_right_vector, sketch_right_vectors};
pub use parallel::{for_each_part, spread, threads, try_spread};
pub use product::{
    add_lower_gram, add_lower_kernel, add_lower_product, batches, evenly, gram, lower_kernel,
    lower_product, mirror_lower, multiply_add, multiply_into, product, symmetric_product_into,
    triangular_product,
};
pub use random::{Stream, gaussian, random_orthogonal, stream};
pub use simd::{LANES, lanes, largest_size, vectorised};
pub use svd::{Qr, Svd, thin_svd};
pub use tridiagonal::{Reflections, Shifted, Tridiagonal, tridiagonalise};
