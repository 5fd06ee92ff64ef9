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
pub(crate) fn listed(names: &[String]) -> String {
    let shown: Vec<_> = names.iter().take(8).map(|name| format!("{:?}", shortened(name))).collect();
    shown.join(", ") + if names.len() > shown.len() { ", …" } else { "" }
}
