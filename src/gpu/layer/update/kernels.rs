//! The pipelines and buffers with which a device carries out a [`Plan`].

use std::collections::HashMap;

use super::input::Span;
use super::plan::{Buffers, Kernel, Plan, STEP_ROWS};
use super::{Progress, Staging, buffer, largest_binding, wgpu};
use crate::SceneError;
use crate::format::{ROW_BYTES, Row};
use crate::wgsl::update::{GROUPS_ACROSS, UPDATE_WGSL};

/// A bind group of the caller's buffers is kept for this many calls of `prepare` after its last use, so that
/// buffers which take turns keep theirs.
const KEPT_BATCHES: u64 = 8;

pub(crate) struct Kernels {
    device: wgpu::Device,
    module: wgpu::ShaderModule,
    layouts: [wgpu::BindGroupLayout; 2],
    pipelines: HashMap<Kernel, wgpu::ComputePipeline>,
    /// The scene, table, scratch, keys and totals, and their bind group.
    shared: Option<([wgpu::Buffer; 5], wgpu::BindGroup)>,
    /// What the table's buffer holds.
    table: Vec<Row>,
    /// The number of the upload that last sent a new table.
    table_upload: u64,
    sources: HashMap<Buffers, (wgpu::BindGroup, u64)>,
    batches: u64,
}

