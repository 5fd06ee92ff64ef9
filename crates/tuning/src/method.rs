//! What to fit.

use serde::{Deserialize, Serialize};

use crate::TuningError;

/// What to fit. A setting that is left out is chosen from the data.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Method {
    /// A cross-validated blend of learned first layers. It decides the scaling itself.
    #[default]
    Auto,
    /// [`Method::Auto`], blended with kernel ridge behind a learned first layer.
    Nonlinear,
    /// Ridge, tuned by exact leave-one-out, or by folds if the rows have structure.
    Ridge {
        /// The values of λ to choose among; none for a range that follows the data's scale.
        penalties: Vec<f64>,
    },
    /// Reduced-rank ridge.
    ReducedRank {
        /// λ.
        penalty: Option<f64>,
        /// The rank.
        n_hidden: Option<usize>,
    },
    /// Langevin training on Suzuki's criterion, stopped by cross-validation.
    Criterion {
        /// λ.
        penalty: Option<f64>,
    },
    /// Partial least squares.
    Pls {
        /// The number of components.
        n_hidden: Option<usize>,
    },
    /// Principal-component regression.
    Pcr {
        /// The number of components.
        n_hidden: Option<usize>,
    },
    /// The intercept and any covariates alone: the baseline of every comparison.
    Mean,
}

impl Method {
    /// Ridge with λ chosen from the data.
    pub const RIDGE: Self = Self::Ridge { penalties: Vec::new() };
    /// Reduced-rank ridge with λ and the rank chosen from the data.
    pub const REDUCED_RANK: Self = Self::ReducedRank { penalty: None, n_hidden: None };
    /// PLS with the rank chosen from the data.
    pub const PLS: Self = Self::Pls { n_hidden: None };
    /// Principal-component regression with the rank chosen from the data.
    pub const PCR: Self = Self::Pcr { n_hidden: None };
    /// What a method is evaluated against, unless others are asked for.
    pub const BASELINES: [Self; 5] =
        [Self::RIDGE, Self::REDUCED_RANK, Self::PLS, Self::PCR, Self::Mean];

    /// The baselines of these names, in any letter case. The name `none`, alone, stands for none.
    ///
    /// # Errors
    /// If a name is no baseline's.
    pub fn baselines(names: &[String]) -> Result<Vec<Self>, TuningError> {
        if matches!(names, [only] if only.trim().eq_ignore_ascii_case("none")) {
            return Ok(Vec::new());
        }
        let find = |name: &String| {
            let found = Self::BASELINES
                .into_iter()
                .find(|method| method.name().eq_ignore_ascii_case(name.trim()));
            let all = Self::BASELINES.map(|method| method.name()).join(", ");
            found.ok_or_else(|| {
                TuningError::Conflict(format!(
                    "{name:?} is not a baseline; give some of {all}, or none alone"
                ))
            })
        };
        names.iter().map(find).collect()
    }

    /// Its name on the command line.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Nonlinear => "nonlinear",
            Self::Ridge { .. } => "ridge",
            Self::ReducedRank { .. } => "reduced-rank",
            Self::Criterion { .. } => "criterion",
            Self::Pls { .. } => "pls",
            Self::Pcr { .. } => "pcr",
            Self::Mean => "mean",
        }
    }

    /// Whether it leaves nothing to choose from the data, and so is one textbook estimator.
    pub fn has_all_settings(&self) -> bool {
        match self {
            Self::Auto | Self::Nonlinear | Self::Criterion { .. } => false,
            Self::Ridge { penalties } => penalties.len() == 1,
            Self::ReducedRank { penalty, n_hidden } => penalty.is_some() && n_hidden.is_some(),
            Self::Pls { n_hidden } | Self::Pcr { n_hidden } => n_hidden.is_some(),
            Self::Mean => true,
        }
    }

    /// Whether it is a blend, which has no settings and decides the scaling itself.
    pub fn is_blend(&self) -> bool {
        matches!(self, Self::Auto | Self::Nonlinear)
    }
}
