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

use crate::Claim;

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
