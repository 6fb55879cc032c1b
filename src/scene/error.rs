//! What can go wrong with a scene.

use crate::limits::{MAX_COORDINATE, MAX_INSTANCES, MAX_SCALE, MAX_SCENE_BYTES};

/// Why a scene refused a call. The scene is then as it was before, unless the call says otherwise.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum SceneError {
    #[error("the BLAS handle was removed, or belongs to another scene")]
    StaleBlas,
    #[error("the TLAS handle was removed, or belongs to another scene")]
    StaleTlas,
    #[error("{instances} instances still use the BLAS: remove or change them first")]
    BlasInUse { instances: usize },
    #[error("instance {index} is past the TLAS's {count} instances")]
    NoSuchInstance { index: usize, count: usize },
    #[error("instance {index} was removed, or its handle belongs to another TLAS")]
    StaleInstance { index: usize },
    #[error("the scene has used up its 32-bit ids: make a new one")]
    OutOfIds,
    #[error("the TLAS's instances come from a GPU buffer: change them there")]
    InstancesInBuffer,
    #[error("{count} instances are more than the limit of {MAX_INSTANCES} in a TLAS")]
    TooManyInstances { count: usize },
    #[error("instance {index}: {fault}")]
    Instance { index: usize, fault: InstanceFault },
    #[error("the scene would take {size_bytes} bytes, more than the format's {MAX_SCENE_BYTES}")]
    TooLarge { size_bytes: u64 },
    #[error(
        "a buffer of {size_bytes} bytes is needed, but the device's `{limit}` is {allowed}: request a \
         device with at least {size_bytes}, as `Scene::required_limits` does"
    )]
    DeviceLimit { limit: &'static str, size_bytes: u64, allowed: u64 },
    #[error(
        "{work} needs the device's `{limit}` to be at least {needed}, and it is {allowed}: request \
         that in the device's `required_limits`, or use another adapter"
    )]
    LimitTooLow { work: &'static str, limit: &'static str, needed: u64, allowed: u64 },
    #[error("the device gave no memory for an upload of {size_bytes} bytes: it is full or lost")]
    Upload { size_bytes: u64 },
    #[error(transparent)]
    Build(#[from] crate::BuildError),
    #[error("{buffer} {fault}")]
    Buffer { buffer: String, fault: String },
    #[error("the GPU built or refitted this tree, so the host does not know it: take a `Snapshot`")]
    OnGpu,
    #[error(
        "the BLAS was built on the host, so the GPU has no room to rebuild it: use `add_gpu_blas`"
    )]
    BuiltOnHost,
    #[error("{count} triangles do not fit in a BLAS that was made for {room}")]
    NoRoom { count: u32, room: u32 },
    #[error("{size_bytes} bytes of opacity do not fit in a BLAS that was made for {room}")]
    NoRoomForOpacity { size_bytes: u64, room: u64 },
    #[error("the scene is not on this GPU: call `Scene::prepare` first")]
    NotPrepared,
    #[error(
        "the data of {tree} {id} went with a forgotten device, or with an encoder that was dropped or \
         submitted out of order: call `{remedy}`, or remove it"
    )]
    Lost { tree: &'static str, id: u32, remedy: &'static str },
    #[error(
        "the GPU lacks part of the scene: an encoder from `prepare` was dropped, failed, or was \
         submitted out of order. Call `Scene::prepare` again"
    )]
    NotSubmitted,
    #[error("there is no hardware to trace the scene with: {cause}")]
    NoHardware { cause: &'static str },
    #[error(
        "query `{query}` is ShortStackNoMultibox, but the scene holds a BLAS from the offline \
         builder: use ShortStack"
    )]
    Multibox { query: String },
}

/// What is wrong with an instance.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum InstanceFault {
    #[error("its BLAS handle was removed, or belongs to another scene")]
    StaleBlas,
    #[error("it names BLAS {blas}, and there is none with that index")]
    NoSuchBlas { blas: usize },
    #[error("its {field} is {value}, which does not fit in 24 bits")]
    TooWide { field: &'static str, value: u32 },
    #[error("its flags {bits:#x} hold an unknown bit, or both FORCE_OPAQUE and FORCE_NON_OPAQUE")]
    Flags { bits: u32 },
    #[error("it extends to the coordinate {coordinate:e}, past the limit of {MAX_COORDINATE:e}")]
    TooFar { coordinate: f64 },
    #[error("its transform scales by {scale:e}, past the limit of {MAX_SCALE:e}")]
    TooLarge { scale: f32 },
}
