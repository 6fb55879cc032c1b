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
