//! Plain loops on the widest vector instructions that the processor has.

/// Sums are kept in this many lanes, whatever the processor, so that they round alike on all.
pub const LANES: usize = 8;

/// Runs `work` with wide vector instructions enabled. They reach only what is inlined into it, so
/// the closure should be marked `#[inline(always)]`.
#[inline(always)]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(work)
}

/// Visits each value with its lane. A sum for each lane lets the compiler use vector instructions.
#[inline(always)]
pub fn lanes(values: &[f64], mut visit: impl FnMut(usize, f64)) {
    let (chunks, rest) = values.as_chunks::<LANES>();
    for chunk in chunks {
        for (lane, &value) in chunk.iter().enumerate() {
            visit(lane, value);
        }
    }
    for (lane, &value) in rest.iter().enumerate() {
        visit(lane, value);
    }
}

/// The largest absolute value, or NaN if any value is.
pub fn largest_size(values: &[f64]) -> f64 {
    // As whole numbers, the bits of sizes are in the same order, with NaN above infinity.
    let bits = vectorised(
        #[inline(always)]
        || values.iter().fold(0, |top: i64, value| top.max(value.abs().to_bits().cast_signed())),
    );
    f64::from_bits(bits.cast_unsigned())
}
