//! The peer: the driver's own ray tracing pipeline, over the same instances.

use anyhow::Result;
use xrq::batch::{Contents, Raycaster};
use xrq::blocking::Gpu;
use xrq::format::Shape;
use xrq::model::{Mesh, Part};

use super::structures::{Structures, upload};
use super::{Contender, Job, Work};
use crate::load::SceneFile;

pub const FEATURES: wgpu::Features =
    wgpu::Features::EXPERIMENTAL_RAY_TRACING_PIPELINES.union(wgpu::Features::PRIMITIVE_INDEX);

pub struct Driver {
    tlas: wgpu::Tlas,
    module: wgpu::ShaderModule,
}

impl Driver {
    pub fn new(gpu: &Gpu, file: &SceneFile, raycaster: &Raycaster) -> Result<Self> {
        let packed = match &file.contents {
            Contents::Meshes(model) => upload(gpu, &model.meshes),
            Contents::Built(model) => {
                upload(gpu, &model.blases.iter().map(decode).collect::<Vec<_>>())
            }
        }?;
        // Vulkan forbids singular transforms.
        let mut instances = raycaster.model().instances.clone();
        let (scene, tlas) = raycaster.scene();
        scene.inactive_instances(tlas)?.into_iter().for_each(|index| instances[index].blas = None);
        let structures = Structures::new(
            gpu,
            &packed,
            &instances,
            wgpu::AccelerationStructureFlags::PREFER_FAST_TRACE,
        )?;
        let module = gpu.submit(|encoder| {
            structures.build(encoder);
            Ok(gpu.device.create_shader_module(wgpu::include_wgsl!("driver.wgsl")))
        })?;
        Ok(Self { tlas: structures.tlas, module })
    }
}

impl Contender<'_> for Driver {
    fn job(&self, gpu: &Gpu, work: &Work<'_>) -> Result<Job<'static>> {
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
            Ok(())
        }))
    }
}

/// The triangles of a BLAS whose mesh is not at hand.
fn decode(blas: &xrq::Blas) -> Mesh {
    let corners = blas.primitives().into_iter().filter_map(|primitive| match primitive.shape {
        Shape::Triangle(corners) => Some(corners),
        Shape::Box(_) => None,
    });
    let positions: Vec<_> = corners.flatten().collect();
    let triangles = (0..positions.len() as u32).step_by(3).map(|i| [i, i + 1, i + 2]).collect();
    Mesh { parts: vec![Part { positions, triangles, ..Part::default() }] }
}
