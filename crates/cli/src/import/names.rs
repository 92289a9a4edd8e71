//! Names that Kubernetes takes.

use weir_core::Digest;

const MAX_SLUG_BYTES: usize = 200;

/// Lower-case letters and digits, with single dashes between them.
pub fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let slug = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    format!("{slug:.MAX_SLUG_BYTES$}").trim_end_matches('-').to_owned()
}

pub fn is_kubernetes_name(name: &str) -> bool {
    name.split('.').all(|label| {
        let is_plain = label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        is_plain && !label.is_empty() && label.trim_matches('-') == label
    })
}

/// Eight hex digits that stand for a secret, or tell two names apart.
pub fn fingerprint(text: &str) -> String {
    Digest::of(text.as_bytes()).0[..4].iter().map(|byte| format!("{byte:02x}")).collect()
}
