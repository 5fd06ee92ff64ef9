//! Parsers from other crates, which may panic on a damaged file.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

use crate::error::Fault;

thread_local! {
    static IS_PARSING: Cell<bool> = const { Cell::new(false) };
}

/// Keeps the panic hook from printing a parser's panic, which the caller gets as an error anyway.
/// It is for a program to call once; other panics are reported as before.
pub fn silence_parser_panics() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !IS_PARSING.get() {
            report(panic);
        }
    }));
}

pub(crate) fn contained<T>(
    format: &'static str,
    parse: impl FnOnce() -> Result<T, Fault>,
) -> Result<T, Fault> {
    IS_PARSING.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(parse));
    IS_PARSING.set(false);
    outcome.unwrap_or_else(|_| Err(Fault::damaged(format, "its parts contradict each other")))
}
