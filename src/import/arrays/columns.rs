//! What people call the parts of a ray, in the header of a table and in a `.npz` file.

/// Each part's names, in lower case and with letters and digits alone.
pub(super) const ORIGIN: &[&str] = &[
    "origin",
    "origins",
    "o",
    "rayorigin",
    "rayorigins",
    "rayso",
    "rayo",
    "org",
    "position",
    "positions",
    "pos",
    "p",
    "start",
    "",
];
pub(super) const DIRECTION: &[&str] = &[
    "direction",
    "directions",
    "d",
    "raydirection",
    "raydirections",
    "raysd",
    "rayd",
    "dir",
    "dirs",
    "v",
];
pub(super) const T_MIN: &[&str] = &["tmin", "tnear", "near"];
pub(super) const T_MAX: &[&str] = &["tmax", "tfar", "far"];

/// A name without its case, its punctuation, and a unit in brackets.
pub(super) fn plain(name: &str) -> String {
    let name = name.split(['(', '[']).next().unwrap_or(name);
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The place in a ray, from 0 to 7, that a column's title names.
pub(super) fn place(title: &str) -> Option<usize> {
    let title = plain(title);
    let axis = |names: &[&str]| {
        ['x', 'y', 'z'].iter().position(|&axis| {
            [title.strip_suffix(axis), title.strip_prefix(axis)]
                .iter()
                .flatten()
                .any(|part| names.contains(part))
        })
    };
    let end = [T_MIN, T_MAX].iter().position(|names| names.contains(&title.as_str()));
    axis(ORIGIN).or(axis(DIRECTION).map(|axis| 3 + axis)).or(end.map(|end| 6 + end))
}
