//! The one way in which a test skips.

use std::io::Write;

/// Says that a test cannot run here. Under `XRQ_REQUIRE_ALL` it fails instead.
#[track_caller]
pub fn skip(why: &str) {
    assert!(std::env::var_os("XRQ_REQUIRE_ALL").is_none(), "XRQ_REQUIRE_ALL is set, but {why}");
    let line = format!("SKIPPED {}: {why}\n", std::thread::current().name().unwrap_or("a test"));
    // The test runner would swallow `eprintln`.
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}
