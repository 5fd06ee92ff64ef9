//! Options that take the order of the rows for that of time.

use anyhow::{Result, anyhow};
use twolayer::Table;

/// Refuses dates that fall anywhere.
pub fn check_order_for_forward_split(table: &Table) -> Result<()> {
    table.check_order(None).map_err(|fall| {
        anyhow!("--split forward needs the rows in order of time, but {fall}; sort them")
    })
}

/// Refuses dates that fall within a run, where a lag would read a later row.
pub fn check_order_for_lags(table: &Table, lags: &[usize], runs: Option<&[usize]>) -> Result<()> {
    if lags.iter().all(|&lag| lag == 0) {
        return Ok(());
    }
    let other_remedy =
        if runs.is_none() { ", or give --groups if they are several runs" } else { "" };
    table.check_order(runs).map_err(|fall| {
        anyhow!("lags need the rows in order of time, but {fall}; sort them{other_remedy}")
    })
}
