//! Skinning and morphing on the GPU. Bevy keeps no posed vertices, and no joints of what is off screen.

use std::sync::Arc;

use bevy::math::Affine3A;
use bevy::prelude::*;
use xrq::wgpu_30::wgpu::util::DeviceExt;
use xrq::wgpu_30::{GpuVertices, Scene, wgpu};
use xrq::{BlasHandle, SceneError};

use super::error::Refusal;
use crate::gpu;

const VERTEX_BYTES: u32 = 16;
const WORKGROUP_SIZE: u32 = 64;

/// How an entity deforms its mesh.
#[derive(Clone, Default, PartialEq)]
pub struct Pose {
    /// From the mesh's space to the world's.
    pub joints: Vec<Affine3A>,
    pub weights: Vec<f32>,
}

/// A mesh before it is posed, as the kernel's `Rest` has it.
pub struct Rest {
    rows: Vec<[u32; 4]>,
    layout: Layout,
}

#[derive(Clone, Copy)]
struct Layout {
    vertex_count: u32,
    target_count: usize,
    has_skin: bool,
}

impl Rest {
    pub fn new(
        positions: &[[f32; 3]],
        skin: Option<[Vec<Vec4>; 2]>,
        displacements: &[Vec3],
    ) -> Self {
        let layout = Layout {
            vertex_count: positions.len() as u32,
            target_count: displacements.len() / positions.len(),
            has_skin: skin.is_some(),
        };
        let mut rows: Vec<_> = positions.iter().map(|&p| Vec3::from(p).extend(1.0)).collect();
        for mut attribute in skin.into_iter().flatten() {
            attribute.resize(positions.len(), Vec4::ZERO);
            rows.append(&mut attribute);
        }
        rows.extend(displacements.iter().map(|d| d.extend(0.0)));
        let header = [layout.vertex_count, layout.has_skin.into(), 0, 0];
        let rows = rows.iter().map(|row| row.to_array().map(f32::to_bits));
        Self { rows: [header].into_iter().chain(rows).collect(), layout }
    }

    pub fn upload(&self, device: &wgpu::Device) -> Result<Rig, Refusal> {
        let (limits, contents) = (device.limits(), bytemuck::cast_slice(&self.rows));
        let groups = self.layout.vertex_count.div_ceil(WORKGROUP_SIZE);
        if contents.len() as u64 > gpu::most_bytes(device)
            || groups > limits.max_compute_workgroups_per_dimension
        {
            return Err(Refusal::TooLargeToPose);
        }
        let (label, usage) = (Some("bevy_xrq rest pose"), wgpu::BufferUsages::STORAGE);
        let buffer =
            device.create_buffer_init(&wgpu::util::BufferInitDescriptor { label, contents, usage });
        Ok(Rig { buffer, layout: self.layout })
    }
}

/// A [`Rest`] on the GPU.
pub struct Rig {
    buffer: wgpu::Buffer,
    layout: Layout,
}

impl Rig {
    /// Whether `pose` skins this mesh, which puts its vertices in world space.
    pub fn is_skinned_by(&self, pose: &Pose) -> bool {
        self.layout.has_skin && !pose.joints.is_empty()
    }
}

/// A request to refit `blas` to a pose of a mesh.
pub struct Job<'a> {
    pub rig: &'a Arc<Rig>,
    pub pose: &'a Pose,
    pub blas: BlasHandle,
}

/// The buffers that all poses of a frame share.
#[derive(Default)]
pub struct Poser {
    kernel: Option<wgpu::ComputePipeline>,
    jobs: Option<wgpu::Buffer>,
    numbers: Option<wgpu::Buffer>,
    posed: Option<wgpu::Buffer>,
}

impl Poser {
    /// How many of `jobs`, from the first, one call of `pose` can take.
    pub fn room_for(device: &wgpu::Device, jobs: &[Job]) -> usize {
        let limits = device.limits();
        let (mut bytes, most_bytes) = (0, gpu::most_bytes(device));
        let fits = |job: &&Job| {
            bytes += u64::from(job.rig.layout.vertex_count * VERTEX_BYTES);
            bytes <= most_bytes
        };
        jobs.iter()
            .take(limits.max_compute_workgroups_per_dimension as usize)
            .take_while(fits)
            .count()
    }

