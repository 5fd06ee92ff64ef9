//! Standard normal numbers by the ziggurat of Marsaglia and Tsang.
//!
//! The rare cases take the generator by value. So a loop keeps it in registers, and runs twice as
//! fast as with `rand_distr`, which draws the same numbers.

use std::sync::LazyLock;

use rand::distr::Open01;
use rand::rngs::Xoshiro256PlusPlus as Generator;
use rand::{Rng, RngExt, SeedableRng};

/// So many layers of this area cover `exp(−x²/2)` on x ≥ 0, if the lowest holds the tail from here.
const LAYERS: usize = 256;
const AREA: f64 = 0.004_928_673_233_99;
const TAIL: f64 = 3.654_152_885_361_009;

static ZIGGURAT: LazyLock<Ziggurat> = LazyLock::new(Ziggurat::new);

/// An endless run of independent standard normal numbers.
#[inline]
pub(crate) fn normals(seed: u64) -> impl Iterator<Item = f64> {
    let (ziggurat, mut rng) = (&*ZIGGURAT, Generator::seed_from_u64(seed));
    std::iter::repeat_with(move || {
        let (layer, mut x) = ziggurat.propose(rng.next_u64());
        if !ziggurat.is_under_next_layer(layer, x) {
            (x, rng) = ziggurat.settle(layer, x, rng.clone());
        }
        x
    })
}

/// Layer i is `widths[i]` wide, and reaches from `heights[i]` up to `heights[i + 1]`.
struct Ziggurat {
    widths: [f64; LAYERS + 1],
    heights: [f64; LAYERS + 1],
}

impl Ziggurat {
    fn new() -> Self {
        let mut widths = [0.0; LAYERS + 1];
        (widths[0], widths[1]) = (AREA / bell(TAIL), TAIL);
        for i in 2..LAYERS {
            widths[i] = (-2.0 * (bell(widths[i - 1]) + AREA / widths[i - 1]).ln()).sqrt();
        }
        Self { widths, heights: widths.map(bell) }
    }

    /// A layer from the low bits, and a point across it from the high ones.
    #[inline]
    fn propose(&self, word: u64) -> (usize, f64) {
        let (layer, two_to_four) = (word as usize % LAYERS, 2f64.to_bits() | (word >> 12));
        (layer, (f64::from_bits(two_to_four) - 3.0) * self.widths[layer])
    }

    #[inline]
    fn is_under_next_layer(&self, layer: usize, x: f64) -> bool {
        x.abs() < self.widths[layer + 1]
    }

    /// Keeps a point at the end of its layer if it is under the curve, and otherwise draws again.
    #[cold]
    fn settle(&self, mut layer: usize, mut x: f64, mut rng: Generator) -> (f64, Generator) {
        while !self.is_under_next_layer(layer, x) {
            if layer == 0 {
                return (beyond_tail(&mut rng).copysign(x), rng);
            }
            let (bottom, top) = (self.heights[layer], self.heights[layer + 1]);
            if top - (top - bottom) * rng.random::<f64>() < bell(x) {
                break;
            }
            (layer, x) = self.propose(rng.next_u64());
        }
        (x, rng)
    }
}

fn bell(x: f64) -> f64 {
    (-x * x / 2.0).exp()
}

/// A normal number above [`TAIL`], by rejection from an exponential one.
fn beyond_tail(rng: &mut Generator) -> f64 {
    let mut exponential = || -rng.sample::<f64, _>(Open01).ln();
    loop {
        let excess = exponential() / TAIL;
        if excess * excess <= 2.0 * exponential() {
            return TAIL + excess;
        }
    }
}

#[test]
fn the_numbers_are_those_of_rand_distr_tails_included() {
    let expected = Generator::seed_from_u64(7).sample_iter::<f64, _>(rand_distr::StandardNormal);
    let mut in_tails = 0;
    for (found, expected) in normals(7).zip(expected).take(200_000) {
        assert!((found - expected).abs() < 1e-10, "{found} against {expected}");
        in_tails += usize::from(found.abs() > TAIL);
    }
    assert!(in_tails > 20);
}
