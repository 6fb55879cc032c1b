//! An instance once it is checked: its inverse transform, its record, and its boxes in the world.

use glam::{Affine3A, DMat3, DVec3, Mat3A, Mat4, Vec3A, Vec4};

use super::{BlasEntry, InstanceFault};
use crate::format::{InstanceRecord, Kind, Link, Node, Reader, RowIndex};
use crate::limits::{MAX_COORDINATE, MAX_INSTANCE_VALUE, MAX_SCALE};
use crate::{Aabb, Instance, InstanceFlags};

/// A part of a BLAS at which a ray can enter it.
#[derive(Clone, Copy)]
pub(super) struct Subtree {
    pub link: Link,
    pub object_bounds: Aabb,
}

impl Subtree {
    /// The subtrees one level down; none for a leaf.
    pub fn children(self, reader: Reader<'_>) -> impl Iterator<Item = Self> {
        reader.children(self.link).map(|slot| Self { link: slot.link, object_bounds: slot.bounds })
    }
}

/// An instance that a ray can hit.
#[derive(Clone, Copy)]
pub(super) struct Placed {
    pub root: Subtree,
    /// A tree is entered at its root if it is refitted, if it has a trimmed twin, or if it has rings,
    /// whose owners a ray must be sure to reach.
    pub can_open: bool,
    transform: Affine3A,
    inverse: Mat3A,
    /// How far the instance reaches from its own origin, along each axis of the world.
    radii: Vec3A,
    user_data_row: RowIndex,
    trimmed_root: Link,
}

impl Placed {
    /// Checks `instance`, whose BLAS is `blas`. `None` means that it is legal but never hit.
    #[inline]
    pub fn new<B>(
        instance: &Instance<B>,
        blas: Option<&BlasEntry>,
    ) -> Result<Option<Self>, InstanceFault> {
        check_values(instance)?;
        let transform = instance.transform;
        let Some(blas) = blas.filter(|blas| !blas.bounds.is_empty() && transform.is_finite())
        else {
            return Ok(None);
        };
        let Some(inverse) = invert(transform.matrix3.as_dmat3()) else { return Ok(None) };
        let [low, high] = turned(transform.matrix3, blas.bounds);
        let coordinate = (low + transform.translation)
            .abs()
            .max((high + transform.translation).abs())
            .max_element();
        // The slack lets through the padding of a BLAS that itself touches the limit.
        if coordinate > MAX_COORDINATE * 1.001 {
            return Err(InstanceFault::TooFar { coordinate: coordinate.into() });
        }
        let link = Link::to(Kind::BlasNode, blas.rows.start);
        let root = Subtree { link, object_bounds: blas.bounds };
        Ok(Some(Self {
            root,
            transform,
            inverse,
            radii: low.abs().max(high.abs()),
            user_data_row: blas.rows.start + blas.parts.user_data,
            can_open: !(blas.parts.updatable || blas.parts.has_rings || blas.parts.has_trimmed()),
            trimmed_root: blas.parts.trimmed_link(Link::BLAS_ROOT).moved(blas.rows.start.0),
        }))
    }

    pub fn is_identity(&self) -> bool {
        self.transform == Affine3A::IDENTITY
    }

    /// About the least that the transform stretches any length by.
    pub fn least_scale(&self) -> f32 {
        largest_entry(self.inverse).recip()
    }

    /// The box of `subtree` in the world, wide enough for rounding: if a ray, once it is taken into object
    /// space, hits something in the subtree, then it met this box. For a subtree below the root, that
    /// holds only for rays whose origin has no coordinate beyond `opened_within`.
    #[inline]
    pub fn bounds(&self, subtree: Subtree, reader: Reader<'_>, opened_within: f32) -> Aabb {
        if self.is_identity() {
            return subtree.object_bounds;
        }
        // A turned box is larger than what it holds, so the smaller boxes further down are used.
        let Affine3A { matrix3: linear, translation } = self.transform;
        let [min, max] = cover(linear, subtree, reader);

        // A ray is rounded on its way into object space. Where the transform mixes axes, that moves
        // it by a share of the distance it has come. Between the subtrees of one instance, a gap
        // would be a leak. The margin covers the roundings of this box too.
        let mut distance = self.radii;
        if subtree.link != self.root.link {
            distance += translation.abs() + opened_within;
        }
        let margin =
            (linear.abs() * (self.inverse.abs() * distance)).max_element() * 2f32.powi(-19);
        let limit = Vec3A::splat(MAX_COORDINATE * 2.0);
        Aabb::new((min - margin + translation).max(-limit), (max + margin + translation).min(limit))
            .padded(0.0)
    }

    /// The leaf by which a ray enters this instance at `entry`, all but its parent link.
    #[inline]
    pub fn record<B>(&self, index: usize, instance: &Instance<B>, entry: Link) -> InstanceRecord {
        let rows = |matrix3: Mat3A| {
            let [x, y, z, _] =
                Mat4::from(Affine3A { matrix3, ..self.transform }).transpose().to_cols_array_2d();
            [x, y, z]
        };
        let forces = InstanceFlags::FORCE_OPAQUE | InstanceFlags::FORCE_NON_OPAQUE;
        let is_trimmed = entry == self.root.link && !instance.flags.intersects(forces);
        InstanceRecord {
            entry,
            trimmed_entry: if is_trimmed { self.trimmed_root } else { entry },
            bits: u32::from(instance.mask)
                | (instance.flags.bits() << InstanceRecord::FLAGS_SHIFT)
                | (u32::from(self.is_identity()) * InstanceRecord::IDENTITY),
            parent: Link::NOTHING,
            user_data_row: self.user_data_row,
            to_object: rows(self.inverse),
            to_world: rows(self.transform.matrix3),
            index: index as u32,
            id: instance.id,
            hit_group_contribution: instance.hit_group_contribution,
        }
    }
}

