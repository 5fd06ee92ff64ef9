//! The one list of claims that `cargo xtask verify`, the tests and the docs share.

mod bayes;
mod criterion;
mod examples;
mod fisher;
mod generalization;
mod large_size;
mod ridge;
mod training;
mod wishart;

use anyhow::Result;
use twolayer_data::{InputLaw, Spectrum};
use twolayer_linalg::Stream;

use crate::regression::Setting;
use crate::{Evidence, MonteCarlo};

/// What we find a statement to be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// True as stated.
    Holds,
    /// False as printed, but true after a slip is corrected.
    Misprint,
    /// False.
    Refuted,
}

impl Standing {
    /// The word for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Holds => "holds",
            Self::Misprint => "misprint",
            Self::Refuted => "refuted",
        }
    }
}

/// A statement, and the experiment that tests it.
#[derive(Debug, Clone, Copy)]
pub struct Claim {
    /// The paper's first author and a short name.
    pub id: &'static str,
    /// Where the paper says it, or "ours".
    pub place: &'static str,
    /// What is claimed.
    pub statement: &'static str,
    /// What the evidence is expected to show.
    pub standing: Standing,
    measure: fn(&MonteCarlo) -> Result<Vec<Evidence>>,
}

impl Claim {
    /// Runs the experiment.
    ///
    /// # Errors
    /// If a fit or a formula fails, which is a bug.
    pub fn measure(&self, seed: u64, quick: bool) -> Result<Vec<Evidence>> {
        (self.measure)(&MonteCarlo::new(seed, self.id, quick))
    }

    /// Whether every piece of evidence is for a claim that holds, or against one that does not.
    pub fn passes(&self, evidence: &[Evidence]) -> bool {
        let expected = self.standing == Standing::Holds;
        let as_expected =
            |piece: &Evidence| piece.observed.is_finite() && piece.agrees() == expected;
        !evidence.is_empty() && evidence.iter().all(as_expected)
    }
}

/// Every claim, in the order of the papers.
pub fn claims() -> Vec<Claim> {
    let topics = [
        criterion::CLAIMS,
        bayes::CLAIMS,
        ridge::CLAIMS,
        examples::CLAIMS,
        training::SUZUKI,
        fisher::CLAIMS,
        generalization::CLAIMS,
        large_size::CLAIMS,
        training::FUKUMIZU,
        wishart::CLAIMS,
    ];
    topics.concat()
}

/// A name, and the spectra of Σx and Σβ for each n.
type Family = (&'static str, fn(usize) -> Result<(Spectrum, Spectrum)>);

const LAWS: [InputLaw; 3] = [InputLaw::Gaussian, InputLaw::Uniform, InputLaw::Rademacher];

/// The spectra on which the bounds for a learned layer are tried.
const DECAYING: [Family; 3] = [
    ("a = 1", |n| Ok((Spectrum::power_law(2 * n, 1.0)?, Spectrum::power_law(2 * n, 1.0)?))),
    ("a = 4", |n| Ok((Spectrum::power_law(2 * n, 1.0)?, Spectrum::power_law(2 * n, 4.0)?))),
    ("white x", |n| Ok((Spectrum::constant(2 * n, 1.0)?, Spectrum::power_law(2 * n, 3.0)?))),
];

/// Checks that quantities stay within a constant of their bounds as n doubles three times, for each
/// family of spectra and each input law. A trial returns a quantity and its bound for each label.
fn bounded_ratios<const N: usize>(
    monte_carlo: &MonteCarlo,
    families: &[Family],
    labels: [&str; N],
    trial: impl Fn(&Setting, &mut Stream) -> Result<[(f64, f64); N]> + Sync,
) -> Result<Vec<Evidence>> {
    let sizes = [1, 2, 4, 8].map(|factor| factor * monte_carlo.effort(12, 24));
    let mut evidence = Vec::new();
    for (&(family, spectra), law) in
        families.iter().flat_map(|family| LAWS.map(|law| (family, law)))
    {
        let mut ratios = [const { Vec::new() }; N];
        for n in sizes {
            let setting = Setting::new(n, 2 * n, spectra(n)?)?.with_law(law);
            // Small problems vary more and cost less.
            let trials = 2 * (sizes[3] / n).pow(2);
            let means = monte_carlo.means(trials, |rng| {
                Ok(trial(&setting, rng)?.into_iter().flat_map(<[f64; 2]>::from).collect())
            })?;
            for (ratios, pair) in ratios.iter_mut().zip(means.chunks(2)) {
                ratios.push((n, pair[0].mean / pair[1].mean));
            }
        }
        let named =
            |(label, ratios)| Evidence::bounded(format!("{label}; {family}, {law:?}"), ratios);
        evidence.extend(labels.into_iter().zip(ratios).map(named));
    }
    Ok(evidence)
}
