//! One ray, and a script of what the probe is to do about its candidates.

use bytemuck::{Pod, Zeroable};
use xrq::Ray;
use xrq::glam::{Vec3, vec3};

use crate::truth::world::Name;

pub const FORCE_OPAQUE: u32 = 0x01;
pub const FORCE_NON_OPAQUE: u32 = 0x02;
pub const ACCEPT_FIRST: u32 = 0x04;
pub const SKIP_CLOSEST_HIT: u32 = 0x08;
pub const CULL_BACK: u32 = 0x10;
pub const CULL_FRONT: u32 = 0x20;
pub const CULL_OPAQUE: u32 = 0x40;
pub const CULL_NON_OPAQUE: u32 = 0x80;
pub const SKIP_TRIANGLES: u32 = 0x100;
pub const SKIP_PROCEDURAL: u32 = 0x200;

macro_rules! shared_with_wgsl {
    ($($(#[$doc:meta])* $name:ident = $value:literal;)*) => {
        $($(#[$doc])* pub const $name: u32 = $value;)*

        /// The constants above, `Job`, and the shape in a box.
        pub const JOB_WGSL: &str = concat!(
            $("const ", stringify!($name), " = ", stringify!($value), "u;\n",)*
            include_str!("wgsl/job.wgsl"),
        );
    };
}

shared_with_wgsl! {
    START_INLINE = 0;
    START_NO_AHS = 1;
    START_NO_IS = 2;
    START_NO_AHS_NO_IS = 3;
    START_MEMBER_AHS = 4;
    START_MEMBER_IS = 5;
    START_HANDLE = 6;
    /// Uses the query as it was declared.
    START_NEVER = 7;
    /// The invocation returns at once, and leaves its subgroup partly active.
    START_IDLE = 8;

    ACCEPT_ALL = 0;
    ACCEPT_NONE = 1;
    /// Those whose instance and primitive indices have an even sum.
    ACCEPT_EVEN = 2;

    /// What to do at the chosen candidate, in this order. It is accepted after `ABORT`.
    ABORT = 0x1;
    COMMIT_TRIANGLE = 0x2;
    COMMIT_FIRST_VALUE = 0x4;
    COMMIT_SECOND_VALUE = 0x8;
    SHORTEN_TO_VALUE = 0x10;
    SHORTEN_TO_CANDIDATE = 0x20;
    ABORT_AFTERWARDS = 0x40;
    /// Leaves the loop; a hook aborts instead.
    LEAVE = 0x80;

    /// First leaves another trace half done in the same query.
    REUSE_QUERY = 0x100;
    ABORT_AT_START = 0x200;
    /// Calls both commits before the first Proceed and after the last.
    COMMIT_OUTSIDE = 0x400;

    EVERY_CANDIDATE = 0xffffffff;
    NO_LIMIT = 0xffffffff;
}

pub const NULL_TLAS: u32 = u32::MAX;

#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Job {
    pub ray: Ray,
    /// An index into the world's TLASes.
    pub tlas: u32,
    pub flags: u32,
    pub mask: u32,
    pub start: u32,
    pub accept: u32,
    pub script: u32,
    /// The number of the candidate that the script applies to.
    pub at: u32,
    pub max_iterations: u32,
    pub values: [f32; 2],
    pub handle: [u32; 2],
    /// What the handle names, for the reference.
    pub handle_name: Name,
    pub padding: u32,
}

/// The standard ray, which accepts every candidate.
pub const JOB: Job = Job {
    ray: Ray { origin: vec3(1.0, 2.0, 0.0), t_min: 0.0, direction: Vec3::Z, t_max: 100.0 },
    tlas: 0,
    flags: 0,
    mask: 0xFF,
    start: START_INLINE,
    accept: ACCEPT_ALL,
    script: 0,
    at: EVERY_CANDIDATE,
    max_iterations: NO_LIMIT,
    values: [0.0; 2],
    handle: [0; 2],
    handle_name: [0; 3],
    padding: 0,
};

impl Job {
    /// A ray with no end.
    pub fn new(origin: Vec3, direction: Vec3) -> Self {
        Self { ray: Ray { origin, t_min: 0.0, direction, t_max: f32::INFINITY }, ..JOB }
    }

    pub fn from(self, origin: Vec3) -> Self {
        Self { ray: Ray { origin, ..self.ray }, ..self }
    }

    pub fn along(self, direction: Vec3) -> Self {
        Self { ray: Ray { direction, ..self.ray }, ..self }
    }

    pub fn between(self, t_min: f32, t_max: f32) -> Self {
        Self { ray: Ray { t_min, t_max, ..self.ray }, ..self }
    }

    /// Adds flags.
    pub fn flags(self, flags: u32) -> Self {
        Self { flags: self.flags | flags, ..self }
    }

    pub fn rejecting(self) -> Self {
        Self { accept: ACCEPT_NONE, ..self }
    }

    /// Is offered everything on the ray, and commits nothing.
    pub fn listing(self) -> Self {
        self.flags(FORCE_NON_OPAQUE).rejecting()
    }

    pub fn doing(self, script: u32, at: u32) -> Self {
        Self { script, at, ..self }
    }

    pub fn with_values(self, first: f32, second: f32) -> Self {
        Self { values: [first, second], ..self }
    }

    pub fn accepts(&self, [instance, _, primitive]: Name) -> bool {
        self.accept == ACCEPT_ALL
            || (self.accept == ACCEPT_EVEN && (instance + primitive).is_multiple_of(2))
    }

    pub fn searches(&self) -> bool {
        self.start != START_NEVER && self.start != START_IDLE
    }

    pub fn disables_any_hit(&self) -> bool {
        matches!(self.start, START_NO_AHS | START_NO_AHS_NO_IS | START_MEMBER_AHS)
    }

    pub fn disables_intersection(&self) -> bool {
        matches!(self.start, START_NO_IS | START_NO_AHS_NO_IS | START_MEMBER_IS)
    }
}
