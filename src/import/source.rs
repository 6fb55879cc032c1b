//! A scene in its file's own coordinates, in `f64`: what every format is read into.

use glam::{DAffine3, DVec3};

use super::error::{Cause, Fault};
use crate::model::{AlphaImage, AlphaMask};

#[derive(Default)]
pub(super) struct Source {
    pub meshes: Vec<Vec<SourcePart>>,
    /// An index into `meshes`, and the transform to the file's world space.
    pub placements: Vec<(usize, DAffine3)>,
    pub images: Vec<AlphaImage>,
    pub camera: Option<SourceCamera>,
    pub skipped: Skipped,
}

impl Source {
    /// The scene of a format that has no hierarchy.
    pub fn single(positions: Vec<DVec3>, triangles: Vec<[u32; 3]>, skipped: Skipped) -> Self {
        Self {
            meshes: vec![vec![SourcePart { positions, triangles, mask: None }]],
            placements: vec![(0, DAffine3::IDENTITY)],
            skipped,
            ..Self::default()
        }
    }
}

/// Every index in `triangles` is within `positions`.
#[derive(Default)]
pub(super) struct SourcePart {
    pub positions: Vec<DVec3>,
    pub triangles: Vec<[u32; 3]>,
    pub mask: Option<AlphaMask>,
}

/// It looks down its own -z, with +y up.
pub(super) struct SourceCamera {
    pub transform: DAffine3,
    pub fov_degrees: f32,
}

/// What the file holds besides triangles. A line is one segment.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Skipped {
    pub points: u64,
    pub lines: u64,
}

impl Skipped {
    /// The refusal of a file that holds nothing else.
    pub fn into_fault(self) -> Fault {
        Cause::NoTriangles { points: self.points, lines: self.lines }.into()
    }
}

/// The corners of a strip's triangle, as places in the strip. Every triangle faces the same way.
pub(super) fn strip_corners(triangle: usize) -> [usize; 3] {
    [triangle, triangle + 1 + triangle % 2, triangle + 2 - triangle % 2]
}
