//! The crate's tests. They are one program, so that what they share is compiled once.

mod latent_and_kernel;
mod networks;
mod properties;
