//! A statement, and how its evidence is judged.

use anyhow::Result;

use crate::{Evidence, MonteCarlo};

/// What we find a statement to be. Unless it simply holds, it names its finding, which several
/// claims can share.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// True as stated.
    Holds,
    /// False as printed, but true after a slip is corrected.
    Misprint(&'static str),
    /// True, but for a boundary case or a condition that the text leaves out.
    Caveat(&'static str),
    /// False, in the setting that it is meant for.
    Refuted(&'static str),
}

impl Standing {
    /// The word for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Holds => "holds",
            Self::Misprint(_) => "misprint",
            Self::Caveat(_) => "caveat",
            Self::Refuted(_) => "refuted",
        }
    }

    /// What is wrong or missing, in a few words.
    pub fn finding(self) -> Option<&'static str> {
        match self {
            Self::Holds => None,
            Self::Misprint(finding) | Self::Caveat(finding) | Self::Refuted(finding) => {
                Some(finding)
            }
        }
    }
}

/// The findings of these claims, each once.
pub fn findings(claims: &[Claim]) -> Vec<Standing> {
    let mut found = Vec::new();
    for Claim { standing, .. } in claims {
        if *standing != Standing::Holds && !found.contains(standing) {
            found.push(*standing);
        }
    }
    found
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
    pub(crate) measure: fn(&MonteCarlo) -> Result<Vec<Evidence>>,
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
