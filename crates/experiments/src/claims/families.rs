//! Problems of growing size, on which the bounds with unstated constants are tried.

use anyhow::Result;
use twolayer_data::InputLaw::{self, Gaussian, Rademacher, Uniform};
use twolayer_data::Spectrum;
use twolayer_linalg::Stream;

use crate::regression::Setting;
use crate::{Evidence, MonteCarlo};

pub(super) struct Family {
    pub(super) name: &'static str,
    pub(super) law: InputLaw,
    /// The spectra of Σx and Σβ for each n.
    pub(super) spectra: fn(usize) -> Result<(Spectrum, Spectrum)>,
}

impl Family {
    pub(super) fn setting(&self, n: usize) -> Result<Setting> {
        Ok(Setting::new(n, 2 * n, (self.spectra)(n)?)?.with_law(self.law))
    }
}

/// The spectra for a learned layer, with d = 2n.
pub(super) const DECAYING: [Family; 3] = [
    Family { name: "λᵢ = σᵢ² = 1/i", law: Gaussian, spectra: |n| power_laws(n, 1.0, 1.0) },
    Family {
        name: "λᵢ = 1/i, σᵢ² = 1/i⁴", law: Uniform, spectra: |n| power_laws(n, 1.0, 4.0)
    },
    Family {
        name: "λᵢ = 1, σᵢ² = 1/i³", law: Rademacher, spectra: |n| power_laws(n, 0.0, 3.0)
    },
];

fn power_laws(n: usize, features: f64, signal: f64) -> Result<(Spectrum, Spectrum)> {
    Ok((Spectrum::power_law(2 * n, features)?, Spectrum::power_law(2 * n, signal)?))
}

/// The sizes of a fit: n doubles three times.
#[derive(Clone, Copy)]
pub(super) struct Sizes {
    pub(super) smallest: usize,
    /// The rows drawn at each n, over all trials. Small problems vary more and cost less.
    pub(super) rows: usize,
}

/// Fits the exponent in n of the ratios that a trial returns, one for each label, on each family.
pub(super) fn steady_ratios<const N: usize>(
    monte_carlo: &MonteCarlo,
    (families, sizes): (&[Family], Sizes),
    labels: [&str; N],
    trial: impl Fn(&Setting, &mut Stream) -> Result<[f64; N]> + Sync,
) -> Result<Vec<Evidence>> {
    let mut evidence = Vec::new();
    for family in families {
        let mut ratios = [const { Vec::new() }; N];
        for n in [1, 2, 4, 8].map(|factor| factor * sizes.smallest) {
            // The two smallest sizes cost next to nothing.
            let rows = sizes.rows * if n < 4 * sizes.smallest { 2 } else { 1 };
            let (setting, trials) = (family.setting(n)?, rows * monte_carlo.effort(1, 4) / n);
            let means = monte_carlo.means(trials, |rng| Ok(trial(&setting, rng)?.into()))?;
            ratios.iter_mut().zip(means).for_each(|(ratios, mean)| ratios.push((n, mean)));
        }
        for (label, ratios) in labels.iter().zip(ratios) {
            let label = format!("{label}; {}, {:?} inputs", family.name, family.law);
            evidence.push(Evidence::steady_ratio(label, &ratios));
        }
    }
    Ok(evidence)
}
