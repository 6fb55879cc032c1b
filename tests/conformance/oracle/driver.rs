//! A described scene in wgpu's own acceleration structures.

use bytemuck::{Pod, Zeroable};
use wgpu::util::DeviceExt;
use wgpu::{
    AccelerationStructureFlags, AccelerationStructureGeometryFlags,
    AccelerationStructureInstanceFlags, AccelerationStructureUpdateMode,
};
use xrq::blocking::{self, Gpu};
use xrq::glam::Mat4;
use xrq::wgpu;

use crate::harness::built::tile_rows;
use crate::harness::job::{JOB_WGSL, Job};
use crate::harness::kernel::{bind_group, dispatch};
use crate::harness::outcome::Brief;
use crate::harness::random::BOXES_PER_GEOMETRY;
use crate::truth::world::*;

const MOST_OFFERED: usize = 64;
const FLAGS: AccelerationStructureFlags = AccelerationStructureFlags::PREFER_FAST_TRACE;
const BUILD: AccelerationStructureUpdateMode = AccelerationStructureUpdateMode::Build;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Answer {
    pub hit: Brief,
    pub id: u32,
    count: u32,
    padding: [u32; 2],
    offered: [[u32; 4]; MOST_OFFERED],
}

impl Answer {
    /// Sorted, and each once.
    pub fn offered(&self) -> Vec<Name> {
        let offered = self.offered[..self.count as usize].iter();
        let mut names: Vec<_> = offered.map(|&[i, g, p, _]| [i, g, p]).collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}

pub struct Driver {
    gpu: Gpu,
    pipeline: wgpu::ComputePipeline,
}

impl Driver {
    /// Fails with the adapter's name if it has no ray queries.
    pub fn open() -> Result<Self, String> {
        let adapter = blocking::adapter().unwrap();
        let required_features = wgpu::Features::EXPERIMENTAL_RAY_QUERY;
        if !adapter.features().contains(required_features) {
            return Err(format!(
                "{} ({})",
                adapter.get_info().name,
                adapter.get_info().driver_info
            ));
        }
        let descriptor = wgpu::DeviceDescriptor {
            required_features,
            required_limits: wgpu::Limits::default()
                .using_minimum_supported_acceleration_structure_values(),
            // SAFETY: this only accepts that the feature may have bugs; the test feeds it valid input.
            experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
            ..Default::default()
        };
        let gpu = Gpu::open(&adapter, &descriptor).unwrap();
        let source = format!(
            "enable wgpu_ray_query;\nconst MOST_OFFERED = {MOST_OFFERED}u;\n\
             const BOXES_PER_GEOMETRY = {BOXES_PER_GEOMETRY}u;\n{JOB_WGSL}{}",
            include_str!("driver.wgsl")
        );
        let source = wgpu::ShaderSource::Wgsl(source.into());
        let pipeline = gpu.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &gpu
                .device
                .create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        Ok(Self { gpu, pipeline })
    }

    /// Traces the first TLAS of a mixed world.
    pub fn trace(&self, world: &World, jobs: &[Job]) -> Vec<Answer> {
        let device = &self.gpu.device;
        let blases: Vec<_> = world.meshes.iter().map(|mesh| self.blas(mesh)).collect();
        let max_instances = world.tlases[0].len() as u32;
        let descriptor = wgpu::CreateTlasDescriptor {
            label: None,
            max_instances,
            flags: FLAGS,
            update_mode: BUILD,
        };
        let mut tlas = device.create_tlas(&descriptor);
        for (index, placement) in world.tlases[0].iter().enumerate() {
            let [rows @ .., _, _, _, _] =
                Mat4::from(placement.transform).transpose().to_cols_array();
            let (blas, flags) = (&blases[placement.mesh.unwrap()], instance_flags(placement.flags));
            tlas[index] =
                Some(wgpu::TlasInstance::new(blas, rows, placement.id, placement.mask, 0, flags));
        }
        let buffers = [
            xrq::storage_buffer(device, jobs).unwrap(),
            xrq::storage_buffer(device, &tile_rows(&world.tiles())).unwrap(),
            self.gpu.zeroed::<Answer>(jobs.len()),
        ];
        let resources =
            [tlas.as_binding()].into_iter().chain(buffers.iter().map(|b| b.as_entire_binding()));
        let group = bind_group(device, &self.pipeline.get_bind_group_layout(0), resources);
        let record = |encoder: &mut wgpu::CommandEncoder| {
            encoder.build_acceleration_structures([], [&tlas]);
            dispatch(encoder, &self.pipeline, &group, jobs.len().div_ceil(64) as u32);
            Ok(())
        };
        self.gpu.submit(record).unwrap();
        self.gpu.read(&buffers[2]).unwrap()
    }

