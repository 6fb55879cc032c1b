//! The few calls of Embree 4 that the benchmark needs, from its shared library.

use std::ffi::{OsStr, c_void};
use std::ptr::{null, null_mut};

use anyhow::Result;
use libloading::Library;
use xrq::Ray;
use xrq::glam::Vec3;

type Handle = *mut c_void;
type Trace = unsafe extern "C" fn(Handle, *mut RayHit, Handle);

const ROBUST: u32 = 1 << 2;
const UINT3: u32 = 0x5003;
const FLOAT3: u32 = 0x9003;

/// `RTCRayHit`.
#[repr(C, align(16))]
struct RayHit {
    origin: Vec3,
    t_min: f32,
    direction: Vec3,
    time: f32,
    t_max: f32,
    mask_id_flags: [u32; 3],
    normal_and_weights: [f32; 5],
    ids: [u32; 4],
}

/// One mesh in a robust scene of the default quality. It lives as long as the process.
pub struct Embree {
    scene: Handle,
    intersect: Trace,
    occluded: Trace,
}

impl Embree {
    pub fn new(library: &OsStr, triangles: &[[Vec3; 3]]) -> Result<Self> {
        let indices = Vec::from_iter(0..3 * triangles.len() as u32);
        let vertices = triangles.as_flattened();
        let buffers: [(u32, &[u8]); 2] =
            [(UINT3, bytemuck::cast_slice(&indices)), (FLOAT3, bytemuck::cast_slice(vertices))];
        // SAFETY: the signatures are those of `rtcore.h`, and each buffer is as large as what is copied to it.
        unsafe {
            let library = Box::leak(Box::new(Library::new(library)?));
            macro_rules! call {
                ($name:literal($($value:expr => $type:ty),*) $(-> $result:ty)?) => {
                    library.get::<unsafe extern "C" fn($($type),*) $(-> $result)?>($name)?($($value),*)
                };
            }
            let device = call!(b"rtcNewDevice"(null() => *const u8) -> Handle);
            let scene = call!(b"rtcNewScene"(device => Handle) -> Handle);
            call!(b"rtcSetSceneFlags"(scene => Handle, ROBUST => u32));
            let mesh = call!(b"rtcNewGeometry"(device => Handle, 0 => u32) -> Handle);
            for (kind, (format, bytes)) in (0..).zip(buffers) {
                let buffer = call!(b"rtcSetNewGeometryBuffer"(
                    mesh => Handle, kind => u32, 0 => u32, format => u32, 12 => usize, bytes.len() / 12 => usize
                ) -> *mut u8);
                buffer.copy_from(bytes.as_ptr(), bytes.len());
            }
            call!(b"rtcCommitGeometry"(mesh => Handle));
            call!(b"rtcAttachGeometry"(scene => Handle, mesh => Handle) -> u32);
            call!(b"rtcCommitScene"(scene => Handle));
            Ok(Self {
                scene,
                intersect: *library.get(b"rtcIntersect1")?,
                occluded: *library.get(b"rtcOccluded1")?,
            })
        }
    }

    /// The t of the nearest hit or, if `any` will do, minus infinity; the ray's `t_max` for a miss.
    pub fn trace(&self, Ray { origin, t_min, direction, t_max }: Ray, any: bool) -> f32 {
        let (mask_id_flags, normal_and_weights, ids) = ([u32::MAX, 0, 0], [0.0; 5], [u32::MAX; 4]);
        let mut ray = RayHit {
            origin,
            t_min,
            direction,
            time: 0.0,
            t_max,
            mask_id_flags,
            normal_and_weights,
            ids,
        };
        let trace = if any { self.occluded } else { self.intersect };
        // SAFETY: the scene is committed, and the ray has Embree's layout and alignment.
        unsafe { trace(self.scene, &raw mut ray, null_mut()) };
        ray.t_max
    }
}