/// Checks all of an instance that does not depend on its BLAS.
#[inline]
pub(super) fn check_values<B>(instance: &Instance<B>) -> Result<(), InstanceFault> {
    for (field, value) in
        [("id", instance.id), ("hit group contribution", instance.hit_group_contribution)]
    {
        if value > MAX_INSTANCE_VALUE {
            return Err(InstanceFault::TooWide { field, value });
        }
    }
    let both = InstanceFlags::FORCE_OPAQUE | InstanceFlags::FORCE_NON_OPAQUE;
    if instance.flags.contains(both) || !InstanceFlags::all().contains(instance.flags) {
        return Err(InstanceFault::Flags { bits: instance.flags.bits() });
    }
    let Affine3A { matrix3, translation } = instance.transform;
    let scale = largest_entry(matrix3);
    let coordinate = translation.abs().max_element();
    let is_in_range = scale <= MAX_SCALE && coordinate <= MAX_COORDINATE;
    // An instance that is never hit may lie anywhere.
    if is_in_range || instance.blas.is_none() || !is_invertible(instance.transform) {
        Ok(())
    } else if scale > MAX_SCALE {
        Err(InstanceFault::TooLarge { scale })
    } else {
        Err(InstanceFault::TooFar { coordinate: coordinate.into() })
    }
}

pub(super) fn is_invertible(transform: Affine3A) -> bool {
    transform.is_finite() && invert(transform.matrix3.as_dmat3()).is_some()
}

/// The inverse, unless the matrix is singular or so close to it that the inverse is noise.
#[inline]
fn invert(m: DMat3) -> Option<Mat3A> {
    // The determinant's rounding error is a share of the sum of its terms' magnitudes.
    let a = m.abs();
    let terms = |u: DVec3, v: DVec3| {
        DVec3::new(u.y * v.z + u.z * v.y, u.z * v.x + u.x * v.z, u.x * v.y + u.y * v.x)
    };
    let noise = a.x_axis.dot(terms(a.y_axis, a.z_axis)) * 2f64.powi(-48);
    let rows = [m.y_axis.cross(m.z_axis), m.z_axis.cross(m.x_axis), m.x_axis.cross(m.y_axis)];
    let determinant = m.z_axis.dot(rows[2]);
    let row = |i: usize| (rows[i] * determinant.recip()).as_vec3a();
    let inverse = Mat3A::from_cols(row(0), row(1), row(2)).transpose();
    (determinant.abs() > noise && largest_entry(inverse) <= MAX_SCALE).then_some(inverse)
}

#[inline]
pub(super) fn largest_entry(m: Mat3A) -> f32 {
    m.x_axis.abs().max(m.y_axis.abs()).max(m.z_axis.abs()).max_element()
}

/// The corners of the box around `bounds` under `linear`.
#[inline]
fn turned(linear: Mat3A, bounds: Aabb) -> [Vec3A; 2] {
    let (min, max) = (Vec3A::from(bounds.min) * 0.5, Vec3A::from(bounds.max) * 0.5);
    let (centre, radius) = (linear * (min + max), linear.abs() * (max - min));
    [centre - radius, centre + radius]
}

/// As [`turned`], for the boxes two levels below `subtree`. A node's four are turned together.
#[inline]
fn cover(linear: Mat3A, subtree: Subtree, reader: Reader<'_>) -> [Vec3A; 2] {
    if !subtree.link.is_node() {
        return turned(linear, subtree.object_bounds);
    }
    let (top, mut leaves) = (reader.node(subtree.link.row()), None);
    let mut nodes = [&Node::EMPTY; 4];
    for (slot, link) in top.children.into_iter().enumerate() {
        if link.is_node() {
            nodes[slot] = reader.node(link.row());
        } else if link != Link::NOTHING {
            leaves.get_or_insert(Node::EMPTY).set_child_bounds(slot, top.child_bounds(slot));
        }
    }
    if let Some((leaves, slot)) =
        leaves.as_ref().zip(top.children.iter().position(|link| !link.is_node()))
    {
        nodes[slot] = leaves;
    }
    // The inverted box of an unused slot stays inverted, and so far out that it never counts.
    let (mut min, mut max) = ([Vec4::MAX; 3], [Vec4::MIN; 3]);
    for axis in 0..3 {
        let factors = linear.row(axis);
        let corner = |node: &Node, is_high: bool| {
            let term = |i: usize| node.side(i, is_high != (factors[i] < 0.0)) * factors[i];
            term(0) + term(1) + term(2)
        };
        for node in nodes {
            min[axis] = min[axis].min(corner(node, false));
            max[axis] = max[axis].max(corner(node, true));
        }
    }
    [Node::fold_slots(min, Vec4::min), Node::fold_slots(max, Vec4::max)]
}
