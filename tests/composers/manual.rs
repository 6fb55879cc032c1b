//! Compiles the Rust of the page about composers.

#![doc = include_str!("../../docs/composers.md")]
