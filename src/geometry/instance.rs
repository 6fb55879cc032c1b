//! A placement of a BLAS in a TLAS.

use glam::Affine3A;

use super::{InstanceFlags, Transform};

/// One object in a TLAS: a BLAS, and the transform that places it. `B` is how the BLAS is named: by a handle
/// in a scene, and by an index in an archive or a model.
///
/// An instance with no BLAS, or with a singular or non-finite transform, is never hit and keeps
/// its index.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Instance<B> {
    /// The BLAS to place.
    pub blas: Option<B>,
    /// From object space to world space. It never changes which side of a triangle is the front.
    pub transform: Affine3A,
    /// Any 24-bit value. A shader reads it with `xrq_committed_instance_id`, which is DXR's `InstanceID`.
    pub id: u32,
    /// A ray meets the instance only if its mask shares a bit with this one.
    pub mask: u8,
    /// Any 24-bit value. A ray pipeline adds it to the index of the hit group that a hit selects, and a query
    /// can read it. It is DXR's `InstanceContributionToHitGroupIndex`.
    pub hit_group_contribution: u32,
    /// Facing, culling, opacity, and whether the instance is static.
    pub flags: InstanceFlags,
}

impl<B> Instance<B> {
    /// An instance that every ray meets, with id 0 and no flags.
    pub fn new<M>(blas: B, transform: impl Transform<M>) -> Self {
        Self {
            blas: Some(blas),
            transform: transform.to_affine(),
            id: 0,
            mask: 0xFF,
            hit_group_contribution: 0,
            flags: InstanceFlags::empty(),
        }
    }

    /// Marks the instance [`STATIC`](InstanceFlags::STATIC), which makes rays faster if it seldom changes.
    #[must_use]
    pub fn fixed(mut self) -> Self {
        self.flags |= InstanceFlags::STATIC;
        self
    }

    /// The same instance, with its BLAS's name converted, such as from an index to a handle.
    pub fn map_blas<C>(self, rename: impl FnOnce(B) -> C) -> Instance<C> {
        let Self { blas, transform, id, mask, hit_group_contribution, flags } = self;
        Instance { blas: blas.map(rename), transform, id, mask, hit_group_contribution, flags }
    }
}
