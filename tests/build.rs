//! The host builders: what they store, what they refuse, and how they report.

mod build {
    mod binary_tree;
    mod input;
    mod meshes;
    mod progress;
    mod slices;
    mod structure;
    mod trees;
}
