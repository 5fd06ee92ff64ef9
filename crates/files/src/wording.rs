//! Phrases that messages share.

pub(crate) use twolayer_model::counted;

/// At most forty characters of a user's text.
pub(crate) fn shortened(text: &str) -> String {
    match text.char_indices().nth(40) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// The first few names, quoted.
pub(crate) fn quoted(names: &[String]) -> String {
    twolayer_model::listed(names.iter().map(|name| format!("{:?}", shortened(name))))
}
