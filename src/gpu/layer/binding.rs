//! The entries by which a shader reads a scene, and their layout.

use super::{Scene, wgpu};
use crate::wgsl::hardware::TABLE_BINDING;
use crate::{AnyShaderStages, Backend, BindingsVersion, SceneError, Shader, ShaderConfig, Variant};

impl Scene {
    /// The version of the bindings that [`bind_group`](Self::bind_group) gives now, or `None` if the
    /// scene is on no device. A group of another version is stale. If the scene has outgrown its
    /// buffer, rays that are traced through such a group are invalid.
    pub fn bindings_version(&self) -> Option<BindingsVersion> {
        self.mirror.as_ref().map(|mirror| mirror.bindings)
    }

    /// The scene's buffer, for an engine that makes its bind groups its own way. Bind it whole, as
    /// read-only storage. It is replaced when the [version](Self::bindings_version) changes.
    pub fn buffer(&self) -> Result<&wgpu::Buffer, SceneError> {
        Ok(&self.mirror.as_ref().ok_or(SceneError::NotPrepared)?.buffer)
    }

    /// The entries that bind the scene for `shader`, to which the caller adds the group's others.
    /// It fails if the shader cannot trace this scene.
    pub fn bind_group_entries(
        &self,
        shader: &Shader,
    ) -> Result<Vec<wgpu::BindGroupEntry<'_>>, SceneError> {
        let config = shader.config();
        let no_multibox =
            config.queries.iter().find(|q| q.variant == Variant::ShortStackNoMultibox);
        if let Some(query) = no_multibox.filter(|_| self.has_offline_blas()) {
            return Err(SceneError::Multibox { query: query.name.clone() });
        }
        let mirror = self.mirror.as_ref().ok_or(SceneError::NotPrepared)?;
        let resource = mirror.buffer.as_entire_binding();
        let mut entries = vec![wgpu::BindGroupEntry { binding: config.binding, resource }];
        if config.backend == Backend::Hardware {
            let cause = "the shader uses it, so call `Scene::set_backend` before `prepare`";
            let hardware = mirror.hardware.as_ref().and_then(|h| h.entries(config.hardware_tlases));
            entries.extend(hardware.ok_or(SceneError::NoHardware { cause })?);
        }
        Ok(entries)
    }

    /// The whole bind group that holds the scene for `shader`: the scene, and `others` at the
    /// bindings that follow it.
    pub fn bind_group<'a>(
        &'a self,
        shader: &Shader,
        layout: &wgpu::BindGroupLayout,
        others: impl IntoIterator<Item = wgpu::BindingResource<'a>>,
    ) -> Result<wgpu::BindGroup, SceneError> {
        let mut entries = self.bind_group_entries(shader)?;
        let bindings = shader.config().binding + 1..;
        entries.extend(
            bindings
                .zip(others)
                .map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource }),
        );
        let device = &self.mirror.as_ref().ok_or(SceneError::NotPrepared)?.device;
        Ok(device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: Some("xrq scene"),
            layout,
            entries: &entries,
        }))
    }
}

impl AnyShaderStages for wgpu::ShaderStages {
    type LayoutEntry = wgpu::BindGroupLayoutEntry;

    fn scene_layout(self, config: &ShaderConfig) -> Vec<Self::LayoutEntry> {
        let ty = wgpu::BindingType::Buffer {
            ty: wgpu::BufferBindingType::Storage { read_only: true },
            has_dynamic_offset: false,
            min_binding_size: None,
        };
        let entry =
            |binding, ty| wgpu::BindGroupLayoutEntry { binding, visibility: self, ty, count: None };
        let mut entries = vec![entry(config.binding, ty)];
        if config.backend == Backend::Hardware {
            let tlas = wgpu::BindingType::AccelerationStructure { vertex_return: false };
            entries.push(entry(TABLE_BINDING, ty));
            entries.extend((1..=config.hardware_tlases).map(|n| entry(TABLE_BINDING + n, tlas)));
        }
        entries
    }
}
