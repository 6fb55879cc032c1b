//! Finds everything that a ray meets by trying every primitive of every instance.

use xrq::glam::{DMat3, DVec3, Vec3};

use super::polygon::{Crossing, EPSILON, Line};
use super::world::*;
use crate::harness::job::*;

/// Triangles that lie in one sphere, and can be passed over together.
struct Bunch {
    centre: DVec3,
    radius: f64,
    triangles: Vec<usize>,
}

/// A primitive that a ray meets, or that a rounding error could make it meet.
#[derive(Clone, Copy, Debug)]
pub struct Meeting {
    pub name: Name,
    pub is_triangle: bool,
    pub is_opaque: bool,
    /// The ray meets it, as far as `f64` can tell.
    pub is_met: bool,
    /// No rounding error could hide it.
    pub is_certain: bool,
    pub at: Crossing,
}

/// A ray in an instance's space, with bounds on the error of getting there in `f32`.
pub struct ObjectRay {
    pub inverse: DMat3,
    pub origin: DVec3,
    pub direction: DVec3,
    pub origin_error: DVec3,
    pub direction_error: DVec3,
}

pub struct Reference {
    pub world: World,
    /// By mesh and geometry.
    bunches: Vec<Vec<Vec<Bunch>>>,
}

/// Contract rule F4.
pub fn are_legal(flags: u32) -> bool {
    let at_most_one = |set: u32| (flags & set).count_ones() <= 1;
    flags < 0x400
        && at_most_one(FORCE_OPAQUE | FORCE_NON_OPAQUE | CULL_OPAQUE | CULL_NON_OPAQUE)
        && at_most_one(CULL_BACK | CULL_FRONT | SKIP_TRIANGLES)
        && at_most_one(SKIP_TRIANGLES | SKIP_PROCEDURAL)
}

/// Contract rules F4, T6 and T7, and the published range of origins and directions.
pub fn is_valid(job: &Job) -> bool {
    let ray = job.ray;
    let longest = |v: Vec3| if v.is_finite() { v.abs().max_element() } else { f32::INFINITY };
    are_legal(job.flags)
        && longest(ray.origin) <= 2f32.powi(56)
        && (2f32.powi(-100)..=2f32.powi(100)).contains(&longest(ray.direction))
        && longest(ray.origin) * 2f32.powi(-120) <= longest(ray.direction)
        && 0.0 <= ray.t_min
        && ray.t_min <= ray.t_max
        && (job.start != START_HANDLE || job.handle != [0; 2])
}

impl ObjectRay {
    /// `None` if the transform is singular or not finite.
    pub fn new(placement: &Placement, job: &Job) -> Option<Self> {
        let linear = placement.transform.matrix3.as_dmat3();
        if !placement.transform.is_finite() || linear.determinant() == 0.0 {
            return None;
        }
        let inverse = linear.inverse();
        let offset = job.ray.origin.as_dvec3() - placement.transform.translation.as_dvec3();
        let direction = job.ray.direction.as_dvec3();
        // One rounding to subtract, one in the stored inverse, three in the product, one to spare.
        let is_exact = linear == DMat3::IDENTITY && placement.transform.translation.length() == 0.0;
        let error = |v: DVec3| inverse.abs() * v.abs() * if is_exact { 0.0 } else { 6.0 * EPSILON };
        Some(Self {
            inverse,
            origin: inverse * offset,
            direction: inverse * direction,
            origin_error: error(offset),
            direction_error: error(direction),
        })
    }
}

impl Reference {
    pub fn new(world: World) -> Self {
        let bunches = world.meshes.iter().map(|mesh| mesh.iter().map(bunches).collect()).collect();
        Self { world, bunches }
    }

    pub fn placements(&self, job: &Job) -> &[Placement] {
        self.world.tlases.get(job.tlas as usize).map_or(&[], Vec::as_slice)
    }

    /// Whether a geometry is opaque to a ray, or `None` if masks or flags drop it.
    pub fn opacity(job: &Job, placement: &Placement, geometry: &Geometry) -> Option<bool> {
        let has = |flag: u32| job.flags & flag != 0;
        let is_opaque = match () {
            _ if job.disables_any_hit() || has(FORCE_OPAQUE) => true,
            _ if has(FORCE_NON_OPAQUE) => false,
            _ if placement.flags & INSTANCE_OPAQUE != 0 => true,
            _ if placement.flags & INSTANCE_NON_OPAQUE != 0 => false,
            _ => geometry.flags & OPAQUE != 0,
        };
        let is_skipped = match geometry.boxes.is_empty() {
            true => has(SKIP_TRIANGLES),
            false => has(SKIP_PROCEDURAL) || job.disables_intersection(),
        };
        let is_culled = has(if is_opaque { CULL_OPAQUE } else { CULL_NON_OPAQUE });
        let is_visible = job.mask & u32::from(placement.mask) != 0;
        (is_visible && !is_skipped && !is_culled).then_some(is_opaque)
    }

