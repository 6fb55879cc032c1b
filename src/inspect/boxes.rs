//! The boxes of a scene as they lie in the world: level by level, or along one ray.

use std::collections::{HashMap, VecDeque};

use glam::{Affine3A, BVec3, Vec3};

use crate::cpu::{Candidate, Step, Tracer, Verdict};
use crate::format::{InstanceRecord, Kind, Link};
use crate::{Aabb, Hit, Ray, TraceOptions};

/// The box of a node, an instance or a leaf.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TreeBox {
    /// What it holds.
    pub kind: Kind,
    /// How many nodes lie above it, in the TLAS and the BLAS together.
    pub depth: u32,
    /// The instance that it is or lies in. A merged tree is none.
    pub instance: Option<u32>,
    /// The box in its tree's space.
    pub bounds: Aabb,
    /// From that space to the world.
    pub transform: Affine3A,
}

/// One ray's way through a scene.
#[derive(Clone, Debug)]
pub struct Path<'a> {
    /// The result.
    pub hit: Hit,
    /// The primitive that was hit.
    pub committed: Option<Candidate<'a>>,
    /// What each step visited, in order.
    pub steps: Vec<TreeBox>,
}

impl TreeBox {
    /// Its twelve edges in the world; none if it is empty.
    pub fn edges(&self) -> impl Iterator<Item = [Vec3; 2]> {
        let corner = |bits: u32| {
            let is_high = BVec3::new(bits & 1 != 0, bits & 2 != 0, bits & 4 != 0);
            self.transform.transform_point3(Vec3::select(is_high, self.bounds.max, self.bounds.min))
        };
        let ends = (0..8).flat_map(|from| [1, 2, 4].map(|axis| [from, from | axis]));
        ends.filter(|[from, to]| from != to && !self.bounds.is_empty()).map(move |e| e.map(corner))
    }
}

impl<'a> Tracer<'a> {
    /// Every box down to `depth`, shallowest first. There can be far more than the scene stores.
    pub fn boxes(&self, depth: u32) -> impl Iterator<Item = TreeBox> + use<'a> {
        let tracer = *self;
        // Nodes wait rather than their slots, so the queue is no longer than what has been given.
        let mut nodes = VecDeque::from([(self.root, 0, None)]);
        let mut ready = Vec::new();
        std::iter::from_fn(move || {
            while ready.is_empty() {
                let (mut link, above, mut instance) = nodes.pop_front()?;
                if link.kind() == Kind::Instance {
                    let record = tracer.reader.instance(link.row());
                    (link, instance) = (record.entry, Some(record));
                }
                for slot in tracer.reader.children(link).filter(|_| above < depth) {
                    nodes.push_back((slot.link, above + 1, instance));
                    ready.push(tracer.place(slot.link, slot.bounds, above + 1, instance));
                }
            }
            ready.pop()
        })
    }

    /// Traces `ray` as [`trace_observed`](Self::trace_observed) does, and keeps its steps.
    pub fn path(
        &self,
        ray: Ray,
        options: TraceOptions,
        judge: impl FnMut(&Candidate<'a>) -> Verdict,
    ) -> Path<'a> {
        // A box is kept in the node above, which an earlier step has visited.
        let mut seen = HashMap::new();
        let mut last = (Aabb::EMPTY, 0);
        let mut steps = Vec::new();
        let observe = |Step { link, instance }: Step<'a>| {
            let (mut bounds, depth) = seen.remove(&link.0).unwrap_or(last);
            if link.is_node() {
                bounds = self.reader.node(link.row()).bounds();
            }
            let below = self.reader.children(link);
            seen.extend(below.map(|slot| (slot.link.0, (slot.bounds, depth + 1))));
            // The next record of a leaf shares its box. An instance's box is in another space.
            last = (if link.kind() == Kind::Instance { Aabb::EMPTY } else { bounds }, depth);
            steps.push(self.place(link, bounds, depth, instance));
        };
        let (hit, committed) = self.trace_observed(ray, options, judge, observe);
        Path { hit, committed, steps }
    }

    fn place(
        &self,
        link: Link,
        bounds: Aabb,
        depth: u32,
        inside: Option<&InstanceRecord>,
    ) -> TreeBox {
        let kind = link.kind();
        let own = (kind == Kind::Instance).then(|| self.reader.instance(link.row()));
        let transform = inside.map_or(Affine3A::IDENTITY, InstanceRecord::transform);
        TreeBox {
            kind,
            depth,
            instance: inside
                .or(own)
                .filter(|record| record.members().is_none())
                .map(|record| record.index),
            bounds,
            transform,
        }
    }
}
