//! Tells the bulk of a scene's triangles from strays that lie far from it.

use glam::{BVec3, DAffine3, DVec3};

use super::Model;
use crate::Aabb;

/// About this many triangles tell where the bulk lies.
const SAMPLES: usize = 4096;

/// The bulk ends where the next triangle is this many times as far from its middle.
const GAP: f64 = 8.0;

/// Strays matter to rays and cameras if they make the scene this many times as large.
const SWAMPED: f64 = 256.0;

pub(super) type Triangle = [DVec3; 3];

#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub min: DVec3,
    pub max: DVec3,
}

impl Bounds {
    pub const EMPTY: Self = Self { min: DVec3::INFINITY, max: DVec3::NEG_INFINITY };
    pub const ALL: Self = Self { min: DVec3::NEG_INFINITY, max: DVec3::INFINITY };

    pub fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    pub fn around(points: impl IntoIterator<Item = DVec3>) -> Self {
        let points = points.into_iter().filter(|point| point.is_finite());
        points.fold(Self::EMPTY, |bounds, point| bounds.union(Self { min: point, max: point }))
    }

    pub fn holds(self, other: Self) -> bool {
        self.min.cmple(other.min).all() && self.max.cmpge(other.max).all()
    }

    /// Negative if it is empty.
    pub fn size(self) -> f64 {
        (self.max - self.min).max_element()
    }

    pub fn placed(self, transform: &DAffine3) -> Self {
        let corner = |i| BVec3::new(i & 1 != 0, i & 2 != 0, i & 4 != 0);
        Self::around(
            (0..8)
                .map(|i| transform.transform_point3(DVec3::select(corner(i), self.min, self.max))),
        )
    }
}

/// The positions and the triangles of a part.
type Part<'a, P> = (&'a [P], &'a [[u32; 3]]);

/// A scene in either precision.
pub(super) struct Shapes<'a, P> {
    pub meshes: Vec<Vec<Part<'a, P>>>,
    /// Those that a scale of zero does not hide.
    pub shown: Vec<(usize, DAffine3)>,
}

impl<'a, P: Into<DVec3> + Copy> Shapes<'a, P> {
    pub fn new(
        meshes: impl Iterator<Item = Vec<Part<'a, P>>>,
        placements: impl Iterator<Item = (usize, DAffine3)>,
    ) -> Self {
        let shown = placements.filter(|(_, transform)| transform.matrix3.determinant() != 0.0);
        Self { meshes: meshes.collect(), shown: shown.collect() }
    }

    /// Every `step`th triangle of a mesh, if it can be hit: a stray vertex, point or line does not count at all.
    fn triangles(&self, mesh: usize, phase: usize, step: usize) -> impl Iterator<Item = Triangle> {
        let mut before = phase;
        let all = self.meshes[mesh].iter().flat_map(move |(positions, triangles)| {
            let first = (step - before % step) % step;
            before += triangles.len();
            triangles
                .iter()
                .skip(first)
                .step_by(step)
                .map(|corners| corners.map(|i| positions[i as usize].into()))
        });
        all.filter(|&[a, b, c]: &Triangle| {
            (a + b + c).is_finite() && (b - a).cross(c - a) != DVec3::ZERO
        })
    }

    /// In a mesh's own space, the bounds of its triangles that `to_world` takes into `region`, and of the others.
    pub fn parted(&self, mesh: usize, to_world: &DAffine3, region: Bounds) -> [Bounds; 2] {
        let whole = Bounds::around(self.triangles(mesh, 0, 1).flatten());
        if region.holds(whole.placed(to_world)) {
            return [whole, Bounds::EMPTY];
        }
        let mut parts = [Bounds::EMPTY; 2];
        for triangle in self.triangles(mesh, 0, 1) {
            let part =
                &mut parts[usize::from(!region.holds(Bounds::around(placed(triangle, to_world))))];
            *part = part.union(Bounds::around(triangle));
        }
        parts
    }

