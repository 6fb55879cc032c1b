//! Geometry, instance and ray flags, with DXR's names and values.

bitflags::bitflags! {
    /// Properties of one geometry of a BLAS.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct GeometryFlags: u32 {
        /// A hit on a triangle counts at once, without asking the shader.
        const OPAQUE = 0x1;
        /// A primitive is a candidate at most once per ray and instance, even with the offline builder.
        const NO_DUPLICATE_ANYHIT_INVOCATION = 0x2;
        /// Rays hit both sides, even if their flags cull one, as for a double-sided material. DXR has no such
        /// flag.
        const TRIANGLE_CULL_DISABLE = 0x80;
    }

    /// Properties of one instance of a TLAS.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct InstanceFlags: u32 {
        /// Rays hit both sides of its triangles, even if their flags cull one.
        const TRIANGLE_CULL_DISABLE = 0x1;
        /// Swaps front and back. glTF data needs no flag.
        const TRIANGLE_FRONT_COUNTERCLOCKWISE = 0x2;
        /// Every geometry is opaque, unless the ray says otherwise.
        const FORCE_OPAQUE = 0x4;
        /// No geometry is opaque, unless the ray says otherwise.
        const FORCE_NON_OPAQUE = 0x8;
        /// The instance is not expected to change, so its triangles may be merged with those of other such
        /// instances into one tree, which rays search faster. It can still be changed. DXR has no such flag.
        const STATIC = 0x80;
    }

    /// Properties of one trace.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct RayFlags: u32 {
        /// Every primitive is opaque.
        const FORCE_OPAQUE = 0x01;
        /// No primitive is opaque.
        const FORCE_NON_OPAQUE = 0x02;
        /// The first hit that is accepted ends the search. It need not be the nearest.
        const ACCEPT_FIRST_HIT_AND_END_SEARCH = 0x04;
        /// In a ray pipeline, no closest-hit shader runs. It has no effect on a query.
        const SKIP_CLOSEST_HIT_SHADER = 0x08;
        /// Drops triangles seen from behind.
        const CULL_BACK_FACING_TRIANGLES = 0x10;
        /// Drops triangles seen from the front.
        const CULL_FRONT_FACING_TRIANGLES = 0x20;
        /// Drops opaque primitives.
        const CULL_OPAQUE = 0x40;
        /// Drops non-opaque primitives.
        const CULL_NON_OPAQUE = 0x80;
        /// Drops all triangles.
        const SKIP_TRIANGLES = 0x100;
        /// Drops all procedural primitives.
        const SKIP_PROCEDURAL_PRIMITIVES = 0x200;
    }
}

impl RayFlags {
    /// With any of these, no triangle is ever a candidate.
    pub(crate) const NO_TRIANGLE_CANDIDATES: Self =
        Self::FORCE_OPAQUE.union(Self::CULL_NON_OPAQUE).union(Self::SKIP_TRIANGLES);

    /// Sets of flags of which a ray may have at most one each.
    pub(crate) const EXCLUSIVE: [Self; 3] = [
        Self::FORCE_OPAQUE
            .union(Self::FORCE_NON_OPAQUE)
            .union(Self::CULL_OPAQUE)
            .union(Self::CULL_NON_OPAQUE),
        Self::CULL_BACK_FACING_TRIANGLES
            .union(Self::CULL_FRONT_FACING_TRIANGLES)
            .union(Self::SKIP_TRIANGLES),
        Self::SKIP_TRIANGLES.union(Self::SKIP_PROCEDURAL_PRIMITIVES),
    ];

    /// Whether DXR allows this combination: no unknown bit, and no two flags that contradict.
    #[inline]
    pub fn is_legal(self) -> bool {
        Self::all().contains(self)
            && Self::EXCLUSIVE.iter().all(|&set| (self & set).bits().count_ones() < 2)
    }
}
