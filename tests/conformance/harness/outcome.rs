//! What a probe reports, laid out as `wgsl/brief.wgsl`, `wgsl/seen.wgsl` and `wgsl/probe.wgsl` write it.

use bytemuck::{Pod, Zeroable};
use xrq::glam::{Vec3, Vec3A, Vec4};
use xrq::{Hit, Ray};

use crate::truth::world::Name;

pub const NOTHING: u32 = 0;
pub const TRIANGLE: u32 = 1;
pub const PROCEDURAL: u32 = 2;

/// The main facts about a hit. A candidate's kind is its type plus one.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Brief {
    pub name: Name,
    pub kind: u32,
    pub uv: [f32; 2],
    pub t: f32,
    pub front: u32,
    pub object_origin: Vec3,
    pub iterations: u32,
}

/// Every getter's answer about a hit.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Seen {
    pub brief: Brief,
    pub handle: [u32; 2],
    pub non_opaque: u32,
    pub padding: u32,
    pub details: Details,
}

/// Matrices are given by rows.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Details {
    pub to_world: [Vec4; 3],
    pub to_object: [Vec4; 3],
    pub positions: [Vec3A; 3],
    pub id: u32,
    pub contribution: u32,
    pub user_data: u32,
    pub transposes_differ: u32,
    pub object_direction: Vec3A,
    pub world_normal: Vec3A,
    pub facing_normal: Vec3A,
    pub position: Vec3,
    pub offset: f32,
}

/// What tells one committed hit from another, without a look at the scene.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
pub struct Glance {
    pub kind: u32,
    pub t: f32,
    pub iterations: u32,
    pub leaf: u32,
}

/// A candidate, and the committed hit once the probe had dealt with it.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub struct Step {
    pub candidate: Seen,
    pub committed: Brief,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
pub struct Ending {
    /// The committed hit after one Proceed more than was needed.
    pub committed: Seen,
    /// Where rays start that go back to the side which the ray came from, and on through.
    pub spawn_back: Vec3A,
    pub spawn_through: Vec3A,
    /// The committed hit before the first Proceed, and when Proceed first gave false.
    pub started: Glance,
    pub finished: Glance,
    /// The ray, but for its end, and its flags as the getters have them.
    pub ray: Ray,
    pub flags: u32,
    pub candidates: u32,
    /// How often Proceed gave true.
    pub pauses: u32,
    pub cut_short: u32,
    pub invalid: u32,
    /// Whether any candidate getter gave other than zero at the end.
    pub has_candidate: u32,
    pub used_hardware: u32,
    pub padding: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub end: Ending,
    pub steps: Vec<Step>,
}

impl From<Hit> for Brief {
    fn from(hit: Hit) -> Self {
        if !hit.is_hit() {
            return Self { iterations: hit.iterations, ..Self::default() };
        }
        let Hit { t, u, v, instance, geometry, primitive, front_face, status, iterations } = hit;
        let name = [instance, geometry, primitive];
        Self { name, kind: status, uv: [u, v], t, front: front_face, iterations, ..Self::default() }
    }
}

impl Brief {
    pub fn hit_name(&self) -> Option<Name> {
        (self.kind != NOTHING).then_some(self.name)
    }
}

impl Outcome {
    pub fn hit(&self) -> Brief {
        self.end.committed.brief
    }

    /// The candidates in the order in which they came.
    pub fn order(&self) -> Vec<Name> {
        self.steps.iter().map(|step| step.candidate.brief.name).collect()
    }

    /// The candidates, sorted and each once.
    pub fn offered(&self) -> Vec<Name> {
        let mut names = self.order();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// The step at which `name` was first offered.
    pub fn step(&self, name: Name) -> &Step {
        let step = self.steps.iter().find(|step| step.candidate.brief.name == name);
        step.unwrap_or_else(|| panic!("{name:?} is not among the candidates {:?}", self.order()))
    }
}
