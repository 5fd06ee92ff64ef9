//! Every claim has the standing that we give it, and could have failed.

use twolayer_experiments::{Claim, Evidence, Standing, claims};

/// What is wrong with a claim's check, if anything.
fn fault(claim: &Claim) -> Option<String> {
    let evidence = claim.measure(0, true).unwrap_or_else(|error| panic!("{}: {error:#}", claim.id));
    let distorted = |strength| -> Vec<Evidence> {
        let distort = |piece: &Evidence| match claim.standing {
            Standing::Holds => piece.distorted(strength),
            _ => Evidence { predicted: piece.observed, ..piece.clone() },
        };
        evidence.iter().map(distort).collect()
    };
    if !claim.passes(&evidence) {
        return Some(format!("{} fails: {evidence:#?}", claim.id));
    }
    if claim.passes(&distorted(1)) {
        return Some(format!("{} survives a distorted prediction", claim.id));
    }
    let idle = distorted(4).into_iter().find(|piece| claim.passes(std::slice::from_ref(piece)));
    idle.map(|piece| format!("{}: {:?} survives a gross distortion", claim.id, piece.label))
}

#[test]
fn each_claim_passes_and_rejects_a_distorted_prediction() {
    let faults: Vec<String> = claims().iter().filter_map(fault).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn ids_are_unique() {
    let ids: std::collections::BTreeSet<_> = claims().iter().map(|claim| claim.id).collect();
    assert_eq!(ids.len(), claims().len());
}
