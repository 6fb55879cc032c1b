//! A BLAS of the driver's, built from the records in the scene's buffer.

use glam::UVec2;

use super::wgpu::{
    AccelerationStructureFlags as BuildFlags, AccelerationStructureGeometryFlags as Flags,
};
use super::{bind, buffer, uniform_buffer, wgpu};
use crate::format::{Kind, Link, PrimitiveInfo, RowSpan};
use crate::scene::{BlasEntry, Store, Tenant};
use crate::wgsl::update::GROUPS_ACROSS;
use crate::{HostScene, SceneError, ShaderConfig, compose};

/// What `unpack.wgsl` writes for a triangle, and for a box.
const TRIANGLE_BYTES: u64 = 36;
const BOX_BYTES: u32 = 24;
const WORKGROUP_SIZE: u32 = 64;

pub(super) struct DriverBlas {
    /// `None` if there is no primitive.
    pub blas: Option<wgpu::Blas>,
    /// Its rows of the table.
    pub rows: RowSpan,
    /// The opaque primitives and the others are a geometry each, if there are any.
    sizes: wgpu::BlasGeometrySizeDescriptors,
    counts: Vec<u32>,
    /// The revision of the scene's BLAS that it was last built from.
    revision: Option<u64>,
    /// The layout of the scene's BLAS that its rows of the table refer to.
    pub layout: u64,
    pub has_two_sided: bool,
}

impl DriverBlas {
    pub fn fits(entry: &BlasEntry, limits: &wgpu::Limits) -> bool {
        let count = entry.parts.primitive_count;
        let most_bytes = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size);
        count <= limits.max_blas_primitive_count
            && u64::from(count) * TRIANGLE_BYTES <= most_bytes
            && limits.max_blas_geometry_count >= 2
    }

    /// Lists the primitives in `table`. The tree is yet to be built.
    pub fn new(
        scene: &HostScene,
        entry: &BlasEntry,
        device: &wgpu::Device,
        table: &mut Store,
    ) -> Result<Self, SceneError> {
        let listed = list(scene, entry);
        let rows = table.allocate(listed.len().div_ceil(4), Tenant::Fixed)?;
        let words = table.overwrite(rows).as_flattened_mut();
        words.iter_mut().zip(&listed).for_each(|(word, listed)| *word = listed.word);

        let groups = listed.chunk_by(|a, b| a.is_opaque == b.is_opaque).map(|group| {
            let is_opaque = group[0].is_opaque;
            let flags =
                if is_opaque { Flags::OPAQUE } else { Flags::NO_DUPLICATE_ANY_HIT_INVOCATION };
            (group.len() as u32, flags)
        });
        let counts = groups.clone().map(|(count, _)| count).collect();
        let sizes = if listed.iter().all(|listed| listed.word & Link::TRIANGLES != 0) {
            let size = |(count, flags)| wgpu::BlasTriangleGeometrySizeDescriptor {
                vertex_format: wgpu::VertexFormat::Float32x3,
                vertex_count: 3 * count,
                index_format: None,
                index_count: None,
                flags,
            };
            wgpu::BlasGeometrySizeDescriptors::Triangles { descriptors: groups.map(size).collect() }
        } else {
            let size = |(primitive_count, flags)| wgpu::BlasAABBGeometrySizeDescriptor {
                primitive_count,
                flags,
            };
            wgpu::BlasGeometrySizeDescriptors::AABBs { descriptors: groups.map(size).collect() }
        };
        let descriptor = wgpu::CreateBlasDescriptor {
            label: Some("xrq BLAS"),
            flags: match entry.parts.updatable {
                true => BuildFlags::PREFER_FAST_BUILD,
                false => BuildFlags::PREFER_FAST_TRACE,
            },
            update_mode: wgpu::AccelerationStructureUpdateMode::Build,
        };
        let blas = (!listed.is_empty()).then(|| device.create_blas(&descriptor, sizes.clone()));
        let has_two_sided = listed.iter().any(|listed| listed.is_two_sided);
        Ok(Self { blas, rows, sizes, counts, revision: None, layout: entry.layout, has_two_sided })
    }

    /// The first primitive of each geometry.
    fn firsts(&self) -> [u32; 2] {
        [0, self.counts.first().copied().unwrap_or(0)]
    }

    /// The word of the table at which each geometry starts.
    pub fn words(&self) -> [u32; 2] {
        self.firsts().map(|first| 4 * self.rows.start.0 + first)
    }

    pub fn is_stale(&self, entry: &BlasEntry) -> bool {
        self.blas.is_some() && self.revision != Some(entry.revision)
    }

    /// Whether it must be built, which the caller then does.
    pub fn catch_up(&mut self, entry: &BlasEntry) -> bool {
        let is_stale = self.is_stale(entry);
        self.revision = Some(entry.revision);
        is_stale
    }

    /// Its build from what the [`Unpacker`] wrote.
    pub fn build<'a>(&'a self, input: &'a wgpu::Buffer) -> Option<wgpu::BlasBuildEntry<'a>> {
        let geometry = match &self.sizes {
            wgpu::BlasGeometrySizeDescriptors::Triangles { descriptors } => {
                let geometry = |(size, first)| wgpu::BlasTriangleGeometry {
                    size,
                    vertex_buffer: input,
                    first_vertex: 3 * first,
                    vertex_stride: TRIANGLE_BYTES / 3,
                    index_buffer: None,
                    first_index: None,
                    transform_buffer: None,
                    transform_buffer_offset: None,
                };
                let geometries = descriptors.iter().zip(self.firsts()).map(geometry);
                wgpu::BlasGeometries::TriangleGeometries(geometries.collect())
            }
            wgpu::BlasGeometrySizeDescriptors::AABBs { descriptors } => {
                let geometry = |(size, first)| wgpu::BlasAabbGeometry {
                    size,
                    stride: BOX_BYTES.into(),
                    aabb_buffer: input,
                    primitive_offset: first * BOX_BYTES,
                };
                let geometries = descriptors.iter().zip(self.firsts()).map(geometry);
                wgpu::BlasGeometries::AabbGeometries(geometries.collect())
            }
        };
        Some(wgpu::BlasBuildEntry { blas: self.blas.as_ref()?, geometry })
    }
}