    /// In no order.
    pub fn meetings(&self, job: &Job) -> Vec<Meeting> {
        let mut meetings = Vec::new();
        let placements = if is_valid(job) && job.searches() { self.placements(job) } else { &[] };
        for (instance, placement) in (0..).zip(placements) {
            let Some((mesh, ray)) = placement.mesh.zip(ObjectRay::new(placement, job)) else {
                continue;
            };
            let drift = [ray.origin_error.length(), ray.direction_error.length()];
            let line = Line::new(ray.origin, ray.direction, drift);
            for (index, geometry) in self.world.meshes[mesh].iter().enumerate() {
                let Some(is_opaque) = Self::opacity(job, placement, geometry) else { continue };
                for (primitive, at) in crossings(&line, geometry, &self.bunches[mesh][index]) {
                    let name = [instance, index as u32, primitive as u32];
                    let is_triangle = geometry.boxes.is_empty();
                    let (is_met, is_certain) = (at.is_inside, at.is_well_inside);
                    let meeting = Meeting { name, is_triangle, is_opaque, is_met, is_certain, at };
                    meetings.extend(filter(job, placement, meeting));
                }
            }
        }
        meetings
    }
}

/// The active triangles, sorted into slices, rows and then runs.
fn bunches(geometry: &Geometry) -> Vec<Bunch> {
    let all = &geometry.triangles;
    let mut active: Vec<_> =
        (0..all.len()).filter(|&i| all[i].iter().all(|p| p.is_finite())).collect();
    for (axis, length) in [(0, usize::MAX), (1, 1 << 14), (2, 1 << 10)] {
        for chunk in active.chunks_mut(length) {
            chunk.sort_by(|&a, &b| all[a][0][axis].total_cmp(&all[b][0][axis]));
        }
    }
    let bunch = |run: &[usize]| {
        let points = || run.iter().flat_map(|&i| all[i]).map(|p| p.as_dvec3());
        let centre = points().sum::<DVec3>() / points().count() as f64;
        let radius = points().map(|p| p.distance(centre)).fold(0.0, f64::max);
        Bunch { centre, radius, triangles: run.to_vec() }
    };
    active.chunks(64).map(bunch).collect()
}

fn crossings(line: &Line, geometry: &Geometry, bunches: &[Bunch]) -> Vec<(usize, Crossing)> {
    let near = bunches.iter().filter(|bunch| line.may_meet_sphere(bunch.centre, bunch.radius));
    let triangles = near
        .flat_map(|bunch| &bunch.triangles)
        .filter_map(|&i| Some((i, line.cross(geometry.triangles[i].map(|p| p.as_dvec3()))?)));
    let boxes = geometry.boxes.iter().enumerate().filter(|(_, b)| b.iter().all(|p| p.is_finite()));
    let tiles = boxes.filter_map(|(i, &corners)| {
        let [a, c] = tile(corners).map(|p| p.as_dvec3());
        Some((i, line.cross([a, a.with_x(c.x), c, a.with_y(c.y)])?))
    });
    triangles.chain(tiles).collect()
}

/// Applies the interval, the facing rules and the handle.
fn filter(job: &Job, placement: &Placement, mut meeting: Meeting) -> Option<Meeting> {
    let (t_min, t_max) = (f64::from(job.ray.t_min), f64::from(job.ray.t_max));
    let Crossing { t, t_range: [low, high], .. } = meeting.at;
    if high < t_min || low > t_max || (job.start == START_HANDLE && meeting.name != job.handle_name)
    {
        return None;
    }
    meeting.is_certain &= t_min < low && high < t_max;
    if !meeting.is_triangle {
        meeting.is_met &= t_min <= t && t <= t_max;
        return Some(meeting);
    }
    meeting.is_met &= t_min < t && t < t_max;
    let is_swapped = placement.flags & COUNTERCLOCKWISE != 0;
    meeting.at.is_front = meeting.at.is_front.map(|is_front| is_front != is_swapped);
    let culls = if placement.flags & CULL_DISABLE == 0 { job.flags } else { 0 };
    match meeting.at.is_front {
        Some(true) if culls & CULL_FRONT != 0 => return None,
        Some(false) if culls & CULL_BACK != 0 => return None,
        None if culls & (CULL_FRONT | CULL_BACK) != 0 => meeting.is_certain = false,
        _ => {}
    }
    Some(meeting)
}
