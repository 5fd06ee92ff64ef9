//! Phrases that messages share.

/// A count with its noun, such as "1 row" or "3 rows".
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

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
