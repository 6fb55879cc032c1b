//! The limits that each kind of work needs of a device, to check and to request.

use super::wgpu;
use crate::SceneError;
use crate::wgsl::needs::Needs;
use crate::wgsl::update::GROUPS_ACROSS;

/// Room for the tables of a small scene.
const SMALLEST_BINDING_BYTES: u64 = 1 << 16;

/// Room for the largest of our kernels' uniform buffers.
const PARAMETER_BYTES: u64 = 1024;

/// Something that xrq asks a device to do. All of it runs at wgpu's default limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceWork {
    /// Tracing from a shader of your own. Its other bindings and its workgroups come on top.
    Queries,
    /// A [`BatchTracer`](super::BatchTracer), with or without the alpha test.
    Batches,
    /// A ray pipeline. Your shaders' own bindings come on top.
    Pipelines,
    /// Refitting and building on the GPU.
    Updates,
    /// The shadow and occlusion passes of [`effects`](crate::effects).
    Effects,
}

impl DeviceWork {
    /// Every kind.
    pub const ALL: [Self; 5] =
        [Self::Queries, Self::Batches, Self::Pipelines, Self::Updates, Self::Effects];

    /// What it is, in a few words.
    pub fn name(self) -> &'static str {
        match self {
            Self::Queries => "tracing",
            Self::Batches => "the batch tracer",
            Self::Pipelines => "a ray pipeline",
            Self::Updates => "refitting and building on the GPU",
            Self::Effects => "the shadow and occlusion passes",
        }
    }

    /// Fails with the first of `limits` that is too low for it.
    pub fn check(self, limits: &wgpu::Limits) -> Result<(), SceneError> {
        check(self.name(), self.needs(), limits)
    }

    /// `limits`, with any that are too low for it raised.
    pub fn raise(self, mut limits: wgpu::Limits) -> wgpu::Limits {
        for (_, limit, needed) in table(self.needs(), &mut limits) {
            *limit = needed.max(*limit);
        }
        for limit in [&mut limits.max_storage_buffer_binding_size, &mut limits.max_buffer_size] {
            *limit = SMALLEST_BINDING_BYTES.max(*limit);
        }
        limits.max_uniform_buffer_binding_size =
            limits.max_uniform_buffer_binding_size.max(PARAMETER_BYTES);
        limits
    }

    fn needs(self) -> Needs {
        let kernel = |storage_buffers, bind_groups, invocations, workgroup_bytes| Needs {
            storage_buffers,
            uniform_buffers: 1,
            bindings: 6,
            bind_groups,
            workgroup_size: [invocations, 1, 1],
            invocations,
            workgroup_bytes,
            workgroups_across: 1,
            ..Needs::default()
        };
        match self {
            Self::Queries => {
                Needs { storage_buffers: 1, bind_groups: 1, bindings: 1, ..Needs::default() }
            }
            Self::Batches => kernel(4, 2, 64, 2304),
            Self::Pipelines => kernel(3, 4, 64, 0),
            Self::Updates => Needs {
                dynamic_uniform_buffers: 1,
                workgroups_across: GROUPS_ACROSS,
                ..kernel(7, 2, 256, 13_360)
            },
            Self::Effects => Needs {
                uniform_buffers: 2,
                sampled_textures: 4,
                storage_textures: 3,
                bindings: 10,
                workgroup_size: [8, 8, 1],
                ..kernel(1, 1, 64, 1024)
            },
        }
    }
}

pub(crate) fn check(
    work: &'static str,
    needs: Needs,
    limits: &wgpu::Limits,
) -> Result<(), SceneError> {
    let allowed = limits.max_uniform_buffer_binding_size;
    if needs.uniform_buffers > 0 && allowed < PARAMETER_BYTES {
        return Err(SceneError::LimitTooLow {
            work,
            limit: "max_uniform_buffer_binding_size",
            needed: PARAMETER_BYTES,
            allowed,
        });
    }
    let mut limits = limits.clone();
    let short =
        table(needs, &mut limits).into_iter().find(|(_, allowed, needed)| **allowed < *needed);
    short.map_or(Ok(()), |(limit, &mut allowed, needed)| {
        Err(SceneError::LimitTooLow { work, limit, needed: needed.into(), allowed: allowed.into() })
    })
}

/// Each limit's name, its value, and the least that it may be.
fn table(needs: Needs, limits: &mut wgpu::Limits) -> [(&'static str, &mut u32, u32); 14] {
    macro_rules! rows {
        ($($limit:ident: $needed:expr,)*) => {
            [$((stringify!($limit), &mut limits.$limit, $needed)),*]
        };
    }
    rows! {
        max_storage_buffers_per_shader_stage: needs.storage_buffers,
        max_uniform_buffers_per_shader_stage: needs.uniform_buffers,
        max_buffers_and_acceleration_structures_per_shader_stage:
            needs.storage_buffers + needs.uniform_buffers,
        max_dynamic_uniform_buffers_per_pipeline_layout: needs.dynamic_uniform_buffers,
        max_sampled_textures_per_shader_stage: needs.sampled_textures,
        max_storage_textures_per_shader_stage: needs.storage_textures,
        max_bindings_per_bind_group: needs.bindings,
        max_bind_groups: needs.bind_groups,
        max_compute_invocations_per_workgroup: needs.invocations,
        max_compute_workgroup_size_x: needs.workgroup_size[0],
        max_compute_workgroup_size_y: needs.workgroup_size[1],
        max_compute_workgroup_size_z: needs.workgroup_size[2],
        max_compute_workgroup_storage_size: needs.workgroup_bytes,
        max_compute_workgroups_per_dimension: needs.workgroups_across,
    }
}
