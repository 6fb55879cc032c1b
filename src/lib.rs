//! Inline ray tracing for every wgpu application, on any GPU, with no ray tracing hardware.
//!
//! Build a [`Blas`] for each mesh, place them in a [`Scene`] as [`Instance`]s, and call
//! `Scene::prepare` in your frame. `compose` appends to your WGSL the header that traces them. The
//! README has a complete program, and the [guide](guide/index.html) has a tutorial and the manual.
//!
//! | Feature | Adds |
//! |---|---|
//! | none | The builders, [`HostScene`], saved files, and rays and closest points on the [`cpu`] |
//! | `wgsl` | `compose` and `header`, with no wgpu |
//! | `wgpu-30`, `wgpu-31` | The device side, as the modules `wgpu_30` and `wgpu_31`. The root has the newest that is on |
//! | `gpu` (default) | `wgpu-31`, with wgpu's default back ends |
//! | `import` | glTF, OBJ, STL, and PLY scenes; rays and hits as `.npy`, `.npz` or CSV |
//! | `hardware` | Tracing on ray tracing hardware where there is some, through wgpu's ray query |
//! | `cli` | The `xrq` program |
//! | `window` | Its viewer, `xrq inspect --window` |

#![forbid(unsafe_code)]
#![warn(missing_docs)]
// The lower layers hold some things for the device layer alone. A build with all of it finds dead code.
#![cfg_attr(
    not(all(feature = "wgpu-31", feature = "hardware", not(target_family = "wasm"))),
    allow(dead_code)
)]

/// Items that exist if either version of wgpu is on.
macro_rules! with_wgpu {
    ($($item:item)*) => { $(#[cfg(any(feature = "wgpu-30", feature = "wgpu-31"))] $item)* };
}

mod archive;
#[cfg(not(target_family = "wasm"))]
mod atomic_file;
pub mod batch;
mod build;
pub mod cpu;
mod demo;
#[cfg(all(any(feature = "wgpu-30", feature = "wgpu-31"), not(target_family = "wasm")))]
pub mod doctor;
#[cfg(any(feature = "wgpu-30", feature = "wgpu-31"))]
pub mod effects;
pub mod format;
mod geometry;
#[cfg(any(feature = "wgpu-30", feature = "wgpu-31"))]
mod gpu;
#[cfg(feature = "import")]
pub mod import;
pub mod inspect;
pub mod limits;
pub mod model;
mod scene;
#[cfg(feature = "wgsl")]
mod wgsl;

pub use archive::{Archive, ArchiveError, FileError};
#[cfg(not(target_family = "wasm"))]
pub use atomic_file::AtomicFile;
pub use build::{
    AlphaTexture, BinaryNode, BuildError, BuildOptions, Builder, Positions, TreeFault,
};
pub use format::{Blas, MergedTree};
pub use geometry::{
    Aabb, AlphaImage, AlphaMask, Bounded, Boxes, ClosestPoint, Coverage, GeometryFlags, Hit,
    HitPoint, HitStatus, Indices, Instance, InstanceFlags, Opacity, PointOptions, Ray, RayFlags,
    Region, TraceOptions, Transform, Triangles, Vertex, VertexFormat, Vertices, Wrap,
};
pub use glam;
#[cfg(not(any(feature = "wgpu-30", feature = "wgpu-31")))]
pub use scene::HostScene as Scene;
pub use scene::{
    BlasHandle, Changes, GpuInstance, HostScene, InstanceFault, InstanceHandle, InstanceKey,
    SceneError, TlasHandle, TlasOptions, TlasUpdate,
};
#[cfg(feature = "wgsl")]
pub use wgsl::{
    Backend, Hooks, PointConfig, QueryConfig, Shader, ShaderConfig, ShaderError, StackStorage,
    Target, Variant,
    batch::{BatchConfig, BatchHooks},
    check_header_version, compose, header,
    pipeline::{
        Faults, HitGroup, PipelineError, RayPipelineDescriptor, RayPipelineShader, RayType, Record,
        Table,
    },
    update::{SCATTER_WGSL, UPDATE_WGSL},
};

#[cfg(all(feature = "wgpu-30", not(feature = "wgpu-31")))]
use gpu::wgpu_30::layer;
#[cfg(feature = "wgpu-31")]
use gpu::wgpu_31::layer;

with_wgpu! {
    pub use gpu::{AnyDevice, AnyShaderStages, BindingsVersion, LostTree, Prepared, TraceError};
    pub use layer::{
        Batch, BatchTracer, DeviceWork, GpuMeshes, GpuTriangles, GpuVertices, RayPipeline, Readback, Scene, Snapshot,
        storage_buffer, uniform_buffer, wgpu,
    };

    /// Calls that submit work and wait for it, for tools, tests and examples. A renderer, which has its
    /// own device and frame, needs none of them.
    #[cfg(not(target_family = "wasm"))]
    pub mod blocking {
        pub use crate::demo::film::Film;
        pub use crate::layer::blocking::{Gpu, Pace, adapter};
    }
}

macro_rules! device_side {
    ($module:ident, $feature:literal, $version:literal) => {
        #[doc = concat!("The device side on wgpu ", $version, ". A library should take it from here, since")]
        /// the root's names follow the newest version that any crate in the build turns on.
        #[cfg(feature = $feature)]
        pub mod $module {
            #[cfg(not(target_family = "wasm"))]
            pub use crate::gpu::$module::layer::blocking;
            pub use crate::gpu::$module::layer::{
                Batch, BatchTracer, DeviceWork, GpuMeshes, GpuTriangles, GpuVertices, RayPipeline, Readback, Scene,
                Snapshot, storage_buffer, uniform_buffer, wgpu,
            };
            pub use crate::inspect::$module::recorder::Recorder;

            /// [`effects`](crate::effects) on this version.
            pub mod effects {
                pub use crate::effects::$module::device::{Effects, Frame, Masks, Motion, Normals};
                pub use crate::effects::{DepthOrder, EffectsError, Light, Occlusion, Resolution};
            }
        }
    };
}
device_side!(wgpu_30, "wgpu-30", "30");
device_side!(wgpu_31, "wgpu-31", "31");

#[cfg(all(any(doc, doctest), feature = "gpu"))]
pub mod guide;
