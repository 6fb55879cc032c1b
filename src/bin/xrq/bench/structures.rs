//! The driver's own acceleration structures over packed meshes.

use anyhow::Result;
use wgpu::AccelerationStructureFlags;
use xrq::blocking::Gpu;
use xrq::glam::Mat4;
use xrq::model::Mesh;
use xrq::{GpuMeshes, GpuTriangles, Instance};

/// `meshes` in buffers that both xrq's builder and the driver's can read.
pub fn upload(gpu: &Gpu, meshes: &[Mesh]) -> Result<GpuMeshes> {
    let meshes: Vec<_> =
        meshes.iter().map(|mesh| mesh.geometries(&vec![0; mesh.parts.len()])).collect();
    let mut usage = wgpu::BufferUsages::empty();
    usage.set(
        wgpu::BufferUsages::BLAS_INPUT,
        gpu.device.features().contains(super::driver::FEATURES),
    );
    Ok(gpu.checked(|| Ok(GpuMeshes::with_usage(&gpu.device, &meshes, usage)?))?)
}

pub struct Structures<'a> {
    /// For each mesh that has triangles: its BLAS, and those of its parts that have any.
    blases: Vec<Option<(wgpu::Blas, Vec<Geometry<'a>>)>>,
    pub tlas: wgpu::Tlas,
}

type Geometry<'a> = (GpuTriangles<'a>, wgpu::BlasTriangleGeometrySizeDescriptor);

impl<'a> Structures<'a> {
    /// Creates the structures, all opaque. Nothing is built yet.
    pub fn new(
        gpu: &Gpu,
        packed: &'a GpuMeshes,
        instances: &[Instance<usize>],
        flags: AccelerationStructureFlags,
    ) -> Result<Self> {
        let update_mode = wgpu::AccelerationStructureUpdateMode::Build;
        let size = |part: &GpuTriangles<'_>| wgpu::BlasTriangleGeometrySizeDescriptor {
            vertex_format: wgpu::VertexFormat::Float32x3,
            vertex_count: part.vertices.count,
            index_format: Some(wgpu::IndexFormat::Uint32),
            index_count: part.indices.map(|(slice, _)| (slice.size() / 4) as u32),
            flags: wgpu::AccelerationStructureGeometryFlags::OPAQUE,
        };
        let blas = |parts: Vec<GpuTriangles<'a>>| {
            let parts: Vec<_> = parts
                .into_iter()
                .map(|part| (part, size(&part)))
                .filter(|(_, size)| size.index_count != Some(0))
                .collect();
            let descriptors = parts.iter().map(|(_, size)| size.clone()).collect();
            let sizes = wgpu::BlasGeometrySizeDescriptors::Triangles { descriptors };
            let descriptor = wgpu::CreateBlasDescriptor { label: None, flags, update_mode };
            (!parts.is_empty()).then(|| (gpu.device.create_blas(&descriptor, sizes), parts))
        };
        Ok(gpu.checked(|| {
            let blases: Vec<_> = packed.meshes().map(blas).collect();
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
            Ok(Self { blases, tlas })
        })?)
    }

    /// Builds every BLAS and the TLAS, in one batch.
    pub fn build(&self, encoder: &mut wgpu::CommandEncoder) {
        let entries = self.blases.iter().flatten().map(|(blas, parts)| {
            let geometries = parts.iter().map(|(part, size)| wgpu::BlasTriangleGeometry {
                size,
                vertex_buffer: part.vertices.buffer,
                first_vertex: (part.vertices.offset_bytes / u64::from(part.vertices.stride_bytes))
                    as u32,
                vertex_stride: part.vertices.stride_bytes.into(),
                index_buffer: part.indices.map(|(slice, _)| slice.buffer()),
                first_index: part.indices.map(|(slice, _)| (slice.offset() / 4) as u32),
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
