//! Meshes in two GPU buffers, as a renderer holds them, for the builders that run there.

use std::ops::Range;

use anyhow::Result;
use wgpu::util::DeviceExt;
use xrq::blocking::Gpu;
use xrq::glam::Vec3;
use xrq::model::{AlphaTable, BuiltModel, Mesh, Model};
use xrq::{
    BlasHandle, GeometryFlags, GpuTriangles, GpuVertices, Instance, Scene, TlasHandle, TlasOptions,
};

pub const VERTEX_BYTES: u32 = size_of::<Vec3>() as u32;

pub struct PackedPart {
    pub vertices: Range<u32>,
    pub indices: Range<u32>,
    pub is_opaque: bool,
}

pub struct Packed {
    pub vertices: wgpu::Buffer,
    pub indices: wgpu::Buffer,
    pub meshes: Vec<Vec<PackedPart>>,
}

impl Packed {
    pub fn new(gpu: &Gpu, meshes: &[Mesh]) -> Result<Self> {
        let (mut positions, mut corners) = (Vec::<Vec3>::new(), Vec::<u32>::new());
        let mut pack = |part: &xrq::model::Part| {
            let starts = [positions.len() as u32, corners.len() as u32];
            positions.extend(&part.positions);
            corners.extend(part.triangles.as_flattened());
            PackedPart {
                vertices: starts[0]..positions.len() as u32,
                indices: starts[1]..corners.len() as u32,
                is_opaque: part.mask.is_none(),
            }
        };
        let meshes = meshes.iter().map(|mesh| mesh.parts.iter().map(&mut pack).collect()).collect();
        let mut usage = wgpu::BufferUsages::STORAGE;
        usage.set(
            wgpu::BufferUsages::BLAS_INPUT,
            gpu.device.features().contains(wgpu::Features::EXPERIMENTAL_RAY_TRACING_PIPELINES),
        );
        let upload = |contents| {
            gpu.device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
                label: None,
                contents,
                usage,
            })
        };
        let [vertices, indices] = gpu.checked(|| {
            Ok([bytemuck::cast_slice(&positions), bytemuck::cast_slice(&corners)].map(upload))
        })?;
        Ok(Self { vertices, indices, meshes })
    }

    pub fn positions(&self, part: &PackedPart) -> GpuVertices<'_> {
        let offset_bytes = u64::from(part.vertices.start) * u64::from(VERTEX_BYTES);
        GpuVertices {
            buffer: &self.vertices,
            offset_bytes,
            stride_bytes: VERTEX_BYTES,
            count: part.vertices.len() as u32,
            transform: None,
        }
    }

    pub fn triangles(&self, part: &PackedPart) -> GpuTriangles<'_> {
        let indices =
            self.indices.slice(u64::from(part.indices.start) * 4..u64::from(part.indices.end) * 4);
        let triangles =
            GpuTriangles::indexed(self.positions(part), indices, wgpu::IndexFormat::Uint32);
        GpuTriangles {
            flags: if part.is_opaque { GeometryFlags::OPAQUE } else { GeometryFlags::empty() },
            ..triangles
        }
    }
}

pub fn instances(model: &Model) -> Vec<Instance<usize>> {
    model
        .placements
        .iter()
        .map(|placement| Instance::new(placement.mesh, placement.transform))
        .collect()
}

/// Builds `model` on the GPU. Gives the trees as read back, and the scene that still holds them.
pub fn build(gpu: &Gpu, model: &Model) -> Result<(BuiltModel, (Scene, TlasHandle))> {
    let (alpha, masks) = AlphaTable::new(model)?;
    let packed = Packed::new(gpu, &model.meshes)?;
    let mut scene = Scene::new();
    let mut blases: Vec<BlasHandle> = Vec::new();
    for (parts, masks) in packed.meshes.iter().zip(masks) {
        let geometries = parts
            .iter()
            .zip(masks)
            .map(|(part, user_data)| GpuTriangles { user_data, ..packed.triangles(part) });
        blases.push(scene.add_gpu_blas(&geometries.collect::<Vec<_>>())?);
    }
    let instances = instances(model);
    let tlas = scene.add_gpu_tlas(&Instance::resolve(&instances, &blases)?)?;
    gpu.prepare(&mut scene)?;

    let snapshot = gpu.receive(|encoder| scene.snapshot(encoder))?;
    let blases =
        blases.into_iter().map(|blas| snapshot.blas(blas)).collect::<Result<Vec<_>, _>>()?;
    let (camera, origin) = (model.camera, model.origin);
    Ok((
        BuiltModel {
            blases,
            instances,
            tlas_options: TlasOptions::default(),
            alpha,
            camera,
            origin,
        },
        (scene, tlas),
    ))
}
