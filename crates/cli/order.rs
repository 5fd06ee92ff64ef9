//! Options that take the order of the rows for that of time.

use anyhow::{Result, anyhow, bail};
use twolayer::{Dataset, Table};

/// No order of the rows suits a forward split of groups that were observed side by side.
const FOR_PANELS: &str = "If the groups overlap in time, no order will do: leave out --split forward to hold out whole groups; or, with lags, replace it by --fold-ids with a column of periods; or leave out --groups and --lags, and sort by time";

/// Refuses dates that fall anywhere, and groups that do not follow one another. The `groups` are
/// numbered in the order of their first rows.
pub fn check_order_for_forward_split(data: &Dataset, groups: Option<&[usize]>) -> Result<()> {
    if let Err(fall) = data.x.check_order(Some(&data.y), None) {
        let other_remedy = groups.map_or(String::new(), |_| format!(". {FOR_PANELS}"));
        bail!(
            "--split forward needs the rows in order of time, but {fall}; sort them{other_remedy}"
        );
    }
    if let Some(before) = groups.and_then(|all| all.windows(2).position(|two| two[1] < two[0])) {
        bail!(
            "--split forward needs each group to end before the next begins, but row {} returns to an earlier group. {FOR_PANELS}",
            before + 2
        );
    }
    Ok(())
}

/// Refuses dates that fall within a run, where a lag would read a later row.
pub fn check_order_for_lags(
    inputs: &Table,
    outputs: Option<&Table>,
    lags: &[usize],
    runs: Option<&[usize]>,
) -> Result<()> {
    if lags.iter().all(|&lag| lag == 0) {
        return Ok(());
    }
    let other_remedy =
        if runs.is_none() { ", or give --groups if they are several runs" } else { "" };
    inputs.check_order(outputs, runs).map_err(|fall| {
        anyhow!("lags need the rows in order of time, but {fall}; sort them{other_remedy}")
    })
}
