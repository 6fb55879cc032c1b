//! The peer: the driver's own ray tracing pipeline, over the same instances.

use anyhow::Result;
use wgpu::util::DeviceExt;
use xrq::blocking::Gpu;
use xrq::format::Shape;
use xrq::glam::Mat4;
use xrq::model::Part;

use super::{Contender, Job, Work};
use crate::options::{Contents, Loaded, Source};

pub const FEATURES: wgpu::Features =
    wgpu::Features::EXPERIMENTAL_RAY_TRACING_PIPELINES.union(wgpu::Features::PRIMITIVE_INDEX);

const FAST_TRACE: wgpu::AccelerationStructureFlags =
    wgpu::AccelerationStructureFlags::PREFER_FAST_TRACE;
const BUILD: wgpu::AccelerationStructureUpdateMode = wgpu::AccelerationStructureUpdateMode::Build;

pub struct Driver {
    tlas: wgpu::Tlas,
    module: wgpu::ShaderModule,
}

impl Driver {
    pub fn new(gpu: &Gpu, source: &Source, loaded: &Loaded) -> Result<Self> {
        let blases = match &source.contents {
            Contents::Meshes(model) => model
                .meshes
                .iter()
                .map(|mesh| build_blas(gpu, &mesh.parts))
                .collect::<Result<Vec<_>>>(),
            Contents::Built(model) => {
                model.blases.iter().map(|blas| build_blas(gpu, &[decode(blas)])).collect()
            }
        }?;
        let instances = &loaded.model.instances;
        let max_instances = instances.len() as u32;
        let descriptor = wgpu::CreateTlasDescriptor {
            label: None,
            max_instances,
            flags: FAST_TRACE,
            update_mode: BUILD,
        };
        let mut tlas = gpu.checked(|| Ok(gpu.device.create_tlas(&descriptor)))?;
        let inactive = loaded.scene.inactive_instances(loaded.tlas)?;
        for (index, instance) in
            instances.iter().enumerate().filter(|(index, _)| inactive.binary_search(index).is_err())
        {
            let [rows @ .., _, _, _, _] =
                Mat4::from(instance.transform).transpose().to_cols_array();
            let blas = instance.blas.and_then(|blas| blases[blas].as_ref());
            tlas[index] = blas.map(|blas| {
                wgpu::TlasInstance::new(
                    blas,
                    rows,
                    0,
                    instance.mask,
                    0,
                    wgpu::AccelerationStructureInstanceFlags::empty(),
                )
            });
        }
        let module = gpu.submit(|encoder| {
            encoder.build_acceleration_structures([], [&tlas]);
            Ok(gpu.device.create_shader_module(wgpu::include_wgsl!("driver.wgsl")))
        })?;
        Ok(Self { tlas, module })
    }
}

impl Contender for Driver {
    fn job(&self, gpu: &Gpu, work: &Work<'_>) -> Result<Job> {
        let stage = |name| wgpu::RayTracingStage {
            module: &self.module,
            entry_point: Some(name),
            compilation_options: Default::default(),
        };
        let (pipeline, group) = gpu.checked(|| {
            let pipeline =
                gpu.device.create_ray_tracing_pipeline(&wgpu::RayTracingPipelineDescriptor {
                    label: Some("driver"),
                    layout: None,
                    ray_generation: stage(work.entry_point),
                    miss: stage("on_miss"),
                    intersections: &[wgpu::RayTracingIntersectionDescriptor::Triangle {
                        closest_hit: stage("on_hit"),
                        any_hit: None,
                    }],
                    max_recursion_depth: 1,
                    cache: None,
                });
            let resources = [
                self.tlas.as_binding(),
                work.rays.as_entire_binding(),
                work.results.as_entire_binding(),
            ];
            let entries: Vec<_> = (0..)
                .zip(resources)
                .map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource })
                .collect();
            let layout = &pipeline.get_bind_group_layout(0);
            let group = gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: None,
                layout,
                entries: &entries,
            });
            Ok((pipeline, group))
        })?;
        let count = work.count;
        Ok(Box::new(move |encoder, repeats| {
            let mut pass = encoder.begin_ray_tracing_pass(&Default::default());
            pass.set_pipeline(&pipeline);
            pass.set_bind_group(0, &group, &[]);
            (0..repeats).for_each(|_| pass.trace_rays(count, 1, 1));
        }))
    }
}

/// The triangles of a BLAS whose source is gone.
fn decode(blas: &xrq::Blas) -> Part {
    let corners = blas.primitives().into_iter().filter_map(|primitive| match primitive.shape {
        Shape::Triangle(corners) => Some(corners),
        Shape::Box(_) => None,
    });
    let positions: Vec<_> = corners.flatten().collect();
    let triangles = (0..positions.len() as u32).step_by(3).map(|i| [i, i + 1, i + 2]).collect();
    Part { positions, triangles, mask: None }
}

fn build_blas(gpu: &Gpu, parts: &[Part]) -> Result<Option<wgpu::Blas>> {
    let parts: Vec<_> = parts.iter().filter(|part| !part.triangles.is_empty()).collect();
    if parts.is_empty() {
        return Ok(None);
    }
    let sizes: Vec<_> = (parts.iter())
        .map(|part| wgpu::BlasTriangleGeometrySizeDescriptor {
            vertex_format: wgpu::VertexFormat::Float32x3,
            vertex_count: part.positions.len() as u32,
            index_format: Some(wgpu::IndexFormat::Uint32),
            index_count: Some(3 * part.triangles.len() as u32),
            flags: wgpu::AccelerationStructureGeometryFlags::OPAQUE,
        })
        .collect();
    let upload = |contents| {
        gpu.device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: None,
            contents,
            usage: wgpu::BufferUsages::BLAS_INPUT,
        })
    };
    Ok(Some(gpu.submit(|encoder| {
        let blas = gpu.device.create_blas(
            &wgpu::CreateBlasDescriptor { label: None, flags: FAST_TRACE, update_mode: BUILD },
            wgpu::BlasGeometrySizeDescriptors::Triangles { descriptors: sizes.clone() },
        );
        let buffers: Vec<_> = parts
            .iter()
            .map(|part| {
                [bytemuck::cast_slice(&part.positions), bytemuck::cast_slice(&part.triangles)]
                    .map(upload)
            })
            .collect();
        let geometries = sizes.iter().zip(&buffers).map(|(size, [vertices, indices])| {
            wgpu::BlasTriangleGeometry {
                size,
                vertex_buffer: vertices,
                first_vertex: 0,
                vertex_stride: 12,
                index_buffer: Some(indices),
                first_index: Some(0),
                transform_buffer: None,
                transform_buffer_offset: None,
            }
        });
        let geometry = wgpu::BlasGeometries::TriangleGeometries(geometries.collect());
        encoder
            .build_acceleration_structures([&wgpu::BlasBuildEntry { blas: &blas, geometry }], []);
        Ok(blas)
    })?))
}
