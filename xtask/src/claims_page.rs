//! The generated table of `docs/claims.md`.

use std::fs;
use std::io::Write;

use anyhow::{Context, Result};
use twolayer_experiments::{Claim, Standing, claims};
use twolayer_system::OutputFile;
use xtask::workspace_root;

const PAGE: &str = "docs/claims.md";
const MARKER: &str = "<!-- The table below is written by `cargo xtask claims-page`. -->\n";

pub fn rewrite() -> Result<()> {
    let path = workspace_root().join(PAGE);
    let page = with_current_table(&fs::read_to_string(&path)?)?;
    Ok(OutputFile::filled(&path, |file| file.write_all(page.as_bytes()))?.commit()?)
}

fn with_current_table(page: &str) -> Result<String> {
    let (prose, _) =
        page.split_once(MARKER).with_context(|| format!("{PAGE} lacks the line {MARKER}"))?;
    let row = |claim: Claim| {
        let stress = if claim.standing == Standing::Holds { "" } else { "**" };
        let (Claim { id, place, statement, .. }, standing) = (claim, claim.standing.name());
        format!("| `{id}` | {place} | {stress}{standing}{stress} | {statement} |\n")
    };
    let rows: String = claims().into_iter().map(row).collect();
    Ok(format!(
        "{prose}{MARKER}\n| Claim | Place | Standing | Statement |\n|---|---|---|---|\n{rows}"
    ))
}

#[test]
fn the_page_is_current() {
    let page = fs::read_to_string(workspace_root().join(PAGE)).unwrap();
    assert!(page == with_current_table(&page).unwrap(), "run `cargo xtask claims-page`");
}
