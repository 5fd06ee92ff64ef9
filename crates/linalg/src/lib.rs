#![doc = include_str!("../README.md")]

mod block_inverse;
mod cholesky;
mod eigen;
mod elementwise;
mod error;
mod parallel;
mod product;
mod random;
mod svd;

pub use block_inverse::{MAX_BLOCK_CONDITION, invert_by_blocks};
pub use cholesky::{Cholesky, compress_columns, semidefinite_root};
pub use eigen::{Eigen, symmetric_eigen, symmetric_eigenvalues};
pub use elementwise::{
    column, column_dots, column_mut, copy, dot, scale_columns, scale_rows, select_rows, zeros,
};
pub use error::{LinalgError, check_finite};
pub use faer;
pub use parallel::{spread, threads, try_spread};
pub use product::{
    add_lower_gram, gram, multiply_add, multiply_into, product, symmetric_product_into,
};
pub use random::{Stream, gaussian, random_orthogonal, stream};
pub use svd::{Qr, Svd, thin_svd};