    fn blas(&self, mesh: &[Geometry]) -> wgpu::Blas {
        let upload = |geometry: &Geometry| {
            let corners =
                [geometry.triangles.as_flattened(), geometry.boxes.as_flattened()].concat();
            let (contents, usage) =
                (bytemuck::cast_slice(&corners), wgpu::BufferUsages::BLAS_INPUT);
            self.gpu.device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
                label: None,
                contents,
                usage,
            })
        };
        let buffers: Vec<_> = mesh.iter().map(upload).collect();
        let sizes = |geometry: &Geometry| {
            let flags = geometry_flags(geometry.flags);
            let triangles = wgpu::BlasTriangleGeometrySizeDescriptor {
                vertex_format: wgpu::VertexFormat::Float32x3,
                vertex_count: 3 * geometry.triangles.len() as u32,
                index_format: None,
                index_count: None,
                flags,
            };
            let primitive_count = geometry.boxes.len() as u32;
            (triangles, wgpu::BlasAABBGeometrySizeDescriptor { primitive_count, flags })
        };
        let (triangles, boxes): (Vec<_>, Vec<_>) = mesh.iter().map(sizes).unzip();
        let (sizes, geometry) = if mesh[0].boxes.is_empty() {
            let list = triangles.iter().zip(&buffers).map(|(size, vertex_buffer)| {
                wgpu::BlasTriangleGeometry {
                    size,
                    vertex_buffer,
                    first_vertex: 0,
                    vertex_stride: 12,
                    index_buffer: None,
                    first_index: None,
                    transform_buffer: None,
                    transform_buffer_offset: None,
                }
            });
            let sizes =
                wgpu::BlasGeometrySizeDescriptors::Triangles { descriptors: triangles.clone() };
            (sizes, wgpu::BlasGeometries::TriangleGeometries(list.collect()))
        } else {
            let list = boxes.iter().zip(&buffers).map(|(size, aabb_buffer)| {
                wgpu::BlasAabbGeometry { size, stride: 24, aabb_buffer, primitive_offset: 0 }
            });
            let sizes = wgpu::BlasGeometrySizeDescriptors::AABBs { descriptors: boxes.clone() };
            (sizes, wgpu::BlasGeometries::AabbGeometries(list.collect()))
        };
        let descriptor =
            wgpu::CreateBlasDescriptor { label: None, flags: FLAGS, update_mode: BUILD };
        let blas = self.gpu.device.create_blas(&descriptor, sizes);
        let record = |encoder: &mut wgpu::CommandEncoder| {
            encoder.build_acceleration_structures(
                [&wgpu::BlasBuildEntry { blas: &blas, geometry }],
                [],
            );
            Ok(())
        };
        self.gpu.submit(record).unwrap();
        blas
    }
}

fn geometry_flags(bits: u32) -> AccelerationStructureGeometryFlags {
    let mut flags = AccelerationStructureGeometryFlags::empty();
    flags.set(AccelerationStructureGeometryFlags::OPAQUE, bits & OPAQUE != 0);
    flags.set(
        AccelerationStructureGeometryFlags::NO_DUPLICATE_ANY_HIT_INVOCATION,
        bits & NO_DUPLICATE != 0,
    );
    flags
}

/// wgpu's bits are not DXR's (V7).
fn instance_flags(bits: u32) -> AccelerationStructureInstanceFlags {
    let mut flags = AccelerationStructureInstanceFlags::empty();
    flags.set(AccelerationStructureInstanceFlags::FRONT_FACE_CCW, bits & COUNTERCLOCKWISE != 0);
    flags.set(AccelerationStructureInstanceFlags::FORCE_OPAQUE, bits & INSTANCE_OPAQUE != 0);
    flags.set(AccelerationStructureInstanceFlags::FORCE_NO_OPAQUE, bits & INSTANCE_NON_OPAQUE != 0);
    flags
}
