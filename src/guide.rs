//! The manual. Start with the [`tutorial`], and look up words in the [`glossary`].
//!
//! This module exists only in the documentation. Its pages are the Markdown files in `docs/`, whose Rust
//! is compiled as doctests.

/// A module for each page. A page's name is that of its file, with `_` for `-`: `guide.js` relies on that.
macro_rules! pages {
    ($($(#[$only:meta])? $page:ident: $path:literal,)*) => {$(
        $(#[$only])?
        #[doc = include_str!($path)]
        #[cfg_attr(not(doctest), doc = concat!(
            "\n\n<script data-docs=\"", env!("CARGO_MANIFEST_DIR"), "/docs/\">\n", include_str!("guide.js"), "</script>"
        ))]
        pub mod $page {}
    )*};
}

pages! {
    #[cfg(doctest)]
    readme: "../README.md",
    architecture: "../docs/architecture.md",
    builders: "../docs/builders.md",
    command_line: "../docs/command-line.md",
    // Its Rust needs naga_oil, so `tests/composers` compiles it.
    #[cfg(not(doctest))]
    composers: "../docs/composers.md",
    effects: "../docs/effects.md",
    engines: "../docs/engines.md",
    #[cfg(any(not(doctest), feature = "import"))]
    files: "../docs/files.md",
    format: "../docs/format.md",
    glossary: "../docs/glossary.md",
    guarantees: "../docs/guarantees.md",
    hardware: "../docs/hardware.md",
    inspector: "../docs/inspector.md",
    live_scenes: "../docs/live-scenes.md",
    moving_scenes: "../docs/moving-scenes.md",
    nearest: "../docs/nearest.md",
    own_shader: "../docs/own-shader.md",
    performance: "../docs/performance.md",
    pipeline: "../docs/pipeline.md",
    porting: "../docs/porting.md",
    python: "../docs/python.md",
    raycaster: "../docs/raycaster.md",
    scenes: "../docs/scenes.md",
    shading: "../docs/shading.md",
    tutorial: "../docs/tutorial.md",
    web: "../docs/web.md",
    wgsl: "../docs/wgsl.md",
}
