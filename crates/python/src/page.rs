//! What a report is told beside its data.

use pyo3::prelude::*;
use twolayer::Data;
use twolayer::report::Report;

/// As `twolayer._convert.Page` holds it.
#[derive(FromPyObject)]
pub struct Page {
    command: String,
    labels: Option<Vec<String>>,
    groups: Option<Vec<String>>,
}

impl Page {
    pub fn report<'a>(&'a self, data: &'a Data<'a>) -> Report<'a> {
        let Self { command, labels, groups } = self;
        Report { data, labels: labels.as_deref(), groups: groups.as_deref(), command }
    }
}
