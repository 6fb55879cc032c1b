//! Fills in the placeholders of the WGSL files: the only change that is ever made to their text.
//!
//! WGSL has no generics, so code that exists once for each query or ray type is written with
//! placeholders in its names. All else that varies is a choice of files, or a constant.

/// Every placeholder. One counts where it starts a word or follows another.
pub(super) const PLACEHOLDERS: [&str; 16] = [
    // The header's.
    "QUERY_",
    "STORAGE_",
    "SEARCH_TYPE",
    "xrq_WHICH_",
    "xrq_i_WHICH_",
    "WHICH",
    "INITIALIZE_SEARCH",
    // A ray pipeline's.
    "LAUNCHED_SHADER",
    "NAME_",
    "RAY_",
    "PAYLOAD",
    "CALLER_",
    "REPLAY_",
    "ATTRIBUTES",
    "RECORD_DATA",
    "TABLE_GROUP",
];

/// `text` with its placeholders replaced. It is one pass, so a caller's name that holds a placeholder
/// is left alone.
///
/// # Panics
///
/// If `text` has a placeholder that `values` lacks, or a key is no placeholder. Both are ours.
pub(super) fn fill(mut text: &str, values: &[(&str, &str)]) -> String {
    for (key, _) in values {
        assert!(PLACEHOLDERS.contains(key), "`{key}` is not a declared placeholder");
    }
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut filled = String::with_capacity(2 * text.len());
    while let Some(start) = text.find(is_word) {
        filled += &text[..start];
        text = &text[start..];
        while let Some(placeholder) = PLACEHOLDERS.into_iter().find(|key| text.starts_with(key)) {
            let value = values.iter().find(|(key, _)| *key == placeholder);
            filled += value.unwrap_or_else(|| panic!("`{placeholder}` has no value")).1;
            text = &text[placeholder.len()..];
        }
        let (word, rest) = text.split_at(text.find(|c| !is_word(c)).unwrap_or(text.len()));
        filled += word;
        text = rest;
    }
    filled + text
}

#[test]
fn placeholders_count_only_at_the_start_of_a_word() {
    let values = [("RAY_", "PAYLOAD_"), ("CALLER_", "a_")];
    assert_eq!(fill("CALLER_RAY_b(XRQ_RAY_FLAG)", &values), "a_PAYLOAD_b(XRQ_RAY_FLAG)");
}

#[test]
#[should_panic = "`STORAGE_` has no value"]
fn a_placeholder_with_no_value_fails() {
    fill("QUERY_push(STORAGE_stride)", &[("QUERY_", "xrq_")]);
}

#[test]
fn every_placeholder_occurs_in_a_file() {
    let folders = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders")).unwrap();
    let files = folders.flatten().filter_map(|folder| folder.path().read_dir().ok()).flatten();
    let text: String =
        files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    for placeholder in PLACEHOLDERS {
        let is_used = super::tokens::tokens(&text).any(|(_, word)| word.starts_with(placeholder));
        assert!(is_used, "no file has `{placeholder}`");
    }
}