    /// Triangles from all over the scene, in world space.
    pub fn samples(&self) -> Vec<Triangle> {
        let counts: Vec<u64> = self
            .meshes
            .iter()
            .map(|mesh| mesh.iter().map(|part| part.1.len() as u64).sum())
            .collect();
        let step = (self.shown.iter().map(|(mesh, _)| counts[*mesh]).sum::<u64>() / SAMPLES as u64)
            .min(1 << 30)
            | 1;
        let (mut samples, mut before) = (Vec::new(), 0);
        for (mesh, transform) in &self.shown {
            let phase = before % step;
            before += counts[*mesh];
            if phase == 0 || phase + counts[*mesh] > step {
                samples.extend(
                    self.triangles(*mesh, phase as usize, step as usize)
                        .map(|triangle| placed(triangle, transform)),
                );
            }
        }
        samples
    }
}

fn placed(triangle: Triangle, transform: &DAffine3) -> Triangle {
    triangle.map(|corner| transform.transform_point3(corner))
}

/// A generous box around half of the triangles, and around all that follow on from those with no wide gap.
pub(super) fn region(samples: &[Triangle]) -> Bounds {
    let Some(last) = samples.len().checked_sub(1) else { return Bounds::ALL };
    let distance = |from: DVec3, to: DVec3| (to - from).abs().max_element();
    let sorted = [0, 1, 2].map(|axis| {
        let mut coordinates: Vec<_> = samples.iter().map(|triangle| triangle[0][axis]).collect();
        coordinates.sort_by(f64::total_cmp);
        coordinates
    });
    // Of two equal halves, the one that is farther from zero has more to lose.
    let median = DVec3::from(sorted.map(|axis| {
        std::cmp::max_by(axis[last / 2], axis[last.div_ceil(2)], |a, b| a.abs().total_cmp(&b.abs()))
    }));
    let corners = samples.iter().map(|triangle| triangle[0]);
    let middle = corners
        .min_by(|&a, &b| distance(median, a).total_cmp(&distance(median, b)))
        .unwrap_or(median);
    let mut reaches: Vec<_> = samples
        .iter()
        .map(|triangle| triangle.iter().map(|&corner| distance(middle, corner)).fold(0.0, f64::max))
        .collect();
    reaches.sort_by(f64::total_cmp);
    let reach = reaches[last / 2..]
        .windows(2)
        .find(|pair| pair[1] > GAP * pair[0])
        .map_or(reaches[last], |pair| pair[0]);
    Bounds { min: middle - 0.5 * GAP * reach, max: middle + 0.5 * GAP * reach }
}

impl Model {
    /// A box around the bulk of the triangles and one around the rest, if those lie so far away that they swamp
    /// the bulk. `bounds` are those of the built model.
    pub(crate) fn bulk_and_strays(&self, bounds: Aabb) -> Option<[Aabb; 2]> {
        let meshes = self.meshes.iter().map(|mesh| {
            mesh.parts.iter().map(|part| (&part.positions[..], &part.triangles[..])).collect()
        });
        let shapes = Shapes::new(
            meshes,
            self.placements
                .iter()
                .map(|placement| (placement.mesh, placement.transform.as_daffine3())),
        );
        let region = region(&shapes.samples());
        if region.size() / GAP * SWAMPED >= f64::from(bounds.extent().max_element()) {
            return None;
        }
        let wholes: Vec<_> = (0..self.meshes.len())
            .map(|mesh| shapes.parted(mesh, &DAffine3::IDENTITY, Bounds::ALL)[0])
            .collect();
        let (mut both, mut is_parted) = ([Bounds::EMPTY; 2], vec![false; wholes.len()]);
        for (mesh, transform) in &shapes.shown {
            // Only a mesh's first placement is taken apart, so that many of them cost no more than one.
            let whole = wholes[*mesh];
            let parts = match region.holds(whole.placed(transform)) {
                true => [whole, Bounds::EMPTY],
                false if std::mem::replace(&mut is_parted[*mesh], true) => [Bounds::EMPTY, whole],
                false => shapes.parted(*mesh, transform, region),
            };
            both = [0, 1].map(|i| both[i].union(parts[i].placed(transform)));
        }
        both.iter()
            .all(|part| part.size() >= 0.0)
            .then(|| both.map(|part| Aabb { min: part.min.as_vec3(), max: part.max.as_vec3() }))
    }
}
