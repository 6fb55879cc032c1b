//! The device layer on wgpu 31.

#[path = "layer/mod.rs"]
#[allow(clippy::duplicate_mod, reason = "it is compiled for each version")]
pub(crate) mod layer;

pub use ::wgpu;

/// The instance flags that the driver can be told of.
#[cfg(feature = "hardware")]
const DRIVER_INSTANCE_FLAGS: crate::InstanceFlags = crate::InstanceFlags::all();

#[cfg(feature = "hardware")]
fn driver_instance(
    blas: &wgpu::Blas,
    transform: [f32; 12],
    mask: u8,
    flags: crate::InstanceFlags,
) -> wgpu::TlasInstance {
    use wgpu::AccelerationStructureInstanceFlags as Theirs;

    use crate::InstanceFlags as Ours;

    // wgpu's bits are not DXR's. It has none that disables culling, which the shader sees to.
    let twins = [
        (Ours::TRIANGLE_FRONT_COUNTERCLOCKWISE, Theirs::FRONT_FACE_CCW),
        (Ours::FORCE_OPAQUE, Theirs::FORCE_OPAQUE),
        (Ours::FORCE_NON_OPAQUE, Theirs::FORCE_NO_OPAQUE),
    ];
    let given = twins.into_iter().filter(|&(ours, _)| flags.contains(ours));
    wgpu::TlasInstance::new(blas, transform, 0, mask, 0, given.map(|(_, theirs)| theirs).collect())
}

fn is_same_device(a: &wgpu::Device, b: &wgpu::Device) -> bool {
    a == b
}

pub fn texture_descriptor(
    label: &str,
    size: wgpu::Extent3d,
    format: wgpu::TextureFormat,
    usage: wgpu::TextureUsages,
) -> wgpu::TextureDescriptor<'_> {
    let (label, dimension) = (Some(label), wgpu::TextureDimension::D2);
    wgpu::TextureDescriptor {
        label,
        size,
        mip_level_count: 1,
        sample_count: 1,
        dimension,
        format,
        usage,
        view_formats: &[],
        texture_binding_view_dimension: (size.depth_or_array_layers > 1)
            .then_some(wgpu::TextureViewDimension::D2Array),
    }
}
