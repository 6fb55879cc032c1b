//! The driver's own acceleration structures over packed meshes.

use anyhow::Result;
use wgpu::AccelerationStructureFlags;
use xrq::Instance;
use xrq::blocking::Gpu;
use xrq::glam::Mat4;

use crate::packed::{Packed, PackedPart, VERTEX_BYTES};

pub struct Structures<'a> {
    packed: &'a Packed,
    /// For each mesh that has triangles: its BLAS, and those of its parts that have any.
    blases: Vec<Option<(wgpu::Blas, Vec<Geometry<'a>>)>>,
    pub tlas: wgpu::Tlas,
}

type Geometry<'a> = (&'a PackedPart, wgpu::BlasTriangleGeometrySizeDescriptor);

impl<'a> Structures<'a> {
    /// Creates the structures, all opaque. Nothing is built yet.
    pub fn new(
        gpu: &Gpu,
        packed: &'a Packed,
        instances: &[Instance<usize>],
        flags: AccelerationStructureFlags,
    ) -> Result<Self> {
        let update_mode = wgpu::AccelerationStructureUpdateMode::Build;
        let size = |part: &PackedPart| wgpu::BlasTriangleGeometrySizeDescriptor {
            vertex_format: wgpu::VertexFormat::Float32x3,
            vertex_count: part.vertices.len() as u32,
            index_format: Some(wgpu::IndexFormat::Uint32),
            index_count: Some(part.indices.len() as u32),
            flags: wgpu::AccelerationStructureGeometryFlags::OPAQUE,
        };
        let blas = |parts: &'a Vec<PackedPart>| {
            let parts: Vec<_> = parts
                .iter()
                .filter(|part| !part.indices.is_empty())
                .map(|part| (part, size(part)))
                .collect();
            let descriptors = parts.iter().map(|(_, size)| size.clone()).collect();
            let sizes = wgpu::BlasGeometrySizeDescriptors::Triangles { descriptors };
            let descriptor = wgpu::CreateBlasDescriptor { label: None, flags, update_mode };
            (!parts.is_empty()).then(|| (gpu.device.create_blas(&descriptor, sizes), parts))
        };
        Ok(gpu.checked(|| {
            let blases: Vec<_> = packed.meshes.iter().map(blas).collect();
            let max_instances = instances.len() as u32;
            let mut tlas = gpu.device.create_tlas(&wgpu::CreateTlasDescriptor {
                label: None,
                max_instances,
                flags,
                update_mode,
            });
            for (index, instance) in instances.iter().enumerate() {
                let [rows @ .., _, _, _, _] =
                    Mat4::from(instance.transform).transpose().to_cols_array();
                let flags = wgpu::AccelerationStructureInstanceFlags::empty();
                let blas = instance.blas.and_then(|blas| blases[blas].as_ref());
                tlas[index] = blas.map(|(blas, _)| {
                    wgpu::TlasInstance::new(blas, rows, 0, instance.mask, 0, flags)
                });
            }
            Ok(Self { packed, blases, tlas })
        })?)
    }

    /// Builds every BLAS and the TLAS, in one batch.
    pub fn build(&self, encoder: &mut wgpu::CommandEncoder) {
        let entries = self.blases.iter().flatten().map(|(blas, parts)| {
            let geometries = parts.iter().map(|(part, size)| wgpu::BlasTriangleGeometry {
                size,
                vertex_buffer: &self.packed.vertices,
                first_vertex: part.vertices.start,
                vertex_stride: VERTEX_BYTES.into(),
                index_buffer: Some(&self.packed.indices),
                first_index: Some(part.indices.start),
                transform_buffer: None,
                transform_buffer_offset: None,
            });
            wgpu::BlasBuildEntry {
                blas,
                geometry: wgpu::BlasGeometries::TriangleGeometries(geometries.collect()),
            }
        });
        encoder.build_acceleration_structures(&entries.collect::<Vec<_>>(), [&self.tlas]);
    }
}
