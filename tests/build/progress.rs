//! Reporting progress, and stopping on request.

use std::ops::ControlFlow;
use std::sync::Mutex;

use xrq::{Aabb, Blas, Boxes, BuildError, BuildOptions};

use super::meshes::*;

type Build<'a> = &'a dyn Fn(&BuildOptions) -> Result<Blas, BuildError>;

/// For each builder and kind of geometry: the result, and the fractions up to the first that
/// reaches `stop`, which cancels.
fn runs(count: usize, stop: f32) -> Vec<(Result<Blas, BuildError>, Vec<f32>)> {
    let mesh = soup(count, 0.02);
    let boxes: Vec<_> = mesh.iter().copied().map(Aabb::of_points).collect();
    let builds: [Build; 2] = [&|options| Blas::build(&[geometry(&mesh)], options), &|options| {
        Blas::build_boxes(&[Boxes::new(&boxes)], options)
    }];
    let run = |build: Build, options| {
        let seen = Mutex::new(Vec::new());
        let progress = |fraction| {
            seen.lock().unwrap().push(fraction);
            if fraction < stop { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        (build(&BuildOptions { progress: Some(&progress), ..options }), seen.into_inner().unwrap())
    };
    builds.into_iter().flat_map(|build| builders().map(|options| run(build, options))).collect()
}

#[test]
fn progress_rises_to_one() {
    for (count, fewest_calls) in [(0, 1), (1, 1), (10_000, 10)] {
        for (result, seen) in runs(count, 2.0) {
            assert!(result.is_ok() && seen.len() >= fewest_calls);
            assert!(seen[0] >= 0.0 && seen.is_sorted_by(|a, b| a < b) && seen.ends_with(&[1.0]));
        }
    }
}

#[test]
fn breaking_cancels_at_any_stage_and_is_the_last_call() {
    for stop in [0.0, 0.2, 0.4, 0.6, 0.8, 0.9, 1.0] {
        for (result, seen) in runs(3000, stop) {
            assert_eq!(result, Err(BuildError::Cancelled));
            assert_eq!(seen.iter().filter(|&&fraction| fraction >= stop).count(), 1);
        }
    }
}
