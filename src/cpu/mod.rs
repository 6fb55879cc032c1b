//! A tracer that runs on the host, over the same bytes as the shaders and by the same rules.

mod closest;
pub(crate) mod intersect;
mod judge;
mod many;
mod met;
mod overlap;
mod packet;
mod ray;
mod rays;
mod region;
mod stack;
mod surface;
mod triangle;
mod walk;

use glam::Vec3;
pub use overlap::Overlaps;
pub use surface::Surface;

use crate::format::{InstanceRecord, Link, Reader};
use crate::{Hit, HostScene, Ray, SceneError, TlasHandle};

/// A primitive that a ray has met.
#[derive(Clone, Copy, Debug)]
pub struct Candidate<'a> {
    /// Which primitive it is and, for a triangle, where it was hit.
    pub hit: Hit,
    /// Whether it is opaque, by the ray's, instance's and geometry's flags, or because the geometry's
    /// [`Opacity`](crate::Opacity) is solid there.
    pub is_opaque: bool,
    /// The value that its geometry was built with.
    pub user_data: u32,
    /// The ray as it was given, with the interval that is left.
    pub world_ray: Ray,
    /// The ray in the instance's space, with the interval that is left.
    pub object_ray: Ray,
    /// A triangle's vertices in the instance's space, in the order in which they were given.
    pub object_positions: [Vec3; 3],
    /// The instance's id, flags and transforms.
    pub instance: &'a InstanceRecord,
}

/// A primitive that a point or a region has met.
#[derive(Clone, Copy, Debug)]
pub struct PrimitiveRef<'a> {
    /// Its instance's index, id and transforms.
    pub instance: &'a InstanceRecord,
    /// The geometry's position in its BLAS.
    pub geometry: u32,
    /// Its position in its geometry.
    pub primitive: u32,
    /// The value that its geometry was built with.
    pub user_data: u32,
    /// A triangle's vertices in the instance's space, in the order in which they were given. A procedural primitive has none.
    pub object_positions: Option<[Vec3; 3]>,
}

/// What to do about a [`Candidate`]. A verdict that does not fit it, or whose t is outside the
/// interval, counts as `Ignore`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    /// Search on as if it were not there.
    Ignore,
    /// Commit this triangle.
    Accept,
    /// Commit this procedural primitive at the given t.
    AcceptAt(f32),
    /// Commit nothing, and from now on look as far as the given t, which is included.
    Shorten(f32),
    /// End the search, keeping the committed hit.
    Abort,
}

/// One step of a search.
#[derive(Clone, Copy, Debug)]
pub struct Step<'a> {
    /// The node, instance or leaf that is visited, by its row in the scene.
    pub link: Link,
    /// The instance that the ray is in; none in the TLAS. A merged tree counts as one, whose index is
    /// [`InstanceRecord::MERGED_TREE`].
    pub instance: Option<&'a InstanceRecord>,
}

/// Answers rays, points and regions in one TLAS. It is cheap to copy and to share between threads.
#[derive(Clone, Copy)]
pub struct Tracer<'a> {
    pub(crate) reader: Reader<'a>,
    pub(crate) root: Link,
    /// How far out a ray may start to search from `root`, and the root for the others.
    far: Option<(f32, Link)>,
    unseen_count: usize,
}

impl HostScene {
    /// A tracer that runs on the host and sees `tlas` as it is now.
    ///
    /// It does not see the instances of a BLAS that the GPU has refitted or built, and
    /// [`Tracer::unseen_count`] says how many those are. A snapshot's tracer sees them all. If the GPU
    /// keeps every instance, this fails with [`SceneError::OnGpu`].
    pub fn cpu_tracer(&self, tlas: TlasHandle) -> Result<Tracer<'_>, SceneError> {
        Ok(match self.host_root(tlas)? {
            Some((root, unseen_count)) => {
                Tracer { reader: self.reader(), root, far: None, unseen_count }
            }
            None => Tracer::new(self.reader(), tlas),
        })
    }
}

impl<'a> Tracer<'a> {
    pub(crate) fn new(reader: Reader<'a>, tlas: TlasHandle) -> Self {
        let [header, whole] = [0, 1].map(|i| reader.header(reader.header_row(tlas.id()) + i));
        let far = (header.opened_within > 0.0).then_some((header.opened_within, whole.root));
        Self { reader, root: header.root, far, unseen_count: 0 }
    }

    /// How many instances its rays pass through, since only the GPU knows their shapes.
    pub fn unseen_count(&self) -> usize {
        self.unseen_count
    }

    /// The root of a tree that opens no instance.
    fn whole_root(&self) -> Link {
        self.far.map_or(self.root, |(_, root)| root)
    }

    /// The root for a ray that starts at `origin`.
    #[inline(always)]
    fn root_from(&self, origin: Vec3) -> Link {
        let far = self.far.filter(|&(within, _)| origin.abs().max_element() > within);
        far.map_or(self.root, |(_, root)| root)
    }
}
