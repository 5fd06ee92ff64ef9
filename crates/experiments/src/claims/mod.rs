//! The one list of claims that `cargo xtask verify`, the tests and the docs share.

mod bayes;
mod criterion;
mod examples;
mod families;
mod finite_n;
mod fisher;
mod generalization;
mod large_size;
mod likelihood;
mod literal;
mod nonlinear;
mod painleve;
mod predicted_risk;
mod ridge;
mod training;
mod upper_bounds;
mod weak_target;
mod wishart;

use anyhow::Result;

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
    /// Where the paper says it, or "ours", or "known" for a result from elsewhere.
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

    /// Whether the evidence rejects each disputed prediction and bears out all the others. A claim
    /// that does not hold needs both kinds.
    pub fn passes(&self, evidence: &[Evidence]) -> bool {
        let has = |disputed| evidence.iter().any(|piece| piece.disputed == disputed);
        has(false)
            && has(true) == (self.standing != Standing::Holds)
            && evidence.iter().all(|piece| piece.is_finite() && piece.agrees() != piece.disputed)
    }
}

/// Every claim, in the order of the papers.
pub fn claims() -> Vec<Claim> {
    let topics = [
        criterion::CLAIMS,
        upper_bounds::CLAIMS,
        bayes::CLAIMS,
        ridge::CLAIMS,
        predicted_risk::CLAIMS,
        examples::CLAIMS,
        training::SUZUKI,
        nonlinear::CLAIMS,
        likelihood::CLAIMS,
        fisher::CLAIMS,
        generalization::CLAIMS,
        finite_n::CLAIMS,
        weak_target::CLAIMS,
        large_size::CLAIMS,
        training::FUKUMIZU,
        wishart::CLAIMS,
    ];
    topics.concat()
}
