//! The names of settings, as each front end spells them.

/// The front end that a message is for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Spelling {
    /// The command line.
    #[default]
    Command,
    /// The Python package.
    Python,
}

/// A setting that a message can advise.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Setting {
    /// Blocks of inputs.
    Blocks,
    /// The group of each row.
    Groups,
    /// Folds of single rows, dealt at random.
    RandomFolds,
    /// Folds of consecutive rows.
    ConsecutiveFolds,
    /// Folds that are predicted from earlier rows.
    ForwardFolds,
    /// Every row and value is used as it stands.
    AsGiven,
    /// Cells with this value are gaps.
    Missing(f64),
}

impl Spelling {
    /// What a user types for a setting.
    pub fn of(self, setting: Setting) -> String {
        let (command, python) = match setting {
            Setting::Blocks => ("--block", "blocks="),
            Setting::Groups => ("--groups", "groups="),
            Setting::RandomFolds => ("--split random", "split=\"random\""),
            Setting::ConsecutiveFolds => ("--split blocks", "split=\"blocks\""),
            Setting::ForwardFolds => ("--split forward", "split=\"forward\""),
            Setting::AsGiven => ("--as-given", "as_given=True"),
            Setting::Missing(code) if self == Self::Command => return format!("--missing {code}"),
            Setting::Missing(_) => ("", "NaN in its place"),
        };
        (if self == Self::Command { command } else { python }).into()
    }
}
