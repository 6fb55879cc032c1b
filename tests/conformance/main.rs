//! The conformance suite: every rule of the ray query contract, on every variant, stack size,
//! builder, form and stage, against a brute-force reference in `f64`.
//!
//! | Variable | Effect |
//! |---|---|
//! | `XRQ_SEEDS=n` | Runs each random test with n seeds instead of one. |
//! | `XRQ_SCENES` | The folder of real scenes, instead of `../shared/scenes`. |
//! | `XRQ_REQUIRE_ALL` | A real scene that cannot be tested fails, if the folder exists. |
//! | `XRQ_REQUIRE_RAY_QUERY=1` | An adapter without ray queries of its own fails. |

#![cfg(feature = "gpu")]

mod extensions;
mod harness;
mod oracle;
mod properties;
mod real_scenes;
mod rules;
mod truth;
