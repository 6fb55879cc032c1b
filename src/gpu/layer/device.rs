//! What the types that know nothing of wgpu ask of a device of this version.

use super::buffers::table_group;
use super::hardware::tlas_slots;
use super::{needs, storage_buffer, wgpu};
use crate::gpu::device::{AnyDevice, Calls};
use crate::wgsl::needs::Needs;
use crate::{SceneError, ShaderConfig};

impl AnyDevice for wgpu::Device {
    type Device = Self;

    fn device(&self) -> &Self {
        self
    }
}

impl Calls for wgpu::Device {
    type ShaderModule = wgpu::ShaderModule;
    type ComputePipeline = wgpu::ComputePipeline;
    type BindGroupLayout = wgpu::BindGroupLayout;
    type BindGroup = wgpu::BindGroup;

    fn shader_config(&self) -> ShaderConfig {
        ShaderConfig {
            workgroup_storage_bytes: self.limits().max_compute_workgroup_storage_size,
            subgroups: self.features().contains(wgpu::Features::SUBGROUP),
            hardware_tlases: tlas_slots(self),
            hardware_culls: self.adapter_info().backend != wgpu::Backend::Metal,
            ..ShaderConfig::default()
        }
    }

    fn check_needs(&self, needs: Needs) -> Result<(), SceneError> {
        needs::check("the shader", needs, &self.limits())
    }

    fn module(&self, source: &str) -> wgpu::ShaderModule {
        let source = wgpu::ShaderSource::Wgsl(source.into());
        self.create_shader_module(wgpu::ShaderModuleDescriptor {
            label: Some("xrq shader"),
            source,
        })
    }

    fn compute_pipeline(&self, source: &str, entry_point: &str) -> wgpu::ComputePipeline {
        self.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(entry_point),
            layout: None,
            module: &self.module(source),
            entry_point: Some(entry_point),
            compilation_options: Default::default(),
            cache: None,
        })
    }

    fn group_of_words(
        &self,
        words: &[u32],
        layout: &wgpu::BindGroupLayout,
    ) -> Result<wgpu::BindGroup, SceneError> {
        Ok(table_group(self, &storage_buffer(self, words)?, layout))
    }
}
