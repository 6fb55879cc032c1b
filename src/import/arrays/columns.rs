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

/// What a file is to hold.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    Rays,
    Origins,
    Directions,
    Points,
}

impl Wanted {
    /// Of an array that holds it.
    pub fn names(self) -> &'static [&'static str] {
        match self {
            Self::Rays => &["rays"],
            Self::Origins => ORIGIN,
            Self::Directions => DIRECTION,
            Self::Points => &["points", "point", "positions", "vertices", "xyz"],
        }
    }

    /// The places in a ray that it must give.
    pub fn places(self) -> std::ops::Range<usize> {
        match self {
            Self::Rays => 0..6,
            Self::Origins | Self::Points => 0..3,
            Self::Directions => 3..6,
        }
    }
}

/// Whether a column's title says that it holds a second point, and no direction.
pub(super) fn is_end_point(title: &str) -> bool {
    ["end", "target", "to"].iter().any(|name| {
        plain(title).strip_prefix(name).is_some_and(|axis| ["x", "y", "z"].contains(&axis))
    })
}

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