struct Listed {
    is_opaque: bool,
    is_two_sided: bool,
    /// The geometry and the primitive.
    name: [u32; 2],
    word: u32,
}

/// Each primitive of a BLAS once, even if it cannot be hit now, with the opaque ones last.
fn list(scene: &HostScene, entry: &BlasEntry) -> Vec<Listed> {
    let reader = scene.reader();
    let mut listed = Vec::with_capacity(entry.parts.primitive_count as usize);
    let mut add = |index, info: PrimitiveInfo, word| {
        let (is_opaque, is_two_sided) = (info.is_opaque(), info.is_two_sided());
        listed.push(Listed { is_opaque, is_two_sided, name: [info.geometry(), index], word });
    };
    for (slot, _) in reader.descendants(Link::to(Kind::BlasNode, entry.rows.start)) {
        if slot.link.kind() == Kind::Box {
            let (index, info) = reader.procedural(slot.link.row());
            add(index, info, Link::to(Kind::BlasNode, slot.node).0 | slot.index as u32);
        }
        for row in slot.link.records() {
            let record = Link::to(Kind::Triangles { records: 1 }, row);
            for (half, stored) in (0..).zip(reader.halves(row)) {
                add(stored.primitive, stored.info, record.0 | (half * Link::SECOND));
            }
        }
    }
    // A lone triangle's second half repeats its name, as do the parts of a split one.
    listed.sort_unstable_by_key(|listed| (listed.is_opaque, listed.name, listed.word));
    listed.dedup_by_key(|listed| listed.name);
    listed
}

/// Runs `unpack.wgsl`. Reading the scene's buffer serves refits on the host and on the GPU alike.
pub(super) struct Unpacker {
    device: wgpu::Device,
    pipeline: wgpu::ComputePipeline,
}

impl Unpacker {
    pub fn new(device: &wgpu::Device) -> Self {
        let source = include_str!("../../../../shaders/hardware/unpack.wgsl");
        let shader = compose(&ShaderConfig::default(), source).expect("the tests compose it");
        Self { device: device.clone(), pipeline: shader.create_compute_pipeline(device, "main") }
    }

    /// Records the unpacking of `blas` from `rows`, the scene's buffer, into a new buffer.
    pub fn record(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        blas: &DriverBlas,
        rows: &wgpu::Buffer,
        table: &wgpu::Buffer,
    ) -> Result<wgpu::Buffer, SceneError> {
        let count: u32 = blas.counts.iter().sum();
        let entries = uniform_buffer(&self.device, &UVec2::new(blas.words()[0], count))?;
        let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::BLAS_INPUT;
        let output = buffer(&self.device, u64::from(count) * TRIANGLE_BYTES, usage);
        let buffers = [rows, &entries, table, &output].map(wgpu::Buffer::as_entire_buffer_binding);
        let group = bind(&self.device, &self.pipeline.get_bind_group_layout(0), buffers);
        let groups = count.div_ceil(WORKGROUP_SIZE);
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &group, &[]);
        pass.dispatch_workgroups(groups.min(GROUPS_ACROSS), groups.div_ceil(GROUPS_ACROSS), 1);
        Ok(output)
    }
}
