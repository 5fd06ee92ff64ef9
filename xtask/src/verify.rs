//! `cargo xtask verify`.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use twolayer_experiments::{Claim, Evidence, Rate, Relation, claims, findings};
use twolayer_model::{counted, digits};

use crate::progress_bar;

#[derive(clap::Args)]
pub struct Options {
    /// Check only the claims whose id contains this
    filter: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print each claim's statement and evidence, as for one that fails
    #[arg(short, long, conflicts_with = "json")]
    verbose: bool,
    /// Use smaller sizes and fewer trials
    #[arg(long)]
    quick: bool,
}

pub fn run(options: &Options, seed: u64) -> Result<()> {
    let filter = options.filter.as_deref().unwrap_or_default().to_lowercase();
    let chosen: Vec<Claim> =
        claims().into_iter().filter(|claim| claim.id.contains(&filter)).collect();
    ensure!(!chosen.is_empty(), "no claim has {filter:?} in its id; docs/claims.md lists them");
    let (mut out, mut records, mut surprises) = (io::stdout(), Vec::new(), Vec::new());
    for (index, claim) in chosen.iter().enumerate() {
        let bar = progress_bar(claim.id.into());
        bar.set_length(chosen.len() as u64);
        bar.set_position(index as u64);
        let measured = claim.measure(seed, options.quick).map_err(|error| format!("{error:#}"));
        bar.finish_and_clear();
        let passed = measured.as_ref().is_ok_and(|evidence| claim.passes(evidence));
        if !passed {
            surprises.push(claim.id);
        }
        match options.json {
            true => records.push(record(claim, &measured, passed)),
            false => {
                headline(&mut out, claim, passed)?;
                if options.verbose || !passed {
                    details(&mut out, claim, &measured)?;
                }
            }
        }
    }
    if options.json {
        writeln!(out, "{:#}", Value::from(records))?;
    } else {
        writeln!(out, "{}", summary(&chosen, surprises.len()))?;
    }
    ensure!(
        surprises.is_empty(),
        "the evidence contradicts the standing of {}",
        surprises.join(", ")
    );
    Ok(())
}

/// The checks that passed, and the findings about the papers, each counted once.
fn summary(claims: &[Claim], surprises: usize) -> String {
    let found = findings(claims);
    let count = |word| found.iter().filter(|standing| standing.name() == word).count();
    format!(
        "{} of {} passed. Findings: {}, {} and {}.",
        claims.len() - surprises,
        counted(claims.len(), "check"),
        counted(count("misprint"), "misprint"),
        counted(count("caveat"), "caveat"),
        counted(count("refuted"), "refuted statement"),
    )
}

type Measured = Result<Vec<Evidence>, String>;

fn symbol(relation: Relation) -> &'static str {
    match relation {
        Relation::Equal => "=",
        Relation::AtMost => "<=",
        Relation::AtLeast => ">=",
    }
}

fn record(claim: &Claim, measured: &Measured, passed: bool) -> Value {
    let piece = |piece: &Evidence| {
        let ratios = piece.rate.iter().flat_map(|rate| &rate.ratios);
        json!({
            "label": piece.label,
            "observed": piece.observed,
            "relation": symbol(piece.relation),
            "predicted": piece.predicted,
            "tolerance": piece.tolerance,
            "reason": piece.reason,
            "ratios": ratios.map(|(n, ratio)| json!({"n": n, "ratio": ratio})).collect::<Value>(),
            "exponent_error": piece.rate.as_ref().map(|rate| rate.error),
            "neighbours": piece.neighbours().collect::<Value>(),
            "disputed": piece.disputed,
            "agrees": piece.agrees(),
        })
    };
    json!({
        "id": claim.id,
        "standing": claim.standing.name(),
        "finding": claim.standing.finding(),
        "passed": passed,
        "place": claim.place,
        "statement": claim.statement,
        "evidence": measured.iter().flatten().map(piece).collect::<Value>(),
        "error": measured.as_ref().err(),
    })
}

fn headline(out: &mut impl Write, claim: &Claim, passed: bool) -> io::Result<()> {
    let verdict = if passed { "ok" } else { "SURPRISE" };
    writeln!(out, "{verdict:<8} {:<36} {:<9} {}", claim.id, claim.standing.name(), claim.place)
}

fn details(out: &mut impl Write, claim: &Claim, measured: &Measured) -> io::Result<()> {
    writeln!(out, "  {}", claim.statement)?;
    let evidence = match measured {
        Ok(evidence) => evidence,
        Err(error) => return writeln!(out, "  could not be measured: {error}\n"),
    };
    for piece in evidence {
        let mark = if piece.agrees() { "yes" } else { "no " };
        writeln!(out, "  {mark} {}\n        {}", piece.label, comparison(piece))?;
        if let Some(rate) = &piece.rate {
            writeln!(out, "        {}", neighbours(piece, rate))?;
        }
    }
    writeln!(out)
}

/// The two numbers, and by how much the relation between them is kept or missed.
fn comparison(piece: &Evidence) -> String {
    let (observed, predicted) = match &piece.rate {
        None => (digits(piece.observed), digits(piece.predicted)),
        Some(rate) => (
            format!("fitted exponent {:.3} ± {:.3}", piece.observed, rate.error),
            format!("{:.3}", piece.predicted),
        ),
    };
    let wanted = match piece.relation {
        Relation::Equal => "",
        Relation::AtMost => "at most ",
        Relation::AtLeast => "at least ",
    };
    let (miss, allowed) = (piece.miss(), digits(piece.tolerance));
    let margin = match miss < 0.0 {
        true => format!("inside by {}, where the tolerance is {allowed}", digits(-miss)),
        false => format!("off by {}, where {allowed} is allowed", digits(miss)),
    };
    format!("{observed} against {wanted}{predicted}: {margin} ({})", piece.reason)
}

fn neighbours(piece: &Evidence, rate: &Rate) -> String {
    let nearest = piece.neighbours().map(|other| (other - piece.observed).abs());
    let ratios = rate.ratios.iter().map(|(n, ratio)| format!("{} at {n}", digits(*ratio)));
    format!(
        "the nearest rate that differs by {} is off by {}; the ratio is {}",
        rate.factor,
        digits(nearest.fold(f64::INFINITY, f64::min)),
        ratios.collect::<Vec<_>>().join(", ")
    )
}