    /// Records the posing, with a dispatch for each mesh, and asks the scene for the refits.
    pub fn pose(
        &mut self,
        (device, queue): (&wgpu::Device, &wgpu::Queue),
        encoder: &mut wgpu::CommandEncoder,
        scene: &mut Scene,
        jobs: &mut [Job],
    ) -> Result<(), SceneError> {
        jobs.sort_unstable_by_key(|job| Arc::as_ptr(job.rig));
        let alignment =
            device.limits().min_storage_buffer_offset_alignment as usize / size_of::<[u32; 4]>();
        let (mut table, mut numbers, mut vertex_count) = (Vec::new(), vec![0.0], 0);
        let mut runs = Vec::new();
        for run in jobs.chunk_by(|a, b| Arc::ptr_eq(a.rig, b.rig)) {
            table.resize(table.len().next_multiple_of(alignment), [0; 4]);
            runs.push((run, table.len()));
            for Job { rig, pose, .. } in run {
                let joints = if rig.is_skinned_by(pose) { &pose.joints[..] } else { &[] };
                let weights = &pose.weights[..pose.weights.len().min(rig.layout.target_count)];
                table.push([
                    vertex_count,
                    numbers.len() as u32,
                    joints.len() as u32,
                    weights.len() as u32,
                ]);
                for &joint in joints {
                    numbers.extend(&Mat4::from(joint).transpose().to_cols_array()[..12]);
                }
                numbers.extend(weights);
                vertex_count += rig.layout.vertex_count;
            }
        }

        let fill = |buffer, bytes: &[u8]| {
            let buffer = grown(device, buffer, bytes.len() as u64);
            queue.write_buffer(buffer, 0, bytes);
            buffer
        };
        let table_buffer = fill(&mut self.jobs, bytemuck::cast_slice(&table));
        let numbers = fill(&mut self.numbers, bytemuck::cast_slice(&numbers));
        let posed =
            grown(device, &mut self.posed, u64::from(vertex_count) * u64::from(VERTEX_BYTES));
        let kernel = self
            .kernel
            .get_or_insert_with(|| gpu::kernel(device, wgpu::include_wgsl!("pose.wgsl")));
        let mut pass = gpu::begin_pass(encoder, "bevy_xrq poses");
        for (run, first) in runs {
            let Rig { buffer: rest, layout } = &**run[0].rig;
            let offset = (first * size_of::<[u32; 4]>()) as u64;
            let jobs = wgpu::BufferBinding { buffer: table_buffer, offset, size: None };
            let [rest, numbers, all] = [rest, numbers, posed].map(wgpu::Buffer::as_entire_binding);
            let groups = [layout.vertex_count.div_ceil(WORKGROUP_SIZE), run.len() as u32, 1];
            let resources = [rest, wgpu::BindingResource::Buffer(jobs), numbers, all];
            gpu::dispatch(&mut pass, kernel, &gpu::bind(device, kernel, resources), groups);
            for (job, &[first_vertex, ..]) in run.iter().zip(&table[first..]) {
                let [start, end] = [first_vertex, first_vertex + layout.vertex_count]
                    .map(|vertex| u64::from(vertex) * u64::from(VERTEX_BYTES));
                scene.refit_from(
                    job.blas,
                    &[GpuVertices::new(posed.slice(start..end), VERTEX_BYTES)],
                )?;
            }
        }
        Ok(())
    }
}

/// `buffer`, replaced by a larger one if it has under `size` bytes.
fn grown<'a>(
    device: &wgpu::Device,
    buffer: &'a mut Option<wgpu::Buffer>,
    size: u64,
) -> &'a wgpu::Buffer {
    buffer.take_if(|buffer| buffer.size() < size);
    buffer.get_or_insert_with(|| {
        let size = size.next_power_of_two().min(gpu::most_bytes(device) & !15);
        gpu::buffer(
            device,
            "bevy_xrq poses",
            size,
            wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_DST,
        )
    })
}