impl Kernels {
    pub fn new(device: &wgpu::Device) -> Self {
        use wgpu::BufferBindingType::{Storage, Uniform};
        let label = Some("xrq update");
        let layout = |types: &[wgpu::BufferBindingType]| {
            let entry = |(binding, &ty)| wgpu::BindGroupLayoutEntry {
                binding,
                visibility: wgpu::ShaderStages::COMPUTE,
                ty: wgpu::BindingType::Buffer {
                    ty,
                    has_dynamic_offset: ty == Uniform,
                    min_binding_size: None,
                },
                count: None,
            };
            let entries: Vec<_> = (0..).zip(types).map(entry).collect();
            device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
                label,
                entries: &entries,
            })
        };
        let [read, write] = [true, false].map(|read_only| Storage { read_only });
        let source = wgpu::ShaderSource::Wgsl(UPDATE_WGSL.into());
        Self {
            device: device.clone(),
            module: device.create_shader_module(wgpu::ShaderModuleDescriptor { label, source }),
            layouts: [layout(&[write, read, Uniform, write, write, write]), layout(&[read, read])],
            pipelines: HashMap::new(),
            shared: None,
            table: Vec::new(),
            table_upload: 0,
            sources: HashMap::new(),
            batches: 0,
        }
    }

    /// Counts a call of `prepare`, and lets go of the caller's buffers that are no longer used.
    pub fn age(&mut self) {
        self.batches += 1;
        self.sources.retain(|_, (_, last_use)| *last_use + KEPT_BATCHES > self.batches);
    }

    /// Has the next table sent even if it equals the last one.
    pub fn forget_table(&mut self) {
        self.table.clear();
    }

    /// Records `plan` against the `scene` buffer, and says how many bytes that sent.
    pub fn record(
        &mut self,
        encoder: &mut wgpu::CommandEncoder,
        staging: &mut Staging,
        scene: &wgpu::Buffer,
        plan: &mut Plan,
        uploads: Progress,
    ) -> Result<u64, SceneError> {
        let sizes @ [.., totals_bytes] = plan.sizes();
        let ([_, table, _, _, totals], shared) = self.shared(scene, sizes)?;
        // A steady frame's table is the last one's, and need not be sent once that is known to be there.
        if plan.table != self.table {
            self.table_upload = uploads.next;
        }
        let whole = (self.table_upload >= uploads.first_open).then_some(0..plan.table.len() as u32);
        let sent = staging.send(encoder, &plan.table, whole.as_slice(), &table)?;
        std::mem::swap(&mut plan.table, &mut self.table);
        if plan.builds > 0 {
            encoder.clear_buffer(&totals, 0, Some(totals_bytes));
        }

        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
            label: Some("xrq update"),
            timestamp_writes: None,
        });
        for step in &plan.steps {
            pass.set_pipeline(self.pipeline(step.kernel));
            pass.set_bind_group(0, &shared, &[step.offset_bytes]);
            if let Some(buffers) = &step.buffers {
                pass.set_bind_group(1, self.source(buffers), &[]);
            }
            let sides = if step.kernel == Kernel::Climb { 6 } else { 1 };
            let groups = step.spans.groups;
            pass.dispatch_workgroups(
                groups.min(GROUPS_ACROSS),
                groups.div_ceil(GROUPS_ACROSS),
                sides,
            );
        }
        Ok(sent)
    }

    /// Group 0 with buffers of at least `sizes`, which only ever grow.
    fn shared(
        &mut self,
        scene: &wgpu::Buffer,
        sizes: [u64; 4],
    ) -> Result<([wgpu::Buffer; 5], wgpu::BindGroup), SceneError> {
        let old = self.shared.as_ref();
        let mut buffers = [(); 5].map(|()| scene.clone());
        for (index, size) in (1..).zip(sizes) {
            buffers[index] = match old.map(|(old, _)| &old[index]).filter(|old| old.size() >= size)
            {
                Some(old) => old.clone(),
                None => {
                    let allowed = largest_binding(&self.device.limits(), size)?;
                    let usage = wgpu::BufferUsages::STORAGE
                        | wgpu::BufferUsages::UNIFORM
                        | wgpu::BufferUsages::COPY_DST;
                    buffer(
                        &self.device,
                        (size + size / 2).next_multiple_of(1 << 16).max(1 << 16).min(allowed),
                        usage,
                    )
                }
            };
        }
        if let Some(kept) = old.filter(|(old, _)| *old == buffers) {
            return Ok(kept.clone());
        }
        self.table.clear();
        let [scene, table, scratch, keys, totals] =
            buffers.each_ref().map(wgpu::Buffer::as_entire_buffer_binding);
        let step = wgpu::BufferBinding {
            size: wgpu::BufferSize::new((STEP_ROWS * ROW_BYTES) as u64),
            ..table
        };
        let group =
            bind_group(&self.device, &self.layouts[0], [scene, table, step, scratch, keys, totals]);
        Ok(self.shared.insert((buffers, group)).clone())
    }

    fn source(&mut self, buffers: &Buffers) -> &wgpu::BindGroup {
        let (group, last_use) = self.sources.entry(buffers.clone()).or_insert_with(|| {
            (
                bind_group(
                    &self.device,
                    &self.layouts[1],
                    buffers.each_ref().map(Span::as_binding),
                ),
                0,
            )
        });
        *last_use = self.batches;
        group
    }

    pub fn compile_all(&mut self) {
        for kernel in Kernel::ALL {
            self.pipeline(kernel);
        }
    }

    /// Compiled on first use: a program that only refits never waits for the builder's.
    fn pipeline(&mut self, kernel: Kernel) -> &wgpu::ComputePipeline {
        self.pipelines.entry(kernel).or_insert_with(|| {
            let (name, groups) = match kernel {
                Kernel::GatherTriangles => ("gather_triangles", 2),
                Kernel::GatherInstances => ("gather_instances", 1),
                Kernel::SortRuns => ("sort_runs", 1),
                Kernel::MergeRuns => ("merge_runs", 1),
                Kernel::GrowClusters => ("grow_clusters", 1),
                Kernel::FitBlas => ("fit_blas", 2),
                Kernel::FitTlas => ("fit_tlas", 1),
                Kernel::Climb => ("climb", 1),
            };
            let bind_group_layouts = &self.layouts.each_ref().map(Some)[..groups];
            let layout = wgpu::PipelineLayoutDescriptor {
                label: Some(name),
                bind_group_layouts,
                immediate_size: 0,
            };
            self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: Some(name),
                layout: Some(&self.device.create_pipeline_layout(&layout)),
                module: &self.module,
                entry_point: Some(name),
                compilation_options: Default::default(),
                cache: None,
            })
        })
    }
}

fn bind_group<const N: usize>(
    device: &wgpu::Device,
    layout: &wgpu::BindGroupLayout,
    buffers: [wgpu::BufferBinding<'_>; N],
) -> wgpu::BindGroup {
    let entry = |(binding, buffer)| wgpu::BindGroupEntry {
        binding,
        resource: wgpu::BindingResource::Buffer(buffer),
    };
    let entries: Vec<_> = (0..).zip(buffers).map(entry).collect();
    device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: Some("xrq update"),
        layout,
        entries: &entries,
    })
}
