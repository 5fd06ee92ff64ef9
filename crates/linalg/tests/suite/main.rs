//! The crate's tests. They are one program, so that what they share is compiled once.

mod block_inverse;
mod decompositions;
mod layouts;
mod leading;
mod low_rank;
mod tridiagonal;
