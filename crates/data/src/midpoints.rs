//! Uniform numbers in bulk, from xoshiro256++ generators that step side by side.

use faer::traits::pulp::Arch;
use rand::{Rng, RngExt};

/// With fewer, the compiler unrolls the loop over them, and does not vectorise it.
const LANES: usize = 32;
/// Each step of a generator gives two numbers.
pub(crate) const BATCH: usize = 2 * LANES;

/// Draws the midpoints of the 2³² unit cells between −2³¹ and 2³¹.
pub(crate) struct Midpoints {
    /// The four words of each generator.
    state: [[u64; LANES]; 4],
}

impl Midpoints {
    pub(crate) fn new<R: Rng + ?Sized>(rng: &mut R) -> Self {
        let mut state = [[0; LANES]; 4];
        rng.fill(state.as_flattened_mut());
        Self { state }
    }

    /// Writes a function of each draw. The result does not depend on the processor.
    pub(crate) fn fill(&mut self, batches: &mut [[f64; BATCH]], convert: impl Fn(f64) -> f64) {
        Arch::new().dispatch(
            #[inline(always)]
            || {
                for batch in batches {
                    for lane in 0..LANES {
                        let word = self.step(lane);
                        batch[lane] = convert(midpoint(word & u64::from(u32::MAX)));
                        batch[LANES + lane] = convert(midpoint(word >> 32));
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn step(&mut self, i: usize) -> u64 {
        let [a, b, c, d] = &mut self.state;
        let word = a[i].wrapping_add(d[i]).rotate_left(23).wrapping_add(a[i]);
        let (ac, bd) = (a[i] ^ c[i], b[i] ^ d[i]);
        (a[i], b[i], c[i], d[i]) = (a[i] ^ bd, b[i] ^ ac, ac ^ (b[i] << 17), bd.rotate_left(45));
        word
    }
}

/// The last bits of 2⁵² count units. Setting them is faster than a conversion.
#[inline(always)]
fn midpoint(cell: u64) -> f64 {
    const OFFSET: f64 = (1u64 << 52) as f64;
    f64::from_bits(OFFSET.to_bits() | cell) - (OFFSET + (1u64 << 31) as f64) + 0.5
}

#[test]
fn each_lane_is_the_generator_of_rand() {
    use rand::SeedableRng;

    let mut midpoints = Midpoints::new(&mut twolayer_linalg::stream(0, 0));
    let (start, mut batches) = (midpoints.state, [[0.0; BATCH]; 6]);
    batches.chunks_mut(2).for_each(|part| midpoints.fill(part, |value| value));
    for lane in 0..LANES {
        let seed = start.map(|words| words[lane].to_le_bytes()).concat();
        let mut rng = rand::rngs::Xoshiro256PlusPlus::from_seed(seed.try_into().unwrap());
        for batch in &batches {
            let word = rng.next_u64();
            let expected = [word as u32, (word >> 32) as u32]
                .map(|cell| f64::from(cell) - f64::from(u32::MAX) / 2.0);
            assert_eq!([batch[lane], batch[LANES + lane]], expected);
        }
    }
}
