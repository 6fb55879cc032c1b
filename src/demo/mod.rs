//! What the examples and the `xrq` program draw with: the built-in scene, and a film to draw on.

mod built_in;
#[cfg(all(any(feature = "wgpu-30", feature = "wgpu-31"), not(target_family = "wasm")))]
pub(crate) mod film;
