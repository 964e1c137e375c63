//! The names of files, which differ with the system that wrote them.

use icu_normalizer::{ComposingNormalizerBorrowed, DecomposingNormalizerBorrowed};

/// What macOS and Windows leave in folders and zip files, besides names that start with a dot.
const SYSTEM_NAMES: [&str; 5] = ["__MACOSX", "Icon\r", "desktop.ini", "Thumbs.db", "ehthumbs.db"];

/// Whether a file or folder is hidden, an editor's backup, or the system's own.
pub fn is_skipped(name: &[u8]) -> bool {
    // WSL shows the mark that Windows puts on a download as a file of its own, `NAME:Zone.Identifier`.
    matches!(name, [b'.', ..] | [.., b'~'])
        || name.ends_with(b"Zone.Identifier")
        || SYSTEM_NAMES.iter().any(|own| name.eq_ignore_ascii_case(own.as_bytes()))
}

/// In Unicode's form NFC, as people type it. A world knows all its paths in this form.
pub fn composed(path: &str) -> String {
    ComposingNormalizerBorrowed::new_nfc().normalize(path).into()
}

/// In the form NFD, with each accent apart from its letter, as macOS stores it.
pub fn decomposed(path: &str) -> String {
    DecomposingNormalizerBorrowed::new_nfd().normalize(path).into()
}
