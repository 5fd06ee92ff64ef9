//! Every claim has the standing that we give it, and could have failed.

use twolayer_experiments::{Claim, Evidence, claims};

/// What is wrong with a claim's check.
fn faults(claim: &Claim) -> Vec<String> {
    let evidence = claim.measure(0, true).unwrap_or_else(|error| panic!("{}: {error:#}", claim.id));
    if !claim.passes(&evidence) {
        return vec![format!("{} fails: {evidence:#?}", claim.id)];
    }
    // A claim that is false has its correction among its pieces, and that is judged like any other.
    let is_blunt = |piece: &&Evidence| match piece.disputed {
        true => piece.miss() < 2.0 * piece.tolerance,
        false => piece.rivals().iter().any(Evidence::agrees),
    };
    let describe = |piece: &Evidence| format!("{}: too blunt to tell: {piece:#?}", claim.id);
    evidence.iter().filter(is_blunt).map(describe).collect()
}

#[test]
fn each_claim_passes_and_each_comparison_rejects_its_rivals() {
    let faults: Vec<String> = claims().iter().flat_map(faults).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn ids_are_unique() {
    let ids: std::collections::BTreeSet<_> = claims().iter().map(|claim| claim.id).collect();
    assert_eq!(ids.len(), claims().len());
}
