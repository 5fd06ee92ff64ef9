//! Mistakes in the options.

use std::fmt;

/// Options that do not go together. It ends the program with status 2, as clap's own errors do.
#[derive(Debug)]
pub struct UsageError(pub String);

impl fmt::Display for UsageError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for UsageError {}

pub fn misuse<T>(message: impl Into<String>) -> anyhow::Result<T> {
    Err(UsageError(message.into()).into())
}

pub fn finite(text: &str) -> Result<f64, &'static str> {
    let value = text.trim().parse().ok().filter(|value: &f64| value.is_finite());
    value.ok_or("give a finite number, such as 0.5 or 1e-3")
}
