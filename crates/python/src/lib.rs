//! The native module of the Python package. It converts, releases the GIL and maps errors.

mod arrays;
mod chunks;
mod job;
mod model;
mod page;
mod papers;
mod pools;
mod significance;
mod stored;
mod work;

#[pyo3::pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::chunks::inputs::{
        DualFit, check_for_columns, fit_columns, merge_columns, reduce_columns,
    };
    #[pymodule_export]
    use crate::chunks::outputs::BlockPlan;
    #[pymodule_export]
    use crate::chunks::rows::{check_weights, deal, fit_rows, merge_rows, reduce_rows};
    #[pymodule_export]
    use crate::job::{Job, Tuning};
    #[pymodule_export]
    use crate::model::Model;
    #[pymodule_export]
    use crate::papers::{
        criterion, egen, law, learning_coefficient, learning_curve, predicted_risks, simulate,
        train, true_risk, wishart_eigenvalue_means,
    };
    #[pymodule_export]
    use crate::significance::Significance;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the command, and returns its exit status.
    #[pyfunction]
    fn command(py: Python<'_>, words: Vec<std::ffi::OsString>) -> u8 {
        py.detach(|| twolayer::cli::main(&words))
    }

    /// If the labels are dates: which row is first to be earlier than the last of its run.
    #[pyfunction]
    fn first_fall_in_time(labels: Vec<String>, runs: Option<Vec<usize>>) -> Option<String> {
        let labels = twolayer::files::Labels { heading: String::new(), values: labels };
        labels.check_order(runs.as_deref()).err().map(|fall| fall.to_string())
    }

    /// Where two lists first differ, if they are the same labels in another order.
    #[pyfunction]
    fn first_misplaced(first: Vec<String>, second: Vec<String>) -> Option<usize> {
        twolayer::files::Comparison::of(&first, &second).first_misplaced()
    }

    /// For each of two lists, the places of the labels that the other lacks.
    #[pyfunction]
    fn unmatched_labels(first: Vec<String>, second: Vec<String>) -> (Vec<usize>, Vec<usize>) {
        twolayer::files::Comparison::of(&first, &second).unmatched().into()
    }

    /// The spelling under which the command would compare each level.
    #[pyfunction]
    fn canonical_keys(levels: Vec<String>) -> Vec<String> {
        levels.iter().map(|level| twolayer::files::canonical_key(level)).collect()
    }
}
