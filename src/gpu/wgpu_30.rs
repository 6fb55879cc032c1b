//! The device layer on wgpu 30.

#[path = "layer/mod.rs"]
pub(crate) mod layer;

pub use ::wgpu_30 as wgpu;

/// wgpu 30 passes no instance flags to the driver. The shader itself sees to this one.
#[cfg(feature = "hardware")]
const DRIVER_INSTANCE_FLAGS: crate::InstanceFlags = crate::InstanceFlags::TRIANGLE_CULL_DISABLE;

#[cfg(feature = "hardware")]
fn driver_instance(
    blas: &wgpu::Blas,
    transform: [f32; 12],
    mask: u8,
    _: crate::InstanceFlags,
) -> wgpu::TlasInstance {
    wgpu::TlasInstance::new(blas, transform, 0, mask)
}

/// wgpu 30 compares only the numbers of native devices, and each `Instance` numbers its own from zero.
/// So two that seem equal are told apart by whose error scope catches a harmless error on `b`.
fn is_same_device(a: &wgpu::Device, b: &wgpu::Device) -> bool {
    if a != b || cfg!(target_family = "wasm") {
        return a == b;
    }
    let [outer, inner] =
        [b, a].map(|device| device.push_error_scope(wgpu::ErrorFilter::Validation));
    let (label, usage) = (Some("xrq device test"), wgpu::BufferUsages::empty());
    drop(b.create_buffer(&wgpu::BufferDescriptor {
        label,
        size: 0,
        usage,
        mapped_at_creation: false,
    }));
    drop(inner);
    pollster::block_on(outer.pop()).is_none()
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
    }
}
