//! The conformance suite: every rule of the ray query contract, on every variant, stack size,
//! builder, form and stage, against a brute-force reference in `f64`.
//!
//! | Variable | Effect |
//! |---|---|
//! | `XRQ_SEEDS=n` | Runs each random test with n seeds instead of one. |
//! | `XRQ_SCENES` | The folder of real scenes, instead of `../shared/scenes`. |
//! | `XRQ_REQUIRE_ALL` | A test that would skip fails. |

#![cfg(any(feature = "wgpu-30", feature = "wgpu-31"))]

mod extensions;
mod harness;
// It gives the driver instance flags, which wgpu 30 cannot.
#[cfg(feature = "wgpu-31")]
mod oracle;
mod points;
mod properties;
mod real_scenes;
mod rules;
#[path = "../common/skip.rs"]
mod skip;
mod truth;
