//! The one list of claims that `cargo xtask verify`, the tests and the docs share.

mod bayes;
mod criterion;
mod examples;
mod examples_scope;
mod families;
mod finite_n;
mod fisher;
mod generalization;
mod gradient_flow;
mod large_size;
mod likelihood;
mod literal;
mod nonlinear;
mod other_trainings;
mod painleve;
mod posterior;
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
        examples_scope::CLAIMS,
        training::SUZUKI,
        other_trainings::CLAIMS,
        nonlinear::CLAIMS,
        likelihood::CLAIMS,
        fisher::CLAIMS,
        generalization::CLAIMS,
        finite_n::CLAIMS,
        weak_target::CLAIMS,
        large_size::CLAIMS,
        training::FUKUMIZU,
        gradient_flow::CLAIMS,
        posterior::CLAIMS,
        wishart::CLAIMS,
    ];
    topics.concat()
}
