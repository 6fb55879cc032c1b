//! Builds a described scene with the product, and runs the same jobs on each of its tracers.

pub mod built;
pub mod cpu_probe;
pub mod job;
pub mod kernel;
pub mod outcome;
pub mod pairs;
pub mod probe;
pub mod random;
pub mod trial;
pub mod verify;

/// Says that a test was skipped, past the test runner's capture of output.
pub fn report_skip(what: &str) {
    use std::io::Write;
    std::io::stderr().write_all(format!("SKIPPED: {what}\n").as_bytes()).unwrap();
}

/// Says that a test which needs the driver's ray queries was skipped, if it may be.
pub fn report_no_ray_query(what: &str) {
    assert!(!std::env::var("XRQ_REQUIRE_RAY_QUERY").is_ok_and(|value| value == "1"), "{what}");
    report_skip(what);
}
